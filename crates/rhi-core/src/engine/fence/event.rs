//! A fence that the host ends.

use crate::base::{Result, is_forked};
use crate::engine::{Fence, State};

/// Holds work back until the host says so.
///
/// Dropping an event without signalling it fails its fence with
/// [`Cancelled`](crate::ErrorKind::Cancelled), and with that all work that waits for it.
///
/// ```
/// # use rhi_core::Event;
/// let event = Event::new();
/// let fence = event.fence();
/// assert!(!fence.is_done());
/// event.signal();
/// assert!(fence.wait().is_ok());
/// ```
#[derive(Debug)]
#[must_use = "an event that is dropped cancels the work that waits for it"]
pub struct Event(Fence);

impl Event {
    /// An event that has not been signalled.
    pub fn new() -> Self {
        Self(Fence::new(State::External))
    }

    /// The fence that ends when the event is signalled or dropped.
    pub fn fence(&self) -> Fence {
        self.0.clone()
    }

    /// Lets the waiting work go.
    pub fn signal(self) {
        self.end(|| Ok(()));
    }

    fn end(&self, outcome: impl FnOnce() -> Result<()>) {
        if !self.0.has_ended() && !is_forked() {
            self.0.end(outcome());
        }
    }
}

impl Default for Event {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.end(|| Err(error!(Cancelled, "an event was dropped before it was signalled")));
    }
}
