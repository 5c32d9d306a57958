//! Timeline semaphores, which pass from one stream to the next and end only with the device.
//!
//! Work can still be waiting on a stream that has been dropped. Nor is the end of that work enough
//! (workaround `lasting-semaphores`): Mesa 22.3 lets go of what a batch waited on after it signals the
//! batch's end, and crashes if the semaphore has been destroyed in between.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use parking_lot::Mutex;
use rhi_core::Result;
use rhi_core::backend::{NativeSemaphore, driver_call};

use super::Semaphore;
use crate::error::Outcome;
use crate::queue::Queues;
use crate::raw::RawDevice;

/// A timeline semaphore of the device, and one of its values.
pub(crate) type Point = (vk::Semaphore, u64);

/// A device's queues, and its timeline semaphores: as many as it has had streams at one time.
pub(crate) struct Timelines {
    /// Those that no stream has.
    free: Mutex<Vec<Arc<Semaphore>>>,
    pub(crate) queues: Queues,
    /// Held from asking which images are new, or what a frame waits for, until the work that follows from that is submitted.
    pub(crate) image_states: Mutex<()>,
    pub(crate) device: Arc<RawDevice>,
}

impl Timelines {
    pub(crate) fn new(device: &Arc<RawDevice>, queues: Queues) -> Arc<Self> {
        Arc::new(Self {
            free: Mutex::default(),
            queues,
            image_states: Mutex::default(),
            device: device.clone(),
        })
    }

    /// The value of a point's semaphore, once that is the point's or the time has run out.
    pub(crate) fn wait(&self, (semaphore, value): Point, timeout: Duration) -> Result<u64> {
        if !timeout.is_zero() {
            let (semaphores, values) = ([semaphore], [value]);
            let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
            // SAFETY: the semaphore is a timeline, which lives as long as this.
            match unsafe {
                self.device.wait_semaphores(&info, timeout.as_nanos().try_into().unwrap_or(u64::MAX))
            } {
                // On a lost device a wait may succeed, so only the counter tells what has been reached.
                Ok(()) | Err(vk::Result::TIMEOUT) => {}
                Err(code) => return Err(code).of("vkWaitSemaphores"),
            }
        }
        // SAFETY: as above.
        unsafe { self.device.get_semaphore_counter_value(semaphore) }.of("vkGetSemaphoreCounterValue")
    }

    /// A timeline at 0.
    pub(crate) fn take_timeline(self: &Arc<Self>, label: &str) -> Result<Timeline> {
        let free = self.free.lock().pop();
        let semaphore =
            free.map_or_else(|| Semaphore::new(&self.device, Default::default()).map(Arc::new), Ok)?;
        // SAFETY: no stream has the semaphore, so no thread of ours can pass it to Vulkan.
        unsafe { semaphore.0.set_name(label) };
        let mut timeline = Timeline { semaphore, origin: 0, pool: self.clone() };
        timeline.origin = timeline.wait(0, Duration::ZERO)?;
        Ok(timeline)
    }
}

impl Drop for Timelines {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        self.queues.iter().for_each(|queue| queue.drain(&self.device));
    }
}

/// A stream's timeline: a pooled semaphore, and the value at which the stream took it. All work that signals it has
/// ended when this is dropped.
pub(crate) struct Timeline {
    semaphore: Arc<Semaphore>,
    /// Where the last stream left the semaphore, which is this one's 0.
    origin: u64,
    pool: Arc<Timelines>,
}

impl Timeline {
    pub(super) fn device(&self) -> &Arc<RawDevice> {
        &self.pool.device
    }

    pub(super) fn all(&self) -> &Timelines {
        &self.pool
    }

    /// The stream's `value`, in Vulkan's terms.
    pub(crate) fn point(&self, value: u64) -> Point {
        (self.semaphore.raw(), self.origin + value)
    }

    /// A value that has been reached, once that is `value` or the time has run out.
    pub(super) fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        Ok(self.pool.wait(self.point(value), timeout)?.saturating_sub(self.origin))
    }

    /// Has the host raise the timeline to `value`.
    pub(crate) fn signal(&self, value: u64) -> Result<()> {
        self.semaphore.signal(self.origin + value)
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.pool.free.lock().push(self.semaphore.clone());
    }
}
