//! The engine's own commands and semaphores, in CrossRHI's order.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::{Handle, ImageLayout};
use parking_lot::Mutex;
use rhi_core::backend::{self, Command, Program, driver_call, native_device, stream_annex, with_room};
use rhi_core::{Access, CommandList, Fence, Released, Result, ensure};

use super::handed::{Handed, HandedResources, Transition};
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
    Record(Box<dyn Fn(u64) -> std::result::Result<(), String> + Send + Sync>, Vec<Transition>),
    Acquire(TimelinePoint, Vec<Transition>),
    Release(ReleaseSignal, Vec<Transition>),
}

impl Native {
    /// The command of a program that acquires or releases, which has no other.
    pub(crate) fn handover(program: &Program) -> Option<&Self> {
        let [Command::Native(index)] = program.commands() else { return None };
        program.native(*index).downcast_ref().filter(|native| !matches!(native, Self::Record(..)))
    }
}

/// The timeline value that a release signals, which the engine waits for. It is signalled even if the work fails.
pub(crate) struct ReleaseSignal {
    timeline: Arc<Timeline>,
    value: u64,
    /// The value has been returned to the engine.
    is_announced: AtomicBool,
    /// A submission that signals it has gone to the driver.
    pub(crate) is_submitted: AtomicBool,
}

/// The timeline that a stream's released buffers signal, and its last value.
#[derive(Default)]
struct ReleaseTimeline(Mutex<Option<(Arc<Timeline>, u64)>>);

impl ReleaseSignal {
    pub(crate) fn point(&self) -> (ash::vk::Semaphore, u64) {
        self.timeline.point(self.value)
    }
}

impl Drop for ReleaseSignal {
    /// The work failed or was cancelled. The stream's earlier signals have been given by now, and no
    /// later one has been submitted.
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        if *self.is_announced.get_mut()
            && !*self.is_submitted.get_mut()
            && let Err(error) = self.timeline.signal(self.value)
        {
            tracing::warn!("released buffers were not signalled: {error}");
        }
    }
}

/// Takes buffers and images from the engine: their later uses, on any stream or device, wait for `after`. Neither
/// this nor those uses block the host.
///
/// # Safety
/// The semaphore is a timeline of the stream's `VkDevice`, and lives until the returned fence ends. Its
/// signal has been submitted, or needs nothing from the stream's `VkQueue`. Each image is then in the
/// layout that is given for it.
pub unsafe fn acquire<'a>(
    stream: &rhi_core::Stream,
    handed: &[impl Into<Handed<'a>> + Copy],
    after: TimelinePoint,
) -> Result<Fence> {
    native_device::<Device>(stream.device())?;
    ensure!(after.semaphore != 0, InvalidUsage, "acquire: the VkSemaphore is null");
    let HandedResources { slices, images, transitions } =
        HandedResources::new(handed.iter().map(|&one| one.into()), true)?;
    // SAFETY: the stream is this backend's, and the command only waits and restores the images' layout.
    unsafe { backend::acquire(stream, slices, &images, Arc::new(Native::Acquire(after, transitions))) }
}

/// Gives buffers and images to the engine, whose work waits for the returned point. That follows all of their
/// earlier uses, on any stream or device. It does not block. The semaphore lives as long as the device.
///
/// Each image is then in the layout that is given for it, even if it is poisoned. CrossRHI refuses to use it
/// until it is [acquired](acquire).
pub fn release<'a>(
    stream: &rhi_core::Stream,
    handed: &[impl Into<Handed<'a>> + Copy],
) -> Result<Released<TimelinePoint>> {
    let (device, releases): (&Device, Arc<ReleaseTimeline>) =
        (native_device(stream.device())?, stream_annex(stream));
    let HandedResources { slices, images, transitions } =
        HandedResources::new(handed.iter().map(|&one| one.into()), false)?;
    // Held to the end, so that the values ascend in the stream's order.
    let mut releases = releases.0.lock();
    let (timeline, last) = match &mut *releases {
        Some(releases) => releases,
        none => none.insert((
            Arc::new(with_room(stream.device(), || device.timelines.take_timeline("releases"))?),
            0,
        )),
    };
    let (is_announced, is_submitted) = Default::default();
    let release = ReleaseSignal { timeline: timeline.clone(), value: *last + 1, is_announced, is_submitted };
    let (semaphore, value) = release.point();
    let (command, point) = (
        Arc::new(Native::Release(release, transitions)),
        TimelinePoint { semaphore: semaphore.as_raw(), value },
    );
    // SAFETY: the stream is this backend's, and the command only changes layouts and signals.
    let released = unsafe { backend::release(stream, slices, &images, command.clone(), point) }?;
    if let Native::Release(release, _) = &*command {
        release.is_announced.store(true, Ordering::Relaxed);
    }
    *last += 1;
    Ok(released)
}

/// Adds the engine's own commands to `list`. At each submission, on any thread, `commands` gets an open
/// `VkCommandBuffer` of the device's queue family. Full barriers stand before and after, and bound state is
/// undefined on entry. A CrossRHI call that may block is refused in it, and if it panics, the submission fails.
///
/// The commands find each image in the layout that is given for it, and leave it so.
///
/// # Safety
/// The commands are valid, end outside a render pass, and touch CrossRHI's memory only as `uses` declare.
/// What else they use lives as long as the closure, which is dropped after the list and its work.
pub unsafe fn record<'a>(
    list: &mut CommandList,
    uses: &[(impl Into<Handed<'a>> + Copy, Access)],
    commands: impl Fn(u64) + Send + Sync + 'static,
) -> Result<()> {
    let commands = move |buffer: u64| {
        commands(buffer);
        Ok::<(), Infallible>(())
    };
    // SAFETY: the caller's promise is the same.
    unsafe { record_fallible(list, uses, commands) }
}

/// As [`record`], for commands that can fail to be recorded. An `Err` fails the submission with the kind `Driver` and that text.
///
/// # Safety
/// As for [`record`].
pub unsafe fn record_fallible<'a, E: Display>(
    list: &mut CommandList,
    uses: &[(impl Into<Handed<'a>> + Copy, Access)],
    commands: impl Fn(u64) -> std::result::Result<(), E> + Send + Sync + 'static,
) -> Result<()> {
    native_device::<Device>(list.device())?;
    let commands = move |buffer: u64| commands(buffer).map_err(|reason| reason.to_string());
    let HandedResources { transitions, .. } =
        HandedResources::new(uses.iter().map(|&(one, _)| one.into()), false)?;
    let declare = |&(one, access): &(_, Access)| match Into::<Handed<'_>>::into(one) {
        Handed::Buffer(slice) => (slice, access),
        Handed::Image(image, layout) if layout == ImageLayout::GENERAL.as_raw() => {
            (backend::image_bytes(image), access)
        }
        // A change of layout is a write.
        Handed::Image(image, _) => (backend::image_bytes(image), Access::ReadWrite),
    };
    let uses: Vec<_> = uses.iter().map(declare).collect();
    // SAFETY: the list is this backend's, and the caller vouches for the uses.
    unsafe { backend::record_native(list, &uses, Arc::new(Native::Record(Box::new(commands), transitions))) }
}
