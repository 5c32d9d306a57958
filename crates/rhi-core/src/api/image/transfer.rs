//! The short forms of moving texels to and from the host.

use bytemuck::Pod;

use crate::api::{Buffer, Image, ImageSlice, ReadbackBatch, Schedule, Ticket, UploadBatch, bytes_of};
use crate::base::{CopyLayout, Region, Result, ensure_may_block};
use crate::contract::Draft;
use crate::transfer::SMALL_TRANSFER;

impl ImageSlice<'_> {
    /// Writes the slice from `data`, whose rows have no gaps. It is ordered as [`Buffer::upload`] is.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<()> {
        let device = self.image().device();
        if self.image().is_native()
            && size_of_val(data) as u64 <= SMALL_TRANSFER
            && self.try_batch(bytes_of(data))?
        {
            return Ok(());
        }
        device.upload_with(UploadBatch::new().write_image(data, *self), &Schedule::new()).map(drop)
    }

    /// Adds a small upload to the thread's batch. Returns false if some of it would have to wait.
    fn try_batch(&self, bytes: &[u8]) -> Result<bool> {
        let (device, layout) = (self.image().device(), CopyLayout::PACKED);
        ensure_may_block("an upload")?;
        device.check_alive()?;
        for [texels, host] in
            self.check_depths(bytes, layout)?.pair_with_bytes("upload to", layout, 0..bytes.len() as u64)?
        {
            let bytes = &bytes[host.offset as usize..][..host.bytes() as usize];
            if !device.0.try_small_image_upload(self.image().bytes().resource(), texels, bytes)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fills `data` with the slice, in rows with no gaps, after waiting for earlier writes to it.
    pub fn readback<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.image().device().readback_with(ReadbackBatch::new().read_image(*self, data), &Schedule::new())
    }

    /// Reads the slice back into a new vector.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let count = self.count::<T>()?;
        let mut data = bytemuck::allocation::try_zeroed_vec(count).map_err(|()| {
            self.blame("read back", error!(OutOfMemory, "the host cannot hold {count} elements"))
        })?;
        self.readback(&mut data).map(|()| data)
    }

    /// Starts reading the slice back, as it is at this point in the order, and does not wait.
    pub fn readback_async<T: Pod>(&self) -> Result<Ticket<T>> {
        self.readback_async_with(&Schedule::new())
    }

    /// The general form of [`readback_async`](Self::readback_async).
    pub fn readback_async_with<T: Pod>(&self, schedule: &Schedule) -> Result<Ticket<T>> {
        let (device, count, regions) =
            (self.image().device(), self.count::<T>()?, self.regions("read back")?);
        let copy = |buffer: &Buffer| {
            let mut program = Draft::default();
            let slots = [self.image().bytes(), buffer].map(|buffer| program.slot(buffer.resource()));
            for (texels, packed) in Region::packed_after(0, regions) {
                program.copy_region((slots[0], texels), (slots[1], packed));
            }
            device.scheduler().submit(program.finish(), &schedule.order())
        };
        Ticket::start(device, count, schedule, copy).map_err(|error| self.blame("read back", error))
    }

    fn count<T>(&self) -> Result<usize> {
        let bytes: u64 = self.regions("read back")?.iter().map(Region::bytes).sum();
        let (size, name) = (size_of::<T>() as u64, self.image().name());
        ensure!(
            size > 0 && bytes.is_multiple_of(size),
            InvalidUsage,
            "read back {name}: {bytes} bytes are no whole number of {size}-byte elements"
        );
        Ok((bytes / size) as usize)
    }
}

impl Image {
    /// [`ImageSlice::upload`] for the whole image.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<()> {
        self.slice().upload(data)
    }

    /// [`ImageSlice::readback`] for the whole image.
    pub fn readback<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.slice().readback(data)
    }

    /// [`ImageSlice::to_vec`] for the whole image.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        self.slice().to_vec()
    }

    /// [`ImageSlice::readback_async`] for the whole image.
    pub fn readback_async<T: Pod>(&self) -> Result<Ticket<T>> {
        self.slice().readback_async()
    }

    /// [`ImageSlice::readback_async_with`] for the whole image.
    pub fn readback_async_with<T: Pod>(&self, schedule: &Schedule) -> Result<Ticket<T>> {
        self.slice().readback_async_with(schedule)
    }
}
