//! Copies and inline updates in a command list, and the list itself.

use std::ops::Bound;

use crossrhi::{CopyLayout, Memory};

use super::gate::{hold, submit};
use crate::check::{KIB, MEMORIES, MIB, Modelled, eventually, holds, indices, noise, refused};
use crate::run::FalseReport;
use crate::{Case, Target, Verdict, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["copy":
        device(every_small_length_at_every_small_offset),
        device(long_odd_copies_between_all_memory_kinds),
        device(a_large_copy_has_no_seams),
        device(neighbouring_ranges_of_one_buffer_can_be_copied),
        device(bad_copies_are_refused_and_change_nothing),
        device(another_devices_buffer_is_refused),
        device(commands_take_effect_in_order),
        device(ten_thousand_disjoint_copies_then_one_that_reads_them),
        device(an_update_keeps_its_own_copy_and_lands_between_commands),
        device(a_list_can_be_submitted_again),
        device(changing_a_list_leaves_earlier_submissions_alone),
        device(a_list_owns_its_buffers_until_it_is_cleared),
    ]
}

fn every_small_length_at_every_small_offset(target: &Target) -> Verdict {
    const SLOT: u64 = 80;
    let device = target.open()?;
    let _excuse = FalseReport::WholeBindings.excuse();
    let src = Modelled::noise(&device, SLOT, Memory::Device, 1)?;
    for memory in MEMORIES {
        let mut dst = Modelled::noise(&device, 67 * 64 * SLOT, memory, 2)?;
        let mut list = device.command_list();
        for slot in 0..67 * 64 {
            let (len, from, to) = (slot / 64 + 1, slot / 8 % 8, slot * SLOT + slot % 8);
            list.copy(src.buffer.slice(from..from + len), dst.buffer.slice(to..to + len))?;
            dst.expect(to, &src.bytes[indices(from..from + len)]);
        }
        device.stream()?.submit(&list)?;
        dst.verify("destination")?;
    }
    src.verify("source")
}

fn long_odd_copies_between_all_memory_kinds(target: &Target) -> Verdict {
    const LEN: u64 = 2 * 64 * KIB + 37;
    let device = target.open()?;
    for (from_kind, from) in MEMORIES.into_iter().zip([1, 3, 7, 13]) {
        let src = Modelled::noise(&device, LEN + 32, from_kind, from)?;
        for (to_kind, to) in MEMORIES.into_iter().zip([5, 1, 15, 9]) {
            let mut dst = Modelled::noise(&device, LEN + 32, to_kind, 100)?;
            submit(&device, |list| {
                list.copy(src.buffer.slice(from..from + LEN), dst.buffer.slice(to..to + LEN))
            })?;
            dst.expect(to, &src.bytes[indices(from..from + LEN)]);
            dst.verify(format_args!("from {from_kind:?}"))?;
        }
    }
    Ok(())
}

fn a_large_copy_has_no_seams(target: &Target) -> Verdict {
    const LEN: u64 = 24 * MIB + 11;
    let device = target.open()?;
    let (src, mut dst) = (
        Modelled::noise(&device, LEN + 9, Memory::Device, 1)?,
        Modelled::noise(&device, LEN + 9, Memory::Device, 2)?,
    );
    submit(&device, |list| list.copy(src.buffer.slice(3..3 + LEN), dst.buffer.slice(5..5 + LEN)))?;
    dst.expect(5, &src.bytes[indices(3..3 + LEN)]);
    dst.verify("destination")
}

fn neighbouring_ranges_of_one_buffer_can_be_copied(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut data = Modelled::noise(&device, 200, Memory::Device, 1)?;
    for (from, to) in [(1, 34), (101, 68)] {
        submit(&device, |list| {
            list.copy(data.buffer.slice(from..from + 33), data.buffer.slice(to..to + 33))
        })?;
        data.bytes.copy_within(indices(from..from + 33), to as usize);
    }
    data.verify("afterwards")
}

fn bad_copies_are_refused_and_change_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    let (src, mut dst) = (
        Modelled::noise(&device, 100, Memory::Device, 1)?,
        Modelled::noise(&device, 100, Memory::Device, 2)?,
    );
    let (a, b) = (&src.buffer, &dst.buffer);
    let reversed = (Bound::Included(20), Bound::Excluded(10));
    let mut list = device.command_list();
    for (from, to, words) in [
        (a.slice(91..101), b.slice(..10), &["91..101", "100"][..]),
        (a.slice(..10), b.slice(91..101), &["91..101", "100"]),
        (a.slice(u64::MAX - 9..=u64::MAX), b.slice(..10), &[]),
        (a.slice(reversed), b.slice(reversed), &["20..10"]),
        (a.slice(..11), b.slice(..12), &["11", "12"]),
        (a.slice(..12), b.slice(..11), &["11", "12"]),
        (b.slice(..10), b.slice(9..19), &["overlap"]),
        (b.slice(9..19), b.slice(..10), &["overlap"]),
        (b.slice(..), b.slice(..), &["overlap"]),
    ] {
        refused(list.copy(from, to), words);
        refused(crossrhi::copy(from, to), words);
    }
    refused(list.update(&[0u8; 9], b.slice(..10)), &["9", "10"]);
    refused(list.update(&[0u8; 10], b.slice(91..101)), &["91..101"]);
    assert!(list.is_empty());
    list.copy(a.slice(..1), b.slice(99..))?;
    device.stream()?.submit(&list)?;
    dst.expect(99, &src.bytes[..1]);
    dst.verify("destination")?;
    src.verify("source")
}

fn another_devices_buffer_is_refused(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let (ours, theirs) = (device.allocate(8, Memory::Shared)?, other.allocate(8, Memory::Shared)?);
    let mut list = device.command_list();
    refused(list.copy(&ours, &theirs), &["device"]);
    refused(list.copy(&theirs, &ours), &["device"]);
    refused(
        list.copy_strided(&theirs, CopyLayout::PACKED, &ours, CopyLayout::PACKED, [4, 2, 1]),
        &["device"],
    );
    refused(
        list.copy_strided(&ours, CopyLayout::PACKED, &theirs, CopyLayout::PACKED, [4, 2, 1]),
        &["device"],
    );
    refused(list.fill(&theirs, 1u8), &["device"]);
    refused(list.update(&[1u64], &theirs), &["device"]);
    refused(list.zero(theirs.slice(0..0)), &["device"]);
    assert!(list.is_empty());
    Ok(())
}

fn commands_take_effect_in_order(target: &Target) -> Verdict {
    const SIZE: u64 = 4096;
    let device = target.open()?;
    let mut data = Modelled::noise(&device, SIZE, Memory::Device, 1)?;
    let (mut list, mut random) = (device.command_list(), fastrand::Rng::with_seed(1));
    for step in 0..1000 {
        let len = random.u64(1..300);
        let (from, to) = (random.u64(..=SIZE - len), random.u64(..=SIZE - len));
        let dst = data.buffer.slice(to..to + len);
        if from.abs_diff(to) >= len && step % 8 > 1 {
            list.copy(data.buffer.slice(from..from + len), dst)?;
            data.bytes.copy_within(indices(from..from + len), to as usize);
        } else if step % 2 == 0 {
            list.update(&noise(step, len), dst)?;
            data.expect(to, &noise(step, len));
        } else {
            list.fill(dst, step as u8)?;
            data.bytes[indices(to..to + len)].fill(step as u8);
        }
    }
    device.stream()?.submit(&list)?;
    data.verify("after 1,000 commands that overlap at random")
}

fn ten_thousand_disjoint_copies_then_one_that_reads_them(target: &Target) -> Verdict {
    let device = target.open()?;
    let src = Modelled::noise(&device, 70_000, Memory::Device, 1)?;
    let (mut scattered, last) =
        (Modelled::noise(&device, 90_000, Memory::Device, 2)?, device.allocate(90_000, Memory::Device)?);
    let mut list = device.command_list();
    for n in 0..10_000 {
        let (from, to) = (n * 7, n * 7919 % 10_000 * 9);
        list.copy(src.buffer.slice(from..from + 7), scattered.buffer.slice(to..to + 7))?;
        scattered.expect(to, &src.bytes[indices(from..from + 7)]);
    }
    list.copy(&scattered.buffer, &last)?;
    device.stream()?.submit(&list)?;
    holds(&last, &scattered.bytes, "the last copy")
}

fn an_update_keeps_its_own_copy_and_lands_between_commands(target: &Target) -> Verdict {
    let device = target.open()?;
    for len in [1, 3, 4, 67, 64 * KIB, 64 * KIB + 5] {
        let mut data = Modelled::noise(&device, len + 6, Memory::Device, 1)?;
        let (before, after) =
            (device.allocate(len + 6, Memory::Device)?, device.allocate(len + 6, Memory::Device)?);
        let (mut list, mut bytes) = (device.command_list(), noise(2, len));
        list.copy(&data.buffer, &before)?;
        list.update(&bytes, data.buffer.slice(3..3 + len))?;
        list.copy(&data.buffer, &after)?;
        bytes.fill(0);
        device.stream()?.submit(&list)?;
        holds(&before, &data.bytes, "before the update")?;
        data.expect(3, &noise(2, len));
        holds(&after, &data.bytes, "after the update")?;
    }
    Ok(())
}

fn a_list_can_be_submitted_again(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut data = Modelled::noise(&device, 101, Memory::Device, 1)?;
    let spare = device.allocate(100, Memory::Device)?;
    let mut list = device.command_list();
    list.copy(data.buffer.slice(1..), &spare)?;
    list.copy(&spare, data.buffer.slice(..100))?;
    list.update(&[0xEEu8], data.buffer.slice(100..))?;
    let streams = [device.stream()?, device.new_stream()?];
    for round in 0..60 {
        streams[round / 3 % 2].submit(&list)?;
        data.bytes.remove(0);
        data.bytes.push(0xEE);
        if round % 10 == 9 {
            data.upload(90, &[round as u8])?;
        }
    }
    data.verify("shifted once for each submission")
}

fn changing_a_list_leaves_earlier_submissions_alone(target: &Target) -> Verdict {
    let device = target.open()?;
    let buffer = device.allocate(4, Memory::Device)?;
    let (gate, _) = hold(&device, |list| list.fill(&buffer, 9u8))?;
    let (stream, mut list) = (device.stream()?, device.command_list().with_label("reused"));
    list.update(&[1u8], buffer.slice(..1))?;
    stream.submit(&list)?;
    list.update(&[2u8], buffer.slice(1..2))?;
    stream.submit(&list)?;
    list.clear();
    assert!(list.is_empty() && list.label() == Some("reused"));
    list.update(&[3u8], buffer.slice(2..3))?;
    stream.submit(&list)?;
    list.zero(&buffer)?;
    gate.signal();
    holds(&buffer, &[1, 2, 3, 9], "three versions of one list")?;

    list.clear();
    list.update(&[4u8], buffer.slice(3..))?;
    stream.submit(&list)?;
    holds(&buffer, &[1, 2, 3, 4], "cleared while idle")
}

fn a_list_owns_its_buffers_until_it_is_cleared(target: &Target) -> Verdict {
    let device = target.open()?;
    let (dst, bytes) = (device.allocate(MIB, Memory::Device)?, noise(1, MIB));
    let (mut list, alone) = (device.command_list(), device.memory_usage().buffers);
    list.copy(&device.buffer_from(&bytes, Memory::Device)?, &dst)?;
    // This would take the source's memory if the list had let go of it.
    device.buffer_from(&noise(2, MIB), Memory::Device)?;
    device.stream()?.submit(&list)?.wait()?;
    holds(&dst, &bytes, "from a source that only the list holds")?;
    assert!(device.memory_usage().buffers >= alone + MIB);
    list.clear();
    eventually("the source is freed", || device.memory_usage().buffers == alone);
    Ok(())
}
