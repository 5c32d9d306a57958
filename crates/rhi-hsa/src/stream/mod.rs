//! A stream: batches of packets in a hardware queue and copies on the copy engines, chained by signals.

mod encode;
mod timeline;

use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rhi_core::backend::{NativeQueue, QueueRequest, Reports, Submission, driver_call};
use rhi_core::{Error, ErrorKind, Priority, Result, error};

use self::encode::Encoder;
use self::timeline::Timeline;
use crate::context::Context;
use crate::ring::{Batch, Ring};
use crate::timing::{self, Mark};

pub(crate) struct HsaQueue {
    priority: Priority,
    only_transfers: bool,
    /// Taken at the first packet.
    ring: OnceLock<Arc<Ring>>,
    /// Kept for its capacity, and locked while a submission is encoded.
    batch: Mutex<Batch>,
    timeline: Timeline,
    /// The starts and ends of each submission's scopes.
    marks: Mutex<Reports<Vec<Mark>>>,
    context: Arc<Context>,
}

impl HsaQueue {
    pub(crate) fn new(context: &Arc<Context>, request: &QueueRequest<'_>) -> Self {
        let (priority, only_transfers) = (request.priority, request.transfer_only);
        let (ring, batch, timeline, marks) = Default::default();
        Self { priority, only_transfers, ring, batch, timeline, marks, context: context.clone() }
    }

    pub(crate) fn ring(&self) -> Result<&Ring> {
        if let Some(ring) = self.ring.get() {
            return Ok(ring);
        }
        let ring = self.context.share_ring(self.priority, self.only_transfers)?;
        Ok(self.ring.get_or_init(|| ring))
    }

    /// Gives a new stream a hardware queue of its own, which uses only the compute units in `mask`.
    pub(crate) fn restrict(&self, mask: &[u32]) -> Result<()> {
        let ring = driver_call().and_then(|_call| self.context.masked_ring(self.priority, mask))?;
        self.ring.set(ring).map_err(|_| error!(InvalidUsage, "the stream is in use already"))
    }

    /// Stops a lost device, and tells whether this stream's work is sure to touch no more memory.
    fn halt(&self) -> bool {
        self.timeline.drain(self.context.halt())
    }

    /// Sees to it that nothing of a submission that failed half-way runs any more.
    fn abandon(&self, submission: &Submission<'_>, error: Error) -> Error {
        let Err(loss) = self.context.check_alive().and_then(|()| self.timeline.finish(&self.context)) else {
            return error;
        };
        if !self.halt() {
            mem::forget(submission.program.clone());
        }
        loss
    }
}

// SAFETY: a value is reported once the signal of its last step has fallen, and each step follows the one before.
// A batch's last packet releases its writes to the whole system. `DeviceLost` is reported once all steps have ended.
unsafe impl NativeQueue for HsaQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        let encoded = self.context.check_alive().and_then(|()| unsafe { Encoder::encode(self, submission) });
        // A waiter that met a loss meanwhile has not waited for these steps.
        let encoded = encoded.and_then(|marks| self.context.check_alive().map(|()| marks));
        let marks = encoded.map_err(|error| self.abandon(submission, error))?;
        if !marks.is_empty() {
            self.marks.lock().push(submission.value, marks);
        }
        self.timeline.close(submission.value);
        Ok(())
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        // Any other kind than `DeviceLost` has core end the device without reusing its memory.
        let unproven = |loss| Error::new(ErrorKind::Driver, loss);
        self.timeline
            .wait(&self.context, value, timeout)
            .map_err(|loss| if self.halt() { loss } else { unproven(loss) })
    }

    fn report(&self, value: u64) -> Result<Vec<u64>> {
        let marks = self.marks.lock().take(value);
        marks.map_or(Ok(Vec::new()), |marks| timing::read(&self.context.gpu, &marks))
    }

    fn trim(&self) {
        if let Some(_no_encoding) = self.batch.try_lock() {
            self.timeline.set_atomics_scratch(None);
        }
    }
}
