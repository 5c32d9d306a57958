//! A queue: one thread that runs programs in turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rhi_core::Result;
use rhi_core::backend::{NativeQueue, Program, Submission, Thread};

use crate::execute::Executor;

pub(crate) struct CpuQueue {
    shared: Arc<Shared>,
    _thread: Thread,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    submitted: Condvar,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Arc<Program>>,
    reached: u64,
    /// Failures and timestamps that core has not asked for yet, by value.
    reports: VecDeque<(u64, Result<Vec<u64>>)>,
    closed: bool,
}

impl CpuQueue {
    pub(crate) fn new(executor: Arc<Executor>) -> Result<Self> {
        let shared = Arc::<Shared>::default();
        let for_thread = shared.clone();
        Ok(Self { shared, _thread: Thread::spawn("rhi-cpu-stream", move || for_thread.serve(&executor))? })
    }
}

impl Shared {
    fn serve(&self, executor: &Executor) {
        let mut state = self.state.lock();
        loop {
            if let Some(program) = state.waiting.pop_front() {
                // SAFETY: core has ordered the program after all other work that conflicts, save this
                // queue's earlier programs, and those have ended.
                let report = MutexGuard::unlocked(&mut state, move || unsafe { executor.run(&program) });
                state.reached += 1;
                if !report.as_ref().is_ok_and(Vec::is_empty) {
                    let value = state.reached;
                    state.reports.push_back((value, report));
                }
                self.ended.notify_all();
            } else if state.closed {
                return;
            } else {
                self.submitted.wait(&mut state);
            }
        }
    }
}

// SAFETY: `reached` rises only after a program has run and been dropped, under the lock that `wait` takes.
unsafe impl NativeQueue for CpuQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        self.shared.state.lock().waiting.push_back(submission.program.clone());
        self.shared.submitted.notify_one();
        Ok(())
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let mut state = self.shared.state.lock();
        if !timeout.is_zero() {
            self.shared.ended.wait_while_until(
                &mut state,
                |state| state.reached < value,
                Instant::now() + timeout,
            );
        }
        Ok(state.reached)
    }

    fn report(&self, value: u64) -> Result<Vec<u64>> {
        let report = self.shared.state.lock().reports.pop_front_if(|(of, _)| *of == value);
        report.map_or(Ok(Vec::new()), |(_, report)| report)
    }
}

impl Drop for CpuQueue {
    fn drop(&mut self) {
        self.shared.state.lock().closed = true;
        self.shared.submitted.notify_one();
    }
}
