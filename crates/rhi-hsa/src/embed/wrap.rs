//! The application's memory as a buffer.

use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{self, HostView, WrapDesc, native_device};
use rhi_core::{Buffer, Device, Result, ensure, error};

use crate::agent::Gpu;
use crate::device::HsaDevice;
use crate::memory::{Backing, HsaAllocation, Place};
use crate::pointer::{PointerInfo, SharedPages};
use crate::runtime::{address, pointer};

/// Makes a buffer of memory that the application has allocated, locked or imported with ROCr or HIP, and has
/// made accessible to the device's GPU. It keeps its contents, and is never freed by CrossRHI. Host memory
/// becomes [`Memory::Shared`](rhi_core::Memory). The address of locked memory is the one that `hsa_amd_memory_lock`
/// has returned.
///
/// # Safety
/// The memory is initialised, and stays accessible until it is released. Nothing orders the application's own
/// uses of it, or those of another buffer around it, but [`acquire`](super::acquire) and
/// [`release`](super::release).
pub unsafe fn wrap(device: &Device, desc: WrapDesc<'_>) -> Result<Buffer> {
    let inspect = |address, size, release| {
        let gpu = &native_device::<HsaDevice>(device)?.context.gpu;
        let Location { place, host, is_fine_grained } = locate(gpu, address, size)?;
        let backing = Backing::Foreign { _owner: Arc::new(release) };
        Ok(HsaAllocation {
            address,
            view: host.map(HostView::new),
            place,
            is_fine_grained,
            backing,
            gpu: gpu.clone(),
        })
    };
    // SAFETY: ROCr confirms the bytes, and the two addresses have the same place in their pages.
    unsafe { backend::wrap_address(device, desc, inspect) }
}

struct Location {
    place: Place,
    /// Where the host sees the first byte.
    host: Option<NonNull<u8>>,
    is_fine_grained: bool,
}

/// Asks ROCr about the bytes, since a mistake would end HSA for the process.
fn locate(gpu: &Gpu, start: u64, size: u64) -> Result<Location> {
    ensure!(start != 0, InvalidUsage, "the address is null");
    let Some(record) = PointerInfo::find(gpu, start)? else {
        let everywhere = gpu.full_profile.then_some(SharedPages { is_fine_grained: true });
        let SharedPages { is_fine_grained } =
            everywhere.or_else(|| SharedPages::find(gpu, start, size)).ok_or_else(|| {
                error!(
                    InvalidUsage,
                    "ROCr knows no memory there that this GPU reaches; see hsa_amd_memory_lock"
                )
            })?;
        return Ok(Location {
            place: Place::Host,
            host: NonNull::new(pointer(start).cast()),
            is_fine_grained,
        });
    };
    let PointerInfo(info) = &record;
    let (base, len) = (address(info.agentBaseAddress), info.sizeInBytes as u64);
    ensure!(
        start.checked_sub(base).and_then(|offset| offset.checked_add(size)).is_some_and(|end| end <= len),
        InvalidUsage,
        "GPUs see that allocation as {len} bytes at {base:#x}"
    );
    ensure!(
        record.is_granted_to(gpu)?,
        InvalidUsage,
        "this GPU has no access to it; see hsa_amd_agents_allow_access"
    );

    let (place, host) = match gpu.pools.iter().find(|(pool, _)| pool.owner.handle == info.agentOwner.handle) {
        Some((pool, _)) if pool.on_host => (Place::Host, NonNull::new(info.hostBaseAddress.cast::<u8>())),
        Some(_) => (Place::Gpu(info.agentOwner), None),
        None => (Place::Gpu(gpu.raw), None),
    };
    // SAFETY: the offset lies in the allocation.
    let host = host.map(|host| unsafe { host.add((start - base) as usize) });
    Ok(Location { place, host, is_fine_grained: record.is_fine_grained() })
}
