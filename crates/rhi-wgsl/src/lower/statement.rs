//! Statements and control flow.

use std::collections::BTreeSet;

use naga::{AtomicFunction, Barrier, Block, Expression, Handle, Span, Statement, SwitchCase, SwitchValue};

use super::builder::Slot;
use super::memory::{Place, Value};
use super::shape::Shape;
use super::{Frame, Lowerer, Owner};
use crate::fault::Result;
use crate::ir::{Atomic, Func, Load, Op, Reg, Stmt, Type};

impl<'a> Lowerer<'a> {
    /// A block that is inside braces in C.
    pub(super) fn nested(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Result<()> {
        self.nesting += 1;
        self.block(frame, block)?;
        self.nesting -= 1;
        Ok(())
    }

    fn block(&mut self, frame: &mut Frame<'a>, block: &'a Block) -> Result<()> {
        for (statement, &span) in block.span_iter() {
            if !self.b.reachable {
                break;
            }
            self.span = if span.is_defined() { span } else { self.span };
            self.b.work += 1;
            self.check_budget()?;
            self.statement(frame, statement)?;
        }
        Ok(())
    }

    fn statement(&mut self, frame: &mut Frame<'a>, statement: &'a Statement) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => range.clone().try_for_each(|handle| self.emit(frame, handle))?,
            Statement::Block(ref block) => self.block(frame, block)?,
            Statement::If { condition, ref accept, ref reject } => {
                let (span, condition) = (frame.span(condition), self.scalar(frame, condition)?);
                let end = self.b.open_scope();
                self.b.open_if();
                self.nested(frame, accept)?;
                self.b.close_if(condition, span, end);
                self.block(frame, reject)?;
                self.b.close_scope(end);
            }
            Statement::Switch { selector, ref cases } => self.switch(frame, selector, cases)?,
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.r#loop(frame, body, continuing, break_if)?
            }
            Statement::Break => self.b.jump(frame.on_break),
            Statement::Continue => {
                frame.continued = true;
                self.b.jump(frame.on_continue);
            }
            Statement::Return { value } => {
                if let (Some(value), Some(result)) = (value, frame.result.clone()) {
                    let value = self.value(frame, value)?;
                    self.store(&result, &value);
                }
                self.b.jump(frame.on_return);
            }
            Statement::ControlBarrier(Barrier::SUB_GROUP) => self.use_subgroups(),
            Statement::ControlBarrier(_) => self.b.push(Stmt::Barrier(self.span, Vec::new())),
            Statement::Store { pointer, value } => {
                let (place, value) = (self.place(frame, pointer)?, self.value(frame, value)?);
                self.store(&place, &value);
            }
            Statement::Atomic { pointer, fun, value, result } => {
                self.atomic(frame, pointer, fun, value, result)?
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let (place, span) = (self.place(frame, pointer)?, self.span);
                self.check_size(place.shape)?;
                self.b.push(Stmt::Barrier(span, place.indices()));
                let value = self.load(&place, Load::Uniform, Owner::Value(frame.handle, result))?;
                self.b.push(Stmt::Barrier(span, Vec::new()));
                frame.set(result, value);
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments =
                    arguments.iter().map(|&argument| self.value(frame, argument)).collect::<Result<_>>()?;
                let Some(result) = result else { return self.inline(Some(function), arguments, None) };
                let variable =
                    self.variable(self.shape(frame, result)?, Owner::Value(frame.handle, result))?;
                self.inline(Some(function), arguments, Some(variable.clone()))?;
                if self.b.reachable {
                    frame.set(result, self.retire(variable));
                }
            }
            Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. }
            | Statement::SubgroupBallotFindBit { result, .. } => {
                self.use_subgroups();
                let value = self.opaque(self.shape(frame, result)?, Vec::new(), true);
                frame.set(result, value);
            }
            Statement::ImageStore { coordinate, array_index, .. } => {
                self.image_operands(frame, [coordinate].into_iter().chain(array_index))?;
            }
            // naga writes it as a jump, which SPIR-V does not allow there.
            Statement::Kill if frame.continuing > 0 => {
                return Err(
                    self.unsupported("`discard` in a `continuing` block; call a function that has it")
                );
            }
            Statement::Kill => _ = self.first_discard.get_or_insert(self.b.operations),
            _ => return Err(self.unsupported("this statement")),
        }
        Ok(())
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'a>,
        selector: Handle<Expression>,
        cases: &'a [SwitchCase],
    ) -> Result<()> {
        let (span, selector) = (frame.span(selector), self.scalar(frame, selector)?);
        let end = self.b.open_scope();
        let outer = std::mem::replace(&mut frame.on_break, end);
        let mut default = None;
        // Only a case with several selectors falls through, from empty bodies to its own.
        for clause in cases.split_inclusive(|case| !case.fall_through) {
            let body = &clause[clause.len() - 1].body;
            let values = clause.iter().map(|case| match case.value {
                SwitchValue::I32(value) => Some(value.cast_unsigned()),
                SwitchValue::U32(value) => Some(value),
                SwitchValue::Default => None,
            });
            let Some(values) = values.collect::<Option<Vec<_>>>() else {
                default = Some(body);
                continue;
            };
            let mut chosen = None;
            for value in values {
                let value = self.b.constant(self.b.ty(selector), value.into());
                let equal = self.b.call_as(Type::Bool, Func::Eq, &[selector, value]);
                chosen = Some(chosen.map_or(equal, |chosen| self.b.call(Func::Or, &[chosen, equal])));
            }
            self.check_budget()?;
            self.b.open_if();
            self.nested(frame, body)?;
            self.b.close_if(chosen.expect("a clause has a selector"), span, end);
        }
        default.into_iter().try_for_each(|body| self.nested(frame, body))?;
        frame.on_break = outer;
        self.b.close_scope(end);
        Ok(())
    }

    fn r#loop(
        &mut self,
        frame: &mut Frame<'a>,
        body: &'a Block,
        continuing: &'a Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<()> {
        let mut carried = BTreeSet::new();
        self.find_assigned(frame, body, &mut carried);
        self.find_assigned(frame, continuing, &mut carried);
        let outer = (frame.on_break, frame.on_continue, frame.continued, std::mem::take(&mut frame.skipped));

        let (start, end) = (self.b.operations, self.b.open_scope());
        let repeated = self.b.open_loop(carried.into_iter().collect(), self.span);
        let next = self.b.open_scope();
        self.b.program.labels[next].leaks = true;
        (frame.on_break, frame.on_continue, frame.continued) = (end, next, false);
        self.nested(frame, body)?;
        self.b.close_scope(next);

        for skipped in frame.skipped.drain(..) {
            frame.values.insert(skipped, None);
        }
        frame.continued = false;
        frame.continuing += 1;
        self.nested(frame, continuing)?;
        frame.continuing -= 1;
        if let Some(condition) = break_if.filter(|_| self.b.reachable) {
            let (span, condition) = (frame.span(condition), self.scalar(frame, condition)?);
            self.b.jump_if(condition, span, end);
        }
        self.b.close_loop(repeated);
        self.first_discard = self.first_discard.map(|discard| discard.min(start));
        self.b.close_scope(end);
        (frame.on_break, frame.on_continue, frame.continued, frame.skipped) = outer;
        Ok(())
    }

    /// Adds the slots that a block may assign.
    fn find_assigned(&mut self, frame: &Frame<'a>, block: &Block, slots: &mut BTreeSet<Slot>) {
        for statement in block {
            let mut assigned = Vec::new();
            match statement {
                Statement::Block(block) => self.find_assigned(frame, block, slots),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    self.find_assigned(frame, first, slots);
                    self.find_assigned(frame, second, slots);
                }
                Statement::Switch { cases, .. } => {
                    cases.iter().for_each(|case| self.find_assigned(frame, &case.body, slots))
                }
                Statement::Store { pointer, .. } => assigned.push(self.slots_behind(frame, *pointer)),
                Statement::Call { function, arguments, .. } => {
                    assigned.extend(arguments.iter().map(|&argument| self.slots_behind(frame, argument)));
                    let uses = &self.shader.info[*function];
                    let written = self
                        .globals
                        .iter()
                        .filter(|&(&global, _)| uses[global].contains(naga::valid::GlobalUse::WRITE));
                    assigned.extend(written.map(|(_, place)| place.slots()));
                    self.b.work += self.globals.len();
                }
                _ => {}
            }
            self.b.work += 1;
            for range in assigned {
                // A variable's slots are added together.
                if !slots.contains(&range.start) {
                    slots.extend(range);
                }
            }
        }
    }

    /// The slots of the variable that an expression points into, if it is a pointer.
    fn slots_behind(&mut self, frame: &Frame<'a>, mut pointer: Handle<Expression>) -> std::ops::Range<Slot> {
        loop {
            self.b.work += 1;
            return match frame.function.expressions[pointer] {
                Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                    pointer = base;
                    continue;
                }
                Expression::LocalVariable(local) => frame.locals[local.index()].slots(),
                Expression::GlobalVariable(global) => self.globals.get(&global).map_or(0..0, Place::slots),
                Expression::FunctionArgument(index) => match &frame.arguments[index as usize] {
                    Value::Pointer(place) => place.slots(),
                    _ => 0..0,
                },
                _ => 0..0,
            };
        }
    }

    fn atomic(
        &mut self,
        frame: &mut Frame<'a>,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
        result: Option<Handle<Expression>>,
    ) -> Result<()> {
        let (place, value) = (self.place(frame, pointer)?, self.scalar(frame, value)?);
        let (ty, mut operands) = (self.b.ty(value), vec![value]);
        let atomic = match function {
            AtomicFunction::Add => Atomic::Add,
            AtomicFunction::Subtract => Atomic::Sub,
            AtomicFunction::And => Atomic::And,
            AtomicFunction::ExclusiveOr => Atomic::Xor,
            AtomicFunction::InclusiveOr => Atomic::Or,
            AtomicFunction::Min => Atomic::Min,
            AtomicFunction::Max => Atomic::Max,
            AtomicFunction::Exchange { compare: None } => Atomic::Exchange,
            AtomicFunction::Exchange { compare: Some(expected) } => {
                operands.insert(0, self.scalar(frame, expected)?);
                Atomic::CompareExchange
            }
        };
        let address = self.address(&place, ty).filter(|_| matches!(place.shape, Shape::Atomic(_)));
        let (address, expected) = (address.ok_or_else(|| self.unsupported("this atomic"))?, operands[0]);
        let mut regs: Vec<Reg> = vec![self.b.define(ty, Op::Atomic(atomic, address, operands))];
        if let Some(result) = result {
            let shape = self.shape(frame, result)?;
            if let Shape::Struct { .. } = shape {
                regs.push(self.b.call_as(Type::Bool, Func::Eq, &[regs[0], expected]));
            }
            frame.set(result, Value::from_scalars(shape, &regs));
        }
        Ok(())
    }
}

impl<'a> Frame<'a> {
    pub(super) fn span(&self, expression: Handle<Expression>) -> Span {
        self.function.expressions.get_span(expression)
    }

    pub(super) fn set(&mut self, expression: Handle<Expression>, value: Value<'a>) {
        self.values.insert(expression, Some(value));
        if self.continued {
            self.skipped.push(expression);
        }
    }
}
