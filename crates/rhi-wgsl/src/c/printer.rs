//! The C for one invocation's statements, which is the same in every dialect.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::{self, Write};

use rhi_core::backend::Language;

use super::gpu::masks::{self, Masks};
use super::gpu::{runs, unchecked};
use crate::ir::{
    Address, Atomic, Func, Index, Input, Label, Load, Memory, Native, Op, Program, Reg, Scalar, Space, Stmt,
    walk,
};
use crate::pass::strides::Strided;

pub(super) const AXES: [char; 3] = ['x', 'y', 'z'];

/// Writes a line, given as to `format!`.
macro_rules! line {
    ($printer:expr, $($text:tt)+) => {{
        let text = format!($($text)+);
        $printer.line(&text)
    }};
}
pub(super) use line;

pub(super) struct Printer<'a> {
    pub(super) program: &'a Program,
    pub(super) language: Language,
    text: String,
    indent: usize,
    /// The text that stands for a register or a memory, where that is not its name.
    pub(super) register_homes: HashMap<Reg, String>,
    pub(super) memory_homes: HashMap<usize, String>,
    /// The loops that are given a count of their own, so that they end.
    pub(super) guarded: HashSet<Label>,
    /// What picks the invocation's own scalar from an element of private memory.
    pub(super) private_lane: &'static str,
    /// Conditions that the compiler must not see into.
    pub(super) hidden: HashSet<Reg>,
    /// The loops whose first turns [run unchecked](unchecked).
    pub(super) strided: HashMap<Label, Strided<'a>>,
    /// In those turns: the condition that is known to hold, and the text of each index that is known to be in range.
    pub(super) assumed: Option<Reg>,
    pub(super) proven: HashMap<Reg, String>,
    /// Set wherever a GPU must keep track of a subgroup's active invocations.
    pub(super) masks: Option<Masks<'a>>,
    /// Tells apart the labels, from `first_copied` on, of statements that are printed more than once.
    pub(super) copy: usize,
    pub(super) first_copied: Label,
    jumped_to: HashSet<(Label, usize)>,
}

/// The type that holds a register on the host. An `f16` is held as an `f32`, and rounded after each operation.
pub(super) fn c_type(ty: Scalar) -> &'static str {
    match ty {
        Scalar::I32 => "i32",
        Scalar::U64 => "u64",
        Scalar::I64 => "i64",
        Scalar::F16 | Scalar::F32 => "f32",
        Scalar::F64 => "f64",
        _ => "u32",
    }
}

/// The type that holds it in memory.
pub(super) fn stored_type(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool | Scalar::U8 => "u8",
        Scalar::F16 | Scalar::U16 => "u16",
        _ => c_type(ty),
    }
}

/// Whether a GPU's prelude has the function for `f16`. The others are done in `f32`.
fn has_half_form(func: Func) -> bool {
    matches!(
        func,
        Func::Add | Func::Sub | Func::Mul | Func::Fma | Func::Neg | Func::Abs | Func::Select | Func::F16Bits
    )
}

fn literal(ty: Scalar, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Scalar::F16 | Scalar::F32 if single.is_finite() => format!("{single:?}f"),
        Scalar::F64 if double.is_finite() => format!("{double:?}"),
        Scalar::F16 | Scalar::F32 => format!("as_float_u32({bits:#x}u)"),
        Scalar::F64 => format!("as_float_u64({bits:#x}ull)"),
        Scalar::I32 => format!("(i32){bits}u"),
        Scalar::I64 => format!("(i64){bits}ull"),
        Scalar::U64 => format!("{bits}ull"),
        _ => format!("{bits}u"),
    }
}

/// The preludes' name for a [`Func`] or an [`Atomic`]: its own, in snake case.
pub(super) fn c_name(function: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{function:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}

pub(super) fn list(items: impl IntoIterator<Item = impl fmt::Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl<'a> Printer<'a> {
    pub(super) fn new(program: &'a Program, language: Language, prelude: String) -> Self {
        Self {
            program,
            language,
            text: prelude,
            indent: 0,
            register_homes: HashMap::new(),
            memory_homes: HashMap::new(),
            guarded: HashSet::new(),
            hidden: HashSet::new(),
            private_lane: "",
            strided: HashMap::new(),
            assumed: None,
            proven: HashMap::new(),
            masks: None,
            copy: 0,
            first_copied: 0,
            jumped_to: HashSet::new(),
        }
    }

    /// Whether it is an `f16` that has a type of its own, as on a GPU.
    fn is_half(&self, ty: Scalar) -> bool {
        ty == Scalar::F16 && self.language != Language::HostC
    }

    pub(super) fn c_type(&self, ty: Scalar) -> &'static str {
        if self.is_half(ty) { "f16" } else { c_type(ty) }
    }

    pub(super) fn finish(self) -> String {
        self.text
    }

    /// Indents by the braces that lines end and start with.
    pub(super) fn line(&mut self, text: &str) {
        self.indent -= usize::from(text.starts_with('}'));
        let _ = writeln!(self.text, "{:1$}{text}", "", 2 * self.indent);
        self.indent += usize::from(text.ends_with('{'));
    }

    pub(super) fn memories(&self, wanted: impl Fn(&Space) -> bool) -> Vec<(usize, &'a Memory)> {
        self.program.memories.iter().enumerate().filter(|(_, memory)| wanted(&memory.space)).collect()
    }

    /// Gives each memory of a fixed size a union of an array for each type in it, and defines the tables. Each element of
    /// a private memory is a vector if `in_gangs`.
    pub(super) fn types(&mut self, in_gangs: bool) {
        let mut used = vec![BTreeSet::new(); self.program.memories.len()];
        walk(&self.program.body, &mut |stmt| {
            _ = stmt
                .address()
                .map(|address| used[address.memory].insert((stored_type(address.ty), address.ty.size())))
        });
        self.line("");
        for (index, Memory { space, size, .. }) in
            self.memories(|space| !matches!(space, Space::Buffer { .. }))
        {
            let vector = if in_gangs && *space == Space::Private { "v" } else { "" };
            let arrays =
                used[index].iter().map(|(ty, each)| format!(" {vector}{ty} as_{ty}[{}];", size / each));
            let bytes = if vector.is_empty() { format!(" u8 bytes[{size}];") } else { String::new() };
            line!(self, "union Memory{index} {{{bytes}{} }};", list(arrays, ""));
            if let Space::Table(bytes) = space
                && !used[index].is_empty()
            {
                line!(self, "TABLE union Memory{index} m{index} = {{{{{}}}}};", list(bytes, ","));
            }
        }
    }

    /// Defines the largest index of each runtime array. `size{i}` is the length of buffer `i`.
    pub(super) fn last_indices(&mut self) {
        for (index, memory) in self.program.memories.iter().enumerate() {
            if let Space::Buffer { runtime: Some((offset, stride)), .. } = memory.space {
                line!(self, "const u32 last{index} = (u32)((size{index} - {offset}) / {stride} - 1);");
            }
        }
    }

    /// Declares registers, each after its type, and sets them to zero. Constants are left out.
    pub(super) fn declare(&mut self, regs: impl IntoIterator<Item = (String, Reg)>) {
        let mut regs =
            Vec::from_iter(regs.into_iter().filter(|&(_, reg)| self.program.regs[reg].constant.is_none()));
        regs.sort_unstable();
        regs.dedup();
        for row in regs.chunk_by(|a, b| a.0 == b.0).flat_map(|of_type| of_type.chunks(10)) {
            line!(self, "{} {};", row[0].0, list(row.iter().map(|(_, reg)| format!("r{reg} = {{0}}")), ", "));
        }
    }

    pub(super) fn reg(&self, reg: Reg) -> String {
        match self.program.regs[reg].constant {
            Some(bits) if self.is_half(self.program.regs[reg].ty) => {
                format!("f16_from_u32({:#x})", half::f16::from_f32(f32::from_bits(bits as u32)).to_bits())
            }
            Some(bits) => literal(self.program.regs[reg].ty, bits),
            None => self.register_homes.get(&reg).cloned().unwrap_or_else(|| format!("r{reg}")),
        }
    }

    /// The largest value that an index may have.
    pub(super) fn last(address: &Address, index: &Index) -> String {
        index.count.map_or_else(|| format!("last{}", address.memory), |count| format!("{}u", count - 1))
    }

    /// A memory as an array of the scalars that an address is among.
    pub(super) fn array(&self, address: &Address) -> String {
        let (memory, ty) = (address.memory, stored_type(address.ty));
        match self.program.memories[memory].space {
            Space::Buffer { .. } => format!("((GLOBAL {ty} *)m{memory})"),
            _ => format!("{}.as_{ty}", self.memory_homes.get(&memory).unwrap_or(&format!("m{memory}"))),
        }
    }

    /// The place of an address in its [array](Self::array), given the text of each index.
    pub(super) fn position(&self, address: &Address, value: impl Fn(&Index) -> String) -> String {
        let is_buffer = matches!(self.program.memories[address.memory].space, Space::Buffer { .. });
        let (size, widen) = (address.ty.size(), if is_buffer { "(u64)" } else { "" });
        let terms = address.indices.iter().map(|index| match index.stride / size {
            1 => format!("{widen}{}", value(index)),
            stride => format!("{widen}{} * {stride}", value(index)),
        });
        let offset =
            (address.offset > 0 || address.indices.is_empty()).then(|| (address.offset / size).to_string());
        list(terms.chain(offset), " + ")
    }

    /// An index, or the last one if it is out of range.
    pub(super) fn clamped(&self, address: &Address, index: &Index) -> String {
        match (self.proven.get(&index.value), index.is_inside) {
            (Some(text), _) => text.clone(),
            (None, true) => format!("(u32){}", self.reg(index.value)),
            (None, false) => format!("min_u32({}, {})", self.reg(index.value), Self::last(address, index)),
        }
    }

    /// The condition that an address is in range, unless that has been proven.
    pub(super) fn guard(&self, address: &Address) -> Option<String> {
        let open = address.indices.iter().filter(|it| !it.is_inside && !self.proven.contains_key(&it.value));
        let tests =
            open.map(|index| format!("(u32){} <= {}", self.reg(index.value), Self::last(address, index)));
        Some(list(tests, " && ")).filter(|guard| !guard.is_empty())
    }

    /// The scalar at an address. Unless it is `guarded`, each index is clamped.
    pub(super) fn access(&self, address: &Address, guarded: bool) -> String {
        let value =
            |index: &Index| self.clamped(address, &Index { is_inside: index.is_inside || guarded, ..*index });
        let lane = if self.program.is_private(address) { self.private_lane } else { "" };
        format!("{}[{}]{lane}", self.array(address), self.position(address, value))
    }

    fn in_workgroup(&self, address: &Address) -> bool {
        self.program.memories[address.memory].space == Space::Workgroup
    }

    /// The value of an operation whose result is a `ty`.
    pub(super) fn op(&self, ty: Scalar, op: &Op) -> String {
        let (name, of) = (|reg: Reg| self.reg(reg), |reg: Reg| self.program.regs[reg].ty);
        let wide = |reg: Reg| if self.is_half(of(reg)) { format!("widen({})", name(reg)) } else { name(reg) };
        let value = match op {
            Op::Input(Input::Local(axis)) => AXES[*axis].to_string(),
            Op::Input(Input::Group(axis)) => format!("group_{}", AXES[*axis]),
            Op::Input(Input::Groups(axis)) => format!("groups_{}", AXES[*axis]),
            Op::Input(Input::Length(memory)) => format!("last{memory} + 1"),
            Op::Convert(reg) if of(*reg) == ty => return name(*reg),
            Op::Convert(reg) => format!("({}){}", c_type(ty), wide(*reg)),
            Op::Call(func, operands) if self.is_half(of(operands[0])) && has_half_form(*func) => {
                return format!(
                    "{}_f16({})",
                    c_name(func),
                    list(operands.iter().map(|&reg| name(reg)), ", ")
                );
            }
            Op::Call(func, operands) => {
                let of = c_type(of(operands[0]));
                format!("{}_{of}({})", c_name(func), list(operands.iter().map(|&reg| wide(reg)), ", "))
            }
            Op::Load(address, how) => {
                let access = self.access(address, false);
                let space = if self.in_workgroup(address) { "LDS" } else { "GLOBAL" };
                let stored = match how {
                    Load::Once => format!("*(volatile {space} {} *)&{access}", stored_type(address.ty)),
                    _ => access,
                };
                return if ty == Scalar::F16 { format!("f16_from_u32({stored})") } else { stored };
            }
            Op::Atomic(function, address, operands) => {
                let space = if self.in_workgroup(address) { "workgroup" } else { "buffer" };
                let call = |function: Atomic, guarded: bool, operands: &[Reg]| {
                    let operands = String::from_iter(operands.iter().map(|&reg| format!(", {}", name(reg))));
                    format!(
                        "{space}_{}_{}(&{}{operands})",
                        c_name(function),
                        c_type(ty),
                        self.access(address, guarded)
                    )
                };
                let read = call(Atomic::Load, false, &[]);
                match (*function, self.guard(address)) {
                    (Atomic::Load, _) => read,
                    (function, None) => call(function, true, operands),
                    (function, Some(guard)) => {
                        format!("{guard} ? {} : {read}", call(function, true, operands))
                    }
                }
            }
            Op::Native { function: Native::Subgroup(function), operands, .. } => {
                masks::operation(self, *function, operands)
            }
            Op::Native { .. } => unreachable!("tokens are dropped, and the others are only for SPIR-V"),
        };
        match op {
            _ if ty != Scalar::F16 => value,
            Op::Call(Func::F16From | Func::Select, _) => value,
            _ => format!("{}({value})", if self.is_half(ty) { "narrow" } else { "quantize_f32" }),
        }
    }

    pub(super) fn store(&self, address: &Address, value: Reg) -> String {
        let guard = self.guard(address).map_or(String::new(), |guard| format!("if ({guard}) "));
        let cast = match address.ty {
            Scalar::F16 => format!("(u16)f16_bits_{}", self.c_type(address.ty)),
            _ => String::new(),
        };
        format!("{guard}{} = {cast}({});", self.access(address, true), self.reg(value))
    }

    pub(super) fn assign(&mut self, to: Reg, from: Reg) {
        if to != from {
            line!(self, "{} = {};", self.reg(to), self.reg(from));
        }
    }

    fn copy_of(&self, label: Label) -> usize {
        if label >= self.first_copied { self.copy } else { 0 }
    }

    pub(super) fn goto(&mut self, label: Label) {
        self.jumped_to.insert((label, self.copy_of(label)));
        line!(self, "goto l{label}_{};", self.copy_of(label));
    }

    pub(super) fn label(&mut self, label: Label) {
        if self.jumped_to.remove(&(label, self.copy_of(label))) {
            line!(self, "l{label}_{}:;", self.copy_of(label));
        }
    }

    /// `next` is the label that control comes to by falling off the end.
    pub(super) fn body(&mut self, mut body: &[Stmt], next: Option<Label>) {
        while let Some(stmt) = body.first() {
            let run = runs::write(self, body);
            if run == 0 {
                self.stmt(stmt, next);
            }
            body = &body[run.max(1)..];
        }
    }

    pub(super) fn stmt(&mut self, stmt: &Stmt, next: Option<Label>) {
        let program = self.program;
        program.moves(stmt).iter().for_each(|&(parameter, value)| self.assign(parameter, value));
        match stmt {
            Stmt::Let(reg, op) => line!(self, "{} = {};", self.reg(*reg), self.op(program.regs[*reg].ty, op)),
            Stmt::Store(address, value) => line!(self, "{}", self.store(address, *value)),
            Stmt::Barrier(..) => self.line("barrier();"),
            Stmt::If(condition, _, body) => {
                masks::branch(self, *condition);
                let value = if self.assumed == Some(*condition) { "1".into() } else { self.reg(*condition) };
                let is_hidden = self.hidden.contains(condition) && self.assumed != Some(*condition);
                let value = if is_hidden { format!("opaque({value})") } else { value };
                line!(self, "if ({value}) {{");
                self.body(body, None);
                self.line("}");
            }
            Stmt::Scope(label, body) => masks::scope(self, *label, |p| {
                p.body(body, Some(*label));
                p.label(*label);
            }),
            Stmt::Loop(entry, body) => {
                unchecked::write(self, program.edges[*entry].label, body);
                let is_guarded = self.guarded.contains(&program.edges[*entry].label);
                self.line(if is_guarded {
                    "for (u64 turns = ~0ull; turns; turns--) {"
                } else {
                    "for (;;) {"
                });
                self.body(body, Some(program.edges[*entry].label));
                self.line("}");
            }
            Stmt::Jump(edge) if next == Some(program.edges[*edge].label) => {}
            Stmt::Jump(edge) => {
                masks::jump(self, program.edges[*edge].label);
                self.goto(program.edges[*edge].label);
            }
        }
    }
}
