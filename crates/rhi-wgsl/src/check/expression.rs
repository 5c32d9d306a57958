//! Expressions other than calls, and the conversions between them.

use std::mem;
use std::rc::Rc;

use super::scope::Item;
use super::{Checker, builtins, types};
use crate::constant::{Constant, check_index, check_operand, evaluate};
use crate::fault::{Result, Span, check_limit, fault, require};
use crate::limits;
use crate::syntax::ast::{self, Binary, ExprKind, Name, Unary};
use crate::tree::{Expr, Kind, Phase};
use crate::types::{AddressSpace, Pointer, Scalar, Type};

pub(super) fn constant(value: Constant, ty: Type, span: Span) -> Expr {
    Expr { kind: Kind::Constant(value), ty, phase: Phase::Constant, span }
}

pub(super) fn runtime(kind: Kind, ty: Type, span: Span) -> Expr {
    Expr { kind, ty, phase: Phase::Runtime, span }
}

/// When all of them are known.
pub(super) fn phase(operands: &[Expr]) -> Phase {
    operands.iter().map(|operand| operand.phase).max().unwrap_or(Phase::Constant)
}

/// The value of an integer that must be a constant.
pub(super) fn whole_number(expr: &Expr, least: u32) -> Result<u32> {
    let value =
        expr.constant().ok_or_else(|| fault!(Kernel, expr.span, "this must be a constant expression"))?.int();
    require!(value >= least.into(), Kernel, expr.span, "this must be at least {least}, and it is {value}");
    u32::try_from(value).map_err(|_| fault!(Kernel, expr.span, "{value} does not fit u32"))
}

impl<'a> Checker<'a> {
    /// It may be a reference, or have no value.
    pub(super) fn expression(&mut self, expr: &'a ast::Expr<'a>) -> Result<Expr> {
        let span = expr.span;
        self.deeper(span, |this| match &expr.kind {
            ExprKind::Literal(number) => {
                Ok(constant(Constant::Number(*number), Type::Scalar(this.enabled(number.ty, span)?), span))
            }
            ExprKind::Name(name, template) => this.named(*name, template, span),
            ExprKind::Call(name, template, arguments) => this.call(*name, template, arguments, span),
            ExprKind::Unary(operator, operand) => this.unary(*operator, operand, span),
            ExprKind::Binary(operator @ (Binary::AndThen | Binary::OrElse), operands) => {
                this.short_circuit(*operator == Binary::OrElse, operands, span)
            }
            ExprKind::Binary(operator, operands) => {
                let operands = [this.value(&operands[0])?, this.value(&operands[1])?];
                this.binary(*operator, operands, span)
            }
            ExprKind::Index(operands) => this.index(operands, span),
            ExprKind::Member(base, name) => this.member(base, *name, span),
        })
    }

    pub(super) fn value(&mut self, expr: &'a ast::Expr<'a>) -> Result<Expr> {
        load(self.expression(expr)?)
    }

    pub(super) fn condition(&mut self, expr: &'a ast::Expr<'a>) -> Result<Expr> {
        let value = self.value(expr)?;
        self.convert(value, &Type::Scalar(Scalar::Bool))
    }

    /// An `i32` or a `u32`, or an abstract integer that fits either.
    pub(super) fn index_value(&mut self, expr: &'a ast::Expr<'a>, what: &str) -> Result<Expr> {
        let value = self.value(expr)?;
        match value.ty {
            Type::Scalar(Scalar::I32 | Scalar::U32) => Ok(value),
            Type::Scalar(Scalar::AbstractInt) => self.word(value),
            ref other => Err(fault!(Kernel, expr.span, "{what} must be an i32 or a u32, not {other}")),
        }
    }

    /// As [`concrete`](Self::concrete), but integers that are too large for an `i32` become `u32`s.
    pub(super) fn word(&mut self, value: Expr) -> Result<Expr> {
        let is_abstract = value.ty.components().is_some_and(|(scalar, _)| scalar == Scalar::AbstractInt);
        let numbers =
            value.constant().filter(|_| is_abstract).map(|it| it.numbers(&value.ty)).unwrap_or_default();
        if numbers.iter().all(|number| number.int() <= i32::MAX.into()) {
            return self.concrete(value);
        }
        let unsigned = value.ty.with_scalar(Scalar::U32);
        self.convert(value, &unsigned)
    }

    pub(super) fn whole_number(&mut self, expr: &'a ast::Expr<'a>, least: u32) -> Result<u32> {
        whole_number(&self.index_value(expr, "this")?, least)
    }

    /// Makes the conversion that WGSL makes by itself, or says that there is none.
    pub(super) fn convert(&mut self, value: Expr, to: &Type) -> Result<Expr> {
        if value.ty == *to {
            return Ok(value);
        }
        let (from, span) = (&value.ty, value.span);
        let known = value.constant().filter(|_| from.converts_to(to));
        let known = known.ok_or_else(|| fault!(Kernel, span, "expected {to}, but this is {from}"))?;
        self.work += if matches!(known, Constant::Zeros) { 1 } else { to.size() as usize };
        check_limit(self.work, limits::WORK, span, "the constants that are converted have more bytes")?;
        Ok(constant(
            self.unless_dead(known.converted(to, span))?.unwrap_or(Constant::Zeros),
            to.clone(),
            span,
        ))
    }

    pub(super) fn concrete(&mut self, value: Expr) -> Result<Expr> {
        match value.ty.scalar().filter(|scalar| scalar.is_abstract()) {
            Some(scalar) => {
                let ty = value.ty.with_scalar(scalar.concrete());
                self.convert(value, &ty)
            }
            None => Ok(value),
        }
    }

    fn unless_dead<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        if self.body.is_dead { Ok(outcome.ok()) } else { outcome.map(Some) }
    }

    /// An expression of operands that are all known in `phase`. A constant one is evaluated.
    pub(super) fn node(&mut self, kind: Kind, ty: Type, phase: Phase, span: Span) -> Result<Expr> {
        if let Kind::Numeric(operation, operands) = &kind
            && let [left, right] = &operands[..]
            && let Some(value) = right.constant()
        {
            self.unless_dead(check_operand(*operation, [left, right], value))?;
        }
        let expr = Expr { kind, ty, phase, span };
        if phase > Phase::Constant {
            return Ok(expr);
        }
        Ok(constant(self.unless_dead(evaluate(&expr, &[]))?.unwrap_or(Constant::Zeros), expr.ty, span))
    }

    fn named(&mut self, name: Name<'a>, template: &'a [ast::Expr<'a>], span: Span) -> Result<Expr> {
        Ok(match self.lookup(name)? {
            Some(_) if !template.is_empty() => {
                return Err(fault!(Kernel, span, "`{}` takes no template list", name.text));
            }
            Some(Item::Constant(ty, value)) => constant(value, ty, span),
            Some(Item::Local(index, ty)) => runtime(Kind::Local(index), ty, span),
            Some(Item::Override(index)) => {
                let ty = self.module.overrides[index].ty.clone();
                Expr { kind: Kind::Override(index), ty, phase: Phase::Override, span }
            }
            Some(Item::Global(index)) => {
                self.body.uses.globals.push(index);
                let global = &self.module.globals[index];
                let pointer =
                    Pointer { space: global.space, is_writable: global.is_writable, to: global.ty.clone() };
                let ty = if global.space == AddressSpace::Handle {
                    pointer.to
                } else {
                    Type::Reference(Rc::new(pointer))
                };
                runtime(Kind::Global(index), ty, span)
            }
            None if self.predeclared(name, template)?.is_none() => return Err(types::unknown(name)),
            _ => return Err(fault!(Kernel, span, "`{}` is no value; to call it, add `()`", name.text)),
        })
    }

    fn unary(&mut self, operator: Unary, operand: &'a ast::Expr<'a>, span: Span) -> Result<Expr> {
        if let Some((symbol, overloads)) = builtins::unary(operator) {
            let operand = self.value(operand)?;
            return self.overloaded(symbol, overloads, vec![operand], span);
        }
        let operand = self.expression(operand)?;
        match (operator, operand.ty) {
            (Unary::AddressOf, Type::Reference(pointer)) => {
                Ok(runtime(operand.kind, Type::Pointer(pointer), span))
            }
            (Unary::Indirection, Type::Pointer(pointer)) => {
                Ok(runtime(operand.kind, Type::Reference(pointer), span))
            }
            (Unary::AddressOf, _) => Err(fault!(Kernel, span, "`&` takes a variable or a part of one")),
            (_, other) => Err(fault!(Kernel, span, "`*` takes a pointer, not {other}")),
        }
    }

    pub(super) fn binary(&mut self, operator: Binary, operands: [Expr; 2], span: Span) -> Result<Expr> {
        self.overloaded(operator.symbol(), builtins::binary(operator), operands.into(), span)
    }

    fn short_circuit(
        &mut self,
        decides: bool,
        [left, right]: &'a [ast::Expr<'a>; 2],
        span: Span,
    ) -> Result<Expr> {
        let left = self.condition(left)?;
        let is_dead =
            self.body.is_dead || left.constant().is_some_and(|value| value.int() == i128::from(decides));
        let was_dead = mem::replace(&mut self.body.is_dead, is_dead);
        let operands = [left, self.condition(right)?];
        self.body.is_dead = was_dead;
        let phase = phase(&operands);
        self.node(Kind::ShortCircuit(decides, Box::new(operands)), Type::Scalar(Scalar::Bool), phase, span)
    }

    /// What an index or a member is taken of. A pointer counts as the reference that it comes from.
    fn base(&mut self, expr: &'a ast::Expr<'a>) -> Result<Expr> {
        Ok(match self.expression(expr)? {
            Expr { kind, ty: Type::Pointer(pointer), span, .. } => {
                runtime(kind, Type::Reference(pointer), span)
            }
            other => other,
        })
    }

    fn index(&mut self, [base, index]: &'a [ast::Expr<'a>; 2], span: Span) -> Result<Expr> {
        let (base, index) = (self.base(base)?, self.index_value(index, "an index")?);
        let base = if index.phase == Phase::Constant { base } else { self.concrete(base)? };
        let whole = contents(&base.ty);
        let has_elements =
            matches!(whole, Type::Vector(..) | Type::Matrix { .. } | Type::Array(_) | Type::BindingArray(..));
        require!(has_elements, Kernel, span, "{whole} cannot be indexed");
        if let Some(value) = index.constant() {
            self.unless_dead(check_index(&base.ty, value, index.span))?;
        }
        let (ty, phase) = (part_type(&base.ty, 0), base.phase.max(index.phase));
        self.node(Kind::Index(Box::new([base, index])), ty, phase, span)
    }

    fn member(
        &mut self,
        base: &'a ast::Expr<'a>,
        Name { text, span: at }: Name<'a>,
        span: Span,
    ) -> Result<Expr> {
        let base = self.base(base)?;
        let (whole, phase) = (contents(&base.ty), base.phase);
        let pattern = match whole {
            Type::Struct(structure) => {
                self.work += structure.members.len() / 64;
                check_limit(self.work, limits::WORK, span, "the members that are searched are more")?;
                structure
                    .members
                    .iter()
                    .position(|member| member.name == text)
                    .map(|index| vec![index as u32])
            }
            Type::Vector(_, width) if text.len() <= 4 => ["xyzw", "rgba"].into_iter().find_map(|letters| {
                text.chars()
                    .map(|letter| letters[..*width as usize].find(letter).map(|index| index as u32))
                    .collect()
            }),
            _ => None,
        };
        match (pattern.ok_or_else(|| fault!(Kernel, at, "{whole} has no member `{text:.100}`"))?, whole) {
            (pattern, &Type::Vector(scalar, _)) if pattern.len() > 1 => {
                let ty = Type::Vector(scalar, pattern.len() as u32);
                self.node(Kind::Swizzle(Box::new(load(base)?), pattern), ty, phase, span)
            }
            (pattern, _) => {
                let ty = part_type(&base.ty, pattern[0]);
                self.node(Kind::Part(Box::new(base), pattern[0]), ty, phase, span)
            }
        }
    }
}

/// What a reference refers to. Any other type is its own.
fn contents(ty: &Type) -> &Type {
    if let Type::Reference(pointer) = ty { &pointer.to } else { ty }
}

/// A part of a reference is a reference too.
pub(super) fn part_type(base: &Type, index: u32) -> Type {
    let to = contents(base).part(index).0;
    match base {
        Type::Reference(pointer) => Type::Reference(Rc::new(Pointer { to, ..**pointer })),
        _ => to,
    }
}

/// The value that an expression stands for.
pub(super) fn load(expr: Expr) -> Result<Expr> {
    let span = expr.span;
    match expr.ty.clone() {
        Type::Void => Err(fault!(Kernel, span, "this function returns no value")),
        Type::Reference(pointer) => {
            let ty = pointer.to.clone();
            require!(!matches!(ty, Type::Atomic(_)), Kernel, span, "an atomic is read with `atomicLoad`");
            require!(
                ty.is_constructible(),
                Kernel,
                span,
                "{ty} cannot be read as a whole; index it, or take its address"
            );
            Ok(runtime(Kind::Load(Box::new(expr)), ty, span))
        }
        _ => Ok(expr),
    }
}
