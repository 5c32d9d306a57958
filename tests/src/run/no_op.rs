//! The kernel under a real Vulkan driver that has no GPU. It takes submissions, and executes nothing.

use std::ffi::c_void;
use std::sync::LazyLock;

use sim_model::control::{Counts, Visit, gather};

type List = unsafe extern "C" fn(Visit, *mut c_void);

/// The functions of `sim-drm`.
pub(crate) struct NoOpKernel {
    calls: List,
    live: List,
    hold: extern "C" fn(bool),
}

/// No submitted work ends while this lives.
pub(crate) struct Hold(&'static NoOpKernel);

impl NoOpKernel {
    /// `None` unless the program has been linked with that library.
    pub(crate) fn find() -> Option<&'static Self> {
        static FOUND: LazyLock<Option<NoOpKernel>> = LazyLock::new(NoOpKernel::load);
        FOUND.as_ref()
    }

    fn load() -> Option<Self> {
        cfg_select! {
            // SAFETY: those are the functions' types, and the program's own libraries stay loaded.
            unix => unsafe {
                let program = libloading::os::unix::Library::this();
                let (calls, live) = (*program.get("simDrmCalls").ok()?, *program.get("simDrmLive").ok()?);
                Some(Self { calls, live, hold: *program.get("simDrmHold").ok()? })
            }
            _ => None,
        }
    }

    /// What the driver has asked for so far: `submissions`, `allocations`, `allocated bytes` and `host imports`. On amdgpu
    /// there are `unmappable bytes` too, and with `SIM_DRM_PACKETS=1` the flushes and waits in the command buffers.
    pub(crate) fn calls(&self) -> Counts {
        list(self.calls)
    }

    /// The `buffers`, `host imports` and `sync objects` that exist.
    pub(crate) fn live(&self) -> Counts {
        list(self.live)
    }

    pub(crate) fn hold(&'static self) -> Hold {
        (self.hold)(true);
        Hold(self)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        (self.0.hold)(false);
    }
}

fn list(function: List) -> Counts {
    // SAFETY: `gather` passes a visitor with its own argument.
    gather(|visit, argument| unsafe { function(visit, argument) }).into_iter().collect()
}
