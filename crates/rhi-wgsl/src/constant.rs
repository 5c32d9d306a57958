//! The values of constant and override expressions.

use std::rc::Rc;

use crate::fault::{Result, Span, fault, require};
use crate::ir::Func;
use crate::numeric::{Evaluator, Operation};
use crate::tree::{Expr, Kind};
use crate::types::{Number, Type};

/// Its type is kept beside it.
#[derive(Clone, Debug)]
pub(crate) enum Constant {
    Number(Number),
    Parts(Rc<[Constant]>),
    /// The zero value, however large the type is.
    Zeros,
}

impl Constant {
    fn part(&self, index: u32) -> Self {
        if let Self::Parts(parts) = self { parts[index as usize].clone() } else { Self::Zeros }
    }

    /// The components of a scalar, a vector, or a matrix column by column.
    pub(crate) fn numbers(&self, ty: &Type) -> Vec<Number> {
        match (self, ty) {
            (Self::Number(number), _) => vec![*number],
            (_, Type::Scalar(scalar)) => vec![Number::zero(*scalar)],
            _ => (0..).zip(ty.parts()).flat_map(|(index, (ty, _))| self.part(index).numbers(&ty)).collect(),
        }
    }

    fn from_numbers(ty: &Type, numbers: &mut impl Iterator<Item = Number>) -> Self {
        match ty {
            Type::Scalar(_) => numbers.next().map_or(Self::Zeros, Self::Number),
            _ => Self::Parts(ty.parts().map(|(part, _)| Self::from_numbers(&part, numbers)).collect()),
        }
    }

    /// The value of an integer or a `bool`.
    pub(crate) fn int(&self) -> i128 {
        if let Self::Number(number) = self { number.int() } else { 0 }
    }

    /// An abstract value as another type of the same shape.
    pub(crate) fn converted(&self, to: &Type, span: Span) -> Result<Self> {
        Ok(match (self, to) {
            (Self::Number(number), Type::Scalar(scalar)) => Self::Number(
                Evaluator::convert(*scalar, *number).map_err(|cause| fault!(Kernel, span, "{cause}"))?,
            ),
            (Self::Parts(parts), _) => Self::Parts(
                parts
                    .iter()
                    .zip(to.parts())
                    .map(|(part, (ty, _))| part.converted(&ty, span))
                    .collect::<Result<_>>()?,
            ),
            _ => Self::Zeros,
        })
    }

    /// Lays it out in `bytes`, which are zeros.
    pub(crate) fn write(&self, ty: &Type, bytes: &mut [u8]) {
        match self {
            Self::Number(number) => number.write(bytes),
            Self::Parts(parts) => (parts.iter().zip(ty.parts()))
                .for_each(|(part, (ty, offset))| part.write(&ty, &mut bytes[offset as usize..])),
            Self::Zeros => {}
        }
    }
}

/// The value of an expression that is not of the phase `Runtime`, given those of the module's overrides.
pub(crate) fn evaluate(expr: &Expr, overrides: &[Result<Constant>]) -> Result<Constant> {
    let value = |operand: &Expr| evaluate(operand, overrides);
    Ok(match &expr.kind {
        Kind::Constant(constant) => constant.clone(),
        Kind::Override(index) => overrides[*index].clone()?,
        Kind::Part(base, index) => value(base)?.part(*index),
        Kind::Index(operands) => {
            let [base, index] = &**operands;
            value(base)?.part(check_index(&base.ty, &value(index)?, index.span)?)
        }
        Kind::Swizzle(base, pattern) => {
            let vector = value(base)?;
            Constant::Parts(pattern.iter().map(|&component| vector.part(component)).collect())
        }
        Kind::Compose(parts) => Constant::Parts(parts.iter().map(value).collect::<Result<_>>()?),
        Kind::ShortCircuit(decides, operands) => match value(&operands[0])? {
            first if first.int() == i128::from(*decides) => first,
            _ => value(&operands[1])?,
        },
        Kind::Numeric(operation, operands) => {
            let numbers = operands.iter().map(|operand| Ok(value(operand)?.numbers(&operand.ty)));
            let results = Evaluator::apply(*operation, &numbers.collect::<Result<Vec<_>>>()?, &expr.ty);
            let results = results.map_err(|cause| fault!(Kernel, expr.span, "{cause}"))?;
            Constant::from_numbers(&expr.ty, &mut results.into_iter())
        }
        _ => unreachable!("only these kinds are known before the kernel runs"),
    })
}

/// Refuses a known index that is out of range for a value or a reference of this type.
pub(crate) fn check_index(base: &Type, index: &Constant, span: Span) -> Result<u32> {
    let (ty, index) = (if let Type::Reference(pointer) = base { &pointer.to } else { base }, index.int());
    require!(
        (0..ty.count().unwrap_or(u32::MAX).into()).contains(&index),
        Kernel,
        span,
        "the index {index} is out of range for {ty}"
    );
    Ok(index as u32)
}

/// Refuses a known divisor or shift count that is wrong whatever the other operand is. `value` is that of `right`.
pub(crate) fn check_operand(operation: Operation, [left, right]: [&Expr; 2], value: &Constant) -> Result<()> {
    let (Operation::Each(func), Some(ty)) = (operation, left.ty.scalar()) else { return Ok(()) };
    if !matches!(func, Func::Div | Func::Rem | Func::Shl | Func::Shr) {
        return Ok(());
    }
    let cause =
        value.numbers(&right.ty).into_iter().find_map(|number| Evaluator::objection(func, ty, number));
    cause.map_or(Ok(()), |cause| Err(fault!(Kernel, right.span, "{cause}")))
}
