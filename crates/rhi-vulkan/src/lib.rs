//! CrossRHI's Vulkan backend, for Vulkan 1.2 and later.
//!
//! Applications reach it through `crossrhi::open("vulkan")`, and come here to [load](load_spirv) a
//! SPIR-V kernel or [shader](load_spirv_shader), or to [keep](save_pipeline_cache) compiled pipelines between runs.
//! An engine that has a Vulkan device already asks for the [`requirements`], has its device [adopted](adopt) and
//! its [buffers](wrap) and [images](wrap_image) wrapped, and hands them over by [`acquire`] and [`release`].
//!
//! | Option | Effect |
//! | --- | --- |
//! | `+staged` | The host never maps `Memory::Device`, as on a discrete card |
//! | `+noncoherent` | Mapped memory is flushed and invalidated, whether or not it needs to be |
//! | `+validate` | The Khronos layer checks every call, and reports to the `tracing` target `rhi_vulkan::validation` |
//!
//! # Design
//!
//! - **Core has checked everything.** Commands arrive in bounds and with their barriers, and core keeps
//!   their buffers alive. It also caches freed buffers and clears new ones, so this crate does neither.
//! - **Each native object has one owner,** which holds a share of the `VkDevice`. Things can therefore
//!   be dropped in any order.
//! - **A stream is a timeline semaphore.** Streams share the hardware's queues. That cannot deadlock,
//!   because core submits a wait only after its signal.
//! - **A steady submission allocates nothing.** Command pools, descriptor pools and query pools are reused.
//! - **Choices are plain functions.** Memory types, queue families, fills, tiles and reflection are worked out
//!   with no driver, and tested against layouts that the machine at hand does not have.

mod adapter;
mod code;
mod compiler;
mod device;
mod embed;
mod encode;
mod error;
mod features;
mod fill;
mod graphics;
mod instance;
mod kernel;
mod memory;
mod patch;
mod pipeline_cache;
mod present;
mod queue;
mod quirks;
mod raw;
mod reflect;
mod shader;
mod sharing;
mod specialize;
mod stream;
mod validation;

use std::sync::Arc;

use rhi_core::Result;
use rhi_core::backend::{Backend, NativeAdapter};

pub use embed::{
    AdoptDesc, BufferHandles, DeviceHandles, Handed, ImageHandles, InstanceHandles, Requirements,
    TimelinePoint, WrapDesc, WrapImageDesc, acquire, adopt, buffer_handles, device_handles, image_handles,
    record, record_fallible, release, requirements, with_queue, wrap, wrap_image,
};
pub use kernel::load_spirv;
pub use pipeline_cache::{load_pipeline_cache, save_pipeline_cache};
pub use shader::load_spirv_shader;
pub use specialize::specialize;

/// The backend, for a [`Registry`](rhi_core::Registry). It loads the driver when first asked for adapters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vulkan;

const NAME: &str = "vulkan";

impl Backend for Vulkan {
    fn name(&self) -> &'static str {
        NAME
    }

    fn usual_targets(&self) -> Vec<String> {
        vec![compiler::TARGET.into()]
    }

    fn adapters(&self) -> Result<Vec<Result<Arc<dyn NativeAdapter>>>> {
        let found = adapter::Adapter::enumerate(&instance::Instance::plain()?)?;
        Ok(found.into_iter().map(|adapter| Ok(Arc::new(adapter?) as _)).collect())
    }
}
