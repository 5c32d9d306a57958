//! Finds the indices that are always in range, and so need no check.
//!
//! One walk gives each register the largest value that it can have, read as a `u32`. A branch lowers that for the
//! statements which it guards.

use std::collections::HashMap;
use std::mem;

use super::loops::Counted;
use crate::ir::{Func, Input, Label, Op, Program, Reg, Scalar, Stmt};

const ANY: u32 = u32::MAX;
/// No `i32` is negative if it is at most this.
const POSITIVE: u32 = i32::MAX as u32;
/// How many `&&`s or `||`s deep a condition is followed.
const MAX_DEPTH: u32 = 4;

/// Sets [`Index::is_inside`](crate::ir::Index::is_inside). Returns each register's largest value, wherever it is used.
pub(crate) fn prove_indices(program: &mut Program, loops: &HashMap<Label, Counted>) -> Vec<u32> {
    let mut jumps = vec![0; program.labels.len()];
    program.edges.iter().for_each(|edge| jumps[edge.label] += 1);
    let mut body = mem::take(&mut program.body);
    let largest = program.regs.iter().map(|reg| reg.constant.map_or(ANY, |bits| bits as u32)).collect();
    let (calls, facts, scopes) = Default::default();
    let mut ranges = Ranges { program, loops, jumps, largest, calls, facts, scopes };
    ranges.body(&mut body);
    let largest = ranges.largest;
    program.body = body;
    largest
}

struct Ranges<'a> {
    program: &'a Program,
    loops: &'a HashMap<Label, Counted>,
    /// How many lead to each label.
    jumps: Vec<usize>,
    largest: Vec<u32>,
    /// The conditions that are functions of two registers.
    calls: HashMap<Reg, (Func, Reg, Reg)>,
    /// The registers that the open branches have lowered, each with its value before.
    facts: Vec<(Reg, u32)>,
    /// For each open scope, the facts before it, and what is known at the jumps to its end.
    scopes: HashMap<Label, Arrival>,
}

#[derive(Default)]
struct Arrival {
    outer_facts: usize,
    largest: HashMap<Reg, u32>,
}

impl Ranges<'_> {
    fn body(&mut self, body: &mut [Stmt]) {
        let (program, outer_facts) = (self.program, self.facts.len());
        for stmt in body {
            for index in stmt.address_mut().into_iter().flat_map(|address| &mut address.indices) {
                index.is_inside = self.largest[index.value] < index.count.unwrap_or(1);
            }
            match stmt {
                Stmt::Let(reg, op) => self.define(*reg, op),
                Stmt::Store(..) | Stmt::Barrier(..) => {}
                Stmt::If(condition, _, inside) => {
                    let before = self.facts.len();
                    self.assume(*condition, true, MAX_DEPTH);
                    self.body(inside);
                    self.forget(before);
                    self.assume(*condition, false, MAX_DEPTH);
                }
                Stmt::Scope(label, inside) => {
                    self.scopes
                        .insert(*label, Arrival { outer_facts: self.facts.len(), ..Arrival::default() });
                    self.body(inside);
                    let known = self.scopes.remove(label).unwrap_or_default().largest;
                    known.into_iter().for_each(|(reg, largest)| self.lower(reg, largest));
                }
                Stmt::Loop(entry, inside) => {
                    let edge = &program.edges[*entry];
                    if let Some(&Counted { counter, rises, .. }) = self.loops.get(&edge.label)
                        && let Some(&(_, first)) =
                            edge.moves.iter().find(|&&(parameter, _)| parameter == counter)
                    {
                        self.largest[counter] = match (program.regs[counter].ty, rises) {
                            (Scalar::I32, true) if self.largest[first] <= POSITIVE => POSITIVE,
                            (Scalar::U32, false) => self.largest[first],
                            _ => ANY,
                        };
                    }
                    self.body(inside);
                }
                Stmt::Jump(edge) => self.jump(*edge),
            }
        }
        self.forget(outer_facts);
    }

    fn jump(&mut self, edge: usize) {
        let edge = &self.program.edges[edge];
        // A loop's own label has no entry.
        let Some(Arrival { outer_facts, largest }) = self.scopes.get_mut(&edge.label) else { return };
        for &(parameter, value) in &edge.moves {
            let most = largest.entry(parameter).or_default();
            *most = self.largest[value].max(*most);
        }
        if self.jumps[edge.label] == 1 {
            largest.extend(self.facts[*outer_facts..].iter().map(|&(reg, _)| (reg, self.largest[reg])));
        }
    }

    fn define(&mut self, reg: Reg, op: &Op) {
        let (regs, of) = (&self.program.regs, |reg: Reg| self.largest[reg]);
        let is_word = |reg: Reg| matches!(regs[reg].ty, Scalar::I32 | Scalar::U32);
        // Whether it has the same value with and without a sign.
        let is_natural = |reg: Reg| regs[reg].ty == Scalar::U32 || of(reg) <= POSITIVE;
        let constant = |reg: Reg| regs[reg].constant.map(|bits| bits as u32);
        if let Op::Call(func, operands) = op
            && let ([left, right], Scalar::Bool) = (&operands[..], regs[reg].ty)
        {
            self.calls.insert(reg, (*func, *left, *right));
        }
        let largest = match *op {
            _ if !is_word(reg) => None,
            Op::Input(Input::Local(axis)) => Some(self.program.workgroup_size[axis] - 1),
            Op::Convert(from) if regs[from].ty == Scalar::Bool => Some(1),
            Op::Convert(from) if is_word(from) => Some(of(from)),
            Op::Call(func, ref operands) => match (func, &operands[..]) {
                (Func::Add, &[a, b]) => of(a).checked_add(of(b)),
                (Func::Mul, &[a, b]) => of(a).checked_mul(of(b)),
                (Func::Shl, &[a, b]) => constant(b).and_then(|count| of(a).checked_mul(1 << (count & 31))),
                (Func::Shr, &[a, b]) if is_natural(a) => Some(of(a) >> (constant(b).unwrap_or(0) & 31)),
                (Func::Div, &[a, b]) if is_natural(a) && is_natural(b) => {
                    Some(of(a) / constant(b).unwrap_or(1).max(1))
                }
                (Func::Rem, &[a, b]) if is_natural(a) && is_natural(b) => {
                    Some(of(a).min(of(b).saturating_sub(1)))
                }
                (Func::And, &[a, b]) => Some(of(a).min(of(b))),
                (Func::Min, &[a, b]) if is_natural(a) && is_natural(b) => Some(of(a).min(of(b))),
                (Func::Select, &[a, b, _]) => Some(of(a).max(of(b))),
                _ => None,
            },
            _ => None,
        };
        self.largest[reg] = largest.unwrap_or(ANY);
    }

    fn assume(&mut self, condition: Reg, holds: bool, depth: u32) {
        let (func, left, right) = match (self.calls.get(&condition), holds) {
            (Some(&(func @ (Func::Lt | Func::Le), left, right)), _) => (func, left, right),
            (Some(&(Func::And, left, right)), true) | (Some(&(Func::Or, left, right)), false)
                if depth > 0 =>
            {
                return [left, right].into_iter().for_each(|part| self.assume(part, holds, depth - 1));
            }
            _ => return,
        };
        let (low, high) = if holds { (left, right) } else { (right, left) };
        let is_unsigned = match self.program.regs[low].ty {
            Scalar::U32 => true,
            Scalar::I32 => self.largest[low].max(self.largest[high]) <= POSITIVE,
            _ => false,
        };
        if is_unsigned {
            self.lower(low, self.largest[high].saturating_sub(u32::from(holds == (func == Func::Lt))));
        }
    }

    fn lower(&mut self, reg: Reg, largest: u32) {
        // A constant keeps its value, even where a branch on it is never taken.
        if largest < self.largest[reg] && self.program.regs[reg].constant.is_none() {
            self.facts.push((reg, mem::replace(&mut self.largest[reg], largest)));
        }
    }

    /// Keeps only the first `count` facts.
    fn forget(&mut self, count: usize) {
        for (reg, before) in self.facts.drain(count..).rev() {
            self.largest[reg] = before;
        }
    }
}
