//! The tracker's protocol, which every use of a buffer follows: check, find the earlier work, and commit.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crate::base::sync::MutexGuard;
use crate::base::{Error, Footprint, Result, Use};
use crate::contract::{AsResource, Draft, ResourceRef};
use crate::engine::{
    Dependencies, Dependency, Fence, Fences, Pieces, Reason, Resource, TableTracker, Tracker, Work, fences_of,
};

/// The host clears up to this many idle bytes on the spot, which is quicker than having a device do it.
const MAX_HOST_CLEAR: u64 = 256 << 10;

/// A use of one buffer that has been checked. It holds the tracker's lock, so nothing else changes meanwhile.
/// Dropping it without a commit withdraws the use.
pub(crate) struct Claim<'a> {
    tracker: MutexGuard<'a, Tracker>,
    resource: &'a Resource,
    footprint: &'a Footprint,
}

/// Who uses the bytes.
#[derive(Clone, Copy)]
pub(crate) enum User<'a> {
    Work(&'a Fence),
    /// A batch of small uploads, to which more may be added.
    Batch(&'a Fence),
    /// A mapping guard, until it is removed from the tracker.
    Guard,
    /// The host, which is done before the claim is dropped.
    Host,
}

/// Clears and joins that a claim has made. They are issued when this is dropped, so it must outlive all locks.
#[derive(Default)]
pub(crate) struct SideWork(Option<Box<Deferred>>);

#[derive(Default)]
struct Deferred {
    work: Vec<Work>,
    /// The image tables that a claim has looked at. Dropping the last share of one frees its images.
    tables: Vec<Arc<TableTracker>>,
}

impl SideWork {
    pub(super) fn fences(&self) -> impl Iterator<Item = &Fence> {
        self.0.iter().flat_map(|all| &all.work).map(Work::fence)
    }

    fn add(&mut self, work: Option<Work>) {
        work.into_iter().for_each(|work| self.0.get_or_insert_default().work.push(work));
    }
}

impl Drop for SideWork {
    #[inline]
    fn drop(&mut self) {
        if let Some(all) = self.0.take() {
            all.work.into_iter().for_each(Work::issue);
        }
    }
}

impl Resource {
    /// Refuses a use that conflicts with a mapping guard, since waiting for that could deadlock, any use of an image
    /// that is in other hands, and a write to read-only memory. Then it clears the new bytes that the use reads.
    #[inline(always)]
    pub(crate) fn claim<'a>(
        self: &'a Arc<Self>,
        footprint: &'a Footprint,
        side: &mut SideWork,
    ) -> Result<Claim<'a>> {
        self.bind();
        self.claim_as(|| self.to_ref(), footprint, side, None)
    }

    /// With `own_clears`, the use is a program's, which can take those in front of its commands. The buffer has
    /// been [prepared](Self::prepare_for).
    #[inline(always)]
    pub(super) fn claim_as<'a>(
        &'a self,
        share: impl FnOnce() -> ResourceRef,
        footprint: &'a Footprint,
        side: &mut SideWork,
        own_clears: Option<&mut Pieces>,
    ) -> Result<Claim<'a>> {
        let (name, is_read_only) = (&self.name, self.bound_host().is_some_and(|view| view.read_only));
        let mut tracker = self.storage.tracker.lock();
        self.storage.availability.check(name)?;
        ensure!(
            footprint.writes.is_empty() || !is_read_only,
            InvalidUsage,
            "{name} is lent for reading only"
        );
        self.check_inherited(&tracker)?;
        if let Some(range) = tracker.guards.against(footprint, tracker.atom) {
            return Err(self.mapped(range));
        }
        if tracker.image.as_ref().is_some_and(|image| !image.tables.is_empty())
            && !footprint.writes.is_empty()
        {
            tracker.follow_table_readers(&self.storage, &mut side.0.get_or_insert_default().tables);
        }
        if tracker.has_fresh() {
            side.add(self.clear_for(share, &mut tracker, footprint, own_clears));
        }
        Ok(Claim { tracker, resource: self, footprint })
    }

    #[cold]
    fn mapped(&self, range: Range<u64>) -> Error {
        let extent = match self.granularity() {
            1 => String::new(),
            atom => format!(", and with them all up to the next multiples of its granularity ({atom})"),
        };
        error!(InvalidUsage, "bytes {range:?} of {} are mapped{extent}; drop the guard first", self.name)
    }

    #[inline(never)]
    fn clear_for(
        &self,
        share: impl FnOnce() -> ResourceRef,
        tracker: &mut Tracker,
        footprint: &Footprint,
        own_clears: Option<&mut Pieces>,
    ) -> Option<Work> {
        let mut pieces = tracker.take_fresh(Some(footprint));
        self.clear_on_host(tracker, &mut pieces);
        if let Some(own) = own_clears {
            // Work that may write the bytes is what every later use of them waits for, and it clears them even if it
            // fails or is cancelled. So nothing can tell that their clear is a part of it.
            (*own, pieces) = pieces.into_iter().partition(|piece| footprint.writes.covers(piece));
            own.iter().for_each(|piece| tracker.put_back_fresh(piece.clone()));
        }
        self.clear_on_device(share, tracker, pieces)
    }

    /// Starts clearing all bytes that have not been written, and flushes the batches of uploads to the others.
    /// Returns all unfinished work that the application has no fence for.
    pub(crate) fn flush_internal_work(self: &Arc<Self>) -> Result<Fences> {
        self.bind();
        let (mut side, mut tracker) = (SideWork::default(), self.storage.tracker.lock());
        self.check_inherited(&tracker)?;
        let mut pieces = tracker.take_fresh(None);
        if tracker.image.is_some() {
            // A target that unfinished work discards is not new.
            for piece in mem::take(&mut pieces) {
                let is_busy =
                    tracker.conflicts(&Footprint::of(piece.clone(), Use::Overwrite)).next().is_some();
                match is_busy {
                    true => tracker.put_back_fresh(piece),
                    false => pieces.push(piece),
                }
            }
        }
        self.clear_on_host(&tracker, &mut pieces);
        side.add(self.clear_on_device(|| self.to_ref(), &mut tracker, pieces));
        let internal = tracker.unfinished(true);
        drop((tracker, side));
        internal.iter().for_each(Fence::flush);
        Ok(internal)
    }

    /// Refuses a buffer that had to take a dropped one's memory, if waiting for that one's work could deadlock.
    #[inline]
    fn check_inherited(&self, tracker: &Tracker) -> Result<()> {
        ensure!(
            tracker.predecessor.is_none() || !(self.is_bound() && tracker.inherited().any(Fence::is_gated)),
            OutOfMemory,
            "the only memory left for {} is a dropped buffer's, whose work waits for an event",
            self.name
        );
        Ok(())
    }

    /// Zeroes `pieces` and empties the list, if they are small and idle.
    fn clear_on_host(&self, tracker: &Tracker, pieces: &mut Pieces) {
        let total: u64 = pieces.iter().map(|piece| piece.end - piece.start).sum();
        if let Some(view) = self.bound_host().filter(|view| total <= MAX_HOST_CLEAR && view.atom.is_none())
            && tracker.inherited().next().is_none()
        {
            for piece in pieces.drain(..) {
                // SAFETY: the piece lies in the buffer. Nothing uses it, and the locked tracker keeps it so.
                unsafe {
                    view.start.add(piece.start as usize).write_bytes(0, (piece.end - piece.start) as usize)
                };
            }
        }
    }

    /// A clear as work of its own, which happens even if the work that asked for it is parked or fails.
    fn clear_on_device(
        &self,
        share: impl FnOnce() -> ResourceRef,
        tracker: &mut Tracker,
        pieces: Pieces,
    ) -> Option<Work> {
        let share = (!pieces.is_empty()).then(share)?;
        let mut after: Dependencies =
            tracker.inherited().map(|fence| Dependency::new(fence, Reason::Hazard)).collect();
        if tracker.image.is_some() {
            // The pass that has discarded the texels may be unfinished.
            let mut cleared = Footprint::default();
            pieces.iter().for_each(|piece| cleared.add(piece, Use::Overwrite));
            after.extend(tracker.conflicts(&cleared).map(|fence| Dependency::new(fence, Reason::Hazard)));
        }
        let (mut program, fence) = (Draft::default(), Fence::placed(fences_of(&after), None));
        for piece in pieces {
            tracker.record_internal(piece.clone(), &fence, false);
            let span = program.span(&share, piece);
            program.fill(span, [0; 8]);
        }
        Some(Work::internal(&self.scheduler, fence, after, Some(program.finish())))
    }
}

impl Claim<'_> {
    /// The unfinished work that this use must come after.
    #[inline]
    pub(crate) fn earlier(&mut self) -> impl Iterator<Item = &Fence> {
        self.tracker.conflicts(self.footprint)
    }

    /// Whether the use only reads, and finds the bytes final and sound: no write to them is unfinished or has failed.
    pub(super) fn is_settled(&mut self) -> bool {
        self.footprint.writes.is_empty()
            && !self.tracker.exclusive
            && self.earlier().next().is_none()
            && self.resource.storage.poison.check(self.footprint).is_ok()
    }

    /// Has whole layers, which the committed use writes, read as zeros afterwards.
    pub(super) fn discard(&mut self, layers: Range<u64>) {
        self.tracker.put_back_fresh(layers);
    }

    /// Records the use, which comes after all that is [earlier](Self::earlier).
    #[inline(always)]
    pub(crate) fn commit(&mut self, user: User<'_>, side: &mut SideWork) {
        let Self { tracker, resource, footprint, .. } = self;
        if tracker.predecessor.is_some() {
            resource.keep_reserved(tracker, footprint);
        }
        if tracker.has_fresh() && !footprint.writes.is_empty() {
            tracker.overwrite_fresh(&footprint.writes);
        }
        if let Some(counter) = &mut tracker.counter {
            counter.note(footprint);
        }
        match user {
            User::Work(fence) => {
                tracker.record(footprint, fence);
                tracker.compact(|a, b| {
                    side.0
                        .get_or_insert_default()
                        .work
                        .push_mut(Work::join(&resource.scheduler, [a, b]))
                        .fence()
                        .clone()
                });
            }
            User::Batch(fence) => footprint
                .writes
                .hull()
                .into_iter()
                .for_each(|range| tracker.record_internal(range, fence, true)),
            User::Guard => footprint
                .hull()
                .into_iter()
                .for_each(|range| tracker.guards.add(range, !footprint.writes.is_empty())),
            User::Host => {}
        }
    }
}
