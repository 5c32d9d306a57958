//! The kernel for the host, as its [plan](super::plan) lays it out.

use std::collections::{BTreeSet, HashMap};

use rhi_core::backend::ENTRY;

use super::lanes::Lanes;
use super::plan::{Condition, Contents, Item, Region, Step, plan};
use super::printer::{Printer, c_type, line, list};
use crate::fault::Result;
use crate::ir::{Address, Input, Label, Op, Program, Reg, Space, Stmt, Type, walk};
use crate::uniformity::Uniformity;

/// Indices that step by more than this are left to their clamps.
const MAX_STRIDE: u32 = 1 << 16;

/// About the most instructions that the compiler gets through in a second, once they are inlined and copied.
const SMALL: usize = 2500;

/// Whether vectorising a kernel is worth the time that it takes to compile.
pub(super) fn is_small(program: &Program) -> bool {
    const LONG: [&str; 7] = ["sin", "cos", "tan", "exp", "log", "pow", "half"];
    let mut instructions = 0;
    walk(&program.body, &mut |stmt| {
        instructions += match stmt {
            Stmt::Let(_, Op::Call(name, _)) if LONG.iter().any(|part| name.contains(part)) => 50,
            Stmt::Let(reg, Op::Call(..) | Op::Load(..)) | Stmt::Store(_, reg)
                if program.regs[*reg].ty == Type::F16 =>
            {
                25
            }
            Stmt::Let(_, Op::Convert(_)) => 0,
            _ if stmt.address().is_some() => 5,
            _ => 1,
        };
    });
    instructions <= SMALL
}

pub(super) fn kernel(p: &mut Printer<'_>, uniformity: &Uniformity, vectorise: bool) -> Result<()> {
    let program = p.program;
    let lanes = Lanes::new(program, uniformity);
    let steps = plan(program, uniformity, &lanes, vectorise)?;
    let mut host = Host { p, uniformity, lanes: &lanes, copies: 0 };
    host.scratch(&steps);
    host.entry(&steps);
    Ok(())
}

/// What a region does with registers and memory.
#[derive(Default)]
struct Uses<'a> {
    written: BTreeSet<Reg>,
    /// Read, and not written.
    inputs: BTreeSet<Reg>,
    /// Parameters of lifted labels.
    moved: Vec<Reg>,
    addresses: Vec<&'a Address>,
    /// Its invocations can run side by side: it has no loop, and they share nothing but what a race would.
    independent: bool,
}

impl<'a> Uses<'a> {
    fn of(program: &Program, region: &Region<'a>) -> Self {
        let mut uses = Self { independent: region.eager, ..Self::default() };
        for item in &region.items {
            match *item {
                Item::Stmt(stmt) => walk(std::slice::from_ref(stmt), &mut |stmt| {
                    let Contents { repeats, atomic, private, .. } = Contents::of_one(program, stmt);
                    uses.independent &= !(repeats || atomic || private);
                    uses.written.extend(program.writes(stmt));
                    uses.inputs.extend(program.reads(stmt));
                    uses.addresses.extend(stmt.address());
                }),
                Item::Move(to, from) => {
                    uses.moved.push(to);
                    uses.inputs.insert(from);
                }
                Item::Vote(condition) => _ = uses.inputs.insert(condition),
                Item::Label(_) => {}
            }
        }
        uses.inputs.retain(|reg| !uses.written.contains(reg));
        uses
    }
}

fn regions<'s, 'a>(steps: &'s [Step<'a>], found: &mut Vec<&'s Region<'a>>) {
    for step in steps {
        match step {
            Step::Each(region) => found.push(region),
            Step::If(_, steps) | Step::Scope(_, steps) | Step::Loop(_, steps) => regions(steps, found),
            _ => {}
        }
    }
}

struct Host<'h, 'p> {
    p: &'h mut Printer<'p>,
    uniformity: &'h Uniformity,
    lanes: &'h Lanes<'h>,
    copies: usize,
}

impl Host<'_, '_> {
    /// Defines the workgroup's memory, with room for all that an invocation keeps from one region to another.
    fn scratch(&mut self, steps: &[Step<'_>]) {
        let (program, p, mut all) = (self.p.program, &mut *self.p, Vec::new());
        regions(steps, &mut all);
        let (mut kept, mut users) = (BTreeSet::new(), HashMap::<usize, usize>::new());
        for uses in all.into_iter().map(|region| Uses::of(program, region)) {
            let outlive = uses.inputs.into_iter().chain(uses.moved);
            kept.extend(
                outlive.filter(|&reg| self.uniformity.varies[reg] && self.lanes.stride(reg).is_none()),
            );
            let memories: BTreeSet<_> = uses.addresses.iter().map(|address| address.memory).collect();
            memories.into_iter().for_each(|memory| *users.entry(memory).or_default() += 1);
        }

        let [width, height, depth] = program.workgroup_size;
        p.line("struct Scratch {");
        for (index, memory) in program.memories.iter().enumerate() {
            let (extent, position) = match memory.space {
                Space::Workgroup => (String::new(), ""),
                Space::Private if users.get(&index) > Some(&1) => {
                    (format!("[{}][{width}]", height * depth), "[row][x]")
                }
                _ => continue,
            };
            line!(p, "union Memory{index} m{index}{extent} ALIGNED(64);");
            p.memory_homes.insert(index, format!("s->m{index}{position}"));
        }
        for reg in kept {
            line!(p, "{} r{reg}[{}][{width}] ALIGNED(64);", c_type(program.regs[reg].ty), height * depth);
            p.register_homes.insert(reg, format!("s->r{reg}[row][x]"));
        }
        p.line("};");
        p.line("const u64 rhi_scratch_size = sizeof(struct Scratch);");
    }

    fn entry(&mut self, steps: &[Step<'_>]) {
        let p = &mut *self.p;
        line!(
            p,
            "void {ENTRY}(const struct Buffer *args, const u32 groups[3], u64 first, u64 end, void *restrict scratch) {{"
        );
        p.line("struct Scratch *const s = scratch;");
        let buffers = p.memories(|space| matches!(space, Space::Buffer { .. })).len();
        for index in 0..buffers {
            line!(p, "u8 *const m{index} = (u8 *)(__UINTPTR_TYPE__)args[{index}].start;");
            line!(p, "const u64 size{index} = args[{index}].size;");
        }
        p.last_indices();
        for (index, _) in p.memories(|space| *space == Space::Constants) {
            line!(p, "const union Memory{index} m{index} = *(const union Memory{index} *)&args[{buffers}];");
        }
        p.line("const u32 groups_x = groups[0], groups_y = groups[1], groups_z = groups[2];");
        p.line("u32 group_x = first % groups_x, group_y = first / groups_x % groups_y, group_z = first / groups_x / groups_y;");
        p.line("for (; first < end; first++) {");
        p.line("u32 votes = 0;");
        p.variables();
        for (index, _) in p.memories(|space| *space == Space::Workgroup) {
            line!(p, "__builtin_memset(&s->m{index}, 0, sizeof s->m{index});");
        }
        self.steps(steps, None);
        self.p.line(
            "if (++group_x == groups_x && (group_x = 0, ++group_y == groups_y)) group_y = 0, group_z++;",
        );
        self.p.line("}");
        self.p.line("}");
    }

    /// `next` is the label that control comes to by falling off the end.
    fn steps(&mut self, steps: &[Step<'_>], next: Option<Label>) {
        for step in steps {
            match *step {
                Step::Once(stmt) => self.p.stmt(stmt, None),
                Step::Move(to, from) => self.p.assign(to, from),
                Step::Each(ref region) => self.region(region),
                Step::If(ref condition, ref steps) => {
                    let condition = match *condition {
                        Condition::Register(reg) => self.p.reg(reg),
                        Condition::Split => {
                            format!("votes != 0 && votes != {}", self.p.program.invocations())
                        }
                        Condition::Carried => "votes".into(),
                    };
                    line!(self.p, "if ({condition}) {{");
                    self.steps(steps, None);
                    self.p.line("}");
                }
                Step::Scope(label, ref steps) => {
                    self.steps(steps, Some(label));
                    self.p.label(label);
                }
                Step::Loop(label, ref steps) => {
                    self.p.open_loop(label);
                    self.steps(steps, Some(label));
                    self.p.line("}");
                }
                Step::Goto(label) if next == Some(label) => {}
                Step::Goto(label) => self.p.goto(label),
            }
        }
    }

    fn region(&mut self, region: &Region<'_>) {
        let (uses, [width, height, depth]) =
            (Uses::of(self.p.program, region), self.p.program.workgroup_size);
        if let Some(Item::Vote(_)) = region.items.last() {
            self.p.line("votes = 0;");
        }
        line!(self.p, "ROLLED for (u32 row = 0; row < {}; row++) {{", height * depth);
        line!(self.p, "const u32 y = row % {height}, z = row / {height};");
        let mut starts = BTreeSet::new();
        let linear: Vec<_> =
            uses.inputs.iter().copied().filter(|&reg| self.start(reg, &uses, &mut starts)).collect();

        // An index that is in range at both ends of the row, and does not wrap, needs no clamp in between.
        let (mut checks, mut checked) = (BTreeSet::new(), HashMap::new());
        for address in uses.addresses.iter().filter(|_| uses.independent) {
            for index in &address.indices {
                if let (reg, Some(stride @ 1..=MAX_STRIDE)) = (index.value, self.lanes.stride(index.value))
                    && self.start(reg, &uses, &mut starts)
                {
                    checks.insert(format!(
                        "(u64)(u32)first{reg} + {} <= {}",
                        stride * (width - 1),
                        Printer::last(address, index)
                    ));
                    checked.insert(reg, format!("((u64)(u32)first{reg} + (u64)x * {stride})"));
                }
            }
        }
        if checks.is_empty() {
            self.row(region, &linear, uses.independent);
        } else {
            line!(self.p, "if ({}) {{", list(checks, " && "));
            self.p.checked = checked;
            self.row(region, &linear, true);
            self.p.checked.clear();
            self.p.line("} else {");
            self.row(region, &linear, false);
            self.p.line("}");
        }
        self.p.line("}");
    }

    /// Defines `first{reg}`, the value at `x = 0`, if the register has one that is known ahead of the region.
    fn start(&mut self, reg: Reg, uses: &Uses<'_>, defined: &mut BTreeSet<Reg>) -> bool {
        let (varies, Some(op)) = (&self.uniformity.varies, self.lanes.op(reg)) else { return false };
        if defined.contains(&reg) {
            return true;
        }
        let known = |operand: Reg| {
            if varies[operand] {
                self.start(operand, uses, defined)
            } else {
                !uses.written.contains(&operand)
            }
        };
        if !op.operands().all(known) {
            return false;
        }
        let (ty, p) = (self.p.program.regs[reg].ty, &mut *self.p);
        let value = match op {
            Op::Input(Input::Local(0)) => "0".into(),
            _ => p.op(
                ty,
                op,
                |operand| if varies[operand] { format!("first{operand}") } else { p.reg(operand) },
            ),
        };
        line!(p, "const {} first{reg} = {value};", c_type(ty));
        defined.insert(reg)
    }

    fn row(&mut self, region: &Region<'_>, linear: &[Reg], independent: bool) {
        let p = &mut *self.p;
        self.copies += 1;
        p.copy = self.copies;
        line!(
            p,
            "{} for (u32 x = 0; x < {}; x++) {{",
            if independent { "INDEPENDENT" } else { "ROLLED" },
            p.program.workgroup_size[0]
        );
        for &reg in linear {
            match self.lanes.stride(reg) {
                Some(stride @ 1..) => line!(p, "r{reg} = (u32)first{reg} + x * {stride}u;"),
                _ => line!(p, "r{reg} = first{reg};"),
            }
        }
        for item in &region.items {
            match *item {
                Item::Stmt(stmt) => p.stmt(stmt, None),
                Item::Move(to, from) => p.assign(to, from),
                Item::Vote(condition) => line!(p, "votes += {};", p.reg(condition)),
                Item::Label(label) => p.label(label),
            }
        }
        p.line("}");
        p.copy = 0;
    }
}
