//! Named scopes and their times.

use crossrhi::{CommandList, Device, ErrorKind, Event, Fence, Memory, SubmitDesc, Timing};

use super::gate::hold;
use crate::check::{MIB, fails, holds, refused};
use crate::check::{gives_times, work_executes};
use crate::{Case, Target, Verdict, assert_computed, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["scope":
        device(nested_scopes_have_nested_times),
        device(each_submission_has_its_own_times),
        device(a_thousand_scopes_are_all_timed),
        device(failed_and_unscoped_work_has_no_times),
        device(unbalanced_scopes_are_refused),
    ]
}

fn open(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(gives_times(&device), "the device gives no timestamps")?;
    Ok(device)
}

fn scoped(
    list: &mut CommandList,
    name: &str,
    record: impl FnOnce(&mut CommandList) -> crossrhi::Result<()>,
) -> crossrhi::Result<()> {
    list.begin_scope(name);
    record(list)?;
    list.end_scope()
}

fn times(fence: &Fence) -> Verdict<&[Timing]> {
    fence.wait()?;
    Ok(fence.timings().expect("the work has ended"))
}

fn nested_scopes_have_nested_times(target: &Target) -> Verdict {
    let device = open(target)?;
    let (a, b) = (device.allocate(8 * MIB, Memory::Device)?, device.allocate(8 * MIB, Memory::Device)?);
    let (gate, fence) = hold(&device, |list| {
        scoped(list, "frame", |list| {
            scoped(list, "fill", |list| list.fill(&a, 1u8))?;
            scoped(list, "copy", |list| list.copy(&a, &b))
        })?;
        scoped(list, "größe\0", |_| Ok(()))
    })?;
    assert_eq!(fence.timings(), None);
    gate.signal();
    let all = times(&fence)?;
    let names: Vec<_> = all.iter().map(|timing| (&*timing.name, timing.depth)).collect();
    assert_eq!(names, [("frame", 0), ("fill", 1), ("copy", 1), ("größe\0", 0)]);
    let (frame, fill, copy) = (&all[0], &all[1], &all[2]);
    assert!([frame.start, fill.start, fill.end, copy.end, frame.end].is_sorted(), "{all:?}");
    assert_computed!([fill.start, copy.start, copy.end].is_sorted() && frame.start < frame.end, "{all:?}");
    holds(&b, &vec![1; 8 * MIB as usize], "the scoped work")
}

fn each_submission_has_its_own_times(target: &Target) -> Verdict {
    let device = open(target)?;
    let (buffer, mut list) = (device.allocate(MIB, Memory::Device)?, device.command_list());
    scoped(&mut list, "fill", |list| list.fill(&buffer, 1u8))?;
    let (streams, gate) = ([device.new_stream()?, device.new_stream()?], Event::new());
    let fences: Vec<_> = (0..8)
        .map(|n| streams[n / 2 % 2].submit_with(&list, &SubmitDesc::new().after(&gate.fence())))
        .collect::<Result<_, _>>()?;
    drop(list);
    gate.signal();
    let ends: Vec<_> = fences.iter().map(|fence| Ok(times(fence)?[0].end)).collect::<Verdict<_>>()?;
    assert_computed!(
        ends.is_sorted_by(|a, b| a < b),
        "writes to one buffer end in turn, on one clock: {ends:?}"
    );
    Ok(())
}

fn a_thousand_scopes_are_all_timed(target: &Target) -> Verdict {
    let device = open(target)?;
    let (buffer, mut list) = (device.allocate(1000, Memory::Device)?, device.command_list());
    (0..1000)
        .try_for_each(|n| scoped(&mut list, &n.to_string(), |list| list.fill(buffer.slice(n..), n as u8)))?;
    let fence = device.stream()?.submit(&list)?;
    let all = times(&fence)?;
    assert_eq!(all.len(), 1000);
    assert!(
        all.iter().enumerate().all(|(n, timing)| *timing.name == n.to_string() && timing.start <= timing.end)
    );
    assert!(all.is_sorted_by_key(|timing| timing.end));
    Ok(())
}

fn failed_and_unscoped_work_has_no_times(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(8, Memory::Device)?;
    let (gate, cancelled) = hold(&device, |list| scoped(list, "never", |list| list.zero(&buffer)))?;
    drop(gate);
    fails(cancelled.wait(), ErrorKind::Cancelled, &[]);
    assert_eq!(cancelled.timings(), Some(&[][..]));
    assert_eq!(times(&device.stream()?.submit(&device.command_list())?)?, []);
    Ok(())
}

fn unbalanced_scopes_are_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, stream) = (device.allocate(8, Memory::Device)?, device.stream()?);
    let mut list = device.command_list().with_label("frame");
    refused(list.end_scope(), &["frame"]);
    list.begin_scope("forgotten");
    list.clear();
    refused(list.end_scope(), &["frame"]);
    list.begin_scope("open");
    list.fill(&buffer, 1u8)?;
    refused(stream.submit(&list), &["frame"]);
    holds(&buffer, &[0; 8], "after the refusal")?;
    list.end_scope()?;
    require(work_executes() || gives_times(&device), "the device gives no timestamps")?;
    stream.submit(&list)?;
    holds(&buffer, &[1; 8], "once the scope is closed")
}
