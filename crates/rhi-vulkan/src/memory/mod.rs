//! Allocating memory for buffers and images.

mod allocation;
mod blocks;
mod buffer;
mod image;
mod pool;
mod standalone;
mod types;

use std::sync::Arc;

use ash::vk;
use gpu_allocator::vulkan::AllocationScheme;
use rhi_core::backend::HostView;
use rhi_core::{ErrorKind, Memory, Result, ensure, error};

pub(crate) use self::allocation::Allocation;
use self::allocation::Backing;
pub(crate) use self::buffer::{UnboundBuffer, usage};
pub(crate) use self::pool::AllocatedBytes;
use self::pool::{Pool, Suballocation};
pub(crate) use self::standalone::{Placement, StandaloneMemory};
pub(crate) use self::types::{MemoryType, MemoryTypes};

use crate::raw::RawDevice;
use crate::sharing;

/// Drivers map whole pages, so a host address and a device address agree up to the smallest page.
pub(crate) const MAX_ALIGNMENT: u64 = 4096;

/// A device's memory allocator. It chooses the memory type, and binds buffers and images.
pub(crate) struct Allocator {
    device: Arc<RawDevice>,
    types: MemoryTypes,
    /// By the index of the memory type.
    pools: [Pool; vk::MAX_MEMORY_TYPES],
    /// Images have blocks of their own, so that `bufferImageGranularity` never applies.
    image_pools: [Pool; vk::MAX_MEMORY_TYPES],
    staged: bool,
    has_upload_windows: bool,
}

/// A request for a buffer's memory, from one memory type.
#[derive(Clone, Copy)]
struct TypeRequest {
    size: u64,
    memory: Memory,
    alignment: u64,
    memory_type: MemoryType,
    requirements: vk::MemoryRequirements,
}

impl Allocator {
    pub(crate) fn new(device: &Arc<RawDevice>, types: MemoryTypes, staged: bool) -> Self {
        let pools = || std::array::from_fn(|_| Pool::new(device));
        let has_upload_windows = !staged && types.has_resized_bar();
        Self {
            device: device.clone(),
            types,
            pools: pools(),
            image_pools: pools(),
            staged,
            has_upload_windows,
        }
    }

    /// Whether the host may write `Memory::Device` in place, though it is a card's own.
    pub(crate) fn has_upload_windows(&self) -> bool {
        self.has_upload_windows
    }

    fn is_upload_window(&self, memory: Memory, memory_type: MemoryType) -> bool {
        self.has_upload_windows && memory == Memory::Device && self.types.is_resized_bar(memory_type)
    }

    /// Allocates from the best memory type that has room.
    pub(crate) fn allocate(&self, size: u64, memory: Memory, alignment: u64) -> Result<Allocation> {
        let buffer = self.buffer(size)?;
        let requirements = buffer.requirements();
        let (mut buffer, mut refusal) = (Some(buffer), None);
        let mut ranked = self.types.ranked(memory, requirements.memory_type_bits);
        ranked.sort_by_key(|&memory_type| !self.is_upload_window(memory, memory_type));
        for memory_type in ranked {
            let buffer = buffer.take().map_or_else(|| self.buffer(size), Ok)?;
            match self.place(buffer, TypeRequest { size, memory, alignment, memory_type, requirements }) {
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
        let buffer = UnboundBuffer::new(&self.device, size, handle_types)?;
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
            let standalone =
                StandaloneMemory::new(&self.device, needs.size, memory_type, dedicated, &mut export)?;
            let viewable = memory_type.coherent && self.types.is_viewable(memory, memory_type, self.staged);
            let mut view = viewable.then(|| standalone.map()).transpose()?.map(HostView::new);
            view.iter_mut().for_each(|view| view.cached = memory_type.cached);
            Allocation::of_standalone(buffer, standalone, 0, view)?.exporting(support.exports)
        };
        ensure!(
            allocation.addresses().all(|address| address.is_multiple_of(alignment)),
            Unsupported,
            "the driver cannot align exportable memory to {alignment} bytes"
        );
        Ok(allocation)
    }

    /// Allocates `Upload` memory in a block of its own, for a buffer that lives so long that it would keep a shared
    /// block from being freed. `size` is a multiple of 256, which is the largest atom.
    pub(crate) fn allocate_dedicated(&self, size: u64) -> Result<Allocation> {
        let (buffer, memory) = (self.buffer(size)?, Memory::Upload);
        let requirements = buffer.requirements();
        let best = self.types.ranked(memory, requirements.memory_type_bits).first().copied();
        let memory_type = best.ok_or_else(|| error!(Driver, "no memory type is host-visible"))?;
        let scheme = AllocationScheme::DedicatedBuffer(buffer.raw());
        let part =
            Pool::new(&self.device).take(memory_type, requirements.size, requirements.alignment, scheme)?;
        // SAFETY: the suballocation was made for this buffer, and holds at least `size` bytes.
        unsafe {
            self.bind(buffer, part, 0, TypeRequest { size, memory, alignment: 1, memory_type, requirements })
        }
    }

    pub(crate) fn trim(&self) {
        self.pools.iter().chain(&self.image_pools).for_each(|pool| pool.trim());
    }

    fn buffer(&self, size: u64) -> Result<UnboundBuffer> {
        UnboundBuffer::new(&self.device, size, vk::ExternalMemoryHandleTypeFlags::empty())
    }

    fn place(&self, buffer: UnboundBuffer, request: TypeRequest) -> Result<Allocation> {
        let TypeRequest { alignment, memory_type, requirements, .. } = request;
        let atom = self.atom(memory_type).unwrap_or(1);
        let (size, step) = (requirements.size.next_multiple_of(atom), requirements.alignment.max(atom));
        let (pool, scheme) = (&self.pools[memory_type.index as usize], AllocationScheme::GpuAllocatorManaged);
        let take = |size| pool.take(memory_type, size, alignment.max(step), scheme);

        // SAFETY: the suballocation meets the requirements.
        let allocation = unsafe { self.bind(buffer, take(size)?, 0, request) }?;
        if allocation.addresses().all(|address| address.is_multiple_of(alignment)) {
            return Ok(allocation);
        }
        drop(allocation);

        // Vulkan promises little about a block's own address. Take spare bytes, read the address, and bind further in.
        let misaligned = || error!(Unsupported, "the driver cannot align this memory to {alignment} bytes");
        // SAFETY: as above.
        let probe =
            unsafe { self.bind(self.buffer(request.size)?, take(size + alignment.max(atom))?, 0, request) }?;
        let shift = probe.addresses().next().map_or(0, |address| address.wrapping_neg() % alignment);
        let (Backing::Pooled(part), true) = (probe.backing, shift.is_multiple_of(step)) else {
            return Err(misaligned());
        };
        drop(probe.buffer);
        // SAFETY: `shift` keeps the required alignment, and is less than what was added to the suballocation.
        let allocation = unsafe { self.bind(self.buffer(request.size)?, part, shift, request) }?;
        let aligned = allocation.addresses().all(|address| address.is_multiple_of(alignment));
        if aligned { Ok(allocation) } else { Err(misaligned()) }
    }

    /// # Safety
    /// From `shift` on, the suballocation meets the buffer's requirements and holds whole atoms.
    unsafe fn bind(
        &self,
        buffer: UnboundBuffer,
        part: Suballocation,
        shift: u64,
        request: TypeRequest,
    ) -> Result<Allocation> {
        let (block, offset) = part.place();
        // SAFETY: the caller vouches for the suballocation, which the allocation keeps.
        let buffer = unsafe { buffer.bind(block, offset + shift) }?;
        let viewable = self.types.is_viewable(request.memory, request.memory_type, self.staged);
        let mapping = part.mapping().map(|start| {
            // SAFETY: `shift` lies inside the suballocation, all of which is mapped.
            let mut view = HostView::new(unsafe { start.add(shift as usize) });
            (view.cached, view.atom) = (request.memory_type.cached, self.atom(request.memory_type));
            view
        });
        let placement = Placement { memory: block, offset: offset + shift, ..Placement::default() };
        let mut allocation =
            Allocation::new(buffer, Backing::Pooled(part), placement, mapping.filter(|_| viewable));
        allocation.upload_window =
            mapping.filter(|_| self.is_upload_window(request.memory, request.memory_type));
        Ok(allocation)
    }

    fn atom(&self, memory_type: MemoryType) -> Option<u64> {
        let atom = self.device.adapter.properties.limits.non_coherent_atom_size;
        (memory_type.visible && !memory_type.coherent).then_some(atom)
    }
}
