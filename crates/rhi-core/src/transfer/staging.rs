//! Staging memory: cached by each thread, and under one cap for all of a device's threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::base::sync::{AtomicUsize, Condvar, Mutex, MutexGuard, now, rank};
use crate::base::{Gauge, HostBuffer, MAX_SLEEP, Name, Region, Result, keep_headroom};
use crate::contract::{AllocationRequest, BASE_ALIGNMENT, HostView, Memory, NativeAllocation};
use crate::engine::{Fence, Resource, Storage, Trimmable, View, set_label};
use crate::transfer::{Area, OpenDevice};

const MIN_LEASE: u64 = 64 << 10;
pub(crate) const MAX_LEASE: u64 = 8 << 20;
/// How long a transfer that needs several leases sleeps, if it has not got them all and there is no work to wait for.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// What staging memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StagingKind {
    /// The host writes it and the device reads it.
    Upload,
    /// The device writes it and the host reads it.
    Readback,
    /// Ordinary host memory that the device has imported, and that others can import too.
    Exchange,
    /// The device's own memory, which others on its card can import by descriptor.
    Exportable,
}

/// Only work that can run takes a lease, and nobody waits for one while holding another. So waiting for room always ends.
#[derive(Default)]
pub(crate) struct StagingBudget {
    pub(super) limit: u64,
    /// The size of all chunks, those on lease included.
    pub(crate) total: Gauge,
    /// Threads that have found no room. While there are none, nobody takes the lock below.
    waiters: AtomicUsize,
    /// Counts what may have made room for them.
    changes: Mutex<u64, rank::StagingBudget>,
    changed: Condvar,
}

/// One context's chunks. Other threads come here only when the cap is reached.
pub(crate) struct ChunkCache {
    chunks: Mutex<Chunks, rank::StagingChunks>,
    budget: Arc<StagingBudget>,
}

#[derive(Default)]
struct Chunks {
    free: Vec<Chunk>,
    /// Given back at that time, but in use until the fence ends. Oldest first.
    busy: VecDeque<(Instant, Fence, Chunk)>,
}

type Chunk = (StagingKind, Arc<Resource>);

/// A chunk of staging memory. Its bytes are left over from other transfers, and are not tracked.
pub(crate) struct Lease {
    chunk: Chunk,
    /// The chunk is not leased again until this has ended.
    pub(super) last_use: Option<Fence>,
    cache: Arc<ChunkCache>,
}

impl StagingBudget {
    pub(super) fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, ..Self::default() })
    }

    fn release(&self, size: u64) {
        self.total.sub(size);
        self.notify();
    }

    /// Has the threads that wait for room look again.
    pub(super) fn notify(&self) {
        if self.waiters.load(Ordering::SeqCst) > 0 {
            *self.changes.lock() += 1;
            self.changed.notify_all();
        }
    }
}

impl OpenDevice {
    /// Leases `wanted` bytes or more, but no more than an eighth of the cap. Blocks until there is room.
    pub(crate) fn lease(&self, kind: StagingKind, wanted: u64) -> Result<Lease> {
        if let Some(lease) = self.try_lease(kind, wanted, true)? {
            return Ok(lease);
        }
        let budget = &self.staging;
        budget.waiters.fetch_add(1, Ordering::SeqCst);
        let found = loop {
            let seen = *budget.changes.lock();
            match self.try_lease(kind, wanted, true).transpose() {
                Some(found) => break found,
                None => self.await_room(Some(seen)),
            }
        };
        budget.waiters.fetch_sub(1, Ordering::SeqCst);
        found
    }

    /// Waits until some staging memory may have come free. A caller that has found none at all gives the count of
    /// changes from before it looked. One that needs more than there was sleeps for a moment instead.
    fn await_room(&self, seen: Option<u64>) {
        let (budget, contexts) = (&self.staging, self.contexts.all());
        contexts.iter().for_each(|context| context.batcher.flush());
        let caches = || contexts.iter().map(|context| &context.chunks);
        if let Some((_, fence)) = caches().filter_map(|cache| cache.oldest_busy()).min_by_key(|busy| busy.0) {
            fence.pause_unless(fence.state(), MAX_SLEEP, || self.check_alive().is_err());
        } else if seen.is_none() || caches().all(|cache| cache.chunks.lock().free.is_empty()) {
            let mut changes = budget.changes.lock();
            if seen.is_none_or(|seen| *changes == seen) {
                budget.changed.wait_for(&mut changes, seen.map_or(RETRY_INTERVAL, |_| MAX_SLEEP));
            }
        }
    }

    /// As [`lease`](Self::lease), but `None` if all memory under the cap is in use. Unless it `may_allocate`, it only
    /// takes a chunk that is there.
    fn try_lease(&self, kind: StagingKind, wanted: u64, may_allocate: bool) -> Result<Option<Lease>> {
        self.check_alive()?;
        let size =
            wanted.clamp(MIN_LEASE, MAX_LEASE).next_power_of_two().min(1 << (self.staging.limit / 8).ilog2());
        let cache = self.context().chunks.clone();
        let mut found = cache.take(kind, size).or_else(|| {
            cache.oldest_busy()?.1.refresh();
            cache.take(kind, size)
        });
        while found.is_none() {
            if may_allocate && self.staging.total.try_add(size, self.staging.limit) {
                found = Some((
                    kind,
                    self.staging_resource(kind, size).inspect_err(|_| self.staging.release(size))?,
                ));
                break;
            }
            let contexts = self.contexts.all();
            found = contexts.iter().find_map(|context| context.chunks.take(kind, size));
            if found.is_none() && !(may_allocate && contexts.iter().any(|context| context.chunks.evict())) {
                break;
            }
        }
        Ok(found.map(|chunk| Lease { chunk, last_use: None, cache }))
    }

    fn staging_resource(&self, kind: StagingKind, size: u64) -> Result<Arc<Resource>> {
        let (name, scheduler) = (Name::new("buffer", Some("staging")), &self.scheduler);
        let memory = match kind {
            StagingKind::Upload => Memory::Upload,
            StagingKind::Readback => Memory::Readback,
            StagingKind::Exportable => Memory::Device,
            StagingKind::Exchange => {
                let pages = scheduler.with_room_for_work(|| HostBuffer::new(size))?;
                let view = HostView::ordinary(pages.as_non_null(), pages.capacity());
                // SAFETY: the storage owns the pages that `view` is of.
                return unsafe { self.import_host(&Storage::of_host(scheduler, size, pages), &view, name) };
            }
        };
        let exportable = kind == StagingKind::Exportable;
        let request = AllocationRequest { size, memory, alignment: BASE_ALIGNMENT, exportable };
        let native: Arc<dyn NativeAllocation> = scheduler
            .with_room_for_work(|| scheduler.native.allocate(&request).and_then(keep_headroom))?
            .into();
        set_label(native.as_ref(), "staging");
        let view = View { native: native.clone(), host: native.host_view().filter(|_| !exportable) };
        Ok(Resource::new(Some(view), Storage::of_host(scheduler, size, native), name, scheduler))
    }
}

/// Leases from each of `wanted`, in that order. It holds none while it waits, so that two callers cannot deadlock.
/// Unless it `may_wait`, it calls no driver either, and returns `None` instead.
pub(super) fn lease_all(
    wanted: &[(&OpenDevice, StagingKind)],
    bytes: u64,
    may_wait: bool,
) -> Result<Option<Leases>> {
    loop {
        let leases =
            wanted.iter().map_while(|&(device, kind)| device.try_lease(kind, bytes, may_wait).transpose());
        let leases: Leases = leases.collect::<Result<_>>()?;
        let Some((short, _)) = wanted.get(leases.len()) else { return Ok(Some(leases)) };
        drop(leases);
        if !may_wait {
            return Ok(None);
        }
        short.await_room(None);
    }
}

pub(super) type Leases = SmallVec<[Lease; 2]>;

impl ChunkCache {
    pub(super) fn new(budget: &Arc<StagingBudget>) -> Arc<Self> {
        Arc::new(Self { chunks: Mutex::default(), budget: budget.clone() })
    }

    /// Locks the lists, and frees the chunks whose work has ended.
    fn lock(&self) -> MutexGuard<'_, Chunks> {
        let mut chunks = self.chunks.lock();
        let Chunks { free, busy } = &mut *chunks;
        busy.retain(|(_, fence, chunk)| {
            let has_ended = fence.has_ended();
            free.extend(has_ended.then(|| chunk.clone()));
            !has_ended
        });
        chunks
    }

    fn take(&self, kind: StagingKind, size: u64) -> Option<Chunk> {
        let free = &mut self.lock().free;
        // The one used last is the likeliest to be in the processor's cache.
        free.iter()
            .rposition(|chunk| (chunk.0, chunk.1.storage.size) == (kind, size))
            .map(|index| free.remove(index))
    }

    fn oldest_busy(&self) -> Option<(Instant, Fence)> {
        self.chunks.lock().busy.front().map(|(since, fence, _)| (*since, fence.clone()))
    }

    /// Frees the chunk that has been idle for longest, if there is one.
    fn evict(&self) -> bool {
        let mut chunks = self.lock();
        let chunk = (!chunks.free.is_empty()).then(|| chunks.free.remove(0));
        drop(chunks);
        chunk.map(|chunk| chunk.1.storage.size).map(|size| self.budget.release(size)).is_some()
    }
}

impl Trimmable for ChunkCache {
    fn trim(&self) {
        while self.evict() {}
    }
}

impl Lease {
    /// All of the chunk.
    pub(super) fn area(&self) -> Area {
        Area { resource: self.chunk.1.clone(), region: Region::linear(0..self.chunk.1.storage.size) }
    }

    pub(super) fn resource(&self) -> &Arc<Resource> {
        &self.chunk.1
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut chunks = self.cache.chunks.lock();
        match self.last_use.take() {
            Some(fence) => chunks.busy.push_back((now(), fence, self.chunk.clone())),
            None => chunks.free.push(self.chunk.clone()),
        }
        drop(chunks);
        self.cache.budget.notify();
    }
}
