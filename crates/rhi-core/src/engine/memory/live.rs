//! Counting the buffers and images that the application holds, by label.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::base::Name;
use crate::base::sync::{Mutex, rank};

/// Whether they are images, and their label.
pub(crate) type Group = (bool, Option<Arc<str>>);

/// The number and the bytes of each group. Objects with no label take no lock.
#[derive(Default)]
pub(crate) struct LiveMemory {
    unlabelled: [[AtomicU64; 2]; 2],
    labelled: Mutex<FxHashMap<Group, [u64; 2]>, rank::Registry>,
}

impl LiveMemory {
    /// Counts an object that has been made, or with a `sign` of -1, one that has been dropped.
    #[inline]
    pub(crate) fn count(&self, is_image: bool, name: &Name, bytes: u64, sign: i64) {
        let changes = [sign as u64, bytes.wrapping_mul(sign as u64)];
        let Some(label) = name.shared_label() else {
            let totals = &self.unlabelled[usize::from(is_image)];
            return iter::zip(totals, changes)
                .for_each(|(total, change)| _ = total.fetch_add(change, Ordering::Relaxed));
        };
        let (mut groups, group) = (self.labelled.lock(), (is_image, Some(label)));
        // Dropping finds its group, and so allocates nothing.
        let totals = groups.entry(group.clone()).or_default();
        *totals = [0, 1].map(|index| totals[index].wrapping_add(changes[index]));
        if totals[0] == 0 {
            groups.remove(&group);
        }
    }

    pub(crate) fn groups(&self) -> Vec<(Group, [u64; 2])> {
        let unlabelled = [false, true].map(|is_image| {
            (
                (is_image, None),
                self.unlabelled[usize::from(is_image)].each_ref().map(|total| total.load(Ordering::Relaxed)),
            )
        });
        let mut groups: Vec<_> = self.labelled.lock().clone().into_iter().collect();
        groups.extend(unlabelled.into_iter().filter(|(_, [count, _])| *count > 0));
        groups
    }
}
