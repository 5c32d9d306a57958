//! The optional features that a device turns on, and the SPIR-V that they permit.

use ash::vk;
use rhi_core::{AdapterInfo, Result, ShaderStage, ensure, error};
use spirv::Capability;

use crate::reflect::Needs;

/// SPIR-V extensions that Vulkan 1.2 has taken into its core.
const EXTENSIONS_1_2: &[&str] = &[
    "SPV_EXT_descriptor_indexing",
    "SPV_EXT_physical_storage_buffer",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_device_group",
    "SPV_KHR_float_controls",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
];

/// Those that Vulkan 1.3 adds.
const EXTENSIONS_1_3: &[&str] = &[
    "SPV_EXT_demote_to_helper_invocation",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_subgroup_uniform_control_flow",
    "SPV_KHR_terminate_invocation",
];

/// The features that are both offered and of use here.
#[derive(Clone, Copy, Default)]
pub(crate) struct Features {
    version: u32,
    v10: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'static>,
    subgroups: vk::SubgroupFeatureFlags,
    float_controls: FloatControls,
}

/// The floating-point modes that the device has for at least one width.
#[derive(Clone, Copy, Default)]
struct FloatControls {
    denorm_preserve: vk::Bool32,
    denorm_flush: vk::Bool32,
    special_values: vk::Bool32,
    round_to_even: vk::Bool32,
    round_to_zero: vk::Bool32,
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
    }
    v13 as PhysicalDeviceVulkan13Features {
        synchronization2 maintenance4 shader_integer_dot_product shader_zero_initialize_workgroup_memory
        dynamic_rendering shader_demote_to_helper_invocation shader_terminate_invocation
    }
    robustness as PhysicalDeviceRobustness2FeaturesEXT {
        robust_buffer_access2
    }
}

fn camel_case(snake: &str) -> String {
    let mut words = snake.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
        .replace("CompressionBc", "CompressionBC")
}

impl Features {
    /// # Safety
    /// `device` is `instance`'s, and has `version`, which is at least 1.2, and the extension if that is said.
    pub(crate) unsafe fn query(
        instance: &ash::Instance,
        device: vk::PhysicalDevice,
        version: u32,
        has_robustness2: bool,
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
        if has_robustness2 {
            all = all.push_next(&mut robustness);
        }
        // SAFETY: the chain holds only structures of extensions and versions that the device has.
        unsafe { instance.get_physical_device_features2(device, &mut all) };
        let v10 = all.features;
        // Without its device scope, the memory model would outlaw ordinary atomics in every kernel.
        v12.vulkan_memory_model &= v12.vulkan_memory_model_device_scope;
        let (subgroups, float_controls) =
            (properties_11.subgroup_supported_operations, FloatControls::new(properties_12));
        Self { version, v10, v11, v12, v13, robustness, subgroups, float_controls }.narrowed()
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
        let mut info = info.enabled_features(&self.v10).push_next(&mut self.v11).push_next(&mut self.v12);
        if self.robustness.robust_buffer_access2 == vk::TRUE {
            info = info.push_next(&mut self.robustness);
        }
        if self.version >= vk::API_VERSION_1_3 { info.push_next(&mut self.v13) } else { info }
    }

    pub(crate) fn timeline_semaphores(&self) -> bool {
        self.v12.timeline_semaphore == vk::TRUE
    }

    pub(crate) fn synchronization2(&self) -> bool {
        self.v13.synchronization2 == vk::TRUE
    }

    /// Its one use is to let a buffer that two families share go to a foreign one. Elsewhere it would only keep the
    /// validation layer from reporting what Vulkan 1.2 forbids.
    pub(crate) fn drop_synchronization2(&mut self) {
        self.v13.synchronization2 = vk::FALSE;
    }

    pub(crate) fn buffer_addresses(&self) -> bool {
        self.v12.buffer_device_address == vk::TRUE
    }

    pub(crate) fn compressed_images(&self) -> bool {
        self.v10.texture_compression_bc == vk::TRUE
    }

    pub(crate) fn multi_draw_indirect(&self) -> bool {
        self.v10.multi_draw_indirect == vk::TRUE
    }

    pub(crate) fn indirect_first_instance(&self) -> bool {
        self.v10.draw_indirect_first_instance == vk::TRUE
    }

    /// Says what can be done with images, and lowers the limits whose features are off. `draws` is the queue's.
    pub(crate) fn describe_graphics(
        &self,
        draws: bool,
        AdapterInfo { features, limits, .. }: &mut AdapterInfo,
    ) {
        let (Self { v10, v12, v13, .. }, on) = (self, |feature: vk::Bool32| feature == vk::TRUE);
        (features.textures, features.indirect_dispatch) = (true, true);
        features.image_arrays =
            on(v10.shader_sampled_image_array_dynamic_indexing
                & v10.shader_storage_image_array_dynamic_indexing);
        features.nonuniform_image_arrays = features.image_arrays
            && on(v12.shader_sampled_image_array_non_uniform_indexing
                & v12.shader_storage_image_array_non_uniform_indexing);
        features.cube_arrays = on(v10.image_cube_array);
        // Only robust access bounds the vertices that indices name.
        features.rendering = draws && on(v13.dynamic_rendering & v10.robust_buffer_access);
        features.polygon_modes = features.rendering && on(v10.fill_mode_non_solid);
        features.independent_blend = features.rendering && on(v10.independent_blend);
        if !on(v10.sampler_anisotropy) {
            limits.max_anisotropy = 1;
        }
        if !on(v10.wide_lines) {
            limits.max_line_width = 1;
        }
    }

    /// Says which types and operations kernels can have.
    pub(crate) fn describe_kernels(&self, features: &mut rhi_core::Features) {
        use Capability as C;
        let all =
            |capabilities: &[Capability]| capabilities.iter().all(|&capability| self.allows(capability));
        features.float16 =
            all(&[C::Float16, C::StorageBuffer16BitAccess, C::UniformAndStorageBuffer16BitAccess]);
        features.float64 = all(&[C::Float64]);
        features.int64 = all(&[C::Int64]);
        features.int64_atomics = features.int64
            && self.v12.shader_buffer_int64_atomics & self.v12.shader_shared_int64_atomics == vk::TRUE;
        features.subgroups = all(&[
            C::GroupNonUniform,
            C::GroupNonUniformVote,
            C::GroupNonUniformArithmetic,
            C::GroupNonUniformBallot,
            C::GroupNonUniformShuffle,
            C::GroupNonUniformShuffleRelative,
        ]);
    }

    /// Refuses a module that needs something which is off.
    pub(crate) fn check(&self, needs: &Needs) -> Result<()> {
        let has_1_3 = self.version >= vk::API_VERSION_1_3;
        let ([major, minor], newest) = (needs.version, if has_1_3 { 6 } else { 5 });
        ensure!(
            major == 1 && minor <= newest,
            Unsupported,
            "it is SPIR-V {major}.{minor}, and the device takes 1.0 to 1.{newest}"
        );
        for &number in &needs.capabilities {
            let capability = Capability::from_u32(number)
                .ok_or_else(|| error!(Unsupported, "it needs the unknown capability {number}"))?;
            ensure!(
                self.allows(capability),
                Unsupported,
                "it needs the capability {capability:?}, which is off"
            );
        }
        for name in &needs.extensions {
            let known = EXTENSIONS_1_2.contains(&&**name) || has_1_3 && EXTENSIONS_1_3.contains(&&**name);
            ensure!(known, Unsupported, "it needs the extension {name}, which is off");
        }
        ensure!(
            !needs.local_size_id || self.v13.maintenance4 == vk::TRUE,
            Unsupported,
            "it uses LocalSizeId, which needs Vulkan 1.3"
        );
        let (stores, feature) = match needs.stores_in {
            None => return Ok(()),
            Some(ShaderStage::Vertex) => {
                (self.v10.vertex_pipeline_stores_and_atomics, "vertexPipelineStoresAndAtomics")
            }
            Some(_) => (self.v10.fragment_stores_and_atomics, "fragmentStoresAndAtomics"),
        };
        ensure!(stores == vk::TRUE, Unsupported, "it may write to a resource, which needs {feature}");
        Ok(())
    }

    fn allows(&self, capability: Capability) -> bool {
        use Capability as C;
        use vk::SubgroupFeatureFlags as Subgroup;
        let Self { v10, v11, v12, v13, float_controls, .. } = self;
        let subgroups = |operations| vk::Bool32::from(self.subgroups.contains(operations));
        let feature = match capability {
            C::Shader | C::Matrix | C::DeviceGroup | C::ShaderNonUniform => vk::TRUE,
            C::Sampled1D | C::Image1D | C::ImageQuery | C::StorageImageExtendedFormats => vk::TRUE,
            C::DerivativeControl => vk::TRUE,
            C::SampledCubeArray | C::ImageCubeArray => v10.image_cube_array,
            C::ImageGatherExtended => v10.shader_image_gather_extended,
            C::SampledImageArrayDynamicIndexing => v10.shader_sampled_image_array_dynamic_indexing,
            C::StorageImageArrayDynamicIndexing => v10.shader_storage_image_array_dynamic_indexing,
            C::SampledImageArrayNonUniformIndexing => v12.shader_sampled_image_array_non_uniform_indexing,
            C::StorageImageArrayNonUniformIndexing => v12.shader_storage_image_array_non_uniform_indexing,
            C::SampleRateShading | C::InterpolationFunction => v10.sample_rate_shading,
            C::ClipDistance => v10.shader_clip_distance,
            C::CullDistance => v10.shader_cull_distance,
            C::DrawParameters => v11.shader_draw_parameters,
            C::DemoteToHelperInvocation => v13.shader_demote_to_helper_invocation,
            C::Float64 => v10.shader_float64,
            C::Float16 => v12.shader_float16,
            C::Int64 => v10.shader_int64,
            C::Int16 => v10.shader_int16,
            C::Int8 => v12.shader_int8,
            C::Int64Atomics => v12.shader_buffer_int64_atomics | v12.shader_shared_int64_atomics,
            C::StorageBuffer16BitAccess => v11.storage_buffer16_bit_access,
            C::UniformAndStorageBuffer16BitAccess => v11.uniform_and_storage_buffer16_bit_access,
            C::StoragePushConstant16 => v11.storage_push_constant16,
            C::StorageBuffer8BitAccess => v12.storage_buffer8_bit_access,
            C::UniformAndStorageBuffer8BitAccess => v12.uniform_and_storage_buffer8_bit_access,
            C::StoragePushConstant8 => v12.storage_push_constant8,
            C::VariablePointers => v11.variable_pointers,
            C::VariablePointersStorageBuffer => v11.variable_pointers_storage_buffer,
            C::PhysicalStorageBufferAddresses => v12.buffer_device_address,
            C::VulkanMemoryModel | C::VulkanMemoryModelDeviceScope => v12.vulkan_memory_model,
            C::DotProduct
            | C::DotProductInputAll
            | C::DotProductInput4x8Bit
            | C::DotProductInput4x8BitPacked => v13.shader_integer_dot_product,
            C::GroupNonUniform => subgroups(Subgroup::BASIC),
            C::GroupNonUniformVote => subgroups(Subgroup::VOTE),
            C::GroupNonUniformArithmetic => subgroups(Subgroup::ARITHMETIC),
            C::GroupNonUniformBallot => subgroups(Subgroup::BALLOT),
            C::GroupNonUniformShuffle => subgroups(Subgroup::SHUFFLE),
            C::GroupNonUniformShuffleRelative => subgroups(Subgroup::SHUFFLE_RELATIVE),
            C::GroupNonUniformClustered => subgroups(Subgroup::CLUSTERED),
            C::GroupNonUniformQuad => subgroups(Subgroup::QUAD),
            C::DenormPreserve => float_controls.denorm_preserve,
            C::DenormFlushToZero => float_controls.denorm_flush,
            C::SignedZeroInfNanPreserve => float_controls.special_values,
            C::RoundingModeRTE => float_controls.round_to_even,
            C::RoundingModeRTZ => float_controls.round_to_zero,
            _ => vk::FALSE,
        };
        feature == vk::TRUE
    }
}

impl FloatControls {
    fn new(has: &vk::PhysicalDeviceVulkan12Properties<'_>) -> Self {
        Self {
            denorm_preserve: has.shader_denorm_preserve_float16
                | has.shader_denorm_preserve_float32
                | has.shader_denorm_preserve_float64,
            denorm_flush: has.shader_denorm_flush_to_zero_float16
                | has.shader_denorm_flush_to_zero_float32
                | has.shader_denorm_flush_to_zero_float64,
            special_values: has.shader_signed_zero_inf_nan_preserve_float16
                | has.shader_signed_zero_inf_nan_preserve_float32
                | has.shader_signed_zero_inf_nan_preserve_float64,
            round_to_even: has.shader_rounding_mode_rte_float16
                | has.shader_rounding_mode_rte_float32
                | has.shader_rounding_mode_rte_float64,
            round_to_zero: has.shader_rounding_mode_rtz_float16
                | has.shader_rounding_mode_rtz_float32
                | has.shader_rounding_mode_rtz_float64,
        }
    }
}

#[cfg(test)]
mod tests {
    use rhi_core::ErrorKind;

    use super::*;

    #[test]
    fn features_go_by_their_names_in_the_specification() {
        let mut features = Features::default();
        features.switches().for_each(|(_, on)| *on = vk::TRUE);
        let kept = ["shaderFloat64", "storageBuffer16BitAccess", REQUIRED, "maintenance4"];
        features.keep_only(
            &[&kept[..], &["geometryShader"]].concat().into_iter().map(String::from).collect::<Vec<_>>(),
        );
        assert_eq!(features.names().collect::<Vec<_>>(), kept);
        assert!(features.timeline_semaphores() && !features.buffer_addresses());
    }

    #[test]
    fn a_module_is_refused_by_what_it_needs_until_that_is_on() {
        let old = Features { version: vk::API_VERSION_1_2, ..Features::default() };
        let mut new = Features { version: vk::API_VERSION_1_3, ..old };
        (new.v10.shader_float64, new.v13.maintenance4) = (vk::TRUE, vk::TRUE);
        new.v10.fragment_stores_and_atomics = vk::TRUE;
        let plain =
            || Needs { version: [1, 5], capabilities: vec![Capability::Shader as u32], ..Needs::default() };
        assert_eq!(old.check(&plain()), Ok(()));
        for (needs, named) in [
            (Needs { version: [1, 6], ..plain() }, "SPIR-V 1.6"),
            (Needs { capabilities: vec![Capability::Float64 as u32], ..plain() }, "Float64"),
            (Needs { extensions: vec!["SPV_KHR_non_semantic_info".into()], ..plain() }, "non_semantic_info"),
            (Needs { local_size_id: true, ..plain() }, "LocalSizeId"),
            (Needs { stores_in: Some(ShaderStage::Fragment), ..plain() }, "fragmentStoresAndAtomics"),
        ] {
            let error = old.check(&needs).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains(named), "{error}");
            assert_eq!(new.check(&needs), Ok(()));
        }
    }
}
