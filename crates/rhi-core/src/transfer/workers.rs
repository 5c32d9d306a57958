//! Threads for transfers that go on after their call has returned.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::sync::{Condvar, Mutex, MutexGuard, rank};
use crate::base::{IDLE_TIMEOUT, Result, Thread, catch_panic};
use crate::engine::Work;

/// Two, so that a small transfer need not wait for a large one.
const THREADS_PER_PEER: usize = 2;

type Job = (Work, Box<dyn FnOnce(&mut Work) -> Result<()> + Send>);

/// One device's workers. Each other device has threads of its own here, so one that hangs delays only
/// the transfers that involve it. A job comes here once it can run, so none waits for another.
#[derive(Default)]
pub(super) struct Workers(Arc<WorkerQueue>);

#[derive(Default)]
pub(super) struct WorkerQueue {
    state: Mutex<WorkerState, rank::Workers>,
    changed: Condvar,
}

#[derive(Default)]
struct WorkerState {
    groups: FxHashMap<u64, Group>,
    threads: Vec<Thread>,
    closed: bool,
}

#[derive(Default)]
struct Group {
    jobs: VecDeque<Job>,
    threads: usize,
    working: usize,
}

impl Workers {
    pub(super) fn handle(&self) -> Arc<WorkerQueue> {
        self.0.clone()
    }
}

impl WorkerQueue {
    /// Has a thread call `run` with `work`, which is ready, and then finish that with the result.
    pub(super) fn push(
        self: Arc<Self>,
        peer: u64,
        work: Work,
        run: impl FnOnce(&mut Work) -> Result<()> + Send + 'static,
    ) {
        let job: Job = (work, Box::new(run));
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let group = state.groups.entry(peer).or_default();
        if group.working + group.jobs.len() >= group.threads && group.threads < THREADS_PER_PEER {
            let shared = self.clone();
            match Thread::spawn("rhi-transfer", move || shared.serve(peer)) {
                Ok(thread) => {
                    group.threads += 1;
                    state.threads.retain(|thread| !thread.is_finished());
                    state.threads.push(thread);
                }
                Err(error) if group.threads == 0 => {
                    drop(guard);
                    let (work, run) = job;
                    catch_panic(|| drop(run));
                    return work.finish(Err(error));
                }
                Err(error) => tracing::debug!("transfers will share a thread: {error}"),
            }
        }
        group.jobs.push_back(job);
        self.changed.notify_all();
    }

    fn serve(&self, peer: u64) {
        let mut state = self.state.lock();
        let mut timed_out = false;
        loop {
            let closed = state.closed;
            let group = state.groups.entry(peer).or_default();
            if let Some((mut work, run)) = group.jobs.pop_front() {
                group.working += 1;
                // `run` drops what it owns before the fence ends.
                MutexGuard::unlocked(&mut state, || {
                    catch_panic(move || {
                        let outcome = run(&mut work);
                        work.finish(outcome);
                    });
                });
                state.groups.entry(peer).or_default().working -= 1;
                timed_out = false;
            } else if closed || timed_out {
                group.threads -= 1;
                if group.threads == 0 {
                    state.groups.remove(&peer);
                }
                return;
            } else {
                timed_out = self.changed.wait_for(&mut state, IDLE_TIMEOUT);
            }
        }
    }
}

impl Drop for Workers {
    /// Every job owns a handle of the device, so none is left to wait for.
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        let threads = mem::take(&mut state.threads);
        drop(state);
        self.0.changed.notify_all();
        drop(threads);
    }
}
