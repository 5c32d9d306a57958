//! naga's types, as the parts that they are made of.

use naga::proc::IndexableLength;
use naga::{Handle, Module, Scalar, Span, StructMember, TypeInner};

use crate::fault::{Result, fault, require};
use crate::ir::Type;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape<'a> {
    Scalar(Type),
    Atomic(Type),
    Vector(Type, u32),
    Matrix {
        ty: Type,
        columns: u32,
        rows: u32,
    },
    /// With no count, it is a runtime array.
    Array {
        element: Handle<naga::Type>,
        count: Option<u32>,
        stride: u32,
    },
    Struct {
        members: &'a [StructMember],
        size: u32,
        has_array: bool,
    },
    /// A pointer, or what only another stage can have.
    Other,
}

pub(super) fn scalar(scalar: Scalar) -> Option<Type> {
    Some(match scalar {
        Scalar::BOOL => Type::Bool,
        Scalar::I32 => Type::I32,
        Scalar::U32 => Type::U32,
        Scalar::I64 => Type::I64,
        Scalar::U64 => Type::U64,
        Scalar::F16 => Type::F16,
        Scalar::F32 => Type::F32,
        Scalar::F64 => Type::F64,
        _ => return None,
    })
}

/// The shape of each of a module's types.
pub(super) struct Shapes<'a> {
    module: &'a Module,
    shapes: Vec<Shape<'a>>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(module: &'a Module) -> Result<Self> {
        let mut shapes = Self { module, shapes: Vec::new() };
        for (handle, ty) in module.types.iter() {
            let span = module.types.get_span(handle);
            let shape = shapes.of(&ty.inner, span)?;
            // naga has not checked an array whose size was an override.
            let (size, limit) = (shape.size(), naga::valid::MAX_TYPE_SIZE);
            require!(
                size <= limit.into(),
                Kernel,
                span,
                "a type of {size} bytes exceeds the limit ({limit})"
            );
            shapes.shapes.push(shape);
        }
        Ok(shapes)
    }

    pub(super) fn get(&self, ty: Handle<naga::Type>) -> Shape<'a> {
        self.shapes[ty.index()]
    }

    pub(super) fn of(&self, ty: &'a TypeInner, span: Span) -> Result<Shape<'a>> {
        let numeric = |of: Scalar, shape: &dyn Fn(Type) -> Shape<'a>| scalar(of).map_or(Shape::Other, shape);
        Ok(match *ty {
            TypeInner::Scalar(of) => numeric(of, &Shape::Scalar),
            TypeInner::Atomic(of) => numeric(of, &Shape::Atomic),
            TypeInner::Vector { size, scalar } => numeric(scalar, &|ty| Shape::Vector(ty, size.into())),
            TypeInner::Matrix { columns, rows, scalar } => {
                numeric(scalar, &|ty| Shape::Matrix { ty, columns: columns.into(), rows: rows.into() })
            }
            TypeInner::Array { base, size, stride } => {
                let count = match size.resolve(self.module.to_ctx()) {
                    Ok(IndexableLength::Known(count @ 1..)) => Some(count),
                    Ok(IndexableLength::Dynamic) => None,
                    _ => return Err(fault!(InvalidUsage, span, "an array's size must be at least 1")),
                };
                Shape::Array { element: base, count, stride }
            }
            TypeInner::Struct { ref members, span } => {
                let has_array = members.iter().any(|member| self.get(member.ty).has_array());
                Shape::Struct { members, size: span, has_array }
            }
            _ => Shape::Other,
        })
    }

    /// The shape and the offset of a part.
    pub(super) fn part(&self, shape: Shape<'a>, index: u32) -> (Shape<'a>, u32) {
        let part = match shape {
            Shape::Struct { members, .. } => {
                let member = &members[index as usize];
                return (self.get(member.ty), member.offset);
            }
            Shape::Vector(ty, _) => Shape::Scalar(ty),
            Shape::Matrix { ty, rows, .. } => Shape::Vector(ty, rows),
            Shape::Array { element, .. } => self.get(element),
            _ => Shape::Other,
        };
        (part, index * shape.stride())
    }

    /// The offset and the stride of the runtime array that a shape is, or ends with.
    pub(super) fn runtime_array(&self, shape: Shape<'a>) -> Option<(u32, u32)> {
        let (last, offset) = match shape {
            Shape::Struct { members, .. } => self.part(shape, members.len() as u32 - 1),
            _ => (shape, 0),
        };
        matches!(last, Shape::Array { count: None, .. }).then(|| (offset, last.stride()))
    }
}

impl Shape<'_> {
    /// Its parts, unless it is a runtime array.
    pub(super) fn count(self) -> Option<u32> {
        match self {
            Self::Vector(_, count) | Self::Matrix { columns: count, .. } => Some(count),
            Self::Array { count, .. } => count,
            Self::Struct { members, .. } => Some(members.len() as u32),
            _ => Some(0),
        }
    }

    /// Bytes from one part to the next, where they are alike.
    pub(super) fn stride(self) -> u32 {
        match self {
            Self::Vector(ty, _) => ty.size(),
            Self::Matrix { ty, rows, .. } => rows.next_power_of_two() * ty.size(),
            Self::Array { stride, .. } => stride,
            _ => 0,
        }
    }

    /// Bytes, counting one element of a runtime array.
    pub(super) fn size(self) -> u64 {
        match self {
            Self::Scalar(ty) | Self::Atomic(ty) => ty.size().into(),
            Self::Struct { size, .. } => size.into(),
            _ => u64::from(self.count().unwrap_or(1)) * u64::from(self.stride()),
        }
    }

    pub(super) fn has_array(self) -> bool {
        matches!(self, Self::Array { .. } | Self::Struct { has_array: true, .. })
    }

    /// The type of its components, if it is a scalar, a vector or a matrix.
    pub(super) fn component(self) -> Option<Type> {
        match self {
            Self::Scalar(ty) | Self::Atomic(ty) | Self::Vector(ty, _) | Self::Matrix { ty, .. } => Some(ty),
            _ => None,
        }
    }
}
