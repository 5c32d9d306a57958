//! The parts of kernels, pipelines and samplers that submitted work keeps alive.

use crate::base::{Name, QueuedDrop};
use crate::contract::{
    Extras, KernelLayout, NativeKernel, NativePipeline, NativeSampler, RasterState, ResourceLayout,
    SetLayout, SetLayouts,
};

/// The part of a kernel that submitted work keeps alive.
pub(crate) struct KernelCode {
    pub(crate) name: Name,
    /// What the application passes.
    pub(crate) layout: KernelLayout,
    /// What the backend's code takes.
    pub(crate) native_layout: KernelLayout,
    pub(crate) extras: Extras,
    /// A list of buffers goes to the backend as it is.
    pub(crate) is_plain: bool,
    /// The backend's bindings before this one come from sets, which say more exactly what they use.
    pub(crate) first_ordered: usize,
    /// The set of the report, where the backend's code takes sets.
    pub(crate) report_set: Option<SetLayout>,
    /// With [`Extras::grid`], the workgroups to start.
    pub(crate) resident_groups: u32,
    pub(crate) native: QueuedDrop<Box<dyn NativeKernel>>,
    pub(crate) can_fail: bool,
    /// Empty unless the layout [takes sets](KernelLayout::takes_sets).
    pub(crate) sets: SetLayouts,
}

/// The part of a pipeline that submitted work keeps alive.
pub(crate) struct PipelineCode {
    pub(crate) name: Name,
    pub(crate) native: Box<dyn NativePipeline>,
    pub(crate) state: RasterState,
    pub(crate) sets: SetLayouts,
    pub(crate) constants_size: u32,
    /// The [reach](VertexLayout::reach) of each vertex buffer.
    pub(crate) reaches: Vec<u64>,
    pub(crate) resources: Vec<ResourceLayout>,
}

/// The part of a sampler that submitted work keeps alive.
pub(crate) struct SamplerCode {
    pub(crate) name: Name,
    pub(crate) native: Box<dyn NativeSampler>,
    pub(crate) compares: bool,
    /// It can only read formats that can be filtered.
    pub(crate) filters: bool,
}
