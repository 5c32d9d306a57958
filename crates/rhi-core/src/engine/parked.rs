//! Lists of the work that has its place in the order, and that no queue has.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use crate::base::sync::{AtomicUsize, Mutex, rank};
use crate::engine::{DeviceStatus, Fence};

/// Each stream's queue has its own, so that streams take no common lock. The rest is the device's.
#[derive(Default)]
pub(crate) struct ParkedList {
    /// Each with whether it counts against the limits. The joins that a tracker makes do not.
    fences: Mutex<FxHashMap<usize, (Fence, bool)>, rank::Registry>,
    count: AtomicUsize,
}

impl ParkedList {
    /// `status` is of the device that has this list.
    pub(crate) fn add(&self, fence: &Fence, counts: bool, status: &DeviceStatus) {
        self.fences.lock().insert(fence.id(), (fence.clone(), counts));
        self.count.fetch_add(counts.into(), Ordering::Relaxed);
        if let Err(error) = status.check_alive() {
            fence.abandon(&error);
        }
    }

    pub(crate) fn remove(&self, fence: &Fence) {
        let counted = self.fences.lock().remove(&fence.id()).is_some_and(|(_, counts)| counts);
        self.count.fetch_sub(counted.into(), Ordering::Relaxed);
    }

    pub(crate) fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    pub(crate) fn list(&self, fences: &mut Vec<Fence>) {
        fences.extend(self.fences.lock().values().map(|(fence, _)| fence.clone()));
    }
}
