//! The imports of host memory that a device keeps for copies.
//!
//! A kernel driver may walk the pages of every import at each submission, and some allow only 4,096 allocations. So only
//! a few are kept, and the planner has a buffer imported only once its copies have shown that this pays.

use std::sync::{Arc, Weak};

use crate::engine::Storage;

const MAX_CACHED_IMPORTS: usize = 64;

/// The copies of a buffer that a device has not imported.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    /// The seconds that an import would have saved them.
    pub(crate) savings: f64,
    /// The cache's time at the last of them, or 0.
    pub(crate) last_copy: u64,
}

#[derive(Default)]
pub(super) struct ImportCache {
    /// Each imported storage with the time of its last copy, the earliest first.
    entries: Vec<(Weak<Storage>, u64)>,
    /// Counts copies.
    clock: u64,
}

impl ImportCache {
    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// How many imports can be added for buffers that were last copied at `last_copy`. They may replace only those that
    /// have gone unused since then, so a cycle through more buffers than fit does not import each in turn.
    pub(super) fn room(&self, last_copy: u64) -> usize {
        let stays =
            |(storage, used): &&(Weak<Storage>, u64)| *used >= last_copy && storage.strong_count() > 0;
        MAX_CACHED_IMPORTS - self.entries.iter().filter(stays).count()
    }

    /// Notes a copy that uses an import, which it has just made if `is_new`. Returns the storage whose import must go.
    pub(super) fn note_use(&mut self, storage: &Arc<Storage>, is_new: bool) -> Option<Weak<Storage>> {
        if !self.remove(storage) && !is_new {
            return None;
        }
        if is_new {
            self.entries.retain(|(storage, _)| storage.strong_count() > 0);
        }
        let now = self.tick();
        self.entries.push((Arc::downgrade(storage), now));
        (self.entries.len() > MAX_CACHED_IMPORTS).then(|| self.entries.remove(0).0)
    }

    /// Returns whether the import was in the cache.
    pub(super) fn remove(&mut self, storage: &Storage) -> bool {
        let index = self.entries.iter().rposition(|(known, _)| std::ptr::eq(known.as_ptr(), storage));
        index.map(|index| self.entries.remove(index)).is_some()
    }
}
