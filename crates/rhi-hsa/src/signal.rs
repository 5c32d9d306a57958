//! Signals, each of which falls from 1 to 0 when one piece of work ends, and is then used again.

use std::ptr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rhi_core::Result;
use rhi_core::backend::driver_call;

use crate::agent::Gpu;
use crate::runtime::{call, fetch, log};
use crate::sys::{hsa_amd_signal_attribute_t, hsa_signal_condition_t, hsa_signal_t, hsa_wait_state_t};

/// The longest that a wait goes without looking whether the device is lost.
pub(crate) const SLICE: Duration = Duration::from_millis(50);
/// Signals of each sort that are kept. A process has only 4,096 interrupts to give to signals.
const MAX_SPARE: [usize; 2] = [4096, 1024];

/// Who waits for a signal.
#[derive(Clone, Copy)]
pub(crate) enum Waiter {
    /// Only other work, so the GPU need raise no interrupt. The host can still poll it.
    Gpu,
    Host,
}

type FreeList = Mutex<Vec<Arc<RawSignal>>>;

pub(crate) struct SignalPool {
    spare: [Arc<FreeList>; 2],
    gpu: Arc<Gpu>,
}

/// Work that waits for a signal must keep a clone until it has ended, or it could find the signal at 1 again.
#[derive(Clone)]
pub(crate) struct Signal(Arc<RawSignal>);

struct RawSignal {
    raw: hsa_signal_t,
    /// Older ROCr lets only a signal's first waiter sleep, and has the others spin. They sleep on this.
    sleeper: Mutex<()>,
    pool: Weak<FreeList>,
    waiter: Waiter,
    gpu: Arc<Gpu>,
}

impl SignalPool {
    pub(crate) fn new(gpu: &Arc<Gpu>) -> Self {
        Self { spare: Default::default(), gpu: gpu.clone() }
    }

    pub(crate) fn take(&self, waiter: Waiter) -> Result<Signal> {
        let (spare, runtime) = (&self.spare[waiter as usize], &self.gpu.runtime);
        if let Some(slot) = spare.lock().pop() {
            // SAFETY: the signal is alive, and nothing waits for it. Publishing its work releases the store.
            unsafe { (runtime.hsa_signal_silent_store_relaxed)(slot.raw, 1) };
            return Ok(Signal(slot));
        }
        let attributes = match waiter {
            Waiter::Gpu => hsa_amd_signal_attribute_t::HSA_AMD_SIGNAL_AMD_GPU_ONLY.0.into(),
            Waiter::Host => 0,
        };
        // SAFETY: the answer is a signal, and no list of consumers means any agent.
        let raw = unsafe { fetch!(runtime, hsa_amd_signal_create(1, 0, ptr::null(), attributes))? };
        let (pool, gpu) = (Arc::downgrade(spare), self.gpu.clone());
        Ok(Signal(Arc::new(RawSignal { raw, sleeper: Mutex::new(()), pool, waiter, gpu })))
    }
}

impl Signal {
    pub(crate) fn raw(&self) -> hsa_signal_t {
        self.0.raw
    }

    pub(crate) fn is_done(&self) -> bool {
        // SAFETY: the signal is alive.
        unsafe { (self.0.gpu.runtime.hsa_signal_load_scacquire)(self.raw()) <= 0 }
    }

    /// Sleeps until the signal falls, for `timeout` or a [`SLICE`] at most. It may return sooner.
    pub(crate) fn sleep(&self, timeout: Duration) {
        let (RawSignal { sleeper, gpu, .. }, timeout) = (&*self.0, timeout.min(SLICE));
        let Some(_turn) = sleeper.try_lock() else { return drop(sleeper.try_lock_for(timeout)) };
        let ticks = (timeout.as_secs_f64() * gpu.ticks_per_second as f64) as u64;
        let (below, blocked) =
            (hsa_signal_condition_t::HSA_SIGNAL_CONDITION_LT, hsa_wait_state_t::HSA_WAIT_STATE_BLOCKED);
        // SAFETY: the signal is alive.
        unsafe { (gpu.runtime.hsa_signal_wait_scacquire)(self.raw(), below, 1, ticks, blocked) };
    }

    /// Has the signal fall, in place of the GPU.
    pub(crate) fn force(&self) {
        // SAFETY: the signal is alive.
        unsafe { (self.0.gpu.runtime.hsa_signal_store_screlease)(self.raw(), 0) };
    }
}

impl Drop for Signal {
    /// If the last two clones go at once, neither may see that it is the last. The signal is then destroyed.
    fn drop(&mut self) {
        if Arc::strong_count(&self.0) == 1
            && let Some(spare) = self.0.pool.upgrade()
            && let Ok(_call) = driver_call()
        {
            // As in `Arc`'s own drop: what other owners did comes before the next use.
            std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
            let mut spare = spare.lock();
            if spare.len() < MAX_SPARE[self.0.waiter as usize] && spare.try_reserve(1).is_ok() {
                spare.push(self.0.clone());
            }
        }
    }
}

impl Drop for RawSignal {
    fn drop(&mut self) {
        // SAFETY: no work refers to the signal any more.
        log(unsafe { call!(self.gpu.runtime, hsa_signal_destroy(self.raw)) });
    }
}
