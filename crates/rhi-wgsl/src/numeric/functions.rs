//! Conversions, and the functions of geometry and of matrices.

use super::Arithmetic;
use crate::ir::Func;
use crate::types::{Number, Scalar};

/// What a constructor such as `u32(x)` gives.
pub(crate) fn cast<A: Arithmetic>(a: &mut A, value: A::Value, to: Scalar) -> A::Value {
    let from = a.ty(value);
    let func = match to {
        Scalar::Bool => return a.call_with(Func::Ne, value, 0),
        _ if to.is_float() || !from.is_float() => return a.convert(to, value),
        Scalar::I32 => Func::I32From,
        Scalar::U32 => Func::U32From,
        Scalar::I64 => Func::I64From,
        _ => Func::U64From,
    };
    // The extremes that both types hold. The greatest integer loses the bits that the mantissa has no room for.
    let (digits, largest) = match from {
        Scalar::F16 => (half::f16::MANTISSA_DIGITS, half::f16::MAX.to_f64()),
        Scalar::F32 => (f32::MANTISSA_DIGITS, f64::MAX),
        _ => (f64::MANTISSA_DIGITS, f64::MAX),
    };
    let (min, max) = to.range();
    let lost = max.count_ones().saturating_sub(digits);
    let [min, max] = [(min as f64).max(-largest), ((max >> lost << lost) as f64).min(largest)]
        .map(|bound| a.constant(Number::from_float(from, bound)));
    a.call_as(to, func, &[value, min, max])
}

pub(super) fn smoothstep<A: Arithmetic>(a: &mut A, low: A::Value, high: A::Value, x: A::Value) -> A::Value {
    let differences = a.each(Func::Sub, &[&[x, high], &[low]]);
    let share = a.call(Func::Div, &differences);
    let t = a.clamp(&[share], 0.0, 1.0)[0];
    let slope = a.call_with(Func::Mul, t, -2);
    let factor = a.call_with(Func::Add, slope, 3);
    a.reduce(Func::Mul, &[t, t, factor])
}

pub(super) fn dot<A: Arithmetic>(a: &mut A, left: &[A::Value], right: &[A::Value]) -> A::Value {
    let products = a.each(Func::Mul, &[left, right]);
    a.reduce(Func::Add, &products)
}

/// A product of matrices that has `count` components. A vector is one row, or one column.
pub(super) fn product<A: Arithmetic>(
    a: &mut A,
    left: &[A::Value],
    right: &[A::Value],
    count: usize,
) -> Vec<A::Value> {
    let inner = (left.len() * right.len() / count).isqrt();
    let height = left.len() / inner;
    let rows =
        Vec::from_iter((0..height).map(|row| Vec::from_iter(left.iter().copied().skip(row).step_by(height))));
    let pairs = right.chunks(inner).flat_map(|column| rows.iter().map(move |row| (row, column)));
    pairs.map(|(row, column)| dot(a, row, column)).collect()
}

pub(super) fn cross<A: Arithmetic>(a: &mut A, left: &[A::Value], right: &[A::Value]) -> Vec<A::Value> {
    let turn = |vector: &[A::Value], by: usize| [0, 1, 2].map(|index| vector[(index + by) % 3]);
    let forward = a.each(Func::Mul, &[&turn(left, 1), &turn(right, 2)]);
    let backward = a.each(Func::Mul, &[&turn(left, 2), &turn(right, 1)]);
    a.each(Func::Sub, &[&forward, &backward])
}

pub(super) fn length<A: Arithmetic>(a: &mut A, x: &[A::Value]) -> A::Value {
    if x.len() == 1 {
        return a.call(Func::Abs, x);
    }
    let square = dot(a, x, x);
    a.call(Func::Sqrt, &[square])
}

pub(super) fn normalize<A: Arithmetic>(a: &mut A, x: &[A::Value]) -> Vec<A::Value> {
    let length = length(a, x);
    a.each(Func::Div, &[x, &[length]])
}

pub(super) fn face_forward<A: Arithmetic>(
    a: &mut A,
    x: &[A::Value],
    incident: &[A::Value],
    normal: &[A::Value],
) -> Vec<A::Value> {
    let cosine = dot(a, incident, normal);
    let (is_facing, turned) = (a.call_with(Func::Lt, cosine, 0), a.each(Func::Neg, &[x]));
    a.each(Func::Select, &[&turned, x, &[is_facing]])
}

pub(super) fn reflect<A: Arithmetic>(a: &mut A, incident: &[A::Value], normal: &[A::Value]) -> Vec<A::Value> {
    let cosine = dot(a, normal, incident);
    let twice = a.call_with(Func::Mul, cosine, 2);
    let along = a.each(Func::Mul, &[&[twice], normal]);
    a.each(Func::Sub, &[incident, &along])
}

pub(super) fn refract<A: Arithmetic>(
    a: &mut A,
    incident: &[A::Value],
    normal: &[A::Value],
    ratio: A::Value,
) -> Vec<A::Value> {
    let (cosine, ty) = (dot(a, normal, incident), a.ty(ratio));
    let (zero, one) = (a.number(ty, 0), a.number(ty, 1));
    let squares = a.each(Func::Mul, &[&[ratio, cosine], &[ratio, cosine]]);
    let sine_squared = a.call(Func::Sub, &[one, squares[1]]);
    let bent = a.call(Func::Mul, &[squares[0], sine_squared]);
    let k = a.call(Func::Sub, &[one, bent]);
    // In a constant expression, the root of a negative number would be an error even though it goes unused.
    let rooted = a.call(Func::Max, &[k, zero]);
    let terms = [a.call(Func::Mul, &[ratio, cosine]), a.call(Func::Sqrt, &[rooted])];
    let depth = a.call(Func::Add, &terms);
    let (along, across) = (a.each(Func::Mul, &[&[ratio], incident]), a.each(Func::Mul, &[&[depth], normal]));
    let (refracted, reflects) = (a.each(Func::Sub, &[&along, &across]), a.call(Func::Lt, &[k, zero]));
    a.each(Func::Select, &[&refracted, &[zero], &[reflects]])
}

/// Expands along the first column.
pub(super) fn determinant<A: Arithmetic>(a: &mut A, matrix: &[A::Value]) -> A::Value {
    let size = matrix.len().isqrt();
    if size == 1 {
        return matrix[0];
    }
    let term = |row: usize| {
        let minor = Vec::from_iter((size..matrix.len()).filter(|at| at % size != row).map(|at| matrix[at]));
        let minor = determinant(a, &minor);
        let product = a.call(Func::Mul, &[matrix[row], minor]);
        if row.is_multiple_of(2) { product } else { a.call(Func::Neg, &[product]) }
    };
    let terms = Vec::from_iter((0..size).map(term));
    a.reduce(Func::Add, &terms)
}
