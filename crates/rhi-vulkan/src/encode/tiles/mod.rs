//! Planning copies of many short rows for the copy kernel. Nothing here calls the driver.
//!
//! `vkCmdCopyBuffer` takes a region for each row, which costs a driver more memory and time than a short row's bytes
//! do. The kernel takes a table of tiles instead: rectangles of up to [`TILE`] elements, one for each workgroup. It
//! stores whole elements that lie inside a row and nothing else, so others may write the bytes between the rows.

use std::ops::Range;

use ash::vk;
use rhi_core::backend::Region;

use crate::adapter::Adapter;

/// The most elements of a tile. Up to this many, the kernel's multiplication by a reciprocal divides exactly.
const TILE: u64 = 1 << 10;
/// A multiple of every device's `minStorageBufferOffsetAlignment`.
const BINDING_ALIGNMENT: u64 = 256;
/// The most bytes that a batch spans in one buffer. With its start aligned, that fits every `maxStorageBufferRange`.
const MAX_SPAN: u64 = (1 << 27) - BINDING_ALIGNMENT;
/// The most rectangles of a batch, which bounds the memory that a recording keeps for them.
const MAX_RECTS: usize = 1 << 13;
/// The most elements of a row that the kernel copies. A longer row is copied sooner as a region.
const MAX_ROW_ELEMENTS: u64 = 64;
/// The same in bytes, for the larger element.
pub(super) const MAX_WIDTH: u64 = MAX_ROW_ELEMENTS * Element::Word.size();
/// A rectangle of fewer rows is not worth a workgroup.
const MIN_RECT_ROWS: u64 = 8;
/// A batch of fewer rows is not worth a dispatch and its barrier.
const MIN_BATCH_ROWS: u64 = 1024;

/// One entry of the kernel's table, as `Tile` in `copy.glsl` has it. Offsets and pitches count elements.
pub(super) type Tile = [[u8; 4]; 8];

/// What the kernel loads and stores. Each has a module of its own, since bytes need `storageBuffer8BitAccess`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Element {
    Byte,
    Word,
}

impl Element {
    pub(super) const ALL: [Self; 2] = [Self::Byte, Self::Word];

    const fn size(self) -> u64 {
        match self {
            Self::Byte => 1,
            Self::Word => 4,
        }
    }

    /// Compiled from the `.comp` file of the same name.
    pub(super) fn spirv(self) -> &'static [u8] {
        match self {
            Self::Byte => include_bytes!("copy_bytes.spv"),
            Self::Word => include_bytes!("copy_words.spv"),
        }
    }
}

/// Decides which rectangles the kernel copies on one device.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    stores_bytes: bool,
    max_row_elements: u64,
}

impl Policy {
    pub(super) fn of(adapter: &Adapter) -> Self {
        let max_row_elements = MAX_ROW_ELEMENTS / if adapter.quirks.slow_stores { 2 } else { 1 };
        Self { stores_bytes: adapter.features.stores_bytes(), max_row_elements }
    }

    /// The element by which the kernel copies `rect`, or `None` if that is left to regions.
    #[inline]
    pub(super) fn element(self, rect: &Rect) -> Option<Element> {
        let Rect { starts: [a, b], pitches: [c, d], width, rows } = *rect;
        let is_aligned = (a | b | c | d | width).is_multiple_of(Element::Word.size());
        let element = if is_aligned { Element::Word } else { self.stores_bytes.then_some(Element::Byte)? };
        (rows >= MIN_RECT_ROWS && width <= self.max_row_elements * element.size()).then_some(element)
    }

    /// How many rows of `rects` the kernel would copy, by the index of each element.
    pub(super) fn rows(self, rects: impl Iterator<Item = Rect>) -> [u64; 2] {
        rects.fold([0; 2], |mut rows, rect| {
            self.element(&rect).inspect(|&element| rows[element as usize] += rect.rows);
            rows
        })
    }
}

/// A 2D copy, in bytes. Each pair is the source's value and the destination's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rect {
    starts: [u64; 2],
    /// 0 if there is one row.
    pitches: [u64; 2],
    width: u64,
    rows: u64,
}

impl Rect {
    pub(super) fn row(starts: [u64; 2], width: u64) -> Self {
        Self { starts, pitches: [0; 2], width, rows: 1 }
    }

    /// Cuts a copy between two boxes, whose rows have at most [`MAX_WIDTH`] bytes, into rectangles that each fit
    /// an empty batch. They run along the longer of the two outer axes, so that there are few.
    pub(super) fn cut(boxes: [Region; 2]) -> impl Iterator<Item = Self> {
        let Region { width, height, depth, .. } = boxes[0];
        let mut axes = [(height, boxes.map(|it| it.row_pitch)), (depth, boxes.map(|it| it.slice_pitch))];
        if depth > height {
            axes.reverse();
        }
        let [(rows, pitches), (planes, plane_pitches)] = axes;
        let most = (MAX_SPAN - width) / pitches[0].max(pitches[1]).max(1) + 1;
        (0..planes).flat_map(move |plane| {
            (0..rows).step_by(most as usize).map(move |row| {
                let start =
                    |side: usize| boxes[side].offset + plane * plane_pitches[side] + row * pitches[side];
                let rows = most.min(rows - row);
                Self {
                    starts: [0, 1].map(start),
                    pitches: if rows > 1 { pitches } else { [0; 2] },
                    width,
                    rows,
                }
            })
        })
    }

    pub(super) fn regions(self) -> impl Iterator<Item = vk::BufferCopy> {
        (0..self.rows).map(move |row| {
            let [src_offset, dst_offset] = self.row_starts(row);
            vk::BufferCopy { src_offset, dst_offset, size: self.width }
        })
    }

    /// The tiles of a rectangle for which a [`Policy`] has chosen `element`, in bindings that start at `origins`.
    pub(super) fn tiles(self, element: Element, origins: [u64; 2]) -> impl Iterator<Item = Tile> {
        let shift = element.size().ilog2();
        let (width, [src_pitch, dst_pitch]) = (self.width >> shift, self.pitches.map(|pitch| pitch >> shift));
        let (most, reciprocal) = (TILE / width, (TILE * TILE).div_ceil(width));
        (0..self.rows).step_by(most as usize).map(move |row| {
            let starts = self.row_starts(row);
            let [src, dst] = [0, 1].map(|side| (starts[side] - origins[side]) >> shift);
            let count = width * most.min(self.rows - row);
            [src, dst, src_pitch, dst_pitch, width, reciprocal, count, 0]
                .map(|word| (word as u32).to_ne_bytes())
        })
    }

    /// Takes in `next` if that is one row which continues this one's only row, or repeats its rows at an even pitch.
    #[inline]
    fn absorb(&mut self, next: &Self) -> bool {
        if next.rows > 1 {
            return false;
        }
        if self.rows == 1 && self.ends() == next.starts {
            self.width += next.width;
            return true;
        }
        if self.rows == 1
            && self.width == next.width
            && (0..2).all(|side| self.starts[side] <= next.starts[side])
        {
            self.pitches = [0, 1].map(|side| next.starts[side] - self.starts[side]);
        }
        let is_next_row = self.width == next.width && self.row_starts(self.rows) == next.starts;
        self.rows += u64::from(is_next_row);
        is_next_row
    }

    fn row_starts(&self, row: u64) -> [u64; 2] {
        [0, 1].map(|side| self.starts[side] + row * self.pitches[side])
    }

    fn ends(&self) -> [u64; 2] {
        self.row_starts(self.rows - 1).map(|start| start + self.width)
    }
}

/// Copies between one pair of buffers that have no barrier between them, and that one binding of each reaches.
#[derive(Default)]
pub(super) struct Batch {
    rects: Vec<Rect>,
    /// The first byte and the end of all that is read, and of all that is written. Stale while there are no `rects`.
    starts: [u64; 2],
    ends: [u64; 2],
}

impl Batch {
    pub(super) fn rects(&self) -> &[Rect] {
        &self.rects
    }

    pub(super) fn clear(&mut self) {
        self.rects.clear();
    }

    /// Adds `rect`, or returns false if the batch has no room for it. An empty batch always has.
    #[inline]
    pub(super) fn push(&mut self, rect: Rect) -> bool {
        let (mut starts, mut ends) = (rect.starts, rect.ends());
        if !self.rects.is_empty() {
            starts = [0, 1].map(|side| starts[side].min(self.starts[side]));
            ends = [0, 1].map(|side| ends[side].max(self.ends[side]));
            if self.rects.len() == MAX_RECTS || (0..2).any(|side| ends[side] - starts[side] > MAX_SPAN) {
                return false;
            }
        }
        (self.starts, self.ends) = (starts, ends);
        if !self.rects.last_mut().is_some_and(|last| last.absorb(&rect)) {
            self.rects.push(rect);
        }
        true
    }

    /// Whether enough rows go by each element to be worth a dispatch, by the element's index.
    pub(super) fn dispatches(&self, policy: Policy) -> [bool; 2] {
        policy.rows(self.rects.iter().copied()).map(|rows| rows >= MIN_BATCH_ROWS)
    }

    /// The bytes of the source and of the destination that the kernel binds.
    pub(super) fn bindings(&self) -> [Range<u64>; 2] {
        [0, 1].map(|side| self.starts[side] / BINDING_ALIGNMENT * BINDING_ALIGNMENT..self.ends[side])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: Policy = Policy { stores_bytes: true, max_row_elements: MAX_ROW_ELEMENTS };

    fn region(offset: u64, [width, height, depth]: [u64; 3], [row_pitch, slice_pitch]: [u64; 2]) -> Region {
        let mut region = Region::linear(offset..offset + width);
        (region.height, region.depth, region.row_pitch, region.slice_pitch) =
            (height, depth, row_pitch, slice_pitch);
        region
    }

    fn batches(boxes: [Region; 2]) -> Vec<Batch> {
        let mut batches = vec![Batch::default()];
        for rect in Rect::cut(boxes) {
            assert!(batches.last_mut().unwrap().push(rect) || batches.push_mut(Batch::default()).push(rect));
        }
        batches
    }

    fn tiles(batch: &Batch, element: Element) -> impl Iterator<Item = [u32; 8]> {
        let origins = batch.bindings().map(|bytes| bytes.start);
        batch
            .rects()
            .iter()
            .flat_map(move |rect| rect.tiles(element, origins))
            .map(|it| it.map(u32::from_ne_bytes))
    }

    /// Where the kernel loads and stores each element, by its own 32-bit arithmetic.
    fn run(batch: &Batch, element: Element) -> Vec<[u64; 2]> {
        let (bindings, mut moved) = (batch.bindings(), Vec::new());
        assert!(bindings.iter().all(|bytes| bytes.end - bytes.start <= 1 << 27));
        for [src, dst, src_pitch, dst_pitch, width, reciprocal, count, _] in tiles(batch, element) {
            for index in 0..count {
                let y = (index * reciprocal) >> 20;
                let indices = [src + y * src_pitch, dst + y * dst_pitch].map(|row| row + (index - y * width));
                let at = [0, 1].map(|side| bindings[side].start + u64::from(indices[side]) * element.size());
                assert!((0..2).all(|side| at[side] + element.size() <= bindings[side].end));
                moved.push(at);
            }
        }
        moved
    }

    fn check(boxes: [Region; 2], element: Element) {
        let mut moved: Vec<_> = batches(boxes).iter().flat_map(|batch| run(batch, element)).collect();
        moved.sort_unstable();
        let [src, dst] = boxes.map(|it| it.rows().flat_map(|row| row.step_by(element.size() as usize)));
        assert!(src.zip(dst).map(<[u64; 2]>::from).eq(moved), "{boxes:?}");
    }

    #[test]
    fn tiles_move_each_element_of_a_box_once() {
        for element in Element::ALL {
            let size = element.size();
            for width in (1..=MAX_ROW_ELEMENTS).map(|elements| elements * size) {
                for [height, depth] in [[1100, 1], [40, 3], [3, 40], [1, 7]] {
                    let side = |offset, pitch| {
                        region(offset, [width, height, depth], [pitch, pitch * height + size])
                    };
                    check(
                        [side(5 * size, width + size), side((5 << 30) + 301 * size, width + 2 * size)],
                        element,
                    );
                }
            }
        }
    }

    #[test]
    fn a_box_that_spans_more_than_a_binding_takes_several_batches() {
        for (pitch, rows, count) in [(1 << 16, 5000, 3), (1 << 27, 4, 4)] {
            let boxes = [region(252, [4, rows, 1], [pitch, 0]), region(0, [4, rows, 1], [8, 0])];
            assert_eq!(batches(boxes).len(), count);
            check(boxes, Element::Word);
        }
    }

    #[test]
    fn one_channel_of_a_large_image_takes_a_table_far_smaller_than_its_bytes() {
        for [height, depth] in [[8 << 20, 1], [2, 4 << 20]] {
            let boxes = [4, 1].map(|pitch| region(1, [1, height, depth], [pitch, pitch * height]));
            let [batch] = &batches(boxes)[..] else { panic!("several batches") };
            assert_eq!(batch.dispatches(POLICY), [true, false]);
            assert_eq!(batch.dispatches(Policy { stores_bytes: false, ..POLICY }), [false; 2]);
            assert_eq!(tiles(batch, Element::Byte).count() * size_of::<Tile>(), 256 << 10);
        }
    }

    #[test]
    fn the_kernel_takes_only_many_short_rows_and_by_words_if_it_can() {
        let dispatches = |offset, width, rows| {
            batches([region(offset, [width, rows, 1], [4096, 0]); 2])[0].dispatches(POLICY)
        };
        assert_eq!(dispatches(4, MAX_WIDTH, MIN_BATCH_ROWS), [false, true]);
        assert_eq!(dispatches(4, 18, MIN_BATCH_ROWS), [true, false]);
        assert_eq!(dispatches(2, 16, MIN_BATCH_ROWS), [true, false]);
        assert_eq!(dispatches(4, 16, MIN_BATCH_ROWS - 1), [false; 2]);
        assert_eq!(dispatches(1, MAX_ROW_ELEMENTS + 1, MIN_BATCH_ROWS), [false; 2]);
    }

    #[test]
    fn single_rows_are_merged_and_keep_their_bytes() {
        let mut batch = Batch::default();
        assert!((0..5000).all(|row| batch.push(Rect::row([row * 8, row * 20], 8))));
        assert_eq!((batch.rects().len(), batch.dispatches(POLICY)), (1, [false, true]));

        let bytes = |it: vk::BufferCopy| (0..it.size).map(move |at| [it.src_offset + at, it.dst_offset + at]);
        let (mut random, mut rects, mut dst) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
        for _ in 0..5000 {
            let (width, gap) = (random.u64(1..3), random.u64(0..2));
            rects.push(Rect::row([dst + random.u64(0..2) * 3, dst], width));
            dst += width + gap;
        }
        batch.clear();
        assert!(rects.iter().all(|&rect| batch.push(rect)) && batch.rects().len() < rects.len());
        let [merged, given] =
            [batch.rects(), &rects].map(|all| all.iter().flat_map(|it| it.regions()).flat_map(bytes));
        assert!(merged.eq(given));
    }
}
