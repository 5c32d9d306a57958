//! Patches to SPIR-V that work round lavapipe's faults: a [loop guard](loops) and a [scissor test](scissor).
//!
//! A patch wraps the entry point in a new one, and binds one [`Parameter`] of the recording that runs it. A pipeline's
//! patches share a descriptor set, which comes after the code's own.

mod loops;
mod rewrite;
mod scissor;

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ash::vk;
use rhi_core::{Access, BindingLayout, BindingLocation, ResourceKind, ResourceLayout, Result, ensure, error};
use spirv::{ExecutionMode, ExecutionModel, Op};

use crate::adapter::Adapter;
use crate::code;
use crate::kernel::SetLayout;
use crate::quirks::NEWER_LAVAPIPE;
use crate::raw::RawDevice;
use crate::reflect::instructions;
use crate::stream::{Cause, Parameter};

/// The levels of branches that the loop guard adds, besides a `return` for each discard.
const GUARD_NESTING: u32 = 3;

/// An entry point that a pipeline may have to patch.
#[derive(Clone)]
pub(crate) struct Source {
    /// A module that has been reflected.
    pub(crate) words: Vec<u32>,
    pub(crate) entry: CString,
    model: ExecutionModel,
    needs_guard: bool,
    /// The driver may run it in a vector of which some elements are no invocation.
    has_idle_lanes: bool,
    /// What messages call it.
    name: Arc<str>,
}

impl Source {
    /// `None` if no pipeline would patch the code. `width` is that of a kernel's workgroup.
    pub(crate) fn new(
        adapter: &Adapter,
        words: &[u32],
        (entry, model): (&CStr, ExecutionModel),
        width: Option<u32>,
        name: &Arc<str>,
    ) -> Option<Self> {
        let needs_guard =
            adapter.quirks.limited_loops && instructions(words).any(|it| it.op == Some(Op::LoopMerge));
        let needs_scissor = adapter.quirks.leaky_scissors && model == ExecutionModel::Fragment;
        // Lavapipe's vectors lie along a workgroup's x axis, and have up to 16 elements.
        let has_idle_lanes = width.is_none_or(|width| !width.is_multiple_of(16));
        (needs_guard || needs_scissor).then(|| Self {
            words: words.to_vec(),
            entry: entry.into(),
            model,
            needs_guard,
            has_idle_lanes,
            name: name.clone(),
        })
    }

    /// A fragment shader that does nothing, to take the scissor test in a pipeline that has none.
    pub(crate) fn empty_fragment() -> Self {
        let (words, model) = (rewrite::empty_fragment(), ExecutionModel::Fragment);
        Self {
            words,
            entry: c"main".into(),
            model,
            needs_guard: false,
            has_idle_lanes: false,
            name: "it".into(),
        }
    }

    fn tests_early(&self) -> bool {
        let early = ExecutionMode::EarlyFragmentTests as u32;
        instructions(&self.words)
            .any(|it| it.op == Some(Op::ExecutionMode) && it.operands.get(1) == Some(&early))
    }
}

/// What one pipeline's patches bind.
pub(crate) struct Patches {
    pub(crate) layout: SetLayout,
    /// The number of their set.
    pub(crate) number: u32,
    bindings: Vec<Binding>,
}

enum Binding {
    LoopFlag(Arc<str>),
    /// With the name of a shader whose depth and stencil tests run before the scissor test could.
    ScissorOrigin(Option<Arc<str>>),
}

impl Patches {
    /// Patches the `sources` of a pipeline that binds `resources`. Returns `None` if none has needed it.
    pub(crate) fn apply<'a>(
        device: &Arc<RawDevice>,
        resources: &[ResourceLayout],
        sources: impl IntoIterator<Item = &'a mut Source>,
        is_multisampled: bool,
    ) -> Result<Option<Self>> {
        let (adapter, set) = (&device.adapter, resources.last().map_or(0, |last| last.location.set + 1));
        let (driver, mut bindings, mut stages) =
            (&adapter.info.driver, Vec::new(), vk::ShaderStageFlags::empty());
        let location = |index: usize| BindingLocation { set, binding: index as u32 };
        for source in sources {
            let name = source.name.clone();
            if source.needs_guard {
                if let Some(feature) = adapter.features.missing_for_stores(source.model) {
                    return Err(error!(
                        Unsupported,
                        "{name} has a loop, which the driver {driver} may cut short, and reporting that needs the \
                         feature {feature}; turn it on, or {NEWER_LAVAPIPE}"
                    ));
                }
                source.words = loops::guard(source, location(bindings.len()));
                code::check_nesting(adapter, &source.words, GUARD_NESTING)
                    .map_err(|error| error.context(&name))?;
                bindings.push(Binding::LoopFlag(name.clone()));
            }
            if is_multisampled && adapter.quirks.leaky_scissors && source.model == ExecutionModel::Fragment {
                source.words = scissor::test(source, location(bindings.len()), adapter.features.demotes());
                bindings.push(Binding::ScissorOrigin(source.tests_early().then_some(name)));
            }
            stages |= match source.model {
                ExecutionModel::Vertex => vk::ShaderStageFlags::VERTEX,
                ExecutionModel::Fragment => vk::ShaderStageFlags::FRAGMENT,
                _ => vk::ShaderStageFlags::COMPUTE,
            };
        }
        if bindings.is_empty() {
            return Ok(None);
        }

        let (limits, added) = (&adapter.properties.limits, bindings.len());
        let buffers = resources.iter().filter(|it| matches!(it.kind, ResourceKind::Storage(_))).count();
        let most =
            limits.max_per_stage_descriptor_storage_buffers.min(limits.max_descriptor_set_storage_buffers);
        ensure!(
            set < limits.max_bound_descriptor_sets && buffers + added <= most as usize,
            Unsupported,
            "on the driver {driver}, loops and multisampling need the last resource set and {added} storage \
             buffer(s) to be free; leave them so, or {NEWER_LAVAPIPE}"
        );
        let kind = ResourceKind::Storage(BindingLayout::new(Access::ReadWrite));
        let parameters: Vec<_> =
            (0..added).map(|index| ResourceLayout::new(location(index), "", kind)).collect();
        Ok(Some(Self { layout: SetLayout::new(device, &parameters, stages)?, number: set, bindings }))
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.bindings.iter().any(|binding| matches!(binding, Binding::LoopFlag(_)))
    }

    /// What to bind, in order, where the scissor starts at `origin`.
    pub(crate) fn parameters(
        &self,
        adapter: &Adapter,
        origin: [u32; 2],
    ) -> impl Iterator<Item = Result<Parameter>> {
        self.bindings.iter().map(move |binding| match binding {
            Binding::LoopFlag(name) => Ok(Parameter::Flag(Cause::Loops(name.clone()))),
            Binding::ScissorOrigin(Some(name)) if origin != [0; 2] => Err(error!(
                Unsupported,
                "{name} has early fragment tests, with which the driver {} draws samples outside a scissor that \
                 starts at {origin:?}; {NEWER_LAVAPIPE}",
                adapter.info.driver
            )),
            Binding::ScissorOrigin(_) => Ok(Parameter::Constants(origin)),
        })
    }
}
