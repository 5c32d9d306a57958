//! `cargo xtask bench`: builds the benchmark, which is a workspace of its own, and runs it on each
//! Vulkan, CUDA and HSA lane. A whole run writes its figures into the manual.

mod disassemblers;
mod opencl;
mod page;

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::lane::{Driver, LANES, Lane, Presence, Work};
use crate::setup::{Bundle, pip};
use crate::{c, cargo, process, python};

const TAICHI: Bundle = Bundle { name: "taichi", packages: &["taichi==1.7.4", "numpy==2.4.6"] };

#[derive(clap::Args)]
pub(crate) struct Options {
    /// First install Taichi, two disassemblers, and the OpenCL runtimes that kernels on the CPU are timed beside: about 1 GB
    #[arg(long)]
    setup: bool,
    /// Run only on this lane
    #[arg(long, value_name = "NAME")]
    lane: Option<String>,
    /// Run only the rows whose name contains this; for the CUDA or HSA rows, it has `cuda` or `hsa` in it
    filter: Option<String>,
}

/// The only rows of a lane that is not there for its speed.
fn only_rows(lane: &Lane) -> Option<&'static [&'static str]> {
    match lane.name {
        "radv" | "anv" | "nvk" => Some(&[page::DRIVERS, page::SPIRV_SIZE]),
        name => (lane.driver == Driver::NoOp || name == "swiftshader").then_some(&[page::DRIVERS]),
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if options.setup {
        pip::environment(&TAICHI)?;
        opencl::install()?;
        disassemblers::install()?;
    }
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
            lane.driver != Driver::Emulated
                && !matches!(lane.work, Work::Pairs(_))
                && backend.is_none_or(|backend| backend == lane.backend)
                && only_rows(lane)
                    .zip(options.filter.as_deref())
                    .is_none_or(|(rows, filter)| rows.contains(&filter))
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
    let (scratch, mut runs, mut others) = (tempfile::tempdir()?, Vec::new(), Vec::new());
    let results = scratch.path().join("results.json");
    let has_languages = options.filter.as_ref().is_none_or(|filter| filter.contains("language"));
    let build =
        || anyhow::Ok((c::install::build(&c::install::RELEASE)?, python::install(scratch.path(), true)?));
    let languages = has_languages.then(build).transpose()?;
    for (lane, environment) in &ready {
        println!("## {}\n", lane.name);
        let program = environment.program(&bench)?;
        let mut command = program.command();
        command.args(["--backend", lane.backend, "--json"]).arg(&results);
        command.args((lane.driver == Driver::NoOp).then_some("--no-op"));
        if let Some((library, site)) = &languages {
            let programs =
                TAICHI.installed().map_or_else(python::programs, |prefix| Ok(prefix.join("bin")))?;
            command
                .arg("--c-library")
                .arg(library)
                .arg("--python")
                .arg(programs.join("python"))
                .env("PYTHONPATH", site);
        }
        opencl::offer(&mut command, scratch.path())?;
        disassemblers::offer(&mut command);
        let filter = options.filter.clone().or(only_rows(lane).map(|rows| rows.join(",")));
        environment.apply(command.arg("--rhi").arg(&rhi).arg("--").args(filter));
        process::run(&mut command)?;
        if only_rows(lane).is_some() {
            others.push(serde_json::from_slice(&fs::read(&results)?)?);
        } else if lane.backend == "vulkan" && lane.driver == Driver::Software {
            runs.push((environment, serde_json::from_slice(&fs::read(&results)?)?));
        }
    }
    let Some((environment, _)) = runs.last().filter(|_| options.lane.is_none() && options.filter.is_none())
    else {
        return Ok(());
    };
    let (docs, mut chart) = (cargo::root().join("docs"), Command::new(&rhi));
    environment.apply(chart.args(["bench", "cpu", "vulkan+staged", "--svg"]).arg(docs.join("bandwidth.svg")));
    process::run(&mut chart)?;
    let (path, runs): (_, Vec<page::Run>) =
        (docs.join("performance.md"), runs.into_iter().map(|run| run.1).collect());
    let write =
        || -> Result<()> { Ok(fs::write(&path, page::fill(&fs::read_to_string(&path)?, &runs, &others)?)?) };
    write().with_context(|| format!("update {}", path.display()))
}
