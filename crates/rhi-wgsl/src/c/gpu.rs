//! The kernel for a GPU, where each invocation is a thread.

use rhi_core::backend::ENTRY;

use super::printer::{AXES, Printer, c_type, line, list, stored_type};
use crate::ir::{Op, Scalar, Space, Stmt, walk};

pub(super) fn kernel(p: &mut Printer<'_>) {
    let program = p.program;
    let (size, invocations) = (program.workgroup_size, program.invocations());
    let (buffers, workgroup) = (
        p.memories(|space| matches!(space, Space::Buffer { .. })),
        p.memories(|space| *space == Space::Workgroup),
    );

    // Nothing writes what a kernel only reads, so the compiler may use its cache for such data.
    let pointers = buffers.iter().map(|&(index, memory)| {
        format!(
            "GLOBAL u8 *{}start{index}, u64 size{index}",
            if memory.is_shared() { "" } else { "__restrict__ " }
        )
    });
    let constants = p
        .memories(|space| *space == Space::Constants)
        .into_iter()
        .map(|(index, _)| format!("const union Memory{index} m{index}"));
    line!(p, "KERNEL {ENTRY}({}) {{", list(pointers.chain(constants), ", "));
    for (index, memory) in buffers {
        if let Space::Buffer { alignment, .. } = memory.space {
            line!(p, "GLOBAL u8 *const m{index} = ASSUME_ALIGNED(start{index}, {alignment});");
        }
    }
    p.last_indices();
    for (axis, size) in AXES.into_iter().zip(size) {
        // Indices that are made from it have been proven to be in range, so it must keep to the workgroup's size.
        line!(p, "const u32 {axis} = min_u32(LOCAL_ID({axis}), {}u);", size - 1);
        line!(p, "const u32 group_{axis} = GROUP_ID({axis}), groups_{axis} = GROUPS({axis}, {size}u);");
    }
    for &(index, memory) in &workgroup {
        let (words, [width, height, _]) = (memory.size.div_ceil(4), size);
        line!(
            p,
            "WORKGROUP union {{ union Memory{index} typed; u32 words[{words}]; }} ALIGNED(16) m{index};"
        );
        line!(
            p,
            "for (u32 word = (z * {height} + y) * {width} + x; word < {words}; word += {invocations}) m{index}.words[word] = 0;"
        );
        p.memory_homes.insert(index, format!("m{index}.typed"));
    }
    if !workgroup.is_empty() {
        p.line("barrier();");
    }
    let mut regs = Vec::new();
    walk(&program.body, &mut |stmt| regs.extend(program.writes(stmt).into_iter().chain(program.reads(stmt))));
    p.declare(regs.into_iter().map(|reg| (c_type(program.regs[reg].ty).into(), reg)));
    for (index, _) in p.memories(|space| *space == Space::Private) {
        line!(p, "union Memory{index} m{index};");
    }
    p.body(&program.body, None);
    p.line("}");
}

/// Writes the loads from a read-only buffer that `body` starts with, as many as one vector holds. Returns their number.
///
/// NVRTC would find out either that the buffer is never written, or that its elements are aligned, but not both.
pub(super) fn read_only(p: &mut Printer<'_>, body: &[Stmt]) -> usize {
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
