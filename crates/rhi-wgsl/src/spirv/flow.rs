//! Control flow.
//!
//! A scope whose jumps are all near becomes a chain of `if` and `else`. Any other becomes a loop or a `switch`, which a branch
//! can leave. One branch leaves at most one of each, so a jump further out sets a flag, which is tested where it lands.

use std::collections::{BTreeSet, HashMap};

use spirv::{MemorySemantics, Op as Code, Scope};

use super::Emitter;
use super::writer::{Id, Writer};
use crate::ir::{Barrier, Label, Native, Op, Program, Stmt, Switch, walk};
use crate::pass::loops::Counted;
use crate::types::Scalar::{Bool, U32};

/// No chain of `else`s is started that would reach past this depth. SPIR-V allows 1,023.
const MAX_CHAINED: usize = 256;
/// A discarded fragment that keeps running may be waiting in a loop for a write of its own, or count on a `discard` to end
/// the loop. So it ends once it has skipped this many of those.
const MAX_SKIPPED: u32 = 4096;

pub(super) struct Flow {
    counted: HashMap<Label, Counted>,
    /// The loops and `switch`es around the code that is being written.
    open: Vec<Construct>,
    /// How many constructs of any kind are around it.
    depth: usize,
    /// The label after which the entry point ends.
    last: Option<Label>,
    flags: HashMap<Label, Id>,
    /// Where a derivative may be taken after a `discard`, the fragment keeps running for its neighbours. This variable
    /// then counts the `discard`s and the writes that it has skipped, and so is 0 in a live one.
    skipped: Option<Id>,
}

struct Construct {
    label: Label,
    merge: Id,
    is_loop: bool,
    /// The labels further out whose flags may be set at its end.
    escapes: BTreeSet<Label>,
}

impl Flow {
    pub(super) fn new(w: &mut Writer, program: &Program, counted: HashMap<Label, Counted>) -> Self {
        let last = if let Some(&Stmt::Scope(label, _)) = program.body.last() { Some(label) } else { None };
        let skipped = derives_after_discard(&program.body, &mut false).then(|| w.local(U32));
        Self { counted, open: Vec::new(), depth: 0, last, flags: HashMap::new(), skipped }
    }
}

/// `has_discarded` says whether a `discard` may have run.
fn derives_after_discard(body: &[Stmt], has_discarded: &mut bool) -> bool {
    body.iter().any(|stmt| {
        let seen = if let Stmt::Loop(_, inside) = stmt { inside } else { std::slice::from_ref(stmt) };
        if matches!(stmt, Stmt::Loop(..) | Stmt::Let(..)) {
            walk(seen, &mut |it| *has_discarded |= matches!(it, Stmt::Let(_, Op::Native { function: Native::Discard, .. })));
        }
        matches!(stmt, Stmt::Let(_, Op::Native { function, .. }) if *has_discarded && function.takes_derivative())
            || derives_after_discard(stmt.body(), has_discarded)
    })
}

impl Emitter<'_> {
    pub(super) fn entry_point(&mut self) {
        self.body(&self.program.body, None);
        self.end();
    }

    fn end(&mut self) {
        if self.w.block.is_some() {
            self.kill_past(0);
        }
        self.w.end_block(Code::Return, &[], &[]);
    }

    /// Control comes to the label `tail` by falling off the end of each branch.
    fn body(&mut self, mut body: &[Stmt], tail: Option<Label>) {
        while let ([stmt, rest @ ..], Some(_)) = (body, self.w.block) {
            match *stmt {
                Stmt::Let(_, Op::Load(..)) | Stmt::Store(..) => {
                    body = self.accesses(body);
                    continue;
                }
                Stmt::Let(reg, ref op) => self.define(reg, op),
                Stmt::Barrier(barrier, ..) => self.barrier(Scope::Workgroup, barrier),
                Stmt::If(condition, _, ref inside) => {
                    let (condition, [then, otherwise, merge]) =
                        (self.get(condition), [(); 3].map(|()| self.w.id()));
                    let has_else = tail.is_some_and(|tail| self.reaches(inside, tail));
                    self.w.fork(condition, [then, if has_else { otherwise } else { merge }], merge);
                    self.flow.depth += 1;
                    self.body(inside, tail);
                    if has_else {
                        self.w.branch(merge);
                        self.w.label(otherwise);
                        self.body(rest, tail);
                    }
                    self.flow.depth -= 1;
                    self.w.merge(merge);
                    if has_else {
                        return;
                    }
                }
                Stmt::Scope(label, ref inside) => self.scope(label, inside),
                Stmt::Loop(..) => unreachable!("a loop is all of a scope"),
                Stmt::Jump(edge) => {
                    let label = self.follow(edge);
                    if Some(label) != tail {
                        self.leave(label);
                    }
                }
            }
            body = rest;
        }
    }

    /// Whether a body has a near jump to the label.
    fn reaches(&self, body: &[Stmt], label: Label) -> bool {
        body.iter().rev().any(|stmt| match stmt {
            Stmt::Jump(edge) => self.program.edges[*edge].label == label,
            Stmt::If(.., inside) => self.reaches(inside, label),
            _ => false,
        })
    }

    /// Makes an edge's moves.
    fn follow(&mut self, edge: usize) -> Label {
        for &(parameter, value) in self.program.edges[edge].moves.iter().filter(|(to, from)| to != from) {
            let value = self.get(value);
            self.set(parameter, value);
        }
        self.program.edges[edge].label
    }

    fn scope(&mut self, label: Label, body: &[Stmt]) {
        let branches = body.iter().filter(|stmt| matches!(stmt, Stmt::If(..))).count();
        let is_chain = !self.structure.is_far[label] && self.flow.depth + branches <= MAX_CHAINED;
        match (body, &self.program.labels[label].switch) {
            ([Stmt::Loop(entry, inside)], _) => {
                self.construct(label, true, |this, merge| this.repeat(*entry, inside, merge))
            }
            (_, None) if is_chain => self.body(body, Some(label)),
            (_, None) if self.flow.last == Some(label) => self.body(body, None),
            (_, switch) => {
                self.construct(label, false, |this, merge| this.switch(switch.as_ref(), body, merge))
            }
        }
    }

    /// `inside` gets the label of the merge block.
    fn construct(&mut self, label: Label, is_loop: bool, inside: impl FnOnce(&mut Self, Id)) {
        let merge = self.w.id();
        self.flow.open.push(Construct { label, merge, is_loop, escapes: BTreeSet::new() });
        self.flow.depth += 1;
        inside(self, merge);
        self.flow.depth -= 1;
        let escapes = self.flow.open.pop().map(|construct| construct.escapes).unwrap_or_default();
        self.w.merge(merge);
        if let (Some(&flag), Some(_)) = (self.flow.flags.get(&label), self.w.block) {
            let lowered = self.w.int(Bool, 0);
            self.w.effect(Code::Store, &[flag, lowered]);
        }
        for further in escapes {
            let is_raised = self.w.op(Code::Load, Bool, &[self.flow.flags[&further]]);
            self.only_if(Some(is_raised), |this| this.leave(further));
        }
    }

    /// Goes to the end of a scope that is no chain.
    fn leave(&mut self, label: Label) {
        let Flow { open, flags, .. } = &mut self.flow;
        let Some(target) = open.iter().rposition(|construct| construct.label == label) else {
            return self.end();
        };
        let reached = open
            .iter()
            .rposition(|construct| construct.is_loop)
            .filter(|&at| at >= target)
            .unwrap_or(open.len() - 1);
        if reached != target {
            let operands = [*flags.entry(label).or_insert_with(|| self.w.local(Bool)), self.w.int(Bool, 1)];
            self.w.effect(Code::Store, &operands);
            open[reached].escapes.insert(label);
        }
        self.w.branch(open[reached].merge);
    }

    fn repeat(&mut self, entry: usize, body: &[Stmt], merge: Id) {
        let (label, [header, first, next]) = (self.follow(entry), [(); 3].map(|()| self.w.id()));
        let (count, zero) = (
            (!self.flow.counted.contains_key(&label)).then(|| [(); 2].map(|()| self.w.local(U32))),
            self.w.word(0),
        );
        count.into_iter().flatten().for_each(|word| self.w.effect(Code::Store, &[word, zero]));
        self.w.branch(header);
        self.w.label(header);
        self.w.effect(Code::LoopMerge, &[merge, next, 0]);
        self.w.branch(first);
        self.w.label(first);
        self.kill_past(MAX_SKIPPED);
        if let Some(words) = count {
            let is_spent = self.count_turn(words);
            self.only_if(Some(is_spent), |this| this.w.branch(merge));
        }
        self.body(body, Some(label));
        self.w.branch(next);
        self.w.label(next);
        self.w.branch(header);
    }

    /// Adds 1 to a count of two words, the low one first, that makes [any loop end](crate::pass::loops). Returns whether it
    /// is nearly at 2^64.
    fn count_turn(&mut self, [low, high]: [Id; 2]) -> Id {
        let [old_low, old_high] = [low, high].map(|word| self.w.op(Code::Load, U32, &[word]));
        let new_low = self.w.with(Code::IAdd, U32, old_low, 1);
        let has_wrapped = self.w.with(Code::IEqual, U32, new_low, 0);
        let carry = self.w.convert(Bool, U32, has_wrapped);
        let new_high = self.w.op(Code::IAdd, U32, &[old_high, carry]);
        self.w.effect(Code::Store, &[low, new_low]);
        self.w.effect(Code::Store, &[high, new_high]);
        self.w.with(Code::IEqual, U32, new_high, u32::MAX)
    }

    /// With no cases, it has only a default, which a branch can leave.
    fn switch(&mut self, switch: Option<&Switch>, body: &[Stmt], merge: Id) {
        let (selector, values) = match switch {
            Some(Switch { selector, cases }) => (self.get(*selector), &cases[..]),
            None => (self.w.word(0), &[][..]),
        };
        let branches = (1..).zip(body).filter(|(_, stmt)| matches!(stmt, Stmt::If(..))).take(values.len());
        let (ends, mut bodies): (Vec<usize>, Vec<_>) = branches.map(|(end, stmt)| (end, stmt.body())).unzip();
        bodies.push(&body[ends.last().copied().unwrap_or(0)..]);
        let labels = Vec::from_iter(bodies.iter().map(|_| self.w.id()));
        let pairs = values
            .iter()
            .zip(&labels)
            .flat_map(|(values, &label)| values.iter().flat_map(move |&value| [value, label]));
        self.w.effect(Code::SelectionMerge, &[merge, 0]);
        self.w.end_block(
            Code::Switch,
            &Vec::from_iter([selector, labels[values.len()]].into_iter().chain(pairs)),
            &labels,
        );
        for (label, body) in labels.into_iter().zip(bodies) {
            self.w.label(label);
            self.body(body, None);
            self.w.branch(merge);
        }
    }

    /// With no condition, `then` always runs.
    pub(super) fn only_if(&mut self, condition: Option<Id>, then: impl FnOnce(&mut Self)) {
        let Some(condition) = condition else { return then(self) };
        let [first, merge] = [(); 2].map(|()| self.w.id());
        self.w.fork(condition, [first, merge], merge);
        then(self);
        self.w.merge(merge);
    }

    pub(super) fn barrier(&mut self, among: Scope, barrier: Barrier) {
        let memory = match barrier {
            Barrier::Workgroup => MemorySemantics::WORKGROUP_MEMORY,
            Barrier::Storage => MemorySemantics::UNIFORM_MEMORY,
            Barrier::Texture => MemorySemantics::IMAGE_MEMORY,
        };
        let operands = [among as u32, among as u32, (memory | MemorySemantics::ACQUIRE_RELEASE).bits()]
            .map(|it| self.w.word(it));
        self.w.effect(Code::ControlBarrier, &operands);
    }

    pub(super) fn discard(&mut self) {
        let Some(variable) = self.flow.skipped else { return self.w.end_block(Code::Kill, &[], &[]) };
        let skipped = self.w.op(Code::Load, U32, &[variable]);
        let more = self.w.with(Code::IAdd, U32, skipped, 1);
        self.w.effect(Code::Store, &[variable, more]);
    }

    /// Whether a write that others can see is to be made. `None` if it always is.
    pub(super) fn may_write(&mut self) -> Option<Id> {
        let variable = self.flow.skipped?;
        let skipped = self.w.op(Code::Load, U32, &[variable]);
        let (is_live, more) =
            (self.w.with(Code::IEqual, U32, skipped, 0), self.w.with(Code::IAdd, U32, skipped, 1));
        let new = self.w.select(U32, is_live, skipped, more);
        self.w.effect(Code::Store, &[variable, new]);
        Some(is_live)
    }

    fn kill_past(&mut self, most: u32) {
        if let Some(variable) = self.flow.skipped {
            let skipped = self.w.op(Code::Load, U32, &[variable]);
            let is_past = self.w.with(Code::UGreaterThan, U32, skipped, most);
            self.only_if(Some(is_past), |this| this.w.end_block(Code::Kill, &[], &[]));
        }
    }
}
