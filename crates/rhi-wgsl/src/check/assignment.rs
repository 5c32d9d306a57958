//! Assignments. A compound one, a step, or one to a swizzle becomes plain ones.

use std::collections::HashSet;

use super::Checker;
use super::expression::{constant, load, part_type, runtime};
use crate::constant::Constant;
use crate::fault::{Result, fault, require};
use crate::syntax::ast::{self, Binary};
use crate::tree::{Expr, Kind, Stmt};
use crate::types::{Count, Number, Scalar, Type};

fn part(whole: Expr, index: u32) -> Expr {
    let (ty, span) = (part_type(&whole.ty, index), whole.span);
    runtime(Kind::Part(Box::new(whole), index), ty, span)
}

/// A swizzle has been checked as a value. This gives the reference behind it, and which of its components are meant.
fn unswizzle(target: Expr) -> (Expr, Option<Vec<u32>>) {
    let (is_swizzle, span) = (|base: &Expr| matches!(base.kind, Kind::Swizzle(..)), target.span);
    let chosen = |pattern: &Option<Vec<u32>>, index: u32| {
        pattern.as_ref().map_or(index, |pattern| pattern[index as usize])
    };
    match target.kind {
        Kind::Load(reference) => (*reference, None),
        Kind::Swizzle(base, outer) => {
            let (vector, inner) = unswizzle(*base);
            (vector, Some(outer.into_iter().map(|index| chosen(&inner, index)).collect()))
        }
        Kind::Part(base, index) if is_swizzle(&base) => {
            let (vector, pattern) = unswizzle(*base);
            (part(vector, chosen(&pattern, index)), None)
        }
        Kind::Index(operands) if is_swizzle(&operands[0]) => {
            let [base, index] = *operands;
            let ((vector, pattern), word) = (unswizzle(base), Type::Scalar(Scalar::U32));
            // An index out of range reads the last entry, which is out of range too.
            let entries = pattern.into_iter().flatten().chain([u32::MAX]);
            let entries =
                Vec::from_iter(entries.map(|it| Constant::Number(Number::from_int(Scalar::U32, it.into()))));
            let ty = Type::array(word.clone(), Count::Fixed(entries.len() as u32));
            let index = runtime(
                Kind::Index(Box::new([constant(Constant::Parts(entries.into()), ty, span), index])),
                word,
                span,
            );
            let ty = part_type(&vector.ty, 0);
            (runtime(Kind::Index(Box::new([vector, index])), ty, span), None)
        }
        _ => (target, None),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn step(&mut self, target: &'a ast::Expr<'a>, operator: Binary) -> Result<Stmt> {
        let target = self.expression(target)?;
        let is_integer =
            matches!(&target.ty, Type::Reference(it) if matches!(it.to, Type::Scalar(of) if of.is_integer()));
        require!(is_integer, Kernel, target.span, "only a variable that holds an integer can be stepped");
        let one = Constant::Number(Number::from_int(Scalar::AbstractInt, 1));
        let one = constant(one, Type::Scalar(Scalar::AbstractInt), target.span);
        self.assignment(target, Some(operator), one)
    }

    pub(super) fn assignment(
        &mut self,
        target: Expr,
        operator: Option<Binary>,
        mut value: Expr,
    ) -> Result<Stmt> {
        let (span, shown, (target, pattern)) = (target.span, target.ty.clone(), unswizzle(target));
        let ty = self.writable(&target).map(|whole| if pattern.is_some() { shown } else { whole })?;
        self.body.note_write(&target);
        if operator.is_none() && pattern.is_none() {
            return Ok(Stmt::Assign(target, self.convert(value, &ty)?));
        }
        let mut all = Vec::new();
        let target = self.hold(target, &mut all);
        if let Some(operator) = operator {
            let (mut old, whole) = (load(target())?, span.to(value.span));
            if let Some(pattern) = pattern.clone() {
                old = runtime(Kind::Swizzle(Box::new(old), pattern), ty.clone(), span);
            }
            value = self.binary(operator, [old, value], whole)?;
        }
        let value = self.convert(value, &ty)?;
        let Some(pattern) = pattern else {
            all.push(Stmt::Assign(target(), value));
            return Ok(Stmt::Block(all));
        };
        require!(
            HashSet::<_>::from_iter(&pattern).len() == pattern.len(),
            Kernel,
            span,
            "this assigns a component twice"
        );
        let value = self.hold(value, &mut all);
        all.extend(
            (0..).zip(pattern).map(|(from, to)| Stmt::Assign(part(target(), to), part(value(), from))),
        );
        Ok(Stmt::Block(all))
    }

    /// Gives an expression a local, so that it is evaluated once. Returns what makes uses of that.
    fn hold(&mut self, expr: Expr, all: &mut Vec<Stmt>) -> impl Fn() -> Expr + use<> {
        let (index, ty, span) = (self.body.add_local(Some(&expr)), expr.ty.clone(), expr.span);
        all.push(Stmt::Let(index, expr));
        move || runtime(Kind::Local(index), ty.clone(), span)
    }

    /// The type of what can be stored through a reference.
    fn writable(&self, target: &Expr) -> Result<Type> {
        let Type::Reference(pointer) = &target.ty else {
            return Err(fault!(Kernel, target.span, "only a `var`, or a part of one, can be assigned to"));
        };
        let (name, ty) =
            (self.body.global(target).map(|index| &self.module.globals[index].name), &pointer.to);
        require!(
            pointer.is_writable,
            Kernel,
            target.span,
            "{} is read-only; to store to it, declare it `<storage, read_write>`",
            name.map_or("what this points to".into(), |name| format!("`{name}`"))
        );
        require!(
            !matches!(ty, Type::Atomic(_)),
            Kernel,
            target.span,
            "an atomic is written with `atomicStore`"
        );
        require!(ty.is_constructible(), Kernel, target.span, "{ty} cannot be assigned as a whole");
        Ok(ty.clone())
    }
}
