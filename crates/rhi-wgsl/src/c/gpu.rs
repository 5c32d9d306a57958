//! The kernel for a GPU, where each invocation is a thread.

use rhi_core::backend::ENTRY;

use super::printer::{AXES, Printer, line, list};
use crate::ir::Space;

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
    line!(p, "KERNEL({invocations}) {ENTRY}({}) {{", list(pointers.chain(constants), ", "));
    for (index, memory) in buffers {
        if let Space::Buffer { alignment, .. } = memory.space {
            line!(p, "GLOBAL u8 *const m{index} = ASSUME_ALIGNED(start{index}, {alignment});");
        }
    }
    p.last_indices();
    for (axis, size) in AXES.into_iter().zip(size) {
        // The bound lets the compiler drop the clamps of indices that are made from it.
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
    p.variables();
    p.body(&program.body, None);
    p.line("}");
}
