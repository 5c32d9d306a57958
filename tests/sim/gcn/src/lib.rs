//! An interpreter of gfx90a machine code, in which the emulated AMD GPU runs what clang compiles, and
//! ROCr's own copy and fill kernels.
//!
//! It knows the instructions that clang emits for ordinary C. A wave that reaches any other stops the
//! dispatch, with the address and the encoding. Among those are matrix instructions, images, DPP and the
//! other lane shuffles, typed and structured buffers, hardware registers and clocks, and float arithmetic
//! in a kernel that flushes denormals or does not round to nearest.
//!
//! [`Dispatch::run`] is stricter than a GPU, so that mistakes show:
//!
//! - Workgroups run one at a time, and their waves take turns, both in an order that the seed picks.
//! - Registers, group memory and private memory start as [`POISON`], and accesses are bounds-checked.
//! - A workgroup that outlasts [`Dispatch::step_limit`] is taken to hang, which is a fault.
//!
//! There are no caches and every access ends at once, so a missing `s_waitcnt` or cache flush goes unseen.
//! Approximate instructions, such as `v_rcp_f32`, are as exact as the host makes them: their last bits can
//! differ from a GPU's. So can the bits of a NaN, and signalling NaNs count as quiet ones.

mod decode;
mod descriptor;
mod dispatch;
mod fault;
mod memory;
mod wave;
mod workgroup;

pub use dispatch::Dispatch;
pub use fault::{Fault, FaultKind};
pub use memory::{Atomic, Memory, POISON, PRIVATE_APERTURE, SHARED_APERTURE};
