//! The buffers of a program, each once, with what the program does to them.

use rustc_hash::FxHashMap;

use crate::base::{ByteSet, Footprint, Shape, Use};
use crate::contract::{AsResource, ResourceRef, Slot};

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
    pub(crate) resource: ResourceRef,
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

    #[inline(always)]
    pub(crate) fn slot(&mut self, resource: &impl AsResource) -> Slot {
        self.find(resource.id()).unwrap_or_else(|| self.push(resource))
    }

    #[inline(always)]
    pub(crate) fn find(&self, id: u64) -> Option<Slot> {
        if self.entries.len() <= MAX_SEARCH {
            self.entries.iter().position(|entry| entry.resource.id == id).map(Slot::at)
        } else {
            self.index.get(&id).copied()
        }
    }

    #[inline(never)]
    fn push(&mut self, resource: &impl AsResource) -> Slot {
        let (footprint, recent) = Default::default();
        self.entries.push(Entry {
            resource: resource.to_ref(),
            footprint,
            first_epoch: 0,
            last_epoch: 0,
            recent,
        });
        if self.entries.len() > MAX_SEARCH {
            let unindexed = self.entries.iter().enumerate().skip(self.index.len());
            self.index.extend(unindexed.map(|(at, entry)| (entry.resource.id, Slot::at(at))));
        }
        Slot::at(self.entries.len() - 1)
    }

    /// Whether this use conflicts with one since the last barrier.
    #[inline(always)]
    pub(crate) fn is_hazard(&self, slot: Slot, bytes: &impl Shape, usage: Use) -> bool {
        let Some(entry) = self.entries.get(slot.index()) else { return false };
        let recent = if entry.first_epoch == self.epoch { &entry.footprint } else { &entry.recent };
        entry.last_epoch == self.epoch && recent.conflicts(bytes, usage.writes())
    }

    /// Notes a use. The program's own inline bytes have no entry, and need none: nothing writes them.
    #[inline(always)]
    pub(crate) fn note(&mut self, slot: Slot, bytes: &impl Shape, usage: Use) {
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
            entry.recent.add(bytes, usage);
        }
        entry.footprint.add(bytes, usage);
    }

    /// Whether any of these reads conflicts with a use since the last barrier.
    pub(crate) fn is_hazard_to_read(&self, slot: Slot, reads: &ByteSet) -> bool {
        !self.entry(slot).footprint.writes.is_empty()
            && reads.iter().any(|bytes| self.is_hazard(slot, &bytes, Use::Read))
    }

    pub(crate) fn note_reads(&mut self, slot: Slot, reads: ByteSet) {
        match &mut self.entries[slot.index()] {
            entry if entry.footprint.is_empty() => {
                (entry.footprint.reads, entry.first_epoch, entry.last_epoch) =
                    (reads, self.epoch, self.epoch);
            }
            _ => reads.iter().for_each(|bytes| self.note(slot, &bytes, Use::Read)),
        }
    }

    /// Slot by slot, the bytes that are read, which the table forgets.
    pub(crate) fn take_reads(&mut self) -> impl Iterator<Item = ByteSet> {
        self.entries.iter_mut().map(|entry| std::mem::take(&mut entry.footprint.reads))
    }

    pub(crate) fn footprint_mut(&mut self, slot: Slot) -> &mut Footprint {
        &mut self.entries[slot.index()].footprint
    }

    pub(crate) fn pass_barrier(&mut self) {
        self.epoch += 1;
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.index.clear();
    }
}
