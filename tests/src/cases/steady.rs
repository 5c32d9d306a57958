//! What a frame loop takes once it is warm.

use std::collections::VecDeque;
use std::hint::black_box;

use crossrhi::{Buffer, Memory, Ticket};
use sim_model::control::Scope;

use crate::check::{KIB, MIB};
use crate::run::Standin;
use crate::{Case, Stop, Target, TestKernel, Verdict, allocations, assert_computed_eq, cases, groups_for};

const IN_FLIGHT: usize = 3;
const FRAMES: u32 = 48;
/// The runs of [`FRAMES`] that must be clean in a row: 1,008 frames, and a third as many if they are large.
const SMALL_STRETCH: usize = 21;
const LARGE_STRETCH: usize = 7;
/// How long the warm-up may last, in stretches.
const MAX_STRETCHES: usize = 30;
/// Runs that a failure lists.
const SHOWN: usize = 50;

pub(crate) fn cases() -> Vec<Case> {
    cases!["steady":
        device(a_loop_of_small_frames_allocates_nothing),
        device(a_loop_of_large_frames_allocates_nothing),
        device(a_planted_allocation_in_every_hundredth_frame_is_caught).only("cpu").per_model(),
    ]
}

fn a_loop_of_small_frames_allocates_nothing(target: &Target) -> Verdict {
    check_frames(target, KIB, SMALL_STRETCH, || ())
}

fn a_loop_of_large_frames_allocates_nothing(target: &Target) -> Verdict {
    check_frames(target, MIB / 4, LARGE_STRETCH, || ())
}

/// Every other run is clean here.
fn a_planted_allocation_in_every_hundredth_frame_is_caught(target: &Target) -> Verdict {
    let mut frames = 0u32;
    let plant = || {
        frames += 1;
        black_box(frames.is_multiple_of(100).then(|| Box::new(frames)));
    };
    match check_frames(target, KIB, 3, plant) {
        Err(Stop::Failed(reason)) if reason.contains("runs in a row") => Ok(()),
        Ok(()) => Err(Stop::failed("the allocation went unseen")),
        other => other,
    }
}

/// Uploads `size` bytes, runs a kernel on their start and reads that back, with several frames in flight.
fn check_frames(target: &Target, size: u64, stretch: usize, mut each_frame: impl FnMut()) -> Verdict {
    let device = target.open()?;
    let (kernel, stream) = (target.kernel(&device, TestKernel::Add)?, device.stream()?);
    let allocate = |_| Ok([device.allocate(size, Memory::Device)?, device.allocate(size, Memory::Device)?]);
    let slots: Vec<[Buffer; 2]> = (0..IN_FLIGHT).map(allocate).collect::<Verdict<_>>()?;
    let (mut list, mut data) = (device.command_list(), vec![0u32; size as usize / 4]);
    let mut tickets: VecDeque<(u32, Ticket<u32>)> = VecDeque::with_capacity(IN_FLIGHT);
    let mut run = || {
        for (frame, [input, output]) in (0..FRAMES).zip(slots.iter().cycle()) {
            if tickets.len() == IN_FLIGHT
                && let Some((expected, ticket)) = tickets.pop_front()
            {
                assert_computed_eq!(ticket.wait()?[0], expected);
            }
            each_frame();
            data[0] = frame;
            input.upload(0, &data)?;
            list.clear();
            list.dispatch(
                &kernel,
                &[input.slice(..), output.slice(..)],
                &frame.to_ne_bytes(),
                groups_for(1),
            )?;
            stream.submit(&list)?;
            tickets.push_back((2 * frame, output.readback_async()?));
        }
        Ok(())
    };

    let driver = Standin::of(target.backend()).and_then(Standin::control);
    let calls = || driver.map(|driver| driver.calls(Scope::Process)).unwrap_or_default();
    // The CPU's kernels go through rayon's queue, which allocates once for 63 jobs.
    let rayon = if target.backend() == "cpu" { (u64::from(FRAMES) * stretch as u64).div_ceil(63) } else { 0 };
    let what = format!("allocations on this thread and on all, and driver objects, in each {FRAMES} frames");
    settles(&what, stretch, [0, rayon, 0], || {
        let before = calls();
        let mut on_all_threads = 0;
        let on_this_thread = allocations::count(|| {
            let start = allocations::total();
            run().map(|()| on_all_threads = allocations::total() - start)
        })?;
        let called = calls().since(&before);
        let makes = |name: &str| ["create", "alloc"].iter().any(|verb| name.to_lowercase().contains(verb));
        let objects = called.iter().filter(|(name, _)| makes(name)).map(|(_, count)| count).sum();
        Ok([on_this_thread, on_all_threads, objects])
    })
}

/// Repeats `run`, which returns counts of `what`, until `stretch` runs in a row together stay within `allowed`.
///
/// How far a pool must grow depends on which thread sees each piece of work end, so the warm-up has no fixed
/// length. But a pool stops growing, and a cost that comes back at least once in a stretch never does.
#[track_caller]
pub(super) fn settles<const N: usize>(
    what: &str,
    stretch: usize,
    allowed: [u64; N],
    mut run: impl FnMut() -> Verdict<[u64; N]>,
) -> Verdict {
    let (mut seen, mut has_settled) = (Vec::with_capacity(MAX_STRETCHES * stretch), false);
    while !has_settled && seen.len() < MAX_STRETCHES * stretch {
        seen.push(run()?);
        let sum = |index: usize| seen.iter().rev().take(stretch).map(|counts| counts[index]).sum::<u64>();
        has_settled = seen.len() >= stretch && (0..N).all(|index| sum(index) <= allowed[index]);
    }
    let costly: Vec<_> = seen.iter().enumerate().filter(|(_, counts)| **counts != [0; N]).collect();
    let (runs, costly) = (seen.len(), &costly[costly.len().saturating_sub(SHOWN)..]);
    tracing::info!("{runs} runs; by run, the last {what}: {costly:?}");
    match has_settled {
        true => Ok(()),
        false => Err(Stop::failed(format_args!(
            "no {stretch} of {runs} runs in a row stay within {allowed:?}; by run, the last {what}: {costly:?}"
        ))),
    }
}
