//! `VkBuffer`s that permit every use.

use std::sync::Arc;

use ash::vk;
use rhi_core::Result;

use crate::error::Outcome;
use crate::features::Features;
use crate::raw::{Owned, RawDevice};

/// A buffer that has no memory yet.
pub(crate) struct UnboundBuffer(Owned<vk::Buffer>, CreateParams);

/// The parameters that the backend created a buffer with.
#[derive(Clone, Copy)]
pub(super) struct CreateParams {
    pub(super) size: u64,
    pub(super) external: vk::ExternalMemoryHandleTypeFlags,
}

/// A buffer with its memory bound.
pub(crate) struct BoundBuffer {
    pub(super) raw: vk::Buffer,
    /// `None` if the buffer is the application's.
    pub(super) owned: Option<(Owned<vk::Buffer>, CreateParams)>,
    /// `None` if the device or the buffer has no addresses.
    pub(super) address: Option<u64>,
    pub(super) device: Arc<RawDevice>,
}

/// Every use that a device with these features can make of a buffer.
pub(crate) fn usage(features: &Features) -> vk::BufferUsageFlags {
    use vk::BufferUsageFlags as Usage;
    let address = if features.buffer_addresses() { Usage::SHADER_DEVICE_ADDRESS } else { Usage::empty() };
    let graphics = Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER;
    Usage::TRANSFER_SRC
        | Usage::TRANSFER_DST
        | Usage::STORAGE_BUFFER
        | Usage::UNIFORM_BUFFER
        | graphics
        | address
}

impl BoundBuffer {
    /// # Safety
    /// The buffer is `device`'s and bound, and if it is `addressable`, it was made for that.
    pub(super) unsafe fn borrow(device: &Arc<RawDevice>, raw: vk::Buffer, addressable: bool) -> Self {
        let info = vk::BufferDeviceAddressInfo::default().buffer(raw);
        // SAFETY: the feature is on, and the caller vouches for the buffer.
        let address = (addressable && device.adapter.features.buffer_addresses())
            .then(|| unsafe { device.get_buffer_device_address(&info) });
        Self { raw, owned: None, address, device: device.clone() }
    }
}

impl UnboundBuffer {
    /// `external` is the kind of foreign memory that the buffer will be bound to, if any.
    pub(crate) fn new(
        device: &Arc<RawDevice>,
        size: u64,
        external: vk::ExternalMemoryHandleTypeFlags,
    ) -> Result<Self> {
        let adapter = &device.adapter;
        let mut info = vk::BufferCreateInfo::default().size(size).usage(usage(&adapter.features));
        // Concurrent sharing costs a buffer nothing, and spares a hand-over at each change of family.
        let mut families = [0; 3];
        let count =
            adapter.families.iter().zip(&mut families).map(|(family, index)| *index = family.index).count();
        if count > 1 {
            info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&families[..count]);
        }
        let mut external_info = vk::ExternalMemoryBufferCreateInfo::default().handle_types(external);
        if !external.is_empty() {
            info = info.push_next(&mut external_info);
        }
        // SAFETY: core keeps the size within 1 and the device's limit, and the buffer is new.
        let buffer = unsafe { device.own(device.create_buffer(&info, None).of("vkCreateBuffer")?) };
        Ok(Self(buffer, CreateParams { size, external }))
    }

    pub(super) fn raw(&self) -> vk::Buffer {
        self.0.raw()
    }

    pub(crate) fn dedication(&self) -> vk::MemoryDedicatedAllocateInfo<'static> {
        vk::MemoryDedicatedAllocateInfo::default().buffer(self.raw())
    }

    pub(crate) fn requirements(&self) -> vk::MemoryRequirements {
        // SAFETY: the buffer is alive.
        unsafe { self.0.device().get_buffer_memory_requirements(self.0.raw()) }
    }

    /// The requirements, and whether the memory must be dedicated, which only that for sharing can need.
    pub(crate) fn external_requirements(&self) -> (vk::MemoryRequirements, bool) {
        let mut dedicated = vk::MemoryDedicatedRequirements::default();
        let mut all = vk::MemoryRequirements2::default().push_next(&mut dedicated);
        let info = vk::BufferMemoryRequirementsInfo2::default().buffer(self.raw());
        // SAFETY: the buffer is alive.
        unsafe { self.0.device().get_buffer_memory_requirements2(&info, &mut all) };
        (all.memory_requirements, dedicated.requires_dedicated_allocation == vk::TRUE)
    }

    /// # Safety
    /// The memory at `offset` meets the [requirements](Self::requirements), and outlives the buffer's use.
    pub(crate) unsafe fn bind(self, memory: vk::DeviceMemory, offset: u64) -> Result<BoundBuffer> {
        let (device, buffer) = (self.0.device(), self.0.raw());
        // SAFETY: the buffer is unbound, and the caller vouches for the memory.
        unsafe { device.bind_buffer_memory(buffer, memory, offset) }.of("vkBindBufferMemory")?;
        // SAFETY: the buffer is bound, and has the address bit wherever the feature is on.
        let bound = unsafe { BoundBuffer::borrow(device, buffer, true) };
        Ok(BoundBuffer { owned: Some((self.0, self.1)), ..bound })
    }
}
