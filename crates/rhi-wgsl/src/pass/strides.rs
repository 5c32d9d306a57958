//! The innermost loops whose indices grow by the same amount in each turn. Their range can be checked once, before the loop.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::loops::{Counted, Prover};
use crate::ir::{Address, Func, Index, Label, Op, Program, Reg, Scalar, Stmt, walk};

/// The most statements of such a loop. Its code is written twice, and a longer one gains little.
const MAX_STATEMENTS: usize = 512;
/// How many operations deep an index is followed.
const MAX_DEPTH: u32 = 8;

/// A loop that goes on while `counter` is below `bound`, and adds `step` to it in each turn.
pub(crate) struct Strided<'a> {
    pub(crate) test: Reg,
    pub(crate) counter: Reg,
    /// These two are the same in each turn.
    pub(crate) step: Reg,
    pub(crate) bound: Reg,
    /// Otherwise the loop also goes on at the bound.
    pub(crate) is_strict: bool,
    /// The indices that are `a * counter + b` modulo 2^32, where `a` and `b` are the same in each turn.
    pub(crate) indices: Vec<(&'a Address, &'a Index)>,
    /// The statements of the loop that give those and the test, the step and the bound, in order. They have no effect.
    pub(crate) sources: Vec<&'a Stmt>,
}

/// A loop with a known number of turns is left out, since the compiler can unroll it.
pub(crate) fn strided_loops<'a>(
    program: &'a Program,
    counted: &HashMap<Label, Counted>,
) -> HashMap<Label, Strided<'a>> {
    let (prover, loops) = Prover::new(program);
    let open = loops.into_iter().filter(|(label, _)| counted.get(label).is_none_or(|it| it.turns.is_none()));
    open.filter_map(|(label, whole)| Some((label, strided(program, &prover, label, whole)?))).collect()
}

fn strided<'a>(
    program: &'a Program,
    prover: &Prover<'a>,
    label: Label,
    whole: &'a Stmt,
) -> Option<Strided<'a>> {
    let mut stmts = Vec::new();
    walk(whole.body(), &mut |stmt| stmts.push(stmt));
    // Invocations may take different copies of the loop, so they must not meet in it.
    let is_plain =
        |stmt: &&Stmt| !matches!(stmt, Stmt::Loop(..) | Stmt::Barrier(..) | Stmt::Let(_, Op::Native { .. }));
    if stmts.len() > MAX_STATEMENTS || !stmts.iter().all(is_plain) {
        return None;
    }
    let test = prover.condition(label, whole.body())?;
    let (comparison @ (Func::Lt | Func::Le), counter, bound) = prover.call(test)? else { return None };
    let again = whole.body().last().filter(|last| matches!(last, Stmt::Jump(_)))?;
    let &(_, next) = program.moves(again).iter().find(|&&(parameter, _)| parameter == counter)?;
    let (Func::Add, _, step) = prover.call(next).filter(|&(_, old, _)| old == counter)? else { return None };

    let written = stmts.iter().chain([&whole]).flat_map(|stmt| program.writes(stmt)).collect();
    let growth = Growth { program, prover, counter, written };
    let addresses = stmts.iter().filter_map(|stmt| stmt.address());
    let indices = addresses.flat_map(|address| address.indices.iter().map(move |index| (address, index)));
    let mut indices = Vec::from_iter(indices.filter(|(_, index)| growth.is_linear(index.value, 0)));
    // An index that is proven in one place may still need its check in another.
    let open = HashSet::<Reg>::from_iter(indices.iter().filter(|it| !it.1.is_inside).map(|it| it.1.value));
    indices.retain(|(_, index)| open.contains(&index.value));
    if indices.is_empty() || !growth.is_word(counter) || !growth.is_fixed(step) || !growth.is_fixed(bound) {
        return None;
    }
    let mut needed = BTreeSet::from_iter(open.into_iter().chain([test, step, bound]));
    let mut sources = Vec::from_iter(stmts.into_iter().rev().filter(|stmt| match stmt {
        Stmt::Let(reg, op) if needed.contains(reg) => {
            needed.extend(op.operands());
            true
        }
        _ => false,
    }));
    sources.reverse();
    Some(Strided { test, counter, step, bound, is_strict: comparison == Func::Lt, indices, sources })
}

struct Growth<'g, 'a> {
    program: &'a Program,
    prover: &'g Prover<'a>,
    counter: Reg,
    /// The registers that the loop assigns.
    written: HashSet<Reg>,
}

impl Growth<'_, '_> {
    fn is_word(&self, reg: Reg) -> bool {
        matches!(self.program.regs[reg].ty, Scalar::I32 | Scalar::U32)
    }

    fn is_fixed(&self, reg: Reg) -> bool {
        self.prover.is_fixed(reg, &self.written, 0)
    }

    fn is_linear(&self, reg: Reg, depth: u32) -> bool {
        let linear = |reg: Reg| depth < MAX_DEPTH && self.is_linear(reg, depth + 1);
        self.is_word(reg)
            && match self.prover.ops.get(&reg) {
                _ if reg == self.counter || self.is_fixed(reg) => true,
                Some(&&Op::Convert(from)) => linear(from),
                Some(Op::Call(func, operands)) => match (func, &operands[..]) {
                    (Func::Add | Func::Sub, &[left, right]) => linear(left) && linear(right),
                    (Func::Mul | Func::Shl, &[left, right]) if self.is_fixed(right) => linear(left),
                    (Func::Mul, &[left, right]) => self.is_fixed(left) && linear(right),
                    _ => false,
                },
                _ => false,
            }
    }
}
