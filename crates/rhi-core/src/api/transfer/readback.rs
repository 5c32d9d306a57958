//! Readbacks that block: what the caller asks for.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::boxes::{Boxes, Pairing};
use crate::api::{Buffer, BufferSlice, Device, ImageSlice, Schedule, bytes_of_mut};
use crate::base::{CopyLayout, Result, ensure_may_block};

/// Reads of any number of one device's buffers and images, for [`Device::readback_with`].
///
/// They take one place in the order, and one submission for each few MiB. If one of them is invalid or
/// poisoned, none is done.
#[derive(Debug, Default)]
#[must_use = "nothing is read until this is passed to `Device::readback_with`"]
pub struct ReadbackBatch<'a> {
    boxes: Boxes<'static>,
    borrowed: PhantomData<&'a mut [u8]>,
}

impl<'a> ReadbackBatch<'a> {
    /// A readback that reads nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `src` into `dst`, which has the same length.
    pub fn read<'b, T: Pod>(self, src: impl Into<BufferSlice<'b>>, dst: &'a mut [T]) -> Self {
        let dst = bytes_of_mut(dst);
        self.push(Pairing::linear(src.into(), "read back", dst.len()).map(Some), dst)
    }

    /// Reads a box of `extent`, as [`CommandList::copy_strided`](crate::CommandList::copy_strided) would.
    pub fn read_strided<'b, T: Pod>(
        self,
        src: impl Into<BufferSlice<'b>>,
        src_layout: CopyLayout,
        dst: &'a mut [T],
        dst_layout: CopyLayout,
        extent: [u64; 3],
    ) -> Self {
        let dst = bytes_of_mut(dst);
        self.push(
            Pairing::strided(src.into(), "read back", [src_layout, dst_layout], dst.len(), extent).map(Some),
            dst,
        )
    }

    /// Reads the texels of `src` into `dst`, in rows with no gaps.
    pub fn read_image<'b, T: Pod>(self, src: impl Into<ImageSlice<'b>>, dst: &'a mut [T]) -> Self {
        self.read_image_strided(src, dst, CopyLayout::PACKED)
    }

    /// Reads the texels of `src`, as [`CommandList::copy_from_image`](crate::CommandList::copy_from_image) would.
    pub fn read_image_strided<'b, T: Pod>(
        self,
        src: impl Into<ImageSlice<'b>>,
        dst: &'a mut [T],
        dst_layout: CopyLayout,
    ) -> Self {
        let dst = bytes_of_mut(dst);
        self.push(Pairing::of_image(src.into(), "read back", dst_layout, dst.len()), dst)
    }

    fn push(mut self, pairings: Result<impl IntoIterator<Item = Pairing>>, dst: &'a mut [u8]) -> Self {
        self.boxes.add_in(dst.into(), pairings);
        self
    }
}

impl Buffer {
    /// Fills `data` from the byte `offset` on, and blocks until earlier writes to those bytes have ended.
    pub fn readback<T: Pod>(&self, offset: u64, data: &mut [T]) -> Result<()> {
        let (device, bytes) = (self.device(), bytes_of_mut(data));
        let slice = BufferSlice::at(self, offset, bytes.len());
        let range = slice.checked("read back")?;
        ensure_may_block("a readback")?;
        device.check_alive()?;
        if device.0.try_small_readback(self.resource(), range, bytes)? {
            return Ok(());
        }
        device.readback_with(ReadbackBatch::new().read(slice, bytes), &Schedule::new())
    }

    /// [`BufferSlice::to_vec`] for the whole buffer.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        self.slice(..).to_vec()
    }
}

impl BufferSlice<'_> {
    /// As [`Buffer::readback`], for `data` that is exactly as long as the slice.
    pub fn readback<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.buffer().readback(self.matching("read back", size_of_val(data))?.start, data)
    }

    /// Reads the slice back into a new vector.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let count = self.count::<T>().map_err(|error| self.blame("read back", error))?;
        let mut data = bytemuck::allocation::try_zeroed_vec(count).map_err(|()| {
            self.blame("read back", error!(OutOfMemory, "the host cannot hold {count} elements"))
        })?;
        self.readback(&mut data)?;
        Ok(data)
    }
}

impl Device {
    /// The general form of [`Buffer::readback`].
    pub fn readback_with(&self, readback: ReadbackBatch<'_>, schedule: &Schedule) -> Result<()> {
        ensure_may_block("a readback")?;
        self.0.readback(&mut readback.boxes.finish(self, "readback", schedule)?, &schedule.order())
    }
}
