//! The test kernels as PTX, built from the CUDA C beside it by `cargo xtask kernels`.

use crossrhi::Access::{Read, ReadWrite};
use crossrhi::cuda::{KernelDesc, Module};
use crossrhi::{Device, Kernel, Result};

use super::{GROUP_SIZE, TestKernel};

pub(crate) fn load(device: &Device, which: TestKernel) -> Option<Result<Kernel>> {
    let entry = |name| KernelDesc::new(name, [GROUP_SIZE, 1, 1]);
    let (ptx, desc) = match which {
        TestKernel::Add => {
            (include_str!("../../kernels/add.ptx"), entry("add").slice(Read).slice(ReadWrite).value::<u32>())
        }
        TestKernel::Affine => (
            include_str!("../../kernels/affine.ptx"),
            entry("affine").slice(ReadWrite).value::<u32>().value::<u32>(),
        ),
        TestKernel::Churn => {
            (include_str!("../../kernels/churn.ptx"), entry("churn").slice(ReadWrite).value::<u32>())
        }
        TestKernel::Grid => {
            (include_str!("../../kernels/grid.ptx"), KernelDesc::new("grid", [1; 3]).slice(ReadWrite))
        }
        TestKernel::Histogram => {
            (include_str!("../../kernels/histogram.ptx"), entry("histogram").slice(Read).slice(ReadWrite))
        }
        TestKernel::Follow => (
            include_str!("../../kernels/follow.ptx"),
            entry("follow").slice(Read).slice(ReadWrite).value::<u32>(),
        ),
    };
    // SAFETY: the descriptions fit the sources, which check each index against its binding. `Follow`
    // gets only addresses in buffers that its dispatch declares.
    Some(unsafe { Module::load(device, ptx.as_bytes()).and_then(|module| module.kernel(&desc)) })
}
