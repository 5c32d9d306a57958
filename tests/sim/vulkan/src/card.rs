//! What the card says about itself.

use ash::vk::{self, MemoryPropertyFlags as Flags, PhysicalDevice};
use sim_vulkan_control::Driver;

use crate::driver;
use crate::hook::{Allocator, NO_DEVICE, chained, hooks};
use crate::ledger::{born, died};
use crate::memory::MEMORY;

/// The unit of flushing and invalidating, and the alignment of buffers: the most that Vulkan allows.
pub(crate) const ATOM: u64 = 256;
/// The fewest allocations that Vulkan allows a device to be limited to.
pub(crate) const MAX_ALLOCATIONS: u32 = 4096;

/// The sizes of the card's own heap, the host's and the window.
pub(crate) const HEAPS: [u64; 3] = [4 << 30, 4 << 30, 256 << 20];
const HOST_HEAP: usize = 1;

/// Each memory type's flags and heap.
pub(crate) const TYPES: [(&[Flags], usize); 5] = [
    (&[Flags::DEVICE_LOCAL], 0),
    (&[Flags::DEVICE_LOCAL], 0),
    (&[Flags::HOST_VISIBLE, Flags::HOST_COHERENT], HOST_HEAP),
    (&[Flags::HOST_VISIBLE, Flags::HOST_CACHED], HOST_HEAP),
    (&[Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE, Flags::HOST_COHERENT], 2),
];
/// Masks of the types that take optimal images, everything else, the host's own pages, and a dma-buf.
pub(crate) const FOR_IMAGES: u32 = 0b00001;
pub(crate) const FOR_BUFFERS: u32 = 0b11110;
pub(crate) const FOR_HOST_POINTERS: u32 = 0b00100;
pub(crate) const FOR_DESCRIPTORS: u32 = 0b00010;

/// The family that only transfers. Family 0 does everything, and family 2 all but drawing.
pub(crate) const TRANSFER: u32 = 1;
pub(crate) const FAMILIES: u32 = 3;
pub(crate) const QUEUES_PER_FAMILY: u32 = 2;

fn disguise(properties: &mut vk::PhysicalDeviceProperties) {
    let inner = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy();
    let name = format!("Simulated discrete card on {inner}");
    let padded = name.bytes().take(vk::MAX_PHYSICAL_DEVICE_NAME_SIZE - 1).chain(std::iter::repeat(0));
    properties.device_name.iter_mut().zip(padded).for_each(|(to, byte)| *to = byte as _);
    properties.device_type = vk::PhysicalDeviceType::DISCRETE_GPU;
    driver::identify(properties);
    let limits = &mut properties.limits;
    limits.non_coherent_atom_size = ATOM;
    limits.min_storage_buffer_offset_alignment = ATOM;
    limits.min_uniform_buffer_offset_alignment = ATOM;
    limits.max_memory_allocation_count = MAX_ALLOCATIONS;
}

fn memory() -> vk::PhysicalDeviceMemoryProperties {
    let types = TYPES.map(|(flags, heap)| vk::MemoryType {
        property_flags: flags.iter().fold(Flags::empty(), |all, &flag| all | flag),
        heap_index: heap as u32,
    });
    let mut heaps = HEAPS.map(|size| vk::MemoryHeap { size, flags: vk::MemoryHeapFlags::DEVICE_LOCAL });
    heaps[HOST_HEAP].flags = vk::MemoryHeapFlags::empty();
    vk::PhysicalDeviceMemoryProperties::default().memory_types(&types).memory_heaps(&heaps)
}

/// Answers a query for the queue families, for which `place` finds each entry's properties.
unsafe fn families<T>(
    count: *mut u32,
    out: *mut T,
    place: impl Fn(&mut T) -> &mut vk::QueueFamilyProperties,
) {
    use vk::QueueFlags as Can;
    let family = |queue_flags, timestamp_valid_bits, [width, height, depth]: [u32; 3]| {
        let min_image_transfer_granularity = vk::Extent3D { width, height, depth };
        let queue_count = QUEUES_PER_FAMILY;
        vk::QueueFamilyProperties {
            queue_flags,
            queue_count,
            timestamp_valid_bits,
            min_image_transfer_granularity,
        }
    };
    let all = [
        family(Can::GRAPHICS | Can::COMPUTE | Can::TRANSFER, 64, [1; 3]),
        family(Can::TRANSFER, 0, [16, 16, 8]),
        family(Can::COMPUTE | Can::TRANSFER, 64, [1; 3]),
    ];
    // SAFETY: `out` is null, or has room for `count` entries.
    unsafe {
        *count = if out.is_null() { FAMILIES } else { FAMILIES.min(*count) };
        for (index, family) in
            all.into_iter().enumerate().take(if out.is_null() { 0 } else { *count as usize })
        {
            *place(&mut *out.add(index)) = family;
        }
    }
}

hooks! { table:
    #[of(NO_DEVICE)]
    fn vkCreateInstance(
        next, info: *const vk::InstanceCreateInfo<'_>, allocator: Allocator<'_>, out: *mut vk::Instance,
    ) -> vk::Result {
        born("VkInstance", NO_DEVICE, out, next(info, allocator, out))
    }

    fn vkDestroyInstance(next, instance: vk::Instance, allocator: Allocator<'_>) {
        if died("VkInstance", instance) {
            next(instance, allocator);
        }
    }

    fn vkGetPhysicalDeviceProperties(next, card: PhysicalDevice, out: *mut vk::PhysicalDeviceProperties) {
        next(card, out);
        disguise(&mut *out);
    }

    fn vkGetPhysicalDeviceProperties2(next, card: PhysicalDevice, out: *mut vk::PhysicalDeviceProperties2<'_>) {
        next(card, out);
        disguise(&mut (*out).properties);
        driver::describe((*out).p_next);
    }

    fn vkGetPhysicalDeviceMemoryProperties(_, _card: PhysicalDevice, out: *mut vk::PhysicalDeviceMemoryProperties) {
        *out = memory();
    }

    fn vkGetPhysicalDeviceMemoryProperties2(
        _, _card: PhysicalDevice, out: *mut vk::PhysicalDeviceMemoryProperties2<'_>,
    ) {
        (*out).memory_properties = memory();
        if let Some(budgets) = chained::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT<'_>>((*out).p_next) {
            driver::faulty(&[Driver::Radv], "memory budget");
            ((*budgets).heap_usage, (*budgets).heap_budget) = Default::default();
            for (index, heap) in MEMORY.lock().heaps.iter().enumerate() {
                ((*budgets).heap_usage[index], (*budgets).heap_budget[index]) = (heap.used, heap.budget(index));
            }
        }
    }

    fn vkGetPhysicalDeviceQueueFamilyProperties(
        _, _card: PhysicalDevice, count: *mut u32, out: *mut vk::QueueFamilyProperties,
    ) {
        families(count, out, |family| family);
    }

    fn vkGetPhysicalDeviceQueueFamilyProperties2(
        _, _card: PhysicalDevice, count: *mut u32, out: *mut vk::QueueFamilyProperties2<'_>,
    ) {
        families(count, out, |family| &mut family.queue_family_properties);
    }

    #[of(NO_DEVICE)]
    fn vkGetPhysicalDeviceSurfaceSupportKHR(
        next, card: PhysicalDevice, family: u32, surface: vk::SurfaceKHR, out: *mut vk::Bool32,
    ) -> vk::Result {
        let code = next(card, 0, surface, out);
        *out &= vk::Bool32::from(family == 0);
        code
    }
}
