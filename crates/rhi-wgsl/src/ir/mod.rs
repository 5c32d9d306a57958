//! A compute kernel as one function of scalars, which is what the analyses and the C emitter work on.
//!
//! Calls are inlined, and vectors, matrices and structures are taken apart. Each register is assigned in one
//! place, except the parameters of a label, which each jump to it assigns. No operation can trap or be
//! undefined, whatever its operands hold. There are no pointers: memory is reached only through an
//! [`Address`]. Where one of its indices is out of range, a read takes the last element and nothing is written.

mod function;

use naga::Span;

pub(crate) use self::function::{Atomic, Func};

/// The type of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Type {
    Bool,
    I32,
    U32,
    I64,
    U64,
    /// Held as an `f32`, and rounded after each operation.
    F16,
    F32,
    F64,
    /// Stands for the contents of a private array, so that analyses follow values through it. It is never computed.
    Token,
}

impl Type {
    /// Bytes in memory.
    pub(crate) fn size(self) -> u32 {
        match self {
            Self::Bool | Self::Token => 1,
            Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// An index into [`Program::regs`].
pub(crate) type Reg = usize;
/// An index into [`Program::labels`].
pub(crate) type Label = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Register {
    pub(crate) ty: Type,
    /// The bits of a constant, which no statement assigns. Those of an `f16` are an `f32`'s.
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
    /// A value that only its operands are known of: a token, a texel, or a subgroup's result.
    Opaque {
        operands: Vec<Reg>,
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
    pub(crate) ty: Type,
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
    Barrier(Span, Vec<Reg>),
    /// Runs the body if the register is true. No body of any statement is left but by a jump.
    If(Reg, Span, Vec<Stmt>),
    /// A jump to the label goes to the statement after this one.
    Scope(Label, Vec<Stmt>),
    /// Is entered along an edge. A jump to that edge's label starts the body again.
    Loop(usize, Vec<Stmt>),
    /// Follows one of [`Program::edges`].
    Jump(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub(crate) label: Label,
    /// The label's parameters, and the values that they take. No value is another of the parameters.
    pub(crate) moves: Vec<(Reg, Reg)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LabelInfo {
    /// Invocations that part inside the statement may not meet again at its end: some jump leads further
    /// out, or it is the body of a loop.
    pub(crate) leaks: bool,
    /// For a loop, where it is in the source. Undefined if the source has no loop there.
    pub(crate) span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// A binding, with the offset and stride of its runtime array. Binding `i` is memory `i`.
    Buffer {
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
    pub(crate) memories: Vec<Memory>,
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
            Self::Call(_, operands) | Self::Atomic(_, _, operands) | Self::Opaque { operands, .. } => {
                operands
            }
        };
        listed.iter().copied().chain(self.address().into_iter().flat_map(Address::operands))
    }
}

impl Address {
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
