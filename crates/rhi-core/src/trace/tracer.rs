//! A device's side of a trace.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

use super::{Log, Record, What};
use crate::backend::Program;
use crate::name::Name;
use crate::{Device, Fence, Result};

#[derive(Default)]
pub(crate) struct Tracer {
    on: AtomicBool,
    /// With the device's number there.
    log: Mutex<Option<(Arc<Log>, usize)>>,
}

/// Records the host's part in a transfer when it is dropped.
pub(crate) struct Transfer<'a> {
    tracer: &'a Tracer,
    start: Instant,
    kind: &'static str,
    bytes: u64,
}

impl Device {
    pub(crate) fn tracer(&self) -> &Arc<Tracer> {
        &self.scheduler().roster.tracer
    }
}

impl Tracer {
    /// Returns false if the device is in a trace already.
    pub(super) fn attach(&self, log: &Arc<Log>, device: usize) -> bool {
        let mut slot = self.log.lock();
        let free = slot.is_none();
        slot.get_or_insert_with(|| (log.clone(), device));
        self.on.store(true, Ordering::Relaxed);
        free
    }

    pub(super) fn detach(&self) {
        let mut slot = self.log.lock();
        self.on.store(false, Ordering::Relaxed);
        *slot = None;
    }

    /// The time, if the device is in a trace.
    #[inline]
    pub(crate) fn now(&self) -> Option<Instant> {
        self.on.load(Ordering::Relaxed).then(Instant::now)
    }

    #[inline]
    pub(crate) fn transfer(&self, kind: &'static str, bytes: impl FnOnce() -> u64) -> Option<Transfer<'_>> {
        self.now().map(|start| Transfer { tracer: self, start, kind, bytes: bytes() })
    }

    /// Records work that `queue` was given at `start`, and whose `fence` is about to end.
    pub(crate) fn submission(
        &self,
        queue: &Name,
        start: Instant,
        program: &Program,
        fence: &Fence,
        outcome: &Result<()>,
    ) {
        let (label, commands) = (program.label().map(Arc::from), program.commands().len());
        let (error, scopes) = (outcome.clone().err(), fence.recorded_timings().into());
        self.add(queue.clone(), start, What::Submission { label, commands, error, scopes });
    }

    fn add(&self, track: Name, start: Instant, what: What) {
        if let Some((log, device)) = self.log.lock().as_ref().filter(|(log, _)| log.began <= start) {
            log.add(Record { device: *device, track, start, end: Instant::now(), what });
        }
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        thread_local!(static THREAD: Name = Name::new("thread", thread::current().name()));
        let track = THREAD.try_with(Name::clone).unwrap_or_else(|_| Name::new("thread", None));
        self.tracer.add(track, self.start, What::Transfer { kind: self.kind, bytes: self.bytes });
    }
}
