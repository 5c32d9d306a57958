//! Statements and control flow. A branch whose condition is known is all that is lowered of its `if` or `switch`.

use std::collections::BTreeSet;

use super::builder::Slot;
use super::memory::{Owner, Value};
use super::{Frame, Lowerer};
use crate::fault::Result;
use crate::ir::{Func, Native, Switch};
use crate::numeric::Arithmetic;
use crate::tree::{Effect, Expr, Loop, Stage, Stmt, Variable};
use crate::types::{Number, Scalar};

/// The most scopes inside each other that one chain of `else if`s becomes.
const MAX_SCOPES: usize = 64;

impl<'a> Lowerer<'a> {
    /// A block that is inside braces in C.
    pub(super) fn nested(&mut self, frame: &mut Frame<'a>, block: &'a [Stmt]) -> Result<()> {
        self.nesting += 1;
        self.block(frame, block)?;
        self.nesting -= 1;
        Ok(())
    }

    /// Its variables end with it.
    fn block(&mut self, frame: &mut Frame<'a>, block: &'a [Stmt]) -> Result<()> {
        let outer = self.b.slots.len();
        self.statements(frame, block)?;
        self.b.slots.truncate(outer);
        Ok(())
    }

    fn statements(&mut self, frame: &mut Frame<'a>, statements: &'a [Stmt]) -> Result<()> {
        for statement in statements {
            if self.b.reachable {
                self.deeper(|this| this.statement(frame, statement))?;
            }
        }
        Ok(())
    }

    fn statement(&mut self, frame: &mut Frame<'a>, statement: &'a Stmt) -> Result<()> {
        match statement {
            Stmt::Block(block) => self.block(frame, block)?,
            Stmt::Let(local, value) => frame.locals[*local] = Some(self.value(frame, value)?),
            Stmt::Var(local, first) => {
                let (value, effects) = (self.value(frame, first)?, &frame.function.uses.effects);
                // Only for a table does it matter, and the search takes time.
                let is_table = matches!(value, Value::Stored(_));
                self.b.work += if is_table { effects.len() } else { 0 };
                let is_written = !is_table || effects.contains(&Effect::Write(Variable::Local(*local)));
                let place = self.declare(&first.ty, value, is_written, Owner::of(statement))?;
                frame.locals[*local] = Some(Value::Pointer(place));
            }
            Stmt::Assign(target, value) => {
                let (place, value) = (self.place(frame, target)?, self.value(frame, value)?);
                self.span = target.span;
                self.store(&place, &value);
            }
            Stmt::Evaluate(expr) => _ = self.value(frame, expr)?,
            Stmt::If(branches, otherwise) => self.branches(frame, branches, otherwise)?,
            Stmt::Switch(selector, cases, default) => self.switch(frame, selector, cases, default)?,
            Stmt::Loop(parts) => self.repeated(frame, parts)?,
            Stmt::Break => self.b.jump(frame.on_break),
            Stmt::Continue => self.b.jump(frame.on_continue),
            Stmt::Return(value) => {
                if let (Some(value), Some(result)) = (value, frame.result.clone()) {
                    let value = self.value(frame, value)?;
                    self.store(&result, &value);
                }
                self.b.jump(frame.on_return);
            }
            Stmt::Discard(span) => {
                self.require_stage(Stage::Fragment, "`discard`", *span)?;
                self.b.native(Scalar::Tuple, Native::Discard, Vec::new(), false);
            }
        }
        Ok(())
    }

    fn branches(
        &mut self,
        frame: &mut Frame<'a>,
        branches: &'a [(Expr, Vec<Stmt>)],
        mut last: &'a [Stmt],
    ) -> Result<()> {
        let mut ends = Vec::new();
        for (condition, body) in branches {
            let reg = self.scalar(frame, condition)?;
            match self.b.known(reg) {
                Some(known) if known.bits == 0 => {}
                Some(_) => {
                    last = body;
                    break;
                }
                None => {
                    // Invocations that part at a later condition meet again, even if an earlier branch has returned.
                    if ends.is_empty() || self.b.has_leaked() && ends.len() < MAX_SCOPES {
                        ends.push(self.b.open_scope());
                    }
                    let end = ends[ends.len() - 1];
                    self.b.open_if();
                    self.nested(frame, body)?;
                    self.b.close_if(reg, condition.span, end);
                }
            }
        }
        self.nested(frame, last)?;
        ends.into_iter().rev().for_each(|end| self.b.close_scope(end));
        Ok(())
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        expr: &'a Expr,
        mut cases: &'a [(Vec<u32>, Vec<Stmt>)],
        mut last: &'a [Stmt],
    ) -> Result<()> {
        let selector = self.scalar(frame, expr)?;
        if let Some(known) = self.b.known(selector) {
            let chosen =
                std::mem::take(&mut cases).iter().find(|(values, _)| values.contains(&(known.bits as u32)));
            last = chosen.map_or(last, |(_, body)| body);
        }
        let (end, ty) = (self.b.open_scope(), self.b.ty(selector));
        let outer = std::mem::replace(&mut frame.on_break, end);
        if !cases.is_empty() {
            let cases = cases.iter().map(|(values, _)| values.clone()).collect();
            self.b.program.labels[end].switch = Some(Switch { selector, cases });
        }
        for (values, body) in cases {
            let values = Vec::from_iter(
                values.iter().map(|&value| self.b.constant(Number { ty, bits: value.into() })),
            );
            let tests = self.b.each(Func::Eq, &[&[selector], &values]);
            let is_chosen = self.b.reduce(Func::Or, &tests);
            self.check_budget()?;
            self.b.open_if();
            self.nested(frame, body)?;
            self.b.close_if(is_chosen, expr.span, end);
        }
        self.nested(frame, last)?;
        frame.on_break = outer;
        self.b.close_scope(end);
        Ok(())
    }

    fn repeated(&mut self, frame: &mut Frame<'a>, parts: &'a Loop) -> Result<()> {
        let (outer, carried) = ((frame.on_break, frame.on_continue), self.assigned(frame, parts));
        let end = self.b.open_scope();
        let repeated = self.b.open_loop(carried);
        frame.on_break = end;
        self.nesting += 1;
        self.statements(frame, &parts.head)?;
        if self.b.reachable && !parts.rest.is_empty() {
            frame.on_continue = self.b.open_scope();
            self.b.program.labels[frame.on_continue].leaks = true;
            self.block(frame, &parts.rest)?;
            self.b.close_scope(frame.on_continue);
        }
        self.block(frame, &parts.continuing)?;
        self.nesting -= 1;
        self.b.close_loop(repeated);
        self.b.close_scope(end);
        (frame.on_break, frame.on_continue) = outer;
        Ok(())
    }

    /// The slots that a loop may assign, of those that there are before it.
    fn assigned(&mut self, frame: &Frame<'a>, parts: &Loop) -> Vec<Slot> {
        let own = &frame.function.uses.effects[parts.effects.clone()];
        let callees = self.entry.module.reachable(own.iter().filter_map(Effect::callee));
        let theirs = callees.iter().flat_map(|callee| &callee.uses.effects);
        let mut slots = BTreeSet::new();
        for (effect, is_own) in
            own.iter().map(|effect| (effect, true)).chain(theirs.map(|effect| (effect, false)))
        {
            self.b.work += 4;
            let variable = match *effect {
                Effect::Write(Variable::Local(local)) if is_own => frame.locals[local].as_ref(),
                Effect::Write(Variable::Global(global)) => self.globals.get(&global),
                _ => None,
            };
            // A variable's slots are added together.
            if let Some(range) =
                variable.map(|it| it.place().slots()).filter(|range| !slots.contains(&range.start))
            {
                slots.extend(range);
            }
        }
        slots.into_iter().collect()
    }
}
