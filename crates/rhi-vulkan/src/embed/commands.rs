//! The engine's own commands and semaphores, in CrossRHI's order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::Handle;
use parking_lot::Mutex;
use rhi_core::backend::{self, Command, Program, native_device, stream_annex};
use rhi_core::{Access, Buffer, BufferSlice, CommandList, Fence, Released, Result, ensure};

use crate::device::Device;
use crate::stream::Timeline;

/// A value of a timeline semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimelinePoint {
    /// The `VkSemaphore`.
    pub semaphore: u64,
    /// The value.
    pub value: u64,
}

/// This backend's native commands.
pub(crate) enum Native {
    Record(Box<dyn Fn(u64) + Send + Sync>),
    Acquire(TimelinePoint),
    Release(Promise),
}

impl Native {
    /// The command of a program that acquires or releases, which has no other.
    pub(crate) fn handover(program: &Program) -> Option<&Self> {
        let [Command::Native(index)] = program.commands() else { return None };
        program.native(*index).downcast_ref().filter(|native| !matches!(native, Self::Record(_)))
    }
}

/// A signal that the engine has been told to wait for.
pub(crate) struct Promise {
    timeline: Arc<Timeline>,
    value: u64,
    /// The engine knows of it.
    made: AtomicBool,
    /// The driver has it.
    pub(crate) kept: AtomicBool,
}

/// The timeline that a stream's released buffers signal, and its last value.
#[derive(Default)]
struct Releases(Mutex<Option<(Arc<Timeline>, u64)>>);

impl Promise {
    pub(crate) fn point(&self) -> (ash::vk::Semaphore, u64) {
        self.timeline.point(self.value)
    }
}

impl Drop for Promise {
    /// The work failed or was cancelled. The stream's earlier signals have been given by now, and no
    /// later one has been submitted.
    fn drop(&mut self) {
        if *self.made.get_mut()
            && !*self.kept.get_mut()
            && let Err(error) = self.timeline.signal(self.value)
        {
            tracing::warn!("released buffers were not signalled: {error}");
        }
    }
}

/// Takes `buffers` from the engine: their later uses, on any stream or device, wait for `after`. Neither
/// this nor those uses block the host.
///
/// # Safety
/// The semaphore is a timeline of the stream's `VkDevice`, and lives until the returned fence ends. Its
/// signal has been submitted, or needs nothing from the stream's `VkQueue`.
pub unsafe fn acquire(stream: &rhi_core::Stream, buffers: &[&Buffer], after: TimelinePoint) -> Result<Fence> {
    native_device::<Device>(stream.device())?;
    ensure!(after.semaphore != 0, InvalidUsage, "acquire: the VkSemaphore is null");
    // SAFETY: the stream is this backend's, and the command only waits.
    unsafe { backend::acquire(stream, buffers, Arc::new(Native::Acquire(after))) }
}

/// Gives `buffers` to the engine, whose work waits for the returned point. That follows all of their
/// earlier uses, on any stream or device. It does not block. The semaphore lives as long as the device.
pub fn release(stream: &rhi_core::Stream, buffers: &[&Buffer]) -> Result<Released<TimelinePoint>> {
    let (device, releases): (&Device, Arc<Releases>) =
        (native_device(stream.device())?, stream_annex(stream));
    // Held to the end, so that the values ascend in the stream's order.
    let mut releases = releases.0.lock();
    let (timeline, last) = match &mut *releases {
        Some(releases) => releases,
        none => none.insert((Arc::new(device.timelines.lend("releases")?), 0)),
    };
    let (made, kept) = Default::default();
    let promise = Promise { timeline: timeline.clone(), value: *last + 1, made, kept };
    let (semaphore, value) = promise.point();
    let (command, point) =
        (Arc::new(Native::Release(promise)), TimelinePoint { semaphore: semaphore.as_raw(), value });
    // SAFETY: the stream is this backend's, and the command only signals.
    let released = unsafe { backend::release(stream, buffers, command.clone(), point) }?;
    if let Native::Release(promise) = &*command {
        promise.made.store(true, Ordering::Relaxed);
    }
    *last += 1;
    Ok(released)
}

/// Adds the engine's own commands to `list`. At each submission, on any thread, `commands` gets an open
/// `VkCommandBuffer` of the device's queue family. Full barriers stand before and after, and bound state is
/// undefined on entry. It must not call CrossRHI, and if it panics, the submission fails.
///
/// # Safety
/// The commands are valid, end outside a render pass, and touch CrossRHI's memory only as `uses` declare.
/// What else they use lives as long as the closure, which is dropped after the list and its work.
pub unsafe fn record(
    list: &mut CommandList,
    uses: &[(BufferSlice<'_>, Access)],
    commands: impl Fn(u64) + Send + Sync + 'static,
) -> Result<()> {
    native_device::<Device>(list.device())?;
    // SAFETY: the list is this backend's, and the caller vouches for the uses.
    unsafe { backend::record_native(list, uses, Arc::new(Native::Record(Box::new(commands)))) }
}
