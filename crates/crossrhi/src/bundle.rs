//! Making kernel bundles, and embedding one in a program.

use std::path::PathBuf;
use std::{env, fs};

use rhi_core::{Device, Kernel, Result, error};
use rhi_wgsl::{Bundle, CompileDesc};

/// Builds every kernel of a WGSL module ahead of time, or the one that `desc` names. [`load`](crate::load) needs no compiler for it.
///
/// | A target | Gives | Needs |
/// | --- | --- | --- |
/// | `vulkan`, or `spirv` | SPIR-V | nothing |
/// | `cpu` | libraries for this kind of machine, at each of its instruction sets | gcc or clang |
/// | `cuda`, or `ptx` | PTX for `sm_75` and later cards | NVRTC |
/// | `hsa` | code objects for `gfx90a`, `gfx942`, `gfx1030`, `gfx1100` and `gfx1201` | clang |
/// | an architecture such as `sm_90` or `gfx1101` | machine code for it | NVRTC or clang |
///
/// With no `targets`, the bundle has those of each backend whose compiler is there. One that is named must be built.
pub fn bundle(desc: &CompileDesc<'_>, targets: &[&str]) -> Result<Bundle> {
    rhi_wgsl::bundle(&crate::registry(), desc, targets)
}

/// For a build script: makes a [`bundle()`], which [`include_bundle!`](crate::include_bundle) then finds under `name`. Each target
/// that is left out for want of a compiler is a warning of Cargo's.
///
/// ```no_run
/// # let wgsl = "";
/// // In build.rs, with `let wgsl = include_str!("src/blur.wgsl");`
/// crossrhi::write_bundle("blur", &crossrhi::CompileDesc::new(wgsl).label("blur.wgsl"), &["cpu", "vulkan"])?;
/// # Ok::<(), crossrhi::Error>(())
/// ```
pub fn write_bundle(name: &str, desc: &CompileDesc<'_>, targets: &[&str]) -> Result<()> {
    let folder = env::var_os("OUT_DIR")
        .ok_or_else(|| error!(InvalidUsage, "OUT_DIR is not set, so this is no build script"))?;
    let (bundle, path) = (bundle(desc, targets)?, PathBuf::from(folder).join(format!("{name}.rhi")));
    for (target, error) in &bundle.skipped {
        println!("cargo::warning=the bundle {name} lacks {target}: {}", error.to_string().replace('\n', " "));
    }
    fs::write(&path, bundle.bytes).map_err(|cause| error!(Unavailable, "write {}: {cause}", path.display()))
}

/// A bundle that is part of the program, and so as trustworthy as the rest of it.
#[derive(Clone, Copy, Debug)]
pub struct EmbeddedBundle(&'static [u8]);

impl EmbeddedBundle {
    /// # Safety
    /// As for [`load`](crate::load).
    pub const unsafe fn new(bytes: &'static [u8]) -> Self {
        Self(bytes)
    }

    /// As [`load`](crate::load).
    pub fn load(self, device: &Device, entry: &str) -> Result<Kernel> {
        // SAFETY: whoever made this has vouched for the bytes.
        unsafe { rhi_wgsl::load(device, self.0, entry) }
    }
}

/// The [`EmbeddedBundle`] that the crate's build script has [written](write_bundle) under this name.
#[macro_export]
macro_rules! include_bundle {
    ($name:literal) => {{
        const BYTES: &[u8] =
            ::core::include_bytes!(::core::concat!(::core::env!("OUT_DIR"), "/", $name, ".rhi"));
        // SAFETY: the crate's own build script has made the file.
        unsafe { $crate::EmbeddedBundle::new(BYTES) }
    }};
}
