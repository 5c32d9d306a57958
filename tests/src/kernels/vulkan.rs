//! The test kernels as SPIR-V, built from the GLSL beside it by `cargo xtask kernels`.

use crossrhi::{Device, Kernel, Result};

use super::TestKernel;

pub(crate) fn spirv(which: TestKernel) -> (&'static str, &'static [u8]) {
    match which {
        TestKernel::Add => ("add", include_bytes!("../../kernels/add.spv")),
        TestKernel::Affine => ("affine", include_bytes!("../../kernels/affine.spv")),
        TestKernel::Churn => ("churn", include_bytes!("../../kernels/churn.spv")),
        TestKernel::Grid => ("grid", include_bytes!("../../kernels/grid.spv")),
        TestKernel::Histogram => ("histogram", include_bytes!("../../kernels/histogram.spv")),
        TestKernel::Follow => ("follow", include_bytes!("../../kernels/follow.spv")),
    }
}

pub(crate) fn load(device: &Device, which: TestKernel) -> Option<Result<Kernel>> {
    let (label, code) = spirv(which);
    // SAFETY: the modules are valid and check each index against its binding. `Follow` gets only
    // addresses in buffers that its dispatch declares.
    Some(unsafe { crossrhi::vulkan::load_spirv(device, code, "main", label) })
}
