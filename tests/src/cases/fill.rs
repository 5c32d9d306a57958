//! Fills.

use crossrhi::{Device, Memory, Pattern};

use super::gate::submit;
use crate::check::{MEMORIES, MIB, Modelled, refused};
use crate::{Case, Target, Verdict, cases};

pub(crate) fn cases() -> Vec<Case> {
    cases!["fill":
        device(every_pattern_at_every_small_offset_and_length),
        device(long_fills_at_offsets_that_are_no_multiple_of_16),
        device(a_large_fill_keeps_its_phase),
        device(signed_and_float_patterns_keep_their_bits),
        device(fills_that_share_a_word_keep_each_others_bytes),
        device(a_length_that_splits_a_pattern_is_refused),
    ]
}

/// Tries each `(offset, bytes)` in a slot of its own, with the length rounded down to whole patterns.
fn check<P: Pattern>(device: &Device, memory: Memory, pattern: P, places: &[(u64, u64)]) -> Verdict {
    let unit = bytemuck::bytes_of(&pattern);
    let slot =
        places.iter().map(|(offset, len)| offset + len + 1).max().unwrap_or_default().next_multiple_of(16);
    let mut data = Modelled::noise(device, slot * places.len() as u64, memory, 1)?;
    let mut list = device.command_list();
    for (index, &(offset, len)) in (0..).zip(places) {
        let (start, bytes) = (index * slot + offset, unit.repeat(len as usize / unit.len()));
        list.fill(data.buffer.slice(start..start + bytes.len() as u64), pattern)?;
        data.expect(start, &bytes);
    }
    device.stream()?.submit(&list)?;
    data.verify(format_args!("the pattern {unit:02x?}, in slots of {slot} bytes"))
}

/// Patterns whose halves are equal are here because a backend may narrow them.
fn check_each_width(device: &Device, memory: Memory, places: &[(u64, u64)]) -> Verdict {
    check(device, memory, 0xA1u8, places)?;
    check(device, memory, 0xA1B2u16, places)?;
    check(device, memory, 0xA1B2_C3D4u32, places)?;
    check(device, memory, 0xA1B2_C3D4_E5F6_0718u64, places)?;
    check(device, memory, 0xA1B2_C3D4_A1B2_C3D4u64, places)?;
    check(device, memory, 0u64, places)
}

fn every_pattern_at_every_small_offset_and_length(target: &Target) -> Verdict {
    let device = target.open()?;
    let places: Vec<_> = (0..=16).flat_map(|offset| (0..=40).map(move |len| (offset, len))).collect();
    MEMORIES.into_iter().try_for_each(|memory| check_each_width(&device, memory, &places))
}

fn long_fills_at_offsets_that_are_no_multiple_of_16(target: &Target) -> Verdict {
    let lengths = [4096, 4104, 4111, 65_536 + 24];
    let places: Vec<_> = (1..16).flat_map(|offset| lengths.map(|len| (offset, len))).collect();
    check_each_width(&target.open()?, Memory::Device, &places)
}

fn a_large_fill_keeps_its_phase(target: &Target) -> Verdict {
    check_each_width(&target.open()?, Memory::Device, &[(3, 17 * MIB + 8)])
}

fn signed_and_float_patterns_keep_their_bits(target: &Target) -> Verdict {
    let (device, places) = (target.open()?, [(0, 64), (5, 72)]);
    check(&device, Memory::Device, -2i8, &places)?;
    check(&device, Memory::Device, -2i16, &places)?;
    check(&device, Memory::Device, i64::MIN, &places)?;
    check(&device, Memory::Device, -0.0f32, &places)?;
    check(&device, Memory::Device, f32::from_bits(0x7FA0_0001), &places)?;
    check(&device, Memory::Device, std::f64::consts::PI, &places)
}

fn fills_that_share_a_word_keep_each_others_bytes(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut data = Modelled::noise(&device, 200, Memory::Device, 1)?;
    for n in 0..20 {
        let start = 1 + n * 9;
        submit(&device, |list| list.fill(data.buffer.slice(start..start + 9), n as u8))?;
        data.expect(start, &[n as u8; 9]);
    }
    data.verify("neighbours, each on its own stream")
}

fn a_length_that_splits_a_pattern_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (buffer, mut list) = (device.allocate(100, Memory::Device)?, device.command_list());
    refused(list.fill(buffer.slice(..7), 1u16), &["7", "2"]);
    refused(list.fill(buffer.slice(..6), 1u32), &["6", "4"]);
    refused(list.fill(&buffer, 1u64), &["100", "8"]);
    refused(list.fill(buffer.slice(96..104), 1u64), &["96..104", "100"]);
    assert!(list.is_empty());
    Ok(())
}
