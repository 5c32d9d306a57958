//! Ordinary memory for uploads that cannot start yet. Staging memory is only for work that can run.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::base::{Gauge, Result};

/// What an upload counts for beyond its bytes, which bounds their number.
const OVERHEAD: u64 = 1024;

/// Uninitialised memory that counts against the device's limit until it is dropped.
pub(super) struct Spilled {
    memory: Vec<u8>,
    weight: u64,
    total: Arc<Gauge>,
}

impl Spilled {
    /// Takes `len` bytes, if that keeps `total` under `limit`.
    pub(super) fn new(total: &Arc<Gauge>, len: u64, limit: u64) -> Result<Self> {
        let weight = len.saturating_add(OVERHEAD);
        ensure!(
            total.try_add(weight, limit),
            OutOfMemory,
            "{len} bytes wait for an event, beside {} others, and exceed the spill_limit ({limit})",
            total.get()
        );
        let mut spilled = Self { memory: Vec::new(), weight, total: total.clone() };
        let reserved = usize::try_from(len).ok().and_then(|len| spilled.memory.try_reserve_exact(len).ok());
        reserved
            .map(|()| spilled)
            .ok_or_else(|| error!(OutOfMemory, "the host cannot hold {len} bytes until their turn"))
    }

    pub(super) fn start(&mut self) -> NonNull<u8> {
        NonNull::from(self.memory.spare_capacity_mut()).cast()
    }
}

impl Drop for Spilled {
    fn drop(&mut self) {
        self.total.sub(self.weight);
    }
}
