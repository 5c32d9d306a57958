//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of a CrossRHI call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused, or why work failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

/// The class of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The backend, driver or device is not on this machine.
    Unavailable,
    /// The call broke a rule of the API. Nothing was changed.
    InvalidUsage,
    /// The call is valid, but this device cannot do it.
    Unsupported,
    /// Host or device memory ran out, or a memory limit was reached.
    OutOfMemory,
    /// The time ran out. The work may still be running.
    Timeout,
    /// The call was told not to wait, and would have had to. Nothing was changed.
    WouldBlock,
    /// The device stopped working and must be opened again.
    DeviceLost,
    /// The work never ran, because it was cancelled, or what it waited for was abandoned.
    Cancelled,
    /// A kernel could not be built, or failed while it ran.
    Kernel,
    /// The driver failed in a way that has no kind of its own.
    Driver,
}

impl Error {
    /// Makes an error. The message should name the object, the value and the limit.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts what was being done in front of the message, and keeps the kind.
    #[cold]
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{doing}: {self}"))
    }
}

/// Makes an [`Error`] from the name of an [`ErrorKind`] and a format string.
///
/// ```
/// let error = rhi_core::error!(Unsupported, "{} has no timestamps", "cpu:0");
/// assert_eq!(error.kind(), rhi_core::ErrorKind::Unsupported);
/// ```
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`], made as by [`error!`], unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error!($kind, $($message)+));
        }
    };
}

/// An error from a call that took a value by ownership, together with that value.
#[derive(thiserror::Error)]
#[error("{error}")]
pub struct Refused<T> {
    error: Error,
    value: T,
}

impl<T> Refused<T> {
    /// A refusal for `error` that gives `value` back.
    pub fn new(error: Error, value: T) -> Self {
        Self { error, value }
    }

    /// Why the call was refused.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// Gives the value back.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}
