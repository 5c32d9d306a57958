//! Runs the `rhi` program as a user does. No test needs a Vulkan driver.

#![cfg(feature = "cpu")]

mod bench;
mod compile;
#[cfg(target_os = "linux")]
mod linux;
mod relay;
mod reports;
mod sandbox;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
