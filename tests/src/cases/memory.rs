//! Staging, spilling and dropped buffers all stay within their bounds.

use std::thread;

use crossrhi::{BufferDesc, DeviceDesc, ErrorKind, Format, ImageDesc, Memory, Schedule, UploadBatch};

use super::gate::hold;
use crate::check::{KIB, MIB, Modelled, eventually, fails, holds, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(crate) fn cases() -> Vec<Case> {
    cases!["memory":
        device(a_hundred_thousand_uploads_stay_under_the_staging_limit),
        device(threads_share_one_staging_limit),
        device(half_a_gibibyte_goes_through_bounded_staging),
        device(an_upload_behind_a_held_write_spills_and_does_not_hang),
        device(past_the_spill_limit_an_upload_is_refused_whole),
        device(held_uploads_do_not_starve_other_transfers),
        device(tickets_own_their_memory_outside_the_limit),
        device(mapped_and_dropped_memory_returns_without_a_submission),
        device(dropped_buffers_of_unfinished_work_do_not_pile_up),
        device(a_staging_limit_that_is_too_small_is_refused),
        device(the_report_lists_live_memory_by_label_and_keeps_the_peak),
        device(a_small_cpu_buffer_is_shared_however_many_there_are),
    ]
}

fn a_hundred_thousand_uploads_stay_under_the_staging_limit(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(2 * MIB))?;
    let (mut data, pool) = (Modelled::zeros(&device, MIB, Memory::Device)?, noise(1, 2 * KIB));
    for n in 0..100_000 {
        data.upload(n * 1021 % (MIB - 256), &pool[n as usize % 1777..][..256])?;
        let usage = device.memory_usage();
        assert!(usage.staging <= 2 * MIB && usage.spilled == 0, "after {n} uploads: {usage:?}");
    }
    data.verify("afterwards")
}

fn threads_share_one_staging_limit(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let work = |seed: u64| -> Verdict {
        let mut data = Modelled::zeros(&device, 3 * MIB, Memory::Device)?;
        for (round, len) in (0..).zip([3 * MIB - 9, 100, 700 * KIB, 2 * MIB + 1, 5]) {
            data.upload(round, &noise(seed * 10 + round, len))?;
            assert!(device.memory_usage().staging <= MIB, "{:?}", device.memory_usage());
            data.verify(format_args!("thread {seed}, round {round}"))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..6).map(|seed| scope.spawn(move || work(seed))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn half_a_gibibyte_goes_through_bounded_staging(target: &Target) -> Verdict {
    const SIZE: u64 = 512 * MIB;
    const PIECE: u64 = 8 * MIB;
    let device = target.open()?;
    require(device.info().limits.max_buffer_size >= SIZE, "max_buffer_size is under 512 MiB")?;
    let buffer = device.allocate(SIZE, Memory::Device)?;
    let fill =
        |first: u64, part: &mut [u64]| part.iter_mut().zip(first..).for_each(|(word, index)| *word = !index);
    device.upload_with(UploadBatch::new().write_with(&buffer, fill), &Schedule::new())?;
    let usage = device.memory_usage();
    assert!(usage.staging <= 64 * MIB && usage.spilled == 0, "{usage:?}");
    assert!(!target.has_option("staged") || device.counters().staged_bytes >= SIZE);
    let (mut piece, mut expected) = (vec![0u64; PIECE as usize / 8], vec![0u64; PIECE as usize / 8]);
    for offset in (0..SIZE).step_by(PIECE as usize) {
        buffer.readback(offset, &mut piece)?;
        fill(offset / 8, &mut expected);
        same_bytes(
            bytemuck::cast_slice(&piece),
            bytemuck::cast_slice(&expected),
            format_args!("at {offset}"),
        );
    }
    Ok(())
}

fn an_upload_behind_a_held_write_spills_and_does_not_hang(target: &Target) -> Verdict {
    const SIZE: u64 = 128 * MIB;
    let device = target.open()?;
    let (buffer, bytes) = (device.allocate(SIZE + 2, Memory::Device)?, noise(1, SIZE));
    let (gate, _) = hold(&device, |list| list.fill(&buffer, 9u8))?;
    buffer.upload(1, &bytes)?;
    assert!(device.memory_usage().staging <= 64 * MIB, "{:?}", device.memory_usage());
    gate.signal();
    let all = buffer.to_vec::<u8>()?;
    same_bytes(&all[1..=SIZE as usize], &bytes, "the upload");
    assert_computed_eq!([all[0], all[SIZE as usize + 1]], [9, 9]);
    eventually("spilled memory is freed", || device.memory_usage().spilled == 0);
    Ok(())
}

fn past_the_spill_limit_an_upload_is_refused_whole(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB).spill_limit(4 * MIB))?;
    let mut data = Modelled::zeros(&device, 16 * MIB, Memory::Device)?;
    for round in 1..=2 {
        let (gate, _) = hold(&device, |list| list.fill(&data.buffer, round))?;
        data.bytes.fill(round);
        data.upload(5, &noise(1, 3 * MIB))?;
        fails(data.buffer.upload(0, &noise(2, 8 * MIB)), ErrorKind::OutOfMemory, &["spill_limit"]);
        data.upload(9 * MIB, &noise(3, 100))?;
        let usage = device.memory_usage();
        assert!(usage.staging <= MIB && (1..=4 * MIB).contains(&usage.spilled), "{usage:?}");
        gate.signal();
        data.verify("without the refused upload")?;
        eventually("spilled memory is freed", || device.memory_usage().spilled == 0);
    }
    Ok(())
}

fn held_uploads_do_not_starve_other_transfers(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let mut held = Modelled::zeros(&device, 4 * MIB, Memory::Device)?;
    let (gate, _) = hold(&device, |list| list.zero(&held.buffer))?;
    for n in 0..1024 {
        held.upload(n * 4 * KIB, &noise(n, 4 * KIB))?;
    }
    for size in [10, 5 * MIB] {
        Modelled::noise(&device, size, Memory::Device, size)?.verify("beside held uploads")?;
    }
    gate.signal();
    held.verify("the held uploads")
}

fn tickets_own_their_memory_outside_the_limit(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB).spill_limit(0))?;
    let (buffer, mut tickets) = (device.allocate(2 * MIB, Memory::Device)?, Vec::new());
    for n in 0..8 {
        buffer.upload(0, &noise(n, 2 * MIB))?;
        tickets.push(buffer.readback_async::<u8>()?);
        assert!(device.memory_usage().staging <= MIB);
    }
    for (n, ticket) in (0..).zip(tickets) {
        same_bytes(&ticket.wait()?, &noise(n, 2 * MIB), format_args!("ticket {n}"));
    }
    Ok(())
}

fn mapped_and_dropped_memory_returns_without_a_submission(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().cache_limit(4 * MIB))?;
    for n in 0..90 {
        let memory = [Memory::Upload, Memory::Readback, Memory::Shared][n % 3];
        device.allocate(MIB, memory)?.map_write::<u8>()?.write(0, &[1])?;
        eventually("the buffer is freed", || device.memory_usage().buffers == 0);
        assert!(device.memory_usage().cached <= 4 * MIB);
    }
    Ok(())
}

fn dropped_buffers_of_unfinished_work_do_not_pile_up(target: &Target) -> Verdict {
    const SIZE: u64 = 8 * MIB;
    const ROUNDS: u64 = 150;
    let device = target.open()?;
    let (tally, stream) = (device.allocate(ROUNDS, Memory::Device)?, device.stream()?);
    for n in 0..ROUNDS {
        let (scratch, mut list) = (device.allocate(SIZE, Memory::Device)?, device.command_list());
        list.fill(&scratch, n as u8)?;
        list.copy(scratch.slice(SIZE - 1..), tally.slice(n..=n))?;
        stream.submit(&list)?;
        assert!(device.memory_usage().buffers < ROUNDS * SIZE / 2, "round {n}: {:?}", device.memory_usage());
    }
    eventually("finished work retires with no further call", || device.memory_usage().buffers < SIZE);
    holds(&tally, &(0..ROUNDS as u8).collect::<Vec<_>>(), "one byte a round")
}

fn a_staging_limit_that_is_too_small_is_refused(target: &Target) -> Verdict {
    for limit in [0, MIB - 1] {
        refused(
            target.registry().open(target.selector(), &DeviceDesc::new().staging_limit(limit)),
            &["staging_limit"],
        );
    }
    let device = target
        .open_with(&DeviceDesc::new().staging_limit(u64::MAX).spill_limit(u64::MAX).cache_limit(u64::MAX))?;
    Modelled::noise(&device, 3 * MIB, Memory::Device, 1)?.verify("with no limits")
}

fn the_report_lists_live_memory_by_label_and_keeps_the_peak(target: &Target) -> Verdict {
    let device = target.open()?;
    let labelled = |size, label| device.allocate_with(&BufferDesc::new(size, Memory::Device).label(label));
    let (weights, scratch) =
        ([labelled(3000, "weights")?, labelled(5000, "weights")?], labelled(MIB, "scratch")?);
    let _others = (device.allocate(10, Memory::Shared)?, weights[0].clone());
    let _image = device.new_image(&ImageDesc::d2(Format::R8Uint, [256, 16]).label("weights"))?;
    let (gate, fence) = hold(&device, |list| list.fill(&scratch, 1u8))?;
    drop(scratch);

    let report = device.memory_report()?;
    let live: Vec<_> =
        report.live.iter().map(|it| (it.label.as_deref(), it.is_image, it.count, it.bytes)).collect();
    assert_eq!(
        live,
        [(Some("weights"), false, 2, 8000), (Some("weights"), true, 1, 4096), (None, false, 1, 10)]
    );
    assert_eq!((report.held_by_work, report.now.buffers), (MIB, MIB + 12_106));
    assert!(report.to_string().contains("2 buffers \"weights\""), "{report}");

    gate.signal();
    fence.wait()?;
    device.wait_idle()?;
    let report = device.memory_report()?;
    assert_eq!((report.held_by_work, report.now.cached, report.peak.buffers), (0, MIB, MIB + 12_106));
    device.trim();
    let report = device.memory_report()?;
    assert_eq!((report.now.cached, report.peak.cached), (0, MIB));
    Ok(())
}

/// Past a few thousand, the CPU backend's small buffers share pages.
fn a_small_cpu_buffer_is_shared_however_many_there_are(target: &Target) -> Verdict {
    let (device, cpu) = (target.open()?, crossrhi::open("cpu")?);
    let buffers = (0..4200u32)
        .map(|index| cpu.buffer_from(&[index; 4], Memory::Shared))
        .collect::<Result<Vec<_>, _>>()?;
    require(buffers[0].share(&device).is_ok(), "the device imports no host memory")?;
    let aliases = buffers[4150..]
        .iter()
        .step_by(2)
        .map(|buffer| buffer.share(&device))
        .collect::<Result<Vec<_>, _>>()?;
    let mut list = device.command_list();
    aliases.iter().try_for_each(|alias| {
        list.copy(alias.slice(..4), alias.slice(12..)).and(list.fill(alias.slice(..4), 7u32))
    })?;
    device.stream()?.submit(&list)?;
    for (index, buffer) in (0u32..).zip(&buffers).skip(4140) {
        let first = if index >= 4150 && index % 2 == 0 { 7 } else { index };
        assert_computed_eq!(buffer.to_vec::<u32>()?, [first, index, index, index]);
    }
    Ok(())
}
