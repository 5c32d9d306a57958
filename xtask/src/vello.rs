//! `cargo xtask vello`: `examples/vello`, on all four backends. Its GPUs are the simulated ones.

use std::process::Command;

use anyhow::Result;

use crate::{cargo, process};

/// It starts itself under `cargo xtask emulate`, so that the example's build script finds NVRTC too.
pub(crate) fn run() -> Result<()> {
    let (pictures, mut command) = (tempfile::tempdir()?, Command::new(std::env::current_exe()?));
    command.current_dir(cargo::root()).args(["emulate", "--", "cargo", "run", "--locked"]);
    command.args(["--manifest-path", "examples/vello/Cargo.toml", "--"]).arg(pictures.path());
    process::run(command.args(["cpu", "vulkan", "cuda", "hsa"]))
}
