//! Barriers and atomics.

use std::{array, iter};

use super::language::each;
use super::sample::{Sample, quarters, sample, words};
use super::scalar::Scalar;
use crate::assert_computed;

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

pub(super) fn particles_to_grid() -> Sample {
    let (places, velocities) = (words(1, 2 * 96), quarters(2, 2 * 96));
    let place = |at: usize| 0.5 + (places[at] % 6000) as f32 / 1000.0;
    let particles = Vec::from_iter(
        (0..96).map(|id| [place(2 * id), place(2 * id + 1), velocities[2 * id], velocities[2 * id + 1]]),
    );
    let mut grid = vec![0.0; 3 * 64];
    for [x, y, across, down] in particles.iter().map(|particle| particle.map(f64::from)) {
        let weight = |distance: f64| match distance.abs() {
            near @ ..0.5 => 0.75 - near * near,
            far => 0.5 * (1.5 - far).max(0.0).powi(2),
        };
        for (node, sums) in (0..).zip(grid.chunks_mut(3)) {
            let weight = weight(x - f64::from(node % 8)) * weight(y - f64::from(node / 8));
            sums.iter_mut().zip([1.0, across, down]).for_each(|(sum, amount)| *sum += weight * amount);
        }
    }
    let of_groups = particles.chunks(32).map(|group| [group.iter().map(|it| it[2]).sum(), 1.5, 4.0, 3.75]);
    let near = move |got: &[f32]| {
        let is_near = got.iter().zip(&grid).all(|(&got, exact)| (f64::from(got) - exact).abs() < 1e-4);
        assert_computed!(is_near, "{got:?} is not {grid:?}");
    };
    let sample = sample!("particles_to_grid").reads(&particles).leaves(&[0f32; 3 * 64], near);
    sample.writes(&Vec::<[f32; 4]>::from_iter(of_groups)).dispatch(3)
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
