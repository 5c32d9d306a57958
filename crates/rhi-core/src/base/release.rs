//! Telling an owner that we have finished with what it lent.

use std::fmt;

use crate::base::sync::{Mutex, rank};
use crate::base::{catch_panic, without_blocking};

/// Calls the application's callback when it is dropped. A panic in there is logged, and a blocking
/// CrossRHI call refused, since it may run on any thread.
#[derive(Default)]
pub struct Release(Mutex<Option<Box<dyn FnOnce() + Send>>, rank::Leaf>);

impl Release {
    /// Keeps `callback` until this is dropped.
    pub fn new(callback: impl FnOnce() + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::new(callback))))
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        if let Some(callback) = self.0.get_mut().take() {
            without_blocking("a release callback", || catch_panic(callback));
        }
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Release").finish_non_exhaustive()
    }
}
