//! Statuses, and the message of a thread's last failure.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use crossrhi::{Error, ErrorKind, Result};

use crate::argument::c_string;

/// The outcome of a call. `rhi_error_message` describes a failure. A later release may add statuses.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RhiStatus {
    Ok = 0,
    /// The backend, driver, device or compiler is not on this machine.
    Unavailable = 1,
    /// The call broke a rule of the API, and has changed nothing.
    InvalidUsage = 2,
    /// The call is valid, but this device or this release cannot do it.
    Unsupported = 3,
    /// Host or device memory ran out, or a memory limit was reached.
    OutOfMemory = 4,
    /// The time ran out. The work may still be running.
    Timeout = 5,
    /// The call was told not to wait, and would have had to.
    WouldBlock = 6,
    /// The device stopped working and must be opened again.
    DeviceLost = 7,
    /// The work never ran, because it was cancelled or its event was released unsignalled.
    Cancelled = 8,
    /// A kernel could not be built, or failed while it ran.
    Kernel = 9,
    /// The driver failed in another way.
    Driver = 10,
    /// CrossRHI itself has a bug. Please report the message.
    Internal = 11,
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function.
#[inline(always)]
pub(crate) fn call(body: impl FnOnce() -> Result<()>) -> RhiStatus {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => RhiStatus::Ok,
        Ok(Err(error)) => failed(error),
        Err(payload) => {
            let text =
                payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            report(RhiStatus::Internal, &format!("CrossRHI panicked: {}", text.unwrap_or("no message")))
        }
    }
}

#[cold]
fn failed(error: Error) -> RhiStatus {
    let status = match error.kind() {
        ErrorKind::Unavailable => RhiStatus::Unavailable,
        ErrorKind::InvalidUsage => RhiStatus::InvalidUsage,
        ErrorKind::Unsupported => RhiStatus::Unsupported,
        ErrorKind::OutOfMemory => RhiStatus::OutOfMemory,
        ErrorKind::Timeout => RhiStatus::Timeout,
        ErrorKind::WouldBlock => RhiStatus::WouldBlock,
        ErrorKind::DeviceLost => RhiStatus::DeviceLost,
        ErrorKind::Cancelled => RhiStatus::Cancelled,
        ErrorKind::Kernel => RhiStatus::Kernel,
        _ => RhiStatus::Driver,
    };
    report(status, &error.to_string())
}

#[cold]
fn report(status: RhiStatus, message: &str) -> RhiStatus {
    // A thread whose locals have been destroyed, as in an exit handler, gets the status alone.
    _ = MESSAGE.try_with(|last| last.replace(c_string(message)));
    status
}

#[cold]
pub(crate) fn invalid(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::InvalidUsage, message)
}

/// The message of this thread's last failed call, in UTF-8. It is empty if none has failed.
///
/// Ownership: the text is valid until this thread's next failed call. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_error_message() -> *const c_char {
    MESSAGE
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"the thread is ending, and keeps no message".as_ptr())
}

/// The release of the library, such as "0.1.0".
///
/// Ownership: the text is static. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[test]
fn a_panic_becomes_a_status_with_its_message() {
    assert_eq!(call(|| panic!("index {}", 7)), RhiStatus::Internal);
    MESSAGE.with_borrow(|message| assert_eq!(message.to_str(), Ok("CrossRHI panicked: index 7")));
}
