//! Cancelling parked work.

use std::thread;

use crossrhi::{
    CopyDesc, DeviceDesc, ErrorKind, Event, Fence, Memory, Route, Schedule, SubmitDesc, UploadBatch,
};

use super::filling;
use crate::cases::gate::{hold, submit, submit_after};
use crate::check::{MIB, fails, holds, noise};
use crate::{Case, Target, Verdict, cases, faulty};

pub(super) fn cases() -> Vec<Case> {
    cases!["threads":
        device(cancelled_work_fails_what_depends_on_it_and_frees_its_stream),
        device(cancelled_work_keeps_its_place_in_the_order),
        device(only_parked_work_can_be_cancelled),
        device(parked_transfers_can_be_cancelled),
        device(a_long_chain_is_cancelled_from_its_first_link),
        device(cancelling_makes_room),
        device(work_that_races_with_its_cancelling_runs_or_does_not),
    ]
}

#[track_caller]
fn is_cancelled(fence: &Fence) {
    fails(fence.status().expect("the fence has its outcome at once"), ErrorKind::Cancelled, &["cancelled"]);
}

fn cancelled_work_fails_what_depends_on_it_and_frees_its_stream(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (stream, buffer) = (device.stream()?, device.buffer_from(&[1u8; 5], Memory::Device)?);
    let (never, unrelated, byte) = (Event::new(), Event::new(), |index: u64| buffer.slice(index..=index));
    let parked = stream.submit_with(&filling(byte(0), 2)?, &SubmitDesc::new().after(&never.fence()))?;
    let next = stream.submit(&filling(byte(1), 3)?)?;
    let reader = submit(&device, |list| list.copy(byte(0), byte(2)))?;
    let named = submit_after(&device, &[unrelated.fence(), parked.clone()], |list| list.zero(byte(3)))?;
    let far = submit_after(&other, std::slice::from_ref(&named), |_| Ok(()))?;

    assert!(parked.cancel() && !parked.cancel());
    [&parked, &named, &far].into_iter().for_each(is_cancelled);
    assert_eq!(reader.wait(), parked.wait());
    next.wait()?;
    for index in [0, 2, 3] {
        assert_eq!(byte(index).to_vec::<u8>().map(drop), parked.wait(), "byte {index} is poisoned");
    }
    device.wait_idle()?;
    never.signal();
    [0, 2, 3].into_iter().try_for_each(|index| buffer.upload(index, &[7u8]))?;
    holds(&buffer, &[7, 3, 7, 7, 1], "after overwriting the poison")
}

fn cancelled_work_keeps_its_place_in_the_order(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, buffer) = (device.stream()?, device.allocate(2, Memory::Device)?);
    let (gate, first) = hold(&device, |list| list.fill(&buffer, 1u8))?;
    let cancelled = stream.submit(&filling(buffer.slice(..), 2)?)?;
    let waiter = thread::spawn({
        let cancelled = cancelled.clone();
        move || cancelled.wait()
    });
    assert!(cancelled.cancel());
    fails(waiter.join().unwrap(), ErrorKind::Cancelled, &[]);
    is_cancelled(&submit_after(&device, std::slice::from_ref(&cancelled), |_| Ok(()))?);
    let schedule = Schedule::new().after(&cancelled);
    fails(device.readback_with(crossrhi::ReadbackBatch::new(), &schedule), ErrorKind::Cancelled, &[]);

    let last = submit(&device, |list| list.fill(&buffer, 3u8))?;
    assert!(!first.is_done() && !last.is_done(), "the last write still follows the first");
    gate.signal();
    holds(&buffer, &[3, 3], "the last write")?;

    let gate = Event::new();
    let ahead =
        stream.submit_with(&filling(buffer.slice(..), 4)?, &SubmitDesc::new().after(&gate.fence()))?;
    assert!(stream.submit(&device.command_list())?.cancel());
    let opener = thread::spawn(|| gate.signal());
    stream.wait_idle()?;
    assert_eq!(ahead.status(), Some(Ok(())), "a stream whose last work is cancelled is not yet idle");
    opener.join().unwrap();
    Ok(())
}

fn only_parked_work_can_be_cancelled(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let (buffer, stall) = (device.allocate(2, Memory::Device)?, faults.stall());
    let issued = submit(&device, |list| list.fill(buffer.slice(..1), 1u8))?;
    let (gate, released) = hold(&device, |list| list.fill(buffer.slice(1..), 2u8))?;
    assert!(!gate.fence().cancel() && !gate.fence().is_done());
    gate.signal();
    assert!(!issued.cancel() && !released.cancel() && !Fence::done().cancel());
    drop(stall);
    Fence::wait_all(&[issued.clone(), released])?;
    assert!(!issued.cancel());
    assert_eq!(issued.status(), Some(Ok(())));
    holds(&buffer, &[1, 2], "work that a driver had")
}

fn parked_transfers_can_be_cancelled(target: &Target) -> Verdict {
    let (device, other, never) = (target.open()?, target.open()?, Event::new());
    let (src, schedule) = (device.allocate(MIB, Memory::Device)?, Schedule::new().after(&never.fence()));
    let (near, far) = (device.allocate(MIB, Memory::Device)?, other.allocate(MIB, Memory::Device)?);
    let ticket = src.readback_async_with::<u8>(&schedule)?;
    let fences = [
        device.upload_with(UploadBatch::new().write(&noise(1, MIB), &near), &schedule)?,
        crossrhi::copy_with(&src, &far, &CopyDesc::new().route(Route::HostBounce), &schedule)?,
        ticket.fence().clone(),
    ];
    assert!(device.memory_usage().spilled >= MIB);
    assert!(fences.iter().all(Fence::cancel));
    fences.iter().for_each(is_cancelled);
    assert_eq!(device.memory_usage().spilled, 0);
    fails(ticket.wait(), ErrorKind::Cancelled, &[]);
    [near, far].iter().for_each(|dst| drop(fails(dst.to_vec::<u8>(), ErrorKind::Cancelled, &[])));
    src.upload(0, &noise(2, MIB))?;
    holds(&src, &noise(2, MIB), "the source, which nothing holds any more")
}

fn a_long_chain_is_cancelled_from_its_first_link(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, empty, never) = (device.stream()?, device.command_list(), Event::new());
    // Deep enough to overflow a stack if each link were cancelled from inside the last.
    let mut fences = vec![never.fence()];
    for index in 0..10_000 {
        fences.push(stream.submit_with(&empty, &SubmitDesc::new().after_all(&fences[index..]))?);
    }
    assert!(fences[1].cancel());
    fences[1..].iter().for_each(is_cancelled);
    Ok(stream.submit(&empty)?.wait()?)
}

fn cancelling_makes_room(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().in_flight_limit(1).backlog_limit(0))?;
    let (stream, never) = (device.stream()?, Event::new());
    for _ in 0..20 {
        let list = filling(device.allocate(MIB, Memory::Shared)?.slice(..), 1)?;
        let parked = stream.submit_with(&list, &SubmitDesc::new().after(&never.fence()))?;
        fails(stream.submit(&list), ErrorKind::OutOfMemory, &["backlog_limit"]);
        drop(list);
        assert!(parked.cancel());
        assert_eq!(device.memory_usage().buffers, 0, "cancelled work lets go of its memory");
    }
    Ok(())
}

fn work_that_races_with_its_cancelling_runs_or_does_not(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, buffer) = (device.stream()?, device.allocate(1, Memory::Device)?);
    for round in 0..30 {
        let gate = Event::new();
        let fence = stream
            .submit_with(&filling(buffer.slice(..), round)?, &SubmitDesc::new().after(&gate.fence()))?;
        let opener = thread::spawn(|| gate.signal());
        (0..round % 3).for_each(|_| thread::yield_now());
        if fence.cancel() {
            is_cancelled(&fence);
            fails(buffer.to_vec::<u8>(), ErrorKind::Cancelled, &[]);
        } else {
            fence.wait()?;
            holds(&buffer, &[round], "work that was not cancelled")?;
        }
        opener.join().unwrap();
    }
    Ok(())
}
