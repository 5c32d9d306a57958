//! Memory and fences that leave CrossRHI's care, or come from outside it.

mod custody;
mod fence;
mod handle;
mod image;
mod memory;
mod release;
#[cfg(unix)]
mod unix;

pub(crate) use custody::{Absence, Custody};
pub use fence::{FenceHandle, Released};
pub use handle::{HandleKind, HandleKinds, HostPointer, MemoryHandle};
pub use memory::ExternalMemory;
pub use memory::wrap;
pub use release::Release;
