//! The threads that run a device's queues. A queue has one only while it has work, so idle streams cost none.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::{Mutex, MutexGuard};
use rhi_core::Result;
use rhi_core::backend::Thread;

use crate::execute::Executor;
use crate::pools::KernelThreads;
use crate::stream::Timeline;

/// If more queues than this have work, they take turns of one submission.
const MAX_THREADS: usize = 64;
/// A thread that has been idle this long exits, unless it is the last.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// A device's worker threads. Dropping this ends them.
pub(crate) struct Workers(Arc<RunQueue>);

/// The queues that wait for a worker, and the workers that wait for a queue.
pub(crate) struct RunQueue {
    state: Mutex<State>,
    executor: Arc<Executor>,
}

#[derive(Default)]
struct State {
    ready: VecDeque<Arc<Timeline>>,
    /// How many queues are ready or running.
    busy: usize,
    /// Each with the number that it was started with.
    threads: Vec<(u64, Thread)>,
    started: u64,
    /// The parked threads. The last to park is woken first, so that those which are not needed time out.
    idle: Vec<thread::Thread>,
    closed: bool,
}

impl Workers {
    pub(crate) fn new(executor: Arc<Executor>) -> Self {
        Self(Arc::new(RunQueue { state: Mutex::default(), executor }))
    }

    /// Starts the first thread, if there is none. From then on, scheduling a queue cannot fail.
    pub(crate) fn start(&self) -> Result<()> {
        let mut state = self.0.state.lock();
        if state.threads.is_empty() { self.spawn(&mut state) } else { Ok(()) }
    }

    /// Has a worker run `queue`, which was idle.
    pub(crate) fn schedule(&self, queue: Arc<Timeline>) {
        let mut state = self.0.state.lock();
        state.ready.push_back(queue);
        state.busy += 1;
        if let Some(worker) = state.idle.pop() {
            drop(state);
            worker.unpark();
        } else if state.threads.len() < state.busy.min(MAX_THREADS) {
            // If the system gives no more threads, the queue takes turns on those that there are.
            _ = self.spawn(&mut state);
        }
    }

    fn spawn(&self, state: &mut State) -> Result<()> {
        let (run_queue, number) = (self.0.clone(), state.started);
        state.threads.push((number, Thread::spawn("rhi-cpu-stream", move || run_queue.work(number))?));
        state.started += 1;
        Ok(())
    }
}

impl RunQueue {
    /// Ends a queue's turn. It is passed back if it has more work.
    pub(crate) fn end_turn(&self, unfinished: Option<&Arc<Timeline>>) {
        let mut state = self.state.lock();
        match unfinished {
            Some(queue) => state.ready.push_back(queue.clone()),
            None => state.busy -= 1,
        }
    }

    fn work(&self, number: u64) {
        let mut threads = KernelThreads::new(&self.executor.kernel_pools);
        while let Some(queue) = self.next(number) {
            // SAFETY: a queue is scheduled once at a time, so no other worker is running it.
            unsafe { queue.run_next(self, &self.executor, &mut threads) };
        }
    }

    /// Waits for a queue that is ready. `None` tells the worker to exit.
    fn next(&self, number: u64) -> Option<Arc<Timeline>> {
        let mut state = self.state.lock();
        while state.ready.is_empty() && !state.closed {
            let (this, deadline) = (thread::current(), Instant::now() + IDLE_TIMEOUT);
            state.idle.push(this.clone());
            let is_last = state.threads.len() == 1;
            MutexGuard::unlocked(&mut state, || {
                if is_last { thread::park() } else { thread::park_timeout(IDLE_TIMEOUT) }
            });
            state.idle.retain(|other| other.id() != this.id());
            if state.ready.is_empty() && state.threads.len() > 1 && Instant::now() >= deadline {
                // A thread that drops its own handle is detached.
                state.threads.retain(|(other, _)| *other != number);
                return None;
            }
        }
        state.ready.pop_front()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        state.idle.iter().for_each(thread::Thread::unpark);
        let threads = mem::take(&mut state.threads);
        drop(state);
        drop(threads);
    }
}
