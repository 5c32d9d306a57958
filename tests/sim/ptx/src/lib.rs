//! A small PTX interpreter, in which the simulated CUDA driver runs what NVRTC compiles.
//!
//! [`Module::parse`] decodes every instruction up front and refuses, by line, what it does not know:
//! function calls (so `printf` and `assert`), textures,
//! carry arithmetic, directed rounding of `f64` arithmetic and the instructions added after `sm_75`.
//! It is not a validator: `ptxas` refuses some PTX that runs here.
//!
//! [`Kernel::run`] is stricter than a card, so that mistakes show:
//!
//! - Blocks run one at a time, and threads take turns, both in an order that the seed picks.
//! - Registers, local memory and shared memory start as [`POISON`], and accesses are bounds-checked.
//! - All threads of a block must reach the same barrier. One that exits instead is a fault.
//! - A block that jumps backwards 2^28 times is taken to hang, which is a fault too.
//!
//! Approximate instructions, such as `ex2.approx`, are as exact as the host makes them, and a multiply
//! is never fused with an add. The last bits of such results can differ from a card's.

mod decode;
mod error;
mod image;
mod kernel;
mod parse;
mod program;
mod run;
mod types;

pub use error::{Error, Fault};
pub use image::{image_len, ptx_in_image};
pub use kernel::{Kernel, Launch, Memory, Module, ModuleVariable, POISON, Param};
