//! Type-checks the published crates and the C library for Microsoft's toolchain and for macOS.

use anyhow::{Context, Result};

use crate::setup::{Bundle, conda};
use crate::{cargo, process};

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

/// A standard library serves only the compiler that built it, so the bundle has one.
const TOOLCHAIN: Bundle = Bundle {
    name: "platforms",
    packages: &[
        "rust=1.96.0",
        "rust-std-x86_64-unknown-linux-gnu=1.96.0",
        "rust-std-x86_64-pc-windows-msvc=1.96.0",
        "rust-std-aarch64-apple-darwin=1.96.0",
    ],
};

pub(super) fn run() -> Result<()> {
    conda::install(&TOOLCHAIN, &["--no-deps"])?;
    let prefix = TOOLCHAIN
        .installed()
        .context("the standard libraries come from conda-forge; put micromamba on PATH")?;

    let workspace = cargo::workspace()?;
    let mut check = cargo::command(["check", "--locked", "--keep-going", "--package", "rhi-c"]);
    check.args(workspace.published().flat_map(|package| ["--package", &package.name]));
    check.args(TARGETS.iter().flat_map(|target| ["--target", target]));
    check.arg("--target-dir").arg(workspace.target_directory.join("platforms"));
    // Code that only another system uses would be dead here, and that is a warning.
    process::run(check.env("RUSTC", prefix.join("bin/rustc")).env("RUSTFLAGS", "-D warnings"))?;
    println!("Type-checked, and neither linked nor run: {}", TARGETS.join(", "));
    Ok(())
}
