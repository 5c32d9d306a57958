//! How one thread of the host runs a workgroup.
//!
//! Control flow that all invocations share is *lifted*: it runs once, and each stretch of statements inside it
//! becomes a loop over the invocations. A barrier is then only the end of such a loop. Lifting more than the
//! barriers need leaves innermost loops with no control flow in them, which a C compiler vectorises.
//!
//! At a branch whose condition varies, the invocations vote. They nearly always agree (`if i < n` splits one
//! workgroup of a grid) and stay lifted. If not, each runs alone to the point where they meet again.

use std::collections::HashSet;

use naga::Span;

use super::lanes::Lanes;
use crate::fault::{Result, require};
use crate::ir::{Label, Op, Program, Reg, Space, Stmt, walk};
use crate::limits;
use crate::uniformity::Uniformity;

/// The fewest invocations along `x` that are worth vectorising.
const MIN_WIDTH: u32 = 4;
/// The most statements, copies included, of a plan that lifts more than it must.
const MAX_EAGER: usize = 8000;

pub(super) enum Step<'a> {
    /// Computes a register that is the same for all.
    Once(&'a Stmt),
    Move(Reg, Reg),
    Each(Region<'a>),
    If(Condition, Vec<Step<'a>>),
    Scope(Label, Vec<Step<'a>>),
    Loop(Label, Vec<Step<'a>>),
    Goto(Label),
}

pub(super) enum Condition {
    Register(Reg),
    /// Some voted for the branch, and some against.
    Split,
    Carried,
}

/// What each invocation does in its turn.
pub(super) struct Region<'a> {
    pub(super) items: Vec<Item<'a>>,
    /// Whether it is meant to vectorise.
    pub(super) eager: bool,
}

pub(super) enum Item<'a> {
    Stmt(&'a Stmt),
    Move(Reg, Reg),
    Vote(Reg),
    /// The end of a scope that the region started inside.
    Label(Label),
}

pub(super) fn plan<'a>(
    program: &'a Program,
    uniformity: &'a Uniformity,
    lanes: &'a Lanes<'a>,
    vectorise: bool,
) -> Result<Vec<Step<'a>>> {
    let mut contents = vec![Contents::default(); program.labels.len()];
    let all = Contents::of(program, &program.body, &mut contents);
    let attempt = |eager: bool, room: usize| {
        let (pending, defined, reached) = Default::default();
        let mut planner = Planner {
            program,
            uniformity,
            lanes,
            contents: &contents,
            eager,
            room,
            pending,
            defined,
            rests: Vec::new(),
            reached,
        };
        let steps = planner.body(&program.body);
        (planner.room > 0).then_some(steps)
    };
    // Private arrays stay in registers only while one region holds all their uses.
    let eager = vectorise && program.workgroup_size[0] >= MIN_WIDTH && !all.private;
    let limit = 2 * limits::OPERATIONS;
    let steps = eager.then(|| attempt(true, MAX_EAGER)).flatten().or_else(|| attempt(false, limit));
    require!(
        steps.is_some(),
        Kernel,
        Span::UNDEFINED,
        "split at its barriers, the kernel has more scalar operations than the limit ({limit})"
    );
    Ok(steps.unwrap_or_default())
}

/// What kinds of statement there are in a body.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    barrier: bool,
    access: bool,
    pub(super) repeats: bool,
    pub(super) atomic: bool,
    pub(super) private: bool,
}

impl Contents {
    /// Also notes the contents of each scope inside.
    fn of(program: &Program, body: &[Stmt], scopes: &mut [Self]) -> Self {
        body.iter().fold(Self::default(), |so_far, stmt| {
            let inside = Self::of(program, stmt.body(), scopes);
            if let Stmt::Scope(label, _) = *stmt {
                scopes[label] = inside;
            }
            so_far.and(inside).and(Self::of_one(program, stmt))
        })
    }

    pub(super) fn of_one(program: &Program, stmt: &Stmt) -> Self {
        Self {
            barrier: matches!(stmt, Stmt::Barrier(..)),
            access: stmt.address().is_some(),
            repeats: matches!(stmt, Stmt::Loop(..)),
            atomic: matches!(stmt, Stmt::Let(_, Op::Atomic(..))),
            private: stmt
                .address()
                .is_some_and(|address| program.memories[address.memory].space == Space::Private),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            barrier: self.barrier || other.barrier,
            access: self.access || other.access,
            repeats: self.repeats || other.repeats,
            atomic: self.atomic || other.atomic,
            private: self.private || other.private,
        }
    }
}

struct Planner<'a, 'c> {
    program: &'a Program,
    uniformity: &'a Uniformity,
    lanes: &'a Lanes<'a>,
    contents: &'c [Contents],
    eager: bool,
    /// Statements that may still be planned. At 0 the plan is given up.
    room: usize,
    /// The region that is being gathered, and the registers that it assigns.
    pending: Vec<Item<'a>>,
    defined: HashSet<Reg>,
    /// Each lifted scope that is open, with the statements that follow it.
    rests: Vec<(Label, &'a [Stmt])>,
    reached: HashSet<Label>,
}

impl<'a> Planner<'a, '_> {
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
                        || Contents::of_one(program, stmt).private
                        || varies[reg] && self.lanes.stride(reg).is_none()
                    {
                        self.gather(stmt);
                    } else if !varies[reg] {
                        steps.push(Step::Once(stmt));
                    }
                    // Otherwise it follows from the invocation's position, and each region works it out again.
                }
                Stmt::Store(..) => self.gather(stmt),
                Stmt::Barrier(..) => self.flush(&mut steps),
                Stmt::If(condition, _, ref inside) if !varies[condition] => {
                    self.flush(&mut steps);
                    steps.push(Step::If(Condition::Register(condition), self.body(inside)));
                }
                Stmt::If(condition, _, ref inside) if self.eager => {
                    self.pending.push(Item::Vote(condition));
                    self.flush(&mut steps);
                    steps.push(Step::If(Condition::Split, self.apart(&body[at..])));
                    steps.push(Step::If(Condition::Carried, self.body(inside)));
                }
                Stmt::Scope(label, ref inside) if self.lifts(label, inside) => {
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

    fn lifts(&self, label: Label, body: &[Stmt]) -> bool {
        let (contents, parts) = (self.contents[label], self.uniformity.parts[label]);
        let leaks = self.program.labels[label].leaks;
        let gains = leaks || !parts || contents.repeats || contents.access && !contents.atomic;
        // Invocations that part in a loop would each need a count of their own.
        let may = !(parts && matches!(body, [Stmt::Loop(..)]));
        contents.barrier || leaks && !parts || self.eager && gains && may
    }

    fn gather(&mut self, stmt: &'a Stmt) {
        walk(std::slice::from_ref(stmt), &mut |stmt| {
            self.defined.extend(self.program.writes(stmt));
            self.room = self.room.saturating_sub(1 + self.program.moves(stmt).len());
        });
        self.pending.push(Item::Stmt(stmt));
    }

    fn flush(&mut self, steps: &mut Vec<Step<'a>>) {
        self.flush_as(self.eager, steps);
    }

    fn flush_as(&mut self, eager: bool, steps: &mut Vec<Step<'a>>) {
        self.defined = HashSet::new();
        if !self.pending.is_empty() {
            steps.push(Step::Each(Region { items: std::mem::take(&mut self.pending), eager }));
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

    /// Has each invocation run `stmts` alone, and on to the end of the first scope that none can jump out of.
    /// The uniformity analysis has shown that there is no barrier on the way.
    fn apart(&mut self, mut stmts: &'a [Stmt]) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        for (label, rest) in self.rests.clone().into_iter().rev() {
            stmts.iter().for_each(|stmt| self.gather(stmt));
            self.pending.push(Item::Label(label));
            if !self.program.labels[label].leaks {
                self.flush_as(false, &mut steps);
                steps.push(self.goto(label));
                break;
            }
            stmts = rest;
        }
        steps
    }
}
