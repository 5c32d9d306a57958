//! An open CPU device.

use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{
    AllocationRequest, Costs, HostImport, NativeAllocation, NativeDevice, NativeQueue, Options, Profile,
    QueueRequest, Toolchain,
};
use rhi_core::{Memory, Result};

use crate::execute::Executor;
use crate::memory::{Budget, CpuAllocation};
use crate::stream::CpuQueue;

pub(crate) struct CpuDevice {
    pub(crate) executor: Arc<Executor>,
    budget: Arc<Budget>,
    staged: bool,
}

impl CpuDevice {
    pub(crate) fn new(options: &Options, total_memory: u64) -> Self {
        let executor = Arc::new(Executor::new(options.has("jitter")));
        Self { executor, budget: Budget::new(total_memory), staged: options.has("staged") }
    }
}

// SAFETY: each allocation is a `HostBuffer` of its own, and no request asks for more than a page's alignment.
unsafe impl NativeDevice for CpuDevice {
    fn profile(&self) -> Profile {
        // A stream's thread could wait for another's, but parking costs no more and holds no thread.
        let mut profile = Profile::default();
        profile.host_import = Some(HostImport::anything());
        profile.costs = Costs::HOST;
        // Large copies use several threads.
        profile.costs.local_bandwidth *= 1.4;
        profile.costs.host_bandwidth *= 1.4;
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        let hidden = self.staged && request.memory == Memory::Device;
        Ok(Box::new(CpuAllocation::new(request.size, hidden, &self.budget)?))
    }

    fn create_queue(&self, _: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        Ok(Box::new(CpuQueue::new(self.executor.clone())?))
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(self)
    }

    unsafe fn import_host(&self, start: NonNull<u8>, _: u64) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(CpuAllocation::imported(start)))
    }
}
