//! The kernel for a GPU, where each invocation is a thread.

mod exits;
pub(super) mod masks;
pub(super) mod runs;
pub(super) mod unchecked;

use rhi_core::backend::{ENTRY, Language};

use self::masks::Masks;
use super::printer::{AXES, Printer, line, list};
use crate::ir::{Program, Space, Stmt, walk};
use crate::pass::uniformity::Uniformity;
use crate::pass::{Proofs, strides};
use crate::translate::Target;

pub(super) fn kernel(
    program: &Program,
    uniformity: &Uniformity,
    proofs: &Proofs,
    Target { language, lanes, reads_grid }: Target,
    mut prelude: String,
) -> String {
    let masks = Masks::new(program, uniformity);
    if masks.is_some() {
        prelude += &format!(
            "\n#define LANES {lanes}\n{}{}",
            include_str!("../prelude/subgroup.h"),
            super::scans(program)
        );
    }
    let mut p =
        Printer::new(program, language, format!("#define INVOCATIONS {}\n{prelude}", program.invocations()));
    // C, unlike C++, may not assume that a loop with no condition ends.
    if language == Language::CudaC {
        walk(&program.body, &mut |stmt| {
            if let Stmt::Loop(entry, _) = *stmt {
                p.guarded
                    .extend(Some(program.edges[entry].label).filter(|it| !proofs.loops.contains_key(it)));
            }
        });
        p.hidden = exits::hidden_conditions(program, &proofs.loops);
    }
    p.strided = strides::strided_loops(program, &proofs.loops);
    p.masks = masks;
    p.types(false);
    function(&mut p, reads_grid);
    p.finish()
}

/// If it `reads_grid`, it takes [one more buffer](rhi_core::backend::Extras::grid).
fn function(p: &mut Printer<'_>, reads_grid: bool) {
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
    line!(
        p,
        "KERNEL {ENTRY}({}) {{",
        list(
            pointers
                .chain(reads_grid.then(|| "GLOBAL const u32 *__restrict__ grid, u64 grid_size".into()))
                .chain(constants),
            ", "
        )
    );
    for (index, memory) in buffers {
        if let Space::Buffer { alignment, .. } = memory.space {
            line!(p, "GLOBAL u8 *const m{index} = ASSUME_ALIGNED(start{index}, {alignment});");
        }
    }
    p.last_indices();
    for (axis, size) in AXES.into_iter().zip(size) {
        // Indices that are made from it have been proven to be in range, so it must keep to the workgroup's size.
        line!(p, "const u32 {axis} = min_u32(LOCAL_ID({axis}), {}u);", size - 1);
        if !reads_grid {
            line!(p, "const u32 group_{axis} = GROUP_ID({axis}), groups_{axis} = GROUPS({axis}, {size}u);");
        }
    }
    if reads_grid {
        p.line("const u32 groups_x = grid[0], groups_y = grid[1], groups_z = grid[2];");
        p.line("if (groups_x - 1 >= grid[3] || groups_y - 1 >= grid[4] || groups_z - 1 >= grid[5]) return;");
        // No limit is above 2^31, so no sum wraps round.
        line!(
            p,
            "for (u32 group_x = GROUP_ID(x), group_y = 0, group_z = 0;; group_x += GROUPS(x, {}u)) {{",
            size[0]
        );
        p.line("if (group_x >= groups_x) group_y += group_x / groups_x, group_x %= groups_x;");
        p.line("if (group_y >= groups_y) group_z += group_y / groups_y, group_y %= groups_y;");
        p.line("if (group_z >= groups_z) return;");
    }
    for &(index, memory) in &workgroup {
        let (words, [width, height, _]) = (memory.size.div_ceil(4), size);
        line!(
            p,
            "WORKGROUP union {{ union Memory{index} typed; u32 words[{words}]; }} ALIGNED(16) m{index};"
        );
        // The number of turns is a constant, so one or two leave no loop.
        line!(
            p,
            "for (u32 own = (z * {height} + y) * {width} + x, word = 0; word < {words}; word += {invocations})"
        );
        line!(p, "if (own < {words} - word) m{index}.words[word + own] = 0;");
        p.memory_homes.insert(index, format!("m{index}.typed"));
    }
    if !workgroup.is_empty() {
        p.line("barrier();");
    }
    let mut regs = Vec::new();
    walk(&program.body, &mut |stmt| regs.extend(program.writes(stmt).into_iter().chain(program.reads(stmt))));
    p.declare(Vec::from_iter(regs.into_iter().map(|reg| (p.c_type(program.regs[reg].ty).into(), reg))));
    for (index, _) in p.memories(|space| *space == Space::Private) {
        line!(p, "union Memory{index} m{index};");
    }
    masks::declare(p);
    p.body(&program.body, None);
    if reads_grid {
        p.line(if workgroup.is_empty() { "" } else { "barrier();" });
        p.line("}");
    }
    p.line("}");
}
