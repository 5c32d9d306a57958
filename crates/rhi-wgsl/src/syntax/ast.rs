//! A module as it is written. No name has been looked up yet.

use crate::fault::Span;
use crate::types::Number;

#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

#[derive(Default)]
pub(crate) struct Module<'a> {
    pub(crate) enables: Vec<Name<'a>>,
    pub(crate) requires: Vec<Name<'a>>,
    /// The `diagnostic` directives, which have the form of that attribute.
    pub(crate) diagnostics: Vec<Attribute<'a>>,
    pub(crate) declarations: Vec<Declaration<'a>>,
    pub(crate) assertions: Vec<Expr<'a>>,
}

pub(crate) struct Attribute<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) arguments: Vec<Expr<'a>>,
}

pub(crate) struct Declaration<'a> {
    pub(crate) attributes: Vec<Attribute<'a>>,
    pub(crate) name: Name<'a>,
    pub(crate) kind: Declared<'a>,
}

pub(crate) enum Declared<'a> {
    Value(Value<'a>),
    Alias(Expr<'a>),
    Struct(Vec<Field<'a>>),
    Function(Function<'a>),
}

/// A `const`, `override`, `let` or `var`.
pub(crate) struct Value<'a> {
    pub(crate) keyword: &'a str,
    /// The address space and the access of a `var`.
    pub(crate) template: Vec<Expr<'a>>,
    pub(crate) ty: Option<Expr<'a>>,
    pub(crate) first: Option<Expr<'a>>,
}

/// A member of a structure, or a parameter.
pub(crate) struct Field<'a> {
    pub(crate) attributes: Vec<Attribute<'a>>,
    pub(crate) name: Name<'a>,
    pub(crate) ty: Expr<'a>,
}

pub(crate) struct Function<'a> {
    pub(crate) parameters: Vec<Field<'a>>,
    pub(crate) result: Option<(Vec<Attribute<'a>>, Expr<'a>)>,
    pub(crate) body: Block<'a>,
}

#[derive(Default)]
pub(crate) struct Block<'a> {
    pub(crate) attributes: Vec<Attribute<'a>>,
    pub(crate) statements: Vec<Stmt<'a>>,
}

pub(crate) struct Stmt<'a> {
    pub(crate) kind: StmtKind<'a>,
    /// That of its first token.
    pub(crate) span: Span,
}

pub(crate) enum StmtKind<'a> {
    Block(Block<'a>),
    Declare(Name<'a>, Box<Value<'a>>),
    /// With an operator, it is a compound assignment.
    Assign(Expr<'a>, Option<Binary>, Expr<'a>),
    /// `++`, which adds, or `--`.
    Step(Expr<'a>, Binary),
    /// `_ = value`.
    Ignore(Expr<'a>),
    Call(Expr<'a>),
    Assert(Expr<'a>),
    /// Each condition with its branch, and the last `else`.
    If(Vec<(Expr<'a>, Block<'a>)>, Block<'a>),
    Switch(Expr<'a>, Vec<Clause<'a>>),
    /// Any kind of loop. A `for` is a block with its first statement and a loop.
    Loop(Box<Loop<'a>>),
    Break,
    Continue,
    Return(Option<Expr<'a>>),
    Discard,
}

/// The selectors of a clause, of which `None` is `default`, and its body.
pub(crate) type Clause<'a> = (Vec<Option<Expr<'a>>>, Block<'a>);

#[derive(Default)]
pub(crate) struct Loop<'a> {
    pub(crate) condition: Option<Expr<'a>>,
    pub(crate) body: Block<'a>,
    pub(crate) continuing: Block<'a>,
    pub(crate) break_if: Option<Expr<'a>>,
}

/// An expression, or a type.
pub(crate) struct Expr<'a> {
    pub(crate) kind: ExprKind<'a>,
    pub(crate) span: Span,
    /// How many operators deep it is.
    pub(super) depth: usize,
}

pub(crate) enum ExprKind<'a> {
    Literal(Number),
    /// With its template list.
    Name(Name<'a>, Vec<Expr<'a>>),
    /// The callee, its template list, and the arguments.
    Call(Name<'a>, Vec<Expr<'a>>, Vec<Expr<'a>>),
    Unary(Unary, Box<Expr<'a>>),
    Binary(Binary, Box<[Expr<'a>; 2]>),
    Index(Box<[Expr<'a>; 2]>),
    Member(Box<Expr<'a>>, Name<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unary {
    Negate,
    Not,
    Complement,
    AddressOf,
    Indirection,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binary {
    OrElse,
    AndThen,
    Or,
    Xor,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Shl,
    Shr,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

/// The operators, from those that bind most loosely. Where WGSL asks for brackets, C's order applies.
pub(super) const PRECEDENCE: &[&[(&str, Binary)]] = {
    use Binary::*;
    &[
        &[("||", OrElse)],
        &[("&&", AndThen)],
        &[("|", Or)],
        &[("^", Xor)],
        &[("&", And)],
        &[("==", Eq), ("!=", Ne)],
        &[("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)],
        &[("<<", Shl), (">>", Shr)],
        &[("+", Add), ("-", Sub)],
        &[("*", Mul), ("/", Div), ("%", Rem)],
    ]
};

impl Binary {
    pub(crate) fn symbol(self) -> &'static str {
        PRECEDENCE.iter().copied().flatten().find(|it| it.1 == self).expect("every operator is listed").0
    }
}

impl<'a> Expr<'a> {
    /// The name, if it is nothing more.
    pub(crate) fn word(&self) -> Option<&'a str> {
        match &self.kind {
            ExprKind::Name(name, template) if template.is_empty() => Some(name.text),
            _ => None,
        }
    }
}
