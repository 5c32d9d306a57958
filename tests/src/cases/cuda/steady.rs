//! What the backend asks of the driver once it is warm.

use std::collections::VecDeque;

use crossrhi::{CommandList, Device, Memory};
use sim_cuda_control::{Counts, Scope};

use super::{calls, calls_in, simulator};
use crate::check::{KIB, MIB};
use crate::{Case, Stop, Target, TestKernel, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(one_copy_takes_at_most_five_calls),
        device(one_dispatch_takes_at_most_five_calls),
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
