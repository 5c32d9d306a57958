//! SPIR-V for Vulkan, which naga writes.

mod harden;
mod unlayout;
mod zero;

use naga::Span;
use naga::back::spv::{
    self, BindingInfo, Capability, Options, WriterFlags, ZeroInitializeWorkgroupMemoryMode,
};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use rhi_core::backend::ENTRY;

use crate::fault::{Fault, Result, fault};
use crate::front::{Shader, validator};
use crate::rewrite::rewrite;

/// Only what a kernel's own types and functions call for. naga would use `Int8` and `DotProduct` unasked.
const CAPABILITIES: &[Capability] = &[
    Capability::Shader,
    Capability::Float16,
    Capability::Float64,
    Capability::Int64,
    Capability::Int64Atomics,
    Capability::StorageBuffer16BitAccess,
    Capability::UniformAndStorageBuffer16BitAccess,
    Capability::GroupNonUniform,
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformQuad,
    Capability::GroupNonUniformShuffle,
    Capability::GroupNonUniformShuffleRelative,
    Capability::GroupNonUniformVote,
];

pub(crate) fn emit(shader: Shader) -> Result<Vec<u8>> {
    let bindings =
        shader.buffers().into_iter().filter_map(|buffer| shader.module.global_variables[buffer].binding);
    let clamp = BoundsCheckPolicy::Restrict;
    let options = Options {
        // The first with `OpCopyLogical`, and the last to allow offsets in the types of local variables.
        lang_version: (1, 4),
        flags: WriterFlags::empty(),
        fake_missing_bindings: false,
        binding_map: bindings
            .zip(0..)
            .map(|(declared, binding)| (declared, BindingInfo { binding, ..BindingInfo::default() }))
            .collect(),
        capabilities: Some(CAPABILITIES.iter().copied().collect()),
        bounds_check_policies: BoundsCheckPolicies {
            index: clamp,
            buffer: clamp,
            image_load: clamp,
            binding_array: clamp,
        },
        zero_initialize_workgroup_memory: ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: true,
        emit_int_div_checks: true,
        use_storage_input_output_16: false,
        ..Options::default()
    };
    let Shader { mut module, info } = shader;
    let functions = module.functions.iter_mut().map(|(handle, function)| (function, &info[handle]));
    for (function, info) in functions.chain([(&mut module.entry_points[0].function, info.get_entry_point(0))])
    {
        rewrite(function, |arena, expression, first, span| {
            harden::harden(arena, expression, info[first?].ty.inner_with(&module.types), span)
        });
    }
    zero::clear_workgroup_memory(&mut module);
    module.entry_points[0].name = ENTRY.into();

    let info = validator().validate_resolved_overrides(&module).map_err(|error| Fault::from(&*error))?;
    // With no entry point named, naga keeps the buffers that are declared and not used.
    let words = spv::write_vec(&module, &info, &options, None).map_err(|error| {
        fault!(Unsupported, Span::UNDEFINED, "the kernel cannot be written as SPIR-V: {error}")
    })?;
    Ok(unlayout::unlayout(&words).into_iter().flat_map(u32::to_le_bytes).collect())
}
