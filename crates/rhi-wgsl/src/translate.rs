//! From WGSL to the language of a compiler, with every check on the way.

use std::thread;

use naga::{ShaderStage, Span};
use rhi_core::backend::Language;
use rhi_core::{Access, AdapterInfo, BindingLayout, Device, KernelLayout, ensure, error};

use crate::fault::{Fault, Result, require};
use crate::front::{Shader, check_support};
use crate::ir::{Program, Space};
use crate::lower::{Lowered, lower};
use crate::{CompileDesc, Compiled, c, limits, spirv, uniformity};

/// With no device, the kernel may use all that the language can express.
pub(crate) fn translate(
    desc: &CompileDesc<'_>,
    language: Language,
    device: Option<&Device>,
) -> rhi_core::Result<Compiled> {
    let (file, size, limit) = (desc.label.unwrap_or("wgsl"), desc.wgsl.len(), limits::SOURCE);
    ensure!(size <= limit, Kernel, "{file}: {size} bytes of source exceed the limit ({limit})");
    let text =
        desc.wgsl.strip_prefix('\u{feff}').unwrap_or(desc.wgsl).replace("\r\n", "\n").replace('\r', "\n");

    // The caller's stack may be of any size. Only the pages that are touched of this one take memory.
    let worker = thread::Builder::new().name("rhi-wgsl".into()).stack_size(limits::STACK);
    let outcome = thread::scope(|scope| {
        worker.spawn_scoped(scope, || run(&text, desc, language, device)).map(|worker| worker.join())
    });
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

fn run(text: &str, desc: &CompileDesc<'_>, language: Language, device: Option<&Device>) -> Result<Compiled> {
    let shader = Shader::new(text, desc, ShaderStage::Compute)?;
    let label = desc.label.unwrap_or(&shader.entry().name).to_owned();
    let (info, target) = match device {
        Some(device) => (device.info().clone(), device.selector()),
        None => (any_device(), "this target"),
    };
    check_support(&shader, &info.features, target)?;
    let Lowered { program, subgroups } = lower(&shader)?;
    if let Some(span) = subgroups {
        require!(language == Language::Spirv, Unsupported, span, "subgroup operations run only on Vulkan");
        require!(
            info.features.subgroups,
            Unsupported,
            span,
            "this needs the feature subgroups, which {target} lacks"
        );
    }
    let uniformity = uniformity::analyse(&program)?;

    let layout = layout(&program);
    if let Some(device) = device {
        layout.check(device).map_err(|error| Fault::new(error.kind(), error))?;
    }
    check_workgroup(&program, &info)?;
    let code = match language {
        Language::Spirv => spirv::emit(shader)?,
        _ => c::emit(program, &uniformity, language)?.into_bytes(),
    };
    Ok(Compiled { code, label, layout })
}

fn any_device() -> AdapterInfo {
    let mut info = AdapterInfo::default();
    let features = &mut info.features;
    (features.float16, features.float64, features.subgroups) = (true, true, true);
    (features.int64, features.int64_atomics) = (true, true);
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

/// The clamps rely on these sizes: a runtime array has at least one element, and no more than a `u32` counts.
fn layout(program: &Program) -> KernelLayout {
    let mut layout = KernelLayout::new(Vec::new(), 0, program.workgroup_size);
    for memory in &program.memories {
        match memory.space {
            Space::Buffer { writable, alignment, runtime } => {
                let mut binding = BindingLayout::new(if writable { Access::ReadWrite } else { Access::Read });
                (binding.min_size, binding.alignment) = (memory.size.into(), alignment.into());
                if let Some((offset, stride)) = runtime {
                    binding.max_size = u64::from(offset) + u64::from(stride) * u64::from(u32::MAX);
                }
                layout.bindings.push(binding);
            }
            Space::Constants => layout.constants_size = memory.size,
            _ => {}
        }
    }
    layout
}
