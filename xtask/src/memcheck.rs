//! `cargo xtask memcheck`: the conformance suite on the CPU backend, under Valgrind.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::lane::Environment;
use crate::matrix::SUITE_TARGET;
use crate::{cargo, process};

const VALGRIND: [&str; 5] = [
    "--quiet",
    // The cases run in worker processes. Compilers, and what they build in temporary folders, are left alone.
    "--trace-children=yes",
    "--trace-children-skip=/usr/bin/*,/usr/lib/*,/bin/*,*/.tmp*",
    // Otherwise a thread that spins keeps the one that it waits for from running.
    "--fair-sched=yes",
    "--num-callers=30",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the rows whose title has each of these texts
    filter: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let valgrind = process::find("valgrind").context("there is no `valgrind` on PATH")?;
    let suite = cargo::build("rhi-conformance", &["--workspace", "--test", SUITE_TARGET])?;
    let logs = suite.with_file_name("memcheck");
    if logs.exists() {
        fs::remove_dir_all(&logs)?;
    }
    fs::create_dir(&logs)?;

    let mut command = Command::new(valgrind);
    Environment::bare("no Vulkan driver, whose reports would not be ours").apply(&mut command);
    command.args(VALGRIND).arg(format!("--log-file={}", logs.join("%p.log").display()));
    let passed = process::run(command.arg(suite).args(["--backend", "cpu"]).args(&options.filter));
    let mut findings = String::new();
    for log in fs::read_dir(&logs)? {
        findings += &fs::read_to_string(log?.path())?;
    }
    ensure!(findings.is_empty(), "Valgrind reports:\n{findings}");
    passed
}
