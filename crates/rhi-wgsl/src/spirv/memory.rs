//! Variables, and the loads, stores and atomics on them.
//!
//! A memory has its WGSL type, with a matrix as an array of columns, and an address is walked down that type. The
//! [constants](super::constants) are the exception.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rhi_core::BindingLocation;
use spirv::{Capability, Decoration, GlslStd450Op, Op as Code, Scope, StorageClass};

use super::Emitter;
use super::constants::Words;
use super::writer::{Id, Writer};
use crate::fault::Result;
use crate::ir::{Address, Atomic, Barrier, Index, Input, Memory, Op, Program, Reg, Space, Stmt, walk};
use crate::limits;
use crate::types::{Number, Scalar, Struct, Type};

enum Variable {
    Unused,
    Typed {
        id: Id,
        class: StorageClass,
        /// It is the only member of a block.
        is_wrapped: bool,
        /// The elements of its runtime array.
        length: Option<Id>,
    },
    Words(Words),
}

pub(super) struct Memories(Vec<Variable>);

pub(super) fn bind(w: &mut Writer, variable: Id, BindingLocation { set, binding }: BindingLocation) {
    w.decorate(variable, Decoration::DescriptorSet, &[set]);
    w.decorate(variable, Decoration::Binding, &[binding]);
}

/// Whether the program has this kind of barrier. Only memory that is `Coherent` is put in order by one.
pub(super) fn has_barrier(program: &Program, wanted: Barrier) -> bool {
    let mut found = false;
    walk(&program.body, &mut |stmt| {
        found |= matches!(stmt, Stmt::Barrier(barrier, ..) if *barrier == wanted)
    });
    found
}

impl Memories {
    pub(super) fn declare(w: &mut Writer, program: &Program) -> Result<Self> {
        let mut used = HashSet::new();
        walk(&program.body, &mut |stmt| match stmt {
            Stmt::Let(_, Op::Input(Input::Length(memory))) => _ = used.insert(*memory),
            _ => used.extend(stmt.address().map(|address| address.memory)),
        });
        let mut types = Types {
            w,
            structures: HashMap::new(),
            is_coherent: has_barrier(program, Barrier::Storage),
            has_float_atomics: program.has_float_atomics,
        };
        let declared = program.memories.iter().enumerate().map(|(index, memory)| match memory.space {
            // The backend counts a uniform buffer that is not declared as a storage buffer.
            Space::Buffer { is_uniform: true, .. } => {
                Words::declare(types.w, memory, used.contains(&index)).map(Variable::Words)
            }
            _ if !used.contains(&index) => Ok(Variable::Unused),
            Space::Constants => Words::declare(types.w, memory, true).map(Variable::Words),
            _ => Ok(types.variable(memory)),
        });
        declared.collect::<Result<_>>().map(Self)
    }

    pub(super) fn length(&self, memory: usize) -> Id {
        let Variable::Typed { length: Some(length), .. } = self.0[memory] else {
            unreachable!("it has a runtime array")
        };
        length
    }
}

struct Types<'w> {
    w: &'w mut Writer,
    /// Each structure, with a layout or without.
    structures: HashMap<(*const Struct, bool), Id>,
    is_coherent: bool,
    has_float_atomics: bool,
}

impl Types<'_> {
    fn variable(&mut self, Memory { space, ty, .. }: &Memory) -> Variable {
        let &Space::Buffer { location, writable, runtime, .. } = space else {
            let (class, first) = match space {
                Space::Workgroup => (StorageClass::Workgroup, None),
                Space::Table(bytes) => (StorageClass::Private, Some(self.table(ty, bytes))),
                _ => (StorageClass::Function, None),
            };
            let ty = self.of(ty, false);
            return Variable::Typed {
                id: self.w.variable(class, ty, first),
                class,
                is_wrapped: false,
                length: None,
            };
        };
        let (class, is_wrapped) = (StorageClass::StorageBuffer, !matches!(ty, Type::Struct(_)));
        let members = if is_wrapped { vec![(self.of(ty, true), 0)] } else { self.members(ty, true) };
        let block = self.w.structure(&members, true);
        self.w.decorate(block, Decoration::Block, &[]);
        let id = self.w.variable(class, block, None);
        bind(self.w, id, location);
        if !writable || self.is_coherent {
            self.w.decorate(id, if writable { Decoration::Coherent } else { Decoration::NonWritable }, &[]);
        }
        if ty.traits().scalars.has(Scalar::F16) {
            self.w.need(Capability::StorageBuffer16BitAccess);
        }
        let length =
            runtime.map(|_| self.w.op(Code::ArrayLength, Scalar::U32, &[id, members.len() as u32 - 1]));
        Variable::Typed { id, class, is_wrapped, length }
    }

    fn members(&mut self, ty: &Type, has_layout: bool) -> Vec<(Id, u32)> {
        ty.parts().map(|(member, offset)| (self.of(&member, has_layout), offset)).collect()
    }

    fn of(&mut self, ty: &Type, has_layout: bool) -> Id {
        match ty {
            Type::Atomic(Scalar::F32) if !self.has_float_atomics => self.w.scalar(Scalar::U32),
            Type::Scalar(scalar) | Type::Atomic(scalar) => self.w.scalar(*scalar),
            Type::Vector(scalar, width) => self.w.vector(*scalar, *width),
            Type::Struct(structure) => {
                let key = (Rc::as_ptr(structure), has_layout);
                if !self.structures.contains_key(&key) {
                    let members = self.members(ty, has_layout);
                    self.structures.insert(key, self.w.structure(&members, has_layout));
                }
                self.structures[&key]
            }
            _ => {
                let element = self.of(&ty.part(0).0, has_layout);
                self.w.array(element, ty.count(), has_layout.then(|| ty.stride()))
            }
        }
    }

    /// Zeros are spelled out where they can be. SwiftShader's optimiser folds a vector wrongly that holds an `OpConstantNull`.
    fn table(&mut self, ty: &Type, bytes: &[u8]) -> Id {
        let id = self.of(ty, false);
        match *ty {
            Type::Scalar(scalar) => self.w.constant(Number::read(scalar, bytes)),
            // No constructor takes so many values, so these are zeros.
            _ if ty.count() > Some(limits::ARGUMENTS as u32) => self.w.known(Code::ConstantNull, id, &[]),
            _ => {
                let parts = Vec::from_iter(
                    ty.parts().map(|(part, offset)| self.table(&part, &bytes[offset as usize..])),
                );
                self.w.known(Code::ConstantComposite, id, &parts)
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Known(u32),
    Index(&'a Index),
}

/// The way from a variable to a scalar.
struct Path<'a> {
    steps: Vec<Step<'a>>,
    /// If the last step is to a known component of a vector, that and the vector's width.
    component: Option<(u32, u32)>,
}

fn path<'a>(variable: &Type, address: &'a Address) -> Path<'a> {
    let (mut ty, mut offset, mut indices) =
        (variable.clone(), address.offset, address.indices.iter().peekable());
    let mut path = Path { steps: Vec::new(), component: None };
    while ty.count() != Some(0) {
        let (step, part) = match &ty {
            Type::Struct(structure) => {
                let member = structure.members.partition_point(|member| member.offset <= offset) as u32 - 1;
                (Step::Known(member), member)
            }
            // An array inside this one has a shorter stride or another length, unless both have one element.
            _ if let Some(index) =
                indices.next_if(|it| (it.count, it.stride) == (ty.count(), ty.stride())) =>
            {
                (Step::Index(index), 0)
            }
            _ => (Step::Known(offset / ty.stride()), offset / ty.stride()),
        };
        if let (Type::Vector(_, width), Step::Known(component)) = (&ty, step) {
            path.component = Some((component, *width));
        }
        let (inner, start) = ty.part(part);
        (ty, offset) = (inner, offset - start);
        path.steps.push(step);
    }
    path
}

/// The address of a load or a store, and the register that it sets or reads.
fn access(stmt: &Stmt) -> Option<(&Address, Reg)> {
    match stmt {
        Stmt::Let(reg, Op::Load(address, _)) | Stmt::Store(address, reg) => Some((address, *reg)),
        _ => None,
    }
}

impl Emitter<'_> {
    /// Writes the loads or the stores that `body` starts with, as far as they have the same indices. Returns what is left.
    pub(super) fn accesses<'s>(&mut self, body: &'s [Stmt]) -> &'s [Stmt] {
        let is_store = |stmt: &Stmt| matches!(stmt, Stmt::Store(..));
        let (stores, first) = (is_store(&body[0]), body[0].address().expect("it is an access"));
        let run = body.iter().take_while(|&stmt| is_store(stmt) == stores).map_while(access);
        let run = Vec::from_iter(run.take_while(|(address, _)| address.has_indices_of(first)));
        let guard = if stores { self.guard(first) } else { None };
        self.only_if(guard, |this| {
            let mut rest = &run[..];
            while !rest.is_empty() {
                rest = &rest[this.transfer(rest, stores)..];
            }
        });
        &body[run.len()..]
    }

    /// Makes the first access of a run, or several as one of a vector. Returns how many.
    fn transfer(&mut self, run: &[(&Address, Reg)], stores: bool) -> usize {
        let (address, scalar) = (run[0].0, run[0].0.ty);
        if let Variable::Words(words) = self.memories.0[address.memory] {
            let indices =
                Vec::from_iter(address.indices.iter().map(|index| self.index(address, index, false)));
            let value = words.load(&mut self.w, address, &indices);
            self.set(run[0].1, value);
            return 1;
        }
        let Path { mut steps, component } = path(&self.program.memories[address.memory].ty, address);
        let (first, width) = component.unwrap_or((0, 1));
        let component = |other: &Address| {
            (other.offset + first * scalar.size()).wrapping_sub(address.offset) / scalar.size()
        };
        let inside = run.iter().take_while(|(other, _)| other.ty == scalar && component(other) < width);
        let mut parts =
            Vec::from_iter(inside.map(|&(other, reg)| (component(other), reg)).take(width as usize));
        let is_whole = if stores { parts.iter().map(|part| part.0).eq(0..width) } else { parts.len() > 1 };
        let width = if is_whole && width > 1 { steps.pop().map_or(1, |_| width) } else { 1 };
        parts.truncate(width as usize);

        let ty = self.w.vector(scalar, width);
        let pointer = self.pointer(address, &steps, ty, stores);
        if stores {
            let values = Vec::from_iter(parts.iter().map(|&(_, reg)| self.get(reg)));
            let value = self.w.join(scalar, &values);
            self.w.effect(Code::Store, &[pointer, value]);
        } else {
            let value = self.w.value(Code::Load, ty, &[pointer]);
            for &(component, reg) in &parts {
                let part = if width == 1 {
                    value
                } else {
                    self.w.op(Code::CompositeExtract, scalar, &[value, component])
                };
                self.set(reg, part);
            }
        }
        parts.len()
    }

    fn count(&mut self, address: &Address, index: &Index) -> Id {
        index.count.map_or_else(|| self.memories.length(address.memory), |count| self.w.word(count))
    }

    /// An index, or the last one if it is out of range. One that is `guarded` has been tested.
    fn index(&mut self, address: &Address, index: &Index, guarded: bool) -> Id {
        let value = self.get(index.value);
        if guarded || index.is_inside {
            return value;
        }
        let last = match index.count {
            Some(count) => self.w.word(count - 1),
            None => self.w.with(Code::ISub, Scalar::U32, self.memories.length(address.memory), 1),
        };
        self.w.glsl(GlslStd450Op::UMin, Scalar::U32, &[value, last])
    }

    /// Whether a write to the address is to be made. `None` if it always is.
    fn guard(&mut self, address: &Address) -> Option<Id> {
        let is_live = if self.program.is_private(address) { None } else { self.may_write() };
        address.indices.iter().filter(|index| !index.is_inside).fold(is_live, |so_far, index| {
            let operands = [self.get(index.value), self.count(address, index)];
            let is_inside = self.w.op(Code::ULessThan, Scalar::Bool, &operands);
            Some(
                so_far.map_or(is_inside, |so_far| {
                    self.w.op(Code::LogicalAnd, Scalar::Bool, &[so_far, is_inside])
                }),
            )
        })
    }

    fn pointer(&mut self, address: &Address, steps: &[Step<'_>], to: Id, guarded: bool) -> Id {
        let Variable::Typed { id, class, is_wrapped, .. } = self.memories.0[address.memory] else {
            unreachable!("constants are only loaded")
        };
        let indices =
            is_wrapped.then_some(Step::Known(0)).into_iter().chain(steps.iter().copied()).map(|step| {
                match step {
                    Step::Known(index) => self.w.word(index),
                    Step::Index(index) => self.index(address, index, guarded),
                }
            });
        let indices = Vec::from_iter(indices);
        self.w.chain(class, to, id, &indices)
    }

    /// One that is out of range only reads.
    pub(super) fn atomic(&mut self, function: Atomic, address: &Address, operands: &[Reg]) -> Id {
        if function == Atomic::Load {
            return self.atomic_unguarded(function, address, &[]);
        }
        let Some(guard) = self.guard(address) else {
            return self.atomic_unguarded(function, address, operands);
        };
        let [changes, reads, merge] = [(); 3].map(|()| self.w.id());
        self.w.fork(guard, [changes, reads], merge);
        let old = self.atomic_unguarded(function, address, operands);
        self.w.branch(merge);
        self.w.label(reads);
        let read = self.atomic_unguarded(Atomic::Load, address, &[]);
        self.w.merge(merge);
        self.w.op(Code::Phi, address.ty, &[old, changes, read, reads])
    }

    fn atomic_unguarded(&mut self, function: Atomic, address: &Address, operands: &[Reg]) -> Id {
        let (memory, ty) = (&self.program.memories[address.memory], self.w.scalar(address.ty));
        let pointer = self.pointer(address, &path(&memory.ty, address).steps, ty, function != Atomic::Load);
        let scope = if memory.space == Space::Workgroup { Scope::Workgroup } else { Scope::Device };
        let (start, operands) =
            ([pointer, self.w.word(scope as u32), self.w.word(0)], self.get_all(operands));
        if address.ty.size() == 8 {
            self.w.need(Capability::Int64Atomics);
        }
        let op = match function {
            Atomic::Store => {
                self.w.effect(Code::AtomicStore, &[&start, &operands[..]].concat());
                return operands[0];
            }
            Atomic::CompareExchange => {
                return self.w.value(
                    Code::AtomicCompareExchange,
                    ty,
                    &[start, [start[2], operands[1], operands[0]]].concat(),
                );
            }
            Atomic::Add if address.ty.is_float() => {
                self.w.need(Capability::AtomicFloat32AddEXT);
                Code::AtomicFAddEXT
            }
            _ => atomic_code(function, address.ty),
        };
        self.w.value(op, ty, &[&start, &operands[..]].concat())
    }
}

pub(super) fn atomic_code(function: Atomic, ty: Scalar) -> Code {
    match (function, ty.is_signed()) {
        (Atomic::Load, _) => Code::AtomicLoad,
        (Atomic::Store, _) => Code::AtomicStore,
        (Atomic::Exchange, _) => Code::AtomicExchange,
        (Atomic::CompareExchange, _) => Code::AtomicCompareExchange,
        (Atomic::Add, _) => Code::AtomicIAdd,
        (Atomic::Sub, _) => Code::AtomicISub,
        (Atomic::And, _) => Code::AtomicAnd,
        (Atomic::Or, _) => Code::AtomicOr,
        (Atomic::Xor, _) => Code::AtomicXor,
        (Atomic::Min, true) => Code::AtomicSMin,
        (Atomic::Min, false) => Code::AtomicUMin,
        (Atomic::Max, true) => Code::AtomicSMax,
        (Atomic::Max, false) => Code::AtomicUMax,
    }
}
