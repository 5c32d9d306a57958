//! Statements, and WGSL's behaviour analysis of how each can end.

use std::collections::HashSet;
use std::mem;
use std::rc::Rc;

use super::Checker;
use super::attributes::Attributes;
use super::expression::constant;
use super::scope::{Item, Jumps};
use crate::constant::Constant;
use crate::fault::{Result, Span, fault, require};
use crate::ir::Subgroup;
use crate::syntax::ast::{self, Name, StmtKind};
use crate::tree::{Expr, Intrinsic, Kind, Loop, Stmt};
use crate::types::{AddressSpace, Pointer, Scalar, Type};

/// The ways in which a statement can end, other than by returning.
#[derive(Clone, Copy, Default)]
pub(super) struct Ends {
    pub(super) goes_on: bool,
    breaks: bool,
    continues: bool,
}

impl Ends {
    const PLAINLY: Self = Self { goes_on: true, breaks: false, continues: false };

    fn or(self, other: Self) -> Self {
        Self {
            goes_on: self.goes_on || other.goes_on,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
        }
    }

    fn then(self, next: Self) -> Self {
        if self.goes_on { Self { goes_on: false, ..self }.or(next) } else { self }
    }
}

impl<'a> Checker<'a> {
    /// Checks a block in the scope that is open.
    pub(super) fn statements(&mut self, block: &'a ast::Block<'a>) -> Result<(Vec<Stmt>, Ends)> {
        self.filtered(block, |this| {
            let (mut all, mut ends) = (Vec::new(), Ends::PLAINLY);
            for statement in &block.statements {
                ends = ends.then(this.statement(statement, &mut all)?);
            }
            Ok((all, ends))
        })
    }

    /// Runs `check` with the block's attributes in force.
    fn filtered<T>(
        &mut self,
        block: &'a ast::Block<'a>,
        check: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (outside, mut attributes) = (self.body.checks_derivatives, Attributes::new(&block.attributes));
        self.body.checks_derivatives = attributes.diagnostics(outside)?;
        attributes.finish()?;
        let checked = check(self);
        self.body.checks_derivatives = outside;
        checked
    }

    /// Runs `check` in a new scope, where these jumps may stand.
    fn scoped<T>(&mut self, jumps: Jumps, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (scope, outside) = (self.body.open_scope(), mem::replace(&mut self.body.jumps, jumps));
        let checked = check(self);
        self.body.close_scope(scope);
        self.body.jumps = outside;
        checked
    }

    fn block(&mut self, block: &'a ast::Block<'a>) -> Result<(Vec<Stmt>, Ends)> {
        self.scoped(self.body.jumps, |this| this.statements(block))
    }

    /// Adds what the statement becomes to `all`.
    fn statement(&mut self, statement: &'a ast::Stmt<'a>, all: &mut Vec<Stmt>) -> Result<Ends> {
        let (span, jumps, mut ends) = (statement.span, self.body.jumps, Ends::PLAINLY);
        let checked = self.deeper(span, |this| {
            let mut ending = |(statement, how): (Stmt, Ends)| {
                ends = how;
                statement
            };
            Ok(Some(match &statement.kind {
                StmtKind::Block(block) => {
                    ending(this.block(block).map(|(body, ends)| (Stmt::Block(body), ends))?)
                }
                StmtKind::Declare(name, value) => return this.local(*name, value),
                StmtKind::Assert(condition) => return this.assertion(condition).map(|()| None),
                StmtKind::Assign(target, operator, value) => {
                    let (target, value) = (this.expression(target)?, this.value(value)?);
                    this.assignment(target, *operator, value)?
                }
                StmtKind::Step(target, operator) => this.step(target, *operator)?,
                StmtKind::Ignore(value) => match this.value(value)? {
                    Expr { kind: Kind::Constant(_), .. } => return Ok(None),
                    value => Stmt::Evaluate(value),
                },
                StmtKind::Call(call) => this.call_statement(call)?,
                StmtKind::If(branches, otherwise) => ending(this.branches(branches, otherwise)?),
                StmtKind::Switch(selector, clauses) => ending(this.switch(selector, clauses, span)?),
                StmtKind::Loop(parts) => ending(this.repeated(parts)?),
                StmtKind::Break => {
                    require!(
                        jumps.may_break,
                        Kernel,
                        span,
                        "`break` must stand in a loop or a `switch`, and not in `continuing`"
                    );
                    ending((Stmt::Break, Ends { breaks: true, ..Ends::default() }))
                }
                StmtKind::Continue => {
                    require!(
                        jumps.may_continue,
                        Kernel,
                        span,
                        "`continue` must stand in a loop, and not in `continuing`"
                    );
                    ending((Stmt::Continue, Ends { continues: true, ..Ends::default() }))
                }
                StmtKind::Return(value) => ending((this.result(value.as_ref(), span)?, Ends::default())),
                StmtKind::Discard => Stmt::Discard(span),
            }))
        })?;
        all.extend(checked);
        Ok(ends)
    }

    /// A `const` leaves no statement.
    fn local(&mut self, name: Name<'a>, value: &'a ast::Value<'a>) -> Result<Option<Stmt>> {
        if value.keyword == "const" {
            let item = self.constant(name, value)?;
            return self.body.declare(name, item).map(|()| None);
        }
        let (ty, first) = self.initial(name, value)?;
        let first = first.unwrap_or_else(|| constant(Constant::Zeros, ty.clone(), name.span));
        if value.keyword == "let" {
            let index = self.body.add_local(Some(&first));
            return self.body.declare(name, Item::Local(index, ty)).map(|()| Some(Stmt::Let(index, first)));
        }
        let is_local =
            value.template.len() < 2 && value.template.iter().all(|space| space.word() == Some("function"));
        require!(
            is_local,
            Kernel,
            name.span,
            "a variable of another address space must be declared outside functions"
        );
        require!(ty.is_constructible(), Kernel, name.span, "a function's variable cannot hold {ty}");
        let (index, pointer) =
            (self.body.add_local(None), Pointer { space: AddressSpace::Function, is_writable: true, to: ty });
        self.body.declare(name, Item::Local(index, Type::Reference(Rc::new(pointer))))?;
        Ok(Some(Stmt::Var(index, first)))
    }

    fn call_statement(&mut self, call: &'a ast::Expr<'a>) -> Result<Stmt> {
        let call = self.expression(call)?;
        let must_use = match call.kind {
            Kind::Call(index, _) => self.module.functions[index].must_use,
            Kind::Intrinsic(Intrinsic::Atomic(_) | Intrinsic::Subgroup(Subgroup::Barrier), _) => false,
            _ => call.ty != Type::Void,
        };
        require!(
            !must_use,
            Kernel,
            call.span,
            "the result of this call must be used; to drop it, write `_ =` before it"
        );
        Ok(Stmt::Evaluate(call))
    }

    fn result(&mut self, value: Option<&'a ast::Expr<'a>>, span: Span) -> Result<Stmt> {
        let ty = self.body.result.clone();
        require!(self.body.jumps.may_return, Kernel, span, "`return` cannot stand in `continuing`");
        require!(value.is_some() == (ty != Type::Void), Kernel, span, "this function returns {ty}");
        Ok(Stmt::Return(
            value.map(|value| self.value(value).and_then(|value| self.convert(value, &ty))).transpose()?,
        ))
    }

    fn branches(
        &mut self,
        branches: &'a [(ast::Expr<'a>, ast::Block<'a>)],
        otherwise: &'a ast::Block<'a>,
    ) -> Result<(Stmt, Ends)> {
        let (mut all, mut ends) = (Vec::new(), Ends::default());
        for (condition, block) in branches {
            let (condition, (body, how)) = (self.condition(condition)?, self.block(block)?);
            all.push((condition, body));
            ends = ends.or(how);
        }
        self.block(otherwise).map(|(body, how)| (Stmt::If(all, body), ends.or(how)))
    }

    fn switch(
        &mut self,
        selector: &'a ast::Expr<'a>,
        clauses: &'a [ast::Clause<'a>],
        span: Span,
    ) -> Result<(Stmt, Ends)> {
        let (selector, mut ends) = (self.value(selector)?, Ends::default());
        let mut checked = Vec::new();
        for (selectors, block) in clauses {
            let values =
                selectors.iter().flatten().map(|value| self.value(value)).collect::<Result<Vec<_>>>()?;
            let (body, how) =
                self.scoped(Jumps { may_break: true, ..self.body.jumps }, |this| this.statements(block))?;
            checked.push((selectors.len() - values.len(), values, body));
            ends = ends.or(how);
        }
        let defaults: usize = checked.iter().map(|clause| clause.0).sum();
        require!(defaults == 1, Kernel, span, "a `switch` needs one `default`, and this has {defaults}");

        let is_unsigned = (checked.iter().flat_map(|clause| &clause.1).chain([&selector]))
            .any(|value| value.ty == Type::Scalar(Scalar::U32));
        let ty = Type::Scalar(if is_unsigned { Scalar::U32 } else { Scalar::I32 });
        let (selector, mut seen, mut cases, mut default) =
            (self.convert(selector, &ty)?, HashSet::new(), Vec::new(), Vec::new());
        for (defaults, values, body) in checked {
            let mut numbers = Vec::new();
            for value in self.convert_each(values, std::iter::repeat(ty.clone()))? {
                let number = value
                    .constant()
                    .ok_or_else(|| fault!(Kernel, value.span, "a case must be a constant"))?
                    .int();
                require!(seen.insert(number), Kernel, value.span, "the case {number} stands twice");
                numbers.push(number as u32);
            }
            if defaults > 0 { default = body } else { cases.push((numbers, body)) }
        }
        Ok((
            Stmt::Switch(selector, cases, default),
            Ends { goes_on: ends.goes_on || ends.breaks, breaks: false, ..ends },
        ))
    }

    fn repeated(&mut self, parts: &'a ast::Loop<'a>) -> Result<(Stmt, Ends)> {
        let first_effect = self.body.uses.effects.len();
        let (mut head, mut rest, mut ends) = (Vec::new(), Vec::new(), Ends::PLAINLY);
        if let Some(condition) = &parts.condition {
            head.push(Stmt::If(vec![(self.condition(condition)?, Vec::new())], vec![Stmt::Break]));
            ends.breaks = true;
        }
        let jumps = Jumps { may_break: true, may_continue: true, ..self.body.jumps };
        let check = |this: &mut Self| {
            let mut certain = this.body.place();
            for statement in &parts.body.statements {
                ends = ends.then(this.statement(statement, &mut rest)?);
                if !ends.continues {
                    head.append(&mut rest);
                    certain = this.body.place();
                }
            }
            this.body.bypassed.push(certain..this.body.place());
            let continuing = this.scoped(Jumps::default(), |this| this.continuing(parts));
            this.body.bypassed.pop();
            continuing
        };
        let continuing = self.scoped(jumps, |this| this.filtered(&parts.body, check))?;
        let goes_on = ends.breaks || parts.break_if.is_some() && (ends.goes_on || ends.continues);
        let effects = first_effect..self.body.uses.effects.len();
        Ok((
            Stmt::Loop(Box::new(Loop { head, rest, continuing, effects })),
            Ends { goes_on, ..Ends::default() },
        ))
    }

    fn continuing(&mut self, parts: &'a ast::Loop<'a>) -> Result<Vec<Stmt>> {
        let (mut all, _) = self.statements(&parts.continuing)?;
        if let Some(condition) = &parts.break_if {
            let condition = self.filtered(&parts.continuing, |this| this.condition(condition))?;
            all.push(Stmt::If(vec![(condition, vec![Stmt::Break])], Vec::new()));
        }
        Ok(all)
    }
}
