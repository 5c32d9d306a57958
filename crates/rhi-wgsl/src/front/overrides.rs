//! Replaces a module's overrides with their values.
//!
//! naga's own pass for that folds every function a second time, takes each `let` for a constant, and leaves the function
//! invalid if it folds an access to a vector, an array or a structure. This one folds only scalars there.

use std::collections::{HashMap, HashSet};

use half::f16;
use naga::compact::{KeepUnused, compact};
use naga::proc::{ConstantEvaluator, ConstantEvaluatorError, ExpressionKindTracker, Layouter};
use naga::{
    Block, Expression, Function, Handle, Literal, Module, Override, Scalar, Span, Statement, TypeInner,
};

use super::edit_functions;
use crate::fault::{Fault, Result, fault, require};
use crate::rewrite::{Expr, for_each_statement, operands, rewrite};

/// An override's id, or else its name.
fn key(declared: &Override) -> Option<String> {
    declared.id.map(|id| id.to_string()).or_else(|| declared.name.clone())
}

/// Checks the caller's values. One that its override cannot hold is refused, not rounded to fit.
pub(super) fn values(module: &Module, given: &[(&str, f64)]) -> Result<HashMap<String, f64>> {
    let mut values = HashMap::new();
    for &(name, value) in given {
        let is_named = |declared: &Override| {
            declared.name.as_deref() == Some(name) || key(declared).as_deref() == Some(name)
        };
        let (handle, declared) =
            module.overrides.iter().find(|(_, declared)| is_named(declared)).ok_or_else(|| {
                let names: Vec<_> =
                    module.overrides.iter().filter_map(|(_, declared)| declared.name.as_deref()).collect();
                let names = if names.is_empty() { "none".into() } else { names.join(", ") };
                fault!(InvalidUsage, Span::UNDEFINED, "no override is called {name:?} (there are: {names})")
            })?;
        // Past 2^53, the caller's number may already have been rounded.
        const EXACT: f64 = (1u64 << 53) as f64;
        let (whole, min, max) = match module.types[declared.ty].inner.scalar() {
            Some(Scalar::BOOL) => (true, 0.0, 1.0),
            Some(Scalar::I32) => (true, i32::MIN.into(), i32::MAX.into()),
            Some(Scalar::U32) => (true, 0.0, u32::MAX.into()),
            Some(Scalar::I64) => (true, -EXACT, EXACT),
            Some(Scalar::U64) => (true, 0.0, EXACT),
            Some(Scalar::F16) => (false, -65504.0, 65504.0),
            Some(Scalar::F32) => (false, f32::MIN.into(), f32::MAX.into()),
            _ => (false, f64::MIN, f64::MAX),
        };
        require!(
            (min..=max).contains(&value) && (!whole || value.fract() == 0.0),
            InvalidUsage,
            module.overrides.get_span(handle),
            "the override {name:?} takes a {}number from {min:?} to {max:?}, not {value:?}",
            if whole { "whole " } else { "" }
        );
        values.extend(key(declared).map(|key| (key, value)));
    }
    Ok(values)
}

/// `module` has been cut down to one entry point, and each `Emit` of its functions covers one expression.
pub(super) fn apply(module: &mut Module, values: &HashMap<String, f64>) -> Result<()> {
    if module.overrides.is_empty() {
        return Ok(());
    }
    let (old, mut folder) = (Vec::from_iter(module.global_expressions.drain()), ConstantFolder::new());
    let mut given = HashMap::new();
    for (handle, declared) in module.overrides.clone().iter() {
        let span = module.overrides.get_span(handle);
        if let Some(&value) = key(declared).and_then(|key| values.get(&key)) {
            let value = Expression::Literal(literal(value, module.types[declared.ty].inner.scalar()));
            given.insert(handle, folder.fold(module, value, span).map_err(|error| refusal(&error, span))?);
        }
        require!(
            given.contains_key(&handle) || declared.init.is_some(),
            InvalidUsage,
            span,
            "the override {:?} has no default, and was given no value",
            declared.name.as_deref().unwrap_or_default()
        );
    }
    let value_of = |module: &Module, new: &[Expr], handle: Handle<Override>| {
        let default = || module.overrides[handle].init.map(|init| new[init.index()]);
        given.get(&handle).copied().or_else(default).expect("it has one or the other")
    };

    let mut new = Vec::<Expr>::new();
    for (_, mut expression, span) in old {
        operands(&mut expression).into_iter().for_each(|operand| *operand = new[operand.index()]);
        new.push(match expression {
            Expression::Override(handle) => value_of(module, &new, handle),
            _ => folder.fold(module, expression, span).map_err(|error| refusal(&error, span))?,
        });
    }
    for handle in Vec::from_iter(module.overrides.iter().map(|(handle, _)| handle)) {
        module.overrides[handle].init = Some(value_of(module, &new, handle));
    }
    let variables = module.global_variables.iter_mut().filter_map(|(_, it)| it.init.as_mut());
    let constants = module.constants.iter_mut().map(|(_, it)| &mut it.init);
    variables.chain(constants).for_each(|init| *init = new[init.index()]);

    let entry = &mut module.entry_points[0];
    for (size, given) in
        entry.workgroup_size.iter_mut().zip(entry.workgroup_size_overrides.take().unwrap_or_default())
    {
        let Some(given) = given.map(|given| new[given.index()]) else { continue };
        *size = match module.global_expressions[given] {
            Expression::Literal(Literal::U32(size @ 1..)) => size,
            Expression::Literal(Literal::I32(size @ 1..)) => size.cast_unsigned(),
            _ => return Err(refusal(&"a workgroup's size must be at least 1", Span::UNDEFINED)),
        };
    }

    let mut outcome = Ok(());
    edit_functions(module, |module, function| {
        initialise_in_place(function);
        if outcome.is_ok() {
            outcome = folder.substitute(module, function);
        }
    });
    outcome.map(|()| compact(module, KeepUnused::No))
}

fn refusal(cause: &dyn std::fmt::Display, span: Span) -> Fault {
    fault!(InvalidUsage, span, "with these overrides: {cause}")
}

/// `value` has passed [`values`].
fn literal(value: f64, scalar: Option<Scalar>) -> Literal {
    match scalar {
        Some(Scalar::BOOL) => Literal::Bool(value != 0.0),
        Some(Scalar::I32) => Literal::I32(value as i32),
        Some(Scalar::U32) => Literal::U32(value as u32),
        Some(Scalar::I64) => Literal::I64(value as i64),
        Some(Scalar::U64) => Literal::U64(value as u64),
        Some(Scalar::F16) => Literal::F16(f16::from_f64(value)),
        Some(Scalar::F32) => Literal::F32(value as f32),
        _ => Literal::F64(value),
    }
}

/// Evaluates expressions in the module's own arena, which starts empty.
struct ConstantFolder {
    kinds: ExpressionKindTracker,
    layouter: Layouter,
}

impl ConstantFolder {
    fn new() -> Self {
        Self { kinds: ExpressionKindTracker::new(), layouter: Layouter::default() }
    }

    fn fold(
        &mut self,
        module: &mut Module,
        expression: Expression,
        span: Span,
    ) -> Result<Expr, ConstantEvaluatorError> {
        let mut evaluator =
            ConstantEvaluator::for_wgsl_module(module, &mut self.kinds, &mut self.layouter, false);
        let value = evaluator.try_eval_and_append(expression, span)?;
        match module.global_expressions[value] {
            // naga lets it pass, and panics if it is converted to an integer.
            Expression::Literal(Literal::F16(half)) if !half.is_finite() => {
                Err(ConstantEvaluatorError::Overflow("conversion to f16".into()))
            }
            _ => Ok(value),
        }
    }

    /// Also folds the scalars that follow from overrides, so that such a stride or table is known to be constant.
    fn substitute(&mut self, module: &mut Module, function: &mut Function) -> Result<()> {
        let (mut derived, mut outcome) = (HashSet::new(), Ok(()));
        rewrite(function, |arena, expression, _, span| {
            let value = match *expression {
                Expression::Override(handle) => module.overrides[handle].init?,
                Expression::Unary { .. }
                | Expression::Binary { .. }
                | Expression::As { .. }
                | Expression::Math { .. } => {
                    let mut expression = expression.clone();
                    let operands = operands(&mut expression);
                    operands.iter().find(|operand| derived.contains(&***operand))?;
                    for operand in operands {
                        *operand = match arena[*operand] {
                            Expression::Constant(constant) => module.constants[constant].init,
                            Expression::Literal(known) => {
                                self.fold(module, Expression::Literal(known), span).ok()?
                            }
                            _ => return None,
                        };
                    }
                    match self.fold(module, expression, span) {
                        Ok(value) => value,
                        // These are computed when the kernel runs.
                        Err(
                            ConstantEvaluatorError::NotImplemented(_)
                            | ConstantEvaluatorError::InvalidBinaryOpArgs
                            | ConstantEvaluatorError::InvalidCastArg { .. }
                            | ConstantEvaluatorError::InvalidMathArg,
                        ) => return None,
                        Err(error) => {
                            outcome = Err(refusal(&error, span));
                            return None;
                        }
                    }
                }
                _ => return None,
            };
            let value = match module.global_expressions[value] {
                Expression::ZeroValue(ty) if let TypeInner::Scalar(scalar) = module.types[ty].inner => {
                    Literal::zero(scalar)?
                }
                Expression::Literal(value) => value,
                _ => return None,
            };
            let handle = arena.append(Expression::Literal(value), span);
            derived.insert(handle);
            Some(handle)
        });
        outcome
    }
}

/// Has a variable whose first value is worked out from overrides get it where it is declared. naga's parser makes that
/// value an initialiser, which must be folded.
fn initialise_in_place(function: &mut Function) {
    let (kinds, mut stores) = (ExpressionKindTracker::from_arena(&function.expressions), HashMap::new());
    for (local, variable) in function.local_variables.iter_mut() {
        let arena = &mut function.expressions;
        if let Some(value) =
            variable.init.take_if(|init| !kinds.is_const(*init) && !arena[*init].needs_pre_emit())
        {
            let pointer = arena.append(Expression::LocalVariable(local), Span::UNDEFINED);
            stores.insert(value, Statement::Store { pointer, value });
        }
    }
    for_each_statement(&mut function.body, &mut |statement| {
        if let Statement::Emit(range) = statement
            && let Some(store) = range.clone().find_map(|value| stores.remove(&value))
        {
            *statement = Statement::Block(Block::from_vec(vec![statement.clone(), store]));
        }
    });
}
