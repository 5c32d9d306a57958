//! The code that a [checked](crate::CompileDesc::checked) kernel has beside its own, which fills in its [report](crate::report).
//!
//! To find races, each scalar of workgroup memory has two *marks*, of its last write and of its last read. A mark is an *epoch*, which
//! counts the barriers that an invocation has passed, and that invocation. Two accesses race if they have one epoch.

use std::collections::HashMap;

use rhi_core::BindingLocation;
use rhi_core::backend::Language;

use super::Lowerer;
use super::memory::Value;
use crate::fault::Span;
use crate::ir::{Address, Atomic, Func, Index, Input, Load, Memory, Op, Reg, Space, Stmt};
use crate::numeric::Arithmetic;
use crate::report::{self, Site};
use crate::types::{Count, Scalar, Type};

/// A mark's low bits have the invocation's local index plus 1. `SEVERAL` is added once another has read too.
const INVOCATION: u32 = (1 << 16) - 1;
const SEVERAL: u32 = 1 << 16;
/// What the two kinds of barrier add to an epoch. That of a workgroup also clears the count of the other.
const SUBGROUP_BARRIER: u32 = 1 << 17;
const WORKGROUP_BARRIER: f64 = (1u64 << 37) as f64;

pub(super) struct Checks {
    pub(super) sites: Vec<Site>,
    report: usize,
    /// For each workgroup memory that is watched: its name, the memory of its marks, and the bytes that a pair of those stands for.
    marks: HashMap<usize, (String, usize, u32)>,
    /// The memory with each invocation's epoch, if races are looked for.
    epochs: Option<usize>,
}

/// An index of the source, which must be in range when it is used.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bound {
    pub(super) index: Reg,
    pub(super) length: Reg,
    /// The whole expression, and what it indexes.
    pub(super) access: Span,
    pub(super) base: Span,
}

impl Lowerer<'_> {
    /// Comes after the last resource. Only SPIR-V has a use for the location.
    pub(super) fn declare_report(&mut self, location: BindingLocation) {
        let space = Space::Buffer {
            location,
            is_uniform: false,
            writable: true,
            alignment: 4,
            runtime: Some((0, 4)),
        };
        self.b.program.memories.push(Memory {
            space,
            size: 4,
            ty: Type::array(Type::Atomic(Scalar::U32), Count::Runtime),
        });
        let report = self.b.program.memories.len() - 1;
        self.checks = Some(Checks { sites: Vec::new(), report, marks: HashMap::new(), epochs: None });
    }

    /// Looks for races on a workgroup variable, where there is room for its marks.
    pub(super) fn watch(&mut self, memory: usize, name: &str) {
        let (Some(checks), Language::HostC) = (&mut self.checks, self.support.language) else { return };
        let (invocations, memories) = (self.b.program.invocations(), &mut self.b.program.memories);
        let unit = memories[memory].ty.traits().scalars.iter().map(Scalar::size).min().unwrap_or(4);
        let size = memories[memory].size / unit * 16;
        let mut add = |size: u32| {
            memories.push(Memory { space: Space::Workgroup, size, ty: Type::Void });
            memories.len() - 1
        };
        checks.epochs.get_or_insert_with(|| add(8 * invocations));
        checks.marks.insert(memory, (name.into(), add(size), unit));
    }

    /// The length of what a value or a pointer of this type indexes.
    pub(super) fn length_of(&mut self, whole: &Value, ty: &Type) -> Reg {
        match (ty.count(), whole) {
            (_, Value::Handle(handle, _)) => {
                self.b.number(Scalar::U32, self.b.program.handles[*handle].count.unwrap_or(1))
            }
            (Some(count), _) => self.b.number(Scalar::U32, count),
            (None, _) => self.b.define(Scalar::U32, Op::Input(Input::Length(whole.place().memory()))),
        }
    }

    pub(super) fn check_bounds(&mut self, bounds: &[Bound]) {
        for &Bound { index, length, access, base } in if self.checks.is_some() { bounds } else { &[] } {
            let (ty, index) = (self.b.ty(index), self.b.convert(Scalar::U32, index));
            let is_outside = self.b.call(Func::Le, &[length, index]);
            self.fail_if(is_outside, Site::Index { access, base, ty }, [index, length]);
        }
    }

    /// The start of a record.
    fn record_head(&mut self, site: Site) -> Vec<Reg> {
        let sites = &mut self.checks.as_mut().expect("the kernel is checked").sites;
        sites.push(site);
        let number = sites.len() as u32;
        [vec![self.b.number(Scalar::U32, number)], self.global_id()].concat()
    }

    /// Past the report's end, it changes nothing.
    fn change_report(&mut self, function: Atomic, word: Reg, operands: Vec<Reg>) -> Reg {
        let memory = self.checks.as_ref().expect("the kernel is checked").report;
        let indices = vec![Index { value: word, count: None, stride: 4, is_inside: false }];
        self.b.define(
            Scalar::U32,
            Op::Atomic(
                function,
                Address { memory, ty: Scalar::U32, offset: 0, indices, token: None },
                operands,
            ),
        )
    }

    fn write_report(&mut self, start: Reg, words: &[Reg]) {
        for (offset, &word) in (0..).zip(words) {
            let place = self.b.call_with(Func::Add, start, offset);
            self.change_report(Atomic::Store, place, vec![word]);
        }
    }

    /// Only the first fault is kept.
    fn fail_if(&mut self, is_fault: Reg, site: Site, values: [Reg; 2]) {
        self.only_if(is_fault, Span::UNDEFINED, |this| {
            let (record, zero) =
                ([this.record_head(site), values.into()].concat(), this.b.number(Scalar::U32, 0));
            let earlier = this.change_report(Atomic::CompareExchange, zero, vec![zero, record[0]]);
            let is_first = this.b.call_with(Func::Eq, earlier, 0);
            this.only_if(is_first, Span::UNDEFINED, |this| this.write_report(zero, &record));
        });
    }

    /// It does nothing unless the kernel is checked.
    pub(super) fn print(&mut self, arguments: &[Value], call: Span) {
        if self.checks.is_none() {
            return;
        }
        let arguments = Vec::from_iter(arguments.iter().map(Value::scalars));
        let types = arguments.iter().map(|regs| (self.b.ty(regs[0]), regs.len() as u32)).collect();
        let mut record = self.record_head(Site::Print { call, arguments: types });
        for reg in arguments.concat() {
            let (word, b) = (if self.b.ty(reg).size() == 8 { Scalar::U64 } else { Scalar::U32 }, &mut self.b);
            let bits = match b.ty(reg) {
                Scalar::F16 | Scalar::F32 => {
                    let single = b.convert(Scalar::F32, reg);
                    b.call_as(word, Func::Bits, &[single])
                }
                Scalar::F64 => b.call_as(word, Func::Bits, &[reg]),
                _ => b.convert(word, reg),
            };
            record.push(b.convert(Scalar::U32, bits));
            if word == Scalar::U64 {
                let count = b.number(Scalar::U32, 32);
                let high = b.call(Func::Shr, &[bits, count]);
                record.push(b.convert(Scalar::U32, high));
            }
        }
        // The count stops growing once the report is full, so it cannot wrap round.
        let [place, length] =
            [report::PRINTED, record.len() as u32].map(|number| self.b.number(Scalar::U32, number));
        let asked = self.change_report(Atomic::Load, place, Vec::new());
        let has_room = self.b.call_with(Func::Le, asked, report::WORDS);
        self.only_if(has_room, Span::UNDEFINED, |this| {
            let before = this.change_report(Atomic::Add, place, vec![length]);
            let start = this.b.call_with(Func::Add, before, report::PRINTED + 1);
            this.write_report(start, &record);
        });
    }

    /// The invocation's epoch and its address, if races are looked for.
    fn epoch(&mut self) -> Option<(Reg, Address)> {
        let (memory, count) = (self.checks.as_ref()?.epochs?, Some(self.b.program.invocations()));
        let indices = vec![Index { value: self.local_index(), count, stride: 8, is_inside: false }];
        let address = Address { memory, ty: Scalar::U64, offset: 0, indices, token: None };
        Some((self.b.define(Scalar::U64, Op::Load(address.clone(), Load::Plain)), address))
    }

    /// Comes with each barrier for workgroup memory.
    pub(super) fn pass_barrier(&mut self, of_subgroup: bool) {
        let Some((epoch, address)) = self.epoch() else { return };
        let own = self.b.call_with(Func::Rem, epoch, WORKGROUP_BARRIER);
        let (base, step) = (self.b.sub(epoch, own), self.b.call_with(Func::Add, own, SUBGROUP_BARRIER));
        let step = match of_subgroup {
            true => self.b.call_with(Func::Rem, step, WORKGROUP_BARRIER),
            false => self.b.number(Scalar::U64, WORKGROUP_BARRIER),
        };
        let next = self.b.add(base, step);
        self.b.push(Stmt::Store(address, next));
    }

    /// Comes with each access that is not atomic.
    pub(super) fn mark(&mut self, address: &Address, writes: bool) {
        let Some((variable, memory, unit)) =
            self.checks.as_ref().and_then(|it| it.marks.get(&address.memory)).cloned()
        else {
            return;
        };
        let Some((epoch, _)) = self.epoch() else { return };
        let index = self.local_index();
        let (index, first) = (self.b.convert(Scalar::U64, index), self.b.call_with(Func::Add, epoch, 1));
        let own = self.b.add(first, index);
        for of_writes in [true, false] {
            let indices = address
                .indices
                .iter()
                .map(|index| Index { stride: index.stride / unit * 16, ..*index })
                .collect();
            let offset = address.offset / unit * 16 + 8 * u32::from(of_writes);
            let place = Address { memory, ty: Scalar::U64, offset, indices, token: None };
            let (function, operands) =
                if of_writes == writes { (Atomic::Exchange, vec![own]) } else { (Atomic::Load, Vec::new()) };
            let old = self.b.define(Scalar::U64, Op::Atomic(function, place.clone(), operands));
            // Less the epoch and 1, a mark of this epoch is a local index, perhaps with `SEVERAL`.
            let other = self.b.sub(old, first);
            let tests =
                [self.b.call_with(Func::Lt, other, SEVERAL + INVOCATION), self.b.call(Func::Ne, &[old, own])];
            let is_other = self.b.call(Func::And, &tests);
            if !writes && !of_writes {
                let several = self.b.call_with(Func::Or, old, SEVERAL);
                self.only_if(is_other, Span::UNDEFINED, |this| this.b.push(Stmt::Store(place, several)));
                continue;
            }
            let other = self.b.call_with(Func::And, other, INVOCATION);
            let values =
                [self.b.convert(Scalar::U32, other), self.b.number(Scalar::U32, u32::from(of_writes))];
            self.fail_if(
                is_other,
                Site::Race { access: self.span, variable: variable.clone(), writes },
                values,
            );
        }
    }
}
