//! The bounds on a device's memory and work.

use crate::base::Result;
use crate::engine::Bounds;
use crate::transfer::DeviceLimits;

const MIN_STAGING_LIMIT: u64 = 1 << 20;

/// How much a device may hold beyond the application's buffers: memory, unfinished work and threads' contexts.
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceDesc(pub(super) DeviceLimits);

impl DeviceDesc {
    /// The default limits.
    pub const fn new() -> Self {
        let bounds = Bounds { in_flight: 1 << 10, backlog: 1 << 16, spill: 1 << 30 };
        Self(DeviceLimits { staging: 64 << 20, cache: 64 << 20, contexts: 64, bounds })
    }

    /// Caps the staging memory of all threads together: 64 MiB by default, 1 MiB at the least.
    /// A transfer that finds no room waits for earlier ones.
    pub const fn staging_limit(mut self, bytes: u64) -> Self {
        self.0.staging = bytes;
        self
    }

    /// Caps the ordinary memory that holds uploads which cannot start yet: 1 GiB by default. An upload
    /// that is behind an event and finds no room is [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    ///
    /// The lists that each stream has not finished are held to the same number of bytes, in which the data of an
    /// [`update`](crate::CommandList::update) counts twice. Past it, the stream is full.
    pub const fn spill_limit(mut self, bytes: u64) -> Self {
        self.0.bounds.spill = bytes;
        self
    }

    /// Caps the freed memory that is kept for new buffers: 64 MiB by default.
    pub const fn cache_limit(mut self, bytes: u64) -> Self {
        self.0.cache = bytes;
        self
    }

    /// Caps each stream's unfinished work, parked work included: 1,024 submissions and transfers by default,
    /// 1 at the least. More waits for room, or is [`WouldBlock`](crate::ErrorKind::WouldBlock) if it was told
    /// not to wait. The transfers that belong to no stream are held to the same number.
    pub const fn in_flight_limit(mut self, count: usize) -> Self {
        self.0.bounds.in_flight = count;
        self
    }

    /// The most submissions that may queue behind an unsignalled [`Event`](crate::Event), beyond the
    /// [`in_flight_limit`](Self::in_flight_limit): 65,536 by default. More are refused with
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory). It also caps work from a callback that must not block, and tags
    /// that have not been drained.
    pub const fn backlog_limit(mut self, count: usize) -> Self {
        self.0.bounds.backlog = count;
        self
    }

    /// Caps the threads that have a context of their own, which is a driver's queue and staging memory: 64 by
    /// default, 1 at the least. More threads share those. Each keeps its own stream, but its work may then
    /// run after another's that the driver already has.
    pub const fn context_limit(mut self, count: usize) -> Self {
        self.0.contexts = count;
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, count) in
            [("in_flight_limit", self.0.bounds.in_flight), ("context_limit", self.0.contexts)]
        {
            ensure!(count > 0, InvalidUsage, "the {name} is 0, and must be at least 1");
        }
        let limit = self.0.staging;
        ensure!(
            limit >= MIN_STAGING_LIMIT,
            InvalidUsage,
            "a staging_limit of {limit} bytes is below {MIN_STAGING_LIMIT}"
        );
        Ok(())
    }
}

impl Default for DeviceDesc {
    fn default() -> Self {
        Self::new()
    }
}
