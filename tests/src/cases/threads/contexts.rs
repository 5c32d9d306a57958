//! What a device keeps for each thread.

use std::sync::Barrier;
use std::thread;

use crossrhi::{DeviceDesc, Event, Memory, SubmitDesc, vulkan};

use super::{filling, on_threads};
use crate::cases::gate::hold;
use crate::check::{KIB, MIB, Modelled, eventually, holds, noise, refused};
use crate::faulty::{self, Call};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["threads":
        device(a_context_is_reclaimed_when_its_thread_exits),
        device(past_the_limit_threads_share_queues),
        device(threads_that_share_a_context_keep_their_own_streams),
        device(threads_that_share_a_queue_release_buffers_in_any_order).only("vulkan"),
        device(idle_threads_give_their_staging_to_one_that_is_short),
        device(threads_that_gather_uploads_to_one_buffer_keep_their_order),
        device(a_limit_of_zero_is_refused),
    ]
}

fn a_context_is_reclaimed_when_its_thread_exits(target: &Target) -> Verdict {
    const THREADS: u64 = 12;
    let (device, faults) = faulty::open(target)?;
    let buffer = device.allocate(2 * THREADS, Memory::Device)?;
    let mut after_one = None;
    for index in 0..THREADS {
        on_threads(1, |_| {
            buffer.upload(2 * index, &[index as u8])?;
            device.stream()?.submit(&filling(buffer.slice(2 * index + 1..2 * index + 2), 9)?)?.wait()?;
            assert_eq!(device.memory_report()?.contexts, 1);
            Ok(())
        })?;
        assert_eq!(device.memory_report()?.contexts, 0);
        device.wait_idle()?;
        let staging = device.memory_usage().staging;
        assert_eq!(
            staging,
            *after_one.get_or_insert(staging),
            "each thread takes over the last one's staging"
        );
    }
    eventually("only the device and its two queues for transfers are left", || faults.live() <= 3);
    assert!(faults.calls(Call::CreateQueue) >= THREADS);
    holds(&buffer, &(0..THREADS as u8).flat_map(|index| [index, 9]).collect::<Vec<_>>(), "the threads' work")
}

fn past_the_limit_threads_share_queues(target: &Target) -> Verdict {
    const THREADS: u64 = 7;
    let (device, faults) = faulty::open_with(target, &DeviceDesc::new().context_limit(3))?;
    let (buffer, meeting) = (device.allocate(THREADS, Memory::Shared)?, Barrier::new(THREADS as usize));
    let streams = on_threads(THREADS, |index| {
        let stream = device.stream();
        meeting.wait();
        let (contexts, live) = (device.memory_report()?.contexts, faults.live());
        meeting.wait();
        assert_eq!((contexts, live), (3, 1 + 3), "the device, and a queue for each context");
        let stream = stream?;
        stream.submit(&filling(buffer.slice(index..=index), index as u8)?)?;
        Ok(stream)
    })?;
    assert!(streams.iter().all(|stream| streams.iter().filter(|other| *other == stream).count() == 1));
    holds(&buffer, &[0, 1, 2, 3, 4, 5, 6], "one byte from each thread")
}

fn threads_that_share_a_context_keep_their_own_streams(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().context_limit(1))?;
    let (ours, gate, buffer) = (device.stream()?, Event::new(), device.allocate(2, Memory::Device)?);
    let held =
        ours.submit_with(&filling(buffer.slice(..1), 1)?, &SubmitDesc::new().after(&gate.fence()).tag(1))?;
    let tags = |stream: &crossrhi::Stream| {
        let mut ended = Vec::new();
        stream.drain(&mut ended, usize::MAX);
        ended.iter().map(|completion| completion.tag).collect::<Vec<_>>()
    };
    on_threads(1, |_| {
        let theirs = device.stream()?;
        theirs.submit_with(&filling(buffer.slice(1..), 2)?, &SubmitDesc::new().tag(2))?.wait()?;
        assert_eq!((device.memory_report()?.contexts, tags(&ours), tags(&theirs)), (1, vec![], vec![2]));
        Ok(())
    })?;
    assert!(!held.is_done());
    gate.signal();
    held.wait()?;
    assert_eq!(tags(&ours), [1]);
    holds(&buffer, &[1, 2], "both threads' work")
}

fn threads_that_share_a_queue_release_buffers_in_any_order(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().context_limit(1))?;
    let (held, free) = (device.allocate(4, Memory::Device)?, device.allocate(4, Memory::Device)?);
    let (gate, _) = hold(&device, |list| list.fill(&held, 1u8))?;
    let late = vulkan::release(&device.stream()?, &[&held])?;
    assert!(!late.fence().cancel(), "an engine relies on a release");
    on_threads(1, |_| {
        let early = vulkan::release(&device.stream()?, &[&free])?;
        assert_ne!(early.signal().semaphore, late.signal().semaphore, "one signal would give the other too");
        Ok(early.fence().wait()?)
    })?;
    assert!(!late.fence().is_done());
    gate.signal();
    Ok(late.fence().wait()?)
}

/// Each thread opens a batch of uploads, and there is staging memory for eight.
fn idle_threads_give_their_staging_to_one_that_is_short(target: &Target) -> Verdict {
    const THREADS: u64 = 12;
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let (uploaded, finished) = (Barrier::new(THREADS as usize), Barrier::new(THREADS as usize));
    on_threads(THREADS, |index| {
        let small = Modelled::noise(&device, KIB, Memory::Device, index);
        uploaded.wait();
        let large =
            (index == 0).then(|| Modelled::noise(&device, 3 * MIB, Memory::Device, 99)?.verify("3 MiB"));
        finished.wait();
        assert!(device.memory_usage().staging <= MIB, "{:?}", device.memory_usage());
        large.transpose()?;
        small?.verify(format_args!("thread {index}'s upload"))
    })?;
    device.wait_idle()?;
    device.trim();
    assert_eq!(device.memory_usage().staging, 0, "trimming reaches every thread's staging");
    Ok(())
}

fn threads_that_gather_uploads_to_one_buffer_keep_their_order(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut data = Modelled::zeros(&device, 256, Memory::Device)?;
    let (buffer, turn) = (data.buffer.clone(), Barrier::new(2));
    let write = |round: u64| (round * 7 % 128, noise(round, 100));
    let take_turns = |first: u64| {
        let upload = |round| {
            let (offset, bytes) = write(round);
            let uploaded = if round % 2 == first { buffer.upload(offset, &bytes) } else { Ok(()) };
            turn.wait();
            uploaded
        };
        (0..40).map(upload).fold(Ok(()), Result::and)
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| take_turns(1));
        take_turns(0).and(other.join().unwrap())
    })?;
    (0..40).map(write).for_each(|(offset, bytes)| data.expect(offset, &bytes));
    data.verify("overlapping uploads from two threads in turn")
}

fn a_limit_of_zero_is_refused(target: &Target) -> Verdict {
    let open = |desc| target.registry().open(target.selector(), &desc);
    refused(open(DeviceDesc::new().context_limit(0)), &["context_limit", "0", "1"]);
    refused(open(DeviceDesc::new().in_flight_limit(0)), &["in_flight_limit", "0", "1"]);
    let most = usize::MAX;
    let device = open(DeviceDesc::new().context_limit(most).in_flight_limit(most).backlog_limit(most))?;
    let buffer = device.allocate(1, Memory::Device)?;
    device.stream()?.submit_with(&filling(buffer.slice(..), 1)?, &SubmitDesc::new().tag(0))?;
    holds(&buffer, &[1], "with no limits")
}
