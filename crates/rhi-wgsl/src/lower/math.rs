//! The built-in numeric, bit and packing functions, in terms of scalar ones.

use naga::MathFunction as F;

use super::Lowerer;
use super::memory::Value;
use super::shape::Shape;
use crate::fault::Result;
use crate::ir::{Func, Reg, Type};

/// The function for a built-in that works on each component by itself.
fn scalar_function(function: F) -> Option<Func> {
    Some(match function {
        F::Abs => Func::Abs,
        F::Min => Func::Min,
        F::Max => Func::Max,
        F::Clamp => Func::Clamp,
        F::Sign => Func::Sign,
        F::Sin => Func::Sin,
        F::Cos => Func::Cos,
        F::Tan => Func::Tan,
        F::Asin => Func::Asin,
        F::Acos => Func::Acos,
        F::Atan => Func::Atan,
        F::Atan2 => Func::Atan2,
        F::Sinh => Func::Sinh,
        F::Cosh => Func::Cosh,
        F::Tanh => Func::Tanh,
        F::Asinh => Func::Asinh,
        F::Acosh => Func::Acosh,
        F::Atanh => Func::Atanh,
        F::Exp => Func::Exp,
        F::Exp2 => Func::Exp2,
        F::Log => Func::Log,
        F::Log2 => Func::Log2,
        F::Pow => Func::Pow,
        F::Sqrt => Func::Sqrt,
        F::InverseSqrt => Func::InverseSqrt,
        F::Ceil => Func::Ceil,
        F::Floor => Func::Floor,
        F::Round => Func::Round,
        F::Trunc => Func::Trunc,
        F::Fract => Func::Fract,
        F::Ldexp => Func::Ldexp,
        F::Fma => Func::Fma,
        F::Mix => Func::Mix,
        F::Step => Func::Step,
        F::SmoothStep => Func::Smoothstep,
        F::QuantizeToF16 => Func::Quantize,
        F::CountLeadingZeros => Func::LeadingZeros,
        F::CountTrailingZeros => Func::TrailingZeros,
        F::CountOneBits => Func::Ones,
        F::ReverseBits => Func::Reverse,
        F::FirstLeadingBit => Func::FirstLeading,
        F::FirstTrailingBit => Func::FirstTrailing,
        F::ExtractBits => Func::Extract,
        F::InsertBits => Func::Insert,
        _ => return None,
    })
}

impl<'a> Lowerer<'a> {
    /// `arguments` holds the components of each, and `shape` is the result's.
    pub(super) fn math(
        &mut self,
        function: F,
        arguments: &[Vec<Reg>],
        shape: Shape<'a>,
    ) -> Result<Value<'a>> {
        let arguments: Vec<&[Reg]> = arguments.iter().map(Vec::as_slice).collect();
        let (x, ty) = (arguments[0], self.b.ty(arguments[0][0]));
        let regs = match function {
            _ if let Some(func) = scalar_function(function) => self.each(func, &arguments),
            F::Saturate => self.clamp(x, 0.0, 1.0),
            F::Radians => self.each_with(Func::Mul, x, 1f64.to_radians()),
            F::Degrees => self.each_with(Func::Mul, x, 1f64.to_degrees()),
            F::Modf | F::Frexp => {
                let members = if function == F::Modf {
                    let whole = self.each(Func::Trunc, &[x]);
                    [self.each(Func::Sub, &[x, &whole]), whole]
                } else {
                    [self.each(Func::Fraction, &[x]), self.each_as(Type::I32, Func::Exponent, &[x])]
                };
                let member = self.shapes.part(shape, 0).0;
                return Ok(Value::Parts(
                    members.iter().map(|regs| Value::from_scalars(member, regs)).collect(),
                ));
            }
            F::Dot => vec![self.dot(x, arguments[1])],
            F::Dot4I8Packed | F::Dot4U8Packed => {
                let ty = if function == F::Dot4I8Packed { Type::I32 } else { Type::U32 };
                let (left, right) = (self.unpack(x[0], 8, ty), self.unpack(arguments[1][0], 8, ty));
                vec![self.dot(&left, &right)]
            }
            F::Cross => {
                let turn = |v: &[Reg], by: usize| [0, 1, 2].map(|index| v[(index + by) % 3]);
                let forward = self.each(Func::Mul, &[&turn(x, 1), &turn(arguments[1], 2)]);
                let backward = self.each(Func::Mul, &[&turn(x, 2), &turn(arguments[1], 1)]);
                self.each(Func::Sub, &[&forward, &backward])
            }
            F::Length => vec![self.length(x)],
            F::Distance => {
                let difference = self.each(Func::Sub, &arguments);
                vec![self.length(&difference)]
            }
            F::Normalize => {
                let length = self.length(x);
                self.each(Func::Div, &[x, &[length]])
            }
            F::FaceForward => {
                let (dot, zero) = (self.dot(arguments[1], arguments[2]), self.b.constant(ty, 0));
                let (facing, turned) =
                    (self.b.call_as(Type::Bool, Func::Lt, &[dot, zero]), self.each(Func::Neg, &[x]));
                self.each(Func::Select, &[&turned, x, &[facing]])
            }
            F::Reflect => {
                let dot = self.dot(arguments[1], x);
                let twice = self.b.call_with(Func::Mul, dot, 2.0);
                let along = self.each(Func::Mul, &[&[twice], arguments[1]]);
                self.each(Func::Sub, &[x, &along])
            }
            F::Refract => self.refract(x, arguments[1], arguments[2][0]),
            F::Transpose => {
                let rows = shape.count().unwrap_or(1) as usize;
                (0..rows).flat_map(|row| x.iter().copied().skip(row).step_by(rows)).collect()
            }
            F::Determinant => vec![self.determinant(x)],
            F::Pack4x8snorm | F::Pack2x16snorm => vec![self.pack_normalized(x, true)],
            F::Pack4x8unorm | F::Pack2x16unorm => vec![self.pack_normalized(x, false)],
            F::Pack2x16float => {
                let halves = self.each_as(Type::U32, Func::HalfBits, &[x]);
                vec![self.pack(&halves, 16, Type::U32)]
            }
            F::Pack4xI8 | F::Pack4xU8 => vec![self.pack(x, 8, Type::U32)],
            F::Pack4xI8Clamp | F::Pack4xU8Clamp => {
                let bytes =
                    if ty == Type::I32 { self.clamp(x, -128.0, 127.0) } else { self.clamp(x, 0.0, 255.0) };
                vec![self.pack(&bytes, 8, Type::U32)]
            }
            F::Unpack4x8snorm => self.unpack_normalized(x[0], 8, true),
            F::Unpack4x8unorm => self.unpack_normalized(x[0], 8, false),
            F::Unpack2x16snorm => self.unpack_normalized(x[0], 16, true),
            F::Unpack2x16unorm => self.unpack_normalized(x[0], 16, false),
            F::Unpack2x16float => {
                let halves = self.unpack(x[0], 16, Type::U32);
                self.each_as(Type::F32, Func::UnpackHalf, &[&halves])
            }
            F::Unpack4xI8 => self.unpack(x[0], 8, Type::I32),
            F::Unpack4xU8 => self.unpack(x[0], 8, Type::U32),
            _ => return Err(self.unsupported("this function")),
        };
        Ok(Value::from_scalars(shape, &regs))
    }

    /// Calls a function for each component. An operand that has only one stands for all.
    pub(super) fn each_as(&mut self, ty: Type, func: Func, operands: &[&[Reg]]) -> Vec<Reg> {
        let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
        let call = |index: usize| {
            let regs: Vec<_> = operands.iter().map(|operand| operand[index % operand.len()]).collect();
            self.b.call_as(ty, func, &regs)
        };
        (0..count).map(call).collect()
    }

    pub(super) fn each(&mut self, func: Func, operands: &[&[Reg]]) -> Vec<Reg> {
        self.each_as(self.b.ty(operands[0][0]), func, operands)
    }

    pub(super) fn each_with(&mut self, func: Func, operand: &[Reg], number: f64) -> Vec<Reg> {
        operand.iter().map(|&reg| self.b.call_with(func, reg, number)).collect()
    }

    pub(super) fn fold(&mut self, func: Func, regs: &[Reg]) -> Reg {
        regs[1..].iter().fold(regs[0], |sum, &next| self.b.call(func, &[sum, next]))
    }

    fn clamp(&mut self, x: &[Reg], min: f64, max: f64) -> Vec<Reg> {
        let raised = self.each_with(Func::Max, x, min);
        self.each_with(Func::Min, &raised, max)
    }

    pub(super) fn dot(&mut self, left: &[Reg], right: &[Reg]) -> Reg {
        let products = self.each(Func::Mul, &[left, right]);
        self.fold(Func::Add, &products)
    }

    fn length(&mut self, x: &[Reg]) -> Reg {
        if x.len() == 1 {
            return self.b.call(Func::Abs, x);
        }
        let square = self.dot(x, x);
        self.b.call(Func::Sqrt, &[square])
    }

    fn refract(&mut self, incident: &[Reg], normal: &[Reg], ratio: Reg) -> Vec<Reg> {
        let (cosine, ty) = (self.dot(normal, incident), self.b.ty(ratio));
        let (zero, one) = (self.b.number(ty, 0.0), self.b.number(ty, 1.0));
        let squares = self.each(Func::Mul, &[&[ratio, cosine], &[ratio, cosine]]);
        let sine_squared = self.b.call(Func::Sub, &[one, squares[1]]);
        let bent = self.b.call(Func::Mul, &[squares[0], sine_squared]);
        let k = self.b.call(Func::Sub, &[one, bent]);
        let terms = [self.b.call(Func::Mul, &[ratio, cosine]), self.b.call(Func::Sqrt, &[k])];
        let depth = self.b.call(Func::Add, &terms);
        let (along, across) =
            (self.each(Func::Mul, &[&[ratio], incident]), self.each(Func::Mul, &[&[depth], normal]));
        let (refracted, reflects) =
            (self.each(Func::Sub, &[&along, &across]), self.b.call_as(Type::Bool, Func::Lt, &[k, zero]));
        self.each(Func::Select, &[&refracted, &[zero], &[reflects]])
    }

    /// Expands along the first column.
    fn determinant(&mut self, matrix: &[Reg]) -> Reg {
        let size = matrix.len().isqrt();
        if size == 1 {
            return matrix[0];
        }
        let mut term = |row: usize| {
            let minor: Vec<_> =
                (size..matrix.len()).filter(|at| at % size != row).map(|at| matrix[at]).collect();
            let minor = self.determinant(&minor);
            let product = self.b.call(Func::Mul, &[matrix[row], minor]);
            if row.is_multiple_of(2) { product } else { self.b.call(Func::Neg, &[product]) }
        };
        let terms: Vec<_> = (0..size).map(&mut term).collect();
        self.fold(Func::Add, &terms)
    }

    /// Puts the low `bits` of each field into one `ty`, the first lowest.
    pub(super) fn pack(&mut self, fields: &[Reg], bits: u32, ty: Type) -> Reg {
        let mut packed = self.b.constant(ty, 0);
        for (index, &field) in (0..).zip(fields) {
            let [offset, count] =
                [index * bits, bits].map(|number| self.b.constant(Type::U32, number.into()));
            let field = self.b.convert(ty, field);
            packed = self.b.call(Func::Insert, &[packed, field, offset, count]);
        }
        packed
    }

    /// The fields of `bits` that fill a register, each as a `ty`: with its sign, if that has one.
    pub(super) fn unpack(&mut self, mut packed: Reg, bits: u32, ty: Type) -> Vec<Reg> {
        let width = self.b.ty(packed).size() * 8;
        if width == bits {
            return vec![packed];
        }
        if ty == Type::I32 {
            packed = self.b.convert(ty, packed);
        }
        let field = |index: u32| {
            let [offset, count] =
                [index * bits, bits].map(|number| self.b.constant(Type::U32, number.into()));
            let field = self.b.call(Func::Extract, &[packed, offset, count]);
            self.b.convert(ty, field)
        };
        (0..width / bits).map(field).collect()
    }

    fn pack_normalized(&mut self, x: &[Reg], signed: bool) -> Reg {
        let bits = 32 / x.len() as u32;
        let scale = full_scale(bits, signed);
        let [min, max] =
            [if signed { -scale } else { 0.0 }, scale].map(|bound| self.b.number(Type::F32, bound));
        let scaled = self.each_with(Func::Mul, x, scale);
        let raised = self.each_with(Func::Add, &scaled, 0.5);
        let rounded = self.each(Func::Floor, &[&raised]);
        let fields = self.each_as(Type::I32, Func::I32From, &[&rounded, &[min], &[max]]);
        self.pack(&fields, bits, Type::U32)
    }

    fn unpack_normalized(&mut self, packed: Reg, bits: u32, signed: bool) -> Vec<Reg> {
        let fields = self.unpack(packed, bits, if signed { Type::I32 } else { Type::U32 });
        let fields: Vec<_> = fields.into_iter().map(|field| self.b.convert(Type::F32, field)).collect();
        let scaled = self.each_with(Func::Div, &fields, full_scale(bits, signed));
        self.each_with(Func::Max, &scaled, -1.0)
    }
}

/// The field that stands for 1.
fn full_scale(bits: u32, signed: bool) -> f64 {
    f64::from((1u32 << (bits - u32::from(signed))) - 1)
}
