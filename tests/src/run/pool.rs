//! The parent's side: worker processes, and the watchdog over them.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::Mutex;

use super::Job;
use super::report::{Ending, Outcome};
use super::worker::{MARK, ROLE};
use crate::Case;
use crate::suite::Entry;

/// How long a worker gets to exit once its input has ended.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);
/// Lines of a worker's output that go with a failure.
const OUTPUT_LINES: usize = 60;

/// How many cases run at once. Some of them hold half a gigabyte.
pub(super) fn width() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(4)
}

/// Runs entries from any number of threads, each on a worker that has nothing else to do.
pub(super) struct Pool {
    cases: Vec<Case>,
    idle: Mutex<Vec<Worker>>,
}

impl Pool {
    pub(super) fn new(cases: Vec<Case>) -> Self {
        Self { cases, idle: Mutex::default() }
    }

    pub(super) fn run(&self, entry: &Entry) -> Ending {
        match &entry.job {
            Ok(job) => self
                .run_job(entry, job)
                .unwrap_or_else(|error| Ending::failed(format!("worker process: {error}"))),
            Err(reason) => Ending { outcome: Outcome::NotRun, reason: reason.clone() },
        }
    }

    fn run_job(&self, entry: &Entry, job: &Job) -> io::Result<Ending> {
        let case = &self.cases[job.case];
        let reused = if case.alone { None } else { self.idle.lock().pop() };
        let mut worker = reused.map_or_else(|| Worker::start(case), Ok)?;
        worker.last = Some(entry.clone());
        let ending = worker.ask(job, case.timeout)?;
        if ending.outcome == Outcome::Failed {
            // A failed case may have left anything behind, so its worker is not used again.
            return Ok(Ending::failed(worker.with_output(&ending.reason)));
        }
        if case.alone {
            return Ok(worker.finish().map_or_else(Ending::failed, |()| ending));
        }
        self.idle.lock().push(worker);
        Ok(ending)
    }

    /// Ends the workers. One that does not end cleanly gives a failure, beside its last case.
    pub(super) fn finish(&self) -> Vec<(Entry, Ending)> {
        let failure = |mut worker: Worker| {
            let (mut last, reason) = (worker.last.take()?, worker.finish().err()?);
            last.name.case += "/exit";
            Some((last, Ending::failed(reason)))
        };
        mem::take(&mut *self.idle.lock()).into_iter().filter_map(failure).collect()
    }
}

struct Worker {
    child: Child,
    lines: Receiver<String>,
    /// What the worker has printed during its current job.
    output: Vec<String>,
    last: Option<Entry>,
}

impl Worker {
    fn start(case: &Case) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let child = super::this_program()?
            .env(ROLE, "1")
            // Else the layer falls silent about a kind of hazard, for all later cases, after ten excused reports.
            .env("VK_KHRONOS_VALIDATION_DUPLICATE_MESSAGE_LIMIT", "0")
            .envs(case.environment.iter().copied())
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self { child, lines, output: Vec::new(), last: None })
    }

    fn ask(&mut self, job: &Job, timeout: Duration) -> io::Result<Ending> {
        self.output.clear();
        let input = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        // A worker that has died is reported below, with its exit status and its last words.
        let _ = writeln!(input, "{}", serde_json::to_string(job)?);
        Ok(match self.next_answer(timeout) {
            Ok(answer) => serde_json::from_str(&answer)?,
            Err(RecvTimeoutError::Timeout) => {
                Ending::failed(format!("the case hung: no end within {timeout:?}"))
            }
            Err(RecvTimeoutError::Disconnected) => {
                Ending::failed(format!("the process died ({})", self.child.wait()?))
            }
        })
    }

    fn next_answer(&mut self, timeout: Duration) -> Result<String, RecvTimeoutError> {
        let start = Instant::now();
        loop {
            let left = timeout.checked_sub(start.elapsed()).ok_or(RecvTimeoutError::Timeout)?;
            let line = self.lines.recv_timeout(left)?;
            if let Some(answer) = line.strip_prefix(MARK) {
                return Ok(answer.to_owned());
            }
            if !line.is_empty() && self.output.last() != Some(&line) {
                if super::logging() {
                    eprintln!("{line}");
                }
                self.output.push(line);
            }
        }
    }

    fn finish(mut self) -> Result<(), String> {
        drop(self.child.stdin.take());
        let status = match self.next_answer(EXIT_TIMEOUT) {
            Err(RecvTimeoutError::Disconnected) => self.child.wait(),
            _ => Err(io::ErrorKind::TimedOut.into()),
        };
        match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => {
                Err(self.with_output(&format!("the process ended badly after the case ({status})")))
            }
            Err(error) => Err(self.with_output(&format!("the process did not end after the case: {error}"))),
        }
    }

    fn with_output(&self, reason: &str) -> String {
        let tail = &self.output[self.output.len().saturating_sub(OUTPUT_LINES)..];
        tail.iter().fold(reason.to_owned(), |text, line| text + "\n" + line)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Neither call has anything to do if the worker has exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
