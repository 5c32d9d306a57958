//! Makes the loops that [may not end](crate::pass::loops) end, after about 2^64 turns. naga would do that to all of them.

use naga::{
    BinaryOperator as B, Block, Expression, Function, Literal, LocalVariable, Module, Scalar, Span,
    Statement, Type, TypeInner,
};

use crate::pass::loops::EndingLoops;
use crate::rewrite::{evaluate, for_each_statement_at};

const NOWHERE: Span = Span::UNDEFINED;

pub(super) fn guard(module: &mut Module, function: &mut Function, ending: &EndingLoops) {
    let ty = module.types.insert(Type { name: None, inner: TypeInner::Scalar(Scalar::U32) }, NOWHERE);
    let Function { expressions: arena, local_variables, body, .. } = function;
    for_each_statement_at(body, &mut |statement, span| {
        let Statement::Loop { body, .. } = statement else { return };
        if ending.contains(span) {
            return;
        }
        let mut head = Block::new();
        let [zero, mut step] =
            [0, 1].map(|number| evaluate(arena, &mut head, Expression::Literal(Literal::U32(number))));
        let mut condition = step;
        // The low word, and then the high one. A word carries when it has taken a step and is zero again.
        for _ in 0..2 {
            let word = local_variables.append(LocalVariable { name: None, ty, init: None }, NOWHERE);
            let mut append = |expression: Expression| evaluate(arena, &mut head, expression);
            let pointer = append(Expression::LocalVariable(word));
            let old = append(Expression::Load { pointer });
            let value = append(Expression::Binary { op: B::Add, left: old, right: step });
            condition = append(Expression::Binary { op: B::Less, left: value, right: old });
            step = append(Expression::Select { condition, accept: step, reject: zero });
            head.push(Statement::Store { pointer, value }, NOWHERE);
        }
        let accept = Block::from_vec(vec![Statement::Break]);
        head.push(Statement::If { condition, accept, reject: Block::new() }, NOWHERE);
        body.splice(0..0, head);
    });
}
