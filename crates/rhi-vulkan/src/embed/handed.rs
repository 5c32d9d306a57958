//! Buffers and images as the engine gets them, and the changes of layout that this takes.

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};
use rhi_core::backend::native_image;
use rhi_core::{Buffer, BufferSlice, Result, ensure, error};

use crate::graphics::{Image, create_info};

/// What [`acquire`](super::acquire), [`release`](super::release) and [`record`](super::record) take. A `&Buffer`,
/// a `BufferSlice` and an `(&Image, i32)` each convert to it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Handed<'a> {
    /// Bytes of a buffer.
    Buffer(BufferSlice<'a>),
    /// All of an image, and the `VkImageLayout` in which the engine has it. That is `GENERAL`, or the optimal layout
    /// of one of the image's usages. With `VK_KHR_swapchain`, a wrapped image can be in `PRESENT_SRC_KHR`. Any can be
    /// acquired from `UNDEFINED`, with undefined contents.
    Image(&'a rhi_core::Image, i32),
}

impl<'a> From<&'a Buffer> for Handed<'a> {
    fn from(buffer: &'a Buffer) -> Self {
        Self::Buffer(buffer.into())
    }
}

impl<'a> From<BufferSlice<'a>> for Handed<'a> {
    fn from(slice: BufferSlice<'a>) -> Self {
        Self::Buffer(slice)
    }
}

impl<'a> From<(&'a rhi_core::Image, i32)> for Handed<'a> {
    fn from((image, layout): (&'a rhi_core::Image, i32)) -> Self {
        Self::Image(image, layout)
    }
}

/// An image, which its program keeps alive, and the layout that it has outside CrossRHI.
#[derive(Clone, Copy)]
pub(crate) struct Transition {
    image: vk::Image,
    whole: vk::ImageSubresourceRange,
    ours: Layout,
    theirs: Layout,
}

impl Transition {
    pub(crate) fn new(image: &Image, theirs: Layout) -> Self {
        Self { image: image.raw, whole: image.whole(), ours: image.rest_layout(), theirs }
    }

    pub(crate) fn outward(&self) -> vk::ImageMemoryBarrier<'static> {
        let any = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        vk::ImageMemoryBarrier::default()
            .image(self.image)
            .subresource_range(self.whole)
            .old_layout(self.ours)
            .new_layout(self.theirs)
            .src_access_mask(any)
            .dst_access_mask(any)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
    }

    pub(crate) fn inward(&self) -> vk::ImageMemoryBarrier<'static> {
        self.outward().old_layout(self.theirs).new_layout(self.ours)
    }
}

/// What is handed over in one call, sorted by kind.
#[derive(Default)]
pub(super) struct HandedResources<'a> {
    pub(super) slices: Vec<BufferSlice<'a>>,
    pub(super) images: Vec<&'a rhi_core::Image>,
    pub(super) transitions: Vec<Transition>,
}

impl<'a> HandedResources<'a> {
    /// `acquired` says that the images only come in, and so may have no layout yet.
    pub(super) fn new(all: impl Iterator<Item = Handed<'a>>, acquired: bool) -> Result<Self> {
        let mut sorted = Self::default();
        for handed in all {
            match handed {
                Handed::Buffer(slice) => sorted.slices.push(slice),
                Handed::Image(image, layout) => {
                    sorted.add(image, Layout::from_raw(layout), acquired).map_err(|error| {
                        error.context(format_args!("hand over {:?}", image.label().unwrap_or("an image")))
                    })?
                }
            }
        }
        Ok(sorted)
    }

    fn add(&mut self, image: &'a rhi_core::Image, layout: Layout, acquired: bool) -> Result<()> {
        let native: &Image = native_image(image)?;
        ensure!(
            self.transitions.iter().all(|known| known.image != native.raw),
            InvalidUsage,
            "it is named twice"
        );
        ensure!(!native.info.transient, InvalidUsage, "it is transient");
        let has_swapchains = native.device.adapter.extensions.contains(&ash::khr::swapchain::NAME);
        let needs = match layout {
            Layout::GENERAL | Layout::TRANSFER_SRC_OPTIMAL | Layout::TRANSFER_DST_OPTIMAL => Usage::empty(),
            Layout::UNDEFINED if acquired => Usage::empty(),
            Layout::PRESENT_SRC_KHR if native.is_wrapped && has_swapchains => Usage::empty(),
            Layout::SHADER_READ_ONLY_OPTIMAL => Usage::SAMPLED,
            Layout::COLOR_ATTACHMENT_OPTIMAL => Usage::COLOR_ATTACHMENT,
            Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL | Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL => {
                Usage::DEPTH_STENCIL_ATTACHMENT
            }
            _ => return Err(error!(InvalidUsage, "it cannot be in the layout {layout:?} here")),
        };
        let usage = create_info(&native.device.adapter, &native.info)?.usage;
        ensure!(
            usage.contains(needs),
            InvalidUsage,
            "the layout {layout:?} needs the usage {needs:?}, which it lacks"
        );
        self.images.push(image);
        self.transitions.push(Transition::new(native, layout));
        Ok(())
    }
}
