//! An array's buffer, and the order between CrossRHI's work on it and other libraries' views of it.
//!
//! CrossRHI cannot see what is done through a view. So while one is alive, each call on the buffer comes after all that
//! its owner has done so far, and before all that it does next.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossrhi::{Access, Buffer, Result, cuda};
use pyo3::prelude::*;

use crate::device::Device;
use crate::waiting::blocking;

/// Where the owner of a view works.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Viewer {
    /// A call waits for its work.
    Host,
    /// CUDA's legacy default stream. Events order it with our streams, and the host does not wait.
    DefaultStream,
    /// A CUDA stream that may have been destroyed since. A call waits for the whole context, and then for its work.
    OtherStream,
}

pub(crate) struct Storage {
    pub(crate) buffer: Buffer,
    pub(crate) device: Py<Device>,
    /// How many views each [`Viewer`] has.
    views: [AtomicUsize; 3],
}

impl Storage {
    pub(crate) fn new(device: &Bound<'_, Device>, buffer: Buffer) -> Arc<Self> {
        Arc::new(Self { buffer, device: device.clone().unbind(), views: Default::default() })
    }

    /// For another library's memory, which that can use for as long as we do.
    pub(crate) fn borrowed(device: &Bound<'_, Device>, buffer: Buffer, owner: Viewer) -> Arc<Self> {
        let storage = Self::new(device, buffer);
        storage.views[owner as usize].store(1, Ordering::SeqCst);
        storage
    }

    fn has(&self, viewer: Viewer) -> bool {
        self.views[viewer as usize].load(Ordering::SeqCst) > 0
    }

    /// Puts a use of the buffer into the default stream, after both that stream's work and ours.
    fn join_default_stream(&self) -> Result<crossrhi::Released<cuda::ReleaseSignal>> {
        let released = cuda::release(self.device.get().default_stream()?, &[&self.buffer])?;
        released.submitted().wait().map(|()| released)
    }

    /// Has our later work follow what `viewer` has done so far.
    fn follow(&self, viewer: Viewer) -> Result<()> {
        match viewer {
            Viewer::Host => Ok(()),
            Viewer::DefaultStream => self.join_default_stream().map(drop),
            Viewer::OtherStream => cuda::synchronize(self.buffer.device()),
        }
    }

    /// Has what `viewer` does next follow our work so far.
    fn precede(&self, viewer: Viewer) -> Result<()> {
        match viewer {
            Viewer::DefaultStream => self.join_default_stream()?.fence().status().unwrap_or(Ok(())),
            Viewer::Host | Viewer::OtherStream => self.buffer.slice(..).wait(Access::ReadWrite),
        }
    }

    fn viewers(&self) -> impl Iterator<Item = Viewer> {
        [Viewer::OtherStream, Viewer::DefaultStream, Viewer::Host]
            .into_iter()
            .filter(|&viewer| self.has(viewer))
    }
}

/// Runs `work`, which uses `storages`, in order with their views.
pub(crate) fn ordered<'a, T>(
    storages: impl IntoIterator<Item = &'a Arc<Storage>> + Clone,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let each = |step: fn(&Storage, Viewer) -> Result<()>| {
        storages
            .clone()
            .into_iter()
            .try_for_each(|storage| storage.viewers().try_for_each(|viewer| step(storage, viewer)))
    };
    each(Storage::follow)?;
    let outcome = work()?;
    each(Storage::precede).map(|()| outcome)
}

/// Another library's view of a buffer, which it keeps alive.
pub(crate) struct View(Arc<Storage>, Viewer);

impl View {
    fn count(storage: &Arc<Storage>, viewer: Viewer) -> Self {
        storage.views[viewer as usize].fetch_add(1, Ordering::SeqCst);
        Self(storage.clone(), viewer)
    }

    /// A view that comes after all work on the buffer so far.
    pub(crate) fn new(py: Python<'_>, storage: &Arc<Storage>, viewer: Viewer) -> PyResult<Self> {
        let view = Self::count(storage, viewer);
        blocking(py, || storage.precede(viewer)).map(|()| view)
    }

    /// As [`new`](Self::new) for [`Viewer::OtherStream`], but the `CUstream` waits in place of the host.
    ///
    /// # Safety
    /// `stream` is a stream.
    pub(crate) unsafe fn on_stream(py: Python<'_>, storage: &Arc<Storage>, stream: u64) -> PyResult<Self> {
        let view = Self::count(storage, Viewer::OtherStream);
        let order = || {
            let released = cuda::release(&storage.buffer.device().stream()?, &[&storage.buffer])?;
            released.submitted().wait()?;
            // SAFETY: the caller vouches for the stream.
            unsafe { released.signal().precede(stream) }?;
            released.fence().status().unwrap_or(Ok(()))
        };
        blocking(py, order).map(|()| view)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // The viewer's work may still be running. This fails only where no work can follow, as on a lost device.
        drop(self.0.follow(self.1));
        self.0.views[self.1 as usize].fetch_sub(1, Ordering::SeqCst);
    }
}
