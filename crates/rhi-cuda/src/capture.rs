//! Keeping out of the way of the application's stream captures.
//!
//! While any thread captures in the default mode, the driver refuses every thread's calls that allocate, free, poll
//! or wait, and ruins the capture. Ours have nothing to do with what is captured, so they are made in relaxed mode.

use cudarc::driver::sys::CUstreamCaptureMode;
use rhi_core::backend::{DriverCall, driver_call};

use crate::driver::{Code, Driver};

/// This thread is in relaxed mode until this is dropped.
pub(crate) struct RelaxedCapture<'a> {
    driver: &'a Driver,
    before: Option<CUstreamCaptureMode>,
    _call: Option<DriverCall>,
}

impl<'a> RelaxedCapture<'a> {
    pub(crate) fn new(driver: &'a Driver) -> Self {
        let call = driver_call().ok();
        let before =
            call.as_ref().and_then(|_| exchange(driver, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED));
        Self { driver, before, _call: call }
    }
}

impl Drop for RelaxedCapture<'_> {
    fn drop(&mut self) {
        self.before.and_then(|mode| exchange(self.driver, mode));
    }
}

/// Sets the thread's mode, and returns the last. A driver that cannot says why at the next call.
fn exchange(driver: &Driver, mut mode: CUstreamCaptureMode) -> Option<CUstreamCaptureMode> {
    // SAFETY: the pointer is to a local, which gets one of the three modes that drivers 12 and 13 have.
    (unsafe { (driver.cuThreadExchangeStreamCaptureMode)(&mut mode) } == Code::SUCCESS).then_some(mode)
}
