//! Integer arithmetic, logic and bit fields.

use super::{Decoded, Decoder, unknown};
use crate::types::Kind::{Bits, Predicate, Signed, Unsigned};
use crate::types::Type;

const U32: Type = Type::U32;

pub(super) fn arithmetic(d: &mut Decoder<'_, '_, '_>, t: Type) -> Decoded {
    let bits = u64::from(t.bits);
    match (d.name, t.kind, t.bits) {
        (_, _, 8) => Err(unknown()),
        ("add", Signed, 32) if d.flag("sat") => {
            d.compute(t, &[t, t], move |a, b, _, _| t.saturate(t.int(a) + t.int(b)))
        }
        ("sub", Signed, 32) if d.flag("sat") => {
            d.compute(t, &[t, t], move |a, b, _, _| t.saturate(t.int(a) - t.int(b)))
        }
        ("add", Signed | Unsigned, _) => d.compute(t, &[t, t], |a, b, _, _| a.wrapping_add(b)),
        ("sub", Signed | Unsigned, _) => d.compute(t, &[t, t], |a, b, _, _| a.wrapping_sub(b)),
        ("mul" | "mad", Signed | Unsigned, _) => multiply(d, t),
        // PTX leaves division by zero to the machine, and does not trap.
        ("div", Signed | Unsigned, _) => {
            d.compute(t, &[t, t], move |a, b, _, _| t.int(a).checked_div(t.int(b)).unwrap_or(-1) as u64)
        }
        ("rem", Signed | Unsigned, _) => {
            d.compute(t, &[t, t], move |a, b, _, _| t.int(a).checked_rem(t.int(b)).unwrap_or(-1) as u64)
        }
        ("min", Signed | Unsigned, _) => {
            d.compute(t, &[t, t], move |a, b, _, _| t.int(a).min(t.int(b)) as u64)
        }
        ("max", Signed | Unsigned, _) => {
            d.compute(t, &[t, t], move |a, b, _, _| t.int(a).max(t.int(b)) as u64)
        }
        ("abs", Signed, _) => d.compute(t, &[t], move |a, _, _, _| t.int(a).unsigned_abs() as u64),
        ("neg", Signed, _) => d.compute(t, &[t], |a, _, _, _| a.wrapping_neg()),
        ("and", Bits | Predicate, _) => d.compute(t, &[t, t], |a, b, _, _| a & b),
        ("or", Bits | Predicate, _) => d.compute(t, &[t, t], |a, b, _, _| a | b),
        ("xor", Bits | Predicate, _) => d.compute(t, &[t, t], |a, b, _, _| a ^ b),
        ("not", Bits | Predicate, _) => d.compute(t, &[t], |a, _, _, _| !a),
        ("cnot", Bits, _) => d.compute(t, &[t], move |a, _, _, _| (t.extend(a) == 0).into()),
        ("shl", Bits, _) => d.compute(t, &[t, U32], |a, b, _, _| a.unbounded_shl(b as u32)),
        ("shr", Signed, _) => {
            d.compute(t, &[t, U32], move |a, b, _, _| (t.extend(a) as i64).unbounded_shr(b as u32) as u64)
        }
        ("shr", Bits | Unsigned, _) => {
            d.compute(t, &[t, U32], move |a, b, _, _| t.extend(a).unbounded_shr(b as u32))
        }
        ("shf", Bits, 32) => funnel_shift(d),
        ("popc", Bits, 32..) => d.compute(U32, &[t], move |a, _, _, _| t.extend(a).count_ones().into()),
        ("clz", Bits, 32..) => {
            d.compute(U32, &[t], move |a, _, _, _| u64::from(t.extend(a).leading_zeros()) + bits - 64)
        }
        ("brev", Bits, 32..) => d.compute(t, &[t], move |a, _, _, _| a.reverse_bits() >> (64 - bits)),
        ("bfind", Signed | Unsigned, 32..) => {
            let as_shift = d.flag("shiftamt");
            d.compute(U32, &[t], move |a, _, _, _| {
                let top = t.int(a).max(!t.int(a)).checked_ilog2();
                top.map_or(u32::MAX, |top| if as_shift { t.bits - 1 - top } else { top }).into()
            })
        }
        ("bfe", Signed | Unsigned, 32..) => d.compute(t, &[t, U32, U32], move |a, start, len, _| {
            let shifted = (t.int(a) >> (start & 0xff).min(64)) as u64;
            match (len & 0xff).min(bits) {
                0 => 0,
                len => Type { bits: len as u32, ..t }.extend(shifted),
            }
        }),
        ("bfi", Bits, 32..) => d.compute(t, &[t, t, U32, U32], |field, base, start, len| {
            let (start, len) = (start as u32 & 0xff, len as u32 & 0xff);
            let mask = (!u64::MAX.unbounded_shl(len)).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        }),
        ("prmt", Bits, 32) => d.compute(t, &[t, t, t], |a, b, selectors, _| permute(join(a, b), selectors)),
        _ => Err(unknown()),
    }
}

/// `mul` is `mad` with no addend, which then reads as zero.
fn multiply(d: &mut Decoder<'_, '_, '_>, t: Type) -> Decoded {
    let count = if d.name == "mad" { 3 } else { 2 };
    match d.one_of(&["lo", "hi", "wide"]) {
        Some("lo") => d.compute(t, &[t; 3][..count], |a, b, c, _| a.wrapping_mul(b).wrapping_add(c)),
        Some("hi") => d.compute(t, &[t; 3][..count], move |a, b, c, _| {
            ((t.int(a).wrapping_mul(t.int(b)) >> t.bits) as u64).wrapping_add(c)
        }),
        Some("wide") if t.bits < 64 => {
            let wide = Type { bits: 2 * t.bits, ..t };
            d.compute(wide, &[t, t, wide][..count], move |a, b, c, _| {
                t.extend(a).wrapping_mul(t.extend(b)).wrapping_add(c)
            })
        }
        _ => Err(unknown()),
    }
}

/// `dp4a`, whose two types say which operands' bytes have a sign.
pub(super) fn dot_of_bytes(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let (right, left) = (d.ty()?, d.ty()?);
    if [left, right].iter().any(|t| t.bits != 32 || !matches!(t.kind, Signed | Unsigned)) {
        return Err(unknown());
    }
    let byte = |t: Type, word: u64, index: u32| Type { bits: 8, ..t }.extend(word >> (8 * index));
    d.compute(U32, &[left, right, U32], move |a, b, c, _| {
        (0..4)
            .map(|index| byte(left, a, index).wrapping_mul(byte(right, b, index)))
            .fold(c, u64::wrapping_add)
    })
}

fn funnel_shift(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let left = d.one_of(&["l", "r"]).ok_or_else(unknown)? == "l";
    let clamp = d.one_of(&["clamp", "wrap"]).ok_or_else(unknown)? == "clamp";
    d.compute(U32, &[U32; 3], move |low, high, amount, _| {
        let amount = if clamp { U32.extend(amount).min(32) } else { amount & 31 };
        if left { join(low, high) << amount >> 32 } else { join(low, high) >> amount }
    })
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | U32.extend(low)
}

/// Each nibble of `selectors` picks a byte. With its top bit set, it picks that byte's sign instead.
fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |index: usize| {
        let selector = (selectors >> (4 * index)) as usize;
        let byte = bytes.to_le_bytes()[selector & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}
