//! Buffers that the application has dropped while work still uses them.

use std::collections::VecDeque;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::sync::{Mutex, rank};
use crate::base::{Gauge, MIN_WEIGHT, Recycled, ensure_not_interrupted, may_block};
use crate::contract::AllocationRequest;
use crate::engine::{Block, Fence, Fences, State};

/// With more than this waiting for its work to end, taking more memory from the driver waits too.
pub(crate) const MAX_DROPPED_BYTES: u64 = 256 << 20;
/// A search for a block to reuse looks at this many of the newest.
const MAX_SEARCH: usize = 64;

/// Oldest first. The list keeps a loop that allocates, submits and drops from outrunning the device, and offers the
/// memory to new buffers.
#[derive(Default)]
pub(crate) struct DroppedBuffers {
    buffers: Mutex<VecDeque<DroppedBuffer>, rank::DroppedBuffers>,
    weight: Gauge,
    /// A buffer has taken idle memory past the limit, since binding must not wait.
    is_overdrawn: AtomicBool,
}

pub(crate) struct DroppedBuffer {
    pub(crate) users: Fences,
    pub(crate) size: u64,
    pub(crate) reusable: Option<Reusable>,
}

/// A block that the next work on `stream` could use with no further wait.
pub(crate) struct Reusable {
    pub(crate) stream: u64,
    pub(crate) class: AllocationRequest,
    pub(crate) block: Weak<Block>,
}

/// A dropped buffer, as the new one that has reserved its block knows it.
pub(crate) struct Predecessor {
    pub(crate) dropped: DroppedBuffer,
    /// The block, until the new buffer is bound.
    pub(crate) reserved: Option<Recycled<Block>>,
    /// What the new buffer needs.
    pub(crate) wanted: AllocationRequest,
}

impl DroppedBuffer {
    pub(crate) fn is_idle(&self) -> bool {
        self.users.iter().all(Fence::has_ended)
    }

    pub(crate) fn stream(&self) -> Option<u64> {
        self.reusable.as_ref().map(|reusable| reusable.stream)
    }

    fn weight(&self) -> u64 {
        self.size.max(MIN_WEIGHT)
    }
}

impl DroppedBuffers {
    pub(crate) fn add(&self, buffer: DroppedBuffer) {
        let mut buffers = self.buffers.lock();
        while let Some(idle) = buffers.pop_front_if(|buffer| buffer.is_idle()) {
            self.weight.sub(idle.weight());
        }
        // With no memory for the entry, the buffer is still freed, and only the throttling misses it.
        if buffers.try_reserve(1).is_ok() {
            self.weight.add(buffer.weight());
            buffers.push_back(buffer);
        }
    }

    /// Takes the newest block that suits `request`, of `stream` or else of any.
    pub(crate) fn reserve(&self, request: &AllocationRequest, stream: Option<u64>) -> Option<Predecessor> {
        let mut buffers = (self.weight.get() > 0).then(|| self.buffers.lock())?;
        let fits = |(index, buffer): (usize, &DroppedBuffer)| {
            let Reusable { stream: its_stream, class, block } = buffer.reusable.as_ref()?;
            let fits = AllocationRequest { size: request.size, ..*class } == *request
                && (request.size..=request.size + request.size / 8).contains(&class.size)
                && stream.is_none_or(|stream| stream == *its_stream);
            Some((index, fits.then(|| block.upgrade())??))
        };
        let (index, block) = buffers.iter().enumerate().rev().take(MAX_SEARCH).find_map(fits)?;
        let dropped = buffers.remove(index)?;
        self.weight.sub(dropped.weight());
        Some(Predecessor { dropped, reserved: Some(block.into()), wanted: *request })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.weight.get() > MAX_DROPPED_BYTES
    }

    pub(crate) fn note_overdraft(&self) {
        self.is_overdrawn.fetch_or(self.is_full(), Ordering::Relaxed);
    }

    /// Does the waiting that binding a buffer has left out.
    pub(crate) fn catch_up(&self) {
        if self.is_overdrawn.load(Ordering::Relaxed) && may_block() {
            self.is_overdrawn.store(false, Ordering::Relaxed);
            self.wait_until(MAX_DROPPED_BYTES, State::External);
        }
    }

    /// Waits until at most `limit` bytes are left, for the work that has come at least as far as `least`. What is behind
    /// an event is the application's to release, so it is never waited for.
    pub(crate) fn wait_until(&self, limit: u64, least: State) {
        while self.weight.get() > limit && may_block() {
            let Some(buffer) = self.buffers.lock().pop_front() else { break };
            self.weight.sub(buffer.weight());
            // A failure stays with its fence.
            buffer
                .users
                .iter()
                .filter(|user| user.state() >= least && !user.is_gated())
                .for_each(|user| drop(user.wait()));
            if ensure_not_interrupted().is_err() {
                self.weight.add(buffer.weight());
                return self.buffers.lock().push_front(buffer);
            }
        }
    }
}
