//! Suballocation for buffers and images.
//!
//! gpu-allocator searches all of its holes for each allocation, so it gets only large ones, of which a heap holds
//! few. Small ones come from slabs, which it provides and an [`Arena`] divides with no such search.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk;
use gpu_allocator::vulkan::AllocationScheme;
use parking_lot::Mutex;
use rhi_core::backend::{self, Arena};
use rhi_core::{AdapterInfo, ErrorKind, Result};

use super::MemoryType;
use super::blocks::{Blocks, Chunk, SMALL_BLOCK};
use crate::raw::RawDevice;

/// A slab fits a block of any size.
const SLAB: u64 = SMALL_BLOCK;
/// The most bytes that come from a slab while the heap has room.
const MAX_SMALL: u64 = SLAB / 4;
/// The unit of an arena's sizes and offsets. It is also the largest `nonCoherentAtomSize`.
const ARENA_UNIT: u64 = 256;
/// The bytes that one unit stands for in each of a pool's arenas. An arena pads a piece to align it past its unit,
/// which would double the memory of the many images whose size is about their alignment.
const GRANULES: [u64; 3] = [ARENA_UNIT, 4 << 10, 64 << 10];

/// The buffers, or the images, of one memory type.
pub(super) struct Pool {
    /// By the index of their granule. They keep no empty slab, so `blocks` alone has memory to trim.
    arenas: [OnceLock<Arc<Arena<Chunk>>>; GRANULES.len()],
    blocks: Arc<Blocks>,
}

impl Pool {
    pub(super) fn new(device: &Arc<RawDevice>) -> Self {
        Self { arenas: Default::default(), blocks: Blocks::new(device) }
    }

    /// `size` bytes of `memory_type`, which is the same at each call, at a multiple of `alignment` in their block.
    pub(super) fn take(
        &self,
        memory_type: MemoryType,
        size: u64,
        alignment: u64,
        scheme: AllocationScheme,
    ) -> Result<Suballocation> {
        let fits_slab = size + alignment <= SLAB && scheme == AllocationScheme::GpuAllocatorManaged;
        let arena = GRANULES.iter().rposition(|&granule| granule <= alignment).unwrap_or(0);
        let arena = (fits_slab && size <= MAX_SMALL).then_some(arena);
        let first_choice = match arena {
            Some(arena) => self.take_from_slab(arena, memory_type, size, alignment),
            None => self.blocks.take(memory_type, size, alignment, scheme).map(|it| (Source::Chunk(it), 0)),
        };
        let (source, offset) = match first_choice {
            // In a full heap, the slabs of the smallest granule may still have room.
            Err(error) if error.kind() == ErrorKind::OutOfMemory && fits_slab && arena != Some(0) => {
                self.take_from_slab(0, memory_type, size, alignment)?
            }
            outcome => outcome?,
        };
        let adapter = &self.blocks.device.adapter;
        let counted = if memory_type.heap == adapter.memory_types.own_heap().0 { size } else { 0 };
        adapter.allocated.0.fetch_add(counted, Ordering::Relaxed);
        Ok(Suballocation { source, offset, counted })
    }

    /// Frees the blocks of which nothing is in use.
    pub(super) fn trim(&self) {
        self.blocks.trim();
    }

    /// A piece of a slab, and where in that slab the aligned bytes start.
    fn take_from_slab(
        &self,
        arena: usize,
        memory_type: MemoryType,
        size: u64,
        alignment: u64,
    ) -> Result<(Source, u64)> {
        let (granule, scheme) = (GRANULES[arena], AllocationScheme::GpuAllocatorManaged);
        let scale = granule / ARENA_UNIT;
        let arena = self.arenas[arena].get_or_init(|| Arena::new(SLAB / scale, 0));
        let new_slab = |size| self.blocks.take(memory_type, size * scale, granule, scheme);
        let piece = arena.take_bytes(size.div_ceil(scale), alignment / scale, new_slab)?;
        let (_, slab_start) = piece.block().place();
        let offset = (slab_start + piece.offset() * scale).next_multiple_of(alignment) - slab_start;
        Ok((Source::Slab(piece), offset))
    }
}

/// The memory of one buffer or image, which goes back to its pool when dropped.
pub(crate) struct Suballocation {
    source: Source,
    /// Where it starts in its chunk.
    offset: u64,
    /// What it adds to the card's [`AllocatedBytes`].
    counted: u64,
}

enum Source {
    Chunk(Chunk),
    Slab(backend::Piece<Chunk>),
}

impl Suballocation {
    fn chunk(&self) -> &Chunk {
        match &self.source {
            Source::Chunk(chunk) => chunk,
            Source::Slab(piece) => piece.block(),
        }
    }

    /// The block, and where the bytes start in it.
    pub(super) fn place(&self) -> (vk::DeviceMemory, u64) {
        let (block, start) = self.chunk().place();
        (block, start + self.offset)
    }

    /// The first byte, if the memory type is host-visible.
    pub(super) fn mapping(&self) -> Option<NonNull<u8>> {
        // SAFETY: the offset lies inside the chunk, all of which is mapped.
        self.chunk().mapping().map(|start| unsafe { start.add(self.offset as usize) })
    }
}

impl Drop for Suballocation {
    fn drop(&mut self) {
        self.chunk().device().adapter.allocated.0.fetch_sub(self.counted, Ordering::Relaxed);
    }
}

/// The bytes that all of this process's devices have taken from one card's own heap.
#[derive(Clone)]
pub(crate) struct AllocatedBytes(Arc<AtomicU64>);

impl AllocatedBytes {
    /// The card's counter, which is the same through every instance.
    pub(crate) fn of(card: &AdapterInfo) -> Self {
        static CARDS: Mutex<Vec<(AdapterInfo, AllocatedBytes)>> = Mutex::new(Vec::new());
        let mut cards = CARDS.lock();
        if let Some((_, counter)) =
            cards.iter().find(|(known, _)| (known.uuid, &known.name) == (card.uuid, &card.name))
        {
            return counter.clone();
        }
        cards.push_mut((card.clone(), Self(Arc::default()))).1.clone()
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
