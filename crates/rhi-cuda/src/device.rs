//! An open CUDA device.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{
    AllocationRequest, Costs, HostImport, HostView, NativeAllocation, NativeDevice, NativeQueue,
    NativeSemaphore, Profile, QueueRequest, SemaphoreHandle, Toolchain, downcast,
};
use rhi_core::{Access, AdapterKind, ExternalMemory, HostBuffer, Result};

use crate::context::Context;
use crate::event::Clock;
use crate::external::{self, Semaphore};
use crate::memory::Allocator;
use crate::stream::{CudaQueue, RawStream};
use crate::transfer::TransferKernels;
use crate::{registration, sharing};

pub(crate) struct CudaDevice {
    pub(crate) allocator: Allocator,
    pub(crate) clock: Arc<Clock>,
    pub(crate) transfer_kernels: Option<Arc<TransferKernels>>,
    pub(crate) context: Arc<Context>,
}

impl CudaDevice {
    pub(crate) fn new(context: Arc<Context>, is_dma_only: bool) -> Self {
        let transfer_kernels = if is_dma_only { None } else { TransferKernels::load(&context) };
        Self { allocator: Allocator::new(&context), clock: Arc::default(), transfer_kernels, context }
    }
}

// SAFETY: the allocator hands out disjoint pieces of the driver's allocations, aligned as asked.
unsafe impl NativeDevice for CudaDevice {
    fn profile(&self) -> Profile {
        let (info, mut profile) = (&self.context.card.info, Profile::default());
        (profile.native_waits, profile.prefers_to_import) = (true, true);
        profile.lacks_indirect_dispatch = true;
        profile.imports_semaphores = self.context.card.imports_semaphores;
        profile.host_import = info.features.pinning.then(|| HostImport::ordinary(HostBuffer::page_size()));
        profile.costs =
            if info.kind == AdapterKind::Integrated { Costs::INTEGRATED } else { Costs::DISCRETE };
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(self.allocator.allocate(request)?))
    }

    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        Ok(Box::new(CudaQueue::new(RawStream::new(&self.context, request.priority)?, self)))
    }

    unsafe fn import_host(&self, start: NonNull<u8>, size: u64) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller vouches that these are whole pages, and that they outlive the allocation.
        Ok(Box::new(unsafe { registration::register(&self.context, start, size, Access::ReadWrite) }?))
    }

    unsafe fn import_host_part(
        &self,
        start: NonNull<u8>,
        size: u64,
        part: Range<u64>,
    ) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: as for `import_host`.
        let mut page = unsafe { registration::register(&self.context, start, size, Access::ReadWrite) }?;
        page.address += part.start;
        // SAFETY: the part lies in the page.
        page.view = Some(HostView::new(unsafe { start.add(part.start as usize) }));
        Ok(Box::new(page))
    }

    unsafe fn import_host_read_only(
        &self,
        start: NonNull<u8>,
        size: u64,
    ) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: as for `import_host`.
        Ok(Box::new(unsafe { registration::register(&self.context, start, size, Access::Read) }?))
    }

    fn check_peer(&self, allocation: &dyn NativeAllocation) -> Option<Result<()>> {
        downcast(allocation).ok().map(|peer| sharing::check_peer(&self.context, peer))
    }

    fn import_peer(&self, allocation: &dyn NativeAllocation) -> Result<Box<dyn NativeAllocation>> {
        Ok(Box::new(sharing::import_peer(&self.context, downcast(allocation)?)?))
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(self)
    }

    unsafe fn import(&self, memory: ExternalMemory) -> Result<Box<dyn NativeAllocation>> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { external::import(&self.context, memory) }?))
    }

    unsafe fn import_semaphore(&self, handle: SemaphoreHandle) -> Result<Box<dyn NativeSemaphore>> {
        // SAFETY: the caller's promise is passed on.
        Ok(Box::new(unsafe { Semaphore::import(&self.context, handle) }?))
    }

    fn trim(&self) {
        self.allocator.trim();
        self.transfer_kernels.iter().for_each(|kernels| kernels.trim());
    }
}
