//! Which invocations of a subgroup are active, in a kernel that has subgroup operations.
//!
//! NVIDIA's threads may drift apart at any time, so each operation names those that take part. `mask` has them: a ballot at each
//! branch narrows it, and the end of a scope widens it again. Where some invocations may have left the scope for good, the end takes
//! a ballot of all that entered, and those that leave cast their vote as they go.

use crate::c::printer::{Printer, c_name, c_type, line};
use crate::ir::{Label, Native, Op, Program, Reg, Stmt, Subgroup, walk};
use crate::pass::uniformity::Uniformity;

pub(in crate::c) struct Masks<'a> {
    uniformity: &'a Uniformity,
    /// For each scope, whether there is a subgroup operation inside.
    has_operation: Vec<bool>,
    /// The open scopes in which the mask is kept.
    open: Vec<Label>,
}

fn find_operations(body: &[Stmt], scopes: &mut [bool]) -> bool {
    body.iter().fold(false, |so_far, stmt| {
        let inside = find_operations(stmt.body(), scopes);
        if let Stmt::Scope(label, _) = *stmt {
            scopes[label] = inside;
        }
        so_far || inside || matches!(stmt, Stmt::Let(_, Op::Native { function: Native::Subgroup(_), .. }))
    })
}

impl<'a> Masks<'a> {
    /// `None` if the kernel has no subgroup operation.
    pub(super) fn new(program: &Program, uniformity: &'a Uniformity) -> Option<Self> {
        let mut has_operation = vec![false; program.labels.len()];
        find_operations(&program.body, &mut has_operation).then(|| Self {
            uniformity,
            has_operation,
            open: Vec::new(),
        })
    }

    fn counts_at_end(&self, program: &Program, label: Label) -> bool {
        program.labels[label].leaks && self.uniformity.parts[label]
    }
}

pub(super) fn declare(p: &mut Printer<'_>) {
    let (program, [width, height, _]) = (p.program, p.program.workgroup_size);
    if p.masks.is_some() {
        line!(p, "const u32 index = (z * {height} + y) * {width} + x, lane = index % LANES;");
        p.line("Mask mask = lanes_below(INVOCATIONS % LANES ? INVOCATIONS - (index - lane) : LANES);");
        walk(&program.body, &mut |stmt| {
            if let Stmt::Scope(label, _) = stmt {
                line!(p, "Mask entered{label};");
            }
        });
    }
}

pub(in crate::c) fn operation(p: &Printer<'_>, function: Subgroup, operands: &[Reg]) -> String {
    let Some(&value) = operands.first() else { return "subgroup_barrier(mask)".into() };
    let (ty, value) = (c_type(p.program.regs[value].ty), p.reg(value));
    match function.scan() {
        Some((kind, func)) => {
            format!("{kind}_{}_{ty}({value}, {}, mask, lane)", c_name(func), p.reg(operands[1]))
        }
        None if function == Subgroup::Ballot => format!("ballot(mask, {value})"),
        None => format!("shuffle_{ty}({value}, {}, mask)", p.reg(operands[1])),
    }
}

/// Writes a scope, whose body and end come from `write`.
pub(in crate::c) fn scope(p: &mut Printer<'_>, label: Label, write: impl FnOnce(&mut Printer<'_>)) {
    let (program, leaks) = (p.program, p.program.labels[label].leaks);
    let Some(masks) = p.masks.as_mut().filter(|masks| leaks || masks.has_operation[label]) else {
        let masks = p.masks.take();
        write(p);
        p.masks = masks;
        return;
    };
    let counts = masks.counts_at_end(program, label);
    masks.open.push(label);
    line!(p, "entered{label} = mask;");
    write(p);
    p.masks.as_mut().and_then(|masks| masks.open.pop());
    match (leaks, counts) {
        (false, _) => line!(p, "mask = entered{label};"),
        (true, true) => line!(p, "mask = ballot(entered{label}, 1);"),
        (true, false) => {}
    }
}

/// Comes before a branch on `condition`.
pub(in crate::c) fn branch(p: &mut Printer<'_>, condition: Reg) {
    if p.masks.as_ref().is_some_and(|masks| masks.uniformity.varies[condition]) {
        line!(p, "mask = agreeing(mask, r{condition});");
    }
}

/// Comes before a jump to `target`. Labels are numbered as they are opened, so the higher ones are left behind.
pub(in crate::c) fn jump(p: &mut Printer<'_>, target: Label) {
    let Some(masks) = &p.masks else { return };
    let left = masks.open.iter().rev().copied().take_while(|&label| label > target);
    for label in Vec::from_iter(left.filter(|&label| masks.counts_at_end(p.program, label))) {
        line!(p, "ballot(entered{label}, 0);");
    }
}
