//! Atomic operations. Where a device has none on floats, an `atomic<f32>` is a `u32` that holds its bits.

use super::Lowerer;
use super::memory::Place;
use crate::fault::Span;
use crate::ir::{Address, Atomic, Func, Op, Reg};
use crate::numeric::Arithmetic;
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    /// Whether the place is an `atomic<f32>` that is kept as a `u32`.
    pub(super) fn holds_float_bits(&self, place: &Place) -> bool {
        place.ty == Type::Atomic(Scalar::F32) && !self.b.program.has_float_atomics
    }

    /// Returns the old value.
    pub(super) fn atomic(&mut self, mut function: Atomic, place: &Place, mut operands: Vec<Reg>) -> Reg {
        let Type::Atomic(ty) = place.ty else { unreachable!("the argument has been checked") };
        let address = self.address(place, ty).expect("an atomic lies in memory");
        if (function, ty) == (Atomic::Sub, Scalar::F32) {
            (function, operands) = (Atomic::Add, self.b.each(Func::Neg, &[&operands]));
        }
        if !self.holds_float_bits(place) {
            return self.b.define(ty, Op::Atomic(function, address, operands));
        }
        let address = Address { ty: Scalar::U32, ..address };
        let old = match function {
            Atomic::Add => self.add_by_exchange(address, operands[0]),
            _ => {
                let bits = self.b.each_as(Scalar::U32, Func::Bits, &[&operands]);
                self.b.define(Scalar::U32, Op::Atomic(function, address, bits))
            }
        };
        self.b.call_as(ty, Func::F32From, &[old])
    }

    /// Tries to swap the sum in until nobody has come between. Returns the old bits.
    fn add_by_exchange(&mut self, address: Address, addend: Reg) -> Reg {
        let (slot, first) = (self.b.slots.len(), Op::Atomic(Atomic::Load, address.clone(), Vec::new()));
        let first = self.b.define(Scalar::U32, first);
        self.b.slots.push(first);
        let (done, repeated) = (self.b.open_scope(), self.b.open_loop(vec![slot]));
        let expected = self.b.slots[slot];
        let old = self.b.call_as(Scalar::F32, Func::F32From, &[expected]);
        let sum = self.b.call(Func::Add, &[old, addend]);
        let operands = vec![expected, self.b.call_as(Scalar::U32, Func::Bits, &[sum])];
        self.b.slots[slot] =
            self.b.define(Scalar::U32, Op::Atomic(Atomic::CompareExchange, address, operands));
        let (has_failed, again) =
            (self.b.call(Func::Ne, &[self.b.slots[slot], expected]), self.b.open_scope());
        self.b.jump_if(has_failed, Span::UNDEFINED, again);
        self.b.jump(done);
        self.b.close_scope(again);
        self.b.close_loop(repeated);
        self.b.close_scope(done);
        self.b.slots.pop().expect("it was pushed above")
    }
}
