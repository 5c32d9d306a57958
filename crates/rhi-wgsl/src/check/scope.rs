//! The names inside a function, and what else is known at a point in it.

use std::collections::HashMap;
use std::ops::Range;

use crate::constant::Constant;
use crate::fault::{Result, require};
use crate::syntax::ast::Name;
use crate::tree::{Effect, Expr, Kind, Uses, Variable};
use crate::types::Type;

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Item {
    Type(Type),
    Constant(Type, Constant),
    Override(usize),
    Global(usize),
    Function(usize),
    Local(usize, Type),
}

/// Which jumps may stand here.
#[derive(Clone, Copy, Default)]
pub(super) struct Jumps {
    pub(super) may_break: bool,
    pub(super) may_continue: bool,
    pub(super) may_return: bool,
}

/// A declaration outside functions has an empty one.
pub(super) struct Body<'a> {
    /// For each name, its meanings from the outermost on, each with its place in `declared`.
    meanings: HashMap<&'a str, Vec<(usize, Item)>>,
    declared: Vec<&'a str>,
    /// The place in `declared` where the innermost scope starts.
    scope: usize,
    /// The places of the names that the open `continuing` blocks cannot use.
    pub(super) bypassed: Vec<Range<usize>>,
    /// For each local, the variable that it refers or points to.
    pub(super) targets: Vec<Option<Variable>>,
    pub(super) uses: Uses,
    pub(super) result: Type,
    pub(super) jumps: Jumps,
    /// A derivative here must stand in uniform control flow.
    pub(super) checks_derivatives: bool,
    /// This is the side of a `&&` or `||` that a constant rules out, where no value is an error.
    pub(super) is_dead: bool,
}

impl<'a> Body<'a> {
    pub(super) fn new(checks_derivatives: bool) -> Self {
        Self {
            meanings: HashMap::new(),
            declared: Vec::new(),
            scope: 0,
            bypassed: Vec::new(),
            targets: Vec::new(),
            uses: Uses::default(),
            result: Type::Void,
            jumps: Jumps { may_return: true, ..Jumps::default() },
            checks_derivatives,
            is_dead: false,
        }
    }

    pub(super) fn lookup(&self, Name { text, span }: Name<'a>) -> Result<Option<Item>> {
        let Some((place, item)) = self.meanings.get(text).and_then(|all| all.last()) else { return Ok(None) };
        require!(
            !self.bypassed.iter().any(|places| places.contains(place)),
            Kernel,
            span,
            "a `continue` skips the declaration of `{text}`, which `continuing` uses"
        );
        Ok(Some(item.clone()))
    }

    pub(super) fn declare(&mut self, Name { text, span }: Name<'a>, item: Item) -> Result<()> {
        let meanings = self.meanings.entry(text).or_default();
        let is_new = meanings.last().is_none_or(|&(place, _)| place < self.scope);
        require!(is_new, Kernel, span, "`{text}` is declared twice in this scope");
        meanings.push((self.declared.len(), item));
        self.declared.push(text);
        Ok(())
    }

    /// The place that the next name gets.
    pub(super) fn place(&self) -> usize {
        self.declared.len()
    }

    /// Returns what [`close_scope`](Self::close_scope) takes.
    pub(super) fn open_scope(&mut self) -> usize {
        std::mem::replace(&mut self.scope, self.declared.len())
    }

    pub(super) fn close_scope(&mut self, outer: usize) {
        for name in self.declared.drain(std::mem::replace(&mut self.scope, outer)..) {
            self.meanings.entry(name).or_default().pop();
        }
    }

    /// A local for the value of `expr`. With none, it is a variable or a parameter.
    pub(super) fn add_local(&mut self, expr: Option<&Expr>) -> usize {
        let index = self.targets.len();
        self.targets.push(expr.map_or(Some(Variable::Local(index)), |expr| self.target(expr)));
        index
    }

    fn target(&self, expr: &Expr) -> Option<Variable> {
        match &expr.kind {
            Kind::Global(index) => Some(Variable::Global(*index)),
            Kind::Local(index) => self.targets[*index],
            Kind::Part(base, _) => self.target(base),
            Kind::Index(operands) => self.target(&operands[0]),
            _ => None,
        }
    }

    /// The module's variable that a reference is a part of.
    pub(super) fn global(&self, expr: &Expr) -> Option<usize> {
        if let Some(Variable::Global(index)) = self.target(expr) { Some(index) } else { None }
    }

    /// Notes that the variable behind a reference or a pointer may change.
    pub(super) fn note_write(&mut self, expr: &Expr) {
        self.uses.effects.extend(self.target(expr).map(Effect::Write));
    }
}
