//! One context's small uploads, gathered into one submission.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::fence::{Fences, Hold, Stage};
use crate::list::{Draft, Footprint};
use crate::memory::{Lease, Resource, StagingKind};
use crate::order::{self, Claim, Dependencies, Dependency, Reason, Scheduler};
use crate::sync::Mutex;
use crate::{Device, Fence, Result};

/// Small enough that the device starts on one batch while the next is being filled.
const BATCH: u64 = 256 << 10;

/// The open batch is each of its buffers' last write, so whatever uses them next sends it.
pub(crate) struct Gather {
    batches: Mutex<Batches>,
    scheduler: Arc<Scheduler>,
}

#[derive(Default)]
struct Batches {
    open: Option<Batch>,
    /// The fences of those that have been closed, until a queue has them.
    leaving: Fences,
}

impl Batches {
    fn close_if(&mut self, wanted: impl FnOnce(&mut Batch) -> bool) -> Option<Batch> {
        let batch = self.open.take_if(wanted).filter(|batch| batch.used > 0)?;
        self.leaving.retain(|fence| fence.stage() == Stage::Waiting);
        self.leaving.push(batch.fence.clone());
        Some(batch)
    }
}

struct Batch {
    fence: Fence,
    /// Only work that a lane can follow, so that no upload is held up for long by another's.
    after: Dependencies,
    program: Draft,
    lease: Lease,
    used: u64,
}

impl Gather {
    pub(crate) fn new(scheduler: &Arc<Scheduler>) -> Arc<Self> {
        Arc::new(Self { batches: Mutex::default(), scheduler: scheduler.clone() })
    }

    /// Gathers the upload of `bytes`, at most [`SMALL`](super::SMALL), to `offset`, which `work`
    /// describes. Returns false, with nothing changed, if it would have to be parked.
    pub(super) fn add(
        self: &Arc<Self>,
        device: &Device,
        resource: &Arc<Resource>,
        offset: u64,
        bytes: &[u8],
        work: &Footprint,
    ) -> Result<bool> {
        let len = bytes.len() as u64;
        let (mut lease, mut has_sent_others) = (None, false);
        loop {
            let mut batches = self.batches.lock();
            if batches.open.is_none()
                && let Some(lease) = lease.take()
            {
                let fence = Fence::new(Hold::Batch(Arc::downgrade(self)), None);
                let (after, program) = Default::default();
                batches.open = Some(Batch { fence, after, program, lease, used: 0 });
                // A thread that is short of staging memory gets this by sending the batch.
                device.0.staging.stir();
            }
            let Some(batch) = batches.open.as_mut().filter(|batch| batch.used + len <= batch.lease.size())
            else {
                let full = batches.close_if(|_| true);
                drop(batches);
                self.send(full);
                if lease.is_none() {
                    lease = Some(device.0.staging.lease(device, StagingKind::Upload, BATCH)?);
                }
                continue;
            };

            let mut tracker = resource.storage.tracker.lock();
            resource.check_unmapped(&tracker, work)?;
            if tracker.must_clear(work) {
                drop((tracker, batches));
                order::settle(resource, Some(work));
                continue;
            }
            let known = batch.after.len();
            for fence in tracker.conflicts(work).filter(|fence| fence.id() != batch.fence.id()) {
                if !batch.after.iter().any(|dependency| dependency.fence.id() == fence.id()) {
                    batch.after.push(Dependency::new(fence, Reason::Hazard));
                }
            }
            if !batch.after[known..].iter().all(|dependency| self.scheduler.can_follow(dependency, None)) {
                let earlier: Fences = batch.after.drain(known..).map(|dependency| dependency.fence).collect();
                drop((tracker, batches));
                if !earlier.iter().any(Fence::is_open_batch) || mem::replace(&mut has_sent_others, true) {
                    return Ok(false);
                }
                earlier.iter().for_each(Fence::send);
                continue;
            }

            // SAFETY: the bytes fit in the lease, in a part that the batch has not used.
            unsafe { batch.lease.resource().write(batch.used, bytes)? };
            tracker.take_fresh(work);
            tracker.count(work);
            tracker.record_gathered(&(offset..offset + len), &batch.fence);
            let src = batch.program.span(batch.lease.resource(), batch.used..batch.used + len);
            let dst = batch.program.span(resource, offset..offset + len);
            // SAFETY: the batch fills its one lease from the start, and keeps it until its fence has ended.
            unsafe { batch.program.copy_staged(src, dst) };
            batch.used += len;

            return Ok(true);
        }
    }

    pub(crate) fn flush(&self) {
        let batch = self.batches.lock().close_if(|_| true);
        self.send(batch);
    }

    /// Sends the open batch if `fence` is its fence.
    pub(crate) fn flush_if(&self, fence: &Fence) {
        let batch = self.batches.lock().close_if(|batch| batch.fence.id() == fence.id());
        self.send(batch);
    }

    /// Includes each batch that has been closed, and that the device does not list yet.
    pub(crate) fn leaving(&self) -> Fences {
        self.batches.lock().leaving.clone()
    }

    fn send(&self, batch: Option<Batch>) {
        if let Some(Batch { fence, after, program, mut lease, used }) = batch {
            lease.used_until(&fence);
            self.scheduler.staged_bytes.fetch_add(used, Ordering::Relaxed);
            Claim::new(&self.scheduler, fence, after, Some(program.finish())).issue();
        }
    }
}
