//! Memory outside the pools: exportable, imported, or the application's.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use rhi_core::{Result, ensure, error};

use super::MemoryType;
use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

/// Where a buffer or an image lies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Placement {
    pub(crate) memory: vk::DeviceMemory,
    pub(crate) offset: u64,
    pub(crate) allocation_size: u64,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only an exported descriptor names it"))]
    pub(crate) memory_type: u32,
    pub(crate) dedicated: bool,
}

/// A `VkDeviceMemory` that holds one buffer or image, and is not suballocated.
pub(crate) struct StandaloneMemory {
    memory: Owned<vk::DeviceMemory>,
    pub(crate) placement: Placement,
    _counted: Arc<()>,
}

impl StandaloneMemory {
    /// Allocates, or imports, as `external` says.
    ///
    /// # Safety
    /// `external` is valid for such memory, and `dedication` is to a buffer or an image of `device`.
    pub(crate) unsafe fn new(
        device: &Arc<RawDevice>,
        size: u64,
        memory_type: MemoryType,
        mut dedication: Option<vk::MemoryDedicatedAllocateInfo<'_>>,
        external: &mut impl vk::ExtendsMemoryAllocateInfo,
    ) -> Result<Self> {
        memory_type.check_size(size)?;
        // Some drivers have only 4,096 allocations. Leave half for blocks.
        let (counted, max) = (
            device.standalone_count.clone(),
            device.adapter.properties.limits.max_memory_allocation_count / 2,
        );
        ensure!(
            Arc::strong_count(&counted) - 1 <= max as usize,
            OutOfMemory,
            "the device has {max} imported and exportable buffers and images, which is half of its maxMemoryAllocationCount"
        );
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if device.adapter.features.buffer_addresses() {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let dedicated = dedication.is_some();
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(memory_type.index);
        let mut info = info.push_next(external).push_next(&mut flags);
        if let Some(dedication) = &mut dedication {
            info = info.push_next(dedication);
        }
        // SAFETY: the caller vouches for the chain, and the memory is new.
        let memory = unsafe { device.own(device.allocate_memory(&info, None).of("vkAllocateMemory")?) };
        let memory_type = memory_type.index;
        let placement =
            Placement { memory: memory.raw(), offset: 0, allocation_size: size, memory_type, dedicated };
        Ok(Self { memory, placement, _counted: counted })
    }

    /// Maps all of it, until it is freed.
    ///
    /// # Safety
    /// The type is host-visible, and the memory has not been mapped.
    pub(super) unsafe fn map(&self) -> Result<NonNull<u8>> {
        // SAFETY: the caller's promise is all that the call needs.
        let start = unsafe {
            self.memory.device().map_memory(self.memory.raw(), 0, vk::WHOLE_SIZE, Default::default())
        };
        NonNull::new(start.of("vkMapMemory")?.cast())
            .ok_or_else(|| error!(Driver, "vkMapMemory gave a null pointer"))
    }
}
