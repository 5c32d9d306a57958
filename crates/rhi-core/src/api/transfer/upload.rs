//! Uploads: what the caller asks for, and the choice of a way to do it.

use bytemuck::Pod;

use super::boxes::{Boxes, Pairing};
use crate::api::{Buffer, BufferSlice, Device, ImageSlice, Schedule, bytes_of};
use crate::base::{CopyLayout, Result, ensure_may_block};
use crate::engine::Fence;
use crate::transfer::{HostBox, HostData, Producer, SMALL_TRANSFER};

/// Writes to any number of one device's buffers and images, for [`Device::upload_with`].
///
/// They take one place in the order, and one submission for each few MiB. Where they overlap, the later
/// one wins. If one of them is invalid, none is done.
#[derive(Debug, Default)]
#[must_use = "nothing is written until this is passed to `Device::upload_with`"]
pub struct UploadBatch<'a>(Boxes<'a>);

impl<'a> UploadBatch<'a> {
    /// An upload that writes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes `src` to `dst`, which has the same length.
    pub fn write<'b, T: Pod>(mut self, src: &'a [T], dst: impl Into<BufferSlice<'b>>) -> Self {
        let src = bytes_of(src);
        self.0.add_in(src.into(), Pairing::linear(dst.into(), "upload to", src.len()).map(Some));
        self
    }

    /// Writes a box of `extent`, as [`CommandList::copy_strided`](crate::CommandList::copy_strided) would.
    pub fn write_strided<'b, T: Pod>(
        mut self,
        src: &'a [T],
        src_layout: CopyLayout,
        dst: impl Into<BufferSlice<'b>>,
        dst_layout: CopyLayout,
        extent: [u64; 3],
    ) -> Self {
        let src = bytes_of(src);
        let pairing = Pairing::strided(dst.into(), "upload to", [dst_layout, src_layout], src.len(), extent);
        self.0.add_in(src.into(), pairing.map(Some));
        self
    }

    /// Writes the texels of `dst` from `src`, whose rows have no gaps.
    pub fn write_image<'b, T: Pod>(self, src: &'a [T], dst: impl Into<ImageSlice<'b>>) -> Self {
        self.write_image_strided(src, CopyLayout::PACKED, dst)
    }

    /// Writes the texels of `dst`, as [`CommandList::copy_to_image`](crate::CommandList::copy_to_image) would.
    pub fn write_image_strided<'b, T: Pod>(
        mut self,
        src: &'a [T],
        src_layout: CopyLayout,
        dst: impl Into<ImageSlice<'b>>,
    ) -> Self {
        let src = bytes_of(src);
        let dst = dst.into().check_depths(src, src_layout);
        self.0.add_in(
            src.into(),
            dst.and_then(|dst| Pairing::of_image(dst, "upload to", src_layout, src.len())),
        );
        self
    }

    /// Has `fill` produce the elements of `dst` where they are needed, which saves a copy.
    ///
    /// It is called for consecutive parts, each zeroed, with the index in `dst` of the part's first
    /// element. The memory may be slow to read. A blocking CrossRHI call inside it is refused, and if it
    /// panics, the whole upload is poisoned.
    pub fn write_with<'b, T: Pod>(
        mut self,
        dst: impl Into<BufferSlice<'b>>,
        mut fill: impl FnMut(u64, &mut [T]) + 'a,
    ) -> Self {
        let (dst, element_size) = (dst.into(), size_of::<T>() as u64);
        let count = || {
            ensure!(
                element_size <= SMALL_TRANSFER,
                InvalidUsage,
                "elements of {element_size} bytes exceed {SMALL_TRANSFER}"
            );
            dst.count_in_place::<T>()
        };
        let pairing = (count().map_err(|error| dst.blame("upload to", error)))
            .and_then(|count| Pairing::linear(dst, "upload to", count * size_of::<T>()));
        let fill = Producer(Box::new(move |first, bytes| fill(first, bytemuck::cast_slice_mut(bytes))));
        self.0.add(
            pairing.map(|pairing| [HostBox { unit: element_size, ..pairing.with(HostData::Closure(fill)) }]),
        );
        self
    }
}

impl Buffer {
    /// Writes `data` at the byte `offset`. When it returns, `data` has been read, and every later use of the buffer
    /// sees it.
    ///
    /// Work that still uses those bytes does not block the call: the data is kept aside until its turn. The call
    /// blocks only once the [staging memory](crate::DeviceDesc::staging_limit) is used up, and never for work that is
    /// behind an [`Event`](crate::Event).
    pub fn upload<T: Pod>(&self, offset: u64, data: &[T]) -> Result<()> {
        let (device, bytes) = (self.device(), bytes_of(data));
        let slice = BufferSlice::at(self, offset, bytes.len());
        let range = slice.checked("upload to")?;
        ensure_may_block("an upload")?;
        device.check_alive()?;
        if device.0.try_small_upload(self.resource(), range, bytes)? {
            return Ok(());
        }
        device.upload_with(UploadBatch::new().write(bytes, slice), &Schedule::new()).map(drop)
    }
}

impl BufferSlice<'_> {
    /// As [`Buffer::upload`], for `data` that is exactly as long as the slice.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<()> {
        self.buffer().upload(self.matching("upload to", size_of_val(data))?.start, data)
    }
}

impl Device {
    /// The general form of [`Buffer::upload`]. The fence ends when the device has the bytes.
    pub fn upload_with(&self, upload: UploadBatch<'_>, schedule: &Schedule) -> Result<Fence> {
        ensure_may_block("an upload")?;
        self.0.upload(upload.0.finish(self, "upload", schedule)?, &schedule.order())
    }
}
