//! Copies between any two of CrossRHI's devices.
//!
//! Devices describe what memory they can reach and what that costs. From the two descriptions and the
//! two buffers come the ways that are open; each gets an estimate, and the cheapest is taken. This
//! crate names no backend, so one written elsewhere joins in by itself.
//!
//! A copy takes its place in the order of both buffers at the call, and returns without waiting.

mod batch;
mod calibration;
mod capabilities;
mod copy;
mod cost;
mod import;
mod mirror;
mod plan;
mod route;
mod way;

pub use batch::CopyBatch;
pub use calibration::calibrate;
pub use capabilities::Capabilities;
pub use copy::{CopyDesc, copy, copy_image, copy_via, copy_with};
pub use mirror::{HostRef, Loan, Mirror, MirrorDesc, Place};
pub use plan::{Candidate, Plan, plan};
pub use route::Route;
