//! `cargo xtask matrix`: the conformance suite on every lane.

mod plan;
mod report;
mod require;
mod row;
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use plan::Plan;
pub(crate) use report::Report;
pub(crate) use require::Requirement;
use row::{Outcome, Results, RowName};

use crate::display::Display;
use crate::lane::{self, Environment, Lane, Presence, Work};
use crate::{cargo, process, setup};

/// The test target that runs the conformance cases under `cargo test`.
pub(crate) const SUITE_TARGET: &str = "conformance";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// First install the test drivers that are missing
    #[arg(long)]
    setup: bool,
    /// Fail unless a case passes on this backend or lane; `all` is every lane that needs no GPU
    #[arg(long, value_name = "NAME")]
    require: Vec<Requirement>,
    /// Run only on this lane
    #[arg(long, value_name = "NAME", conflicts_with = "support")]
    lane: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// Run only the cases whose name, `suite::case [devices]`, contains this
    #[arg(conflicts_with = "support")]
    filter: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Files {
    /// Write every result to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the support table to this file, in Markdown
    #[arg(long, value_name = "FILE")]
    support: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    if options.setup {
        setup::run();
    }
    let (mut report, display) = (Report::default(), Display::start());
    let lanes = lane::survey(display.as_ref(), &options.lane)?;
    run_lanes(&mut report, &lanes, options.filter.as_deref())?;
    if let Some(filter) = &options.filter {
        ensure!(
            report.rows.iter().any(|row| row.outcome != Outcome::NotRun),
            "no case here matches `{filter}`"
        );
    }
    conclude(report, &options.require, &options.files)
}

/// Adds the results of each of `lanes` to `report`.
pub(crate) fn run_lanes(
    report: &mut Report,
    lanes: &[(&'static Lane, Result<Presence>)],
    filter: Option<&str>,
) -> Result<()> {
    // With a test target among them, cargo chooses the features that `cargo test` has already built.
    let built = cargo::build("rhi-conformance", &["--workspace", "--test", SUITE_TARGET])?;
    // The suite keeps starting its own file, which a build in the meantime would replace.
    let scratch = tempfile::tempdir_in(built.parent().context("the suite has no folder")?)?;
    let set_aside = |built: &Path| -> Result<PathBuf> {
        let copy = scratch.path().join(built.file_name().context("the suite has no name")?);
        fs::copy(built, &copy).with_context(|| format!("copy {}", built.display()))?;
        Ok(copy)
    };
    let suite = set_aside(&built)?;
    for (lane, presence) in lanes {
        match presence {
            Ok(Presence::Ready(environment)) if let Work::Checks(checks) = lane.work => {
                println!("== lane {}: {}", lane.name, environment.description);
                report.drivers.push((lane.name, environment.description.clone()));
                match checks(environment) {
                    Ok(checks) => (checks.iter())
                        .filter(|check| {
                            format!("{}::{}", check.suite, check.case).contains(filter.unwrap_or(""))
                        })
                        .for_each(|check| report.add(lane, check)),
                    Err(error) => report.fail(lane, "runs to its end", format!("{error:#}")),
                }
            }
            Ok(Presence::Ready(environment)) => {
                let log = built.with_file_name(format!("lane-{}.log", lane.name));
                let suite = match lane.work {
                    Work::OwnSuite(name) => set_aside(&cargo::build_example(name, &["--workspace"])?)?,
                    _ => suite.clone(),
                };
                run_lane(report, &suite, lane, environment, filter, &log)?;
            }
            Ok(Presence::Absent(reason)) => report.skip(lane, reason),
            Err(error) => report.fail(lane, "has a working driver", format!("{error:#}")),
        }
    }
    Ok(())
}

/// Checks the requirements, prints the report and writes its files.
pub(crate) fn conclude(mut report: Report, requirements: &[Requirement], files: &Files) -> Result<Report> {
    requirements.iter().for_each(|requirement| requirement.enforce(&mut report));
    println!("\n{report}");
    let write =
        |path: &Path, text| fs::write(path, text).with_context(|| format!("write {}", path.display()));
    if let Some(path) = &files.json {
        write(path, serde_json::to_string_pretty(&Results { results: &report.rows })? + "\n")?;
    }
    if let Some(path) = &files.support {
        write(path, support::page(&report))?;
    }
    Ok(report)
}

fn run_lane(
    report: &mut Report,
    suite: &Path,
    lane: &'static Lane,
    environment: &Environment,
    filter: Option<&str>,
    log: &Path,
) -> Result<()> {
    println!("== lane {}: {}", lane.name, environment.description);
    report.drivers.push((lane.name, environment.description.clone()));
    let [listing, json] = ["rows", "json"].map(|kind| suite.with_file_name(lane.name).with_extension(kind));
    let program = environment.program(suite)?;
    let command = |option: &str| {
        let mut command = program.command();
        command.args(lane.peers.iter().chain([&lane.backend]).flat_map(|name| ["--backend", name]));
        command.args(lane.devices().iter().flat_map(|selector| ["--device", selector]));
        environment.apply_for_tests(command.arg(option).arg(&listing));
        command
    };
    let (start, mut sink) =
        (Instant::now(), File::create(log).with_context(|| format!("create {}", log.display()))?);
    if let Err(error) = process::capture(&mut command("--list")) {
        report.fail(lane, "runs to its end", format!("{error:#}"));
        return Ok(());
    }
    let plan = Plan::new(lane, serde_json::from_slice(&fs::read(&listing)?)?, filter);
    plan.check_rules(report);
    let mut run = |report: &mut Report, rows: Vec<&RowName>| -> Result<usize> {
        if !rows.is_empty() {
            println!("   running {} rows; output in {}", rows.len(), log.display());
            fs::write(&listing, serde_json::to_vec(&rows)?)?;
            // A run that crashes must not pass with the results of the one before.
            fs::write(&json, "")?;
            let mut command = command("--rows");
            command.arg("--json").arg(&json);
            report.merge(lane, &process::watch(command, &mut sink)?, &fs::read_to_string(&json)?);
        }
        Ok(rows.len())
    };
    let own = run(report, plan.own())?;
    let unproved = plan.unproved(report);
    let (ran, wanted) = (own + run(report, unproved)?, plan.wanted().count());
    let seconds = start.elapsed().as_secs_f64();
    println!("   {ran} rows in {seconds:.0} s, and {} proved elsewhere", wanted - ran);
    match (wanted, filter) {
        (0, Some(_)) => report.skip(lane, "no case matches the filter"),
        (0, None) => report.fail(lane, "gets its own driver", "the suite has no row for it".into()),
        _ => {}
    }
    Ok(())
}
