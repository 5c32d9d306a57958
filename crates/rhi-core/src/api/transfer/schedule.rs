//! When a transfer may run.

use crate::api::{Device, Stream};
use crate::base::Result;
use crate::engine::{Fence, Fences, Order};

/// What an upload, a readback or a copy between devices waits for, beyond its buffers.
///
/// By default a transfer belongs to no stream, and waits only for earlier work on the same bytes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Schedule {
    pub(crate) stream: Option<Stream>,
    pub(crate) fences: Fences,
}

impl Schedule {
    /// No stream and no fences.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the transfer the stream's next work.
    pub fn on(mut self, stream: &Stream) -> Self {
        self.stream = Some(stream.clone());
        self
    }

    /// Starts the transfer after `fence`, and fails it if that fails.
    pub fn after(self, fence: &Fence) -> Self {
        self.after_all(std::slice::from_ref(fence))
    }

    /// As [`after`](Self::after), for each of `fences`.
    pub fn after_all(mut self, fences: &[Fence]) -> Self {
        self.fences.extend(fences.iter().cloned());
        self
    }

    pub(crate) fn order(&self) -> Order<'_> {
        Order {
            stream: self.stream.as_ref().map(|stream| &*stream.timeline),
            after: &self.fences,
            ..Order::default()
        }
    }

    /// Refuses a stream of another device, for a transfer that only involves `device`.
    pub(crate) fn check(&self, device: &Device) -> Result<()> {
        let owned = self.stream.as_ref().map_or(Ok(()), |stream| device.check_owns(stream.device()));
        owned.map_err(|error| error.context("the stream"))
    }
}
