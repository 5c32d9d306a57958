//! Boxes of bytes in pitched memory.

pub(super) mod algebra;
pub(super) mod footprint;
pub(super) mod map;
mod ranges;
pub(super) mod set;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::base::Result;

/// The most rows, over all slices, of one strided copy or transfer.
pub(crate) const MAX_ROWS: u64 = 1 << 24;

/// How one side of a 2D or 3D copy is laid out. Pitches and `x` are in bytes.
///
/// ```
/// # use rhi_core::CopyLayout;
/// // The box that starts 8 bytes into row 2 of slice 1, in a volume of 64-byte rows, 16 to a slice.
/// let layout = CopyLayout::volume(64, 64 * 16).at([8, 2, 1]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyLayout {
    row_pitch: Option<u64>,
    slice_pitch: Option<u64>,
    origin: [u64; 3],
}

impl CopyLayout {
    /// Rows and slices of the copy's own extent, with no gaps.
    pub const PACKED: Self = Self { row_pitch: None, slice_pitch: None, origin: [0; 3] };

    /// Rows that start `row_pitch` bytes apart. Slices, if the copy has several, follow each other
    /// with no rows between them.
    pub const fn plane(row_pitch: u64) -> Self {
        Self { row_pitch: Some(row_pitch), ..Self::PACKED }
    }

    /// Rows that start `row_pitch` bytes apart, in slices that start `slice_pitch` bytes apart.
    pub const fn volume(row_pitch: u64, slice_pitch: u64) -> Self {
        Self { slice_pitch: Some(slice_pitch), ..Self::plane(row_pitch) }
    }

    /// Starts the box at byte `x` of row `y` of slice `z`.
    #[must_use]
    pub const fn at(self, origin: [u64; 3]) -> Self {
        Self { origin, ..self }
    }

    /// Places a box of `extent` in the bytes `within`, or says why it does not fit.
    pub(crate) fn place(self, extent: [u64; 3], within: Range<u64>) -> Result<Region> {
        let overflow =
            || error!(InvalidUsage, "the extent {extent:?} at {:?} overflows 64 bits", self.origin);
        let mul_add =
            |a: u64, b: u64, c: u64| a.checked_mul(b).and_then(|p| p.checked_add(c)).ok_or_else(overflow);
        let ([x, y, z], [width, height, depth]) = (self.origin, extent);

        let row_end = mul_add(1, x, width)?;
        let row_pitch = self.row_pitch.unwrap_or(width);
        ensure!(
            row_end <= row_pitch,
            InvalidUsage,
            "bytes {x}..{row_end} of a row lie outside the row pitch ({row_pitch} bytes)"
        );
        let rows_end = mul_add(1, y, height)?;
        let slice_pitch = match self.slice_pitch {
            Some(pitch) => pitch,
            None => mul_add(height, row_pitch, 0)?,
        };
        if self.slice_pitch.is_some() || depth > 1 || z > 0 {
            ensure!(
                mul_add(rows_end, row_pitch, 0)? <= slice_pitch,
                InvalidUsage,
                "rows {y}..{rows_end} of {row_pitch} bytes lie outside the slice pitch ({slice_pitch} bytes)"
            );
        }

        let start = mul_add(z, slice_pitch, mul_add(y, row_pitch, x)?)?;
        let empty = extent.contains(&0);
        let end = if empty {
            start
        } else {
            mul_add(depth - 1, slice_pitch, mul_add(height - 1, row_pitch, mul_add(1, start, width)?)?)?
        };
        let room = within.end - within.start;
        ensure!(end <= room, InvalidUsage, "the box covers bytes {start}..{end}, of {room} bytes");
        if empty {
            return Ok(Region::linear(within.start + start..within.start + start));
        }
        let rows = height * depth;
        ensure!(rows <= MAX_ROWS, InvalidUsage, "{rows} rows exceed the limit max_copy_rows ({MAX_ROWS})");
        Ok(Region { offset: within.start + start, row_pitch, slice_pitch, width, height, depth })
    }
}

/// A checked box of bytes: `depth` slices of `height` rows of `width` bytes. Its rows ascend and do
/// not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// Where the first row starts.
    pub offset: u64,
    /// Bytes from one row's start to the next one's.
    pub row_pitch: u64,
    /// Bytes from one slice's start to the next one's. Meaningless if there is one slice.
    pub slice_pitch: u64,
    /// Bytes in a row.
    pub width: u64,
    /// Rows in a slice.
    pub height: u64,
    /// Slices.
    pub depth: u64,
}

impl Region {
    /// A box that is one row.
    #[inline]
    pub fn linear(range: Range<u64>) -> Self {
        Self::packed(range.start, [range.end - range.start, 1, 1])
    }

    pub(crate) fn packed(offset: u64, [width, height, depth]: [u64; 3]) -> Self {
        Self { offset, row_pitch: width, slice_pitch: width * height, width, height, depth }
    }

    /// Each of `boxes`, with its place if they follow each other from `offset` on with no gaps.
    pub(crate) fn packed_after(
        offset: u64,
        boxes: impl IntoIterator<Item = Self>,
    ) -> impl Iterator<Item = (Self, Self)> {
        boxes.into_iter().scan(offset, |offset: &mut u64, region| {
            let packed = Self::packed(*offset, region.extent());
            *offset += region.bytes();
            Some((region, packed))
        })
    }

    pub(crate) fn extent(&self) -> [u64; 3] {
        [self.width, self.height, self.depth]
    }

    /// The bytes in the box, gaps aside.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.width * self.height * self.depth
    }

    /// From the box's first byte to its last, gaps included.
    #[inline]
    pub fn span(&self) -> Range<u64> {
        self.offset..self.offset_of([self.width, self.height - 1, self.depth - 1])
    }

    /// Where byte `x` of row `y` of slice `z` lies.
    #[inline]
    pub fn offset_of(&self, [x, y, z]: [u64; 3]) -> u64 {
        self.offset + z * self.slice_pitch + y * self.row_pitch + x
    }

    /// The bytes of each row, in ascending order.
    pub fn rows(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let this = *self;
        (0..this.depth).flat_map(move |z| {
            (0..this.height).map(move |y| this.offset_of([0, y, z])..this.offset_of([this.width, y, z]))
        })
    }

    /// The part of this box that starts at `origin` and has `extent`.
    pub(crate) fn part(&self, origin: [u64; 3], [width, height, depth]: [u64; 3]) -> Self {
        Self { offset: self.offset_of(origin), width, height, depth, ..*self }
    }

    /// The largest box that starts with this one's byte number `at`, gaps aside, and goes on with those that follow,
    /// up to `room` of them. This box has that many, and at least one.
    pub(crate) fn rows_from(&self, at: u64, room: u64) -> Self {
        let (Self { width, height, .. }, row) = (*self, at / self.width);
        let origin @ [x, y, _] = [at % width, row % height, row / height];
        let extent = match room / width {
            rows if x > 0 || rows == 0 => [room.min(width - x), 1, 1],
            rows if y > 0 || rows < height => [width, rows.min(height - y), 1],
            rows => [width, height, rows / height],
        };
        self.part(origin, extent)
    }

    /// Both boxes as single rows if neither has gaps, so that they move as one piece.
    pub(crate) fn flatten(pair: [Self; 2]) -> [Self; 2] {
        if pair.iter().all(Self::is_packed) { pair.map(|region| Self::linear(region.span())) } else { pair }
    }

    #[inline]
    pub(crate) fn is_packed(&self) -> bool {
        self.span().end - self.offset == self.bytes()
    }
}

/// Whether two ranges have a byte in common. An empty range has none.
#[inline(always)]
pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
