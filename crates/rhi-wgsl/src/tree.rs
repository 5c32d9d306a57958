//! A module that has been checked. Every name is resolved, every expression has its type, every conversion and load is
//! spelled out, and constant expressions have become their values.

use std::ops::Range;

use rhi_core::BindingLocation;

use crate::constant::Constant;
use crate::fault::Span;
use crate::ir::{Atomic, Barrier, Derivative, Role, Subgroup, TextureFunction};
use crate::numeric::Operation;
use crate::types::{AddressSpace, Io, Type};

/// In each list, an item refers only to those before it.
#[derive(Default)]
pub(crate) struct Module {
    pub(crate) globals: Vec<Global>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) functions: Vec<Function>,
}

/// A variable outside functions.
pub(crate) struct Global {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) space: AddressSpace,
    pub(crate) is_writable: bool,
    pub(crate) ty: Type,
    pub(crate) location: Option<BindingLocation>,
    pub(crate) first: Option<Expr>,
}

/// An `override`, or the length of an array that depends on some.
pub(crate) struct Override {
    pub(crate) name: Option<String>,
    pub(crate) id: Option<u32>,
    pub(crate) span: Span,
    pub(crate) ty: Type,
    pub(crate) default: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Compute,
    Vertex,
    Fragment,
}

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) stage: Option<Stage>,
    pub(crate) workgroup_size: Vec<Expr>,
    pub(crate) must_use: bool,
    /// They are the first of its locals.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) result: Parameter,
    pub(crate) locals: usize,
    pub(crate) body: Vec<Stmt>,
    pub(crate) uses: Uses,
}

/// A parameter or a result.
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) ty: Type,
    pub(crate) io: Option<Io>,
}

/// What a function's own statements do, in their order.
#[derive(Default)]
pub(crate) struct Uses {
    pub(crate) globals: Vec<usize>,
    pub(crate) effects: Vec<Effect>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    /// The variable is assigned, or a function gets a pointer into it.
    Write(Variable),
    Call(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Variable {
    Global(usize),
    /// A `var`, or what a parameter points to.
    Local(usize),
}

pub(crate) enum Stmt {
    Block(Vec<Stmt>),
    /// Gives a local its value.
    Let(usize, Expr),
    /// Makes a variable with this value, and has a local refer to it.
    Var(usize, Expr),
    Assign(Expr, Expr),
    Evaluate(Expr),
    /// Each condition with its branch, and the last `else`.
    If(Vec<(Expr, Vec<Stmt>)>, Vec<Stmt>),
    /// The selector, the other clauses with their values, and the default one.
    Switch(Expr, Vec<(Vec<u32>, Vec<Stmt>)>, Vec<Stmt>),
    Loop(Box<Loop>),
    Break,
    Continue,
    Return(Option<Expr>),
    Discard(Span),
}

pub(crate) struct Loop {
    /// The statements before the first that has a `continue`.
    pub(crate) head: Vec<Stmt>,
    pub(crate) rest: Vec<Stmt>,
    pub(crate) continuing: Vec<Stmt>,
    /// Its part of the function's [`Uses::effects`].
    pub(crate) effects: Range<usize>,
}

/// When an expression's value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Constant,
    Override,
    Runtime,
}

pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) ty: Type,
    pub(crate) phase: Phase,
    pub(crate) span: Span,
}

/// A pointer and the reference that it comes from differ only in their types.
pub(crate) enum Kind {
    Constant(Constant),
    Override(usize),
    Global(usize),
    Local(usize),
    Load(Box<Expr>),
    /// A member or a component, of a value or a reference.
    Part(Box<Expr>, u32),
    /// A value or a reference, and an index into it.
    Index(Box<[Expr; 2]>),
    Swizzle(Box<Expr>, Vec<u32>),
    /// An array or a structure.
    Compose(Vec<Expr>),
    Numeric(Operation, Vec<Expr>),
    /// The first operand if it has this value, and else the second.
    ShortCircuit(bool, Box<[Expr; 2]>),
    Call(usize, Vec<Expr>),
    Intrinsic(Intrinsic, Vec<Expr>),
    /// The function, the texture and the other arguments.
    Texture(TextureCall, Vec<(Role, Expr)>),
}

/// The built-in functions that depend on more than their arguments' values, other than those of textures.
#[derive(Clone, Copy)]
pub(crate) enum Intrinsic {
    ArrayLength,
    Atomic(Atomic),
    Barrier(Barrier),
    UniformLoad,
    Print,
    Subgroup(Subgroup),
    /// With whether it must stand in uniform control flow.
    Derivative(Derivative, bool),
}

#[derive(Clone, Copy)]
pub(crate) struct TextureCall {
    pub(crate) function: TextureFunction,
    /// Of a size, only the number of layers is wanted.
    pub(crate) counts_layers: bool,
    /// The coordinates are kept half a texel inside the edges.
    pub(crate) clamps_to_edge: bool,
    /// Any derivative that it takes must stand in uniform control flow.
    pub(crate) needs_uniformity: bool,
}

impl Expr {
    pub(crate) fn constant(&self) -> Option<&Constant> {
        if let Kind::Constant(value) = &self.kind { Some(value) } else { None }
    }
}

impl Module {
    /// These functions and all that they call, directly or not.
    pub(crate) fn reachable(&self, functions: impl IntoIterator<Item = usize>) -> Vec<&Function> {
        let (mut pending, mut seen) = (Vec::from_iter(functions), std::collections::BTreeSet::new());
        while let Some(function) = pending.pop() {
            if seen.insert(function) {
                pending.extend(self.functions[function].uses.effects.iter().filter_map(Effect::callee));
            }
        }
        seen.into_iter().map(|function| &self.functions[function]).collect()
    }
}

impl Effect {
    pub(crate) fn callee(&self) -> Option<usize> {
        if let Self::Call(function) = *self { Some(function) } else { None }
    }
}
