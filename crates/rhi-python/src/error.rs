//! CrossRHI's errors, as the exceptions of `crossrhi._errors`.

use crossrhi::ErrorKind;
use pyo3::PyErr;

macro_rules! exceptions {
    ($($name:ident)*) => { $(pyo3::import_exception!(crossrhi._errors, $name);)* };
}

exceptions! {
    Error UnavailableError InvalidUsageError DTypeError UnsupportedError OutOfMemoryError WaitTimeoutError
    DeviceLostError KernelError DriverError
}

pub(crate) fn exception(error: crossrhi::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Unavailable => UnavailableError::new_err(message),
        ErrorKind::InvalidUsage => InvalidUsageError::new_err(message),
        ErrorKind::Unsupported => UnsupportedError::new_err(message),
        ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
        ErrorKind::Timeout => WaitTimeoutError::new_err(message),
        ErrorKind::DeviceLost => DeviceLostError::new_err(message),
        ErrorKind::Kernel => KernelError::new_err(message),
        ErrorKind::Driver => DriverError::new_err(message),
        _ => Error::new_err(message),
    }
}

/// Returns this exception, with a message from a format string, unless the condition holds.
macro_rules! require {
    ($condition:expr, $exception:ty, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(<$exception>::new_err(format!($($message)+)));
        }
    };
}
pub(crate) use require;
