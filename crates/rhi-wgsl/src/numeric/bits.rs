//! `bitcast`, and the functions that pack several numbers into one.

use super::Arithmetic;
use crate::ir::Func;
use crate::types::Scalar;

/// The same bits as components of `ty`, the lowest first.
pub(super) fn bitcast<A: Arithmetic>(a: &mut A, values: &[A::Value], ty: Scalar) -> Vec<A::Value> {
    let (from, word) = (a.ty(values[0]), |ty: Scalar| if ty.size() == 8 { Scalar::U64 } else { Scalar::U32 });
    let words = match from {
        _ if from == ty => return values.to_vec(),
        Scalar::F16 => a.each_as(word(from), Func::F16Bits, &[values]),
        Scalar::F32 | Scalar::F64 => a.each_as(word(from), Func::Bits, &[values]),
        _ => values.iter().map(|&value| a.convert(word(from), value)).collect(),
    };
    let (have, want) = (from.bits(), ty.bits());
    let words: Vec<_> = match have < want {
        true => words.chunks((want / have) as usize).map(|fields| pack(a, fields, have, word(ty))).collect(),
        false => words.into_iter().flat_map(|packed| unpack(a, packed, want, word(ty))).collect(),
    };
    match ty {
        Scalar::F16 => a.each_as(ty, Func::F16From, &[&words]),
        Scalar::F32 => a.each_as(ty, Func::F32From, &[&words]),
        Scalar::F64 => a.each_as(ty, Func::AsFloat, &[&words]),
        _ => words.into_iter().map(|word| a.convert(ty, word)).collect(),
    }
}

/// Puts the low `bits` of each field into one `ty`, the first lowest. The fields fill it.
pub(super) fn pack<A: Arithmetic>(a: &mut A, fields: &[A::Value], bits: u32, ty: Scalar) -> A::Value {
    let mut packed = a.convert(ty, fields[0]);
    for (index, &field) in (1..).zip(&fields[1..]) {
        let ([offset, count], field) =
            ([index * bits, bits].map(|it| a.number(Scalar::U32, it)), a.convert(ty, field));
        packed = a.call(Func::Insert, &[packed, field, offset, count]);
    }
    packed
}

/// The fields of `bits` that fill a value, each as a `ty`: with its sign, if that has one.
pub(super) fn unpack<A: Arithmetic>(a: &mut A, packed: A::Value, bits: u32, ty: Scalar) -> Vec<A::Value> {
    let width = a.ty(packed).bits();
    if width == bits {
        return vec![packed];
    }
    let packed = if ty == Scalar::I32 { a.convert(ty, packed) } else { packed };
    let field = |index: u32| {
        let [offset, count] = [index * bits, bits].map(|number| a.number(Scalar::U32, number));
        let field = a.call(Func::Extract, &[packed, offset, count]);
        a.convert(ty, field)
    };
    (0..width / bits).map(field).collect()
}

/// Rounds halves upwards, as WGSL says. The instructions of GPUs round them to even.
pub(super) fn pack_normalized<A: Arithmetic>(a: &mut A, x: &[A::Value], is_signed: bool) -> A::Value {
    let (bits, least) = (32 / x.len() as u32, if is_signed { -1.0 } else { 0.0 });
    let scale = full_scale(bits, is_signed);
    let [min, max] = [least * scale, scale].map(|bound| a.number(Scalar::F32, bound));
    let clamped = a.clamp(x, least, 1.0);
    let scaled = a.each_with(Func::Mul, &clamped, scale);
    let raised = a.each_with(Func::Add, &scaled, 0.5);
    let rounded = a.each(Func::Floor, &[&raised]);
    let fields = a.each_as(Scalar::I32, Func::I32From, &[&rounded, &[min], &[max]]);
    pack(a, &fields, bits, Scalar::U32)
}

pub(super) fn unpack_normalized<A: Arithmetic>(
    a: &mut A,
    packed: A::Value,
    bits: u32,
    is_signed: bool,
) -> Vec<A::Value> {
    let fields = unpack(a, packed, bits, if is_signed { Scalar::I32 } else { Scalar::U32 });
    let fields = Vec::from_iter(fields.into_iter().map(|field| a.convert(Scalar::F32, field)));
    let scaled = a.each_with(Func::Div, &fields, full_scale(bits, is_signed));
    if is_signed { a.each_with(Func::Max, &scaled, -1.0) } else { scaled }
}

/// The field that stands for 1.
fn full_scale(bits: u32, is_signed: bool) -> f64 {
    f64::from((1u32 << (bits - u32::from(is_signed))) - 1)
}
