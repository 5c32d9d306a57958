//! Streams: sequences of submissions.

mod per_thread;
mod schedule;

use std::fmt;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
pub(crate) use per_thread::ThreadStreams;
pub use schedule::Schedule;

use crate::backend::QueueRequest;
use crate::fence::{Hold, Turn};
use crate::host::thread::ensure_may_block;
use crate::name::Name;
use crate::order::{self, Queue};
use crate::{CommandList, Device, Fence, Result};

/// A sequence of submissions to one device, which end in the order in which they were made.
///
/// Different streams run side by side, except where their work uses the same bytes: that takes effect
/// in the order of the calls that submitted it. A submission that fails does not fail the later ones,
/// unless they read what it should have written. Clones are the same stream, and compare equal.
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
}

/// The part of a stream that keeps no device alive.
struct Timeline {
    name: Name,
    queue: Arc<Queue>,
    turns: Mutex<Turns>,
}

pub(crate) struct Turns {
    next: Turn,
    last: Option<Fence>,
}

impl Turns {
    /// The stream's last work, unless that has ended.
    pub(crate) fn unfinished(&self) -> Option<&Fence> {
        self.last.as_ref().filter(|fence| !fence.has_ended())
    }

    /// The fence of the stream's next work.
    pub(crate) fn take(&mut self, hold: Hold) -> Fence {
        self.next.index += 1;
        self.last.insert(Fence::new(hold, Some(self.next))).clone()
    }
}

impl Stream {
    pub(crate) fn new(device: &Device, desc: &StreamDesc<'_>) -> Result<Self> {
        let queue = device.scheduler().create_queue(&QueueRequest {
            label: desc.label,
            priority: desc.priority,
            transfer_only: false,
        })?;
        Ok(Self::on(device, queue, desc.label))
    }

    pub(crate) fn on(device: &Device, queue: Arc<Queue>, label: Option<&str>) -> Self {
        let name = Name::new("stream", label);
        let turns = Mutex::new(Turns { next: Turn { stream: name.id(), index: 0 }, last: None });
        Self { timeline: Arc::new(Timeline { name, queue, turns }), device: device.clone() }
    }

    /// The stream's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The stream's label.
    pub fn label(&self) -> Option<&str> {
        self.timeline.name.label()
    }

    /// Starts the list's commands, without waiting for them. An error means that the list was refused;
    /// how the work itself goes, the fence tells.
    ///
    /// With 1,024 of the stream's submissions in the driver's hands, it waits for the older half.
    pub fn submit(&self, list: &CommandList) -> Result<Fence> {
        self.submit_after(list, &[])
    }

    /// As [`submit`](Self::submit), but the work starts after `fences`, which may be of any device or
    /// event. If one of them fails, so does the work.
    pub fn submit_after(&self, list: &CommandList, fences: &[Fence]) -> Result<Fence> {
        let submit =
            || order::submit(self.device.scheduler(), list.finish(&self.device)?, Some(self), fences, &[]);
        submit().map_err(|error| error.context(format_args!("submit {}", list.name())))
    }

    /// Submits the list and blocks until it has ended.
    pub fn submit_and_wait(&self, list: &CommandList) -> Result<()> {
        ensure_may_block("submit_and_wait")?;
        self.submit(list)?.wait()
    }

    /// Blocks until all that has been submitted to this stream has ended. Like
    /// [`Device::wait_idle`], it fails only if the device is lost.
    pub fn wait_idle(&self) -> Result<()> {
        ensure_may_block("wait_idle")?;
        let last = self.turns().last.clone();
        drop(last.map(|fence| fence.wait()));
        self.device.check_alive()
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.timeline.queue
    }

    pub(crate) fn turns(&self) -> MutexGuard<'_, Turns> {
        self.timeline.turns.lock()
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.queue.close();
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
