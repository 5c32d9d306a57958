//! Staging memory: reused, and under one cap for all of a device's threads.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Resource;
use crate::fence::PATIENCE;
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
    state: Mutex<State>,
    returned: Condvar,
    /// Held by whoever takes several leases.
    pub(crate) several: Mutex<()>,
    limit: u64,
}

#[derive(Default)]
struct State {
    free: Vec<Chunk>,
    /// Given back, but in use until the fence ends. Oldest first.
    busy: VecDeque<(Fence, Chunk)>,
    /// The size of all chunks, those on lease included.
    total: u64,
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
    staging: Arc<Staging>,
}

impl Staging {
    pub(crate) fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), returned: Condvar::new(), several: Mutex::new(()), limit })
    }

    pub(crate) fn limit(&self) -> u64 {
        self.limit
    }

    pub(crate) fn total(&self) -> u64 {
        self.state.lock().total
    }

    /// Leases `wanted` bytes or more, but no more than an eighth of the cap. Blocks until there is room.
    pub(crate) fn lease(self: &Arc<Self>, device: &Device, kind: StagingKind, wanted: u64) -> Result<Lease> {
        let size = wanted.clamp(MIN_LEASE, MAX_LEASE).next_power_of_two().min(1 << (self.limit / 8).ilog2());
        let mut state = self.state.lock();
        let mut polled = false;
        let chunk = loop {
            device.check_alive()?;
            state.reclaim();
            // The one used last is the likeliest to be in the cache.
            if let Some(index) =
                state.free.iter().rposition(|chunk| (chunk.kind, chunk.size()) == (kind, size))
            {
                break state.free.remove(index);
            }
            let oldest = state.busy.front().map(|(fence, _)| (fence.clone(), fence.stage()));
            if let Some((fence, _)) = oldest.as_ref().filter(|_| !mem::replace(&mut polled, true)) {
                MutexGuard::unlocked(&mut state, || fence.refresh());
            } else if state.total + size <= self.limit {
                state.total += size;
                let made = MutexGuard::unlocked(&mut state, || device.staging_resource(kind, size));
                break Chunk { kind, resource: made.inspect_err(|_| state.total -= size)? };
            } else if !state.free.is_empty() {
                let unfit = state.free.remove(0);
                state.total -= unfit.size();
                MutexGuard::unlocked(&mut state, || drop(unfit));
            } else if let Some((fence, seen)) = oldest {
                MutexGuard::unlocked(&mut state, || fence.pause(seen, PATIENCE));
            } else {
                self.returned.wait_for(&mut state, PATIENCE);
            }
        };
        Ok(Lease { chunk, last_use: None, staging: self.clone() })
    }

    /// Frees the chunks that nothing uses.
    pub(crate) fn trim(&self) {
        let mut state = self.state.lock();
        state.reclaim();
        let free = mem::take(&mut state.free);
        state.total -= free.iter().map(Chunk::size).sum::<u64>();
        drop(state);
    }
}

impl State {
    fn reclaim(&mut self) {
        self.busy.retain(|(fence, chunk)| {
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
        let mut state = self.staging.state.lock();
        match self.last_use.take() {
            Some(fence) => state.busy.push_back((fence, self.chunk.clone())),
            None => state.free.push(self.chunk.clone()),
        }
        self.staging.returned.notify_all();
    }
}
