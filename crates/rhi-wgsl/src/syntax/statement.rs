//! Parses statements.

use super::Parser;
use super::ast::{Binary, Block, Clause, ExprKind, Loop, Stmt, StmtKind};
use super::expression::binary;
use crate::fault::{Result, check_limit, require};
use crate::limits;

impl<'a> Parser<'a> {
    pub(super) fn block(&mut self) -> Result<Block<'a>> {
        self.block_ending_with(|_| Ok(()))
    }

    /// `end` parses what may follow the statements.
    fn block_ending_with(&mut self, end: impl FnOnce(&mut Self) -> Result<()>) -> Result<Block<'a>> {
        let attributes = self.attributes()?;
        self.nested("{", |this| {
            let mut statements = Vec::new();
            while !matches!(this.next().text, "}" | "continuing") && !this.is_break_if() {
                if !this.eat(";") {
                    statements.push(this.statement()?);
                }
            }
            end(this)?;
            this.expect("}").map(|()| Block { attributes, statements })
        })
    }

    fn is_break_if(&self) -> bool {
        self.next().text == "break" && self.tokens[self.at + 1].text == "if"
    }

    fn statement(&mut self) -> Result<Stmt<'a>> {
        let (mut attributes, span) = (self.attributes()?, self.next().span);
        let kind = match self.next().text {
            "{" => StmtKind::Block(self.block()?),
            _ if self.eat("if") => self.branches()?,
            _ if self.eat("switch") => {
                let selector = self.expression()?;
                attributes.extend(self.attributes()?);
                StmtKind::Switch(selector, self.nested("{", Self::clauses)?)
            }
            _ if self.eat("loop") => self.plain_loop()?,
            _ if self.eat("for") => self.for_loop()?,
            _ if self.eat("while") => {
                let (condition, body) = (Some(self.expression()?), self.block()?);
                StmtKind::Loop(Box::new(Loop { condition, body, ..Loop::default() }))
            }
            _ => {
                require!(attributes.is_empty(), Kernel, span, "this kind of statement takes no attribute");
                let kind = match () {
                    _ if self.eat("break") => StmtKind::Break,
                    _ if self.eat("continue") => StmtKind::Continue,
                    _ if self.eat("discard") => StmtKind::Discard,
                    _ if self.eat("return") => StmtKind::Return(self.unless(";", Self::expression)?),
                    _ if self.eat("const_assert") => StmtKind::Assert(self.expression()?),
                    _ => self.simple()?.kind,
                };
                self.expect(";")?;
                kind
            }
        };
        let statement = Stmt { kind, span };
        if attributes.is_empty() {
            return Ok(statement);
        }
        Ok(Stmt { kind: StmtKind::Block(Block { attributes, statements: vec![statement] }), span })
    }

    fn unless<T>(&mut self, end: &str, parse: fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.next().text != end).then(|| parse(self)).transpose()
    }

    /// A statement that can stand in the head of a `for`.
    fn simple(&mut self) -> Result<Stmt<'a>> {
        let span = self.next().span;
        let kind = match self.next().text {
            "var" | "let" | "const" => {
                self.value().map(|(name, value)| StmtKind::Declare(name, Box::new(value)))?
            }
            _ if self.eat("_") => self.expect("=").and_then(|()| self.expression()).map(StmtKind::Ignore)?,
            _ => {
                let target = self.unary()?;
                let compound =
                    self.next().text.strip_suffix('=').and_then(binary).map(|(operator, _)| operator);
                match compound.filter(|operator| !matches!(operator, Binary::Lt | Binary::Gt)) {
                    Some(operator) => {
                        self.at += 1;
                        StmtKind::Assign(target, Some(operator), self.expression()?)
                    }
                    _ if self.eat("=") => StmtKind::Assign(target, None, self.expression()?),
                    _ if self.eat("++") => StmtKind::Step(target, Binary::Add),
                    _ if self.eat("--") => StmtKind::Step(target, Binary::Sub),
                    _ if matches!(target.kind, ExprKind::Call(..)) => StmtKind::Call(target),
                    _ => return Err(self.expected("an assignment")),
                }
            }
        };
        Ok(Stmt { kind, span })
    }

    fn branches(&mut self) -> Result<StmtKind<'a>> {
        let mut branches = Vec::new();
        loop {
            check_limit(branches.len() + 1, limits::CHAIN, self.last(), "this chain of `else`s is longer")?;
            branches.push((self.expression()?, self.block()?));
            if !self.eat("else") {
                return Ok(StmtKind::If(branches, Block::default()));
            }
            if !self.eat("if") {
                return Ok(StmtKind::If(branches, self.block()?));
            }
        }
    }

    fn clauses(&mut self) -> Result<Vec<Clause<'a>>> {
        let (mut clauses, mut count) = (Vec::new(), 0);
        while !self.eat("}") {
            if self.next().text != "default" && !self.eat("case") {
                return Err(self.expected("`case` or `default`"));
            }
            let mut selectors = Vec::new();
            while selectors.is_empty() || self.eat(",") && !matches!(self.next().text, ":" | "{" | "@") {
                selectors.push(if self.eat("default") { None } else { Some(self.expression()?) });
                count += 1;
                check_limit(count, limits::CHAIN, self.last(), "this `switch` has more cases")?;
            }
            self.eat(":");
            clauses.push((selectors, self.block()?));
        }
        Ok(clauses)
    }

    fn plain_loop(&mut self) -> Result<StmtKind<'a>> {
        let mut parts = Loop::default();
        parts.body = self.block_ending_with(|this| {
            if this.eat("continuing") {
                parts.continuing = this.block_ending_with(|this| {
                    if this.eat("break") && this.eat("if") {
                        parts.break_if = Some(this.expression()?);
                        this.expect(";")?;
                    }
                    Ok(())
                })?;
            }
            Ok(())
        })?;
        Ok(StmtKind::Loop(Box::new(parts)))
    }

    fn for_loop(&mut self) -> Result<StmtKind<'a>> {
        let (span, ()) = (self.last(), self.expect("(")?);
        let (first, ()) = (self.unless(";", Self::simple)?, self.expect(";")?);
        let (condition, ()) = (self.unless(";", Self::expression)?, self.expect(";")?);
        let (step, ()) = (self.unless(")", Self::simple)?, self.expect(")")?);
        let block = |statements: Vec<Stmt<'a>>| Block { attributes: Vec::new(), statements };
        // The body is a block of its own, so that the step sees none of its names.
        let body = block(vec![Stmt { kind: StmtKind::Block(self.block()?), span }]);
        let parts = Loop { condition, body, continuing: block(step.into_iter().collect()), break_if: None };
        let repeated = Stmt { kind: StmtKind::Loop(Box::new(parts)), span };
        Ok(StmtKind::Block(block(first.into_iter().chain([repeated]).collect())))
    }
}
