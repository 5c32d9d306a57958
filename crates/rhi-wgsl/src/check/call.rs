//! Calls: which function is meant, and the functions that take pointers.

use super::expression::runtime;
use super::overloads::no_overload;
use super::scope::Item;
use super::{Checker, builtins, texture, types};
use crate::fault::{Result, Span, fault, require};
use crate::ir::Atomic;
use crate::numeric::Operation;
use crate::syntax::ast::{self, Name};
use crate::tree::{Effect, Expr, Intrinsic, Kind};
use crate::types::{AddressSpace, Field, Scalar, Type};

impl<'a> Checker<'a> {
    pub(super) fn call(
        &mut self,
        name: Name<'a>,
        template: &'a [ast::Expr<'a>],
        arguments: &'a [ast::Expr<'a>],
        span: Span,
    ) -> Result<Expr> {
        let (callee, text) = (self.lookup(name)?, name.text);
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>>>()?;
        match (callee, template) {
            (Some(Item::Type(ty)), []) => self.construct(ty, arguments, span),
            (Some(Item::Function(index)), []) => self.call_declared(index, arguments, span),
            (Some(_), []) => Err(fault!(Kernel, name.span, "`{text}` is no function or type")),
            (Some(_), _) => Err(fault!(Kernel, name.span, "`{text}` takes no template list")),
            (None, [ty]) if text == "bitcast" => self.ty(ty).and_then(|ty| self.bitcast(ty, arguments, span)),
            (None, []) if text == "array" => self.construct_array(arguments, span),
            (None, []) if let Some((shape, "")) = types::numeric_shape(text) => {
                self.construct_numeric(shape, arguments, span)
            }
            (None, []) if let Some(overloads) = builtins::function(text, self.body.checks_derivatives) => {
                self.overloaded(text, overloads, arguments, span)
            }
            (None, []) if text == "print" => self.print(arguments, span),
            (None, []) if let Some(intrinsic) = of_pointer(text) => {
                self.call_with_pointer(text, intrinsic, arguments, span)
            }
            (None, []) if let Some(function) = texture::function(text) => {
                self.call_with_texture(text, function, arguments, span)
            }
            (None, _) => {
                let ty = self.predeclared(name, template)?.ok_or_else(|| types::unknown(name))?;
                self.construct(ty, arguments, span)
            }
        }
    }

    fn call_declared(&mut self, index: usize, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        let function = &self.module.functions[index];
        let (name, count, result) = (&function.name, function.parameters.len(), function.result.ty.clone());
        require!(
            function.stage.is_none(),
            Kernel,
            span,
            "`{name}` is an entry point, which cannot be called"
        );
        require!(
            arguments.len() == count,
            Kernel,
            span,
            "`{name}` takes {count} arguments, not {}",
            arguments.len()
        );
        let types = Vec::from_iter(function.parameters.iter().map(|parameter| parameter.ty.clone()));
        let arguments = self.convert_each(arguments, types)?;
        for pointer in arguments.iter().filter(|argument| matches!(argument.ty, Type::Pointer(_))) {
            self.body.note_write(pointer);
        }
        self.body.uses.effects.push(Effect::Call(index));
        Ok(runtime(Kind::Call(index, arguments), result, span))
    }

    fn print(&mut self, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        let arguments =
            arguments.into_iter().map(|argument| self.word(argument)).collect::<Result<Vec<_>>>()?;
        if arguments.iter().any(|argument| argument.ty.components().is_none()) {
            return Err(no_overload("print", &arguments, span));
        }
        Ok(runtime(Kind::Intrinsic(Intrinsic::Print, arguments), Type::Void, span))
    }

    fn bitcast(&mut self, to: Type, arguments: Vec<Expr>, span: Span) -> Result<Expr> {
        let arguments =
            arguments.into_iter().map(|argument| self.word(argument)).collect::<Result<Vec<_>>>()?;
        let size =
            |ty: &Type| ty.components().filter(|&(scalar, _)| scalar != Scalar::Bool).map(|_| ty.size());
        if !matches!(&arguments[..], [from] if size(&to).is_some() && size(&to) == size(&from.ty)) {
            return Err(no_overload(&format!("bitcast<{to}>"), &arguments, span));
        }
        self.numeric(Operation::Bitcast, arguments, to, span)
    }

    fn call_with_pointer(
        &mut self,
        name: &str,
        intrinsic: Intrinsic,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Result<Expr> {
        let Some(first @ Type::Pointer(pointer)) = arguments.first().map(|argument| &argument.ty) else {
            return Err(fault!(Kernel, span, "`{name}` takes a pointer first, as in `&variable`"));
        };
        let (is_shared, traits) = (pointer.space == AddressSpace::Workgroup, pointer.to.traits());
        // The types of the other parameters, and of the result.
        let signature = match (intrinsic, &pointer.to) {
            (Intrinsic::ArrayLength, Type::Array(_)) if traits.has_runtime_length => {
                Some((vec![], Type::Scalar(Scalar::U32)))
            }
            (Intrinsic::UniformLoad, &Type::Atomic(scalar)) if is_shared => {
                Some((vec![], Type::Scalar(scalar)))
            }
            (Intrinsic::UniformLoad, to) if is_shared && traits.atomics.iter().next().is_none() => {
                Some((vec![], to.clone()))
            }
            (Intrinsic::Atomic(function), &Type::Atomic(scalar)) => {
                let value = Type::Scalar(scalar);
                match function {
                    Atomic::Load => Some((vec![], value)),
                    Atomic::Store => Some((vec![value], Type::Void)),
                    Atomic::Exchange | Atomic::Add | Atomic::Sub => Some((vec![value.clone()], value)),
                    _ if scalar.is_float() => None,
                    Atomic::CompareExchange => Some((vec![value.clone(); 2], exchange_result(value))),
                    _ => Some((vec![value.clone()], value)),
                }
            }
            _ => None,
        };
        let signature = signature.filter(|(others, _)| 1 + others.len() == arguments.len());
        let ((others, result), first) =
            (signature.ok_or_else(|| no_overload(name, &arguments, span))?, first.clone());
        let arguments = self.convert_each(arguments, [first].into_iter().chain(others))?;
        Ok(runtime(Kind::Intrinsic(intrinsic, arguments), result, span))
    }
}

fn of_pointer(name: &str) -> Option<Intrinsic> {
    Some(Intrinsic::Atomic(match name {
        "arrayLength" => return Some(Intrinsic::ArrayLength),
        "workgroupUniformLoad" => return Some(Intrinsic::UniformLoad),
        "atomicLoad" => Atomic::Load,
        "atomicStore" => Atomic::Store,
        "atomicExchange" => Atomic::Exchange,
        "atomicCompareExchangeWeak" => Atomic::CompareExchange,
        "atomicAdd" => Atomic::Add,
        "atomicSub" => Atomic::Sub,
        "atomicAnd" => Atomic::And,
        "atomicOr" => Atomic::Or,
        "atomicXor" => Atomic::Xor,
        "atomicMin" => Atomic::Min,
        "atomicMax" => Atomic::Max,
        _ => return None,
    }))
}

fn exchange_result(value: Type) -> Type {
    let name = format!("atomic_compare_exchange_result<{value}>");
    Type::structure(
        name,
        vec![Field::plain("old_value", value), Field::plain("exchanged", Type::Scalar(Scalar::Bool))],
    )
}
