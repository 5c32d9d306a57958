//! Staging memory: reused by each thread, and under one cap for all of a device's threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use super::{Reserve, Resource};
use crate::fence::PATIENCE;
use crate::sync::{AtomicU64, AtomicUsize, Condvar, Mutex, now};
use crate::{Device, Fence, Result};

const MIN_LEASE: u64 = 64 << 10;
const MAX_LEASE: u64 = 8 << 20;

/// What staging memory is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StagingKind {
    /// The host writes it and the device reads it.
    Upload,
    /// The device writes it and the host reads it.
    Readback,
    /// Ordinary host memory that the device has imported, and that others can import too.
    Exchange,
    /// The device's own memory, which others on its card can import by descriptor.
    Exportable,
}

/// Only work that can run takes a lease, and nobody waits for one while holding another of the same
/// device, save the one holder of `several`. So waiting for room always ends.
pub(crate) struct Staging {
    room: Arc<Room>,
    /// Held by whoever takes several leases.
    pub(crate) several: Mutex<()>,
}

#[derive(Default)]
struct Room {
    limit: u64,
    /// The size of all chunks, those on lease included.
    total: AtomicU64,
    /// Threads that have found no room. While there are none, nobody takes the lock below.
    short: AtomicUsize,
    /// Counts what may have made room for them.
    changes: Mutex<u64>,
    changed: Condvar,
}

/// One context's chunks. Other threads come here only when the cap is reached.
pub(crate) struct Shelf {
    stock: Mutex<Stock>,
    room: Arc<Room>,
}

#[derive(Default)]
struct Stock {
    free: Vec<Chunk>,
    /// Given back at that time, but in use until the fence ends. Oldest first.
    busy: VecDeque<(Instant, Fence, Chunk)>,
}

#[derive(Clone)]
struct Chunk {
    kind: StagingKind,
    resource: Arc<Resource>,
}

/// A chunk of staging memory. Its bytes are left over from other transfers, and are not tracked.
pub(crate) struct Lease {
    chunk: Chunk,
    last_use: Option<Fence>,
    shelf: Arc<Shelf>,
}

impl Staging {
    pub(crate) fn new(limit: u64) -> Self {
        Self { room: Arc::new(Room { limit, ..Room::default() }), several: Mutex::new(()) }
    }

    pub(crate) fn shelf(&self) -> Arc<Shelf> {
        Arc::new(Shelf { stock: Mutex::default(), room: self.room.clone() })
    }

    pub(crate) fn limit(&self) -> u64 {
        self.room.limit
    }

    pub(crate) fn total(&self) -> u64 {
        self.room.total.load(Relaxed)
    }

    /// Has the threads that wait for room look again.
    pub(crate) fn stir(&self) {
        self.room.stir();
    }

    /// Leases `wanted` bytes or more, but no more than an eighth of the cap. Blocks until there is room.
    pub(crate) fn lease(&self, device: &Device, kind: StagingKind, wanted: u64) -> Result<Lease> {
        device.check_alive()?;
        let size =
            wanted.clamp(MIN_LEASE, MAX_LEASE).next_power_of_two().min(1 << (self.limit() / 8).ilog2());
        let shelf = device.context().shelf.clone();
        let at_hand = shelf.take(kind, size).or_else(|| {
            shelf.oldest_busy()?.1.refresh();
            shelf.take(kind, size)
        });
        let chunk = match at_hand {
            Some(chunk) => chunk,
            None => {
                self.room.make(device, kind, size).unwrap_or_else(|| self.wait_for(device, kind, size))?
            }
        };
        Ok(Lease { chunk, last_use: None, shelf })
    }

    /// Gets a chunk at the cap, from any thread's.
    fn wait_for(&self, device: &Device, kind: StagingKind, size: u64) -> Result<Chunk> {
        let room = &self.room;
        room.short.fetch_add(1, SeqCst);
        let found = loop {
            let (seen, contexts) = (*room.changes.lock(), device.0.contexts.all());
            let shelves = || contexts.iter().map(|context| &context.shelf);
            if let Err(lost) = device.check_alive() {
                break Err(lost);
            }
            let taken = shelves().find_map(|shelf| shelf.take(kind, size).map(Ok));
            if let Some(found) = taken.or_else(|| room.make(device, kind, size)) {
                break found;
            }
            if shelves().any(|shelf| shelf.evict()) {
                continue;
            }
            contexts.iter().for_each(|context| context.gather.flush());
            if let Some((_, fence)) =
                shelves().filter_map(|shelf| shelf.oldest_busy()).min_by_key(|busy| busy.0)
            {
                fence.pause_unless(fence.stage(), PATIENCE, || device.check_alive().is_err());
            } else if shelves().all(|shelf| shelf.stock.lock().free.is_empty()) {
                let mut changes = room.changes.lock();
                if *changes == seen {
                    room.changed.wait_for(&mut changes, PATIENCE);
                }
            }
        };
        room.short.fetch_sub(1, SeqCst);
        found
    }
}

impl Room {
    /// `None` if a new chunk would exceed the cap.
    fn make(&self, device: &Device, kind: StagingKind, size: u64) -> Option<Result<Chunk>> {
        let grow = |total: u64| total.checked_add(size).filter(|&total| total <= self.limit);
        self.total.fetch_update(SeqCst, SeqCst, grow).ok()?;
        let made = device.staging_resource(kind, size).inspect_err(|_| self.release(size));
        Some(made.map(|resource| Chunk { kind, resource }))
    }

    fn release(&self, size: u64) {
        self.total.fetch_sub(size, SeqCst);
        self.stir();
    }

    fn stir(&self) {
        if self.short.load(SeqCst) > 0 {
            *self.changes.lock() += 1;
            self.changed.notify_all();
        }
    }
}

impl Shelf {
    fn take(&self, kind: StagingKind, size: u64) -> Option<Chunk> {
        let mut stock = self.stock.lock();
        stock.reclaim();
        // The one used last is the likeliest to be in the cache.
        let index = stock.free.iter().rposition(|chunk| (chunk.kind, chunk.size()) == (kind, size))?;
        Some(stock.free.remove(index))
    }

    fn oldest_busy(&self) -> Option<(Instant, Fence)> {
        self.stock.lock().busy.front().map(|(since, fence, _)| (*since, fence.clone()))
    }

    /// Frees the chunk that has been idle for longest, if there is one.
    fn evict(&self) -> bool {
        let mut stock = self.stock.lock();
        stock.reclaim();
        let chunk = (!stock.free.is_empty()).then(|| stock.free.remove(0));
        drop(stock);
        chunk.map(|chunk| chunk.size()).map(|size| self.room.release(size)).is_some()
    }
}

impl Reserve for Shelf {
    fn trim(&self) {
        while self.evict() {}
    }
}

impl Stock {
    fn reclaim(&mut self) {
        self.busy.retain(|(_, fence, chunk)| {
            let ended = fence.has_ended();
            if ended {
                self.free.push(chunk.clone());
            }
            !ended
        });
    }
}

impl Chunk {
    fn size(&self) -> u64 {
        self.resource.storage.size
    }
}

impl Lease {
    pub(crate) fn resource(&self) -> &Arc<Resource> {
        &self.chunk.resource
    }

    pub(crate) fn size(&self) -> u64 {
        self.chunk.size()
    }

    /// Keeps the chunk from being leased again until `fence`, which covers all earlier uses, has ended.
    pub(crate) fn used_until(&mut self, fence: &Fence) {
        self.last_use = Some(fence.clone());
    }

    /// Lets the chunk be leased again at once, since all of its uses have ended.
    pub(crate) fn set_idle(&mut self) {
        self.last_use = None;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut stock = self.shelf.stock.lock();
        match self.last_use.take() {
            Some(fence) => stock.busy.push_back((now(), fence, self.chunk.clone())),
            None => stock.free.push(self.chunk.clone()),
        }
        drop(stock);
        self.shelf.room.stir();
    }
}
