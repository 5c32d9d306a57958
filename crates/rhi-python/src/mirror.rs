//! Mirrored arrays.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::thread;
use std::time::Duration;

use crossrhi::{Buffer, MirrorDesc, Place};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::Array;
use crate::device::{Device, memory_named};
use crate::dtype::ArrayType;
use crate::error::exception;
use crate::host::{self, HostArray};
use crate::storage::{Storage, ordered};
use crate::waiting::blocking;

type Bytes = crossrhi::Mirror<u8>;

#[pyclass(frozen, module = "crossrhi")]
pub(crate) struct Mirror {
    ty: ArrayType,
    state: Mutex<State>,
}

struct State {
    bytes: Bytes,
    /// The storage of each device's side, so that all arrays of that side know of its views.
    sides: Vec<Arc<Storage>>,
}

impl Mirror {
    /// Waits for another thread's call as other waits do: without the GIL, and answering signals.
    fn lock(&self, py: Python<'_>) -> PyResult<MutexGuard<'_, State>> {
        loop {
            match self.state.try_lock() {
                Ok(state) => return Ok(state),
                Err(TryLockError::Poisoned(state)) => return Ok(state.into_inner()),
                Err(TryLockError::WouldBlock) => py.detach(|| thread::sleep(Duration::from_micros(200))),
            }
            py.check_signals()?;
        }
    }

    fn side(
        &self,
        device: &Bound<'_, Device>,
        is_read_only: bool,
        access: fn(&mut Bytes, &crossrhi::Device) -> crossrhi::Result<Buffer>,
    ) -> PyResult<Array> {
        let (py, ours) = (device.py(), &device.get().device);
        let State { bytes, sides } = &mut *self.lock(py)?;
        let buffer = blocking(py, || ordered(&*sides, || access(bytes, ours)))?;
        let known = sides.iter().find(|side| side.device.is(device)).cloned();
        let storage = known.unwrap_or_else(|| sides.push_mut(Storage::new(device, buffer)).clone());
        Ok(Array::new(storage, 0, self.ty.clone(), is_read_only))
    }
}

#[pymethods]
impl Mirror {
    #[new]
    #[pyo3(signature = (data, dtype = None, *, memory = "device", label = None))]
    fn new(
        data: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
        memory: &str,
        label: Option<&str>,
    ) -> PyResult<Self> {
        let data = host::call(data.py(), "contiguous", (data, dtype, true))?;
        let ty = ArrayType::of(&data)?;
        let desc = label.into_iter().fold(MirrorDesc::new(ty.size as usize), MirrorDesc::label);
        let bytes = Bytes::new_with(&desc.memory(memory_named(memory)?)).map_err(exception)?;
        let mirror = Self { ty, state: Mutex::new(State { bytes, sides: Vec::new() }) };
        mirror.set(&data).map(|()| mirror)
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        self.ty.shape(py)
    }

    #[getter]
    fn dtype(&self) -> &Py<PyAny> {
        &self.ty.dtype.object
    }

    #[getter]
    fn transfers(&self, py: Python<'_>) -> PyResult<u64> {
        Ok(self.lock(py)?.bytes.transfers())
    }

    fn read(&self, device: &Bound<'_, Device>) -> PyResult<Array> {
        self.side(device, true, |bytes, device| bytes.read(device))
    }

    fn write(&self, device: &Bound<'_, Device>) -> PyResult<Array> {
        self.side(device, false, Bytes::write)
    }

    fn overwrite(&self, device: &Bound<'_, Device>) -> PyResult<Array> {
        self.side(device, false, Bytes::overwrite)
    }

    fn numpy(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let mut host = HostArray::destination(py, &self.ty, None)?;
        let State { bytes, sides } = &*self.lock(py)?;
        blocking(py, || {
            ordered(sides, || bytes.read_host().map(|side| host.bytes_mut().copy_from_slice(&side)))
        })?;
        Ok(host.array)
    }

    fn set(&self, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, host) = (data.py(), HostArray::matching(data, &self.ty)?);
        let bytes = &mut self.lock(py)?.bytes;
        blocking(py, || bytes.set_host(host.bytes()))
    }

    #[pyo3(signature = (device = None))]
    fn is_valid(&self, py: Python<'_>, device: Option<&Device>) -> PyResult<bool> {
        Ok(self.lock(py)?.bytes.is_valid(device.map_or(Place::Host, |device| Place::from(&device.device))))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let sides = Vec::from_iter(self.lock(py)?.bytes.valid_sides().iter().map(Place::to_string));
        Ok(format!("<crossrhi.Mirror {}, valid on [{}]>", self.ty, sides.join(", ")))
    }
}
