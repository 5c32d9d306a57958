//! The kernel for the host. One thread runs a workgroup, as *gangs* of invocations that lie side by side in vector
//! registers, under a mask.
//!
//! [`plan`] cuts the kernel at its barriers into regions, each a loop over the gangs. [`shapes`] finds the registers that
//! need no vector, and [`gang`] writes a region's code.

mod access;
mod gang;
mod plan;
mod shapes;
mod values;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rhi_core::backend::{ENTRY, Language};

use self::gang::Gang;
use self::plan::{Item, Step, plan};
use self::shapes::{Shapes, gang_width};
use super::printer::{Printer, c_type, line};
use crate::fault::Result;
use crate::ir::{Label, Op, Program, Reg, Space, Stmt, walk};
use crate::pass::Proofs;
use crate::pass::loops::Counted;
use crate::pass::uniformity::Uniformity;

/// About the most instructions that the compiler gets through in a second. Past that, long functions are not inlined.
const MAX_INLINED: usize = 2500;
/// Vector code takes the compiler several times as long, so a kernel of more instructions runs in gangs of one.
const MAX_GANGED: usize = 24_000;
/// The most bytes of an invocation's arrays that are local variables, which the compiler can keep in registers.
const MAX_LOCAL_ARRAYS: u32 = 1024;

/// The most operations that a region repeats to get a register again.
const MAX_POSITION_COST: u32 = 16;

/// The machine has vectors of `lanes` words.
pub(super) fn kernel(
    program: &Program,
    uniformity: &Uniformity,
    Proofs { loops, largest }: &Proofs,
    mut prelude: String,
    lanes: u32,
) -> Result<String> {
    let size = instructions(program);
    let width = match program.has_subgroups {
        true => lanes,
        false if size <= MAX_GANGED => gang_width(program, lanes),
        false => 1,
    };
    let shapes = Shapes::new(program, uniformity, largest, width);
    if size > MAX_INLINED {
        prelude.insert_str(0, "#define CALL_LONG_FUNCTIONS\n");
    }
    if shapes.width > 1 {
        prelude += &format!("\n#define LANES {}\n{}", shapes.width, include_str!("../prelude/gang.h"));
    }
    if program.has_subgroups {
        prelude += &format!("\n{}{}", include_str!("../prelude/gang_subgroup.h"), super::scans(program));
    }
    let (mut p, steps) = (Printer::new(program, Language::HostC, prelude), plan(program, uniformity)?);
    p.types(shapes.width > 1);
    let (kept, arrays) = Default::default();
    let positions = positions(program, uniformity, &shapes);
    let mut host =
        Host { p: &mut p, uniformity, shapes: &shapes, loops, positions, kept, arrays, regions: 0 };
    host.scratch(&steps);
    host.entry(&steps);
    Ok(p.finish())
}

/// Roughly, with every function of the prelude inlined.
fn instructions(program: &Program) -> usize {
    let mut instructions = 0;
    walk(&program.body, &mut |stmt| {
        instructions += match stmt {
            Stmt::Let(_, Op::Call(func, _)) if func.is_transcendental() => 50,
            Stmt::Let(_, Op::Convert(_)) => 0,
            _ if stmt.address().is_some_and(|address| !address.indices.is_empty()) => 25,
            _ => 1,
        };
    });
    instructions
}

/// The registers that a few operations give from a gang's position, each with its statement. The compiler can then see how
/// they grow from gang to gang.
fn positions<'p>(program: &'p Program, uniformity: &Uniformity, shapes: &Shapes) -> HashMap<Reg, &'p Stmt> {
    let (mut found, mut costs) = (HashMap::new(), HashMap::<Reg, u32>::new());
    walk(&program.body, &mut |stmt| {
        if let Stmt::Let(reg, op) = stmt
            && uniformity.varies[*reg]
            && !matches!(op, Op::Load(..) | Op::Atomic(..) | Op::Native { .. })
            && !shapes.is_vector(*reg)
            && let operands = op.operands().filter(|&operand| uniformity.varies[operand])
            && let Some(cost @ ..MAX_POSITION_COST) =
                operands.map(|operand| costs.get(&operand)).sum::<Option<u32>>()
        {
            costs.insert(*reg, cost + 1);
            found.insert(*reg, stmt);
        }
    });
    found
}

/// What a region does with registers and private memory.
#[derive(Default)]
struct Uses {
    written: BTreeSet<Reg>,
    /// Read, and not written but by a move to a lifted label.
    inputs: BTreeSet<Reg>,
    /// Parameters of lifted labels.
    moved: Vec<Reg>,
    /// Each with whether the region stores to it.
    arrays: BTreeMap<usize, bool>,
}

impl Uses {
    fn of(program: &Program, region: &[Item<'_>]) -> Self {
        let mut uses = Self::default();
        for item in region {
            match *item {
                Item::Stmt(stmt) => walk(std::slice::from_ref(stmt), &mut |stmt| {
                    uses.written.extend(program.writes(stmt));
                    uses.inputs.extend(program.reads(stmt));
                    if let Some(address) = stmt.address().filter(|it| program.is_private(it)) {
                        *uses.arrays.entry(address.memory).or_default() |= matches!(stmt, Stmt::Store(..));
                    }
                }),
                Item::Move(to, from) => {
                    uses.moved.push(to);
                    uses.inputs.insert(from);
                }
                Item::Label(_) => {}
            }
        }
        uses.inputs.retain(|reg| !uses.written.contains(reg));
        uses
    }
}

fn regions<'s, 'a>(steps: &'s [Step<'a>], found: &mut Vec<&'s [Item<'a>]>) {
    for step in steps {
        match step {
            Step::Each(region) => found.push(region),
            Step::If(_, steps) | Step::Scope(_, steps) | Step::Loop(_, steps) => regions(steps, found),
            _ => {}
        }
    }
}

/// Where a private memory lives.
#[derive(Clone, Copy)]
struct Home {
    /// A region has it in a variable of its own.
    is_local: bool,
    /// Several regions use it, so each gang has one in the scratch memory.
    is_kept: bool,
}

struct Host<'h, 'p> {
    p: &'h mut Printer<'p>,
    uniformity: &'h Uniformity,
    shapes: &'h Shapes,
    loops: &'h HashMap<Label, Counted>,
    /// The registers that each gang keeps from one region to another.
    kept: BTreeSet<Reg>,
    /// The scalars that follow from a gang's position, and that each region works out again.
    positions: HashMap<Reg, &'p Stmt>,
    arrays: HashMap<usize, Home>,
    regions: usize,
}

impl Host<'_, '_> {
    /// Defines the workgroup's memory, with room for all that a gang keeps from one region to another.
    fn scratch(&mut self, steps: &[Step<'_>]) {
        let (program, p, gangs, mut all) = (self.p.program, &mut *self.p, self.shapes.gangs, Vec::new());
        regions(steps, &mut all);
        let (mut users, mut local_bytes) = (HashMap::<usize, usize>::new(), 0);
        for uses in all.into_iter().map(|region| Uses::of(program, region)) {
            let outlive = uses.inputs.into_iter().chain(uses.moved);
            self.kept.extend(
                outlive.filter(|reg| self.uniformity.varies[*reg] && !self.positions.contains_key(reg)),
            );
            uses.arrays.into_keys().for_each(|memory| *users.entry(memory).or_default() += 1);
        }

        p.line("struct Scratch {");
        for (index, memory) in program.memories.iter().enumerate() {
            let (mut extent, mut position, mut is_local) = (String::new(), "", false);
            if let Some(&users) = users.get(&index) {
                is_local = local_bytes + memory.size <= MAX_LOCAL_ARRAYS;
                local_bytes += memory.size * u32::from(is_local);
                self.arrays.insert(index, Home { is_local, is_kept: users > 1 });
                if users > 1 {
                    (extent, position) = (format!("[{gangs}]"), "[gang]");
                }
            } else if memory.space != Space::Workgroup {
                continue;
            }
            line!(p, "union Memory{index} m{index}{extent} ALIGNED(64);");
            if !is_local {
                p.memory_homes.insert(index, format!("s->m{index}{position}"));
            }
        }
        for &reg in &self.kept {
            line!(p, "{} r{reg}[{gangs}];", self.shapes.c_type(program, reg));
        }
        p.line("};");
        p.line("EXPORT const u64 rhi_scratch_size = sizeof(struct Scratch);");
    }

    fn entry(&mut self, steps: &[Step<'_>]) {
        let (program, p) = (self.p.program, &mut *self.p);
        let (mut regs, mut communicates) = (Vec::new(), false);
        walk(&program.body, &mut |stmt| {
            regs.extend(program.writes(stmt).into_iter().filter(|&reg| !self.uniformity.varies[reg]));
            if let Stmt::Let(_, Op::Atomic(_, address, _)) = stmt {
                communicates |= program.memories[address.memory].space != Space::Workgroup;
            }
        });
        line!(p, "EXPORT const u64 rhi_groups_communicate = {};", u32::from(communicates));
        line!(
            p,
            "EXPORT void {ENTRY}(const struct Buffer *args, const u32 groups[3], u64 first, u64 end, void *restrict scratch) {{"
        );
        p.line("struct Scratch *const s = scratch;");
        let buffers = p.memories(|space| matches!(space, Space::Buffer { .. }));
        for (argument, (index, _)) in buffers.iter().enumerate() {
            line!(p, "u8 *const m{index} = (u8 *)(__UINTPTR_TYPE__)args[{argument}].start;");
            line!(p, "const u64 size{index} = args[{argument}].size;");
        }
        let buffers = buffers.len();
        p.last_indices();
        for (index, _) in p.memories(|space| *space == Space::Constants) {
            line!(p, "const union Memory{index} m{index} = *(const union Memory{index} *)&args[{buffers}];");
        }
        p.line("const u32 groups_x = groups[0], groups_y = groups[1], groups_z = groups[2];");
        p.line("u32 group_x = first % groups_x, group_y = first / groups_x % groups_y, group_z = first / groups_x / groups_y;");
        p.line("for (; first < end; first++) {");
        p.declare(regs.into_iter().map(|reg| (c_type(program.regs[reg].ty).into(), reg)));
        for (index, _) in p.memories(|space| *space == Space::Workgroup) {
            line!(p, "clear(&s->m{index}, sizeof s->m{index});");
        }
        self.steps(steps);
        self.p.line(
            "if (++group_x == groups_x && (group_x = 0, ++group_y == groups_y)) group_y = 0, group_z++;",
        );
        self.p.line("}");
        self.p.line("}");
    }

    fn steps(&mut self, steps: &[Step<'_>]) {
        for step in steps {
            match *step {
                Step::Once(stmt) => self.p.stmt(stmt, None),
                Step::Move(to, from) => self.p.assign(to, from),
                Step::Each(ref region) => self.region(region),
                Step::If(condition, ref steps) => {
                    line!(self.p, "if ({}) {{", self.p.reg(condition));
                    self.steps(steps);
                    self.p.line("}");
                }
                Step::Scope(label, ref steps) => {
                    self.steps(steps);
                    self.p.label(label);
                }
                Step::Loop(label, ref steps) => {
                    self.p.line("for (;;) {");
                    self.steps(steps);
                    self.p.label(label);
                    self.p.line("}");
                }
                Step::Goto(label) => self.p.goto(label),
            }
        }
    }

    fn region(&mut self, region: &[Item<'_>]) {
        let (program, p, shapes) = (self.p.program, &mut *self.p, self.shapes);
        let (Uses { written, inputs, moved, arrays }, [width, height, _]) =
            (Uses::of(program, region), program.workgroup_size);
        self.regions += 1;
        p.copy = self.regions;
        line!(p, "ROLLED for (u32 gang = 0; gang < {}; gang++) {{", shapes.gangs);
        line!(p, "const u32 index = gang * {};", shapes.width);
        line!(
            p,
            "const u32 x = index % {width}, y = index / {width} % {height}, z = index / {};",
            width * height
        );
        let (mut repeated, mut pending) = (BTreeMap::new(), Vec::from_iter(inputs.iter().copied()));
        while let Some(reg) = pending.pop() {
            if let Some(&stmt) = self.positions.get(&reg) {
                repeated.insert(reg, stmt);
                pending.extend(program.reads(stmt));
            }
        }
        let own = written.iter().chain(&inputs).chain(&moved).chain(repeated.keys());
        let own = own.filter(|&&reg| self.uniformity.varies[reg]);
        p.declare(own.map(|&reg| (shapes.c_type(program, reg), reg)));
        // A register's number is above those of its operands.
        repeated.values().for_each(|stmt| p.stmt(stmt, None));
        for reg in inputs.iter().filter(|reg| self.kept.contains(reg)) {
            line!(p, "r{reg} = s->r{reg}[gang];");
        }
        let local = || {
            arrays
                .iter()
                .map(|(memory, stores)| (memory, stores, self.arrays[memory]))
                .filter(|it| it.2.is_local)
        };
        for (memory, _, home) in local() {
            let first = if home.is_kept { format!(" = s->m{memory}[gang]") } else { String::new() };
            line!(p, "union Memory{memory} m{memory}{first};");
        }

        Gang::write(p, shapes, self.loops, region);

        for (memory, ..) in local().filter(|&(_, &stores, home)| stores && home.is_kept) {
            line!(p, "s->m{memory}[gang] = m{memory};");
        }
        for reg in written.iter().chain(&moved).filter(|reg| self.kept.contains(reg)) {
            line!(p, "s->r{reg}[gang] = r{reg};");
        }
        p.line("}");
        p.copy = 0;
    }
}
