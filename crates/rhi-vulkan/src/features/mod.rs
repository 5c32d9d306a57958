//! The optional features that a device turns on.

mod capabilities;

use ash::{ext, khr, vk};
use rhi_core::AdapterInfo;
use spirv::ExecutionModel;

use self::capabilities::FloatControls;
use crate::instance::Extensions;

/// The features that are both offered and of use here.
#[derive(Clone, Copy, Default)]
pub(crate) struct Features {
    version: u32,
    v10: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'static>,
    atomic_float: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    /// The device has only part of Vulkan, and `subset` says which.
    is_subset: bool,
    subset: vk::PhysicalDevicePortabilitySubsetFeaturesKHR<'static>,
    subgroups: vk::SubgroupFeatureFlags,
    subgroup_size: u32,
    float_controls: FloatControls,
}

/// What every device has, but for a portability subset such as MoltenVK.
#[derive(Clone, Copy)]
pub(crate) enum Subset {
    ComparisonSamplers,
    InterpolationFunctions,
    LodBias,
    MultisampleArrays,
    PointPolygons,
    SeparateStencil,
    SliceViews,
}

/// The one feature that a device cannot do without.
pub(crate) const REQUIRED: &str = "timelineSemaphore";

macro_rules! of_use {
    ($($group:ident as $kind:ident { $($field:ident)* })*) => {
        impl Features {
            /// A copy in which all other features are off.
            fn narrowed(self) -> Self {
                Self { $($group: vk::$kind { $($field: self.$group.$field,)* ..Default::default() },)* ..self }
            }

            /// Each feature, by its name in the specification.
            fn switches(&mut self) -> impl Iterator<Item = (String, &mut vk::Bool32)> {
                [$($((camel_case(stringify!($field)), &mut self.$group.$field),)*)*].into_iter()
            }
        }
    };
}

of_use! {
    v10 as PhysicalDeviceFeatures {
        robust_buffer_access shader_float64 shader_int16 shader_int64
        full_draw_index_uint32 image_cube_array independent_blend sample_rate_shading multi_draw_indirect
        draw_indirect_first_instance fill_mode_non_solid wide_lines large_points sampler_anisotropy
        texture_compression_bc vertex_pipeline_stores_and_atomics fragment_stores_and_atomics
        shader_image_gather_extended shader_storage_image_extended_formats shader_clip_distance shader_cull_distance
        shader_sampled_image_array_dynamic_indexing shader_storage_image_array_dynamic_indexing
        texture_compression_etc2 texture_compression_astc_ldr shader_storage_image_write_without_format
        depth_clamp dual_src_blend geometry_shader occlusion_query_precise
    }
    v11 as PhysicalDeviceVulkan11Features {
        storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16
        variable_pointers variable_pointers_storage_buffer shader_draw_parameters
    }
    v12 as PhysicalDeviceVulkan12Features {
        timeline_semaphore buffer_device_address scalar_block_layout uniform_buffer_standard_layout
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8
        shader_float16 shader_int8 shader_buffer_int64_atomics shader_shared_int64_atomics
        shader_subgroup_extended_types subgroup_broadcast_dynamic_id
        vulkan_memory_model vulkan_memory_model_device_scope
        shader_sampled_image_array_non_uniform_indexing shader_storage_image_array_non_uniform_indexing
        runtime_descriptor_array descriptor_binding_variable_descriptor_count draw_indirect_count
    }
    v13 as PhysicalDeviceVulkan13Features {
        synchronization2 maintenance4 shader_integer_dot_product shader_zero_initialize_workgroup_memory
        dynamic_rendering shader_demote_to_helper_invocation shader_terminate_invocation
    }
    robustness as PhysicalDeviceRobustness2FeaturesEXT {
        robust_buffer_access2
    }
    atomic_float as PhysicalDeviceShaderAtomicFloatFeaturesEXT {
        shader_buffer_float32_atomics shader_buffer_float32_atomic_add
        shader_shared_float32_atomics shader_shared_float32_atomic_add
    }
    subset as PhysicalDevicePortabilitySubsetFeaturesKHR {
        mutable_comparison_samplers shader_sample_rate_interpolation_functions sampler_mip_lod_bias
        multisample_array_image point_polygons separate_stencil_mask_ref image_view2_d_on3_d_image
    }
}

fn camel_case(snake: &str) -> String {
    let mut words = snake.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
        .replace("CompressionBc", "CompressionBC")
        .replace("Etc2", "ETC2")
        .replace("AstcLdr", "ASTC_LDR")
}

impl Features {
    /// # Safety
    /// `device` is `instance`'s, and has `version`, which is at least 1.2, and the `offered` extensions.
    pub(crate) unsafe fn query(
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        version: u32,
        offered: &Extensions,
        properties_11: &vk::PhysicalDeviceVulkan11Properties<'_>,
        properties_12: &vk::PhysicalDeviceVulkan12Properties<'_>,
    ) -> Self {
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        if version >= vk::API_VERSION_1_3 {
            all = all.push_next(&mut v13);
        }
        let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
        if offered.has(ext::robustness2::NAME) {
            all = all.push_next(&mut robustness);
        }
        let mut atomic_float = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        if offered.has(ext::shader_atomic_float::NAME) {
            all = all.push_next(&mut atomic_float);
        }
        let mut subset = vk::PhysicalDevicePortabilitySubsetFeaturesKHR::default();
        let is_subset = offered.has(khr::portability_subset::NAME);
        if is_subset {
            all = all.push_next(&mut subset);
        }
        // SAFETY: the chain holds only structures of extensions and versions that the device has.
        unsafe { instance.get_physical_device_features2(device, &mut all) };
        let v10 = all.features;
        // Without its device scope, the memory model would outlaw ordinary atomics in every kernel.
        v12.vulkan_memory_model &= v12.vulkan_memory_model_device_scope;
        let (subgroups, float_controls) =
            (properties_11.subgroup_supported_operations, FloatControls::new(properties_12));
        Self {
            version,
            v10,
            v11,
            v12,
            v13,
            robustness,
            atomic_float,
            is_subset,
            subset,
            subgroups,
            subgroup_size: properties_11.subgroup_size,
            float_controls,
        }
        .narrowed()
    }

    /// The names of those that are on.
    pub(crate) fn names(&mut self) -> impl Iterator<Item = String> {
        self.switches().filter(|(_, on)| **on == vk::TRUE).map(|(name, _)| name)
    }

    pub(crate) fn keep_only(&mut self, names: &[String]) {
        self.switches().filter(|(name, _)| !names.contains(name)).for_each(|(_, on)| *on = vk::FALSE);
    }

    /// Chains the features to `info`, which leaves them fit for nothing else.
    pub(crate) fn enable<'a>(&'a mut self, info: vk::DeviceCreateInfo<'a>) -> vk::DeviceCreateInfo<'a> {
        let has_float_atomics = self.has_float_atomics();
        let mut info = info.enabled_features(&self.v10).push_next(&mut self.v11).push_next(&mut self.v12);
        if self.robustness.robust_buffer_access2 == vk::TRUE {
            info = info.push_next(&mut self.robustness);
        }
        if has_float_atomics {
            info = info.push_next(&mut self.atomic_float);
        }
        if self.is_subset {
            info = info.push_next(&mut self.subset);
        }
        if self.version >= vk::API_VERSION_1_3 { info.push_next(&mut self.v13) } else { info }
    }

    /// Whether any feature of `VK_EXT_shader_atomic_float` is on.
    pub(crate) fn has_float_atomics(&self) -> bool {
        self.atomic_float.shader_buffer_float32_atomics | self.atomic_float.shader_shared_float32_atomics
            == vk::TRUE
    }

    pub(crate) fn timeline_semaphores(&self) -> bool {
        self.v12.timeline_semaphore == vk::TRUE
    }

    pub(crate) fn synchronization2(&self) -> bool {
        self.v13.synchronization2 == vk::TRUE
    }

    pub(crate) fn drop_synchronization2(&mut self) {
        self.v13.synchronization2 = vk::FALSE;
    }

    pub(crate) fn drop_nonuniform_images(&mut self) {
        self.v12.shader_sampled_image_array_non_uniform_indexing = vk::FALSE;
        self.v12.shader_storage_image_array_non_uniform_indexing = vk::FALSE;
    }

    pub(crate) fn buffer_addresses(&self) -> bool {
        self.v12.buffer_device_address == vk::TRUE
    }

    /// Whether a kernel can load and store single bytes of a storage buffer.
    pub(crate) fn stores_bytes(&self) -> bool {
        self.v12.storage_buffer8_bit_access == vk::TRUE
    }

    /// Whether the feature is on that a compressed format needs. Any other passes.
    pub(crate) fn allows_format(&self, format: vk::Format) -> bool {
        use vk::Format as F;
        let families = [
            (F::BC1_RGB_UNORM_BLOCK..=F::BC7_SRGB_BLOCK, self.v10.texture_compression_bc),
            (F::ETC2_R8G8B8_UNORM_BLOCK..=F::EAC_R11G11_SNORM_BLOCK, self.v10.texture_compression_etc2),
            (F::ASTC_4X4_UNORM_BLOCK..=F::ASTC_12X12_SRGB_BLOCK, self.v10.texture_compression_astc_ldr),
        ];
        families.iter().all(|(formats, is_on)| *is_on == vk::TRUE || !formats.contains(&format))
    }

    pub(crate) fn stores_without_format(&self) -> bool {
        self.v10.shader_storage_image_write_without_format == vk::TRUE
    }

    pub(crate) fn draw_indirect_count(&self) -> bool {
        self.v12.draw_indirect_count == vk::TRUE
    }

    pub(crate) fn multi_draw_indirect(&self) -> bool {
        self.v10.multi_draw_indirect == vk::TRUE
    }

    pub(crate) fn demotes(&self) -> bool {
        self.v13.shader_demote_to_helper_invocation == vk::TRUE
    }

    /// Whether a read outside its binding is only kept within the memory that is bound to the buffer.
    pub(crate) fn lets_reads_stray(&self) -> bool {
        self.v10.robust_buffer_access == vk::TRUE && self.robustness.robust_buffer_access2 == vk::FALSE
    }

    /// The feature without which code of this kind cannot write to a resource, if that is off.
    pub(crate) fn missing_for_stores(&self, model: ExecutionModel) -> Option<&'static str> {
        let (is_on, name) = match model {
            ExecutionModel::Vertex => {
                (self.v10.vertex_pipeline_stores_and_atomics, "vertexPipelineStoresAndAtomics")
            }
            ExecutionModel::Fragment => (self.v10.fragment_stores_and_atomics, "fragmentStoresAndAtomics"),
            _ => return None,
        };
        (is_on == vk::FALSE).then_some(name)
    }

    /// The name of `feature`, if the device lacks it.
    pub(crate) fn lacked(&self, feature: Subset) -> Option<&'static str> {
        let has = &self.subset;
        let (is_on, name) = match feature {
            Subset::ComparisonSamplers => (has.mutable_comparison_samplers, "mutableComparisonSamplers"),
            Subset::InterpolationFunctions => {
                (has.shader_sample_rate_interpolation_functions, "shaderSampleRateInterpolationFunctions")
            }
            Subset::LodBias => (has.sampler_mip_lod_bias, "samplerMipLodBias"),
            Subset::MultisampleArrays => (has.multisample_array_image, "multisampleArrayImage"),
            Subset::PointPolygons => (has.point_polygons, "pointPolygons"),
            Subset::SeparateStencil => (has.separate_stencil_mask_ref, "separateStencilMaskRef"),
            Subset::SliceViews => (has.image_view2_d_on3_d_image, "imageView2DOn3DImage"),
        };
        (self.is_subset && is_on == vk::FALSE).then_some(name)
    }

    /// Says what can be done with images, and lowers the limits whose features are off. `draws` is the queue's.
    pub(crate) fn describe_graphics(
        &self,
        draws: bool,
        AdapterInfo { features, limits, .. }: &mut AdapterInfo,
    ) {
        let (Self { v10, v11, v12, v13, .. }, on) = (self, |feature: vk::Bool32| feature == vk::TRUE);
        (features.textures, features.tiled_images, features.indirect_dispatch) = (true, true, true);
        features.image_arrays =
            on(v10.shader_sampled_image_array_dynamic_indexing
                & v10.shader_storage_image_array_dynamic_indexing);
        features.nonuniform_image_arrays = features.image_arrays
            && on(v12.shader_sampled_image_array_non_uniform_indexing
                & v12.shader_storage_image_array_non_uniform_indexing);
        features.image_tables = features.nonuniform_image_arrays
            && on(v12.runtime_descriptor_array & v12.descriptor_binding_variable_descriptor_count);
        if !features.image_tables {
            limits.max_table_slots = 0;
        }
        features.cube_arrays = on(v10.image_cube_array);
        // Only robust access bounds the vertices that indices name.
        features.rendering = draws && on(v13.dynamic_rendering & v10.robust_buffer_access);
        features.indirect_first_instance = features.rendering && on(v10.draw_indirect_first_instance);
        features.polygon_modes = features.rendering && on(v10.fill_mode_non_solid);
        features.independent_blend = features.rendering && on(v10.independent_blend);
        [
            features.depth_clamp,
            features.clip_distances,
            features.draw_index,
            features.primitive_index,
            features.dual_source_blending,
            features.precise_occlusion,
        ] = [
            v10.depth_clamp,
            v10.shader_clip_distance,
            v11.shader_draw_parameters & v10.multi_draw_indirect,
            v10.geometry_shader,
            v10.dual_src_blend,
            v10.occlusion_query_precise,
        ]
        .map(|feature| features.rendering && on(feature));
        if !on(v10.sampler_anisotropy) {
            limits.max_anisotropy = 1;
        }
        if self.lacked(Subset::LodBias).is_some() {
            limits.max_lod_bias = 0;
        }
        if !on(v10.wide_lines) {
            limits.max_line_width = 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_go_by_their_names_in_the_specification() {
        let mut features = Features::default();
        features.switches().for_each(|(_, on)| *on = vk::TRUE);
        let kept = ["shaderFloat64", "storageBuffer16BitAccess", REQUIRED, "maintenance4"];
        features.keep_only(
            &[&kept[..], &["tessellationShader"]].concat().into_iter().map(String::from).collect::<Vec<_>>(),
        );
        assert_eq!(features.names().collect::<Vec<_>>(), kept);
        assert!(features.timeline_semaphores() && !features.buffer_addresses());
    }
}
