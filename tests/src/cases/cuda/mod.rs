//! What only the CUDA backend has. The cases that need the simulated driver are unsupported on a card.

mod adoption;
#[cfg(target_os = "linux")]
mod compiler;
mod context;
mod copies;
mod descriptors;
mod engine;
mod errors;
#[cfg(target_os = "linux")]
mod freeing;
mod graphs;
#[cfg(target_os = "linux")]
mod held;
mod images;
mod kernels;
mod memory;
mod pinning;
mod raw;
mod steady;
mod streams;
#[cfg(target_os = "linux")]
mod timelines;
mod turns;
mod variables;
mod vulkan;

use crossrhi::cuda::{KernelDesc, Module};
use crossrhi::{Device, Kernel};
use sim_cuda_control::{Counts, Scope, Simulator};

use crate::{Case, Stop, Verdict};

pub(crate) fn cases() -> Vec<Case> {
    let all = [
        images::cases(),
        kernels::cases(),
        variables::cases(),
        memory::cases(),
        pinning::cases(),
        copies::cases(),
        streams::cases(),
        graphs::cases(),
        steady::cases(),
        context::cases(),
        errors::cases(),
        adoption::cases(),
        turns::cases(),
        descriptors::cases(),
        vulkan::cases(),
        #[cfg(target_os = "linux")]
        timelines::cases(),
        #[cfg(target_os = "linux")]
        held::cases(),
        #[cfg(target_os = "linux")]
        freeing::cases(),
        #[cfg(target_os = "linux")]
        compiler::cases(),
    ];
    all.into_iter().flatten().map(|case| case.only("cuda")).collect()
}

fn simulator() -> Verdict<&'static Simulator> {
    Simulator::find().ok_or_else(|| Stop::unsupported("only the simulated driver can show this"))
}

/// The driver calls that all threads make while `work` runs.
fn calls(work: impl FnOnce() -> Verdict) -> Verdict<Counts> {
    calls_in(Scope::Process, work)
}

fn calls_in(scope: Scope, work: impl FnOnce() -> Verdict) -> Verdict<Counts> {
    let simulator = simulator()?;
    let before = simulator.calls(scope);
    work()?;
    Ok(simulator.calls(scope).since(&before))
}

/// Runs `work` on any driver, and on the simulated one asserts how often it calls some functions.
#[track_caller]
fn expect_calls(expected: &[(&str, u64)], work: impl FnOnce() -> Verdict) -> Verdict {
    if Simulator::find().is_none() {
        return work();
    }
    let counts = calls(work)?;
    for &(name, count) in expected {
        assert_eq!(counts.get(name), count, "calls of {name}, among {counts:?}");
    }
    Ok(())
}

/// A kernel of `native.cu`.
///
/// # Safety
/// As for [`Module::kernel`].
unsafe fn native(device: &Device, desc: &KernelDesc<'_>) -> Verdict<Kernel> {
    // SAFETY: the image is PTX, and the caller vouches for the rest.
    Ok(unsafe { Module::load(device, include_bytes!("../../../kernels/native.ptx"))?.kernel(desc)? })
}
