//! A timeline semaphore that crosses between simulated drivers: an anonymous file of one 64-bit counter.

use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;

use crate::exported::{Refusal, reopen, sealed};

const LENGTH: u64 = size_of::<u64>() as u64;

/// A mapping of the counter. It holds no descriptor.
#[derive(Debug)]
pub struct Timeline(MmapRaw);

impl Timeline {
    /// Makes a timeline at 0, and the descriptor that stands for it.
    pub fn create() -> io::Result<(Self, OwnedFd)> {
        let file = sealed(c"simulated timeline", LENGTH)?;
        Ok((Self(MmapRaw::map_raw(&file)?), file.into()))
    }

    /// Maps the timeline behind `fd`, which stays the caller's.
    pub fn import(fd: RawFd) -> Result<Self, Refusal> {
        let map = MmapRaw::map_raw(&reopen(fd)?).ok().filter(|map| map.len() as u64 == LENGTH);
        map.map(Self).ok_or(Refusal::Foreign)
    }

    /// The value that it has reached.
    pub fn value(&self) -> u64 {
        self.counter().load(Ordering::Acquire)
    }

    /// Raises it to at least `value`, and returns what it was.
    pub fn raise(&self, value: u64) -> u64 {
        self.counter().fetch_max(value, Ordering::AcqRel)
    }

    fn counter(&self) -> &AtomicU64 {
        // SAFETY: the mapping starts on a page and has eight bytes, which are only ever used atomically.
        unsafe { AtomicU64::from_ptr(self.0.as_mut_ptr().cast()) }
    }
}
