//! Memory for images.

use ash::vk;
use gpu_allocator::vulkan::AllocationScheme;
use rhi_core::{ErrorKind, Memory, Result, ensure, error};

use super::Allocator;
use super::pool::{FIRST_BLOCK, Piece};
use crate::error::Outcome;

impl Allocator {
    /// Gives `image` memory from the best type that has room. A driver's wish for a block of its own is
    /// granted only to one as large as a block, since the number of blocks is limited.
    ///
    /// # Safety
    /// The image is this device's and has no memory, and the piece outlives its use.
    pub(crate) unsafe fn bind_image(&self, image: vk::Image) -> Result<Piece> {
        let mut wishes = vk::MemoryDedicatedRequirements::default();
        let mut all = vk::MemoryRequirements2::default().push_next(&mut wishes);
        let info = vk::ImageMemoryRequirementsInfo2::default().image(image);
        // SAFETY: the image is alive.
        unsafe { self.device.get_image_memory_requirements2(&info, &mut all) };
        let (needs, max) = (all.memory_requirements, self.device.adapter.info.limits.max_buffer_size);
        ensure!(
            needs.size <= max,
            OutOfMemory,
            "it takes {} bytes, past the limit max_buffer_size ({max})",
            needs.size
        );
        let is_dedicated = wishes.requires_dedicated_allocation == vk::TRUE
            || (needs.size >= FIRST_BLOCK && wishes.prefers_dedicated_allocation == vk::TRUE);
        let scheme = if is_dedicated {
            AllocationScheme::DedicatedImage(image)
        } else {
            AllocationScheme::GpuAllocatorManaged
        };

        let mut outcome = Err(error!(Unsupported, "no memory type can hold the image"));
        for memory_type in self.types.ranked(Memory::Device, needs.memory_type_bits) {
            outcome = self.image_pools[memory_type.index as usize].take(
                memory_type,
                needs.size,
                needs.alignment,
                scheme,
            );
            if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfMemory) {
                break;
            }
        }
        let piece = outcome?;
        let (block, offset) = piece.place();
        // SAFETY: the piece meets the image's requirements, and the caller vouches for the rest.
        unsafe { self.device.bind_image_memory(image, block, offset) }.of("vkBindImageMemory").map(|()| piece)
    }
}
