//! Subgroup operations.
//!
//! SPIR-V has an instruction for each. In C they come down to ballots, shuffles, reductions and scans, and a subgroup is each
//! run of [`Support::lanes`](super::Support::lanes) invocations, in the order of their local index.

use rhi_core::backend::Language;

use super::Lowerer;
use super::memory::Value;
use crate::fault::{Result, Span, require};
use crate::ir::{Func, Native, Reg, Subgroup};
use crate::numeric::Arithmetic;
use crate::types::{Builtin, Number, Scalar};

/// The value that changes nothing in a reduction.
fn identity(func: Func, ty: Scalar) -> Number {
    match func {
        Func::Min | Func::Max if ty.is_float() => {
            Number::from_float(ty, if func == Func::Min { f64::INFINITY } else { f64::NEG_INFINITY })
        }
        Func::Min => Number::from_int(ty, ty.range().1),
        Func::Max => Number::from_int(ty, ty.range().0),
        Func::Mul => Number::from_int(ty, 1),
        Func::And => Number::from_int(ty, -1),
        _ => Number::zero(ty),
    }
}

impl Lowerer<'_> {
    pub(super) fn subgroup(
        &mut self,
        mut function: Subgroup,
        arguments: &[Value],
        span: Span,
    ) -> Result<Vec<Reg>> {
        self.use_subgroups(span)?;
        let chosen = arguments.get(1).map(|index| self.b.convert(Scalar::U32, index.scalars()[0]));
        // SPIR-V 1.4 broadcasts only from an invocation that is a constant.
        if chosen.is_some_and(|index| self.b.known(index).is_none()) {
            require!(function != Subgroup::QuadBroadcast, Kernel, span, "the invocation must be a constant");
            function = if function == Subgroup::Broadcast { Subgroup::Shuffle } else { function };
        }
        if function == Subgroup::Barrier {
            self.pass_barrier(true);
        }
        let values = arguments.first().map_or_else(|| vec![self.b.number(Scalar::Bool, 1)], Value::scalars);
        Ok(match (function, self.support.language) {
            (Subgroup::Barrier, _) | (Subgroup::Elect, Language::Spirv) => {
                vec![self.exchange(Scalar::Bool, function, Vec::new())]
            }
            (Subgroup::Ballot, Language::Spirv) => {
                let tuple = self.exchange(Scalar::Tuple, function, values);
                self.b.parts(tuple, Scalar::U32, 0..4)
            }
            (_, Language::Spirv) => (values.into_iter())
                .map(|value| {
                    self.exchange(self.b.ty(value), function, [value].into_iter().chain(chosen).collect())
                })
                .collect(),
            (Subgroup::Elect | Subgroup::All | Subgroup::Any | Subgroup::Ballot, _) => {
                self.vote(function, values[0])
            }
            _ => self.combine(function, &values, chosen),
        })
    }

    /// A built-in value that tells the subgroup, unless the device has it as an input.
    pub(super) fn subgroup_input(&mut self, builtin: Builtin) -> Option<Reg> {
        let (lanes, invocations) = (self.support.lanes, self.b.program.invocations());
        Some(match builtin {
            _ if self.support.language == Language::Spirv => return None,
            Builtin::SubgroupSize => self.b.number(Scalar::U32, lanes),
            Builtin::NumSubgroups => self.b.number(Scalar::U32, invocations.div_ceil(lanes)),
            Builtin::SubgroupId => {
                let index = self.local_index();
                self.b.call_with(Func::Div, index, lanes)
            }
            _ => self.lane(),
        })
    }

    fn lane(&mut self) -> Reg {
        let index = self.local_index();
        self.b.call_with(Func::Rem, index, self.support.lanes)
    }

    fn exchange(&mut self, ty: Scalar, function: Subgroup, operands: Vec<Reg>) -> Reg {
        self.b.native(ty, Native::Subgroup(function), operands, true)
    }

    fn first_lane(&mut self) -> Reg {
        let truth = self.b.number(Scalar::Bool, 1);
        let active = self.exchange(Scalar::U64, Subgroup::Ballot, vec![truth]);
        let first = self.b.call(Func::TrailingZeros, &[active]);
        self.b.convert(Scalar::U32, first)
    }

    fn vote(&mut self, function: Subgroup, condition: Reg) -> Vec<Reg> {
        if function == Subgroup::Elect {
            let operands = [self.first_lane(), self.lane()];
            return vec![self.b.call(Func::Eq, &operands)];
        }
        let counted =
            if function == Subgroup::All { self.b.call_with(Func::Eq, condition, 0) } else { condition };
        let bits = self.exchange(Scalar::U64, Subgroup::Ballot, vec![counted]);
        if function != Subgroup::Ballot {
            return vec![self.b.call_with(
                if function == Subgroup::All { Func::Eq } else { Func::Ne },
                bits,
                0,
            )];
        }
        let [zero, word] = [0, 32].map(|number| self.b.number(Scalar::U32, number));
        let high = self.b.call(Func::Shr, &[bits, word]);
        vec![self.b.convert(Scalar::U32, bits), self.b.convert(Scalar::U32, high), zero, zero]
    }

    fn combine(&mut self, function: Subgroup, values: &[Reg], chosen: Option<Reg>) -> Vec<Reg> {
        let own = self.b.ty(values[0]);
        let ty = if own == Scalar::F16 { Scalar::F32 } else { own };
        let (function, second) = match function {
            Subgroup::Reduce(func) | Subgroup::InclusiveScan(func) | Subgroup::ExclusiveScan(func) => {
                (function, self.b.constant(identity(func, ty)))
            }
            _ => (Subgroup::Shuffle, self.source_lane(function, chosen)),
        };
        let each = |&value: &Reg| {
            let wide = self.b.convert(ty, value);
            let result = self.exchange(ty, function, vec![wide, second]);
            self.b.convert(own, result)
        };
        values.iter().map(each).collect()
    }

    /// The invocation whose value a shuffle takes.
    fn source_lane(&mut self, function: Subgroup, chosen: Option<Reg>) -> Reg {
        let lane = self.lane();
        match (function, chosen) {
            (Subgroup::QuadSwap(direction), _) => self.b.call_with(Func::Xor, lane, direction + 1),
            (_, None) => self.first_lane(),
            (Subgroup::ShuffleXor, Some(mask)) => self.b.call(Func::Xor, &[lane, mask]),
            (Subgroup::ShuffleUp, Some(distance)) => self.b.call(Func::Sub, &[lane, distance]),
            (Subgroup::ShuffleDown, Some(distance)) => self.b.call(Func::Add, &[lane, distance]),
            (Subgroup::QuadBroadcast, Some(index)) => {
                let quad = self.b.call_with(Func::And, lane, !3u32);
                self.b.call(Func::Add, &[quad, index])
            }
            (_, Some(index)) => index,
        }
    }
}
