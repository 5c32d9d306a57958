//! Threads for transfers that go on after their call has returned.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Claim;
use crate::Result;
use crate::backend::Thread;
use crate::host::thread::contain;
use crate::sync::{Condvar, Mutex, MutexGuard};

/// Two, so that a small transfer need not wait for a large one.
const THREADS_PER_PEER: usize = 2;
/// A thread with nothing to do for this long exits.
const LINGER: Duration = Duration::from_secs(1);

type Job = (Claim, Box<dyn FnOnce(&mut Claim) -> Result<()> + Send>);

/// One device's workers. Each other device has threads of its own here, so one that hangs delays only
/// the transfers that involve it. A job comes here once it can run, so none waits for another.
#[derive(Default)]
pub(crate) struct Workers(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    bell: Condvar,
}

#[derive(Default)]
struct State {
    crews: FxHashMap<u64, Crew>,
    threads: Vec<Thread>,
    closed: bool,
}

#[derive(Default)]
struct Crew {
    jobs: VecDeque<Job>,
    threads: usize,
    working: usize,
}

impl Workers {
    /// Runs `work` once `claim` is ready, and then finishes the claim with its result.
    pub(crate) fn run(
        &self,
        peer: u64,
        claim: Claim,
        work: impl FnOnce(&mut Claim) -> Result<()> + Send + 'static,
    ) {
        let shared = self.0.clone();
        claim.when_ready(move |claim| shared.push(peer, (claim, Box::new(work))));
    }
}

impl Shared {
    fn push(self: Arc<Self>, peer: u64, job: Job) {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let crew = state.crews.entry(peer).or_default();
        if crew.working + crew.jobs.len() >= crew.threads && crew.threads < THREADS_PER_PEER {
            let shared = self.clone();
            match Thread::spawn("rhi-transfer", move || shared.serve(peer)) {
                Ok(thread) => {
                    crew.threads += 1;
                    state.threads.retain(|thread| !thread.is_finished());
                    state.threads.push(thread);
                }
                Err(error) if crew.threads == 0 => {
                    drop(guard);
                    return job.0.finish(Err(error));
                }
                Err(error) => tracing::debug!("transfers will share a thread: {error}"),
            }
        }
        crew.jobs.push_back(job);
        self.bell.notify_all();
    }

    fn serve(&self, peer: u64) {
        let mut state = self.state.lock();
        let mut bored = false;
        loop {
            let closed = state.closed;
            let crew = state.crews.entry(peer).or_default();
            if let Some((mut claim, work)) = crew.jobs.pop_front() {
                crew.working += 1;
                // `work` drops what it owns before the fence ends.
                MutexGuard::unlocked(&mut state, || {
                    contain(move || {
                        let outcome = work(&mut claim);
                        claim.finish(outcome);
                    });
                });
                state.crews.entry(peer).or_default().working -= 1;
                bored = false;
            } else if closed || bored {
                crew.threads -= 1;
                if crew.threads == 0 {
                    state.crews.remove(&peer);
                }
                return;
            } else {
                bored = self.bell.wait_for(&mut state, LINGER).timed_out();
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
        self.0.bell.notify_all();
        drop(threads);
    }
}
