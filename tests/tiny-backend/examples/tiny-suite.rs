//! Runs CrossRHI's conformance suite on the tiny backend, alone and paired with built-in devices.

use std::process::ExitCode;

use crossrhi::Access::{Read, ReadWrite};
use crossrhi::{Device, Kernel, Result};
use rhi_conformance::{GROUP_SIZE, Suite, TestKernel};
use tiny_backend::{Launch, Tiny, kernel};

fn main() -> ExitCode {
    Suite::new(crossrhi::registry().with(Tiny))
        .selectors(["tiny", "cpu", "vulkan+staged"])
        .kernels("tiny", load)
        .run_program()
}

/// The elements that the grid covers.
fn reach(launch: &Launch<'_>) -> usize {
    launch.groups[0] as usize * GROUP_SIZE as usize
}

/// Replaces each element that the grid covers with `change` of it and the constants.
fn update(mut launch: Launch<'_>, change: fn(u32, &[u32]) -> u32) {
    let count = reach(&launch);
    launch.outputs[0].iter_mut().take(count).for_each(|x| *x = change(*x, &launch.constants));
}

fn load(device: &Device, which: TestKernel) -> Option<Result<Kernel>> {
    Some(match which {
        TestKernel::Add => kernel(device, "add", &[Read, ReadWrite], 1, |mut launch| {
            let sums =
                launch.inputs[0].iter().take(reach(&launch)).map(|x| x.wrapping_add(launch.constants[0]));
            launch.outputs[0].iter_mut().zip(sums).for_each(|(to, sum)| *to = sum);
        }),
        TestKernel::Affine => kernel(device, "affine", &[ReadWrite], 2, |launch| {
            update(launch, |x, constants| x.wrapping_mul(constants[0]).wrapping_add(constants[1]));
        }),
        TestKernel::Churn => kernel(device, "churn", &[ReadWrite], 1, |launch| {
            update(launch, |x, constants| {
                (0..constants[0]).fold(x, |x, _| (x ^ (x >> 15)).wrapping_mul(2_654_435_761).wrapping_add(1))
            });
        }),
        TestKernel::Grid => kernel(device, "grid", &[ReadWrite], 0, |mut launch| {
            let [width, height, depth] = launch.groups;
            let rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y << 10) + (z << 20)));
            let marks = rows.flat_map(|row| (0..width).map(move |x| 1 + x + row));
            launch.outputs[0].iter_mut().zip(marks).for_each(|(cell, mark)| *cell = cell.wrapping_add(mark));
        }),
        TestKernel::Histogram => kernel(device, "histogram", &[Read, ReadWrite], 0, |mut launch| {
            let (values, bins) = (launch.inputs[0].iter().take(reach(&launch)), &mut launch.outputs[0]);
            values.for_each(|&value| bins[value as usize % bins.len()] += 1);
        }),
        _ => return None,
    })
}
