//! CrossRHI's CPU backend: the host's own cores as a device.
//!
//! Worker threads run the streams, so submitting never waits for the work. Buffers are host memory
//! that GPUs can import. Large copies and fills use several threads, and kernels are safe
//! Rust closures (see [`kernel`]), or C that the system's compiler builds for `rhi-wgsl`.
//!
//! A GPU imports whole pages. A buffer that is smaller than a page has one to itself while the device has
//! fewer than 4,096 such buffers, and later ones share pages. Copies of those work as ever, but a GPU cannot
//! use them in place. Give a buffer a page's [alignment](rhi_core::BufferDesc::alignment) to rule that out.
//!
//! Two selector options serve tests. `+staged` keeps [`Memory::Device`](rhi_core::Memory) out of the
//! host's reach, as on a discrete card. `+jitter` delays work at random, to shake out missing waits.
//! `+simd128` and `+simd256` keep WGSL kernels to vectors of that many bits. `+threads4` runs each kernel on four
//! threads, in place of one for each core that the process may use.

mod adapter;
mod binding;
mod compiler;
mod device;
mod execute;
mod kernel;
mod library;
mod memory;
mod pools;
mod stream;
mod target;
mod workers;

pub use adapter::Cpu;
pub use binding::{Atomic, Atomics, Binding, Bindings, Chunks, Read, atomics, chunks, read};
pub use kernel::{Group, kernel};
