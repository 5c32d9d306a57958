//! The smallest complete backend: a pretend card whose memory the host cannot reach, and whose queues
//! are threads. It uses only the public API of `rhi-core`, and implements no optional method.
//!
//! ```
//! use crossrhi::{DeviceDesc, Memory};
//!
//! let tiny = crossrhi::registry().with(tiny_backend::Tiny).open("tiny", &DeviceDesc::new())?;
//! let (there, best) = (tiny.buffer_from(&[1u32, 2, 3], Memory::Device)?, crossrhi::open("auto")?);
//! let here = best.allocate(there.size(), Memory::Device)?;
//! crossrhi::copy(&there, &here)?;
//! assert_eq!(here.to_vec::<u32>()?, [1, 2, 3]);
//! # Ok::<(), crossrhi::Error>(())
//! ```

mod adapter;
mod device;
mod execute;
mod kernel;
mod memory;
mod stream;

pub use adapter::Tiny;
pub use kernel::{Launch, kernel};

/// Has the examples of the manual's page on backends compiled and run.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/backends.md")]
struct Manual;
