//! Readbacks that block: in place, or through staging memory.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::chunks::ring_size;
use super::host_box::{declare_boxes, items_and_buffers, split_in_place};
use super::in_place::try_in_place;
use super::pipeline::{End, Pipeline};
use super::staging::Leases;
use crate::base::{Footprint, Result, Use, copy_bytes, is_interruptible, uninterrupted};
use crate::engine::{Order, Resource, Role, TracedTransfer, Until, Work};
use crate::transfer::{HostBox, OpenDevice, SMALL_TRANSFER, StagingKind};

impl OpenDevice {
    /// Reads back a few bytes with no fence, if the buffer is idle and the host reaches it. Returns whether it did.
    pub(crate) fn try_small_readback(
        &self,
        resource: &Arc<Resource>,
        range: Range<u64>,
        bytes: &mut [u8],
    ) -> Result<bool> {
        if bytes.len() as u64 > SMALL_TRANSFER || !resource.is_host_readable() {
            return Ok(false);
        }
        let traced = self.scheduler.status.tracer.transfer("readback", || bytes.len() as u64);
        // SAFETY: the range lies in the buffer and nothing writes it. `bytes` is not in it, or a guard would conflict.
        let copy = |start: *mut u8| unsafe { copy_bytes(start, bytes.as_mut_ptr(), bytes.len()) };
        let is_done = try_in_place(resource, &Footprint::of(range.clone(), Use::Read), range, copy)?;
        traced.filter(|_| is_done).into_iter().for_each(TracedTransfer::end);
        Ok(is_done)
    }

    pub(crate) fn readback(&self, boxes: &mut [HostBox<'_>], order: &Order<'_>) -> Result<()> {
        let traced = self
            .scheduler
            .status
            .tracer
            .transfer("readback", || boxes.iter().map(|it| it.host.bytes()).sum());
        let (mut work, ()) =
            self.scheduler.place(declare_boxes(boxes, Use::Read), Role::Declaration, order, |_| Ok(()))?;
        // A readback that the driver holds behind other work could not be given up.
        let ready = if is_interruptible() { work.wait_for(Until::Ended) } else { Ok(()) };
        let outcome = ready.and_then(|()| uninterrupted(|| self.read_boxes(&mut work, boxes)));
        work.finish(outcome.clone());
        traced.into_iter().for_each(TracedTransfer::end);
        outcome
    }

    fn read_boxes(&self, work: &mut Work, boxes: &mut [HostBox<'_>]) -> Result<()> {
        let (in_place, staged) = split_in_place(boxes, Resource::is_host_readable);
        let (items, buffers) = items_and_buffers(staged);
        let size = ring_size(&items);
        work.wait(if in_place.is_empty() && size > 0 { Until::Followable } else { Until::Ended })?;
        if !in_place.is_empty() {
            let (items, buffers) = items_and_buffers(in_place);
            let mut pipeline = Pipeline::new(items, Leases::new());
            pipeline.add(None, None, &buffers, &End::Caller)?;
            pipeline.run(work, self, in_place)?;
        }
        if size == 0 {
            return Ok(());
        }
        let mut pipeline =
            Pipeline::new(items, iter::once(self.lease(StagingKind::Readback, size)?).collect());
        let ring = pipeline.ring(0);
        let feeder = pipeline.add(None, Some(self), &buffers, &ring)?;
        pipeline.add(Some(feeder), None, &ring, &End::Caller)?;
        pipeline.run(work, self, staged)
    }
}
