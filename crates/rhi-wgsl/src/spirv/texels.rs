//! Keeps accesses inside their textures. naga leaves stores alone, and its clamps are invalid for unsigned
//! coordinates.

use naga::{
    Arena, BinaryOperator as B, Block, Expression, Function, ImageDimension, ImageQuery, Literal,
    MathFunction, Range, RelationalFunction, Scalar, Span, Statement, TypeInner, VectorSize,
};

use super::harden::Writer;
use crate::rewrite::{Expr, for_each_statement};

/// Appends what replaces `expression`, if anything must. `ty` is the type of its first operand.
pub(super) fn clamp(
    arena: &mut Arena<Expression>,
    expression: &Expression,
    ty: &TypeInner,
    span: Span,
) -> Option<Expr> {
    let size = match *ty {
        TypeInner::Image { dim: ImageDimension::D1, .. } => None,
        TypeInner::Image { dim: ImageDimension::D3, .. } => Some(VectorSize::Tri),
        TypeInner::Image { .. } => Some(VectorSize::Bi),
        _ => return None,
    };
    let mut w = Writer { arena, span, size };
    match *expression {
        Expression::ImageLoad { image, coordinate, array_index, sample, level } => {
            let array_index = array_index.map(|layer| w.among(image, layer, ImageQuery::NumLayers));
            let sample = sample.map(|sample| w.among(image, sample, ImageQuery::NumSamples));
            let level = level.map(|level| w.among(image, level, ImageQuery::NumLevels));
            let extent = w.extent(image, level);
            let coordinate = w.below(coordinate, extent);
            Some(w.append(Expression::ImageLoad { image, coordinate, array_index, sample, level }))
        }
        Expression::ImageQuery { image, query: ImageQuery::Size { level: Some(level) } } => {
            let level = w.among(image, level, ImageQuery::NumLevels);
            Some(w.extent(image, Some(level)))
        }
        _ => None,
    }
}

impl Writer<'_> {
    /// A negative index counts as a large one.
    fn below(&mut self, index: Expr, count: Expr) -> Expr {
        let (index, last) = (self.cast(index, Scalar::U32), self.with(B::Subtract, count, Literal::U32(1)));
        self.math(MathFunction::Min, index, Some(last))
    }

    /// One of an image's layers, samples or levels.
    fn among(&mut self, image: Expr, index: Expr, query: ImageQuery) -> Expr {
        let count = self.append(Expression::ImageQuery { image, query });
        Writer { arena: self.arena, span: self.span, size: None }.below(index, count)
    }

    /// Mesa 22 can answer with the extent of another invocation's level, so it is only asked about level 0.
    fn extent(&mut self, image: Expr, level: Option<Expr>) -> Expr {
        let whole = self.append(Expression::ImageQuery { image, query: ImageQuery::Size { level: None } });
        let Some(level) = level else { return whole };
        let (level, one) = (self.splat(level), self.number(Literal::U32(1)));
        let halved = self.binary(B::ShiftRight, whole, level);
        self.math(MathFunction::Max, halved, Some(one))
    }
}

/// Has each store that lies outside its texture do nothing. `is_scalar` is asked about coordinates.
pub(super) fn guard_stores(function: &mut Function, is_scalar: impl Fn(Expr) -> bool) {
    let (arena, span) = (&mut function.expressions, Span::UNDEFINED);
    for_each_statement(&mut function.body, &mut |statement| {
        let Statement::ImageStore { image, coordinate, array_index, .. } = *statement else { return };
        let first = arena.len() as u32;
        let mut append = |expression| arena.append(expression, span);
        let mut below = |expr, query, is_vector| {
            let left = append(Expression::As { expr, target: Scalar::U32 });
            let right = append(Expression::ImageQuery { image, query });
            let argument = append(Expression::Binary { op: B::Less, left, right });
            if is_vector {
                append(Expression::Relational { fun: RelationalFunction::All, argument })
            } else {
                argument
            }
        };
        let left = below(coordinate, ImageQuery::Size { level: None }, !is_scalar(coordinate));
        let condition = (array_index.map(|layer| below(layer, ImageQuery::NumLayers, false)))
            .map_or(left, |right| append(Expression::Binary { op: B::LogicalAnd, left, right }));
        let checks = Statement::Emit(Range::from_index_range(first..arena.len() as u32, arena));
        let store = Statement::If {
            condition,
            accept: Block::from_vec(vec![statement.clone()]),
            reject: Block::new(),
        };
        *statement = Statement::Block(Block::from_vec(vec![checks, store]));
    });
}
