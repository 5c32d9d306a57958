//! The host's own memory and threads.

pub(super) mod bytes;
pub(super) mod copier;
pub(super) mod headroom;
pub(super) mod interrupt;
pub(super) mod pages;
pub(super) mod process;
pub(super) mod thread;
pub(super) mod thread_pool;
