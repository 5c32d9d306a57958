//! From text to a valid naga module that has one entry point and no overrides. Nothing here depends on the
//! target.

mod aliases;
mod alignment;
mod frexp;
mod overrides;
mod panics;
mod pointers;
mod screen;
mod select;
mod shifts;
mod source;
mod support;
mod tokens;
mod vectors;
mod zeros;

use std::collections::HashMap;

use naga::compact::{KeepUnused, compact};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AddressSpace, Block, EntryPoint, Expression, Function, GlobalVariable, Handle, Module, Range,
    ShaderStage, Span, Statement,
};
use rhi_core::ErrorKind;
pub(crate) use source::Source;
pub(crate) use support::check_support;

use crate::CompileDesc;
use crate::fault::{Fault, Result, require};
use crate::rewrite::edit_functions;

/// The entry points that a caller can use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Kernel,
    Shader,
    /// A kernel, unless a shader is named or the module has no kernel.
    Either,
}

/// A valid module, cut down to one entry point and the arguments that it takes.
pub(crate) struct Shader {
    pub(crate) module: Module,
    pub(crate) info: ModuleInfo,
    /// The alignment of each variable, by its name, where naga's may be too low.
    pub(crate) alignments: HashMap<String, u32>,
}

impl Shader {
    /// Places in the module, and in a fault, are those of `source` as this leaves it.
    pub(crate) fn new(source: &mut Source, desc: &CompileDesc<'_>, wanted: Wanted) -> Result<Self> {
        let written = tokens::tokens(&source.text);
        screen::screen(&written)?;
        source.text = tokens::without_known_extensions(&source.text, &written);
        *source = select::rename_declared(source);
        *source = panics::avert(source);
        *source = shifts::keep_signs(source)?;
        *source = vectors::flatten_text(source)?;
        let edited = tokens::tokens(&source.text);
        screen::check_expansion(&edited)?;
        zeros::check(source, &edited)?;
        let alignments = alignment::align_members(source)?;
        let mut module = naga::front::wgsl::parse_str(&source.text)?;
        select::restore_names(&mut module);
        frexp::narrow_exponents(&mut module);
        pointers::specialise(&mut module)?;
        let info = validate(&module)?;
        let index = find_entry(&module, desc.entry, wanted)?;
        let values = overrides::values(&module, &desc.overrides)?;

        let arguments = arguments(&module, &info, index)?;
        let mut entry = module.entry_points.swap_remove(index);
        for argument in arguments {
            keep(&mut entry.function, argument, module.global_variables[argument].space);
        }
        module.entry_points = vec![entry];
        compact(&mut module, KeepUnused::No);
        aliases::merge(&mut module);
        edit_functions(&mut module, |module, function| vectors::flatten(module, function));
        overrides::apply(&mut module, &values)?;
        let info = validator().validate_resolved_overrides(&module).map_err(|error| Fault::from(&*error))?;
        Ok(Self { module, info, alignments })
    }

    pub(crate) fn entry(&self) -> &EntryPoint {
        &self.module.entry_points[0]
    }

    /// The variables that are bound, in ascending order of group and binding.
    pub(crate) fn resources(&self) -> Vec<Handle<GlobalVariable>> {
        let globals = &self.module.global_variables;
        let mut bound: Vec<_> =
            globals.iter().filter(|(_, global)| global.binding.is_some()).map(|(handle, _)| handle).collect();
        bound.sort_by_key(|&resource| globals[resource].binding);
        bound
    }

    /// Whether it is a kernel that binds only buffers, which a dispatch can pass as a list.
    pub(crate) fn is_flat(&self) -> bool {
        let mut globals = self.module.global_variables.iter();
        self.entry().stage == ShaderStage::Compute
            && globals.all(|(_, global)| global.space != AddressSpace::Handle)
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
        | Capabilities::SUBGROUP_BARRIER
        | Capabilities::LINEAR_INTERPOLATION
        | Capabilities::STORAGE_TEXTURE_16BIT_NORM_FORMATS
        | Capabilities::TEXTURE_AND_SAMPLER_BINDING_ARRAY
        | Capabilities::TEXTURE_AND_SAMPLER_BINDING_ARRAY_NON_UNIFORM_INDEXING
        | Capabilities::STORAGE_TEXTURE_BINDING_ARRAY
        | Capabilities::STORAGE_TEXTURE_BINDING_ARRAY_NON_UNIFORM_INDEXING
        // These are let through to be refused with a clearer message.
        | Capabilities::BUFFER_BINDING_ARRAY
        | Capabilities::BUFFER_BINDING_ARRAY_NON_UNIFORM_INDEXING
        | Capabilities::STORAGE_BUFFER_BINDING_ARRAY
        | Capabilities::STORAGE_BUFFER_BINDING_ARRAY_NON_UNIFORM_INDEXING;
    Validator::new(ValidationFlags::all(), capabilities)
}

/// Accepts what some device has. [`check_support`] asks whether this one does.
fn validate(module: &Module) -> Result<ModuleInfo> {
    validator().validate(module).map_err(|error| Fault::from(&*error))
}

fn find_entry(module: &Module, name: Option<&str>, wanted: Wanted) -> Result<usize> {
    use ShaderStage::{Compute, Fragment, Vertex};
    let entries = || module.entry_points.iter();
    let has_shaders_only = entries().len() > 0 && entries().all(|entry| entry.stage != Compute);
    let names_shader = entries().any(|entry| entry.stage != Compute && Some(entry.name.as_str()) == name);
    let wants_shader =
        wanted == Wanted::Shader || wanted == Wanted::Either && (has_shaders_only || names_shader);
    let (stages, stage) = if wants_shader {
        (&[Vertex, Fragment][..], "vertex or fragment")
    } else {
        (&[Compute][..], "compute")
    };
    let of_stage: Vec<_> = entries().enumerate().filter(|(_, entry)| stages.contains(&entry.stage)).collect();
    let mut matching = of_stage.iter().filter(|(_, entry)| name.is_none_or(|name| entry.name == name));
    if let (Some(&(index, _)), None) = (matching.next(), matching.next()) {
        return Ok(index);
    }
    let names: Vec<_> = of_stage.iter().map(|(_, entry)| entry.name.as_str()).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    let problem = match name {
        Some(name) => format!("no {stage} entry point is called {name:?} (there are: {names})"),
        None if of_stage.is_empty() => format!("there is no {stage} entry point"),
        None => format!("name one of the {stage} entry points ({names})"),
    };
    Err(Fault::new(ErrorKind::InvalidUsage, problem))
}

/// A kernel's constants, and its buffers if it takes them as a list. One that it does not use still has its
/// place, so that editing a function never changes how it is dispatched. Of several that share a place, it takes
/// the one that it uses.
fn arguments(module: &Module, info: &ModuleInfo, entry: usize) -> Result<Vec<Handle<GlobalVariable>>> {
    let unused = |global: Handle<GlobalVariable>| info.get_entry_point(entry)[global].is_empty();
    let globals = || module.global_variables.iter();
    let is_kernel = module.entry_points[entry].stage == ShaderStage::Compute;
    let is_flat =
        is_kernel && globals().all(|(handle, global)| global.space != AddressSpace::Handle || unused(handle));
    let mut declared: Vec<_> = globals()
        .filter(|&(handle, global)| match global.space {
            AddressSpace::Immediate => is_kernel || !unused(handle),
            _ => is_flat && is_buffer(global),
        })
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
