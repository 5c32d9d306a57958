//! Giving an array to another library.

use std::ffi::CStr;
use std::ptr;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use super::{
    CPU, CUDA, DEFAULT_STREAM, IS_COPIED, KINDS, LEGACY, Legacy, READ_ONLY, ROCM, Tensor, VERSION, VERSIONED,
    VULKAN, Versioned,
};
use crate::array::Array;
use crate::create::Placement;
use crate::error::require;
use crate::storage::{View, Viewer};
use crate::waiting::blocking;

/// The arguments of `__dlpack__`.
pub(crate) struct Request {
    pub(crate) stream: Option<i64>,
    pub(crate) is_versioned: bool,
    pub(crate) device: Option<(i32, i32)>,
    pub(crate) copy: Option<bool>,
}

pub(crate) fn device_of(array: &Array) -> (i32, i32) {
    let device = array.storage.device.get();
    let index = || device.device.adapter().selector().rsplit(':').next()?.parse().ok();
    match (device.cuda_ordinal, device.device.info().backend) {
        _ if array.storage.buffer.is_host_memory() => (CPU, 0),
        (Some(ordinal), _) => (CUDA, ordinal),
        // An empty array has no memory to be out of reach.
        (None, _) if array.ty.size == 0 => (CPU, 0),
        (None, "vulkan") => (VULKAN, index().unwrap_or(0)),
        (None, "hsa") => (ROCM, index().unwrap_or(0)),
        (None, _) => (CPU, 0),
    }
}

/// The address of an array in a CUDA card's memory, and a view for the consumer's `stream`.
pub(crate) fn cuda_view(py: Python<'_>, array: &Array, stream: Option<i64>) -> PyResult<(u64, View)> {
    let (storage, stream) = (&array.storage, stream.unwrap_or(DEFAULT_STREAM));
    require!(
        stream >= -1 && stream != 0,
        PyBufferError,
        "{stream} names no CUDA stream; the default stream is 1"
    );
    let address =
        if array.ty.size == 0 { 0 } else { blocking(py, || storage.buffer.address())? + array.offset };
    let view = match stream {
        // To a mirror, a handover by events counts as a write.
        _ if array.is_read_only || stream == -1 => View::new(py, storage, Viewer::OtherStream),
        DEFAULT_STREAM => View::new(py, storage, Viewer::DefaultStream),
        // SAFETY: DLPack's consumer vouches for its stream.
        _ => unsafe { View::on_stream(py, storage, stream as u64) },
    };
    view.map(|view| (address, view))
}

pub(crate) fn export<'py>(py: Python<'py>, array: &Array, request: Request) -> PyResult<Bound<'py, PyAny>> {
    let Request { stream, is_versioned, copy, .. } = request;
    let (own, dtype, name) = (device_of(array), &array.ty.dtype, || array.__repr__());
    let device = request.device.unwrap_or(own);
    let code = KINDS.iter().find(|(_, kind)| *kind == dtype.kind).map(|&(code, _)| code);
    let code =
        code.ok_or_else(|| PyBufferError::new_err(format!("DLPack has no type for {dtype}; use `view`")))?;
    require!(
        device == (CPU, 0) || (device == own && own.0 == CUDA),
        PyBufferError,
        "{} has no view on DLPack's device {device:?}; copy it with `numpy()` or `to()`, or make it with memory=\"shared\"",
        name()
    );
    require!(
        device.0 == CUDA || stream.is_none_or(|stream| stream == -1),
        PyBufferError,
        "the host has no streams"
    );

    let is_reached = device.0 == CUDA || array.storage.buffer.is_host_memory() || array.ty.size == 0;
    require!(
        is_reached || copy != Some(false),
        PyBufferError,
        "the host cannot reach {} without a copy",
        name()
    );
    let is_copied = !is_reached || copy == Some(true);
    let is_read_only = array.is_read_only && !is_copied;
    require!(
        is_versioned || !is_read_only,
        PyBufferError,
        "{} needs DLPack 1.0, which can say that it is read-only",
        name()
    );

    let (address, owner): (usize, Box<dyn Send>) = if device.0 == CUDA {
        let place = Placement {
            device: array.storage.device.bind(py),
            memory: crossrhi::Memory::Device,
            label: None,
        };
        let copied = is_copied.then(|| place.copy_of(array)).transpose()?;
        let (address, view) = cuda_view(py, copied.as_ref().unwrap_or(array), stream)?;
        (address as usize, Box::new(view))
    } else if is_copied || array.ty.size == 0 {
        let host = array.read(py, None)?;
        (host.start.as_ptr().expose_provenance(), Box::new(host))
    } else {
        (array.host_address(py)?, Box::new(View::new(py, &array.storage, Viewer::Host)?))
    };

    let (shape, strides) = (array.ty.lengths.clone(), array.ty.strides());
    let tensor = Tensor {
        data: ptr::with_exposed_provenance_mut(address),
        device: device.into(),
        ndim: shape.len() as i32,
        code,
        bits: (8 * dtype.size) as u8,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    let (kept, context) = (Kept { _shape: shape, _strides: strides, _owner: owner }, ptr::null_mut());
    if !is_versioned {
        return capsule(py, LEGACY, Legacy { tensor, context, deleter: Some(delete) }, kept);
    }
    let flags = u64::from(is_read_only) * READ_ONLY + u64::from(is_copied) * IS_COPIED;
    capsule(
        py,
        VERSIONED,
        Versioned { version: VERSION, context, deleter: Some(delete), flags, tensor },
        kept,
    )
}

/// What a tensor points to.
struct Kept {
    _shape: Vec<i64>,
    _strides: Vec<i64>,
    _owner: Box<dyn Send>,
}

#[repr(C)]
struct Exported<M> {
    managed: M,
    kept: Kept,
}

/// It needs no GIL.
///
/// # Safety
/// [`capsule`] has made `managed`, which is not used again.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: it is the first field of that box.
    drop(unsafe { Box::from_raw(managed.cast::<Exported<M>>()) });
}

fn capsule<'py, M>(
    py: Python<'py>,
    name: &'static CStr,
    managed: M,
    kept: Kept,
) -> PyResult<Bound<'py, PyAny>> {
    /// A consumer renames the capsule, and calls the deleter itself.
    unsafe extern "C" fn unless_taken<M>(capsule: *mut ffi::PyObject) {
        for name in [LEGACY, VERSIONED].map(CStr::as_ptr) {
            // SAFETY: Python passes the capsule, which still owns its tensor under these names.
            unsafe {
                if ffi::PyCapsule_IsValid(capsule, name) == 1 {
                    delete::<M>(ffi::PyCapsule_GetPointer(capsule, name).cast());
                }
            }
        }
    }
    let managed = Box::into_raw(Box::new(Exported { managed, kept })).cast::<M>();
    // SAFETY: the name is static. The capsule owns the box, or else nothing does.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.cast(), name.as_ptr(), Some(unless_taken::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(managed))
    }
}
