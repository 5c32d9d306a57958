//! Streams: sequences of submissions.

pub(super) mod submit;

use std::fmt;
use std::sync::Arc;

use crate::api::Device;
use crate::base::{Result, ensure_may_block, ensure_not_interrupted};
use crate::contract::{Priority, QueueRequest};
use crate::engine::{Completion, Order, StreamQueue, Timeline};

/// A sequence of submissions to one device, which end in the order in which they were made.
///
/// Different streams run side by side, except where their work uses the same bytes: that takes effect
/// in the order of the calls that submitted it. A submission that fails does not fail the later ones,
/// unless they read what it should have written. Clones are the same stream, and compare equal.
///
/// ```
/// # use crossrhi::Memory;
/// # let device = crossrhi::open("cpu")?;
/// let (a, b) = (device.allocate(4, Memory::Device)?, device.allocate(4, Memory::Device)?);
/// let (mut produce, mut consume) = (device.command_list(), device.command_list());
/// produce.fill(&a, 7u32)?;
/// consume.copy(&a, &b)?;
///
/// let (first, second) = (device.new_stream()?, device.new_stream()?);
/// first.submit(&produce)?;
/// second.submit(&consume)?; // Comes after the fill, since it reads `a`.
/// assert_eq!(b.to_vec::<u32>()?, [7]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) device: Device,
}

/// How to make a stream.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StreamDesc<'a> {
    label: Option<&'a str>,
    priority: Priority,
    async_compute: bool,
    pub(super) presents: bool,
}

impl<'a> StreamDesc<'a> {
    /// A stream of normal priority, with no label.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the stream in messages and debuggers.
    pub fn label(mut self, label: &'a str) -> Self {
        self.label = Some(label);
        self
    }

    /// Sets the stream's priority.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Runs the stream on a compute queue, beside the one that draws, where the device has
    /// [`Features::compute_queue`](crate::Features).
    ///
    /// The stream still takes any list. That queue runs those that only dispatch, copy and clear, on the device's own buffers
    /// and storage images. Any other list goes to the queue that draws, in the stream's order.
    pub fn async_compute(mut self) -> Self {
        self.async_compute = true;
        self
    }

    pub(crate) fn request(&self) -> QueueRequest<'a> {
        let Self { label, priority, async_compute, presents } = *self;
        QueueRequest { priority, async_compute, presents, ..QueueRequest::new(label) }
    }
}

impl Stream {
    pub(crate) fn new(device: &Device, desc: &StreamDesc<'_>) -> Result<Self> {
        Ok(Self::on(device, StreamQueue::open(device.scheduler(), &desc.request())?, desc.label))
    }

    pub(crate) fn on(device: &Device, queue: Arc<StreamQueue>, label: Option<&str>) -> Self {
        Self { timeline: Timeline::new(queue, label), device: device.clone() }
    }

    /// The stream's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The stream's label.
    pub fn label(&self) -> Option<&str> {
        self.timeline.name.label()
    }

    /// Blocks until all that has been submitted to this stream has ended. Like
    /// [`Device::wait_idle`], it fails only if the device is lost.
    pub fn wait_idle(&self) -> Result<()> {
        ensure_may_block("wait_idle")?;
        self.timeline.wait_idle();
        ensure_not_interrupted()?;
        self.device.check_alive()
    }

    /// The order of this stream's next work.
    pub(crate) fn order(&self) -> Order<'_> {
        Order { stream: Some(&self.timeline), ..Order::default() }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.timeline, &other.timeline)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("name", &self.timeline.name).field("device", &self.device).finish()
    }
}

impl Stream {
    /// Moves up to `max` of the [tagged](crate::SubmitDesc::tag) submissions that have ended, well or not,
    /// to the end of `into`, and returns how many. Each comes once, in the order of submission.
    ///
    /// It waits neither for work nor for another thread. If one is using the queue this instant, it may
    /// leave ended work for the next call.
    ///
    /// ```
    /// # use rhi_core::{CommandList, Result, Stream, SubmitDesc};
    /// # fn frame(stream: &Stream, list: &CommandList, number: u64) -> Result<()> {
    /// stream.submit_with(list, &SubmitDesc::new().tag(number))?;
    /// let mut ended = Vec::new();
    /// stream.drain(&mut ended, 64);
    /// for completion in ended {
    ///     println!("frame {}: {:?}", completion.tag, completion.outcome);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn drain(&self, into: &mut Vec<Completion>, max: usize) -> usize {
        self.timeline.completions.drain(into, max)
    }
}
