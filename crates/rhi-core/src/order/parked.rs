//! Work that has its place in the order, and that no queue has.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::roster::Roster;
use crate::Fence;
use crate::sync::{AtomicUsize, Mutex};

/// Each stream's queue has its own, so that streams take no common lock. The rest is the device's.
#[derive(Default)]
pub(super) struct Parked {
    fences: Mutex<FxHashMap<usize, Fence>>,
    count: AtomicUsize,
}

impl Parked {
    /// `roster` is the one that lists this.
    pub(super) fn add(&self, fence: &Fence, roster: &Roster) {
        self.change(|fences| fences.insert(fence.id(), fence.clone()));
        if let Err(error) = roster.check_alive() {
            fence.abandon(&error);
        }
    }

    pub(super) fn remove(&self, fence: &Fence) {
        self.change(|fences| fences.remove(&fence.id()));
    }

    fn change(&self, change: impl FnOnce(&mut FxHashMap<usize, Fence>) -> Option<Fence>) {
        let mut fences = self.fences.lock();
        change(&mut fences);
        self.count.store(fences.len(), Ordering::Relaxed);
    }

    pub(super) fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    pub(super) fn list(&self, fences: &mut Vec<Fence>) {
        fences.extend(self.fences.lock().values().cloned());
    }
}
