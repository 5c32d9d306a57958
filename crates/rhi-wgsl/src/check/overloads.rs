//! Chooses among the overloads of an operator or a built-in function.

use super::Checker;
use super::expression::{phase, runtime};
use crate::fault::{Fault, Result, Span, fault};
use crate::numeric::Operation;
use crate::tree::{Expr, Intrinsic, Kind, Phase};
use crate::types::{Scalar, Scalars, Type};

/// The type of a parameter or a result, in terms of the overload's scalar `T`.
///
/// The first argument whose form is one of the first four gives the *shape*: a width, or columns and rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// `T`, or a vector of it.
    Any,
    Vector,
    Matrix,
    Square,
    /// `T` itself.
    One,
    /// A vector of `T` with this width.
    Wide(u32),
    /// The shape, with this scalar.
    Like(Scalar),
    /// A scalar or a vector, whatever `T` is.
    Fixed(Scalar, u32),
    /// An `i32` or a `u32`.
    Index,
    /// A vector as long as the matrix's row, or its column.
    Row,
    Column,
    /// A matrix that the first can be multiplied with, and their product.
    Factor,
    Product,
    Transposed,
    /// The result of `frexp` if true, and else of `modf`.
    Split(bool),
    Nothing,
}

#[derive(Clone, Copy)]
pub(super) enum Callee {
    Numeric(Operation),
    Intrinsic(Intrinsic),
}

#[derive(Clone, Copy)]
pub(super) struct Overload {
    pub(super) callee: Callee,
    /// What `T` can be.
    pub(super) scalars: Scalars,
    pub(super) parameters: &'static [Form],
    pub(super) result: Form,
}

impl Overload {
    /// The types of the parameters and of the result, with the first `T` that the arguments convert to.
    fn fit(&self, arguments: &[Expr]) -> Option<(Vec<Type>, Type)> {
        let pairs = || self.parameters.iter().zip(arguments);
        let shaped =
            pairs().find(|(form, _)| matches!(form, Form::Any | Form::Vector | Form::Matrix | Form::Square));
        let shape = shaped.map_or(&Type::Void, |(_, argument)| &argument.ty);
        let last = arguments.last().map_or(&Type::Void, |argument| &argument.ty);
        let is_constant = matches!(self.callee, Callee::Numeric(_)) && phase(arguments) == Phase::Constant;

        let mut scalars = self.scalars.iter().filter(|scalar| is_constant || !scalar.is_abstract());
        scalars.find_map(|scalar| {
            let types = pairs().map(|(form, argument)| {
                form.instance(scalar, shape, last).filter(|parameter| argument.ty.converts_to(parameter))
            });
            Some((types.collect::<Option<_>>()?, self.result.instance(scalar, shape, last)?))
        })
    }
}

impl Form {
    /// `last` is the type of the last argument, which is the only one that can be an `Index` or a `Factor`.
    fn instance(self, scalar: Scalar, shape: &Type, last: &Type) -> Option<Type> {
        let size = |ty: &Type| {
            if let Type::Matrix { columns, rows, .. } = *ty { Some((columns, rows)) } else { None }
        };
        let matrix = |columns: u32, rows: u32| Type::Matrix { scalar, columns, rows };
        Some(match self {
            Self::Any => Type::vector(scalar, shape.components()?.1),
            Self::Vector => Type::Vector(scalar, shape.components().filter(|&(_, width)| width > 1)?.1),
            Self::Matrix => matrix(size(shape)?.0, size(shape)?.1),
            Self::Square => matrix(size(shape)?.0, size(shape)?.0),
            Self::One => Type::Scalar(scalar),
            Self::Wide(width) => Type::Vector(scalar, width),
            Self::Like(other) => Type::vector(other, shape.components()?.1),
            Self::Fixed(other, width) => Type::vector(other, width),
            Self::Index => {
                Type::Scalar(if *last == Type::Scalar(Scalar::I32) { Scalar::I32 } else { Scalar::U32 })
            }
            Self::Row => Type::Vector(scalar, size(shape)?.0),
            Self::Column => Type::Vector(scalar, size(shape)?.1),
            Self::Factor => matrix(size(last)?.0, size(shape)?.0),
            Self::Product => matrix(size(last)?.0, size(shape)?.1),
            Self::Transposed => matrix(size(shape)?.1, size(shape)?.0),
            Self::Split(is_frexp) => Self::Any.instance(scalar, shape, last)?.split(is_frexp),
            Self::Nothing => Type::Void,
        })
    }
}

pub(super) fn no_overload(name: &str, arguments: &[Expr], span: Span) -> Fault {
    let types = Vec::from_iter(arguments.iter().take(8).map(|argument| argument.ty.to_string()));
    fault!(
        Kernel,
        span,
        "`{name}` cannot take ({}{})",
        types.join(", "),
        if arguments.len() > 8 { ", ..." } else { "" }
    )
}

impl Checker<'_> {
    /// Calls the first of the overloads that takes the arguments.
    pub(super) fn overloaded(
        &mut self,
        name: &str,
        overloads: Vec<Overload>,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let mut counted = overloads.iter().filter(|overload| overload.parameters.len() == arguments.len());
        let found = counted.find_map(|overload| Some((overload.callee, overload.fit(&arguments)?)));
        let (callee, (types, result)) = found.ok_or_else(|| no_overload(name, &arguments, span))?;
        let arguments = self.convert_each(arguments, types)?;
        match callee {
            Callee::Numeric(operation) => self.numeric(operation, arguments, result, span),
            Callee::Intrinsic(intrinsic) => Ok(runtime(Kind::Intrinsic(intrinsic, arguments), result, span)),
        }
    }

    pub(super) fn numeric(
        &mut self,
        operation: Operation,
        operands: Vec<Expr>,
        ty: Type,
        span: Span,
    ) -> Result<Expr> {
        let phase = phase(&operands);
        self.node(Kind::Numeric(operation, operands), ty, phase, span)
    }

    pub(super) fn convert_each(
        &mut self,
        values: Vec<Expr>,
        types: impl IntoIterator<Item = Type>,
    ) -> Result<Vec<Expr>> {
        values.into_iter().zip(types).map(|(value, ty)| self.convert(value, &ty)).collect()
    }
}
