//! Comparing and cutting boxes by arithmetic, with no step for each row.

use std::iter;
use std::ops::Range;

use crate::base::{Region, overlap};

/// A range or a box. Most uses of a buffer are ranges, and get code of their own.
pub(crate) trait Shape: Clone {
    /// The bytes, if they have no gaps.
    fn as_range(&self) -> Option<Range<u64>>;

    /// The bytes in their [simplest](Region::simplified) form.
    fn as_region(&self) -> Region;
}

impl Shape for Range<u64> {
    #[inline(always)]
    fn as_range(&self) -> Option<Range<u64>> {
        Some(self.clone())
    }

    fn as_region(&self) -> Region {
        Region::linear(self.clone())
    }
}

impl Shape for Region {
    #[inline]
    fn as_range(&self) -> Option<Range<u64>> {
        self.is_packed().then(|| self.span())
    }

    fn as_region(&self) -> Region {
        self.simplified()
    }
}

impl Region {
    /// The same bytes in as few dimensions as can be.
    fn simplified(&self) -> Self {
        let Self { offset, row_pitch, slice_pitch, width, height, depth } = *self;
        let plane = |width: u64, height: u64, row_pitch: u64| Self {
            offset,
            row_pitch,
            slice_pitch: height * row_pitch,
            width,
            height,
            depth: 1,
        };
        match () {
            () if self.is_packed() => Self::linear(self.span()),
            () if height == 1 || width == row_pitch => plane(width * height, depth, slice_pitch),
            () if depth == 1 || slice_pitch == height * row_pitch => plane(width, height * depth, row_pitch),
            () => *self,
        }
    }

    /// Where `address`, which is not before the box, lies: `[x, y, z]`, of which `x` may be past its row's end.
    fn locate(&self, address: u64) -> [u64; 3] {
        let step =
            |rest: u64, pitch: u64, count: u64| if count > 1 { (rest / pitch).min(count - 1) } else { 0 };
        let z = step(address - self.offset, self.slice_pitch, self.depth);
        let y = step(address - self.offset_of([0, 0, z]), self.row_pitch, self.height);
        [address - self.offset_of([0, y, z]), y, z]
    }

    /// How many of the box's bytes lie before `address`.
    fn bytes_before(&self, address: u64) -> u64 {
        let [x, y, z] = self.locate(address.max(self.offset));
        (z * self.height + y) * self.width + x.min(self.width)
    }

    /// The box's first byte at or after `address`.
    pub(super) fn first_from(&self, address: u64) -> Option<u64> {
        let address = address.max(self.offset);
        match self.locate(address) {
            [x, ..] if x < self.width => Some(address),
            [_, y, z] if y + 1 < self.height => Some(self.offset_of([0, y + 1, z])),
            [.., z] => (z + 1 < self.depth).then(|| self.offset_of([0, 0, z + 1])),
        }
    }

    /// The greatest number of which the distance between any two rows is a multiple. It is 0 for one row.
    pub(crate) fn period(&self) -> u64 {
        gcd(
            if self.height > 1 { self.row_pitch } else { 0 },
            if self.depth > 1 { self.slice_pitch } else { 0 },
        )
    }

    /// Whether the boxes have a byte in common. Interleaved rows do not count.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        if !overlap(&self.span(), &other.span()) {
            return false;
        }
        // All rows of a box cover the same remainders of the period. Columns side by side share none.
        let period = gcd(self.period(), other.period());
        if period > 0 {
            let shift = (other.offset % period + period - self.offset % period) % period;
            if self.width <= shift && other.width <= period - shift {
                return false;
            }
        }
        let mut address = other.offset;
        while let Some(ours) = self.first_from(address)
            && let Some(theirs) = other.first_from(ours)
        {
            if ours == theirs {
                return true;
            }
            address = theirs;
        }
        false
    }

    /// Whether `other` is known to lie in this box. Boxes of different pitches are not compared.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        let is_inside = || {
            iter::zip(self.locate(other.offset), other.extent())
                .zip(self.extent())
                .all(|((at, len), end)| at + len <= end)
        };
        match self.as_range() {
            _ if other.offset < self.offset => false,
            Some(range) => other.span().end <= range.end,
            None => {
                (other.height == 1 || other.row_pitch == self.row_pitch)
                    && (other.depth == 1 || other.slice_pitch == self.slice_pitch)
                    && is_inside()
            }
        }
    }

    /// The bytes of the box that lie in `range`, as up to five boxes.
    fn clip(self, range: Range<u64>) -> impl Iterator<Item = Self> {
        let (mut at, end) = (self.bytes_before(range.start), self.bytes_before(range.end));
        iter::from_fn(move || {
            (at < end).then(|| self.rows_from(at, end - at)).inspect(|part| at += part.bytes())
        })
    }

    /// Adds to `rest` boxes that together are this one without `hole`. Both are simplified.
    pub(super) fn subtract(self, hole: &Self, rest: &mut Vec<Self>) {
        if hole.contains(&self) {
            return;
        }
        if !self.overlaps(hole) {
            return rest.push(self);
        }
        let span = hole.span();
        rest.extend(self.clip(0..span.start).chain(self.clip(span.end..u64::MAX)));
        // What is left lies between the hole's slices, or between the rows of one.
        let [first, last] =
            [self.offset.max(span.start), self.span().end].map(|address| hole.locate(address)[2]);
        for z in first..=last {
            let slice = hole.part([0, 0, z], [hole.width, hole.height, 1]);
            let Range { start, end } = slice.span();
            rest.extend(self.clip(end..if z + 1 < hole.depth { start + hole.slice_pitch } else { end }));
            if let Some(gaps) = slice.gaps() {
                self.clip(start..end).for_each(|part| part.intersect_gaps(&gaps, rest));
            }
        }
    }

    /// The bytes between the rows of a box that has one slice.
    fn gaps(&self) -> Option<Self> {
        (self.height > 1)
            .then(|| self.part([self.width, 0, 0], [self.row_pitch - self.width, self.height - 1, 1]))
    }

    /// Adds the bytes that are also in `gaps`, of a box in whose span this one lies.
    fn intersect_gaps(self, gaps: &Self, both: &mut Vec<Self>) {
        let pitch = gaps.row_pitch;
        if self.width > pitch || !self.period().is_multiple_of(pitch) {
            return both.extend(self.rows().flat_map(|row| gaps.clip(row)));
        }
        // Every row meets at most two gaps, and at the same places.
        let x = (self.offset + pitch - gaps.offset) % pitch;
        for gap in [0, pitch] {
            let (start, end) = (gap.max(x), (gap + gaps.width).min(x + self.width));
            both.extend(
                (start < end).then(|| self.part([start - x, 0, 0], [end - start, self.height, self.depth])),
            );
        }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
