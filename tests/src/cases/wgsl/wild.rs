//! Indices outside their arrays, in every address space. A read takes the last element, and a write does nothing.

use super::layout::numbered;
use super::sample::{Sample, UNWRITTEN_WORD, sample, words};
use crate::assert_computed;

/// Inside, just outside, negative, and where an offset in bytes or words would wrap to a small one.
const INDICES: [u32; 16] = [
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    64,
    1 << 16,
    1 << 28,
    (1 << 30) + 1,
    (1 << 31) - 1,
    1 << 31,
    u32::MAX - 63,
    u32::MAX - 1,
    u32::MAX,
];

fn within(index: u32, len: usize) -> usize {
    (index as usize).min(len - 1)
}

pub(super) fn storage() -> Sample {
    // Three whole rows, and half of a fourth.
    let (source, before, nested_before) = (words(1, 5), [7u32], numbered(0, 6 + 3 * 4 + 2));
    let (mut after, mut nested) = (before, nested_before.clone());
    let seen = INDICES.map(|i| {
        let (fixed, cell) = (1 + within(i, 3), 6 + 4 * within(i, 3) + 3 * within(i, 2));
        let seen = [source[within(i, 5)], source[within(i, 5)], nested[fixed], nested[cell]];
        after[0] += 101 * u32::from(i < 1);
        nested[fixed] += u32::from(i < 3);
        nested[cell] += u32::from(i < 2);
        seen
    });
    let sample =
        sample!("wild_storage").reads(&source).changes(&before, &after).changes(&nested_before, &nested);
    (0u32..)
        .zip(INDICES)
        .fold(sample.writes(&seen), |sample, (number, i)| sample.dispatch_with([1; 3], [number, i]))
}

pub(super) fn constants() -> Sample {
    let table = numbered(1, 20);
    let constants: [u32; 20] = numbered(100, 20).try_into().expect("20 words");
    let seen = INDICES.map(|i| {
        let (row, turn) = (4 * within(i, 3) + within(i, 4), 12 + 2 * within(i, 3) + within(i, 2));
        let (listed, lane) = ([5, 6, 7][within(i, 3)], [i, 1, 2][within(i, 3)]);
        [table[row], table[turn], constants[row], constants[turn], table[row], table[turn], listed, lane]
    });
    sample!("wild_constants").reads(&INDICES).reads(&table).writes(&seen).dispatch_with([16, 1, 1], constants)
}

pub(super) fn variables() -> Sample {
    let seen = INDICES.map(|i| {
        let mut flat = [0u32; 13];
        for (first, step, count, value) in [(1, 1, 4, 1), (5, 1, 3, 2), (9, 3, 2, 3)] {
            flat[first + step * within(i, count)] = if (i as usize) < count { value } else { 0 };
        }
        [flat; 3]
    });
    sample!("wild_variables").reads(&INDICES).writes(&seen).dispatch(INDICES.len())
}

pub(super) fn atomics() -> Sample {
    let (mut counts, mut of_group) = ([0u32; 3], [0u32; 5]);
    for i in INDICES {
        counts[within(i, 3)] += 101 * u32::from(i < 3);
        of_group[within(i, 5)] += u32::from(i < 5);
    }
    sample!("wild_atomics").reads(&INDICES).changes(&[0; 3], &counts).writes(&of_group).dispatch(1)
}

pub(super) fn results() -> Sample {
    sample!("wild_results")
        .reads(&[4u32, 5, 6])
        .reads(&[7u32, 8])
        .writes(&[6u32, 6, 6, 1, 6, 0, 0])
        .dispatch(1)
}

/// Workgroups of each shape give the CPU other patterns of addresses, and gangs with idle lanes.
pub(super) fn strides([width, height]: [u32; 2]) -> Sample {
    let (input, lanes) = (words(1, 250), width * height);
    let (mut spread, mut quads, mut back) =
        ([UNWRITTEN_WORD; 200], [[UNWRITTEN_WORD; 4]; 70], [UNWRITTEN_WORD; 90]);
    for i in 0..3 * lanes {
        let (x, y, reversed) = (i % width, i % lanes / width, 100u32.wrapping_sub(i));
        let read = |index: u32| input[within(index, input.len())];
        let indices = [
            i,
            2 * i + 1,
            4 * i + 3,
            reversed,
            i / 4,
            i % 8 + 9 * y,
            9 * i,
            i.wrapping_sub(3),
            read(i) % 300,
        ];
        let sum = indices.into_iter().fold(0u32, |sum, index| sum.wrapping_mul(3).wrapping_add(read(index)));
        spread.get_mut(3 * i as usize + 1).into_iter().for_each(|word| *word = sum);
        if sum % 3 != 0 {
            quads.get_mut(i as usize).into_iter().for_each(|quad| *quad = [sum, i, x, y]);
            back.get_mut(reversed as usize).into_iter().for_each(|word| *word = sum);
        }
    }
    let sample = sample!("wild_strides").overriding("WIDTH", width).overriding("HEIGHT", height);
    sample.reads(&input).writes(&spread).writes(&quads).writes(&back).dispatch(3)
}

/// A GPU checks such a loop's first and last index, and then none between.
pub(super) fn loops() -> Sample {
    const MAX: u32 = u32::MAX;
    // The counter's start, end and step, and the factor and the offset of an index.
    let walks = [
        [0, 20, 1, 1, 0],
        [0, 19, 1, 1, 0],
        [0, 21, 1, 1, 0],
        [1, 10, 4, 2, 1],
        [1, 10, 4, 2, 2],
        [0, 10, 1, MAX, 12],
        [0, 3, 1, 1 << 31, 0],
        [0, 5, 1, 1, MAX],
        [5, 5, 1, 1, 0],
        [9, 2, 1, 1, 0],
        [2, 9, 0, 1, 0],
        [2, 9, MAX, 1, 0],
        [MAX - 3, 4, 1, 1, 4],
        [MAX - 3, MAX, 2, 1, 4],
        [MAX / 2 - 2, MAX / 2, 1, 1, MAX / 2 + 4],
    ];
    let (input, mut marks) = (words(1, 20), [0u32; 20]);
    let sums = walks.map(|[first, end, step, factor, offset]: [u32; 5]| {
        let counter = (0..50).map(|turn| first.wrapping_add(step.wrapping_mul(turn)));
        let add =
            |sum: u32, i: u32| sum.wrapping_mul(3).wrapping_add(input[within(i.wrapping_add(offset), 20)]);
        let unsigned = counter.clone().take_while(|&i| i < end);
        for i in unsigned.clone() {
            marks.get_mut(i.wrapping_add(offset) as usize).into_iter().for_each(|mark| *mark += 1);
        }
        let signed = counter.take_while(|&i| i as i32 <= end as i32).filter(|&i| i as i32 % 3 != 0);
        [unsigned.map(|i| i.wrapping_mul(factor)).fold(0, add), signed.fold(0, add)]
    });
    let sample = sample!("wild_loops").reads(&input).changes(&[0; 20], &marks).writes(&sums);
    (0..).zip(walks).fold(sample, |sample, (number, [first, end, step, factor, offset])| {
        sample.dispatch_with([1; 3], [number, first, end, step, factor, offset])
    })
}

pub(super) fn racy_index() -> Sample {
    sample!("racy_index")
        .leaves(&[0u32; 2], |index| assert!(index.iter().all(|i| matches!(i, 0 | 8..=12)), "{index:?}"))
        .leaves(&[0u32; 8], |marks| assert_computed!(marks == [1, 0, 0, 0, 0, 0, 0, 0], "{marks:?}"))
        .dispatch(16)
}
