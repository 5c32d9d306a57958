//! Calls that may wait: they release the GIL, and answer signals.

use std::cell::Cell;

use pyo3::prelude::*;

use crate::error::exception;

thread_local! {
    /// What a signal's handler has raised during the call.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs Python's signal handlers, and tells whether one has raised an exception.
pub(crate) fn has_raised() -> bool {
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|error| RAISED.set(Some(error))).is_some()
}

pub(crate) fn blocking<T: Send>(
    py: Python<'_>,
    body: impl FnOnce() -> crossrhi::Result<T> + Send,
) -> PyResult<T> {
    let outcome = py.detach(|| crossrhi::interruptible(has_raised, body));
    RAISED.take().map_or_else(|| outcome.map_err(exception), Err)
}
