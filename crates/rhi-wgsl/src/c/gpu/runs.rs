//! Runs of statements that a GPU does in one instruction.

use rhi_core::backend::Language;

use crate::c::printer::{Printer, c_name, line, list, stored_type};
use crate::ir::{Func, Op, Scalar, Space, Stmt};

/// Writes the run that `body` starts with. Returns its length, which is 0 if there is none.
pub(in crate::c) fn write(p: &mut Printer<'_>, body: &[Stmt]) -> usize {
    match (p.language, &body[0]) {
        (Language::CudaC, Stmt::Let(_, Op::Load(..))) => read_only(p, body),
        (Language::CudaC | Language::AmdgcnC, _) => pair(p, body),
        _ => 0,
    }
}

/// Two like operations on `f16`s, as those of a vector are, become one on both halves of a register.
fn pair(p: &mut Printer<'_>, body: &[Stmt]) -> usize {
    let [Stmt::Let(low, Op::Call(func, lows)), Stmt::Let(high, Op::Call(other, highs)), ..] = body else {
        return 0;
    };
    let is_packed = func == other && matches!(func, Func::Add | Func::Sub | Func::Mul | Func::Fma);
    if !is_packed
        || highs.contains(low)
        || [low, high].iter().any(|&&reg| p.program.regs[reg].ty != Scalar::F16)
    {
        return 0;
    }
    let operands =
        lows.iter().zip(highs).map(|(&low, &high)| format!("join({}, {})", p.reg(low), p.reg(high)));
    line!(p, "split({}_f16x2({}), &r{low}, &r{high});", c_name(func), list(operands, ", "));
    2
}

/// Writes the loads from a read-only buffer that `body` starts with, as many as one vector holds. Returns their number.
///
/// NVRTC would find out either that the buffer is never written, or that its elements are aligned, but not both.
fn read_only(p: &mut Printer<'_>, body: &[Stmt]) -> usize {
    let loads = body.iter().map_while(|stmt| match stmt {
        Stmt::Let(reg, Op::Load(address, _)) => Some((*reg, address)),
        _ => None,
    });
    let Some((_, first)) = loads.clone().next() else { return 0 };
    let Space::Buffer { writable: false, alignment, .. } = p.program.memories[first.memory].space else {
        return 0;
    };
    let size = first.ty.size();
    let run = (0..16 / size).zip(loads).take_while(|&(index, (_, address))| {
        address.has_indices_of(first)
            && (address.ty, address.offset) == (first.ty, first.offset + index * size)
    });
    let regs = Vec::from_iter(run.map(|(_, (reg, _))| reg));
    let steps = first.indices.iter().fold(alignment | first.offset, |steps, index| steps | index.stride);
    let count = (1 << regs.len().ilog2()).min((1 << steps.trailing_zeros()) / size as usize);

    p.line("{");
    line!(p, "const ReadOnly<{}, {count}> loaded(&{});", stored_type(first.ty), p.access(first, false));
    for (index, reg) in regs[..count].iter().enumerate() {
        let cast = if first.ty == Scalar::F16 { "f16_from_u32" } else { "" };
        line!(p, "r{reg} = {cast}(loaded.of[{index}]);");
    }
    p.line("}");
    count
}
