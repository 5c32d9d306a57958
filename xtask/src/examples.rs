//! Running the examples, each of which checks its own result.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::lane::{Check, Environment, Lane};
use crate::matrix::Report;
use crate::{cargo, display, process};

const SUITE: &str = "example";

/// An example with its arguments, and a lane to run it on.
const RUNS: &[(&str, &[&str], &str)] = &[
    ("every_device", &[], "cuda-simulated"),
    ("every_device", &[], "rocr-debian"),
    ("frames", &["cpu+jitter"], "cpu"),
    ("frames", &["vulkan"], "vulkan-discrete"),
    ("frames", &["cuda"], "cuda-simulated"),
    ("heat", &["cpu+jitter", "vulkan+staged"], "lavapipe-debian"),
    ("heat", &["cuda", "hsa", "vulkan", "cpu"], "rocr-interop"),
    ("viewer", &["--check"], "lavapipe-debian"),
    ("viewer", &["--headless"], "lavapipe-conda"),
    ("particles", &["cpu", "--frames", "5"], "lavapipe-debian"),
    ("particles", &["cpu+staged", "--frames", "5"], "vulkan-discrete"),
    ("particles", &["vulkan", "--frames", "5"], "lavapipe-conda"),
    ("particles", &["cuda", "--frames", "3"], "cuda-simulated"),
    ("particles", &["hsa", "--frames", "3"], "rocr-interop"),
    ("two_processes", &["vulkan+validate"], "lavapipe-debian"),
    ("two_processes", &["vulkan+validate"], "lavapipe-conda"),
    ("scene", &["target/scene.png", "vulkan+validate"], "lavapipe-debian"),
    ("scene", &["target/scene.png", "vulkan+validate"], "lavapipe-conda"),
    ("two_processes", &["cuda"], "cuda-simulated"),
    ("inside_ash", &[], "cuda-simulated"),
    ("beside_cudarc", &[], "cuda-simulated"),
];

fn opens_a_window(name: &str, args: &[&str]) -> bool {
    ["particles", "viewer"].contains(&name) && !args.contains(&"--headless")
}

/// Runs those that belong to `lane`.
pub(crate) fn run(report: &mut Report, lane: &Lane, environment: &Environment) {
    for (name, args, _) in RUNS.iter().filter(|(.., name)| *name == lane.name) {
        if opens_a_window(name, args) && !environment.has_display() {
            report.leave_out(lane, SUITE, name, display::ABSENT);
        } else {
            report.add(
                lane,
                &Check { suite: SUITE, case: (*name).into(), result: run_one(name, args, environment) },
            );
        }
    }
}

fn run_one(name: &str, args: &[&str], environment: &Environment) -> Result<()> {
    let (mut command, mut output) = (Command::new(cargo::build_example(name, &["--workspace"])?), Vec::new());
    environment.apply_for_tests(command.args(args));
    let ending = process::watch(command, &mut output)?;
    ensure!(ending.status.success(), "{}:\n{}", ending.status, String::from_utf8_lossy(&output));
    ending.complaints.into_result()
}
