//! The card's memory, which is pages of the host's.

use parking_lot::Mutex;
use rhi_core::backend::{AllocationRequest, HostView, NativeAllocation};
use rhi_core::{HeapUsage, HostBuffer, Memory, Result, ensure, error};

pub(crate) const CAPACITY: u64 = 1 << 30;

/// Bytes that all devices have allocated.
static USED: Mutex<u64> = Mutex::new(0);

pub(crate) fn heap_usage() -> HeapUsage {
    let used = *USED.lock();
    HeapUsage::new(used, CAPACITY - used)
}

pub(crate) struct TinyAllocation {
    pub(crate) pages: HostBuffer,
    size: u64,
    mappable: bool,
}

impl TinyAllocation {
    pub(crate) fn new(&AllocationRequest { size, memory, .. }: &AllocationRequest) -> Result<Self> {
        let mut used = USED.lock();
        let free = CAPACITY - *used;
        ensure!(size <= free, OutOfMemory, "{size} bytes exceed the {free} that the card has free");
        let pages = HostBuffer::new(size)?;
        *used += size;
        Ok(Self { pages, size, mappable: memory != Memory::Device })
    }
}

impl Drop for TinyAllocation {
    fn drop(&mut self) {
        *USED.lock() -= self.size;
    }
}

// SAFETY: the view is of all the pages, which live until this is dropped.
unsafe impl NativeAllocation for TinyAllocation {
    fn host_view(&self) -> Option<HostView> {
        self.mappable.then(|| HostView::new(self.pages.as_non_null()))
    }

    fn device_address(&self) -> Result<u64> {
        Err(error!(Unsupported, "the tiny backend's buffers have no addresses"))
    }
}
