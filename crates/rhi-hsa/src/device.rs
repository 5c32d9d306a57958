//! An open HSA device.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use rhi_core::backend::{
    AllocationRequest, HostImport, HostView, NativeAllocation, NativeDevice, NativeQueue, Profile,
    QueueRequest, Toolchain, downcast,
};
use rhi_core::{ErrorKind, HostBuffer, Result, error};

use crate::agent::Gpu;
use crate::context::Context;
use crate::sharing;
use crate::stream::HsaQueue;

pub(crate) struct HsaDevice {
    pub(crate) context: Arc<Context>,
}

impl HsaDevice {
    pub(crate) fn new(gpu: &Arc<Gpu>, is_dma_only: bool) -> Self {
        Self { context: Arc::new(Context::new(gpu, is_dma_only)) }
    }
}

// SAFETY: the allocator hands out disjoint pieces of ROCr's allocations, aligned as asked.
unsafe impl NativeDevice for HsaDevice {
    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        (profile.native_waits, profile.lacks_indirect_dispatch) = (true, true);
        profile.host_import = Some(HostImport::ordinary(HostBuffer::page_size()));
        (profile.takes_opaque_fd_as_dma_buf, profile.prefers_to_import) = (true, true);
        profile.costs = self.context.gpu.costs;
        profile
    }

    fn allocate(&self, request: &AllocationRequest) -> Result<Box<dyn NativeAllocation>> {
        self.context.check_alive()?;
        Ok(Box::new(self.context.allocator.allocate(request)?))
    }

    fn create_queue(&self, request: &QueueRequest<'_>) -> Result<Box<dyn NativeQueue>> {
        self.context.check_alive()?;
        Ok(Box::new(HsaQueue::new(&self.context, request)))
    }

    unsafe fn import_host(&self, start: NonNull<u8>, size: u64) -> Result<Box<dyn NativeAllocation>> {
        self.context.check_alive()?;
        // SAFETY: the caller vouches that these are whole pages, and that they outlive the allocation.
        Ok(Box::new(unsafe { sharing::lock(&self.context.gpu, start, size) }?))
    }

    unsafe fn import_host_part(
        &self,
        start: NonNull<u8>,
        size: u64,
        part: Range<u64>,
    ) -> Result<Box<dyn NativeAllocation>> {
        self.context.check_alive()?;
        // SAFETY: as for `import_host`.
        let mut page = unsafe { sharing::lock(&self.context.gpu, start, size) }?;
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
        // SAFETY: the caller's promise is the same.
        unsafe { self.import_host(start, size) }.map_err(|error| match error.kind() {
            ErrorKind::Driver => error!(
                Unsupported,
                "ROCr locks pages that cannot be written only where the kernel's driver has SVM; map them as \
                 private and writable, or upload them ({error})"
            ),
            _ => error,
        })
    }

    #[cfg(unix)]
    unsafe fn import(&self, memory: rhi_core::ExternalMemory) -> Result<Box<dyn NativeAllocation>> {
        self.context.check_alive()?;
        Ok(Box::new(crate::dma_buf::import(&self.context.gpu, memory)?))
    }

    fn check_peer(&self, allocation: &dyn NativeAllocation) -> Option<Result<()>> {
        downcast(allocation).ok().map(|peer| sharing::check_peer(&self.context.gpu, peer))
    }

    fn import_peer(&self, allocation: &dyn NativeAllocation) -> Result<Box<dyn NativeAllocation>> {
        self.context.check_alive()?;
        Ok(Box::new(sharing::import_peer(&self.context.gpu, downcast(allocation)?)?))
    }

    fn toolchain(&self) -> Option<&dyn Toolchain> {
        Some(self)
    }

    fn trim(&self) {
        self.context.allocator.trim();
    }
}
