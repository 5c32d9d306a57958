//! Half precision: conversions to and from the wider floats, and sums and products of one or two at a time.

use half::f16;

use super::rounding::Format;
use super::{Decoded, Decoder, unknown};
use crate::types::{Kind, Type};

const HALF: Type = Type { kind: Kind::Bits, bits: 16 };

fn read(bits: u64) -> f64 {
    f16::from_bits(bits as u16).into()
}

/// Rounds to the nearest.
fn write(value: f64) -> u64 {
    if value.is_nan() {
        return 0x7fff;
    }
    // `from_f64` may round twice, so it only gets a value that it can hold, or one that overflows.
    let power = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    let step = power.clamp(f16::MIN_POSITIVE.into(), 65_536.0) / 1024.0;
    f16::from_f64((value / step).round_ties_even() * step).to_bits().into()
}

pub(super) fn convert(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let widens = d.modifiers.last() == Some(&"f16");
    d.flag("f16");
    let wide = d.ty().ok().filter(|ty| ty.is_float() && (widens || d.flag("rn"))).ok_or_else(unknown)?;
    let format = Format::plain(wide);
    match widens {
        true => d.compute(wide, &[HALF], move |a, _, _, _| format.write(read(a))),
        false => d.compute(HALF, &[wide], move |a, _, _, _| write(format.read(a))),
    }
}

pub(super) fn arithmetic(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    let count = d.choice(&[("f16", 1), ("f16x2", 2)]).ok_or_else(unknown)?;
    let (operands, function): (usize, fn(f64, f64, f64) -> f64) = match (d.name, d.flag("rn")) {
        ("add", _) => (2, |a, b, _| a + b),
        ("sub", _) => (2, |a, b, _| a - b),
        ("mul", _) => (2, |a, b, _| a * b),
        ("fma", true) => (3, f64::mul_add),
        _ => return Err(unknown()),
    };
    let t = Type { bits: 16 * count, ..HALF };
    d.compute(t, &[t; 3][..operands], move |a, b, c, _| {
        let half = |at: u32| write(function(read(a >> at), read(b >> at), read(c >> at))) << at;
        (0..count).map(|index| half(16 * index)).sum()
    })
}
