//! Blocking on fences.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crate::base::sync::{Condvar, Mutex, local, now, rank};
use crate::base::{
    MAX_SLEEP, Result, ensure_may_block, is_forked, is_in_queue, may_block, poll_interrupt, without_blocking,
};
use crate::engine::{Fence, State};

impl Fence {
    /// Blocks until the work has ended, and returns its outcome.
    pub fn wait(&self) -> Result<()> {
        self.wait_timeout(Duration::MAX)
    }

    /// As [`wait`](Self::wait), but gives up with [`Timeout`](crate::ErrorKind::Timeout). The work goes on.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        Self::wait_all_timeout(std::slice::from_ref(self), timeout)
    }

    /// Blocks until all of `fences` have ended, and returns the first failure among them.
    pub fn wait_all(fences: &[Fence]) -> Result<()> {
        Self::wait_all_timeout(fences, Duration::MAX)
    }

    /// As [`wait_all`](Self::wait_all), but gives up with [`Timeout`](crate::ErrorKind::Timeout).
    pub fn wait_all_timeout(fences: &[Fence], timeout: Duration) -> Result<()> {
        ensure_may_block("waiting for a fence")?;
        let deadline = Deadline::after(timeout);
        let mut first = Ok(());
        for fence in fences {
            let outcome = loop {
                let seen = fence.state();
                match fence.outcome() {
                    Some(outcome) => break outcome,
                    None if deadline.left().is_zero() && !fence.is_done() => {
                        return deadline.expired();
                    }
                    None => {
                        poll_interrupt()?;
                        fence.pause_unless(seen, deadline.left(), || fence.error().is_some());
                    }
                }
            };
            first = first.and(outcome);
        }
        first
    }

    /// Blocks until one of `fences` has ended, well or not, and returns its index. Its
    /// [`status`](Self::status) tells how it went.
    pub fn wait_any(fences: &[Fence]) -> Result<usize> {
        Self::wait_any_timeout(fences, Duration::MAX)
    }

    /// As [`wait_any`](Self::wait_any), but gives up with [`Timeout`](crate::ErrorKind::Timeout).
    pub fn wait_any_timeout(fences: &[Fence], timeout: Duration) -> Result<usize> {
        ensure_may_block("waiting for a fence")?;
        ensure!(!fences.is_empty(), InvalidUsage, "wait_any needs at least one fence");
        let (deadline, thread) = (Deadline::after(timeout), ThreadWaker::current());
        let waker = Waker::from(thread.clone());
        loop {
            let done = |fence: &Fence| fence.is_done() || fence.poll_outcome(thread.key(), &waker).is_some();
            match fences.iter().position(done) {
                Some(index) => return Ok(index),
                None if deadline.left().is_zero() => return deadline.expired(),
                None => {
                    poll_interrupt()?;
                    thread.sleep(deadline.left().min(MAX_SLEEP));
                }
            }
        }
    }

    /// The outcome, or else has `waker` woken when there may be one.
    pub(crate) fn poll_outcome(&self, key: u64, waker: &Waker) -> Option<Result<()>> {
        loop {
            let seen = self.state();
            if self.outcome().is_some() || (self.wake_after(seen, key, waker) && self.error().is_none()) {
                return self.outcome();
            }
        }
    }

    /// Asks the driver whether the work has ended, and retires it if so.
    pub(crate) fn refresh(&self) {
        if self.state() != State::Issued {
            return;
        }
        if self.drive(Duration::ZERO) && may_block() {
            // Another thread may be in the middle of retiring it.
            let deadline = Deadline::after(MAX_SLEEP);
            while !self.has_ended() && !deadline.left().is_zero() {
                self.sleep(State::Issued, deadline.left(), || false);
            }
        }
    }

    /// As [`refresh`](Self::refresh), but leaves the work to another thread that is retiring it.
    pub(crate) fn poll_driver(&self) {
        if self.state() == State::Issued {
            self.drive(Duration::ZERO);
        }
    }

    /// Blocks until the fence has reached the milestone after `seen`, for at most `timeout` and [`MAX_SLEEP`]. It may
    /// return early. Issued work is waited for in the driver, on this thread.
    ///
    /// The caller has seen that `over` is false, and gives the fence up once it is true.
    pub(crate) fn pause_unless(&self, seen: State, timeout: Duration, over: impl FnOnce() -> bool) {
        let timeout = timeout.min(MAX_SLEEP);
        if seen < State::Issued || self.drive(timeout) {
            self.sleep(seen, timeout, over);
        }
    }

    /// Returns false if the driver is still at work after `timeout`.
    fn drive(&self, timeout: Duration) -> bool {
        let Some(point) = self.point() else {
            return true;
        };
        if is_in_queue() || is_forked() {
            return false;
        }
        // The queue may be dropped here, and is then freed elsewhere.
        without_blocking("a wait", || {
            point.queue.upgrade().is_none_or(|queue| queue.drive(point.value, timeout))
        })
    }

    fn sleep(&self, seen: State, timeout: Duration, over: impl FnOnce() -> bool) {
        if self.state() < seen.milestone() {
            let thread = ThreadWaker::current();
            if self.wake_after(seen, thread.key(), &Waker::from(thread.clone())) && !over() {
                thread.sleep(timeout);
            }
        }
    }
}

struct Deadline {
    timeout: Duration,
    at: Option<Instant>,
}

impl Deadline {
    fn after(timeout: Duration) -> Self {
        let at = if timeout == Duration::MAX { None } else { now().checked_add(timeout) };
        Self { timeout, at }
    }

    fn left(&self) -> Duration {
        self.at.map_or(Duration::MAX, |at| at.saturating_duration_since(now()))
    }

    fn expired<T>(&self) -> Result<T> {
        Err(error!(Timeout, "the work did not end within {:?}", self.timeout))
    }
}

/// Wakes one thread. `thread::park` would take wake-ups that were meant for the application's executor.
#[derive(Default)]
struct ThreadWaker {
    is_woken: Mutex<bool, rank::Leaf>,
    changed: Condvar,
}

impl ThreadWaker {
    /// The same one on every call, so that a fence keeps one waker for each thread.
    fn current() -> Arc<Self> {
        local! {
            static WAKER: OnceCell<Arc<ThreadWaker>> = const { OnceCell::new() };
        }
        WAKER.try_with(|thread| thread.get_or_init(Arc::default).clone()).unwrap_or_default()
    }

    /// An address, which is above every [`unique_id`](crate::base::unique_id) once its top bit is set.
    fn key(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64 | 1 << 63
    }

    fn sleep(&self, timeout: Duration) {
        let mut is_woken = self.is_woken.lock();
        if !*is_woken {
            self.changed.wait_for(&mut is_woken, timeout);
        }
        *is_woken = false;
    }
}

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock() = true;
        self.changed.notify_one();
    }
}
