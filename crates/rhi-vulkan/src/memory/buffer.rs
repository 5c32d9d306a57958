//! `VkBuffer`s that permit every use.

use std::sync::Arc;

use ash::vk;
use rhi_core::Result;

use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

/// A buffer that has no memory yet.
pub(crate) struct Unbound(Owned<vk::Buffer>);

/// A buffer with its memory bound.
pub(crate) struct Bound {
    pub(super) owned: Owned<vk::Buffer>,
    /// `None` if the device has no buffer addresses.
    pub(super) address: Option<u64>,
}

impl Unbound {
    /// `external` is the kind of foreign memory that the buffer will be bound to, if any.
    pub(crate) fn new(
        device: &Arc<RawDevice>,
        size: u64,
        external: vk::ExternalMemoryHandleTypeFlags,
    ) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let adapter = &device.adapter;
        let mut usage =
            Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        if adapter.features.buffer_addresses() {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        let mut info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // Concurrent sharing costs a buffer nothing, and spares a hand-over at each change of family.
        let families =
            adapter.families.transfer.map(|transfer| [adapter.families.general.index, transfer.index]);
        if let Some(families) = &families {
            info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(families);
        }
        let mut external_info = vk::ExternalMemoryBufferCreateInfo::default().handle_types(external);
        if !external.is_empty() {
            info = info.push_next(&mut external_info);
        }
        // SAFETY: core keeps the size within 1 and the device's limit, and the buffer is new.
        Ok(Self(unsafe { device.own(device.create_buffer(&info, None).of("vkCreateBuffer")?) }))
    }

    pub(super) fn raw(&self) -> vk::Buffer {
        self.0.raw()
    }

    pub(crate) fn requirements(&self) -> vk::MemoryRequirements {
        // SAFETY: the buffer is alive.
        unsafe { self.0.device().get_buffer_memory_requirements(self.0.raw()) }
    }

    /// # Safety
    /// The memory at `offset` meets the [requirements](Self::requirements), and outlives the buffer's use.
    pub(crate) unsafe fn bind(self, memory: vk::DeviceMemory, offset: u64) -> Result<Bound> {
        let (device, buffer) = (self.0.device(), self.0.raw());
        // SAFETY: the buffer is unbound, and the caller vouches for the memory.
        unsafe { device.bind_buffer_memory(buffer, memory, offset) }.of("vkBindBufferMemory")?;
        let address = device.adapter.features.buffer_addresses().then(|| {
            // SAFETY: the feature is on, so the buffer was made for this, and it is bound.
            unsafe {
                device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
            }
        });
        Ok(Bound { owned: self.0, address })
    }
}
