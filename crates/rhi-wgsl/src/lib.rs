//! One kernel source, in WGSL, for every backend, and vertex and fragment shaders for those that render. Nothing
//! that is accepted can touch memory outside its bindings, so compiling is safe.
//!
//! # Design
//!
//! - **One front end.** `syntax` parses a module, and `check` gives it its types and evaluates its constants.
//! - **One small form in between.** `lower` inlines an entry point into a function of scalars (`ir`). The limits and the
//!   passes (`pass`) work on that, so every backend accepts the same kernels and checks the same accesses.
//! - **Two emitters.** `spirv` writes for Vulkan, and `c` for the other backends, with a prelude for each dialect.
//! - **No backend is named here.** A device's compiler is reached through
//!   [`Toolchain`](rhi_core::backend::Toolchain).

mod bundle;
mod c;
mod cache;
mod check;
mod constant;
mod desc;
mod entry;
mod fault;
mod ir;
mod layout;
mod limits;
mod lower;
mod numeric;
mod pass;
mod report;
mod spirv;
mod syntax;
#[cfg(test)]
mod tests;
mod translate;
mod tree;
mod types;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use bundle::{Bundle, bundle, load};
pub use desc::{CompileDesc, KernelCache};
use rhi_core::backend::{self, Compiler, Extras, IndirectVariant, Language};
use rhi_core::{Device, Kernel, KernelLayout, Registry, Result, Shader, ShaderLayout, ensure, error};

use crate::entry::Wanted;
use crate::translate::{Target, translate};

/// Compiles the compute entry point `entry` of a WGSL module for `device`.
///
/// A dispatch passes one buffer for each storage and uniform variable that the module declares, in
/// ascending order of group and binding, or only for those that the entry point uses. Its constants are the module's `var<immediate>`, in WGSL's layout.
/// A kernel that uses a texture takes just the resources that it uses, in [sets](rhi_core::ResourceSet).
///
/// ```
/// # use crossrhi::Memory;
/// # let device = crossrhi::open("cpu")?;
/// const SQUARES: &str = "
///     @group(0) @binding(0) var<storage, read_write> squares: array<u32>;
///
///     @compute @workgroup_size(64)
///     fn main(@builtin(global_invocation_id) id: vec3u) {
///         if id.x < arrayLength(&squares) { squares[id.x] = id.x * id.x; }
///     }";
/// let kernel = crossrhi::compile(&device, SQUARES, "main")?;
/// let squares = device.allocate(16, Memory::Device)?;
///
/// let mut list = device.command_list();
/// list.dispatch(&kernel, &[squares.slice(..)], &[], kernel.groups_for([4, 1, 1]))?;
/// device.stream()?.submit(&list)?;
/// assert_eq!(squares.to_vec::<u32>()?, [0, 1, 4, 9]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
///
/// # Errors
/// - `Kernel` if the source is wrong or passes a limit on its size. The message shows the line.
/// - `InvalidUsage` if there is no such entry point, or the kernel exceeds one of the device's limits.
/// - `Unsupported` if it needs something that the device lacks.
/// - `Unavailable` if the device's compiler is missing. The message says what to install.
pub fn compile(device: &Device, wgsl: &str, entry: &str) -> Result<Kernel> {
    compile_with(device, &CompileDesc::new(wgsl).entry(entry))
}

/// [`compile`], with a label, values for overrides, or another cache.
pub fn compile_with(device: &Device, desc: &CompileDesc<'_>) -> Result<Kernel> {
    compile_variant(device, desc, false)
}

fn compile_variant(device: &Device, desc: &CompileDesc<'_>, reads_grid: bool) -> Result<Kernel> {
    let compiler = backend::toolchain(device)?.compiler()?;
    let target = Target { reads_grid, ..Target::of(&*compiler) };
    let source = translate(desc, Wanted::Kernel, target, Some(device))?;
    let Compiled { code, label, layout, extras, .. } = build(compiler.as_ref(), source, &desc.cache)?;
    let EntryLayout::Kernel(layout) = layout else { unreachable!("a kernel was asked for") };
    let variant = (target.can_read_grid() && !reads_grid).then(|| {
        let desc = desc.clone().into_owned();
        Box::new(move |device: &Device| compile_variant(device, &desc, true)) as IndirectVariant
    });
    // SAFETY: this compiler built the image, now or for the cache, from a translation that keeps to the layout and the extras.
    // The variant has the same source.
    unsafe { backend::load_kernel_with(device, &code, &label, layout, extras, variant) }
}

/// Compiles the vertex or fragment entry point `entry` of a WGSL module for `device`.
///
/// The shader has the resources and the `var<immediate>` that the entry point uses. In clip space y points up
/// and depth runs from 0 to 1. A point has the size 1.
///
/// # Errors
/// As for [`compile`]. A device without the feature `rendering` gives `Unsupported`.
pub fn compile_shader(device: &Device, wgsl: &str, entry: &str) -> Result<Shader> {
    compile_shader_with(device, &CompileDesc::new(wgsl).entry(entry))
}

/// [`compile_shader`], with a label or values for overrides.
pub fn compile_shader_with(device: &Device, desc: &CompileDesc<'_>) -> Result<Shader> {
    let (renders, target) = (device.info().features.rendering, device.selector());
    ensure!(renders, Unsupported, "a shader needs the feature rendering, which {target} lacks");
    let compiler = backend::toolchain(device)?.compiler()?;
    ensure!(compiler.language() == Language::Spirv, Unsupported, "{target} takes no shaders in SPIR-V");
    let source = translate(desc, Wanted::Shader, Language::Spirv.into(), Some(device))?;
    let Compiled { code, label, layout, .. } = build(compiler.as_ref(), source, &desc.cache)?;
    let EntryLayout::Shader(layout) = layout else { unreachable!("a shader was asked for") };
    // SAFETY: this compiler built the image from a translation that keeps to the layout.
    unsafe { backend::load_shader(device, &code, &label, layout) }
}

/// Checks a kernel and builds it with no device: for `spirv`, `c`, `cuda-c` or `amdgcn-c`, or for a target
/// that one of the registry's backends has a compiler for. `spirv` also takes vertex and fragment shaders.
pub fn compile_for(registry: &Registry, target: &str, desc: &CompileDesc<'_>) -> Result<Compiled> {
    ensure!(!desc.is_checked, InvalidUsage, "a checked kernel is compiled for a device");
    let name = target.trim().to_ascii_lowercase();
    let language = match name.as_str() {
        "spirv" => return translate(desc, Wanted::Either, Language::Spirv.into(), None),
        "c" => Language::HostC,
        "cuda-c" => Language::CudaC,
        "amdgcn-c" => Language::AmdgcnC,
        _ => {
            let compiler = named_compiler(registry, &name)?;
            let source = translate(desc, Wanted::Kernel, Target::of(&*compiler), None)?;
            return build(compiler.as_ref(), source, &desc.cache);
        }
    };
    translate(desc, Wanted::Kernel, language.into(), None)
}

fn named_compiler(registry: &Registry, target: &str) -> Result<Arc<dyn Compiler>> {
    backend::compiler(registry, target).ok_or_else(|| {
        error!(
            InvalidUsage,
            "no target is called {target:?} (there are: {}, and other cards such as sm_90 and gfx1101; as text to compile, c, \
             cuda-c and amdgcn-c)",
            backend::usual_targets(registry, None).join(", ")
        )
    })?
}

/// Replaces a translation with the image that is built from it.
fn build(compiler: &dyn Compiler, source: Compiled, cache: &KernelCache) -> Result<Compiled> {
    let build = || compiler.build(&source.code);
    let image = match compiler.language() {
        Language::Spirv => build(),
        _ => compiler
            .identity()
            .and_then(|id| cache::get_or_build(cache, &[id.as_bytes(), &source.code], build)),
    };
    let code = image.map_err(|error| error.context(format_args!("kernel {:?}", source.label)))?;
    Ok(Compiled { code, ..source })
}

/// A kernel or shader that has been built for a named target. Its entry point is called `rhi_main`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The module, the text or the code object.
    pub code: Vec<u8>,
    /// Its label, or else the name that its entry point has in WGSL.
    pub label: String,
    /// The arguments that it takes. The code keeps to its bindings only if they are as large as this asks.
    pub layout: EntryLayout,
    pub(crate) extras: Extras,
    /// The features that it needs of a device.
    pub(crate) needs: BTreeSet<&'static str>,
}

/// What an entry point takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntryLayout {
    /// It is a compute entry point.
    Kernel(KernelLayout),
    /// It is a vertex or fragment entry point.
    Shader(ShaderLayout),
}
