//! C's operators, on every pair of edge values and on random ones.

use std::num::FpCategory;

use half::f16;

use crate::gpu::random;
use crate::rows::{check, float_edges, integer_edges, results, row, rows, to_f16};

fn order<T: PartialOrd>(a: T, b: T, c: T) -> u32 {
    [a > c, a >= c, a != c, a == b, a <= b, a < b].iter().fold(0, |bits, &bit| bits << 1 | u32::from(bit))
}

macro_rules! integers {
    ($($test:ident $T:ty;)*) => {$(
        #[test]
        fn $test() {
            let edges = integer_edges::<$T>();
            let expect = |[a, b, c]: [$T; 3], got: &[u64]| {
                let (divisor, n) = (if b == 0 || b == !0 { 7 } else { b }, b as u32 % <$T>::BITS);
                row![got:
                    a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b),
                    a.wrapping_mul(b).wrapping_add(c), a.wrapping_add(b).wrapping_add(c), (1000 - a as i128) as $T,
                    ((a as i128).wrapping_mul(b as i128) >> <$T>::BITS) as $T,
                    a / divisor, a % divisor, a / 7,
                    a << n, a >> n, a.rotate_right(n),
                    a & b | !a & c, !(a ^ b), a | b | c,
                    a >> 2 & 31, (a >> (<$T>::BITS / 2)) as i8 as $T,
                    a.min(b).min(c), a.max(b).max(c),
                    a.clamp(3, 100), order(a, b, c),
                    a.saturating_add(b), a.saturating_sub(b),
                    a.count_ones(), a.leading_zeros(), a.trailing_zeros(),
                    a.reverse_bits(), a.swap_bytes(),
                    a as f32, a as f64,
                ]
            };
            check(concat!("of_", stringify!($T)), &rows(&edges, 2000), expect);
            check(concat!("of_", stringify!($T), "_uniform"), &rows(&edges, 200), expect);
        }
    )*};
}

integers! {
    u8_operators u8; i8_operators i8; u16_operators u16; i16_operators i16;
    u32_operators u32; i32_operators i32; u64_operators u64; i64_operators i64;
}

/// An `f64` has more than twice the bits of the other two, so one operation in it rounds as they do.
macro_rules! floats {
    ($($test:ident $T:ident $round:expr, $fma:expr;)*) => {$(
        #[test]
        fn $test() {
            let round: fn(f64) -> $T = $round;
            let edges = float_edges($T::from_bits(1).into(), $T::MIN_POSITIVE.into(), $T::MAX.into());
            let rows = rows(&edges.into_iter().map(round).collect::<Vec<_>>(), 20_000);
            check(concat!("of_", stringify!($T)), &rows, |[x, y, z], got| {
                let [a, b, c] = [x, y, z].map(f64::from);
                let (mantissa, exponent) = libm::frexp(a);
                let within = |low: f64, high: f64| if a > low && a < high { a } else { 1.0 };
                let normal = x.classify() == FpCategory::Normal;
                let per_turn = f64::from(round(0.159_154_943_091_895_32));
                row![got:
                    round(a + b), round(a - b), round(a * b), round(a / b), round(a.sqrt()),
                    $fma(x, y, z), round(-a.abs() * 2.0), round(a * per_turn),
                    round(a.min(b) + 0.0), round(a.max(b) + 0.0), round(if a > 0.0 { a.min(1.0) } else { 0.0 }),
                    round(a.floor()), round(a.ceil()), round(a.trunc()), round(a.round_ties_even()), round(a.round()),
                    order(a, b, c), if a < b { -z } else { y }, u32::from(normal) | u32::from(a.is_infinite()) << 1,
                    round(a / 512.0), round(mantissa),
                    exponent, a as f32, a, f16::from_f32(a as f32),
                    within(-32768.0, 32768.0) as i16, within(i32::MIN.into(), 2_f64.powi(31)) as i32,
                    within(-1.0, 2_f64.powi(32)) as u32,
                    within(i64::MIN as f64, 2_f64.powi(63)) as i64, within(-1.0, 2_f64.powi(64)) as u64,
                ]
            });
        }
    )*};
}

fn fma_f16(a: f16, b: f16, c: f16) -> f16 {
    to_f16(a.to_f64().mul_add(b.to_f64(), c.to_f64()))
}

floats! {
    f16_operators f16 to_f16, fma_f16;
    f32_operators f32 |exact| exact as f32, f32::mul_add;
    f64_operators f64 |exact| exact, f64::mul_add;
}

#[test]
fn transcendental_functions_are_close() {
    let rows: Vec<_> = (1..400)
        .map(|i| i as f32)
        .map(|i| [i / 2.5 - 80.0, 1.5_f32.powf(i - 230.0), i / 50.0 - 4.0])
        .collect();
    for (row, got) in rows.iter().zip(results("approximate", &rows)) {
        let [a, b, c] = row.map(f64::from);
        // The error of a sine is absolute.
        let expected =
            [(a.exp2(), 0.0), (a.exp(), 0.0), (b.log2(), 0.0), (b.ln(), 0.0), (c.sin(), 1.0), (c.cos(), 1.0)];
        for (column, ((exact, floor), bits)) in expected.into_iter().zip(got).enumerate() {
            let got = f64::from(f32::from_bits(bits as u32));
            assert!(
                (got - exact).abs() <= 5e-7 * exact.abs().max(floor),
                "{row:?}, {column}: {got}, not {exact}"
            );
        }
    }
}

macro_rules! pairs {
    ($got:ident, $a:ident, $b:ident, $c:ident, $from:expr, $fma:expr; $($more:expr),*) => {
        row![$got:
            [$a[0] + $b[1], $a[1] + $b[0]], [$a[0] * -$b[0], $a[0] * -$b[1]],
            [0, 1].map(|i| $fma($a[i], $b[1], -$c[i])), $a.map(|a| a * $from(2.0) + $from(1.0)),
            [$b[1], $a[0]], [$a[0] / $b[0], $a[1] / $b[1]], $($more),*
        ]
    };
}

#[test]
fn packed_floats_pick_and_negate_their_halves() {
    check(
        "of_f32_pairs",
        &random::<[[f32; 2]; 3]>(2000),
        |[a, b, c], got| pairs!(got, a, b, c, f32::from, f32::mul_add;),
    );
    check("of_f16_pairs", &random::<[[f16; 2]; 3]>(2000), |[a, b, c], got| {
        pairs!(got, a, b, c, f16::from_f32, fma_f16;
            a[1].to_f32().mul_add(-b[0].to_f32(), 0.25), f16::from_f32(a[0].to_f32().mul_add(3.3, c[1].to_f32())))
    });
}

#[test]
fn packed_integers_keep_their_parts_apart() {
    check("of_i16_pairs", &random::<[[i16; 2]; 3]>(2000), |[a, b, c], got| {
        let product = |i: usize, j: usize| i32::from(a[i]) * i32::from(b[j]);
        row![got:
            [0, 1].map(|i| a[i].wrapping_add(b[1 - i])), a.map(|a| a.wrapping_sub(3)),
            [0, 1].map(|i| a[i].wrapping_mul(b[i]).wrapping_add(c[i])), [0, 1].map(|i| a[i] >> (b[i] & 15)),
            [0, 1].map(|i| a[i].min(b[i])), [0, 1].map(|i| a[i].saturating_sub(b[i])),
            product(0, 1), product(0, 0).wrapping_add(product(1, 1)).wrapping_add(c[0].into()),
        ]
    });
    check("of_u8_quads", &random::<[[u8; 4]; 3]>(2000), |[a, b, c], got| {
        row![got:
            [0, 1, 2, 3].map(|i| a[i].wrapping_add(b[3 - i])), [0, 1, 2, 3].map(|i| a[i].wrapping_mul(b[i])),
            [a[2], b[0], 0, a[1]], f32::from(a[2]), i32::from(a[1] as i8) * i32::from(b[3] as i8),
            (0..4).map(|i| u32::from(a[i]) * u32::from(b[i])).sum::<u32>() + u32::from(c[0]),
        ]
    });
}
