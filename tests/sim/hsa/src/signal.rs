//! Signals, and the order that they establish.
//!
//! The host reads a signal with a plain load, which nothing here can see. So it is taken to know of all work
//! that any signal has announced, and what it submits afterwards follows that work.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use rustc_hash::FxHashMap;
use sim_model::clock::Clock;

use crate::job::Stop;
use crate::ledger::Misuse;
use crate::memory::{Memory, Shared};

/// The start of `amd_signal_t`. A signal's handle is its address.
#[repr(C, align(64))]
pub(crate) struct Signal {
    kind: AtomicI64,
    pub(crate) value: AtomicI64,
    mailbox: AtomicU64,
    event: AtomicU32,
    pub(crate) start: AtomicU64,
    pub(crate) end: AtomicU64,
}

// SAFETY: its fields are atomic integers.
unsafe impl Shared for Signal {}

impl Signal {
    /// The offset of `value`.
    pub(crate) const VALUE: u64 = 8;

    pub(crate) fn is_valid(&self) -> bool {
        const USER: i64 = 1;
        self.kind.load(SeqCst) == USER
    }

    /// The event that wakes its waiters. Read it before the store that lets them destroy the signal.
    pub(crate) fn event(&self) -> Option<u32> {
        (self.mailbox.load(SeqCst) != 0).then(|| self.event.load(SeqCst))
    }
}

/// What the GPUs have done to one value.
#[derive(Clone, Copy, Default)]
struct Changes {
    sum: i64,
    times_zeroed: u64,
}

/// A wait for a value to be 0.
pub(crate) struct Dependency {
    address: u64,
    /// The value, and the changes so far, when the wait was submitted.
    submitted: (i64, Changes),
}

#[derive(Default)]
pub(crate) struct Signals {
    /// By the address of the value: its changes, and the work that they followed.
    records: FxHashMap<u64, (Changes, Clock)>,
    /// All that the host may know to have ended.
    pub(crate) announced: Arc<Clock>,
}

impl Signals {
    fn look(&self, gpu: usize, address: u64, memory: &mut Memory) -> Result<(i64, Changes), Stop> {
        let value = memory.shared::<AtomicI64>(gpu, address)?.load(SeqCst);
        Ok((value, self.records.get(&address).map(|record| record.0).unwrap_or_default()))
    }

    pub(crate) fn dependency(
        &self,
        gpu: usize,
        address: u64,
        memory: &mut Memory,
    ) -> Result<Dependency, Stop> {
        Ok(Dependency { address, submitted: self.look(gpu, address, memory)? })
    }

    /// Whether the value has been 0 since the wait was submitted.
    pub(crate) fn is_met(&self, gpu: usize, wait: &Dependency, memory: &mut Memory) -> Result<bool, Stop> {
        let ((value, changes), (first_value, first_changes)) =
            (self.look(gpu, wait.address, memory)?, wait.submitted);
        Ok(value == 0 || first_value == 0 || changes.times_zeroed != first_changes.times_zeroed)
    }

    /// Adds to `after` the work that a wait has waited for. If the job `needs` the 0, it must still be there:
    /// a real GPU could have missed it.
    pub(crate) fn follow(
        &self,
        gpu: usize,
        wait: &Dependency,
        needs: bool,
        after: &mut Clock,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        let ((value, changes), (first_value, first_changes)) =
            (self.look(gpu, wait.address, memory)?, wait.submitted);
        if value != 0 && needs {
            let handle = wait.address - Signal::VALUE;
            Misuse::Signal.report(&format!("{handle:#x} was raised to {value} again before the work on GPU {gpu} that waits for it had started"));
        } else if value != 0 || first_value == 0 {
            return Ok(());
        }
        let by_gpus_alone = first_value.wrapping_add(changes.sum).wrapping_sub(first_changes.sum) == 0;
        let record = self.records.get(&wait.address).filter(|_| by_gpus_alone);
        after.join(record.map_or(&self.announced, |(_, clock)| clock));
        Ok(())
    }

    /// Drops what is known of single signals, none of which outlives ROCr.
    pub(crate) fn forget(&mut self) {
        self.records.clear();
    }

    pub(crate) fn announce(&mut self, ended: &Clock) {
        Arc::make_mut(&mut self.announced).join(ended);
    }

    /// Adds to a value, which announces that `ended` is over.
    pub(crate) fn add(
        &mut self,
        gpu: usize,
        address: u64,
        amount: i64,
        ended: &Clock,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        let value = memory.shared::<AtomicI64>(gpu, address)?;
        self.announce(ended);
        let (changes, clock) = self.records.entry(address).or_default();
        clock.join(ended);
        changes.sum = changes.sum.wrapping_add(amount);
        changes.times_zeroed += u64::from(value.fetch_add(amount, SeqCst).wrapping_add(amount) == 0);
        Ok(())
    }
}
