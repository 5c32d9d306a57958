//! Memory and semaphores as file descriptors.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use ash::{khr, vk};
use parking_lot::Mutex;
use rhi_core::backend::{NativeSemaphore, SemaphoreHandle};
use rhi_core::{ExternalMemory, HandleKind, HandleKinds, Memory, MemoryHandle, Result, ensure, error};

use crate::error::Outcome;
use crate::memory::{Allocation, Placement, StandaloneMemory, UnboundBuffer};
use crate::raw::RawDevice;
use crate::stream::Semaphore;

const OPAQUE_SEMAPHORE: vk::ExternalSemaphoreHandleTypeFlags =
    vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

fn memory_calls(device: &RawDevice) -> khr::external_memory_fd::Device {
    khr::external_memory_fd::Device::new(&device.adapter.instance, device)
}

fn semaphore_calls(device: &RawDevice) -> khr::external_semaphore_fd::Device {
    khr::external_semaphore_fd::Device::new(&device.adapter.instance, device)
}

/// # Safety
/// A driver has just returned `fd` as a new descriptor.
unsafe fn take(fd: RawFd) -> Result<OwnedFd> {
    ensure!(fd >= 0, OutOfMemory, "the driver has no descriptor to give");
    // SAFETY: the caller vouches that nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Calls `import`, which owns the descriptor if it succeeds.
///
/// Workaround `refused-descriptors`: lavapipe closes a descriptor that it refuses, against the
/// specification. So the driver gets a duplicate, which is closed here only if it is still that file.
fn give<T>(fd: &OwnedFd, import: impl FnOnce(RawFd) -> Result<T>) -> Result<T> {
    // Another import that took the number for the same file would be mistaken for this one.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let identify = |file: &File| file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let duplicate =
        fd.try_clone().map_err(|cause| error!(OutOfMemory, "cannot duplicate a descriptor: {cause}"))?;
    let duplicate = ManuallyDrop::new(File::from(duplicate));
    let before = identify(&duplicate);
    let outcome = import(duplicate.as_raw_fd());
    if outcome.is_err() && identify(&duplicate) == before {
        drop(ManuallyDrop::into_inner(duplicate));
    }
    outcome
}

/// # Safety
/// The memory is `device`'s, alive, and was made exportable as `kind`.
pub(crate) unsafe fn export_memory(
    device: &RawDevice,
    at: &Placement,
    kind: HandleKind,
) -> Result<ExternalMemory> {
    let handle_type = super::flags(HandleKinds::NONE.with(kind));
    let info = vk::MemoryGetFdInfoKHR::default().memory(at.memory).handle_type(handle_type);
    // SAFETY: the caller vouches for the memory, and each call gives a new descriptor.
    let fd = unsafe { take(memory_calls(device).get_memory_fd(&info).of("vkGetMemoryFdKHR")?) }?;
    let handle =
        if kind == HandleKind::DmaBuf { MemoryHandle::DmaBuf(fd) } else { MemoryHandle::OpaqueFd(fd) };
    let mut memory = ExternalMemory::new(handle, at.allocation_size);
    (memory.offset, memory.dedicated, memory.memory_type) = (at.offset, at.dedicated, Some(at.memory_type));
    Ok(memory)
}

/// # Safety
/// `memory` describes its handle truly, which is of a kind that the device imports.
pub(crate) unsafe fn import_memory(device: &Arc<RawDevice>, memory: &ExternalMemory) -> Result<Allocation> {
    let kinds = HandleKinds::NONE.with(memory.handle.kind());
    let buffer = UnboundBuffer::new(device, memory.size, super::flags(kinds))?;
    // SAFETY: the caller vouches for the memory, which is checked against the buffer's requirements.
    unsafe {
        let standalone =
            import_standalone(device, memory, buffer.external_requirements(), buffer.dedication())?;
        Allocation::of_standalone(buffer, standalone, memory.offset, None)
            .map(|allocation| allocation.imported_as(kinds))
    }
}

/// The memory, if from its offset on it meets the needs of a buffer or an image.
///
/// # Safety
/// As for [`import_memory`]. `dedication` is to that buffer or image.
pub(super) unsafe fn import_standalone(
    device: &Arc<RawDevice>,
    memory: &ExternalMemory,
    (needs, must_be_dedicated): (vk::MemoryRequirements, bool),
    dedication: vk::MemoryDedicatedAllocateInfo<'_>,
) -> Result<StandaloneMemory> {
    let (MemoryHandle::OpaqueFd(fd) | MemoryHandle::DmaBuf(fd)) = &memory.handle else {
        return Err(error!(Unsupported, "a {} is no descriptor", memory.handle.kind()));
    };
    let (kinds, &ExternalMemory { allocation_size, offset, size, .. }) =
        (HandleKinds::NONE.with(memory.handle.kind()), memory);
    let handle_type = super::flags(kinds);
    ensure!(
        offset.is_multiple_of(needs.alignment),
        Unsupported,
        "the offset {offset} is no multiple of the driver's {}",
        needs.alignment
    );
    ensure!(
        needs.size <= allocation_size - offset,
        Unsupported,
        "the driver needs {} bytes behind these {size}, and the allocation has {}",
        needs.size,
        allocation_size - offset
    );
    let is_opaque = kinds.contains(HandleKind::OpaqueFd);
    let dedicated = if is_opaque { memory.dedicated } else { must_be_dedicated };
    ensure!(dedicated || !must_be_dedicated, Unsupported, "the driver imports only dedicated allocations");
    ensure!(
        !dedicated || offset == 0,
        InvalidUsage,
        "a dedicated allocation's buffer starts at 0, not {offset}"
    );

    let mut allowed = needs.memory_type_bits;
    if is_opaque {
        allowed &= memory.memory_type.map_or(!0, |index| 1u32.checked_shl(index).unwrap_or(0));
    } else {
        let mut properties = vk::MemoryFdPropertiesKHR::default();
        // SAFETY: the descriptor is open, and the driver says whether it is a dma-buf.
        unsafe {
            memory_calls(device).get_memory_fd_properties(handle_type, fd.as_raw_fd(), &mut properties)
        }
        .of("vkGetMemoryFdPropertiesKHR")?;
        allowed &= properties.memory_type_bits;
    }
    let types = &device.adapter.memory_types;
    let best = types.ranked(Memory::Device, allowed).first().copied().or_else(|| types.for_import(allowed));
    let memory_type = best.ok_or_else(|| error!(Unsupported, "no memory type can import this memory"))?;

    give(fd, |fd| {
        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(handle_type).fd(fd);
        // SAFETY: the caller vouches for the size and the dedication, and the type is the exporter's.
        unsafe {
            StandaloneMemory::new(
                device,
                allocation_size,
                memory_type,
                dedicated.then_some(dedication),
                &mut import,
            )
        }
    })
}

pub(crate) fn create_semaphore(
    device: &Arc<RawDevice>,
) -> Result<(Box<dyn NativeSemaphore>, SemaphoreHandle)> {
    let semaphore = Semaphore::new(device, OPAQUE_SEMAPHORE)?;
    let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(semaphore.raw()).handle_type(OPAQUE_SEMAPHORE);
    // SAFETY: the semaphore was made exportable, and each call gives a new descriptor.
    let fd = unsafe { take(semaphore_calls(device).get_semaphore_fd(&info).of("vkGetSemaphoreFdKHR")?) }?;
    Ok((Box::new(semaphore), SemaphoreHandle::OpaqueFd(fd)))
}

/// # Safety
/// The handle is of a timeline semaphore on this card.
pub(crate) unsafe fn import_semaphore(
    device: &Arc<RawDevice>,
    handle: &SemaphoreHandle,
) -> Result<Semaphore> {
    let SemaphoreHandle::OpaqueFd(fd) = handle else {
        return Err(error!(Unsupported, "the Vulkan backend does not import {handle:?}"));
    };
    let semaphore = Semaphore::new(device, vk::ExternalSemaphoreHandleTypeFlags::empty())?;
    let info =
        vk::ImportSemaphoreFdInfoKHR::default().semaphore(semaphore.raw()).handle_type(OPAQUE_SEMAPHORE);
    give(fd, |fd| {
        // SAFETY: the caller vouches for the descriptor, and no work uses the new semaphore.
        unsafe { semaphore_calls(device).import_semaphore_fd(&info.fd(fd)) }.of("vkImportSemaphoreFdKHR")
    })?;
    Ok(semaphore)
}
