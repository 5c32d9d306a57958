//! Inspects the simulated CUDA driver and makes it fail.
//!
//! This crate does not link the simulator. It opens whichever `libcuda.so` the process would use, so a test
//! can tell which driver it got.
//!
//! ```
//! use sim_cuda_control::{Scope, Simulator};
//!
//! if let Some(simulator) = Simulator::find() {
//!     let before = simulator.calls(Scope::Thread);
//!     // Run the code under test here.
//!     assert_eq!(simulator.calls(Scope::Thread).since(&before).get("cuCtxSynchronize"), 0);
//!     assert_eq!(simulator.take_misuse(), []);
//! }
//! ```
//!
//! The driver's state belongs to the process: tests that share one must take turns.
//!
//! The kinds of [`Misuse`] are `context`, `handle`, `argument`, `range`, `alignment`, `overlap`,
//! `use-after-free`, `in-use`, `race`, `source-changed`, `peer`, `managed`, `capture`, `leak` and `unsupported`.
//!
//! [`Control::live`] counts, on all cards: `context references`, `device allocations`, `managed allocations`,
//! `pinned allocations`, `registrations`, `external memories`, `dedicated external memories`,
//! `external semaphores`, `allocation handles`, `reservations`, `streams`, `events`, `modules`, `graphs` and
//! `executable graphs`. Mappings count as device allocations, and a created context as one reference.

use std::ops::Deref;
use std::sync::OnceLock;

pub use sim_model::control::{Control, Counts, Misuse, Scope};

/// The version of the control functions that this crate speaks.
const INTERFACE: u32 = 1;

/// The simulated driver of this process.
#[derive(Debug)]
pub struct Simulator {
    control: Control,
    raise: extern "C" fn(i32, u32) -> bool,
}

impl Simulator {
    /// Returns the simulator, or `None` if `libcuda.so` is missing or is some other driver.
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Simulator> = OnceLock::new();
        FOUND.get().or_else(|| Self::load().map(|simulator| FOUND.get_or_init(|| simulator)))
    }

    fn load() -> Option<Self> {
        let control = Control::load("libcuda.so", "simCuda", INTERFACE)?;
        // SAFETY: the type is that of the interface version, and `control` keeps the library loaded.
        let raise = *unsafe { control.library().get("simCudaRaise") }.ok()?;
        Some(Self { control, raise })
    }

    /// Ends the primary context of card `device` with the sticky error `code`, as a kernel's fault does. Its
    /// pending work never runs. Returns false, and does nothing, if that context is not retained.
    #[must_use]
    pub fn raise_sticky(&self, device: i32, code: u32) -> bool {
        (self.raise)(device, code)
    }
}

impl Deref for Simulator {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}
