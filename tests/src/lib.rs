//! CrossRHI's conformance suite: one set of cases for every backend.
//!
//! A case runs on each device, or on each ordered pair of devices and each route, and ends in one of
//! five ways:
//!
//! | Outcome | When |
//! | --- | --- |
//! | passed | the behaviour holds |
//! | nothing executed | the case ran to its end on a no-op driver, whose results are not compared |
//! | failed | a wrong byte, an unexpected error, a panic, a crash, a hang or a validation message |
//! | unsupported | the device declares that it lacks a feature, or the route is closed |
//! | not run | the backend is absent from this machine |
//!
//! A validation message is a `tracing` event whose target ends in `::validation`. With `RHI_VALIDATE=1`
//! in the environment, every adapter that has the option `+validate` is opened with it.
//!
//! # Testing a backend
//!
//! Make a test target with `harness = false`, and give the suite a registry with your backend in it.
//! Keep the CPU beside it, so that copies to and from another backend are tested too.
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use crossrhi::{Device, Kernel, Result};
//! use rhi_conformance::{Suite, TestKernel};
//! # use crossrhi::cpu::Cpu as MyBackend;
//!
//! /// Builds the test kernels that the backend has. The cases that need another are unsupported.
//! fn load(device: &Device, kernel: TestKernel) -> Option<Result<Kernel>> {
//!     None
//! }
//!
//! fn main() -> ExitCode {
//!     Suite::new(crossrhi::registry().with(MyBackend))
//!         .selectors(["mine", "cpu"])
//!         .kernels("mine", load)
//!         .run_tests()
//! }
//! ```

mod allocations;
mod caller;
mod case;
mod cases;
mod census;
pub mod check;
#[cfg(unix)]
mod exits;
mod faulty;
mod kernels;
#[cfg(any(test, doctest))]
mod manual;
mod run;
mod suite;
mod target;

pub use allocations::CountingAllocator;
pub use case::{Case, Stop, Verdict, require};
pub use kernels::{GROUP_SIZE, KernelLoader, TestKernel, groups_for};
pub use suite::Suite;
pub use target::{Pair, Target};

#[cfg(doctest)]
#[doc = include_str!("must_not_compile.md")]
struct MustNotCompile;
