//! The caller's values for a module's overrides. naga would round them to fit, and here they are refused.

use naga::back::PipelineConstants;
use naga::{Module, Override, Scalar, Span};

use crate::fault::{Result, fault, require};

/// The name by which naga knows an override.
fn key(declared: &Override) -> Option<String> {
    declared.id.map(|id| id.to_string()).or_else(|| declared.name.clone())
}

pub(super) fn values(module: &Module, given: &[(&str, f64)]) -> Result<PipelineConstants> {
    let mut values = PipelineConstants::default();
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

/// The values that are left to apply once `module` has been cut down to one entry point.
pub(super) fn still_used(module: &Module, given: PipelineConstants) -> Result<PipelineConstants> {
    let mut values = PipelineConstants::default();
    for (handle, declared) in module.overrides.iter() {
        let value = key(declared).and_then(|key| given.get(&key).map(|&value| (key, value)));
        require!(
            value.is_some() || declared.init.is_some(),
            InvalidUsage,
            module.overrides.get_span(handle),
            "the override {:?} has no default, and was given no value",
            declared.name.as_deref().unwrap_or_default()
        );
        values.extend(value);
    }
    Ok(values)
}
