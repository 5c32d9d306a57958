//! The entry point that the caller asks for: which it is, what it takes, and the values of the overrides.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use rhi_core::ErrorKind;

use crate::CompileDesc;
use crate::constant::{Constant, evaluate};
use crate::fault::{Fault, Result, Span, fault, require};
use crate::tree::{Effect, Expr, Function, Module, Override, Stage, Variable};
use crate::types::{AddressSpace, Number, Scalar};

/// The entry points that a caller can use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Kernel,
    Shader,
    /// A kernel, unless a shader is named or the module has no kernel.
    Either,
}

pub(crate) struct Entry<'a> {
    pub(crate) module: &'a Module,
    pub(crate) function: &'a Function,
    pub(crate) stage: Stage,
    /// The variables that it takes or uses. Those that are bound come first, in ascending order of group and binding.
    pub(crate) globals: Vec<usize>,
    /// Those of them that it or a function which it calls names.
    pub(crate) used: BTreeSet<usize>,
    /// Those that it may change.
    pub(crate) written: BTreeSet<usize>,
    /// It is a kernel that binds only buffers, which a dispatch can pass as a list.
    pub(crate) is_flat: bool,
    pub(crate) is_checked: bool,
    /// An error counts only where the value is needed.
    overrides: Vec<Result<Constant>>,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(module: &'a Module, desc: &CompileDesc<'_>, wanted: Wanted) -> Result<Self> {
        let (index, stage) = find(module, desc.entry.as_deref(), wanted)?;
        let (mut used, mut written) = (BTreeSet::new(), BTreeSet::new());
        for Function { uses, .. } in module.reachable([index]) {
            used.extend(&uses.globals);
            written.extend(uses.effects.iter().filter_map(|effect| match *effect {
                Effect::Write(Variable::Global(global)) => Some(global),
                _ => None,
            }));
        }
        let is_kernel = stage == Stage::Compute;
        let is_flat = is_kernel
            && used.iter().all(|&global: &usize| module.globals[global].space != AddressSpace::Handle);
        let globals = globals(module, &used, is_kernel, is_flat)?;
        let overrides = overrides(module, &desc.overrides)?;
        require!(is_kernel || !desc.is_checked, Unsupported, Span::UNDEFINED, "only a kernel can be checked");
        let (function, is_checked) = (&module.functions[index], desc.is_checked);
        Ok(Self { module, function, stage, globals, used, written, is_flat, is_checked, overrides })
    }

    /// The value of an expression that is made of constants and overrides.
    pub(crate) fn evaluate(&self, expr: &Expr) -> Result<Constant> {
        evaluate(expr, &self.overrides).map_err(Fault::of_overrides)
    }

    /// The length of an array that is one of the overrides.
    pub(crate) fn length(&self, index: usize, span: Span) -> Result<u32> {
        let length = self.overrides[index].clone().map_err(Fault::of_overrides)?.int();
        require!(
            length > 0,
            InvalidUsage,
            span,
            "an array's length must be positive, and these overrides make it {length}"
        );
        Ok(length as u32)
    }

    pub(crate) fn workgroup_size(&self) -> Result<[u32; 3]> {
        let mut sizes = [1; 3];
        for (size, expr) in sizes.iter_mut().zip(&self.function.workgroup_size) {
            let value = self.evaluate(expr)?.int();
            if value < 1 {
                let fault =
                    fault!(Kernel, expr.span, "a workgroup's size must be at least 1, and this is {value}");
                return Err(if expr.constant().is_some() { fault } else { fault.of_overrides() });
            }
            *size = value as u32;
        }
        Ok(sizes)
    }
}

fn find(module: &Module, name: Option<&str>, wanted: Wanted) -> Result<(usize, Stage)> {
    let mut entries = Vec::from_iter(
        module.functions.iter().zip(0..).filter_map(|(it, index)| Some((it, index, it.stage?))),
    );
    entries.sort_by_key(|(function, ..)| function.span.start);
    let is_named = |function: &Function| name.is_none_or(|name| function.name == name);
    let shaders = || entries.iter().filter(|entry| entry.2 != Stage::Compute);
    let has_shaders_only = !entries.is_empty() && shaders().count() == entries.len();
    let names_shader = name.is_some() && shaders().any(|entry| is_named(entry.0));
    let wants_shader =
        wanted == Wanted::Shader || wanted == Wanted::Either && (has_shaders_only || names_shader);
    entries.retain(|entry| (entry.2 != Stage::Compute) == wants_shader);

    let mut matching = entries.iter().filter(|entry| is_named(entry.0));
    if let (Some(&(_, index, stage)), None) = (matching.next(), matching.next()) {
        return Ok((index, stage));
    }
    let stage = if wants_shader { "vertex or fragment" } else { "compute" };
    let names = listed(entries.iter().map(|entry| entry.0.name.as_str()));
    let problem = match name {
        Some(name) => format!("no {stage} entry point is called {name:?} (there are: {names})"),
        None if entries.is_empty() => format!("there is no {stage} entry point"),
        None => format!("name one of the {stage} entry points ({names})"),
    };
    Err(Fault::new(ErrorKind::InvalidUsage, problem))
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty()).unwrap_or("none".into())
}

/// A kernel takes the module's constants, and its buffers if it takes them as a list, even where it does not use them. So
/// editing a function never changes how it is dispatched. Two variables may have the same group and binding, or both be
/// constants, if the entry point uses only one.
fn globals(module: &Module, used: &BTreeSet<usize>, is_kernel: bool, is_flat: bool) -> Result<Vec<usize>> {
    let (mut arguments, mut others) = (Vec::new(), Vec::new());
    for (index, global) in module.globals.iter().enumerate() {
        let (is_used, is_listed) = (
            used.contains(&index),
            match global.space {
                AddressSpace::Immediate => is_kernel,
                AddressSpace::Uniform | AddressSpace::Storage => is_flat,
                _ => false,
            },
        );
        match global.space {
            AddressSpace::Private | AddressSpace::Workgroup if is_used => others.push(index),
            _ if is_used || is_listed => arguments.push((
                (global.location.is_none(), global.location),
                !is_used,
                global.span.start,
                index,
            )),
            _ => {}
        }
    }
    arguments.sort_unstable();
    if let Some(&[(.., first), (.., second)]) =
        arguments.windows(2).find(|pair| pair[0].0 == pair[1].0 && !pair[1].1)
    {
        let [first, second] = [first, second].map(|index| &module.globals[index]);
        let shared =
            if first.location.is_some() { "have the same group and binding" } else { "are both `immediate`" };
        return Err(fault!(
            Kernel,
            second.span,
            "the entry point uses `{}` and `{}`, which {shared}",
            first.name,
            second.name
        ));
    }
    arguments.dedup_by_key(|argument| argument.0);
    Ok(arguments.into_iter().map(|(.., index)| index).chain(others).collect())
}

fn overrides(module: &Module, given: &[(Cow<'_, str>, f64)]) -> Result<Vec<Result<Constant>>> {
    let mut numbers = HashMap::new();
    for (name, value) in given.iter().map(|(name, value)| (&**name, *value)) {
        let is_named = |it: &Override| {
            it.name.as_deref() == Some(name) || it.id.is_some_and(|id| id.to_string() == name)
        };
        let index = module.overrides.iter().position(is_named).ok_or_else(|| {
            let names = listed(module.overrides.iter().filter_map(|it| it.name.as_deref()));
            fault!(InvalidUsage, Span::UNDEFINED, "no override is called {name:?} (there are: {names})")
        })?;
        numbers.insert(index, number(&module.overrides[index], name, value)?);
    }
    let mut values = Vec::new();
    for (index, Override { name, span, default, .. }) in module.overrides.iter().enumerate() {
        values.push(match (numbers.get(&index), default) {
            (Some(&number), _) => Ok(Constant::Number(number)),
            (None, Some(default)) => evaluate(default, &values),
            (None, None) => {
                let name = name.as_deref().unwrap_or_default();
                Err(fault!(
                    InvalidUsage,
                    *span,
                    "the override {name:?} has no default, and was given no value"
                ))
            }
        });
    }
    Ok(values)
}

/// A value that the override cannot hold is refused, not rounded to fit.
fn number(declared: &Override, name: &str, value: f64) -> Result<Number> {
    // Past 2^53, the caller's number may already have been rounded.
    const EXACT: i128 = 1 << 53;
    let ty = declared.ty.scalar().expect("an override is a scalar");
    let (min, max) = match ty {
        Scalar::Bool => (0.0, 1.0),
        Scalar::F16 => (half::f16::MIN.into(), half::f16::MAX.into()),
        Scalar::F32 => (f32::MIN.into(), f32::MAX.into()),
        Scalar::F64 => (f64::MIN, f64::MAX),
        _ => (ty.range().0.max(-EXACT) as f64, ty.range().1.min(EXACT) as f64),
    };
    require!(
        (min..=max).contains(&value) && (ty.is_float() || value.fract() == 0.0),
        InvalidUsage,
        declared.span,
        "the override {name:?} takes a {}number from {min:?} to {max:?}, not {value:?}",
        if ty.is_float() { "" } else { "whole " }
    );
    Ok(Number::from_float(ty, value))
}
