//! A timeline semaphore.

use std::sync::Arc;

use ash::vk;
use rhi_core::backend::NativeSemaphore;
use rhi_core::{Result, ensure};

use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

pub(crate) struct Semaphore(pub(super) Owned<vk::Semaphore>);

impl Semaphore {
    /// A semaphore at 0, that can be exported as `exports`.
    pub(crate) fn new(
        device: &Arc<RawDevice>,
        exports: vk::ExternalSemaphoreHandleTypeFlags,
    ) -> Result<Self> {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(exports);
        let mut info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        if !exports.is_empty() {
            info = info.push_next(&mut export);
        }
        // SAFETY: timeline semaphores are on. This one is new, and its owner keeps it while work uses it.
        Ok(Self(unsafe { device.own(device.create_semaphore(&info, None).of("vkCreateSemaphore")?) }))
    }

    pub(crate) fn raw(&self) -> vk::Semaphore {
        self.0.raw()
    }

    pub(super) fn value(&self) -> Result<u64> {
        // SAFETY: the semaphore is a live timeline.
        let value = unsafe { self.0.device().get_semaphore_counter_value(self.raw()) }
            .of("vkGetSemaphoreCounterValue")?;
        // A driver may release a lost device's waiters by setting its timelines to the largest value.
        ensure!(value != u64::MAX, DeviceLost, "the driver has abandoned the device's work");
        Ok(value)
    }
}

impl NativeSemaphore for Semaphore {
    fn signal(&self, value: u64) -> Result<()> {
        if self.value()? >= value {
            return Ok(());
        }
        let info = vk::SemaphoreSignalInfo::default().semaphore(self.raw()).value(value);
        // SAFETY: the value is above the current one, and the callers' queues will give no lower one.
        unsafe { self.0.device().signal_semaphore(&info) }.of("vkSignalSemaphore")
    }
}
