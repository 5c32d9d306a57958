//! Has a store or an atomic with an index out of range write nothing. naga would clamp the index, as it does for a load.

use naga::front::Typifier;
use naga::proc::{IndexableLength, ResolveContext};
use naga::{
    Arena, AtomicFunction, BinaryOperator as B, Block, Expression, Function, Literal, LocalVariable, Module,
    Range, Scalar, Span, Statement,
};

use crate::rewrite::{Expr, evaluate, for_each_statement, rewrite};

const NOWHERE: Span = Span::UNDEFINED;

/// Has each atomic's result go through a variable, so that the atomic can stand in a branch. It and the store to that
/// variable then make up a block.
pub(super) fn hold_results(function: &mut Function) {
    let mut variables = Vec::new();
    for (_, expression) in function.expressions.iter() {
        if let Expression::AtomicResult { ty, .. } = *expression {
            variables
                .push(function.local_variables.append(LocalVariable { name: None, ty, init: None }, NOWHERE));
        }
    }
    if variables.is_empty() {
        return;
    }
    variables.reverse();
    rewrite(function, |arena, expression, _, span| {
        let Expression::AtomicResult { .. } = expression else { return None };
        let pointer = arena.append(Expression::LocalVariable(variables.pop()?), span);
        arena.append(expression.clone(), span);
        Some(arena.append(Expression::Load { pointer }, span))
    });
    hold_in(&mut function.body, &function.expressions);
}

/// The load stands in the atomic's own block, since a value's scope ends with the block that evaluates it.
fn hold_in(block: &mut Block, arena: &Arena<Expression>) {
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        match &mut statement {
            Statement::Block(inner) => hold_in(inner, arena),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                [first, second].into_iter().for_each(|inner| hold_in(inner, arena))
            }
            Statement::Switch { cases, .. } => {
                cases.iter_mut().for_each(|case| hold_in(&mut case.body, arena))
            }
            Statement::Atomic { result: Some(result), .. }
                if let Expression::Load { pointer } = arena[*result] =>
            {
                let (load, index) = (*result, result.index() as u32);
                let value = Range::from_index_range(index - 1..index, arena).next().expect("one precedes");
                *result = value;
                block.push(
                    Statement::Block(Block::from_vec(vec![statement, Statement::Store { pointer, value }])),
                    span,
                );
                statement = Statement::Emit(Range::new_from_bounds(load, load));
            }
            _ => {}
        }
        block.push(statement, span);
    }
}

/// Puts each store and atomic under a test of its indices. The results of the atomics have been [held](hold_results).
pub(super) fn guard(module: &Module, function: &mut Function) {
    let Function { expressions: arena, local_variables, arguments, body, .. } = function;
    let (context, mut types) =
        (ResolveContext::with_locals(module, local_variables, arguments), Typifier::new());
    let mut length = |arena: &Arena<Expression>, base: Expr| {
        types.grow(base, arena, &context).expect("the module is valid");
        types.get(base, &module.types).indexable_length_resolved(module).ok()
    };
    for_each_statement(body, &mut |statement| {
        let (pointer, variable) = match *statement {
            Statement::Store { pointer, .. } | Statement::Atomic { pointer, result: None, .. } => {
                (pointer, None)
            }
            Statement::Block(ref block)
                if let [
                    Statement::Atomic { pointer, result: Some(_), .. },
                    Statement::Store { pointer: variable, .. },
                ] = block[..] =>
            {
                (pointer, Some(variable))
            }
            _ => return,
        };
        let (mut block, mut reject) = (Block::new(), Block::new());
        let Some(condition) = is_inside(arena, &mut block, pointer, &mut length) else { return };
        let mut write = statement.clone();
        if let Statement::Block(held) = &mut write
            && let Statement::Atomic {
                fun: AtomicFunction::Exchange { compare: Some(expected) }, value, ..
            } = &mut held[0]
        {
            // Putting back the expected value changes nothing, and still gives the structure that the result is.
            *value = evaluate(
                arena,
                &mut block,
                Expression::Select { condition, accept: *value, reject: *expected },
            );
        } else {
            if let Some(variable) = variable {
                let value = evaluate(arena, &mut reject, Expression::Load { pointer });
                reject.push(Statement::Store { pointer: variable, value }, NOWHERE);
            }
            write = Statement::If { condition, accept: Block::from_vec(vec![write]), reject };
        }
        block.push(write, NOWHERE);
        *statement = Statement::Block(block);
    });
}

/// Evaluates whether all indices on the way to `pointer` are in range. `None` if they are sure to be.
fn is_inside(
    arena: &mut Arena<Expression>,
    block: &mut Block,
    mut pointer: Expr,
    length: &mut impl FnMut(&Arena<Expression>, Expr) -> Option<IndexableLength>,
) -> Option<Expr> {
    let mut all = None;
    while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } = arena[pointer] {
        let (step, length) = (arena[pointer].clone(), length(arena, base));
        pointer = base;
        let index = match (step, &length) {
            (Expression::Access { index, .. }, _) => Expression::As { expr: index, target: Scalar::U32 },
            (Expression::AccessIndex { index: index @ 1.., .. }, Some(IndexableLength::Dynamic)) => {
                Expression::Literal(Literal::U32(index))
            }
            _ => continue,
        };
        let count = match length {
            Some(IndexableLength::Known(count)) => Expression::Literal(Literal::U32(count)),
            _ => Expression::ArrayLength(base),
        };
        let [left, right] = [index, count].map(|expression| evaluate(arena, block, expression));
        let right = evaluate(arena, block, Expression::Binary { op: B::Less, left, right });
        all = Some(all.map_or(right, |left| {
            evaluate(arena, block, Expression::Binary { op: B::LogicalAnd, left, right })
        }));
    }
    all
}
