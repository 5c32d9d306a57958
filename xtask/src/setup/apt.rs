//! Debian's packages.

use std::io::{IsTerminal, stdin};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process;

/// Installs each package that is not marked as present.
pub(crate) fn install_missing(packages: &[(&str, bool)]) -> Result<()> {
    install(&packages.iter().filter(|(_, present)| !present).map(|(name, _)| *name).collect::<Vec<_>>())
}

pub(crate) fn install(packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    let names = packages.join(" ");
    ensure!(
        process::find("apt-get").is_some(),
        "there is no apt-get; install this system's equivalents of: {names}"
    );
    println!("Installing with apt: {names}");
    run_apt(packages).with_context(|| format!("run `apt-get install {names}` as root"))
}

fn run_apt(packages: &[&str]) -> Result<()> {
    let root = process::output(Command::new("id").arg("-u"))?.trim_ascii() == b"0";
    ensure!(root || process::find("sudo").is_some(), "this user is not root, and there is no sudo");
    let apt = |verb| {
        let mut command = Command::new(if root { "env" } else { "sudo" });
        if !root {
            // With no terminal, nobody can answer a prompt for a password.
            command.args((!stdin().is_terminal()).then_some("-n")).arg("env");
        }
        command.args([
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
            "-qq",
            "-o",
            "DPkg::Lock::Timeout=300",
            verb,
        ]);
        command
    };
    update(&mut apt("update"));
    process::run(apt("install").args(["--yes", "--no-install-recommends"]).args(packages))
}

/// Runs an `apt-get update`. One unreachable source fails that, though the lists that matter may be fine.
pub(super) fn update(command: &mut Command) {
    if let Err(error) = process::run(command) {
        println!("{error:#}; trying with the package lists as they are");
    }
}
