//! The bounds on a device's memory and work.

use crate::order::Bounds;
use crate::{Result, ensure};

const MIN_STAGING_LIMIT: u64 = 1 << 20;

/// How much a device may hold beyond the application's buffers: memory, unfinished work and threads' contexts.
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceDesc {
    pub(super) staging_limit: u64,
    pub(super) spill_limit: u64,
    pub(super) cache_limit: u64,
    pub(super) bounds: Bounds,
    pub(super) context_limit: usize,
}

impl DeviceDesc {
    /// The default limits.
    pub const fn new() -> Self {
        Self {
            staging_limit: 64 << 20,
            spill_limit: 1 << 30,
            cache_limit: 64 << 20,
            bounds: Bounds { in_flight: 1 << 10, backlog: 1 << 16 },
            context_limit: 64,
        }
    }

    /// Caps the staging memory of all threads together: 64 MiB by default, 1 MiB at the least.
    /// A transfer that finds no room waits for earlier ones.
    pub const fn staging_limit(mut self, bytes: u64) -> Self {
        self.staging_limit = bytes;
        self
    }

    /// Caps the ordinary memory that holds uploads which cannot start yet: 1 GiB by default. An upload
    /// that is behind an event and finds no room is [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    pub const fn spill_limit(mut self, bytes: u64) -> Self {
        self.spill_limit = bytes;
        self
    }

    /// Caps the freed memory that is kept for new buffers: 64 MiB by default. Buffers of more than a
    /// quarter of this are never kept.
    pub const fn cache_limit(mut self, bytes: u64) -> Self {
        self.cache_limit = bytes;
        self
    }

    /// Caps each stream's unfinished work, parked work included: 1,024 submissions and transfers by default,
    /// 1 at the least. More waits for room, or is [`WouldBlock`](crate::ErrorKind::WouldBlock) if it was told
    /// not to wait. The transfers that belong to no stream are held to the same number.
    pub const fn in_flight_limit(mut self, count: usize) -> Self {
        self.bounds.in_flight = count;
        self
    }

    /// Caps what is let in past the [`in_flight_limit`](Self::in_flight_limit) where only the application
    /// can make room: work behind an event, work from a callback that must not block, and tags that have not
    /// been drained. It is 65,536 by default, and more is [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    pub const fn backlog_limit(mut self, count: usize) -> Self {
        self.bounds.backlog = count;
        self
    }

    /// Caps the threads that have a context of their own, which is a driver's queue and staging memory: 64 by
    /// default, 1 at the least. More threads share those. Each keeps its own stream, but its work may then
    /// run after another's that the driver already has.
    pub const fn context_limit(mut self, count: usize) -> Self {
        self.context_limit = count;
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, count) in
            [("in_flight_limit", self.bounds.in_flight), ("context_limit", self.context_limit)]
        {
            ensure!(count > 0, InvalidUsage, "the {name} is 0, and must be at least 1");
        }
        let limit = self.staging_limit;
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
