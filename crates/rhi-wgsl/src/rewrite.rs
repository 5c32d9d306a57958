//! Replaces expressions of a naga function with several each. An operand must come before its user, so the
//! whole function is numbered anew.

use naga::{
    Arena, AtomicFunction, Block, Expression, Function, GatherMode, Handle, ImageQuery, Module, Range,
    SampleLevel, Span, Statement,
};

pub(crate) type Expr = Handle<Expression>;

/// `replace` gets each expression with its operands renumbered, and the old handle of the first of those. It
/// may append what is to stand for it, which is evaluated wherever the old one was.
pub(crate) fn rewrite(
    function: &mut Function,
    mut replace: impl FnMut(&mut Arena<Expression>, &Expression, Option<Expr>, Span) -> Option<Expr>,
) {
    let (mut arena, mut new) = (Arena::new(), Vec::<Expr>::new());
    for (_, mut expression, span) in function.expressions.drain() {
        let mut first = None;
        for operand in operands(&mut expression) {
            first.get_or_insert(*operand);
            *operand = new[operand.index()];
        }
        let replaced = replace(&mut arena, &expression, first, span);
        new.push(replaced.unwrap_or_else(|| arena.append(expression, span)));
    }
    renumber(&mut function.body, &arena, &new);
    for init in function.local_variables.iter_mut().filter_map(|(_, local)| local.init.as_mut()) {
        *init = new[init.index()];
    }
    let names = function.named_expressions.drain(..);
    function.named_expressions = names.map(|(old, name)| (new[old.index()], name)).collect();
    function.expressions = arena;
}

/// Appends an expression, which is evaluated at the end of `block`.
pub(crate) fn evaluate(arena: &mut Arena<Expression>, block: &mut Block, expression: Expression) -> Expr {
    let is_emitted = !expression.needs_pre_emit();
    let handle = arena.append(expression, Span::UNDEFINED);
    if is_emitted {
        block.push(Statement::Emit(Range::new_from_bounds(handle, handle)), Span::UNDEFINED);
    }
    handle
}

/// Rays and cooperative matrices are left out, as the validator is not given their capabilities.
pub(crate) fn operands(expression: &mut Expression) -> Vec<&mut Expr> {
    match expression {
        Expression::Compose { components, .. } => components.iter_mut().collect(),
        Expression::AccessIndex { base: only, .. }
        | Expression::Splat { value: only, .. }
        | Expression::Swizzle { vector: only, .. }
        | Expression::Load { pointer: only }
        | Expression::Unary { expr: only, .. }
        | Expression::Relational { argument: only, .. }
        | Expression::As { expr: only, .. }
        | Expression::Bitcast { expr: only, .. }
        | Expression::Derivative { expr: only, .. }
        | Expression::ArrayLength(only) => vec![only],
        Expression::ImageQuery { image, query: ImageQuery::Size { level } } => {
            [image].into_iter().chain(level).collect()
        }
        Expression::ImageQuery { image, .. } => vec![image],
        Expression::ImageLoad { image, coordinate, array_index, sample, level } => {
            [image, coordinate].into_iter().chain(array_index).chain(sample).chain(level).collect()
        }
        Expression::ImageSample {
            image, sampler, coordinate, array_index, offset, level, depth_ref, ..
        } => {
            let level = match level {
                SampleLevel::Auto | SampleLevel::Zero => Vec::new(),
                SampleLevel::Exact(only) | SampleLevel::Bias(only) => vec![only],
                SampleLevel::Gradient { x, y } => vec![x, y],
            };
            [image, sampler, coordinate]
                .into_iter()
                .chain(array_index)
                .chain(offset)
                .chain(level)
                .chain(depth_ref)
                .collect()
        }
        Expression::Access { base: left, index: right } | Expression::Binary { left, right, .. } => {
            vec![left, right]
        }
        Expression::Select { condition, accept, reject } => vec![condition, accept, reject],
        Expression::Math { arg, arg1, arg2, arg3, .. } => {
            [arg].into_iter().chain(arg1).chain(arg2).chain(arg3).collect()
        }
        _ => Vec::new(),
    }
}

/// `new` gives the last of the expressions that each old one has become.
fn renumber(block: &mut Block, arena: &Arena<Expression>, new: &[Expr]) {
    let inner = |block: &mut Block| renumber(block, arena, new);
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        let used: Vec<&mut Expr> = match &mut statement {
            Statement::Emit(range) => {
                let after =
                    |old: u32| old.checked_sub(1).map_or(0, |last| new[last as usize].index() as u32 + 1);
                let old = range.index_range();
                for handle in Range::from_index_range(after(old.start)..after(old.end), arena) {
                    if !arena[handle].needs_pre_emit() {
                        block.push(Statement::Emit(Range::new_from_bounds(handle, handle)), span);
                    }
                }
                continue;
            }
            Statement::Block(block) => {
                inner(block);
                Vec::new()
            }
            Statement::If { condition, accept, reject } => {
                [accept, reject].into_iter().for_each(inner);
                vec![condition]
            }
            Statement::Switch { selector, cases } => {
                cases.iter_mut().for_each(|case| inner(&mut case.body));
                vec![selector]
            }
            Statement::Loop { body, continuing, break_if } => {
                [body, continuing].into_iter().for_each(inner);
                break_if.iter_mut().collect()
            }
            Statement::Return { value } => value.iter_mut().collect(),
            Statement::Store { pointer: first, value: second }
            | Statement::WorkGroupUniformLoad { pointer: first, result: second }
            | Statement::SubgroupCollectiveOperation { argument: first, result: second, .. }
            | Statement::SubgroupBallotFindBit { argument: first, result: second, .. } => vec![first, second],
            Statement::Atomic { pointer, fun, value, result } => {
                let compare =
                    if let AtomicFunction::Exchange { compare } = fun { compare.as_mut() } else { None };
                [pointer, value].into_iter().chain(compare).chain(result).collect()
            }
            Statement::ImageStore { image, coordinate, array_index, value } => {
                [image, coordinate, value].into_iter().chain(array_index).collect()
            }
            Statement::Call { arguments, result, .. } => arguments.iter_mut().chain(result).collect(),
            Statement::SubgroupBallot { result, predicate } => {
                [result].into_iter().chain(predicate).collect()
            }
            Statement::SubgroupGather { mode, argument, result } => match mode {
                GatherMode::BroadcastFirst | GatherMode::QuadSwap(_) => vec![argument, result],
                GatherMode::Broadcast(lane)
                | GatherMode::Shuffle(lane)
                | GatherMode::ShuffleDown(lane)
                | GatherMode::ShuffleUp(lane)
                | GatherMode::ShuffleXor(lane)
                | GatherMode::QuadBroadcast(lane) => vec![lane, argument, result],
            },
            _ => Vec::new(),
        };
        used.into_iter().for_each(|handle| *handle = new[handle.index()]);
        block.push(statement, span);
    }
}

/// Visits each statement after those inside it, so that a visit can wrap one in another.
pub(crate) fn for_each_statement(block: &mut Block, visit: &mut impl FnMut(&mut Statement)) {
    for_each_statement_at(block, &mut |statement, _| visit(statement));
}

/// As [`for_each_statement`], with each one's place in the source.
pub(crate) fn for_each_statement_at(block: &mut Block, visit: &mut impl FnMut(&mut Statement, Span)) {
    for (statement, span) in block.span_iter_mut() {
        match statement {
            Statement::Block(block) => for_each_statement_at(block, visit),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => {
                for_each_statement_at(first, visit);
                for_each_statement_at(second, visit);
            }
            Statement::Switch { cases, .. } => {
                cases.iter_mut().for_each(|case| for_each_statement_at(&mut case.body, visit))
            }
            _ => {}
        }
        visit(statement, span.map_or(Span::UNDEFINED, |span| *span));
    }
}

/// `edit` sees the module without the function that it is given.
pub(crate) fn edit_functions(module: &mut Module, mut edit: impl FnMut(&mut Module, &mut Function)) {
    for handle in Vec::from_iter(module.functions.iter().map(|(handle, _)| handle)) {
        let mut function = std::mem::take(&mut module.functions[handle]);
        edit(module, &mut function);
        module.functions[handle] = function;
    }
    let mut function = std::mem::take(&mut module.entry_points[0].function);
    edit(module, &mut function);
    module.entry_points[0].function = function;
}
