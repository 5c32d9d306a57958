//! Expressions, other than the built-in functions.

use naga::proc::{TypeResolution, min_max_float_representable_by};
use naga::{BinaryOperator, Expression, Handle, Literal, RelationalFunction, Scalar, UnaryOperator};

use super::memory::{Place, Root, Value};
use super::shape::Shape;
use super::{Frame, Lowerer, Owner};
use crate::fault::{Result, fault};
use crate::ir::{Func, Input, Load, Op, Reg, Type};

impl<'a> Lowerer<'a> {
    pub(super) fn shape(&self, frame: &Frame<'a>, expression: Handle<Expression>) -> Result<Shape<'a>> {
        match &frame.info[expression].ty {
            TypeResolution::Handle(ty) => Ok(self.shapes.get(*ty)),
            TypeResolution::Value(ty) => self.shapes.of(ty, self.span),
        }
    }

    /// The value of an expression that has been evaluated, or that never needs to be.
    pub(super) fn value(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Value<'a>> {
        self.b.work += 1;
        let span = frame.span(handle);
        let skipped = || fault!(Kernel, span, "a `continue` skips this value, which `continuing` uses");
        if let Some(value) = frame.values.get(&handle) {
            return value.clone().ok_or_else(skipped);
        }
        let value = match frame.function.expressions[handle] {
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::GlobalVariable(global) => {
                self.globals.get(&global).cloned().map_or_else(|| Value::Parts([].into()), Value::Pointer)
            }
            Expression::LocalVariable(local) => Value::Pointer(frame.locals[local.index()].clone()),
            ref other => self.construct(other, |this, part| this.value(frame, part))?.ok_or_else(skipped)?,
        };
        frame.values.insert(handle, Some(value.clone()));
        Ok(value)
    }

    pub(super) fn scalar(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Reg> {
        match self.value(frame, handle)? {
            Value::Scalar(reg) => Ok(reg),
            _ => Err(self.unsupported("anything but a scalar here")),
        }
    }

    pub(super) fn place(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Place<'a>> {
        match self.value(frame, handle)? {
            Value::Pointer(place) => Ok(place),
            _ => Err(self.unsupported("anything but a pointer here")),
        }
    }

    /// The value of one of the module's own expressions.
    pub(super) fn constant(&mut self, handle: Handle<Expression>) -> Result<Value<'a>> {
        if let Some(value) = self.constants.get(&handle) {
            return Ok(value.clone());
        }
        let value = self.construct(&self.shader.module.global_expressions[handle], Self::constant)?;
        let value = value.ok_or_else(|| self.unsupported("this constant"))?;
        self.constants.insert(handle, value.clone());
        Ok(value)
    }

    /// The expressions that only put values together, and so make no statement.
    fn construct(
        &mut self,
        expression: &Expression,
        mut value: impl FnMut(&mut Self, Handle<Expression>) -> Result<Value<'a>>,
    ) -> Result<Option<Value<'a>>> {
        if let Expression::ZeroValue(ty) | Expression::Compose { ty, .. } = *expression {
            self.check_size(self.shapes.get(ty))?;
            self.check_budget()?;
        }
        Ok(Some(match *expression {
            Expression::Literal(literal) => Value::Scalar(self.literal(literal)?),
            Expression::Constant(constant) => self.constant(self.shader.module.constants[constant].init)?,
            Expression::ZeroValue(ty) => self.zero(self.shapes.get(ty)),
            Expression::Splat { size, value: each } => {
                Value::Parts(vec![value(self, each)?; size as usize].into())
            }
            Expression::Compose { ty, ref components } => {
                let parts =
                    Value::Parts(components.iter().map(|&part| value(self, part)).collect::<Result<_>>()?);
                match self.shapes.get(ty) {
                    // A vector can be made of shorter ones.
                    shape @ Shape::Vector(..) => Value::from_scalars(shape, &parts.scalars()),
                    _ => parts,
                }
            }
            _ => return Ok(None),
        }))
    }

    fn literal(&mut self, literal: Literal) -> Result<Reg> {
        let (ty, bits) = match literal {
            Literal::Bool(value) => (Type::Bool, value.into()),
            Literal::I32(value) => (Type::I32, value.cast_unsigned().into()),
            Literal::U32(value) => (Type::U32, value.into()),
            Literal::I64(value) => (Type::I64, value.cast_unsigned()),
            Literal::U64(value) => (Type::U64, value),
            Literal::F16(value) => (Type::F16, value.to_f32().to_bits().into()),
            Literal::F32(value) => (Type::F32, value.to_bits().into()),
            Literal::F64(value) => (Type::F64, value.to_bits()),
            _ => return Err(self.unsupported("a number of this type")),
        };
        Ok(self.b.constant(ty, bits))
    }

    pub(super) fn emit(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<()> {
        self.span = Some(frame.span(handle)).filter(naga::Span::is_defined).unwrap_or(self.span);
        let (shape, owner) = (self.shape(frame, handle)?, Owner::Value(frame.handle, handle));
        self.check_size(shape)?;
        self.check_budget()?;
        let expression = &frame.function.expressions[handle];
        if let Some(value) = self.image_expression(frame, expression, shape)? {
            frame.set(handle, value);
            return Ok(());
        }
        let value = match *expression {
            Expression::Access { base, index } => {
                let index = self.scalar(frame, index)?;
                let (base, of) = (self.value(frame, base)?, self.shape(frame, base)?);
                self.index(&base, of, index, owner)?
            }
            Expression::AccessIndex { base, index } => {
                let (base, of) = (self.value(frame, base)?, self.shape(frame, base)?);
                match &base {
                    Value::Parts(parts) if (index as usize) < parts.len() => parts[index as usize].clone(),
                    Value::Pointer(place) if matches!(place.shape, Shape::Struct { .. }) => {
                        Value::Pointer(self.part(place, index))
                    }
                    _ => {
                        let index = self.b.constant(Type::U32, index.into());
                        self.index(&base, of, index, owner)?
                    }
                }
            }
            Expression::Load { pointer } => {
                let place = self.place(frame, pointer)?;
                self.load(&place, Load::Plain, owner)?
            }
            Expression::ArrayLength(array) => match self.place(frame, array)?.root {
                Root::Memory(memory, _) => {
                    Value::Scalar(self.b.define(Type::U32, Op::Input(Input::Length(memory))))
                }
                _ => return Err(self.unsupported("the length of this")),
            },
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments: Vec<_> =
                    arguments.map(|argument| self.scalars(frame, argument)).collect::<Result<_>>()?;
                self.math(fun, &arguments, shape)?
            }
            ref other => match self.compute(frame, other, shape)? {
                Some(regs) => Value::from_scalars(shape, &regs),
                None => (self.construct(other, |this, part| this.value(frame, part))?)
                    .ok_or_else(|| self.unsupported("this expression"))?,
            },
        };
        frame.set(handle, value);
        Ok(())
    }

    fn scalars(&mut self, frame: &mut Frame<'a>, handle: Handle<Expression>) -> Result<Vec<Reg>> {
        Ok(self.value(frame, handle)?.scalars())
    }

    /// The element of `base`, which has the shape `of`, that a register chooses.
    fn index(&mut self, base: &Value<'a>, of: Shape<'a>, index: Reg, owner: Owner) -> Result<Value<'a>> {
        let element = self.shapes.part(of, 0).0;
        Ok(match base {
            Value::Pointer(place) => Value::Pointer(self.element(place, index)),
            Value::Stored(place) => self.read(&self.element(place, index), Load::Plain),
            Value::Zeros => self.zero(element),
            Value::Parts(parts) if !of.has_array() => {
                let mut chosen = parts[0].scalars();
                for (part, test) in parts.iter().zip(self.tests(index, parts.len() as u32, true)).skip(1) {
                    chosen = self.each(Func::Select, &[&chosen, &part.scalars(), &[test]]);
                }
                Value::from_scalars(element, &chosen)
            }
            Value::Parts(_) => {
                let stored = self.spill(of, base, owner)?;
                self.index(&stored, of, index, owner)?
            }
            Value::Scalar(_) => return Err(self.unsupported("an index into a scalar")),
        })
    }

    /// The components of an operator's result, which has the given shape.
    fn compute(
        &mut self,
        frame: &mut Frame<'a>,
        expression: &Expression,
        shape: Shape<'a>,
    ) -> Result<Option<Vec<Reg>>> {
        let Some(ty) = shape.component() else { return Ok(None) };
        Ok(Some(match *expression {
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.scalars(frame, vector)?;
                pattern[..size as usize].iter().map(|&component| vector[component as usize]).collect()
            }
            Expression::Unary { op, expr } => {
                let operand = self.scalars(frame, expr)?;
                match op {
                    UnaryOperator::Negate => self.each(Func::Neg, &[&operand]),
                    UnaryOperator::BitwiseNot => self.each(Func::Not, &[&operand]),
                    UnaryOperator::LogicalNot => self.each_with(Func::Eq, &operand, 0.0),
                }
            }
            Expression::Binary { op, left, right } => {
                let shapes = (self.shape(frame, left)?, self.shape(frame, right)?);
                let (left, right) = (self.scalars(frame, left)?, self.scalars(frame, right)?);
                match (op, shapes) {
                    (
                        BinaryOperator::Multiply,
                        (Shape::Matrix { columns, .. }, Shape::Matrix { .. } | Shape::Vector(..)),
                    )
                    | (BinaryOperator::Multiply, (Shape::Vector(_, columns), Shape::Matrix { .. })) => {
                        self.product(&left, &right, columns as usize)
                    }
                    _ => self.binary(op, &left, &right, ty),
                }
            }
            Expression::Select { condition, accept, reject } => {
                let (reject, accept) = (self.scalars(frame, reject)?, self.scalars(frame, accept)?);
                let condition = self.scalars(frame, condition)?;
                self.each(Func::Select, &[&reject, &accept, &condition])
            }
            Expression::Relational {
                fun: fun @ (RelationalFunction::All | RelationalFunction::Any),
                argument,
            } => {
                let argument = self.scalars(frame, argument)?;
                vec![self.fold(if fun == RelationalFunction::All { Func::And } else { Func::Or }, &argument)]
            }
            Expression::As { expr, target } => {
                let from =
                    frame.info[expr].ty.inner_with(&self.shader.module.types).scalar().unwrap_or(target);
                let regs = self.scalars(frame, expr)?;
                regs.into_iter().map(|reg| self.cast(reg, from, target, ty)).collect::<Result<_>>()?
            }
            Expression::Bitcast { expr, .. } => {
                let regs = self.scalars(frame, expr)?;
                self.bitcast(&regs, ty)
            }
            _ => return Ok(None),
        }))
    }

    fn binary(&mut self, operator: BinaryOperator, left: &[Reg], right: &[Reg], ty: Type) -> Vec<Reg> {
        let (func, operands) = match operator {
            BinaryOperator::Add => (Func::Add, [left, right]),
            BinaryOperator::Subtract => (Func::Sub, [left, right]),
            BinaryOperator::Multiply => (Func::Mul, [left, right]),
            BinaryOperator::Divide => (Func::Div, [left, right]),
            BinaryOperator::Modulo => (Func::Rem, [left, right]),
            BinaryOperator::Equal => (Func::Eq, [left, right]),
            BinaryOperator::NotEqual => (Func::Ne, [left, right]),
            BinaryOperator::Less => (Func::Lt, [left, right]),
            BinaryOperator::LessEqual => (Func::Le, [left, right]),
            BinaryOperator::Greater => (Func::Lt, [right, left]),
            BinaryOperator::GreaterEqual => (Func::Le, [right, left]),
            BinaryOperator::And | BinaryOperator::LogicalAnd => (Func::And, [left, right]),
            BinaryOperator::InclusiveOr | BinaryOperator::LogicalOr => (Func::Or, [left, right]),
            BinaryOperator::ExclusiveOr => (Func::Xor, [left, right]),
            BinaryOperator::ShiftLeft => (Func::Shl, [left, right]),
            BinaryOperator::ShiftRight => (Func::Shr, [left, right]),
        };
        self.each_as(ty, func, &operands)
    }

    /// A product of matrices, of which `left` has `inner` columns. A vector is one row, or one column.
    fn product(&mut self, left: &[Reg], right: &[Reg], inner: usize) -> Vec<Reg> {
        let height = left.len() / inner;
        let rows: Vec<Vec<_>> =
            (0..height).map(|row| left.iter().copied().skip(row).step_by(height).collect()).collect();
        let pairs = right.chunks(inner).flat_map(|column| rows.iter().map(move |row| (row, column)));
        pairs.map(|(row, column)| self.dot(row, column)).collect()
    }

    fn cast(&mut self, reg: Reg, from: Scalar, to: Scalar, ty: Type) -> Result<Reg> {
        if ty == Type::Bool {
            let zero = self.b.constant(self.b.ty(reg), 0);
            return Ok(self.b.call_as(ty, Func::Ne, &[reg, zero]));
        }
        if ty.is_float() || !self.b.ty(reg).is_float() {
            return Ok(self.b.convert(ty, reg));
        }
        let (min, max) = min_max_float_representable_by(from, to);
        let operands = [reg, self.literal(min)?, self.literal(max)?];
        let func = match ty {
            Type::I32 => Func::I32From,
            Type::U32 => Func::U32From,
            Type::I64 => Func::I64From,
            _ => Func::U64From,
        };
        Ok(self.b.call_as(ty, func, &operands))
    }

    /// The same bits as components of `ty`, the lowest first.
    pub(super) fn bitcast(&mut self, regs: &[Reg], ty: Type) -> Vec<Reg> {
        let word = |ty: Type| if ty.size() == 8 { Type::U64 } else { Type::U32 };
        let from = self.b.ty(regs[0]);
        if from == ty {
            return regs.to_vec();
        }
        let (have, want) = (from.size() * 8, ty.size() * 8);
        let words = match from {
            Type::F16 => self.each_as(word(from), Func::F16Bits, &[regs]),
            Type::F32 | Type::F64 => self.each_as(word(from), Func::Bits, &[regs]),
            _ => regs.iter().map(|&reg| self.b.convert(word(from), reg)).collect(),
        };
        let words: Vec<_> = if have < want {
            words.chunks((want / have) as usize).map(|fields| self.pack(fields, have, word(ty))).collect()
        } else {
            words.into_iter().flat_map(|reg| self.unpack(reg, want, word(ty))).collect()
        };
        match ty {
            Type::F16 => self.each_as(ty, Func::F16From, &[&words]),
            Type::F32 => self.each_as(ty, Func::F32From, &[&words]),
            Type::F64 => self.each_as(ty, Func::AsFloat, &[&words]),
            _ => words.into_iter().map(|reg| self.b.convert(ty, reg)).collect(),
        }
    }
}
