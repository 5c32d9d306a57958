//! The card is shown to catch each misuse, and to be as hostile as it says. `cargo xtask test` runs these.

#![cfg(target_os = "linux")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "these tests break Vulkan's rules on purpose")]

mod drivers;
mod faults;
mod memory;
mod queues;
mod rig;
