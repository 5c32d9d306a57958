//! CrossRHI's CPU backend: the host's own cores as a device.
//!
//! Each stream is a thread, so submitting never waits for the work. Buffers are page-aligned host
//! memory, which GPUs can import. Large copies and fills use several threads, and kernels are safe
//! Rust closures (see [`kernel`]), or C that the system's compiler builds for `rhi-wgsl`.
//!
//! Two selector options serve tests. `+staged` keeps [`Memory::Device`](rhi_core::Memory) out of the
//! host's reach, as on a discrete card. `+jitter` delays work at random, to shake out missing waits.

mod adapter;
mod binding;
mod compiler;
mod device;
mod execute;
mod kernel;
mod memory;
mod stream;

pub use adapter::Cpu;
pub use binding::{Atomic, Atomics, Binding, Bindings, Chunks, Read, atomics, chunks, read};
pub use kernel::{Group, kernel};
