//! Memory and semaphores that cross to other drivers and processes as file descriptors.
//!
//! CUDA has two interfaces for memory. Its virtual memory calls export, and import what they exported.
//! Its external memory calls import what a graphics API exported.

mod graphics;
mod mapping;
mod semaphore;

use std::ffi::c_int;
#[cfg(unix)]
use std::os::fd::AsRawFd;
use std::sync::Arc;

pub(crate) use mapping::Mapping;
use rhi_core::{ExternalMemory, HandleKind, HandleKinds, MemoryHandle, Result, error};
pub(crate) use semaphore::Semaphore;

use crate::context::Context;
use crate::memory::{CudaAllocation, Kind, Sharing};

/// What the backend exports and imports, where it does.
pub(crate) const DESCRIPTORS: HandleKinds = HandleKinds::NONE.with(HandleKind::OpaqueFd);

/// # Safety
/// `memory` describes its handle truly.
pub(crate) unsafe fn import(context: &Arc<Context>, memory: ExternalMemory) -> Result<CudaAllocation> {
    let offset = memory.offset;
    let place = |base: u64, sharing: Sharing, owner: Arc<dyn Send + Sync>| CudaAllocation {
        base,
        sharing,
        ..CudaAllocation::new(base + offset, None, Kind::Device, context, owner)
    };
    let is_vulkans = memory.memory_type.is_some() || memory.dedicated;
    if !is_vulkans && let Some(mapping) = Mapping::import(context, &memory)? {
        return Ok(place(mapping.address(), Sharing::Mapping(mapping.clone()), mapping));
    }
    // SAFETY: the caller's promise is passed on.
    let mapped = unsafe { graphics::Mapped::import(context, memory) }?;
    Ok(place(mapped.address, Sharing::Closed, Arc::new(mapped)))
}

fn descriptor(handle: &MemoryHandle) -> Result<c_int> {
    match handle {
        #[cfg(unix)]
        MemoryHandle::OpaqueFd(fd) => Ok(fd.as_raw_fd()),
        other => Err(error!(Unsupported, "CUDA imports no {}", other.kind())),
    }
}
