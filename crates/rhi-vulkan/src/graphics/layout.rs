//! Pipeline layouts, for code that takes resource sets.

use std::sync::Arc;

use ash::vk;
use rhi_core::{ResourceKind, ResourceLayout, Result, ensure};

use super::RASTER_STAGES;
use super::set::SetLayout;
use crate::adapter::Adapter;
use crate::error::Outcome;
use crate::patch::Patches;
use crate::raw::{Owned, RawDevice};

/// A `VkPipelineLayout`, and the layout of each of its sets.
pub(crate) struct Layout {
    layout: Owned<vk::PipelineLayout>,
    pub(super) sets: Vec<Arc<SetLayout>>,
}

impl Layout {
    /// `resources` have passed core's checks, and the constants are within its limit. The set of the `patches`
    /// comes last.
    pub(crate) fn new(
        device: &Arc<RawDevice>,
        resources: &[ResourceLayout],
        constants_size: u32,
        stages: vk::ShaderStageFlags,
        patches: Option<&Patches>,
    ) -> Result<Self> {
        check_counts(&device.adapter, resources)?;
        let set =
            |number: u32| SetLayout::new(device, resources.iter().filter(|it| it.location.set == number));
        let count = resources.last().map_or(0, |last| last.location.set + 1);
        let sets: Vec<_> = (0..count).map(set).collect::<Result<_>>()?;
        let raw: Vec<_> = sets.iter().map(|set| set.raw()).chain(patches.map(|it| it.layout.raw())).collect();
        Ok(Self { layout: pipeline_layout(device, &raw, constants_size, stages)?, sets })
    }

    pub(crate) fn raw(&self) -> vk::PipelineLayout {
        self.layout.raw()
    }
}

/// The sets and the constants are within the device's limits.
pub(crate) fn pipeline_layout(
    device: &Arc<RawDevice>,
    sets: &[vk::DescriptorSetLayout],
    constants_size: u32,
    stage_flags: vk::ShaderStageFlags,
) -> Result<Owned<vk::PipelineLayout>> {
    let size = constants_size.next_multiple_of(4);
    let constants = (size > 0).then_some(vk::PushConstantRange { stage_flags, offset: 0, size });
    let info =
        vk::PipelineLayoutCreateInfo::default().set_layouts(sets).push_constant_ranges(constants.as_slice());
    // SAFETY: the layout is within the limits. It is new, and core keeps its pipeline while work uses that.
    Ok(unsafe { device.own(device.create_pipeline_layout(&info, None).of("vkCreatePipelineLayout")?) })
}

pub(crate) fn descriptor_type(resource: &ResourceLayout) -> vk::DescriptorType {
    match resource.kind {
        ResourceKind::Uniform(_) if resource.is_dynamic => vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC,
        ResourceKind::Storage(_) if resource.is_dynamic => vk::DescriptorType::STORAGE_BUFFER_DYNAMIC,
        ResourceKind::Uniform(_) => vk::DescriptorType::UNIFORM_BUFFER,
        ResourceKind::Storage(_) => vk::DescriptorType::STORAGE_BUFFER,
        ResourceKind::Image(_) => vk::DescriptorType::SAMPLED_IMAGE,
        ResourceKind::ImageAndSampler(_) => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        ResourceKind::StorageImage { .. } => vk::DescriptorType::STORAGE_IMAGE,
        _ => vk::DescriptorType::SAMPLER,
    }
}

/// The Vulkan bindings of `resource`. A table counts as large as one can be, and if it is checked, its length comes first.
pub(super) fn bindings(
    adapter: &Adapter,
    resource: &ResourceLayout,
) -> impl Iterator<Item = vk::DescriptorSetLayoutBinding<'static>> + use<> {
    let one = vk::DescriptorSetLayoutBinding::default()
        .descriptor_count(1)
        .stage_flags(RASTER_STAGES | vk::ShaderStageFlags::COMPUTE);
    let length = one.binding(resource.location.binding).descriptor_type(vk::DescriptorType::UNIFORM_BUFFER);
    let count = if resource.is_table() { adapter.info.limits.max_table_slots + 1 } else { resource.count };
    let own =
        one.binding(own_binding(resource)).descriptor_type(descriptor_type(resource)).descriptor_count(count);
    resource.is_checked_table.then_some(length).into_iter().chain([own])
}

pub(super) fn own_binding(resource: &ResourceLayout) -> u32 {
    resource.location.binding + u32::from(resource.is_checked_table)
}

/// Every stage sees every binding, so each limit of a stage counts them all.
fn check_counts(adapter: &Adapter, resources: &[ResourceLayout]) -> Result<()> {
    use vk::DescriptorType as Type;
    let (limits, both) = (&adapter.properties.limits, Type::COMBINED_IMAGE_SAMPLER);
    let uniforms = [Type::UNIFORM_BUFFER, Type::UNIFORM_BUFFER_DYNAMIC];
    let storages = [Type::STORAGE_BUFFER, Type::STORAGE_BUFFER_DYNAMIC];
    let all = [&uniforms[..], &storages, &[both, Type::SAMPLED_IMAGE, Type::STORAGE_IMAGE]].concat();
    let per_stage = limits.max_per_stage_resources.saturating_sub(limits.max_color_attachments);
    for (noun, types, max) in [
        (
            "uniform buffers",
            &uniforms[..],
            limits.max_per_stage_descriptor_uniform_buffers.min(limits.max_descriptor_set_uniform_buffers),
        ),
        (
            "storage buffers",
            &storages,
            limits.max_per_stage_descriptor_storage_buffers.min(limits.max_descriptor_set_storage_buffers),
        ),
        (
            "sampled images",
            &[Type::SAMPLED_IMAGE, both],
            limits.max_per_stage_descriptor_sampled_images.min(limits.max_descriptor_set_sampled_images),
        ),
        (
            "storage images",
            &[Type::STORAGE_IMAGE],
            limits.max_per_stage_descriptor_storage_images.min(limits.max_descriptor_set_storage_images),
        ),
        (
            "samplers",
            &[Type::SAMPLER, both],
            limits.max_per_stage_descriptor_samplers.min(limits.max_descriptor_set_samplers),
        ),
        (
            "uniform buffers with dynamic offsets",
            &uniforms[1..],
            limits.max_descriptor_set_uniform_buffers_dynamic,
        ),
        (
            "storage buffers with dynamic offsets",
            &storages[1..],
            limits.max_descriptor_set_storage_buffers_dynamic,
        ),
        ("buffers and images", &all, per_stage),
    ] {
        let counted = resources
            .iter()
            .flat_map(|it| bindings(adapter, it))
            .filter(|it| types.contains(&it.descriptor_type));
        let count: u64 = counted.map(|binding| u64::from(binding.descriptor_count)).sum();
        ensure!(count <= max.into(), InvalidUsage, "{count} {noun} exceed the device's limit ({max})");
    }
    Ok(())
}
