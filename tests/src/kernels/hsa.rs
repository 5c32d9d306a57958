//! The test kernels as one code object, built from `suite.c` by `cargo xtask kernels`.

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
    // SAFETY: clang built the image. Its kernels stay inside their slices, but for `follow`, whose
    // dispatches declare what it reaches.
    Some(unsafe {
        Module::load(device, include_bytes!("../../kernels/suite.hsaco"))
            .and_then(|module| module.kernel(&desc))
    })
}
