//! Where values lie in each address space, and what it holds at first.

use bytemuck::bytes_of;
use half::f16;

use super::language::each;
use super::sample::{Sample, UNWRITTEN, UNWRITTEN_WORD, sample, words};
use super::scalar::Scalar::{F16, F64, I64};
use super::{runs, try_compile};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["wgsl": device(a_structure_has_the_alignment_of_its_members_attributes)]
}

fn a_structure_has_the_alignment_of_its_members_attributes(target: &Target) -> Verdict {
    let counted = |first: u32, words: u32| each(words, |word| first + word);
    let constants: [u32; 12] = counted(300, 12).try_into().expect("12 words");
    let mut copies = [[UNWRITTEN_WORD; 12]; 3];
    for (copy, first) in copies.iter_mut().zip([300, 100 + 12, 200 + 4 + 12]) {
        [0, 4, 8].into_iter().for_each(|word| copy[word] = first + word as u32);
    }
    let sample = (sample!("aligned_members").reads(&counted(0, 64)).reads(&counted(100, 24)))
        .reads(&counted(200, 4 + 3 * 12 - 1))
        .writes(&copies)
        .writes(&[4, 8, 12, 16, 20, 24, 28, 32, 40, 43, 56, 2, 3])
        .dispatch_with([1; 3], constants);
    let kernel = try_compile(&target.open()?, &sample.desc())??;
    let layout = kernel.layout();
    let sizes: Vec<_> = layout.bindings.iter().map(|binding| binding.min_size).collect();
    assert_eq!((&sizes[..], layout.constants_size), (&[256, 96, 64, 48, 4][..], 48));
    assert!(layout.bindings[..4].iter().all(|binding| binding.alignment >= 16), "{layout:?}");
    runs(target, &sample)
}

/// `count` words, which are distinct and also ordinary floats.
pub(super) fn numbered(first: u32, count: u32) -> Vec<u32> {
    each(count, |i| ((first + i) as f32).to_bits())
}

pub(super) fn storage_layout() -> Sample {
    const MEMBERS: [usize; 23] =
        [0, 4, 5, 6, 7, 8, 12, 14, 16, 17, 20, 21, 22, 24, 25, 26, 28, 29, 30, 32, 33, 34, 36];
    let source = numbered(1, 3 * 40);
    let (mut whole, mut parts) = ([[UNWRITTEN_WORD; 40]; 3], [[UNWRITTEN_WORD; 40]; 3]);
    for ((source, whole), parts) in source.chunks(40).zip(&mut whole).zip(&mut parts) {
        MEMBERS.iter().for_each(|&word| whole[word] = source[word]);
        whole[7] += source[6];
        whole[25] += source[17];
        for (from, to) in
            [(24, 4), (25, 5), (26, 6), (8, 14), (12, 16), (36, 17), (28, 32), (29, 33), (30, 34)]
        {
            parts[to] = source[from];
        }
    }
    sample!("storage_layout").reads(&source).writes(&whole).writes(&parts).dispatch(1)
}

pub(super) fn uniform_layout() -> Sample {
    let out = each(2, |i| {
        [0, 3 + 2 * i, 9 + i, 11, 15 + 4 * i, 12 + 4 * i, 22 + 2 * i, 30 + 4 * i, 102 + i].map(|n| n as f32)
    });
    sample!("uniform_layout").reads(&numbered(0, 36)).reads(&numbered(100, 4)).writes(&out).dispatch(1)
}

pub(super) fn packed_constants() -> Sample {
    let halves = Vec::from_iter((0..11).map(|half| f16::from_f32(half as f32 + 0.5).to_bits()));
    let out = each(12, |i| {
        let numbers = [i.min(6), 6, 100 + 2 * i.min(4) + 1, 200 + i.min(2)].map(|n| n as f32);
        [numbers, [i.min(10) as f32 + 0.5, 10.5, 1.5, 0.0]]
    });
    let sample = sample!("packed_constants").using([F16]).reads(&numbered(0, 7)).reads(&numbered(100, 10));
    sample.reads(&halves).writes(&out).dispatch_with([1; 3], [200.0f32, 201.0, 202.0])
}

pub(super) fn immediates() -> Sample {
    let constants: [u32; 32] = numbered(1, 32).try_into().expect("32 words");
    let out = [4, 5, 6, 0, 10, 11, 9, 7, 12, 13, 14, 15, 31, 30, 29, 28].map(|word| constants[word]);
    sample!("immediates").writes(&out).dispatch_with([1; 3], constants)
}

pub(super) fn fresh_memory() -> Sample {
    let out = each(35 * 6, |id| [0, 0, 11, 22 + id + 1000 * (1 + 5 + 35 + (id % 35 % 3 + 1) + 1 + 1)]);
    sample!("fresh_memory").writes(&out).dispatch(6).dispatch(6)
}

pub(super) fn array_lengths() -> Sample {
    let tailed = words(1, 4 + 2 * 3 + 1);
    let sample = sample!("array_lengths").reads(&[0u32]).reads(&[0u32; 4 * 5 + 3]).reads(&tailed);
    sample.writes(&[1, 5, 3, 5, tailed[9]]).dispatch(1)
}

pub(super) fn mixed_widths() -> Sample {
    let record = |small: f32, triple: [f32; 3], big: i64, fine: [f64; 2]| {
        let mut bytes = [UNWRITTEN; 64];
        let mut put = |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
        let halves = |values: &[f32]| {
            values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect::<Vec<_>>()
        };
        put(0, &halves(&[small]));
        put(8, &halves(&[triple[0], triple[1], triple[2], 7.0]));
        put(16, bytes_of(&u32::MAX));
        put(20, &halves(&[1.0, 2.0, 3.0, 4.0]));
        put(32, bytes_of(&big));
        put(48, bytes_of(&fine));
        bytes
    };
    let starts = [(1.5, [0.5, -2.0], 3i64, [1e-9, 2.0]), (-8.0, [3.0, 0.25], i64::MAX - 5, [1e100, -0.3])];
    let before = starts.map(|(small, [x, y], big, fine)| record(small, [x, y, 9.0], big, fine));
    let after = starts.map(|(small, [x, y], big, [first, second])| {
        let big = big.wrapping_mul(-0x1_0000_0001).wrapping_add(u32::MAX.into());
        record(3.5, [x + 3.0 * y, 2.0 * x + 4.0 * y, small], big, [second + 0.1, first + 0.1])
    });
    sample!("mixed_widths").using([F16, F64, I64]).changes(&before, &after).dispatch(1)
}
