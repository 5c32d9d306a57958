//! CrossRHI's own Vulkan objects, for the engine to use.

use ash::vk::Handle;
use rhi_core::backend::{native_allocation, native_device, native_queue, prepare_for_others};
use rhi_core::{Buffer, Result};

use super::InstanceHandles;
use crate::device::Device;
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
    /// The family of its copy engine, if it uses one. Its buffers are then concurrent between the two.
    pub transfer_family: Option<u32>,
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

/// The Vulkan objects behind `device`.
pub fn device_handles(device: &rhi_core::Device) -> Result<DeviceHandles> {
    let raw = &native_device::<Device>(device)?.raw;
    let (adapter, families) = (&raw.adapter, raw.adapter.families);
    Ok(DeviceHandles {
        instance: adapter.instance.handles(adapter.raw),
        device: raw.handle().as_raw(),
        queue_family: families.general.index,
        transfer_family: families.transfer.map(|family| family.index),
    })
}

/// The Vulkan objects behind `buffer`. It waits for the buffer's pending clear and gathered uploads, but
/// for no other work: use [`release`](super::release) and [`acquire`](super::acquire) for that.
pub fn buffer_handles(buffer: &Buffer) -> Result<BufferHandles> {
    let allocation: &Allocation = native_allocation(buffer)?;
    prepare_for_others(buffer)?;
    let placement = allocation.placement;
    Ok(BufferHandles {
        buffer: allocation.buffer().as_raw(),
        memory: placement.memory.as_raw(),
        offset: placement.offset,
    })
}

/// Calls `body` with the `VkQueue` of `stream`, under its lock. `body` must not call CrossRHI.
pub fn with_queue<R>(stream: &rhi_core::Stream, body: impl FnOnce(u64) -> R) -> Result<R> {
    native_queue::<Stream>(stream)?.queue.locked(|queue| body(queue.as_raw()))
}
