//! Allocation, through a bounded cache of what was freed.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Reserve;
use crate::Result;
use crate::backend::{AllocationRequest, NativeAllocation};

/// What a cached allocation counts for at the least, which bounds their number.
const MIN_WEIGHT: u64 = 4096;

pub(crate) struct Heap {
    cache: Mutex<Cache>,
    /// Larger allocations are not cached, and so not rounded up either.
    max_cached: u64,
    in_use: AtomicU64,
}

#[derive(Default)]
struct Cache {
    classes: FxHashMap<AllocationRequest, Class>,
    weight: u64,
    limit: u64,
    clock: u64,
}

#[derive(Default)]
struct Class {
    free: Vec<Arc<dyn NativeAllocation>>,
    last_used: u64,
}

/// An allocation that goes back to its heap when dropped.
pub(crate) struct Block {
    pub(crate) native: Arc<dyn NativeAllocation>,
    /// It holds no earlier buffer's bytes.
    pub(crate) zeroed: bool,
    labelled: bool,
    size: u64,
    class: AllocationRequest,
    heap: Arc<Heap>,
}

/// Bytes that count as in use until this is dropped.
pub(crate) struct Counted {
    size: u64,
    heap: Arc<Heap>,
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.heap.in_use.fetch_sub(self.size, Ordering::Relaxed);
    }
}

impl Heap {
    pub(crate) fn new(cache_limit: u64, max_buffer_size: u64) -> Arc<Self> {
        let cache = Mutex::new(Cache { limit: cache_limit, ..Cache::default() });
        Arc::new(Self {
            cache,
            max_cached: (cache_limit / 4).min(max_buffer_size / 2),
            in_use: AtomicU64::new(0),
        })
    }

    /// Takes a block from the cache, or else from `allocate`. Its size may be 0.
    pub(crate) fn take(
        self: &Arc<Self>,
        request: AllocationRequest,
        label: Option<&str>,
        allocate: impl FnOnce(&AllocationRequest) -> Result<Box<dyn NativeAllocation>>,
    ) -> Result<Block> {
        let size = if request.exportable { request.size.max(1) } else { self.round(request.size.max(1)) };
        let class = AllocationRequest { size, ..request };
        let cached = self.cache.lock().take(&class);
        let (zeroed, native) = match cached {
            Some(native) => (false, native),
            None => allocate(&class).map(|native| (native.starts_zeroed(), native.into()))?,
        };
        if let Some(label) = label {
            native.set_label(label);
        }
        self.in_use.fetch_add(request.size, Ordering::Relaxed);
        Ok(Block { native, zeroed, labelled: label.is_some(), size: request.size, class, heap: self.clone() })
    }

    /// Eight classes to each doubling, so that rounding wastes at most an eighth.
    fn round(&self, size: u64) -> u64 {
        if size > self.max_cached {
            return size;
        }
        size.next_multiple_of(((1u64 << size.ilog2()) / 8).max(super::BASE_ALIGNMENT))
    }

    /// Counts `size` bytes that did not come from here as in use.
    pub(crate) fn count(self: &Arc<Self>, size: u64) -> Counted {
        self.in_use.fetch_add(size, Ordering::Relaxed);
        Counted { size, heap: self.clone() }
    }

    pub(crate) fn in_use(&self) -> u64 {
        self.in_use.load(Ordering::Relaxed)
    }

    pub(crate) fn cached(&self) -> u64 {
        self.cache.lock().classes.iter().map(|(request, class)| request.size * class.free.len() as u64).sum()
    }

    /// Frees what is cached, and caches no more.
    pub(crate) fn close(&self) {
        self.cache.lock().limit = 0;
        self.trim();
    }
}

impl Reserve for Heap {
    fn trim(&self) {
        let mut cache = self.cache.lock();
        let classes = mem::take(&mut cache.classes);
        cache.weight = 0;
        drop(cache);
        drop(classes);
    }
}

impl Cache {
    fn take(&mut self, request: &AllocationRequest) -> Option<Arc<dyn NativeAllocation>> {
        let native = self.classes.get_mut(request)?.free.pop()?;
        self.weight -= request.size.max(MIN_WEIGHT);
        Some(native)
    }

    /// Returns what had to go to make room, from the classes that were used longest ago.
    fn put(
        &mut self,
        request: AllocationRequest,
        native: Arc<dyn NativeAllocation>,
    ) -> Vec<Arc<dyn NativeAllocation>> {
        self.clock += 1;
        self.weight += request.size.max(MIN_WEIGHT);
        let class = self.classes.entry(request).or_default();
        class.free.push(native);
        class.last_used = self.clock;
        let mut evicted = Vec::new();
        while self.weight > self.limit {
            let stocked = self.classes.iter().filter(|(_, class)| !class.free.is_empty());
            let Some((&oldest, _)) = stocked.min_by_key(|(_, class)| class.last_used) else {
                break;
            };
            evicted.extend(self.take(&oldest));
        }
        evicted
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.heap.in_use.fetch_sub(self.size, Ordering::Relaxed);
        // Whoever holds a descriptor would see the next buffer's bytes.
        if self.class.size <= self.heap.max_cached && !self.class.exportable && self.native.is_reusable() {
            if self.labelled {
                self.native.set_label("");
            }
            let evicted = self.heap.cache.lock().put(self.class, self.native.clone());
            drop(evicted);
        }
    }
}
