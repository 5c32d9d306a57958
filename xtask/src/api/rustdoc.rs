//! Having rustdoc describe the libraries as JSON.
//!
//! That format is unstable, so it needs `RUSTC_BOOTSTRAP`. Build scripts watch that variable, and cargo would
//! compile everything again if it saw it. So cargo gets this program as its rustdoc, which sets it on the way.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{cargo, process};

/// Tells this program that it runs as rustdoc, and for which crates.
const CRATES: &str = "XTASK_RUSTDOC_CRATES";

/// Each published library's package name, with the file that describes it.
pub(super) fn describe_libraries() -> Result<Vec<(String, PathBuf)>> {
    let workspace = cargo::workspace()?;
    let libraries = workspace.published().filter_map(|package| Some((&package.name, package.library()?)));
    let (packages, crates): (Vec<_>, Vec<_>) = libraries.unzip();
    // With the packages of the normal `cargo doc`, the dependencies that it has checked serve here too.
    process::run(
        cargo::command(["doc", "--quiet", "--locked", "--workspace", "--no-deps"])
            .env("RUSTDOC", env::current_exe()?)
            .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json --cap-lints=allow")
            .env(CRATES, crates.join(" ")),
    )?;
    let files = crates.iter().map(|name| workspace.target_directory.join(format!("doc/{name}.json")));
    Ok(packages.into_iter().cloned().zip(files).collect())
}

/// Does rustdoc's work, if cargo has started this program for that.
pub(crate) fn stand_in() -> Option<Result<()>> {
    let crates = env::var(CRATES).ok()?;
    if env::var("CARGO_CRATE_NAME").is_ok_and(|name| !crates.split(' ').any(|wanted| wanted == name)) {
        return Some(Ok(()));
    }
    Some(process::run(Command::new("rustdoc").args(env::args_os().skip(1)).env("RUSTC_BOOTSTRAP", "1")))
}
