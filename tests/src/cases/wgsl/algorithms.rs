//! Whole algorithms, on sizes that fill no whole number of groups.

use std::array;

use super::sample::{Sample, integers, quarters, sample, words};
use crate::assert_computed_eq;

pub(super) fn saxpy() -> Sample {
    let (x, y) = (quarters(1, 1001), quarters(2, 1001));
    let after: Vec<_> = x.iter().zip(&y).map(|(x, y)| 2.5 * x + y).collect();
    sample!("saxpy").reads(&x).changes(&y, &after).dispatch_with([4, 1, 1], 2.5f32)
}

pub(super) fn reduction() -> Sample {
    let values = words(1, 1000);
    let sums: Vec<_> =
        values.chunks(128).map(|part| part.iter().copied().fold(0, u32::wrapping_add)).collect();
    sample!("reduction").reads(&values).writes(&sums).dispatch(sums.len())
}

pub(super) fn prefix_scan() -> Sample {
    let values = integers(1, 300, 1000);
    let scanned: Vec<i32> = (0..values.len()).map(|last| values[..=last].iter().sum()).collect();
    let totals: Vec<i32> = values.chunks(64).map(|part| part.iter().sum()).collect();
    let sample = sample!("prefix_scan").changes(&values, &scanned).writes(&totals);
    sample.dispatch_with([5, 1, 1], 0u32).dispatch_with([5, 1, 1], 1u32)
}

pub(super) fn histogram() -> Sample {
    let (values, mut bins) = (words(1, 777), [5u32; 256]);
    values.iter().flat_map(|word| word.to_le_bytes()).for_each(|byte| bins[usize::from(byte)] += 1);
    sample!("histogram").reads(&values).changes(&[5; 256], &bins).dispatch(3)
}

pub(super) fn radix_sort() -> Sample {
    let keys = words(1, 333);
    let (mut sorted, mut but_for_the_top) = (keys.clone(), keys.clone());
    sorted.sort_unstable();
    but_for_the_top.sort_by_key(|key| key << 4);
    let sample =
        sample!("radix_sort").changes(&[keys, vec![0; 333]].concat(), &[sorted, but_for_the_top].concat());
    (0..8u32).fold(sample, |sample, digit| sample.dispatch_with([1; 3], digit))
}

pub(super) fn matmul() -> Sample {
    let (rows, inner, columns) = (19, 37, 21);
    let (a, b) = (quarters(1, rows * inner), quarters(2, inner * columns));
    let element = |i: usize| {
        (0..inner).fold(0.0, |sum, k| sum + a[i / columns * inner + k] * b[k * columns + i % columns])
    };
    let c: Vec<f32> = (0..rows * columns).map(element).collect();
    sample!("matmul")
        .reads(&a)
        .reads(&b)
        .writes(&c)
        .dispatch_with([2, 2, 1], [rows, inner, columns].map(|n| n as u32))
}

pub(super) fn stencil() -> Sample {
    let (width, height, rate, loss) = (21i32, 13, 0.125f32, 0.5f32);
    let before = quarters(1, (width * height) as usize);
    let at = |x: i32, y: i32| before[(y.clamp(0, height - 1) * width + x.clamp(0, width - 1)) as usize];
    let cell = |x, y| {
        at(x, y) + rate * (at(x, y - 1) + at(x, y + 1) + at(x - 1, y) + at(x + 1, y) - 4.0 * at(x, y)) - loss
    };
    let after = (0..width * height).map(|i| cell(i % width, i / width).into()).collect();
    let grid = [width as u32, height as u32, rate.to_bits(), loss.to_bits()];
    sample!("stencil").reads(&before).approximates(after, 0.0).dispatch_with([3, 2, 1], grid)
}

pub(super) fn n_body() -> Sample {
    let numbers = quarters(1, 4 * 50);
    let bodies: Vec<[f64; 4]> = numbers.as_chunks().0.iter().map(|body| body.map(f64::from)).collect();
    let pull = |on: &[f64; 4], other: &[f64; 4], k: usize| {
        let distance = ((0..3).map(|k| (other[k] - on[k]).powi(2)).sum::<f64>() + 0.5).sqrt();
        other[3] * if k < 3 { (other[k] - on[k]) / distance.powi(3) } else { -1.0 / distance }
    };
    let total = |on| array::from_fn::<f64, 4, _>(|k| bodies.iter().map(|other| pull(on, other, k)).sum());
    let pulls = bodies.iter().flat_map(total).collect();
    sample!("n_body").reads(&numbers).approximates(pulls, 5e-5).dispatch_with([2, 1, 1], 0.5f32)
}

pub(super) fn bitonic_sort() -> Sample {
    let keys = integers(1, 192, 100);
    let mut sorted = keys.clone();
    sorted.chunks_mut(64).for_each(<[i32]>::sort_unstable);
    sample!("bitonic_sort").changes(&keys, &sorted).dispatch(3)
}

pub(super) fn sparse_product() -> Sample {
    let (x, mut starts) = (integers(1, 30, 99), vec![0]);
    words(2, 100).iter().for_each(|length| starts.push(starts[starts.len() - 1] + length % 9));
    let count = starts[100] as usize;
    let entries: Vec<_> = words(3, count)
        .iter()
        .zip(integers(4, count, 99))
        .map(|(column, value)| [(column % 30) as i32, value])
        .collect();
    let row = |ends: &[u32]| -> i32 {
        entries[ends[0] as usize..ends[1] as usize]
            .iter()
            .map(|&[column, value]| value * x[column as usize])
            .sum()
    };
    let y: Vec<_> = starts.windows(2).map(row).collect();
    sample!("sparse_product").reads(&starts).reads(&entries).reads(&x).writes(&y).dispatch(3)
}

pub(super) fn compaction() -> Sample {
    let values = words(1, 500);
    let mut expected: Vec<_> = values.iter().copied().filter(|value| value % 3 == 0).collect();
    expected.sort_unstable();
    let sample = sample!("compaction").reads(&values).leaves(&[0u32; 501], move |kept| {
        let (front, rest) = kept[1..].split_at(kept[0] as usize);
        let mut front = front.to_vec();
        front.sort_unstable();
        assert_computed_eq!((&front, rest), (&expected, &vec![0; 500 - expected.len()][..]));
    });
    sample.dispatch(8)
}

pub(super) fn compensated_sum() -> Sample {
    sample!("compensated_sum").reads(&[1e-8f32; 10_000]).approximates(vec![1.0001, 1.0002], 1e-6).dispatch(1)
}
