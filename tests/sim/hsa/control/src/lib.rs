//! Inspects the emulated HSA GPUs and makes them fail.
//!
//! This crate does not link the emulator. It opens whichever `libhsakmt.so.1` the process would use, so a test
//! can tell which driver it got.
//!
//! ```
//! use sim_hsa_control::Emulator;
//!
//! if let Some(emulator) = Emulator::find() {
//!     let before = emulator.activity(0);
//!     // Run the code under test here.
//!     assert!(emulator.activity(0).since(&before).get("doorbells") <= 1);
//!     assert_eq!(emulator.take_misuse(), []);
//! }
//! ```
//!
//! The emulator's state belongs to the process: tests that share one must take turns. GPUs count from 0, in
//! ROCr's order. Calls are those of ROCr to the library below it, such as `hsaKmtAllocMemory`. With
//! `HSA_TOOLS_LIB=libhsakmt.so.1` on ROCr 6.1, the program's calls to ROCr count too, such as `hsa_queue_create`.
//!
//! | Kind of [`Misuse`] | Meaning | Effect |
//! | --- | --- | --- |
//! | `access` | A GPU used an address that is not mapped for it | A memory fault |
//! | `packet` | A packet is malformed, or was changed after its doorbell | A queue error |
//! | `kernel` | A kernel left its segments, ran away, or has an unknown instruction | A queue error |
//! | `doorbell` | The index rung was not reserved, or the queue had no room for it | |
//! | `kernarg` | The host changed the arguments of a pending dispatch | |
//! | `signal` | A signal was raised again before a packet that waits for it had started | |
//! | `race` | Nothing orders two uses of the same bytes, of which one writes | |
//! | `fence` | They are ordered, but a release or an acquire of enough scope is missing | |
//! | `atomic` | An atomic went to fine-grained memory over a link that lacks the operation | It does nothing, and returns 0 |
//! | `dependencies` | An engine's copy waits for over 5 signals, which overruns an array in ROCr 6.4 and later | |
//! | `overlap` | A copy's source and destination share bytes | |
//! | `argument` | A call that the driver refuses, such as unlocking what is not locked | The call fails |
//!
//! [`Control::live`] counts `runtime references`, `device allocations`, `host allocations`,
//! `kernarg allocations`, `locks`, `imports`, `queues`, `runtime queues` and `events`. ROCr's own objects are
//! among them until it shuts down: it keeps freed device memory in blocks of 2 MiB, and its own tables in
//! kernarg memory.

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::OnceLock;

pub use sim_model::control::{Control, Counts, Misuse, Scope};
use sim_model::control::{Visit, gather};

/// The version of the control functions that this crate speaks.
const INTERFACE: u32 = 1;

/// The status with which the driver refuses for lack of memory, for [`Control::fail`].
pub const NO_MEMORY: u32 = 6;

/// In place of a call's name, for [`Control::fail`]: a packet or a copy that is about to end. Failing it, with
/// any code, does to its GPU what [`Emulator::raise_queue_error`] does.
pub const JOB: &str = "job";

/// The environment in which the program's calls to ROCr 6.1 can be failed, and not only ROCr's to the driver.
pub const INTERPOSED: &[(&str, &str)] = &[("HSA_TOOLS_LIB", "libhsakmt.so.1")];

/// A queue that the program has made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    /// The driver's priority, from -3 to 3. ROCr's low is -3, its normal 0 and its high 3.
    pub priority: i32,
    /// A bit for each compute unit that it may use. A GPU has 8.
    pub compute_units: u32,
    /// How many packets fit in it.
    pub size: u64,
}

/// The emulator of this process.
#[derive(Debug)]
pub struct Emulator {
    control: Control,
    activity: unsafe extern "C" fn(usize, Visit, *mut c_void),
    queues: unsafe extern "C" fn(usize, Visit, *mut c_void),
    hold: extern "C" fn(usize, bool),
    queue_error: extern "C" fn(usize) -> bool,
    memory_fault: extern "C" fn(usize) -> bool,
}

impl Emulator {
    /// Returns the emulator, or `None` if `libhsakmt.so.1` is missing or is AMD's.
    pub fn find() -> Option<&'static Self> {
        static FOUND: OnceLock<Emulator> = OnceLock::new();
        FOUND.get().or_else(|| Self::load().map(|emulator| FOUND.get_or_init(|| emulator)))
    }

    fn load() -> Option<Self> {
        let control = Control::load("libhsakmt.so.1", "simHsa", INTERFACE)?;
        let library = control.library();
        // SAFETY: the types are those of the interface version, and `control` keeps the library loaded.
        unsafe {
            Some(Self {
                activity: *library.get("simHsaActivity").ok()?,
                queues: *library.get("simHsaQueues").ok()?,
                hold: *library.get("simHsaHold").ok()?,
                queue_error: *library.get("simHsaQueueError").ok()?,
                memory_fault: *library.get("simHsaMemoryFault").ok()?,
                control,
            })
        }
    }

    /// Counts what a GPU has been given since the process began, whether or not it has run yet.
    ///
    /// | Where | Names |
    /// | --- | --- |
    /// | The program's queues | `doorbells`, `dispatches`, `barriers`, `scratch requests` |
    /// | ROCr's own queue, for its copy and fill kernels | The same, after `runtime ` |
    /// | The copy engines | `copy doorbells`, `linear copies`, `rect copies`, `fills` |
    ///
    /// ROCr may make several packets of one long copy.
    pub fn activity(&self, gpu: usize) -> Counts {
        // SAFETY: `gather` passes a visitor with its own argument.
        gather(|visit, list| unsafe { (self.activity)(gpu, visit, list) }).into_iter().collect()
    }

    /// The program's queues on a GPU, oldest first.
    pub fn queues(&self, gpu: usize) -> Vec<Queue> {
        // SAFETY: `gather` passes a visitor with its own argument.
        let fields = gather(|visit, list| unsafe { (self.queues)(gpu, visit, list) });
        let queue = |[(_, priority), (_, compute_units), (_, size)]: &[(String, u64); 3]| Queue {
            priority: *priority as i32,
            compute_units: *compute_units as u32,
            size: *size,
        };
        fields.as_chunks().0.iter().map(queue).collect()
    }

    /// Keeps a GPU from running anything until the guard is dropped. ROCr's blocking calls wait too, such as
    /// the one that freezes an executable.
    pub fn hold(&self, gpu: usize) -> Hold<'_> {
        (self.hold)(gpu, true);
        Hold { emulator: self, gpu }
    }

    /// Stops each of the program's queues on a GPU with an illegal instruction. Their pending packets never
    /// run. Returns false if there was no queue to stop.
    #[must_use]
    pub fn raise_queue_error(&self, gpu: usize) -> bool {
        (self.queue_error)(gpu)
    }

    /// Makes a GPU fault. It runs nothing more until ROCr has shut down, and ROCr aborts the process unless a
    /// system event handler takes the fault. Returns false if ROCr is not running on such a GPU.
    #[must_use]
    pub fn raise_memory_fault(&self, gpu: usize) -> bool {
        (self.memory_fault)(gpu)
    }
}

impl Deref for Emulator {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

/// Holds a GPU's work back while it lives.
#[derive(Debug)]
#[must_use = "the GPU goes on as soon as this is dropped"]
pub struct Hold<'a> {
    emulator: &'a Emulator,
    gpu: usize,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        (self.emulator.hold)(self.gpu, false);
    }
}
