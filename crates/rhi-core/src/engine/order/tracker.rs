//! The unfinished work, the mapping guards and the unwritten bytes of one piece of memory.

use std::mem;
use std::ops::Range;
use std::sync::Weak;

use smallvec::SmallVec;

use crate::base::{ByteSet, Footprint, Region, Shape, hull};
use crate::contract::MAX_BUSY_RANGES;
use crate::engine::{Fence, Fences, Guards, Predecessor, TableTracker, WriteCounter, Writes};

/// Rather than cut the unwritten bytes into more pieces than this, they are cleared.
const MAX_FRESH_PIECES: usize = 16;
/// Clears are busy ranges too, and must not use up the application's.
const MAX_ENTRIES: usize = MAX_BUSY_RANGES + MAX_FRESH_PIECES;

pub(crate) type Pieces = SmallVec<[Range<u64>; 1]>;

pub(crate) struct Tracker {
    busy: SmallVec<[Busy; 1]>,
    pub(crate) guards: Guards,
    /// Bytes that must read as zeros, and have been neither cleared nor overwritten.
    fresh: Pieces,
    /// Bytes in one aligned unit of this size conflict, since a flush writes whole atoms.
    pub(super) atom: u64,
    /// Reads exclude each other too.
    pub(super) exclusive: bool,
    /// Only a backend's own image has this.
    pub(super) image: Option<Box<TrackedImage>>,
    pub(super) counter: Option<Box<WriteCounter>>,
    /// The dropped buffer whose memory this one has reserved, or has had to take while its work still ran.
    pub(crate) predecessor: Option<Box<Predecessor>>,
}

/// What a tracker knows of a backend's own image. Its fresh bytes are whole layers, which are cleared as one.
#[derive(Default)]
pub(super) struct TrackedImage {
    /// The image tables that have it in a slot.
    pub(super) tables: Vec<Weak<TableTracker>>,
}

/// Unfinished work on a range or a box, which may be wider than what the work touches.
struct Busy {
    region: Region,
    writes: bool,
    /// The application has no fence for it: it is a clear or a batch of small uploads.
    is_internal: bool,
    fence: Fence,
}

impl Tracker {
    #[inline]
    pub(crate) fn new(fresh: Range<u64>, atom: u64) -> Self {
        let fresh = if fresh.is_empty() { Pieces::new() } else { Pieces::from_buf([fresh]) };
        let (busy, guards, exclusive, image, counter, predecessor) = Default::default();
        Self { busy, guards, fresh, atom, exclusive, image, counter, predecessor }
    }

    /// For a backend's own image. If it is `exclusive`, its uses all run one at a time.
    pub(crate) fn of_image(fresh: Pieces, atom: u64, exclusive: bool) -> Self {
        Self { fresh, exclusive, image: Some(Box::default()), ..Self::new(0..0, atom) }
    }

    /// The writes to this memory of `size` bytes since the first call.
    pub(crate) fn writes(&mut self, size: u64) -> Writes {
        self.counter.get_or_insert_with(|| WriteCounter::new(size)).writes
    }

    /// The unfinished work that `work` must come after.
    #[inline]
    pub(crate) fn conflicts<'a>(&'a mut self, work: &'a Footprint) -> impl Iterator<Item = &'a Fence> {
        if !self.busy.is_empty() {
            self.busy.retain(|busy| !busy.fence.has_ended());
        }
        let atom = self.atom;
        let conflicts = move |busy: &&Busy| match atom {
            1 => work.conflicts(&busy.region, busy.writes),
            _ => {
                let is_near = widen(&Region::linear(busy.region.span()), atom)
                    .any(|span| work.conflicts(&span, busy.writes));
                is_near && widen(&busy.region, atom).any(|part| work.conflicts(&part, busy.writes))
            }
        };
        self.busy.iter().filter(conflicts).map(|busy| &busy.fence).chain(self.inherited())
    }

    /// The unfinished work of the buffer that had the memory before.
    #[inline]
    pub(super) fn inherited(&self) -> impl Iterator<Item = &Fence> {
        self.predecessor
            .as_ref()
            .map_or(&[][..], |it| &it.dropped.users)
            .iter()
            .filter(|fence| !fence.has_ended())
    }

    /// All unfinished work, or only that for which the application has no fence.
    pub(crate) fn unfinished(&self, only_internal: bool) -> Fences {
        let wanted =
            self.busy.iter().filter(|busy| (busy.is_internal || !only_internal) && !busy.fence.has_ended());
        let is_bound = self.predecessor.as_ref().is_some_and(|it| it.reserved.is_none());
        let inherited = self.inherited().filter(|_| is_bound && !only_internal);
        wanted.map(|busy| &busy.fence).chain(inherited).cloned().collect()
    }

    /// The stream whose next work would come after all of the unfinished work anyway, if there seems to be one.
    pub(crate) fn last_stream(&self) -> Option<u64> {
        let stream = self.busy.last()?.fence.stream()?;
        let is_covered = |(index, old): (usize, &Busy)| {
            let mut later = self.busy[index..].iter().filter(|busy| busy.fence.stream() == Some(stream));
            let follows = |new: &Busy| (new.writes || old.writes) && new.region.overlaps(&old.region);
            old.fence.stream() == Some(stream) || old.fence.has_ended() || later.any(follows)
        };
        self.busy.iter().enumerate().all(is_covered).then_some(stream)
    }

    /// Records `work`, whose `fence` ends after all of its [conflicts](Self::conflicts).
    pub(super) fn record(&mut self, work: &Footprint, fence: &Fence) {
        self.busy.retain(|old| {
            let reread = !old.writes && work.reads.covers(&old.region) && fence.covers(&old.fence);
            !(reread || work.writes.covers(&old.region))
        });
        let mut push = |region: Region, writes: bool| {
            self.busy.push(Busy { region, writes, is_internal: false, fence: fence.clone() });
        };
        for_each_coarse(&work.writes, |region| push(region, true));
        for_each_coarse(&work.reads, |region| {
            if !work.writes.covers(&region) {
                push(region, self.exclusive);
            }
        });
    }

    /// Records a write by work that the application has no fence for. With `merge`, all of that work's writes
    /// become one range.
    pub(crate) fn record_internal(&mut self, range: Range<u64>, fence: &Fence, merge: bool) {
        match self.busy.iter_mut().rev().find(|busy| merge && busy.fence.id() == fence.id()) {
            Some(busy) => busy.region = Region::linear(hull(busy.region.span(), range)),
            None => {
                let region = Region::linear(range);
                self.busy.push(Busy { region, writes: true, is_internal: true, fence: fence.clone() });
            }
        }
    }

    /// Records that the work of each of `fences` may read all `size` bytes.
    pub(super) fn record_readers(&mut self, fences: &[Fence], size: u64) {
        let region = Region::linear(0..size);
        self.busy.retain(|busy| !busy.fence.has_ended());
        for fence in fences.iter().filter(|fence| !fence.has_ended()) {
            if !self.busy.iter().any(|busy| busy.fence.id() == fence.id() && busy.region == region) {
                self.busy.push(Busy { region, writes: false, is_internal: false, fence: fence.clone() });
            }
        }
    }

    /// Merges neighbours until few enough ranges remain. `join` makes a fence that ends after two others.
    pub(super) fn compact(&mut self, mut join: impl FnMut(&Fence, &Fence) -> Fence) {
        let kind = |busy: &Busy| (busy.writes, busy.is_internal);
        while self.busy.len() > MAX_ENTRIES {
            self.busy.sort_unstable_by_key(|busy| (kind(busy), busy.region.offset));
            let mut rest = mem::take(&mut self.busy).into_iter().peekable();
            while let Some(mut a) = rest.next() {
                if let Some(b) = rest.next_if(|b| kind(b) == kind(&a)) {
                    if a.region != b.region {
                        a.region = Region::linear(hull(a.region.span(), b.region.span()));
                    }
                    if !a.fence.covers(&b.fence) {
                        a.fence = if b.fence.covers(&a.fence) { b.fence } else { join(&a.fence, &b.fence) };
                    }
                }
                self.busy.push(a);
            }
        }
    }

    #[inline]
    pub(super) fn has_fresh(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// Takes out the unwritten bytes that must be cleared before `work`, or all of them.
    pub(crate) fn take_fresh(&mut self, work: Option<&Footprint>) -> Pieces {
        let count = self.fresh.len();
        let must_clear = |piece: &Range<u64>| {
            work.is_none_or(|Footprint { reads, writes, .. }| {
                let shatters = match self.image {
                    Some(_) => writes.overlaps(piece),
                    None => count + writes.len() > MAX_FRESH_PIECES || writes.has_box_in(piece),
                };
                reads.overlaps(piece) || (shatters && !writes.covers(piece))
            })
        };
        let (taken, kept) = self.fresh.drain(..).partition(must_clear);
        self.fresh = kept;
        taken
    }

    /// Marks bytes as unwritten again.
    pub(super) fn put_back_fresh(&mut self, piece: Range<u64>) {
        self.fresh.push(piece);
    }

    /// Forgets the unwritten bytes that `writes` overwrites. Should that fail, they are poisoned, so what they held
    /// before is never seen.
    pub(super) fn overwrite_fresh(&mut self, writes: &ByteSet) {
        for piece in mem::take(&mut self.fresh).into_iter().filter(|piece| !writes.covers(piece)) {
            writes.for_each_gap(piece, |gap| self.fresh.push(gap));
        }
    }
}

/// Boxes that are `region` with each row widened to whole atoms: one, unless its pitches are no multiples of the atom.
pub(super) fn widen(region: &Region, atom: u64) -> impl Iterator<Item = Region> + use<> {
    let wide =
        move |row: Range<u64>| Region::linear(row.start - row.start % atom..row.end.next_multiple_of(atom));
    let first = wide(region.offset..region.offset + region.width);
    let as_one = match region.row_pitch.min(region.period()) {
        0 => Some(first),
        pitch if first.width <= pitch && region.period().is_multiple_of(atom) => {
            Some(Region { offset: first.offset, width: first.width, ..*region }.as_region())
        }
        // The gaps between its rows hold no whole atom.
        _ if region.depth == 1 && region.row_pitch - region.width < atom => Some(wide(region.span())),
        _ => None,
    };
    as_one.into_iter().chain(as_one.is_none().then(|| region.rows().map(wide)).into_iter().flatten())
}

/// Visits the members, or their hull if they are too many to tell apart.
#[inline]
fn for_each_coarse(set: &ByteSet, visit: impl FnMut(Region)) {
    if (2..=MAX_BUSY_RANGES).contains(&set.len()) || (set.len() == 1 && set.as_one_range().is_none()) {
        set.iter().for_each(visit);
    } else {
        set.hull().map(Region::linear).into_iter().for_each(visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Use;
    use crate::engine::State;

    fn record(tracker: &mut Tracker, range: Range<u64>, usage: Use) -> Fence {
        let fence = Fence::new(State::Placed);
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
            tracker.compact(|_, _| Fence::new(State::Placed));
            assert!(tracker.busy.len() <= MAX_ENTRIES);
        }
        assert!(
            (0..1000)
                .all(|index| { !conflicts(&mut tracker, index * 10..index * 10 + 1, Use::Read).is_empty() })
        );
    }

    #[test]
    fn fresh_bytes_are_cleared_only_if_they_are_read() {
        let (mut tracker, write) = (Tracker::new(0..100, 1), Footprint::of(20..60, Use::Overwrite));
        assert!(tracker.take_fresh(Some(&write)).is_empty());
        tracker.overwrite_fresh(&write.writes);
        assert!(tracker.take_fresh(Some(&Footprint::of(20..60, Use::Read))).is_empty());
        assert_eq!(tracker.take_fresh(Some(&Footprint::of(0..100, Use::Read)))[..], [0..20, 60..100]);
        assert!(!tracker.has_fresh());
    }
}
