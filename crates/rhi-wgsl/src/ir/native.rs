//! The operations that only a GPU's own instructions can do, and the resources that they use.

use rhi_core::BindingLocation;

use super::{Atomic, Func};
use crate::types::{Io, Scalar, Type};

/// An operation of which the passes know only the operands.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Native {
    /// Gives a `Token`, which no code computes.
    Token,
    /// One scalar of a `Tuple`.
    Part(u32),
    /// One of [`Program::inputs`](super::Program::inputs), as a `Tuple`.
    Input(usize),
    /// Sets one of [`Program::outputs`](super::Program::outputs).
    Output(usize),
    Discard,
    Derivative(Derivative),
    Subgroup(Subgroup),
    Texture(Box<TextureAccess>),
}

impl Native {
    /// Whether it must run even if nothing uses its result.
    pub(crate) fn has_effect(&self) -> bool {
        match self {
            Self::Output(_) | Self::Discard | Self::Subgroup(Subgroup::Barrier) => true,
            Self::Texture(access) => {
                matches!(access.function, TextureFunction::Store | TextureFunction::Atomic(_))
            }
            _ => false,
        }
    }

    /// Whether its result depends on what neighbouring fragments compute.
    pub(crate) fn takes_derivative(&self) -> bool {
        match self {
            Self::Derivative(_) => true,
            Self::Texture(access) => access.function.takes_derivative(&access.roles),
            _ => false,
        }
    }
}

/// An input or an output of the entry point.
#[derive(Clone, Debug)]
pub(crate) struct Port {
    pub(crate) name: String,
    pub(crate) io: Io,
    pub(crate) scalar: Scalar,
    pub(crate) width: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Derivative {
    /// `None` for the sum of the sizes along both, which `fwidth` gives.
    pub(crate) axis: Option<usize>,
    /// `None` leaves the choice to the device.
    pub(crate) is_fine: Option<bool>,
}

/// The first operand is the value, and any second one chooses an invocation. In C, that of a reduction or a scan is its identity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subgroup {
    Barrier,
    Elect,
    All,
    Any,
    /// Gives a `Tuple` of four words, or in C a `U64`.
    Ballot,
    Reduce(Func),
    InclusiveScan(Func),
    ExclusiveScan(Func),
    Broadcast,
    BroadcastFirst,
    Shuffle,
    ShuffleXor,
    ShuffleUp,
    ShuffleDown,
    QuadBroadcast,
    /// Along x, along y or diagonally, numbered from 0.
    QuadSwap(u32),
}

impl Subgroup {
    /// If it is a reduction or a scan, the preludes' name for its kind, and its function.
    pub(crate) fn scan(self) -> Option<(&'static str, Func)> {
        match self {
            Self::Reduce(func) => Some(("reduce", func)),
            Self::InclusiveScan(func) => Some(("inclusive", func)),
            Self::ExclusiveScan(func) => Some(("exclusive", func)),
            _ => None,
        }
    }
}

/// A texture, a sampler, or an array of either.
#[derive(Clone, Debug)]
pub(crate) struct Handle {
    pub(crate) name: String,
    pub(crate) location: BindingLocation,
    /// That of one element.
    pub(crate) ty: Type,
    /// `None` unless it is an array, and 0 if that is an image table.
    pub(crate) count: Option<u32>,
}

/// Its result is a `Tuple`. Every index and every coordinate in texels is in range.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TextureAccess {
    pub(crate) function: TextureFunction,
    /// Indices into [`Program::handles`](super::Program::handles).
    pub(crate) texture: usize,
    pub(crate) sampler: Option<usize>,
    /// What each operand is.
    pub(crate) roles: Vec<Role>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TextureFunction {
    /// That of the first level, and then the number of layers if the texture is an array.
    Size,
    Levels,
    Samples,
    Load,
    Store,
    /// It gives nothing.
    Atomic(Atomic),
    Sample,
    Gather,
}

impl TextureFunction {
    pub(crate) fn takes_derivative(self, roles: &[Role]) -> bool {
        self == Self::Sample && !roles.contains(&Role::Level) && !roles.contains(&Role::GradientX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// In the IR, these two are indices into arrays of handles.
    Texture,
    Sampler,
    Coordinate,
    Layer,
    Level,
    Sample,
    Bias,
    /// What a depth is compared with.
    Reference,
    GradientX,
    GradientY,
    /// These two are constants.
    Offset,
    Component,
    /// The texel to store, or the operand of an atomic.
    Value,
}
