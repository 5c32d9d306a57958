//! Objects that the program names by handle. No handle is used twice, so a stale one is always caught.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use crate::error::{Failure, Misuse, Result};

/// Returns a number that nothing else has, above the special stream handles and the contexts.
pub(crate) fn fresh() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

pub(crate) struct Table<T> {
    noun: &'static str,
    objects: FxHashMap<usize, T>,
}

impl<T> Table<T> {
    pub(crate) fn new(noun: &'static str) -> Self {
        Self { noun, objects: FxHashMap::default() }
    }

    pub(crate) fn insert(&mut self, object: T) -> usize {
        let handle = fresh();
        self.objects.insert(handle, object);
        handle
    }

    pub(crate) fn get(&mut self, handle: usize) -> Result<&mut T> {
        self.objects.get_mut(&handle).ok_or_else(|| stale(self.noun, handle))
    }

    pub(crate) fn remove(&mut self, handle: usize) -> Result<T> {
        self.objects.remove(&handle).ok_or_else(|| stale(self.noun, handle))
    }

    /// Removes the objects that `doomed` picks, and returns them.
    pub(crate) fn take(&mut self, mut doomed: impl FnMut(&T) -> bool) -> Vec<T> {
        self.objects.extract_if(|_, object| doomed(object)).map(|(_, object)| object).collect()
    }

    pub(crate) fn contains(&self, handle: usize) -> bool {
        self.objects.contains_key(&handle)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.objects.values()
    }

    pub(crate) fn len(&self) -> usize {
        self.objects.len()
    }
}

fn stale(noun: &str, handle: usize) -> Failure {
    Misuse::Handle.because(format!("{noun} {handle:#x} was destroyed or never existed"))
}
