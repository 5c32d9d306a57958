//! Importing a graphics driver's memory.

use std::sync::Arc;

use cudarc::driver::sys::{
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC, CUDA_EXTERNAL_MEMORY_DEDICATED, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUdeviceptr, CUexternalMemory, CUexternalMemoryHandleType, CUresult,
};

use crate::allocate::ALIGNMENT;
use crate::descriptor::Taken;
use crate::error::{Misuse, require};
use crate::export::{export, not_null, put};
use crate::memory::{Allocation, Storage};
use crate::shared::{Part, Shared};

/// Lavapipe's file has up to this many bytes more than its memory object.
const SLACK: usize = 4096;

pub(crate) struct External {
    pub(crate) card: usize,
    pub(crate) descriptor: Taken,
    pub(crate) dedicated: bool,
    memory: Arc<Shared>,
    size: usize,
}

export! {
    fn cuImportExternalMemory(driver, out: *mut CUexternalMemory, desc: *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC) {
        let card = driver.current()?;
        not_null(out).and(not_null(desc))?;
        let kind = (&raw const (*desc).type_).cast::<u32>().read();
        let (fd, size, flags) = ((*desc).handle.fd, (*desc).size as usize, (*desc).flags);
        let opaque = CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
        require!(kind == opaque as u32, Unsupported, "handle type {kind} is not simulated");
        require!(flags & !CUDA_EXTERNAL_MEMORY_DEDICATED == 0, Argument, "unknown flags in {flags:#x}");
        require!((*desc).reserved == [0; 16], Argument, "the reserved words are not 0");
        require!(size > 0, Argument, "the size is 0");
        let memory = driver.open_shared(fd)?;
        let is_ours = memory.creator.is_none() && driver.config.uuid.is_some() && driver.contexts[card].device == 0;
        if !is_ours || size > memory.bytes.size() {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        require!(size + SLACK >= memory.bytes.size(), Range, "{size} bytes are not the whole memory object");
        let external = External { card, descriptor: driver.take_descriptor(fd), dedicated: flags != 0, memory, size };
        put(out, driver.externals.insert(external) as CUexternalMemory)
    }

    fn cuExternalMemoryGetMappedBuffer(
        driver,
        out: *mut CUdeviceptr,
        handle: CUexternalMemory,
        desc: *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC,
    ) {
        not_null(out).and(not_null(desc))?;
        let (object, offset, size) = (handle as usize, (*desc).offset as usize, (*desc).size as usize);
        let External { card, memory, size: whole, .. } = driver.externals.get(object)?;
        let (card, whole, part) = (*card, *whole, Part { whole: memory.clone(), offset });
        driver.require_current(card, "the memory object")?;
        require!((*desc).flags == 0 && (*desc).reserved == [0; 16], Argument, "the flags or reserved words are not 0");
        let fits = size > 0 && offset <= whole && size <= whole - offset;
        require!(fits, Range, "{size} bytes at offset {offset} are not in the memory object ({whole} bytes)");
        let aligned = (offset as u64).is_multiple_of(ALIGNMENT);
        require!(aligned, Alignment, "the offset {offset} is not a multiple of {ALIGNMENT}");
        let address = driver.memory.space.reserve(size, ALIGNMENT);
        let allocation = Allocation::new(card, size, Storage::External { part, object });
        driver.memory.insert(Allocation { device: Some(address), ..allocation });
        put(out, address)
    }

    // Its mappings stay until they are freed, and may not be used.
    fn cuDestroyExternalMemory(driver, handle: CUexternalMemory) {
        let card = driver.externals.get(handle as usize)?.card;
        driver.require_current(card, "the memory object")?;
        let is_busy = driver.memory.live.values().any(|allocation| {
            matches!(allocation.storage, Storage::External { object, .. } if object == handle as usize)
                && !driver.scheduler.is_observed(&allocation.uses)
        });
        if is_busy {
            driver.report(driver.call, Misuse::InUse, "work that is not known to be over uses a mapping of it");
        }
        let external = driver.externals.remove(handle as usize)?;
        driver.close_descriptor(external.descriptor);
        Ok(())
    }
}
