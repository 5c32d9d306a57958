//! Counting bytes that come and go.

use std::sync::atomic::{AtomicU64, Ordering};

/// A number of bytes, and the most that it has been.
#[derive(Default)]
pub(crate) struct Gauge {
    value: AtomicU64,
    peak: AtomicU64,
}

impl Gauge {
    pub(crate) fn get(&self) -> u64 {
        self.value.load(Ordering::Relaxed)
    }

    pub(crate) fn peak(&self) -> u64 {
        self.peak.load(Ordering::Relaxed)
    }

    pub(crate) fn add(&self, bytes: u64) {
        self.note(self.value.fetch_add(bytes, Ordering::Relaxed) + bytes);
    }

    /// Adds `bytes`, unless the sum would exceed `limit`.
    pub(crate) fn try_add(&self, bytes: u64, limit: u64) -> bool {
        let grow = |value: u64| value.checked_add(bytes).filter(|&sum| sum <= limit);
        self.value
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, grow)
            .map(|old| self.note(old + bytes))
            .is_ok()
    }

    pub(crate) fn sub(&self, bytes: u64) {
        self.value.fetch_sub(bytes, Ordering::SeqCst);
    }

    fn note(&self, value: u64) {
        if value > self.peak() {
            self.peak.fetch_max(value, Ordering::Relaxed);
        }
    }
}
