//! Expressions.

use super::checked::Bound;
use super::memory::{Owner, Place, Value};
use super::{Frame, Lowerer};
use crate::constant::{check_index, check_operand};
use crate::fault::{Fault, Result};
use crate::ir::{Func, Load, Reg};
use crate::numeric::{Arithmetic, Operation};
use crate::tree::{Expr, Kind, Phase};
use crate::types::{Scalar, Type};

impl<'a> Lowerer<'a> {
    pub(super) fn value(&mut self, frame: &mut Frame<'a>, expr: &'a Expr) -> Result<Value> {
        self.span = expr.span;
        self.support.check_type(&expr.ty, expr.span)?;
        // An override expression is evaluated again in each inlined call.
        if expr.phase == Phase::Override {
            self.b.work += (expr.span.end - expr.span.start) as usize;
        }
        self.deeper(|this| match &expr.kind {
            _ if expr.phase < Phase::Runtime => {
                this.entry.evaluate(expr).and_then(|value| this.constant(&value, &expr.ty))
            }
            Kind::Constant(_) | Kind::Override(_) => unreachable!("these are known before the kernel runs"),
            Kind::Global(index) => Ok(this.globals[index].clone()),
            Kind::Local(index) => {
                Ok(frame.locals[*index].clone().expect("a local is declared before it is used"))
            }
            Kind::Load(reference) => {
                let place = this.place(frame, reference)?;
                this.span = expr.span;
                this.load(&place, Load::Plain, Owner::of(expr))
            }
            Kind::Part(base, index) => Ok(match this.value(frame, base)? {
                Value::Pointer(place) => Value::Pointer(place.part(*index)),
                Value::Parts(parts) => parts[*index as usize].clone(),
                _ => unreachable!("only an array has another form"),
            }),
            Kind::Index(operands) => this.indexed(frame, operands, expr),
            Kind::Swizzle(base, pattern) => {
                let regs = this.value(frame, base)?.scalars();
                Ok(Value::from_scalars(&expr.ty, pattern.iter().map(|&component| regs[component as usize])))
            }
            Kind::Compose(parts) => Ok(Value::Parts(this.values(frame, parts)?.into())),
            Kind::Numeric(operation, operands) => this.numeric(frame, *operation, operands, &expr.ty),
            Kind::ShortCircuit(decides, operands) => {
                this.short_circuit(frame, *decides, operands).map(Value::Scalar)
            }
            Kind::Call(function, arguments) => {
                let arguments = this.values(frame, arguments)?;
                this.inline(&this.entry.module.functions[*function], arguments, Owner::of(expr))
            }
            Kind::Intrinsic(intrinsic, arguments) => {
                let arguments = this.values(frame, arguments)?;
                this.intrinsic(*intrinsic, &arguments, expr)
            }
            Kind::Texture(call, arguments) => this.texture(frame, *call, arguments, expr),
        })
    }

    fn values(&mut self, frame: &mut Frame<'a>, exprs: &'a [Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.value(frame, expr)).collect()
    }

    pub(super) fn scalar(&mut self, frame: &mut Frame<'a>, expr: &'a Expr) -> Result<Reg> {
        Ok(self.value(frame, expr)?.scalars()[0])
    }

    pub(super) fn place(&mut self, frame: &mut Frame<'a>, expr: &'a Expr) -> Result<Place> {
        Ok(self.value(frame, expr)?.place().clone())
    }

    fn numeric(
        &mut self,
        frame: &mut Frame<'a>,
        operation: Operation,
        operands: &'a [Expr],
        ty: &Type,
    ) -> Result<Value> {
        if let [left, right] = operands
            && right.phase == Phase::Override
        {
            check_operand(operation, [left, right], &self.entry.evaluate(right)?)
                .map_err(Fault::of_overrides)?;
        }
        let operands = Vec::from_iter(self.values(frame, operands)?.iter().map(Value::scalars));
        Ok(Value::from_scalars(ty, self.b.apply(operation, &operands, ty)))
    }

    fn indexed(&mut self, frame: &mut Frame<'a>, [base, index]: &'a [Expr; 2], expr: &Expr) -> Result<Value> {
        let (whole, reg) = (self.value(frame, base)?, self.scalar(frame, index)?);
        // A variable's own type has the length that an override gives it.
        let ty = if let Value::Pointer(place) = &whole { &place.ty } else { &base.ty };
        if index.phase == Phase::Override {
            check_index(ty, &self.entry.evaluate(index)?, index.span).map_err(Fault::of_overrides)?;
        }
        let bound = self.checks.is_some().then(|| Bound {
            index: reg,
            length: self.length_of(&whole, ty),
            access: expr.span,
            base: base.span,
        });
        if let Value::Pointer(place) = &whole {
            let mut element = self.element(place, reg);
            element.bounds.extend(bound);
            return Ok(Value::Pointer(element));
        }
        self.check_bounds(bound.as_slice());
        if let Value::Handle(handle, _) = whole {
            let (unsigned, count) = (self.b.convert(Scalar::U32, reg), self.b.program.handles[handle].count);
            let last = match self.table_lengths.get(&handle).cloned() {
                // An empty slot follows a table's last.
                Some(length) => self.read(&length, Load::Plain).scalars()[0],
                None => self.b.number(Scalar::U32, count.unwrap_or(1) - 1),
            };
            let clamped = self.b.call(Func::Min, &[unsigned, last]);
            self.handle_indices.push((clamped, index.span));
            return Ok(Value::Handle(handle, Some(clamped)));
        }
        self.index(&whole, ty, reg, Owner::of(expr))
    }

    /// The element of `whole`, which has the type `ty`, that a register chooses.
    fn index(&mut self, whole: &Value, ty: &Type, index: Reg, owner: Owner) -> Result<Value> {
        let element = ty.part(0).0;
        Ok(match whole {
            Value::Stored(place) => self.read(&self.element(place, index), Load::Plain),
            Value::Parts(parts) if let Some(known) = self.b.known(index) => {
                parts[(known.bits as usize).min(parts.len() - 1)].clone()
            }
            Value::Parts(parts) if !ty.has_array() => {
                let mut chosen = parts[0].scalars();
                for (part, test) in parts.iter().zip(self.tests(index, parts.len() as u32, true)).skip(1) {
                    chosen = self.b.each(Func::Select, &[&chosen, &part.scalars(), &[test]]);
                }
                Value::from_scalars(&element, chosen)
            }
            Value::Parts(_) => {
                let copy = self.variable(ty, owner)?;
                self.store(&copy, whole);
                let stored = self.retire(copy);
                self.index(&stored, ty, index, owner)?
            }
            _ => self.zero(&element),
        })
    }

    fn short_circuit(
        &mut self,
        frame: &mut Frame<'a>,
        decides: bool,
        [left, right]: &'a [Expr; 2],
    ) -> Result<Reg> {
        let first = self.scalar(frame, left)?;
        if let Some(known) = self.b.known(first) {
            return if known.bits == u64::from(decides) { Ok(first) } else { self.scalar(frame, right) };
        }
        if is_cheap(right, &mut 16) {
            let second = self.scalar(frame, right)?;
            return Ok(self.b.call(if decides { Func::Or } else { Func::And }, &[first, second]));
        }
        let (slot, needs_second) =
            (self.b.slots.len(), if decides { self.b.call_with(Func::Eq, first, 0) } else { first });
        self.b.slots.push(first);
        let end = self.b.open_scope();
        self.b.open_if();
        self.nesting += 1;
        let second = self.scalar(frame, right)?;
        self.nesting -= 1;
        self.b.assign(slot, second);
        self.b.close_if(needs_second, left.span, end);
        self.b.close_scope(end);
        Ok(self.b.slots.pop().expect("it was pushed above"))
    }
}

/// Whether an expression has no effect, and costs less than a branch around it. `room` counts its operators.
fn is_cheap(expr: &Expr, room: &mut u32) -> bool {
    *room = room.saturating_sub(1);
    *room > 0
        && match &expr.kind {
            _ if expr.phase < Phase::Runtime => true,
            Kind::Local(_) | Kind::Global(_) => true,
            Kind::Load(base) | Kind::Part(base, _) | Kind::Swizzle(base, _) => is_cheap(base, room),
            Kind::Numeric(Operation::Each(func), _) if func.is_transcendental() => false,
            Kind::Numeric(_, operands) => operands.iter().all(|operand| is_cheap(operand, room)),
            Kind::ShortCircuit(_, operands) => operands.iter().all(|operand| is_cheap(operand, room)),
            _ => false,
        }
}
