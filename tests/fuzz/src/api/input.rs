//! Arguments from an input's bytes. Most are plausible, so that calls get past their checks, and a few are anything.

use std::ops::Range;

use rhi_core::CopyLayout;
use rhi_interop::Route;

pub(super) struct Input<'a>(&'a [u8]);

/// A [`CopyLayout`], in terms that the model can read.
#[derive(Clone, Copy)]
pub(super) struct Pitches {
    pub(super) row: u64,
    pub(super) slice: u64,
    pub(super) origin: [u64; 3],
}

impl Pitches {
    pub(super) fn layout(&self) -> CopyLayout {
        CopyLayout::volume(self.row, self.slice).at(self.origin)
    }

    /// The rows of a box of `extent`, in memory that starts at `start`.
    pub(super) fn rows(self, start: u64, extent: [u64; 3]) -> impl Iterator<Item = Range<u64>> {
        let ([x, y, z], [width, height, depth]) = (self.origin, extent);
        (0..if extent.contains(&0) { 0 } else { height * depth }).map(move |index| {
            let start = start + (z + index / height) * self.slice + (y + index % height) * self.row + x;
            start..start + width
        })
    }
}

impl<'a> Input<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Zeros follow the last one.
    pub(super) fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        usize::from(self.byte()) % count
    }

    pub(super) fn flag(&mut self) -> bool {
        self.below(2) == 1
    }

    pub(super) fn seldom(&mut self) -> bool {
        self.byte() >= 248
    }

    pub(super) fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len().max(1))).cloned()
    }

    pub(super) fn route(&mut self) -> Route {
        Route::ALL[self.below(Route::ALL.len())]
    }

    pub(super) fn one_of<T: Copy, const N: usize>(&mut self, items: [T; N]) -> T {
        items[self.below(N)]
    }

    /// A number up to `limit`, or now and then one that is just past it or vast.
    pub(super) fn number(&mut self, limit: u64) -> u64 {
        match self.byte() {
            0..64 => 0,
            64..96 => limit,
            96..128 => limit.min(256 * u64::from(self.byte() % 4)),
            128..250 => u64::from(u16::from_le_bytes([self.byte(), self.byte()])) % limit.saturating_add(1),
            250..252 => limit.saturating_add(1),
            252..254 => u64::MAX - u64::from(self.byte()),
            254.. => 1 << (31 + self.below(33)),
        }
    }

    pub(super) fn count(&mut self, limit: u32) -> u32 {
        let number = self.number(limit.into());
        number.try_into().unwrap_or(number as u32 | 1 << 31)
    }

    pub(super) fn float(&mut self) -> f32 {
        self.one_of([0.0, 1.0, 0.5, 0.25, 3.0, 9.0, -1.0, 1e-40, 1e30, f32::INFINITY, f32::NAN])
    }

    /// Some of `size` bytes, from all of them down.
    pub(super) fn range(&mut self, size: u64) -> Range<u64> {
        let start = self.number(size);
        start..size.wrapping_sub(self.number(size.saturating_sub(start)))
    }

    /// Some `len` of `size` bytes.
    pub(super) fn range_of(&mut self, len: u64, size: u64) -> Range<u64> {
        let start = self.number(size.saturating_sub(len));
        start..start.wrapping_add(len)
    }

    /// Pitches for a box of `extent`.
    pub(super) fn pitches(&mut self, [width, height, _]: [u64; 3]) -> Pitches {
        let origin = [4, 2, 1].map(|limit| self.number(limit));
        let row = width.wrapping_add(origin[0]).wrapping_add(self.number(16));
        let slice = row.wrapping_mul(height.wrapping_add(origin[1])).wrapping_add(self.number(16));
        Pitches { row, slice, origin }
    }

    /// `len` bytes, if a sane call could take so many, that show any shift.
    pub(super) fn data(&mut self, len: u64) -> Vec<u8> {
        let mut data = vec![0; len.min(1 << 20) as usize];
        fastrand::Rng::with_seed(self.byte().into()).fill(&mut data);
        data
    }
}
