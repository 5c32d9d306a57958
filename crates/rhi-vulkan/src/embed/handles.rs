//! CrossRHI's own Vulkan objects, for the engine to use.

use ash::vk::{self, Handle};
use rhi_core::backend::{
    expose_buffer, expose_image, holding_queue, native_allocation, native_device, native_image, native_queue,
};
use rhi_core::{Buffer, Result};

use super::InstanceHandles;
use crate::device::Device;
use crate::graphics::{Image, create_info};
use crate::memory::Allocation;
use crate::stream::Stream;

/// A device's objects. They are valid while it lives.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DeviceHandles {
    /// Its instance and physical device.
    pub instance: InstanceHandles,
    /// The `VkDevice`.
    pub device: u64,
    /// The queue family of its streams.
    pub queue_family: u32,
    /// The family of its copy engine, if it uses one. Its buffers are concurrent among all of its families.
    pub transfer_family: Option<u32>,
    /// The family of its compute streams, if it has one.
    pub compute_family: Option<u32>,
}

/// A buffer's objects. They are valid while it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferHandles {
    /// The `VkBuffer`, which starts with the buffer's first byte and may be longer. Unless it was wrapped,
    /// it permits transfers, and storage, uniform, vertex, index and indirect use.
    pub buffer: u64,
    /// The `VkDeviceMemory`, which may hold other buffers too. Null for a buffer that was wrapped without it.
    pub memory: u64,
    /// Where the buffer is bound in that.
    pub offset: u64,
}

/// An image's object, and how it was made. It is valid while the image lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageHandles {
    /// The `VkImage`, which has optimal tiling and is exclusive to the device's queue family. Only a storage image
    /// that is not exportable is concurrent with the compute family, if there is one.
    pub image: u64,
    /// Its `VkFormat`.
    pub format: i32,
    /// Its `VkImageUsageFlags`. A wrapped image may have more.
    pub usage: u32,
    /// Its `VkImageCreateFlags`. A wrapped image may have more.
    pub flags: u32,
}

/// The Vulkan objects behind `device`.
pub fn device_handles(device: &rhi_core::Device) -> Result<DeviceHandles> {
    let raw = &native_device::<Device>(device)?.raw;
    let (adapter, families) = (&raw.adapter, raw.adapter.families);
    Ok(DeviceHandles {
        instance: adapter.instance.handles(adapter.raw),
        device: raw.handle().as_raw(),
        queue_family: families.general.index,
        transfer_family: families.transfer.map(|family| family.index),
        compute_family: families.compute.map(|family| family.index),
    })
}

/// The Vulkan objects behind `buffer`. It waits for the buffer's pending clear and gathered uploads, but
/// for no other work: use [`release`](super::release) and [`acquire`](super::acquire) for that.
pub fn buffer_handles(buffer: &Buffer) -> Result<BufferHandles> {
    let allocation: &Allocation = native_allocation(buffer)?;
    expose_buffer(buffer)?;
    let placement = allocation.placement;
    Ok(BufferHandles {
        buffer: allocation.buffer().as_raw(),
        memory: placement.memory.as_raw(),
        offset: placement.offset,
    })
}

/// The Vulkan object behind `image`. It waits until a new image has been zeroed, but for no other work: use
/// [`release`](super::release) and [`acquire`](super::acquire) for that, or [`record`](super::record).
pub fn image_handles(image: &rhi_core::Image) -> Result<ImageHandles> {
    let native: &Image = native_image(image)?;
    let vk::ImageCreateInfo { format, usage, flags, .. } = create_info(&native.device.adapter, &native.info)?;
    expose_image(image)?;
    Ok(ImageHandles {
        image: native.raw.as_raw(),
        format: format.as_raw(),
        usage: usage.as_raw(),
        flags: flags.as_raw(),
    })
}

/// Calls `body` with the `VkQueue` of `stream`, under its lock.
///
/// Work that `body` submits or lets go reaches the driver after it has returned, and a CrossRHI call that may block
/// is refused.
pub fn with_queue<R>(stream: &rhi_core::Stream, body: impl FnOnce(u64) -> R) -> Result<R> {
    let queue = &native_queue::<Stream>(stream)?.queue;
    holding_queue(stream.device(), "vulkan::with_queue", || queue.locked(|queue| body(queue.as_raw())))
}
