//! The life of the process: no driver is called once it is exiting, or in a child of `fork`.
//!
//! `exit` runs the drivers' static destructors while other threads go on. So every call into a driver holds a
//! [`DriverCall`], and an exit handler that runs before those destructors refuses new calls and waits for the rest.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::renew_exit_handler;

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::{Error, Result};

/// How long the other threads' calls stay paused after the exit handler. As a rule the process is gone by then,
/// and none of them has seen an error. They do return in the end, since a later exit handler may join their threads.
#[cfg(unix)]
const PAUSE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(1);

const RUNNING: u8 = 0;
#[cfg(unix)]
const EXITING: u8 = 1;
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);
/// When the paused calls return.
static PAUSE_END: OnceLock<Instant> = OnceLock::new();
/// The threads that are inside a driver, counted on several cache lines so that they do not contend.
static IN_DRIVERS: [Counter; 32] = [const { Counter(AtomicUsize::new(0)) }; 32];

#[repr(align(128))]
struct Counter(AtomicUsize);

// None has a destructor, so they work while the thread's other locals are destroyed.
thread_local! {
    /// How many `DriverCall`s the thread holds. Only the outermost is counted.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static COUNTER: Cell<Option<&'static AtomicUsize>> = const { Cell::new(None) };
    static HAS_CALLED_EXIT: Cell<bool> = const { Cell::new(false) };
}

/// A moment at which a driver may have registered more static destructors, or at which they may be about to run.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    DeviceOpened,
    KernelBuilt,
    /// A software driver is at work, and compiles as it goes.
    SoftwareTick,
    #[cfg(unix)]
    CallEnds,
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    ThreadEnds,
}

#[cfg(unix)]
impl Occasion {
    const COUNT: usize = 5;
}

/// What the exit handler asks of the devices, which lie in a higher layer.
#[cfg(unix)]
pub(crate) struct ExitHooks {
    /// Waits for the work that must end before the drivers are unloaded. Returns false if the deadline came first.
    pub(crate) wait: fn(Instant) -> bool,
    /// Whether any device has a driver whose work `wait` is for.
    #[cfg_attr(
        not(all(target_os = "linux", target_env = "gnu")),
        expect(dead_code, reason = "only glibc's handler asks")
    )]
    pub(crate) any_is_awaited: fn() -> bool,
}

/// Set when the first device is opened.
#[cfg(unix)]
pub(crate) static EXIT_HOOKS: OnceLock<ExitHooks> = OnceLock::new();

/// Permission to call a driver. The process does not unload the driver while this lives.
#[derive(Debug)]
#[must_use]
pub struct DriverCall(PhantomData<*const ()>);

/// Asks to call a driver. It is refused in a child of `fork`, and once the process is exiting.
///
/// Core asks before each call to a backend's traits. A backend asks in its destructors, which leak their object on
/// a refusal, and in calls of its own API.
#[inline]
pub fn driver_call() -> Result<DriverCall> {
    let depth = DEPTH.get();
    if depth == 0 {
        let counter = counter();
        // Either the exit handler sees this count, or this thread sees the handler's state.
        counter.fetch_add(1, Ordering::SeqCst);
        if state(Ordering::SeqCst) != RUNNING {
            counter.fetch_sub(1, Ordering::Release);
            return Err(refusal());
        }
    }
    DEPTH.set(depth + 1);
    Ok(DriverCall(PhantomData))
}

impl Drop for DriverCall {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            #[cfg(unix)]
            unix::after_driver_call();
            counter().fetch_sub(1, Ordering::Release);
        }
    }
}

/// Runs `call` as a [`DriverCall`].
#[inline]
pub(crate) fn in_driver<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let _call = driver_call()?;
    call()
}

/// Fails where [`driver_call`] would.
#[inline]
pub fn check_process() -> Result<()> {
    if state(Ordering::Relaxed) == RUNNING || DEPTH.get() > 0 { Ok(()) } else { Err(refusal()) }
}

#[inline]
fn state(ordering: Ordering) -> u8 {
    #[cfg(windows)]
    if windows::is_last_thread() {
        return FORKED;
    }
    STATE.load(ordering)
}

/// Whether this thread is inside a destructor of a thread-local or of a DLL on Windows, where it must not wait for others.
#[inline]
pub(super) fn holds_loader_lock() -> bool {
    cfg_select! {
        windows => windows::holds_loader_lock(),
        _ => false,
    }
}

/// Whether this is a child of `fork`, or the last thread of an exiting process on Windows. Any lock may have been held by a thread that is not here, so destructors
/// take none, and leak what they own.
#[inline]
pub(crate) fn is_forked() -> bool {
    state(Ordering::Relaxed) == FORKED
}

#[inline]
fn counter() -> &'static AtomicUsize {
    #[cold]
    fn assign() -> &'static AtomicUsize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        #[cfg(unix)]
        unix::watch_this_thread();
        let counter = &IN_DRIVERS[THREADS.fetch_add(1, Ordering::Relaxed) % IN_DRIVERS.len()].0;
        COUNTER.set(Some(counter));
        counter
    }
    COUNTER.get().unwrap_or_else(assign)
}

#[cold]
fn refusal() -> Error {
    if is_forked() && cfg!(unix) {
        return error!(
            InvalidUsage,
            "this process is a fork of one that had used CrossRHI, and its drivers and threads do not survive \
             that; spawn a new process instead"
        );
    }
    while cfg!(unix) && !HAS_CALLED_EXIT.get() && PAUSE_END.get().is_none_or(|end| Instant::now() < *end) {
        thread::sleep(50 * POLL);
    }
    error!(Cancelled, "the process is exiting")
}

/// Refuses new calls, and waits for those in progress and for the work that drivers run in this process.
/// Returns false if a driver is still busy at `deadline`.
#[cfg(unix)]
fn quiesce(deadline: impl FnOnce() -> Instant) -> bool {
    if STATE.compare_exchange(RUNNING, EXITING, Ordering::SeqCst, Ordering::SeqCst).is_err() {
        return true;
    }
    let deadline = deadline();
    HAS_CALLED_EXIT.set(true);
    // If a callback has called `exit`, the driver call around it never returns. Meanwhile this thread still has
    // drivers to call.
    if DEPTH.replace(1) > 0 {
        counter().fetch_sub(1, Ordering::Release);
    }
    let calls_have_ended = || IN_DRIVERS.iter().all(|counter| counter.0.load(Ordering::SeqCst) == 0);
    while !calls_have_ended() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
    let is_quiet = calls_have_ended() && EXIT_HOOKS.get().is_none_or(|hooks| (hooks.wait)(deadline));
    DEPTH.set(0);
    PAUSE_END.get_or_init(|| Instant::now() + PAUSE);
    is_quiet
}

/// Windows stops the other threads before it unloads a driver, so it needs no handler. Our code only has to stay mapped.
#[cfg(windows)]
pub(crate) fn renew_exit_handler(occasion: Occasion) -> bool {
    if matches!(occasion, Occasion::DeviceOpened) {
        windows::pin_module();
    }
    false
}
