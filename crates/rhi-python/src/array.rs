//! Arrays.

use std::sync::{Arc, OnceLock};

use crossrhi::{Access, BufferSlice};
use pyo3::exceptions::{PyAttributeError, PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice, PyTuple};

use crate::create::Placement;
use crate::device::{Device, memory_named};
use crate::dlpack::{self, Request};
use crate::dtype::{ArrayType, DType, Shape};
use crate::error::{DTypeError, InvalidUsageError, require};
use crate::fence::Fence;
use crate::host::{self, HostArray};
use crate::storage::{Storage, View, ordered};
use crate::waiting::blocking;

#[pyclass(frozen, module = "crossrhi")]
pub(crate) struct Array {
    pub(crate) storage: Arc<Storage>,
    /// Its first byte in the buffer.
    pub(crate) offset: u64,
    pub(crate) ty: ArrayType,
    pub(crate) is_read_only: bool,
    /// A user of `__cuda_array_interface__` never says when it is done, but keeps this object alive until then.
    interface_view: OnceLock<View>,
}

impl Array {
    pub(crate) fn new(storage: Arc<Storage>, offset: u64, ty: ArrayType, is_read_only: bool) -> Self {
        Self { storage, offset, ty, is_read_only, interface_view: OnceLock::new() }
    }

    /// The same memory from `offset` bytes on.
    pub(crate) fn part(&self, offset: u64, ty: ArrayType) -> Self {
        Self::new(self.storage.clone(), self.offset + offset, ty, self.is_read_only)
    }

    pub(crate) fn slice(&self) -> BufferSlice<'_> {
        self.storage.buffer.slice(self.offset..self.offset + self.ty.size)
    }

    pub(crate) fn slice_to_write(&self) -> PyResult<BufferSlice<'_>> {
        require!(!self.is_read_only, InvalidUsageError, "{} cannot be written", self.__repr__());
        Ok(self.slice())
    }

    /// This array's slice, as the destination of a copy.
    pub(crate) fn slice_for(&self, source: &Self) -> PyResult<BufferSlice<'_>> {
        let (ours, theirs) = (&self.ty, &source.ty);
        let is_same = Python::attach(|py| ours.dtype.object.bind(py).eq(&theirs.dtype.object))?;
        require!(
            is_same,
            DTypeError,
            "an array of {} cannot be copied into one of {}",
            theirs.dtype,
            ours.dtype
        );
        require!(
            ours.lengths == theirs.lengths,
            InvalidUsageError,
            "an array ({theirs}) cannot be copied into one of another shape ({ours})"
        );
        self.slice_to_write()
    }

    pub(crate) fn copy_array(&self, py: Python<'_>, source: &Self) -> PyResult<crossrhi::Fence> {
        let destination = self.slice_for(source)?;
        blocking(py, || {
            ordered([&source.storage, &self.storage], || crossrhi::copy(source.slice(), destination))
        })
    }

    pub(crate) fn read(&self, py: Python<'_>, out: Option<&Bound<'_, PyAny>>) -> PyResult<HostArray> {
        let mut host = HostArray::destination(py, &self.ty, out)?;
        if out.is_some() && self.storage.buffer.is_host_memory() && self.overlaps(py, &host)? {
            // `out` is a view of this very array.
            let whole = self.read(py, None)?;
            host.bytes_mut().copy_from_slice(whole.bytes());
        } else {
            blocking(py, || ordered([&self.storage], || self.slice().readback(host.bytes_mut())))?;
        }
        Ok(host)
    }

    /// The address of the first byte, in a buffer of host memory.
    pub(crate) fn host_address(&self, py: Python<'_>) -> PyResult<usize> {
        // SAFETY: only the address is taken here. Whoever uses it holds a `View`.
        let exported =
            blocking(py, || unsafe { self.storage.buffer.export(crossrhi::HandleKind::HostPointer) })?;
        let crossrhi::MemoryHandle::HostPointer(pointer) = &exported.handle else {
            unreachable!("that kind was asked for")
        };
        Ok(pointer.start().as_ptr().expose_provenance() + (exported.offset + self.offset) as usize)
    }

    fn overlaps(&self, py: Python<'_>, host: &HostArray) -> PyResult<bool> {
        Ok(self.host_address(py)?.abs_diff(host.start.addr().get()) < host.size)
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        self.ty.shape(py)
    }

    #[getter]
    fn dtype(&self) -> &Py<PyAny> {
        &self.ty.dtype.object
    }

    #[getter]
    fn ndim(&self) -> usize {
        self.ty.lengths.len()
    }

    #[getter]
    fn size(&self) -> u64 {
        self.ty.size / self.ty.dtype.size
    }

    #[getter]
    fn nbytes(&self) -> u64 {
        self.ty.size
    }

    #[getter]
    fn device(&self) -> &Py<Device> {
        &self.storage.device
    }

    #[getter]
    fn read_only(&self) -> bool {
        self.is_read_only
    }

    #[pyo3(signature = (out = None))]
    fn numpy(&self, py: Python<'_>, out: Option<&Bound<'_, PyAny>>) -> PyResult<Py<PyAny>> {
        self.read(py, out).map(|host| host.array)
    }

    #[pyo3(signature = (device, *, memory = "device"))]
    fn to(&self, device: &Bound<'_, Device>, memory: &str) -> PyResult<Self> {
        Placement { device, memory: memory_named(memory)?, label: self.storage.buffer.label() }.copy_of(self)
    }

    fn copy_from(&self, source: &Bound<'_, PyAny>) -> PyResult<Fence> {
        let py = source.py();
        if let Ok(source) = source.cast::<Self>() {
            return self.copy_array(py, source.get()).map(Fence);
        }
        let (destination, mut host) = (self.slice_to_write()?, HostArray::matching(source, &self.ty)?);
        if self.storage.buffer.is_host_memory() && self.overlaps(py, &host)? {
            host = HostArray::new(host.array.bind(py).call_method0("copy")?)?;
        }
        let upload = || {
            let batch = crossrhi::UploadBatch::new().write(host.bytes(), destination);
            self.storage.buffer.device().upload_with(batch, &crossrhi::Schedule::new())
        };
        blocking(py, || ordered([&self.storage], upload)).map(Fence)
    }

    pub(crate) fn wait(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || ordered([&self.storage], || self.slice().wait(Access::Read)))
    }

    fn reshape(&self, shape: Shape) -> PyResult<Self> {
        let (given, dtype): (Vec<i64>, _) = (shape.into(), &self.ty.dtype);
        let mut lengths = given.clone();
        if let Some(axis) = given.iter().position(|&length| length == -1) {
            lengths[axis] = 1;
            lengths[axis] = self
                .ty
                .size
                .checked_div(ArrayType::new(lengths.clone(), dtype.clone())?.size)
                .map_or(-1, |length| length as i64);
        }
        let ty = ArrayType::new(lengths, dtype.clone())?;
        require!(
            ty.size == self.ty.size,
            InvalidUsageError,
            "an array ({}) cannot take the shape {given:?}",
            self.ty
        );
        Ok(self.part(0, ty))
    }

    fn view(&self, dtype: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (dtype, mut lengths) = (DType::new(dtype)?, self.ty.lengths.clone());
        let row = lengths.last().map_or(1, |&length| length as u64) * self.ty.dtype.size;
        let fits = if lengths.is_empty() { row == dtype.size } else { row.is_multiple_of(dtype.size) };
        require!(fits, DTypeError, "the last axis of an array ({}) is no whole number of {dtype}", self.ty);
        lengths.last_mut().into_iter().for_each(|length| *length = (row / dtype.size) as i64);
        Ok(self.part(0, ArrayType::new(lengths, dtype)?))
    }

    fn __len__(&self) -> PyResult<usize> {
        self.ty
            .lengths
            .first()
            .map(|&length| length as usize)
            .ok_or_else(|| PyTypeError::new_err("the array has no axis"))
    }

    fn __getitem__(&self, index: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (count, mut lengths) = (self.__len__()? as isize, self.ty.lengths.clone());
        let first = if let Ok(slice) = index.cast::<PySlice>() {
            let rows = slice.indices(count)?;
            require!(
                rows.step == 1,
                PyIndexError,
                "an array has no gaps, so the step {} is not possible",
                rows.step
            );
            lengths[0] = rows.slicelength as i64;
            rows.start
        } else {
            let row: isize = index.extract().map_err(|_| {
                PyIndexError::new_err("an array takes one integer or slice, for its first axis")
            })?;
            require!(
                (-count..count).contains(&row),
                PyIndexError,
                "the index {row} lies outside an axis of {count}"
            );
            lengths.remove(0);
            row.rem_euclid(count)
        };
        let row_size = self.ty.size / count.max(1) as u64;
        Ok(self.part(first as u64 * row_size, ArrayType::new(lengths, self.ty.dtype.clone())?))
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        host::call(this.py(), "as_array", (this, dtype, copy))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::device_of(self)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        dlpack::export(py, self, Request { stream, is_versioned, device: dl_device, copy })
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        require!(
            dlpack::device_of(self).0 == dlpack::CUDA,
            PyAttributeError,
            "{} is not in a CUDA card's memory",
            self.__repr__()
        );
        let (address, view) = dlpack::cuda_view(py, self, None)?;
        drop(self.interface_view.set(view));
        let (interface, dtype) = (PyDict::new(py), self.ty.dtype.object.bind(py));
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("typestr", dtype.getattr("str")?)?;
        interface.set_item("descr", dtype.getattr("descr")?)?;
        interface.set_item("strides", py.None())?;
        interface.set_item("data", (address, self.is_read_only))?;
        interface.set_item("stream", dlpack::DEFAULT_STREAM)?;
        Ok(interface)
    }

    pub(crate) fn __repr__(&self) -> String {
        let buffer = &self.storage.buffer;
        let label = buffer.label().map(|label| format!(" {label:?}")).unwrap_or_default();
        let memory = format!("{:?}", buffer.memory()).to_lowercase();
        let access = if self.is_read_only { ", read-only" } else { "" };
        format!(
            "<crossrhi.Array{label} {}, on {} in {memory} memory{access}>",
            self.ty,
            buffer.device().selector()
        )
    }
}
