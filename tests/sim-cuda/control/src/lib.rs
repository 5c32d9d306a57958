//! Inspects the simulated CUDA driver and makes it fail.
//!
//! This crate does not link the simulator. It opens whichever `libcuda.so` the process would use, so a test
//! can tell which driver it got.
//!
//! ```
//! use sim_cuda_control::{Scope, Simulator};
//!
//! if let Some(simulator) = Simulator::find() {
//!     let before = simulator.calls(Scope::Thread);
//!     // Run the code under test here.
//!     assert_eq!(simulator.calls(Scope::Thread).since(&before).get("cuCtxSynchronize"), 0);
//!     assert_eq!(simulator.take_misuse(), []);
//! }
//! ```
//!
//! The driver's state belongs to the process: tests that share one must take turns.

mod counts;

use std::ffi::c_void;
use std::sync::OnceLock;

pub use counts::Counts;
use libloading::Library;

/// The version of the control functions that this crate speaks.
const INTERFACE: u32 = 1;

type Visit = unsafe extern "C" fn(*mut c_void, *const u8, usize, u64);

/// Whose calls are counted or failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those of every thread.
    Process,
    /// Those of the calling thread.
    Thread,
}

/// One breach of the driver's contract.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misuse {
    /// One of `context`, `handle`, `argument`, `range`, `alignment`, `overlap`, `use-after-free`, `in-use`,
    /// `race`, `source-changed`, `peer`, `managed`, `leak` and `unsupported`.
    pub kind: String,
    /// The call, and what was wrong with it.
    pub message: String,
}

/// The simulated driver of this process.
#[derive(Debug)]
pub struct Simulator {
    take_misuse: unsafe extern "C" fn(Visit, *mut c_void),
    calls: unsafe extern "C" fn(bool, Visit, *mut c_void),
    live: unsafe extern "C" fn(Visit, *mut c_void),
    fail: unsafe extern "C" fn(*const u8, usize, u64, u32, bool),
    disarm: extern "C" fn() -> usize,
    raise: extern "C" fn(i32, u32) -> bool,
    _library: Library,
}

impl Simulator {
    /// Returns the simulator, or `None` if `libcuda.so` is missing or is some other driver.
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Simulator> = OnceLock::new();
        FOUND.get().or_else(|| Self::load().map(|simulator| FOUND.get_or_init(|| simulator)))
    }

    fn load() -> Option<Self> {
        // SAFETY: loading a CUDA driver has no preconditions. The types are those of the interface version
        // checked first, and the functions live as long as the library kept beside them.
        unsafe {
            let library = Library::new("libcuda.so").ok()?;
            if library.get::<extern "C" fn() -> u32>("simCudaInterface").ok()?() != INTERFACE {
                return None;
            }
            Some(Self {
                take_misuse: *library.get("simCudaTakeMisuse").ok()?,
                calls: *library.get("simCudaCalls").ok()?,
                live: *library.get("simCudaLive").ok()?,
                fail: *library.get("simCudaFail").ok()?,
                disarm: *library.get("simCudaDisarm").ok()?,
                raise: *library.get("simCudaRaise").ok()?,
                _library: library,
            })
        }
    }

    /// Returns the misuse seen since this was last called, oldest first.
    pub fn take_misuse(&self) -> Vec<Misuse> {
        // SAFETY: `gather` passes a visitor with its own argument.
        let lines = gather(|visit, list| unsafe { (self.take_misuse)(visit, list) });
        let parse = |(line, _): (String, u64)| {
            let (kind, message) = line.split_once(": ").unwrap_or(("", &line));
            Misuse { kind: kind.into(), message: message.into() }
        };
        lines.into_iter().map(parse).collect()
    }

    /// Counts the driver calls made so far, by exported name, such as `cuMemAlloc_v2`.
    pub fn calls(&self, scope: Scope) -> Counts {
        // SAFETY: `gather` passes a visitor with its own argument.
        gather(|visit, list| unsafe { (self.calls)(scope == Scope::Thread, visit, list) })
            .into_iter()
            .collect()
    }

    /// Counts what exists now on all cards: `context references`, `device allocations`,
    /// `managed allocations`, `pinned allocations`, `registrations`, `streams`, `events`, `modules`, `graphs`
    /// and `executable graphs`.
    pub fn live(&self) -> Counts {
        // SAFETY: `gather` passes a visitor with its own argument.
        gather(|visit, list| unsafe { (self.live)(visit, list) }).into_iter().collect()
    }

    /// Makes the `nth` next call (1 is the very next) of the function exported as `name`, or of any function,
    /// do nothing and return `code`. The code need not be one that CUDA knows, and does not stick.
    ///
    /// # Panics
    ///
    /// If `nth` is 0.
    pub fn fail(&self, scope: Scope, name: Option<&str>, nth: u64, code: u32) {
        assert!(nth > 0, "calls are numbered from 1");
        let name = name.unwrap_or("");
        // SAFETY: the pointer and length are those of a string.
        unsafe { (self.fail)(name.as_ptr(), name.len(), nth, code, scope == Scope::Thread) }
    }

    /// Cancels the failures that have not happened yet, and returns how many there were.
    pub fn disarm(&self) -> usize {
        (self.disarm)()
    }

    /// Ends the primary context of card `device` with the sticky error `code`, as a kernel's fault does. Its
    /// pending work never runs. Returns false, and does nothing, if that context is not retained.
    #[must_use]
    pub fn raise_sticky(&self, device: i32, code: u32) -> bool {
        (self.raise)(device, code)
    }
}

/// Collects the pairs that `call` hands to a visitor.
fn gather(call: impl FnOnce(Visit, *mut c_void)) -> Vec<(String, u64)> {
    unsafe extern "C" fn push(list: *mut c_void, text: *const u8, len: usize, value: u64) {
        // SAFETY: `list` is the vector below, and the simulator passes `len` readable bytes.
        let (list, text) =
            unsafe { (&mut *list.cast::<Vec<(String, u64)>>(), std::slice::from_raw_parts(text, len)) };
        list.push((String::from_utf8_lossy(text).into_owned(), value));
    }
    let mut list: Vec<(String, u64)> = Vec::new();
    call(push, (&raw mut list).cast());
    list
}
