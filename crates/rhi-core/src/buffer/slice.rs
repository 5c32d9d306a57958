//! Ranges of buffers.

use std::ops::{Bound, Range, RangeBounds};

use super::Buffer;
use crate::memory::BASE_ALIGNMENT;
use crate::region::Region;
use crate::{Error, Layout, Result, ensure, error};

/// A range of a buffer's bytes, from [`Buffer::slice`]. A `&Buffer` converts to a slice of all of it.
#[derive(Clone, Copy, Debug)]
pub struct BufferSlice<'a> {
    buffer: &'a Buffer,
    // Wide enough for `..=u64::MAX`, so that the message can show what was asked for.
    start: u128,
    end: u128,
}

impl<'a> BufferSlice<'a> {
    pub(super) fn new(buffer: &'a Buffer, range: impl RangeBounds<u64>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start.into(),
            Bound::Excluded(&before) => u128::from(before) + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => u128::from(last) + 1,
            Bound::Excluded(&end) => end.into(),
            Bound::Unbounded => start.max(buffer.size().into()),
        };
        Self { buffer, start, end }
    }

    pub(crate) fn at(buffer: &'a Buffer, offset: u64, len: usize) -> Self {
        Self { buffer, start: offset.into(), end: u128::from(offset) + len as u128 }
    }

    /// The buffer that this is a slice of.
    pub fn buffer(&self) -> &'a Buffer {
        self.buffer
    }

    /// The slice's bytes, or why they are not a range of the buffer.
    #[inline]
    pub fn range(&self) -> Result<Range<u64>> {
        let fits = self.start <= self.end && self.end <= self.buffer.size().into();
        if fits { Ok(self.bytes()) } else { Err(self.misfit()) }
    }

    /// The bytes of a slice whose [range](Self::range) has been checked.
    #[inline]
    pub(crate) fn bytes(&self) -> Range<u64> {
        self.start as u64..self.end as u64
    }

    #[cold]
    fn misfit(&self) -> Error {
        let (Self { start, end, .. }, size) = (*self, self.buffer.size());
        match start <= end {
            true => error!(InvalidUsage, "bytes {start}..{end} lie outside the buffer ({size} bytes)"),
            false => error!(InvalidUsage, "the range {start}..{end} ends before it starts"),
        }
    }

    /// Says in `error` what was being done to which buffer.
    #[cold]
    pub(crate) fn blame(&self, doing: &str, error: Error) -> Error {
        error.context(format_args!("{doing} {}", self.buffer.name()))
    }

    #[inline]
    pub(crate) fn checked(&self, doing: &str) -> Result<Range<u64>> {
        self.range().map_err(|error| self.blame(doing, error))
    }

    pub(crate) fn region(&self, doing: &str, layout: Layout, extent: [u64; 3]) -> Result<Region> {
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
        buffer.slice(..)
    }
}
