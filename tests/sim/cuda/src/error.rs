//! Error codes, their names, and the kinds of misuse.

use std::ffi::{CStr, c_char};

use cudarc::driver::sys::CUresult;

use crate::export::{export, put};

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

/// The ways to break the contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misuse {
    Context,
    Handle,
    Argument,
    Range,
    Alignment,
    Overlap,
    UseAfterFree,
    InUse,
    Race,
    SourceChanged,
    Peer,
    Managed,
    Capture,
    Leak,
    /// Legal on a real driver, perhaps, but not simulated.
    Unsupported,
}

impl Misuse {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Context => "context",
            Self::Handle => "handle",
            Self::Argument => "argument",
            Self::Range => "range",
            Self::Alignment => "alignment",
            Self::Overlap => "overlap",
            Self::UseAfterFree => "use-after-free",
            Self::InUse => "in-use",
            Self::Race => "race",
            Self::SourceChanged => "source-changed",
            Self::Peer => "peer",
            Self::Managed => "managed",
            Self::Capture => "capture",
            Self::Leak => "leak",
            Self::Unsupported => "unsupported",
        }
    }

    /// Fails a call for this misuse, with the code that drivers mostly give it.
    pub(crate) fn because(self, message: impl Into<String>) -> Failure {
        let code = match self {
            Self::Context => CUresult::CUDA_ERROR_INVALID_CONTEXT,
            Self::Handle => CUresult::CUDA_ERROR_INVALID_HANDLE,
            Self::Capture => CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            Self::Unsupported => CUresult::CUDA_ERROR_NOT_SUPPORTED,
            _ => CUresult::CUDA_ERROR_INVALID_VALUE,
        };
        Failure { code: code as u32, misuse: Some((self, message.into())) }
    }
}

/// Why a call does not succeed. A correct program can meet one that is no misuse, such as a full card.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) code: u32,
    pub(crate) misuse: Option<(Misuse, String)>,
}

impl Failure {
    pub(crate) fn raw(code: u32) -> Self {
        Self { code, misuse: None }
    }

    pub(crate) fn code(self, code: CUresult) -> Self {
        Self { code: code as u32, ..self }
    }
}

impl From<CUresult> for Failure {
    fn from(code: CUresult) -> Self {
        Self::raw(code as u32)
    }
}

/// Fails the call for a misuse unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::Misuse::$kind.because(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Lists each code with its name and description.
macro_rules! codes {
    ($($name:ident $text:literal,)+) => {
        &[$((CUresult::$name as u32, concat!(stringify!($name), "\0"), $text),)+]
    };
}

const CODES: &[(u32, &str, &CStr)] = codes! {
    CUDA_SUCCESS c"no error",
    CUDA_ERROR_INVALID_VALUE c"an argument is invalid",
    CUDA_ERROR_OUT_OF_MEMORY c"out of memory",
    CUDA_ERROR_NOT_INITIALIZED c"the driver is not initialised",
    CUDA_ERROR_DEINITIALIZED c"the driver is shutting down",
    CUDA_ERROR_STUB_LIBRARY c"the driver is a stub",
    CUDA_ERROR_DEVICE_UNAVAILABLE c"the device is busy or unavailable",
    CUDA_ERROR_NO_DEVICE c"there is no device",
    CUDA_ERROR_INVALID_DEVICE c"there is no such device",
    CUDA_ERROR_INVALID_IMAGE c"the module image is invalid",
    CUDA_ERROR_INVALID_CONTEXT c"the context is missing or wrong",
    CUDA_ERROR_NO_BINARY_FOR_GPU c"the image has no code for this device",
    CUDA_ERROR_ECC_UNCORRECTABLE c"an uncorrectable memory error occurred",
    CUDA_ERROR_PEER_ACCESS_UNSUPPORTED c"these devices cannot reach each other",
    CUDA_ERROR_INVALID_PTX c"the PTX does not compile",
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION c"the PTX is too new",
    CUDA_ERROR_OPERATING_SYSTEM c"a system call failed",
    CUDA_ERROR_INVALID_HANDLE c"a handle is invalid",
    CUDA_ERROR_NOT_FOUND c"not found",
    CUDA_ERROR_NOT_READY c"the work is not over",
    CUDA_ERROR_ILLEGAL_ADDRESS c"a kernel used an illegal address",
    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES c"the launch needs too many resources",
    CUDA_ERROR_LAUNCH_TIMEOUT c"a kernel ran too long",
    CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED c"peer access is already enabled",
    CUDA_ERROR_PEER_ACCESS_NOT_ENABLED c"peer access is not enabled",
    CUDA_ERROR_CONTEXT_IS_DESTROYED c"the context is destroyed",
    CUDA_ERROR_ASSERT c"a kernel's assertion failed",
    CUDA_ERROR_TOO_MANY_PEERS c"there are too many peers",
    CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED c"some of the memory is already registered",
    CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED c"the memory is not registered",
    CUDA_ERROR_HARDWARE_STACK_ERROR c"a kernel's stack is broken",
    CUDA_ERROR_ILLEGAL_INSTRUCTION c"a kernel met an illegal instruction",
    CUDA_ERROR_MISALIGNED_ADDRESS c"a kernel used a misaligned address",
    CUDA_ERROR_INVALID_ADDRESS_SPACE c"a kernel used the wrong address space",
    CUDA_ERROR_INVALID_PC c"a kernel's program counter is invalid",
    CUDA_ERROR_LAUNCH_FAILED c"a kernel failed",
    CUDA_ERROR_NOT_PERMITTED c"not permitted",
    CUDA_ERROR_NOT_SUPPORTED c"not supported",
    CUDA_ERROR_SYSTEM_NOT_READY c"the system is not ready",
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH c"the driver and the kernel module differ in version",
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED c"a stream capture forbids the call",
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED c"an earlier error has ruined the capture",
    CUDA_ERROR_UNKNOWN c"unknown error",
};

/// Answers with `text`, or with null and an error for a code that has none.
unsafe fn answer(out: *mut *const c_char, text: Option<*const c_char>) -> Result {
    // SAFETY: the caller passes on the program's pointer.
    unsafe { put(out, text.unwrap_or(std::ptr::null())) }?;
    text.map(drop).ok_or(CUresult::CUDA_ERROR_INVALID_VALUE.into())
}

export! {
    fn cuGetErrorName(_driver, code: CUresult, out: *mut *const c_char) {
        answer(out, CODES.iter().find(|entry| entry.0 == code).map(|entry| entry.1.as_ptr().cast()))
    }

    fn cuGetErrorString(_driver, code: CUresult, out: *mut *const c_char) {
        answer(out, CODES.iter().find(|entry| entry.0 == code).map(|entry| entry.2.as_ptr()))
    }
}
