//! From WGSL to the language of a compiler, with every check on the way.

use std::thread;

use rhi_core::backend::{Compiler, Extras, Language};
use rhi_core::{AdapterInfo, Device, ensure, error};

use crate::entry::{Entry, Wanted};
use crate::fault::{Fault, Result, Span, require};
use crate::lower::{Lowered, Support, lower};
use crate::pass::uniformity;
use crate::tree::Stage;
use crate::{CompileDesc, Compiled, EntryLayout, c, check, layout, limits, report, spirv, syntax};

/// What a translation is for.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) language: Language,
    /// As [`Compiler::simd_lanes`].
    pub(crate) lanes: u32,
    /// The kernel is the variant for [indirect dispatch](Extras::grid).
    pub(crate) reads_grid: bool,
}

impl Target {
    /// Whether a kernel has a variant that reads its own grid.
    pub(crate) fn can_read_grid(self) -> bool {
        matches!(self.language, Language::CudaC | Language::AmdgcnC)
    }

    pub(crate) fn of(compiler: &dyn Compiler) -> Self {
        Self { language: compiler.language(), lanes: compiler.simd_lanes(), reads_grid: false }
    }
}

impl From<Language> for Target {
    /// With no compiler to ask, the host is taken to have AVX2's width, and its C is right on any processor. An AMD GPU is
    /// taken to have wavefronts of 64.
    fn from(language: Language) -> Self {
        let lanes = match language {
            Language::CudaC => 32,
            Language::AmdgcnC => 64,
            _ => 8,
        };
        Self { language, lanes, reads_grid: false }
    }
}

/// With no device, the kernel may use all that the language can express.
pub(crate) fn translate(
    desc: &CompileDesc<'_>,
    wanted: Wanted,
    target: Target,
    device: Option<&Device>,
) -> rhi_core::Result<Compiled> {
    with_text(desc, |text| run(text, desc, wanted, target, device))
}

/// The kernel that `desc` names, or else all of the module's, in the order of the source. There is at least one.
pub(crate) fn kernel_names(desc: &CompileDesc<'_>) -> rhi_core::Result<Vec<String>> {
    with_text(desc, |text| {
        let module = check::check(&syntax::parse(text)?)?;
        let is_wanted = |name: &str| desc.entry.as_ref().is_none_or(|wanted| wanted == name);
        let mut kernels = Vec::from_iter(
            module.functions.iter().filter(|it| it.stage == Some(Stage::Compute) && is_wanted(&it.name)),
        );
        kernels.sort_by_key(|kernel| kernel.span.start);
        if kernels.is_empty() {
            Entry::new(&module, desc, Wanted::Kernel)?;
        }
        Ok(kernels.into_iter().map(|kernel| kernel.name.clone()).collect())
    })
}

/// Runs a part of the translator on the source, and shows a fault with its lines.
fn with_text<T: Send>(
    desc: &CompileDesc<'_>,
    work: impl FnOnce(&str) -> Result<T> + Send,
) -> rhi_core::Result<T> {
    let (file, size, limit) = (desc.label.as_deref().unwrap_or("wgsl"), desc.wgsl.len(), limits::SOURCE);
    ensure!(size <= limit, Kernel, "{file}: {size} bytes of source exceed the limit ({limit})");
    let text =
        desc.wgsl.strip_prefix('\u{feff}').unwrap_or(&desc.wgsl).replace("\r\n", "\n").replace('\r', "\n");

    // The caller's stack may be of any size. Only the pages that are touched of this one take memory.
    let worker = thread::Builder::new().name("rhi-wgsl".into()).stack_size(limits::STACK);
    let work = || work(&text);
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
    text: &str,
    desc: &CompileDesc<'_>,
    wanted: Wanted,
    target @ Target { language, lanes, reads_grid }: Target,
    device: Option<&Device>,
) -> Result<Compiled> {
    let module = check::check(&syntax::parse(text)?)?;
    let entry = Entry::new(&module, desc, wanted)?;
    let info = device.map_or_else(|| any_device(language), |device| device.info().clone());
    let support = Support {
        language,
        lanes,
        info: &info,
        name: device.map_or("this target", Device::selector),
        needs: Default::default(),
    };
    check_workgroup_size(entry.workgroup_size()?, &info)?;

    let lowered = lower(&entry, &support)?;
    let layout = layout::layout(&entry, &lowered);
    let Lowered { program, sites, handle_indices, derivatives, .. } = lowered;
    let uniformity = uniformity::analyse(&program, &derivatives)?;
    if let Some((_, span)) = handle_indices.into_iter().find(|&(index, _)| uniformity.varies[index]) {
        support.check_divergent_index(span)?;
    }
    if let (EntryLayout::Kernel(layout), Some(device)) = (&layout, device) {
        rhi_core::backend::check_kernel(device, layout).map_err(|error| Fault::new(error.kind(), error))?;
    }
    let code = match language {
        Language::Spirv => spirv::emit(program, &uniformity, entry.stage)?,
        _ => c::emit(program, &uniformity, target)?.into_bytes(),
    };
    let mut extras = Extras::default();
    extras.report = sites.map(|sites| {
        report::reader(sites, desc.label.as_deref().unwrap_or("wgsl"), text.into(), desc.output.clone())
    });
    extras.grid = reads_grid;
    Ok(Compiled {
        code,
        label: desc.label.as_deref().unwrap_or(&entry.function.name).into(),
        layout,
        extras,
        needs: support.needs.take(),
    })
}

fn any_device(language: Language) -> AdapterInfo {
    let mut info = AdapterInfo::default();
    let features = &mut info.features;
    (features.float16, features.float64, features.subgroups) = (true, true, true);
    (features.int64, features.int64_atomics) = (true, true);
    if language == Language::Spirv {
        (features.image_tables, features.clip_distances, features.draw_index) = (true, true, true);
        (features.primitive_index, features.dual_source_blending) = (true, true);
    }
    info.offer_pitched_textures();
    info.limits.max_workgroup_size = [limits::INVOCATIONS; 3];
    info.limits.max_workgroup_invocations = limits::INVOCATIONS;
    info.limits.max_workgroup_memory = limits::WORKGROUP_MEMORY;
    info
}

fn check_workgroup_size(size: [u32; 3], AdapterInfo { limits, .. }: &AdapterInfo) -> Result<()> {
    let (axes, invocations) = (limits.max_workgroup_size, limits.max_workgroup_invocations);
    require!(
        size.into_iter().zip(axes).all(|(size, most)| size <= most),
        InvalidUsage,
        Span::UNDEFINED,
        "the workgroup size {size:?} exceeds the limit max_workgroup_size ({axes:?})"
    );
    require!(
        size.into_iter().map(u128::from).product::<u128>() <= invocations.into(),
        InvalidUsage,
        Span::UNDEFINED,
        "the workgroup size {size:?} exceeds the limit max_workgroup_invocations ({invocations})"
    );
    Ok(())
}
