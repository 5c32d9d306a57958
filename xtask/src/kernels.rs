//! Rebuilding the test kernels, whose SPIR-V is checked in so that the tests need no compiler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cargo, process};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Change nothing, and fail if a SPIR-V file differs from what its source compiles to
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let compiler = process::find("glslangValidator")
        .context("glslangValidator is not on PATH; Debian has it in the package glslang-tools")?;
    let folder = cargo::root().join("tests/kernels");
    let sources = sources(&folder).with_context(|| format!("read {}", folder.display()))?;
    ensure!(!sources.is_empty(), "{} has no .comp file", folder.display());

    let scratch = tempfile::tempdir()?;
    let mut stale = Vec::new();
    for source in &sources {
        let name = source.with_extension("spv");
        let (fresh, kept) = (scratch.path().join(&name), folder.join(&name));
        let mut command = Command::new(&compiler);
        command.current_dir(&folder).args(["-V", "--target-env", "vulkan1.2"]);
        process::run(command.arg(source).arg("-o").arg(&fresh))?;
        let code = fs::read(fresh)?;
        if !fs::read(&kept).is_ok_and(|old| old == code) {
            stale.push(name.display().to_string());
            if !options.check {
                fs::write(&kept, code).with_context(|| format!("write {}", kept.display()))?;
            }
        }
    }
    ensure!(
        !options.check || stale.is_empty(),
        "out of date: {}; run `cargo xtask kernels`",
        stale.join(", ")
    );
    println!("{} kernels, {} rewritten", sources.len(), stale.len());
    Ok(())
}

/// The names of the shaders in `folder`.
fn sources(folder: &Path) -> Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into()));
    let mut names = names.collect::<Result<Vec<PathBuf>>>()?;
    names.retain(|name| name.extension().is_some_and(|extension| extension == "comp"));
    names.sort();
    Ok(names)
}
