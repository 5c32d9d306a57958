//! Parses expressions.

use super::ast::{Binary, Expr, ExprKind, PRECEDENCE, Unary};
use super::lexer::{Kind, Token};
use super::{KEYWORDS, Parser, literal};
use crate::fault::{Result, Span, check_limit, fault};
use crate::limits;
use crate::types::{Number, Scalar};

/// The operator that a symbol stands for, and its row in [`PRECEDENCE`].
pub(super) fn binary(symbol: &str) -> Option<(Binary, usize)> {
    PRECEDENCE.iter().zip(0..).find_map(|(row, level)| Some((row.iter().find(|it| it.0 == symbol)?.1, level)))
}

fn node(kind: ExprKind<'_>, span: Span) -> Result<Expr<'_>> {
    let deepest = |parts: &[Expr<'_>]| parts.iter().map(|part| part.depth).max().unwrap_or(0);
    let depth = 1 + match &kind {
        ExprKind::Literal(_) => 0,
        ExprKind::Name(_, template) => deepest(template),
        ExprKind::Call(_, template, arguments) => deepest(template).max(deepest(arguments)),
        ExprKind::Unary(_, operand) | ExprKind::Member(operand, _) => operand.depth,
        ExprKind::Binary(_, operands) | ExprKind::Index(operands) => deepest(&operands[..]),
    };
    check_limit(depth, limits::CHAIN, span, "this chain of operators is longer")?;
    Ok(Expr { kind, span, depth })
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Result<Expr<'a>> {
        self.operators(0)
    }

    /// Takes the operators from one row of [`PRECEDENCE`] on.
    fn operators(&mut self, lowest: usize) -> Result<Expr<'a>> {
        let mut left = self.unary()?;
        loop {
            let Token { kind: Kind::Symbol, text, span } = self.next() else { return Ok(left) };
            // Between operands, as in `a--b`, this is two signs.
            let is_double = text == "--";
            let found = binary(if is_double { "-" } else { text }).filter(|&(_, level)| level >= lowest);
            let Some((operator, level)) = found else { return Ok(left) };
            match is_double {
                true => {
                    self.tokens[self.at] =
                        Token { kind: Kind::Symbol, text: "-", span: Span { start: span.start + 1, ..span } }
                }
                false => self.at += 1,
            }
            let right = self.operators(level + 1)?;
            let span = left.span.to(right.span);
            left = node(ExprKind::Binary(operator, Box::new([left, right])), span)?;
        }
    }

    pub(super) fn unary(&mut self) -> Result<Expr<'a>> {
        let mut prefixes = Vec::new();
        loop {
            let operator = match self.next().text {
                "-" => Unary::Negate,
                "!" => Unary::Not,
                "~" => Unary::Complement,
                "&" => Unary::AddressOf,
                "*" => Unary::Indirection,
                _ => break,
            };
            prefixes.push((operator, self.next().span));
            self.at += 1;
        }
        let mut operand = self.primary()?;
        loop {
            let start = operand.span;
            let kind = match self.next().text {
                "." if self.eat(".") => ExprKind::Member(Box::new(operand), self.word()?),
                "[" => ExprKind::Index(Box::new([operand, self.bracketed(["[", "]"])?])),
                _ => break,
            };
            operand = node(kind, start.to(self.last()))?;
        }
        prefixes.into_iter().try_rfold(operand, |operand, (operator, start)| {
            node(ExprKind::Unary(operator, Box::new(operand)), start.to(self.last()))
        })
    }

    fn bracketed(&mut self, [open, close]: [&str; 2]) -> Result<Expr<'a>> {
        self.nested(open, |this| this.expression().and_then(|inside| this.expect(close).map(|()| inside)))
    }

    fn primary(&mut self) -> Result<Expr<'a>> {
        let Token { kind, text, span } = self.next();
        let number = match (kind, text) {
            (Kind::Number, _) => {
                literal::number(text).map_err(|cause| fault!(Kernel, span, "{cause:.200}"))?
            }
            (_, "true" | "false") => Number::from_int(Scalar::Bool, (text == "true").into()),
            (_, "(") => {
                let inside = self.bracketed(["(", ")"])?;
                return Ok(Expr { span: span.to(self.last()), ..inside });
            }
            (Kind::Word, _) if !KEYWORDS.contains(&text) => {
                let (name, template) = (self.word()?, self.template()?);
                let kind = match self.next().text {
                    "(" => ExprKind::Call(name, template, self.list(["(", ")"], Self::expression)?),
                    _ => ExprKind::Name(name, template),
                };
                return node(kind, span.to(self.last()));
            }
            _ => return Err(self.expected("an expression")),
        };
        self.at += 1;
        node(ExprKind::Literal(number), span)
    }

    /// A name with its template list, as a type is written.
    pub(super) fn named(&mut self) -> Result<Expr<'a>> {
        let (name, template) = (self.name()?, self.template()?);
        node(ExprKind::Name(name, template), name.span.to(self.last()))
    }

    /// It is empty if none starts here.
    pub(super) fn template(&mut self) -> Result<Vec<Expr<'a>>> {
        if self.next().kind == Kind::TemplateStart {
            self.list(["<", ">"], Self::expression)
        } else {
            Ok(Vec::new())
        }
    }
}
