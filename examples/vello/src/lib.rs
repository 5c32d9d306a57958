//! A small renderer that runs the shaders of [Vello](https://github.com/linebender/vello), a 2D renderer for GPUs, on any device.

#[macro_use]
mod stages;
mod frame;
mod kernels;
pub mod scene;

pub use frame::Frame;
pub use kernels::Kernels;
