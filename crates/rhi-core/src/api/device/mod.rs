//! An open device.

mod allocate;
pub(super) mod desc;
pub(super) mod report;

use std::fmt;
use std::sync::Arc;

use crate::api::{CommandList, DeviceDesc, Stream, StreamDesc};
use crate::base::{Error, Result, check_process, ensure_may_block, ensure_not_interrupted, is_forked};
use crate::contract::{Adapter, AdapterInfo, Graphics, NativeDevice, Toolchain};
use crate::engine::{Scheduler, Tracer};
use crate::transfer::OpenDevice;

/// An open adapter: the maker of buffers, lists and streams.
///
/// Clones are the same device, and compare equal. What a device has made keeps it open, so anything
/// can be dropped at any time. Dropping the last handle gives running work two seconds to end, and never
/// waits for work that is behind an [`Event`](crate::Event) or a CPU kernel; all work still completes.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<OpenDevice>);

impl Device {
    pub(crate) fn new(
        adapter: Adapter,
        selector: String,
        native: Box<dyn NativeDevice>,
        desc: &DeviceDesc,
    ) -> Self {
        Self(OpenDevice::new(adapter, selector, native, &desc.0))
    }

    /// The selector that opens another device like this one, such as `vulkan:0+staged`.
    pub fn selector(&self) -> &str {
        &self.0.selector
    }

    /// The adapter that the device was opened on.
    pub fn adapter(&self) -> &Adapter {
        &self.0.adapter
    }

    /// The adapter's identity, limits and features.
    #[inline]
    pub fn info(&self) -> &AdapterInfo {
        &self.0.info
    }

    /// An empty command list.
    pub fn command_list(&self) -> CommandList {
        CommandList::new(self.clone())
    }

    /// The calling thread's own stream: the same one at every call, until the thread exits.
    ///
    /// Past the [`context_limit`](DeviceDesc::context_limit), it shares a driver's queue with another thread's.
    pub fn stream(&self) -> Result<Stream> {
        self.check_alive()?;
        Ok(Stream { timeline: self.0.thread_stream()?, device: self.clone() })
    }

    /// A stream that runs beside the others.
    pub fn new_stream(&self) -> Result<Stream> {
        self.new_stream_with(&StreamDesc::new())
    }

    /// The general form of [`new_stream`](Self::new_stream).
    pub fn new_stream_with(&self, desc: &StreamDesc<'_>) -> Result<Stream> {
        Stream::new(self, desc)
    }

    /// Flushes the batches of small uploads. Any use of their buffers does so too, so this
    /// only lets the device start on them sooner.
    pub fn flush(&self) -> Result<()> {
        check_process()?;
        self.0.contexts.flush();
        self.check_alive()
    }

    /// Blocks until all work that has been submitted so far has ended, on every stream, and until what only that
    /// work still held has been freed or released.
    ///
    /// It fails only if the device is lost. Other failures stay with their fences and their buffers.
    pub fn wait_idle(&self) -> Result<()> {
        ensure_may_block("wait_idle")?;
        self.flush()?;
        // Another thread may be in the middle of flushing a batch of uploads.
        let mut fences: Vec<_> =
            self.0.contexts.all().iter().flat_map(|context| context.batcher.leaving()).collect();
        fences.extend(self.scheduler().status.unfinished());
        fences.iter().rev().for_each(|fence| drop(fence.wait()));
        ensure_not_interrupted()?;
        self.scheduler().frees().flush();
        self.0.importer.flush_owners();
        self.check_alive()
    }

    /// Frees the memory that is only kept for reuse.
    pub fn trim(&self) {
        self.0.scheduler.trim();
    }

    pub(crate) fn scheduler(&self) -> &Arc<Scheduler> {
        &self.0.scheduler
    }

    pub(crate) fn native(&self) -> &dyn NativeDevice {
        self.0.scheduler.native.as_ref()
    }

    #[inline]
    pub(crate) fn check_alive(&self) -> Result<()> {
        self.0.scheduler.status.check_alive()
    }

    /// Asks the backend, and if memory is short, asks again after freeing all that can be.
    pub(crate) fn with_room<T>(&self, make: impl FnMut() -> Result<T>) -> Result<T> {
        self.scheduler().with_room(make)
    }

    /// Refuses an object whose device is `owner`, unless that is this one.
    #[inline]
    pub(crate) fn check_owns(&self, owner: &Device) -> Result<()> {
        if self == owner { Ok(()) } else { Err(self.disown(owner)) }
    }

    #[cold]
    fn disown(&self, owner: &Device) -> Error {
        let (ours, theirs) = (self.selector(), owner.selector());
        let cause = if ours == theirs {
            "; each `open` makes a device of its own, so open one and clone it"
        } else {
            ""
        };
        error!(InvalidUsage, "it belongs to another device ({theirs}) than this one ({ours}){cause}")
    }
}

impl Drop for Device {
    #[inline]
    fn drop(&mut self) {
        if is_forked() {
            std::mem::forget(self.0.clone());
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.selector()).finish()
    }
}

impl Device {
    pub(crate) fn graphics(&self) -> Result<&dyn Graphics> {
        self.check_alive()?;
        self.native()
            .graphics()
            .ok_or_else(|| error!(Unsupported, "{} lacks the feature textures", self.selector()))
    }

    pub(crate) fn toolchain(&self) -> Result<&dyn Toolchain> {
        self.check_alive()?;
        self.native().toolchain().ok_or_else(|| error!(Unsupported, "{} has no compiler", self.selector()))
    }

    pub(crate) fn check_renders(&self) -> Result<()> {
        let renders = self.info().features.rendering && self.native().graphics().is_some();
        ensure!(renders, Unsupported, "{} lacks the feature rendering", self.selector());
        self.check_alive()
    }
}

impl Device {
    pub(crate) fn tracer(&self) -> &Arc<Tracer> {
        &self.scheduler().status.tracer
    }
}
