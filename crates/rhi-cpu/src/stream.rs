//! A queue: programs that the device's workers run one after another.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rhi_core::Result;
use rhi_core::backend::{NativeQueue, Program, Reports, Submission};

use crate::execute::Executor;
use crate::pools::KernelThreads;
use crate::workers::{RunQueue, Workers};

pub(crate) struct CpuQueue {
    timeline: Arc<Timeline>,
    workers: Arc<Workers>,
}

/// The part of a queue that a worker holds. Its lock is taken before that of the [`RunQueue`].
#[derive(Default)]
pub(crate) struct Timeline {
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Arc<Program>>,
    /// The queue is in the [`RunQueue`], or a worker is running it.
    is_scheduled: bool,
    reached: u64,
    /// Failures and timestamps.
    reports: Reports<Result<Vec<u64>>>,
}

impl CpuQueue {
    pub(crate) fn new(workers: &Arc<Workers>) -> Result<Self> {
        workers.start().map(|()| Self { timeline: Arc::default(), workers: workers.clone() })
    }
}

impl Timeline {
    /// Runs the oldest program, and ends the queue's turn.
    ///
    /// # Safety
    /// No other thread is running this queue.
    pub(crate) unsafe fn run_next(
        self: &Arc<Self>,
        run_queue: &RunQueue,
        executor: &Executor,
        threads: &mut KernelThreads<'_>,
    ) {
        let mut state = self.state.lock();
        let program = state.waiting.pop_front().expect("a queue is scheduled only while it has work");
        // SAFETY: core has ordered the program after all other work that conflicts, save this queue's earlier
        // programs, and those have ended.
        let report = MutexGuard::unlocked(&mut state, move || unsafe { executor.run(&program, threads) });
        state.reached += 1;
        if !report.as_ref().is_ok_and(Vec::is_empty) {
            let value = state.reached;
            state.reports.push(value, report);
        }
        state.is_scheduled = !state.waiting.is_empty();
        // Before a waiter hears of the end, so that its next submission counts this worker as free.
        run_queue.end_turn(state.is_scheduled.then_some(self));
        self.ended.notify_all();
    }
}

// SAFETY: `reached` rises only after a program has run and been dropped, under the lock that `wait` takes.
unsafe impl NativeQueue for CpuQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let mut state = self.timeline.state.lock();
        state.waiting.push_back(submission.program.clone());
        if !std::mem::replace(&mut state.is_scheduled, true) {
            drop(state);
            self.workers.schedule(self.timeline.clone());
        }
        Ok(())
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let mut state = self.timeline.state.lock();
        if !timeout.is_zero() {
            self.timeline.ended.wait_while_until(
                &mut state,
                |state| state.reached < value,
                Instant::now() + timeout,
            );
        }
        Ok(state.reached)
    }

    fn report(&self, value: u64) -> Result<Vec<u64>> {
        self.timeline.state.lock().reports.take(value).unwrap_or(Ok(Vec::new()))
    }
}
