//! What every call passes through: counts, injected failures and the log of misuse.

use std::io::Write;
use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sim_model::inject::Injector;

/// An `HSAKMT_STATUS` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Error = 1,
    InvalidParameter = 3,
    InvalidHandle = 4,
    InvalidNode = 5,
    NoMemory = 6,
    NotSupported = 11,
    OutOfResources = 13,
    Timeout = 31,
    NotRegistered = 36,
}

pub(crate) type Result<T = (), E = Status> = std::result::Result<T, E>;

/// The kinds that `sim-hsa-control` documents.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Misuse {
    Access,
    Argument,
    Atomic,
    Dependencies,
    Doorbell,
    Fence,
    Kernarg,
    Kernel,
    Overlap,
    Packet,
    Race,
    Signal,
}

impl Misuse {
    /// Records and prints a misuse.
    pub(crate) fn report(self, message: &str) {
        let line = format!("{}: {message}", format!("{self:?}").to_lowercase());
        say(&format!("misuse: {line}"));
        LEDGER.lock().misuse.push(line);
    }
}

impl Status {
    /// Reports that a call fails by the program's fault.
    pub(crate) fn because(self, message: &str) -> Self {
        Misuse::Argument.report(message);
        self
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// By thread and function.
    pub(crate) calls: FxHashMap<(u64, &'static str), u64>,
    pub(crate) injector: Injector,
    pub(crate) misuse: Vec<String>,
}

pub(crate) static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);

/// Names the calling thread, among those that are alive.
pub(crate) fn thread_id() -> u64 {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Prints to standard error. A closed one must not bring the program down.
pub(crate) fn say(line: &str) {
    let _ = std::io::stderr().write_all(format!("sim-hsa: {line}\n").as_bytes());
}

/// Counts a call, fails it if a test asked for that, and otherwise runs it.
pub(crate) fn call(name: &'static str, body: impl FnOnce() -> Result) -> u32 {
    let mut ledger = LEDGER.lock();
    *ledger.calls.entry((thread_id(), name)).or_default() += 1;
    let injected = ledger.injector.intercept(name, thread_id());
    drop(ledger);
    injected.unwrap_or_else(|| body().map_or_else(|status| status as u32, |()| 0))
}

/// Defines functions of `hsakmt.h`. Their only caller is ROCr, whose pointers are trusted, so they are taken
/// as references where they can be. A body returns a [`Result`].
macro_rules! export {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            $crate::ledger::call(stringify!($name), || $body)
        }
    )+};
}
pub(crate) use export;

/// A parameter that takes a result.
pub(crate) type Out<'a, T> = &'a mut std::mem::MaybeUninit<T>;

/// Writes a call's last result.
pub(crate) fn put<T>(out: Out<T>, value: T) -> Result {
    out.write(value);
    Ok(())
}
