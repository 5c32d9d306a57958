//! The registers that follow from an invocation's position: along a row of the workgroup, each is its value at
//! `x = 0` plus a constant times `x`, modulo 2^32.
//!
//! They need no storage between regions. As indices they can be checked once for a whole row, which turns a
//! gather of clamped elements into a plain vector load.

use std::collections::HashMap;

use crate::ir::{Input, Op, Program, Reg, Stmt, Type, walk};
use crate::uniformity::Uniformity;

/// The most operations that are repeated to get such a register again.
const MAX_COST: u32 = 32;

#[derive(Clone, Copy)]
struct Linear<'a> {
    op: &'a Op,
    stride: u32,
    cost: u32,
}

pub(super) struct Lanes<'a>(HashMap<Reg, Linear<'a>>);

impl<'a> Lanes<'a> {
    pub(super) fn new(program: &'a Program, uniformity: &Uniformity) -> Self {
        let mut lanes = Self(HashMap::new());
        walk(&program.body, &mut |stmt| {
            if let Stmt::Let(reg, op) = stmt
                && uniformity.varies[*reg]
                && let Some(linear) = lanes.classify(program, uniformity, program.regs[*reg].ty, op)
            {
                lanes.0.insert(*reg, linear);
            }
        });
        lanes
    }

    fn classify(
        &self,
        program: &Program,
        uniformity: &Uniformity,
        ty: Type,
        op: &'a Op,
    ) -> Option<Linear<'a>> {
        let (mut strides, mut cost) = (Vec::new(), 1);
        for operand in op.operands() {
            let linear = if uniformity.varies[operand] { Some(self.0.get(&operand)?) } else { None };
            strides.push(linear.map_or(0, |linear| linear.stride));
            cost += linear.map_or(0, |linear| linear.cost);
        }
        let constant = |reg: Reg| program.regs[reg].constant.map(|bits| bits as u32);
        let stride = match (op, &strides[..]) {
            (Op::Input(input), _) => u32::from(*input == Input::Local(0)),
            (Op::Convert(_) | Op::Call(..), _) if strides.iter().all(|&stride| stride == 0) => 0,
            _ if !matches!(ty, Type::I32 | Type::U32) => return None,
            (Op::Convert(_), &[stride]) => stride,
            (Op::Call("add", _), &[left, right]) => left.wrapping_add(right),
            (Op::Call("sub", _), &[left, right]) => left.wrapping_sub(right),
            (Op::Call("mul", operands), &[stride, 0]) => stride.wrapping_mul(constant(operands[1])?),
            (Op::Call("mul", operands), &[0, stride]) => stride.wrapping_mul(constant(operands[0])?),
            (Op::Call("shl", operands), &[stride, 0]) => stride.wrapping_shl(constant(operands[1])?),
            _ => return None,
        };
        (cost <= MAX_COST).then_some(Linear { op, stride, cost })
    }

    /// What a register gains from one invocation to the next, if it is one of these.
    pub(super) fn stride(&self, reg: Reg) -> Option<u32> {
        self.0.get(&reg).map(|linear| linear.stride)
    }

    pub(super) fn op(&self, reg: Reg) -> Option<&'a Op> {
        self.0.get(&reg).map(|linear| linear.op)
    }
}
