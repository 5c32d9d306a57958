//! The test kernels as a bundle for the common AMD GPUs, built from `suite.c` by `cargo xtask kernels`.

use crossrhi::Access::{Read, ReadWrite};
use crossrhi::hsa::{KernelDesc, Module};
use crossrhi::{Device, Kernel, Result};

use super::{GROUP_SIZE, TestKernel};

pub(crate) fn load(device: &Device, which: TestKernel) -> Option<Result<Kernel>> {
    let in_place = |name| KernelDesc::new(name, [GROUP_SIZE, 1, 1]).slice(ReadWrite);
    let across = |name| KernelDesc::new(name, [GROUP_SIZE, 1, 1]).slice(Read).slice(ReadWrite);
    let desc = match which {
        TestKernel::Add => across("add").value::<u32>(),
        TestKernel::Affine => in_place("affine").value::<u32>().value::<u32>(),
        TestKernel::Churn => in_place("churn").value::<u32>(),
        TestKernel::Grid => KernelDesc::new("grid", [1; 3]).slice(ReadWrite),
        TestKernel::Histogram => across("histogram"),
        TestKernel::Follow => across("follow").value::<u32>(),
    };
    // SAFETY: clang built the image.
    let module = unsafe { Module::load(device, include_bytes!("../../kernels/suite.hipfb")) };
    // SAFETY: the kernels stay inside their slices, but for `follow`, whose dispatches declare what it reaches.
    (!is_for_other_gpus(&module)).then(|| unsafe { module?.kernel(&desc) })
}

/// Whether a test image has no code for a real GPU, which is no fault of the backend's.
pub(crate) fn is_for_other_gpus(loaded: &Result<Module>) -> bool {
    let mismatch = loaded.as_ref().is_err_and(|error| error.to_string().contains("and the GPU runs"));
    mismatch && sim_hsa_control::Emulator::find().is_none()
}
