//! PyPI's packages.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::apt;
use super::bundle::{Bundle, PREFIX};
use crate::process;

/// Installs the packages without their dependencies. `options` are pip's.
pub(crate) fn install(bundle: &Bundle, options: &[&str]) -> Result<()> {
    bundle.install(|folder| {
        if !pip().arg("--version").output().is_ok_and(|output| output.status.success()) {
            apt::install(&["python3-pip"])?;
        }
        println!("Installing with pip into {}: {}", folder.display(), bundle.packages.join(" "));
        let mut command = pip();
        command.args(["install", "--quiet", "--no-deps", "--only-binary=:all:", "--no-cache-dir"]);
        command.env("PIP_ROOT_USER_ACTION", "ignore").arg("--target").arg(folder.join(PREFIX));
        process::run(command.args(options).args(bundle.packages))
    })
}

/// The folder of programs of a virtual environment that has the packages and their dependencies.
pub(crate) fn environment(bundle: &Bundle) -> Result<PathBuf> {
    bundle.install(|folder| {
        if process::capture(Command::new("python3").args(["-c", "import ensurepip"])).is_err() {
            apt::install(&["python3-venv"])?;
        }
        let prefix = folder.join(PREFIX);
        println!("Installing with pip into {}: {}", folder.display(), bundle.packages.join(" "));
        process::run(Command::new("python3").args(["-m", "venv"]).arg(&prefix))?;
        let mut command = Command::new(prefix.join("bin/pip"));
        process::run(
            command.args(["install", "--quiet", "--disable-pip-version-check"]).args(bundle.packages),
        )
    })?;
    Ok(bundle.installed().context("the environment has gone")?.join("bin"))
}

fn pip() -> Command {
    let mut command = Command::new("python3");
    command.args(["-m", "pip", "--disable-pip-version-check"]);
    command
}
