//! Importing a graphics API's memory.

use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::sys::{
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC, CUDA_EXTERNAL_MEMORY_DEDICATED, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUexternalMemory, CUexternalMemoryHandleType,
};
use rhi_core::{ExternalMemory, Result};

use super::descriptor;
use crate::context::Context;
use crate::driver::{CUdeviceptr, Handle, bad_handle, call};

/// A whole memory object, mapped once. So no offset has to meet the exporter's alignment.
pub(super) struct Mapped {
    pub(super) address: CUdeviceptr,
    object: Object,
}

struct Object {
    raw: Handle<CUexternalMemory>,
    context: Arc<Context>,
}

impl Mapped {
    /// # Safety
    /// `memory` describes its handle truly.
    pub(super) unsafe fn import(context: &Arc<Context>, memory: ExternalMemory) -> Result<Self> {
        let (driver, _current, size) = (context.driver, context.enter()?, memory.allocation_size);
        let mut desc = CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
            type_: CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
            // SAFETY: zeros are a value of each member of the union.
            handle: unsafe { mem::zeroed() },
            size,
            flags: if memory.dedicated { CUDA_EXTERNAL_MEMORY_DEDICATED } else { 0 },
            reserved: [0; 16],
        };
        desc.handle.fd = descriptor(&memory.handle)?;
        let (mut raw, mut address) = (ptr::null_mut(), 0);
        // SAFETY: the pointers are to locals, and the caller vouches for the description.
        unsafe { call!(driver, cuImportExternalMemory(&mut raw, &desc)) }
            .map_err(|error| bad_handle(error, &format!("{size} bytes of this card's memory")))?;
        // The descriptor is the driver's now, whatever fails later.
        mem::forget(memory.handle);
        let object = Object { raw: Handle(raw), context: context.clone() };
        let whole = CUDA_EXTERNAL_MEMORY_BUFFER_DESC { offset: 0, size, flags: 0, reserved: [0; 16] };
        // SAFETY: the object is alive, and the pointers are to locals.
        unsafe { call!(driver, cuExternalMemoryGetMappedBuffer(&mut address, raw, &whole))? };
        Ok(Self { address, object })
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: no work uses the memory any more, and the object is destroyed after this.
        self.object.context.release(|driver| unsafe { call!(driver, cuMemFree_v2(self.address)) });
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: nothing is mapped onto it.
        self.context.release(|driver| unsafe { call!(driver, cuDestroyExternalMemory(self.raw.0)) });
    }
}
