//! Buffers in host memory.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rhi_core::backend::{AllocationRequest, HostView, NativeAllocation};
use rhi_core::{HostBuffer, Result, error};

/// Buffers that are smaller than a page get one to themselves, until those pages have this many bytes. Every backend and native API can import
/// those, while a part of a page needs `import_host_part`.
const MAX_PADDED: u64 = 16 << 20;

pub(crate) struct Allocator {
    /// The page that further small buffers are cut from, and its first unused byte. A page is freed with its last
    /// buffer, so freeing takes no lock and no memory, and no buffer keeps more than one page alive.
    open_page: Mutex<Option<(Arc<HostBuffer>, u64)>>,
    /// How many live buffers are padded to a page.
    padded: AtomicU64,
    /// The bytes of live buffers. The system promises memory that it does not have, and kills the process that
    /// touches too much of it. Counting turns the plain cases of that into an error.
    used: AtomicU64,
    total: u64,
}

pub(crate) struct CpuAllocation {
    view: HostView,
    /// Core is not told where the memory is.
    hidden: bool,
    /// `None` for imported memory.
    owned: Option<(Arc<HostBuffer>, Reservation)>,
}

/// What one buffer adds to its allocator's counts.
struct Reservation {
    size: u64,
    is_padded: bool,
    allocator: Arc<Allocator>,
}

impl Allocator {
    pub(crate) fn new(total: u64) -> Arc<Self> {
        Arc::new(Self {
            open_page: Mutex::default(),
            padded: AtomicU64::new(0),
            used: AtomicU64::new(0),
            total,
        })
    }

    pub(crate) fn allocate(
        self: &Arc<Self>,
        request: &AllocationRequest,
        hidden: bool,
    ) -> Result<CpuAllocation> {
        let (size, page, total) = (request.size, HostBuffer::page_size(), self.total);
        add_within(&self.used, size, total).map_err(|used| {
            error!(
                OutOfMemory,
                "{size} bytes, beside the device's {used} others, exceed the memory of the machine or the container ({total})"
            )
        })?;
        let is_small = size < page && request.alignment < page;
        let is_padded = is_small && !hidden && add_within(&self.padded, 1, MAX_PADDED / page).is_ok();
        let reservation = Reservation { size, is_padded, allocator: self.clone() };

        let (pages, offset, len) = if is_small && !is_padded {
            self.cut(request).map(|(page, offset)| (page, offset, size))?
        } else {
            (Arc::new(HostBuffer::new(size)?), 0, size.next_multiple_of(page))
        };
        // SAFETY: the offset lies in the pages.
        let start = unsafe { pages.as_non_null().add(offset as usize) };
        let mut view = HostView::ordinary(start, len);
        view.shares_page = len < page;
        Ok(CpuAllocation { view, hidden, owned: Some((pages, reservation)) })
    }

    /// A shared page, and the offset in it of bytes that have never been used. `request` is for less than a page.
    fn cut(&self, request: &AllocationRequest) -> Result<(Arc<HostBuffer>, u64)> {
        let mut open_page = self.open_page.lock();
        let rest = open_page.take().map(|(page, used)| (page, used.next_multiple_of(request.alignment)));
        let (page, offset) = match rest.filter(|(page, offset)| offset + request.size <= page.capacity()) {
            Some(rest) => rest,
            None => (Arc::new(HostBuffer::new(HostBuffer::page_size())?), 0),
        };
        *open_page = Some((page.clone(), offset + request.size));
        Ok((page, offset))
    }
}

/// Adds to `count` unless that would pass `limit`. Either way, returns its old value.
fn add_within(count: &AtomicU64, more: u64, limit: u64) -> Result<u64, u64> {
    let add = |count: u64| count.checked_add(more).filter(|&sum| sum <= limit);
    count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.allocator.used.fetch_sub(self.size, Ordering::Relaxed);
        self.allocator.padded.fetch_sub(self.is_padded.into(), Ordering::Relaxed);
    }
}

impl CpuAllocation {
    pub(crate) fn imported(start: NonNull<u8>) -> Self {
        Self { view: HostView::new(start), hidden: false, owned: None }
    }

    pub(crate) fn start(&self) -> NonNull<u8> {
        self.view.start
    }
}

// SAFETY: the view is of the memory that this owns, or of memory that the importer keeps alive.
unsafe impl NativeAllocation for CpuAllocation {
    fn host_view(&self) -> Option<HostView> {
        (!self.hidden).then_some(self.view)
    }

    fn device_address(&self) -> Result<u64> {
        Ok(self.start().as_ptr().expose_provenance() as u64)
    }

    fn starts_zeroed(&self) -> bool {
        self.owned.is_some()
    }
}
