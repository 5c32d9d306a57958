//! Keeps accesses inside their textures, where naga does not.

use naga::{
    Arena, BinaryOperator as B, Block, Expression, Function, ImageQuery, Literal, MathFunction, Range,
    RelationalFunction, Scalar, Span, Statement,
};

use crate::rewrite::{Expr, for_each_statement};

/// Appends what replaces `expression`, if anything must.
pub(super) fn clamp(arena: &mut Arena<Expression>, expression: &Expression, span: Span) -> Option<Expr> {
    let mut append = |expression| arena.append(expression, span);
    let replacement = match *expression {
        // naga clamps the coordinates of a load, but with constants that suit only signed ones.
        Expression::ImageLoad { image, coordinate, array_index, sample, level } => {
            let coordinate = append(Expression::As { expr: coordinate, target: Scalar::I32 });
            Expression::ImageLoad { image, coordinate, array_index, sample, level }
        }
        Expression::ImageQuery { image, query: ImageQuery::Size { level: Some(level) } } => {
            let levels = append(Expression::ImageQuery { image, query: ImageQuery::NumLevels });
            let one = append(Expression::Literal(Literal::U32(1)));
            let arg = append(Expression::Binary { op: B::Subtract, left: levels, right: one });
            let arg1 = Some(append(Expression::As { expr: level, target: Scalar::U32 }));
            let level =
                append(Expression::Math { fun: MathFunction::Min, arg, arg1, arg2: None, arg3: None });
            Expression::ImageQuery { image, query: ImageQuery::Size { level: Some(level) } }
        }
        _ => return None,
    };
    Some(append(replacement))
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
