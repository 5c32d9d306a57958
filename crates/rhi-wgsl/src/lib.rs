//! One kernel source, in WGSL, for every backend. No kernel that is accepted can touch memory outside its
//! bindings, so compiling one is safe.
//!
//! # Design
//!
//! - **naga parses, validates and writes SPIR-V.** One emitter of ours writes C for the other backends,
//!   with a prelude for each dialect.
//! - **One small form in between.** The kernel is inlined into a function of scalars (`ir`). The limits, the
//!   uniformity analysis and the emitter all work on that, so every backend accepts the same kernels, and
//!   the C reaches memory in one way only.
//! - **No backend is named here.** A device's compiler is reached through
//!   [`Toolchain`](rhi_core::backend::Toolchain).

mod c;
mod cache;
mod desc;
mod fault;
mod flow;
mod front;
mod ir;
mod limits;
mod lower;
mod rewrite;
mod spirv;
#[cfg(test)]
mod tests;
mod translate;
mod uniformity;

pub use desc::{CompileDesc, KernelCache};
use rhi_core::backend::{self, Compiler, Language};
use rhi_core::{Device, Kernel, KernelLayout, Registry, Result, error};

use crate::translate::translate;

/// Compiles the compute entry point `entry` of a WGSL module for `device`.
///
/// A dispatch passes one buffer for each storage and uniform variable that the module declares, in
/// ascending order of group and binding. Its constants are the module's `var<immediate>`, in WGSL's layout.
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
    let toolchain = backend::toolchain(device)?;
    let compiler = toolchain.compiler()?;
    let source = translate(desc, compiler.language(), Some(device))?;
    let Compiled { code, label, layout } = build(compiler.as_ref(), source, &desc.cache)?;
    // SAFETY: this compiler built the image, now or for the cache, from a translation that keeps to the layout.
    unsafe { toolchain.load(device, &code, &label, layout) }
}

/// Checks a kernel and builds it with no device: for `spirv`, `c`, `cuda-c` or `amdgcn-c`, or for a target
/// that one of the registry's backends has a compiler for.
pub fn compile_for(registry: &Registry, target: &str, desc: &CompileDesc<'_>) -> Result<Compiled> {
    let name = target.trim().to_ascii_lowercase();
    let language = match name.as_str() {
        "spirv" => Language::Spirv,
        "c" => Language::HostC,
        "cuda-c" => Language::CudaC,
        "amdgcn-c" => Language::AmdgcnC,
        _ => {
            let compiler = backend::compiler(registry, &name).ok_or_else(|| {
                error!(
                    InvalidUsage,
                    "no target is called {target:?} (there are: spirv, c, cuda-c, amdgcn-c; with CUDA, ptx and \
                     such as sm_90; with HSA, such as gfx90a)"
                )
            })??;
            return build(compiler.as_ref(), translate(desc, compiler.language(), None)?, &desc.cache);
        }
    };
    translate(desc, language, None)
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

/// A kernel that has been built for a named target. Its entry point is called `rhi_main`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The module, the text or the code object.
    pub code: Vec<u8>,
    /// The kernel's label, or else the name that its entry point has in WGSL.
    pub label: String,
    /// The arguments that it takes. The code keeps to its bindings only if they are as large as this asks.
    pub layout: KernelLayout,
}
