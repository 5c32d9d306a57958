//! `cvt`, between any two integer or float types.

use super::rounding::{Format, Rounding};
use super::{Decoded, Decoder, unknown};
use crate::types::{Kind, Type};

pub(super) fn convert(d: &mut Decoder<'_, '_, '_>) -> Decoded {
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
