//! CrossRHI's HSA backend, for ROCm 5.2 to 7, whose runtime ROCr is loaded at run time.
//!
//! Buffers, copies, streams and timing go through the common API. What only HSA has is here: kernels and
//! variables from a [`Module`], [`agent_info`] and [`masked_stream`]. An application that uses ROCr itself has
//! [`adopt`], [`wrap`], [`acquire`], [`release`], [`record`] and [`device_handles`].
//!
//! This backend has been tested on the real ROCr with an emulated GPU, not on hardware.

mod adapter;
mod agent;
mod code;
mod compiler;
mod context;
mod copy;
mod device;
#[cfg(unix)]
mod dma_buf;
mod embed;
mod extension;
mod fault;
mod kernel;
mod memory;
mod module;
mod packet;
mod pointer;
mod pool;
mod queue;
mod ring;
mod runtime;
mod sharing;
mod signal;
mod signature;
#[cfg(target_os = "linux")]
mod start;
mod stream;
#[allow(
    warnings,
    missing_docs,
    missing_debug_implementations,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod sys;
mod timing;
mod transfer;

pub use adapter::Hsa;
pub use embed::{
    AdoptDesc, DeviceHandles, Recording, ReleaseSignal, acquire, adopt, device_handles, record,
    record_fallible, release, stream_handle, wrap,
};
pub use extension::{AgentInfo, PoolInfo, PoolOwner, agent_info, masked_stream};
pub use module::Module;
pub use pool::PoolKind;
pub use rhi_core::backend::{KernelDesc, WrapDesc};
