//! Fences: the end of a piece of work, as the application and the scheduler see it.

pub(super) mod deferred;
pub(super) mod event;
mod gate;
mod parking;
pub(super) mod state;
mod wait;

use std::fmt;
use std::future::Future;
use std::num::NonZero;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};

use self::state::Shared;
use crate::base::{Recycled, Result, is_forked, unique_id};
use crate::contract::Timing;
use crate::engine::State;

/// Ends when its work has ended, failed or been cancelled, and keeps the outcome.
///
/// Buffers order their own uses, so a fence is only needed to time the host against a device, or to
/// order work that shares no buffer. It keeps no device or buffer alive. It is also a [`Future`], on
/// any executor.
pub struct Fence {
    shared: Recycled<Shared>,
    /// Names the waker that this handle has left with the fence, once it has been polled.
    waker_key: Option<NonZero<u64>>,
}

impl Clone for Fence {
    #[inline]
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), waker_key: None }
    }
}

impl Drop for Fence {
    #[inline]
    fn drop(&mut self) {
        if let Some(key) = self.waker_key.filter(|_| !is_forked()) {
            self.forget_waker(key.get());
        }
    }
}

impl Fence {
    /// A fence that has already ended well.
    pub fn done() -> Self {
        static DONE: LazyLock<Fence> = LazyLock::new(|| Fence::new(State::Ended));
        DONE.clone()
    }

    /// Whether the work has ended, well or not. Does not wait for it.
    pub fn is_done(&self) -> bool {
        self.status().is_some()
    }

    /// The outcome of the work, or `None` while it has not ended. Does not wait for it.
    pub fn status(&self) -> Option<Result<()>> {
        self.refresh();
        self.outcome()
    }

    /// The times of the submitted list's scopes, in the order in which they began, or `None` while
    /// the work has not ended. Does not wait for it.
    ///
    /// The list is empty if the work failed, or the device lacks [`Features::timestamps`](crate::Features).
    pub fn timings(&self) -> Option<&[Timing]> {
        self.is_done().then(|| self.recorded_timings())
    }
}

impl Future for Fence {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.refresh();
        let key = self.waker_key.map_or_else(unique_id, NonZero::get);
        self.waker_key = NonZero::new(key);
        self.poll_outcome(key, context.waker()).map_or(Poll::Pending, Poll::Ready)
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence").field("state", &self.state()).field("outcome", &self.outcome()).finish()
    }
}
