//! A gang's arithmetic. A `bool` in a vector is a mask, with all bits set for `true`.

use super::gang::Gang;
use crate::c::printer::{c_name, c_type, line, list};
use crate::ir::{Func, Input, Op, Reg, Scalar, Subgroup};

/// Whether the prelude has the function for vectors of `ty`. The compiler vectorises a loop over the lanes for the others.
fn has_vector_form(func: Func, ty: Scalar) -> bool {
    use Func::*;
    match func {
        Select => true,
        _ if ty.size() == 8 => false,
        Eq | Ne | Lt | Le | Add | Sub | Mul | Neg | Abs | Min | Max | Clamp => true,
        And | Or | Xor | Not | Shl | Shr => true,
        Bits | F32From | F16Bits | F16From | HalfBits | UnpackHalf | Quantize => true,
        Div => ty.is_float(),
        _ => false,
    }
}

impl Gang<'_, '_> {
    /// Any register as a vector.
    pub(super) fn vector(&self, reg: Reg) -> String {
        let (ty, scalar) = (self.p.program.regs[reg].ty, self.p.reg(reg));
        match self.shapes.offsets(reg) {
            None => scalar,
            Some(_) if ty == Scalar::Bool => format!("splat_u32(0 - {scalar})"),
            Some(_) if self.shapes.is_uniform(reg) => format!("splat_{}({scalar})", c_type(ty)),
            Some(offsets) => {
                format!("(v{})(splat_u32({scalar}) + (vu32){{{}u}})", c_type(ty), list(offsets, "u, "))
            }
        }
    }

    /// Sets a label's parameter: in the lanes of `mask`, or else in all.
    pub(super) fn assign(&mut self, to: Reg, from: Reg, mask: Option<&str>) {
        let (ty, value) = (c_type(self.p.program.regs[to].ty), self.vector(from));
        match mask {
            _ if to == from || !self.shapes.is_vector(to) => self.p.assign(to, from),
            Some(mask) => line!(self.p, "r{to} = v_select_{ty}(r{to}, {value}, {mask});"),
            None => line!(self.p, "r{to} = {value};"),
        }
    }

    /// Sets a vector, in every lane. No operation can trap on what an idle lane holds.
    pub(super) fn compute(&mut self, reg: Reg, op: &Op) {
        let program = self.p.program;
        let (ty, of) = (program.regs[reg].ty, |reg: Reg| program.regs[reg].ty);
        let is_divisor =
            |reg: Reg| program.regs[reg].constant.is_some_and(|bits| (1..1 << 31).contains(&bits));
        let value = match *op {
            Op::Input(Input::Local(axis)) => {
                let (before, size) =
                    (program.workgroup_size[..axis].iter().product::<u32>(), program.workgroup_size[axis]);
                format!("(splat_u32(index) + LANE_NUMBERS) / {before} % {size}")
            }
            Op::Convert(from) if of(from) == ty => return self.assign(reg, from, None),
            Op::Convert(from) => {
                let bit = if of(from) == Scalar::Bool { " & 1" } else { "" };
                format!("__builtin_convertvector({}{bit}, v{})", self.vector(from), c_type(ty))
            }
            Op::Call(func, ref operands) if has_vector_form(func, of(operands[0])) => {
                let vectors = list(operands.iter().map(|&operand| self.vector(operand)), ", ");
                format!("v_{}_{}({vectors})", c_name(func), c_type(of(operands[0])))
            }
            Op::Call(func @ (Func::Div | Func::Rem), ref operands)
                if matches!(ty, Scalar::I32 | Scalar::U32) && is_divisor(operands[1]) =>
            {
                let sign = if func == Func::Div { '/' } else { '%' };
                format!("{} {sign} {}", self.vector(operands[0]), self.p.reg(operands[1]))
            }
            _ => {
                let unrounded = if ty == Scalar::F16 { Scalar::F32 } else { ty };
                self.by_lane("EACH_LANE", op.operands(), Some(reg), |gang| gang.p.op(unrounded, op));
                if ty != Scalar::F16 {
                    return;
                }
                format!("r{reg}")
            }
        };
        match ty == Scalar::F16 && !matches!(op, Op::Call(Func::F16From | Func::Select, _)) {
            true => line!(self.p, "r{reg} = v_quantize_f32({value});"),
            false => line!(self.p, "r{reg} = {value};"),
        }
    }

    /// The gang is the subgroup. Its lanes keep in step, so they need no barrier.
    pub(super) fn subgroup(&mut self, reg: Reg, function: Subgroup, operands: &[Reg]) {
        let Some(&value) = operands.first() else { return };
        let (ty, value) = (c_type(self.p.program.regs[value].ty), self.vector(value));
        let result = match function.scan() {
            Some((kind, func)) => {
                format!("{kind}_{}_{ty}({value}, {}, mask)", c_name(func), self.p.reg(operands[1]))
            }
            None if function == Subgroup::Ballot => format!("lane_bits(mask & {value})"),
            None if self.shapes.is_uniform(operands[1]) => {
                let chosen = format!("({value})[{} % LANES]", self.p.reg(operands[1]));
                if self.shapes.is_vector(reg) { format!("splat_{ty}({chosen})") } else { chosen }
            }
            None => format!("shuffle_{ty}({value}, {})", self.vector(operands[1])),
        };
        line!(self.p, "r{reg} = {result};");
    }

    /// For a comparison such as `i < n`, whether it holds in some lane and in all, idle ones included. It seldom parts a
    /// gang, which then needs no work on its mask.
    pub(super) fn scalar_tests(&self, op: &Op) -> Option<[String; 2]> {
        let Op::Call(func @ (Func::Lt | Func::Le), ref operands) = *op else { return None };
        let ty = c_type(self.p.program.regs[operands[0]].ty);
        let extremes = |reg: Reg| {
            let most = self.shapes.offsets(reg).filter(|_| self.shapes.ascends(reg))?.iter().max()?;
            Some([self.p.reg(reg), format!("{} + {most}", self.p.reg(reg))])
        };
        let ([least_left, most_left], [least_right, most_right]) =
            (extremes(operands[0])?, extremes(operands[1])?);
        let test = |(left, right): (String, String)| format!("{}_{ty}({left}, {right})", c_name(func));
        Some([(least_left, most_right), (most_left, least_right)].map(test))
    }

    /// Runs scalar code for the lanes that the macro `lanes` goes through. In `code`, each of `operands` is that
    /// lane's. It gives the lane's value of `result`, or else a statement.
    pub(super) fn by_lane(
        &mut self,
        lanes: &str,
        operands: impl Iterator<Item = Reg>,
        result: Option<Reg>,
        code: impl FnOnce(&Self) -> String,
    ) {
        let regs = &self.p.program.regs;
        let mut operands = Vec::from_iter(operands.filter(|&reg| !self.shapes.is_uniform(reg)));
        operands.sort_unstable();
        operands.dedup();
        self.p.line("{");
        for &reg in &operands {
            line!(self.p, "const Lanes_{} lanes{reg} = {{{}}};", c_type(regs[reg].ty), self.vector(reg));
            let bit = if regs[reg].ty == Scalar::Bool { " & 1" } else { "" };
            self.p.register_homes.insert(reg, format!("(lanes{reg}.of[lane]{bit})"));
        }
        self.p.private_lane = "[lane]";
        let code = code(self);
        self.p.private_lane = "";
        self.p.register_homes.clear();
        match result {
            Some(reg) if self.shapes.is_vector(reg) => {
                let sign = if regs[reg].ty == Scalar::Bool { "0u - " } else { "" };
                line!(self.p, "Lanes_{} result = {{{{0}}}};", c_type(regs[reg].ty));
                line!(self.p, "{lanes} result.of[lane] = {sign}({code});");
                line!(self.p, "r{reg} = result.all;");
            }
            Some(reg) => line!(self.p, "{lanes} r{reg} = {code};"),
            None => line!(self.p, "{lanes} {code}"),
        }
        self.p.line("}");
    }
}
