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
//!
//! The source has five layers, and each uses only those before it: `base`, `contract`, `engine`, `transfer` and `api`.
//! The public modules [`backend`] and [`interop`] stand on top.

#[macro_use]
mod base;

mod api;
pub mod backend;
mod contract;
mod engine;
#[cfg(test)]
mod interleavings;
pub mod interop;
mod transfer;

pub use api::{
    Attachment, BorrowedWindow, Buffer, BufferSet, BufferSlice, CommandList, Constants, Counters, Device,
    DeviceDesc, Discovery, Dispatch, DrawList, DrawListDesc, FenceHandle, Frame, Image, ImageDesc,
    ImageSlice, ImageTable, ImageTableDesc, Kernel, Mapped, MappedMut, MappedWrite, MemoryGroup,
    MemoryReport, MemoryUsage, Missing, Pattern, Pinned, ReadbackBatch, ReadbackData, Registered, Registry,
    Released, RenderPass, RenderPassDesc, RenderPipeline, RenderPipelineDesc, ResourceSet, ResourceSetDesc,
    Sampler, SamplerDesc, Schedule, Shader, Stream, StreamDesc, SubmitDesc, Surface, SurfaceDesc, Ticket,
    Trace, UploadBatch,
};
pub use base::{CopyLayout, Error, ErrorKind, HostBuffer, Refused, Result, interruptible};
pub use contract::{
    Access, Adapter, AdapterInfo, AdapterKind, AddressMode, Advice, Aspect, BindingLayout, BindingLocation,
    Blend, BlendFactor, BlendOp, BorderColor, BufferDesc, ClearValue, ColorSpace, ColorState, CompareOp,
    ConstantLayout, CullMode, DepthBias, DepthState, ExternalMemory, Features, Filter, Format, FormatSupport,
    HandleKind, HandleKinds, HeapUsage, HostPointer, ImageInfo, ImageKind, IndexFormat, KernelLayout, Limits,
    Memory, MemoryHandle, MipLayout, PolygonMode, PresentMode, Priority, ResourceKind, ResourceLayout,
    Scalar, ScalarType, ScalarTypes, ShaderLayout, ShaderStage, Side, StencilOp, StencilState, Timing,
    Topology, Varying, VertexAttribute, VertexLayout, ViewKind, ViewLayout, Winding,
};
pub use engine::{Completion, Event, Fence};
pub use {bytemuck, raw_window_handle};
