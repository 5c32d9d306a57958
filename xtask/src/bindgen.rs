//! Making the bindings to ROCr again. They are checked in, so that a build needs no headers and no libclang.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::setup::{Bundle, conda};
use crate::{cargo, process};

const HEADERS: Bundle = Bundle { name: "rocr-headers", packages: &["rocr-runtime=6.3.3"] };
const BINDINGS: &str = "crates/rhi-hsa/src/sys.rs";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Change nothing, and fail if the bindings differ from what the headers give
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    conda::install(&HEADERS, &["--no-deps"])?;
    let prefix =
        HEADERS.installed().context("ROCr's headers come from conda-forge; put micromamba on PATH")?;
    let generator =
        cargo::build("xtask-bindgen", &["--locked", "--manifest-path", "xtask/bindgen/Cargo.toml"])?;
    let code = process::output(Command::new(generator).arg(prefix.join("include/hsa")))
        .context("run bindgen, which needs libclang (Debian: libclang-19-dev)")?;

    let scratch = tempfile::Builder::new().suffix(".rs").tempfile()?;
    fs::write(&scratch, code)?;
    let mut rustfmt = Command::new("rustfmt");
    process::run(
        rustfmt.args(["--edition", "2024", "--config-path"]).arg(cargo::root()).arg(scratch.path()),
    )?;

    let (code, kept) = (fs::read(&scratch)?, cargo::root().join(BINDINGS));
    if fs::read(&kept).is_ok_and(|old| old == code) {
        println!("{BINDINGS} is up to date");
        return Ok(());
    }
    ensure!(!options.check, "{BINDINGS} is out of date; run `cargo xtask bindgen`");
    fs::write(&kept, code).with_context(|| format!("write {BINDINGS}"))?;
    println!("{BINDINGS} is rewritten");
    Ok(())
}
