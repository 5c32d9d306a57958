//! Images whose memory others have too, by an opaque descriptor. A dma-buf would need the two sides to agree on
//! a modifier.

use std::sync::Arc;

use ash::vk::{self, ExternalMemoryFeatureFlags as Can};
use rhi_core::{HandleKind, ImageInfo, Memory, Result, error};

use crate::adapter::Adapter;
use crate::error::Outcome;
use crate::graphics::{Image, create_info};
use crate::memory::{Placement, StandaloneMemory};
use crate::raw::{Owned, RawDevice};

const OPAQUE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

/// An image for such memory, that has none yet.
struct UnboundImage {
    image: Owned<vk::Image>,
    info: ImageInfo,
    needs: vk::MemoryRequirements,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only an import can be refused for it"))]
    must_be_dedicated: bool,
}

/// What the driver can do with the memory of such an image.
fn abilities(adapter: &Adapter, image: &vk::ImageCreateInfo<'_>) -> Result<Can> {
    if !adapter.sharing.enabled.contains(HandleKind::OpaqueFd) {
        return Ok(Can::empty());
    }
    let mut kind = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(OPAQUE);
    let question = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(image.format)
        .ty(image.image_type)
        .usage(image.usage)
        .flags(image.flags)
        .push_next(&mut kind);
    let mut external = vk::ExternalImageFormatProperties::default();
    let mut answer = vk::ImageFormatProperties2::default().push_next(&mut external);
    // SAFETY: the physical device is the instance's, and has the handle type's extension.
    match unsafe {
        adapter.instance.get_physical_device_image_format_properties2(adapter.raw, &question, &mut answer)
    } {
        Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED) => return Ok(Can::empty()),
        outcome => outcome.of("vkGetPhysicalDeviceImageFormatProperties2")?,
    }
    let fits = crate::graphics::is_within(image, &answer.image_format_properties);
    Ok(if fits { external.external_memory_properties.external_memory_features } else { Can::empty() })
}

impl UnboundImage {
    /// `None` unless the driver has the `ability` for such an image.
    fn new(device: &Arc<RawDevice>, info: &ImageInfo, ability: Can) -> Result<Option<Self>> {
        let create = create_info(&device.adapter, info)?;
        let can = abilities(&device.adapter, &create)?;
        if !can.contains(ability) {
            return Ok(None);
        }
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(OPAQUE);
        // SAFETY: the driver has accepted the combination. The image is new, and core keeps it while work uses it.
        let (image, needs) = unsafe {
            let image = device.create_image(&create.push_next(&mut external), None).of("vkCreateImage")?;
            (device.own(image), device.get_image_memory_requirements(image))
        };
        Ok(Some(Self { image, info: *info, needs, must_be_dedicated: can.contains(Can::DEDICATED_ONLY) }))
    }

    fn dedication(&self) -> vk::MemoryDedicatedAllocateInfo<'static> {
        vk::MemoryDedicatedAllocateInfo::default().image(self.image.raw())
    }

    /// # Safety
    /// From `offset` on, the memory meets the image's requirements. If it `exports`, it was made for that.
    unsafe fn bind(self, standalone: StandaloneMemory, offset: u64, exports: bool) -> Result<Image> {
        let (device, placement) = (self.image.device(), Placement { offset, ..standalone.placement });
        // SAFETY: the caller vouches for the memory, which the image keeps.
        let mut image = unsafe {
            device.bind_image_memory(self.image.raw(), placement.memory, offset).of("vkBindImageMemory")?;
            Image::owning(self.image, self.info, Box::new(standalone))
        };
        (image.is_shared, image.exported) = (true, exports.then_some(placement));
        if !exports {
            image.set_used_elsewhere();
        }
        Ok(image)
    }
}

/// An image that gives descriptors, or `None` if the driver has no such images. Its memory is dedicated, which
/// other APIs ask for.
pub(crate) fn exportable_image(device: &Arc<RawDevice>, info: &ImageInfo) -> Result<Option<Image>> {
    let Some(unbound) = UnboundImage::new(device, info, Can::EXPORTABLE)? else { return Ok(None) };
    let best =
        device.adapter.memory_types.ranked(Memory::Device, unbound.needs.memory_type_bits).first().copied();
    let memory_type = best.ok_or_else(|| error!(Unsupported, "no memory type can hold the image"))?;
    let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(OPAQUE);
    // SAFETY: the driver exports such memory, which is made to the image's requirements.
    unsafe {
        let standalone = StandaloneMemory::new(
            device,
            unbound.needs.size,
            memory_type,
            Some(unbound.dedication()),
            &mut export,
        )?;
        unbound.bind(standalone, 0, true).map(Some)
    }
}

/// # Safety
/// `memory` describes its handle truly, which is of an image that was made as one of `info` is here.
#[cfg(unix)]
pub(crate) unsafe fn import_image(
    device: &Arc<RawDevice>,
    memory: &rhi_core::ExternalMemory,
    info: &ImageInfo,
) -> Result<Image> {
    let kind = memory.handle.kind();
    rhi_core::ensure!(
        kind == HandleKind::OpaqueFd,
        Unsupported,
        "an image comes as an opaque-fd, not as a {kind}"
    );
    let unbound = UnboundImage::new(device, info, Can::IMPORTABLE)?;
    let unbound = unbound
        .ok_or_else(|| error!(Unsupported, "the driver imports no such image of {:?}", info.format))?;
    // Drivers take a dedicated allocation's size on trust, so this is the one mismatch that can be seen.
    rhi_core::ensure!(
        !memory.dedicated || unbound.needs.size == memory.allocation_size,
        InvalidUsage,
        "it takes {} bytes, and the memory is dedicated to an image of {}",
        unbound.needs.size,
        memory.allocation_size
    );
    // SAFETY: the caller vouches for the memory, which is checked against the image's requirements.
    unsafe {
        let needs = (unbound.needs, unbound.must_be_dedicated);
        let standalone = super::unix::import_standalone(device, memory, needs, unbound.dedication())?;
        unbound.bind(standalone, memory.offset, false)
    }
}
