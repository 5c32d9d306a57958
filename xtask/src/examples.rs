//! Running the examples, each of which checks its own result.

use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::lane::{Check, Environment, Lane};
use crate::{cargo, process};

/// An example with its arguments, and a lane to run it on.
const RUNS: &[(&str, &[&str], &str)] = &[
    ("every_device", &[], "cuda-simulated"),
    ("every_device", &[], "rocr-debian"),
    ("frames", &[], "cpu"),
    ("two_processes", &["vulkan+validate"], "lavapipe-debian"),
    ("two_processes", &["vulkan+validate"], "lavapipe-conda"),
    ("scene", &["target/scene.png", "vulkan+validate"], "lavapipe-debian"),
    ("scene", &["target/scene.png", "vulkan+validate"], "lavapipe-conda"),
    ("two_processes", &["cuda"], "cuda-simulated"),
    ("inside_ash", &[], "cuda-simulated"),
    ("beside_cudarc", &[], "cuda-simulated"),
];

/// Runs those that belong to `lane`.
pub(crate) fn run(lane: &Lane, environment: &Environment) -> Vec<Check> {
    let own = RUNS.iter().filter(|(.., name)| *name == lane.name);
    own.map(|(name, args, _)| Check {
        suite: "example",
        case: (*name).into(),
        result: run_one(name, args, environment),
    })
    .collect()
}

fn run_one(name: &str, args: &[&str], environment: &Environment) -> Result<()> {
    let (mut command, mut output) = (Command::new(cargo::build_example(name, &["--workspace"])?), Vec::new());
    environment.apply_for_tests(command.args(args));
    let ending = process::watch(command, &mut output)?;
    ensure!(ending.status.success(), "{}:\n{}", ending.status, String::from_utf8_lossy(&output));
    match ending.complaints.validation.or(ending.complaints.misuse) {
        Some(complaint) => bail!(complaint),
        None => Ok(()),
    }
}
