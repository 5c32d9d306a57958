//! The buffers of a program, each once, with what the program does to them.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Slot;
use super::ranges::{Footprint, Ranges, Use};
use crate::memory::Resource;
use crate::recycled::Recycled;

/// Up to this many entries are searched; more are indexed.
const MAX_SEARCH: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Table {
    entries: Vec<Entry>,
    /// From a storage's id to its entry, so that aliases share one.
    index: FxHashMap<u64, Slot>,
    /// Counts barriers.
    epoch: u64,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) resource: Recycled<Resource>,
    pub(crate) footprint: Footprint,
    first_epoch: u64,
    last_epoch: u64,
    /// The uses in `last_epoch`, unless that is the first one and `footprint` says the same.
    recent: Footprint,
}

impl Table {
    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(crate) fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    pub(crate) fn entry(&self, slot: Slot) -> &Entry {
        &self.entries[slot.index()]
    }

    #[inline]
    pub(crate) fn slot(&mut self, resource: &Arc<Resource>) -> Slot {
        let id = resource.storage.id;
        let known = if self.entries.len() <= MAX_SEARCH {
            self.entries.iter().position(|entry| entry.resource.storage.id == id).map(Slot::at)
        } else {
            self.index.get(&id).copied()
        };
        known.unwrap_or_else(|| self.push(resource))
    }

    #[inline(never)]
    fn push(&mut self, resource: &Arc<Resource>) -> Slot {
        let (footprint, recent) = Default::default();
        self.entries.push(Entry {
            resource: resource.clone().into(),
            footprint,
            first_epoch: 0,
            last_epoch: 0,
            recent,
        });
        if self.entries.len() > MAX_SEARCH {
            let unindexed = self.entries.iter().enumerate().skip(self.index.len());
            self.index.extend(unindexed.map(|(at, entry)| (entry.resource.storage.id, Slot::at(at))));
        }
        Slot::at(self.entries.len() - 1)
    }

    /// Whether this use conflicts with one since the last barrier.
    #[inline(always)]
    pub(crate) fn is_hazard(&self, slot: Slot, range: &Range<u64>, usage: Use) -> bool {
        self.entries.get(slot.index()).is_some_and(|entry| {
            let recent = if entry.first_epoch == self.epoch { &entry.footprint } else { &entry.recent };
            entry.last_epoch == self.epoch && recent.conflicts(range, usage.writes())
        })
    }

    /// Notes a use. The program's own inline bytes have no entry, and need none: nothing writes them.
    #[inline(always)]
    pub(crate) fn note(&mut self, slot: Slot, range: Range<u64>, usage: Use) {
        let Some(entry) = self.entries.get_mut(slot.index()) else {
            return;
        };
        if entry.footprint.is_empty() {
            entry.first_epoch = self.epoch;
        }
        if entry.last_epoch != self.epoch {
            entry.last_epoch = self.epoch;
            entry.recent.clear();
        }
        if entry.first_epoch != self.epoch {
            entry.recent.add(range.clone(), usage);
        }
        entry.footprint.add(range, usage);
    }

    /// Whether any of these reads conflicts with a use since the last barrier.
    pub(crate) fn is_hazard_to_read(&self, slot: Slot, ranges: &Ranges) -> bool {
        !self.entry(slot).footprint.writes.is_empty()
            && ranges.iter().any(|range| self.is_hazard(slot, range, Use::Read))
    }

    pub(crate) fn note_reads(&mut self, slot: Slot, ranges: Ranges) {
        match &mut self.entries[slot.index()] {
            entry if entry.footprint.is_empty() => {
                (entry.footprint.needs, entry.first_epoch, entry.last_epoch) =
                    (ranges, self.epoch, self.epoch);
            }
            _ => ranges.iter().for_each(|range| self.note(slot, range.clone(), Use::Read)),
        }
    }

    /// Each resource, with the bytes that are read of it, which the table forgets.
    pub(crate) fn take_reads(&mut self) -> impl Iterator<Item = (&Arc<Resource>, Ranges)> {
        self.entries.iter_mut().map(|entry| (&*entry.resource, std::mem::take(&mut entry.footprint.needs)))
    }

    pub(crate) fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.index.clear();
    }
}
