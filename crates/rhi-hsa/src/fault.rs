//! Callbacks for queue errors and memory faults. ROCr reports both on a thread of its own, and the signals
//! of the work concerned never change, so every wait also looks here.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rhi_core::{Result, error};

use crate::runtime::{Runtime, call};
use crate::signal::Signal;
use crate::sys::{
    hsa_amd_event_t, hsa_amd_event_type_t as Event, hsa_queue_t, hsa_signal_condition_t, hsa_signal_value_t,
    hsa_status_t as Status,
};

/// The kernel's driver never again runs a process's queues on a GPU where it has faulted, and ROCr reports
/// only a process's first fault. So one fault ends HSA for the whole process.
static FAULT: OnceLock<String> = OnceLock::new();
static OPEN_DEVICES: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn check_process() -> Result<()> {
    FAULT
        .get()
        .map_or(Ok(()), |fault| Err(error!(DeviceLost, "{fault}; only a new process can use HSA again")))
}

/// Waits until ROCr's thread has handled an event that is pending, if there is one. `marker` is a signal for this alone.
///
/// ROCr suspends a queue that has had an error, and a build with assertions aborts if we have stopped that meanwhile.
pub(crate) fn let_handlers_run(runtime: &Runtime, marker: Signal) -> Result<()> {
    unsafe extern "C" fn report(_: hsa_signal_value_t, argument: *mut c_void) -> bool {
        // SAFETY: this is the box below, and returning false ends the calls.
        _ = unsafe { Box::from_raw(argument.cast::<Sender<()>>()) }.send(());
        false
    }
    let ((sender, receiver), equal) =
        (mpsc::channel::<()>(), hsa_signal_condition_t::HSA_SIGNAL_CONDITION_EQ);
    let argument = Box::into_raw(Box::new(sender)).cast();
    marker.force();
    // SAFETY: the signal is alive, and ROCr keeps it so. Of the handlers that are due, it runs the newest last.
    unsafe { call!(runtime, hsa_amd_signal_async_handler(marker.raw(), equal, 0, Some(report), argument)) }?;
    _ = receiver.recv_timeout(Duration::from_secs(1));
    Ok(())
}

/// Keeps ROCr from aborting the process at a fault.
pub(crate) fn watch_process(runtime: &Runtime) -> Result<()> {
    // SAFETY: the handler uses only statics, so it may be called at any time.
    unsafe {
        call!(runtime, hsa_amd_register_system_event_handler(Some(on_system_event), std::ptr::null_mut()))
    }
}

unsafe extern "C" fn on_system_event(event: *const hsa_amd_event_t, _: *mut c_void) -> Status {
    // SAFETY: ROCr passes a live event, whose type says which part of the union is set.
    let fault = unsafe {
        match (*event).event_type {
            Event::HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
                let fault = (*event).__bindgen_anon_1.memory_fault;
                format!(
                    "a GPU had a memory fault at {:#x} (reason {:#x})",
                    fault.virtual_address, fault.fault_reason_mask
                )
            }
            Event::HSA_AMD_GPU_HW_EXCEPTION_EVENT => "a GPU has been reset".to_owned(),
            _ => return Status::HSA_STATUS_ERROR,
        }
    };
    FAULT.get_or_init(|| fault);
    // With no device of ours open, the fault is another library's, which would hang if ROCr did not abort.
    if OPEN_DEVICES.load(Ordering::Relaxed) > 0 {
        Status::HSA_STATUS_SUCCESS
    } else {
        Status::HSA_STATUS_ERROR
    }
}

/// Whether one device still works.
pub(crate) struct Health {
    queue_error: OnceLock<Status>,
}

impl Health {
    pub(crate) fn new() -> Self {
        OPEN_DEVICES.fetch_add(1, Ordering::Relaxed);
        Self { queue_error: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn check(&self, runtime: &Runtime) -> Result<()> {
        check_process()?;
        let failed = |&status| Err(error!(DeviceLost, "a queue stopped with {}", runtime.describe(status)));
        self.queue_error.get().map_or(Ok(()), failed)
    }
}

impl Drop for Health {
    fn drop(&mut self) {
        OPEN_DEVICES.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Where ROCr's callback records a queue's error.
pub(crate) type Listener = Mutex<QueueErrorState>;

pub(crate) struct QueueErrorState {
    /// The device that is using the queue.
    pub(crate) user: Option<Arc<Health>>,
    /// There has been an error, which may have come while the queue had no user.
    pub(crate) has_stopped: bool,
}

/// # Safety
/// `listener` points to a live [`Listener`].
pub(crate) unsafe extern "C" fn on_queue_error(status: Status, _: *mut hsa_queue_t, listener: *mut c_void) {
    // SAFETY: the caller vouches for the pointer.
    let mut state = unsafe { &*listener.cast::<Listener>() }.lock();
    state.has_stopped = true;
    if let Some(health) = &state.user {
        health.queue_error.get_or_init(|| status);
    }
}
