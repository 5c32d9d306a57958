//! Checking the boxes of an upload or a readback.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::api::{Buffer, BufferSlice, Device, ImageSlice, Schedule};
use crate::base::{CopyLayout, Error, Region, Result};
use crate::transfer::{Area, HostBox, HostBoxes, HostData};

/// A box that has been checked, before it is known where the caller's side of it lies.
pub(super) struct Pairing {
    area: Area,
    host: Region,
    unit: u64,
}

impl Pairing {
    pub(super) fn linear(slice: BufferSlice<'_>, doing: &str, host_len: usize) -> Result<Self> {
        let range = slice.matching(doing, host_len)?;
        Ok(Self::new(slice.buffer(), Region::linear(range), Region::linear(0..host_len as u64), 1))
    }

    pub(super) fn strided(
        slice: BufferSlice<'_>,
        doing: &str,
        layouts: [CopyLayout; 2],
        host_len: usize,
        extent: [u64; 3],
    ) -> Result<Self> {
        let region = slice.region(doing, layouts[0], extent)?;
        let host = layouts[1].place(extent, 0..host_len as u64);
        let host = host.map_err(|error| slice.blame(doing, error.context("in the host's slice")))?;
        Ok(Self::new(slice.buffer(), region, host, 1))
    }

    /// One for each box of `slice`.
    pub(super) fn of_image(
        slice: ImageSlice<'_>,
        doing: &str,
        layout: CopyLayout,
        host_len: usize,
    ) -> Result<SmallVec<[Self; 2]>> {
        let (image, pairs) = (slice.image(), slice.pair_with_bytes(doing, layout, 0..host_len as u64)?);
        Ok(pairs
            .into_iter()
            .map(|[region, host]| Self::new(image.bytes(), region, host, image.format().block_size().into()))
            .collect())
    }

    fn new(buffer: &Buffer, region: Region, host: Region, unit: u64) -> Self {
        let [region, host] = Region::flatten([region, host]);
        Self { area: Area { resource: buffer.resource().clone(), region }, host, unit }
    }

    pub(super) fn with(self, data: HostData<'_>) -> HostBox<'_> {
        HostBox { area: self.area, host: self.host, unit: self.unit, data }
    }
}

/// The boxes of a batch so far, or the first refusal.
#[derive(Default)]
pub(super) struct Boxes<'a> {
    boxes: HostBoxes<'a>,
    refusal: Option<Error>,
}

impl<'a> Boxes<'a> {
    pub(super) fn add(&mut self, boxes: Result<impl IntoIterator<Item = HostBox<'a>>>) {
        match boxes {
            Ok(boxes) => self.boxes.extend(boxes),
            Err(error) => _ = self.refusal.get_or_insert(error),
        }
    }

    /// Adds boxes that lie in the caller's `memory`.
    pub(super) fn add_in(
        &mut self,
        memory: NonNull<[u8]>,
        pairings: Result<impl IntoIterator<Item = Pairing>>,
    ) {
        self.add(
            pairings.map(|all| all.into_iter().map(|pairing| pairing.with(HostData::Memory(memory.cast())))),
        );
    }

    /// The boxes, if all are valid and `device`'s.
    pub(super) fn finish(self, device: &Device, call: &str, schedule: &Schedule) -> Result<HostBoxes<'a>> {
        let boxes = self.refusal.map_or(Ok(self.boxes), Err)?;
        schedule.check(device).map_err(|error| error.context(call))?;
        for HostBox { area: Area { resource, .. }, .. } in &boxes {
            let (ours, name) = (Arc::ptr_eq(&resource.scheduler, device.scheduler()), &resource.name);
            ensure!(ours, InvalidUsage, "{call} on {}: {name} belongs to another device", device.selector());
        }
        Ok(boxes)
    }
}

impl fmt::Debug for Boxes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Boxes").field("count", &self.boxes.len()).field("refusal", &self.refusal).finish()
    }
}
