//! The host's own memory and threads.

mod bytes;
mod copier;
mod pages;
pub(crate) mod thread;

pub(crate) use bytes::copy_bytes;
pub use copier::Copier;
pub use pages::HostBuffer;
