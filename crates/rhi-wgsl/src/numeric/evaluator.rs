//! What each [`Func`] gives for known operands, and where WGSL makes that an error in a constant expression.

use super::{Arithmetic, Operation};
use crate::ir::Func;
use crate::types::{Number, Scalar, Type};

/// Computes with [`Number`]s, and keeps the first error.
#[derive(Default)]
pub(crate) struct Evaluator(Option<String>);

impl Evaluator {
    pub(crate) fn apply(
        operation: Operation,
        operands: &[Vec<Number>],
        result: &Type,
    ) -> Result<Vec<Number>, String> {
        let mut evaluator = Self::default();
        let results = Arithmetic::apply(&mut evaluator, operation, operands, result);
        evaluator.0.map_or(Ok(results), Err)
    }

    /// A concrete integer may wrap round. Any other number must fit its new type.
    pub(crate) fn convert(ty: Scalar, number: Number) -> Result<Number, String> {
        let new = match number.ty.is_float() {
            _ if ty == number.ty => return Ok(number),
            true => Number::from_float(ty, number.float()),
            false => Number::from_int(ty, number.int()),
        };
        let fits = match ty.is_float() {
            true => new.float().is_finite() || !number.float().is_finite(),
            false => !number.ty.is_abstract() || new.int() == number.int(),
        };
        if fits { Ok(new) } else { Err(format!("{number} does not fit {ty}")) }
    }

    /// What is wrong with the second operand of a function of integers of the type `ty`.
    pub(crate) fn objection(func: Func, ty: Scalar, second: Number) -> Option<String> {
        match func {
            Func::Div | Func::Rem if ty.is_integer() && second.bits == 0 => {
                Some("this divides by zero".into())
            }
            Func::Shl | Func::Shr if !ty.is_abstract() && second.bits >= ty.bits().into() => {
                Some(format!("a shift of {ty} must be by less than {}, not by {second}", ty.bits()))
            }
            _ => None,
        }
    }
}

impl Arithmetic for Evaluator {
    type Value = Number;

    fn ty(&self, value: Number) -> Scalar {
        value.ty
    }

    fn constant(&mut self, number: Number) -> Number {
        number
    }

    fn call_as(&mut self, ty: Scalar, func: Func, operands: &[Number]) -> Number {
        let (result, of) = (fold(ty, func, operands), operands[0].ty);
        let is_finite = |number: &Number| number.float().is_finite();
        let error = match func {
            _ if let Some(error) = operands.get(1).and_then(|&second| Self::objection(func, of, second)) => {
                Some(error)
            }
            Func::Clamp if operands[1].float() > operands[2].float() => {
                Some(format!("the low bound, {}, is above the high one, {}", operands[1], operands[2]))
            }
            // A `bitcast` is the only way to write an infinity.
            Func::AsFloat | Func::F32From | Func::F16From => None,
            _ if !is_finite(&result) && operands.iter().all(is_finite) => {
                Some(format!("the result is infinite or no number, as {ty}"))
            }
            Func::Add | Func::Sub | Func::Mul if !ty.is_abstract() => None,
            Func::Add | Func::Sub | Func::Mul | Func::Div | Func::Shl if ty.is_integer() => {
                let exact = exact(func, operands);
                (exact != result.int()).then(|| format!("the result, {exact}, does not fit {ty}"))
            }
            _ => None,
        };
        self.0 = self.0.take().or(error);
        result
    }

    fn convert(&mut self, ty: Scalar, value: Number) -> Number {
        Self::convert(ty, value).unwrap_or_else(|error| {
            self.0.get_or_insert(error);
            Number::zero(ty)
        })
    }
}

/// The result, of the type `ty`, that a kernel would compute.
pub(crate) fn fold(ty: Scalar, func: Func, operands: &[Number]) -> Number {
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    let order = || match first.ty.is_float() {
        true => first.float().partial_cmp(&last.float()),
        false => Some(first.int().cmp(&last.int())),
    };
    let truth = |holds: bool| Number::from_int(ty, holds.into());
    match func {
        Func::Eq => truth(order().is_some_and(|order| order.is_eq())),
        Func::Ne => truth(order().is_none_or(|order| order.is_ne())),
        Func::Lt => truth(order().is_some_and(|order| order.is_lt())),
        Func::Le => truth(order().is_some_and(|order| order.is_le())),
        Func::Select => operands[last.bits as usize],
        Func::Bits | Func::F16Bits => Number { ty, bits: first.stored() },
        Func::AsFloat | Func::F32From | Func::F16From => Number::from_stored(ty, first.bits),
        Func::HalfBits => Number { ty, bits: Number::from_float(Scalar::F16, first.float()).stored() },
        Func::UnpackHalf => Number { ty, ..Number::from_stored(Scalar::F16, first.bits) },
        _ if first.ty.is_float() => Number::from_float(ty, of_floats(func, operands)),
        _ => Number::from_int(ty, exact(func, operands)),
    }
}

/// A function of integers, before its result wraps round.
fn exact(func: Func, operands: &[Number]) -> i128 {
    let (ty, bits, operand) =
        (operands[0].ty, operands[0].bits, |at: usize| operands[at % operands.len()].int());
    let (a, b, width) = (operand(0), operand(1), ty.bits());
    let count = if ty.is_abstract() { b.min(64) } else { b & i128::from(width - 1) };
    // The offset and the length of a field, cut to the width.
    let field = |at: usize| {
        let offset = operand(at).min(width.into());
        (offset, operand(at + 1).min(i128::from(width) - offset))
    };
    match func {
        Func::Add => a + b,
        Func::Sub => a - b,
        Func::Mul => a.wrapping_mul(b),
        Func::Div => a.checked_div(b).unwrap_or(a),
        Func::Rem => a.checked_rem(b).unwrap_or(0),
        Func::Neg => -a,
        Func::Abs => a.abs(),
        Func::Sign => a.signum(),
        Func::Min => a.min(b),
        Func::Max => a.max(b),
        Func::Clamp => a.max(b).min(operand(2)),
        Func::And => a & b,
        Func::Or => a | b,
        Func::Xor => a ^ b,
        Func::Not => !a,
        Func::Shl => a << count,
        Func::Shr => a >> count,
        Func::Ones => bits.count_ones().into(),
        Func::LeadingZeros => (bits.leading_zeros() + width - 64).into(),
        Func::TrailingZeros => bits.trailing_zeros().min(width).into(),
        Func::FirstLeading => 127 - i128::from(a.max(!a).leading_zeros()),
        Func::FirstTrailing => {
            if a == 0 {
                -1
            } else {
                a.trailing_zeros().into()
            }
        }
        Func::Reverse => (bits.reverse_bits() >> (64 - width)).into(),
        Func::Extract => match field(1) {
            (_, 0) => 0,
            (offset, length) if ty.is_signed() => a << (128 - offset - length) >> (128 - length),
            (offset, length) => a >> offset & ((1 << length) - 1),
        },
        Func::Insert => {
            let (offset, length) = field(2);
            a ^ (a ^ b << offset) & ((1 << length) - 1) << offset
        }
        _ => unreachable!("{func:?} takes no integer"),
    }
}

fn of_floats(func: Func, operands: &[Number]) -> f64 {
    let [a, b, c] = [0, 1, 2].map(|at| operands[at % operands.len()].float());
    match func {
        Func::Add => a + b,
        Func::Sub => a - b,
        Func::Mul => a * b,
        Func::Div => a / b,
        Func::Rem => a % b,
        Func::Neg => -a,
        Func::Abs => a.abs(),
        Func::Sign => {
            if a == 0.0 {
                a
            } else {
                a.signum()
            }
        }
        Func::Min => a.min(b),
        Func::Max => a.max(b),
        Func::Clamp => a.max(b).min(c),
        Func::Floor => a.floor(),
        Func::Ceil => a.ceil(),
        Func::Trunc => a.trunc(),
        Func::Round => a.round_ties_even(),
        Func::Fract => a - a.floor(),
        Func::Sqrt => a.sqrt(),
        Func::InverseSqrt => 1.0 / a.sqrt(),
        Func::Fma => a.mul_add(b, c),
        Func::Mix => a * (1.0 - c) + b * c,
        Func::Step => f64::from(a <= b),
        Func::Ldexp => scale(a, b as i64),
        Func::Exponent => exponent(a) as f64,
        Func::Fraction => scale(a, -exponent(a)),
        Func::Quantize => Number::from_float(Scalar::F16, a).float(),
        Func::Sin => a.sin(),
        Func::Cos => a.cos(),
        Func::Tan => a.tan(),
        Func::Asin => a.asin(),
        Func::Acos => a.acos(),
        Func::Atan => a.atan(),
        Func::Atan2 => a.atan2(b),
        Func::Sinh => a.sinh(),
        Func::Cosh => a.cosh(),
        Func::Tanh => a.tanh(),
        Func::Asinh => a.asinh(),
        Func::Acosh => a.acosh(),
        Func::Atanh => a.atanh(),
        Func::Exp => a.exp(),
        Func::Exp2 => a.exp2(),
        Func::Log => a.ln(),
        Func::Log2 => a.log2(),
        Func::Pow => a.powf(b),
        // A NaN stays one, and then becomes 0.
        Func::I32From | Func::U32From | Func::I64From | Func::U64From => a.clamp(b, c),
        _ => unreachable!("{func:?} takes no float"),
    }
}

/// `value` times a power of two. It takes three steps, since the power by itself may not fit.
pub(crate) fn scale(value: f64, exponent: i64) -> f64 {
    let exponent = exponent.clamp(-3000, 3000);
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    value * power(exponent / 3) * power(exponent / 3) * power(exponent - exponent / 3 * 2)
}

/// That of `frexp`.
fn exponent(value: f64) -> i64 {
    match value {
        _ if value.is_subnormal() => exponent(scale(value, 64)) - 64,
        _ if value.is_normal() => (value.to_bits() >> 52 & 0x7ff) as i64 - 1022,
        _ => 0,
    }
}
