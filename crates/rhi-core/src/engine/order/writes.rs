//! Counting the writes to a piece of memory, for layers that keep copies of it.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::Footprint;

/// The writes to a buffer's memory that have taken their place in the order, whether or not they have run.
///
/// A submission, copy, upload or writable mapping is one write. Moments are on one clock for all
/// buffers, on which 0 is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Writes {
    /// How many there were.
    pub count: u64,
    /// The moment of the last.
    pub last: u64,
    /// The moment of the last that replaced every byte and read none.
    pub last_overwrite: u64,
}

/// Only memory that has been asked about has one, so that other writes never touch the clock.
pub(crate) struct WriteCounter {
    pub(crate) writes: Writes,
    size: u64,
}

impl WriteCounter {
    pub(crate) fn new(size: u64) -> Box<Self> {
        Box::new(Self { writes: Writes::default(), size })
    }

    pub(crate) fn note(&mut self, work: &Footprint) {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        if !work.writes.is_empty() {
            self.writes.count += 1;
            self.writes.last = CLOCK.fetch_add(1, Ordering::Relaxed);
            if work.reads.is_empty() && work.writes.fills(0..self.size) {
                self.writes.last_overwrite = self.writes.last;
            }
        }
    }
}
