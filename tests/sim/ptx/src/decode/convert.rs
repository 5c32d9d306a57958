//! `cvt`, between any two integer or float types.

use half::f16;

use super::rounding::{Format, Rounding};
use super::{Decoded, Decoder, unknown};
use crate::types::{Kind, Type};

pub(super) fn convert(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    if d.modifiers.contains(&"f16") {
        return half(d);
    }
    let (from, to) = (d.ty()?, d.ty()?);
    if [from, to].iter().any(|ty| matches!(ty.kind, Kind::Bits | Kind::Predicate)) {
        return Err(unknown());
    }
    let saturate = d.flag("sat");
    let flush = [from, to].contains(&Type::F32) && d.flag("ftz");
    let input = Format { flush: flush && from == Type::F32, ..Format::plain(from) };
    let output = Format { flush: flush && to == Type::F32, saturate, ..Format::plain(to) };
    let missing = "the rounding mode is missing";
    match (from.is_float(), to.is_float()) {
        (false, false) if saturate => d.compute(to, &[from], move |a, _, _, _| to.saturate(from.int(a))),
        (false, false) => d.compute(to, &[from], move |a, _, _, _| to.extend(from.extend(a))),
        (false, true) => {
            let rounding = d.choice(Rounding::TO_FLOAT).ok_or(missing)?;
            d.compute(to, &[from], move |a, _, _, _| {
                output.write(int_to_float(from.int(a), output.single, rounding))
            })
        }
        (true, false) => {
            let rounding = d.choice(Rounding::TO_INTEGER).ok_or(missing)?;
            let for_nan = if from.bits == 64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
            d.compute(to, &[from], move |a, _, _, _| match input.read(a) {
                value if value.is_nan() => for_nan,
                value => to.saturate(rounding.to_integer(value) as i128),
            })
        }
        (true, true) if to.bits < from.bits => {
            let output = Format { rounding: d.choice(Rounding::TO_FLOAT).ok_or(missing)?, ..output };
            d.compute(to, &[from], move |a, _, _, _| output.write(input.read(a)))
        }
        (true, true) => {
            let rounding = if to == from { d.choice(Rounding::TO_INTEGER) } else { None };
            d.compute(to, &[from], move |a, _, _, _| {
                let value = input.read(a);
                output.write(rounding.map_or(value, |rounding| rounding.to_integer(value)))
            })
        }
    }
}

/// Half precision only as a format to store in: to and from the wider floats, rounding to the nearest.
fn half(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    const HALF: Type = Type { kind: Kind::Bits, bits: 16 };
    let widens = d.modifiers.last() == Some(&"f16");
    d.flag("f16");
    let wide = d.ty().ok().filter(|ty| ty.is_float() && (widens || d.flag("rn"))).ok_or_else(unknown)?;
    let format = Format::plain(wide);
    if widens {
        return d.compute(wide, &[HALF], move |a, _, _, _| format.write(f16::from_bits(a as u16).into()));
    }
    d.compute(HALF, &[wide], move |a, _, _, _| match format.read(a) {
        value if value.is_nan() => 0x7fff,
        value => {
            // `from_f64` may round twice, so it only gets a value that it can hold, or one that overflows.
            let power = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
            let step = power.clamp(f16::MIN_POSITIVE.into(), 65_536.0) / 1024.0;
            f16::from_f64((value / step).round_ties_even() * step).to_bits().into()
        }
    })
}

fn int_to_float(value: i128, single: bool, rounding: Rounding) -> f64 {
    let around = if single {
        let nearest = value as f32;
        [nearest.next_down(), nearest, nearest.next_up()].map(f64::from)
    } else {
        let nearest = value as f64;
        [nearest.next_down(), nearest, nearest.next_up()]
    };
    rounding.pick(around, Some((around[1] as i128).cmp(&value)), value < 0)
}
