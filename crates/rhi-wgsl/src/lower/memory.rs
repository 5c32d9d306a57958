//! Values, the places that hold them, and reading and writing those.

use std::ops::Range;
use std::rc::Rc;

use super::Lowerer;
use super::builder::Slot;
use super::checked::Bound;
use crate::constant::Constant;
use crate::fault::{Result, check_limit, require};
use crate::ir::{Address, Atomic, Func, Index, Load, Memory, Native, Op, Reg, Space, Stmt};
use crate::limits;
use crate::numeric::Arithmetic;
use crate::types::{Number, Scalar, Type};

/// An array of up to this many bytes is written with no loop.
const MAX_UNROLLED: u64 = 64;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Scalar(Reg),
    Parts(Rc<[Value]>),
    /// An array of zeros, or no value at all.
    Zeros,
    /// An array in memory that does not change while the value can be used.
    Stored(Place),
    /// A pointer or a reference.
    Pointer(Place),
    /// One of the program's handles, and the index that chooses an element of it.
    Handle(usize, Option<Reg>),
}

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) root: Root,
    pub(super) ty: Type,
    offset: u32,
    indices: Vec<Index>,
    /// In a checked kernel, the indices of the source that lead to it.
    pub(super) bounds: Vec<Bound>,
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

/// The node of the module that a memory is for, by its address. Nothing recurses, so all calls of a function can share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Owner(usize, usize);

impl Owner {
    /// The size tells a node from its first field.
    pub(super) fn of<T: ?Sized>(node: &T) -> Self {
        Self(std::ptr::from_ref(node).addr(), size_of_val(node))
    }
}

impl Place {
    pub(super) fn new(root: Root, ty: Type) -> Self {
        Self { root, ty, offset: 0, indices: Vec::new(), bounds: Vec::new() }
    }

    pub(super) fn part(&self, index: u32) -> Self {
        let (ty, offset) = self.ty.part(index);
        Self { ty, offset: self.offset + offset, ..self.clone() }
    }

    /// The slots that writing to it may assign.
    pub(super) fn slots(&self) -> Range<Slot> {
        match self.root {
            Root::Slots(first, ref offsets) => first..first + offsets.len(),
            Root::Private(_, token) => token..token + 1,
            Root::Memory(..) => 0..0,
        }
    }

    /// The buffer or the workgroup variable that it is a part of.
    pub(super) fn memory(&self) -> usize {
        let Root::Memory(memory, _) = self.root else { unreachable!("it is no variable of one invocation") };
        memory
    }

    pub(super) fn indices(&self) -> Vec<Reg> {
        self.indices.iter().map(|index| index.value).collect()
    }
}

impl Value {
    /// The components of a scalar, a vector, or a matrix column by column.
    pub(super) fn scalars(&self) -> Vec<Reg> {
        match self {
            Self::Scalar(reg) => vec![*reg],
            Self::Parts(parts) => parts.iter().flat_map(Self::scalars).collect(),
            _ => Vec::new(),
        }
    }

    /// The reverse of [`scalars`](Self::scalars).
    pub(super) fn from_scalars(ty: &Type, regs: impl IntoIterator<Item = Reg>) -> Self {
        fn take(ty: &Type, regs: &mut impl Iterator<Item = Reg>) -> Value {
            match ty {
                Type::Scalar(_) => Value::Scalar(regs.next().expect("there is a register for each scalar")),
                _ => Value::Parts(ty.parts().map(|(part, _)| take(&part, regs)).collect()),
            }
        }
        take(ty, &mut regs.into_iter())
    }

    pub(super) fn place(&self) -> &Place {
        let Self::Pointer(place) = self else { unreachable!("it has been checked to be a pointer") };
        place
    }
}

impl Lowerer<'_> {
    /// The part that a register chooses.
    pub(super) fn element(&self, place: &Place, value: Reg) -> Place {
        let (count, stride) = (place.ty.count(), place.ty.stride());
        if let Some(index) = self.b.known(value).filter(|index| Some(index.bits) < count.map(u64::from)) {
            return place.part(index.bits as u32);
        }
        let mut element = place.part(0);
        element.indices.push(Index { value, count, stride, is_inside: false });
        element
    }

    pub(super) fn zero(&mut self, ty: &Type) -> Value {
        match *ty {
            Type::Scalar(scalar) | Type::Atomic(scalar) => {
                Value::Scalar(self.b.constant(Number::zero(scalar)))
            }
            Type::Array(_) => Value::Zeros,
            _ => Value::Parts(ty.parts().map(|(part, _)| self.zero(&part)).collect()),
        }
    }

    pub(super) fn checked_zero(&mut self, ty: &Type) -> Result<Value> {
        limits::check_value(ty.size(), self.span).map(|()| self.zero(ty))
    }

    /// Each array becomes a table, from which a known index still gives a constant.
    pub(super) fn constant(&mut self, constant: &Constant, ty: &Type) -> Result<Value> {
        let parts = match constant {
            Constant::Number(number) => return Ok(Value::Scalar(self.b.constant(*number))),
            Constant::Zeros => return self.checked_zero(ty),
            Constant::Parts(parts) => parts,
        };
        if !matches!(ty, Type::Array(_)) {
            let parts = parts.iter().zip(ty.parts()).map(|(part, (ty, _))| self.constant(part, &ty));
            return Ok(Value::Parts(parts.collect::<Result<_>>()?));
        }
        let owner = Owner::of(&**parts);
        if !self.arrays.contains_key(&owner) {
            let table = Place::new(Root::Memory(self.table(constant, ty), None), ty.clone());
            check_limit(self.table_size, limits::TABLES, self.span, "the constant arrays have more bytes")?;
            self.arrays.insert(owner, (constant.clone(), table));
        }
        Ok(Value::Stored(self.arrays[&owner].1.clone()))
    }

    pub(super) fn table(&mut self, constant: &Constant, ty: &Type) -> usize {
        let mut bytes = vec![0; ty.size() as usize];
        constant.write(ty, &mut bytes);
        self.b.work += bytes.len();
        let (memories, alike) = (&mut self.b.program.memories, self.tables.entry(bytes.clone()).or_default());
        if let Some(&memory) = alike.iter().find(|&&memory| memories[memory].ty == *ty) {
            return memory;
        }
        self.table_size += bytes.len();
        alike.push(memories.len());
        memories.push(Memory { size: bytes.len() as u32, space: Space::Table(bytes), ty: ty.clone() });
        memories.len() - 1
    }

    /// A variable with its first value. One that starts as a constant array and is never written is that array's table.
    pub(super) fn declare(
        &mut self,
        ty: &Type,
        first: Value,
        is_written: bool,
        owner: Owner,
    ) -> Result<Place> {
        match first {
            Value::Stored(place) if !is_written && self.table_bytes(&place.root).is_some() => Ok(place),
            _ => self.variable(ty, owner).inspect(|place| self.store(place, &first)),
        }
    }

    fn table_bytes(&self, root: &Root) -> Option<&[u8]> {
        match *root {
            Root::Memory(memory, _) if let Space::Table(bytes) = &self.b.program.memories[memory].space => {
                Some(bytes)
            }
            _ => None,
        }
    }

    /// Makes a variable, which lasts until the slots are cut back. Its arrays hold anything until it is stored to.
    pub(super) fn variable(&mut self, ty: &Type, owner: Owner) -> Result<Place> {
        let (first, size) = (self.b.slots.len(), ty.size());
        limits::check_value(size, self.span)?;
        if !ty.has_array() {
            let mut offsets = Vec::new();
            self.add_slots(ty, 0, &mut offsets);
            return Ok(Place::new(Root::Slots(first, offsets.into()), ty.clone()));
        }
        let memory = *self.private.entry(owner).or_insert_with(|| {
            self.private_size += size;
            self.b.program.memories.push(Memory { space: Space::Private, size: size as u32, ty: ty.clone() });
            self.b.program.memories.len() - 1
        });
        let (total, limit) = (self.private_size, limits::PRIVATE);
        require!(
            total <= limit,
            Kernel,
            self.span,
            "an invocation's arrays and their copies take {total} bytes, which exceeds the limit ({limit})"
        );
        let token = self.b.constant(Number::zero(Scalar::Token));
        self.b.slots.push(token);
        Ok(Place::new(Root::Private(memory, first), ty.clone()))
    }

    fn add_slots(&mut self, ty: &Type, offset: u32, offsets: &mut Vec<u32>) {
        if let Type::Scalar(scalar) = *ty {
            let zero = self.b.constant(Number::zero(scalar));
            self.b.slots.push(zero);
            offsets.push(offset);
        }
        ty.parts().for_each(|(part, at)| self.add_slots(&part, offset + at, offsets));
    }

    /// Ends a variable, the last that was made, and keeps what it holds.
    pub(super) fn retire(&mut self, mut variable: Place) -> Value {
        let first = variable.slots().start;
        if let Root::Private(memory, token) = variable.root {
            variable.root = Root::Memory(memory, Some(self.b.slots[token]));
        }
        let value = self.read(&variable, Load::Plain);
        self.b.slots.truncate(first);
        value
    }

    /// What a place holds now. `owner` gets the memory for a copy, if one is needed.
    pub(super) fn load(&mut self, place: &Place, how: Load, owner: Owner) -> Result<Value> {
        limits::check_value(place.ty.size(), self.span)?;
        self.check_bounds(&place.bounds);
        let value = self.read(place, how);
        let may_change = match place.root {
            Root::Memory(memory, _) => self.b.program.memories[memory].is_shared(),
            _ => true,
        };
        if !may_change || !place.ty.has_array() {
            return Ok(value);
        }
        let copy = self.variable(&place.ty, owner)?;
        self.write(&copy, &value, how);
        Ok(self.retire(copy))
    }

    /// Loads a place's scalars, and leaves its arrays where they are.
    pub(super) fn read(&mut self, place: &Place, how: Load) -> Value {
        match place.ty {
            _ if self.holds_float_bits(place) => {
                let bits = self.read_scalar(place, Scalar::U32, how);
                Value::Scalar(self.b.call_as(Scalar::F32, Func::F32From, &[bits]))
            }
            Type::Scalar(ty) | Type::Atomic(ty) => Value::Scalar(self.read_scalar(place, ty, how)),
            Type::Array(_) => Value::Stored(place.clone()),
            _ => Value::Parts(
                (0..place.ty.count().unwrap_or(0)).map(|index| self.read(&place.part(index), how)).collect(),
            ),
        }
    }

    fn read_scalar(&mut self, place: &Place, ty: Scalar, how: Load) -> Reg {
        if let Some(bytes) = self.table_bytes(&place.root).filter(|_| place.indices.is_empty()) {
            return self.b.constant(Number::read(ty, &bytes[place.offset as usize..]));
        }
        let Some(address) = self.address(place, ty) else {
            let choices =
                self.choices(place, true).into_iter().map(|(slot, chosen)| (self.b.slots[slot], chosen));
            let mut choices = choices.collect::<Vec<_>>().into_iter();
            let first = choices.next().expect("a place has a first element").0;
            return choices.fold(first, |other, (value, chosen)| self.select(other, value, chosen));
        };
        self.mark(&address, false);
        self.b.define(ty, Op::Load(address, how))
    }

    pub(super) fn store(&mut self, place: &Place, value: &Value) {
        self.check_bounds(&place.bounds);
        if let Root::Private(memory, token) = place.root
            && place.indices.is_empty()
            && place.ty.size() == u64::from(self.b.program.memories[memory].size)
        {
            // Nothing of the old contents is left.
            self.b.slots[token] = self.b.constant(Number::zero(Scalar::Token));
        }
        self.write(place, value, Load::Plain);
    }

    /// Writes scalar by scalar, so padding is left alone. `how` is for what is still to be loaded.
    fn write(&mut self, place: &Place, value: &Value, how: Load) {
        let count = place.ty.count().unwrap_or(0);
        let write_element = |this: &mut Self, index: Reg| {
            let element = this.element(place, index);
            let value = match value {
                Value::Stored(from) => this.read(&this.element(from, index), how),
                _ => this.zero(&element.ty),
            };
            this.write(&element, &value, how);
        };
        match value {
            Value::Scalar(value) => self.write_scalar(place, *value),
            Value::Parts(values) => {
                (0..).zip(values.iter()).for_each(|(index, value)| self.write(&place.part(index), value, how))
            }
            _ if count == 1 || place.ty.size() <= MAX_UNROLLED => (0..count).for_each(|index| {
                let index = self.b.number(Scalar::U32, index);
                write_element(self, index);
            }),
            _ => {
                let [zero, count] = [0, count].map(|number| self.b.number(Scalar::U32, number));
                self.count(place.slots(), zero, count, 1, write_element);
            }
        }
    }

    fn write_scalar(&mut self, place: &Place, value: Reg) {
        let Some(mut address) = self.address(place, self.b.ty(value)) else {
            for (slot, chosen) in self.choices(place, false) {
                let value = self.select(self.b.slots[slot], value, chosen);
                self.b.assign(slot, value);
            }
            return;
        };
        if let Root::Private(_, token) = place.root {
            let operands = address.operands().chain([value]).collect();
            self.b.slots[token] = self.b.native(Scalar::Token, Native::Token, operands, false);
            address.token = None;
        }
        match place.ty {
            Type::Atomic(_) => _ = self.atomic(Atomic::Store, place, vec![value]),
            _ => {
                self.mark(&address, true);
                self.b.push(Stmt::Store(address, value));
            }
        }
    }

    /// `None` for a place in slots.
    pub(super) fn address(&self, place: &Place, ty: Scalar) -> Option<Address> {
        let (memory, token) = match place.root {
            Root::Slots(..) => return None,
            Root::Private(memory, token) => (memory, Some(self.b.slots[token])),
            Root::Memory(memory, token) => (memory, token),
        };
        Some(Address { memory, ty, offset: place.offset, indices: place.indices.clone(), token })
    }

    /// Each slot that a scalar place may be, and the condition on which it is, unless it is the only one.
    fn choices(&mut self, place: &Place, clamps: bool) -> Vec<(Slot, Option<Reg>)> {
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
        let index = self.b.convert(Scalar::U32, index);
        let test = |element: u32| {
            let number = self.b.number(Scalar::U32, element);
            self.b.call(if clamps && element == count - 1 { Func::Le } else { Func::Eq }, &[number, index])
        };
        (0..count).map(test).collect()
    }

    fn select(&mut self, reject: Reg, accept: Reg, condition: Option<Reg>) -> Reg {
        condition.map_or(accept, |condition| self.b.call(Func::Select, &[reject, accept, condition]))
    }
}
