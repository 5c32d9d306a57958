//! Sub-allocation, for drivers whose own allocations are slow or wait for the device.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use range_alloc::RangeAllocator;
use smallvec::SmallVec;

use super::AllocationRequest;
use crate::memory::BASE_ALIGNMENT;
use crate::{Result, error};

/// Cuts a driver's blocks, of the type `B`, into pieces. Empty blocks are kept, up to a limit.
pub struct Arena<B> {
    blocks: Mutex<Vec<Slab<B>>>,
    block_size: u64,
    spare_limit: u64,
}

struct Slab<B> {
    block: Arc<B>,
    free: RangeAllocator<u64>,
}

/// A part of a block, which goes back to its arena when dropped.
pub struct Piece<B> {
    block: Arc<B>,
    range: Range<u64>,
    arena: Arc<Arena<B>>,
}

impl<B> Arena<B> {
    /// An arena whose blocks have `block_size` bytes, unless one piece needs more.
    pub fn new(block_size: u64, spare_limit: u64) -> Arc<Self> {
        Arc::new(Self { blocks: Mutex::default(), block_size, spare_limit })
    }

    /// A piece in which `request` fits, once its start is aligned. `grow` allocates a block of the given
    /// size, which starts at a multiple of 256.
    pub fn take(
        self: &Arc<Self>,
        request: &AllocationRequest,
        grow: impl Fn(u64) -> Result<B>,
    ) -> Result<Piece<B>> {
        self.take_bytes(request.size, request.alignment, grow)
    }

    /// As [`take`](Self::take), for memory that the backend itself needs. `size` is not 0.
    pub fn take_bytes(
        self: &Arc<Self>,
        size: u64,
        alignment: u64,
        grow: impl Fn(u64) -> Result<B>,
    ) -> Result<Piece<B>> {
        let size = size.next_multiple_of(BASE_ALIGNMENT) + alignment.saturating_sub(BASE_ALIGNMENT);
        let wanted = size.max(self.block_size);
        let cut = |slab: &mut Slab<B>| {
            let range = slab.free.allocate_range(size).ok()?;
            Some(Piece { block: slab.block.clone(), range, arena: self.clone() })
        };
        // Small blocks first, and never a much larger one, which a small piece would keep from being freed.
        let mut blocks = self.blocks.lock();
        let mut fitting: SmallVec<[&mut Slab<B>; 16]> =
            blocks.iter_mut().filter(|slab| slab.size() / 2 <= wanted).collect();
        fitting.sort_by_key(|slab| slab.size());
        if let Some(piece) = fitting.into_iter().find_map(cut) {
            return Ok(piece);
        }
        drop(blocks);
        let (block, bytes) = match grow(wanted) {
            Err(error) if error.kind() == crate::ErrorKind::OutOfMemory && size < wanted => {
                (grow(size)?, size)
            }
            block => (block?, wanted),
        };
        let mut slab = Slab { block: Arc::new(block), free: RangeAllocator::new(0..bytes) };
        let piece = cut(&mut slab);
        self.blocks.lock().push(slab);
        piece.ok_or_else(|| error!(OutOfMemory, "a block of {bytes} bytes has no room for {size}"))
    }

    /// Frees the empty blocks.
    pub fn trim(&self) {
        self.keep_spare(0);
    }

    fn keep_spare(&self, mut room: u64) {
        let excess = |slab: &mut Slab<B>| {
            slab.free.is_empty() && room.checked_sub(slab.size()).map(|left| room = left).is_none()
        };
        // Freeing may block, so it happens outside the lock.
        let freed: Vec<Slab<B>> = self.blocks.lock().extract_if(.., excess).collect();
        drop(freed);
    }
}

impl<B> Slab<B> {
    fn size(&self) -> u64 {
        self.free.initial_range().end
    }
}

impl<B> Piece<B> {
    /// The block that the piece is part of.
    pub fn block(&self) -> &B {
        &self.block
    }

    /// Where in the block the piece starts.
    pub fn offset(&self) -> u64 {
        self.range.start
    }
}

impl<B> Drop for Piece<B> {
    fn drop(&mut self) {
        let mut blocks = self.arena.blocks.lock();
        let Some(index) = blocks.iter().position(|slab| Arc::ptr_eq(&slab.block, &self.block)) else {
            return;
        };
        blocks[index].free.free_range(self.range.clone());
        if blocks[index].free.is_empty() {
            // The blocks that were emptied last are the ones to keep.
            blocks[..=index].rotate_right(1);
            drop(blocks);
            self.arena.keep_spare(self.arena.spare_limit);
        }
    }
}

impl<B> fmt::Debug for Arena<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.blocks.lock().iter().map(Slab::size)).finish()
    }
}

impl<B> fmt::Debug for Piece<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Piece").field(&self.range).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Memory;

    #[test]
    fn pieces_share_blocks_and_only_the_spare_limit_is_kept() {
        let (arena, live) = (Arena::new(4096, 8192), Arc::new(()));
        let blocks = || Arc::strong_count(&live) - 1;
        let take = |size| {
            arena.take(
                &AllocationRequest { size, memory: Memory::Device, alignment: 256, exportable: false },
                |_| Ok(live.clone()),
            )
        };

        let pieces: Vec<_> = (0..16).map(|_| take(1000).unwrap()).collect();
        assert_eq!(blocks(), 4);
        assert_eq!(pieces[..4].iter().map(Piece::offset).collect::<Vec<_>>(), [0, 1024, 2048, 3072]);
        drop(pieces);
        assert_eq!(blocks(), 2);
        drop(take(1 << 20));
        assert_eq!(blocks(), 2);
        arena.trim();
        assert_eq!(blocks(), 0);
    }
}
