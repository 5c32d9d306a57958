//! The C library's hooks for `fork` and `exit`.
//!
//! Exit handlers run newest first, and ours must run before a driver's static destructors. But a driver registers more
//! of those whenever it first reaches a C++ static, as lavapipe's compiler does in the middle of submitted work. So we
//! register ours again and again. Only the one that runs first does anything.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::{FORKED, Occasion, STATE, quiesce};

/// The longest that exiting waits for drivers.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// For each kind of occasion. A registration takes 32 bytes for good, and drivers reach their statics early.
const MAX_RENEWALS: u32 = 2048;

static INSTALLED: Once = Once::new();
/// Held around a registration and around `fork`, so that no child inherits the C library's lock of its handlers.
static IS_LOCKED: AtomicBool = AtomicBool::new(false);

extern "C" fn lock() {
    while IS_LOCKED.swap(true, Ordering::Acquire) {
        thread::yield_now();
    }
}

extern "C" fn unlock() {
    IS_LOCKED.store(false, Ordering::Release);
}

/// Called before a thread's first driver call.
pub(super) fn watch_this_thread() {
    extern "C" fn in_child() {
        STATE.store(FORKED, Ordering::Relaxed);
        unlock();
    }
    if cfg!(miri) {
        // It has neither hook.
        return;
    }
    INSTALLED.call_once(|| {
        // SAFETY: the child's handler only stores two bytes, which is allowed between `fork` and `exec`.
        if unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(in_child)) } != 0 || !register() {
            tracing::warn!("there is no memory for the handlers of fork and exit");
        }
    });
    exit::watch_this_thread();
}

/// Has our exit handler run before all that have been registered so far. Returns false if it was not renewed.
pub(crate) fn renew_exit_handler(occasion: Occasion) -> bool {
    static RENEWALS: [AtomicU32; Occasion::COUNT] = [const { AtomicU32::new(0) }; Occasion::COUNT];
    let count = |count: u32| (count < MAX_RENEWALS).then_some(count + 1);
    INSTALLED.is_completed()
        && RENEWALS[occasion as usize].fetch_update(Ordering::Relaxed, Ordering::Relaxed, count).is_ok()
        && register()
}

/// Any call may be the first to reach a static. That grows rarer as a thread goes on, and so do the renewals.
#[inline]
pub(super) fn after_driver_call() {
    /// This many of a thread's calls renew every time. Later gaps are this share of its calls so far.
    const EARLY_CALLS: u64 = 64;
    thread_local! {
        static CALLS: Cell<u64> = const { Cell::new(0) };
        static DUE: Cell<u64> = const { Cell::new(0) };
    }
    #[cold]
    fn renew(calls: u64) {
        DUE.set(calls + 1 + calls / EARLY_CALLS);
        renew_exit_handler(Occasion::CallEnds);
    }
    let calls = CALLS.replace(CALLS.get() + 1);
    if calls == DUE.get() {
        renew(calls);
    }
}

fn register() -> bool {
    lock();
    let status = exit::register();
    unlock();
    status == 0
}

/// glibc's `exit` destroys the calling thread's locals before it runs any handler. So a thread-local's destructor can
/// make ours the newest at the last moment.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod exit {
    use std::cell::Cell;
    use std::ffi::{c_int, c_void};
    use std::ptr;

    use super::super::{EXIT_HOOKS, is_forked};
    use super::{Duration, EXIT_TIMEOUT, INSTALLED, Instant, Occasion, quiesce, renew_exit_handler};

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        /// Runs the handlers of `owner`, and unregisters them.
        fn __cxa_finalize(owner: *const c_void);
        /// The owner of the handlers of the program or library that we are linked into.
        static __dso_handle: c_void;
    }

    struct RenewOnDrop;

    impl Drop for RenewOnDrop {
        /// This cannot tell `exit` from the end of a thread, but the main thread ends only once.
        fn drop(&mut self) {
            // SAFETY: neither call takes an argument or fails.
            let is_main = unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t == libc::getpid() };
            HAS_RENEWED.set(match is_main {
                true => INSTALLED.is_completed() && super::register(),
                false => renew_exit_handler(Occasion::ThreadEnds),
            });
        }
    }

    thread_local! {
        static RENEW_ON_DROP: RenewOnDrop = const { RenewOnDrop };
        static HAS_RENEWED: Cell<bool> = const { Cell::new(false) };
    }

    /// The main thread may return from `main` without ever having called us.
    #[used]
    // SAFETY: the section holds functions that take no argument, and this one needs nothing set up.
    #[unsafe(link_section = ".init_array")]
    static WATCH_MAIN_THREAD: extern "C" fn() = watch_this_thread;

    pub(super) extern "C" fn watch_this_thread() {
        // It is gone only if the thread is ending already.
        _ = RENEW_ON_DROP.try_with(|_| ());
    }

    pub(super) fn register() -> c_int {
        // SAFETY: the handler can run at any time.
        unsafe { on_exit(handler, ptr::null_mut()) }
    }

    /// A driver's destructors would crash if it stayed busy, or in a child of `fork`, where its threads are gone. The
    /// process then ends here, after the program's own handlers and without those of other libraries.
    extern "C" fn handler(status: c_int, _: *mut c_void) {
        // A thread that has never called a driver has no local to renew us. Some destructors of a driver, its
        // compiler or a layer may then have run just now. Calling it, or letting it go on working, is a chance to crash.
        let timeout =
            || match !HAS_RENEWED.get() && EXIT_HOOKS.get().is_some_and(|hooks| (hooks.any_is_awaited)()) {
                true => Duration::ZERO,
                false => EXIT_TIMEOUT,
            };
        if is_forked() || !quiesce(|| Instant::now() + timeout()) {
            // SAFETY: these are the steps that `exit` would take next, and each handler still runs at most once.
            unsafe {
                __cxa_finalize(&raw const __dso_handle);
                libc::fflush(ptr::null_mut());
                libc::_exit(status);
            }
        }
    }
}

/// Elsewhere a handler is not told the status, and so cannot end the process.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod exit {
    use super::{EXIT_TIMEOUT, Instant, quiesce};

    pub(super) fn watch_this_thread() {}

    pub(super) fn register() -> std::ffi::c_int {
        extern "C" fn handler() {
            quiesce(|| Instant::now() + EXIT_TIMEOUT);
        }
        // SAFETY: the handler can run at any time.
        unsafe { libc::atexit(handler) }
    }
}
