//! Uploads: in place, in a batch, through staging memory, or spilled until their turn.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::chunks::{Piece, ring_size};
use super::host_box::{declare_boxes, items_and_buffers, split_in_place};
use super::in_place::try_in_place;
use super::pipeline::{End, Pipeline};
use super::spill::Spilled;
use super::staging::Leases;
use crate::base::{Footprint, Region, Result, Use, copy_bytes, is_interruptible, uninterrupted};
use crate::engine::{Dependency, Fence, Order, Resource, Role, TracedTransfer, Until, Work};
use crate::transfer::{Area, HostBox, HostData, OpenDevice, SMALL_TRANSFER, StagingKind};

pub(crate) type HostBoxes<'a> = SmallVec<[HostBox<'a>; 1]>;

/// A driver copies texels directly only from a multiple of their block's size.
const LARGEST_BLOCK: u64 = 16;

/// How an upload deals with the earlier work on its bytes.
enum Strategy {
    /// It waits until that has come this far. If the device will wait for the rest, the host keeps out of the buffers.
    Wait(Until),
    /// It keeps the data until its turn, and returns.
    Spill(Spilled),
}

impl OpenDevice {
    /// Uploads a few bytes with no fence of their own, in place or in the thread's batch. Returns whether it did.
    pub(crate) fn try_small_upload(
        &self,
        resource: &Arc<Resource>,
        range: Range<u64>,
        bytes: &[u8],
    ) -> Result<bool> {
        if !(1..=SMALL_TRANSFER).contains(&(bytes.len() as u64)) {
            return Ok(false);
        }
        let traced = self.scheduler.status.tracer.transfer("upload", || bytes.len() as u64);
        let (region, footprint) =
            (Region::linear(range.clone()), Footprint::of(range.clone(), Use::Overwrite));
        // SAFETY: the range lies in the buffer and is idle. `bytes` is not in it, or a guard would conflict.
        let copy = |start: *mut u8| unsafe { copy_bytes(bytes.as_ptr(), start, bytes.len()) };
        let is_done = try_in_place(resource, &footprint, range, copy)?
            || self.context().batcher.add(self, resource, (&region, 1), bytes, &footprint)?;
        traced.filter(|_| is_done).into_iter().for_each(TracedTransfer::end);
        Ok(is_done)
    }

    /// As [`try_small_upload`](Self::try_small_upload), for a box of a backend's image.
    pub(crate) fn try_small_image_upload(
        &self,
        resource: &Arc<Resource>,
        texels: Region,
        bytes: &[u8],
    ) -> Result<bool> {
        let (traced, mut footprint) =
            (self.scheduler.status.tracer.transfer("upload", || bytes.len() as u64), Footprint::default());
        footprint.add(&texels, Use::Overwrite);
        let is_done =
            self.context().batcher.add(self, resource, (&texels, LARGEST_BLOCK), bytes, &footprint)?;
        traced.filter(|_| is_done).into_iter().for_each(TracedTransfer::end);
        Ok(is_done)
    }

    pub(crate) fn upload(self: &Arc<Self>, mut boxes: HostBoxes<'_>, order: &Order<'_>) -> Result<Fence> {
        let traced =
            self.scheduler.status.tracer.transfer("upload", || boxes.iter().map(|it| it.host.bytes()).sum());
        let program = declare_boxes(&boxes, Use::Overwrite);
        // So that neither an open batch nor work that has just ended makes the upload look stuck.
        for fence in program.entries().iter().flat_map(|entry| Resource::of(&entry.resource).users()) {
            fence.flush();
            fence.refresh();
        }
        if is_interruptible() && boxes.iter().map(|it| it.host.bytes()).sum::<u64>() > SMALL_TRANSFER {
            // Once the upload has its place, giving up would poison its bytes.
            for entry in program.entries() {
                Resource::of(&entry.resource).wait_for_conflicts(&entry.footprint)?;
            }
        }
        let choose = |after: &[Dependency]| self.choose_strategy(&boxes, after);
        let (mut work, strategy) = self.scheduler.place(program, Role::Declaration, order, choose)?;
        let fence = work.fence().clone();
        let outcome = match strategy {
            Strategy::Spill(memory) => {
                self.spill(work, boxes, memory);
                Ok(())
            }
            Strategy::Wait(until) => match uninterrupted(|| work.wait(until)) {
                // Like a submission, an upload that inherits a failure reports it through its fence.
                Err(inherited) => {
                    work.finish(Err(inherited));
                    self.check_alive()
                }
                Ok(()) => {
                    let outcome = uninterrupted(|| self.write_boxes(&mut work, &mut boxes, until));
                    drop(boxes);
                    work.finish(outcome.clone());
                    outcome
                }
            },
        };
        traced.into_iter().for_each(TracedTransfer::end);
        outcome.map(|()| fence)
    }

    fn choose_strategy(&self, boxes: &[HostBox<'_>], after: &[Dependency]) -> Result<Strategy> {
        let mut unfinished = after.iter().filter(|dependency| !dependency.fence.has_ended());
        if unfinished.clone().next().is_none() {
            return Ok(Strategy::Wait(Until::Ended));
        }
        if unfinished.clone().all(|dependency| self.scheduler.can_follow(dependency, None)) {
            return Ok(Strategy::Wait(Until::Followable));
        }
        let len =
            boxes.iter().fold(0u64, |sum, it| sum.saturating_add(it.host.bytes() + it.item().alignment));
        let limit = self.scheduler.bounds.spill;
        if unfinished.any(|dependency| dependency.fence.is_gated()) {
            return Spilled::new(&self.spilled, len, limit)
                .map(Strategy::Spill)
                .map_err(|error| error.context("upload"));
        }
        // The work will end by itself, so the caller may run ahead of it as far as staging would let it.
        Ok(Spilled::new(&self.spilled, len, limit.min(self.staging.limit))
            .map_or(Strategy::Wait(Until::Ended), Strategy::Spill))
    }

    /// Writes the boxes in order, now that the earlier work has come as far as `reached`.
    fn write_boxes(&self, work: &mut Work, boxes: &mut [HostBox<'_>], reached: Until) -> Result<()> {
        let (in_place, staged) =
            split_in_place(boxes, |resource| reached == Until::Ended && resource.host().is_some());
        if !in_place.is_empty() {
            let (items, buffers) = items_and_buffers(in_place);
            let mut pipeline = Pipeline::new(items, Leases::new());
            pipeline.add(None, None, &End::Caller, &buffers)?;
            pipeline.run(work, self, in_place)?;
        }
        let (items, buffers) = items_and_buffers(staged);
        let size = ring_size(&items);
        if size == 0 {
            return Ok(());
        }
        let lease = || self.lease(StagingKind::Upload, size);
        let mut pipeline = Pipeline::new(items, iter::once(lease()?).collect());
        let ring = pipeline.ring(0);
        let feeder = pipeline.add(None, None, &End::Caller, &ring)?;
        pipeline.add(Some(feeder), Some(self), &ring, &buffers)?;
        drop(ring);
        while let Some(step) = pipeline.advance(work, self, staged)? {
            match reached {
                Until::Ended => step.wait()?,
                // Behind other work, the upload takes all the staging memory that it can get rather than wait.
                Until::Followable => pipeline.replace_ring(lease)?,
            }
        }
        Ok(())
    }

    fn spill(self: &Arc<Self>, work: Work, boxes: HostBoxes<'_>, mut memory: Spilled) {
        let (base, mut used) = (memory.start(), 0);
        let keep = |mut it: HostBox<'_>| {
            let (address, alignment) = (base.addr().get() as u64, it.item().alignment);
            let host =
                Region::packed((address + used).next_multiple_of(alignment) - address, it.host.extent());
            if host.bytes() > 0 {
                // SAFETY: `choose_strategy` took room for every box and its alignment, and they are disjoint.
                unsafe { it.produce(&Piece { item: 0, at: 0, staged: host }, base, &host, &self.copier) };
            }
            used = host.span().end;
            // A closure's elements need not be aligned any more.
            (it.area, host, if matches!(it.data, HostData::Memory(_)) { it.unit } else { 1 })
        };
        let (kept, device): (Vec<_>, _) = (boxes.into_iter().map(keep).collect(), self.clone());
        work.when_ready(move |work| {
            let workers = device.workers.handle();
            workers.push(device.scheduler.id, work, move |work| {
                // The whole of `memory` lives until this returns.
                let base = Spilled::start(&mut memory);
                let restore = |(area, host, unit): (Area, Region, u64)| HostBox {
                    area,
                    host,
                    unit,
                    data: HostData::Memory(base),
                };
                device.write_boxes(work, &mut kept.into_iter().map(restore).collect::<Vec<_>>(), Until::Ended)
            });
        });
    }
}
