//! The built-in functions that are no arithmetic, and take no texture.

use super::Lowerer;
use super::memory::{Owner, Value};
use crate::fault::{Result, Span};
use crate::ir::{Atomic, Barrier, Func, Input, Load, Native, Op, Reg, Stmt};
use crate::numeric::Arithmetic;
use crate::tree::{Expr, Intrinsic, Stage};
use crate::types::Scalar;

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
                vec![self.b.define(Scalar::U32, Op::Input(Input::Length(arguments[0].place().memory())))]
            }
            Intrinsic::Atomic(function) => {
                self.check_bounds(&arguments[0].place().bounds);
                let mut regs = vec![self.atomic(function, arguments[0].place(), operands.clone())];
                if function == Atomic::CompareExchange {
                    regs.push(self.b.call(Func::Eq, &[regs[0], operands[0]]));
                }
                regs
            }
            Intrinsic::Barrier(barrier) => {
                self.require_stage(Stage::Compute, "a barrier", span)?;
                self.barrier(barrier, span, Vec::new());
                Vec::new()
            }
            Intrinsic::UniformLoad => {
                let place = arguments[0].place();
                self.barrier(Barrier::Workgroup, span, place.indices());
                let value = self.load(place, Load::Uniform, Owner::of(call))?;
                self.barrier(Barrier::Workgroup, span, Vec::new());
                return Ok(value);
            }
            Intrinsic::Print => {
                self.print(arguments, span);
                Vec::new()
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

    fn barrier(&mut self, barrier: Barrier, span: Span, agreed: Vec<Reg>) {
        self.b.push(Stmt::Barrier(barrier, span, agreed));
        if barrier == Barrier::Workgroup {
            self.pass_barrier(false);
        }
    }

    pub(super) fn take_derivative(&mut self, needs_uniformity: bool, span: Span) -> Result<()> {
        self.require_stage(Stage::Fragment, "a derivative, which this takes", span)?;
        if needs_uniformity {
            self.derivatives.push((self.b.native(Scalar::Token, Native::Token, Vec::new(), false), span));
        }
        Ok(())
    }
}
