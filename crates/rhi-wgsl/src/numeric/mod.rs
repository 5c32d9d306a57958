//! WGSL's operators and numeric functions, in terms of the scalar [`Func`]s.
//!
//! They are written once, over an [`Arithmetic`]. With the IR's builder they become code, and with the [`Evaluator`] they give
//! the value of a constant expression.

mod bits;
mod evaluator;
mod functions;

pub(crate) use self::evaluator::{Evaluator, fold, scale};
pub(crate) use self::functions::cast;
use crate::ir::Func;
use crate::types::{Number, Scalar, Type};

/// A pure function of scalars, vectors and matrices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// The function of each component. An operand that has only one stands for all.
    Each(Func),
    /// The same, with the two operands exchanged.
    Swapped(Func),
    /// The function of all the components of one operand, from the first to the last.
    Reduce(Func),
    Not,
    /// A product with a matrix.
    Product,
    /// A vector or a matrix of the operands' components, or of one scalar repeated.
    Join,
    Convert,
    Bitcast,
    Saturate,
    Smoothstep,
    Radians,
    Degrees,
    Modf,
    Frexp,
    Dot,
    DotBytes,
    Cross,
    Length,
    Distance,
    Normalize,
    FaceForward,
    Reflect,
    Refract,
    Transpose,
    Determinant,
    PackNormalized {
        is_signed: bool,
    },
    PackHalves,
    PackBytes {
        clamps: bool,
    },
    UnpackNormalized {
        is_signed: bool,
    },
    UnpackHalves,
    UnpackBytes,
}

/// Something that computes with scalars.
pub(crate) trait Arithmetic: Sized {
    type Value: Copy;

    fn ty(&self, value: Self::Value) -> Scalar;
    fn constant(&mut self, number: Number) -> Self::Value;
    fn call_as(&mut self, ty: Scalar, func: Func, operands: &[Self::Value]) -> Self::Value;
    /// As [`Op::Convert`](crate::ir::Op::Convert).
    fn convert(&mut self, ty: Scalar, value: Self::Value) -> Self::Value;

    /// A constant that `ty` can hold.
    fn number(&mut self, ty: Scalar, value: impl Into<f64>) -> Self::Value {
        self.constant(Number::from_float(ty, value.into()))
    }

    /// Calls a function whose result has the type of its first operand, or that compares.
    fn call(&mut self, func: Func, operands: &[Self::Value]) -> Self::Value {
        self.call_as(if func.compares() { Scalar::Bool } else { self.ty(operands[0]) }, func, operands)
    }

    /// Calls a function with `operand` and a constant of the same type.
    fn call_with(&mut self, func: Func, operand: Self::Value, number: impl Into<f64>) -> Self::Value {
        let number = self.number(self.ty(operand), number);
        self.call(func, &[operand, number])
    }

    /// Calls a function for each component. An operand that has only one stands for all.
    fn each_as(&mut self, ty: Scalar, func: Func, operands: &[&[Self::Value]]) -> Vec<Self::Value> {
        let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
        let row =
            |index: usize| Vec::from_iter(operands.iter().map(|operand| operand[index % operand.len()]));
        (0..count).map(|index| self.call_as(ty, func, &row(index))).collect()
    }

    fn each(&mut self, func: Func, operands: &[&[Self::Value]]) -> Vec<Self::Value> {
        self.each_as(if func.compares() { Scalar::Bool } else { self.ty(operands[0][0]) }, func, operands)
    }

    fn each_with(&mut self, func: Func, operand: &[Self::Value], number: f64) -> Vec<Self::Value> {
        operand.iter().map(|&value| self.call_with(func, value, number)).collect()
    }

    fn reduce(&mut self, func: Func, values: &[Self::Value]) -> Self::Value {
        values[1..].iter().fold(values[0], |sum, &next| self.call(func, &[sum, next]))
    }

    fn clamp(&mut self, x: &[Self::Value], min: f64, max: f64) -> Vec<Self::Value> {
        let raised = self.each_with(Func::Max, x, min);
        self.each_with(Func::Min, &raised, max)
    }

    /// The components of the result, from those of each operand. A matrix has them column by column.
    fn apply(
        &mut self,
        operation: Operation,
        operands: &[Vec<Self::Value>],
        result: &Type,
    ) -> Vec<Self::Value> {
        use Operation as O;
        let operands = Vec::from_iter(operands.iter().map(Vec::as_slice));
        let (x, y, z) = (operands[0], operands[1 % operands.len()], operands[operands.len() - 1]);
        let ty = result.scalar().expect("the result is made of numbers");
        let count = match *result {
            Type::Matrix { columns, rows, .. } => columns * rows,
            _ => result.count().unwrap_or(1).max(1),
        };
        match operation {
            O::Each(func) => self.each(func, &operands),
            O::Swapped(func) => self.each(func, &[y, x]),
            O::Reduce(func) => vec![self.reduce(func, x)],
            O::Not => self.each_with(Func::Eq, x, 0.0),
            O::Product => functions::product(self, x, y, count as usize),
            O::Join => operands.concat().into_iter().cycle().take(count as usize).collect(),
            O::Convert => x.iter().map(|&value| functions::cast(self, value, ty)).collect(),
            O::Bitcast => bits::bitcast(self, x, ty),
            O::Saturate => self.clamp(x, 0.0, 1.0),
            O::Smoothstep => {
                (0..x.len()).map(|at| functions::smoothstep(self, x[at], y[at], z[at])).collect()
            }
            O::Radians => self.each_with(Func::Mul, x, 1f64.to_radians()),
            O::Degrees => self.each_with(Func::Mul, x, 1f64.to_degrees()),
            O::Modf => {
                let whole = self.each(Func::Trunc, &[x]);
                [self.each(Func::Sub, &[x, &whole]), whole].concat()
            }
            O::Frexp => {
                let exponent = if ty.is_abstract() { Scalar::AbstractInt } else { Scalar::I32 };
                [self.each(Func::Fraction, &[x]), self.each_as(exponent, Func::Exponent, &[x])].concat()
            }
            O::Dot => vec![functions::dot(self, x, y)],
            O::DotBytes => {
                let [left, right] = [x, y].map(|packed| bits::unpack(self, packed[0], 8, ty));
                vec![functions::dot(self, &left, &right)]
            }
            O::Cross => functions::cross(self, x, y),
            O::Length => vec![functions::length(self, x)],
            O::Distance => {
                let difference = self.each(Func::Sub, &operands);
                vec![functions::length(self, &difference)]
            }
            O::Normalize => functions::normalize(self, x),
            O::FaceForward => functions::face_forward(self, x, y, z),
            O::Reflect => functions::reflect(self, x, y),
            O::Refract => functions::refract(self, x, y, z[0]),
            O::Transpose => {
                let rows = result.count().unwrap_or(1) as usize;
                (0..rows).flat_map(|row| x.iter().copied().skip(row).step_by(rows)).collect()
            }
            O::Determinant => vec![functions::determinant(self, x)],
            O::PackNormalized { is_signed } => vec![bits::pack_normalized(self, x, is_signed)],
            O::PackHalves => {
                let halves = self.each_as(ty, Func::HalfBits, &[x]);
                vec![bits::pack(self, &halves, 16, ty)]
            }
            O::PackBytes { clamps } => {
                let least = if self.ty(x[0]).is_signed() { -128.0 } else { 0.0 };
                let bytes = if clamps { self.clamp(x, least, least + 255.0) } else { x.to_vec() };
                vec![bits::pack(self, &bytes, 8, ty)]
            }
            O::UnpackNormalized { is_signed } => bits::unpack_normalized(self, x[0], 32 / count, is_signed),
            O::UnpackHalves => {
                let halves = bits::unpack(self, x[0], 16, Scalar::U32);
                self.each_as(ty, Func::UnpackHalf, &[&halves])
            }
            O::UnpackBytes => bits::unpack(self, x[0], 8, ty),
        }
    }
}
