//! Gives the kernels of `arithmetic.c` rows of operands, and checks their rows of results.

use std::collections::BTreeSet;
use std::fmt::Debug;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::f16;

use crate::gpu::{Gpu, random};

/// A result. All NaNs are the same one.
pub(crate) trait Value: Pod + Debug {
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
pub(crate) fn wrong<T: Value>(source: &str, expected: T, bits: u64) -> Option<String> {
    let got = low_bytes(bits);
    (!expected.same(got)).then(|| format!("`{source}` is {expected:?}, and the kernel gave {got:?}"))
}

/// Checks a row of results.
macro_rules! row {
    ($got:ident: $($expected:expr),* $(,)?) => {{
        let mut got = $got.iter();
        let complaint = None$(.or($crate::rows::wrong(stringify!($expected), $expected, *got.next().unwrap())))*;
        assert_eq!(got.next(), Some(&$crate::rows::UNTOUCHED), "the kernel has more results");
        complaint
    }};
}

pub(crate) use row;

const COLUMNS: usize = 48;
pub(crate) const UNTOUCHED: u64 = 0x5555_aaaa_5555_aaaa;

pub(crate) fn results<T: Pod>(kernel: &str, rows: &[[T; 3]]) -> Vec<[u64; COLUMNS]> {
    let mut gpu = Gpu::with("arithmetic");
    let input = gpu.allocate(&[rows, &rows[..1]].concat());
    let output = gpu.allocate(&vec![UNTOUCHED; rows.len() * COLUMNS]);
    let workgroup = if kernel.ends_with("_uniform") { 1 } else { 256 };
    gpu.run(kernel, rows.len() as u32, workgroup, &[input, output, COLUMNS as u64]).unwrap();
    gpu.contents(output)
}

pub(crate) fn check<T: Value>(
    kernel: &str,
    rows: &[[T; 3]],
    expect: impl Fn([T; 3], &[u64]) -> Option<String>,
) {
    for (row, got) in rows.iter().zip(results(kernel, rows)) {
        if let Some(complaint) = expect(*row, &got) {
            panic!("{kernel} of {row:?}: {complaint}");
        }
    }
}

/// Every pair of `edges` with some third one, and `extra` random rows.
pub(crate) fn rows<T: Pod>(edges: &[T], extra: usize) -> Vec<[T; 3]> {
    let mut rng = fastrand::Rng::with_seed(1);
    let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    pairs.map(|(a, b)| [a, b, edges[rng.usize(..edges.len())]]).chain(random(extra)).collect()
}

/// Rounds by search, so as to share nothing with the interpreter.
pub(crate) fn to_f16(exact: f64) -> f16 {
    let near = f16::from_f32(exact as f32);
    let others = [near.to_bits().wrapping_sub(1), near.to_bits().wrapping_add(1)].map(f16::from_bits);
    let error = |x: f16| (x.to_f64().clamp(-65536.0, 65536.0) - exact).abs();
    others.into_iter().fold(near, |best, other| if error(other) < error(best) { other } else { best })
}

/// Both signs of the numbers around each of a format's limits, and of a few plain ones.
pub(crate) fn float_edges(smallest: f64, normal: f64, largest: f64) -> Vec<f64> {
    let low =
        [0.0, smallest, 3.0 * smallest, normal - smallest, normal, 1.5 * normal, 1e4 * normal, normal.sqrt()];
    let plain = [0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 32767.5, 2_147_483_904.0, 1e19];
    let high = [largest.sqrt(), largest / 3.0, largest, f64::INFINITY, f64::NAN];
    [&low[..], &plain, &high].concat().into_iter().flat_map(|edge| [edge, -edge]).collect()
}

/// The numbers around some powers of two, and their negatives.
pub(crate) fn integer_edges<T: Pod + Ord>() -> Vec<T> {
    let powers = [0, 1, 3, 7, 15, 23, 24, 31, 32, 53, 63].map(|bit| 1_u64 << bit);
    let near = powers.into_iter().flat_map(|power| [power - 1, power, power + 1, power.wrapping_neg()]);
    near.map(low_bytes).collect::<BTreeSet<_>>().into_iter().collect()
}

fn low_bytes<T: Pod>(bits: u64) -> T {
    pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}
