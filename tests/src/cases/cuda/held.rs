//! Work in a stream that a semaphore holds inside the simulated driver.

use std::thread;

use crossrhi::{Buffer, CopyLayout, Memory, Stream};

use super::{calls, simulator, timelines};
use crate::cases::timelines::Gate;
use crate::check::{KIB, MIB, Modelled, eventually, holds, indices};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["cuda":
        device(copies_within_host_memory_do_not_block_the_submitter),
        device(the_scratch_memory_of_such_copies_outlasts_a_trim_only_while_in_use).per_model(),
        device(work_that_nobody_waits_for_retires_in_bulk),
    ]
}

/// Holds `stream` until the result is dropped.
pub(super) fn hold(stream: &Stream) -> Verdict<Gate> {
    let (gate, timeline) = Gate::new();
    timelines::hold(stream, timeline).map(|()| gate)
}

/// Runs `work` on another thread, and fails unless it ends while `obstacle` lives.
pub(super) fn despite<T>(obstacle: T, what: &str, work: impl FnOnce() -> Verdict + Send) -> Verdict {
    thread::scope(|scope| {
        // Dropped before the thread is joined, in a failure too.
        let (_obstacle, worker) = (obstacle, scope.spawn(work));
        eventually(what, || worker.is_finished());
        worker.join().expect("the other thread passes")
    })
}

fn copies_within_host_memory_do_not_block_the_submitter(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let (held, other) = (device.new_stream()?, device.new_stream()?);
    let src = Modelled::noise(&device, 6 * MIB, Memory::Upload, 1)?;
    // One byte, a line and rows that are longer than the backend's pieces, and more short rows than one piece holds.
    for (width, height) in [(1, 1), (5 * MIB + 1, 1), (2 * MIB + 3, 2), (40 * KIB + 1, 130)] {
        let mut dst = Modelled::noise(&device, 6 * MIB, Memory::Readback, 2)?;
        let mut beside = Modelled::noise(&device, KIB, Memory::Readback, 3)?;
        let (mut list, mut overtaking) = (device.command_list(), device.command_list());
        let [from, to] = [width + 5, width + 9];
        let [src_layout, dst_layout] = [from, to].map(|pitch| CopyLayout::plane(pitch).at([1, 0, 0]));
        list.copy_strided(&src.buffer, src_layout, &dst.buffer, dst_layout, [width, height, 1])?;
        overtaking.copy(src.buffer.slice(KIB..2 * KIB), &beside.buffer)?;
        device.wait_idle()?;
        despite(hold(&held)?, "a copy is submitted to a held stream", || {
            held.submit(&list)?;
            Ok(other.submit(&overtaking)?.wait()?)
        })?;
        (0..height)
            .for_each(|y| dst.expect(y * to + 1, &src.bytes[indices(y * from + 1..y * from + 1 + width)]));
        beside.expect(0, &src.bytes[indices(KIB..2 * KIB)]);
        dst.verify(format_args!("{height} rows of {width} bytes"))?;
        beside.verify("the other stream's copy")?;
    }

    // A long fill of eight bytes copies what it has written.
    let (filled, mut list) = (device.buffer_from(&[0u64; 1 << 14], Memory::Readback)?, device.command_list());
    list.fill(&filled, 0x0102_0304_0506_0708u64)?;
    despite(hold(&held)?, "a fill is submitted to a held stream", || Ok(held.submit(&list).map(drop)?))?;
    assert!(*filled.map::<u64>()? == [0x0102_0304_0506_0708; 1 << 14]);
    Ok(())
}

fn the_scratch_memory_of_such_copies_outlasts_a_trim_only_while_in_use(target: &Target) -> Verdict {
    let (simulator, device) = (simulator()?, target.open()?);
    let (src, dst) =
        (Modelled::noise(&device, KIB, Memory::Upload, 1)?, device.allocate(KIB, Memory::Readback)?);
    let (stream, mut list) = (device.new_stream()?, device.command_list());
    list.copy(&src.buffer, &dst)?;
    device.wait_idle()?;
    device.trim();
    let before = simulator.live();
    despite(hold(&stream)?, "a trim frees nothing", || {
        stream.submit(&list)?;
        device.trim();
        Ok(())
    })?;
    holds(&dst, &src.bytes, "the copy")?;
    device.wait_idle()?;
    assert_eq!(simulator.live().since(&before).get("device allocations"), 1);
    device.trim();
    assert_eq!(simulator.live().since(&before).get("device allocations"), 0);
    Ok(())
}

/// The watcher looks once in a tick, so it keeps up only if one look finds all the work that has ended.
fn work_that_nobody_waits_for_retires_in_bulk(target: &Target) -> Verdict {
    let device = simulator().and_then(|_| target.open())?;
    let stream = device.new_stream()?;
    // All are made before any is dropped, so that each has memory of its own.
    let buffers = |count: u32| Vec::from_iter((0..count).map(|_| device.allocate(256, Memory::Device)));
    let submit = |buffers: Vec<crossrhi::Result<Buffer>>| {
        buffers.into_iter().try_for_each(|buffer| {
            let mut list = device.command_list();
            list.fill(&buffer?, 1u8)?;
            stream.submit(&list).map(drop)
        })
    };
    let (newest, first) = (buffers(1), hold(&stream)?);
    submit(buffers(900))?;
    // The newest work does not end, and must not hide the rest.
    let last = hold(&stream)?;
    submit(newest)?;
    let held = device.memory_usage().buffers;
    drop(first);
    let counts = calls(|| {
        eventually("the buffers come back", || device.memory_usage().buffers <= held / 901);
        Ok(())
    })?;
    drop(last);
    // Each look enters the context once.
    assert!(counts.get("cuCtxPushCurrent_v2") < 200, "{counts:?}");
    Ok(stream.wait_idle()?)
}
