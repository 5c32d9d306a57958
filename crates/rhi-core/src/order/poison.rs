//! The bytes that failed work should have written.

use std::sync::atomic::Ordering;

use rangemap::RangeMap;

use crate::backend::Program;
use crate::list::Footprint;
use crate::sync::{AtomicBool, Mutex};
use crate::{Error, Result};

/// Exact, unlike the tracker. It changes when work starts or fails, which the tracker puts in order.
#[derive(Default)]
pub(crate) struct Poison {
    any: AtomicBool,
    bytes: Mutex<RangeMap<u64, Error>>,
}

impl Poison {
    /// The error of a poisoned byte that `work` needs.
    pub(crate) fn check(&self, work: &Footprint) -> Result<()> {
        if !self.any.load(Ordering::Acquire) {
            return Ok(());
        }
        let bytes = self.bytes.lock();
        let found = work.needs.iter().find_map(|range| bytes.overlapping(range).next());
        found.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    pub(crate) fn heal(&self, work: &Footprint) {
        if self.any.load(Ordering::Acquire) {
            let mut bytes = self.bytes.lock();
            work.writes.iter().for_each(|range| bytes.remove(range.clone()));
            self.any.store(!bytes.is_empty(), Ordering::Release);
        }
    }

    pub(crate) fn spread(&self, work: &Footprint, error: &Error) {
        let mut bytes = self.bytes.lock();
        work.writes.iter().for_each(|range| bytes.insert(range.clone(), error.clone()));
        self.any.store(!bytes.is_empty(), Ordering::Release);
    }
}

/// Lets the work start, and heals what it overwrites, unless it needs a poisoned byte.
pub(super) fn start(effects: &Program) -> Result<()> {
    effects.entries().iter().try_for_each(|entry| entry.resource.storage.poison.check(&entry.footprint))?;
    effects.entries().iter().for_each(|entry| entry.resource.storage.poison.heal(&entry.footprint));
    Ok(())
}

pub(super) fn fail(effects: &Program, error: &Error) {
    tracing::warn!(list = effects.label(), "work failed: {error}");
    effects.entries().iter().for_each(|entry| entry.resource.storage.poison.spread(&entry.footprint, error));
}
