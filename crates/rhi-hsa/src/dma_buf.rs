//! Device memory to and from dma-bufs.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;
use std::sync::Arc;

use rhi_core::{ExternalMemory, MemoryHandle, Result, ensure, error};

use crate::agent::Gpu;
use crate::memory::{Backing, Block, HsaAllocation, Place};
use crate::runtime::{Runtime, address, call, log, pointer};

/// Another driver's memory, while it is mapped for a GPU.
struct Mapping {
    address: u64,
    runtime: Arc<Runtime>,
}

/// ROCr keeps a reference of its own to the memory, so the descriptor is closed.
pub(crate) fn import(gpu: &Arc<Gpu>, memory: ExternalMemory) -> Result<HsaAllocation> {
    // On AMD's cards, Vulkan's opaque descriptor is a dma-buf too.
    let (MemoryHandle::DmaBuf(fd) | MemoryHandle::OpaqueFd(fd)) = &memory.handle else {
        return Err(error!(Unsupported, "ROCr imports no {}", memory.handle.kind()));
    };
    let (mut agent, mut size, mut start) = (gpu.raw, 0, ptr::null_mut());
    let (no_size, no_metadata) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the pointers are to locals, and the kernel checks the descriptor.
    unsafe {
        call!(
            gpu.runtime,
            hsa_amd_interop_map_buffer(
                1,
                &mut agent,
                fd.as_raw_fd(),
                0,
                &mut size,
                &mut start,
                no_size,
                no_metadata
            )
        )
    }
    .map_err(|cause| match cause.kind() {
        rhi_core::ErrorKind::Driver => {
            error!(InvalidUsage, "the descriptor is no dma-buf of an AMD GPU ({cause})")
        }
        _ => cause,
    })?;
    let mapping = Mapping { address: address(start), runtime: gpu.runtime.clone() };
    let claimed = memory.allocation_size;
    ensure!(claimed <= size as u64, InvalidUsage, "the descriptor has {size} bytes behind it, not {claimed}");
    Ok(HsaAllocation {
        address: mapping.address + memory.offset,
        view: None,
        place: Place::Gpu(gpu.raw),
        is_fine_grained: false,
        backing: Backing::Foreign { _owner: Arc::new(mapping) },
        gpu: gpu.clone(),
    })
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this address was mapped, and no work uses the memory any more.
        log(unsafe { call!(self.runtime, hsa_amd_interop_unmap_buffer(pointer(self.address))) });
    }
}

pub(crate) fn export(gpu: &Gpu, block: &Block) -> Result<ExternalMemory> {
    let functions =
        gpu.runtime.export().ok_or_else(|| error!(Unsupported, "ROCr exports memory from 5.6 on"))?;
    let (mut fd, mut offset) = (-1, 0);
    // SAFETY: this is a live allocation, and the pointers are to locals. On success the descriptor is ours.
    let fd = unsafe {
        let status = (functions.hsa_amd_portable_export_dmabuf)(
            pointer(block.address),
            block.size as usize,
            &mut fd,
            &mut offset,
        );
        gpu.runtime.check("hsa_amd_portable_export_dmabuf", status)?;
        OwnedFd::from_raw_fd(fd)
    };
    let mut memory = ExternalMemory::new(MemoryHandle::DmaBuf(fd), offset + block.size);
    memory.offset = offset;
    Ok(memory)
}
