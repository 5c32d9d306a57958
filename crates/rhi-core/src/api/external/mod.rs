//! Memory and fences that leave CrossRHI's care, or come from outside it.

pub(super) mod fence;
mod image;
pub(super) mod memory;
#[cfg(unix)]
mod unix;
