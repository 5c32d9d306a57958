//! Allocations: a buffer, its memory, and the host's view of it.

mod buffer;
mod pool;
mod types;

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::AllocationScheme;
use rhi_core::backend::{HostView, NativeAllocation};
use rhi_core::{ErrorKind, Memory, Result, error};

use self::buffer::Bound;
pub(crate) use self::buffer::Unbound;
pub(crate) use self::pool::Tally;
use self::pool::{Piece, Pool};
pub(crate) use self::types::{MemoryType, MemoryTypes};
use crate::error::Outcome;
use crate::raw::RawDevice;
use crate::sharing::Imported;

/// Drivers map whole pages, so a host address and a device address agree up to the smallest page.
pub(crate) const MAX_ALIGNMENT: u64 = 4096;

/// Makes a device's allocations.
pub(crate) struct Allocator {
    device: Arc<RawDevice>,
    types: MemoryTypes,
    /// By the index of the memory type.
    pools: [Arc<Pool>; vk::MAX_MEMORY_TYPES],
    staged: bool,
}

/// What is asked of one memory type.
#[derive(Clone, Copy)]
struct Order {
    size: u64,
    memory: Memory,
    alignment: u64,
    memory_type: MemoryType,
    requirements: vk::MemoryRequirements,
}

impl Allocator {
    pub(crate) fn new(device: &Arc<RawDevice>, types: MemoryTypes, staged: bool) -> Self {
        Self { device: device.clone(), types, pools: std::array::from_fn(|_| Pool::new(device)), staged }
    }

    /// Allocates from the best memory type that has room.
    pub(crate) fn allocate(&self, size: u64, memory: Memory, alignment: u64) -> Result<Allocation> {
        let buffer = self.buffer(size)?;
        let requirements = buffer.requirements();
        let (mut buffer, mut refusal) = (Some(buffer), None);
        for memory_type in self.types.ranked(memory, requirements.memory_type_bits) {
            let buffer = buffer.take().map_or_else(|| self.buffer(size), Ok)?;
            match self.place(buffer, Order { size, memory, alignment, memory_type, requirements }) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => refusal = Some(error),
                outcome => return outcome,
            }
        }
        Err(refusal.unwrap_or_else(|| error!(Unsupported, "no memory type can hold {memory:?} memory")))
    }

    /// Allocates `Upload` memory outside the pools, for what lives so long that it would keep a block from
    /// ever being freed. `size` is a multiple of 256, which is the largest atom.
    pub(crate) fn allocate_apart(&self, size: u64) -> Result<Allocation> {
        let (buffer, memory) = (self.buffer(size)?, Memory::Upload);
        let requirements = buffer.requirements();
        let best = self.types.ranked(memory, requirements.memory_type_bits).first().copied();
        let memory_type = best.ok_or_else(|| error!(Driver, "no memory type is host-visible"))?;
        let scheme = AllocationScheme::DedicatedBuffer(buffer.raw());
        let piece =
            Pool::new(&self.device).take(memory_type, requirements.size, requirements.alignment, scheme)?;
        // SAFETY: the piece was made for this buffer, and holds at least `size` bytes.
        unsafe {
            self.bind(buffer, piece, 0, Order { size, memory, alignment: 1, memory_type, requirements })
        }
    }

    pub(crate) fn trim(&self) {
        self.pools.iter().for_each(|pool| pool.trim());
    }

    fn buffer(&self, size: u64) -> Result<Unbound> {
        Unbound::new(&self.device, size, vk::ExternalMemoryHandleTypeFlags::empty())
    }

    fn place(&self, buffer: Unbound, order: Order) -> Result<Allocation> {
        let Order { alignment, memory_type, requirements, .. } = order;
        let atom = self.atom(memory_type).unwrap_or(1);
        let (size, step) = (requirements.size.next_multiple_of(atom), requirements.alignment.max(atom));
        let (pool, scheme) = (&self.pools[memory_type.index as usize], AllocationScheme::GpuAllocatorManaged);
        let take = |size| pool.take(memory_type, size, alignment.max(step), scheme);

        // SAFETY: the piece meets the requirements.
        let allocation = unsafe { self.bind(buffer, take(size)?, 0, order) }?;
        if allocation.addresses().all(|address| address.is_multiple_of(alignment)) {
            return Ok(allocation);
        }
        drop(allocation);

        // Vulkan promises little about where a block itself starts. Take more, look, and move up.
        let misaligned = || error!(Unsupported, "the driver cannot align this memory to {alignment} bytes");
        // SAFETY: as above.
        let probe =
            unsafe { self.bind(self.buffer(order.size)?, take(size + alignment.max(atom))?, 0, order) }?;
        let shift = probe.addresses().next().map_or(0, |address| address.wrapping_neg() % alignment);
        let (Backing::Pooled(piece), true) = (probe.backing, shift.is_multiple_of(step)) else {
            return Err(misaligned());
        };
        drop(probe.buffer);
        // SAFETY: `shift` keeps the required alignment, and is less than what was added to the piece.
        let allocation = unsafe { self.bind(self.buffer(order.size)?, piece, shift, order) }?;
        let aligned = allocation.addresses().all(|address| address.is_multiple_of(alignment));
        if aligned { Ok(allocation) } else { Err(misaligned()) }
    }

    /// # Safety
    /// From `shift` on, the piece meets the buffer's requirements and holds whole atoms.
    unsafe fn bind(&self, buffer: Unbound, piece: Piece, shift: u64, order: Order) -> Result<Allocation> {
        let (block, offset) = piece.place();
        // SAFETY: the caller vouches for the piece, which the allocation keeps.
        let buffer = unsafe { buffer.bind(block, offset + shift) }?;
        let viewable = self.types.is_viewable(order.memory, order.memory_type, self.staged);
        let view = piece.mapping().filter(|_| viewable).map(|start| {
            // SAFETY: `shift` lies inside the piece, all of which is mapped.
            let mut view = HostView::new(unsafe { start.add(shift as usize) });
            (view.cached, view.atom) = (order.memory_type.cached, self.atom(order.memory_type));
            view
        });
        Ok(Allocation { buffer, backing: Backing::Pooled(piece), shift, view })
    }

    fn atom(&self, memory_type: MemoryType) -> Option<u64> {
        let atom = self.device.adapter.properties.limits.non_coherent_atom_size;
        (memory_type.visible && !memory_type.coherent).then_some(atom)
    }
}

/// A buffer and the memory behind it.
pub(crate) struct Allocation {
    // Before `backing`, so that the buffer goes first.
    buffer: Bound,
    backing: Backing,
    /// Where the buffer starts in its backing.
    shift: u64,
    view: Option<HostView>,
}

enum Backing {
    Pooled(Piece),
    Imported { _memory: Imported },
}

impl Allocation {
    pub(crate) fn imported(buffer: Bound, memory: Imported, view: HostView) -> Self {
        Self { buffer, backing: Backing::Imported { _memory: memory }, shift: 0, view: Some(view) }
    }

    pub(crate) fn buffer(&self) -> vk::Buffer {
        self.buffer.owned.raw()
    }

    /// The first byte's addresses for the host and for the device, where there are any.
    fn addresses(&self) -> impl Iterator<Item = u64> {
        self.view.map(|view| view.start.addr().get() as u64).into_iter().chain(self.buffer.address)
    }

    /// The atoms that hold `range`, unless the memory is coherent or the range empty.
    fn atoms(&self, range: Range<u64>) -> Option<vk::MappedMemoryRange<'static>> {
        let (Backing::Pooled(piece), Some(atom)) = (&self.backing, self.view?.atom) else { return None };
        let (block, offset) = piece.place();
        let (start, end) = (range.start / atom * atom, range.end.next_multiple_of(atom));
        let atoms = vk::MappedMemoryRange::default().memory(block).offset(offset + self.shift + start);
        (!range.is_empty()).then(|| atoms.size(end - start))
    }
}

// SAFETY: a block stays mapped while it has pieces, and imported memory outlives its allocation.
unsafe impl NativeAllocation for Allocation {
    fn host_view(&self) -> Option<HostView> {
        self.view
    }

    fn device_address(&self) -> Result<u64> {
        self.buffer
            .address
            .ok_or_else(|| error!(Unsupported, "the driver lacks the feature bufferDeviceAddress"))
    }

    fn flush(&self, range: Range<u64>) -> Result<()> {
        let Some(atoms) = self.atoms(range) else { return Ok(()) };
        // SAFETY: the block is mapped, and the piece starts and ends on an atom.
        unsafe { self.buffer.owned.device().flush_mapped_memory_ranges(&[atoms]) }
            .of("vkFlushMappedMemoryRanges")
    }

    fn invalidate(&self, range: Range<u64>) -> Result<()> {
        let Some(atoms) = self.atoms(range) else { return Ok(()) };
        // SAFETY: as for `flush`.
        let outcome = unsafe { self.buffer.owned.device().invalidate_mapped_memory_ranges(&[atoms]) };
        outcome.of("vkInvalidateMappedMemoryRanges")
    }

    fn set_label(&self, label: &str) {
        // SAFETY: core names an allocation before it hands it out, when no other thread has it.
        unsafe { self.buffer.owned.set_name(label) };
    }
}
