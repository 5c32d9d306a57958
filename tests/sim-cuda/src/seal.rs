//! Notices that the host changed the source of a copy before the copy ran.
//!
//! It samples the source, so it sees a reused staging buffer but may miss one stray byte in a large one.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::memory::Memory;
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
    pub(crate) fn new(memory: &mut Memory, source: Region) -> Option<Self> {
        let allocation = memory.live.get_mut(&source.allocation?).filter(|found| found.host.is_some())?;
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
        Some(Self { source, version: allocation.version, fingerprint: hasher.finish() })
    }

    /// Describes the change, if there is one that no work on a card can have made.
    pub(crate) fn broken(&self, memory: &mut Memory) -> Option<String> {
        let now = Self::new(memory, self.source)?;
        let allocation = memory.live.get(&self.source.allocation?)?;
        (now.version == self.version && now.fingerprint != self.fingerprint).then(|| {
            let (offset, what) = (self.source.start, allocation.describe());
            format!("the host changed the source, at offset {offset} of {what}, while the copy was pending")
        })
    }
}
