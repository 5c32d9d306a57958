//! An open CPU device.

use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{
    AllocationRequest, Costs, HostImport, NativeAllocation, NativeDevice, NativeQueue, Options, Profile,
    QueueRequest, Toolchain,
};
use rhi_core::{Memory, Result};

use crate::execute::Executor;
use crate::memory::{Allocator, CpuAllocation};
use crate::stream::CpuQueue;
use crate::workers::Workers;

/// The most that `+threadsN` takes.
const MAX_THREADS: usize = 4096;

pub(crate) struct CpuDevice {
    pub(crate) executor: Arc<Executor>,
    workers: Arc<Workers>,
    allocator: Arc<Allocator>,
    staged: bool,
    /// The most invocations of a WGSL kernel that run side by side.
    pub(crate) max_lanes: u32,
}

impl CpuDevice {
    pub(crate) fn new(options: &Options, total_memory: u64) -> Result<Self> {
        let threads = options.number("threadsN", 1..=MAX_THREADS)?.unwrap_or_else(rhi_core::backend::cores);
        let executor = Arc::new(Executor::new(options.has("jitter"), threads));
        let workers = Arc::new(Workers::new(executor.clone()));
        let cap = [("simd128", 4), ("simd256", 8)].into_iter().find(|(name, _)| options.has(name));
        let (staged, max_lanes) = (options.has("staged"), cap.map_or(u32::MAX, |(_, lanes)| lanes));
        Ok(Self { executor, workers, allocator: Allocator::new(total_memory), staged, max_lanes })
    }
}

// SAFETY: the allocator hands out disjoint memory, and no request asks for more than a page's alignment.
unsafe impl NativeDevice for CpuDevice {
    fn profile(&self) -> Profile {
        // A worker could wait for another queue, but parking costs no more and holds no thread.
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
        Ok(Box::new(self.allocator.allocate(request, hidden)?))
    }

    fn create_queue(&self, _: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        Ok(Box::new(CpuQueue::new(&self.workers)?))
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(self)
    }

    unsafe fn import_host(&self, start: NonNull<u8>, _: u64) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(CpuAllocation::imported(start)))
    }
}
