//! Control flow, values, pointers and names.

use std::array;

use super::sample::{Sample, integers, quarters, sample, words};

/// What each of `count` invocations writes.
pub(super) fn each<T>(count: u32, invocation: impl FnMut(u32) -> T) -> Vec<T> {
    (0..count).map(invocation).collect()
}

pub(super) fn invocation_ids() -> Sample {
    let out = each(30 * 24, |i| {
        let (group, lane) = (i / 30, i % 30);
        let ([x, y, z], [gx, gy, gz]) =
            ([lane % 5, lane / 5 % 3, lane / 15], [group % 2, group / 2 % 4, group / 8]);
        [[5 * gx + x, 3 * gy + y, 2 * gz + z, 2], [x, y, z, 4], [gx, gy, gz, 3]]
    });
    sample!("invocation_ids").writes(&out).dispatch_with([2, 4, 3], ())
}

pub(super) fn loops() -> Sample {
    let out = each(80, |n| {
        let collatz = std::iter::successors(Some(n + 1), |&n| {
            (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 })
        });
        [
            collatz.count() as u32 - 1,
            (1..=n).step_by(2).map(|i| i * i).sum(),
            (2..n).find(|a| n % a == 0).map_or(0, |a| 100 * a + n / a),
            (0..n).map(|i| 2 * i + 8).sum(),
            n.next_multiple_of(2) + 2,
            1 + u32::from(n > 1),
        ]
    });
    sample!("loops").writes(&out).dispatch(2)
}

pub(super) fn far_jumps() -> Sample {
    fn search(n: u32) -> u32 {
        let mut sum = 0;
        for i in 0.. {
            for j in 0..4 {
                match (n + i + j) % 5 {
                    0 if n.is_multiple_of(2) => continue,
                    0 => sum += 100,
                    1 if sum > n => return sum,
                    2 if i % 2 == 1 => sum += 1,
                    2 if j == 3 && n.is_multiple_of(3) => return 1000 + sum,
                    _ => sum += 3,
                }
                sum += 1;
            }
        }
        unreachable!("the sum grows")
    }
    let out = each(64, |n| {
        let steps = (0..3).filter(|turn| (n + turn) % 4 != 0).map(|turn| search(n + turn));
        [search(n), steps.sum(), if n % 7 == 3 { 0 } else { n.min(40) + 1 }]
    });
    sample!("far_jumps").writes(&out).dispatch(2)
}

pub(super) fn known_values() -> Sample {
    let out = each(5, |n| {
        let mut swizzled = [n, 20, 7, 33];
        if let Some(&component) = [2, 1, 0].get(n as usize) {
            swizzled[component] += 100;
        }
        [[n + 9, 0, 2 * n, 30], [1, 3, 1, 30 * u32::from(n > 2) + [10, 20, 30, 0, 0][n as usize]], swizzled]
    });
    sample!("known_values").writes(&out).dispatch(1)
}

pub(super) fn switches() -> Sample {
    let codes = [0, 1, 2, 3, 4, -1, i32::MIN, 99];
    let programs: Vec<_> = words(1, 12 * 64).iter().map(|word| codes[*word as usize % 8]).collect();
    let run = |program: &[i32]| {
        let mut value = 1i32;
        for (at, &code) in (0..).zip(program) {
            value = match (code, value as u32 % 3) {
                (0 | 1, _) => (value + 5) ^ 1,
                (2, _) => value * 2,
                (-1, _) => (if value > 10 { value } else { -value }) ^ 1,
                (i32::MIN, 0) => break,
                (i32::MIN, 1) => value,
                (i32::MIN, _) => (value + 100) ^ 1,
                _ => (value - at) ^ 1,
            };
        }
        value
    };
    sample!("switches").reads(&programs).writes(&programs.chunks(12).map(run).collect::<Vec<_>>()).dispatch(2)
}

pub(super) fn evaluation_order() -> Sample {
    let out = each(8, |lane| {
        let (lazy, kept) = ([13, 123, 13, 12][lane as usize % 4], [10, 22, 30][lane as usize % 3]);
        [lazy, 123, 12345, 12, 22, lane + 1 + (10 * lane + 1), kept + 1, kept]
    });
    sample!("evaluation_order").writes(&out).dispatch(1)
}

pub(super) fn pointers() -> Sample {
    let out = each(16, |lane| {
        let (old, place) = (lane % 3 + 1, 10u32.pow(lane % 3));
        [old, 321 - old * place + lane * place, place + 2, 3 * (15 - lane), 3 * lane, 7]
    });
    sample!("pointers").writes(&out).dispatch(1)
}

pub(super) fn composites() -> Sample {
    let out = each(10, |lane| {
        let (n, odd, third) = (lane as i32, lane as i32 % 2, lane as usize % 3);
        let step = if odd == 1 { 5 * n } else { 3 * n * 2 };
        [
            [2, 3, 5, 7, 11][lane as usize % 5],
            3 * odd + n % 3 + 1,
            1001 + n,
            step,
            3 * odd + [1, 3, 2][third],
            0,
        ]
    });
    sample!("composites").writes(&out).dispatch(1)
}

pub(super) fn vectors() -> Sample {
    let mut inputs: Vec<[i32; 4]> = integers(1, 64, 9).as_chunks().0.to_vec();
    (inputs[0], inputs[1]) = ([1, 2, 3, 4], [0, -1, -2, -3]);
    let out = each(16, |lane| {
        let (v @ [x, y, z, w], k) = (inputs[lane as usize], lane as usize % 4);
        let (mut changed, p) = ([x, 7, z, w], v.map(|lane| lane > 0));
        changed[k] += 100;
        changed.rotate_right(1);
        [
            [w + x, z + x, y + y, x + y],
            [z, x, w, y],
            [w, v[k], v[k], v[k]],
            changed,
            v.map(|v| (100 - v) * 3 + v / 2 + 50i32.checked_rem(v).unwrap_or(0)),
            v.map(|v| -v.abs() + 1000 * i32::from(x < y)),
            [p == [true; 4], p.contains(&true), p[0] && p[1], p[1..].contains(&false)].map(i32::from),
            array::from_fn(|k| i32::from(p[k] && p[(k + 1) % 4] || p[k] == p[3 - k])),
        ]
    });
    sample!("vectors").reads(&inputs).writes(&out).dispatch(1)
}

/// Columns. A smaller matrix, or a vector as one column, is padded with zeros.
type Matrix = [[f64; 4]; 4];

fn matrix(element: impl Fn(usize, usize) -> f64) -> Matrix {
    array::from_fn(|column| array::from_fn(|row| element(column, row)))
}

fn product(a: Matrix, b: Matrix) -> Matrix {
    matrix(|column, row| (0..4).map(|k| a[k][row] * b[column][k]).sum())
}

fn determinant(m: Matrix, size: usize) -> f64 {
    let minor = |skipped: usize| {
        matrix(|column, row| m[(column + usize::from(column >= skipped)) % 4][(row + 1) % 4])
    };
    let term = |k: usize| [1.0, -1.0][k % 2] * m[k][0] * determinant(minor(k), size - 1);
    if size == 0 { 1.0 } else { (0..size).map(term).sum() }
}

pub(super) fn matrices() -> Sample {
    let inputs = quarters(1, 8 * 32);
    let cut = |m: Matrix, columns, rows| matrix(|c, r| if c < columns && r < rows { m[c][r] } else { 0.0 });
    let transpose = |m: Matrix| matrix(|column, row| m[row][column]);
    let out = each(8, |lane| {
        let [a, b] =
            [0, 16].map(|start| matrix(|c, r| inputs[32 * lane as usize + start + 4 * c + r].into()));
        let (tall, wide, k) = (cut(a, 2, 3), cut(b, 3, 2), lane as usize % 4);
        let (square, small, mut changed) = (product(tall, wide), product(wide, tall), a);
        changed[k] = b[0];
        changed[1][k] = 9.0;
        [
            product(a, b),
            matrix(|c, r| 3.0 * (a[c][r] + b[c][r]) - b[r][c] * 0.5),
            [a, transpose(a), tall, transpose(tall)].map(|m| product(m, b)[0]),
            [square[0], square[1], square[2], [small[0][0], small[0][1], small[1][0], small[1][1]]],
            transpose(wide),
            matrix(|c, r| 2.0 * changed[c][r]),
            cut([[determinant(a, 4), determinant(a, 3), determinant(small, 2), 0.0]; 4], 1, 4),
        ]
    });
    let out = out.as_flattened().as_flattened().as_flattened().to_vec();
    sample!("matrices").reads(&inputs).approximates(out, 0.0).dispatch(1)
}

pub(super) fn overrides() -> Sample {
    let out = each(12, |lane| [-((11 - lane as i32) * 5 / 2 - 12), 64]);
    let sample = sample!("overrides").overriding("lanes", 12).overriding("scale", 2.5).overriding("7", -4);
    sample.overriding("negate", 1).writes(&out).dispatch(1)
}

pub(super) fn literals() -> Sample {
    let integers = [u32::MAX, 1 << 31, (1 << 31) - 1, 2, 1, 8];
    let floats = [1.0 / 3.0, 0.1, f32::MAX, f32::MIN_POSITIVE, -16_777_216.0, 1e10, -0.5, 1f32.next_up()];
    sample!("literals").reads(&[1]).writes(&[&integers[..], &floats.map(f32::to_bits)].concat()).dispatch(1)
}

pub(super) fn names() -> Sample {
    sample!("names").writes(&each(4, |lane| 11 * (lane + 15))).dispatch(1)
}
