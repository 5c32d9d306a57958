//! Fences for other processes, and the signals that an engine's own work waits for.

#[cfg(unix)]
use std::os::fd::OwnedFd;

use crate::base::Result;
use crate::engine::Fence;

/// An owned reference to the end of some work, for one importer.
#[derive(Debug)]
#[non_exhaustive]
pub enum FenceHandle {
    /// The reading end of a pipe, which becomes readable when the work has ended. It works with every
    /// driver, and carries a failure too.
    #[cfg(unix)]
    Pipe(OwnedFd),
}

impl Fence {
    /// A handle that another process can [import](Self::import). It does not block.
    pub fn export(&self) -> Result<FenceHandle> {
        cfg_select! {
            unix => super::unix::export_fence(self).map(FenceHandle::Pipe),
            _ => Err(error!(Unsupported, "a fence can only be exported on Unix")),
        }
    }

    /// A fence that ends as the exported one does. It fails with [`Cancelled`](crate::ErrorKind) if that
    /// one fails, or its process ends first. Until then it takes a thread, and holds work back as an
    /// [`Event`](crate::Event) does.
    pub fn import(handle: FenceHandle) -> Result<Fence> {
        match handle {
            #[cfg(unix)]
            FenceHandle::Pipe(fd) => super::unix::import_fence(fd),
        }
    }
}

/// Buffers and images that have been given back to an engine: what its own work must wait for before it uses them.
#[derive(Debug)]
#[must_use = "the engine's work must wait for the signal"]
pub struct Released<S> {
    signal: S,
    submitted: Fence,
    fence: Fence,
}

impl<S> Released<S> {
    pub(crate) fn new(signal: S, fence: Fence) -> Self {
        Self { signal, submitted: fence.when_issued(), fence }
    }

    /// Has the fence tell of the failure of `earlier` too.
    pub(crate) fn after(self, earlier: Fence) -> Self {
        Self { fence: Fence::after_all(&[earlier, self.fence]), ..self }
    }

    /// The backend's native signal. It comes even if the work fails.
    pub fn signal(&self) -> &S {
        &self.signal
    }

    /// Ends once the driver has the signal and all that comes before it. Give the driver a wait for the
    /// signal only then: an earlier one could be ignored, or block the queue that the signal needs.
    ///
    /// It has ended already, unless the work waits for an event or for a device that shares no timeline.
    pub fn submitted(&self) -> &Fence {
        &self.submitted
    }

    /// Ends with the signal, and tells whether they hold what they should.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }
}
