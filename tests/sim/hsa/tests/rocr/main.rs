//! The emulator under the real ROCr: what is right works, and each planted mistake is caught.
//!
//! `cargo xtask test` runs these on each ROCr. By hand:
//!
//! ```text
//! cargo xtask emulate -- cargo test -p sim-hsa --test rocr -- --ignored
//! ```

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
mod rig;

mod atomics;
mod copies;
mod machine;
mod memory;
mod ordering;
mod packets;
mod queue;
mod sharing;
