//! The application's memory as a buffer.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use rhi_core::backend::{self, HostView, WrapDesc, native_device};
use rhi_core::{Buffer, Device, Result, ensure};

use crate::agent::Gpu;
use crate::device::HsaDevice;
use crate::memory::{Backing, HsaAllocation, Place};
use crate::runtime::{address, call, pointer};
use crate::sys::{hsa_amd_pointer_info_t, hsa_amd_pointer_type_t};

unsafe extern "C" {
    fn malloc(size: usize) -> *mut c_void;
    fn free(pointer: *mut c_void);
}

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
        let (place, view) = locate(gpu, address, size)?;
        let backing = Backing::Foreign { _owner: Arc::new(release) };
        Ok(HsaAllocation { address, view, place, backing, home: gpu.clone() })
    };
    // SAFETY: ROCr confirms the bytes, and the two addresses have the same place in their pages.
    unsafe { backend::wrap_address(device, desc, inspect) }
}

/// Asks ROCr about the bytes, since a mistake would end HSA for the process.
fn locate(gpu: &Gpu, start: u64, size: u64) -> Result<(Place, Option<HostView>)> {
    ensure!(start != 0, InvalidUsage, "the address is null");
    let mut info =
        hsa_amd_pointer_info_t { size: size_of::<hsa_amd_pointer_info_t>() as u32, ..Default::default() };
    // SAFETY: ROCr only looks the address up. Its list of agents is not to be trusted for an unknown one.
    unsafe {
        call!(
            gpu.runtime,
            hsa_amd_pointer_info(pointer(start), &mut info, None, ptr::null_mut(), ptr::null_mut())
        )?
    };
    ensure!(
        info.type_ != hsa_amd_pointer_type_t::HSA_EXT_POINTER_TYPE_UNKNOWN,
        InvalidUsage,
        "ROCr knows no memory there"
    );
    let (base, len) = (address(info.agentBaseAddress), info.sizeInBytes as u64);
    ensure!(
        start.checked_sub(base).and_then(|offset| offset.checked_add(size)).is_some_and(|end| end <= len),
        InvalidUsage,
        "GPUs see that allocation as {len} bytes at {base:#x}"
    );

    let (mut count, mut agents) = (0, ptr::null_mut());
    // SAFETY: on success, ROCr has put `count` agents into memory from `malloc`.
    let granted = unsafe {
        call!(
            gpu.runtime,
            hsa_amd_pointer_info(pointer(start), &mut info, Some(malloc), &mut count, &mut agents)
        )?;
        let granted =
            count > 0 && slice::from_raw_parts(agents, count as usize).iter().any(|&agent| gpu.is(agent));
        free(agents.cast());
        granted
    };
    ensure!(granted, InvalidUsage, "this GPU has no access to it; see hsa_amd_agents_allow_access");

    let owner = info.agentOwner;
    match gpu.pools.iter().find(|(pool, _)| pool.owner.handle == owner.handle) {
        Some((pool, _)) if pool.on_host => {
            let host = NonNull::new(info.hostBaseAddress.cast::<u8>());
            // SAFETY: the offset lies in the allocation.
            Ok((Place::Host, host.map(|host| HostView::new(unsafe { host.add((start - base) as usize) }))))
        }
        Some(_) => Ok((Place::Gpu(owner), None)),
        None => Ok((Place::Gpu(gpu.raw), None)),
    }
}
