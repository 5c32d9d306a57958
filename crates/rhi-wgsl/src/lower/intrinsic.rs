//! Atomics, barriers, derivatives and subgroup operations.

use super::Lowerer;
use super::memory::{Owner, Root, Value};
use crate::fault::{Result, Span, require};
use crate::ir::{Atomic, Barrier, Func, Input, Load, Native, Op, Reg, Stmt, Subgroup};
use crate::numeric::Arithmetic;
use crate::tree::{Expr, Intrinsic, Stage};
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    /// `call` is the whole expression.
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[Value],
        call: &Expr,
    ) -> Result<Value> {
        let (span, operands) = (call.span, Vec::from_iter(arguments.iter().flat_map(Value::scalars)));
        let regs = match intrinsic {
            Intrinsic::ArrayLength => {
                let Root::Memory(memory, _) = arguments[0].place().root else {
                    unreachable!("only a buffer has such an array")
                };
                vec![self.b.define(Scalar::U32, Op::Input(Input::Length(memory)))]
            }
            Intrinsic::Atomic(function) => {
                let place = arguments[0].place();
                let Type::Atomic(ty) = place.ty else { unreachable!("the argument has been checked") };
                let address = self.address(place, ty).expect("an atomic lies in memory");
                let mut regs = vec![self.b.define(ty, Op::Atomic(function, address, operands.clone()))];
                if function == Atomic::CompareExchange {
                    regs.push(self.b.call(Func::Eq, &[regs[0], operands[0]]));
                }
                regs
            }
            Intrinsic::Barrier(barrier) => {
                self.require_stage(Stage::Compute, "a barrier", span)?;
                self.b.push(Stmt::Barrier(barrier, span, Vec::new()));
                Vec::new()
            }
            Intrinsic::UniformLoad => {
                let place = arguments[0].place();
                self.b.push(Stmt::Barrier(Barrier::Workgroup, span, place.indices()));
                let value = self.load(place, Load::Uniform, Owner::of(call))?;
                self.b.push(Stmt::Barrier(Barrier::Workgroup, span, Vec::new()));
                return Ok(value);
            }
            Intrinsic::Subgroup(function) => self.subgroup(function, arguments, span)?,
            Intrinsic::Derivative(derivative, needs_uniformity) => {
                self.take_derivative(needs_uniformity, span)?;
                let slope =
                    |reg: Reg| self.b.native(Scalar::F32, Native::Derivative(derivative), vec![reg], true);
                operands.into_iter().map(slope).collect()
            }
        };
        Ok(Value::from_scalars(&call.ty, regs))
    }

    pub(super) fn take_derivative(&mut self, needs_uniformity: bool, span: Span) -> Result<()> {
        self.require_stage(Stage::Fragment, "a derivative, which this takes", span)?;
        if needs_uniformity {
            self.derivatives.push((self.b.native(Scalar::Token, Native::Token, Vec::new(), false), span));
        }
        Ok(())
    }

    fn subgroup(&mut self, mut function: Subgroup, arguments: &[Value], span: Span) -> Result<Vec<Reg>> {
        self.use_subgroups(span)?;
        let chosen = arguments.get(1).map(|index| self.b.convert(Scalar::U32, index.scalars()[0]));
        // SPIR-V 1.4 broadcasts only from an invocation that is a constant.
        if chosen.is_some_and(|index| self.b.known(index).is_none()) {
            require!(function != Subgroup::QuadBroadcast, Kernel, span, "the invocation must be a constant");
            function = if function == Subgroup::Broadcast { Subgroup::Shuffle } else { function };
        }
        let values = arguments.first().map_or_else(|| vec![self.b.number(Scalar::Bool, 1)], Value::scalars);
        let native = Native::Subgroup(function);
        Ok(match function {
            Subgroup::Barrier | Subgroup::Elect => {
                vec![self.b.native(Scalar::Bool, native, Vec::new(), true)]
            }
            Subgroup::Ballot => {
                let tuple = self.b.native(Scalar::Tuple, native, values, true);
                self.b.parts(tuple, Scalar::U32, 0..4)
            }
            _ => (values.into_iter())
                .map(|value| {
                    self.b.native(
                        self.b.ty(value),
                        native.clone(),
                        [value].into_iter().chain(chosen).collect(),
                        true,
                    )
                })
                .collect(),
        })
    }
}
