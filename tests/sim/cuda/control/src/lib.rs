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
const INTERFACE: u32 = 2;

/// The simulated driver of this process.
#[derive(Debug)]
pub struct Simulator {
    control: Control,
    raise: extern "C" fn(i32, u32) -> bool,
    hold_frees: extern "C" fn(bool),
    stalled: extern "C" fn() -> usize,
}

/// Keeps every free inside the driver until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct HeldFrees<'a>(&'a Simulator);

impl Simulator {
    /// Returns the simulator, or `None` if `libcuda.so` is missing or is some other driver.
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Simulator> = OnceLock::new();
        FOUND.get().or_else(|| Self::load().map(|simulator| FOUND.get_or_init(|| simulator)))
    }

    fn load() -> Option<Self> {
        let control = Control::load("libcuda.so", "simCuda", INTERFACE)?;
        let library = control.library();
        // SAFETY: the types are those of the interface version, and `control` keeps the library loaded.
        unsafe {
            Some(Self {
                raise: *library.get("simCudaRaise").ok()?,
                hold_frees: *library.get("simCudaHoldFrees").ok()?,
                stalled: *library.get("simCudaStalled").ok()?,
                control,
            })
        }
    }

    /// Blocks each call that frees, unmaps or unregisters memory or unloads a module, as a busy card does.
    pub fn hold_frees(&self) -> HeldFrees<'_> {
        (self.hold_frees)(true);
        HeldFrees(self)
    }

    /// How many calls are waiting for a whole card, or for [`hold_frees`](Self::hold_frees) to end.
    pub fn stalled_calls(&self) -> usize {
        (self.stalled)()
    }

    /// Ends the primary context of card `device` with the sticky error `code`, as a kernel's fault does. Its
    /// pending work never runs. Returns false, and does nothing, if that context is not retained.
    #[must_use]
    pub fn raise_sticky(&self, device: i32, code: u32) -> bool {
        (self.raise)(device, code)
    }
}

impl Drop for HeldFrees<'_> {
    fn drop(&mut self) {
        (self.0.hold_frees)(false);
    }
}

impl Deref for Simulator {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}
