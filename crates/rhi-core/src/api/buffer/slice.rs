//! Ranges of buffers.

use std::ops::{Bound, Range, RangeBounds};

use crate::api::{Buffer, Schedule};
use crate::base::{CopyLayout, Error, Region, Result, overlap};
use crate::contract::{BASE_ALIGNMENT, Draft};
use crate::engine::Fence;

/// A range of a buffer's bytes, from [`Buffer::slice`]. A `&Buffer` converts to a slice of all of it.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BufferSlice<'a> {
    buffer: &'a Buffer,
    /// The end of the buffer, or of the slice that this was taken from.
    limit: u64,
    // Wide enough for `..=u64::MAX`, so that the message can show what was asked for.
    start: u128,
    end: u128,
}

impl<'a> BufferSlice<'a> {
    #[inline]
    pub(super) fn whole(buffer: &'a Buffer) -> Self {
        Self { buffer, limit: buffer.size(), start: 0, end: buffer.size().into() }
    }

    /// A part of the slice, counted from its first byte. The call that takes the part checks the range.
    #[inline]
    pub fn slice(self, range: impl RangeBounds<u64>) -> Self {
        if !self.fits() {
            return self;
        }
        let start = self.start
            + match range.start_bound() {
                Bound::Included(&start) => start.into(),
                Bound::Excluded(&before) => u128::from(before) + 1,
                Bound::Unbounded => 0,
            };
        let end = match range.end_bound() {
            Bound::Included(&last) => self.start + u128::from(last) + 1,
            Bound::Excluded(&end) => self.start + u128::from(end),
            Bound::Unbounded => start.max(self.end),
        };
        Self { buffer: self.buffer, limit: self.end as u64, start, end }
    }

    pub(crate) fn at(buffer: &'a Buffer, offset: u64, len: usize) -> Self {
        Self { start: offset.into(), end: u128::from(offset) + len as u128, ..Self::whole(buffer) }
    }

    /// The buffer that this is a slice of.
    pub fn buffer(&self) -> &'a Buffer {
        self.buffer
    }

    /// The slice's bytes, or why they are not a range of the buffer.
    #[inline]
    pub fn range(&self) -> Result<Range<u64>> {
        if self.fits() { Ok(self.bytes()) } else { Err(self.misfit()) }
    }

    #[inline]
    fn fits(&self) -> bool {
        self.start <= self.end && self.end <= self.limit.into()
    }

    /// The bytes of a slice whose [range](Self::range) has been checked.
    #[inline]
    pub(crate) fn bytes(&self) -> Range<u64> {
        self.start as u64..self.end as u64
    }

    #[cold]
    fn misfit(&self) -> Error {
        let (Self { start, end, limit, .. }, size) = (*self, self.buffer.size());
        match start <= end {
            true if limit < size => error!(
                InvalidUsage,
                "bytes {start}..{end} lie outside the slice that they are part of, which ends at {limit}"
            ),
            true => error!(InvalidUsage, "bytes {start}..{end} lie outside the buffer ({size} bytes)"),
            false => error!(InvalidUsage, "the range {start}..{end} ends before it starts"),
        }
    }

    /// Says in `error` what was being done to which buffer.
    #[cold]
    pub(crate) fn blame(&self, doing: &str, error: Error) -> Error {
        error.context(format_args!("{doing} {}", self.buffer.name()))
    }

    #[inline(always)]
    pub(crate) fn checked(&self, doing: &str) -> Result<Range<u64>> {
        self.range().map_err(|error| self.blame(doing, error))
    }

    /// The bytes of a slice that is as long as the host's.
    pub(crate) fn matching(&self, doing: &str, host_len: usize) -> Result<Range<u64>> {
        let range = self.checked(doing)?;
        let (name, len) = (self.buffer.name(), range.end - range.start);
        ensure!(
            len == host_len as u64,
            InvalidUsage,
            "{doing} {name}: bytes {range:?} are {len}, but the host's slice has {host_len}"
        );
        Ok(range)
    }

    pub(crate) fn region(&self, doing: &str, layout: CopyLayout, extent: [u64; 3]) -> Result<Region> {
        self.range().and_then(|range| layout.place(extent, range)).map_err(|error| self.blame(doing, error))
    }

    /// The bytes of a slice that starts at a multiple of `alignment`, and is whole elements of `size` bytes.
    pub(crate) fn elements(&self, alignment: u64, size: u64) -> Result<Range<u64>> {
        let range @ Range { start, end } = self.range()?;
        let len = end - start;
        ensure!(
            start.is_multiple_of(alignment),
            InvalidUsage,
            "offset {start} is no multiple of {alignment}"
        );
        ensure!(
            len.is_multiple_of(size),
            InvalidUsage,
            "{len} bytes are no whole number of {size}-byte elements"
        );
        Ok(range)
    }

    /// The number of `T`s that fill the slice.
    pub(crate) fn count<T>(&self) -> Result<usize> {
        let size = size_of::<T>() as u64;
        ensure!(size > 0, InvalidUsage, "{} has no size", std::any::type_name::<T>());
        let len = self.elements(1, size).map(|range| range.end - range.start)?;
        ensure!(len <= isize::MAX as u64, OutOfMemory, "{len} bytes do not fit the host's address space");
        Ok((len / size) as usize)
    }

    /// As [`count`](Self::count), for a view of the elements in place.
    pub(crate) fn count_in_place<T>(&self) -> Result<usize> {
        self.check_start(align_of::<T>().min(BASE_ALIGNMENT as usize) as u64)?;
        self.count_aligned::<T>()
    }

    /// Memory from outside may start on less than a device's own does.
    #[inline]
    pub(crate) fn check_start(&self, alignment: u64) -> Result<()> {
        let has = self.buffer.resource().storage.alignment;
        ensure!(
            alignment <= has,
            InvalidUsage,
            "its memory is aligned to {has} bytes, and the elements need {alignment}"
        );
        Ok(())
    }

    /// As [`count`](Self::count), for elements at offsets that suit their alignment.
    pub(crate) fn count_aligned<T>(&self) -> Result<usize> {
        let (offset, alignment) = (self.range()?.start, align_of::<T>() as u64);
        ensure!(
            alignment <= BASE_ALIGNMENT,
            InvalidUsage,
            "the elements' alignment ({alignment}) exceeds {BASE_ALIGNMENT}"
        );
        ensure!(
            offset.is_multiple_of(alignment),
            InvalidUsage,
            "offset {offset} breaks the elements' alignment ({alignment})"
        );
        self.count::<T>()
    }
}

impl<'a> From<&'a Buffer> for BufferSlice<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::whole(buffer)
    }
}

/// Checks the two sides of a copy, whatever their devices, and returns their bytes.
#[inline(always)]
pub fn check_copy(src: BufferSlice<'_>, dst: BufferSlice<'_>) -> Result<[Range<u64>; 2]> {
    let (from, to) = (src.checked("copy from")?, dst.checked("copy into")?);
    let (source, destination) = (src.buffer().name(), dst.buffer().name());
    ensure!(
        from.end - from.start == to.end - to.start,
        InvalidUsage,
        "copy from {source} into {destination}: the source has {} bytes and the destination {}",
        from.end - from.start,
        to.end - to.start
    );
    ensure!(
        !(src.buffer().is_alias_of(dst.buffer()) && overlap(&from, &to)),
        InvalidUsage,
        "copy into {destination}: bytes {to:?} overlap their source, bytes {from:?}"
    );
    Ok([from, to])
}

impl BufferSlice<'_> {
    /// Has the device of both slices copy this one to `dst`, in one submission.
    pub(crate) fn copy_within_device(self, dst: BufferSlice<'_>, schedule: &Schedule) -> Result<Fence> {
        let ([from, to], mut program) = (check_copy(self, dst)?, Draft::default());
        let (from, to) =
            (program.span(self.buffer.resource(), from), program.span(dst.buffer.resource(), to));
        program.copy(from, to);
        self.buffer.device().scheduler().submit(program.finish(), &schedule.order())
    }
}
