//! Small uploads, gathered into one submission.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::Program;
use crate::fence::Hold;
use crate::list::Footprint;
use crate::memory::{Lease, Resource, StagingKind};
use crate::order::{self, Claim, Dependency, Reason, Scheduler};
use crate::{Device, Fence, Result};

/// Small enough that the device starts on one batch while the next is being filled.
const BATCH: u64 = 256 << 10;

/// The open batch is each of its buffers' last write, so whatever uses them next sends it.
pub(crate) struct Gather {
    open: Mutex<Option<Batch>>,
    scheduler: Arc<Scheduler>,
}

struct Batch {
    fence: Fence,
    /// Only work that a lane can follow, so that no upload is held up for long by another's.
    after: SmallVec<[Dependency; 2]>,
    program: Program,
    lease: Lease,
    used: u64,
}

impl Gather {
    pub(crate) fn new(scheduler: &Arc<Scheduler>) -> Arc<Self> {
        Arc::new(Self { open: Mutex::new(None), scheduler: scheduler.clone() })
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
        loop {
            let mut open = self.open.lock();
            let Some(batch) = open.as_mut().filter(|batch| batch.used + len <= batch.lease.size()) else {
                let full = open.take();
                drop(open);
                self.send(full);
                let lease = device.0.staging.lease(device, StagingKind::Upload, BATCH)?;
                let fence = Fence::new(Hold::Batch(Arc::downgrade(self)), None);
                let (after, program) = Default::default();
                self.open.lock().get_or_insert(Batch { fence, after, program, lease, used: 0 });
                continue;
            };

            let mut tracker = resource.storage.tracker.lock();
            resource.check_unmapped(&tracker, work)?;
            if tracker.must_clear(work) {
                drop((tracker, open));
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
                batch.after.truncate(known);
                return Ok(false);
            }

            // SAFETY: the bytes fit in the lease, in a part that the batch has not used.
            unsafe { batch.lease.resource().write(batch.used, bytes)? };
            tracker.take_fresh(work);
            tracker.count(work);
            tracker.record_gathered(&(offset..offset + len), &batch.fence);
            let src = batch.program.span(batch.lease.resource(), batch.used..batch.used + len);
            let dst = batch.program.span(resource, offset..offset + len);
            batch.program.copy_staged(src, dst);
            batch.used += len;

            return Ok(true);
        }
    }

    pub(crate) fn flush(&self) {
        let batch = self.open.lock().take();
        self.send(batch);
    }

    /// Sends the open batch if `fence` is its fence.
    pub(crate) fn flush_if(&self, fence: &Fence) {
        let batch = self.open.lock().take_if(|batch| batch.fence.id() == fence.id());
        self.send(batch);
    }

    fn send(&self, batch: Option<Batch>) {
        if let Some(Batch { fence, after, program, mut lease, used: used @ 1.. }) = batch {
            lease.used_until(&fence);
            self.scheduler.staged_bytes.fetch_add(used, Ordering::Relaxed);
            Claim::new(&self.scheduler, fence, after, Some(Arc::new(program))).issue(None);
        }
    }
}
