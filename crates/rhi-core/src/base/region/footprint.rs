//! What a piece of work reads and writes of one buffer.

use std::ops::Range;

use crate::base::{ByteSet, Region, Shape, hull};

/// The bytes of one buffer that a sequence of uses reads and writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    /// The bytes whose earlier contents it may read. Those that it first writes itself are mostly left out.
    pub(crate) reads: ByteSet,
    /// The bytes that it may change. It overwrites all of those that it does not read.
    pub(crate) writes: ByteSet,
    /// Empty until a read finds some of its bytes written and others not. Cutting the written ones out could take a
    /// step for each row, and only poison needs that precision. So from then on the uses are kept in order.
    log: Vec<(Region, Use)>,
}

/// One step's use of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Overwrite,
    Modify,
}

impl Use {
    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

impl Footprint {
    #[inline(always)]
    pub(crate) fn of(range: Range<u64>, usage: Use) -> Self {
        let only = |used: bool| ByteSet::of(if used { range.clone() } else { 0..0 });
        Self { reads: only(usage != Use::Overwrite), writes: only(usage.writes()), log: Vec::new() }
    }

    /// From the first byte that is used to the last.
    pub(crate) fn hull(&self) -> Option<Range<u64>> {
        self.reads.hull().into_iter().chain(self.writes.hull()).reduce(hull)
    }

    /// Adds a use that comes after all those added so far.
    #[inline(always)]
    pub(crate) fn add(&mut self, bytes: &impl Shape, usage: Use) {
        if usage != Use::Overwrite {
            if self.writes.covers(bytes) {
                return;
            }
            if self.writes.overlaps(bytes) && self.log.is_empty() && !self.reads.covers(bytes) {
                self.start_log();
            }
            self.reads.insert(bytes);
        }
        if usage.writes() {
            self.writes.insert(bytes);
        }
        if !self.log.is_empty() {
            self.add_to_log(bytes.as_region(), usage);
        }
    }

    #[cold]
    fn add_to_log(&mut self, region: Region, usage: Use) {
        self.log.push((region, usage));
    }

    #[cold]
    fn start_log(&mut self) {
        self.log = self.uses().collect();
    }

    /// A sequence of uses that reads exactly the same earlier contents, and writes the same bytes.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (Region, Use)> {
        let reads = self.reads.iter().map(|region| (region, Use::Read));
        let sets = reads.chain(self.writes.iter().map(|region| (region, Use::Overwrite)));
        self.log.is_empty().then_some(sets).into_iter().flatten().chain(self.log.iter().copied())
    }

    /// Whether the order matters between this work and a read or write of `bytes`.
    #[inline(always)]
    pub(crate) fn conflicts(&self, bytes: &impl Shape, writes: bool) -> bool {
        self.writes.overlaps(bytes) || (writes && self.reads.overlaps(bytes))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.writes.is_empty()
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.reads.clear();
        self.writes.clear();
        self.log.clear();
    }
}
