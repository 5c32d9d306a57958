//! Formats, and what an adapter can do with each.

use ash::vk;
use rhi_core::{Aspect, Format, FormatSupport, Scalar};

use crate::adapter::Adapter;

/// `UNDEFINED` for a format that is newer than this backend.
pub(crate) fn raw_format(format: Format) -> vk::Format {
    match format {
        Format::R8Unorm => vk::Format::R8_UNORM,
        Format::R8Snorm => vk::Format::R8_SNORM,
        Format::R8Uint => vk::Format::R8_UINT,
        Format::R8Sint => vk::Format::R8_SINT,
        Format::Rg8Unorm => vk::Format::R8G8_UNORM,
        Format::Rg8Snorm => vk::Format::R8G8_SNORM,
        Format::Rg8Uint => vk::Format::R8G8_UINT,
        Format::Rg8Sint => vk::Format::R8G8_SINT,
        Format::Rgba8Unorm => vk::Format::R8G8B8A8_UNORM,
        Format::Rgba8Snorm => vk::Format::R8G8B8A8_SNORM,
        Format::Rgba8Uint => vk::Format::R8G8B8A8_UINT,
        Format::Rgba8Sint => vk::Format::R8G8B8A8_SINT,
        Format::Rgba8Srgb => vk::Format::R8G8B8A8_SRGB,
        Format::Bgra8Unorm => vk::Format::B8G8R8A8_UNORM,
        Format::Bgra8Srgb => vk::Format::B8G8R8A8_SRGB,
        Format::R16Unorm => vk::Format::R16_UNORM,
        Format::R16Snorm => vk::Format::R16_SNORM,
        Format::R16Uint => vk::Format::R16_UINT,
        Format::R16Sint => vk::Format::R16_SINT,
        Format::R16Float => vk::Format::R16_SFLOAT,
        Format::Rg16Unorm => vk::Format::R16G16_UNORM,
        Format::Rg16Snorm => vk::Format::R16G16_SNORM,
        Format::Rg16Uint => vk::Format::R16G16_UINT,
        Format::Rg16Sint => vk::Format::R16G16_SINT,
        Format::Rg16Float => vk::Format::R16G16_SFLOAT,
        Format::Rgba16Unorm => vk::Format::R16G16B16A16_UNORM,
        Format::Rgba16Snorm => vk::Format::R16G16B16A16_SNORM,
        Format::Rgba16Uint => vk::Format::R16G16B16A16_UINT,
        Format::Rgba16Sint => vk::Format::R16G16B16A16_SINT,
        Format::Rgba16Float => vk::Format::R16G16B16A16_SFLOAT,
        Format::R32Uint => vk::Format::R32_UINT,
        Format::R32Sint => vk::Format::R32_SINT,
        Format::R32Float => vk::Format::R32_SFLOAT,
        Format::Rg32Uint => vk::Format::R32G32_UINT,
        Format::Rg32Sint => vk::Format::R32G32_SINT,
        Format::Rg32Float => vk::Format::R32G32_SFLOAT,
        Format::Rgb32Uint => vk::Format::R32G32B32_UINT,
        Format::Rgb32Sint => vk::Format::R32G32B32_SINT,
        Format::Rgb32Float => vk::Format::R32G32B32_SFLOAT,
        Format::Rgba32Uint => vk::Format::R32G32B32A32_UINT,
        Format::Rgba32Sint => vk::Format::R32G32B32A32_SINT,
        Format::Rgba32Float => vk::Format::R32G32B32A32_SFLOAT,
        Format::Rgb10a2Unorm => vk::Format::A2B10G10R10_UNORM_PACK32,
        Format::Rg11b10Float => vk::Format::B10G11R11_UFLOAT_PACK32,
        Format::Bc1Unorm => vk::Format::BC1_RGBA_UNORM_BLOCK,
        Format::Bc1Srgb => vk::Format::BC1_RGBA_SRGB_BLOCK,
        Format::Bc2Unorm => vk::Format::BC2_UNORM_BLOCK,
        Format::Bc2Srgb => vk::Format::BC2_SRGB_BLOCK,
        Format::Bc3Unorm => vk::Format::BC3_UNORM_BLOCK,
        Format::Bc3Srgb => vk::Format::BC3_SRGB_BLOCK,
        Format::Bc4Unorm => vk::Format::BC4_UNORM_BLOCK,
        Format::Bc4Snorm => vk::Format::BC4_SNORM_BLOCK,
        Format::Bc5Unorm => vk::Format::BC5_UNORM_BLOCK,
        Format::Bc5Snorm => vk::Format::BC5_SNORM_BLOCK,
        Format::Bc6hUfloat => vk::Format::BC6H_UFLOAT_BLOCK,
        Format::Bc6hFloat => vk::Format::BC6H_SFLOAT_BLOCK,
        Format::Bc7Unorm => vk::Format::BC7_UNORM_BLOCK,
        Format::Bc7Srgb => vk::Format::BC7_SRGB_BLOCK,
        Format::Depth16Unorm => vk::Format::D16_UNORM,
        Format::Depth32Float => vk::Format::D32_SFLOAT,
        Format::Depth24UnormStencil8 => vk::Format::D24_UNORM_S8_UINT,
        Format::Depth32FloatStencil8 => vk::Format::D32_SFLOAT_S8_UINT,
        Format::Stencil8 => vk::Format::S8_UINT,
        Format::Rgb10a2Uint => vk::Format::A2B10G10R10_UINT_PACK32,
        Format::Rgb9e5Float => vk::Format::E5B9G9R9_UFLOAT_PACK32,
        Format::Etc2Rgb8Unorm => vk::Format::ETC2_R8G8B8_UNORM_BLOCK,
        Format::Etc2Rgb8Srgb => vk::Format::ETC2_R8G8B8_SRGB_BLOCK,
        Format::Etc2Rgb8a1Unorm => vk::Format::ETC2_R8G8B8A1_UNORM_BLOCK,
        Format::Etc2Rgb8a1Srgb => vk::Format::ETC2_R8G8B8A1_SRGB_BLOCK,
        Format::Etc2Rgba8Unorm => vk::Format::ETC2_R8G8B8A8_UNORM_BLOCK,
        Format::Etc2Rgba8Srgb => vk::Format::ETC2_R8G8B8A8_SRGB_BLOCK,
        Format::EacR11Unorm => vk::Format::EAC_R11_UNORM_BLOCK,
        Format::EacR11Snorm => vk::Format::EAC_R11_SNORM_BLOCK,
        Format::EacRg11Unorm => vk::Format::EAC_R11G11_UNORM_BLOCK,
        Format::EacRg11Snorm => vk::Format::EAC_R11G11_SNORM_BLOCK,
        Format::Astc4x4Unorm => vk::Format::ASTC_4X4_UNORM_BLOCK,
        Format::Astc4x4Srgb => vk::Format::ASTC_4X4_SRGB_BLOCK,
        Format::Astc5x4Unorm => vk::Format::ASTC_5X4_UNORM_BLOCK,
        Format::Astc5x4Srgb => vk::Format::ASTC_5X4_SRGB_BLOCK,
        Format::Astc5x5Unorm => vk::Format::ASTC_5X5_UNORM_BLOCK,
        Format::Astc5x5Srgb => vk::Format::ASTC_5X5_SRGB_BLOCK,
        Format::Astc6x5Unorm => vk::Format::ASTC_6X5_UNORM_BLOCK,
        Format::Astc6x5Srgb => vk::Format::ASTC_6X5_SRGB_BLOCK,
        Format::Astc6x6Unorm => vk::Format::ASTC_6X6_UNORM_BLOCK,
        Format::Astc6x6Srgb => vk::Format::ASTC_6X6_SRGB_BLOCK,
        Format::Astc8x5Unorm => vk::Format::ASTC_8X5_UNORM_BLOCK,
        Format::Astc8x5Srgb => vk::Format::ASTC_8X5_SRGB_BLOCK,
        Format::Astc8x6Unorm => vk::Format::ASTC_8X6_UNORM_BLOCK,
        Format::Astc8x6Srgb => vk::Format::ASTC_8X6_SRGB_BLOCK,
        Format::Astc8x8Unorm => vk::Format::ASTC_8X8_UNORM_BLOCK,
        Format::Astc8x8Srgb => vk::Format::ASTC_8X8_SRGB_BLOCK,
        Format::Astc10x5Unorm => vk::Format::ASTC_10X5_UNORM_BLOCK,
        Format::Astc10x5Srgb => vk::Format::ASTC_10X5_SRGB_BLOCK,
        Format::Astc10x6Unorm => vk::Format::ASTC_10X6_UNORM_BLOCK,
        Format::Astc10x6Srgb => vk::Format::ASTC_10X6_SRGB_BLOCK,
        Format::Astc10x8Unorm => vk::Format::ASTC_10X8_UNORM_BLOCK,
        Format::Astc10x8Srgb => vk::Format::ASTC_10X8_SRGB_BLOCK,
        Format::Astc10x10Unorm => vk::Format::ASTC_10X10_UNORM_BLOCK,
        Format::Astc10x10Srgb => vk::Format::ASTC_10X10_SRGB_BLOCK,
        Format::Astc12x10Unorm => vk::Format::ASTC_12X10_UNORM_BLOCK,
        Format::Astc12x10Srgb => vk::Format::ASTC_12X10_SRGB_BLOCK,
        Format::Astc12x12Unorm => vk::Format::ASTC_12X12_UNORM_BLOCK,
        Format::Astc12x12Srgb => vk::Format::ASTC_12X12_SRGB_BLOCK,
        _ => vk::Format::UNDEFINED,
    }
}

pub(crate) fn raw_aspect(aspect: Aspect) -> vk::ImageAspectFlags {
    match aspect {
        Aspect::Depth => vk::ImageAspectFlags::DEPTH,
        Aspect::Stencil => vk::ImageAspectFlags::STENCIL,
        _ => vk::ImageAspectFlags::COLOR,
    }
}

pub(super) fn target_usage(format: Format) -> vk::ImageUsageFlags {
    match format.is_depth() {
        true => vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
        false => vk::ImageUsageFlags::COLOR_ATTACHMENT,
    }
}

/// The usage of every image of a format with this support.
pub(super) fn base_usage(support: &FormatSupport) -> vk::ImageUsageFlags {
    let sampled = if support.sampled { vk::ImageUsageFlags::SAMPLED } else { vk::ImageUsageFlags::empty() };
    vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST | sampled
}

pub(crate) fn support(adapter: &Adapter, format: Format) -> FormatSupport {
    use vk::FormatFeatureFlags as Has;
    let (raw, renders, mut support) =
        (raw_format(format), adapter.info.features.rendering, FormatSupport::default());
    // Only a queue that draws can copy or clear depth.
    let is_off =
        !adapter.features.allows_format(raw) || (format.is_depth() && !adapter.families.general.draws);
    if is_off || raw == vk::Format::UNDEFINED {
        return support;
    }
    // SAFETY: the physical device is the instance's, and the format is of Vulkan 1.0.
    let offered = unsafe { adapter.instance.get_physical_device_format_properties(adapter.raw, raw) };
    support.vertex = renders && offered.buffer_features.contains(Has::VERTEX_BUFFER);
    support.image = offered.optimal_tiling_features.contains(Has::TRANSFER_SRC | Has::TRANSFER_DST);
    let has = |wanted: Has| support.image && offered.optimal_tiling_features.contains(wanted);
    (support.sampled, support.filter, support.storage, support.target, support.blend, support.blit) = (
        has(Has::SAMPLED_IMAGE),
        has(Has::SAMPLED_IMAGE_FILTER_LINEAR),
        // SPIR-V has no name for BGRA, so code stores to it with no format.
        has(Has::STORAGE_IMAGE) && (format != Format::Bgra8Unorm || adapter.features.stores_without_format()),
        renders && (has(Has::COLOR_ATTACHMENT) || has(Has::DEPTH_STENCIL_ATTACHMENT)),
        // Honeykrisp claims it for integers too, which Vulkan never blends.
        renders && has(Has::COLOR_ATTACHMENT_BLEND) && format.scalar() == Scalar::Float,
        renders && has(Has::BLIT_SRC | Has::BLIT_DST) && !format.is_depth(),
    );
    if support.target {
        let usage = base_usage(&support) | target_usage(format);
        let info = vk::ImageCreateInfo::default().format(raw).image_type(vk::ImageType::TYPE_2D).usage(usage);
        support.sample_counts =
            image_limits(adapter, &info).map_or(0, |limits| limits.sample_counts.as_raw());
    }
    support
}

/// The largest image of this format, type, usage and flags, if there can be one.
pub(super) fn image_limits(
    adapter: &Adapter,
    info: &vk::ImageCreateInfo<'_>,
) -> ash::prelude::VkResult<vk::ImageFormatProperties> {
    let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
    // SAFETY: the physical device is the instance's, and all values are of Vulkan 1.0.
    unsafe {
        adapter.instance.get_physical_device_image_format_properties(
            adapter.raw,
            format,
            image_type,
            tiling,
            usage,
            flags,
        )
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_format_has_a_vulkan_one_of_its_own() {
        let raw: HashSet<_> = Format::ALL.iter().map(|&format| raw_format(format)).collect();
        assert!(raw.len() == Format::ALL.len() && !raw.contains(&vk::Format::UNDEFINED));
    }
}
