//! The bounds on a device's memory.

use crate::{Result, ensure};

const MIN_STAGING_LIMIT: u64 = 1 << 20;

/// How much memory a device may hold beyond the application's buffers.
#[derive(Clone, Debug)]
#[must_use]
pub struct DeviceDesc {
    pub(super) staging_limit: u64,
    pub(super) spill_limit: u64,
    pub(super) cache_limit: u64,
}

impl DeviceDesc {
    /// The default limits.
    pub const fn new() -> Self {
        Self { staging_limit: 64 << 20, spill_limit: 1 << 30, cache_limit: 64 << 20 }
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

    pub(crate) fn check(&self) -> Result<()> {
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
