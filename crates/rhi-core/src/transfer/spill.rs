//! Ordinary memory for uploads that cannot start yet. Staging memory is only for work that can run.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Result, error};

/// What an upload counts for beyond its bytes, which bounds their number.
const OVERHEAD: u64 = 1024;

pub(crate) struct Spill {
    used: AtomicU64,
    limit: u64,
}

/// Uninitialised memory that counts against the limit until it is dropped.
pub(super) struct Spilled {
    memory: Vec<u8>,
    weight: u64,
    spill: Arc<Spill>,
}

impl Spill {
    pub(crate) fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { used: AtomicU64::new(0), limit })
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Takes `len` bytes, if that keeps the total under both the limit and `ceiling`.
    pub(super) fn take(self: &Arc<Self>, len: u64, ceiling: u64) -> Result<Spilled> {
        let (weight, limit) = (len.saturating_add(OVERHEAD), self.limit);
        let grow = |used: u64| used.checked_add(weight).filter(|&total| total <= limit.min(ceiling));
        self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).map_err(|used| {
            error!(
                OutOfMemory,
                "{len} bytes wait for an event, beside {used} others, and exceed the spill_limit ({limit})"
            )
        })?;
        let mut spilled = Spilled { memory: Vec::new(), weight, spill: self.clone() };
        let reserved = usize::try_from(len).ok().and_then(|len| spilled.memory.try_reserve_exact(len).ok());
        reserved
            .map(|()| spilled)
            .ok_or_else(|| error!(OutOfMemory, "the host cannot hold {len} bytes until their turn"))
    }
}

impl Spilled {
    pub(super) fn start(&mut self) -> NonNull<u8> {
        NonNull::from(self.memory.spare_capacity_mut()).cast()
    }
}

impl Drop for Spilled {
    fn drop(&mut self) {
        self.spill.used.fetch_sub(self.weight, Ordering::Relaxed);
    }
}
