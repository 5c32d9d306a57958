//! Poison: the bytes that failed work should have written.

use std::sync::atomic::Ordering;

use crate::base::sync::{AtomicBool, Mutex, rank};
use crate::base::{Error, Footprint, RegionMap, Result, Use};
use crate::contract::Program;
use crate::engine::Resource;

/// Exact, unlike the tracker. It changes when work starts or fails, which the tracker puts in order.
#[derive(Default)]
pub(crate) struct Poison {
    any: AtomicBool,
    /// They do not overlap.
    boxes: Mutex<RegionMap<Error>, rank::Poison>,
}

impl Poison {
    /// The error of a poisoned byte that `work` reads before it has overwritten it.
    #[inline]
    pub(crate) fn check(&self, work: &Footprint) -> Result<()> {
        if self.any.load(Ordering::Acquire) { self.search(work) } else { Ok(()) }
    }

    #[cold]
    fn search(&self, work: &Footprint) -> Result<()> {
        let (boxes, mut relevant) = (self.boxes.lock(), RegionMap::default());
        for read in work.reads.iter() {
            boxes.for_each(&read, |region, error| _ = relevant.get_or_insert(*region, error.clone()));
        }
        for (region, usage) in work.uses() {
            let found =
                (usage != Use::Overwrite).then(|| relevant.find(&region, |_, error| Some(error.clone())));
            found.flatten().map_or(Ok(()), Err)?;
            if usage.writes() {
                relevant.subtract(&region);
            }
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn heal(&self, work: &Footprint) {
        if self.any.load(Ordering::Acquire) {
            self.replace(work, None);
        }
    }

    pub(crate) fn spread(&self, work: &Footprint, error: &Error) {
        self.replace(work, Some(error));
    }

    fn replace(&self, work: &Footprint, error: Option<&Error>) {
        let mut boxes = self.boxes.lock();
        for region in work.writes.iter() {
            boxes.subtract(&region);
            error.map(|error| boxes.get_or_insert(region, error.clone()));
        }
        self.any.store(!boxes.is_empty(), Ordering::Release);
    }
}

fn poisons(program: &Program) -> impl Iterator<Item = (&Poison, &Footprint)> {
    program.entries().iter().map(|entry| (&Resource::of(&entry.resource).storage.poison, &entry.footprint))
}

/// Lets the work start, and heals what it overwrites, unless it reads a poisoned byte.
pub(super) fn check_and_heal_poison(program: &Program) -> Result<()> {
    if poisons(program).any(|(poison, _)| poison.any.load(Ordering::Acquire)) {
        poisons(program).try_for_each(|(poison, footprint)| poison.check(footprint))?;
        poisons(program).for_each(|(poison, footprint)| poison.heal(footprint));
    }
    Ok(())
}

pub(crate) fn spread_poison(program: &Program, error: &Error) {
    tracing::warn!(list = program.label(), "work failed: {error}");
    poisons(program).for_each(|(poison, footprint)| poison.spread(footprint, error));
}
