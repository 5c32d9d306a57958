//! The matrix as a program, which can write it as JSON.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;

use super::pool::{self, Pool};
use super::report::{Ending, Outcome, Report, Row};
use super::worker;
use crate::Suite;
use crate::suite::Entry;
use crate::target::backend_of;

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
    /// Print every result and its time, not only the failures
    #[arg(long, short)]
    verbose: bool,
    /// Run only the rows whose title, "SUITE::CASE [DEVICES]", has each of these texts
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
}

impl Suite {
    /// The `main` of a program that takes `[--json FILE] [--backend NAME]... [--device SELECTOR]... [--skip TEXT]... [FILTER]...`.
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
    let (pool, next, start) = (Pool::new(suite.cases.clone()), AtomicUsize::new(0), Instant::now());
    let work = || {
        let mut rows = Vec::new();
        loop {
            let (index, start) = (next.fetch_add(1, Ordering::Relaxed), Instant::now());
            let Some(entry) = entries.get(index) else { return rows };
            let ending = pool.run(entry);
            show(entry, &ending, arguments.verbose.then(|| start.elapsed()));
            rows.push((index, Row::new(entry, ending)));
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
        report.results.push(Row::new(&entry, ending));
    }

    let [passed, failed, unsupported, not_run] =
        [Outcome::Passed, Outcome::Failed, Outcome::Unsupported, Outcome::NotRun]
            .map(|outcome| report.count(outcome));
    let _ = writeln!(
        io::stdout(),
        "{passed} passed, {failed} failed, {unsupported} unsupported, {not_run} not run, in {:.1?}",
        start.elapsed()
    );
    if let Some(path) = &arguments.json {
        let json = serde_json::to_string_pretty(&report).map_err(|error| error.to_string())?;
        fs::write(path, json + "\n").map_err(|error| format!("write {}: {error}", path.display()))?;
    }
    Ok(report)
}

fn select(mut entries: Vec<Entry>, arguments: &Arguments) -> Result<Vec<Entry>, String> {
    let backends: Vec<_> = arguments.backends.iter().map(|name| name.trim().to_ascii_lowercase()).collect();
    for name in &backends {
        if !entries.iter().flat_map(|entry| &entry.devices).any(|device| backend_of(device) == name) {
            return Err(format!("no backend is called {name:?}"));
        }
    }
    let wanted =
        |device: &String| backends.is_empty() || backends.iter().any(|name| name == backend_of(device));
    let filters = &arguments.filters;
    entries.retain(|entry| {
        let title = entry.title();
        let has = |text: &String| title.contains(text);
        entry.devices.iter().all(wanted) && filters.iter().all(has) && !arguments.skips.iter().any(has)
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
        Outcome::Unsupported => "unsupported",
        Outcome::NotRun => "not run",
    };
    let time = time.map(|time| format!(" {:.2}s", time.as_secs_f64())).unwrap_or_default();
    let reason = ending.reason.lines().fold(String::new(), |text, line| text + "\n    " + line);
    // A reader that has gone, as `head` does, must not cost the report.
    let _ = writeln!(io::stdout(), "{word} {}{time}{reason}", entry.title());
}
