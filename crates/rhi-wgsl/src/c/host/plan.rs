//! How one thread of the host runs a workgroup.
//!
//! Control flow that has a barrier in it is *lifted*: all invocations share it, so it runs once. Each stretch of statements
//! inside it is a *region*, which the gangs run one after another. A barrier is then only the end of a region.

use std::collections::HashSet;

use crate::fault::{Result, Span, require};
use crate::ir::{Label, Program, Reg, Stmt, walk};
use crate::limits;
use crate::pass::uniformity::Uniformity;

pub(super) enum Step<'a> {
    /// Computes a register that is the same for all.
    Once(&'a Stmt),
    Move(Reg, Reg),
    /// A region.
    Each(Vec<Item<'a>>),
    If(Reg, Vec<Step<'a>>),
    Scope(Label, Vec<Step<'a>>),
    Loop(Label, Vec<Step<'a>>),
    Goto(Label),
}

pub(super) enum Item<'a> {
    Stmt(&'a Stmt),
    Move(Reg, Reg),
    /// The end of a scope that the region started inside.
    Label(Label),
}

pub(super) fn plan<'a>(program: &'a Program, uniformity: &'a Uniformity) -> Result<Vec<Step<'a>>> {
    let (mut has_barrier, limit) = (vec![false; program.labels.len()], 2 * limits::OPERATIONS);
    find_barriers(&program.body, &mut has_barrier);
    let (pending, defined, rests, reached) = Default::default();
    let mut planner =
        Planner { program, uniformity, has_barrier, room: limit, pending, defined, rests, reached };
    let steps = planner.body(&program.body);
    require!(
        planner.room > 0,
        Kernel,
        Span::UNDEFINED,
        "split at its barriers, the kernel has more scalar operations than the limit ({limit})"
    );
    Ok(steps)
}

/// Whether there is a barrier in a body. Also notes that of each scope inside.
fn find_barriers(body: &[Stmt], scopes: &mut [bool]) -> bool {
    body.iter().fold(false, |so_far, stmt| {
        let inside = find_barriers(stmt.body(), scopes);
        if let Stmt::Scope(label, _) = *stmt {
            scopes[label] = inside;
        }
        so_far || inside || matches!(stmt, Stmt::Barrier(..))
    })
}

struct Planner<'a> {
    program: &'a Program,
    uniformity: &'a Uniformity,
    has_barrier: Vec<bool>,
    /// Statements that may still be planned. At 0 the plan is given up.
    room: usize,
    /// The region that is being gathered, and the registers that it assigns.
    pending: Vec<Item<'a>>,
    defined: HashSet<Reg>,
    /// Each lifted scope that is open, with the statements that follow it.
    rests: Vec<(Label, &'a [Stmt])>,
    reached: HashSet<Label>,
}

impl<'a> Planner<'a> {
    /// Plans statements that all invocations come to together.
    fn body(&mut self, body: &'a [Stmt]) -> Vec<Step<'a>> {
        let (program, varies, mut steps) = (self.program, &self.uniformity.varies, Vec::new());
        for (at, stmt) in body.iter().enumerate() {
            self.room = self.room.saturating_sub(1);
            match *stmt {
                _ if self.room == 0 => break,
                Stmt::Let(reg, ref op) => {
                    let ready = !op.operands().any(|operand| self.defined.contains(&operand));
                    if !ready
                        || varies[reg]
                        || op.address().is_some_and(|address| program.is_private(address))
                    {
                        self.gather(stmt);
                    } else {
                        steps.push(Step::Once(stmt));
                    }
                }
                Stmt::Store(..) => self.gather(stmt),
                Stmt::Barrier(..) => self.flush(&mut steps),
                Stmt::If(condition, _, ref inside) if !varies[condition] => {
                    self.flush(&mut steps);
                    steps.push(Step::If(condition, self.body(inside)));
                }
                Stmt::Scope(label, ref inside) if self.lifts(label) => {
                    self.rests.push((label, &body[at + 1..]));
                    steps.push(Step::Scope(label, self.body(inside)));
                    self.rests.pop();
                    if !self.reached.remove(&label) {
                        break;
                    }
                }
                Stmt::Scope(label, _) if !program.labels[label].leaks => self.gather(stmt),
                Stmt::If(..) | Stmt::Scope(..) => {
                    steps.extend(self.apart(&body[at..]));
                    break;
                }
                Stmt::Loop(entry, ref inside) => {
                    self.follow(entry, &mut steps);
                    steps.push(Step::Loop(program.edges[entry].label, self.body(inside)));
                }
                Stmt::Jump(edge) => {
                    self.follow(edge, &mut steps);
                    steps.push(self.goto(program.edges[edge].label));
                }
            }
        }
        self.flush(&mut steps);
        steps
    }

    fn lifts(&self, label: Label) -> bool {
        self.has_barrier[label] || self.program.labels[label].leaks && !self.uniformity.parts[label]
    }

    fn gather(&mut self, stmt: &'a Stmt) {
        walk(std::slice::from_ref(stmt), &mut |stmt| {
            self.defined.extend(self.program.writes(stmt));
            self.room = self.room.saturating_sub(1 + self.program.moves(stmt).len());
        });
        self.pending.push(Item::Stmt(stmt));
    }

    fn flush(&mut self, steps: &mut Vec<Step<'a>>) {
        self.defined = HashSet::new();
        if !self.pending.is_empty() {
            steps.push(Step::Each(std::mem::take(&mut self.pending)));
        }
    }

    /// Makes an edge's moves. The shared ones come last, as the region may read their old values.
    fn follow(&mut self, edge: usize, steps: &mut Vec<Step<'a>>) {
        let moves = self.program.edges[edge].moves.iter().filter(|(to, from)| to != from);
        let (each, once): (Vec<_>, Vec<_>) = moves.partition(|&&(to, _)| self.uniformity.varies[to]);
        self.pending.extend(each.into_iter().map(|&(to, from)| Item::Move(to, from)));
        self.flush(steps);
        steps.extend(once.into_iter().map(|&(to, from)| Step::Move(to, from)));
    }

    fn goto(&mut self, label: Label) -> Step<'a> {
        self.reached.insert(label);
        Step::Goto(label)
    }

    /// Has each gang run `stmts` by itself, and on to the end of the first scope that none can jump out of.
    /// The uniformity analysis has shown that there is no barrier on the way.
    fn apart(&mut self, mut stmts: &'a [Stmt]) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        for (label, rest) in self.rests.clone().into_iter().rev() {
            stmts.iter().for_each(|stmt| self.gather(stmt));
            self.pending.push(Item::Label(label));
            if !self.program.labels[label].leaks {
                self.flush(&mut steps);
                steps.push(self.goto(label));
                break;
            }
            stmts = rest;
        }
        steps
    }
}
