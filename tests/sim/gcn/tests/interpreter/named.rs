//! The instructions that `arithmetic.c` asks for by name.

use std::f64::consts::TAU;

use bytemuck::cast;
use half::f16;

use crate::gpu::random;
use crate::rows::{check, float_edges, integer_edges, row, rows, to_f16};

fn middle<T: PartialOrd + Copy>(mut three: [T; 3]) -> T {
    three.sort_by(|a, b| a.partial_cmp(b).unwrap());
    three[1]
}

#[test]
fn vector_integer_instructions() {
    check("named_integers", &rows(&integer_edges::<u32>(), 2000), |all @ [a, b, c], got| {
        let ([ua, ub, uc], [ia, ib, ic]) = (all.map(cast::<_, [u16; 2]>), all.map(cast::<_, [i16; 2]>));
        let mad = [0, 1].map(|i| ua[i].wrapping_mul(ub[i]).wrapping_add(uc[i]));
        let element = |packed: u32, first: u32, width: u32, signed: bool| {
            let value = i64::from(packed >> first) % (1 << width);
            if signed && value >= 1 << (width - 1) { value - (1 << width) } else { value }
        };
        let product =
            |first, width, signed| element(a, first, width, signed) * element(b, first, width, signed);
        let plus_c = |sum: i64| (sum + i64::from(c)) as u32;
        let dot = |width, signed| plus_c((0..32 / width).map(|i| product(i * width, width, signed)).sum());
        let bytes = [b.to_le_bytes(), a.to_le_bytes()].concat();
        row![got:
            a & b | c, plus_c((a ^ b).into()), plus_c(a.abs_diff(b).into()),
            [0, 1, 2, 3].map(|i| bytes[i + c as usize % 4]), !(u32::MAX << (a % 32)) << (b % 32),
            plus_c(product(0, 24, true)), (product(0, 24, true) >> 32) as i32,
            plus_c(product(0, 16, true)), plus_c(product(0, 16, false)),
            [mad[0], 0], [mad[0], 0], [mad[0], uc[1]], [mad[0], uc[1]],
            ia[0].min(ib[0]), ia[0].max(ib[0]), ua[0].max(ub[0]),
            ia[0].max(ib[0]).max(ic[0]), ua[0].max(ub[0]).max(uc[0]),
            middle([ia[0], ib[0], ic[0]]), middle([ua[0], ub[0], uc[0]]),
            ia.map(|a| u8::try_from(a.max(0)).unwrap_or(255)),
            [0, 1].map(|i| ub[i] << (ua[i] % 16)), [0, 1].map(|i| ub[i] >> (ua[i] % 16)),
            [0, 1].map(|i| ia[i].max(ib[i])), [0, 1].map(|i| ua[i].max(ub[i])),
            [0, 1].map(|i| ua[i].min(ub[i])), [0, 1].map(|i| ua[i].wrapping_mul(ub[i])), mad,
            dot(16, false), dot(16, true), dot(16, true), dot(8, true),
            dot(8, true), dot(4, false), dot(4, true), dot(4, true),
            f32::from(bytes[5]), f32::from(bytes[7]), to_f16(ia[0].into()), to_f16(ua[0].into()),
        ]
    });
}

#[test]
fn scalar_instructions() {
    check("named_uniform", &rows(&integer_edges::<u64>(), 500), |all @ [a, b, c], got| {
        let ([x, y, z], [p, q]) = (all.map(|wide| wide as u32), [a, b].map(cast::<_, [u16; 4]>));
        let (mask, add) = (|width: u64| ((1_u128 << width) - 1) as u64, |n: u32| (x << n).wrapping_add(y));
        let signs = (1..64).find(|i| a >> (63 - i) & 1 != a >> 63).unwrap_or(-1);
        let (bit32, bit64) = (x >> (y % 32) & 1, (a >> (y % 64) & 1) as u32);
        row![got:
            !(x & y), !(x | y), !(x ^ y), !(a & b), !(a | b), !(a ^ b),
            x | !y, (mask(a % 32) << (b % 32)) as u32, mask(a % 64) << (b % 64),
            a >> (b % 64) & mask((b >> 16) % 128), add(1), add(2), add(3), add(4),
            [p[0], q[0]], [p[0], q[1]], [p[1], q[1]],
            z & !(1 << (a % 32)), z | 1 << (a % 32), c & !(1 << (a % 64)), c | 1 << (a % 64),
            signs, (z as i32).wrapping_mul(-300), 1 - bit32, bit32, 1 - bit64, bit64,
            u32::from(x == y), u32::from(x != y), u32::from(x as i32 > -0x8000), u32::from(x > 0x8000),
        ]
    });
}

/// The part above the floor, kept from rounding up to 1.
fn fraction(a: f64, almost_one: f64) -> f64 {
    if a.is_finite() { (a - a.floor()).min(almost_one) } else { f64::NAN }
}

#[test]
fn f32_and_f64_instructions() {
    let edges = float_edges(f32::from_bits(1).into(), f32::MIN_POSITIVE.into(), f32::MAX.into());
    // Rust does not say which zero is the lesser.
    let edges: Vec<_> = edges.iter().map(|&edge| edge as f32 + 0.0).collect();
    check("named_f32", &rows(&edges, 0), |all @ [a, b, c], got| {
        let flush = |x: f32| if x.abs() < f32::MIN_POSITIVE { x * 0.0 } else { x };
        let least = a.min(b).min(c);
        row![got:
            b - a, flush(flush(flush(a) * flush(b)) + flush(c)), least, a.max(b).max(c),
            if all.iter().any(|x| x.is_nan()) { least } else { middle(all) },
            fraction(a.into(), 1_f32.next_down().into()) as f32, (1.0 / f64::from(flush(a)).sqrt()) as f32,
            a.floor() as i32, (a + 0.5).floor() as i32,
            [f16::from_bits(c.to_bits() as u16), to_f16(a.mul_add(b, c).into())],
        ]
    });
    let edges = float_edges(f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX);
    check(
        "named_f64",
        &rows(&edges, 0),
        |[a, b, _], got| row![got: fraction(a, 1_f64.next_down()), b.sqrt()],
    );
}

#[test]
fn f16_instructions() {
    let mut rows = random::<[[f16; 2]; 3]>(3000);
    rows.retain(|row| row.as_flattened().iter().all(|x| x.is_normal()));
    check("named_f16", &rows, |pairs @ [x, y, z], got| {
        let [a, b, c] = pairs.map(|pair| pair[0].to_f64());
        let (zeroing, keeping) = (|low| [to_f16(low), f16::ZERO], |low| [to_f16(low), z[1]]);
        let (angle, dot) = (a % 1.0 * TAU, (a * b + x[1].to_f64() * y[1].to_f64() + 1.0) as f32);
        row![got:
            zeroing(b - a), keeping(a.min(b).min(c)), keeping(a.max(b).max(c)), keeping(middle([a, b, c])),
            zeroing(fraction(a, 2047.0 / 2048.0)), zeroing(1.0 / a), zeroing(1.0 / a.sqrt()), zeroing(a.exp2()),
            zeroing(a.log2()), zeroing(angle.sin()), zeroing(angle.cos()), a as u32,
            [0, 1].map(|i| x[i].min(y[i])), [0, 1].map(|i| x[i].max(y[i])), dot, dot,
        ]
    });
}
