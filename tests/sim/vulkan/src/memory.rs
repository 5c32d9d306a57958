//! Heaps, allocations, and the host's cache.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::LazyLock;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use memmap2::{MmapMut, MmapRaw};
use parking_lot::Mutex;
use rangemap::RangeSet;
use rustc_hash::FxHashMap;
use sim_model::poison::POISON;

use crate::card::{ATOM, FOR_DESCRIPTORS, FOR_HOST_POINTERS, HEAPS, MAX_ALLOCATIONS, TYPES};
use crate::device::engine;
use crate::hook::{Allocator, array, chained, code, hooks};
use crate::ledger::{born, died, require};

/// How much of each end of a new resource is poisoned. All of it would take long, and make it resident.
const POISONED: u64 = 1 << 20;

pub(crate) static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) heaps: [Heap; HEAPS.len()],
    allocations: FxHashMap<vk::DeviceMemory, Allocation>,
}

#[derive(Default)]
pub(crate) struct Heap {
    pub(crate) used: u64,
    pub(crate) limit: Option<u64>,
}

struct Allocation {
    device: vk::Device,
    size: u64,
    memory_type: usize,
    /// What it takes from its heap, which is nothing for an import.
    charge: u64,
    /// The address of the bytes that commands work on.
    bytes: usize,
    /// What the host sees in their place, if the type is not coherent.
    cache: Option<MmapRaw>,
    mapped: Option<Range<u64>>,
    /// What nothing can have written yet.
    fresh: RangeSet<u64>,
}

impl Heap {
    pub(crate) fn budget(&self, index: usize) -> u64 {
        HEAPS[index].min(self.limit.unwrap_or(u64::MAX))
    }
}

impl Memory {
    fn get(&mut self, memory: vk::DeviceMemory) -> &mut Allocation {
        self.allocations.get_mut(&memory).expect("the memory exists")
    }

    fn charge(&mut self, device: vk::Device, heap: usize, bytes: u64) -> Result<(), vk::Result> {
        if self.allocations.values().filter(|other| other.device == device).count()
            >= MAX_ALLOCATIONS as usize
        {
            return Err(vk::Result::ERROR_TOO_MANY_OBJECTS);
        }
        if bytes > self.heaps[heap].budget(heap).saturating_sub(self.heaps[heap].used) {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        self.heaps[heap].used += bytes;
        Ok(())
    }

    /// Gives back what a device that is gone has leaked.
    pub(crate) fn forget(&mut self, device: vk::Device) {
        for (_, leaked) in self.allocations.extract_if(|_, allocation| allocation.device == device) {
            self.heaps[TYPES[leaked.memory_type].1].used -= leaked.charge;
        }
    }

    /// Checks the binding of a resource, and poisons what it is the first to use.
    pub(crate) fn bind(
        &mut self,
        memory: vk::DeviceMemory,
        offset: u64,
        needs: vk::MemoryRequirements,
    ) -> Result<(), vk::Result> {
        let Allocation { size, memory_type, bytes, fresh, .. } = self.get(memory);
        let vk::MemoryRequirements { memory_type_bits: allowed, alignment, .. } = needs;
        require!(allowed >> *memory_type & 1 == 1, "bind", "type {memory_type} is not among {allowed:#b}");
        require!(
            offset.is_multiple_of(alignment),
            "bind",
            "the offset {offset} is no multiple of {alignment}"
        );
        let end = offset.saturating_add(needs.size);
        require!(end <= *size, "bind", "bytes {offset}..{end} lie outside the memory ({size} bytes)");
        let reach = POISONED.min(needs.size);
        for edge in [offset..offset + reach, end - reach..end] {
            for run in fresh.overlapping(&edge) {
                let (start, end) = (run.start.max(edge.start), run.end.min(edge.end));
                // SAFETY: the run lies in the allocation, and no resource or mapping reaches it yet.
                unsafe {
                    (*bytes as *mut u8).add(start as usize).write_bytes(POISON, (end - start) as usize)
                };
            }
        }
        fresh.remove(offset..end);
        Ok(())
    }
}

/// `make` has lavapipe allocate into `out`.
unsafe fn allocate(
    device: vk::Device,
    info: &vk::MemoryAllocateInfo<'_>,
    out: *const vk::DeviceMemory,
    make: impl FnOnce() -> vk::Result,
) -> Result<(), vk::Result> {
    let (size, memory_type) = (info.allocation_size, info.memory_type_index as usize);
    let (flags, heap) = TYPES[memory_type];
    // SAFETY: the chain is valid.
    let imported = unsafe {
        chained::<vk::ImportMemoryHostPointerInfoEXT<'_>>(info.p_next).is_some()
            || chained::<vk::ImportMemoryFdInfoKHR<'_>>(info.p_next).is_some()
    };
    let cache = flags.contains(&Flags::HOST_CACHED).then(|| MmapMut::map_anon(size as usize)).transpose();
    let cache = cache.map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?.map(MmapRaw::from);
    let charge = if imported { 0 } else { size };
    MEMORY.lock().charge(device, heap, charge)?;
    // SAFETY: `make` fills `out`. All of lavapipe's memory can be mapped, and stays so.
    let (memory, bytes) = unsafe {
        let made = born("VkDeviceMemory", device, out, make()).result();
        made.inspect_err(|_| MEMORY.lock().heaps[heap].used -= charge)?;
        let bytes = engine(device).next().map_memory(*out, 0, vk::WHOLE_SIZE, Default::default());
        (*out, bytes.expect("lavapipe maps any memory") as usize)
    };
    // The host may write coherent memory before anything is bound to it.
    let fresh =
        (!imported && !flags.contains(&Flags::HOST_COHERENT)).then_some(0..size).into_iter().collect();
    let allocation = Allocation { device, size, memory_type, charge, bytes, cache, mapped: None, fresh };
    MEMORY.lock().allocations.insert(memory, allocation);
    Ok(())
}

fn map(memory: vk::DeviceMemory, offset: u64, size: u64) -> Result<*mut c_void, vk::Result> {
    let mut all = MEMORY.lock();
    let allocation = all.get(memory);
    let memory_type = allocation.memory_type;
    require!(
        TYPES[memory_type].0.contains(&Flags::HOST_VISIBLE),
        "map",
        "type {memory_type} is not host-visible"
    );
    require!(allocation.mapped.is_none(), "map", "the memory is mapped already");
    allocation.mapped = Some(offset..offset.saturating_add(size).min(allocation.size));
    let start = allocation.cache.as_ref().map_or(allocation.bytes as *mut u8, MmapRaw::as_mut_ptr);
    Ok(start.wrapping_add(offset as usize).cast())
}

/// Calls `exchange` with the host's and the device's copy of each range, and its length.
fn exchange(
    ranges: &[vk::MappedMemoryRange<'_>],
    exchange: unsafe fn(*mut u8, *mut u8, usize),
) -> Result<(), vk::Result> {
    for &vk::MappedMemoryRange { memory, offset, size, .. } in ranges {
        let mut all = MEMORY.lock();
        let allocation = all.get(memory);
        let mapped = allocation.mapped.clone().unwrap_or_default();
        let end = if size == vk::WHOLE_SIZE { mapped.end } else { offset.saturating_add(size) };
        let inside = mapped.contains(&offset) && offset < end && end <= mapped.end;
        require!(inside, "range", "bytes {offset}..{end} are not among those mapped ({mapped:?})");
        let whole = offset.is_multiple_of(ATOM) && (end.is_multiple_of(ATOM) || end == allocation.size);
        require!(whole, "range", "bytes {offset}..{end} are not whole atoms of {ATOM}");
        allocation.fresh.remove(offset..end);
        let Some(cache) = &allocation.cache else { continue };
        let [host, device] =
            [cache.as_mut_ptr(), allocation.bytes as _].map(|at| at.wrapping_add(offset as usize));
        drop(all);
        // SAFETY: both copies have these bytes, and the program does not free memory that it is passing.
        unsafe { exchange(host, device, (end - offset) as usize) };
    }
    Ok(())
}

hooks! { table:
    #[of(device)]
    fn vkAllocateMemory(
        next, device: vk::Device, info: *const vk::MemoryAllocateInfo<'_>, allocator: Allocator<'_>,
        out: *mut vk::DeviceMemory,
    ) -> vk::Result {
        code(allocate(device, &*info, out, || next(device, &(*info).memory_type_index(0), allocator, out)))
    }

    fn vkFreeMemory(next, device: vk::Device, memory: vk::DeviceMemory, allocator: Allocator<'_>) {
        if died("VkDeviceMemory", memory) {
            let mut all = MEMORY.lock();
            let freed = all.allocations.remove(&memory).expect("the memory exists");
            all.heaps[TYPES[freed.memory_type].1].used -= freed.charge;
            drop(all);
            next(device, memory, allocator);
        }
    }

    #[of(device)]
    fn vkMapMemory(
        _, device: vk::Device, memory: vk::DeviceMemory, offset: u64, size: u64, _flags: vk::MemoryMapFlags,
        out: *mut *mut c_void,
    ) -> vk::Result {
        code(map(memory, offset, size).map(|start| *out = start))
    }

    fn vkUnmapMemory(_, _device: vk::Device, memory: vk::DeviceMemory) {
        MEMORY.lock().get(memory).mapped = None;
    }

    #[of(device)]
    fn vkFlushMappedMemoryRanges(
        _, device: vk::Device, count: u32, ranges: *const vk::MappedMemoryRange<'_>,
    ) -> vk::Result {
        code(exchange(array(ranges, count), |host, device, len| host.copy_to_nonoverlapping(device, len)))
    }

    #[of(device)]
    fn vkInvalidateMappedMemoryRanges(
        _, device: vk::Device, count: u32, ranges: *const vk::MappedMemoryRange<'_>,
    ) -> vk::Result {
        code(exchange(array(ranges, count), |host, device, len| device.copy_to_nonoverlapping(host, len)))
    }

    #[of(device)]
    fn vkGetMemoryHostPointerPropertiesEXT(
        next, device: vk::Device, kind: vk::ExternalMemoryHandleTypeFlags, start: *const c_void,
        out: *mut vk::MemoryHostPointerPropertiesEXT<'_>,
    ) -> vk::Result {
        let code = next(device, kind, start, out);
        (*out).memory_type_bits = FOR_HOST_POINTERS;
        code
    }

    #[of(device)]
    fn vkGetMemoryFdPropertiesKHR(
        next, device: vk::Device, kind: vk::ExternalMemoryHandleTypeFlags, fd: i32,
        out: *mut vk::MemoryFdPropertiesKHR<'_>,
    ) -> vk::Result {
        let code = next(device, kind, fd, out);
        (*out).memory_type_bits = FOR_DESCRIPTORS;
        code
    }
}
