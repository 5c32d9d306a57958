//! Copies share a device's bounded staging memory without deadlock.

use std::sync::Barrier;
use std::thread;

use crossrhi::{Buffer, Capabilities, Device, DeviceDesc, ErrorKind, Event, Fence, Memory, Route, copy_via};

use super::copy_after;
use crate::check::{MIB, Modelled, fails, holds, noise};
use crate::faulty::{self, Call};
use crate::{Case, Pair, Target, Verdict};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["interop":
        route(copies_behind_a_gate_hold_no_staging),
        pair(threads_copy_in_opposite_directions_under_the_smallest_cap),
        pair(racing_copies_each_take_effect_whole),
        device(a_copy_that_needs_two_chunks_flushes_the_batches_of_idle_threads),
        device(a_copy_that_finds_no_memory_does_not_wait_for_its_own_dropped_source),
    ]
}

fn open_with_the_smallest_cap(pair: &Pair) -> Verdict<(Device, Device)> {
    let desc = DeviceDesc::new().staging_limit(MIB);
    Ok((pair.src.open_with(&desc)?, pair.dst.open_with(&desc)?))
}

fn open_routes(src: &Device, dst: &Device) -> Verdict<Vec<Route>> {
    let matrix = Capabilities::of(src, dst)?;
    Ok(Route::ALL.iter().copied().filter(|&route| matrix.is_open(route)).collect())
}

/// Runs `work` on four threads, and tells each its index.
fn on_four_threads(work: impl Fn(u64) -> Verdict + Sync) -> Verdict {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> = (0..4).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })
}

fn copies_behind_a_gate_hold_no_staging(pair: &Pair, route: Route) -> Verdict {
    pair.open_for(route)?;
    let (a, b) = open_with_the_smallest_cap(pair)?;
    let (src, gate) = (Modelled::noise(&a, MIB + 1, Memory::Device, 1)?, Event::new());
    let mut held = Vec::new();
    for _ in 0..12 {
        let dst = b.allocate(MIB + 1, Memory::Device)?;
        held.push((copy_after(&src.buffer, &dst, route, &gate.fence())?, dst));
    }

    let free = b.allocate(MIB + 1, Memory::Device)?;
    copy_via(&src.buffer, &free, route)?;
    holds(&free, &src.bytes, "a copy that passes the held ones")?;
    assert!(!held.iter().map(|(fence, _)| fence).any(Fence::is_done));
    gate.signal();
    held.iter().try_for_each(|(_, dst)| holds(dst, &src.bytes, "a held copy"))
}

fn threads_copy_in_opposite_directions_under_the_smallest_cap(pair: &Pair) -> Verdict {
    const SIZE: u64 = 2 * MIB + 13;
    let (a, b) = open_with_the_smallest_cap(pair)?;
    on_four_threads(|index| {
        let (from, to) = if index % 2 == 0 { (&a, &b) } else { (&b, &a) };
        let (src, dst) = (from.allocate(SIZE, Memory::Device)?, to.allocate(SIZE, Memory::Device)?);
        for (round, &route) in (0..6).zip(open_routes(from, to)?.iter().cycle()) {
            let bytes = noise(index * 100 + round, SIZE);
            src.upload(0, &bytes)?;
            copy_via(&src, &dst, route)?;
            for usage in [a.memory_usage(), b.memory_usage()] {
                assert!(usage.staging <= MIB, "{usage:?}");
            }
            holds(&dst, &bytes, format_args!("thread {index} on {route}"))?;
        }
        Ok(())
    })
}

/// Every write gives a whole buffer one value, so a mix of values means that two were interleaved.
fn racing_copies_each_take_effect_whole(pair: &Pair) -> Verdict {
    let (a, b) = open_with_the_smallest_cap(pair)?;
    let buffers = [a.allocate(MIB + 7, Memory::Device)?, b.allocate(MIB + 7, Memory::Device)?];
    on_four_threads(|index| {
        let (src, dst): (&Buffer, &Buffer) = (&buffers[index as usize % 2], &buffers[1 - index as usize % 2]);
        for (round, &route) in (0..12).zip(open_routes(src.device(), dst.device())?.iter().cycle()) {
            let mut list = src.device().command_list();
            list.fill(src, index as u8 * 16 + round)?;
            src.device().stream()?.submit(&list)?;
            copy_via(src, dst, route)?;
            let seen = dst.to_vec::<u8>()?;
            assert_eq!(
                seen.iter().position(|&byte| byte != seen[0]),
                None,
                "thread {index} saw a torn buffer"
            );
        }
        Ok(())
    })
}

/// Seven open batches leave room for one of the two chunks.
fn a_copy_that_needs_two_chunks_flushes_the_batches_of_idle_threads(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let (src, dst) =
        (Modelled::noise(&device, MIB, Memory::Device, 1)?, device.allocate(MIB, Memory::Device)?);
    let (small, idle) = (device.allocate(7 << 12, Memory::Device)?, Barrier::new(8));
    device.wait_idle()?;
    device.trim();
    thread::scope(|scope| {
        for index in 0..7 {
            let (small, idle) = (&small, &idle);
            scope.spawn(move || (small.upload(index << 12, &[1u8]), idle.wait(), idle.wait()));
        }
        idle.wait();
        let copied = copy_via(&src.buffer, &dst, Route::HostBounce).and_then(|fence| fence.wait());
        idle.wait();
        copied
    })?;
    holds(&dst, &src.bytes, "the copy")
}

fn a_copy_that_finds_no_memory_does_not_wait_for_its_own_dropped_source(target: &Target) -> Verdict {
    let ((device, faults), gate) = (faulty::open(target)?, Event::new());
    let (src, dst) =
        (device.buffer_from(&noise(1, MIB), Memory::Device)?, device.allocate(MIB, Memory::Device)?);
    device.wait_idle()?;
    device.trim();
    let copied = copy_after(&src, &dst, Route::HostBounce, &gate.fence())?;
    drop(src);
    faults.fail_all(Call::Allocate, ErrorKind::OutOfMemory);
    gate.signal();
    fails(copied.wait(), ErrorKind::OutOfMemory, &[]);
    Ok(())
}
