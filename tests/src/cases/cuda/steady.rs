//! What the backend asks of the driver once it is warm.

use std::collections::VecDeque;

use crossrhi::{CommandList, Device, Memory};
use sim_cuda_control::{Counts, Scope};

use super::{calls, calls_in, simulator};
use crate::cases::counted::{small_uploads, unpack};
use crate::check::{KIB, MIB};
use crate::{Case, Stop, Target, TestKernel, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(one_copy_takes_at_most_five_calls),
        device(one_dispatch_takes_at_most_five_calls),
        device(two_thousand_small_uploads_take_four_calls),
        device(a_column_and_a_volume_are_one_call_each),
        device(a_driver_that_refuses_the_transfer_kernels_copies_by_itself),
        device(host_buffers_are_made_and_dropped_with_no_call),
        device(a_frame_loop_never_allocates_frees_or_synchronises),
    ]
}

#[track_caller]
fn assert_cheap(counts: &Counts) {
    let slow = ["Alloc", "Free", "egister", "Synchronize"];
    assert!(counts.iter().all(|(name, _)| !slow.iter().any(|part| name.contains(part))), "{counts:?}");
}

/// Submits lists of one command, new ones and old ones, in bursts, and counts each submission's calls.
fn check_submissions(
    device: &Device,
    name: &str,
    record: impl Fn(&mut CommandList) -> crossrhi::Result<()>,
) -> Verdict {
    let (stream, mut list) = (device.stream()?, device.command_list());
    let mut burst = || {
        let mut counts = Vec::new();
        for index in 0..20 {
            if index < 10 {
                list.clear();
                record(&mut list)?;
            }
            counts.push(calls_in(Scope::Thread, || Ok(stream.submit(&list).map(drop)?))?);
        }
        stream.wait_idle()?;
        Verdict::Ok(counts)
    };
    burst()?;
    let all = calls(|| {
        for counts in (0..5).map(|_| burst()).collect::<Verdict<Vec<_>>>()?.concat() {
            assert!(counts.get(name) == 1 && counts.total() <= 5, "{counts:?}");
        }
        Ok(())
    })?;
    assert_cheap(&all);
    assert!(all.get("cuEventCreate") <= 20, "more events than were ever in flight: {all:?}");
    tracing::info!("100 submissions, and waiting for them: {all:?}");
    Ok(())
}

fn one_copy_takes_at_most_five_calls(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let (src, dst) =
        (device.buffer_from(&[5u8; 100], Memory::Upload)?, device.allocate(100, Memory::Device)?);
    check_submissions(&device, "cuMemcpyHtoDAsync_v2", |list| list.copy(&src, &dst))?;
    assert_eq!(dst.to_vec::<u8>()?, [5; 100]);
    Ok(())
}

fn one_dispatch_takes_at_most_five_calls(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let (kernel, data) = (target.kernel(&device, TestKernel::Affine)?, device.allocate(4, Memory::Device)?);
    check_submissions(&device, "cuLaunchKernel", |list| {
        list.dispatch(&kernel, &[data.slice(..)], bytemuck::bytes_of(&[1u32, 1]), [1; 3])
    })?;
    assert_eq!(data.to_vec::<u32>()?, [120]);
    Ok(())
}

/// The calls that give the card work.
fn commands(counts: &Counts) -> u64 {
    let is_command = |name: &str| ["Launch", "Memcpy", "Memset"].iter().any(|part| name.contains(part));
    counts.iter().filter(|(name, _)| is_command(name)).map(|(_, count)| count).sum()
}

fn two_thousand_small_uploads_take_four_calls(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let counts = small_uploads(&device, |work: &mut dyn FnMut() -> Verdict| calls_in(Scope::Thread, work))?;
    assert!(commands(&counts) == 1 && counts.total() <= 4, "{counts:?}");
    Ok(())
}

fn a_column_and_a_volume_are_one_call_each(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    for (memory, extent, pitches) in [
        (Memory::Device, [4, 1 << 18, 1], [12, 12 << 18]),
        (Memory::Device, [100, 70, 64], [101, 7100]),
        (Memory::Upload, [256, 64, 64], [512, 1 << 15]),
    ] {
        let counts =
            unpack(&device, memory, extent, pitches, |work: &mut dyn FnMut() -> Verdict| calls(work))?;
        assert_eq!(commands(&counts), 1, "{extent:?}: {counts:?}");
    }
    Ok(())
}

fn a_driver_that_refuses_the_transfer_kernels_copies_by_itself(target: &Target) -> Verdict {
    const JIT_COMPILER_NOT_FOUND: u32 = 221;
    simulator()?.fail(Scope::Thread, Some("cuModuleLoadDataEx"), 1, JIT_COMPILER_NOT_FOUND);
    let counts = small_uploads(&target.open()?, |work: &mut dyn FnMut() -> Verdict| calls(work))?;
    assert_eq!([counts.get("cuMemcpyHtoDAsync_v2"), commands(&counts)], [2000; 2]);
    Ok(())
}

fn host_buffers_are_made_and_dropped_with_no_call(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    // Each set fits the default cache of 64 MiB.
    let sets: [&[u64]; 3] =
        [&[1, 4097, 256 * KIB + 1, 5 * MIB, 9 * MIB + 3, 40 * MIB], &[63 * MIB], &[64 * MIB]];
    for (memory, sizes) in
        [Memory::Readback, Memory::Shared].into_iter().flat_map(|it| sets.map(|set| (it, set)))
    {
        let cycle = || Ok(sizes.iter().try_for_each(|&size| device.allocate(size, memory).map(drop))?);
        cycle()?;
        device.wait_idle()?;
        let counts = calls(|| (0..10).try_for_each(|_| cycle()))?;
        assert_eq!(counts.total(), 0, "{memory:?} of {sizes:?}: {counts:?}");
    }
    Ok(())
}

fn a_frame_loop_never_allocates_frees_or_synchronises(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let stream = device.stream()?;
    let run = |frames: u32, in_flight: usize| {
        let mut pending = VecDeque::new();
        for frame in 0..frames {
            let (mut list, jitter) = (device.command_list(), u64::from(frame % 3));
            let input = device.buffer_from(&[frame; 16], Memory::Upload)?;
            let output = device.allocate(64, Memory::Readback)?;
            let sizes = [100 + jitter, (300 + jitter) * KIB, (17 + jitter) * MIB, 40 * MIB];
            let mut last = input;
            for size in sizes {
                let next = device.allocate(size, Memory::Device)?;
                list.copy(last.slice(..64), next.slice(..64))?;
                last = next;
            }
            list.copy(last.slice(..64), &output)?;
            stream.submit(&list)?;
            pending.push_back((frame, output));
            let keep = if frame + 1 == frames { 0 } else { in_flight };
            for (frame, output) in pending.drain(..pending.len().saturating_sub(keep)) {
                assert_eq!(*output.map::<u32>()?, [frame; 16]);
            }
        }
        Verdict::Ok(())
    };
    run(6, 2)?;
    // How soon a frame's memory comes back depends on timing, so the pool may grow a few more times.
    for _ in 0..5 {
        let counts = calls(|| run(30, 2))?;
        assert_cheap(
            &counts
                .iter()
                .filter(|(name, _)| *name != "cuMemAlloc_v2")
                .map(|(name, n)| (name.into(), n))
                .collect(),
        );
        if counts.get("cuMemAlloc_v2") == 0 {
            return Ok(());
        }
    }
    Err(Stop::failed("the pool never stops growing"))
}
