//! The bounds on unfinished work.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crossrhi::{
    CopyDesc, DeviceDesc, ErrorKind, Event, Fence, Memory, Route, Schedule, SubmitDesc, UploadBatch,
};

use super::filling;
use crate::cases::gate::hold;
use crate::check::{eventually, fails, holds};
use crate::{Case, Target, Verdict, allocations, cases, faulty};

pub(super) fn cases() -> Vec<Case> {
    cases!["threads":
        device(a_full_stream_waits_for_the_driver),
        device(a_full_stream_gives_up_when_the_device_is_lost),
        device(trying_a_full_stream_changes_nothing),
        device(work_behind_an_event_is_bounded_and_never_waited_for),
        device(transfers_on_no_stream_are_bounded_too),
        device(a_warm_stream_allocates_no_fences).only("cpu"),
    ]
}

fn unfinished(fences: &[Fence]) -> usize {
    fences.iter().filter(|fence| !fence.is_done()).count()
}

/// What the driver has, and what is parked behind another device's driver, count alike.
fn a_full_stream_waits_for_the_driver(target: &Target) -> Verdict {
    const LIMIT: usize = 4;
    let desc = DeviceDesc::new().in_flight_limit(LIMIT).backlog_limit(0);
    let ((device, faults), (other, others_faults)) =
        (faulty::open_with(target, &desc)?, faulty::open(target)?);
    let (stream, empty) = (device.new_stream()?, device.command_list());
    for parked in [false, true] {
        let stall = if parked { others_faults.stall() } else { faults.stall() };
        let (after, accepted) = ([other.stream()?.submit(&other.command_list())?], AtomicUsize::new(0));
        let submit = || -> Verdict {
            let mut fences = Vec::new();
            for _ in 0..5 * LIMIT {
                fences.push(
                    stream
                        .submit_with(&empty, &SubmitDesc::new().after_all(&after[..usize::from(parked)]))?,
                );
                assert!(unfinished(&fences) <= LIMIT);
                accepted.fetch_add(1, Ordering::SeqCst);
            }
            Ok(Fence::wait_all(&fences)?)
        };
        thread::scope(|scope| {
            let (submitter, stall) = (scope.spawn(submit), stall);
            eventually("the stream fills", || accepted.load(Ordering::SeqCst) >= LIMIT);
            fails(stream.try_submit(&empty), ErrorKind::WouldBlock, &[]);
            assert_eq!(accepted.load(Ordering::SeqCst), LIMIT);
            drop(stall);
            submitter.join().unwrap()
        })?;
    }
    Ok(())
}

fn a_full_stream_gives_up_when_the_device_is_lost(target: &Target) -> Verdict {
    let (device, faults) = faulty::open_with(target, &DeviceDesc::new().in_flight_limit(1))?;
    let (stream, empty, _stall) = (device.stream()?, device.command_list(), faults.stall());
    stream.submit(&empty)?;
    thread::scope(|scope| {
        let submitter = scope.spawn(|| stream.submit(&empty));
        faults.lose();
        fails(submitter.join().unwrap(), ErrorKind::DeviceLost, &[]);
    });
    fails(stream.try_submit(&empty), ErrorKind::DeviceLost, &[]);
    Ok(())
}

fn trying_a_full_stream_changes_nothing(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().in_flight_limit(2))?;
    let (stream, gate, buffer) =
        (device.stream()?, Event::new(), device.buffer_from(&[1u8; 2], Memory::Device)?);
    let mut list = device.command_list().with_label("late");
    list.update(&[2u8], buffer.slice(..1))?;
    stream.submit_with(&device.command_list(), &SubmitDesc::new().after(&gate.fence()))?;
    stream.try_submit(&filling(buffer.slice(1..), 3)?)?;

    let (before, tagged) =
        ((device.counters(), device.memory_usage()), SubmitDesc::new().tag(1).nonblocking());
    fails(stream.try_submit(&list), ErrorKind::WouldBlock, &["\"late\"", "has 2", "in_flight_limit is 2"]);
    fails(stream.submit_with(&list, &tagged), ErrorKind::WouldBlock, &[]);
    assert_eq!((device.counters(), device.memory_usage()), before);
    holds(buffer.slice(..1), &[1], "bytes that the refused list would have held")?;
    device.new_stream()?.try_submit(&device.command_list())?;

    gate.signal();
    eventually("there is room again", || stream.submit_with(&list, &tagged).is_ok());
    stream.wait_idle()?;
    assert_eq!(stream.drain(&mut Vec::new(), 9), 1);
    holds(&buffer, &[2, 3], "the end")
}

fn work_behind_an_event_is_bounded_and_never_waited_for(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().in_flight_limit(2).backlog_limit(4))?;
    let (stream, buffer) = (device.stream()?, device.allocate(8, Memory::Device)?);
    let byte = |index: u64| buffer.slice(index..=index);
    for round in 1..=2 {
        // The stream's own work names no event, and is only behind one by way of its bytes.
        let (gate, _) = hold(&device, |list| list.zero(byte(0)))?;
        for index in 0..6 {
            stream.submit(&filling(byte(index), round)?)?;
        }
        let words = ["6 pieces", "in_flight_limit (2)", "backlog_limit (4)"];
        fails(stream.submit(&filling(byte(6), 9)?), ErrorKind::OutOfMemory, &words);
        let upload =
            device.upload_with(UploadBatch::new().write(&[9u8], byte(7)), &Schedule::new().on(&stream));
        fails(upload, ErrorKind::OutOfMemory, &words);
        gate.signal();
        holds(&buffer, &[round, round, round, round, round, round, 0, 0], "without the refused work")?;
        stream.wait_idle()?;
    }
    Ok(())
}

fn transfers_on_no_stream_are_bounded_too(target: &Target) -> Verdict {
    let desc = DeviceDesc::new().in_flight_limit(2).backlog_limit(3);
    let (device, other) = (target.open_with(&desc)?, target.open_with(&desc)?);
    let (src, free) = (device.buffer_from(&[1u8; 8], Memory::Device)?, device.allocate(8, Memory::Device)?);
    let bounce = CopyDesc::new().route(Route::HostBounce);
    for (owner, desc) in [(&device, CopyDesc::new()), (&other, bounce)] {
        let (dst, gate) = (owner.allocate(8, Memory::Device)?, Event::new());
        let copy = |index: u64, schedule: &Schedule| {
            crossrhi::copy_with(src.slice(index..=index), dst.slice(index..=index), &desc, schedule)
        };
        let gated = Schedule::new().after(&gate.fence());
        (0..5).try_for_each(|index| copy(index, &gated).map(drop))?;
        fails(copy(5, &gated), ErrorKind::OutOfMemory, &["5 transfers", "backlog_limit (3)"]);
        crossrhi::copy(&src, &free)?.wait()?;
        gate.signal();
        holds(&dst, &[1, 1, 1, 1, 1, 0, 0, 0], "without the refused copy")?;

        let mut fences = Vec::new();
        for _ in 0..30 {
            fences.push(copy(7, &Schedule::new())?);
            // Each of the two queues for transfers has its own limit.
            assert!(unfinished(&fences) <= 3 * 2, "a chain of copies outruns the device");
        }
        Fence::wait_all(&fences)?;
    }
    Ok(())
}

fn a_warm_stream_allocates_no_fences(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, buffer) = (device.stream()?, device.allocate(64, Memory::Device)?);
    let (mut list, mut ended) = (device.command_list(), Vec::with_capacity(1));
    let mut frames = || {
        (0..100u8).try_for_each(|frame| {
            list.clear();
            list.fill(&buffer, frame)?;
            device.stream()?.submit_with(&list, &SubmitDesc::new().tag(frame.into()))?.wait()?;
            ended.clear();
            assert_eq!(stream.drain(&mut ended, 1), 1);
            Ok(())
        })
    };
    // How many fences go round depends on how soon the watcher lets go of each.
    let mut counts = Vec::new();
    while counts.last() != Some(&0) {
        assert!(counts.len() < 10, "allocations in each 100 frames: {counts:?}");
        counts.push(allocations::count(&mut frames)?);
    }
    holds(&buffer, &[99; 64], "the last frame")
}
