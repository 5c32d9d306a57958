//! The SPIR-V that a device's features permit.

use ash::vk;
use rhi_core::{AdapterInfo, Result, ensure, error};
use spirv::Capability;

use super::{Features, Subset};
use crate::reflect::{ModuleRequirements, execution_model};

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

/// The floating-point modes that the device has for at least one width.
#[derive(Clone, Copy, Default)]
pub(super) struct FloatControls {
    denorm_preserve: vk::Bool32,
    denorm_flush: vk::Bool32,
    special_values: vk::Bool32,
    round_to_even: vk::Bool32,
    round_to_zero: vk::Bool32,
}

impl Features {
    /// Says which types and operations kernels can have.
    pub(crate) fn describe_kernels(&self, AdapterInfo { features, limits, .. }: &mut AdapterInfo) {
        use Capability as C;
        let all =
            |capabilities: &[Capability]| capabilities.iter().all(|&capability| self.allows(capability));
        features.float16 =
            all(&[C::Float16, C::StorageBuffer16BitAccess, C::UniformAndStorageBuffer16BitAccess]);
        features.float64 = all(&[C::Float64]);
        features.int64 = all(&[C::Int64]);
        features.int64_atomics = features.int64
            && self.v12.shader_buffer_int64_atomics & self.v12.shader_shared_int64_atomics == vk::TRUE;
        features.float32_atomics = all(&[C::AtomicFloat32AddEXT]);
        [limits.min_subgroup_size, limits.max_subgroup_size] = [self.subgroup_size; 2];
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
    pub(crate) fn check(&self, needs: &ModuleRequirements) -> Result<()> {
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
            let known = EXTENSIONS_1_2.contains(&&**name)
                || self.has_float_atomics() && name == "SPV_EXT_shader_atomic_float_add"
                || has_1_3 && EXTENSIONS_1_3.contains(&&**name);
            ensure!(known, Unsupported, "it needs the extension {name}, which is off");
        }
        ensure!(
            !needs.local_size_id || self.v13.maintenance4 == vk::TRUE,
            Unsupported,
            "it uses LocalSizeId, which needs Vulkan 1.3"
        );
        match needs.stores_in.and_then(|stage| self.missing_for_stores(execution_model(stage))) {
            Some(feature) => Err(error!(Unsupported, "it may write to a resource, which needs {feature}")),
            None => Ok(()),
        }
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
            C::InterpolationFunction if self.lacked(Subset::InterpolationFunctions).is_some() => vk::FALSE,
            C::SampleRateShading | C::InterpolationFunction => v10.sample_rate_shading,
            C::RuntimeDescriptorArray => v12.runtime_descriptor_array,
            C::StorageImageWriteWithoutFormat => v10.shader_storage_image_write_without_format,
            // A fragment shader needs it for the primitive's index.
            C::Geometry => v10.geometry_shader,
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
            C::AtomicFloat32AddEXT => {
                let has = &self.atomic_float;
                has.shader_buffer_float32_atomics
                    & has.shader_buffer_float32_atomic_add
                    & has.shader_shared_float32_atomics
                    & has.shader_shared_float32_atomic_add
            }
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
    pub(super) fn new(has: &vk::PhysicalDeviceVulkan12Properties<'_>) -> Self {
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
    use rhi_core::{ErrorKind, ShaderStage};

    use super::*;

    #[test]
    fn a_module_is_refused_by_what_it_needs_until_that_is_on() {
        let old = Features { version: vk::API_VERSION_1_2, ..Features::default() };
        let mut new = Features { version: vk::API_VERSION_1_3, ..old };
        (new.v10.shader_float64, new.v13.maintenance4) = (vk::TRUE, vk::TRUE);
        new.v10.fragment_stores_and_atomics = vk::TRUE;
        let plain = || ModuleRequirements {
            version: [1, 5],
            capabilities: vec![Capability::Shader as u32],
            ..ModuleRequirements::default()
        };
        assert_eq!(old.check(&plain()), Ok(()));
        for (needs, named) in [
            (ModuleRequirements { version: [1, 6], ..plain() }, "SPIR-V 1.6"),
            (ModuleRequirements { capabilities: vec![Capability::Float64 as u32], ..plain() }, "Float64"),
            (
                ModuleRequirements { extensions: vec!["SPV_KHR_non_semantic_info".into()], ..plain() },
                "non_semantic_info",
            ),
            (ModuleRequirements { local_size_id: true, ..plain() }, "LocalSizeId"),
            (
                ModuleRequirements { stores_in: Some(ShaderStage::Fragment), ..plain() },
                "fragmentStoresAndAtomics",
            ),
        ] {
            let error = old.check(&needs).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains(named), "{error}");
            assert_eq!(new.check(&needs), Ok(()));
        }
    }
}
