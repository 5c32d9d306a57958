//! Streams, and the order that buffers give to work across them.

use std::thread;

use crossrhi::{Event, Fence, Memory, SubmitDesc};

use super::gate::{hold, submit, submit_after};
use crate::check::{MEMORIES, MIB, Modelled, holds, noise, refused};
use crate::{Case, Pair, Target, TestKernel, Verdict, assert_computed, assert_computed_eq, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["order":
        device(each_thread_has_a_stream_of_its_own),
        device(an_empty_list_ends_in_its_turn),
        device(a_good_submission_follows_a_refused_one),
        device(every_hazard_is_ordered_across_streams),
        device(a_chain_across_streams_needs_no_fence),
        device(readers_do_not_wait_for_each_other),
        device(disjoint_slices_do_not_wait_for_each_other),
        device(past_the_busy_range_limit_the_bytes_are_still_right),
        device(a_held_stream_delays_no_other),
        device(a_long_parked_chain_runs_when_released),
        device(threads_that_update_one_buffer_lose_nothing),
        device(threads_that_copy_in_opposite_directions_do_not_deadlock),
        device(an_upload_is_never_seen_half_done),
        device(waiting_for_idle_covers_every_stream_and_thread),
        pair(two_devices_used_in_turn_keep_their_own_data),
        pair(work_waits_for_another_devices_fence),
    ]
}

fn each_thread_has_a_stream_of_its_own(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let ours = device.stream()?;
    assert_eq!((&ours, ours.device()), (&device.clone().stream()?, &device));
    assert_ne!(ours, device.new_stream()?);
    assert_ne!(ours, other.stream()?);

    let (gate, buffer) = (Event::new(), device.allocate(8, Memory::Device)?);
    let mut list = device.command_list();
    list.fill(&buffer, 5u64)?;
    let held = ours.submit_with(&device.command_list(), &SubmitDesc::new().after(&gate.fence()))?;
    let work = || {
        device
            .stream()
            .and_then(|stream| stream.submit(&list).and_then(|fence| fence.wait()).map(|()| stream))
    };
    let theirs = thread::scope(|scope| scope.spawn(work).join().unwrap())?;
    assert!(ours != theirs && !held.is_done());
    theirs.submit(&list)?.wait()?;
    gate.signal();
    held.wait()?;
    assert_computed_eq!(buffer.to_vec::<u64>()?, [5]);
    Ok(())
}

fn an_empty_list_ends_in_its_turn(target: &Target) -> Verdict {
    let device = target.open()?;
    let (stream, empty, mut list) = (device.stream()?, device.command_list(), device.command_list());
    stream.submit(&empty)?.wait()?;
    list.fill(&device.allocate(8 * MIB, Memory::Device)?, 1u8)?;
    let gate = Event::new();
    let (first, second) =
        (stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?, stream.submit(&empty)?);
    assert!(!second.is_done());
    gate.signal();
    second.wait()?;
    assert_eq!(first.status(), Some(Ok(())));
    Ok(())
}

fn a_good_submission_follows_a_refused_one(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (mut data, mapped) =
        (Modelled::noise(&device, 8, Memory::Device, 1)?, device.allocate(8, Memory::Shared)?);
    let (stream, _guard) = (device.stream()?, mapped.map::<u8>()?);
    let (mut conflicting, mut unclosed) = (device.command_list(), device.command_list());
    conflicting.zero(&data.buffer)?;
    conflicting.zero(&mapped)?;
    unclosed.begin_scope("open");
    unclosed.zero(&data.buffer)?;
    for (n, bad) in (0..).zip([conflicting, unclosed, other.command_list()]) {
        refused(stream.submit(&bad), &[]);
        refused(stream.submit(&bad).and_then(|fence| fence.wait()), &[]);
        let mut good = device.command_list();
        good.fill(data.buffer.slice(n..=n), 1u8)?;
        stream.submit(&good)?.wait()?;
        data.expect(n, &[1]);
        data.verify("only the good lists")?;
    }
    Ok(stream.wait_idle()?)
}

fn every_hazard_is_ordered_across_streams(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (buffer, seen) = (device.allocate(4, memory)?, device.allocate(8, Memory::Device)?);
        let (gate, _) = hold(&device, |list| list.fill(buffer.slice(..3), 1u8))?;
        let read = submit(&device, |list| list.copy(&buffer, seen.slice(..4)))?;
        let write_after_read = submit(&device, |list| list.fill(buffer.slice(3..), 2u8))?;
        let write_after_write = submit(&device, |list| list.fill(buffer.slice(2..), 3u8))?;
        submit(&device, |list| list.copy(&buffer, seen.slice(4..)))?;
        buffer.upload(1, &[4u8])?;
        assert!(!read.is_done() && !write_after_read.is_done() && !write_after_write.is_done());
        gate.signal();
        holds(&seen, &[1, 1, 1, 0, 1, 1, 3, 3], "what the two readers saw")?;
        holds(&buffer, &[1, 4, 3, 3], "the end")?;
    }
    Ok(())
}

fn a_chain_across_streams_needs_no_fence(target: &Target) -> Verdict {
    let device = target.open()?;
    let links: Vec<_> = (0..9).map(|n| device.allocate(MIB, MEMORIES[n % 4])).collect::<Result<_, _>>()?;
    let streams = [device.new_stream()?, device.new_stream()?, device.new_stream()?];
    let (mut results, mut list) = (Vec::new(), device.command_list());
    for round in 0..5 {
        links[0].upload(0, &noise(round, MIB))?;
        for (pair, stream) in links.windows(2).zip(streams.iter().cycle()) {
            list.clear();
            list.copy(&pair[0], &pair[1])?;
            stream.submit(&list)?;
        }
        results.push(links[8].resized(MIB)?);
    }
    (0..)
        .zip(&results)
        .try_for_each(|(round, result)| holds(result, &noise(round, MIB), format_args!("round {round}")))
}

fn readers_do_not_wait_for_each_other(target: &Target) -> Verdict {
    let device = target.open()?;
    let src = Modelled::noise(&device, 100, Memory::Device, 1)?;
    let (late, early) = (device.allocate(100, Memory::Device)?, device.allocate(100, Memory::Device)?);
    let (gate, _) = hold(&device, |list| list.copy(&src.buffer, &late))?;
    submit(&device, |list| list.copy(&src.buffer, &early))?.wait()?;
    src.verify("a readback beside a held reader")?;
    let write = submit(&device, |list| list.zero(&src.buffer))?;
    assert!(!write.is_done(), "a later reader that has ended does not stand in for an earlier one");
    gate.signal();
    holds(&late, &src.bytes, "the held reader")?;
    holds(&early, &src.bytes, "the other reader")
}

fn disjoint_slices_do_not_wait_for_each_other(target: &Target) -> Verdict {
    let device = target.open()?;
    // Two ranges are left for the write and the read that go ahead.
    let held = u64::from(device.info().limits.max_busy_ranges) - 2;
    for touched in [false, true] {
        let mut data = Modelled::zeros(&device, 10 * held, Memory::Device)?;
        if touched {
            data.upload(0, &noise(1, 10 * held))?;
            device.wait_idle()?;
        }
        let (gate, stream) = (Event::new(), device.new_stream()?);
        for n in 0..held {
            let mut list = device.command_list();
            list.fill(data.buffer.slice(10 * n..10 * n + 3), 0xF0u8)?;
            stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
            data.expect(10 * n, &[0xF0; 3]);
        }
        for gap in (0..held).map(|n| 10 * n + 3) {
            let mut list = device.command_list();
            list.fill(data.buffer.slice(gap..gap + 4), 1u8)?;
            device.stream()?.submit(&list)?.wait()?;
            data.expect(gap, &[1; 4]);
            data.upload(gap + 4, &[2; 3])?;
            holds(data.buffer.slice(gap..gap + 7), &[1, 1, 1, 1, 2, 2, 2], "a gap between held writes")?;
        }
        gate.signal();
        data.verify("afterwards")?;
    }
    Ok(())
}

fn past_the_busy_range_limit_the_bytes_are_still_right(target: &Target) -> Verdict {
    let device = target.open()?;
    let count = 5 * u64::from(device.info().limits.max_busy_ranges);
    let (mut data, seen) = (
        Modelled::noise(&device, 4 * count, Memory::Device, 1)?,
        device.allocate(4 * count, Memory::Device)?,
    );
    let streams = [device.new_stream()?, device.new_stream()?, device.new_stream()?];
    let mut gates = Vec::new();
    for (n, stream) in (0..count).zip(streams.iter().cycle()) {
        let (gate, mut list) = (Event::new(), device.command_list());
        list.fill(data.buffer.slice(4 * n..4 * n + 2), n as u16)?;
        stream.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
        data.expect(4 * n, &(n as u16).to_ne_bytes());
        gates.push(gate);
    }
    let reader = submit(&device, |list| list.copy(&data.buffer, &seen))?;
    while let Some(gate) = gates.pop() {
        assert!(!reader.is_done());
        gate.signal();
    }
    holds(&seen, &data.bytes, "a reader of all the ranges")
}

fn a_held_stream_delays_no_other(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffers: Vec<_> = (0..20).map(|_| device.allocate(8, Memory::Device)).collect::<Result<_, _>>()?;
    // More streams than a device has hardware queues, released in the reverse of their order.
    let mut held: Vec<_> = (0u64..)
        .zip(&buffers)
        .map(|(n, buffer)| hold(&device, |list| list.fill(buffer, n)))
        .collect::<Verdict<_>>()?;
    while let Some((gate, fence)) = held.pop() {
        gate.signal();
        fence.wait()?;
        assert_computed_eq!(buffers[held.len()].to_vec::<u64>()?, [held.len() as u64]);
        assert!(held.iter().all(|(_, fence)| !fence.is_done()));
    }
    Ok(())
}

fn a_long_parked_chain_runs_when_released(target: &Target) -> Verdict {
    // Deep enough to overflow a stack if each link were released from inside the last.
    let links = if target.has_option("jitter") { 1_000 } else { 10_000 };
    let device = target.open()?;
    let data = Modelled::noise(&device, links + 1, Memory::Device, 1)?;
    let streams = [device.new_stream()?, device.new_stream()?];
    let (gate, _) = hold(&device, |list| list.fill(data.buffer.slice(..1), 7u8))?;
    let mut list = device.command_list();
    for (n, stream) in (0..links).zip(streams.iter().cycle()) {
        list.clear();
        list.copy(data.buffer.slice(n..=n), data.buffer.slice(n + 1..=n + 1))?;
        stream.submit(&list)?;
    }
    gate.signal();
    holds(&data.buffer, &vec![7; links as usize + 1], "one byte handed down the chain")
}

fn threads_that_update_one_buffer_lose_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, buffer) =
        (target.kernel(&device, TestKernel::Affine)?, device.allocate(1024, Memory::Device)?);
    let mut list = device.command_list();
    list.dispatch(&kernel, &[buffer.slice(..)], bytemuck::bytes_of(&[1, 1]), [4, 1, 1])?;
    let work = || (0..50).try_for_each(|_| device.stream()?.submit(&list).map(drop));
    thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_computed_eq!(buffer.to_vec::<u32>()?, [200; 256]);
    Ok(())
}

fn threads_that_copy_in_opposite_directions_do_not_deadlock(target: &Target) -> Verdict {
    let device = target.open()?;
    let (a, b) = (
        device.buffer_from(&[1u8; 4096], Memory::Device)?,
        device.buffer_from(&[2u8; 4096], Memory::Device)?,
    );
    let work = |src, dst| {
        let mut list = device.command_list();
        list.copy(src, dst)?;
        (0..200).try_for_each(|_| device.stream()?.submit(&list).map(drop))
    };
    thread::scope(|scope| {
        let threads = [(&a, &b), (&b, &a)].map(|(src, dst)| scope.spawn(move || work(src, dst)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    let winner = a.to_vec::<u8>()?;
    assert_computed!(winner == [1; 4096] || winner == [2; 4096]);
    holds(&b, &winner, "whichever copy came first decides both")
}

fn an_upload_is_never_seen_half_done(target: &Target) -> Verdict {
    const SIZE: usize = 32 << 10;
    let device = target.open()?;
    let buffer = device.allocate(SIZE as u64, Memory::Device)?;
    let write = |first: u8| (first..first + 100).try_for_each(|value| buffer.upload(0, &[value; SIZE]));
    thread::scope(|scope| {
        let writers = [1, 101].map(|first| scope.spawn(move || write(first)));
        for _ in 0..50 {
            for bytes in [buffer.to_vec::<u8>()?, buffer.resized(SIZE as u64)?.to_vec()?] {
                assert!(bytes == [bytes[0]; SIZE], "a reader saw parts of two uploads");
            }
        }
        Ok(writers.into_iter().try_for_each(|thread| thread.join().unwrap())?)
    })
}

fn waiting_for_idle_covers_every_stream_and_thread(target: &Target) -> Verdict {
    let device = target.open()?;
    let work = || -> Verdict<[Fence; 2]> {
        let mut list = device.command_list();
        list.fill(&device.allocate(4 * MIB, Memory::Device)?, 1u8)?;
        Ok([device.stream()?.submit(&list)?, device.new_stream()?.submit(&list)?])
    };
    let mut fences = work()?.to_vec();
    device.stream()?.wait_idle()?;
    assert!(fences[0].is_done());
    fences.extend(thread::scope(|scope| scope.spawn(work).join().unwrap())?);
    let (gate, held) = hold(&device, |_| Ok(()))?;
    fences.push(held);
    let opener = thread::spawn(|| gate.signal());
    device.wait_idle()?;
    assert!(fences.iter().all(|fence| fence.status() == Some(Ok(()))), "{fences:?}");
    opener.join().unwrap();
    Ok(())
}

fn two_devices_used_in_turn_keep_their_own_data(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let mut sides = [Modelled::zeros(&a, 1000, Memory::Device)?, Modelled::zeros(&b, 1000, Memory::Device)?];
    for turn in 0..20 {
        let data = &mut sides[turn as usize % 2];
        data.upload(turn, &noise(turn, 400))?;
        let mut list = data.buffer.device().command_list();
        list.copy(data.buffer.slice(..500), data.buffer.slice(500..))?;
        data.buffer.device().stream()?.submit(&list)?;
        data.bytes.copy_within(..500, 500);
    }
    sides.iter().try_for_each(|data| data.verify(data.buffer.device().selector()))
}

fn work_waits_for_another_devices_fence(pair: &Pair) -> Verdict {
    let (a, b) = pair.open()?;
    let buffers = [a.allocate(8, Memory::Device)?, b.allocate(8, Memory::Device)?];
    let gate = Event::new();
    let mut fences = vec![gate.fence()];
    for n in 0..8 {
        // Each link waits for all before it, and some of them twice.
        let (buffer, waits) = (&buffers[n as usize % 2], [&fences[..], &fences[n as usize / 2..]].concat());
        fences.push(submit_after(buffer.device(), &waits, |list| list.fill(buffer.slice(n..=n), 1u8))?);
    }
    assert!(fences.iter().all(|fence| !fence.is_done()));
    gate.signal();
    fences[8].wait()?;
    assert!(fences.iter().all(Fence::is_done));
    holds(&buffers[0], &[1, 0].repeat(4), "the first device")?;
    holds(&buffers[1], &[0, 1].repeat(4), "the second device")
}
