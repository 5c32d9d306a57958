//! A command pool with one command buffer.

use std::sync::Arc;

use ash::vk;
use rhi_core::backend::driver_call;
use rhi_core::{AdapterKind, Result};

use super::host_allocator::HostAllocator;
use crate::error::Outcome;
use crate::raw::RawDevice;

/// A `VkCommandPool` and its command buffer. The stream keeps it alive while the commands run.
pub(super) struct CommandPool {
    raw: vk::CommandPool,
    pub(super) commands: vk::CommandBuffer,
    /// Only a software driver gets one. A card's has memory of its own for commands.
    host_allocator: Option<HostAllocator>,
    pub(super) device: Arc<RawDevice>,
}

impl CommandPool {
    /// `family` is one of the device's.
    pub(super) fn new(device: &Arc<RawDevice>, family: u32) -> Result<Self> {
        let host_allocator = (device.adapter.info.kind == AdapterKind::Software).then(HostAllocator::new);
        let (flags, callbacks) =
            (vk::CommandPoolCreateFlags::TRANSIENT, host_allocator.as_ref().map(HostAllocator::callbacks));
        let info = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(family);
        // SAFETY: the family is the device's, and the allocator outlives the pool.
        let raw =
            unsafe { device.create_command_pool(&info, callbacks.as_ref()) }.of("vkCreateCommandPool")?;
        let mut pool =
            Self { raw, commands: vk::CommandBuffer::null(), host_allocator, device: device.clone() };
        let info = vk::CommandBufferAllocateInfo::default().command_pool(raw).command_buffer_count(1);
        // SAFETY: no other thread has the pool.
        pool.commands = unsafe { device.allocate_command_buffers(&info) }.of("vkAllocateCommandBuffers")?[0];
        Ok(pool)
    }

    /// # Safety
    /// Its commands are not running.
    pub(super) unsafe fn reset(&mut self) -> Result<()> {
        // SAFETY: the caller vouches for the commands, and `&mut self` keeps other threads away.
        unsafe { self.device.reset_command_pool(self.raw, Default::default()) }.of("vkResetCommandPool")
    }

    /// # Safety
    /// It has just been reset.
    pub(super) unsafe fn begin(&mut self, runs_once: bool) -> Result<()> {
        let flags = if runs_once { vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT } else { Default::default() };
        let info = vk::CommandBufferBeginInfo::default().flags(flags);
        // SAFETY: the command buffer is in its initial state, and `&mut self` keeps other threads away.
        unsafe { self.device.begin_command_buffer(self.commands, &info) }.of("vkBeginCommandBuffer")?;
        self.host_allocator.iter_mut().for_each(HostAllocator::open);
        Ok(())
    }

    /// # Safety
    /// It has begun, and holds whole passes and groups.
    pub(super) unsafe fn end(&mut self) -> Result<()> {
        self.host_allocator.iter_mut().for_each(HostAllocator::close);
        // SAFETY: the caller vouches for the state, and `&mut self` keeps other threads away.
        unsafe { self.device.end_command_buffer(self.commands) }.of("vkEndCommandBuffer")
    }
}

impl Drop for CommandPool {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        // SAFETY: its commands are not running, and these are the callbacks that it was made with.
        unsafe {
            self.device.destroy_command_pool(
                self.raw,
                self.host_allocator.as_ref().map(HostAllocator::callbacks).as_ref(),
            )
        };
    }
}
