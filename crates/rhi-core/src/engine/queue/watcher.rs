//! The threads that retire the work for which no caller waits.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::base::sync::{Condvar, Mutex, MutexGuard, rank};
use crate::base::{IDLE_TIMEOUT, MAX_SLEEP, Occasion, Result, Thread, push_pruning, renew_exit_handler};
use crate::engine::Queue;

/// How often the watcher looks for ended work that nobody waits for. Waking it at each submission
/// would cost more than the submission.
const TICK: Duration = Duration::from_millis(2);
/// The queues of one device that can have a thread each: those of the default contexts, and some more. One more
/// thread polls all the rest at every tick.
const MAX_WATCHERS: usize = 80;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Watcher {
    #[default]
    Absent,
    Awake,
    Asleep,
}

/// One device's.
#[derive(Default)]
pub(crate) struct Watchers {
    state: Mutex<WatcherThreads, rank::Registry>,
    tick: Condvar,
}

#[derive(Default)]
struct WatcherThreads {
    threads: SmallVec<[Thread; 4]>,
    /// How many queues have a thread of their own.
    count: usize,
    /// The others, while the thread that polls them lives.
    polled: Option<Vec<Arc<Queue>>>,
}

impl Watchers {
    fn add(&self, queue: &Arc<Queue>) -> Result<()> {
        let (WatcherThreads { threads, count, polled }, queue) = (&mut *self.state.lock(), queue.clone());
        let status = queue.status.clone();
        let thread = match polled {
            _ if *count < MAX_WATCHERS => {
                let watch = move || {
                    queue.watch();
                    status.watchers.state.lock().count -= 1;
                };
                Thread::spawn("rhi-watcher", watch).inspect(|_| *count += 1)?
            }
            Some(polled) => {
                polled.push(queue);
                return Ok(());
            }
            None => Thread::spawn("rhi-watcher", move || status.watchers.poll())
                .inspect(|_| *polled = Some(vec![queue]))?,
        };
        push_pruning(threads, thread, |thread| !thread.is_finished());
        Ok(())
    }

    fn poll(&self) {
        let (mut state, mut queues) = (self.state.lock(), Vec::new());
        loop {
            queues.extend(state.polled.iter_mut().flat_map(mem::take));
            if queues.is_empty() {
                return state.polled = None;
            }
            self.tick.wait_for(&mut state, TICK);
            MutexGuard::unlocked(&mut state, || queues.retain(|queue| queue.poll_while_busy()));
        }
    }

    /// Dropping one of these joins it.
    pub(crate) fn take_threads(&self) -> impl Iterator<Item = Thread> + use<> {
        mem::take(&mut self.state.lock().threads).into_iter()
    }
}

impl Drop for Watchers {
    fn drop(&mut self) {
        // Each thread owns a share of the device's status, so these are past their last use of the device.
        self.state.get_mut().threads.drain(..).for_each(Thread::detach);
    }
}

impl Queue {
    /// Makes sure of a watcher first, because afterwards it would be too late to refuse the work.
    pub(super) fn begin_issue(self: &Arc<Self>) -> Result<()> {
        let mut state = self.state.lock();
        if state.watcher == Watcher::Absent {
            self.status.watchers.add(self)?;
            state.watcher = Watcher::Awake;
        }
        state.issuing = true;
        Ok(())
    }

    /// Returns false, and goes unwatched, if nothing is in flight.
    fn poll_while_busy(&self) -> bool {
        self.poll();
        let mut state = self.state.lock();
        if state.in_flight.is_empty() && !state.issuing {
            state.watcher = Watcher::Absent;
        }
        state.watcher != Watcher::Absent
    }

    /// Retires work that no caller waits for: at once if something listens for it, else within a tick.
    fn watch(&self) {
        let mut state = self.state.lock();
        let mut seen = None;
        loop {
            let oldest = state.in_flight.front().map(|work| work.value).filter(|_| !state.retiring);
            let idle = state.in_flight.is_empty() && !state.issuing;
            match oldest {
                Some(value) if value <= state.wanted || seen == Some(value) || state.closed => {
                    MutexGuard::unlocked(&mut state, || {
                        let is_warming_up = self.is_software && renew_exit_handler(Occasion::SoftwareTick);
                        self.drive(value, if is_warming_up { TICK } else { MAX_SLEEP })
                    });
                }
                _ if idle && state.closed => break,
                _ if idle && seen == Some(state.retired) => {
                    let retired = state.retired;
                    state.watcher = Watcher::Asleep;
                    let timed_out = self.wake_watcher.wait_for(&mut state, IDLE_TIMEOUT);
                    state.watcher = Watcher::Awake;
                    if timed_out && state.in_flight.is_empty() && !state.issuing && state.retired == retired {
                        break;
                    }
                    seen = None;
                }
                _ => {
                    seen = oldest.or(Some(state.retired));
                    self.wake_watcher.wait_for(&mut state, TICK);
                }
            }
        }
        state.watcher = Watcher::Absent;
    }

    /// Has the watcher retire the work up to `value` as soon as it ends.
    pub(crate) fn want(&self, value: u64) {
        let mut state = self.state.lock();
        state.wanted = state.wanted.max(value);
        self.wake_watcher.notify_one();
    }
}
