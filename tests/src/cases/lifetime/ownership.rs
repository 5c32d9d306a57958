//! What keeps memory and devices alive, and what does not.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use crossrhi::{CommandList, Device, Event, HostBuffer, Memory, Pinned, Route, SubmitDesc, copy, copy_via};

use crate::check::{MIB, Modelled, eventually, holds};
use crate::faulty::{self, Call};
use crate::{Case, Pair, Target, Verdict, require};

pub(super) fn cases() -> Vec<Case> {
    crate::cases!["lifetime":
        device(finished_work_retires_with_no_further_call),
        device(a_list_owns_its_buffers_until_it_is_cleared),
        device(mapped_memory_returns_with_no_submission),
        device(a_threads_stream_keeps_no_device_alive),
        device(a_threads_stream_ends_with_its_thread),
        device(dropped_memory_that_waits_for_its_work_is_bounded),
        device(dropped_pinned_memory_is_freed_when_its_work_ends),
        route(a_finished_copy_keeps_neither_side_alive),
        pair(a_new_buffer_never_gets_the_import_of_a_dropped_one),
    ]
}

fn fill(device: &Device, size: u64) -> Verdict<CommandList> {
    let mut list = device.command_list();
    list.fill(device.allocate(size, Memory::Device)?.slice(..4096), 1u8)?;
    Ok(list)
}

fn finished_work_retires_with_no_further_call(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let stall = faults.stall();
    let _fence = device.stream()?.submit(&fill(&device, MIB)?)?;
    assert_eq!(device.memory_usage().buffers, MIB, "running work keeps its buffer");
    drop(stall);
    eventually("the buffer is freed", || device.memory_usage().buffers == 0);

    let gate = Event::new();
    let _fence =
        device.stream()?.submit_with(&fill(&device, MIB)?, &SubmitDesc::new().after(&gate.fence()))?;
    assert_eq!(device.memory_usage().buffers, MIB, "parked work keeps its buffer");
    gate.signal();
    eventually("the parked work's buffer is freed", || device.memory_usage().buffers == 0);
    drop(device);
    faults.expect_released("the device, though fences remain");
    Ok(())
}

fn a_list_owns_its_buffers_until_it_is_cleared(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut list = fill(&device, MIB)?;
    device.stream()?.submit(&list)?.wait()?;
    assert_eq!(device.memory_usage().buffers, MIB);
    list.clear();
    eventually("the buffer is freed", || device.memory_usage().buffers == 0);
    Ok(())
}

fn mapped_memory_returns_with_no_submission(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in [Memory::Upload, Memory::Readback, Memory::Shared].into_iter().cycle().take(60) {
        device.allocate(8 * MIB, memory)?.map_write()?.write(0, &[1u8])?;
        eventually("the buffer is freed", || device.memory_usage().buffers == 0);
        assert!(device.memory_usage().cached <= 64 * MIB, "{:?}", device.memory_usage());
    }
    device.trim();
    assert_eq!(device.memory_usage().cached, 0);
    Ok(())
}

fn a_threads_stream_keeps_no_device_alive(target: &Target) -> Verdict {
    let ((device, faults), meeting) = (faulty::open(target)?, Arc::new(Barrier::new(2)));
    let work = |device: Device| -> Verdict { Ok(device.stream()?.submit(&fill(&device, MIB)?)?.wait()?) };
    let (theirs, their_meeting) = (device.clone(), meeting.clone());
    let thread = thread::spawn(move || {
        let verdict = work(theirs);
        their_meeting.wait();
        verdict
    });
    work(device)?;
    faults.expect_released("its last handle, while both threads live");
    meeting.wait();
    thread.join().expect("the thread panicked")
}

fn a_threads_stream_ends_with_its_thread(target: &Target) -> Verdict {
    let (device, faults) = faulty::open(target)?;
    let buffer = device.buffer_from(&[0u8; 20], Memory::Shared)?;
    let before = faults.live();
    for index in 0..20 {
        let buffer = buffer.clone();
        let thread = thread::spawn(move || {
            let mut list = buffer.device().command_list();
            list.fill(buffer.slice(index..=index), index as u8)?;
            buffer.device().stream()?.submit(&list)
        });
        thread.join().expect("the thread panicked")?;
    }
    assert!(faults.calls(Call::CreateQueue) >= 20);
    eventually("the threads' queues are dropped", || faults.live() == before);
    holds(&buffer, &Vec::from_iter(0..20), "the work of threads that have gone")
}

fn dropped_memory_that_waits_for_its_work_is_bounded(target: &Target) -> Verdict {
    const EACH: u64 = 32 * MIB;
    const BOUND: u64 = 256 * MIB + 2 * EACH;
    let (device, faults) = faulty::open(target)?;
    let (stall, peak) = (faults.stall(), AtomicU64::new(0));
    thread::scope(|scope| {
        let submitter = scope.spawn(|| {
            (0..40).try_for_each(|_| {
                device.stream()?.submit(&fill(&device, EACH)?)?;
                peak.fetch_max(device.memory_usage().buffers, Ordering::Relaxed);
                Verdict::Ok(())
            })
        });
        eventually("dropped buffers pile up", || {
            peak.load(Ordering::Relaxed) > 4 * EACH || submitter.is_finished()
        });
        // A loop that nothing holds back gets far in this time. One that is held back passes however long it is.
        thread::sleep(Duration::from_millis(200));
        drop(stall);
        submitter.join().expect("the thread panicked")
    })?;
    assert!(peak.load(Ordering::Relaxed) <= BOUND, "{peak:?} bytes were waiting to be freed");
    Ok(())
}

fn dropped_pinned_memory_is_freed_when_its_work_ends(target: &Target) -> Verdict {
    struct Owner(HostBuffer, #[expect(dead_code, reason = "its count shows that the owner lives")] Arc<()>);
    impl AsMut<[u8]> for Owner {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }

    let (device, alive, gate) = (target.open()?, Arc::new(()), Event::new());
    require(device.info().features.pinning, "the device cannot pin memory")?;
    let (pinned, mut list) =
        (Pinned::new(Owner(HostBuffer::new(MIB)?, alive.clone()), &[&device])?, device.command_list());
    list.fill(pinned.buffer(&device)?, 1u8)?;
    let fence = device.stream()?.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
    drop((list, pinned));
    assert_eq!(Arc::strong_count(&alive), 2, "the owner was dropped under its work");
    gate.signal();
    eventually("the owner is dropped", || Arc::strong_count(&alive) == 1);
    Ok(fence.wait()?)
}

/// Imports are cached on buffers and in staging memory, and each must die with either side.
fn a_finished_copy_keeps_neither_side_alive(pair: &Pair, route: Route) -> Verdict {
    pair.open_for(route)?;
    for source_goes_first in [true, false] {
        let ((a, at_src), (b, at_dst)) = (faulty::open(&pair.src)?, faulty::open(&pair.dst)?);
        let (src, dst) = (Modelled::noise(&a, MIB, Memory::Device, 1)?, b.allocate(MIB, Memory::Device)?);
        let fence = copy_via(&src.buffer, &dst, route)?;
        fence.wait()?;
        drop((a, b));

        let (gone, left) = if source_goes_first { (at_src, at_dst) } else { (at_dst, at_src) };
        let (dropped, kept) = if source_goes_first { (src.buffer, dst) } else { (dst, src.buffer) };
        drop(dropped);
        gone.expect_released(format_args!("one side (the source: {source_goes_first})"));
        holds(&kept, &src.bytes, "the side that is left")?;
        drop(kept);
        left.expect_released("both sides");
    }
    Ok(())
}

/// The cache of freed memory gives each new buffer the address of the last.
fn a_new_buffer_never_gets_the_import_of_a_dropped_one(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    for round in 0..30 {
        let (src, dst) = (Modelled::noise(&a, MIB, Memory::Shared, round)?, b.allocate(MIB, Memory::Shared)?);
        copy(&src.buffer, &dst)?;
        holds(&dst, &src.bytes, format_args!("round {round}"))?;
        drop((src, dst));
        eventually("both buffers are freed", || a.memory_usage().buffers + b.memory_usage().buffers == 0);
        if round % 2 == 0 {
            [&a, &b].into_iter().for_each(Device::trim);
        }
    }
    Ok(())
}
