//! Memory and fences that leave CrossRHI's care, or come from outside it.

mod fence;
mod handle;
mod memory;
mod release;
#[cfg(unix)]
mod unix;

pub use fence::{FenceHandle, Released};
pub use handle::{HandleKind, HandleKinds, HostPointer, MemoryHandle};
pub use memory::ExternalMemory;
pub use memory::wrap;
pub use release::Release;
