//! `cargo xtask exits`: processes that end with work in flight, on each lane.

use std::io;

use anyhow::{Result, ensure};

use crate::lane::{self, Check, Environment, Lane, Presence, Work};
use crate::matrix::SUITE_TARGET;
use crate::{cargo, process};

/// The ways that `cargo xtask test` tries on every lane.
const QUICK_WAYS: [&str; 6] = ["return", "static", "exit", "busy-threads", "other-thread", "waker"];
/// Where it tries the way `backlog` too, which takes seconds.
const BACKLOG_LANE: &str = "lavapipe-conda";
/// The status of `rhi-exits` where the backend finds no device.
const NO_DEVICE: i32 = 4;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many processes end in each way, on each lane
    #[arg(long, value_name = "N", default_value_t = 300)]
    runs: u64,
    /// Only this lane; may be repeated
    #[arg(long = "lane", value_name = "NAME")]
    lanes: Vec<String>,
    /// Only this way; may be repeated
    #[arg(long = "way")]
    ways: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut failed = Vec::new();
    for (lane, presence) in
        lane::survey(None, &options.lanes)?.into_iter().filter(|(lane, _)| has_own_driver(lane))
    {
        match presence? {
            Presence::Absent(reason) => println!("== lane {} is not run: {reason}", lane.name),
            Presence::Ready(environment) => {
                println!("== lane {}: {}", lane.name, environment.description);
                let outcome = exits(lane, &environment, options.runs, &options.ways);
                failed.extend(outcome.err().map(|error| format!("{}: {error:#}", lane.name)));
            }
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join("\n"));
    Ok(())
}

/// Makes a few runs on `lane`, unless it needs hardware.
pub(crate) fn check(lane: &Lane, environment: &Environment) -> Option<Check> {
    let ways: &[&str] = if lane.name == BACKLOG_LANE { &[] } else { &QUICK_WAYS };
    (has_own_driver(lane) && lane.install.is_some()).then(|| Check {
        suite: "exits",
        case: "a_process_with_work_in_flight_ends_with_its_own_status".into(),
        result: exits(lane, environment, 3, ways),
    })
}

fn has_own_driver(lane: &Lane) -> bool {
    matches!(lane.work, Work::Suite | Work::SuiteAnd(_))
}

fn exits(lane: &Lane, environment: &Environment, runs: u64, ways: &[impl AsRef<str>]) -> Result<()> {
    // With a test target among them, cargo chooses the features that `cargo test` has already built.
    let program =
        environment.program(&cargo::build("rhi-exits", &["--workspace", "--test", SUITE_TARGET])?)?;
    let mut command = program.command();
    command.arg(lane.backend).arg(format!("--runs={runs}"));
    environment.apply_for_tests(command.args(ways.iter().flat_map(|way| ["--way", way.as_ref()])));
    let ending = process::watch(command, &mut io::stdout())?;
    let lacks_hardware = lane.install.is_none() && ending.status.code() == Some(NO_DEVICE);
    ensure!(
        ending.status.success() || lacks_hardware,
        "not every exit was clean ({}); the output is above",
        ending.status
    );
    Ok(())
}
