//! The driver's handles behind our objects.

use std::ptr;

use rhi_core::backend::{native_device, native_queue};
use rhi_core::{Device, Result, Stream};

use crate::device::CudaDevice;
use crate::stream::CudaQueue;

/// Where a device works. A buffer's handle is its [address](rhi_core::Buffer::address).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceHandles {
    /// The `CUcontext`.
    pub context: u64,
    /// The `CUdevice`.
    pub device: i32,
}

/// The handles of `device`, which are valid while it lives.
pub fn device_handles(device: &Device) -> Result<DeviceHandles> {
    let context = &native_device::<CudaDevice>(device)?.context;
    Ok(DeviceHandles { context: to_handle(context.raw()), device: context.card.device })
}

/// The `CUstream` of `stream`, which is valid while that lives.
///
/// Work that waits for an event or for another device is not in it yet, and uploads and copies may take
/// other streams. [`release`](super::release) brings them all in.
pub fn stream_handle(stream: &Stream) -> Result<u64> {
    Ok(to_handle(native_queue::<CudaQueue>(stream)?.raw()))
}

pub(super) fn to_handle<T>(raw: *mut T) -> u64 {
    raw.expose_provenance() as u64
}

pub(super) fn from_handle<T>(handle: u64) -> *mut T {
    ptr::with_exposed_provenance_mut(handle as usize)
}
