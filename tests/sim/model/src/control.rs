//! The functions with which a test inspects a simulated driver and makes it fail, from both ends.
//!
//! A simulator exports them under a prefix of its own: `Interface`, `TakeMisuse`, `Calls`, `Live`, `Fail` and
//! `Disarm`, with the types of [`Control`]'s fields.

use std::ffi::c_void;

use libloading::Library;

pub use crate::counts::Counts;

/// Takes the caller's argument, a text and its length, and a number.
pub type Visit = unsafe extern "C" fn(*mut c_void, *const u8, usize, u64);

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
    /// One word. Each simulator's control crate lists its own.
    pub kind: String,
    /// The call, and what was wrong with it.
    pub message: String,
}

/// The functions that every simulator has.
#[derive(Debug)]
pub struct Control {
    take_misuse: unsafe extern "C" fn(Visit, *mut c_void),
    calls: unsafe extern "C" fn(bool, Visit, *mut c_void),
    live: unsafe extern "C" fn(Visit, *mut c_void),
    fail: unsafe extern "C" fn(*const u8, usize, u64, u32, bool),
    disarm: extern "C" fn() -> usize,
    library: Library,
}

impl Control {
    /// Opens the driver that the process would get as `file`. `None` if it is missing or no simulator of
    /// this `prefix` and `interface` version.
    pub fn load(file: &str, prefix: &str, interface: u32) -> Option<Self> {
        let name = |function: &str| format!("{prefix}{function}");
        // SAFETY: loading a driver has no preconditions. The types are those of the interface version
        // checked first, and the functions live as long as the library kept beside them.
        unsafe {
            let library = Library::new(file).ok()?;
            if library.get::<extern "C" fn() -> u32>(name("Interface")).ok()?() != interface {
                return None;
            }
            Some(Self {
                take_misuse: *library.get(name("TakeMisuse")).ok()?,
                calls: *library.get(name("Calls")).ok()?,
                live: *library.get(name("Live")).ok()?,
                fail: *library.get(name("Fail")).ok()?,
                disarm: *library.get(name("Disarm")).ok()?,
                library,
            })
        }
    }

    /// The driver, for the functions that only this simulator has.
    pub fn library(&self) -> &Library {
        &self.library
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

    /// Counts what exists now, by kind. Each simulator's control crate lists its kinds.
    pub fn live(&self) -> Counts {
        // SAFETY: `gather` passes a visitor with its own argument.
        gather(|visit, list| unsafe { (self.live)(visit, list) }).into_iter().collect()
    }

    /// Makes the `nth` next call (1 is the very next) of the function exported as `name`, or of any function,
    /// do nothing and return `code`. The code need not be one that the driver knows, and does not stick.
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
}

/// Collects the pairs that `call` hands to a visitor.
pub fn gather(call: impl FnOnce(Visit, *mut c_void)) -> Vec<(String, u64)> {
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

/// Hands pairs to a visitor: the simulator's end of [`gather`].
///
/// # Safety
///
/// `visit` must accept `argument`.
pub unsafe fn hand<T: AsRef<str>>(
    pairs: impl IntoIterator<Item = (T, u64)>,
    visit: Visit,
    argument: *mut c_void,
) {
    for (text, number) in pairs {
        // SAFETY: the caller's promise. The text outlives the call.
        unsafe { visit(argument, text.as_ref().as_ptr(), text.as_ref().len(), number) };
    }
}
