//! Ending a thread's waits early, as a handler of Ctrl-C needs to.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::base::{Result, without_blocking};

/// How long a thread waits before it first asks, and between two questions.
const INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
enum Scope {
    Uninterrupted,
    /// With the time of the next question, once the thread has begun to wait.
    Asking(fn() -> bool, Option<Instant>),
    Interrupted,
}

thread_local! {
    static SCOPE: Cell<Scope> = const { Cell::new(Scope::Uninterrupted) };
}

/// Runs `body`, whose waits for a device's work end early once `should_stop` returns true.
///
/// The waiting thread calls `should_stop` about ten times a second, and it must not call CrossRHI. An interrupted
/// call returns [`Cancelled`](crate::ErrorKind::Cancelled) and has changed nothing. The work that it waited for goes on.
/// A call that only waited to keep pace with the device, as allocating may, completes instead.
///
/// A transfer that has begun to move bytes is not interrupted. So here, an upload of over 64 KiB first waits
/// for the earlier work on its buffers.
///
/// ```
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// static CTRL_C: AtomicBool = AtomicBool::new(true);
///
/// let never = crossrhi::Event::new();
/// let waited = crossrhi::interruptible(|| CTRL_C.load(Ordering::Relaxed), || never.fence().wait());
/// assert_eq!(waited.unwrap_err().kind(), crossrhi::ErrorKind::Cancelled);
/// ```
#[inline]
pub fn interruptible<R>(should_stop: fn() -> bool, body: impl FnOnce() -> R) -> R {
    within(Scope::Asking(should_stop, None), body)
}

/// Runs `body`, which relies on its waits ending only when their work has.
pub(crate) fn uninterrupted<R>(body: impl FnOnce() -> R) -> R {
    within(Scope::Uninterrupted, body)
}

#[inline]
fn within<R>(scope: Scope, body: impl FnOnce() -> R) -> R {
    struct Restore(Scope);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            SCOPE.set(self.0);
        }
    }
    let _restore = Restore(SCOPE.replace(scope));
    body()
}

pub(crate) fn is_interruptible() -> bool {
    !matches!(SCOPE.get(), Scope::Uninterrupted)
}

/// Fails if an earlier wait of this scope was interrupted. It asks nobody.
pub(crate) fn ensure_not_interrupted() -> Result<()> {
    ensure!(
        !matches!(SCOPE.get(), Scope::Interrupted),
        Cancelled,
        "the wait was interrupted; the work goes on"
    );
    Ok(())
}

/// Called with no lock held, before each pause of a wait that may be given up.
pub(crate) fn poll_interrupt() -> Result<()> {
    if let Scope::Asking(should_stop, due) = SCOPE.get() {
        let now = Instant::now();
        if due.is_none_or(|due| due <= now) {
            let stops = due.is_some() && without_blocking("the check for an interruption", should_stop);
            SCOPE.set(if stops {
                Scope::Interrupted
            } else {
                Scope::Asking(should_stop, Some(now + INTERVAL))
            });
        }
    }
    ensure_not_interrupted()
}
