//! Identities, and how objects are called in messages.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number that no other object of this process has had.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Displays as `"weights"` for an object with a label, and as `buffer #12` for one without.
#[derive(Clone)]
pub(crate) struct Name {
    noun: &'static str,
    id: u64,
    label: Option<Arc<str>>,
}

impl Name {
    pub(crate) fn new(noun: &'static str, label: Option<&str>) -> Self {
        Self { noun, id: unique_id(), label: label.map(Arc::from) }
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub(crate) fn shared_label(&self) -> Option<Arc<str>> {
        self.label.clone()
    }

    pub(crate) fn set_label(&mut self, label: &str) {
        self.label = Some(label.into());
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(f, "{label:?}"),
            None => write!(f, "{} #{}", self.noun, self.id),
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
