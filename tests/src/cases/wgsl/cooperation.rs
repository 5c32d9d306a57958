//! Barriers and atomics.

use std::{array, iter};

use super::language::each;
use super::sample::{Sample, sample, words};
use super::scalar::Scalar;

pub(super) fn barrier_calls() -> Sample {
    const TURNS: u32 = 4;
    let out = each(3, |group| {
        let (mut values, mut passes) = (array::from_fn::<u32, 24, _>(|lane| (lane * lane) as u32 + group), 0);
        for turn in 0..TURNS + group {
            values = array::from_fn(|lane| match turn % 3 {
                0 => (values[lane] + values[(lane + 2) % 24]) ^ turn,
                1 => 3 * values[lane] + turn + (lane as u32 + 1) % 24,
                _ => values[lane] ^ turn,
            });
            passes += 2 - turn % 3;
        }
        array::from_fn::<_, 24, _>(|lane| [values[lane], 1000 * lane as u32 + passes])
    });
    sample!("barrier_calls").writes(&out).dispatch_with([3, 1, 1], TURNS)
}

pub(super) fn uniform_load() -> Sample {
    let starts = [0, 1, 1000, 37];
    let out = each(80, |id| {
        let turns = iter::successors(Some((starts[id as usize / 20], 0)), |&(left, leader)| {
            Some((left / 2, (leader + 7) % 20))
        });
        turns.take_while(|&(left, _)| left > 0).map(|(left, leader)| left * (id % 20) + leader).sum::<u32>()
    });
    sample!("uniform_load").reads(&starts).writes(&out).dispatch(4)
}

pub(super) fn atomics(t: Scalar) -> Sample {
    let values: Vec<_> =
        words(1, 2 * 96).chunks(2).map(|two| t.wrap(i128::from(two[0]) << 32 | i128::from(two[1]))).collect();
    let bit = |id: usize| 1i128 << (id % 29);
    let apply = |[add, sub, min, max, and, or, xor]: [i128; 7], id: usize| {
        let value = values[id];
        [add + value, sub - value, min.min(value), max.max(value), and & !bit(id), or | bit(id), xor ^ value]
    };
    let start = [1, 2, t.max(), t.min(), -1, 0, 3];
    let cells = [&(0..96).fold(start, apply)[..], &(0..96).map(bit).collect::<Vec<_>>()].concat();
    let of_groups = [0, 32, 64].map(|first| (first..first + 32).fold(array::from_fn(|k| values[k]), apply));
    let returned = (0..96).flat_map(|id| {
        let (value, bit) = (values[id], bit(id));
        let subtracted = t.wrap(2 * value - bit);
        let (least, greatest) = (subtracted.min(value), subtracted.min(value).max(bit));
        let ored = greatest ^ value | bit;
        [value, 2 * value, subtracted, least, greatest, greatest ^ value, ored, ored & value, bit]
    });
    let bytes = |all: &[i128]| -> Vec<u8> {
        all.iter().flat_map(|n| n.to_le_bytes().into_iter().take(t.size())).collect()
    };
    sample!("atomics")
        .of_type(t)
        .reads(&bytes(&values))
        .changes(&bytes(&[&start[..], &[0; 96]].concat()), &bytes(&cells))
        .writes(&bytes(of_groups.as_flattened()))
        .writes(&bytes(&returned.collect::<Vec<_>>()))
        .dispatch(3)
}

pub(super) fn compare_exchange() -> Sample {
    let product = (0..64).map(|id| 2 * id + 3).fold(5, u32::wrapping_mul);
    let out = each(64, |id| {
        let group = id as i32 / 16;
        let sum = -(16 * group..16 * group + 16).sum::<i32>();
        [sum, 0, sum, group]
    });
    sample!("compare_exchange").changes(&[5], &[product]).writes(&out).dispatch(4)
}
