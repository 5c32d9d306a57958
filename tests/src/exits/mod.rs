//! Starts many processes that end with work in flight, and checks that each ends with its own status.

mod child;

use std::io::{self, Read, Seek};
use std::process::{ExitCode, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use child::Way;
use clap::{Parser, ValueEnum};
use rhi_core::backend::cores;

use crate::Suite;

/// A process that takes longer counts as hung.
const TIMEOUT: Duration = Duration::from_secs(120);
const NO_DEVICE: u8 = 4;

/// Ends processes in every way while a device is at work, several for each core at a time.
#[derive(Debug, Parser)]
#[command(after_help = "RHI_VALIDATE=1 turns validation layers on.")]
struct Arguments {
    /// The device
    selector: String,
    /// How many processes end in each way
    #[arg(long, value_name = "N", default_value_t = 300)]
    runs: u64,
    /// Only this way; may be repeated
    #[arg(long = "way")]
    ways: Vec<Way>,
    /// Be one of those processes, with this seed
    #[arg(long, value_name = "SEED", requires = "ways")]
    child: Option<u64>,
}

impl Suite {
    /// The `main` of a program that takes `SELECTOR [--runs N] [--way WAY]...`. It fails if a process crashes,
    /// hangs, panics, ends with another status than its own, or loses the work of its exit handler. With no such device,
    /// its status is 4.
    pub fn run_exits(self) -> ExitCode {
        let Arguments { selector, runs, ways, child } = Arguments::parse();
        let Some(target) = self.selectors([selector.clone()]).targets().pop() else {
            println!("not run: this machine has no {selector} device");
            return ExitCode::from(NO_DEVICE);
        };
        if let Some(seed) = child {
            return child::run(target, ways[0], seed);
        }
        let mut status = ExitCode::SUCCESS;
        for &way in if ways.is_empty() { Way::value_variants() } else { &ways } {
            let (start, failures) = (Instant::now(), run_all(&selector, way, runs));
            let (clean, seconds) = (runs - failures.len() as u64, start.elapsed().as_secs());
            println!("{selector} {way}: {clean} of {runs} exits were clean, in {seconds} s");
            for failure in failures.iter().take(3) {
                println!("error: {failure}");
                status = ExitCode::FAILURE;
            }
        }
        status
    }
}

/// Returns what went wrong.
fn run_all(selector: &str, way: Way, runs: u64) -> Vec<String> {
    let next = AtomicU64::new(0);
    let work = || {
        let seeds =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&seed| seed < runs);
        let failure = |seed| {
            let fault = run_one(selector, way, seed).unwrap_or_else(|error| Some(error.to_string()))?;
            Some(format!("{selector} --way {way} --child {seed}: {fault}"))
        };
        seeds.filter_map(failure).collect::<Vec<String>>()
    };
    // Those with a backlog mostly wait.
    let at_once = cores() * if way == Way::Backlog { 15 } else { 3 };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..at_once).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a worker does not panic")).collect()
    })
}

fn run_one(selector: &str, way: Way, seed: u64) -> io::Result<Option<String>> {
    let mut log = tempfile::tempfile()?;
    let mut child = crate::run::this_program()?
        .args([selector, "--way", &way.to_string(), "--child", &seed.to_string()])
        // So that lavapipe's compiler, whose statics are destroyed at exit, is at work in every process.
        .env("MESA_SHADER_CACHE_DISABLE", "true")
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .spawn()?;
    let deadline = Instant::now() + TIMEOUT;
    while child.try_wait()?.is_none() {
        if Instant::now() > deadline {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(5));
    }
    let (status, mut output) = (child.wait()?, Vec::new());
    log.rewind().and_then(|()| log.read_to_end(&mut output))?;
    let output = String::from_utf8_lossy(&output);
    let is_clean =
        status.code() == Some(child::status(seed).into()) && output == child::FAREWELL.to_string_lossy();
    Ok((!is_clean).then(|| format!("{status}, with the output {output:?}")))
}
