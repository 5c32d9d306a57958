//! Calls of types, which make and convert values.

use super::Checker;
use super::expression::{constant, phase};
use super::overloads::no_overload;
use super::types::check_extent;
use crate::constant::Constant;
use crate::fault::{Result, Span, check_limit, require};
use crate::limits;
use crate::numeric::Operation;
use crate::tree::{Expr, Kind};
use crate::types::{Count, Scalar, Type};

/// The type that all convert to, if there is one. Otherwise it is one that some do not convert to.
fn common(types: impl Iterator<Item = Type>) -> Option<Type> {
    types.reduce(|so_far, next| if so_far.converts_to(&next) { next } else { so_far })
}

impl Checker<'_> {
    pub(super) fn construct(&mut self, ty: Type, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        require!(ty.is_constructible(), Kernel, span, "{ty} has no constructor");
        if arguments.is_empty() {
            return Ok(constant(Constant::Zeros, ty, span));
        }
        let Some(scalar) = ty.scalar().filter(|_| !ty.has_array()) else {
            return self.compose(ty, arguments, span);
        };
        let widths: Option<Vec<u32>> = arguments.iter().map(|it| Some(it.ty.components()?.1)).collect();
        let fits = match (&ty, &arguments[..], widths.as_deref()) {
            (_, [only], _) if only.ty.with_scalar(scalar) == ty => {
                return self.numeric(Operation::Convert, arguments, ty, span);
            }
            (&Type::Vector(_, width), _, Some(widths)) => {
                widths == [1] || widths.iter().sum::<u32>() == width
            }
            (&Type::Matrix { columns, rows, .. }, _, Some(widths)) => {
                widths == vec![rows; columns as usize] || widths == vec![1; (columns * rows) as usize]
            }
            _ => false,
        };
        if !fits {
            return Err(no_overload(&ty.to_string(), &arguments, span));
        }
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty.with_scalar(scalar)));
        let arguments = self.convert_each(arguments, types)?;
        self.numeric(Operation::Join, arguments, ty, span)
    }

    /// A vector or a matrix of this shape, whose components have the arguments' type.
    pub(super) fn construct_numeric(
        &mut self,
        shape: Type,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let least = if shape.components().is_some() { Scalar::AbstractInt } else { Scalar::AbstractFloat };
        let scalars = arguments.iter().filter_map(|argument| argument.ty.scalar().map(Type::Scalar));
        let scalar = common(scalars).and_then(|ty| ty.scalar()).filter(|scalar| !scalar.converts_to(least));
        let ty = shape.with_scalar(scalar.unwrap_or(least));
        require!(
            !least.is_float() || scalar.is_none_or(Scalar::is_float),
            Kernel,
            span,
            "a matrix holds floats"
        );
        self.construct(ty, arguments, span)
    }

    /// An array whose elements have the arguments' type.
    pub(super) fn construct_array(&mut self, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        let element =
            common(arguments.iter().map(|argument| argument.ty.clone())).filter(Type::is_constructible);
        let element = element.ok_or_else(|| no_overload("array", &arguments, span))?;
        let ty = check_extent(Type::array(element, Count::Fixed(arguments.len() as u32)), span)?;
        self.compose(ty, arguments, span)
    }

    fn compose(&mut self, ty: Type, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        let (count, given) = (ty.count().unwrap_or(0), arguments.len());
        require!(count as usize == given, Kernel, span, "{ty} is made of {count} values, not {given}");
        // An abstract number takes twice the room that it will.
        let size = ty.size() >> u32::from(ty.scalar().is_some_and(Scalar::is_abstract));
        limits::check_value(size, span)?;
        check_limit(given, limits::ARGUMENTS, span, "this constructor has more arguments")?;
        let parts = self.convert_each(arguments, ty.parts().map(|(part, _)| part))?;
        let phase = phase(&parts);
        self.node(Kind::Compose(parts), ty, phase, span)
    }
}
