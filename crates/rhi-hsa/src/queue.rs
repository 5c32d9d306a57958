//! ROCr's queues. One is made when none is spare, and never destroyed: making one takes milliseconds, ROCr 5.2
//! can hang while it destroys one, and 6.1 reads every queue that it has ever made when memory runs out.

use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use rhi_core::backend::driver_call;
use rhi_core::{Priority, Result, ensure};

use crate::agent::Gpu;
use crate::fault::{self, Health, Listener, QueueErrorState};
use crate::runtime::{Handle, Runtime, call, fetch, log};
use crate::sys::{
    HSA_STATUS_CU_MASK_REDUCED, hsa_amd_queue_priority_t as Level, hsa_queue_t, hsa_queue_type_t,
};

const PACKETS: u32 = 4096;

/// All of our queues, on all GPUs.
#[derive(Default)]
pub(crate) struct Queues(Mutex<Vec<Entry>>);

struct Entry {
    raw: Handle<*mut hsa_queue_t>,
    agent: u64,
    /// The queue's error callback points to this.
    listener: Arc<Listener>,
    /// It is sound, has no mask, and is of normal priority.
    is_spare: bool,
}

/// One device's lease of a queue.
pub(crate) struct Queue {
    raw: Handle<*mut hsa_queue_t>,
    pub(crate) priority: Priority,
    masked: bool,
    health: Arc<Health>,
    runtime: Arc<Runtime>,
}

impl Queues {
    fn take(&self, gpu: &Gpu, health: &Arc<Health>) -> Result<*mut hsa_queue_t> {
        let mut all = self.0.lock();
        for spare in all.iter_mut().filter(|entry| entry.is_spare && entry.agent == gpu.raw.handle) {
            spare.is_spare = false;
            let mut state = spare.listener.lock();
            if !state.has_stopped {
                state.user = Some(health.clone());
                return Ok(spare.raw.0);
            }
            drop(state);
            // SAFETY: the queue is alive.
            log(unsafe { call!(gpu.runtime, hsa_queue_inactivate(spare.raw.0)) });
        }
        let listener =
            Arc::new(Listener::new(QueueErrorState { user: Some(health.clone()), has_stopped: false }));
        let (size, kind) = (PACKETS.min(gpu.max_queue_size), hsa_queue_type_t::HSA_QUEUE_TYPE_MULTI.0);
        let (callback, data, unknown) =
            (Some(fault::on_queue_error as _), Arc::as_ptr(&listener).cast_mut().cast(), u32::MAX);
        // SAFETY: the entry keeps the listener for as long as the queue exists.
        let raw = unsafe {
            fetch!(gpu.runtime, hsa_queue_create(gpu.raw, size, kind, callback, data, unknown, unknown))?
        };
        all.push(Entry { raw: Handle(raw), agent: gpu.raw.handle, listener, is_spare: false });
        Ok(raw)
    }

    fn give_back(&self, raw: Handle<*mut hsa_queue_t>, is_sound: bool) {
        if let Some(entry) = self.0.lock().iter_mut().find(|entry| entry.raw == raw) {
            (entry.is_spare, entry.listener.lock().user) = (is_sound, None);
        }
    }
}

impl Queue {
    /// A queue that uses only the compute units whose bits are set in `mask`, if there is one. Its errors
    /// go to `health`.
    pub(crate) fn lease(
        gpu: &Gpu,
        health: &Arc<Health>,
        priority: Priority,
        mask: Option<&[u32]>,
    ) -> Result<Self> {
        let (runtime, raw) = (&gpu.runtime, gpu.runtime.queues.take(gpu, health)?);
        let queue = Self {
            raw: Handle(raw),
            priority,
            masked: mask.is_some(),
            health: health.clone(),
            runtime: runtime.clone(),
        };
        // SAFETY: the queue is alive, and the mask has that many bits.
        unsafe {
            // The hardware may not notice if this is set later. It only stamps packets that have a signal.
            call!(runtime, hsa_amd_profiling_set_profiler_enabled(raw, 1))?;
            if priority == Priority::High {
                call!(runtime, hsa_amd_queue_set_priority(raw, Level::HSA_AMD_QUEUE_PRIORITY_HIGH))?;
            }
            if let Some(mask) = mask {
                let status = (runtime.hsa_amd_queue_cu_set_mask)(raw, 32 * mask.len() as u32, mask.as_ptr());
                ensure!(
                    status.0 != HSA_STATUS_CU_MASK_REDUCED,
                    Unsupported,
                    "HSA_CU_MASK withholds some of these compute units"
                );
                runtime.check("hsa_amd_queue_cu_set_mask", status)?;
            }
        }
        Ok(queue)
    }

    pub(crate) fn raw(&self) -> *mut hsa_queue_t {
        self.raw.0
    }

    /// Takes the queue off the GPU for good, with whatever it is running.
    pub(crate) fn stop(&self) {
        // SAFETY: the queue is alive.
        log(unsafe { call!(self.runtime, hsa_queue_inactivate(self.raw())) });
    }

    fn reset(&self) -> Result<()> {
        self.health.check(&self.runtime)?;
        // SAFETY: the queue is alive, and a mask of no bits means all units.
        unsafe {
            if self.priority == Priority::High {
                call!(
                    self.runtime,
                    hsa_amd_queue_set_priority(self.raw(), Level::HSA_AMD_QUEUE_PRIORITY_NORMAL)
                )?;
            }
            match self
                .masked
                .then(|| (self.runtime.hsa_amd_queue_cu_set_mask)(self.raw(), 0, ptr::dangling()))
            {
                Some(status) if status.0 != HSA_STATUS_CU_MASK_REDUCED => {
                    self.runtime.check("hsa_amd_queue_cu_set_mask", status)
                }
                _ => Ok(()),
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        let is_sound = self.reset().inspect_err(|_| self.stop()).is_ok();
        self.runtime.queues.give_back(self.raw, is_sound);
    }
}
