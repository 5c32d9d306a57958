//! The unit of work: one AQL packet, or the commands of one copy.

use std::sync::Arc;
use std::time::Instant;

use sim_model::clock::{Clock, Stamp};

use crate::aql::Packet;
use crate::ledger::Misuse;
use crate::sdma::Command;
use crate::signal::Dependency;

/// Why a queue cannot go on.
#[derive(Clone, Debug)]
pub(crate) enum Stop {
    /// Stops the whole GPU.
    Fault { address: u64, why: String },
    /// Stops the queue. A kernel may trap on purpose, which is no misuse.
    Exception { code: Exception, misuse: Option<Misuse>, why: String },
}

/// The kernel driver's exception codes, which ROCr turns into the status for a queue's callback.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exception {
    Abort = 1,
    Trap = 2,
    IllegalInstruction = 4,
    Aperture = 6,
    Dimensions = 16,
    GroupSegment = 17,
    Code = 18,
    Format = 20,
    Workgroup = 21,
    Vendor = 23,
}

impl Exception {
    /// Stops a queue for a bad packet.
    pub(crate) fn because(self, why: String) -> Stop {
        Stop::Exception { code: self, misuse: Some(Misuse::Packet), why }
    }
}

pub(crate) enum Work {
    Packet(Box<Packet>),
    Commands(Vec<Command>),
    /// The queue stops when it gets here.
    Invalid(Stop),
}

/// What a ring holds at one place.
pub(crate) struct Entry {
    pub(crate) work: Work,
    /// The packets or bytes that it takes up.
    pub(crate) length: u64,
    /// Whether all earlier work of its queue ends before it starts.
    pub(crate) barrier: bool,
    /// It starts when all of these are met, or with `any` when one is. Until then it blocks its queue.
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) any: bool,
}

impl Entry {
    pub(crate) fn new(work: Work, length: u64) -> Self {
        Self { work, length, barrier: false, dependencies: Vec::new(), any: false }
    }
}

/// An entry whose doorbell has rung.
pub(crate) struct Job {
    pub(crate) entry: Entry,
    /// Its place in the ring, in packets or bytes since the queue was made.
    pub(crate) position: u64,
    /// What the host may have known to be over when it rang.
    pub(crate) known: Arc<Clock>,
    pub(crate) due: Instant,
}

/// A job that has started, and whose effects are still to come.
pub(crate) struct Running {
    pub(crate) work: Work,
    pub(crate) position: u64,
    pub(crate) stamp: Stamp,
    /// Everything that is sure to have ended before it started.
    pub(crate) after: Clock,
}

impl Running {
    /// Itself and all that it follows.
    pub(crate) fn ended(&self) -> Clock {
        let mut ended = self.after.clone();
        ended.add(self.stamp);
        ended
    }
}
