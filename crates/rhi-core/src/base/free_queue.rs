//! Freeing on a background thread, for callers that must not block.
//!
//! A driver may wait for the whole card before it frees memory or unloads a kernel. Whoever polls or waits retires
//! work, and with that drops what only the work still held. So those drops come here.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::base::sync::{Condvar, Mutex, MutexGuard, local, now, rank};
use crate::base::{
    IDLE_TIMEOUT, MAX_SLEEP, Thread, catch_panic, check_process, is_in_queue, may_block, without_blocking,
};

/// With more than this many bytes in the queue, allocating waits. A backend's pool grows by as much when this thread falls
/// behind, so it stays well below the spare memory that a pool keeps on a card of 4 GiB, which is 512 MiB.
const LIMIT: u64 = 128 << 20;
/// What an object counts for at the least in a limit on bytes, which bounds their number.
pub(crate) const MIN_WEIGHT: u64 = 4096;
/// How long a caller that the queue's destructors could be waiting for waits for them.
const SHORT_FLUSH: Duration = Duration::from_secs(1);

local! {
    static IS_SERVING: Cell<bool> = const { Cell::new(false) };
    static FREES_IN_PLACE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `body`. If `in_place`, what it frees is dropped at once, even on a thread that may not block.
#[inline]
pub(crate) fn freeing<R>(in_place: bool, body: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            FREES_IN_PLACE.set(self.0);
        }
    }
    let _restore = Restore(FREES_IN_PLACE.replace(in_place));
    body()
}

/// One device's objects that wait to be dropped.
#[derive(Default)]
pub(crate) struct FreeQueue {
    state: Mutex<State, rank::Leaf>,
    changed: Condvar,
    /// Of all that has not been dropped yet.
    weight: AtomicU64,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Box<dyn Send>, u64)>,
    /// How many objects have been added, and how many of those dropped.
    added: u64,
    dropped: u64,
    has_thread: bool,
    closed: bool,
}

/// A backend's object that is [freed](FreeQueue::free) when this is dropped.
pub(crate) struct QueuedDrop<T: Send + 'static> {
    /// `None` only inside `drop`.
    object: Option<T>,
    queue: Arc<FreeQueue>,
}

impl FreeQueue {
    pub(crate) fn wrap<T: Send>(self: &Arc<Self>, object: T) -> QueuedDrop<T> {
        QueuedDrop { object: Some(object), queue: self.clone() }
    }

    /// Drops `object`, which holds `bytes` of memory: now if this thread may block, and else in the background.
    pub(crate) fn free(self: &Arc<Self>, object: impl Send + 'static, bytes: u64) {
        if FREES_IN_PLACE.get() {
            drop(object);
        } else if check_process().is_err() {
            // The device may still use it.
            mem::forget(object);
        } else if may_block() {
            drop(object);
        } else {
            self.push(Box::new(object), bytes.max(MIN_WEIGHT));
        }
    }

    fn push(self: &Arc<Self>, object: Box<dyn Send>, weight: u64) {
        let mut state = self.state.lock();
        if !state.has_thread {
            let queue = self.clone();
            match Thread::spawn("rhi-free", move || queue.serve()) {
                Ok(thread) => thread.detach(),
                Err(error) => {
                    drop(state);
                    tracing::debug!("the caller will free an object itself: {error}");
                    return drop(object);
                }
            }
        }
        self.weight.fetch_add(weight, Ordering::Relaxed);
        state.waiting.push_back((object, weight));
        (state.added, state.has_thread) = (state.added + 1, true);
        self.changed.notify_all();
    }

    fn serve(&self) {
        IS_SERVING.set(true);
        let (mut state, mut timed_out) = (self.state.lock(), false);
        loop {
            if let Some((object, weight)) = state.waiting.pop_front() {
                MutexGuard::unlocked(&mut state, || {
                    without_blocking("a destructor that ending work sets off", || {
                        freeing(true, || catch_panic(|| drop(object)));
                    });
                });
                self.weight.fetch_sub(weight, Ordering::Relaxed);
                (state.dropped, timed_out) = (state.dropped + 1, false);
                self.changed.notify_all();
            } else if state.closed || timed_out {
                state.has_thread = false;
                return;
            } else {
                timed_out = self.changed.wait_for(&mut state, IDLE_TIMEOUT);
            }
        }
    }

    /// Keeps a loop that allocates from outrunning the frees.
    pub(crate) fn throttle(&self) {
        if self.weight.load(Ordering::Relaxed) > LIMIT && may_block() {
            self.flush();
        }
    }

    /// Waits until all that is in the queue now has been freed.
    pub(crate) fn flush(&self) {
        self.wait((!may_block() || is_in_queue()).then(|| now() + SHORT_FLUSH));
    }

    pub(crate) fn flush_until(&self, deadline: Instant) {
        self.wait(Some(deadline));
    }

    fn wait(&self, deadline: Option<Instant>) {
        let mut state = self.state.lock();
        let added = state.added;
        while state.dropped < added && !IS_SERVING.get() && deadline.is_none_or(|deadline| now() < deadline) {
            self.changed.wait_for(&mut state, MAX_SLEEP);
        }
    }

    /// Has the thread exit whenever the queue is empty.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_all();
    }
}

impl<T: Send> Deref for QueuedDrop<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.object.as_ref().expect("it is only taken when this is dropped")
    }
}

impl<T: Send> DerefMut for QueuedDrop<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.object.as_mut().expect("it is only taken when this is dropped")
    }
}

impl<T: Send> Drop for QueuedDrop<T> {
    fn drop(&mut self) {
        self.queue.free(self.object.take(), 0);
    }
}
