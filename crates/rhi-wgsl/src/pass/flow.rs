//! Passes that follow values back to where they come from.

use crate::ir::{Address, Func, Load, Op, Program, Reg, Scalar, Stmt, walk};

/// Removes what has no effect.
pub(crate) fn prune(program: &mut Program) {
    let needed = sources(program, |stmt| match stmt {
        Stmt::Let(reg, Op::Atomic(..)) => vec![*reg],
        Stmt::Let(reg, Op::Native { function, .. }) if function.has_effect() => vec![*reg],
        Stmt::Store(..) | Stmt::If(..) => program.reads(stmt),
        _ => Vec::new(),
    });
    program.edges.iter_mut().for_each(|edge| edge.moves.retain(|&(parameter, _)| needed[parameter]));
    edit(&mut program.body, &mut |stmt| !matches!(*stmt, Stmt::Let(reg, _) if !needed[reg]));
}

/// Marks the loads that safety rests on.
///
/// A C compiler takes it that nobody else writes what it reads, so it may load a value twice: once to check
/// it, and again to use it. That would let a racing invocation slip an index past its clamp, a divisor past
/// its guard, or a selector past the end of a jump table.
pub(crate) fn pin_racy_loads(program: &mut Program) {
    let checked = sources(program, |stmt| match stmt {
        Stmt::If(condition, ..) => vec![*condition],
        // A compiler may turn a chain of comparisons into a table too.
        Stmt::Let(_, Op::Call(func, operands))
            if (matches!(func, Func::Div | Func::Rem) || func.compares())
                && !program.regs[operands[0]].ty.is_float() =>
        {
            operands.clone()
        }
        _ => stmt
            .address()
            .map_or(Vec::new(), |Address { indices, .. }| indices.iter().map(|index| index.value).collect()),
    });
    let memories = &program.memories;
    edit(&mut program.body, &mut |stmt| {
        if let Stmt::Let(reg, Op::Load(address, how)) = stmt
            && checked[*reg]
            && memories[address.memory].is_shared()
        {
            *how = Load::Once;
        }
        true
    });
}

/// Removes the tokens, once the analyses are done with them.
pub(crate) fn drop_tokens(program: &mut Program) {
    let regs = &program.regs;
    program
        .edges
        .iter_mut()
        .for_each(|edge| edge.moves.retain(|&(parameter, _)| regs[parameter].ty != Scalar::Token));
    edit(&mut program.body, &mut |stmt| match stmt {
        Stmt::Let(_, Op::Load(address, _)) => {
            address.token = None;
            true
        }
        Stmt::Let(reg, _) => regs[*reg].ty != Scalar::Token,
        _ => true,
    });
}

/// For each register, whether it is one that `roots` gives for some statement, or goes into one.
fn sources(program: &Program, roots: impl Fn(&Stmt) -> Vec<Reg>) -> Vec<bool> {
    let (mut inputs, mut pending) = (vec![Vec::new(); program.regs.len()], Vec::new());
    walk(&program.body, &mut |stmt| {
        pending.extend(roots(stmt));
        if let Stmt::Let(reg, op) = stmt {
            inputs[*reg].extend(op.operands());
        }
        program.moves(stmt).iter().for_each(|&(parameter, value)| inputs[parameter].push(value));
    });
    let mut found = vec![false; program.regs.len()];
    while let Some(reg) = pending.pop() {
        found[reg] = true;
        pending.append(&mut inputs[reg]);
    }
    found
}

/// Keeps the statements for which `keep` is true.
fn edit(body: &mut Vec<Stmt>, keep: &mut impl FnMut(&mut Stmt) -> bool) {
    body.retain_mut(|stmt| {
        if let Stmt::If(.., body) | Stmt::Scope(_, body) | Stmt::Loop(_, body) = stmt {
            edit(body, keep);
        }
        keep(stmt)
    });
}
