//! SPIR-V for Vulkan, which naga writes.

mod discard;
mod handles;
mod harden;
mod loops;
mod nulls;
mod sample_mask;
mod stores;
mod sums;
mod tables;
mod texels;
mod unlayout;
mod words;
mod zero;

use naga::back::spv::{
    self, BindingInfo, Capability, Options, WriterFlags, ZeroInitializeWorkgroupMemoryMode,
};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::{Span, TypeInner};
use rhi_core::backend::ENTRY;

#[cfg(test)]
pub(crate) use self::words::instructions;
use crate::fault::{Fault, Result, fault};
use crate::front::{Shader, validator};
use crate::pass::loops::EndingLoops;
use crate::rewrite::{Expr, edit_functions, rewrite};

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
    Capability::DerivativeControl,
    Capability::SampleRateShading,
    Capability::Image1D,
    Capability::ImageQuery,
    Capability::Sampled1D,
    Capability::SampledCubeArray,
    Capability::ShaderNonUniform,
    Capability::StorageImageExtendedFormats,
];

/// `divergent` says whether invocations may choose different elements of an array of textures or samplers.
/// `has_helpers` says whether a derivative may be taken after a `discard`.
pub(crate) fn emit(
    shader: Shader,
    divergent: bool,
    has_helpers: bool,
    ending: &EndingLoops,
) -> Result<Vec<u8>> {
    let places = shader.resources().into_iter().filter_map(|it| shader.module.global_variables[it].binding);
    let is_flat = shader.is_flat();
    let binding_map = places.zip(0..).map(|(place, index)| {
        let (descriptor_set, binding) = if is_flat { (0, index) } else { (place.group, place.binding) };
        (place, BindingInfo { descriptor_set, binding, ..BindingInfo::default() })
    });
    let clamp = BoundsCheckPolicy::Restrict;
    let options = Options {
        // The first with `OpCopyLogical`, and the last to allow offsets in the types of local variables.
        lang_version: (1, 4),
        // Vulkan's y points down, and it leaves open a point's size and a depth outside 0 to 1.
        flags: WriterFlags::ADJUST_COORDINATE_SPACE
            | WriterFlags::FORCE_POINT_SIZE
            | WriterFlags::CLAMP_FRAG_DEPTH,
        fake_missing_bindings: false,
        binding_map: binding_map.collect(),
        capabilities: Some(CAPABILITIES.iter().copied().collect()),
        bounds_check_policies: BoundsCheckPolicies {
            index: clamp,
            buffer: clamp,
            // `texels` does that.
            image_load: BoundsCheckPolicy::Unchecked,
            binding_array: clamp,
        },
        zero_initialize_workgroup_memory: ZeroInitializeWorkgroupMemoryMode::None,
        // `loops` does that.
        force_loop_bounding: false,
        emit_int_div_checks: true,
        use_storage_input_output_16: false,
        ..Options::default()
    };
    let Shader { mut module, info, .. } = shader;
    let functions = module.functions.iter_mut().map(|(handle, function)| (function, &info[handle]));
    for (function, info) in functions.chain([(&mut module.entry_points[0].function, info.get_entry_point(0))])
    {
        let (ty, known) = (|of: Expr| info[of].ty.inner_with(&module.types), function.expressions.len());
        function.named_expressions.clear();
        texels::guard_stores(function, |coordinate| matches!(ty(coordinate), TypeInner::Scalar(_)));
        rewrite(function, |arena, expression, first, span| {
            let first = first.filter(|first| first.index() < known)?;
            texels::clamp(arena, expression, ty(first), span)
                .or_else(|| harden::harden(arena, expression, ty(first), span))
        });
    }
    tables::give_variables(&mut module);
    edit_functions(&mut module, |module, function| {
        loops::guard(module, function, ending);
        stores::hold_results(function);
        stores::guard(module, function);
    });
    if has_helpers {
        discard::defer(&mut module);
    }
    zero::clear_workgroup_memory(&mut module);
    module.entry_points[0].name = ENTRY.into();

    let info = validator().validate_resolved_overrides(&module).map_err(|error| Fault::from(&*error))?;
    // With no entry point named, naga keeps the buffers that are declared and not used.
    let words = spv::write_vec(&module, &info, &options, None)
        .map_err(|error| fault!(Unsupported, Span::UNDEFINED, "this cannot be written as SPIR-V: {error}"))?;
    let words = sample_mask::wrap(&handles::mend(&unlayout::unlayout(&words), divergent));
    Ok(sums::keep_order(&nulls::spell_out(&words)).into_iter().flat_map(u32::to_le_bytes).collect())
}
