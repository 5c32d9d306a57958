//! Traces, in Chrome's format.

use std::io;

use pyo3::prelude::*;

use crate::device::Device;
use crate::error::exception;

#[pyclass(frozen, module = "crossrhi")]
pub(crate) struct Trace(crossrhi::Trace);

#[pymethods]
impl Trace {
    #[new]
    #[pyo3(signature = (devices, max_events = 100_000))]
    fn new(devices: Vec<Py<Device>>, max_events: usize) -> PyResult<Self> {
        let devices = Vec::from_iter(devices.iter().map(|device| &device.get().device));
        crossrhi::Trace::start(&devices, max_events).map(Self).map_err(exception)
    }

    #[getter]
    fn dropped_events(&self) -> u64 {
        self.0.dropped_events()
    }

    fn json(&self, py: Python<'_>) -> io::Result<String> {
        let mut json = Vec::new();
        py.detach(|| self.0.write_json(&mut json))?;
        String::from_utf8(json).map_err(io::Error::other)
    }
}
