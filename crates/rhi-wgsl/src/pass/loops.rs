//! The loops that are sure to end, because they count up or down to a bound.
//!
//! A compiler of C++ or SPIR-V may assume that a loop ends, run on past its test, and so past a check that the test made
//! needless. There any other loop is given a count of 2^64 turns. That second way out would keep these from being unrolled.

use std::collections::{HashMap, HashSet};

use crate::ir::{Func, Label, Op, Program, Reg, Scalar, Stmt, walk};

/// How many operations deep a bound is followed.
const MAX_DEPTH: u32 = 4;

/// A loop whose every turn starts by testing a counter, which moves one way and never wraps round.
#[derive(Clone, Copy)]
pub(crate) struct Counted {
    /// What must hold for the loop to go on.
    pub(crate) test: Reg,
    pub(crate) counter: Reg,
    pub(crate) rises: bool,
    /// The most turns, if the start, the step and the bound are constants.
    pub(crate) turns: Option<u32>,
}

pub(super) fn counted_loops(program: &Program) -> HashMap<Label, Counted> {
    let (prover, loops) = Prover::new(program);
    loops.into_iter().filter_map(|(label, whole)| Some((label, prover.count(label, whole)?))).collect()
}

pub(super) struct Prover<'a> {
    program: &'a Program,
    pub(super) ops: HashMap<Reg, &'a Op>,
}

impl<'a> Prover<'a> {
    /// With it comes each loop of the program.
    pub(super) fn new(program: &'a Program) -> (Self, Vec<(Label, &'a Stmt)>) {
        let (mut prover, mut loops) = (Prover { program, ops: HashMap::new() }, Vec::new());
        walk(&program.body, &mut |stmt| match stmt {
            Stmt::Let(reg, op) => _ = prover.ops.insert(*reg, op),
            Stmt::Loop(entry, _) => loops.push((program.edges[*entry].label, stmt)),
            _ => {}
        });
        (prover, loops)
    }

    fn count(&self, label: Label, whole: &Stmt) -> Option<Counted> {
        let test = self.condition(label, whole.body())?;
        let (comparison @ (Func::Lt | Func::Le), low, high) = self.call(test)? else { return None };
        let (again, strict) =
            (whole.body().last().filter(|last| matches!(last, Stmt::Jump(_)))?, comparison == Func::Lt);
        let firsts = self.program.moves(whole).iter().map(|&(_, first)| first);
        self.program.moves(again).iter().zip(firsts).find_map(|(&(counter, next), first)| {
            let (func, old, step) = self.call(next).filter(|&(_, old, _)| old == counter)?;
            let ((min, max), rises, step) =
                (range(self.program.regs[old].ty)?, counter == low, self.number(step)?);
            let bound = if rises { high } else { (counter == high).then_some(low)? };
            // The last value to pass the test must take its step without wrapping round.
            let (forward, furthest) = if rises { (1, max) } else { (-1, min) };
            let last = self.number(bound).unwrap_or(furthest) - forward * i64::from(strict);
            let ends = match (func, rises) {
                (Func::Add, true) | (Func::Sub, false) => {
                    step > 0 && (min..=max).contains(&(last + forward * step))
                }
                (Func::Shr, false) => (1..32).contains(&step) && last > 0,
                (Func::Div, false) => step > 1 && last > 0,
                // A counter that starts at 0 would stay there.
                (Func::Mul | Func::Shl, true) => {
                    let factor = if func == Func::Mul { step } else { 1 << (step & 31) };
                    factor > 1 && self.number(first) > Some(0) && last.saturating_mul(factor) <= max
                }
                _ => false,
            };
            let mut written = HashSet::new();
            walk(std::slice::from_ref(whole), &mut |stmt| written.extend(self.program.writes(stmt)));
            let is_known = ends && matches!(func, Func::Add | Func::Sub) && self.number(bound).is_some();
            let turns =
                |first: i64| u32::try_from((((last - first) * forward).div_euclid(step) + 1).max(0)).ok();
            let turns = self.number(first).filter(|_| is_known).and_then(turns);
            (ends && self.is_fixed(bound, &written, 0)).then_some(Counted { test, counter, rises, turns })
        })
    }

    /// What must hold for the loop to go on, if each turn starts by testing that.
    pub(super) fn condition(&self, of: Label, body: &[Stmt]) -> Option<Reg> {
        let Stmt::Scope(label, inside) = body.iter().find(|stmt| !matches!(stmt, Stmt::Let(..)))? else {
            return None;
        };
        let target = |stmts: &[Stmt]| {
            if let [Stmt::Jump(edge)] = stmts { Some(self.program.edges[*edge].label) } else { None }
        };
        match &inside[..] {
            // Labels are numbered as they are opened, so a lower one is outside the loop.
            [Stmt::If(condition, _, then), otherwise @ ..] => {
                (target(then)? == *label && target(otherwise)? < of).then_some(*condition)
            }
            _ => self.condition(of, inside),
        }
    }

    /// The register that this one is a copy of.
    fn original(&self, mut reg: Reg) -> Reg {
        for _ in 0..MAX_DEPTH {
            match self.ops.get(&reg) {
                Some(&&Op::Convert(from)) if self.program.regs[from].ty == self.program.regs[reg].ty => {
                    reg = from
                }
                _ => break,
            }
        }
        reg
    }

    pub(super) fn call(&self, reg: Reg) -> Option<(Func, Reg, Reg)> {
        match self.ops.get(&self.original(reg))? {
            Op::Call(func, operands) if operands.len() == 2 => {
                Some((*func, self.original(operands[0]), self.original(operands[1])))
            }
            _ => None,
        }
    }

    fn number(&self, reg: Reg) -> Option<i64> {
        let bits = self.program.regs[self.original(reg)].constant? as u32;
        Some(if self.program.regs[reg].ty == Scalar::I32 { bits.cast_signed().into() } else { bits.into() })
    }

    /// Whether a register has the same value in each turn of a loop that assigns `written`.
    pub(super) fn is_fixed(&self, reg: Reg, written: &HashSet<Reg>, depth: u32) -> bool {
        let is_pure = |op: &Op| match *op {
            Op::Native { varies, .. } => !varies,
            _ => op.address().is_none_or(|address| self.program.memories[address.memory].is_constant()),
        };
        !written.contains(&reg)
            || self.ops.get(&reg).is_some_and(|op| {
                depth < MAX_DEPTH
                    && is_pure(op)
                    && op.operands().all(|operand| self.is_fixed(operand, written, depth + 1))
            })
    }
}

fn range(ty: Scalar) -> Option<(i64, i64)> {
    match ty {
        Scalar::I32 => Some((i32::MIN.into(), i32::MAX.into())),
        Scalar::U32 => Some((0, u32::MAX.into())),
        _ => None,
    }
}
