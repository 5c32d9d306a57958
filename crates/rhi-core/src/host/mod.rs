//! The host's own memory and threads.

mod copier;
mod pages;
pub(crate) mod thread;

pub use copier::Copier;
pub use pages::HostBuffer;
