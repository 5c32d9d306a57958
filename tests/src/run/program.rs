//! The matrix as a program, which can write it as JSON.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;
use serde::Serialize;

use super::pool::{self, Pool};
use super::report::{Ending, Outcome, Report, Row};
use super::worker;
use crate::Suite;
use crate::suite::{Entry, RowName};
use crate::target::backend_of;

/// How many rows the closing list of the slowest has.
const SLOWEST: usize = 5;

/// Runs CrossRHI's conformance suite on every device, pair of devices and route.
#[derive(Debug, Parser)]
#[command(after_help = "RHI_VALIDATE=1 turns validation layers on. RHI_LOG=1 prints what the cases log.")]
struct Arguments {
    /// Write every result to FILE
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run only on this backend's devices; may be repeated
    #[arg(long = "backend", value_name = "NAME")]
    backends: Vec<String>,
    /// Run only on this device; may be repeated
    #[arg(long = "device", value_name = "SELECTOR")]
    devices: Vec<String>,
    /// Leave out the rows whose title has this text; may be repeated
    #[arg(long = "skip", value_name = "TEXT")]
    skips: Vec<String>,
    /// Run nothing, and write the suite, case and devices of each row to FILE, as a JSON array
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    list: Option<PathBuf>,
    /// Run only the rows in FILE, which has the form that --list writes
    #[arg(long, value_name = "FILE")]
    rows: Option<PathBuf>,
    /// Print every result and its time, not only the failures
    #[arg(long, short)]
    verbose: bool,
    /// Run only the rows whose title, "SUITE::CASE [DEVICES]", has each of these texts
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
}

impl Suite {
    /// The `main` of a program that takes `[--json FILE] [--backend NAME]... [--device SELECTOR]... [--skip TEXT]... [FILTER]...`.
    /// `--list FILE` writes the rows without running them, and `--rows FILE` runs exactly those of such a file.
    /// It exits with 1 if a case fails, and with 2 if it cannot do what the arguments ask.
    pub fn run_program(self) -> ExitCode {
        worker::serve_if_asked(&self).unwrap_or_else(|| match run(self, &Arguments::parse()) {
            Ok(report) if report.count(Outcome::Failed) == 0 => ExitCode::SUCCESS,
            Ok(_) => ExitCode::FAILURE,
            Err(reason) => {
                eprintln!("error: {reason}");
                ExitCode::from(2)
            }
        })
    }
}

fn run(suite: Suite, arguments: &Arguments) -> Result<Report, String> {
    let suite = if arguments.devices.is_empty() { suite } else { suite.selectors(&arguments.devices) };
    let entries = select(suite.entries(), arguments)?;
    if let Some(path) = &arguments.list {
        write_json(path, &entries.iter().map(|entry| &entry.name).collect::<Vec<_>>())?;
        return Ok(Report { results: Vec::new() });
    }
    let (pool, next, start) = (Pool::new(suite.cases.clone()), AtomicUsize::new(0), Instant::now());
    let work = || {
        let mut rows = Vec::new();
        loop {
            let (index, start) = (next.fetch_add(1, Ordering::Relaxed), Instant::now());
            let Some(entry) = entries.get(index) else { return rows };
            let (ending, time) = (pool.run(entry), start.elapsed());
            show(entry, &ending, arguments.verbose.then_some(time));
            rows.push((index, Row::new(entry, ending, time)));
        }
    };
    let mut rows: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = (0..pool::width()).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("cases panic in other processes"))
            .collect()
    });
    rows.sort_by_key(|(index, _)| *index);
    let mut report = Report { results: rows.into_iter().map(|(_, row)| row).collect() };
    for (entry, ending) in pool.finish() {
        show(&entry, &ending, None);
        report.results.push(Row::new(&entry, ending, Duration::ZERO));
    }

    let slowest =
        report.slowest(SLOWEST).into_iter().map(|row| format!("\n{:>9.2} s  {}", row.seconds, row.name));
    let _ = writeln!(io::stdout(), "SLOWEST{}", slowest.collect::<String>());
    let [passed, unexecuted, failed, unsupported, not_run] =
        [Outcome::Passed, Outcome::NothingExecuted, Outcome::Failed, Outcome::Unsupported, Outcome::NotRun]
            .map(|outcome| report.count(outcome));
    let unexecuted =
        if unexecuted > 0 { format!("{unexecuted} with nothing executed, ") } else { String::new() };
    let _ = writeln!(
        io::stdout(),
        "{passed} passed, {unexecuted}{failed} failed, {unsupported} unsupported, {not_run} not run, in {:.1?}",
        start.elapsed()
    );
    if let Some(path) = &arguments.json {
        write_json(path, &report)?;
    }
    Ok(report)
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<(), String> {
    let json = serde_json::to_string_pretty(value).map_err(|error| error.to_string())?;
    fs::write(path, json + "\n").map_err(|error| format!("write {}: {error}", path.display()))
}

/// Keeps the entries that the file at `path` names, all of which must exist.
fn keep_listed(entries: &mut Vec<Entry>, path: &Path) -> Result<(), String> {
    let unreadable = |error: &dyn std::error::Error| format!("read {}: {error}", path.display());
    let json = fs::read(path).map_err(|error| unreadable(&error))?;
    let mut listed: HashSet<RowName> = serde_json::from_slice(&json).map_err(|error| unreadable(&error))?;
    entries.retain(|entry| listed.contains(&entry.name));
    entries.iter().for_each(|entry| _ = listed.remove(&entry.name));
    listed
        .iter()
        .next()
        .map_or(Ok(()), |name| Err(format!("{} names {name}, which is no row", path.display())))
}

fn select(mut entries: Vec<Entry>, arguments: &Arguments) -> Result<Vec<Entry>, String> {
    let backends: Vec<_> = arguments.backends.iter().map(|name| name.trim().to_ascii_lowercase()).collect();
    for name in &backends {
        if !entries.iter().flat_map(|entry| &entry.name.devices).any(|device| backend_of(device) == name) {
            return Err(format!("no backend is called {name:?}"));
        }
    }
    if let Some(path) = &arguments.rows {
        keep_listed(&mut entries, path)?;
    }
    let wanted =
        |device: &String| backends.is_empty() || backends.iter().any(|name| name == backend_of(device));
    let filters = &arguments.filters;
    entries.retain(|entry| {
        let title = entry.name.to_string();
        let has = |text: &String| title.contains(text);
        entry.name.devices.iter().all(wanted) && filters.iter().all(has) && !arguments.skips.iter().any(has)
    });
    let quoted: Vec<_> = filters.iter().map(|text| format!("{text:?}")).collect();
    if entries.is_empty() { Err(format!("no case matches {}", quoted.join(" and "))) } else { Ok(entries) }
}

/// Prints a failure, and anything else that comes with its time.
fn show(entry: &Entry, ending: &Ending, time: Option<Duration>) {
    let word = match ending.outcome {
        Outcome::Failed => "FAILED",
        _ if time.is_none() => return,
        Outcome::Passed => "passed",
        Outcome::NothingExecuted => "nothing executed",
        Outcome::Unsupported => "unsupported",
        Outcome::NotRun => "not run",
    };
    let time = time.map(|time| format!(" {:.2}s", time.as_secs_f64())).unwrap_or_default();
    let reason = ending.reason.lines().fold(String::new(), |text, line| text + "\n    " + line);
    // A reader that has gone, as `head` does, must not cost the report.
    let _ = writeln!(io::stdout(), "{word} {}{time}{reason}", entry.name);
}
