//! What a backend keeps of a program that is submitted again.

use std::any::Any;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use crate::contract::Program;

/// It is forgotten when the program changes.
#[derive(Default)]
pub(crate) struct Retained {
    submissions: AtomicU64,
    native: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Counts the program's changes, once an edition has been taken.
    changes: OnceLock<Arc<AtomicU64>>,
    /// The list's last contents ran only once, and so will these, in all likelihood.
    is_fleeting: bool,
}

/// The count of changes of a program that its list has let go of.
const EXPIRED: u64 = u64::MAX;

/// A list's program as it was at one time. It keeps nothing alive.
#[derive(Clone, Debug)]
pub struct Edition {
    changes: Weak<AtomicU64>,
    seen: u64,
}

impl Edition {
    /// Whether the program may still be submitted as it was.
    pub fn is_current(&self) -> bool {
        self.changes.upgrade().is_some_and(|changes| changes.load(Ordering::Relaxed) == self.seen)
    }
}

impl PartialEq for Edition {
    fn eq(&self, other: &Self) -> bool {
        self.changes.ptr_eq(&other.changes) && self.seen == other.seen
    }
}

impl Eq for Edition {}

impl Clone for Retained {
    fn clone(&self) -> Self {
        Self { is_fleeting: self.submissions.load(Ordering::Relaxed) == 1, ..Self::default() }
    }
}

impl Retained {
    pub(crate) fn count_submission(&self) {
        self.submissions.fetch_add(1, Ordering::Relaxed);
    }

    /// Says that the program will neither be changed nor submitted again.
    pub(crate) fn expire(&self) {
        self.changes.get().inspect(|changes| changes.store(EXPIRED, Ordering::Relaxed));
    }

    #[inline]
    pub(crate) fn forget(&mut self) {
        if *self.submissions.get_mut() > 0 {
            self.is_fleeting = mem::take(self.submissions.get_mut()) == 1;
            self.native.take();
            self.changes.get().inspect(|changes| _ = changes.fetch_add(1, Ordering::Relaxed));
        }
    }
}

impl Program {
    /// What `build` made of this program, once it has been submitted more than once unchanged. That is
    /// dropped with the program, or when it changes, and never while it is in flight.
    pub fn retained<T: Any + Send + Sync>(&self, build: impl FnOnce() -> T) -> Option<&T> {
        let Retained { submissions, native, .. } = &self.retained;
        (submissions.load(Ordering::Relaxed) > 1)
            .then(|| native.get_or_init(|| Box::new(build())))?
            .downcast_ref()
    }

    /// For a backend that keeps what it has encoded itself. Programs of equal editions have the same commands and
    /// the same resources. `None` if the program is not expected again, or has a native command, which may do
    /// something else each time.
    pub fn edition(&self) -> Option<Edition> {
        let Retained { submissions, changes, is_fleeting, .. } = &self.retained;
        let is_expected =
            submissions.load(Ordering::Relaxed) > u64::from(*is_fleeting) && self.natives.is_empty();
        let changes = is_expected.then(|| changes.get_or_init(Arc::default))?;
        let seen = changes.load(Ordering::Relaxed);
        (seen != EXPIRED).then(|| Edition { changes: Arc::downgrade(changes), seen })
    }
}
