//! One safe API over GPUs and the CPU, all live in one process. Any buffer can be copied to any other,
//! by the fastest route that their devices allow, without blocking the caller.
//!
//! ```
//! use crossrhi::Memory;
//!
//! let (best, cpu) = (crossrhi::open("auto")?, crossrhi::open("cpu")?);
//! let there = best.buffer_from(&[1u32, 2, 3, 4], Memory::Device)?;
//! let here = cpu.allocate(there.size(), Memory::Device)?;
//!
//! let mut list = best.command_list();
//! list.fill(there.slice(8..), 9u32)?;
//! best.stream()?.submit(&list)?;
//! crossrhi::copy(&there, &here)?;
//!
//! // No barrier and no wait: each buffer orders its own uses.
//! assert_eq!(here.to_vec::<u32>()?, [1, 2, 9, 9]);
//! # Ok::<(), crossrhi::Error>(())
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! | --- | --- |
//! | find and open devices | [`adapters`], [`discover`], [`open`] |
//! | hold data | [`Device::allocate`], [`Buffer`], [`Memory`], [`Pinned`] |
//! | move it to and from the host | [`Buffer::upload`], [`Buffer::readback`], [`UploadBatch`], [`ReadbackBatch`], [`Ticket`] |
//! | work on it | [`CommandList`], [`Kernel`], [`Stream`] |
//! | write one kernel for every device | [`compile`], [`CompileDesc`] |
//! | ship kernels with no compiler | [`bundle()`], [`load`], [`include_bundle!`] |
//! | move it between devices | [`copy`], [`CopyBatch`], [`plan`], [`Route`] |
//! | share it with no copy | [`Buffer::share`], [`Buffer::export`], [`Device::import`] |
//! | keep one array on several of them | [`Mirror`] |
//! | hold texels | [`Device::new_image`], [`Image`], [`Format`], [`copy_image`] |
//! | draw | [`RenderPipeline`], [`ResourceSet`], [`RenderPass`] |
//! | show frames | [`Device::new_surface`], [`Surface`], [`Frame`] |
//! | wait, poll or cancel | [`Fence`], [`Event`], [`Schedule`], [`Stream::drain`], [`interruptible`] |
//! | see where the time goes | [`Fence::timings`], [`Trace`] |
//!
//! # Conventions
//!
//! - Arguments go source first. A *size* or an offset is in bytes, and an *extent* in texels.
//! - `x` is the short form of a call and `x_with` the general one. `XDesc` describes an `X`.
//! - Typed data is [`bytemuck::Pod`]. To derive that for a struct, depend on `bytemuck` with its feature `derive`.
//! - An `Err` from a call means that it was refused and has changed nothing: see [`ErrorKind`]. How submitted work
//!   went, its [`Fence`] tells, and so does reading what it wrote. A fence that is not needed can be dropped.
//!
//! # Promises
//!
//! 1. **Safe code cannot corrupt memory or read stale data.** Work on a buffer takes effect in the order
//!    of the calls that submitted it. Disjoint slices do not wait for each other, up to
//!    [`Limits::max_busy_ranges`].
//! 2. **The same bytes everywhere,** at any offset and length, zero included. New memory reads as zeros.
//! 3. **Bad input is an error,** which names the object, the value and the limit, and changes nothing.
//! 4. **Anything can be dropped at any time, on any thread.** Submitted work keeps what it uses alive.
//! 5. **A fence ends when its work ends, fails or is cancelled.** Failure is never lost: it stays with
//!    the fence, and poisons the bytes that the work should have written.
//! 6. **Memory is bounded,** as [`DeviceDesc`] sets out.
//! 7. **The API can grow without breaking.**
//!
//! # Cargo features
//!
//! `cpu`, `cuda`, `hsa` and `vulkan` each add a backend, and all are on by default. Drivers are loaded at
//! run time. `wgsl`, also on by default, adds [`compile`] and [`compile_shader`].
//!
//! cudarc takes one CUDA version for a whole build, and `cuda` chooses 12.0. An application that chooses
//! another for its own use of cudarc turns on `cuda-any-version` instead.

#[cfg(feature = "wgsl")]
mod bundle;
mod discovery;

#[cfg(feature = "wgsl")]
pub use bundle::{EmbeddedBundle, bundle, write_bundle};
pub use discovery::{adapters, discover, open, open_with, registry};
pub use rhi_core::{
    Access, Adapter, AdapterInfo, AdapterKind, AddressMode, Advice, Aspect, Attachment, Blend, BlendFactor,
    BlendOp, BorderColor, BorrowedWindow, Buffer, BufferDesc, BufferSet, BufferSlice, ClearValue, ColorSpace,
    ColorState, CommandList, CompareOp, Completion, Constants, CopyLayout, Counters, CullMode, DepthBias,
    DepthState, Device, DeviceDesc, Discovery, Dispatch, DrawList, DrawListDesc, Error, ErrorKind, Event,
    ExternalMemory, Features, Fence, FenceHandle, Filter, Format, FormatSupport, Frame, HandleKind,
    HandleKinds, HeapUsage, HostBuffer, HostPointer, Image, ImageDesc, ImageInfo, ImageKind, ImageSlice,
    ImageTable, ImageTableDesc, IndexFormat, Kernel, Limits, Mapped, MappedMut, MappedWrite, Memory,
    MemoryGroup, MemoryHandle, MemoryReport, MemoryUsage, MipLayout, Missing, Pattern, Pinned, PolygonMode,
    PresentMode, Priority, ReadbackBatch, ReadbackData, Refused, Registered, Registry, Released, RenderPass,
    RenderPassDesc, RenderPipeline, RenderPipelineDesc, ResourceSet, ResourceSetDesc, Result, Sampler,
    SamplerDesc, Scalar, Schedule, Shader, Side, StencilOp, StencilState, Stream, StreamDesc, SubmitDesc,
    Surface, SurfaceDesc, Ticket, Timing, Topology, Trace, UploadBatch, VertexAttribute, VertexLayout,
    Winding, bytemuck, interruptible, raw_window_handle,
};
#[cfg(feature = "cpu")]
#[doc(inline)]
pub use rhi_cpu as cpu;
#[cfg(feature = "cuda-any-version")]
#[doc(inline)]
pub use rhi_cuda as cuda;
#[cfg(feature = "hsa")]
#[doc(inline)]
pub use rhi_hsa as hsa;
pub use rhi_interop::{
    Candidate, Capabilities, CopyBatch, CopyDesc, HostRef, Loan, Mirror, MirrorDesc, Place, Plan, Route,
    calibrate, copy, copy_image, copy_via, copy_with, plan,
};
#[cfg(feature = "vulkan")]
#[doc(inline)]
pub use rhi_vulkan as vulkan;
#[cfg(feature = "wgsl")]
pub use rhi_wgsl::{
    Bundle, CompileDesc, Compiled, KernelCache, compile, compile_shader, compile_shader_with, compile_with,
    load,
};

/// What a kernel or shader says about itself: see [`Kernel::layout`] and [`Shader::layout`].
pub mod reflect {
    pub use rhi_core::{
        BindingLayout, BindingLocation, ConstantLayout, KernelLayout, ResourceKind, ResourceLayout,
        ScalarType, ScalarTypes, ShaderLayout, ShaderStage, Varying, ViewKind, ViewLayout,
    };
    #[cfg(feature = "wgsl")]
    pub use rhi_wgsl::EntryLayout;
}

/// Checks a WGSL kernel and builds it for a target that need not be on this machine.
///
/// | `target` | Gives | Needs |
/// | --- | --- | --- |
/// | `spirv` | a SPIR-V module, of a vertex or fragment shader too | nothing |
/// | `c`, `cuda-c`, `amdgcn-c` | the C for the CPU, for NVRTC or for clang | nothing |
/// | `ptx`, or an architecture such as `sm_90` | PTX, or a cubin | NVRTC |
/// | an architecture such as `gfx90a` | a code object | clang |
#[cfg(feature = "wgsl")]
pub fn compile_for(target: &str, desc: &CompileDesc<'_>) -> Result<Compiled> {
    rhi_wgsl::compile_for(&registry(), target, desc)
}
