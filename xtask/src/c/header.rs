//! `cargo xtask header`: `crossrhi.h`, from the crate `rhi-c`.

use std::fs;

use anyhow::{Result, anyhow, ensure};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Change nothing, and fail if the header differs from the code
    #[arg(long)]
    pub(super) check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (folder, mut bytes) = (super::folder(), Vec::new());
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).map_err(|error| anyhow!(error))?;
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()?
        .write(&mut bytes);
    let (header, path) = (String::from_utf8(bytes)?, folder.join("include/crossrhi.h"));
    for Function { name, text, .. } in functions(&header) {
        ensure!(
            text.contains("Ownership: ") && text.contains("Threads: "),
            "{name} must state its ownership and its threads"
        );
    }
    if options.check {
        ensure!(
            fs::read_to_string(&path)?.lines().eq(header.lines()),
            "{} is stale; run `cargo xtask header`",
            path.display()
        );
        return Ok(());
    }
    Ok(fs::write(path, header)?)
}

pub(super) struct Function<'a> {
    pub(super) name: &'a str,
    pub(super) returns_status: bool,
    /// Its comment and its declaration.
    text: &'a str,
}

pub(super) fn functions(header: &str) -> impl Iterator<Item = Function<'_>> {
    header.split("\n\n").filter_map(|text| {
        let declaration = text.lines().find(|line| !line.starts_with("//"))?.split_once('(')?.0;
        let name = declaration.rsplit([' ', '*']).next().filter(|name| name.starts_with("rhi_"))?;
        Some(Function { name, returns_status: declaration.starts_with("RhiStatus "), text })
    })
}
