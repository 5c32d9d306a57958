//! A device's side of a trace.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use crate::base::sync::{Mutex, rank};
use crate::base::{Error, Name, Result};
use crate::contract::{Program, Timing};

#[derive(Default)]
pub(crate) struct Tracer {
    on: AtomicBool,
    /// With the device's number there.
    log: Mutex<Option<(Arc<TraceLog>, usize)>, rank::Registry>,
}

/// A transfer that has begun while its device is in a trace.
pub(crate) struct TracedTransfer {
    tracer: Arc<Tracer>,
    start: Instant,
    kind: &'static str,
    bytes: u64,
}

impl Tracer {
    /// Returns false if the device is in a trace already.
    pub(crate) fn attach(&self, log: &Arc<TraceLog>, device: usize) -> bool {
        let mut slot = self.log.lock();
        let free = slot.is_none();
        slot.get_or_insert_with(|| (log.clone(), device));
        self.on.store(true, Ordering::Relaxed);
        free
    }

    pub(crate) fn detach(&self) {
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
    pub(crate) fn transfer(
        self: &Arc<Self>,
        kind: &'static str,
        bytes: impl FnOnce() -> u64,
    ) -> Option<TracedTransfer> {
        self.now().map(|start| TracedTransfer { tracer: self.clone(), start, kind, bytes: bytes() })
    }

    /// Records work that `queue` was given at `start`, and whose fence is about to end. `times` are those of its scopes.
    pub(crate) fn submission(
        &self,
        queue: &Name,
        start: Instant,
        program: &Program,
        times: &[u64],
        outcome: &Result<()>,
    ) {
        let (label, commands) = (program.label().map(Arc::from), program.commands().len());
        let (error, scopes) = (outcome.clone().err(), program.timings(times, true));
        self.add(queue.clone(), start, What::Submission { label, commands, error, scopes });
    }

    fn add(&self, track: Name, start: Instant, what: What) {
        if let Some((log, device)) = self.log.lock().as_ref().filter(|(log, _)| log.began <= start) {
            log.add(Record { device: *device, track, start, end: Instant::now(), what });
        }
    }
}

impl TracedTransfer {
    /// Records the host's part in it.
    pub(crate) fn end(self) {
        thread_local!(static THREAD: Name = Name::new("thread", thread::current().name()));
        let track = THREAD.try_with(Name::clone).unwrap_or_else(|_| Name::new("thread", None));
        self.tracer.add(track, self.start, What::Transfer { kind: self.kind, bytes: self.bytes });
    }
}

pub(crate) struct TraceLog {
    pub(crate) began: Instant,
    pub(crate) capacity: usize,
    pub(crate) records: Mutex<Records, rank::Leaf>,
}

#[derive(Clone, Default)]
pub(crate) struct Records {
    /// In the order in which they ended.
    pub(crate) kept: VecDeque<Record>,
    /// The events in them.
    pub(crate) events: usize,
    pub(crate) dropped: u64,
}

/// Something that a queue or a thread did.
#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) device: usize,
    pub(crate) track: Name,
    pub(crate) start: Instant,
    pub(crate) end: Instant,
    pub(crate) what: What,
}

#[derive(Clone)]
pub(crate) enum What {
    /// From the driver's getting it until it was seen to have ended.
    Submission { label: Option<Arc<str>>, commands: usize, error: Option<Error>, scopes: Box<[Timing]> },
    /// The host's part in one.
    Transfer { kind: &'static str, bytes: u64 },
}

impl TraceLog {
    pub(crate) fn add(&self, record: Record) {
        let mut records = self.records.lock();
        records.events += record.events();
        records.kept.push_back(record);
        while records.events > self.capacity
            && let Some(oldest) = records.kept.pop_front()
        {
            records.events -= oldest.events();
            records.dropped += oldest.events() as u64;
        }
    }
}

impl Record {
    pub(crate) fn scopes(&self) -> &[Timing] {
        if let What::Submission { scopes, .. } = &self.what { scopes } else { &[] }
    }

    pub(crate) fn events(&self) -> usize {
        1 + self.scopes().len()
    }
}
