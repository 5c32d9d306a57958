//! The child's side: reads jobs from its input, and answers each with one marked line.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crossrhi::{Device, Route};

use super::report::Ending;
use super::simulated::{Audit, Standin, leaked};
use super::validation::Messages;
use super::{Job, NoOpKernel};
use crate::case::Body;
use crate::target::backend_of;
use crate::{Pair, Suite, Verdict};

/// In the environment of a worker.
pub(super) const ROLE: &str = "RHI_CONFORMANCE_WORKER";
/// Starts an answer. Cases and drivers write to the same pipe.
pub(super) const MARK: &str = "rhi-conformance-answer ";
/// How long a case's threads get to end, before the next case starts beside them.
const GRACE: Duration = Duration::from_millis(500);

/// Serves jobs until the input ends, if this process was started as a worker.
pub(super) fn serve_if_asked(suite: &Suite) -> Option<ExitCode> {
    env::var_os(ROLE)?;
    Some(serve(suite).map_or_else(
        |reason| {
            eprintln!("{reason}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

fn serve(suite: &Suite) -> Result<(), String> {
    let messages = Messages::install(super::false_report::is_excused)?;
    let mut running: Option<thread::JoinHandle<io::Result<()>>> = None;
    let mut cards = BTreeMap::new();
    // This thread goes on reading, so that a hung worker still ends when its parent does.
    for line in io::stdin().lines() {
        let line = line.map_err(|error| format!("read a job: {error}"))?;
        let job: Job =
            serde_json::from_str(&line).map_err(|error| format!("read the job {line:?}: {error}"))?;
        if let Some(Ok(Err(error))) = running.take().map(thread::JoinHandle::join) {
            return Err(format!("send an answer: {error}"));
        }
        keep_cards_open(suite, &job, &mut cards);
        let (suite, messages) = (suite.clone(), messages.clone());
        running = Some(thread::spawn(move || answer(&supervise(&suite, &job, &messages))));
    }
    drop(cards);
    messages.take().map_or(Ok(()), Err)
}

/// A Vulkan instance or a real card's context takes longer to make than most cases do to run, and would go
/// with each case's last device.
fn keep_cards_open(suite: &Suite, job: &Job, cards: &mut BTreeMap<String, Option<Device>>) {
    for selector in &job.selectors {
        let backend = backend_of(selector);
        let is_real =
            backend == "vulkan" || Standin::of(backend).is_some_and(|standin| !standin.is_in_place());
        if is_real && !suite.cases[job.case].alone {
            // If it does not open, the case says why.
            cards
                .entry(selector.split('+').take(1).collect())
                .or_insert_with(|| suite.target(selector).open().ok());
        }
    }
}

fn supervise(suite: &Suite, job: &Job, messages: &Messages) -> Ending {
    let backends: Vec<_> = job.selectors.iter().map(|selector| backend_of(selector)).collect();
    let audits = match Audit::begin(&backends) {
        Ok(audits) => audits,
        Err(reason) => return Ending::failed(reason),
    };
    let (before, objects) = (thread_count(), NoOpKernel::find().map(|kernel| (kernel, kernel.live())));
    // A thread of its own, so that the case's per-thread streams end with it.
    let ending = thread::scope(|scope| match scope.spawn(|| run(suite, job)).join() {
        Ok(verdict) => Ending::from(verdict),
        Err(_) => Ending::failed("the case panicked".into()),
    });
    // The last handle of a device may drop on one of its threads, and tear-down is validated too.
    let deadline = Instant::now() + GRACE;
    while thread_count() > before && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(200));
    }
    let case = &suite.cases[job.case];
    let mut objections: Vec<_> = audits.into_iter().filter_map(|audit| audit.end(case.leaks)).collect();
    if let Some((kernel, before)) = objects.filter(|_| !case.leaks) {
        let left = leaked(|| kernel.live().since(&before));
        objections.extend(left.iter().map(|(what, count)| format!("the kernel still has {what}: {count}")));
    }
    messages.take().into_iter().chain(objections).fold(ending, Ending::and_failed)
}

fn run(suite: &Suite, job: &Job) -> Verdict {
    let target = |index: usize| suite.target(&job.selectors[index]);
    let pair = || Pair { src: target(0), dst: target(1) };
    match suite.cases[job.case].body {
        Body::Once(body) => body(&suite.registry),
        Body::Device(body) => body(&target(0)),
        Body::Pair(body) => body(&pair()),
        Body::Route(body) => {
            body(&pair(), Route::ALL[job.route.expect("the job of a route's case has a route")])
        }
    }
}

fn answer(ending: &Ending) -> io::Result<()> {
    let line = format!("\n{MARK}{}\n", serde_json::to_string(ending)?);
    let _keeps_other_threads_out = io::stderr().lock();
    io::stdout().lock().write_all(line.as_bytes())
}

/// `None` where the system does not list a process's threads.
fn thread_count() -> Option<usize> {
    fs::read_dir("/proc/self/task").ok().filter(|_| cfg!(target_os = "linux")).map(Iterator::count)
}
