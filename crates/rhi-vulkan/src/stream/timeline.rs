//! Timeline semaphores, which pass from one stream to the next and end only with the device.
//!
//! Work can still be waiting on a stream that has been dropped. Nor is the end of that work enough
//! (workaround `lasting-semaphores`): Mesa 22.3 lets go of what a batch waited on after it signals the
//! batch's end, and crashes if the semaphore has been destroyed in between.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use parking_lot::Mutex;
use rhi_core::{Result, ensure};

use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

/// A device's timeline semaphores: as many as it has had streams at one time.
pub(crate) struct Timelines {
    device: Arc<RawDevice>,
    semaphores: Mutex<Semaphores>,
}

#[derive(Default)]
struct Semaphores {
    all: Vec<Owned<vk::Semaphore>>,
    /// Indices of those that no stream has.
    free: Vec<usize>,
}

impl Timelines {
    pub(crate) fn new(device: &Arc<RawDevice>) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), semaphores: Mutex::default() })
    }

    /// A timeline at 0.
    pub(crate) fn lend(self: &Arc<Self>, label: &str) -> Result<Timeline> {
        let (index, raw) = {
            let Semaphores { all, free } = &mut *self.semaphores.lock();
            let index = match free.pop() {
                Some(index) => index,
                None => {
                    all.push(self.create()?);
                    all.len() - 1
                }
            };
            // SAFETY: no stream has the semaphore, so no thread can pass it to Vulkan.
            unsafe { all[index].set_name(label) };
            (index, all[index].raw())
        };
        let mut timeline = Timeline { lender: self.clone(), index, raw, origin: 0 };
        timeline.origin = timeline.value()?;
        Ok(timeline)
    }

    fn create(&self) -> Result<Owned<vk::Semaphore>> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: timeline semaphores are on. This one is new, and is kept until the device is idle.
        Ok(unsafe { self.device.own(self.device.create_semaphore(&info, None).of("vkCreateSemaphore")?) })
    }
}

impl Drop for Timelines {
    fn drop(&mut self) {
        // SAFETY: only streams use the queues, and each holds this, so none is left.
        if let Err(code) = unsafe { self.device.device_wait_idle() } {
            tracing::debug!("a device did not come to rest: {code:?}");
        }
    }
}

/// A stream's turn with a semaphore. All that signals it has ended when this is dropped.
pub(crate) struct Timeline {
    lender: Arc<Timelines>,
    index: usize,
    raw: vk::Semaphore,
    /// Where the last stream left the semaphore, which is this one's 0.
    origin: u64,
}

impl Timeline {
    pub(super) fn device(&self) -> &Arc<RawDevice> {
        &self.lender.device
    }

    /// The stream's `value`, in Vulkan's terms.
    pub(super) fn point(&self, value: u64) -> (vk::Semaphore, u64) {
        (self.raw, self.origin + value)
    }

    /// A value that has been reached, once that is `value` or the time has run out.
    pub(super) fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        if timeout.is_zero() {
            return self.value();
        }
        let (semaphores, values) = ([self.raw], [self.origin + value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is a live timeline.
        match unsafe {
            self.device().wait_semaphores(&info, timeout.as_nanos().try_into().unwrap_or(u64::MAX))
        } {
            Err(vk::Result::TIMEOUT) => self.value(),
            outcome => outcome.of("vkWaitSemaphores").map(|()| value),
        }
    }

    fn value(&self) -> Result<u64> {
        // SAFETY: the semaphore is a live timeline.
        let counter = unsafe { self.device().get_semaphore_counter_value(self.raw) }
            .of("vkGetSemaphoreCounterValue")?;
        // A driver may release a lost device's waiters by setting its timelines to the largest value.
        ensure!(counter != u64::MAX, DeviceLost, "the driver has abandoned the device's work");
        Ok(counter.saturating_sub(self.origin))
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.lender.semaphores.lock().free.push(self.index);
    }
}
