//! Fences, and telling an event loop when one ends.

use std::future::Future;
use std::pin::Pin;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use crossrhi::ErrorKind;
use pyo3::prelude::*;

use crate::error::{InvalidUsageError, exception, require};
use crate::waiting::blocking;

#[pyclass(frozen, module = "crossrhi")]
pub(crate) struct Fence(pub(crate) crossrhi::Fence);

#[pymethods]
impl Fence {
    #[getter]
    fn done(&self, py: Python<'_>) -> PyResult<bool> {
        match py.detach(|| self.0.wait_timeout(Duration::ZERO)) {
            Err(error) if error.kind() == ErrorKind::Timeout => Ok(false),
            // The call itself was refused, as in the child of a fork.
            Err(error) if !self.0.is_done() => Err(exception(error)),
            _ => Ok(true),
        }
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let seconds = timeout.unwrap_or(f64::INFINITY);
        require!(seconds >= 0.0, InvalidUsageError, "a timeout is 0 seconds or more, not {seconds}");
        blocking(py, || self.0.wait_timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
    }

    fn __await__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("crossrhi._awaiting")?.call_method1("ended", (this,))?.call_method0("__await__")
    }

    fn __repr__(&self) -> String {
        match self.0.status() {
            None => "<crossrhi.Fence pending>".into(),
            Some(Ok(())) => "<crossrhi.Fence done>".into(),
            Some(Err(error)) => format!("<crossrhi.Fence failed: {error}>"),
        }
    }
}

/// A queue of the callbacks whose fences may have ended. A Python thread calls them, since ours take no GIL.
#[pyclass(frozen, module = "crossrhi._native")]
pub(crate) struct Watcher {
    sender: Sender<Py<PyAny>>,
    receiver: Mutex<Receiver<Py<PyAny>>>,
}

struct Alarm {
    callback: Mutex<Option<Py<PyAny>>>,
    sender: Sender<Py<PyAny>>,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let callback = self.callback.lock().unwrap_or_else(PoisonError::into_inner).take();
        // With no watcher left, nobody waits.
        drop(callback.map(|callback| self.sender.send(callback)));
    }
}

#[pymethods]
impl Watcher {
    #[new]
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver: Mutex::new(receiver) }
    }

    fn watch(&self, py: Python<'_>, fence: &Fence, callback: Py<PyAny>) -> Fence {
        let alarm = Alarm { callback: Mutex::new(Some(callback)), sender: self.sender.clone() };
        let (waker, mut polled) = (Waker::from(Arc::new(alarm)), fence.0.clone());
        if py.detach(|| Pin::new(&mut polled).poll(&mut Context::from_waker(&waker)).is_ready()) {
            waker.wake();
        }
        Fence(polled)
    }

    fn take(&self, py: Python<'_>) -> Py<PyAny> {
        py.detach(|| self.receiver.lock().unwrap_or_else(PoisonError::into_inner).recv())
            .expect("the watcher holds a sender")
    }
}
