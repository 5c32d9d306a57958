//! From WGSL to the language of a compiler, with every check on the way.

use std::thread;

use naga::{ShaderStage, Span};
use rhi_core::backend::{Compiler, Language};
use rhi_core::{AdapterInfo, Device, ensure, error};

use crate::fault::{Fault, Result, require};
use crate::front::{Shader, Source, Wanted, check_support};
use crate::ir::{Program, Space};
use crate::layout::layout;
use crate::lower::{Lowered, lower};
use crate::pass::{loops, uniformity};
use crate::{CompileDesc, Compiled, EntryLayout, c, limits, spirv};

/// What a translation is for.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) language: Language,
    /// As [`Compiler::simd_lanes`].
    pub(crate) lanes: u32,
}

impl Target {
    pub(crate) fn of(compiler: &dyn Compiler) -> Self {
        Self { language: compiler.language(), lanes: compiler.simd_lanes() }
    }
}

impl From<Language> for Target {
    /// With no compiler to ask, the host is taken to have AVX2's width. The C is right on any processor.
    fn from(language: Language) -> Self {
        Self { language, lanes: 8 }
    }
}

/// With no device, the kernel may use all that the language can express.
pub(crate) fn translate(
    desc: &CompileDesc<'_>,
    wanted: Wanted,
    target: Target,
    device: Option<&Device>,
) -> rhi_core::Result<Compiled> {
    let (file, size, limit) = (desc.label.unwrap_or("wgsl"), desc.wgsl.len(), limits::SOURCE);
    ensure!(size <= limit, Kernel, "{file}: {size} bytes of source exceed the limit ({limit})");
    let text =
        desc.wgsl.strip_prefix('\u{feff}').unwrap_or(desc.wgsl).replace("\r\n", "\n").replace('\r', "\n");

    // The caller's stack may be of any size. Only the pages that are touched of this one take memory.
    let worker = thread::Builder::new().name("rhi-wgsl".into()).stack_size(limits::STACK);
    let work = || {
        let mut source = Source::new(text.clone());
        run(&mut source, desc, wanted, target, device).map_err(|fault| source.locate(fault))
    };
    let outcome = thread::scope(|scope| worker.spawn_scoped(scope, work).map(|worker| worker.join()));
    match outcome.map_err(|cause| error!(OutOfMemory, "{file}: cannot start a thread: {cause}"))? {
        Ok(result) => result.map_err(|fault| fault.render(file, &text)),
        Err(panic) => {
            let cause =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(error!(
                Kernel,
                "{file}: the translator failed on this source: {}",
                cause.unwrap_or("(no message)")
            ))
        }
    }
}

fn run(
    source: &mut Source,
    desc: &CompileDesc<'_>,
    wanted: Wanted,
    Target { language, lanes }: Target,
    device: Option<&Device>,
) -> Result<Compiled> {
    let shader = Shader::new(source, desc, wanted)?;
    let label = desc.label.unwrap_or(&shader.entry().name).to_owned();
    let (info, target) = match device {
        Some(device) => (device.info().clone(), device.selector()),
        None => (any_device(language), "this target"),
    };
    let is_kernel = shader.entry().stage == ShaderStage::Compute;
    check_support(&shader, &info.features, target)?;
    let Lowered { program, subgroups, image_indices, derivatives, has_helpers } = lower(&shader)?;
    if let Some(span) = subgroups {
        require!(language == Language::Spirv, Unsupported, span, "subgroup operations run only on Vulkan");
        require!(is_kernel, Unsupported, span, "subgroup operations run only in kernels");
        require!(
            info.features.subgroups,
            Unsupported,
            span,
            "this needs the feature subgroups, which {target} lacks"
        );
    }
    let uniformity = uniformity::analyse(&program, &derivatives)?;
    let divergent = image_indices.into_iter().find(|&(index, _)| uniformity.varies[index]);
    if let Some((_, span)) = divergent {
        require!(
            info.features.nonuniform_image_arrays,
            Unsupported,
            span,
            "this index may differ between invocations, which needs the feature nonuniform_image_arrays, and \
             {target} lacks it"
        );
    }

    let layout = layout(&shader, &program)?;
    if let EntryLayout::Kernel(layout) = &layout {
        if let Some(device) = device {
            rhi_core::backend::check_kernel(device, layout)
                .map_err(|error| Fault::new(error.kind(), error))?;
        }
        check_workgroup(&program, &info)?;
    }
    let code = match language {
        Language::Spirv => {
            spirv::emit(shader, divergent.is_some(), has_helpers, &loops::EndingLoops::of(&program))?
        }
        _ => c::emit(program, &uniformity, language, lanes)?.into_bytes(),
    };
    Ok(Compiled { code, label, layout })
}

fn any_device(language: Language) -> AdapterInfo {
    let mut info = AdapterInfo::default();
    let features = &mut info.features;
    (features.float16, features.float64, features.subgroups) = (true, true, true);
    (features.int64, features.int64_atomics) = (true, true);
    (features.image_arrays, features.nonuniform_image_arrays) = (true, true);
    (features.textures, features.cube_arrays) = (language == Language::Spirv, true);
    info.limits.max_workgroup_invocations = limits::INVOCATIONS;
    info.limits.max_workgroup_memory = limits::WORKGROUP_MEMORY;
    info
}

fn check_workgroup(program: &Program, AdapterInfo { limits, .. }: &AdapterInfo) -> Result<()> {
    let (size, limit) = (program.workgroup_size, limits.max_workgroup_invocations);
    require!(
        size.into_iter().map(u128::from).product::<u128>() <= limit.into(),
        InvalidUsage,
        Span::UNDEFINED,
        "the workgroup size {size:?} exceeds the limit max_workgroup_invocations ({limit})"
    );
    let shared = program.memories.iter().filter(|memory| memory.space == Space::Workgroup);
    let (bytes, limit) = (
        shared.map(|memory| u64::from(memory.size).next_multiple_of(16)).sum::<u64>(),
        limits.max_workgroup_memory,
    );
    require!(
        bytes <= limit.into(),
        InvalidUsage,
        Span::UNDEFINED,
        "{bytes} bytes of workgroup memory exceed the limit max_workgroup_memory ({limit})"
    );
    Ok(())
}
