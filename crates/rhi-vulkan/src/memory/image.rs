//! Memory for images.

use ash::vk;
use gpu_allocator::vulkan::AllocationScheme;
use rhi_core::{ErrorKind, Result, ensure, error};

use super::Allocator;
use super::blocks::FIRST_BLOCK;
use super::pool::Suballocation;
use crate::error::Outcome;

impl Allocator {
    /// Gives `image` memory from the best type that has room. `prefersDedicatedAllocation` is
    /// followed only for an image as large as a block, since the number of allocations is limited.
    ///
    /// # Safety
    /// The image is this device's and has no memory, and the suballocation outlives its use.
    pub(crate) unsafe fn bind_image(&self, image: vk::Image) -> Result<Suballocation> {
        let mut dedicated = vk::MemoryDedicatedRequirements::default();
        let mut all = vk::MemoryRequirements2::default().push_next(&mut dedicated);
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
        let is_dedicated = dedicated.requires_dedicated_allocation == vk::TRUE
            || (needs.size >= FIRST_BLOCK && dedicated.prefers_dedicated_allocation == vk::TRUE);

        let mut outcome = Err(error!(Unsupported, "no memory type can hold the image"));
        for memory_type in self.types.ranked_for_images(needs.memory_type_bits) {
            let scheme = match is_dedicated || memory_type.lazy {
                true => AllocationScheme::DedicatedImage(image),
                false => AllocationScheme::GpuAllocatorManaged,
            };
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
        let part = outcome?;
        let (block, offset) = part.place();
        // SAFETY: the suballocation meets the image's requirements, and the caller vouches for the rest.
        unsafe { self.device.bind_image_memory(image, block, offset) }.of("vkBindImageMemory").map(|()| part)
    }
}
