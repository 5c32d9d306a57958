//! CrossRHI's own threads, and the places where a call must not block.

use std::cell::Cell;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use crate::base::sync::{JoinHandle, assert_unlocked, local};
use crate::base::{Result, check_process, is_forked};

/// The longest that a thread blocks before it looks whether its device has been lost.
pub(crate) const MAX_SLEEP: Duration = Duration::from_millis(100);
/// A background thread with nothing to do for this long exits.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
    /// What the thread is inside of, if that forbids blocking.
    static INSIDE: Cell<Option<&'static str>> = const { Cell::new(None) };
    /// The thread holds the lock of a driver's queue, and the application's code may be running under it.
    static IS_IN_QUEUE: Cell<bool> = const { Cell::new(false) };
}

/// The number of threads that the process can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// Whether this is one of CrossRHI's own threads.
pub(crate) fn is_ours() -> bool {
    IS_OURS.get()
}

#[inline]
pub(crate) fn is_in_queue() -> bool {
    IS_IN_QUEUE.get()
}

/// Returns the old value.
#[inline]
pub(crate) fn set_in_queue(value: bool) -> bool {
    IS_IN_QUEUE.replace(value)
}

pub(crate) fn may_block() -> bool {
    inside().is_none()
}

#[inline]
fn inside() -> Option<&'static str> {
    INSIDE.get().or_else(|| {
        super::process::holds_loader_lock().then_some("DllMain or a thread-local's destructor on Windows")
    })
}

/// Refuses `call` where blocking could wait for the caller itself: inside a waker, a CPU kernel or another callback.
pub fn ensure_may_block(call: &str) -> Result<()> {
    check_process()?;
    match inside() {
        None => Ok(()),
        Some(place) => {
            Err(error!(InvalidUsage, "{call} may block, so it cannot be called from inside {place}"))
        }
    }
}

/// Whether this thread can wait for one of ours to exit. Two of ours could wait for each other.
pub(crate) fn may_join() -> bool {
    may_block() && !is_ours()
}

/// Runs `body` with blocking calls refused, as coming from inside `place`.
pub(crate) fn without_blocking<R>(place: &'static str, body: impl FnOnce() -> R) -> R {
    struct Restore(Option<&'static str>);
    impl Drop for Restore {
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let _restore = Restore(INSIDE.replace(Some(place)));
    body()
}

/// Runs code that may reach a user's `Drop` or waker, so that a panic there stops nothing else.
pub(crate) fn catch_panic(body: impl FnOnce()) {
    assert_unlocked();
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) {
        tracing::error!("a destructor or a waker panicked while work was being retired");
        // Its destructor could panic in turn.
        std::mem::forget(payload);
    }
}

/// A thread that is joined when this is dropped, so tell it to stop first. Where joining could
/// deadlock (on one of CrossRHI's threads, or inside a callback) it is left to exit by itself.
#[derive(Debug)]
pub struct Thread(Option<JoinHandle<()>>);

impl Thread {
    /// Starts a thread.
    pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        let spawned = crate::base::sync::spawn(name, || {
            IS_OURS.set(true);
            body();
        });
        spawned
            .map(|handle| Self(Some(handle)))
            .map_err(|cause| error!(OutOfMemory, "cannot start a thread: {cause}"))
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub(crate) fn detach(mut self) {
        self.0 = None;
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        match self.0.take() {
            // The handle is of the parent's thread.
            handle if is_forked() => std::mem::forget(handle),
            Some(handle) if may_join() => {
                handle.join().unwrap_or_else(|_| tracing::error!("a worker thread panicked"));
            }
            _ => {}
        }
    }
}
