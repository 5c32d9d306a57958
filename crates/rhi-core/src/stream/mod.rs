//! Streams: sequences of submissions.

mod completions;
mod context;
mod schedule;
mod submit;
mod turns;

use std::fmt;
use std::sync::Arc;

pub use completions::Completion;
use completions::Completions;
pub(crate) use context::Contexts;
pub use schedule::Schedule;
pub use submit::SubmitDesc;
pub(crate) use turns::NextTurn;
use turns::Turns;

use crate::annexes::Annexes;
use crate::backend::QueueRequest;
use crate::host::thread::ensure_may_block;
use crate::name::Name;
use crate::order::{Port, Queue};
use crate::sync::Mutex;
use crate::{Device, Result};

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
    timeline: Arc<Timeline>,
    device: Device,
}

/// How to make a stream.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StreamDesc<'a> {
    label: Option<&'a str>,
    priority: Priority,
}

/// Whose work the device takes first, where it can choose: see [`Features::priorities`](crate::Features).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// What streams have by default.
    #[default]
    Normal,
    /// Ahead of the normal streams. It does not interrupt work that is running.
    High,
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

    fn request(&self) -> QueueRequest<'a> {
        QueueRequest { label: self.label, priority: self.priority, transfer_only: false }
    }
}

/// The part of a stream that keeps no device alive.
struct Timeline {
    name: Name,
    turns: Mutex<Turns>,
    completions: Completions,
    annexes: Annexes,
    port: Arc<Port>,
}

impl Stream {
    pub(crate) fn new(device: &Device, desc: &StreamDesc<'_>) -> Result<Self> {
        Ok(Self::on(device, Port::open(device.scheduler(), &desc.request())?, desc.label))
    }

    pub(crate) fn on(device: &Device, port: Arc<Port>, label: Option<&str>) -> Self {
        let (name, (completions, annexes)) = (Name::new("stream", label), Default::default());
        let turns = Mutex::new(Turns::new(name.id()));
        Self {
            timeline: Arc::new(Timeline { name, turns, completions, annexes, port }),
            device: device.clone(),
        }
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
        let last = self.timeline.turns.lock().unfinished().back().cloned();
        if let Some(last) = last.filter(|last| last.wait().is_err()) {
            // Cancelled work fails before the work ahead of it has ended.
            let mut earlier = self.timeline.turns.lock().unfinished().clone();
            earlier.truncate(earlier.iter().position(|fence| fence.id() == last.id()).unwrap_or(0));
            earlier.iter().rev().for_each(|fence| drop(fence.wait()));
        }
        self.device.check_alive()
    }

    pub(crate) fn port(&self) -> &Arc<Port> {
        &self.timeline.port
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.port().queue
    }

    pub(crate) fn annexes(&self) -> &Annexes {
        &self.timeline.annexes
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
