//! PyPI's packages.

use std::process::Command;

use anyhow::Result;

use super::apt;
use super::bundle::{Bundle, PREFIX};
use crate::process;

pub(crate) fn install(bundle: &Bundle) -> Result<()> {
    bundle.install(|folder| {
        if !pip().arg("--version").output().is_ok_and(|output| output.status.success()) {
            apt::install(&["python3-pip"])?;
        }
        println!("Installing with pip into {}: {}", folder.display(), bundle.packages.join(" "));
        let mut command = pip();
        command.args(["install", "--quiet", "--no-deps", "--only-binary=:all:", "--no-cache-dir"]);
        command.env("PIP_ROOT_USER_ACTION", "ignore").arg("--target").arg(folder.join(PREFIX));
        process::run(command.args(bundle.packages))
    })
}

fn pip() -> Command {
    let mut command = Command::new("python3");
    command.args(["-m", "pip", "--disable-pip-version-check"]);
    command
}
