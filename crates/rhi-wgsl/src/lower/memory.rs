//! Values, the places that hold them, and reading and writing those.

use std::rc::Rc;

use naga::Span;

use super::builder::Slot;
use super::shape::Shape;
use super::{Lowerer, Owner};
use crate::fault::{Result, require};
use crate::ir::{Address, Atomic, Func, Index, Load, Memory, Op, Reg, Space, Stmt, Type};
use crate::limits;

#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Scalar(Reg),
    Parts(Rc<[Value<'a>]>),
    /// An array of zeros.
    Zeros,
    /// An array in memory that does not change while the value can be used.
    Stored(Place<'a>),
    Pointer(Place<'a>),
}

#[derive(Clone, Debug)]
pub(super) struct Place<'a> {
    pub(super) root: Root,
    pub(super) shape: Shape<'a>,
    offset: u32,
    indices: Vec<Index>,
}

/// What a place is a part of.
#[derive(Clone, Debug)]
pub(super) enum Root {
    /// A variable with no array in it. Its scalars have these offsets, and slots from the first on.
    Slots(Slot, Rc<[u32]>),
    /// A private memory, and the slot of its token.
    Private(usize, Slot),
    /// Any other memory, with a token if it is a private one that is no longer written.
    Memory(usize, Option<Reg>),
}

impl<'a> Place<'a> {
    pub(super) fn new(root: Root, shape: Shape<'a>) -> Self {
        Self { root, shape, offset: 0, indices: Vec::new() }
    }

    /// The slots that writing to it may assign.
    pub(super) fn slots(&self) -> std::ops::Range<Slot> {
        match self.root {
            Root::Slots(first, ref offsets) => first..first + offsets.len(),
            Root::Private(_, token) => token..token + 1,
            Root::Memory(..) => 0..0,
        }
    }

    pub(super) fn indices(&self) -> Vec<Reg> {
        self.indices.iter().map(|index| index.value).collect()
    }
}

impl Value<'_> {
    /// The components of a scalar, a vector, or a matrix column by column.
    pub(super) fn scalars(&self) -> Vec<Reg> {
        match self {
            Self::Scalar(reg) => vec![*reg],
            Self::Parts(parts) => parts.iter().flat_map(Self::scalars).collect(),
            _ => Vec::new(),
        }
    }

    /// The reverse of [`scalars`](Self::scalars).
    pub(super) fn from_scalars(shape: Shape<'_>, regs: &[Reg]) -> Self {
        let vector = |regs: &[Reg]| Self::Parts(regs.iter().copied().map(Self::Scalar).collect());
        match shape {
            Shape::Scalar(_) => Self::Scalar(regs[0]),
            Shape::Matrix { rows, .. } => Self::Parts(regs.chunks(rows as usize).map(vector).collect()),
            _ => vector(regs),
        }
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn part(&self, place: &Place<'a>, index: u32) -> Place<'a> {
        let (shape, offset) = self.shapes.part(place.shape, index);
        Place { shape, offset: place.offset + offset, ..place.clone() }
    }

    /// The part that a register chooses.
    pub(super) fn element(&self, place: &Place<'a>, value: Reg) -> Place<'a> {
        let (count, stride) = (place.shape.count(), place.shape.stride());
        if let Some(index) =
            self.b.program.regs[value].constant.filter(|&index| Some(index) < count.map(u64::from))
        {
            return self.part(place, index as u32);
        }
        let mut element = self.part(place, 0);
        element.indices.push(Index { value, count, stride, is_inside: false });
        element
    }

    pub(super) fn zero(&mut self, shape: Shape<'a>) -> Value<'a> {
        match shape {
            Shape::Scalar(ty) | Shape::Atomic(ty) => Value::Scalar(self.b.constant(ty, 0)),
            Shape::Array { .. } => Value::Zeros,
            _ => {
                Value::Parts(parts(shape).map(|index| self.zero(self.shapes.part(shape, index).0)).collect())
            }
        }
    }

    /// Makes a variable of zeros, which lasts until the slots are cut back.
    pub(super) fn variable(&mut self, shape: Shape<'a>, owner: Owner) -> Result<Place<'a>> {
        self.check_size(shape)?;
        let first = self.b.slots.len();
        if !shape.has_array() {
            let mut offsets = Vec::new();
            self.add_slots(shape, 0, &mut offsets);
            return Ok(Place::new(Root::Slots(first, offsets.into()), shape));
        }
        let size = shape.size();
        let memory = *self.private.entry(owner).or_insert_with(|| {
            self.private_size += size;
            self.b.program.memories.push(Memory { space: Space::Private, size: size as u32 });
            self.b.program.memories.len() - 1
        });
        self.inlined_private_size += size;
        for (total, limit, counting) in [
            (self.private_size, limits::PRIVATE, "and their copies"),
            (self.inlined_private_size, limits::INLINED_PRIVATE, "with every call inlined"),
        ] {
            require!(
                total <= limit,
                Kernel,
                self.span,
                "an invocation's arrays, {counting}, take {total} bytes, which exceeds the limit ({limit})"
            );
        }
        let token = self.b.constant(Type::Token, 0);
        self.b.slots.push(token);
        Ok(Place::new(Root::Private(memory, first), shape))
    }

    fn add_slots(&mut self, shape: Shape<'a>, offset: u32, offsets: &mut Vec<u32>) {
        if let Shape::Scalar(ty) = shape {
            let zero = self.b.constant(ty, 0);
            self.b.slots.push(zero);
            offsets.push(offset);
        }
        for index in parts(shape) {
            let (part, at) = self.shapes.part(shape, index);
            self.add_slots(part, offset + at, offsets);
        }
    }

    /// Ends a variable, the last that was made, and keeps what it holds.
    pub(super) fn retire(&mut self, mut variable: Place<'a>) -> Value<'a> {
        let first = variable.slots().start;
        if let Root::Private(memory, token) = variable.root {
            variable.root = Root::Memory(memory, Some(self.b.slots[token]));
        }
        let value = self.read(&variable, Load::Plain);
        self.b.slots.truncate(first);
        value
    }

    /// What a place holds now. `owner` gets the memory for a copy, if one is needed.
    pub(super) fn load(&mut self, place: &Place<'a>, how: Load, owner: Owner) -> Result<Value<'a>> {
        let value = self.read(place, how);
        let may_change = match place.root {
            Root::Memory(memory, _) => self.b.program.memories[memory].is_shared(),
            _ => true,
        };
        if !may_change || !place.shape.has_array() {
            return Ok(value);
        }
        let copy = self.variable(place.shape, owner)?;
        self.write(&copy, &value, how);
        Ok(self.retire(copy))
    }

    /// Loads a place's scalars, and leaves its arrays where they are.
    pub(super) fn read(&mut self, place: &Place<'a>, how: Load) -> Value<'a> {
        match place.shape {
            Shape::Scalar(ty) | Shape::Atomic(ty) => Value::Scalar(self.read_scalar(place, ty, how)),
            Shape::Array { .. } => Value::Stored(place.clone()),
            shape => {
                Value::Parts(parts(shape).map(|index| self.read(&self.part(place, index), how)).collect())
            }
        }
    }

    fn read_scalar(&mut self, place: &Place<'a>, ty: Type, how: Load) -> Reg {
        let Some(address) = self.address(place, ty) else {
            let choices =
                self.choices(place, true).into_iter().map(|(slot, chosen)| (self.b.slots[slot], chosen));
            let mut choices = choices.collect::<Vec<_>>().into_iter();
            let first = choices.next().expect("a place has a first element").0;
            return choices.fold(first, |other, (value, chosen)| self.select(other, value, chosen));
        };
        let is_atomic = matches!(place.shape, Shape::Atomic(_)) && how == Load::Plain;
        self.b.define(
            ty,
            if is_atomic { Op::Atomic(Atomic::Load, address, Vec::new()) } else { Op::Load(address, how) },
        )
    }

    pub(super) fn store(&mut self, place: &Place<'a>, value: &Value<'a>) {
        if let Root::Private(memory, token) = place.root
            && place.shape.size() == self.b.program.memories[memory].size.into()
        {
            // Nothing of the old contents is left.
            self.b.slots[token] = self.b.constant(Type::Token, 0);
        }
        self.write(place, value, Load::Plain);
    }

    /// Writes scalar by scalar, so padding is left alone. `how` is for what is still to be loaded.
    fn write(&mut self, place: &Place<'a>, value: &Value<'a>, how: Load) {
        match value {
            Value::Scalar(value) => self.write_scalar(place, *value),
            Value::Parts(values) => {
                for (index, value) in (0..).zip(values.iter()) {
                    self.write(&self.part(place, index), value, how);
                }
            }
            _ => self.repeat(place, |this, index| {
                let element = this.element(place, index);
                let value = match value {
                    Value::Stored(from) => this.read(&this.element(from, index), how),
                    _ => this.zero(element.shape),
                };
                this.write(&element, &value, how);
            }),
        }
    }

    fn write_scalar(&mut self, place: &Place<'a>, value: Reg) {
        let ty = self.b.ty(value);
        let Some(mut address) = self.address(place, ty) else {
            for (slot, chosen) in self.choices(place, false) {
                let value = self.select(self.b.slots[slot], value, chosen);
                self.b.assign(slot, value);
            }
            return;
        };
        if let Root::Private(_, token) = place.root {
            let operands = address.operands().chain([value]).collect();
            self.b.slots[token] = self.b.define(Type::Token, Op::Opaque { operands, varies: false });
            address.token = None;
        }
        match place.shape {
            Shape::Atomic(_) => _ = self.b.define(ty, Op::Atomic(Atomic::Store, address, vec![value])),
            _ => self.b.push(Stmt::Store(address, value)),
        }
    }

    /// A loop over the elements of an array that is being written.
    fn repeat(&mut self, array: &Place<'a>, body: impl FnOnce(&mut Self, Reg)) {
        let (counter, zero) = (self.b.slots.len(), self.b.constant(Type::U32, 0));
        let count = array.shape.count().unwrap_or(0);
        if count == 1 {
            return body(self, zero);
        }
        let done = self.b.open_scope();
        self.b.slots.push(zero);
        let repeated = self.b.open_loop(array.slots().chain([counter]).collect(), Span::UNDEFINED);
        let (index, count) = (self.b.slots[counter], self.b.constant(Type::U32, count.into()));
        let (more, turn) = (self.b.call_as(Type::Bool, Func::Lt, &[index, count]), self.b.open_scope());
        self.b.jump_if(more, Span::UNDEFINED, turn);
        self.b.jump(done);
        self.b.close_scope(turn);
        body(self, index);
        self.b.slots[counter] = self.b.call_with(Func::Add, index, 1.0);
        self.b.close_loop(repeated);
        self.b.close_scope(done);
    }

    /// `None` for a place in slots.
    pub(super) fn address(&self, place: &Place<'a>, ty: Type) -> Option<Address> {
        let (memory, token) = match place.root {
            Root::Slots(..) => return None,
            Root::Private(memory, token) => (memory, Some(self.b.slots[token])),
            Root::Memory(memory, token) => (memory, token),
        };
        Some(Address { memory, ty, offset: place.offset, indices: place.indices.clone(), token })
    }

    /// Each slot that a scalar place may be, and the condition on which it is, unless it is the only one.
    fn choices(&mut self, place: &Place<'a>, clamps: bool) -> Vec<(Slot, Option<Reg>)> {
        let mut choices = vec![(place.offset, None)];
        for &Index { value, count, stride, .. } in &place.indices {
            let tests = self.tests(value, count.unwrap_or(1), clamps);
            let pairs: Vec<_> = choices
                .iter()
                .flat_map(|&outer| (0..).zip(&tests).map(move |inner| (outer, inner)))
                .collect();
            choices = (pairs.into_iter())
                .map(|((offset, outer), (index, &test))| {
                    (
                        offset + index * stride,
                        Some(outer.map_or(test, |outer| self.b.call(Func::And, &[outer, test]))),
                    )
                })
                .collect();
        }
        let Root::Slots(first, offsets) = &place.root else { return Vec::new() };
        choices
            .into_iter()
            .map(|(offset, chosen)| (first + offsets.partition_point(|&at| at < offset), chosen))
            .collect()
    }

    /// For each of `count` elements, whether `index` chooses it. One out of range chooses the last if it `clamps`, and else none.
    pub(super) fn tests(&mut self, index: Reg, count: u32, clamps: bool) -> Vec<Reg> {
        let index = self.b.convert(Type::U32, index);
        let test = |element| {
            let number = self.b.constant(Type::U32, u64::from(element));
            self.b.call_as(
                Type::Bool,
                if clamps && element == count - 1 { Func::Le } else { Func::Eq },
                &[number, index],
            )
        };
        (0..count).map(test).collect()
    }

    pub(super) fn select(&mut self, reject: Reg, accept: Reg, condition: Option<Reg>) -> Reg {
        condition.map_or(accept, |condition| self.b.call(Func::Select, &[reject, accept, condition]))
    }

    /// Puts an array into memory, so that a register can index it.
    pub(super) fn spill(&mut self, shape: Shape<'a>, value: &Value<'a>, owner: Owner) -> Result<Value<'a>> {
        let mut bytes = vec![0; shape.size() as usize];
        self.b.work += bytes.len();
        if !self.write_constant(shape, value, &mut bytes) {
            let copy = self.variable(shape, owner)?;
            self.store(&copy, value);
            return Ok(self.retire(copy));
        }
        let memories = &mut self.b.program.memories;
        let memory = *self.tables.entry(bytes).or_insert_with_key(|bytes| {
            self.table_size += bytes.len();
            memories.push(Memory { space: Space::Table(bytes.clone()), size: bytes.len() as u32 });
            memories.len() - 1
        });
        let (total, limit) = (self.table_size, limits::TABLES);
        require!(
            total <= limit,
            Kernel,
            self.span,
            "{total} bytes of constant arrays exceed the limit ({limit})"
        );
        Ok(Value::Stored(Place::new(Root::Memory(memory, None), shape)))
    }

    /// Lays a value out in `bytes`, which are zeros. Fails unless all of it is constant.
    fn write_constant(&self, shape: Shape<'a>, value: &Value<'a>, bytes: &mut [u8]) -> bool {
        match value {
            Value::Scalar(reg) => self.b.program.regs[*reg].constant.is_some_and(|bits| {
                let ty = self.b.ty(*reg);
                let bits = if ty == Type::F16 {
                    half::f16::from_f32(f32::from_bits(bits as u32)).to_bits().into()
                } else {
                    bits
                };
                bytes[..ty.size() as usize].copy_from_slice(&bits.to_le_bytes()[..ty.size() as usize]);
                true
            }),
            Value::Parts(values) => (0..).zip(values.iter()).all(|(index, value)| {
                let (part, offset) = self.shapes.part(shape, index);
                self.write_constant(part, value, &mut bytes[offset as usize..])
            }),
            Value::Zeros => true,
            Value::Stored(_) | Value::Pointer(_) => false,
        }
    }

    pub(super) fn check_size(&self, shape: Shape<'a>) -> Result<()> {
        let (size, limit) = (shape.size(), limits::VALUE);
        require!(
            size <= limit,
            Kernel,
            self.span,
            "a value or variable of {size} bytes exceeds the limit ({limit})"
        );
        Ok(())
    }
}

fn parts(shape: Shape<'_>) -> std::ops::Range<u32> {
    0..shape.count().unwrap_or(0)
}
