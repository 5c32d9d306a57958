//! For the authors of backends: the contract, and helpers for keeping it. Applications need none of it.
//!
//! A backend implements [`Backend`], [`NativeAdapter`], [`NativeDevice`], [`NativeAllocation`] and
//! [`NativeQueue`]. Its queues run a [`Program`], in which every range has been checked, none is empty,
//! and a barrier stands at every hazard. Ordering between submissions, zeroing, staging, caching and
//! the lifetime of everything in flight are core's business.
//!
//! A backend with images of its own adds [`Graphics`]. A crate that makes kernels from source uses [`toolchain`]
//! and [`load_kernel`].

mod arena;
mod arguments;
mod embed;
mod graphics;
mod load;
mod pins;
mod reports;
mod signature;
mod tool;
mod transfer_kernels;
mod variables;
mod wrap;

use std::any::Any;
use std::sync::Arc;

pub use crate::api::wrap;
use crate::api::{Buffer, Device, Kernel, Stream};
use crate::base::Result;
pub use crate::base::{
    Copier, DriverCall, Region, Release, Thread, ThreadPool, cores, doubling_copies, driver_call,
    ensure_may_block,
};
use crate::contract::{Adapter, KernelCode, KernelLayout, ShaderLayout};
pub use crate::contract::{
    AllocationRequest, Backend, Blit, BoundSet, Command, Compiler, Costs, Descriptor, DispatchCommand, ENTRY,
    Edition, Extras, Graphics, HostImport, HostView, IndirectDraws, Language, NativeAdapter,
    NativeAllocation, NativeCommand, NativeDevice, NativeFrame, NativeKernel, NativePipeline, NativeQueue,
    NativeSampler, NativeSemaphore, NativeShader, NativeSurface, Options, Pass, PipelineRequest, Profile,
    Program, QueueRequest, RasterState, ReadReport, Report, SamplerState, SemaphoreHandle, Slot, Span, Step,
    Submission, Subresources, SurfaceConfig, SurfaceSupport, SurfaceWindow, TableContents, Target, TexelBox,
    Toolchain, downcast, pitched,
};
pub use arena::{Arena, Piece};
pub use arguments::ArgumentLayout;
pub use embed::{
    acquire, adopt_device, adopt_stream, call_application, call_fallible, expose_buffer, expose_image,
    holding_queue, image_bytes, record_native, release,
};
pub use graphics::{image_info, image_label, native_image, new_shader, subresources, texels, wrap_image};
pub use load::{
    IndirectVariant, compiler, load_kernel, load_kernel_with, load_shader, toolchain, usual_targets,
};
pub use pins::{PinRegistry, PinnedPages};
pub use reports::Reports;
pub use signature::{KernelDesc, Parameter, Signature};
pub use tool::Tool;
pub use transfer_kernels::{CopyTable, Gathered, TransferKernel, TransferLaunch, gather_small_copies};
pub use variables::Variables;
pub use wrap::{WrapDesc, wrap_address};

/// The backend's own object behind `device`, or an error if the device is another backend's.
pub fn native_device<T: NativeDevice>(device: &Device) -> Result<&T> {
    std::iter::successors(Some(device.native()), |native| native.wrapped())
        .find_map(|native| (native as &dyn Any).downcast_ref())
        .ok_or_else(|| error!(InvalidUsage, "{} belongs to another backend", device.selector()))
}

/// The backend's own object behind `adapter`, for a backend that wraps another.
pub fn native_adapter(adapter: &Adapter) -> Arc<dyn NativeAdapter> {
    adapter.native.clone()
}

/// The backend's own object behind `buffer`, or an error if the buffer is another backend's.
pub fn native_allocation<T: NativeAllocation>(buffer: &Buffer) -> Result<&T> {
    downcast(buffer.resource().native())
        .map_err(|_| error!(InvalidUsage, "{} belongs to another backend", buffer.name()))
}

/// The backend's own object behind `stream`, or an error if the stream is another backend's.
pub fn native_queue<T: NativeQueue>(stream: &Stream) -> Result<&T> {
    downcast(stream.timeline.queue.queue.native())
        .map_err(|_| error!(InvalidUsage, "the stream belongs to another backend"))
}

/// Passes on the result of a driver call that core did not ask for, and ends `device` if it is `DeviceLost`.
pub fn observe<T>(device: &Device, result: Result<T>) -> Result<T> {
    device.check_alive().and_then(|()| device.scheduler().status.observe(result))
}

/// As [`observe`], for a call that takes memory. If it finds none, `attempt` is called again after the caches
/// have been trimmed. It must change nothing if it fails, and the caller must hold no lock that freeing takes.
pub fn with_room<T>(device: &Device, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    device.check_alive().and_then(|()| device.with_room(attempt))
}

/// A backend's own state for `stream`, made at its first use and dropped with the stream. It must not hold the device.
/// What depends on a stream's order belongs here and not in its queue, which the streams of several threads may share.
pub fn stream_annex<T: Any + Default + Send + Sync>(stream: &Stream) -> Arc<T> {
    stream.timeline.annexes.get()
}

/// Checks `layout` against the limits of `device`, as [`new_kernel`] will, so that no driver builds a kernel that
/// exceeds them.
pub fn check_kernel(device: &Device, layout: &KernelLayout) -> Result<()> {
    layout.check(device)?;
    layout.with_extras(&Extras::default(), device.has_pitched_images()).check(device)
}

/// As [`check_kernel`], for [`new_shader`].
pub fn check_shader(device: &Device, layout: &ShaderLayout) -> Result<()> {
    layout.check(device)
}

/// Wraps a backend's code as a kernel of `device`.
///
/// # Safety
/// `native` is of that device, and touches only what `layout` declares, in the way that it declares.
pub unsafe fn new_kernel(
    device: &Device,
    label: &str,
    layout: KernelLayout,
    native: Box<dyn NativeKernel>,
) -> Result<Kernel> {
    device.check_alive()?;
    layout.check(device).map_err(|error| error.context(format_args!("kernel {label:?}")))?;
    Ok(Kernel::new(
        device,
        KernelCode::new(device, label, [layout.clone(), layout], Extras::default(), native),
        None,
    ))
}
