//! The contract between core and a backend: its traits, what they describe, and programs as plain data.

mod adapter;
mod card;
mod compiler;
mod desc;
mod graphics;
mod presentation;
mod profile;
mod program;
mod selector;
mod traits;

pub use adapter::Adapter;
pub(crate) use card::Card;
pub use compiler::{Compiler, ENTRY, Language, Toolchain};
pub(crate) use desc::adapter::MAX_BUSY_RANGES;
pub use desc::adapter::{AdapterInfo, AdapterKind, Features, HeapUsage, Limits};
pub use desc::binding::{BindingLocation, ResourceKind, ResourceLayout, ViewKind, ViewLayout};
pub use desc::buffer::{Advice, BufferDesc, Memory, Side};
pub(crate) use desc::buffer::{BASE_ALIGNMENT, MIN_ALIGNMENT};
pub use desc::external::ExternalMemory;
pub use desc::extras::{Extras, ReadReport, Report};
pub use desc::format::{Aspect, Format, FormatSupport, Scalar};
use desc::format::{Encoding, Packing};
pub use desc::handle::{HandleKind, HandleKinds, HostPointer, MemoryHandle};
pub use desc::image::{ImageInfo, ImageKind, MipLayout, Subresources, TexelBox};
pub use desc::kernel::{Access, BindingLayout, KernelLayout, ShaderLayout, ShaderStage, Varying};
pub use desc::pitched;
pub use desc::raster::{
    Blend, BlendFactor, BlendOp, ColorState, CullMode, DepthBias, DepthState, IndexFormat, PolygonMode,
    RasterState, StencilOp, StencilState, Topology, VertexAttribute, VertexLayout, Winding,
};
pub use desc::sampler::{AddressMode, BorderColor, CompareOp, Filter, SamplerState};
pub use desc::scalar::{ConstantLayout, ScalarType, ScalarTypes};
pub use desc::texel::ClearValue;
pub(crate) use desc::texel::Texel;
pub use graphics::{Graphics, NativePipeline, NativeSampler, NativeShader, PipelineRequest};
pub use presentation::{
    ColorSpace, NativeFrame, NativeSurface, PresentMode, SurfaceConfig, SurfaceSupport, SurfaceWindow,
};
pub use profile::{Costs, HostImport, Profile};
pub(crate) use program::append::Launch;
pub(crate) use program::bound_set::{BoundElement, DynamicBuffer, cannot_filter};
pub use program::bound_set::{BoundSet, Descriptor};
pub(crate) use program::code::{KernelCode, PipelineCode, SamplerCode};
use program::command::DispatchExtras;
pub use program::command::{Blit, Command, DispatchCommand, NativeCommand, Slot, Span};
pub(crate) use program::draft::Draft;
pub use program::image_table::TableContents;
pub(crate) use program::image_table::{TableImage, TableRef, TableUse};
pub use program::pass::{IndirectDraws, Pass, Step, Target};
pub(crate) use program::pass_lists::PassLists;
pub(crate) use program::resource::{AsResource, ProgramResource, ResourceRef};
pub use program::retained::Edition;
use program::retained::Retained;
pub(crate) use program::set_layouts::{MAX_SETS, SetLayout, SetLayouts, SetResources};
pub(crate) use program::table::{Entry, Table};
pub use program::{Program, Timing};
pub use selector::Options;
pub(crate) use selector::Selector;
pub use traits::{
    AllocationRequest, Backend, HostView, NativeAdapter, NativeAllocation, NativeDevice, NativeKernel,
    NativeQueue, NativeSemaphore, Priority, QueueRequest, SemaphoreHandle, Submission, downcast,
};
pub(crate) use traits::{TrimScope, retry_after_trimming};
