//! The model test at length: many threads on every device at once, in a process that must not grow.

use std::process::{self, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use crossrhi::DeviceDesc;
use fastrand::Rng;
use rhi_core::backend::cores;

use super::simulated::Audit;
use super::validation::Messages;
use crate::caller::Caller;
use crate::cases::model::{Member, run_together};
use crate::census::{Census, thread_names, trim_heap, use_one_heap};
use crate::check::MIB;
use crate::{Stop, Suite, Target, Verdict, allocations};

const THREADS: u64 = 16;
/// The most operations that one thread makes before it exits.
const STEPS: u64 = 250;
/// A run has at most this many parts, and is counted after each. The first is its warm-up.
const PARTS: u64 = 10;
/// A part has at least this many operations, unless the run would then have only one.
const MIN_PART: u64 = 2 * THREADS * STEPS;
const CALLERS: u64 = Caller::ALL.len() as u64;
/// A round that takes longer counts as hung.
const TIMEOUT: Duration = Duration::from_secs(600);
/// CrossRHI's idle threads exit after a second.
const REST: Duration = Duration::from_millis(1200);
/// What a driver or a device may still start after the warm-up, in threads and in descriptors. A leak of one for
/// each thread would exceed it in one round.
const SPARE_HANDLES: usize = 12;
/// Pools that a device starts whole when it first needs them. Their size goes with the machine's cores.
const POOLS: [&str; 2] = ["rhi-copy", "rhi-cpu-kernel"];
/// For the heap of the program's Rust code, and for all of it with the drivers'.
const SPARE_HEAPS: [u64; 2] = [MIB, 16 * MIB];
const SPARE_RESIDENT: u64 = 64 * MIB;

/// Runs random work from threads, rayon, tokio and destructors over every device, and compares it with a model.
#[derive(Debug, Parser)]
#[command(after_help = "RHI_VALIDATE=1 turns validation layers on. RHI_LOG=1 prints each operation.")]
struct Arguments {
    /// Decides each thread's operations, but not their order among threads [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many operations to make, on all threads together
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(2 * THREADS..))]
    operations: u64,
    /// Use only this device; may be repeated
    #[arg(long = "device", value_name = "SELECTOR")]
    devices: Vec<String>,
}

struct Soak {
    rng: Rng,
    targets: Vec<Target>,
    /// One for each target, which lasts the whole run.
    members: Vec<Member>,
    done: u64,
    rounds: usize,
}

impl Suite {
    /// The `main` of a program that takes `[--seed N] [--operations N] [--device SELECTOR]...`. It fails on a
    /// wrong byte, an error, a hang, a driver's complaint, or growth of memory, descriptors or threads.
    pub fn run_soak(self) -> ExitCode {
        use_one_heap();
        let Arguments { seed, operations, devices } = Arguments::parse();
        let (suite, seed) = (
            if devices.is_empty() { self } else { self.selectors(devices) },
            seed.unwrap_or_else(|| fastrand::u64(..)),
        );
        println!("seed {seed}: {operations} operations on {THREADS} threads");
        match run(&suite, seed, operations) {
            Ok(()) => ExitCode::SUCCESS,
            Err(Stop::Failed(reason) | Stop::Unsupported(reason) | Stop::NotRun(reason)) => {
                eprintln!("error: with --seed {seed} --operations {operations}: {reason}");
                ExitCode::FAILURE
            }
        }
    }
}

fn run(suite: &Suite, seed: u64, operations: u64) -> Verdict {
    let (messages, targets) = (Messages::install(|_| false).map_err(Stop::Failed)?, suite.targets());
    let selectors: Vec<_> = targets.iter().map(Target::selector).collect();
    println!("devices: {}", selectors.join(" "));
    if targets.is_empty() {
        return Err(Stop::Failed("this machine has none of the devices".into()));
    }
    let audits =
        Audit::begin(&targets.iter().map(Target::backend).collect::<Vec<_>>()).map_err(Stop::Failed)?;
    let mut rng = Rng::with_seed(seed);
    let members = targets.iter().map(|target| open(target, &mut rng)).collect::<Verdict<_>>()?;
    let mut soak = Soak { rng, targets, members, done: 0, rounds: 0 };

    println!("operations  seconds  threads  descriptors  own heap MiB  all heap MiB  resident MiB");
    let (parts, start, mut first) = ((operations / MIN_PART).clamp(2, PARTS), Instant::now(), None);
    for part in 1..=parts {
        let goal = if part == parts { operations } else { operations / parts * part };
        // Even a short part has a round for each kind of caller.
        let steps = goal.saturating_sub(soak.done).div_ceil(THREADS * CALLERS).min(STEPS);
        while soak.done < goal {
            soak.round(steps)?;
            messages.take().map_or(Ok(()), |text| Err(Stop::Failed(text)))?;
        }
        let (heaps, now) = soak.rest()?;
        let [own, all, resident] = [heaps[0], heaps[1], now.resident].map(|bytes| bytes as f64 / MIB as f64);
        let (done, seconds, Census { threads, descriptors, .. }) =
            (soak.done, start.elapsed().as_secs(), now);
        println!(
            "{done:10}  {seconds:7}  {threads:7}  {descriptors:11}  {own:12.2}  {all:12.1}  {resident:12.1}"
        );

        let pooled = thread_names()?.iter().filter(|name| POOLS.contains(&name.as_str())).count();
        // A device has at most three, none of them larger than the machine.
        let pooled = pooled.min(soak.members.len() * 3 * cores());
        let (first_heaps, first_pooled, first) = *first.get_or_insert((heaps, pooled, now));
        let threads = first.threads + pooled - first_pooled + SPARE_HANDLES;
        let descriptors = first.descriptors + SPARE_HANDLES;
        Census { threads, descriptors, ..first }.expect_return(SPARE_RESIDENT)?;
        if (0..2).any(|index| heaps[index] > first_heaps[index] + SPARE_HEAPS[index]) {
            return Err(Stop::Failed(format!(
                "the heaps have grown from {first_heaps:?} to {heaps:?} bytes"
            )));
        }
    }
    drop(soak);
    let objection = audits.into_iter().find_map(|audit| audit.end(false)).or_else(|| messages.take());
    objection.map_or(Ok(()), |text| Err(Stop::Failed(text)))
}

/// Each limit is so tight, half of the time, that the work meets it.
fn open(target: &Target, rng: &mut Rng) -> Verdict<Member> {
    let tighten: [fn(DeviceDesc) -> DeviceDesc; 3] =
        [|desc| desc.staging_limit(MIB), |desc| desc.in_flight_limit(3), |desc| desc.context_limit(2)];
    let desc = tighten
        .into_iter()
        .fold(DeviceDesc::new(), |desc, tighten| if rng.bool() { tighten(desc) } else { desc });
    Member::open(target, &desc)
}

impl Soak {
    /// Starts new threads or tasks, each on three devices. One device is opened for the round, and its last handle is
    /// dropped by whichever thread ends last.
    fn round(&mut self, steps: u64) -> Verdict {
        let target = &self.targets[self.rng.usize(..self.targets.len())];
        let devices: Vec<_> = self.members.iter().cloned().chain([open(target, &mut self.rng)?]).collect();
        let mut choose = |_| {
            let mut chosen = devices.clone();
            self.rng.shuffle(&mut chosen);
            chosen.truncate(3);
            (chosen, self.rng.u64(..))
        };
        let (threads, done) = ((0..THREADS).map(&mut choose).collect(), self.done);
        drop(devices);

        let caller = Caller::ALL[self.rounds % Caller::ALL.len()];
        let (ended, watchdog) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                if watchdog.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                    eprintln!("error: the round after {done} operations, from {caller:?}, has hung");
                    process::abort();
                }
            });
            let _ended = ended;
            run_together(caller, threads, steps as usize)
        })?;
        (self.done, self.rounds) = (self.done + THREADS * steps, self.rounds + 1);
        Ok(())
    }

    /// Lets the devices come to rest, and returns the bytes on the heaps and the rest of the count.
    fn rest(&self) -> Verdict<([u64; 2], Census)> {
        self.members.iter().try_for_each(|member| member.device.wait_idle())?;
        thread::sleep(REST);
        for Member { device, .. } in &self.members {
            device.trim();
            let (usage, contexts) = (device.memory_usage(), device.memory_report()?.contexts);
            if usage.buffers + usage.cached + usage.staging + usage.spilled > 0 || contexts > 0 {
                return Err(Stop::Failed(format!(
                    "{device:?} is idle, and has {usage:?} and {contexts} contexts"
                )));
            }
        }
        Ok(([allocations::live_bytes(), trim_heap().unwrap_or(0)], Census::take()?))
    }
}
