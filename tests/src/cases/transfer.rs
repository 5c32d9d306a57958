//! Uploads and readbacks: plain, batched, by closure and by ticket.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use crossrhi::{DeviceDesc, ErrorKind, Event, Memory, ReadbackBatch, Schedule, SubmitDesc, UploadBatch};

use super::gate::{hold, submit};
use crate::check::{
    KIB, MEMORIES, MIB, Modelled, eventually, fails, holds, indices, noise, refused, same_bytes,
};
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases, groups_for};

pub(crate) fn cases() -> Vec<Case> {
    cases!["transfer":
        device(every_small_length_at_every_small_offset),
        device(long_transfers_at_odd_offsets),
        device(an_upload_has_read_its_slice_when_it_returns),
        device(bad_ranges_are_refused_and_change_nothing),
        device(a_batch_over_many_buffers_is_one_submission),
        device(a_batch_with_one_bad_part_changes_nothing),
        device(small_uploads_are_gathered_and_keep_their_order),
        device(gathered_uploads_are_seen_by_every_kind_of_use),
        device(a_closure_gets_zeroed_parts_in_order),
        device(a_closure_may_not_block),
        device(a_closure_that_panics_leaves_the_device_working),
        device(a_ticket_holds_the_bytes_as_they_were_at_its_call),
        device(a_ticket_can_be_awaited_or_dropped),
        device(transfers_wait_for_their_fences),
        device(transfers_keep_their_place_in_a_stream),
        device(a_failed_fence_fails_the_transfer),
        device(the_next_frame_uploads_while_this_frames_kernel_is_held),
    ]
}

fn every_small_length_at_every_small_offset(target: &Target) -> Verdict {
    const SLOT: u64 = 80;
    let device = target.open()?;
    let places = || (0..67 * 8).map(|slot| (slot * SLOT + slot % 8, slot / 8 + 1));
    for memory in MEMORIES {
        let mut data = Modelled::noise(&device, 67 * 8 * SLOT, memory, 0)?;
        for (offset, len) in places() {
            data.upload(offset, &noise(offset, len + 1)[1..])?;
        }
        data.verify("uploads")?;
        for (offset, len) in places() {
            let (mut host, mut expected) = ([0xEE; 70], [0xEE; 70]);
            data.buffer.readback(offset, &mut host[1..=len as usize])?;
            expected[1..=len as usize].copy_from_slice(&data.bytes[indices(offset..offset + len)]);
            same_bytes(&host, &expected, format_args!("{len} bytes from {offset} of {memory:?}"));
        }
    }
    Ok(())
}

fn long_transfers_at_odd_offsets(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        for (offset, len) in [(1, 2 * 64 * KIB + 37), (7, 2 * 64 * KIB + 37), (3, 9 * MIB + 1)] {
            let mut data = Modelled::noise(&device, len + 16, memory, 1)?;
            data.upload(offset, &noise(2, len))?;
            data.verify("upload")?;
            holds(data.buffer.slice(5..5 + len), &data.bytes[indices(5..5 + len)], "readback")?;
        }
    }
    Ok(())
}

fn an_upload_has_read_its_slice_when_it_returns(target: &Target) -> Verdict {
    let device = target.open()?;
    for len in [16, 3 * MIB] {
        let (buffer, mut bytes) = (device.allocate(len, Memory::Device)?, noise(1, len));
        let (gate, _) = hold(&device, |list| list.fill(&buffer, 9u8))?;
        buffer.upload(0, &bytes)?;
        bytes.fill(0);
        gate.signal();
        holds(&buffer, &noise(1, len), "the slice as it was")?;
    }
    Ok(())
}

fn bad_ranges_are_refused_and_change_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (data, mut host) = (Modelled::noise(&device, 100, memory, 1)?, [7u32; 2]);
        for offset in [93, 100, 1 << 40, u64::MAX - 7, u64::MAX] {
            refused(data.buffer.upload(offset, &host), &[&offset.to_string()]);
            refused(data.buffer.readback(offset, &mut host), &[&offset.to_string()]);
        }
        refused(data.buffer.slice(..101).readback_async::<u8>(), &["101", "100"]);
        refused(data.buffer.slice(..99).readback_async::<u32>(), &["99"]);
        assert_eq!(host, [7; 2]);
        data.verify("after the refusals")?;
    }
    Ok(())
}

fn a_batch_over_many_buffers_is_one_submission(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut all: Vec<_> =
        (0..200).map(|n| Modelled::noise(&device, 310, MEMORIES[n % 4], 0)).collect::<Verdict<_>>()?;
    let parts: Vec<_> = (0..200).map(|n| noise(n + 1, 100 + n)).collect();
    let submissions = || device.wait_idle().map(|()| device.counters().submissions);

    let before = submissions()?;
    let upload = (all.iter().zip(&parts)).fold(UploadBatch::new(), |upload, (data, part)| {
        upload.write(part, data.buffer.slice(3..3 + part.len() as u64))
    });
    device.upload_with(upload, &Schedule::new())?.wait()?;
    let between = submissions()?;
    let mut hosts = vec![[0u8; 310]; 200];
    let readback = all
        .iter()
        .zip(&mut hosts)
        .fold(ReadbackBatch::new(), |batch, (data, host)| batch.read(&data.buffer, host));
    device.readback_with(readback, &Schedule::new())?;
    let used = [between - before, submissions()? - between];
    assert!(used[0] <= 1 && used[1] <= 1, "submissions for the upload and the readback: {used:?}");

    for ((data, part), host) in all.iter_mut().zip(&parts).zip(&hosts) {
        data.expect(3, part);
        same_bytes(host, &data.bytes, "one buffer of the batch");
    }
    device.upload_with(UploadBatch::new(), &Schedule::new())?.wait()?;
    Ok(device.readback_with(ReadbackBatch::new(), &Schedule::new())?)
}

fn a_batch_with_one_bad_part_changes_nothing(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (good, foreign) =
        (Modelled::noise(&device, 8, Memory::Device, 1)?, other.allocate(8, Memory::Device)?);
    let (spare, mapped) = (device.allocate(8, Memory::Device)?, device.allocate(8, Memory::Shared)?);
    let _guard = mapped.map_mut::<u8>()?;
    let (now, elsewhere) = (Schedule::new(), other.stream()?);
    for (bad, schedule) in [
        (spare.slice(1..9), &now),
        (spare.slice(..7), &now),
        (foreign.slice(..), &now),
        (mapped.slice(..), &now),
        (spare.slice(..), &Schedule::new().on(&elsewhere)),
    ] {
        refused(
            device.upload_with(UploadBatch::new().write(&[1u64], &good.buffer).write(&[2u64], bad), schedule),
            &[],
        );
        let (mut first, mut second) = ([7u64], [7u64]);
        refused(
            device.readback_with(
                ReadbackBatch::new().read(&good.buffer, &mut first).read(bad, &mut second),
                schedule,
            ),
            &[],
        );
        assert_eq!([first, second], [[7]; 2]);
        good.verify("the good part")?;
    }
    Ok(())
}

fn small_uploads_are_gathered_and_keep_their_order(target: &Target) -> Verdict {
    let device = target.open()?;
    let (mut data, mut random) =
        (Modelled::zeros(&device, 64 * KIB, Memory::Device)?, fastrand::Rng::with_seed(1));
    for n in 0..10_000 {
        data.upload(random.u64(..=64 * KIB - 256), &noise(n, 256))?;
    }
    data.verify("10,000 uploads that overlap at random")?;
    let submissions = device.counters().submissions;
    assert!(submissions <= 100, "10,000 small uploads took {submissions} submissions");
    Ok(())
}

fn gathered_uploads_are_seen_by_every_kind_of_use(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, copy) = (device.allocate(8, Memory::Device)?, device.allocate(8, Memory::Shared)?);
    let upload = |value: u64| {
        let send = || device.upload_with(UploadBatch::new().write(&[value], &buffer), &Schedule::new());
        thread::scope(|scope| scope.spawn(send).join().unwrap())
    };
    upload(1)?;
    assert_computed_eq!(buffer.to_vec::<u64>()?, [1]);
    upload(2)?;
    submit(&device, |list| list.copy(&buffer, &copy))?;
    upload(3)?;
    assert_computed_eq!(*copy.map::<u64>()?, [2]);
    assert_computed_eq!(buffer.resized(8)?.to_vec::<u64>()?, [3]);
    upload(4)?.wait()?;
    pollster::block_on(upload(5)?)?;
    let polled = upload(6)?;
    eventually("a polled upload ends", || polled.is_done());
    let waited = upload(7)?;
    device.wait_idle()?;
    assert_eq!(waited.status(), Some(Ok(())));
    upload(8)?;
    device.flush()?;
    let submissions = device.counters().submissions;
    device.wait_idle()?;
    assert_eq!(device.counters().submissions, submissions, "a flush leaves nothing to send");
    assert_computed_eq!(buffer.to_vec::<u64>()?, [8]);
    Ok(())
}

fn a_closure_gets_zeroed_parts_in_order(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    for memory in MEMORIES {
        for (count, held) in [(1, false), (1000, true), (300_001, false), (300_001, true)] {
            // This leaves other bytes in the destination and in staging.
            let mut data = Modelled::noise(&device, 12 * count + 8, memory, 1)?;
            let gate =
                held.then(|| hold(&device, |list| list.fill(data.buffer.slice(4..8), 1u8))).transpose()?;
            let mut next = 0;
            let fill = |first: u64, part: &mut [[u32; 3]]| {
                assert_eq!(first, next);
                assert!(part.iter().all(|element| *element == [0; 3]), "a part at {first} holds old bytes");
                part.iter_mut().zip(first..).for_each(|(element, index)| element[1] = index as u32 + 1);
                next += part.len() as u64;
            };
            device.upload_with(
                UploadBatch::new().write_with(data.buffer.slice(4..4 + 12 * count), fill),
                &Schedule::new(),
            )?;
            assert_eq!(next, count);
            if let Some((gate, _)) = gate {
                gate.signal();
            }
            let expected: Vec<_> = (1..=count as u32).map(|n| [0, n, 0]).collect();
            data.expect(4, bytemuck::cast_slice(&expected));
            data.verify(format_args!("{count} elements, held: {held}"))?;
        }
    }
    Ok(())
}

fn a_closure_may_not_block(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, never) = (device.allocate(64, Memory::Device)?, Event::new());
    let fill = |_: u64, part: &mut [u8]| {
        refused(never.fence().wait(), &[]);
        refused(buffer.to_vec::<u8>(), &[]);
        refused(device.wait_idle(), &[]);
        part.fill(1);
    };
    device.upload_with(UploadBatch::new().write_with(&buffer, fill), &Schedule::new())?;
    holds(&buffer, &[1; 64], "afterwards")
}

fn a_closure_that_panics_leaves_the_device_working(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    for size in [64, 3 * MIB] {
        let mut data = Modelled::noise(&device, size, Memory::Device, 1)?;
        let upload =
            UploadBatch::new().write_with(&data.buffer, |_, _: &mut [u8]| panic!("the closure gives up"));
        let call = panic::catch_unwind(AssertUnwindSafe(|| device.upload_with(upload, &Schedule::new())));
        assert!(call.is_err(), "the panic is the caller's");
        if let Ok(bytes) = data.buffer.to_vec::<u8>() {
            same_bytes(&bytes, &data.bytes, "what is not poisoned is as it was");
        }
        data.upload(0, &noise(2, size))?;
        data.verify("overwritten")?;
    }
    Ok(device.wait_idle()?)
}

fn a_ticket_holds_the_bytes_as_they_were_at_its_call(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let buffer = device.allocate(1000, memory)?;
        let (gate, _) = hold(&device, |list| list.fill(&buffer, 1u32))?;
        let first = buffer.readback_async::<u32>()?;
        buffer.upload(400, &[2u32; 2])?;
        let second = buffer.slice(396..412).readback_async::<u32>()?;
        buffer.upload(0, &[3u32; 250])?;
        assert!(!first.fence().is_done() && !second.fence().is_done());
        drop(buffer);
        gate.signal();
        assert_computed_eq!(*second.wait()?, [1, 2, 2, 1]);
        assert_computed_eq!(*first.wait()?, [1; 250]);
    }
    Ok(())
}

fn a_ticket_can_be_awaited_or_dropped(target: &Target) -> Verdict {
    let device = target.open()?;
    let (data, gate) = (Modelled::noise(&device, MIB + 1, Memory::Device, 1)?, Event::new());
    let later = Schedule::new().after(&gate.fence());
    drop(data.buffer.readback_async_with::<u8>(&later)?);
    let ticket = data.buffer.slice(1..).readback_async_with::<u8>(&later)?;
    let reader = thread::spawn(move || pollster::block_on(ticket.into_future()));
    gate.signal();
    let bytes = reader.join().unwrap()?;
    drop((device, data.buffer));
    same_bytes(&bytes, &data.bytes[1..], "after the device was dropped");
    Ok(())
}

fn transfers_wait_for_their_fences(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (buffer, first, second) = (device.allocate(64, memory)?, Event::new(), Event::new());
        let both = [first.fence(), second.fence()];
        let fence = device
            .upload_with(UploadBatch::new().write(&[1u8; 64], &buffer), &Schedule::new().after_all(&both))?;
        first.signal();
        fails(fence.wait_timeout(std::time::Duration::from_millis(10)), ErrorKind::Timeout, &[]);
        second.signal();
        fence.wait()?;

        let (gate, mut host) = (Event::new(), [0u8; 64]);
        let gated = gate.fence();
        let opener = thread::spawn(|| gate.signal());
        device
            .readback_with(ReadbackBatch::new().read(&buffer, &mut host), &Schedule::new().after(&gated))?;
        assert!(gated.is_done());
        opener.join().unwrap();
        assert_computed_eq!(host, [1; 64]);
    }
    Ok(())
}

fn transfers_keep_their_place_in_a_stream(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (written, read) = (device.allocate(64, memory)?, Modelled::noise(&device, 64, memory, 1)?);
        let (stream, gate, empty) = (device.new_stream()?, Event::new(), device.command_list());
        stream.submit_with(&empty, &SubmitDesc::new().after(&gate.fence()))?;
        let upload = device
            .upload_with(UploadBatch::new().write(&[1u8; 64], &written), &Schedule::new().on(&stream))?;
        let ticket = read.buffer.readback_async_with::<u8>(&Schedule::new().on(&stream))?;
        let last = stream.submit(&empty)?;
        read.verify("a readback on no stream goes ahead")?;
        assert!(!upload.is_done() && !ticket.fence().is_done());
        gate.signal();
        last.wait()?;
        assert!(upload.is_done() && ticket.fence().is_done());
        same_bytes(&ticket.wait()?, &read.bytes, "ticket");
        holds(&written, &[1; 64], "upload")?;
    }
    Ok(())
}

fn a_failed_fence_fails_the_transfer(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in MEMORIES {
        let (read, written, gate) =
            (Modelled::noise(&device, 8, memory, 1)?, device.allocate(8, memory)?, Event::new());
        let later = Schedule::new().after(&gate.fence());
        let upload = device.upload_with(UploadBatch::new().write(&[1u64], &written), &later)?;
        let ticket = read.buffer.readback_async_with::<u8>(&later)?;
        drop(gate);
        fails(upload.wait(), ErrorKind::Cancelled, &[]);
        fails(written.to_vec::<u8>(), ErrorKind::Cancelled, &[]);
        fails(ticket.wait(), ErrorKind::Cancelled, &[]);
        let mut host = [7u64];
        fails(
            device.readback_with(ReadbackBatch::new().read(&read.buffer, &mut host), &later),
            ErrorKind::Cancelled,
            &[],
        );
        assert_eq!(host, [7]);
        read.verify("what was only to be read")?;
    }
    Ok(())
}

fn the_next_frame_uploads_while_this_frames_kernel_is_held(target: &Target) -> Verdict {
    const WORDS: u64 = 100_000;
    let device = target.open()?;
    let kernel = target.kernel(&device, TestKernel::Add)?;
    let (compute, transfer) = (device.new_stream()?, device.new_stream()?);
    let [even, odd, out] = [(); 3].map(|()| device.allocate(4 * WORDS, Memory::Device));
    let (inputs, out) = ([even?, odd?], out?);
    let frame = |n: u32| (0..WORDS as u32).map(|index| index * 7 + n).collect::<Vec<_>>();
    inputs[0].upload(0, &frame(0))?;
    for n in 0..4 {
        let (gate, mut list) = (Event::new(), device.command_list());
        list.dispatch(
            &kernel,
            &[inputs[n as usize % 2].slice(..), out.slice(..)],
            &100u32.to_ne_bytes(),
            groups_for(WORDS),
        )?;
        let computed = compute.submit_with(&list, &SubmitDesc::new().after(&gate.fence()))?;
        let result = out.readback_async_with::<u32>(&Schedule::new().on(&compute))?;

        let next = frame(n + 1);
        device
            .upload_with(
                UploadBatch::new().write(&next, &inputs[(n as usize + 1) % 2]),
                &Schedule::new().on(&transfer),
            )?
            .wait()?;
        assert!(!computed.is_done());
        gate.signal();
        same_bytes(
            bytemuck::cast_slice(&result.wait()?),
            bytemuck::cast_slice(&frame(n + 100)),
            format_args!("frame {n}"),
        );
    }
    Ok(())
}
