//! Mapping guards.

use std::{mem, thread};

use crossrhi::{Device, Memory};

use super::gate::{hold, poison, submit};
use crate::check::{MIB, Modelled, holds, indices, noise, refused, same_bytes};
use crate::{Case, Target, Verdict, cases};

const READABLE: [Memory; 2] = [Memory::Readback, Memory::Shared];

pub(crate) fn cases() -> Vec<Case> {
    cases!["mapping":
        device(the_memory_kind_decides_what_can_be_mapped),
        device(host_and_device_see_each_others_writes),
        device(a_write_only_guard_checks_its_index),
        device(misaligned_typed_views_are_refused),
        device(mapping_waits_for_earlier_work),
        device(mapping_does_not_wait_for_work_that_it_does_not_meet),
        device(a_use_that_conflicts_with_a_guard_is_refused),
        device(readers_and_disjoint_ranges_go_on_beside_a_guard),
        device(a_guard_claims_whole_units_and_the_refusal_says_so),
        device(a_guard_outlives_its_buffer_and_device_on_another_thread),
        device(a_forgotten_guard_only_keeps_its_range).leaks(),
        device(poisoned_bytes_cannot_be_mapped),
        device(mapped_memory_can_be_uploaded_and_read_into),
    ]
}

/// Rounds `bytes` up to where shared memory tells one use from the next.
fn whole_units(device: &Device, bytes: u64) -> Verdict<u64> {
    Ok(bytes.next_multiple_of(device.allocate(1, Memory::Shared)?.granularity()))
}

fn a_guard_claims_whole_units_and_the_refusal_says_so(target: &Target) -> Verdict {
    let device = target.open()?;
    assert_eq!(device.allocate(1, Memory::Device)?.granularity(), 1);
    let unit = whole_units(&device, 1)?;
    let mut data = Modelled::noise(&device, 3 * unit, Memory::Shared, 1)?;
    let mut guard = data.buffer.slice(unit..=unit).map_mut::<u8>()?;
    guard[0] = 1;
    let words: &[&str] = if unit > 1 { &["granularity", &unit.to_string()] } else { &[] };
    refused(data.buffer.upload(2 * unit - 1, &[0u8]), words);
    data.upload(unit - 1, &[2])?;
    data.upload(2 * unit, &[3])?;
    drop(guard);
    data.expect(unit, &[1]);
    data.verify("the units on both sides of a guard")
}

fn the_memory_kind_decides_what_can_be_mapped(target: &Target) -> Verdict {
    let device = target.open()?;
    let (private, upload) = (device.allocate(64, Memory::Device)?, device.allocate(64, Memory::Upload)?);
    refused(private.map_write::<u8>(), &["Device"]);
    for (buffer, kind) in [(&private, "Device"), (&upload, "Upload")] {
        refused(buffer.map::<u8>(), &[kind]);
        refused(buffer.map_mut::<u8>(), &[kind]);
    }
    assert_eq!(upload.map_write::<u32>()?.len(), 16);
    Ok(())
}

fn host_and_device_see_each_others_writes(target: &Target) -> Verdict {
    let device = target.open()?;
    let private = device.allocate(1000, Memory::Device)?;
    for memory in READABLE {
        let mut data = Modelled::noise(&device, 1000, memory, 1)?;
        // The ranges straddle every usual size of cache line and flush atom.
        for (start, end) in [(0, 1000), (1, 2), (63, 65), (127, 513), (999, 1000)] {
            let bytes = noise(start + 2, end - start);
            data.buffer.slice(start..end).map_mut::<u8>()?.copy_from_slice(&bytes);
            data.expect(start, &bytes);
            submit(&device, |list| list.copy(&data.buffer, &private))?;
            holds(&private, &data.bytes, "the device's view")?;

            submit(&device, |list| list.fill(data.buffer.slice(start..end), end as u8))?;
            data.expect(start, &vec![end as u8; bytes.len()]);
            same_bytes(&data.buffer.map::<u8>()?, &data.bytes, "the host's view");
        }
        same_bytes(
            bytemuck::cast_slice(&data.buffer.slice(8..40).map::<u64>()?),
            &data.bytes[8..40],
            "typed",
        );
    }
    Ok(())
}

fn a_write_only_guard_checks_its_index(target: &Target) -> Verdict {
    let device = target.open()?;
    for memory in [Memory::Upload, Memory::Readback, Memory::Shared] {
        let mut data = Modelled::noise(&device, 64, memory, 1)?;
        let mut guard = data.buffer.slice(8..40).map_write::<u32>()?;
        assert_eq!(guard.len(), 8);
        guard.write(6, &[1, 2])?;
        guard.write(8, &[])?;
        refused(guard.write(7, &[3, 4]), &["8"]);
        refused(guard.write(!0, &[5]), &[]);
        drop(guard);
        data.expect(32, bytemuck::cast_slice(&[1u32, 2]));
        let private = device.allocate(64, Memory::Device)?;
        submit(&device, |list| list.copy(&data.buffer, &private))?;
        holds(&private, &data.bytes, "the device's view")?;
    }
    Ok(())
}

fn misaligned_typed_views_are_refused(target: &Target) -> Verdict {
    let buffer = target.open()?.allocate(64, Memory::Shared)?;
    for slice in [buffer.slice(2..10), buffer.slice(4..11), buffer.slice(60..68)] {
        refused(slice.map::<u32>(), &[]);
        refused(slice.map_mut::<u32>(), &[]);
        refused(slice.map_write::<u32>(), &[]);
    }
    refused(buffer.map::<()>(), &[]);
    assert_eq!(*buffer.map_mut::<u64>()?, [0; 8], "a refusal leaves no claim behind");
    Ok(())
}

fn mapping_waits_for_earlier_work(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, copy) =
        (device.allocate(4 * MIB, Memory::Shared)?, device.allocate(4 * MIB, Memory::Device)?);
    let (gate, write) = hold(&device, |list| list.fill(&buffer, 7u8))?;
    let opener = thread::spawn(|| gate.signal());
    same_bytes(&buffer.map::<u8>()?, &vec![7; 4 * MIB as usize], "after a write");
    assert!(write.is_done());
    opener.join().unwrap();

    let (gate, _) = hold(&device, |list| list.copy(&buffer, &copy))?;
    let opener = thread::spawn(|| gate.signal());
    buffer.map_mut::<u8>()?.fill(8);
    opener.join().unwrap();
    holds(&copy, &vec![7; 4 * MIB as usize], "a read that came before the mapping")
}

fn mapping_does_not_wait_for_work_that_it_does_not_meet(target: &Target) -> Verdict {
    let device = target.open()?;
    let third = whole_units(&device, 101)?;
    let mut data = Modelled::noise(&device, 3 * third, Memory::Shared, 1)?;
    let (buffer, read) = (data.buffer.clone(), data.bytes[indices(0..third)].to_vec());
    let (gate, _) = hold(&device, |list| list.copy(buffer.slice(..third), buffer.slice(third..2 * third)))?;
    same_bytes(&buffer.slice(..third).map::<u8>()?, &read, "beside a held read");
    buffer.slice(2 * third..).map_mut::<u8>()?.fill(1);
    gate.signal();
    data.expect(third, &read);
    data.expect(2 * third, &vec![1; read.len()]);
    data.verify("afterwards")
}

fn a_use_that_conflicts_with_a_guard_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (mut data, other) =
        (Modelled::noise(&device, 100, Memory::Shared, 1)?, Modelled::noise(&device, 10, Memory::Device, 2)?);
    let (buffer, stream) = (data.buffer.clone(), device.stream()?);
    let (mut write, mut read) = (device.command_list(), device.command_list());
    write.fill(buffer.slice(49..59), 5u8)?;
    read.copy(buffer.slice(49..59), &other.buffer)?;

    let guard = buffer.slice(..50).map::<u8>()?;
    refused(stream.submit(&write), &[]);
    refused(buffer.upload(49, &[0u8; 2]), &[]);
    refused(buffer.slice(49..).map_mut::<u8>(), &[]);
    refused(buffer.slice(49..).map_write::<u8>(), &[]);
    refused(crossrhi::copy(&other.buffer, buffer.slice(49..59)), &[]);
    drop(guard);

    let guard = buffer.slice(..50).map_mut::<u8>()?;
    refused(stream.submit(&read), &[]);
    refused(buffer.readback(49, &mut [0u8; 2]), &[]);
    refused(buffer.readback_async::<u8>(), &[]);
    refused(buffer.resized(200), &[]);
    thread::scope(|scope| scope.spawn(|| refused(buffer.slice(49..).map::<u8>(), &[])).join().unwrap());
    drop(guard);

    data.verify("after the refusals")?;
    other.verify("after the refusals")?;
    stream.submit(&write)?.wait()?;
    data.bytes[49..59].fill(5);
    data.verify("once the guard is gone")
}

fn readers_and_disjoint_ranges_go_on_beside_a_guard(target: &Target) -> Verdict {
    let device = target.open()?;
    let part = whole_units(&device, 101)?;
    let mut data = Modelled::noise(&device, 4 * part, Memory::Shared, 1)?;
    let (buffer, read) = (data.buffer.clone(), data.bytes[indices(0..part)].to_vec());
    let (first, second) = (buffer.slice(..part).map::<u8>()?, buffer.slice(50..part).map::<u8>()?);
    let mut third = buffer.slice(part..2 * part).map_mut::<u8>()?;
    third.fill(3);
    submit(&device, |list| list.copy(buffer.slice(..part), buffer.slice(2 * part..3 * part)))?.wait()?;
    data.upload(3 * part, &[4; 100])?;
    assert_eq!((&*first, &*second), (&read[..], &read[50..]));
    drop(first);
    refused(buffer.upload(50, &[0u8]), &[]);
    drop((second, third));
    data.expect(part, &vec![3; read.len()]);
    data.expect(2 * part, &read);
    data.verify("afterwards")?;

    // Far more guards than a buffer tells busy ranges apart: the gaps between them stay free.
    let (count, unit) = (u64::from(device.info().limits.max_busy_ranges) * 3, buffer.granularity());
    let mut data = Modelled::zeros(&device, 2 * unit * count, Memory::Shared)?;
    let starts = || (0..count).map(|n| 2 * unit * n);
    let guards: Vec<_> =
        starts().map(|at| data.buffer.slice(at..=at).map_mut::<u8>()).collect::<Result<_, _>>()?;
    starts().try_for_each(|at| data.upload(at + unit, &[2]))?;
    for (at, mut guard) in starts().zip(guards) {
        guard[0] = 1;
        data.expect(at, &[1]);
    }
    data.verify("interleaved guards and uploads")
}

fn a_guard_outlives_its_buffer_and_device_on_another_thread(target: &Target) -> Verdict {
    let Modelled { buffer, bytes } = Modelled::noise(&target.open()?, MIB, Memory::Shared, 1)?;
    let mut guard = buffer.map_mut::<u8>()?;
    drop(buffer);
    let user = thread::spawn(move || {
        same_bytes(&guard, &bytes, "through the last handle");
        guard.fill(1);
    });
    user.join().unwrap();
    Ok(())
}

fn a_forgotten_guard_only_keeps_its_range(target: &Target) -> Verdict {
    let device = target.open()?;
    let half = whole_units(&device, 50)?;
    let buffer = device.allocate(half + 50, Memory::Shared)?;
    mem::forget(buffer.slice(..half).map_mut::<u8>()?);
    refused(buffer.upload(0, &[1u8]), &[]);
    buffer.upload(half, &[2u8; 50])?;
    device.wait_idle()?;
    holds(buffer.slice(half..), &[2; 50], "the other half")
}

fn poisoned_bytes_cannot_be_mapped(target: &Target) -> Verdict {
    let data = Modelled::noise(&target.open()?, 100, Memory::Shared, 1)?;
    let error = poison(data.buffer.slice(40..60))?;
    assert_eq!(data.buffer.map::<u8>().err(), Some(error.clone()));
    assert_eq!(data.buffer.slice(59..).map_mut::<u8>().err(), Some(error.clone()));
    same_bytes(&data.buffer.slice(60..).map::<u8>()?, &data.bytes[60..], "beside the poison");
    // A guard need not write every byte, so it heals none.
    drop(data.buffer.slice(40..60).map_write::<u8>());
    assert_eq!(data.buffer.to_vec::<u8>().err(), Some(error));
    Ok(())
}

fn mapped_memory_can_be_uploaded_and_read_into(target: &Target) -> Verdict {
    let device = target.open()?;
    for size in [whole_units(&device, 100)?, whole_units(&device, 5 * MIB + 1)?] {
        let mut shared = Modelled::noise(&device, 2 * size, Memory::Shared, size)?;
        let private = device.allocate(size, Memory::Device)?;
        let guard = shared.buffer.slice(..size).map::<u8>()?;
        private.upload(0, &guard)?;
        shared.buffer.upload(size, &guard)?;
        drop(guard);
        shared.bytes.copy_within(..size as usize, size as usize);
        shared.verify("uploaded from its own other half")?;

        let landing = device.allocate(size, Memory::Readback)?;
        private.readback(0, &mut landing.map_mut::<u8>()?)?;
        holds(&landing, &shared.bytes[..size as usize], "read back into a mapping")?;
    }
    Ok(())
}
