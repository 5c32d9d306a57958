//! `cargo xtask bench`: builds the benchmark, which is a workspace of its own, and runs it on each
//! Vulkan, CUDA and HSA lane.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::lane::{Driver, LANES, Presence};
use crate::{cargo, process};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only on this lane
    #[arg(long, value_name = "NAME")]
    lane: Option<String>,
    /// Run only the rows whose name contains this; for the CUDA or HSA rows, it has `cuda` or `hsa` in it
    filter: Option<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut lanes: Vec<_> = LANES
        .iter()
        .filter(|lane| ["vulkan", "cuda", "hsa"].contains(&lane.backend) && lane.runs_suite())
        .collect();
    if let Some(name) = &options.lane {
        let known = lanes.iter().map(|lane| lane.name).collect::<Vec<_>>().join(", ");
        lanes.retain(|lane| lane.name == name);
        ensure!(!lanes.is_empty(), "`{name}` is none of the benchmark's lanes: {known}");
    } else {
        // A simulated driver gives no figures, and a filter is for the rows of one backend.
        let named = |filter: &String| ["cuda", "hsa"].into_iter().find(|name| filter.contains(name));
        let backend = options.filter.as_ref().map(|filter| named(filter).unwrap_or("vulkan"));
        lanes.retain(|lane| {
            lane.driver != Driver::Emulated && backend.is_none_or(|backend| backend == lane.backend)
        });
    }
    let mut ready = Vec::new();
    for lane in lanes {
        match lane.presence()? {
            Presence::Ready(environment) => ready.push((lane, environment)),
            Presence::Absent(reason) => eprintln!("lane {} is not run: {reason}", lane.name),
        }
    }
    ensure!(!ready.is_empty(), "there is no driver to run on");

    let rhi = cargo::build("rhi", &["--release", "--package", "rhi-cli"])?;
    let bench = cargo::build("rhi-bench", &["--release", "--manifest-path", "bench/Cargo.toml"])?;
    for (lane, environment) in ready {
        println!("## {}\n", lane.name);
        let mut command = Command::new(&bench);
        command.args(["--backend", lane.backend]);
        environment.apply(command.arg("--rhi").arg(&rhi).arg("--").args(&options.filter));
        process::run(&mut command)?;
    }
    Ok(())
}
