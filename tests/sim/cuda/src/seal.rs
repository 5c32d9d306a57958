//! Notices that the host changed the source of a copy before the copy ran.
//!
//! It samples the source, so it sees a reused staging buffer but may miss one stray byte in a large one.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::memory::{Allocation, Memory};
use crate::region::Region;

const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 64;

pub(crate) struct Seal {
    source: Region,
    version: u64,
    fingerprint: u64,
}

impl Seal {
    /// Seals a source that the host can write to.
    ///
    /// With `behind_wait`, the copy follows a semaphore that another driver has yet to signal. That driver may
    /// have imported registered memory, and may write it until then.
    pub(crate) fn new(memory: &mut Memory, source: Region, behind_wait: bool) -> Option<Self> {
        let allocation = memory.live.get_mut(&source.allocation?)?;
        if allocation.host.is_none() || (behind_wait && allocation.is_registered()) {
            return None;
        }
        allocation.version += 1;
        Some(Self { source, version: allocation.version, fingerprint: Self::sample(allocation, source) })
    }

    fn sample(allocation: &mut Allocation, source: Region) -> u64 {
        let (width, total) = (source.shape.width, source.shape.width * source.shape.height);
        let spread = (0..total).step_by((total / SAMPLES).max(SAMPLE_BYTES));
        let mut hasher = FxHasher::default();
        for position in spread.chain([total - width.min(SAMPLE_BYTES)]) {
            let row = source.row(position / width);
            let start = row.start + position % width;
            let sample = start..row.end.min(start + SAMPLE_BYTES);
            // SAFETY: the sample lies in a row, and the rows were checked against the live allocation.
            hasher.write(unsafe {
                std::slice::from_raw_parts(allocation.open(sample.clone(), false), sample.len())
            });
        }
        hasher.finish()
    }

    /// Describes the change, if there is one that no work on a card can have made.
    pub(crate) fn broken(&self, memory: &mut Memory) -> Option<String> {
        let allocation = memory.live.get_mut(&self.source.allocation?)?;
        let is_changed = Self::sample(allocation, self.source) != self.fingerprint;
        let mut writes = allocation.written.overlapping(self.source.span());
        (is_changed && writes.all(|(_, &version)| version < self.version)).then(|| {
            let (offset, what) = (self.source.start, allocation.describe());
            format!("the host changed the source, at offset {offset} of {what}, while the copy was pending")
        })
    }
}
