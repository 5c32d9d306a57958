//! A `VkSampler`.

use std::sync::Arc;

use ash::vk;
use rhi_core::backend::{NativeSampler, SamplerState};
use rhi_core::{AddressMode, BorderColor, CompareOp, Filter, Result, ensure};

use crate::error::Outcome;
use crate::features::Subset;
use crate::raw::{Owned, RawDevice};

pub(super) struct Sampler {
    pub(super) sampler: Owned<vk::Sampler>,
    _counted: Arc<()>,
}

impl NativeSampler for Sampler {}

impl Sampler {
    pub(super) fn new(device: &Arc<RawDevice>, state: &SamplerState, label: Option<&str>) -> Result<Self> {
        let remedy = "load the depth, and compare it in the shader";
        device.adapter.check_subset(Subset::ComparisonSamplers, state.compare.is_some(), remedy)?;
        let (counted, max) =
            (device.samplers.clone(), device.adapter.properties.limits.max_sampler_allocation_count);
        ensure!(
            Arc::strong_count(&counted) - 1 <= max as usize,
            OutOfMemory,
            "the device has {max} samplers, which is its maxSamplerAllocationCount"
        );
        let [u, v, w] = state.address.map(|mode| match mode {
            AddressMode::Repeat => vk::SamplerAddressMode::REPEAT,
            AddressMode::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
            AddressMode::Border => vk::SamplerAddressMode::CLAMP_TO_BORDER,
            _ => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        });
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(raw_filter(state.magnify))
            .min_filter(raw_filter(state.minify))
            .mipmap_mode(match state.mip_filter {
                Filter::Linear => vk::SamplerMipmapMode::LINEAR,
                _ => vk::SamplerMipmapMode::NEAREST,
            })
            .address_mode_u(u)
            .address_mode_v(v)
            .address_mode_w(w)
            .border_color(match state.border {
                BorderColor::Black => vk::BorderColor::FLOAT_OPAQUE_BLACK,
                BorderColor::White => vk::BorderColor::FLOAT_OPAQUE_WHITE,
                _ => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
            })
            .min_lod(*state.lod.start())
            .max_lod(*state.lod.end())
            .mip_lod_bias(state.lod_bias)
            .anisotropy_enable(state.anisotropy > 1)
            .max_anisotropy(state.anisotropy as f32)
            .compare_enable(state.compare.is_some())
            .compare_op(state.compare.map(raw_compare).unwrap_or_default());
        // SAFETY: core has checked the limits. The sampler is new, so no other thread has it, and core keeps it
        // while work uses it.
        let sampler = unsafe {
            let sampler = device.own(device.create_sampler(&info, None).of("vkCreateSampler")?);
            label.inspect(|label| sampler.set_name(label));
            sampler
        };
        Ok(Self { sampler, _counted: counted })
    }
}

pub(crate) fn raw_filter(filter: Filter) -> vk::Filter {
    if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST }
}

pub(super) fn raw_compare(compare: CompareOp) -> vk::CompareOp {
    match compare {
        CompareOp::Never => vk::CompareOp::NEVER,
        CompareOp::Less => vk::CompareOp::LESS,
        CompareOp::Equal => vk::CompareOp::EQUAL,
        CompareOp::LessOrEqual => vk::CompareOp::LESS_OR_EQUAL,
        CompareOp::Greater => vk::CompareOp::GREATER,
        CompareOp::NotEqual => vk::CompareOp::NOT_EQUAL,
        CompareOp::GreaterOrEqual => vk::CompareOp::GREATER_OR_EQUAL,
        CompareOp::Always => vk::CompareOp::ALWAYS,
    }
}
