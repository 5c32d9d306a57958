//! WGSL's types, and their layout in memory.

mod io;
mod scalar;
mod texture;

use std::fmt;
use std::rc::Rc;

pub(crate) use self::io::{Builtin, Interpolation, Io, Sampling};
pub(crate) use self::scalar::{Number, Scalar, Scalars};
pub(crate) use self::texture::{TexelFormat, Texture, TextureClass};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    /// What a function with no result gives.
    Void,
    Scalar(Scalar),
    Atomic(Scalar),
    Vector(Scalar, u32),
    Matrix {
        scalar: Scalar,
        columns: u32,
        rows: u32,
    },
    Array(Rc<Array>),
    Struct(Rc<Struct>),
    Pointer(Rc<Pointer>),
    /// The type of a variable's name, which stands for its memory.
    Reference(Rc<Pointer>),
    Texture(Texture),
    Sampler {
        compares: bool,
    },
    BindingArray(Rc<Type>, Count),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) count: Count,
    pub(crate) element: Type,
    stride: u64,
    traits: Traits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Count {
    Fixed(u32),
    Runtime,
    /// The value of one of the module's overrides.
    Override(usize),
}

#[derive(Debug)]
pub(crate) struct Struct {
    pub(crate) name: String,
    pub(crate) members: Vec<Member>,
    traits: Traits,
    /// It is the result of `frexp` or `modf`, and so may be abstract.
    is_builtin: bool,
}

impl PartialEq for Struct {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.name == other.name
    }
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) offset: u32,
    pub(crate) io: Option<Io>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Pointer {
    pub(crate) space: AddressSpace,
    pub(crate) is_writable: bool,
    pub(crate) to: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressSpace {
    Function,
    Private,
    Workgroup,
    Uniform,
    Storage,
    Immediate,
    /// That of textures and samplers.
    Handle,
}

/// What is known of a type that can lie in memory. It is kept with an array or a structure, whose parts may be very many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traits {
    /// Bytes, counting one element of an array whose length is not fixed.
    pub(crate) size: u64,
    pub(crate) alignment: u32,
    /// How many arrays and structures lie inside each other.
    pub(crate) depth: usize,
    pub(crate) scalars: Scalars,
    pub(crate) atomics: Scalars,
    pub(crate) has_array: bool,
    pub(crate) has_runtime_length: bool,
    pub(crate) has_override_length: bool,
}

impl Traits {
    fn including(self, part: Self) -> Self {
        Self {
            size: self.size,
            alignment: self.alignment.max(part.alignment),
            depth: self.depth.max(part.depth + 1),
            scalars: self.scalars.and(part.scalars),
            atomics: self.atomics.and(part.atomics),
            has_array: self.has_array || part.has_array,
            has_runtime_length: self.has_runtime_length || part.has_runtime_length,
            has_override_length: self.has_override_length || part.has_override_length,
        }
    }
}

/// A member, with the alignment and the size that its attributes ask for.
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) alignment: Option<u32>,
    pub(crate) size: Option<u32>,
    pub(crate) io: Option<Io>,
}

impl Field {
    pub(crate) fn plain(name: &str, ty: Type) -> Self {
        Self { name: name.into(), ty, alignment: None, size: None, io: None }
    }
}

impl Type {
    /// A scalar, if `width` is 1.
    pub(crate) fn vector(scalar: Scalar, width: u32) -> Self {
        if width == 1 { Self::Scalar(scalar) } else { Self::Vector(scalar, width) }
    }

    pub(crate) fn array(element: Self, count: Count) -> Self {
        let each = element.traits();
        let stride = each.size.next_multiple_of(each.alignment.into());
        let own = Traits {
            size: stride.saturating_mul(if let Count::Fixed(count) = count { count.into() } else { 1 }),
            has_array: true,
            has_runtime_length: count == Count::Runtime,
            has_override_length: matches!(count, Count::Override(_)),
            ..Traits::default()
        };
        Self::Array(Rc::new(Array { count, element, stride, traits: own.including(each) }))
    }

    /// The offsets are right only if its size fits a `u32`.
    pub(crate) fn structure(name: String, fields: Vec<Field>) -> Self {
        Self::Struct(Rc::new(Struct::new(name, fields)))
    }

    /// The result of `frexp`, or else of `modf`, for an argument of this type.
    pub(crate) fn split(&self, is_frexp: bool) -> Self {
        let exponent =
            if self.scalar() == Some(Scalar::AbstractFloat) { Scalar::AbstractInt } else { Scalar::I32 };
        let (function, second) = match is_frexp {
            true => ("frexp", ("exp", self.with_scalar(exponent))),
            false => ("modf", ("whole", self.clone())),
        };
        let fields = vec![Field::plain("fract", self.clone()), Field::plain(second.0, second.1)];
        Self::Struct(Rc::new(Struct {
            is_builtin: true,
            ..Struct::new(format!("{function}_result<{self}>"), fields)
        }))
    }

    pub(crate) fn traits(&self) -> Traits {
        let (scalar, width, count) = match *self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => (scalar, 1, 1),
            Self::Vector(scalar, width) => (scalar, width, width),
            Self::Matrix { scalar, columns, rows } => (scalar, rows, columns * rows.next_power_of_two()),
            Self::Array(ref array) => return array.traits,
            Self::Struct(ref structure) => return structure.traits,
            _ => return Traits { alignment: 1, ..Traits::default() },
        };
        Traits {
            size: (count * scalar.size()).into(),
            alignment: width.next_power_of_two() * scalar.size(),
            scalars: Scalars::of(&[scalar]),
            atomics: Scalars::of(if let Self::Atomic(scalar) = self {
                std::slice::from_ref(scalar)
            } else {
                &[]
            }),
            ..Traits::default()
        }
    }

    pub(crate) fn size(&self) -> u64 {
        self.traits().size
    }

    pub(crate) fn has_array(&self) -> bool {
        self.traits().has_array
    }

    /// Whether it can lie in memory.
    pub(crate) fn is_plain(&self) -> bool {
        self.size() > 0
    }

    /// Whether values of it can be made, copied and returned.
    pub(crate) fn is_constructible(&self) -> bool {
        let Traits { atomics, has_runtime_length, has_override_length, .. } = self.traits();
        self.is_plain() && atomics == Scalars::default() && !has_runtime_length && !has_override_length
    }

    pub(crate) fn is_handle(&self) -> bool {
        matches!(self, Self::Texture(_) | Self::Sampler { .. } | Self::BindingArray(..))
    }

    /// The component type and the width of a scalar or a vector.
    pub(crate) fn components(&self) -> Option<(Scalar, u32)> {
        match *self {
            Self::Scalar(scalar) => Some((scalar, 1)),
            Self::Vector(scalar, width) => Some((scalar, width)),
            _ => None,
        }
    }

    /// The type of the scalars in a value whose type may be abstract.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match *self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) | Self::Matrix { scalar, .. } => Some(scalar),
            Self::Array(ref array) => array.element.scalar(),
            Self::Struct(ref structure) if structure.is_builtin => structure.members[0].ty.scalar(),
            _ => None,
        }
    }

    /// The same, with another [`scalar`](Self::scalar).
    pub(crate) fn with_scalar(&self, scalar: Scalar) -> Self {
        match *self {
            Self::Scalar(_) => Self::Scalar(scalar),
            Self::Vector(_, width) => Self::Vector(scalar, width),
            Self::Matrix { columns, rows, .. } => Self::Matrix { scalar, columns, rows },
            Self::Array(ref array) => Self::array(array.element.with_scalar(scalar), array.count),
            Self::Struct(ref result) if result.is_builtin => {
                result.members[0].ty.with_scalar(scalar).split(result.members[1].name == "exp")
            }
            _ => self.clone(),
        }
    }

    /// Whether a value is converted with no call of a constructor.
    pub(crate) fn converts_to(&self, other: &Self) -> bool {
        self == other
            || (self.scalar().zip(other.scalar()))
                .is_some_and(|(from, to)| from.converts_to(to) && self.with_scalar(to) == *other)
    }

    /// How many parts it has, unless it is an array whose length is not fixed.
    pub(crate) fn count(&self) -> Option<u32> {
        match self {
            Self::Vector(_, count) | Self::Matrix { columns: count, .. } => Some(*count),
            Self::Array(array) => array.count.fixed(),
            Self::BindingArray(_, count) => count.fixed(),
            Self::Struct(structure) => Some(structure.members.len() as u32),
            _ => Some(0),
        }
    }

    /// Bytes from one part to the next, where they are alike.
    pub(crate) fn stride(&self) -> u32 {
        match self {
            Self::Vector(scalar, _) => scalar.size(),
            Self::Matrix { scalar, rows, .. } => rows.next_power_of_two() * scalar.size(),
            Self::Array(array) => array.stride as u32,
            _ => 0,
        }
    }

    /// The type and the offset of a component, a column, an element or a member.
    pub(crate) fn part(&self, index: u32) -> (Self, u32) {
        let part = match self {
            Self::Struct(structure) => {
                let member = &structure.members[index as usize];
                return (member.ty.clone(), member.offset);
            }
            Self::Vector(scalar, _) => Self::Scalar(*scalar),
            Self::Matrix { scalar, rows, .. } => Self::Vector(*scalar, *rows),
            Self::Array(array) => array.element.clone(),
            Self::BindingArray(element, _) => Self::clone(element),
            _ => Self::Void,
        };
        (part, index * self.stride())
    }

    /// Each [`part`](Self::part).
    pub(crate) fn parts(&self) -> impl Iterator<Item = (Self, u32)> {
        (0..self.count().unwrap_or(0)).map(|index| self.part(index))
    }

    /// The offset and the stride of the runtime array that it is, or ends with.
    pub(crate) fn runtime_array(&self) -> Option<(u32, u32)> {
        let (last, offset) = match self {
            Self::Struct(structure) => self.part(structure.members.len() as u32 - 1),
            _ => (self.clone(), 0),
        };
        last.traits().has_runtime_length.then(|| (offset, last.stride()))
    }
}

impl Count {
    fn fixed(self) -> Option<u32> {
        if let Self::Fixed(count) = self { Some(count) } else { None }
    }
}

impl Struct {
    fn new(name: String, fields: Vec<Field>) -> Self {
        let (mut traits, mut members) = (Traits::default(), Vec::new());
        for Field { name, ty, alignment, size, io } in fields {
            let own = ty.traits();
            let alignment = alignment.unwrap_or(own.alignment);
            let offset = traits.size.next_multiple_of(alignment.into());
            traits = traits.including(Traits { alignment, ..own });
            traits.size = offset + size.map_or(own.size, u64::from);
            members.push(Member { name, ty, offset: offset as u32, io });
        }
        traits.size = traits.size.next_multiple_of(traits.alignment.into());
        Self { name, members, traits, is_builtin: false }
    }
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(count) => write!(f, ", {count}"),
            Self::Runtime => Ok(()),
            Self::Override(_) => f.write_str(", an override"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("no value"),
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Atomic(scalar) => write!(f, "atomic<{scalar}>"),
            Self::Vector(scalar, width) => write!(f, "vec{width}<{scalar}>"),
            Self::Matrix { scalar, columns, rows } => write!(f, "mat{columns}x{rows}<{scalar}>"),
            Self::Array(array) => write!(f, "array<{}{}>", array.element, array.count),
            Self::Struct(structure) => f.write_str(&structure.name),
            Self::Pointer(pointer) => {
                let writes = pointer.space == AddressSpace::Storage && pointer.is_writable;
                write!(
                    f,
                    "ptr<{}, {}{}>",
                    pointer.space,
                    pointer.to,
                    if writes { ", read_write" } else { "" }
                )
            }
            Self::Reference(pointer) => pointer.to.fmt(f),
            Self::Texture(texture) => texture.fmt(f),
            Self::Sampler { compares } => {
                f.write_str(if *compares { "sampler_comparison" } else { "sampler" })
            }
            Self::BindingArray(element, count) => write!(f, "binding_array<{element}{count}>"),
        }
    }
}
