//! The core of CrossRHI: everything that is the same on every backend.
//!
//! Applications depend on the `crossrhi` crate, which re-exports these types and finds devices. This
//! crate is for the authors of backends, who start at [`backend`].
//!
//! # Design
//!
//! - **Concrete above, `dyn` below.** Users see plain structs. A backend implements a few object-safe
//!   traits, and several backends live in one process.
//! - **Core validates, backends trust.** No range, overlap or ownership check is repeated below.
//! - **A command list is data.** Recording calls no driver. The backend gets the whole list, with its
//!   barriers in place, once per submission.
//! - **Memory orders the work.** Each piece of memory remembers which unfinished work reads and writes
//!   which of its bytes. New work waits for exactly what conflicts, on whichever stream or device.
//! - **A driver never waits for a signal that no driver has.** Such work is parked here instead, so
//!   waits cross backends and cannot block a hardware queue.

pub mod backend;

mod adapter;
mod annexes;
mod bind;
mod buffer;
mod device;
mod error;
mod external;
mod fence;
mod few;
mod host;
mod image;
#[cfg(test)]
mod interleavings;
mod kernel;
mod list;
mod memory;
mod name;
mod order;
mod raster;
mod recycled;
mod region;
mod stream;
mod surface;
mod sync;
mod trace;
mod transfer;

pub use adapter::{
    Adapter, AdapterInfo, AdapterKind, Discovery, Features, HeapUsage, Limits, Missing, Registry,
};
pub use bind::{
    AddressMode, BindingLocation, BorderColor, CompareOp, Filter, ResourceKind, ResourceLayout, ResourceSet,
    ResourceSetDesc, Sampler, SamplerDesc, ViewKind, ViewLayout,
};
pub use buffer::{
    Advice, Buffer, BufferDesc, BufferSet, BufferSlice, Mapped, MappedMut, MappedWrite, Memory, Pinned,
    Registered, Side,
};
pub use device::{Counters, Device, DeviceDesc, MemoryUsage};
pub use error::{Error, ErrorKind, Refused, Result};
pub use external::{
    ExternalMemory, FenceHandle, HandleKind, HandleKinds, HostPointer, MemoryHandle, Released,
};
pub use fence::{Event, Fence, Timing};
pub use host::HostBuffer;
pub use image::{
    Aspect, ClearValue, Format, FormatSupport, Image, ImageDesc, ImageInfo, ImageKind, ImageSlice, MipLayout,
    Scalar,
};
pub use kernel::{Access, BindingLayout, Kernel, KernelLayout};
pub use list::{CommandList, Dispatch, Pattern};
pub use raster::{
    Attachment, Blend, BlendFactor, BlendOp, ColorState, CullMode, DepthBias, DepthState, IndexFormat,
    PolygonMode, RenderPass, RenderPassDesc, RenderPipeline, RenderPipelineDesc, Shader, ShaderLayout,
    ShaderStage, StencilOp, StencilState, Topology, Varying, VertexAttribute, VertexLayout, Winding,
};
pub use region::CopyLayout;
pub use stream::{Completion, Priority, Schedule, Stream, StreamDesc, SubmitDesc};
pub use surface::{BorrowedWindow, Frame, PresentMode, Surface, SurfaceDesc};
pub use trace::Trace;
pub use transfer::{ReadbackBatch, ReadbackData, Ticket, UploadBatch};
pub use {bytemuck, raw_window_handle};
