//! Bundles: a module's kernels, built ahead of time for several targets.

mod file;
mod index;

use rhi_core::backend::{self, Extras, IndirectVariant};
use rhi_core::{Device, Error, ErrorKind, Kernel, Registry, Result, ensure, error};

use self::file::File;
use self::index::{Code, Entry, Index, Layout};
use crate::entry::Wanted;
use crate::lower::has_feature;
use crate::translate::{Target, kernel_names, translate};
use crate::{CompileDesc, EntryLayout, build, named_compiler};

/// A module's kernels with their layouts, built for several targets. It loads with no compiler, cache or writable folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bundle {
    /// The file. Every later release loads it.
    pub bytes: Vec<u8>,
    /// The names of its entry points.
    pub entries: Vec<String>,
    /// What they have been built for.
    pub targets: Vec<String>,
    /// The targets that were left out for want of a compiler, each with the reason.
    pub skipped: Vec<(String, Error)>,
}

impl Bundle {
    /// Checks a file, and tells what it holds.
    ///
    /// # Errors
    /// `Kernel` if it is no bundle or is damaged, and `Unsupported` if a later release made it.
    pub fn read(bytes: Vec<u8>) -> Result<Self> {
        let Index { entries, .. } = File::read(&bytes)?.index;
        let targets =
            entries.iter().take(1).flat_map(|entry| &entry.code).map(|code| code.target.clone()).collect();
        Ok(Self {
            entries: entries.into_iter().map(|entry| entry.name).collect(),
            targets,
            skipped: Vec::new(),
            bytes,
        })
    }
}

/// Builds every kernel of a module, or the one that `desc` names. Each of `targets` is one that [`compile_for`](crate::compile_for)
/// builds machine code, PTX or SPIR-V for, or else a backend's name, which stands for its usual targets. With none, the bundle has
/// the usual targets of every backend whose compiler is there.
pub fn bundle(registry: &Registry, desc: &CompileDesc<'_>, targets: &[&str]) -> Result<Bundle> {
    ensure!(
        !desc.is_checked,
        InvalidUsage,
        "a checked kernel is compiled for a device, and cannot be in a bundle"
    );
    let (mut entries, mut blobs, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for name in kernel_names(desc)? {
        let compiled =
            translate(&desc.clone().entry(&name), Wanted::Kernel, backend::Language::Spirv.into(), None)?;
        let EntryLayout::Kernel(layout) = &compiled.layout else { unreachable!("a kernel was asked for") };
        let needs = compiled.needs.into_iter().map(String::from).collect();
        entries.push(Entry { name, needs, layout: Layout::of(layout), code: Vec::new() });
    }
    for (target, is_usual) in expand(registry, targets) {
        let built =
            entries.iter().map(|entry| build_entry(registry, &desc.clone().entry(&entry.name), &target));
        match built.collect::<Result<Vec<_>>>() {
            Ok(all) => {
                for (entry, (direct, indirect)) in entries.iter_mut().zip(all) {
                    let [direct, indirect] =
                        [Some(direct), indirect].map(|code| Some(file::append(&mut blobs, &code?)));
                    entry.code.extend(direct.map(|direct| Code { target: target.clone(), direct, indirect }));
                }
            }
            // A compiler may be too old for one of a backend's usual targets.
            Err(error) if is_usual && error.kind() == ErrorKind::Unsupported => skipped.push((target, error)),
            Err(error) if targets.is_empty() && error.kind() == ErrorKind::Unavailable => {
                skipped.push((target, error))
            }
            Err(error) => return Err(error.context(format_args!("build for {target}"))),
        }
    }
    if let (true, Some((_, error))) = (entries[0].code.is_empty(), skipped.first()) {
        return Err(error.clone());
    }
    Ok(Bundle { skipped, ..Bundle::read(file::write(&Index { entries }, &blobs))? })
}

/// Each target once, with whether it is there as one of a backend's usual ones.
fn expand(registry: &Registry, names: &[&str]) -> Vec<(String, bool)> {
    let usual = |backend: Option<&str>| {
        backend::usual_targets(registry, backend).into_iter().map(|target| (target, true))
    };
    let mut all = Vec::from_iter(usual(None).filter(|_| names.is_empty()));
    for name in names.iter().map(|name| name.trim().to_ascii_lowercase()) {
        let mut found = Vec::from_iter(usual(Some(&name)));
        found.extend(found.is_empty().then_some((name, false)));
        found.retain(|(target, _)| all.iter().all(|(known, _)| known != target));
        all.extend(found);
    }
    all
}

/// A kernel's code, and that of its variant for indirect dispatch.
fn build_entry(
    registry: &Registry,
    desc: &CompileDesc<'_>,
    target: &str,
) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
    if target == "spirv" {
        return Ok((crate::compile_for(registry, target, desc)?.code, None));
    }
    let compiler = named_compiler(registry, target)?;
    let direct = Target::of(&*compiler);
    let code = |target: Target| {
        build(&*compiler, translate(desc, Wanted::Kernel, target, None)?, &desc.cache).map(|built| built.code)
    };
    Ok((
        code(direct)?,
        direct.can_read_grid().then(|| code(Target { reads_grid: true, ..direct })).transpose()?,
    ))
}

/// Makes a kernel from the entry point `entry` of a [bundle](Bundle), with the code that suits `device` best. Its dispatches are
/// checked as those of [`compile`](crate::compile)'s kernels are.
///
/// # Errors
/// - `Kernel` if the bundle is damaged.
/// - `InvalidUsage` if it has no such entry point, or the kernel exceeds one of the device's limits.
/// - `Unsupported` if it has no code for the device, or the kernel needs a feature that the device lacks.
///
/// # Safety
/// A bundle holds machine code, and its checksum guards only against accidents. So it must be one that CrossRHI has made, from
/// a place that you trust as you do the program's own file.
pub unsafe fn load(device: &Device, bundle: &[u8], entry: &str) -> Result<Kernel> {
    let (file, toolchain) = (File::read(bundle)?, backend::toolchain(device)?);
    let Some(Entry { needs, layout, code, .. }) = file.index.entries.iter().find(|it| it.name == entry)
    else {
        return Err(error!(InvalidUsage, "the bundle has no entry point {entry:?}; it holds {}", file.index));
    };
    let (selector, info) = (device.selector(), device.info());
    let best = code
        .iter()
        .filter_map(|code| Some((toolchain.rank(&code.target)?, code)))
        .min_by_key(|(rank, _)| *rank);
    let Some((_, code)) = best else {
        return Err(error!(
            Unsupported,
            "the bundle has no code for {selector} ({}); it holds {}", info.name, file.index
        ));
    };
    if let Some(feature) = needs.iter().find(|name| !has_feature(&info.features, name)) {
        return Err(error!(
            Unsupported,
            "kernel {entry:?} needs the feature {feature}, which {selector} lacks"
        ));
    }
    let layout = layout.to_core()?;
    let variant = code.indirect.map(|blob| file.blob(blob)).transpose()?.map(|image| {
        let (image, label, layout) = (image.to_vec(), entry.to_owned(), layout.clone());
        Box::new(move |device: &Device| {
            let mut extras = Extras::default();
            extras.grid = true;
            // SAFETY: the caller of `load` has vouched for the bundle, whose variant takes a grid.
            unsafe { backend::load_kernel_with(device, &image, &label, layout.clone(), extras, None) }
        }) as IndirectVariant
    });
    // SAFETY: the caller vouches that the code was translated for this layout, and the device runs its target.
    unsafe {
        backend::load_kernel_with(device, file.blob(code.direct)?, entry, layout, Extras::default(), variant)
    }
}
