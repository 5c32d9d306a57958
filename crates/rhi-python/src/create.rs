//! Making an array: of zeros, as a copy, or around another library's memory.

use crossrhi::{AdapterKind, BufferDesc, ExternalMemory, HostPointer, Memory, MemoryHandle};
use pyo3::prelude::*;

use crate::array::Array;
use crate::device::Device;
use crate::dlpack;
use crate::dtype::ArrayType;
use crate::error::{InvalidUsageError, require};
use crate::host::{self, HostArray};
use crate::storage::{Storage, Viewer};
use crate::waiting::blocking;

/// Where a new array goes.
pub(crate) struct Placement<'a, 'py> {
    pub(crate) device: &'a Bound<'py, Device>,
    pub(crate) memory: Memory,
    pub(crate) label: Option<&'a str>,
}

impl Placement<'_, '_> {
    pub(crate) fn zeros(&self, ty: ArrayType) -> PyResult<Array> {
        let desc = self.label.into_iter().fold(BufferDesc::new(ty.size, self.memory), BufferDesc::label);
        let device = &self.device.get().device;
        let buffer = blocking(self.device.py(), || device.allocate_with(&desc))?;
        Ok(Array::new(Storage::new(self.device, buffer), 0, ty, false))
    }

    pub(crate) fn copy_of(&self, source: &Array) -> PyResult<Array> {
        let array = self.zeros(source.ty.clone())?;
        array.copy_array(self.device.py(), source).map(|_| array)
    }
}

/// `copy` is as in NumPy: always, never, or with `None` where the device cannot work on the memory in place.
pub(crate) fn from_data(
    place: &Placement<'_, '_>,
    data: &Bound<'_, PyAny>,
    dtype: Option<&Bound<'_, PyAny>>,
    copy: Option<bool>,
) -> PyResult<Array> {
    let (py, device) = (data.py(), &place.device.get().device);
    let is_wanted = |array: &Array| dtype.map_or(Ok(true), |dtype| array.ty.dtype.object.bind(py).eq(dtype));
    if let Ok(ours) = data.cast::<Array>().map(Bound::get)
        && is_wanted(ours)?
    {
        if copy != Some(true) && ours.storage.device.is(place.device) {
            return Ok(ours.part(0, ours.ty.clone()));
        }
        require!(copy != Some(false), InvalidUsageError, "an array of another device needs a copy");
        return place.copy_of(ours);
    }
    if let Some(theirs) = dlpack::import_cuda(place.device, data)?
        && is_wanted(&theirs)?
    {
        let is_bindable = theirs.offset.is_multiple_of(device.info().limits.binding_alignment);
        if copy == Some(false) || (copy.is_none() && is_bindable) {
            return Ok(theirs);
        }
        // Its owner may go on to write it from any stream.
        let array = place.copy_of(&theirs)?;
        return array.wait(py).map(|()| array);
    }

    let data = host::call(py, "contiguous", (data, dtype, copy != Some(false)))?;
    let (ty, host) = (ArrayType::of(&data)?, HostArray::new(data)?);
    // A card would reach the host's memory over its bus at every use.
    if ty.size > 0 && copy.map_or(device.info().kind != AdapterKind::Discrete, |copy| !copy) {
        match borrow(place.device, &host) {
            Ok(storage) => return Ok(Array::new(storage, 0, ty, host.is_read_only)),
            Err(refusal) if copy.is_some() => return Err(refusal),
            Err(_) => {}
        }
    }
    let array = place.zeros(ty)?;
    blocking(py, || array.slice().upload(host.bytes())).map(|()| array)
}

fn borrow(device: &Bound<'_, Device>, host: &HostArray) -> PyResult<std::sync::Arc<Storage>> {
    let (py, ours) = (device.py(), &device.get().device);
    let owner = host.array.clone_ref(py);
    let pointer =
        if host.is_read_only { HostPointer::read_only } else { HostPointer::new }(host.start, move || {
            drop(owner)
        });
    let memory = ExternalMemory::new(MemoryHandle::HostPointer(pointer), host.size as u64);
    // SAFETY: the pointer keeps the array alive, and the storage orders NumPy's uses with ours.
    let import = || unsafe { ours.import(memory) }.map_err(|error| error.context("the array needs a copy"));
    Ok(Storage::borrowed(device, blocking(py, import)?, Viewer::Host))
}
