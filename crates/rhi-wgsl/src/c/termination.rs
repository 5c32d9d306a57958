//! The loops that are sure to end, because they count up or down to a bound.
//!
//! Any other loop is given a count of its own (see [`Printer::open_loop`](super::printer::Printer::open_loop)),
//! and that second way out would keep NVRTC from unrolling these.

use std::collections::{HashMap, HashSet};

use crate::ir::{Label, Op, Program, Reg, Stmt, Type, walk};

/// How many operations deep a bound is followed.
const MAX_DEPTH: u32 = 4;

/// Each with the register that holds its test.
pub(super) fn counted_loops(program: &Program) -> HashMap<Label, Reg> {
    let (mut prover, mut loops) = (Prover { program, ops: HashMap::new() }, Vec::new());
    walk(&program.body, &mut |stmt| match stmt {
        Stmt::Let(reg, op) => _ = prover.ops.insert(*reg, op),
        Stmt::Loop(entry, body) => loops.push((program.edges[*entry].label, stmt, body)),
        _ => {}
    });
    loops.retain(|&(label, whole, body)| prover.ends(label, whole, body) == Some(true));
    loops.into_iter().filter_map(|(label, _, body)| Some((label, prover.condition(label, body)?))).collect()
}

struct Prover<'a> {
    program: &'a Program,
    ops: HashMap<Reg, &'a Op>,
}

impl Prover<'_> {
    fn ends(&self, label: Label, whole: &Stmt, body: &[Stmt]) -> Option<bool> {
        let (comparison @ ("lt" | "le"), low, high) = self.call(self.condition(label, body)?)? else {
            return None;
        };
        let again = body.last().filter(|last| matches!(last, Stmt::Jump(_)))?;
        self.program.moves(again).iter().find_map(|&(counter, next)| {
            let (bound, step) = match self.call(next)? {
                ("add", old, step) if old == counter && counter == low => (high, self.number(step)?),
                ("sub", old, step) if old == counter && counter == high => (low, -self.number(step)?),
                _ => return None,
            };
            // The last value to pass the test must take its step without wrapping round.
            let (min, max) = range(self.program.regs[counter].ty)?;
            let (forward, furthest) = if counter == low { (1, max) } else { (-1, min) };
            let last = self.number(bound).unwrap_or(furthest) - forward * i64::from(comparison == "lt");
            let mut written = HashSet::new();
            walk(std::slice::from_ref(whole), &mut |stmt| written.extend(self.program.writes(stmt)));
            Some(
                step.signum() == forward
                    && (min..=max).contains(&(last + step))
                    && self.is_fixed(bound, &written, 0),
            )
        })
    }

    /// What must hold for the loop to go on, if each turn starts by testing that.
    fn condition(&self, of: Label, body: &[Stmt]) -> Option<Reg> {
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

    fn call(&self, reg: Reg) -> Option<(&'static str, Reg, Reg)> {
        match self.ops.get(&self.original(reg))? {
            Op::Call(name, operands) if operands.len() == 2 => {
                Some((name, self.original(operands[0]), self.original(operands[1])))
            }
            _ => None,
        }
    }

    fn number(&self, reg: Reg) -> Option<i64> {
        let bits = self.program.regs[reg].constant? as u32;
        Some(if self.program.regs[reg].ty == Type::I32 { bits.cast_signed().into() } else { bits.into() })
    }

    /// Whether a register has the same value in each turn of a loop that assigns `written`.
    fn is_fixed(&self, reg: Reg, written: &HashSet<Reg>, depth: u32) -> bool {
        let is_pure =
            |op: &Op| op.address().is_none_or(|address| self.program.memories[address.memory].is_constant());
        !written.contains(&reg)
            || self.ops.get(&reg).is_some_and(|op| {
                depth < MAX_DEPTH
                    && is_pure(op)
                    && op.operands().all(|operand| self.is_fixed(operand, written, depth + 1))
            })
    }
}

fn range(ty: Type) -> Option<(i64, i64)> {
    match ty {
        Type::I32 => Some((i32::MIN.into(), i32::MAX.into())),
        Type::U32 => Some((0, u32::MAX.into())),
        _ => None,
    }
}
