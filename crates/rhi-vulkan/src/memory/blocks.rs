//! `VkDeviceMemory` blocks of one memory type, which gpu-allocator allocates, maps and divides.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, MemoryLocation};
use parking_lot::Mutex;
use rhi_core::backend::driver_call;
use rhi_core::{Error, ErrorKind, Result, error};

use super::MemoryType;
use crate::raw::RawDevice;

/// Blocks double from the first size to the last.
pub(super) const FIRST_BLOCK: u64 = 16 << 20;
const LAST_BLOCK: u64 = 64 << 20;
/// The smallest block that gpu-allocator makes. A chunk that is larger than a block gets its own.
pub(super) const SMALL_BLOCK: u64 = 4 << 20;

/// The blocks of one memory type.
///
/// Each type has allocators to itself. That leaves the choice of the type to us, and lets
/// [`trim`](Self::trim) free the last block, which gpu-allocator keeps for as long as it lives.
pub(super) struct Blocks {
    /// By [`BlockSize`]. Before `device`, so that the blocks are freed while there is one.
    allocators: [Mutex<Option<CountedAllocator>>; 2],
    pub(super) device: Arc<RawDevice>,
}

#[derive(Clone, Copy)]
enum BlockSize {
    Large,
    /// For a heap that has no room for a large block. Also for chunks with a block of their own, which would
    /// keep `trim` from freeing an empty large one.
    Small,
}

struct CountedAllocator {
    allocator: Allocator,
    live_chunks: usize,
}

impl Blocks {
    pub(super) fn new(device: &Arc<RawDevice>) -> Arc<Self> {
        Arc::new(Self { allocators: Default::default(), device: device.clone() })
    }

    /// `size` bytes of `memory_type`, which is the same at each call, at a multiple of `alignment` in their block.
    /// This takes time in proportion to the holes between the chunks.
    pub(super) fn take(
        self: &Arc<Self>,
        memory_type: MemoryType,
        size: u64,
        alignment: u64,
        scheme: AllocationScheme,
    ) -> Result<Chunk> {
        memory_type.check_size(size)?;
        let desc = AllocationCreateDesc {
            name: "",
            requirements: vk::MemoryRequirements {
                size,
                alignment,
                memory_type_bits: 1 << memory_type.index,
            },
            location: MemoryLocation::Unknown,
            linear: true,
            allocation_scheme: scheme,
        };
        let shares = size <= FIRST_BLOCK && scheme == AllocationScheme::GpuAllocatorManaged;
        match shares.then(|| self.take_from(BlockSize::Large, &desc)) {
            Some(Err(error)) if error.kind() != ErrorKind::OutOfMemory => Err(error),
            Some(Ok(chunk)) => Ok(chunk),
            _ => self.take_from(BlockSize::Small, &desc),
        }
    }

    /// Frees the blocks of which no chunk is in use.
    pub(super) fn trim(&self) {
        self.allocators.iter().for_each(|slot| drop(slot.lock().take_if(|it| it.live_chunks == 0)));
    }

    fn take_from(self: &Arc<Self>, block_size: BlockSize, desc: &AllocationCreateDesc<'_>) -> Result<Chunk> {
        let mut slot = self.allocators[block_size as usize].lock();
        let counted = match &mut *slot {
            Some(counted) => counted,
            none => {
                none.insert(CountedAllocator { allocator: self.new_allocator(block_size)?, live_chunks: 0 })
            }
        };
        let raw = counted.allocator.allocate(desc).map_err(translate)?;
        counted.live_chunks += 1;
        Ok(Chunk { raw, block_size, blocks: self.clone() })
    }

    fn new_allocator(&self, block_size: BlockSize) -> Result<Allocator> {
        let adapter = &self.device.adapter;
        let (first, last) = match block_size {
            BlockSize::Large => (FIRST_BLOCK, LAST_BLOCK),
            BlockSize::Small => (SMALL_BLOCK, SMALL_BLOCK),
        };
        let desc = AllocatorCreateDesc {
            instance: ash::Instance::clone(&adapter.instance),
            device: ash::Device::clone(&self.device),
            physical_device: adapter.raw,
            debug_settings: Default::default(),
            buffer_device_address: adapter.features.buffer_addresses(),
            allocation_sizes: AllocationSizes::new(first, first)
                .with_max_device_memblock_size(last)
                .with_max_host_memblock_size(last),
        };
        Allocator::new(&desc).map_err(translate)
    }
}

fn translate(cause: AllocationError) -> Error {
    match cause {
        AllocationError::OutOfMemory => error!(OutOfMemory, "the device's heap has no room"),
        // These are what become of the host running out of memory, of addresses or of allocations.
        AllocationError::FailedToMap(_) | AllocationError::Internal(_) => error!(OutOfMemory, "{cause}"),
        _ => error!(Driver, "{cause}"),
    }
}

/// One of gpu-allocator's allocations: a block or a part of one. It is freed when dropped.
pub(super) struct Chunk {
    raw: Allocation,
    block_size: BlockSize,
    blocks: Arc<Blocks>,
}

impl Chunk {
    pub(super) fn device(&self) -> &RawDevice {
        &self.blocks.device
    }

    /// The block, and where the chunk starts in it.
    pub(super) fn place(&self) -> (vk::DeviceMemory, u64) {
        // SAFETY: the handle is only used to bind and flush this chunk's own bytes.
        (unsafe { self.raw.memory() }, self.raw.offset())
    }

    /// The first byte, if the memory type is host-visible.
    pub(super) fn mapping(&self) -> Option<NonNull<u8>> {
        self.raw.mapped_ptr().map(NonNull::cast)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        if let Some(counted) = &mut *self.blocks.allocators[self.block_size as usize].lock() {
            counted.live_chunks -= 1;
            if let Err(cause) = counted.allocator.free(std::mem::take(&mut self.raw)) {
                tracing::error!("device memory could not be freed: {cause}");
            }
        }
    }
}
