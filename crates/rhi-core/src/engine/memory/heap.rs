//! Allocation, through a bounded cache of what was freed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::base::sync::{Mutex, MutexGuard, rank};
use crate::base::{FreeQueue, Gauge, MIN_WEIGHT, Recycled, driver_call};
use crate::contract::{AllocationRequest, BASE_ALIGNMENT, NativeAllocation};
use crate::engine::DroppedBuffers;

pub(crate) struct Heap {
    cache: Mutex<Cache, rank::HeapCache>,
    /// Larger allocations are not cached, and so not rounded up either.
    max_cached: u64,
    /// The bytes of all buffers and images, those that only work keeps alive included.
    pub(crate) in_use: Gauge,
    pub(crate) cached: Gauge,
    pub(crate) dropped: DroppedBuffers,
    frees: Arc<FreeQueue>,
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
    /// Its allocations, in use or free.
    count: usize,
    last_used: u64,
}

/// An allocation that goes back to its heap when dropped. A dropped buffer's work may share it with the next buffer.
pub(crate) struct Block {
    /// `None` only inside `drop`.
    native: Option<Arc<dyn NativeAllocation>>,
    pub(crate) class: AllocationRequest,
    is_labelled: AtomicBool,
    /// The size of its newest buffer.
    counted: AtomicU64,
    heap: Arc<Heap>,
}

recycle!(Block);

/// The bytes of a driver's own image, which count as in use until this is dropped.
pub(crate) struct Counted(u64, Arc<Heap>);

impl Counted {
    pub(crate) fn new(heap: &Arc<Heap>, size: u64) -> Self {
        heap.in_use.add(size);
        Self(size, heap.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.1.in_use.sub(self.0);
    }
}

impl Heap {
    pub(crate) fn new(cache_limit: u64, max_buffer_size: u64, frees: &Arc<FreeQueue>) -> Arc<Self> {
        let cache = Mutex::new(Cache { limit: cache_limit, ..Cache::default() });
        Arc::new(Self {
            cache,
            max_cached: cache_limit.min(max_buffer_size / 2),
            in_use: Gauge::default(),
            cached: Gauge::default(),
            dropped: DroppedBuffers::default(),
            frees: frees.clone(),
        })
    }

    /// The request as the cache and the driver get it. Its size may be 0.
    pub(crate) fn class_of(&self, request: AllocationRequest) -> AllocationRequest {
        let size = request.size.max(1);
        AllocationRequest { size: if request.exportable { size } else { self.round(size) }, ..request }
    }

    /// An idle block from the cache.
    pub(crate) fn take_cached(self: &Arc<Self>, class: &AllocationRequest) -> Option<Recycled<Block>> {
        let native = self.cache.lock().take(class)?;
        self.cached.sub(class.size);
        Some(self.block(native, class))
    }

    /// A block around what the driver has just allocated.
    pub(crate) fn adopt(
        self: &Arc<Self>,
        native: Box<dyn NativeAllocation>,
        class: &AllocationRequest,
    ) -> Recycled<Block> {
        if self.is_cached(class) {
            self.cache.lock().expect(class);
        }
        self.block(native.into(), class)
    }

    fn block(
        self: &Arc<Self>,
        native: Arc<dyn NativeAllocation>,
        class: &AllocationRequest,
    ) -> Recycled<Block> {
        let (is_labelled, counted) = Default::default();
        Recycled::new(Block { native: Some(native), class: *class, is_labelled, counted, heap: self.clone() })
    }

    /// Frees what is cached.
    pub(crate) fn trim(&self) {
        self.shrink_to(self.cache.lock(), 0);
        self.cache.lock().classes.retain(|_, class| class.count > 0);
    }

    /// Eight classes to each doubling, so that rounding wastes at most an eighth.
    fn round(&self, size: u64) -> u64 {
        if size > self.max_cached {
            return size;
        }
        size.next_multiple_of(((1u64 << size.ilog2()) / 8).max(BASE_ALIGNMENT))
    }

    /// Frees what is cached, and caches no more.
    pub(crate) fn close(&self) {
        self.cache.lock().limit = 0;
        self.trim();
    }

    fn is_cached(&self, class: &AllocationRequest) -> bool {
        // Whoever holds a descriptor would see the next buffer's bytes.
        class.size <= self.max_cached && !class.exportable
    }

    /// Frees allocations of the classes that were used longest ago, until the cache weighs `weight` or less.
    fn shrink_to<'a>(&'a self, mut cache: MutexGuard<'a, Cache>, weight: u64) {
        while cache.weight > weight {
            let stocked = cache.classes.iter().filter(|(_, class)| !class.free.is_empty());
            let Some((&oldest, _)) = stocked.min_by_key(|(_, class)| class.last_used) else { break };
            let native = cache.take(&oldest);
            cache.forget(&oldest);
            self.cached.sub(oldest.size);
            MutexGuard::unlocked(&mut cache, || self.frees.free(native, oldest.size));
        }
    }
}

impl Cache {
    fn take(&mut self, request: &AllocationRequest) -> Option<Arc<dyn NativeAllocation>> {
        let native = self.classes.get_mut(request)?.free.pop()?;
        self.weight -= request.size.max(MIN_WEIGHT);
        Some(native)
    }

    /// Makes room for a new allocation now, so that freeing it needs no memory.
    fn expect(&mut self, request: &AllocationRequest) {
        let class = self.classes.entry(*request).or_default();
        class.count += 1;
        let most = class.count.min((self.limit / request.size.max(MIN_WEIGHT)) as usize);
        class.free.reserve(most.saturating_sub(class.free.len()));
    }

    /// Notes that an allocation is being freed.
    fn forget(&mut self, request: &AllocationRequest) {
        self.classes.get_mut(request).into_iter().for_each(|class| class.count -= 1);
    }

    /// Keeps the allocation, or gives it back if its class alone fills the cache.
    fn put(
        &mut self,
        request: &AllocationRequest,
        native: Arc<dyn NativeAllocation>,
    ) -> Option<Arc<dyn NativeAllocation>> {
        let Some(class) =
            self.classes.get_mut(request).filter(|class| class.free.len() < class.free.capacity())
        else {
            return Some(native);
        };
        self.clock += 1;
        self.weight += request.size.max(MIN_WEIGHT);
        class.free.push(native);
        class.last_used = self.clock;
        None
    }
}

impl Block {
    pub(crate) fn native(&self) -> &Arc<dyn NativeAllocation> {
        self.native.as_ref().expect("it is only taken when this is dropped")
    }

    /// Counts and names the block as a buffer's of this size and label.
    pub(crate) fn assign(&self, size: u64, label: Option<&str>) {
        self.count(size);
        if label.is_some() || self.is_labelled.load(Ordering::Relaxed) {
            self.is_labelled.store(label.is_some(), Ordering::Relaxed);
            set_label(self.native().as_ref(), label.unwrap_or_default());
        }
    }

    pub(crate) fn count(&self, size: u64) {
        match self.counted.swap(size, Ordering::Relaxed) {
            old if old > size => self.heap.in_use.sub(old - size),
            old => self.heap.in_use.add(size - old),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (heap, class, mut native) = (&self.heap, &self.class, self.native.take());
        heap.in_use.sub(*self.counted.get_mut());
        if heap.is_cached(class) {
            let reusable = native.take_if(|native| native.is_reusable());
            reusable
                .iter()
                .filter(|_| *self.is_labelled.get_mut())
                .for_each(|native| set_label(native.as_ref(), ""));
            let mut cache = heap.cache.lock();
            native = native.or_else(|| cache.put(class, reusable?));
            match native {
                Some(_) => cache.forget(class),
                None => heap.cached.add(class.size),
            }
            let limit = cache.limit;
            heap.shrink_to(cache, limit);
        }
        if let Some(native) = native {
            heap.frees.free(native, class.size);
        }
    }
}

/// Names memory for debuggers.
pub(crate) fn set_label(native: &dyn NativeAllocation, label: &str) {
    if let Ok(_call) = driver_call() {
        native.set_label(label);
    }
}
