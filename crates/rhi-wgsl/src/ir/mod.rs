//! An entry point as one function of scalars, which is what the passes and the emitters work on.
//!
//! Calls are inlined, and vectors, matrices and structures are taken apart. Each register is assigned in one
//! place, except the parameters of a label, which each jump to it assigns. No operation can trap or be
//! undefined, whatever its operands hold. There are no pointers: memory is reached only through an
//! [`Address`]. Where one of its indices is out of range, a read takes the last element and nothing is written.

mod function;
mod native;

use rhi_core::BindingLocation;

pub(crate) use self::function::{Atomic, Func};
pub(crate) use self::native::{
    Derivative, Handle, Native, Port, Role, Subgroup, TextureAccess, TextureFunction,
};
use crate::fault::Span;
pub(crate) use crate::types::Scalar;
use crate::types::Type;

/// An index into [`Program::regs`].
pub(crate) type Reg = usize;
/// An index into [`Program::labels`].
pub(crate) type Label = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Register {
    /// It is never abstract.
    pub(crate) ty: Scalar,
    /// The [bits](crate::types::Number::bits) of a constant, which no statement assigns.
    pub(crate) constant: Option<u64>,
}

/// What an invocation knows about its place. The numbers are axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Local(usize),
    Group(usize),
    Groups(usize),
    /// Elements in the runtime array of a memory.
    Length(usize),
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Input(Input),
    /// The operand as the result's type, by a C cast. It is never from a float to an integer.
    Convert(Reg),
    Call(Func, Vec<Reg>),
    Load(Address, Load),
    Atomic(Atomic, Address, Vec<Reg>),
    Native {
        function: Native,
        operands: Vec<Reg>,
        /// The result may differ between invocations, or from one time to the next, even where the operands do not.
        varies: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    Plain,
    /// It stands between two barriers, so all invocations get one value.
    Uniform,
    /// Other invocations may write the memory meanwhile, and safety rests on the value's being read only once.
    Once,
}

/// One scalar in a memory: `offset`, plus each index times its stride.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(crate) memory: usize,
    pub(crate) ty: Scalar,
    pub(crate) offset: u32,
    pub(crate) indices: Vec<Index>,
    /// The contents that a load from private memory sees.
    pub(crate) token: Option<Reg>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Index {
    pub(crate) value: Reg,
    /// Elements to choose from, or `None` for the memory's runtime array. Never 0.
    pub(crate) count: Option<u32>,
    pub(crate) stride: u32,
    /// It has been proven to be in range, for the invocations that come to its statement.
    pub(crate) is_inside: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    Let(Reg, Op),
    Store(Address, Reg),
    /// All invocations must arrive together, and agree on the registers.
    Barrier(Barrier, Span, Vec<Reg>),
    /// Runs the body if the register is true. No body of any statement is left but by a jump.
    If(Reg, Span, Vec<Stmt>),
    /// A jump to the label goes to the statement after this one.
    Scope(Label, Vec<Stmt>),
    /// Is entered along an edge. A jump to that edge's label starts the body again.
    Loop(usize, Vec<Stmt>),
    /// Follows one of [`Program::edges`].
    Jump(usize),
}

/// The memory whose accesses a barrier puts in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Barrier {
    Workgroup,
    Storage,
    Texture,
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub(crate) label: Label,
    /// The label's parameters, and the values that they take. No value is another of the parameters.
    pub(crate) moves: Vec<(Reg, Reg)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LabelInfo {
    /// Invocations that part inside the statement may not meet again at its end: some jump leads further
    /// out, or it is the body of a loop.
    pub(crate) leaks: bool,
    pub(crate) switch: Option<Switch>,
}

/// Says of a scope that its first `If`s test one register against constants, and that nothing else stands between them.
#[derive(Clone, Debug)]
pub(crate) struct Switch {
    pub(crate) selector: Reg,
    /// The values for which each is taken.
    pub(crate) cases: Vec<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// A binding, with the offset and stride of its runtime array. C takes the bindings in the order of their memories.
    Buffer {
        location: BindingLocation,
        is_uniform: bool,
        writable: bool,
        alignment: u32,
        runtime: Option<(u32, u32)>,
    },
    Constants,
    Workgroup,
    Private,
    /// A constant array, with its bytes.
    Table(Vec<u8>),
}

#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub(crate) space: Space,
    /// Bytes, counting one element of a runtime array.
    pub(crate) size: u32,
    /// Each address is that of one of its scalars.
    pub(crate) ty: Type,
}

impl Memory {
    /// Whether other invocations can change it.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.space, Space::Buffer { writable: true, .. } | Space::Workgroup)
    }

    /// Whether it stays as it is for a whole dispatch.
    pub(crate) fn is_constant(&self) -> bool {
        !self.is_shared() && self.space != Space::Private
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub(crate) workgroup_size: [u32; 3],
    /// It uses subgroups, if only their size.
    pub(crate) has_subgroups: bool,
    /// Otherwise an `atomic<f32>` is accessed as a `u32`.
    pub(crate) has_float_atomics: bool,
    pub(crate) memories: Vec<Memory>,
    pub(crate) handles: Vec<Handle>,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<Port>,
    pub(crate) regs: Vec<Register>,
    pub(crate) labels: Vec<LabelInfo>,
    pub(crate) edges: Vec<Edge>,
    pub(crate) body: Vec<Stmt>,
}

impl Op {
    pub(crate) fn address(&self) -> Option<&Address> {
        match self {
            Self::Load(address, _) | Self::Atomic(_, address, _) => Some(address),
            _ => None,
        }
    }

    /// Every register that it reads.
    pub(crate) fn operands(&self) -> impl Iterator<Item = Reg> {
        let listed = match self {
            Self::Input(_) | Self::Load(..) => &[][..],
            Self::Convert(reg) => std::slice::from_ref(reg),
            Self::Call(_, operands) | Self::Atomic(_, _, operands) | Self::Native { operands, .. } => {
                operands
            }
        };
        listed.iter().copied().chain(self.address().into_iter().flat_map(Address::operands))
    }
}

impl Address {
    /// Whether it lies at a fixed distance from another, and is in range whenever that is.
    pub(crate) fn has_indices_of(&self, other: &Self) -> bool {
        let key = |index: &Index| (index.value, index.count, index.stride);
        self.memory == other.memory && self.indices.iter().map(key).eq(other.indices.iter().map(key))
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = Reg> {
        self.indices.iter().map(|index| index.value).chain(self.token)
    }
}

impl Stmt {
    pub(crate) fn address(&self) -> Option<&Address> {
        match self {
            Self::Let(_, op) => op.address(),
            Self::Store(address, _) => Some(address),
            _ => None,
        }
    }

    pub(crate) fn address_mut(&mut self) -> Option<&mut Address> {
        match self {
            Self::Let(_, Op::Load(address, _) | Op::Atomic(_, address, _)) | Self::Store(address, _) => {
                Some(address)
            }
            _ => None,
        }
    }

    pub(crate) fn body(&self) -> &[Self] {
        match self {
            Self::If(.., body) | Self::Scope(_, body) | Self::Loop(_, body) => body,
            _ => &[],
        }
    }
}

/// Calls `visit` with each statement, and then with those inside it.
pub(crate) fn walk<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in body {
        visit(stmt);
        walk(stmt.body(), visit);
    }
}

impl Program {
    pub(crate) fn invocations(&self) -> u32 {
        self.workgroup_size.iter().product()
    }

    pub(crate) fn is_private(&self, address: &Address) -> bool {
        self.memories[address.memory].space == Space::Private
    }

    /// The moves that a statement itself makes.
    pub(crate) fn moves(&self, stmt: &Stmt) -> &[(Reg, Reg)] {
        match *stmt {
            Stmt::Loop(edge, _) | Stmt::Jump(edge) => &self.edges[edge].moves,
            _ => &[],
        }
    }

    /// The registers that a statement itself reads.
    pub(crate) fn reads(&self, stmt: &Stmt) -> Vec<Reg> {
        match stmt {
            Stmt::Let(_, op) => op.operands().collect(),
            Stmt::Store(address, value) => address.operands().chain([*value]).collect(),
            Stmt::If(condition, ..) => vec![*condition],
            _ => self.moves(stmt).iter().map(|&(_, value)| value).collect(),
        }
    }

    /// The registers that a statement itself assigns.
    pub(crate) fn writes(&self, stmt: &Stmt) -> Vec<Reg> {
        match stmt {
            Stmt::Let(reg, _) => vec![*reg],
            _ => self.moves(stmt).iter().map(|&(parameter, _)| parameter).collect(),
        }
    }
}
