//! Sub-allocation, for drivers whose own allocations are slow or wait for the device.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use crate::base::sync::{Mutex, rank};
use crate::base::{ErrorKind, Result};
use crate::contract::{AllocationRequest, BASE_ALIGNMENT};

/// A best-fit sub-allocator over a driver's blocks, of the type `B`. Empty blocks are kept, up to a limit.
///
/// Taking and freeing a piece take logarithmic time, in the number of holes and in that of blocks.
pub struct Arena<B> {
    state: Mutex<State<B>, rank::Leaf>,
    block_size: u64,
    spare_limit: u64,
}

struct State<B> {
    blocks: FxHashMap<u64, Block<B>>,
    /// Each free range of each block, as its size, the block's id and its offset.
    holes: BTreeSet<(u64, u64, u64)>,
    /// The ids of the empty blocks, by when they were emptied.
    spare: BTreeMap<u64, u64>,
    spare_bytes: u64,
    /// Gives out ids, and the keys of `spare`.
    clock: u64,
}

struct Block<B> {
    native: Arc<B>,
    size: u64,
    free: RangeSet<u64>,
    /// Its key in `spare`, while it is empty.
    emptied: Option<u64>,
}

/// A part of a block, which goes back to its arena when dropped.
pub struct Piece<B> {
    native: Arc<B>,
    id: u64,
    range: Range<u64>,
    arena: Arc<Arena<B>>,
}

impl<B> Arena<B> {
    /// An arena whose blocks have `block_size` bytes, unless one piece needs more.
    pub fn new(block_size: u64, spare_limit: u64) -> Arc<Self> {
        let (blocks, holes, spare, spare_bytes, clock) = Default::default();
        let state = Mutex::new(State { blocks, holes, spare, spare_bytes, clock });
        Arc::new(Self { state, block_size, spare_limit })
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
        let mut state = self.state.lock();
        // A small piece never goes into a much larger block, which it would keep from being freed.
        let best = state.holes.range((size, 0, 0)..).next().copied().filter(|(room, ..)| room / 2 <= wanted);
        let hole @ (room, id, offset) = match best {
            Some(hole) => hole,
            None => {
                drop(state);
                let (native, bytes) = match grow(wanted) {
                    Err(error) if error.kind() == ErrorKind::OutOfMemory && size < wanted => {
                        (grow(size)?, size)
                    }
                    native => (native?, wanted),
                };
                state = self.state.lock();
                state.clock += 1;
                let (id, free) = (state.clock, RangeSet::from_iter(std::iter::once(0..bytes)));
                state.blocks.insert(id, Block { native: Arc::new(native), size: bytes, free, emptied: None });
                (bytes, id, 0)
            }
        };
        let State { blocks, holes, spare, spare_bytes, .. } = &mut *state;
        let block = blocks.get_mut(&id).expect("a hole is removed with its block");
        // For the same reason, a large block holds only one piece.
        let range = offset..offset + if block.size / 2 > self.block_size { room } else { size };
        holes.remove(&hole);
        holes.extend((range.end < offset + room).then_some((room - size, id, range.end)));
        block.free.remove(range.clone());
        if let Some(key) = block.emptied.take() {
            spare.remove(&key);
            *spare_bytes -= block.size;
        }
        Ok(Piece { native: block.native.clone(), id, range, arena: self.clone() })
    }

    /// Frees the empty blocks.
    pub fn trim(&self) {
        let freed = self.state.lock().evict(0);
        drop(freed);
    }
}

impl<B> State<B> {
    /// Removes the blocks that have been empty longest, until `limit` bytes or fewer are spare. Freeing may block,
    /// so the caller drops them outside the lock.
    fn evict(&mut self, limit: u64) -> Vec<Block<B>> {
        let mut freed = Vec::new();
        while self.spare_bytes > limit
            && let Some((_, id)) = self.spare.pop_first()
            && let Some(block) = self.blocks.remove(&id)
        {
            self.holes.remove(&(block.size, id, 0));
            self.spare_bytes -= block.size;
            freed.push(block);
        }
        freed
    }
}

impl<B> Piece<B> {
    /// The block that the piece is part of.
    pub fn block(&self) -> &B {
        &self.native
    }

    /// Where in the block the piece starts.
    pub fn offset(&self) -> u64 {
        self.range.start
    }
}

impl<B> Drop for Piece<B> {
    fn drop(&mut self) {
        let (id, Range { start, end }, limit) = (self.id, self.range.clone(), self.arena.spare_limit);
        let mut state = self.arena.state.lock();
        let State { blocks, holes, spare, spare_bytes, clock } = &mut *state;
        let Some(block) = blocks.get_mut(&id) else { return };
        block.free.insert(start..end);
        // The set has merged the range with the holes on either side.
        let merged = block.free.get(&start).cloned().unwrap_or(start..end);
        holes.remove(&(start - merged.start, id, merged.start));
        holes.remove(&(merged.end - end, id, end));
        holes.insert((merged.end - merged.start, id, merged.start));
        if merged == (0..block.size) {
            *clock += 1;
            // A block that exceeds the limit by itself goes first, and displaces no other.
            let key = if block.size > limit { 0 } else { *clock };
            block.emptied = Some(key);
            spare.insert(key, id);
            *spare_bytes += block.size;
            let freed = state.evict(limit);
            drop(state);
            drop(freed);
        }
    }
}

impl<B> fmt::Debug for Arena<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.state.lock().blocks.values().map(|block| block.size)).finish()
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

    proptest::proptest! {
        #[test]
        fn pieces_never_overlap_and_all_holes_merge_again(
            steps in proptest::collection::vec((1..3000u64, 0..40usize), 0..200),
        ) {
            let (arena, mut live) = (Arena::new(1024, 4096), Vec::<(Piece<u64>, u64)>::new());
            for (size, victim) in steps {
                let piece = arena.take_bytes(size, 256, Ok).unwrap();
                let range = piece.offset()..piece.offset() + size;
                assert!(range.end <= *piece.block() && piece.block() / 2 <= size.next_multiple_of(256).max(1024));
                for (other, size) in live.iter().filter(|(other, _)| other.id == piece.id) {
                    assert!(other.offset() + size <= range.start || range.end <= other.offset());
                }
                live.push((piece, size));
                drop((victim < live.len()).then(|| live.swap_remove(victim)));
            }
            drop(live);
            assert!(arena.state.lock().blocks.values().map(|block| block.size).sum::<u64>() <= 4096);
            arena.trim();
            let state = arena.state.lock();
            assert!(state.blocks.is_empty() && state.holes.is_empty());
        }
    }
}
