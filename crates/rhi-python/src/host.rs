//! NumPy's arrays, which stand for all data on the host. `crossrhi._host` has the calls to NumPy.

use std::ptr::NonNull;
use std::slice;

use pyo3::buffer::PyBuffer;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::dtype::ArrayType;

/// Calls a function of `crossrhi._host`.
pub(crate) fn call<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE
        .get_or_try_init(py, || py.import("crossrhi._host").map(Bound::unbind))?
        .bind(py)
        .call_method1(name, arguments)
}

/// A NumPy array whose elements have no gaps.
pub(crate) struct HostArray {
    pub(crate) array: Py<PyAny>,
    pub(crate) start: NonNull<u8>,
    pub(crate) size: usize,
    pub(crate) is_read_only: bool,
}

// SAFETY: NumPy neither moves nor frees the bytes of an array to which there is another reference.
unsafe impl Send for HostArray {}
// SAFETY: as above.
unsafe impl Sync for HostArray {}

impl HostArray {
    pub(crate) fn new(array: Bound<'_, PyAny>) -> PyResult<Self> {
        let bytes = PyBuffer::<u8>::get(&call(array.py(), "bytes_of", (&array,))?)?;
        let start = NonNull::new(bytes.buf_ptr().cast()).unwrap_or(NonNull::dangling());
        Ok(Self { array: array.unbind(), start, size: bytes.len_bytes(), is_read_only: bytes.readonly() })
    }

    /// `data` as an array of this type, for reading.
    pub(crate) fn matching(data: &Bound<'_, PyAny>, ty: &ArrayType) -> PyResult<Self> {
        let py = data.py();
        Self::new(call(py, "matching", (data, ty.shape(py)?, &ty.dtype.object))?)
    }

    /// An array of this type to fill, which is `out` if that is given.
    pub(crate) fn destination(
        py: Python<'_>,
        ty: &ArrayType,
        out: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        Self::new(call(py, "destination", (out, ty.shape(py)?, &ty.dtype.object))?)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the array has these bytes. Like NumPy's own loops, a copy races with a thread that writes them meanwhile.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.size) }
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(!self.is_read_only, "a destination is writable");
        // SAFETY: as in `bytes`.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.size) }
    }
}
