//! Cutting the boxes of a transfer into chunks.

use std::iter;

use crate::base::{Region, cores};
use crate::transfer::MAX_LEASE;

/// A transfer is cut into this many chunks, as far as the limits on their size allow.
const CHUNKS: u64 = 4;
/// A smaller chunk is not worth a submission.
const MIN_CHUNK: u64 = 1 << 20;
/// A larger one leaves the processor's cache before it is read, unless several threads share its copy.
const MAX_CHUNK: u64 = 2 << 20;

/// The host's threads that copy to and from staging memory.
pub(super) fn staging_threads() -> usize {
    cores() / 2
}

/// The bytes of each step of a staged transfer of `len` bytes, if the staging cap allows: a power of two.
pub fn chunk_size(len: u64) -> u64 {
    let most = (MIN_CHUNK * staging_threads() as u64).clamp(MAX_CHUNK, MAX_LEASE / 2);
    (len / CHUNKS).clamp(MIN_CHUNK, 1 << most.ilog2()).next_power_of_two()
}

/// The staging memory that is of use to each stage of a transfer of `items`.
pub(super) fn ring_size(items: &[Item]) -> u64 {
    let len = padded_size(items);
    len.min(CHUNKS * chunk_size(len))
}

/// The most bytes that `items` take if they are packed in one piece.
pub(super) fn padded_size(items: &[Item]) -> u64 {
    let padding: u64 = items.iter().skip(1).map(|item| item.alignment - 1).sum();
    items.iter().fold(padding, |sum, item| sum.saturating_add(item.shape.bytes()))
}

/// One box of a transfer.
#[derive(Clone, Copy)]
pub(crate) struct Item {
    /// A box of its extent.
    pub(crate) shape: Region,
    /// It is cut only at multiples of this many bytes.
    pub(crate) unit: u64,
    /// Each piece of it starts at a multiple of this in staging memory.
    pub(crate) alignment: u64,
}

/// A part of an item that is a box itself: whole slices, whole rows of one slice, or a part of one row.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) item: usize,
    /// How many of the item's bytes come before it.
    pub(super) at: u64,
    /// Where it lies in its chunk, with no gaps.
    pub(super) staged: Region,
}

impl Piece {
    /// The piece of `whole`, which has its item's extent.
    pub(super) fn of(&self, whole: &Region) -> Region {
        whole.rows_from(self.at, self.staged.bytes())
    }
}

/// How far a stage has come. Every stage cuts the same items into the same chunks.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    item: usize,
    at: u64,
}

impl Cursor {
    pub(super) fn is_done(&self, items: &[Item]) -> bool {
        items[self.item..].iter().all(|item| item.shape.bytes() == 0)
    }

    /// The pieces of the next chunk, which has room for `size` bytes.
    pub(super) fn next_chunk(&mut self, items: &[Item], size: u64) -> impl Iterator<Item = Piece> {
        let mut used = 0u64;
        iter::from_fn(move || {
            while items.get(self.item)?.shape.bytes() == self.at {
                *self = Self { item: self.item + 1, at: 0 };
            }
            let Item { shape, unit, alignment } = items[self.item];
            let offset = used.next_multiple_of(alignment);
            let room = Some(size.saturating_sub(offset) / unit * unit).filter(|&room| room > 0)?;
            let part = shape.rows_from(self.at, room.min(shape.bytes() - self.at));
            let piece = Piece { item: self.item, at: self.at, staged: Region::packed(offset, part.extent()) };
            (self.at, used) = (self.at + part.bytes(), offset + part.bytes());
            if self.at == shape.bytes() {
                *self = Self { item: self.item + 1, at: 0 };
            }
            Some(piece)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CopyLayout;

    #[test]
    fn the_pieces_are_the_boxes_in_order_and_fit_their_chunks() {
        let boxes = [
            (CopyLayout::volume(9, 40), [7, 3, 2], 1),
            (CopyLayout::PACKED, [0, 1, 1], 1),
            (CopyLayout::PACKED, [30, 1, 1], 3),
        ];
        let items = boxes.map(|(layout, extent, unit)| Item {
            shape: layout.place(extent, 0..100).unwrap(),
            unit,
            alignment: 4,
        });
        for size in 3..90 {
            let (mut cursor, mut bytes) = (Cursor::default(), Vec::new());
            while !cursor.is_done(&items) {
                let mut end = 0;
                for piece in cursor.next_chunk(&items, size) {
                    let std::ops::Range { start, end: next } = piece.staged.span();
                    assert!(
                        end <= start
                            && next <= size
                            && start % 4 == 0
                            && piece.at % items[piece.item].unit == 0
                    );
                    bytes.extend(piece.of(&items[piece.item].shape).rows().flatten());
                    end = next;
                }
            }
            assert_eq!(bytes, items.iter().flat_map(|item| item.shape.rows().flatten()).collect::<Vec<_>>());
        }
    }
}
