//! Fences and events.

use std::time::Duration;

use crossrhi::{Event, Fence, Result};
use parking_lot::Mutex;

use crate::argument::{array, required};
use crate::handle::create;
use crate::status::{RhiStatus, call, invalid};

/// Ends when its work has ended, failed or been cancelled, and keeps the outcome.
pub struct RhiFence(pub(crate) Fence);

/// A fence that the host ends. Releasing it unsignalled cancels the work that waits for it.
pub struct RhiEvent(Mutex<Option<Event>>, Fence);

/// As a timeout: no limit.
pub const RHI_FOREVER: u64 = 0xffff_ffff_ffff_ffff;

fn duration(nanoseconds: u64) -> Duration {
    if nanoseconds == RHI_FOREVER { Duration::MAX } else { Duration::from_nanos(nanoseconds) }
}

/// # Safety
/// As for [`array`].
pub(crate) unsafe fn fences_of(
    fences: *const Option<&RhiFence>,
    count: usize,
    name: &str,
) -> Result<Vec<Fence>> {
    // SAFETY: the caller's promise is the same.
    let fences = unsafe { array(fences, count, name) }?.iter().enumerate();
    fences
        .map(|(index, fence)| {
            fence.map(|it| it.0.clone()).ok_or_else(|| invalid(format_args!("`{name}[{index}]` is null")))
        })
        .collect()
}

/// Blocks until the work has ended, and returns its outcome, or `RHI_STATUS_TIMEOUT`. With a timeout of 0 it only polls.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_fence_wait(fence: Option<&RhiFence>, timeout_ns: u64) -> RhiStatus {
    call(|| required(fence, "fence")?.0.wait_timeout(duration(timeout_ns)))
}

/// Blocks until one of the fences has ended, well or not, and gives its index.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_fence_wait_any(
    fences: *const Option<&RhiFence>,
    count: usize,
    timeout_ns: u64,
    out: Option<&mut usize>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the array.
        let (fences, out) = (unsafe { fences_of(fences, count, "fences") }?, required(out, "out")?);
        Fence::wait_any_timeout(&fences, duration(timeout_ns)).map(|index| *out = index)
    })
}

/// Cancels work that no driver has yet. `*out` tells whether it was in time.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_fence_cancel(fence: Option<&RhiFence>, out: Option<&mut bool>) -> RhiStatus {
    call(|| {
        let out = required(out, "out")?;
        *out = required(fence, "fence")?.0.cancel();
        Ok(())
    })
}

/// Makes an event that has not been signalled.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_event_create(out: Option<&mut *mut RhiEvent>) -> RhiStatus {
    call(|| {
        let event = Event::new();
        let fence = event.fence();
        create(out, || Ok(RhiEvent(Mutex::new(Some(event)), fence)))
    })
}

/// Gives the fence that ends when the event is signalled.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_event_fence(event: Option<&RhiEvent>, out: Option<&mut *mut RhiFence>) -> RhiStatus {
    call(|| create(out, || Ok(RhiFence(required(event, "event")?.1.clone()))))
}

/// Lets the work that waits for an event go. An event is signalled once.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_event_signal(event: Option<&RhiEvent>) -> RhiStatus {
    call(|| {
        let event = required(event, "event")?.0.lock().take();
        event.map(Event::signal).ok_or_else(|| invalid(format_args!("the event has been signalled before")))
    })
}
