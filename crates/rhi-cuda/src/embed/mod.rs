//! Working inside an application that uses CUDA itself. Its handles cross as integers.

mod adopt;
mod commands;
mod handles;
mod wrap;

pub use adopt::{AdoptDesc, AdoptStreamDesc, adopt, adopt_stream};
pub(crate) use commands::{ExternalSync, Native};
pub use commands::{ReleaseSignal, acquire, record, record_fallible, release, synchronize};
pub use handles::{DeviceHandles, device_handles, stream_handle};
pub use wrap::wrap;
