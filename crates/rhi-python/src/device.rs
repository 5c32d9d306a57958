//! Adapters and devices.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crossrhi::{CompileDesc, Memory, Stream, cuda};
use pyo3::prelude::*;

use crate::array::Array;
use crate::create::{self, Placement};
use crate::dtype::{ArrayType, DType, Shape};
use crate::error::InvalidUsageError;
use crate::host::{self, HostArray};
use crate::kernel::{Kernel, with_options};
use crate::list::CommandList;
use crate::waiting::blocking;

#[pyclass(frozen, get_all, module = "crossrhi")]
pub(crate) struct Adapter {
    selector: String,
    backend: &'static str,
    name: String,
    driver: String,
    kind: String,
}

impl From<&crossrhi::Adapter> for Adapter {
    fn from(adapter: &crossrhi::Adapter) -> Self {
        let (info, selector) = (adapter.info(), adapter.selector().into());
        let kind = format!("{:?}", info.kind).to_lowercase();
        Self { selector, backend: info.backend, name: info.name.clone(), driver: info.driver.clone(), kind }
    }
}

#[pymethods]
impl Adapter {
    fn __repr__(&self) -> String {
        format!("<crossrhi.Adapter {}: {} ({})>", self.selector, self.name, self.kind)
    }
}

#[pyfunction]
pub(crate) fn adapters(py: Python<'_>) -> PyResult<Vec<Adapter>> {
    blocking(py, || {
        let found = crossrhi::discover();
        // The CPU is missing only for a reason that holds for all, as in the child of a fork.
        match found.missing.into_iter().find(|missing| missing.backend == "cpu") {
            Some(missing) => Err(missing.reason),
            None => Ok(found.adapters.iter().map(Adapter::from).collect()),
        }
    })
}

#[pyfunction]
#[pyo3(signature = (selector = "auto"))]
pub(crate) fn open(py: Python<'_>, selector: &str) -> PyResult<Device> {
    let device = blocking(py, || crossrhi::open(selector))?;
    let cuda_ordinal = cuda::device_handles(&device).ok().map(|handles| handles.device);
    Ok(Device { device, cuda_ordinal, default_stream: OnceLock::new() })
}

const MEMORIES: [(&str, Memory); 4] = [
    ("device", Memory::Device),
    ("upload", Memory::Upload),
    ("readback", Memory::Readback),
    ("shared", Memory::Shared),
];

pub(crate) fn memory_named(name: &str) -> PyResult<Memory> {
    let found = MEMORIES.iter().find(|(known, _)| *known == name).map(|&(_, memory)| memory);
    found.ok_or_else(|| {
        InvalidUsageError::new_err(format!("the memory {name:?} is none of {:?}", MEMORIES.map(|it| it.0)))
    })
}

#[pyclass(frozen, module = "crossrhi")]
pub(crate) struct Device {
    pub(crate) device: crossrhi::Device,
    pub(crate) cuda_ordinal: Option<i32>,
    default_stream: OnceLock<Stream>,
}

impl Device {
    /// CUDA's legacy default stream, on which PyTorch and CuPy work unless they are told otherwise.
    pub(crate) fn default_stream(&self) -> crossrhi::Result<&Stream> {
        if let Some(stream) = self.default_stream.get() {
            return Ok(stream);
        }
        // SAFETY: that stream lives as long as its context, and cannot be captured.
        let stream = unsafe { cuda::adopt_stream(&self.device, cuda::AdoptStreamDesc::new(0)) }?;
        Ok(self.default_stream.get_or_init(|| stream))
    }
}

#[pymethods]
impl Device {
    #[getter]
    fn selector(&self) -> &str {
        self.device.selector()
    }

    #[getter]
    fn adapter(&self) -> Adapter {
        self.device.adapter().into()
    }

    #[pyo3(signature = (data, dtype = None, *, copy = Some(true), memory = "device", label = None))]
    #[pyo3(text_signature = "($self, data, dtype=None, *, copy=True, memory='device', label=None)")]
    fn array(
        this: &Bound<'_, Self>,
        data: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
        copy: Option<bool>,
        memory: &str,
        label: Option<&str>,
    ) -> PyResult<Array> {
        create::from_data(
            &Placement { device: this, memory: memory_named(memory)?, label },
            data,
            dtype,
            copy,
        )
    }

    #[pyo3(signature = (shape, dtype, *, memory = "device", label = None))]
    fn zeros(
        this: &Bound<'_, Self>,
        shape: Shape,
        dtype: &Bound<'_, PyAny>,
        memory: &str,
        label: Option<&str>,
    ) -> PyResult<Array> {
        Placement { device: this, memory: memory_named(memory)?, label }
            .zeros(ArrayType::new(shape.into(), DType::new(dtype)?)?)
    }

    #[pyo3(signature = (wgsl, entry = None, *, label = None, overrides = None, checked = false))]
    fn compile(
        &self,
        py: Python<'_>,
        wgsl: &str,
        entry: Option<&str>,
        label: Option<&str>,
        overrides: Option<BTreeMap<String, f64>>,
        checked: bool,
    ) -> PyResult<Kernel> {
        let desc = entry.into_iter().fold(with_options(wgsl, label, &overrides), CompileDesc::entry);
        let desc = if checked { desc.checked() } else { desc };
        blocking(py, || crossrhi::compile_with(&self.device, &desc)).map(Kernel)
    }

    fn load(&self, bundle: &Bound<'_, PyAny>, entry: &str) -> PyResult<Kernel> {
        let (py, bundle) = (bundle.py(), HostArray::new(host::call(bundle.py(), "read_bundle", (bundle,))?)?);
        // SAFETY: a Python program trusts the code that it loads, as it does a module that it imports.
        blocking(py, || unsafe { crossrhi::load(&self.device, bundle.bytes(), entry) }).map(Kernel)
    }

    #[pyo3(signature = (label = None))]
    fn command_list(&self, label: Option<&str>) -> CommandList {
        CommandList::new(
            label.into_iter().fold(self.device.command_list(), crossrhi::CommandList::with_label),
        )
    }

    fn wait_idle(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || self.device.wait_idle())
    }

    fn trim(&self, py: Python<'_>) {
        py.detach(|| self.device.trim());
    }

    #[getter]
    fn allocated_bytes(&self) -> u64 {
        self.device.memory_usage().buffers
    }

    fn __repr__(&self) -> String {
        format!("<crossrhi.Device {}: {}>", self.selector(), self.device.info().name)
    }
}
