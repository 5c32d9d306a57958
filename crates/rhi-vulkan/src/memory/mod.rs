//! Making allocations.

mod allocation;
mod buffer;
mod image;
mod pool;
mod types;
mod whole;

use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::AllocationScheme;
use rhi_core::backend::HostView;
use rhi_core::{ErrorKind, Memory, Result, ensure, error};

pub(crate) use self::allocation::Allocation;
use self::allocation::Backing;
pub(crate) use self::buffer::{Unbound, usage};
pub(crate) use self::pool::Tally;
use self::pool::{Piece, Pool};
pub(crate) use self::types::{MemoryType, MemoryTypes};
pub(crate) use self::whole::{Placement, Whole};

use crate::raw::RawDevice;
use crate::sharing;

/// Drivers map whole pages, so a host address and a device address agree up to the smallest page.
pub(crate) const MAX_ALIGNMENT: u64 = 4096;

/// Makes a device's allocations.
pub(crate) struct Allocator {
    device: Arc<RawDevice>,
    types: MemoryTypes,
    /// By the index of the memory type.
    pools: [Arc<Pool>; vk::MAX_MEMORY_TYPES],
    /// Apart, since an image cannot share a page with a buffer.
    image_pools: [Arc<Pool>; vk::MAX_MEMORY_TYPES],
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
        let pools = || std::array::from_fn(|_| Pool::new(device));
        Self { device: device.clone(), types, pools: pools(), image_pools: pools(), staged }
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

    /// Allocates memory that gives descriptors, or ordinary memory if no type can do that for this kind.
    pub(crate) fn allocate_exportable(
        &self,
        size: u64,
        memory: Memory,
        alignment: u64,
    ) -> Result<Allocation> {
        let support = self.device.adapter.sharing;
        let handle_types = sharing::flags(support.exports);
        let buffer = Unbound::new(&self.device, size, handle_types)?;
        let (needs, must_be_dedicated) = buffer.external_requirements();
        // An importer could not flush for the host.
        let usable = |memory_type: &MemoryType| memory == Memory::Device || memory_type.coherent;
        let Some(memory_type) = self.types.ranked(memory, needs.memory_type_bits).into_iter().find(usable)
        else {
            return self.allocate(size, memory, alignment);
        };
        let dedicated = (must_be_dedicated || support.dedicated_only).then(|| buffer.dedication());
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(handle_types);
        // SAFETY: the device exports these kinds together. The memory is new, is mapped only if it is
        // visible, and was made to the buffer's requirements.
        let allocation = unsafe {
            let whole = Whole::new(&self.device, needs.size, memory_type, dedicated, &mut export)?;
            let viewable = memory_type.coherent && self.types.is_viewable(memory, memory_type, self.staged);
            let mut view = viewable.then(|| whole.map()).transpose()?.map(HostView::new);
            view.iter_mut().for_each(|view| view.cached = memory_type.cached);
            Allocation::of_whole(buffer, whole, 0, view)?.exporting(support.exports)
        };
        ensure!(
            allocation.addresses().all(|address| address.is_multiple_of(alignment)),
            Unsupported,
            "the driver cannot align exportable memory to {alignment} bytes"
        );
        Ok(allocation)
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
        self.pools.iter().chain(&self.image_pools).for_each(|pool| pool.trim());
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
        let placement = Placement { memory: block, offset: offset + shift, ..Placement::default() };
        Ok(Allocation::new(buffer, Backing::Pooled(piece), placement, view))
    }

    fn atom(&self, memory_type: MemoryType) -> Option<u64> {
        let atom = self.device.adapter.properties.limits.non_coherent_atom_size;
        (memory_type.visible && !memory_type.coherent).then_some(atom)
    }
}
