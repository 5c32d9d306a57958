//! The parts of a simulated GPU that know nothing of a vendor's API.

pub mod clock;
pub mod control;
mod counts;
#[cfg(target_os = "linux")]
pub mod exported;
pub mod inject;
#[cfg(target_os = "linux")]
pub mod pages;
pub mod poison;
pub mod race;
pub mod setting;
pub mod space;
#[cfg(target_os = "linux")]
pub mod timeline;
