//! A region's control flow, for one gang.
//!
//! `mask` has the active lanes, and no statement runs with none. A branch on a scalar is a plain one. At a branch on a
//! vector the gang takes both sides in turn, and lanes that jump to a label wait there until the gang comes to it.

use std::collections::HashMap;

use super::plan::Item;
use super::shapes::Shapes;
use crate::c::printer::{Printer, line};
use crate::ir::{Edge, Label, Native, Op, Reg, Stmt, walk};
use crate::pass::loops::Counted;

/// The most statements that a loop is unrolled to, so that an array which it indexes can live in registers.
const MAX_UNROLLED: u32 = 2048;

pub(super) struct Gang<'g, 'p> {
    pub(super) p: &'g mut Printer<'p>,
    pub(super) shapes: &'g Shapes,
    /// Every lane is sure to be active.
    pub(super) is_full: bool,
    loops: &'g HashMap<Label, Counted>,
    /// The [scalar tests](Self::scalar_tests) of the conditions that have them.
    tests: HashMap<Reg, [String; 2]>,
    open: Vec<Open>,
    /// The last label of a branch on a vector. They are numbered after the program's own.
    last_label: Label,
}

/// A scope, or the first side of a branch on a vector.
struct Open {
    label: Label,
    /// Lanes may be waiting at its end.
    waits: bool,
    /// Every lane is sure to be active at its end.
    ends_full: bool,
}

impl Gang<'_, '_> {
    pub(super) fn write(
        p: &mut Printer<'_>,
        shapes: &Shapes,
        loops: &HashMap<Label, Counted>,
        region: &[Item<'_>],
    ) {
        let (invocations, last_label) = (p.program.invocations(), p.program.labels.len());
        let is_full = invocations.is_multiple_of(shapes.width);
        match (shapes.width, is_full) {
            (1, _) => {}
            (_, true) => p.line("vu32 mask = splat_u32(~0u);"),
            (_, false) => {
                line!(p, "vu32 mask = v_lt_u32(splat_u32(index) + LANE_NUMBERS, splat_u32({invocations}));")
            }
        }
        let mut gang =
            Gang { p, shapes, is_full, loops, tests: HashMap::new(), open: Vec::new(), last_label };
        for item in region.iter().rev() {
            if let Item::Label(label) = *item {
                gang.open_scope(label);
            }
        }
        for item in region {
            match *item {
                Item::Stmt(stmt) => gang.stmt(stmt, None),
                Item::Move(to, from) => gang.assign(to, from, None),
                Item::Label(_) => gang.close_scope(),
            }
        }
    }

    fn body(&mut self, body: &[Stmt]) {
        (0..body.len()).for_each(|at| self.stmt(&body[at], body.get(at + 1)));
    }

    fn stmt(&mut self, stmt: &Stmt, next: Option<&Stmt>) {
        let program = self.p.program;
        match *stmt {
            Stmt::Let(..) | Stmt::Store(..) if stmt.address().is_some() => self.access(stmt),
            Stmt::Let(reg, Op::Native { function: Native::Subgroup(function), ref operands, .. }) => {
                self.subgroup(reg, function, operands)
            }
            Stmt::Let(reg, ref op) if self.shapes.is_vector(reg) => {
                self.compute(reg, op);
                if let Some(tests) = self.scalar_tests(op) {
                    self.tests.insert(reg, tests);
                }
            }
            Stmt::Let(..) | Stmt::Store(..) => self.p.stmt(stmt, None),
            Stmt::Barrier(..) => unreachable!("a barrier ends a region"),
            Stmt::If(condition, _, ref body) if self.shapes.is_vector(condition) => {
                self.branch(condition, body, next)
            }
            Stmt::If(condition, _, ref body) => {
                let was_full = self.is_full;
                line!(self.p, "if ({}) {{", self.p.reg(condition));
                self.body(body);
                self.p.line("}");
                self.is_full = was_full;
            }
            Stmt::Scope(label, ref body) => {
                self.open_scope(label);
                self.body(body);
                self.close_scope();
            }
            Stmt::Loop(entry, ref body) => {
                let Edge { label, ref moves } = program.edges[entry];
                moves.iter().for_each(|&(to, from)| self.assign(to, from, None));
                // Labels are numbered as they are opened, so a lower one is outside the loop.
                walk(body, &mut |stmt| {
                    if let Stmt::Jump(edge) = *stmt {
                        let target = program.edges[edge].label;
                        self.is_full &= target >= label || !self.shapes.divergent[target];
                    }
                });
                match self.unrolled(stmt) {
                    (Some(turns), _) => {
                        line!(self.p, "UNROLLED({0}) for (u32 turn = 0; turn < {0}; turn++) {{", turns + 1)
                    }
                    _ => self.p.line("for (;;) {"),
                }
                self.open.push(Open { label, waits: false, ends_full: false });
                self.body(body);
                self.open.pop();
                self.p.label(label);
                self.p.line("}");
            }
            Stmt::Jump(edge) if self.shapes.divergent[program.edges[edge].label] => {
                self.park(edge, "mask");
                self.resume_others(false);
            }
            Stmt::Jump(edge) => {
                let Edge { label, ref moves } = program.edges[edge];
                moves.iter().for_each(|&(to, from)| self.assign(to, from, None));
                let target = self.open.iter_mut().rfind(|open| open.label == label);
                target.expect("a jump stays in its region").ends_full &= self.is_full;
                self.p.goto(label);
            }
        }
    }

    fn branch(&mut self, condition: Reg, body: &[Stmt], next: Option<&Stmt>) {
        self.last_label += 1;
        let (label, parks) = (self.last_label, self.only_parks(body.first()));
        self.is_full = false;
        match self.tests.get(&condition).cloned() {
            Some([some, all]) => {
                if let Some(edge) = parks {
                    line!(self.p, "if ({all}) {{");
                    self.park(edge, "mask");
                    self.resume_others(false);
                    self.p.line("}");
                }
                line!(self.p, "if ({some}) {{");
            }
            None => self.p.line("{"),
        }
        line!(self.p, "const vu32 taken{label} = mask & r{condition}, others{label} = mask & ~r{condition};");
        if let Some(edge) = parks {
            self.park(edge, &format!("taken{label}"));
        } else {
            line!(self.p, "if (any(taken{label})) {{");
            line!(self.p, "mask = taken{label};");
            self.open.push(Open { label, waits: true, ends_full: false });
            self.body(body);
            self.open.pop();
            self.p.line("}");
            self.p.label(label);
        }
        line!(self.p, "mask = others{label};");
        if self.only_parks(next).is_none() {
            self.resume_others(true);
        }
        self.p.line("}");
    }

    /// The edge of a jump that changes nothing if no lane takes it. It needs no test, which would often be mispredicted.
    fn only_parks(&self, stmt: Option<&Stmt>) -> Option<usize> {
        let Some(&Stmt::Jump(edge)) = stmt else { return None };
        let Edge { label, moves } = &self.p.program.edges[edge];
        (self.shapes.divergent[*label] && moves.iter().all(|&(to, _)| self.shapes.is_vector(to)))
            .then_some(edge)
    }

    /// Has the lanes of `mask` wait at the end of an edge.
    fn park(&mut self, edge: usize, mask: &str) {
        let Edge { label, moves } = &self.p.program.edges[edge];
        moves.iter().for_each(|&(to, from)| self.assign(to, from, Some(mask)));
        line!(self.p, "waiting{label} |= {mask};");
    }

    /// Goes to the nearest place where lanes may be waiting: at once, or else `if_idle`. With none, no lane has left.
    fn resume_others(&mut self, if_idle: bool) {
        if let Some(&Open { label, .. }) = self.open.iter().rfind(|open| open.waits) {
            if if_idle {
                self.p.line("if (!any(mask))");
            }
            self.p.goto(label);
        }
    }

    fn open_scope(&mut self, label: Label) {
        let waits = self.shapes.divergent[label];
        if waits {
            line!(self.p, "vu32 waiting{label} = {{0}}, entered{label} = mask;");
        }
        let ends_full = !waits || self.is_full && !self.p.program.labels[label].leaks;
        self.open.push(Open { label, waits, ends_full });
    }

    fn close_scope(&mut self) {
        let Open { label, waits, ends_full } = self.open.pop().expect("each scope is closed once");
        self.p.label(label);
        self.is_full = ends_full;
        match (waits, self.p.program.labels[label].leaks) {
            (false, _) => {}
            (true, false) => line!(self.p, "mask = entered{label};"),
            (true, true) => {
                line!(self.p, "mask = waiting{label};");
                self.resume_others(true);
            }
        }
    }

    /// The turns of a loop that is to be unrolled, because it is short and uses a private array. With that comes the
    /// number of statements that any statement is then, and whether one uses such an array.
    fn unrolled(&self, stmt: &Stmt) -> (Option<u32>, (u32, bool)) {
        let program = self.p.program;
        let own = (
            1,
            stmt.address().is_some_and(|address| program.is_private(address) && !address.indices.is_empty()),
        );
        let inside = stmt.body().iter().map(|stmt| self.unrolled(stmt).1);
        let (size, indexes) = inside.fold(own, |all, one| (all.0 + one.0, all.1 || one.1));
        let turns = match *stmt {
            Stmt::Loop(entry, _) if indexes => {
                self.loops.get(&program.edges[entry].label).and_then(|it| it.turns)
            }
            _ => None,
        };
        let turns = turns.filter(|turns| turns.saturating_mul(size) <= MAX_UNROLLED);
        (turns, (size * turns.unwrap_or(1), indexes))
    }
}
