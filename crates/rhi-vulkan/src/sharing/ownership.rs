//! Passing shared buffers and images between this device's queues and whoever else has the memory.
//!
//! Between submissions, they belong to the others. So those can use them at any time that the order allows,
//! with no submission here to hand them over.

use ash::vk;
use rhi_core::backend::{Program, downcast};
use rhi_core::{HandleKind, Result};

use crate::adapter::Adapter;
use crate::embed::Transition;
use crate::graphics::Image;
use crate::memory::Allocation;
use crate::queue::Family;
use crate::raw::RawDevice;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    ToQueue,
    ToOthers,
}

/// The barriers of one transfer.
#[derive(Default)]
pub(crate) struct Barriers {
    pub(crate) buffers: Vec<vk::BufferMemoryBarrier<'static>>,
    pub(crate) images: Vec<vk::ImageMemoryBarrier<'static>>,
}

impl Transfer {
    /// The source and the destination of a barrier: each a queue family, and its accesses.
    fn sides(self, ours: u32, others: u32) -> [(u32, vk::AccessFlags); 2] {
        let ours = (ours, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let others = (others, vk::AccessFlags::empty());
        if self == Self::ToQueue { [others, ours] } else { [ours, others] }
    }
}

impl Barriers {
    /// Becomes those that transfer the shared bytes and images that `program` uses.
    pub(crate) fn set(
        &mut self,
        device: &RawDevice,
        family: Family,
        program: &Program,
        transfer: Transfer,
    ) -> Result<()> {
        self.buffers.clear();
        self.images.clear();
        // Buffers are concurrent where there are several families, and then name none.
        let Adapter { families, features, extensions, .. } = &device.adapter;
        let is_concurrent = families.are_several();
        let ours = if is_concurrent { vk::QUEUE_FAMILY_IGNORED } else { family.index };
        // VUID-VkBufferMemoryBarrier-None-09050 and 09051.
        let can_be_foreign = extensions.contains(&ash::ext::queue_family_foreign::NAME)
            && (!is_concurrent || features.synchronization2());
        for (allocation, range) in program.allocations() {
            if allocation.is_image() {
                self.add_image(
                    downcast(allocation)?,
                    transfer.sides(family.index, vk::QUEUE_FAMILY_EXTERNAL),
                );
                continue;
            }
            let allocation: &Allocation = downcast(allocation)?;
            let kinds = allocation.shared_as();
            if kinds.is_empty() {
                continue;
            }
            let is_foreign = kinds.contains(HandleKind::DmaBuf) && can_be_foreign;
            let others = if is_foreign { vk::QUEUE_FAMILY_FOREIGN_EXT } else { vk::QUEUE_FAMILY_EXTERNAL };
            let [src, dst] = transfer.sides(ours, others);
            let barrier = vk::BufferMemoryBarrier::default()
                .buffer(allocation.buffer())
                .offset(range.start)
                .size(range.end - range.start);
            let barrier = barrier.src_queue_family_index(src.0).src_access_mask(src.1);
            self.buffers.push(barrier.dst_queue_family_index(dst.0).dst_access_mask(dst.1));
        }
        Ok(())
    }

    /// The barrier that gives a new shared image to the others.
    pub(crate) fn first_release(image: &Image, family: Family) -> Self {
        let mut barriers = Self::default();
        barriers.add_image(image, Transfer::ToOthers.sides(family.index, vk::QUEUE_FAMILY_EXTERNAL));
        barriers
    }

    fn add_image(&mut self, image: &Image, [src, dst]: [(u32, vk::AccessFlags); 2]) {
        if image.is_shared {
            let barrier = Transition::new(image, image.rest_layout())
                .outward()
                .src_queue_family_index(src.0)
                .src_access_mask(src.1);
            self.images.push(barrier.dst_queue_family_index(dst.0).dst_access_mask(dst.1));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.buffers.is_empty() && self.images.is_empty()
    }
}
