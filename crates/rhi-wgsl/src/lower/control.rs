//! Branches and loops in the code that the lowering adds of its own.

use std::ops::Range;

use super::Lowerer;
use super::builder::Slot;
use crate::fault::Span;
use crate::ir::{Func, Reg};
use crate::numeric::Arithmetic;
use crate::types::Scalar;

impl Lowerer<'_> {
    /// `if condition { body(); }`
    pub(super) fn only_if(&mut self, condition: Reg, span: Span, body: impl FnOnce(&mut Self)) {
        if self.b.known(condition).is_none_or(|known| known.bits != 0) {
            let end = self.b.open_scope();
            self.b.open_if();
            body(self);
            self.b.close_if(condition, span, end);
            self.b.close_scope(end);
        }
    }

    /// `if condition { then() } else { otherwise() }`, each of which gives `count` values.
    pub(super) fn choose(
        &mut self,
        condition: Reg,
        count: usize,
        then: impl FnOnce(&mut Self) -> Vec<Reg>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Reg>,
    ) -> Vec<Reg> {
        if let Some(known) = self.b.known(condition) {
            return if known.bits != 0 { then(self) } else { otherwise(self) };
        }
        let first = self.b.slots.len();
        self.b.slots.resize(first + count, condition);
        let end = self.b.open_scope();
        self.b.open_if();
        (first..).zip(then(self)).for_each(|(slot, value)| self.b.assign(slot, value));
        self.b.close_if(condition, Span::UNDEFINED, end);
        (first..).zip(otherwise(self)).for_each(|(slot, value)| self.b.assign(slot, value));
        self.b.close_scope(end);
        self.b.slots.split_off(first)
    }

    /// `for (var i = 0u; i < count; i++) { values = body(i, values); }`
    pub(super) fn fold(
        &mut self,
        count: Reg,
        values: Vec<Reg>,
        body: impl FnOnce(&mut Self, Reg, Vec<Reg>) -> Vec<Reg>,
    ) -> Vec<Reg> {
        let (slots, zero) =
            (self.b.slots.len()..self.b.slots.len() + values.len(), self.b.number(Scalar::U32, 0));
        self.b.slots.extend(values);
        self.count(slots.clone(), zero, count, 1, |this, index| {
            let values = this.b.slots[slots.clone()].to_vec();
            slots.clone().zip(body(this, index, values)).for_each(|(slot, value)| this.b.assign(slot, value));
        });
        self.b.slots.split_off(slots.start)
    }

    /// `for (var i = first; i < end; i += step) { body(i); }`, where the body assigns only the slots `written`.
    pub(super) fn count(
        &mut self,
        written: Range<Slot>,
        first: Reg,
        end: Reg,
        step: u32,
        body: impl FnOnce(&mut Self, Reg),
    ) {
        if self.b.known(end).is_some_and(|end| end.bits <= step.into()) {
            let is_inside = self.b.call(Func::Lt, &[first, end]);
            return self.only_if(is_inside, Span::UNDEFINED, |this| body(this, first));
        }
        let (counter, done) = (self.b.slots.len(), self.b.open_scope());
        self.b.slots.push(first);
        let repeated = self.b.open_loop(written.chain([counter]).collect());
        let index = self.b.slots[counter];
        let (more, turn) = (self.b.call(Func::Lt, &[index, end]), self.b.open_scope());
        self.b.jump_if(more, Span::UNDEFINED, turn);
        self.b.jump(done);
        self.b.close_scope(turn);
        body(self, index);
        self.b.slots[counter] = self.b.call_with(Func::Add, index, step);
        self.b.close_loop(repeated);
        self.b.close_scope(done);
    }
}
