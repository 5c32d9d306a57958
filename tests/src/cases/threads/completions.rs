//! Tags, and draining them.

use std::sync::atomic::{AtomicU64, Ordering};

use crossrhi::{Completion, DeviceDesc, ErrorKind, Event, Memory, Stream, SubmitDesc};

use super::{filling, on_threads};
use crate::cases::gate::poison;
use crate::check::{eventually, fails, holds};
use crate::{Case, Target, Verdict, cases, faulty};

pub(super) fn cases() -> Vec<Case> {
    cases!["threads":
        device(tags_come_back_once_in_order_and_in_batches),
        device(failed_work_is_drained_with_its_error),
        device(draining_waits_for_no_work),
        device(pollers_share_the_completions_between_them),
        device(tags_that_are_never_drained_are_bounded),
    ]
}

/// Polls until `count` have come, and returns each one's tag and the kind of its error.
fn collect(stream: &Stream, count: usize) -> Vec<(u64, Option<ErrorKind>)> {
    let mut ended = Vec::new();
    eventually(format_args!("{count} completions"), || {
        stream.drain(&mut ended, usize::MAX);
        ended.len() >= count
    });
    assert!(ended.iter().all(|one| one.fence.status().as_ref() == Some(&one.outcome)));
    ended.into_iter().map(|Completion { tag, outcome, .. }| (tag, outcome.err().map(|e| e.kind()))).collect()
}

fn tags_come_back_once_in_order_and_in_batches(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, other, buffer) =
        (device.stream()?, device.new_stream()?, device.allocate(1, Memory::Device)?);
    let (list, tags) = (filling(buffer.slice(..), 1)?, [7, 7, u64::MAX, 0, 3]);
    for tag in tags {
        stream.submit_with(&list, &SubmitDesc::new().tag(tag))?;
        stream.submit(&list)?;
    }
    stream.wait_idle()?;
    let mut ended = Vec::new();
    assert_eq!(other.drain(&mut ended, 9), 0);
    assert_eq!([0, 2, 2, 2, 2].map(|max| stream.drain(&mut ended, max)), [0, 2, 2, 1, 0]);
    assert!(ended.iter().map(|one| (one.tag, &one.outcome)).eq(tags.map(|tag| (tag, &Ok(())))));
    Ok(())
}

fn failed_work_is_drained_with_its_error(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, buffer) = (device.stream()?, device.allocate(3, Memory::Device)?);
    poison(buffer.slice(..1))?;
    let (good, mut reader, gate) = (filling(buffer.slice(2..), 1)?, device.command_list(), Event::new());
    reader.copy(buffer.slice(..1), buffer.slice(1..2))?;
    stream.submit_with(&reader, &SubmitDesc::new().tag(0))?;
    stream.submit_with(&good, &SubmitDesc::new().tag(1))?;
    assert!(stream.submit_with(&good, &SubmitDesc::new().tag(2).after(&gate.fence()))?.cancel());
    stream.submit_with(&good, &SubmitDesc::new().tag(3))?;
    let cancelled = Some(ErrorKind::Cancelled);
    assert_eq!(collect(&stream, 4), [(0, cancelled), (1, None), (2, cancelled), (3, None)]);
    Ok(())
}

fn draining_waits_for_no_work(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let (stream, empty, gate) = (device.stream()?, device.command_list(), Event::new());
    let stall = faults.stall();
    stream.submit_with(&empty, &SubmitDesc::new().tag(1))?;
    stream.submit_with(&empty, &SubmitDesc::new().tag(2).after(&gate.fence()))?;
    assert_eq!(stream.drain(&mut Vec::new(), 9), 0, "the driver is still at work");
    drop(stall);
    assert_eq!(collect(&stream, 1), [(1, None)]);
    assert_eq!(stream.drain(&mut Vec::new(), 9), 0, "the rest is parked");
    faults.lose();
    fails(device.allocate(1, Memory::Device), ErrorKind::DeviceLost, &[]);
    assert_eq!(collect(&stream, 1), [(2, Some(ErrorKind::DeviceLost))]);
    Ok(())
}

fn pollers_share_the_completions_between_them(target: &Target) -> Verdict {
    const COUNT: u64 = 200;
    let device = target.open()?;
    let (stream, buffer, seen) =
        (device.new_stream()?, device.allocate(1, Memory::Device)?, AtomicU64::new(0));
    let list = filling(buffer.slice(..), 1)?;
    let shares = on_threads(4, |index| {
        if index == 0 {
            (0..COUNT)
                .try_for_each(|tag| stream.submit_with(&list, &SubmitDesc::new().tag(tag)).map(drop))?;
        }
        let mut ended = Vec::new();
        eventually("every tag is drained", || {
            seen.fetch_add(stream.drain(&mut ended, 7) as u64, Ordering::Relaxed) >= COUNT
        });
        Ok(ended.iter().map(|one| one.tag).collect::<Vec<_>>())
    })?;
    assert!(shares.iter().all(|share| share.is_sorted()));
    let mut all = shares.concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..COUNT));
    Ok(())
}

fn tags_that_are_never_drained_are_bounded(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().in_flight_limit(2).backlog_limit(3))?;
    let (stream, buffer) = (device.stream()?, device.allocate(1, Memory::Device)?);
    let submit = |tag: u8| -> Verdict<_> {
        Ok(stream.submit_with(&filling(buffer.slice(..), tag)?, &SubmitDesc::new().tag(tag.into())))
    };
    for tag in 0..5 {
        submit(tag)??;
    }
    fails(submit(5)?, ErrorKind::OutOfMemory, &["5 tags", "drained", "backlog_limit (3)"]);
    stream.submit(&device.command_list())?.wait()?;
    holds(&buffer, &[4], "without the refused submission")?;
    assert_eq!(stream.drain(&mut Vec::new(), 1), 1);
    submit(6)??;
    assert_eq!(collect(&stream, 5), [1, 2, 3, 4, 6].map(|tag| (tag, None)));
    Ok(())
}
