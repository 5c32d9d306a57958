//! `cargo xtask miri`: the tests of core's reuse pool, regions and lists, under Miri.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{cargo, process};

/// The modules of `rhi-core` whose tests run.
const MODULES: [&str; 3] = ["base::pool", "base::region", "api::list"];

pub(crate) fn run() -> Result<()> {
    process::capture(miri().arg("--version")).context(
        "Miri was not found. Install rustup from https://rustup.rs, and then run \
         `rustup toolchain install nightly --component miri,rust-src`",
    )?;
    let folder = cargo::workspace()?.target_directory.join("miri");
    process::run(
        miri().args(["test", "-p", "rhi-core", "--lib", "--"]).args(MODULES).env("CARGO_TARGET_DIR", folder),
    )
}

/// Only rustup's `cargo` on `PATH` takes `+nightly`, and not the one that started this program.
fn miri() -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(cargo::root()).env_remove("CARGO").env("RUSTUP_AUTO_INSTALL", "0");
    command.args(["+nightly", "miri"]);
    command
}
