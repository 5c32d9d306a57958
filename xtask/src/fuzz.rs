//! `cargo xtask fuzz`: builds `tests/fuzz` with libFuzzer, which needs a C++ compiler, and runs its targets.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::cargo;
use crate::process::{self, Complaints};

const TARGETS: [&str; 6] = ["selector", "code-object", "cache", "bundle", "spirv", "api"];
/// MiB that a target may map for writing. Unlike a cap on resident memory, it stops a huge request at once.
const MEMORY_CAP: u64 = 2048;
/// LLVM's coverage hooks, which the stable compiler has too.
const COVERAGE: [&str; 6] = [
    "--cfg=fuzzing",
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only this target
    #[arg(value_parser = PossibleValuesParser::new(TARGETS))]
    target: Option<String>,
    /// How long each target runs
    #[arg(long, value_name = "N", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let flags = format!("target.'cfg(all())'.rustflags={COVERAGE:?}");
    // Naming the target keeps the flags from build scripts, and the result apart from the normal build.
    let args = ["--package", "rhi-fuzz", "--target", "host-tuple", "--config", &flags];
    let program = cargo::build("rhi-fuzz", &args)?;
    for name in TARGETS.into_iter().filter(|name| options.target.as_deref().is_none_or(|one| one == *name)) {
        let folder = program.with_file_name("fuzz").join(name);
        println!("{name}: {} s, with the corpus and the log in {}", options.seconds, folder.display());
        println!("{name}: {}", search(&program, name, &folder, options.seconds)?);
    }
    Ok(())
}

/// Returns libFuzzer's last word on its runs and coverage.
fn search(program: &Path, name: &str, folder: &Path, seconds: u32) -> Result<String> {
    fs::create_dir_all(folder.join("corpus"))?;
    let mut command = Command::new("prlimit");
    command.arg(format!("--data={}", MEMORY_CAP << 20)).arg(program).current_dir(folder);
    command.args([
        &format!("--target={name}"),
        "corpus",
        &format!("-max_total_time={seconds}"),
        "-timeout=30",
    ]);
    let ending = process::watch(command, &mut File::create(folder.join("log"))?)?;

    let log = fs::read_to_string(folder.join("log"))?;
    let (progress, rest): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.starts_with('#'));
    ensure!(
        ending.status.success() && ending.complaints == Complaints::default(),
        "{name} failed ({})\n{}\nReplay a saved input with `cargo run -p rhi-fuzz -- {name} FILE`",
        ending.status,
        rest.join("\n")
    );
    progress.into_iter().find(|line| line.contains("DONE")).map(str::to_owned).context("it did not finish")
}
