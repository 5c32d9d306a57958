//! Indices outside their arrays, in every address space. Each means the last element.

use super::layout::numbered;
use super::sample::{Sample, sample, words};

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
        after[0] += 101;
        nested[fixed] += 1;
        nested[cell] += 1;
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
        (flat[1 + within(i, 4)], flat[5 + within(i, 3)], flat[9 + 3 * within(i, 2)]) = (1, 2, 3);
        [flat; 3]
    });
    sample!("wild_variables").reads(&INDICES).writes(&seen).dispatch(INDICES.len())
}

pub(super) fn atomics() -> Sample {
    let (mut counts, mut of_group) = ([0u32; 3], [0u32; 5]);
    for i in INDICES {
        counts[within(i, 3)] += 101;
        of_group[within(i, 5)] += 1;
    }
    sample!("wild_atomics").reads(&INDICES).changes(&[0; 3], &counts).writes(&of_group).dispatch(1)
}

pub(super) fn racy_index() -> Sample {
    sample!("racy_index")
        .leaves(&[0u32; 2], |index| assert!(index.iter().all(|i| matches!(i, 0 | 8..=12)), "{index:?}"))
        .leaves(&[0u32; 8], |marks| assert!(marks[1..7] == [0; 6] && marks[0] | marks[7] == 1, "{marks:?}"))
        .dispatch(16)
}
