//! Another driver's timeline semaphore. CUDA makes none, and only its streams can signal one.

use std::ffi::c_int;
#[cfg(unix)]
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::{mem, ptr};

use cudarc::driver::sys::{
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC, CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS,
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS, CUexternalSemaphore, CUexternalSemaphoreHandleType,
};
use rhi_core::backend::{NativeSemaphore, SemaphoreHandle};
use rhi_core::{Result, error};

use crate::context::Context;
use crate::driver::{CUstream, Handle, call};

pub(crate) struct Semaphore {
    raw: Handle<CUexternalSemaphore>,
    context: Arc<Context>,
}

impl NativeSemaphore for Semaphore {}

impl Semaphore {
    /// # Safety
    /// The handle is of a timeline semaphore on the context's card.
    pub(crate) unsafe fn import(context: &Arc<Context>, handle: SemaphoreHandle) -> Result<Self> {
        let (_current, mut raw) = (context.enter()?, ptr::null_mut());
        let mut desc = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
            type_: CUexternalSemaphoreHandleType::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
            // SAFETY: zeros are a value of each member of the union.
            handle: unsafe { mem::zeroed() },
            flags: 0,
            reserved: [0; 16],
        };
        desc.handle.fd = descriptor(&handle)?;
        // SAFETY: the pointers are to locals, and the caller vouches for the descriptor.
        unsafe { call!(context.driver, cuImportExternalSemaphore(&mut raw, &desc))? };
        // The descriptor is the driver's now.
        _ = mem::ManuallyDrop::new(handle);
        Ok(Self { raw: Handle(raw), context: context.clone() })
    }

    /// # Safety
    /// The context is current, `stream` is one of its streams, and the semaphore outlives the wait.
    pub(crate) unsafe fn wait(&self, value: u64, stream: CUstream) -> Result<()> {
        // SAFETY: zeros are null pointers and numbers. The caller vouches for the rest.
        unsafe {
            let mut wait: CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS = mem::zeroed();
            wait.params.fence.value = value;
            call!(self.context.driver, cuWaitExternalSemaphoresAsync(&self.raw.0, &wait, 1, stream))
        }
    }

    /// # Safety
    /// As for [`wait`](Self::wait).
    pub(crate) unsafe fn signal(&self, value: u64, stream: CUstream) -> Result<()> {
        // SAFETY: zeros are null pointers and numbers. The caller vouches for the rest.
        unsafe {
            let mut signal: CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS = mem::zeroed();
            signal.params.fence.value = value;
            call!(self.context.driver, cuSignalExternalSemaphoresAsync(&self.raw.0, &signal, 1, stream))
        }
    }
}

fn descriptor(handle: &SemaphoreHandle) -> Result<c_int> {
    match handle {
        #[cfg(unix)]
        SemaphoreHandle::OpaqueFd(fd) => Ok(fd.as_raw_fd()),
        other => Err(error!(Unsupported, "CUDA does not import {other:?}")),
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: core drops a semaphore once its waits and signals have ended.
        self.context.release(|driver| unsafe { call!(driver, cuDestroyExternalSemaphore(self.raw.0)) });
    }
}
