//! What must be known of a program to give it SPIR-V's structured control flow.

use std::mem;

use crate::ir::{Label, Op, Program, Stmt, walk};

pub(super) struct Structure {
    /// For each register, whether it is a label's parameter, or is read outside the body that assigns it.
    pub(super) needs_variable: Vec<bool>,
    /// For each label, whether some jump to it comes from another scope or a loop inside its own.
    pub(super) is_far: Vec<bool>,
}

impl Structure {
    /// First removes the scopes that are only left at their ends. That brings jumps nearer to their labels.
    pub(super) fn prepare(program: &mut Program) -> Self {
        let (mut jumps, body) = (vec![0; program.labels.len()], mem::take(&mut program.body));
        walk(&body, &mut |stmt| {
            if let Stmt::Jump(edge) = *stmt {
                jumps[program.edges[edge].label] += 1;
            }
        });
        let mut flat = Vec::new();
        flatten(program, &jumps, body, &mut flat);
        program.body = flat;

        let found =
            Self { needs_variable: vec![false; program.regs.len()], is_far: vec![false; jumps.len()] };
        let mut search = Search {
            program,
            found,
            is_visible: program.regs.iter().map(|reg| reg.constant.is_some()).collect(),
        };
        search.body(&program.body, None);
        search.found
    }
}

fn flatten(program: &Program, jumps: &[usize], body: Vec<Stmt>, flat: &mut Vec<Stmt>) {
    for mut stmt in body {
        if let Stmt::Scope(label, inside) = &mut stmt
            && let Some(&Stmt::Jump(edge)) = inside.last()
            && program.edges[edge].label == *label
            && jumps[*label] == 1
            && program.labels[*label].switch.is_none()
        {
            inside.pop();
            flatten(program, jumps, mem::take(inside), flat);
            flat.extend(
                program.edges[edge]
                    .moves
                    .iter()
                    .map(|&(parameter, value)| Stmt::Let(parameter, Op::Convert(value))),
            );
            continue;
        }
        if let Stmt::If(.., inside) | Stmt::Scope(_, inside) | Stmt::Loop(_, inside) = &mut stmt {
            flatten(program, jumps, mem::take(inside), inside);
        }
        flat.push(stmt);
    }
}

struct Search<'a> {
    program: &'a Program,
    found: Structure,
    /// For each register, whether it is a constant or is assigned in a body that is open.
    is_visible: Vec<bool>,
}

impl Search<'_> {
    /// `nearest` is the label of the innermost scope or loop.
    fn body(&mut self, body: &[Stmt], nearest: Option<Label>) {
        let program = self.program;
        for stmt in body {
            program
                .reads(stmt)
                .into_iter()
                .for_each(|reg| self.found.needs_variable[reg] |= !self.is_visible[reg]);
            program
                .moves(stmt)
                .iter()
                .for_each(|&(parameter, _)| self.found.needs_variable[parameter] = true);
            match *stmt {
                Stmt::Let(reg, _) => self.is_visible[reg] = true,
                Stmt::If(.., ref inside) => self.body(inside, nearest),
                Stmt::Scope(label, ref inside) => self.body(inside, Some(label)),
                Stmt::Loop(entry, ref inside) => self.body(inside, Some(program.edges[entry].label)),
                Stmt::Jump(edge) => {
                    let label = program.edges[edge].label;
                    self.found.is_far[label] |= nearest != Some(label);
                }
                Stmt::Store(..) | Stmt::Barrier(..) => {}
            }
        }
        for stmt in body {
            if let Stmt::Let(reg, _) = *stmt {
                self.is_visible[reg] = false;
            }
        }
    }
}
