//! Moving bytes between the host's slices and a device's buffers.
//!
//! Where the host reaches an idle buffer, a transfer is one copy in place. Otherwise it goes through
//! staging memory in chunks, and the host copies one chunk while the device copies another.

mod cursor;
mod gather;
mod readback;
mod reader;
mod spill;
mod ticket;
mod upload;
mod writer;

use std::ptr::NonNull;
use std::sync::Arc;

pub(crate) use gather::Gather;
pub use readback::ReadbackBatch;
pub(crate) use spill::Spill;
pub use ticket::{ReadbackData, Ticket};
pub use upload::UploadBatch;

use crate::list::Footprint;
use crate::memory::Resource;
use crate::region::Region;
use crate::{BufferSlice, CopyLayout, Device, ImageSlice, Result, Schedule, ensure};

/// Up to this size, a transfer in place holds the buffer's lock and needs no fence, and an upload that
/// must be staged is gathered with others.
const SMALL: u64 = 64 << 10;
/// Small enough to stay in the cache between the host's copy and the device's.
const MIN_CHUNK: u64 = 2 << 20;
/// What each of the host's threads takes of a chunk. With less, waking it would cost more than it brings.
const CHUNK_PER_THREAD: u64 = 1 << 20;
/// Chunks of one transfer that are under way at once.
const DEPTH: usize = 4;

/// A box of a buffer, and a box of the same extent in the caller's memory.
struct Pairing {
    resource: Arc<Resource>,
    device: Region,
    host: Region,
    /// The box is cut only at multiples of this many bytes.
    unit: u64,
}

impl Pairing {
    fn linear(slice: BufferSlice<'_>, doing: &str, host_len: usize) -> Result<Self> {
        let (range, len) = (slice.matching(doing, host_len)?, host_len as u64);
        Ok(Self {
            resource: slice.buffer().resource().clone(),
            device: Region::linear(range),
            host: Region::linear(0..len),
            unit: 1,
        })
    }

    fn strided(
        slice: BufferSlice<'_>,
        doing: &str,
        layouts: [CopyLayout; 2],
        host_len: usize,
        extent: [u64; 3],
    ) -> Result<Self> {
        let device = slice.region(doing, layouts[0], extent)?;
        let host = layouts[1].place(extent, 0..host_len as u64);
        let host = host.map_err(|error| slice.blame(doing, error.context("in the host's slice")))?;
        let (device, host) = Region::flatten_pair(device, host);
        Ok(Self { resource: slice.buffer().resource().clone(), device, host, unit: 1 })
    }

    /// One for each box of `slice`.
    fn of_image(
        slice: ImageSlice<'_>,
        doing: &str,
        layout: CopyLayout,
        host_len: usize,
    ) -> Result<impl Iterator<Item = Self> + use<>> {
        let (resource, unit) =
            (slice.image().bytes().resource().clone(), slice.image().format().block_size().into());
        let pairs = slice.pair_with_bytes(doing, layout, 0..host_len as u64)?;
        Ok(pairs.into_iter().map(move |[device, host]| {
            let (device, host) = Region::flatten_pair(device, host);
            Self { resource: resource.clone(), device, host, unit }
        }))
    }
}

impl Device {
    /// The bytes of one staged step: a power of two.
    fn chunk(&self) -> u64 {
        MIN_CHUNK.max(CHUNK_PER_THREAD << self.0.staging_copier.threads().ilog2())
    }

    fn check_transfer<'a>(
        &self,
        call: &str,
        mut pairings: impl Iterator<Item = &'a Pairing>,
        schedule: &Schedule,
    ) -> Result<()> {
        schedule.check(self).map_err(|error| error.context(call))?;
        pairings.try_for_each(|Pairing { resource, .. }| {
            let (ours, name) = (Arc::ptr_eq(&resource.scheduler, self.scheduler()), &resource.name);
            ensure!(ours, InvalidUsage, "{call} on {}: {name} belongs to another device", self.selector());
            Ok(())
        })
    }
}

impl Resource {
    /// Runs `copy`, with the buffer's first byte, if `work` can be done this instant. The buffer stays
    /// locked meanwhile, so the work needs no fence. Returns whether it was done.
    fn try_in_place(
        &self,
        work: &Footprint,
        range: std::ops::Range<u64>,
        copy: impl FnOnce(NonNull<u8>),
    ) -> Result<bool> {
        let mut tracker = self.storage.tracker.lock();
        self.check_unmapped(&tracker, work)?;
        if tracker.conflicts(work).next().is_some() || tracker.must_clear(work) {
            return Ok(false);
        }
        self.storage.poison.check(work)?;
        copy(self.begin_host_access(range.clone())?);
        if !work.writes.is_empty() {
            tracker.take_fresh(work);
            tracker.count(work);
            self.storage.poison.heal(work);
            self.end_host_write(range).inspect_err(|error| self.storage.poison.spread(work, error))?;
        }
        Ok(true)
    }
}
