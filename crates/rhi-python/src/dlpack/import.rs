//! Working on another library's CUDA memory.

use std::slice;

use crossrhi::cuda::{self, WrapDesc};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::{CUDA, DEFAULT_STREAM, KINDS, LEGACY, Legacy, READ_ONLY, Tensor, VERSION, VERSIONED, Versioned};
use crate::array::Array;
use crate::device::Device;
use crate::dtype::{ArrayType, DType};
use crate::error::{DTypeError, require};
use crate::host;
use crate::storage::{Storage, Viewer};
use crate::waiting::blocking;

/// What a wrapped address must be a multiple of.
const ALIGNMENT: u64 = 16;

/// An array around the memory of `data`, if that lies on this device's CUDA card and has no gaps.
pub(crate) fn import_cuda(device: &Bound<'_, Device>, data: &Bound<'_, PyAny>) -> PyResult<Option<Array>> {
    let (py, Some(ordinal)) = (data.py(), device.get().cuda_ordinal) else { return Ok(None) };
    if !data.hasattr("__dlpack_device__")?
        || data.call_method0("__dlpack_device__")?.extract::<(i32, i32)>()? != (CUDA, ordinal)
    {
        return Ok(None);
    }
    // We keep the capsule as it is. Its own destructor then calls the producer's deleter, with the GIL held.
    let capsule = host::call(py, "capsule_of", (data, DEFAULT_STREAM))?;
    let (tensor, flags) = tensor_in(&capsule)?;

    let Tensor { code, bits, lanes, ndim, .. } = tensor;
    let kind = KINDS.iter().find(|it| it.0 == code && lanes == 1 && bits.is_multiple_of(8)).map(|it| it.1);
    let kind = kind.ok_or_else(|| {
        DTypeError::new_err(format!(
            "NumPy has no dtype for DLPack's code {code}, with {lanes} x {bits} bits"
        ))
    })?;
    let axes = |start: *const i64| match usize::try_from(ndim) {
        // SAFETY: the producer gives a number for each axis, and the capsule keeps them alive.
        Ok(count @ 1..) if !start.is_null() => unsafe { slice::from_raw_parts(start, count) },
        _ => &[],
    };
    let ty = ArrayType::new(
        axes(tensor.shape).into(),
        DType::new(&PyString::new(py, &format!("{kind}{}", bits / 8)))?,
    )?;
    if ty.size == 0 {
        let place = crate::create::Placement { device, memory: crossrhi::Memory::Device, label: None };
        return place.zeros(ty).map(Some);
    }
    let mut strides = axes(tensor.strides).iter().zip(ty.strides()).zip(&ty.lengths);
    if !strides.all(|((theirs, ours), &length)| *theirs == ours || length == 1) {
        return Ok(None);
    }

    let (address, ours) = (tensor.data.addr() as u64 + tensor.byte_offset, &device.get().device);
    let (offset, capsule) = (address % ALIGNMENT, capsule.unbind());
    let desc = WrapDesc::new(address - offset, offset + ty.size).on_release(move || drop(capsule));
    // SAFETY: the capsule keeps the memory alive. The producer has made the default stream wait for its work, and the
    // storage orders ours with that stream. No array covers the bytes before `offset`.
    let buffer = blocking(py, || unsafe { cuda::wrap(ours, desc) })?;
    Ok(Some(Array::new(
        Storage::borrowed(device, buffer, Viewer::DefaultStream),
        offset,
        ty,
        flags & READ_ONLY != 0,
    )))
}

fn tensor_in(capsule: &Bound<'_, PyAny>) -> PyResult<(Tensor, u64)> {
    // SAFETY: the first call takes any object, and a capsule of that name points to that structure. Of a later major
    // version, only the version is read.
    unsafe {
        let pointer = |name: &std::ffi::CStr| {
            (ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) == 1)
                .then(|| ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr()))
        };
        if let Some(managed) = pointer(VERSIONED).map(|pointer| pointer.cast::<Versioned>()) {
            let [major, _] = (*managed).version;
            require!(
                major == VERSION[0],
                PyBufferError,
                "the tensor is of DLPack {major}, and not of DLPack 1"
            );
            return Ok(((*managed).tensor, (*managed).flags));
        }
        let managed = pointer(LEGACY).ok_or_else(|| PyBufferError::new_err("`__dlpack__` gave no tensor"))?;
        Ok(((*managed.cast::<Legacy>()).tensor, 0))
    }
}
