//! Buffers around the application's own memory.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::sys::CUpointer_attribute::*;
use rhi_core::backend::{self, HostView, Release, WrapDesc, native_device};
use rhi_core::{Buffer, Device, Result, ensure};

use super::handles::{from_handle, to_handle};
use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{CUmemorytype, bad_handle, call};
use crate::extension::mapped_range;
use crate::memory::{CudaAllocation, Kind, Sharing};

/// Makes a buffer of the application's memory, which is never cleared or freed. The driver is asked whether
/// the bytes lie in one allocation of the device's context.
///
/// It is [`Memory::Shared`](rhi_core::Memory) if it is pinned, or managed on a device with
/// [`Features::managed_memory`](rhi_core::Features), and otherwise `Memory::Device`.
///
/// # Safety
/// The card may read and write the bytes, which live until the [callback](WrapDesc::on_release) is due and
/// are part of no other buffer. The application's own uses are ordered with CrossRHI's, by
/// [`acquire`](super::acquire) and [`release`](super::release) or by waiting.
pub unsafe fn wrap(device: &Device, desc: WrapDesc<'_>) -> Result<Buffer> {
    let inspect = |address, size, release| {
        inspect(&native_device::<CudaDevice>(device)?.context, address, size, release)
    };
    // SAFETY: the driver confirms the range, and a view starts at the address.
    unsafe { backend::wrap_address(device, desc, inspect) }
}

fn inspect(context: &Arc<Context>, address: u64, size: u64, release: Release) -> Result<CudaAllocation> {
    let mut names = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    ];
    // The answers have 1 to 8 bytes, and CUDA's hosts are little-endian.
    let (_current, mut answers) = (context.enter()?, names.map(|_| 0u64));
    let mut places = answers.each_mut().map(|answer| (&raw mut *answer).cast::<c_void>());
    // SAFETY: each name has a place with room for its answer, and the driver only looks the address up.
    unsafe {
        call!(
            context.driver,
            cuPointerGetAttributes(names.len() as u32, names.as_mut_ptr(), places.as_mut_ptr(), address)
        )
    }
    .map_err(|error| bad_handle(error, "CUDA memory"))?;
    let [sort, owner, card, on_device, on_host, managed, is_plain, base, len] = answers;

    ensure!(sort != 0, InvalidUsage, "it lies in no CUDA allocation");
    let end = address.saturating_add(size);
    ensure!(
        base <= address && end <= base.saturating_add(len),
        InvalidUsage,
        "{size} bytes from there on lie outside the allocation ({len} bytes at {base:#x})"
    );
    let view = NonNull::new(from_handle(on_host)).map(HostView::new);
    let (kind, view, sharing) = if managed != 0 && context.card.info.features.managed_memory {
        (Kind::Managed, view, Sharing::PeerAccess)
    } else if managed == 0 && sort == CUmemorytype::CU_MEMORYTYPE_HOST as u64 {
        ensure!(on_device == address, InvalidUsage, "the context sees this host memory at {on_device:#x}");
        (Kind::Pinned { write_combined: false }, view, Sharing::Closed)
    } else {
        let ours = context.card.device as u64;
        ensure!(card == ours, InvalidUsage, "it is on card {card}, not on card {ours}");
        // Pools and mappings belong to no context.
        ensure!(
            owner == 0 || owner == to_handle(context.raw()),
            InvalidUsage,
            "it belongs to another context, {owner:#x}"
        );
        if is_plain == 0 && managed == 0 {
            // The allocation may be a reservation, of which only parts are mapped.
            let mut next = address;
            while next < end {
                next = mapped_range(context, next)?.end.max(next + 1);
            }
        }
        // Only what `cuMemAlloc` gave is fit for the old IPC, and only that is sure to be open to peers.
        (Kind::Device, None, if is_plain == 0 { Sharing::Closed } else { Sharing::PeerAccess })
    };
    Ok(CudaAllocation {
        base,
        sharing,
        ..CudaAllocation::new(address, view, kind, context, Arc::new(release))
    })
}
