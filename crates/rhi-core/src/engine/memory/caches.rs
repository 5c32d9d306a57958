//! Memory that is only kept for reuse, and giving it up when a driver has no more.

use std::sync::{Arc, Weak};

use crate::base::sync::{Mutex, rank};
use crate::base::{Result, in_driver};
use crate::contract::{Card, TrimScope, retry_after_trimming};
use crate::engine::{Scheduler, State, with_each_device};

/// A cache that lies above the engine.
pub(crate) trait Trimmable: Send + Sync {
    /// Frees what nothing uses. It waits for no work, and may be called in the middle of a submission.
    fn trim(&self);
}

/// A device's [`Trimmable`] caches.
#[derive(Default)]
pub(crate) struct Caches(Mutex<Vec<Weak<dyn Trimmable>>, rank::Registry>);

impl Caches {
    pub(crate) fn add(&self, cache: &Arc<impl Trimmable + 'static>) {
        self.0.lock().push(Arc::downgrade(cache) as _);
    }

    pub(crate) fn trim(&self) {
        let all: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        all.iter().for_each(|cache| cache.trim());
    }
}

/// Trims every device whose caches may fill the memory of `card`.
pub(crate) fn trim_card(card: &Card) {
    with_each_device(|device| {
        if device.card.may_share_memory(card) {
            device.trim();
        }
    });
}

impl Scheduler {
    pub(crate) fn trim_scope(&self, scope: TrimScope) {
        match scope {
            TrimScope::Device => self.trim(),
            TrimScope::Card => trim_card(&self.card),
        }
    }

    /// Calls the driver, and if memory is short, again after freeing all that can be. That waits for the work on dropped
    /// buffers. A failed attempt must change nothing.
    pub(crate) fn with_room<T>(&self, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry(State::External, attempt)
    }

    /// As [`with_room`](Self::with_room), for work that has its place in the order. It waits only for work that a
    /// driver has, since any other might be waiting for the caller.
    pub(crate) fn with_room_for_work<T>(&self, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry(State::Issued, attempt)
    }

    fn retry<T>(&self, awaited: State, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let trim = |scope: TrimScope| {
            self.heap.dropped.wait_until(0, awaited);
            self.trim_scope(scope);
        };
        self.status.observe(retry_after_trimming(TrimScope::ALL, trim, || in_driver(&mut attempt)))
    }
}
