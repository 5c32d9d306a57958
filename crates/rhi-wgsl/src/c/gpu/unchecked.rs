//! A second copy of a [strided loop](crate::pass::strides), which checks none of its strided indices.
//!
//! It runs before the loop itself, for all of its turns if the first and the last are in range, and else for none. The compiler
//! knows its number of turns and that no index wraps round, so it unrolls it and steps pointers, as it would in hand-written code.

use std::collections::BTreeSet;

use crate::c::printer::{Printer, c_type, line, list};
use crate::ir::{Label, Stmt};
use crate::pass::strides::Strided;

/// Writes nothing for another kind of loop, or for one in which a subgroup takes ballots. The loop's parameters have their first values.
pub(in crate::c) fn write(p: &mut Printer<'_>, label: Label, body: &[Stmt]) {
    let Some(Strided { test, counter, step, bound, is_strict, indices, sources }) =
        p.strided.remove(&label).filter(|_| p.masks.is_none())
    else {
        return;
    };
    let regs = BTreeSet::from_iter(indices.iter().map(|(_, index)| index.value));
    p.line("{");
    sources.iter().for_each(|stmt| p.stmt(stmt, None));
    line!(p, "const u32 step = {}, distance = (u32){} - (u32)r{counter};", p.reg(step), p.reg(bound));
    line!(p, "u32 count = r{test} && step ? (distance - {}) / step + 1 : 0;", u32::from(is_strict));
    regs.iter().for_each(|&reg| line!(p, "const u32 first{reg} = {};", p.reg(reg)));

    p.register_homes
        .insert(counter, format!("({})((u32)r{counter} + step)", c_type(p.program.regs[counter].ty)));
    sources.iter().for_each(|stmt| p.stmt(stmt, None));
    regs.iter().for_each(|&reg| line!(p, "const u32 stride{reg} = (u32){} - first{reg};", p.reg(reg)));
    p.register_homes.clear();

    let tests = BTreeSet::from_iter(indices.iter().map(|(address, index)| {
        format!("first{0} + (u64)stride{0} * (count - 1) > {1}", index.value, Printer::last(address, index))
    }));
    line!(p, "if ({}) count = 0;", list(tests, " || "));
    // Given a product with the turn in place of these sums, NVRTC works each address out anew.
    regs.iter().for_each(|&reg| line!(p, "u64 index{reg} = first{reg};"));
    let steps = String::from_iter(regs.iter().map(|reg| format!(", index{reg} += stride{reg}")));
    line!(p, "for (u32 turn = 0; turn < count; turn++{steps}) {{");
    p.proven.extend(regs.iter().map(|&reg| (reg, format!("index{reg}"))));
    (p.assumed, p.copy, p.first_copied) = (Some(test), 1, label);
    p.body(body, Some(label));
    (p.assumed, p.copy, p.first_copied) = (None, 0, 0);
    p.proven.clear();
    p.line("}");
    p.line("}");
    p.line("#pragma unroll 1");
}
