//! clang and lld as the compiler of a GPU, or of a target that is only named.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use rhi_core::backend::{Compiler, ENTRY, Language, NativeKernel, Signature, Tool, Toolchain};
use rhi_core::{Error, KernelLayout, Result, error};

use crate::code::{CodeObject, rank};
use crate::device::HsaDevice;
use crate::module::RawModule;

/// The environment variable that names clang.
const OVERRIDE: &str = "RHI_CLANG";
/// The versions that distributions put in clang's name. The plain name is often an older one, which lacks recent GPUs.
const VERSIONS: std::ops::RangeInclusive<u32> = 15..=23;
const PACKAGES: &str = "ROCm's LLVM, or clang and lld (Debian: clang-19 and lld-19)";
/// The hardware's float atomics are only unsafe on fine-grained memory, which a kernel with atomics never gets.
const OPTIONS: &str = "-x c -std=gnu11 -target amdgcn-amd-amdhsa -nogpulib -O3 -fno-strict-aliasing -fno-math-errno \
    -munsafe-fp-atomics -w -o - -";
/// This pass folds a sign extension into a float instruction. In clang 19 that negates the operand instead.
const NO_SDWA: [&str; 2] = ["-mllvm", "-amdgpu-sdwa-peephole=false"];

struct Clang {
    tool: Tool,
    target: String,
}

/// What clang builds for: 32 from `gfx10` on, and 64 before.
pub(crate) fn wavefront_size(target: &str) -> u32 {
    if target.starts_with("gfx1") { 32 } else { 64 }
}

/// Whether the target has an instruction that adds to a float in global memory and returns the old value.
pub(crate) fn adds_floats_atomically(target: &str) -> bool {
    ["gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"].iter().any(|family| target.starts_with(family))
}

/// The compiler for a target such as `gfx90a` or `gfx90a:xnack-`.
pub(crate) fn named(target: &str) -> Option<Result<Arc<dyn Compiler>>> {
    let plausible = target
        .strip_prefix("gfx")?
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b":+-".contains(&byte));
    plausible.then(|| Clang::find(target))
}

impl Clang {
    fn find(target: &str) -> Result<Arc<dyn Compiler>> {
        let rocm = env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).unwrap_or("/opt/rocm".into());
        let versioned = VERSIONS.rev().map(|version| format!("clang-{version}").into());
        let candidates =
            [PathBuf::from(rocm).join("llvm/bin/clang")].into_iter().chain(versioned).chain(["clang".into()]);
        Ok(Arc::new(Self { tool: Tool::find(OVERRIDE, candidates, PACKAGES)?, target: target.into() }))
    }

    fn options(&self) -> Vec<String> {
        // Every ROCr that the backend works with loads version 4. Only a generic target needs a later one.
        let version = if self.target.contains("generic") { 6 } else { 4 };
        let chosen = [format!("-mcpu={}", self.target), format!("-mcode-object-version={version}")];
        OPTIONS.split(' ').chain(NO_SDWA).map(String::from).chain(chosen).collect()
    }

    /// Tells a clang that cannot do the job from source that it refuses.
    fn classify(&self, error: Error) -> Error {
        let log = error.to_string();
        if log.contains("ld.lld") && log.contains("unable to execute") {
            error!(Unavailable, "clang has no linker; install {PACKAGES}: {log}")
        } else if log.contains("invalid target ID") {
            error!(
                Unsupported,
                "this clang does not know {}; set {OVERRIDE} to a newer one: {log}", self.target
            )
        } else {
            error
        }
    }
}

/// The options that pass on the size from the source's first line, which C has no attribute for. Without them clang plans for
/// 1,024 invocations, and spills registers that a smaller workgroup has room for.
fn workgroup_size(source: &[u8]) -> Vec<String> {
    let first_line = source.split(|&byte| byte == b'\n').next().and_then(|line| str::from_utf8(line).ok());
    let size = first_line.and_then(|line| line.strip_prefix("#define INVOCATIONS ")?.parse::<u32>().ok());
    size.map_or(Vec::new(), |size| {
        let attribute = format!("amdgpu-flat-work-group-size=1,{size}");
        ["-Xclang", "-default-function-attr", "-Xclang", &attribute].map(String::from).into()
    })
}

impl Compiler for Clang {
    fn language(&self) -> Language {
        Language::AmdgcnC
    }

    fn simd_lanes(&self) -> u32 {
        wavefront_size(&self.target)
    }

    fn identity(&self) -> Result<String> {
        Ok(format!("{} {:?}", self.tool.identity(), self.options()))
    }

    fn build(&self, source: &[u8]) -> Result<Vec<u8>> {
        self.tool
            .run([self.options(), workgroup_size(source)].concat(), source)
            .map_err(|error| self.classify(error))
    }
}

impl Toolchain for HsaDevice {
    fn compiler(&self) -> Result<Arc<dyn Compiler>> {
        Clang::find(&self.context.gpu.targets[0])
    }

    fn rank(&self, target: &str) -> Option<usize> {
        rank(target, &self.context.gpu.targets).map(|(place, _)| place)
    }

    unsafe fn load(
        &self,
        image: &[u8],
        _: &str,
        layout: KernelLayout,
    ) -> Result<(KernelLayout, Box<dyn NativeKernel>)> {
        let gpu = self.context.check_alive().map(|()| &self.context.gpu)?;
        // SAFETY: the caller vouches that clang built the image.
        let module = unsafe { RawModule::new(gpu, CodeObject::choose(image, &gpu.targets)?, &[]) }?;
        let (layout, kernel) = module.kernel(&Signature::argument_block(ENTRY, layout))?;
        Ok((layout, Box::new(kernel)))
    }
}
