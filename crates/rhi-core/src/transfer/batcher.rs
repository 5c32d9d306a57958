//! Small uploads, collected into one submission. It is flushed when it is full, or when other work uses one of its
//! buffers.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::base::sync::{Mutex, rank};
use crate::base::{Footprint, Region, Result};
use crate::contract::Draft;
use crate::engine::{
    Batcher, Dependencies, Dependency, Fence, Fences, Reason, Resource, Scheduler, SideWork, State, User,
    Work,
};
use crate::transfer::{Lease, OpenDevice, StagingKind};

/// Small enough that the device starts on one batch while the next is being filled.
const BATCH: u64 = 256 << 10;

/// One context's batches.
pub(crate) struct UploadBatcher {
    batches: Mutex<Batches, rank::UploadBatch>,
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
        self.leaving.retain(|fence| fence.state() < State::Issued);
        self.leaving.push(batch.fence.clone());
        Some(batch)
    }
}

struct Batch {
    fence: Fence,
    /// Only work that a transfer queue can follow, so that no upload is held up for long by another's.
    after: Dependencies,
    program: Draft,
    lease: Lease,
    used: u64,
}

impl UploadBatcher {
    pub(super) fn new(scheduler: &Arc<Scheduler>) -> Arc<Self> {
        Arc::new(Self { batches: Mutex::default(), scheduler: scheduler.clone() })
    }

    /// Adds the upload of `bytes`, at most [`SMALL_TRANSFER`](crate::transfer::SMALL_TRANSFER), to the box `dst`, which
    /// `footprint` describes. They are staged at a multiple of `alignment`. Returns false, with nothing changed, if it would have to be parked.
    pub(super) fn add(
        self: &Arc<Self>,
        device: &OpenDevice,
        resource: &Arc<Resource>,
        (dst, alignment): (&Region, u64),
        bytes: &[u8],
        footprint: &Footprint,
    ) -> Result<bool> {
        let (len, mut lease, mut has_retried) = (bytes.len() as u64, None, false);
        loop {
            let (mut side, mut batches) = (SideWork::default(), self.batches.lock());
            if batches.open.is_none()
                && let Some(lease) = lease.take()
            {
                let (fence, (after, program)) =
                    (Fence::batching(Arc::downgrade(self) as _), Default::default());
                batches.open = Some(Batch { fence, after, program, lease, used: 0 });
                // A thread that is short of staging memory gets this by flushing the batch.
                device.staging.notify();
            }
            let has_room = |batch: &&mut Batch| {
                batch.used.next_multiple_of(alignment) + len <= batch.lease.resource().storage.size
            };
            let Some(batch) = batches.open.as_mut().filter(has_room) else {
                let full = batches.close_if(|_| true);
                drop(batches);
                self.issue(full);
                if lease.is_none() {
                    lease = Some(device.lease(StagingKind::Upload, BATCH)?);
                }
                continue;
            };

            let (mut claim, known) = (resource.claim(footprint, &mut side)?, batch.after.len());
            for fence in claim.earlier().filter(|fence| fence.id() != batch.fence.id()) {
                if !batch.after.iter().any(|dependency| dependency.fence.id() == fence.id()) {
                    batch.after.push(Dependency::new(fence, Reason::Hazard));
                }
            }
            if !batch.after[known..].iter().all(|dependency| self.scheduler.can_follow(dependency, None)) {
                let earlier: Fences = batch.after.drain(known..).map(|dependency| dependency.fence).collect();
                drop((claim, batches, side));
                // It may be another thread's batch, or a clear that has only now been issued.
                earlier.iter().for_each(Fence::flush);
                if mem::replace(&mut has_retried, true) {
                    return Ok(false);
                }
                continue;
            }

            let (staging, start) = (batch.lease.resource(), batch.used.next_multiple_of(alignment));
            // SAFETY: the padding and the bytes fit in the lease, in a part that the batch has not used.
            unsafe {
                if start > batch.used {
                    staging.write(batch.used, &vec![0; (start - batch.used) as usize])?;
                }
                staging.write(start, bytes)?;
            }
            claim.commit(User::Batch(&batch.fence), &mut side);
            let (src, slot) = (batch.program.span(staging, start..start + len), batch.program.slot(resource));
            // SAFETY: the batch fills its one lease from the start, and keeps it until its fence has ended.
            unsafe { batch.program.copy_staged(src, slot, dst) };
            batch.used = start + len;
            return Ok(true);
        }
    }

    pub(crate) fn flush(&self) {
        let batch = self.batches.lock().close_if(|_| true);
        self.issue(batch);
    }

    /// Includes each batch that has been closed, and that the device does not list yet.
    pub(crate) fn leaving(&self) -> Fences {
        self.batches.lock().leaving.clone()
    }

    fn issue(&self, batch: Option<Batch>) {
        if let Some(Batch { fence, after, program, mut lease, used }) = batch {
            lease.last_use = Some(fence.clone());
            self.scheduler.staged_bytes.fetch_add(used, Ordering::Relaxed);
            Work::internal(&self.scheduler, fence, after, Some(program.finish())).issue();
        }
    }
}

impl Batcher for UploadBatcher {
    fn flush_if(&self, fence: &Fence) {
        let batch = self.batches.lock().close_if(|batch| batch.fence.id() == fence.id());
        self.issue(batch);
    }
}
