//! What an entry point's inputs and outputs are connected to.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Io {
    Builtin { builtin: Builtin, is_invariant: bool },
    Location { location: u32, interpolation: Interpolation, sampling: Sampling, blend_source: Option<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    VertexIndex,
    InstanceIndex,
    DrawIndex,
    ClipDistances,
    PrimitiveIndex,
    Position,
    FrontFacing,
    FragDepth,
    SampleIndex,
    SampleMask,
    LocalInvocationId,
    LocalInvocationIndex,
    GlobalInvocationId,
    GlobalInvocationIndex,
    WorkgroupId,
    WorkgroupIndex,
    NumWorkgroups,
    SubgroupInvocationId,
    SubgroupSize,
    SubgroupId,
    NumSubgroups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interpolation {
    Perspective,
    Linear,
    Flat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sampling {
    Center,
    Centroid,
    Sample,
}
