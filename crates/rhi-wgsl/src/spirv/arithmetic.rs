//! Each [`Func`] and conversion, with the guards that define it for all operands.

use spirv::{GlslStd450Op as Glsl, Op};

use super::writer::{Id, Writer};
use crate::ir::Func;
use crate::types::Number;
use crate::types::Scalar::{self, Bool, F16, F32, F64, U32};

impl Writer {
    pub(super) fn convert(&mut self, from: Scalar, to: Scalar, value: Id) -> Id {
        let op = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            _ if from == Bool => {
                let [zero, one] = [0, 1].map(|number| self.int(to, number));
                return self.select(to, value, one, zero);
            }
            (true, _) => Op::FConvert,
            (false, true) if from.is_signed() => Op::ConvertSToF,
            (false, true) => Op::ConvertUToF,
            _ if from.size() == to.size() => return value,
            _ if from.is_signed() => Op::SConvert,
            _ => Op::UConvert,
        };
        self.op(op, to, &[value])
    }

    pub(super) fn select(&mut self, ty: Scalar, condition: Id, accept: Id, reject: Id) -> Id {
        self.op(Op::Select, ty, &[condition, accept, reject])
    }

    /// An instruction on `value` and a constant, both of the type `of`.
    pub(super) fn with(&mut self, op: Op, of: Scalar, value: Id, number: impl Into<i128>) -> Id {
        let compares = matches!(op, Op::IEqual | Op::ULessThan | Op::UGreaterThan | Op::FOrdLessThan);
        let number = self.int(of, number);
        self.op(op, if compares { Bool } else { of }, &[value, number])
    }

    /// `of` is the type of the first operand, and `ty` that of the result.
    pub(super) fn call(&mut self, func: Func, of: Scalar, ty: Scalar, operands: &[Id]) -> Id {
        if let Some(op) = instruction(func, of) {
            return self.op(op, ty, operands);
        }
        if let Some(op) = library_function(func, of) {
            return self.glsl(op, ty, operands);
        }
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| operands[at % operands.len()]);
        match func {
            Func::Select => self.select(ty, c, b, a),
            Func::Abs => a,
            Func::Clamp => {
                let raised = self.call(Func::Max, of, ty, &[a, b]);
                self.call(Func::Min, of, ty, &[raised, c])
            }
            Func::Div | Func::Rem => self.divide(func, ty, a, b),
            Func::Shl | Func::Shr => self.shift(func, ty, a, b),
            Func::Extract => self.extract(ty, a, b, c),
            Func::Insert => self.insert(ty, [a, b], c, d),
            Func::I32From | Func::U32From | Func::I64From | Func::U64From => {
                let (is_number, zero) = (self.op(Op::FOrdEqual, Bool, &[a, a]), self.int(of, 0));
                let number = self.select(of, is_number, a, zero);
                let clamped = self.call(Func::Clamp, of, of, &[number, b, c]);
                self.op(if ty.is_signed() { Op::ConvertFToS } else { Op::ConvertFToU }, ty, &[clamped])
            }
            Func::Exponent | Func::Fraction => {
                let members = [self.scalar(of), self.scalar(U32)];
                let pair = self.declare(Op::TypeStruct, &members);
                let parts = self.extended(Glsl::FrexpStruct, pair, &[a]);
                self.op(Op::CompositeExtract, ty, &[parts, (func == Func::Exponent).into()])
            }
            Func::F16Bits | Func::HalfBits => {
                let zero = self.int(of, 0);
                let pair = self.join(of, &[a, zero]);
                if of == F16 {
                    self.op(Op::Bitcast, ty, &[pair])
                } else {
                    self.glsl(Glsl::PackHalf2x16, ty, &[pair])
                }
            }
            Func::F16From | Func::UnpackHalf => {
                let pair = self.vector(ty, 2);
                let pair = if ty == F32 {
                    self.extended(Glsl::UnpackHalf2x16, pair, &[a])
                } else {
                    self.value(Op::Bitcast, pair, &[a])
                };
                self.op(Op::CompositeExtract, ty, &[pair, 0])
            }
            // Mesa 22 gets these two wrong for an `f64`, and floor and ceil right.
            Func::Trunc => {
                let is_negative = self.with(Op::FOrdLessThan, F64, a, 0);
                self.ceil_if(is_negative, a)
            }
            Func::Round => self.round(a),
            Func::LeadingZeros if of.size() == 4 => {
                let (top, position) = (self.word(31), self.glsl(Glsl::FindUMsb, ty, &[a]));
                self.op(Op::ISub, ty, &[top, position])
            }
            Func::TrailingZeros if of.size() == 4 => {
                let (width, position) = (self.word(32), self.glsl(Glsl::FindILsb, ty, &[a]));
                self.glsl(Glsl::UMin, ty, &[position, width])
            }
            _ => self.by_halves(func, ty, a),
        }
    }

    fn divide(&mut self, func: Func, ty: Scalar, dividend: Id, divisor: Id) -> Id {
        let mut is_undefined = self.with(Op::IEqual, ty, divisor, 0);
        if ty.is_signed() {
            let extremes =
                [self.with(Op::IEqual, ty, dividend, ty.range().0), self.with(Op::IEqual, ty, divisor, -1)];
            let overflows = self.op(Op::LogicalAnd, Bool, &extremes);
            is_undefined = self.op(Op::LogicalOr, Bool, &[is_undefined, overflows]);
        }
        let one = self.int(ty, 1);
        let operands = [dividend, self.select(ty, is_undefined, one, divisor)];
        match (func, ty.is_signed()) {
            (Func::Div, is_signed) => self.op(if is_signed { Op::SDiv } else { Op::UDiv }, ty, &operands),
            (_, false) => self.op(Op::UMod, ty, &operands),
            // Vulkan leaves `OpSRem` of a negative number undefined.
            (_, true) => {
                let quotient = self.op(Op::SDiv, ty, &operands);
                let whole = self.op(Op::IMul, ty, &[quotient, operands[1]]);
                self.op(Op::ISub, ty, &[dividend, whole])
            }
        }
    }

    fn shift(&mut self, func: Func, ty: Scalar, value: Id, count: Id) -> Id {
        let op = match func {
            Func::Shl => Op::ShiftLeftLogical,
            _ if ty.is_signed() => Op::ShiftRightArithmetic,
            _ => Op::ShiftRightLogical,
        };
        let count = self.with(Op::BitwiseAnd, U32, count, ty.bits() - 1);
        self.op(op, ty, &[value, count])
    }

    /// The offset and the length of a field that is cut to the width of `ty`, and the bits outside it.
    fn field(&mut self, ty: Scalar, offset: Id, count: Id) -> [Id; 3] {
        let width = self.word(ty.bits());
        let offset = self.glsl(Glsl::UMin, U32, &[offset, width]);
        let room = self.op(Op::ISub, U32, &[width, offset]);
        let count = self.glsl(Glsl::UMin, U32, &[count, room]);
        [offset, count, self.op(Op::ISub, U32, &[width, count])]
    }

    /// Vulkan has the instructions for fields and for counting bits only for 32 bits.
    fn extract(&mut self, ty: Scalar, value: Id, offset: Id, count: Id) -> Id {
        let [offset, count, outside] = self.field(ty, offset, count);
        if ty.size() == 4 {
            return self.op(
                if ty.is_signed() { Op::BitFieldSExtract } else { Op::BitFieldUExtract },
                ty,
                &[value, offset, count],
            );
        }
        let above = self.op(Op::ISub, U32, &[outside, offset]);
        let raised = self.shift(Func::Shl, ty, value, above);
        let (field, zero) = (self.shift(Func::Shr, ty, raised, outside), self.int(ty, 0));
        let is_empty = self.with(Op::IEqual, U32, count, 0);
        self.select(ty, is_empty, zero, field)
    }

    fn insert(&mut self, ty: Scalar, [value, bits]: [Id; 2], offset: Id, count: Id) -> Id {
        let [offset, count, outside] = self.field(ty, offset, count);
        if ty.size() == 4 {
            return self.op(Op::BitFieldInsert, ty, &[value, bits, offset, count]);
        }
        let ones = self.int(ty, -1);
        let mask = self.shift(Func::Shr, Scalar::U64, ones, outside);
        let [mask, bits] = [mask, bits].map(|low| self.shift(Func::Shl, ty, low, offset));
        let changes = self.op(Op::BitwiseXor, ty, &[value, bits]);
        let changes = self.op(Op::BitwiseAnd, ty, &[changes, mask]);
        let (changed, is_empty) =
            (self.op(Op::BitwiseXor, ty, &[value, changes]), self.with(Op::IEqual, U32, count, 0));
        self.select(ty, is_empty, value, changed)
    }

    fn by_halves(&mut self, func: Func, ty: Scalar, value: Id) -> Id {
        match func {
            Func::FirstLeading => {
                let signs = if ty.is_signed() {
                    self.with(Op::ShiftRightArithmetic, ty, value, 63)
                } else {
                    self.int(ty, 0)
                };
                let bits = self.op(Op::BitwiseXor, ty, &[value, signs]);
                let operands = [self.int(ty, 63), self.by_halves(Func::LeadingZeros, ty, bits)];
                return self.op(Op::ISub, ty, &operands);
            }
            Func::FirstTrailing => {
                let (is_zero, none) = (self.with(Op::IEqual, ty, value, 0), self.int(ty, -1));
                let zeros = self.by_halves(Func::TrailingZeros, ty, value);
                return self.select(ty, is_zero, none, zeros);
            }
            _ => {}
        }
        let [low, high] = [value, self.with(Op::ShiftRightLogical, ty, value, 32)].map(|half| {
            let half = self.op(Op::UConvert, U32, &[half]);
            let result = self.call(func, U32, U32, &[half]);
            self.op(Op::UConvert, ty, &[result])
        });
        let terms = match func {
            Func::Ones => [low, high],
            Func::Reverse => [high, self.with(Op::ShiftLeftLogical, ty, low, 32)],
            _ => {
                // The far half counts only if the near one has 32 zeros.
                let (near, far) = if func == Func::LeadingZeros { (high, low) } else { (low, high) };
                let is_empty = self.with(Op::ShiftRightLogical, ty, near, 5);
                [near, self.op(Op::IMul, ty, &[far, is_empty])]
            }
        };
        self.op(Op::IAdd, ty, &terms)
    }

    fn ceil_if(&mut self, condition: Id, value: Id) -> Id {
        let [above, below] = [Glsl::Ceil, Glsl::Floor].map(|op| self.glsl(op, F64, &[value]));
        self.select(F64, condition, above, below)
    }

    fn round(&mut self, value: Id) -> Id {
        let (below, half) =
            (self.glsl(Glsl::Floor, F64, &[value]), self.constant(Number::from_float(F64, 0.5)));
        let (excess, halved) =
            (self.op(Op::FSub, F64, &[value, below]), self.op(Op::FMul, F64, &[below, half]));
        let whole = self.glsl(Glsl::Floor, F64, &[halved]);
        let is_odd = self.op(Op::FOrdLessThan, Bool, &[whole, halved]);
        let [from_odd, from_even] =
            [Op::FOrdGreaterThanEqual, Op::FOrdGreaterThan].map(|op| self.op(op, Bool, &[excess, half]));
        let goes_up = self.select(Bool, is_odd, from_odd, from_even);
        self.ceil_if(goes_up, value)
    }
}

/// The one for floats, for signed integers or for the others.
pub(super) fn by_kind<T>(of: Scalar, [float, signed, unsigned]: [T; 3]) -> T {
    if of.is_float() {
        float
    } else if of.is_signed() {
        signed
    } else {
        unsigned
    }
}

fn instruction(func: Func, of: Scalar) -> Option<Op> {
    Some(match func {
        Func::Eq if of == Bool => Op::LogicalEqual,
        Func::Ne | Func::Xor if of == Bool => Op::LogicalNotEqual,
        Func::And if of == Bool => Op::LogicalAnd,
        Func::Or if of == Bool => Op::LogicalOr,
        Func::Eq => by_kind(of, [Op::FOrdEqual, Op::IEqual, Op::IEqual]),
        Func::Ne => by_kind(of, [Op::FUnordNotEqual, Op::INotEqual, Op::INotEqual]),
        Func::Lt => by_kind(of, [Op::FOrdLessThan, Op::SLessThan, Op::ULessThan]),
        Func::Le => by_kind(of, [Op::FOrdLessThanEqual, Op::SLessThanEqual, Op::ULessThanEqual]),
        Func::Add => Op::IAdd,
        Func::Sub => Op::ISub,
        Func::Mul => Op::IMul,
        Func::Neg => by_kind(of, [Op::FNegate, Op::SNegate, Op::SNegate]),
        Func::Div if of.is_float() => Op::FDiv,
        Func::Rem if of.is_float() => Op::FRem,
        Func::And => Op::BitwiseAnd,
        Func::Or => Op::BitwiseOr,
        Func::Xor => Op::BitwiseXor,
        Func::Not => Op::Not,
        Func::Ones if of.size() == 4 => Op::BitCount,
        Func::Reverse if of.size() == 4 => Op::BitReverse,
        Func::Quantize => Op::QuantizeToF16,
        Func::Bits | Func::AsFloat | Func::F32From => Op::Bitcast,
        _ => return None,
    })
}

fn library_function(func: Func, of: Scalar) -> Option<Glsl> {
    macro_rules! alike {
        ($($name:ident)*) => { match func { $(Func::$name => Glsl::$name,)* _ => return None } };
    }
    Some(match func {
        Func::Abs => by_kind(of, [Some(Glsl::FAbs), Some(Glsl::SAbs), None])?,
        Func::Sign => by_kind(of, [Glsl::FSign, Glsl::SSign, Glsl::SSign]),
        Func::Min => by_kind(of, [Glsl::FMin, Glsl::SMin, Glsl::UMin]),
        Func::Max => by_kind(of, [Glsl::FMax, Glsl::SMax, Glsl::UMax]),
        Func::Mix => Glsl::FMix,
        Func::Trunc if of != F64 => Glsl::Trunc,
        Func::Round if of != F64 => Glsl::RoundEven,
        Func::FirstLeading if of.size() == 4 => {
            if of.is_signed() {
                Glsl::FindSMsb
            } else {
                Glsl::FindUMsb
            }
        }
        Func::FirstTrailing if of.size() == 4 => Glsl::FindILsb,
        _ => alike! {
            Floor Ceil Fract Sqrt InverseSqrt Fma Step Ldexp Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh
            Exp Exp2 Log Log2 Pow
        },
    })
}
