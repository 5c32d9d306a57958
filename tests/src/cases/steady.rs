//! What a frame loop takes once it is warm.

use std::collections::VecDeque;

use crossrhi::{Buffer, Memory, Ticket};
use sim_model::control::Scope;

use crate::check::{KIB, MIB};
use crate::run::Standin;
use crate::{Case, Target, TestKernel, Verdict, allocations, cases, groups_for};

const IN_FLIGHT: usize = 3;
const FRAMES: u32 = 48;
/// How much goes round depends on which thread sees each piece of work end, so the pools fill over several runs.
const RUNS: usize = 200;

pub(crate) fn cases() -> Vec<Case> {
    cases!["steady":
        device(a_loop_of_small_frames_allocates_nothing),
        device(a_loop_of_large_frames_allocates_nothing),
    ]
}

fn a_loop_of_small_frames_allocates_nothing(target: &Target) -> Verdict {
    check_frames(target, KIB)
}

fn a_loop_of_large_frames_allocates_nothing(target: &Target) -> Verdict {
    check_frames(target, MIB / 4)
}

/// Uploads `size` bytes, runs a kernel on their start and reads that back, with several frames in flight.
fn check_frames(target: &Target, size: u64) -> Verdict {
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
                assert_eq!(ticket.wait()?[0], expected);
            }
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
    let allowed = u64::from(target.backend() == "cpu");
    let mut seen = Vec::with_capacity(RUNS);
    for _ in 0..RUNS {
        let before = calls();
        let mut on_all_threads = 0;
        let on_this_thread = allocations::count(|| {
            let start = allocations::total();
            run().map(|()| on_all_threads = allocations::total() - start)
        })?;
        let called = calls().since(&before);
        let makes = |name: &str| ["create", "alloc"].iter().any(|verb| name.to_lowercase().contains(verb));
        let objects: u64 = called.iter().filter(|(name, _)| makes(name)).map(|(_, count)| count).sum();
        if on_this_thread == 0 && on_all_threads <= allowed && objects == 0 {
            return Ok(());
        }
        seen.push((on_this_thread, on_all_threads, objects));
    }
    panic!("allocations on this thread and on all, and driver objects, in each {FRAMES} frames: {seen:?}");
}
