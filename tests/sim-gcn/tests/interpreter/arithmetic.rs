//! The lists of `arithmetic.c`, on every pair of edge values and on random ones.

use std::fmt::Debug;
use std::num::FpCategory;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::f16;

use crate::gpu::{Gpu, random};

/// A result. All NaNs are the same one.
trait Value: Pod + Debug {
    fn same(self, other: Self) -> bool {
        bytes_of(&self) == bytes_of(&other)
    }
}

macro_rules! values {
    ($($integer:ty)*; $($float:ty)*) => {
        $(impl Value for $integer {})*
        $(impl Value for $float {
            fn same(self, other: Self) -> bool {
                self.to_bits() == other.to_bits() || self.is_nan() && other.is_nan()
            }
        })*
    };
}

values!(u8 i8 u16 i16 u32 i32 u64 i64 [u8; 4]; f16 f32 f64);

impl<T: Value> Value for [T; 2] {
    fn same(self, other: Self) -> bool {
        self[0].same(other[0]) && self[1].same(other[1])
    }
}

/// Says what is wrong with a result's bits, if anything is.
fn wrong<T: Value>(source: &str, expected: T, bits: u64) -> Option<String> {
    let got = pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()]);
    (!expected.same(got)).then(|| format!("`{source}` is {expected:?}, and the kernel gave {got:?}"))
}

/// Checks a row of results.
macro_rules! row {
    ($got:ident: $($expected:expr),* $(,)?) => {{
        let mut got = $got.iter();
        let complaint = None$(.or(wrong(stringify!($expected), $expected, *got.next().unwrap())))*;
        assert_eq!(got.next(), Some(&UNTOUCHED), "the kernel has more results");
        complaint
    }};
}

const COLUMNS: usize = 40;
const UNTOUCHED: u64 = 0x5555_aaaa_5555_aaaa;

fn results<T: Pod>(kernel: &str, rows: &[[T; 3]]) -> Vec<[u64; COLUMNS]> {
    let mut gpu = Gpu::with("arithmetic");
    let input = gpu.allocate(&[rows, &rows[..1]].concat());
    let output = gpu.allocate(&vec![UNTOUCHED; rows.len() * COLUMNS]);
    let workgroup = if kernel.ends_with("_uniform") { 1 } else { 256 };
    gpu.run(kernel, rows.len() as u32, workgroup, &[input, output, COLUMNS as u64]).unwrap();
    gpu.contents(output)
}

fn check<T: Value>(kernel: &str, rows: &[[T; 3]], expect: impl Fn([T; 3], &[u64]) -> Option<String>) {
    for (row, got) in rows.iter().zip(results(kernel, rows)) {
        if let Some(complaint) = expect(*row, &got) {
            panic!("{kernel} of {row:?}: {complaint}");
        }
    }
}

/// Every pair of `edges` with some third one, and `extra` random rows.
fn rows<T: Pod>(edges: &[T], extra: usize) -> Vec<[T; 3]> {
    let mut rng = fastrand::Rng::with_seed(1);
    let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    pairs.map(|(a, b)| [a, b, edges[rng.usize(..edges.len())]]).chain(random(extra)).collect()
}

fn order<T: PartialOrd>(a: T, b: T, c: T) -> u32 {
    [a > c, a >= c, a != c, a == b, a <= b, a < b].iter().fold(0, |bits, &bit| bits << 1 | u32::from(bit))
}

macro_rules! integers {
    ($($test:ident $T:ty;)*) => {$(
        #[test]
        fn $test() {
            let powers = [0, 1, 3, 7, 15, 23, 24, 31, 32, 53, 63].map(|bit| 1_u64 << bit);
            let near = |power: u64| [power - 1, power, power + 1, power.wrapping_neg()].map(|edge| edge as $T);
            let mut edges = powers.map(near).concat();
            edges.sort();
            edges.dedup();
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

/// Rounds by search, so as to share nothing with the interpreter.
fn to_f16(exact: f64) -> f16 {
    let near = f16::from_f32(exact as f32);
    let others = [near.to_bits().wrapping_sub(1), near.to_bits().wrapping_add(1)].map(f16::from_bits);
    let error = |x: f16| (x.to_f64().clamp(-65536.0, 65536.0) - exact).abs();
    others.into_iter().fold(near, |best, other| if error(other) < error(best) { other } else { best })
}

/// Both signs of the numbers around each of a format's limits, and of a few plain ones.
fn float_edges(smallest: f64, normal: f64, largest: f64) -> Vec<f64> {
    let low =
        [0.0, smallest, 3.0 * smallest, normal - smallest, normal, 1.5 * normal, 1e4 * normal, normal.sqrt()];
    let plain = [0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 32767.5, 2_147_483_904.0, 1e19];
    let high = [largest.sqrt(), largest / 3.0, largest, f64::INFINITY, f64::NAN];
    [&low[..], &plain, &high].concat().into_iter().flat_map(|edge| [edge, -edge]).collect()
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
