//! Builds each of the renderer's shaders into a bundle.

#[cfg(feature = "bundles")]
include!("src/stages.rs");

#[cfg(feature = "bundles")]
fn main() -> crossrhi::Result<()> {
    use crossrhi::CompileDesc;
    use rayon::iter::{ParallelBridge, ParallelIterator};

    for variable in ["RHI_CC", "RHI_NVRTC", "RHI_CLANG"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    // An application names the targets that it ships for. This example takes those that the machine can build.
    let empty = CompileDesc::new("@compute @workgroup_size(1) fn main() {}");
    let mut targets = vec!["vulkan", "cpu", "cuda", "gfx90a"];
    targets.retain(|target| crossrhi::bundle(&empty, &[target]).is_ok());
    macro_rules! sources {
        ($($stage:ident $name:literal)+) => { [$(($name, &*vello_shaders::SHADERS.$stage.wgsl.code)),+] };
    }
    // The last shader takes the longest, so it starts first.
    with_stages!(sources).into_iter().rev().par_bridge().try_for_each(|(name, wgsl)| {
        crossrhi::write_bundle(name, &CompileDesc::new(wgsl).label(name), &targets)
    })
}

#[cfg(not(feature = "bundles"))]
fn main() {}
