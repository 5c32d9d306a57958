//! What is going on in one piece of memory, byte range by byte range.

use std::mem;
use std::ops::Range;

use smallvec::SmallVec;

use super::writes::{Watch, Writes};
use crate::Fence;
use crate::list::{Footprint, Ranges};

/// The busy ranges that are told apart. Past this number, neighbours merge.
pub(crate) const MAX_BUSY_RANGES: usize = 64;
/// Rather than cut the unwritten bytes into more pieces than this, they are cleared.
const MAX_FRESH_PIECES: usize = 16;

/// Clears are busy ranges too, and must not use up the application's.
const MAX_ENTRIES: usize = MAX_BUSY_RANGES + MAX_FRESH_PIECES;

pub(crate) type Pieces = SmallVec<[Range<u64>; 1]>;

pub(crate) struct Tracker {
    busy: SmallVec<[Busy; 1]>,
    guards: SmallVec<[(Range<u64>, bool); 1]>,
    /// Bytes that must read as zeros, and have been neither cleared nor overwritten.
    fresh: Pieces,
    /// Ranges are widened to multiples of this, since a flush writes whole atoms.
    atom: u64,
    /// Reads exclude each other too.
    exclusive: bool,
    watch: Option<Box<Watch>>,
}

/// Unfinished work on some bytes. The range may be wider than what the work touches.
struct Busy {
    range: Range<u64>,
    writes: bool,
    fence: Fence,
}

impl Tracker {
    pub(crate) fn new(fresh: Range<u64>, atom: u64) -> Self {
        let fresh = Some(fresh).into_iter().filter(|range| !range.is_empty()).collect();
        Self { busy: SmallVec::new(), guards: SmallVec::new(), fresh, atom, exclusive: false, watch: None }
    }

    /// For `size` bytes whose uses all run one at a time.
    pub(crate) fn exclusive(size: u64) -> Self {
        Self { exclusive: true, ..Self::new(0..0, size) }
    }

    /// The writes to this memory of `size` bytes since the first call.
    pub(crate) fn writes(&mut self, size: u64) -> Writes {
        self.watch.get_or_insert_with(|| Watch::new(size)).writes
    }

    /// To be called once for all work that takes a place in the order, save a clear.
    #[inline]
    pub(crate) fn count(&mut self, work: &Footprint) {
        if let Some(watch) = &mut self.watch {
            watch.note(work);
        }
    }

    fn widen(&self, range: &Range<u64>) -> Range<u64> {
        if self.atom == 1 || range.is_empty() {
            return range.clone();
        }
        range.start - range.start % self.atom..range.end.next_multiple_of(self.atom)
    }

    /// The bytes of a live mapping guard that `work` conflicts with.
    pub(crate) fn guard_against(&self, work: &Footprint) -> Option<&Range<u64>> {
        self.guards
            .iter()
            .find(|(range, writes)| work.conflicts(&self.widen(range), *writes))
            .map(|(range, _)| range)
    }

    pub(crate) fn add_guard(&mut self, range: Range<u64>, writes: bool) {
        self.guards.push((range, writes));
    }

    pub(crate) fn remove_guard(&mut self, range: &Range<u64>, writes: bool) {
        if let Some(index) = self.guards.iter().position(|guard| (&guard.0, guard.1) == (range, writes)) {
            self.guards.swap_remove(index);
        }
    }

    /// The unfinished work that `work` must come after.
    pub(crate) fn conflicts<'a>(&'a mut self, work: &'a Footprint) -> impl Iterator<Item = &'a Fence> {
        self.busy.retain(|busy| !busy.fence.has_ended());
        self.busy.iter().filter(|busy| work.conflicts(&busy.range, busy.writes)).map(|busy| &busy.fence)
    }

    pub(crate) fn unfinished(&self) -> impl Iterator<Item = &Fence> {
        self.busy.iter().map(|busy| &busy.fence).filter(|fence| !fence.has_ended())
    }

    /// Records `work`, whose `fence` ends after all of its [conflicts](Self::conflicts).
    pub(crate) fn record(&mut self, work: &Footprint, fence: &Fence) {
        self.busy.retain(|old| {
            let reread = !old.writes && work.needs.covers(&old.range) && fence.covers(&old.fence);
            !(reread || work.writes.covers(&old.range))
        });
        for range in coarsen(&work.writes) {
            self.busy.push(Busy { range: self.widen(&range), writes: true, fence: fence.clone() });
        }
        for range in coarsen(&work.needs).filter(|range| !work.writes.covers(range)) {
            self.busy.push(Busy { range: self.widen(&range), writes: self.exclusive, fence: fence.clone() });
        }
    }

    /// Records one write of a batch that nothing can hold up for long, in one range for the whole batch.
    pub(crate) fn record_gathered(&mut self, range: &Range<u64>, fence: &Fence) {
        let range = self.widen(range);
        match self.busy.iter_mut().rev().find(|busy| busy.fence.id() == fence.id()) {
            Some(busy) => busy.range = hull(&busy.range, &range),
            None => self.busy.push(Busy { range, writes: true, fence: fence.clone() }),
        }
    }

    /// Merges neighbours until few enough ranges remain. `join` makes a fence that ends after two others.
    pub(crate) fn compact(&mut self, mut join: impl FnMut(&Fence, &Fence) -> Fence) {
        while self.busy.len() > MAX_ENTRIES {
            self.busy.sort_unstable_by_key(|busy| (busy.writes, busy.range.start));
            let mut rest = mem::take(&mut self.busy).into_iter().peekable();
            while let Some(mut a) = rest.next() {
                if let Some(b) = rest.next_if(|b| b.writes == a.writes) {
                    a.range = hull(&a.range, &b.range);
                    if !a.fence.covers(&b.fence) {
                        a.fence = if b.fence.covers(&a.fence) { b.fence } else { join(&a.fence, &b.fence) };
                    }
                }
                self.busy.push(a);
            }
        }
    }

    /// Whether [`take_fresh`](Self::take_fresh) would return anything.
    #[inline]
    pub(crate) fn must_clear(&self, work: &Footprint) -> bool {
        self.meets_fresh(work) && self.fresh.iter().any(|piece| self.must_clear_piece(piece, work))
    }

    #[inline]
    fn meets_fresh(&self, work: &Footprint) -> bool {
        self.fresh.iter().any(|piece| work.conflicts(piece, true))
    }

    fn must_clear_piece(&self, piece: &Range<u64>, work: &Footprint) -> bool {
        let shatters = self.fresh.len() + work.writes.len() > MAX_FRESH_PIECES;
        work.needs.overlaps(piece) || (shatters && !work.writes.covers(piece))
    }

    /// Returns the bytes to clear before `work`, and forgets those that it overwrites. Should it fail,
    /// they are poisoned, so what they held before is never seen.
    #[inline]
    pub(crate) fn take_fresh(&mut self, work: &Footprint) -> Pieces {
        if !self.meets_fresh(work) {
            return Pieces::new();
        }
        let clear = self.take_needed_fresh(work);
        for piece in mem::take(&mut self.fresh) {
            work.writes.for_each_gap(piece, |gap| self.fresh.push(gap));
        }
        clear
    }

    /// Returns the bytes to clear before `work`, which may never come.
    pub(crate) fn take_needed_fresh(&mut self, work: &Footprint) -> Pieces {
        if !self.must_clear(work) {
            return Pieces::new();
        }
        let (clear, keep) = self.fresh.iter().cloned().partition(|piece| self.must_clear_piece(piece, work));
        self.fresh = keep;
        clear
    }

    pub(crate) fn take_all_fresh(&mut self) -> Pieces {
        mem::take(&mut self.fresh)
    }
}

/// The ranges themselves, or their hull if they are too many to tell apart.
fn coarsen(ranges: &Ranges) -> impl Iterator<Item = Range<u64>> {
    let merged = if ranges.len() > MAX_BUSY_RANGES { ranges.hull() } else { None };
    ranges.iter().take(if merged.is_some() { 0 } else { usize::MAX }).cloned().chain(merged)
}

fn hull(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fence::Hold;
    use crate::list::Use;

    fn record(tracker: &mut Tracker, range: Range<u64>, usage: Use) -> Fence {
        let fence = Fence::new(Hold::Nothing, None);
        tracker.record(&Footprint::of(range, usage), &fence);
        fence
    }

    fn conflicts(tracker: &mut Tracker, range: Range<u64>, usage: Use) -> Vec<usize> {
        tracker.conflicts(&Footprint::of(range, usage)).map(Fence::id).collect()
    }

    #[test]
    fn only_overlaps_with_a_write_conflict() {
        let mut tracker = Tracker::new(0..0, 1);
        let (write, read) =
            (record(&mut tracker, 0..10, Use::Overwrite), record(&mut tracker, 10..20, Use::Read));
        assert_eq!(conflicts(&mut tracker, 5..15, Use::Read), [write.id()]);
        assert_eq!(conflicts(&mut tracker, 5..15, Use::Overwrite), [write.id(), read.id()]);
        assert!(conflicts(&mut tracker, 20..30, Use::Modify).is_empty());
        write.end(Ok(()));
        assert!(conflicts(&mut tracker, 0..10, Use::Modify).is_empty());
    }

    #[test]
    fn bytes_of_one_atom_conflict() {
        let mut tracker = Tracker::new(0..0, 64);
        let write = record(&mut tracker, 0..10, Use::Overwrite);
        assert_eq!(conflicts(&mut tracker, 63..64, Use::Read), [write.id()]);
        assert!(conflicts(&mut tracker, 64..65, Use::Read).is_empty());
    }

    #[test]
    fn merging_bounds_the_ranges_and_loses_no_conflict() {
        let mut tracker = Tracker::new(0..0, 1);
        for index in 0..1000 {
            record(&mut tracker, index * 10..index * 10 + 5, Use::Overwrite);
            tracker.compact(|_, _| Fence::new(Hold::Nothing, None));
            assert!(tracker.busy.len() <= MAX_ENTRIES);
        }
        assert!(
            (0..1000)
                .all(|index| { !conflicts(&mut tracker, index * 10..index * 10 + 1, Use::Read).is_empty() })
        );
    }

    #[test]
    fn fresh_bytes_are_cleared_only_if_they_are_read() {
        let mut tracker = Tracker::new(0..100, 1);
        assert!(tracker.take_fresh(&Footprint::of(20..60, Use::Overwrite)).is_empty());
        assert!(!tracker.must_clear(&Footprint::of(20..60, Use::Read)));
        assert_eq!(tracker.take_fresh(&Footprint::of(0..100, Use::Read))[..], [0..20, 60..100]);
        assert!(tracker.take_all_fresh().is_empty());
    }
}
