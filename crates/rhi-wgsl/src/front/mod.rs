//! From text to a valid naga module that has one entry point and no overrides. Nothing here depends on the
//! entry point's stage or on the target.

mod frexp;
mod overrides;
mod pointers;
mod screen;
mod support;
mod tokens;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::compact::{KeepUnused, compact};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AddressSpace, Block, EntryPoint, Expression, Function, GlobalVariable, Handle, Module, Range,
    ShaderStage, Span, Statement,
};
use rhi_core::ErrorKind;
pub(crate) use support::check_support;

use crate::CompileDesc;
use crate::fault::{Fault, Result, require};

/// A valid module, cut down to one entry point and the arguments that it takes.
pub(crate) struct Shader {
    pub(crate) module: Module,
    pub(crate) info: ModuleInfo,
}

impl Shader {
    pub(crate) fn new(text: &str, desc: &CompileDesc<'_>, stage: ShaderStage) -> Result<Self> {
        let tokens = tokens::tokens(text);
        screen::screen(&tokens)?;
        let mut module = naga::front::wgsl::parse_str(&tokens::without_known_extensions(text, &tokens))?;
        frexp::narrow_exponents(&mut module);
        pointers::specialise(&mut module)?;
        let info = validate(&module)?;
        let index = find_entry(&module, desc.entry, stage)?;
        let values = overrides::values(&module, &desc.overrides)?;

        let arguments = arguments(&module, &info, index)?;
        let mut entry = module.entry_points.swap_remove(index);
        for argument in arguments {
            keep(&mut entry.function, argument, module.global_variables[argument].space);
        }
        module.entry_points = vec![entry];
        compact(&mut module, KeepUnused::No);
        let (values, info) = (overrides::still_used(&module, values)?, validate(&module)?);
        match process_overrides(&module, &info, None, &values) {
            Ok((module, info)) => Ok(Self { module: module.into_owned(), info: info.into_owned() }),
            Err(PipelineConstantError::ValidationError(error)) => Err(Fault::from(&*error)),
            Err(error) => {
                Err(Fault::new(ErrorKind::InvalidUsage, format_args!("with these overrides: {error}")))
            }
        }
    }

    pub(crate) fn entry(&self) -> &EntryPoint {
        &self.module.entry_points[0]
    }

    /// The storage and uniform variables, in the order in which a dispatch passes them.
    pub(crate) fn buffers(&self) -> Vec<Handle<GlobalVariable>> {
        let globals = &self.module.global_variables;
        let mut buffers: Vec<_> =
            globals.iter().filter(|(_, global)| is_buffer(global)).map(|(handle, _)| handle).collect();
        buffers.sort_by_key(|&buffer| globals[buffer].binding);
        buffers
    }
}

fn is_buffer(global: &GlobalVariable) -> bool {
    matches!(global.space, AddressSpace::Storage { .. } | AddressSpace::Uniform)
}

/// Has a function use a variable, to no effect. What has a name survives compaction.
fn keep(function: &mut Function, global: Handle<GlobalVariable>, space: AddressSpace) {
    let mut used = function.expressions.append(Expression::GlobalVariable(global), Span::UNDEFINED);
    if space == AddressSpace::Immediate {
        // The validator lets this kind be read, but not be merely named.
        used = function.expressions.append(Expression::Load { pointer: used }, Span::UNDEFINED);
        function
            .body
            .splice(0..0, Block::from_vec(vec![Statement::Emit(Range::new_from_bounds(used, used))]));
    }
    function.named_expressions.insert(used, String::new());
}

pub(crate) fn validator() -> Validator {
    let capabilities = Capabilities::default()
        | Capabilities::IMMEDIATES
        | Capabilities::FLOAT64
        | Capabilities::SHADER_FLOAT16
        | Capabilities::SHADER_INT64
        | Capabilities::SHADER_INT64_ATOMIC_MIN_MAX
        | Capabilities::SHADER_INT64_ATOMIC_ALL_OPS
        | Capabilities::SUBGROUP
        | Capabilities::SUBGROUP_BARRIER;
    Validator::new(ValidationFlags::all(), capabilities)
}

/// Accepts what some device has. [`check_support`] asks whether this one does.
fn validate(module: &Module) -> Result<ModuleInfo> {
    validator().validate(module).map_err(|error| Fault::from(&*error))
}

fn find_entry(module: &Module, name: Option<&str>, stage: ShaderStage) -> Result<usize> {
    let of_stage: Vec<_> =
        module.entry_points.iter().enumerate().filter(|(_, entry)| entry.stage == stage).collect();
    let mut matching = of_stage.iter().filter(|(_, entry)| name.is_none_or(|name| entry.name == name));
    if let (Some(&(index, _)), None) = (matching.next(), matching.next()) {
        return Ok(index);
    }
    let names: Vec<_> = of_stage.iter().map(|(_, entry)| entry.name.as_str()).collect();
    let (stage, names) = (
        format!("{stage:?}").to_lowercase(),
        if names.is_empty() { "none".into() } else { names.join(", ") },
    );
    let problem = match name {
        Some(name) => format!("no {stage} entry point is called {name:?} (there are: {names})"),
        None if of_stage.is_empty() => format!("there is no {stage} entry point"),
        None => format!("name one of the {stage} entry points ({names})"),
    };
    Err(Fault::new(ErrorKind::InvalidUsage, problem))
}

/// The buffers and the constants. One that the entry point does not use still has its place, so that editing a
/// function never changes how it is dispatched. Of several that share a place, it takes the one that it uses.
fn arguments(module: &Module, info: &ModuleInfo, entry: usize) -> Result<Vec<Handle<GlobalVariable>>> {
    let unused = |global: Handle<GlobalVariable>| info.get_entry_point(entry)[global].is_empty();
    let mut declared: Vec<_> = (module.global_variables.iter())
        .filter(|(_, global)| is_buffer(global) || global.space == AddressSpace::Immediate)
        .map(|(handle, global)| (global.binding, unused(handle), handle))
        .collect();
    declared.sort();
    for pair in declared.windows(2) {
        let ((place, ..), (other, unused, handle)) = (pair[0], pair[1]);
        let span = module.global_variables.get_span(handle);
        require!(
            place != other || unused,
            Kernel,
            span,
            "the entry point uses two variables that share a place"
        );
    }
    declared.dedup_by_key(|&mut (place, ..)| place);
    Ok(declared.into_iter().map(|(.., handle)| handle).collect())
}
