//! CrossRHI's CUDA backend, for drivers 12.0 to 13.x, which are loaded at run time.
//!
//! A device works in its card's primary context, as the CUDA runtime does, and every call leaves the
//! calling thread's current context as it was. Buffers, copies, streams and timing go through the common
//! API. What only CUDA has is here: kernels and variables from a [`Module`], [`allocation_at`], [`attach`] and [`prefetch`].
//!
//! To work inside an application that uses CUDA itself, [`adopt`] its context and [its stream](adopt_stream),
//! [`wrap`] its memory, take turns with it by [`acquire`] and [`release`], and [`record`] its calls in a list.
//!
//! This backend has been tested on a simulated driver only.

mod adapter;
mod bounce;
mod capture;
mod compiler;
mod context;
mod device;
mod driver;
mod embed;
mod event;
mod extension;
mod external;
mod graph;
mod kernel;
mod lower;
mod memory;
mod module;
mod nvrtc;
mod registration;
mod sharing;
mod stream;
mod symbols;
mod target;
mod transfer;

pub use adapter::Cuda;
pub use embed::{
    AdoptDesc, AdoptStreamDesc, DeviceHandles, ReleaseSignal, acquire, adopt, adopt_stream, device_handles,
    record, record_fallible, release, stream_handle, synchronize, wrap,
};
pub use extension::{allocation_at, attach, attach_to_host, prefetch};
pub use module::Module;
pub use nvrtc::compile_c;
pub use rhi_core::backend::{KernelDesc, WrapDesc};
