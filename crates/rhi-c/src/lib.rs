//! CrossRHI's C library: a thin layer over the `crossrhi` crate. `cargo xtask header` makes `include/crossrhi.h` of it.
//!
//! Only C calls these functions, and the header's preamble is their common safety contract. So a pointer to one
//! object arrives as an `Option` of a reference, a string as a [`Text`](argument::Text), and an enum as a `MaybeUninit`,
//! since C may pass any number. Each function runs inside [`call`](status::call), which stops panics.

#![expect(unreachable_pub, reason = "cbindgen exports only public items")]
#![allow(missing_debug_implementations, reason = "no Rust program sees these types")]

mod argument;
mod buffer;
mod copy;
mod cuda;
mod device;
mod embed;
mod fence;
mod format;
mod handle;
mod host;
mod hsa;
mod image;
mod kernel;
mod list;
mod log;
mod mirror;
mod resources;
mod status;
mod stream;
mod vulkan;
