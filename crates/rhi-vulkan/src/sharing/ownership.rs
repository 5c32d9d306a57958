//! Passing shared buffers between this device's queues and whoever else has the memory.
//!
//! Between submissions, such a buffer belongs to the others. So they can use it at any time that the
//! order allows, with no submission here to hand it over.

use ash::vk;
use rhi_core::backend::{Program, downcast};
use rhi_core::{HandleKind, Result};

use crate::memory::Allocation;
use crate::queue::Family;
use crate::raw::RawDevice;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    ToQueue,
    ToOthers,
}

/// Sets `barriers` to those that transfer the shared bytes that `program` uses.
pub(crate) fn ownership_barriers(
    device: &RawDevice,
    family: Family,
    program: &Program,
    transfer: Transfer,
    barriers: &mut Vec<vk::BufferMemoryBarrier<'static>>,
) -> Result<()> {
    barriers.clear();
    // Buffers are concurrent where there are two families, and then name neither.
    let ours =
        if device.adapter.families.transfer.is_some() { vk::QUEUE_FAMILY_IGNORED } else { family.index };
    let any = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
    for (allocation, range) in program.allocations().filter(|(allocation, _)| !allocation.is_image()) {
        let allocation: &Allocation = downcast(allocation)?;
        let kinds = allocation.shared_as();
        if kinds.is_empty() {
            continue;
        }
        let is_foreign = kinds.contains(HandleKind::DmaBuf)
            && device.adapter.extensions.contains(&ash::ext::queue_family_foreign::NAME);
        let others = if is_foreign { vk::QUEUE_FAMILY_FOREIGN_EXT } else { vk::QUEUE_FAMILY_EXTERNAL };
        let barrier = vk::BufferMemoryBarrier::default()
            .buffer(allocation.buffer())
            .offset(range.start)
            .size(range.end - range.start);
        barriers.push(match transfer {
            Transfer::ToQueue => {
                barrier.src_queue_family_index(others).dst_queue_family_index(ours).dst_access_mask(any)
            }
            Transfer::ToOthers => {
                barrier.src_queue_family_index(ours).dst_queue_family_index(others).src_access_mask(any)
            }
        });
    }
    Ok(())
}
