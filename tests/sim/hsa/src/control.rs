//! The functions that only the emulator has. The `sim-hsa-control` crate wraps and documents them.

#![allow(non_snake_case)]

use std::collections::BTreeMap;
use std::ffi::c_void;

use sim_model::control::{Visit, hand};
use sim_model::inject::Injection;

use crate::driver::DRIVER;
use crate::ledger::{LEDGER, thread_id};
use crate::memory::Kind;
use crate::queue::Role;
use crate::{doorbell, event};

/// Identifies the emulator, and gives the version of these functions.
#[unsafe(no_mangle)]
extern "C" fn simHsaInterface() -> u32 {
    1
}

/// Defines functions that hand the pairs which their bodies make to a visitor. Nothing is locked meanwhile.
macro_rules! visit {
    ($(fn $name:ident($($parameter:ident: $type:ty)?) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type,)? visit: Visit, argument: *mut c_void) {
            let pairs = $body;
            // SAFETY: the caller passes a visitor with its own argument.
            unsafe { hand(pairs, visit, argument) }
        }
    )+};
}

visit! {
    fn simHsaTakeMisuse() {
        std::mem::take(&mut LEDGER.lock().misuse).into_iter().zip(0..)
    }

    fn simHsaCalls(this_thread: bool) {
        let mut calls = BTreeMap::<&str, u64>::new();
        for (&(thread, name), count) in &LEDGER.lock().calls {
            *calls.entry(name).or_default() += if !this_thread || thread == thread_id() { *count } else { 0 };
        }
        calls
    }

    fn simHsaLive() {
        let driver = DRIVER.lock();
        let memory = driver.memory.allocations.values().filter_map(|found| match found.kind {
            Kind::Device => Some("device allocations"),
            Kind::Host => Some("host allocations"),
            Kind::Kernarg => Some("kernarg allocations"),
            Kind::Locked { .. } => Some("locks"),
            Kind::Imported => Some("imports"),
            Kind::Mailboxes => None,
        });
        let queues = driver.queues.iter().map(|queue| if queue.role == Role::Program { "queues" } else { "runtime queues" });
        let mut live = BTreeMap::from([("runtime references", driver.references), ("events", event::count() as u64)]);
        memory.chain(queues).for_each(|name| *live.entry(name).or_default() += 1);
        live
    }

    fn simHsaActivity(gpu: usize) {
        let mut driver = DRIVER.lock();
        driver.listen();
        let name = |role, name| match (role, name) {
            (Role::Runtime, _) => format!("runtime {name}"),
            (Role::Copy, "doorbells") => format!("copy {name}"),
            _ => String::from(name),
        };
        let counts = driver.gpus.get(gpu).into_iter().flat_map(|gpu| &gpu.activity);
        counts.map(|(&(role, what), &count)| (name(role, what), count)).collect::<Vec<_>>()
    }

    fn simHsaQueues(gpu: usize) {
        let driver = DRIVER.lock();
        let queues = driver.queues.iter().filter(|queue| queue.gpu == gpu && queue.role == Role::Program);
        let fields = queues.flat_map(|queue| {
            [("priority", queue.priority as u64), ("compute units", queue.compute_units.into()), ("size", queue.size)]
        });
        fields.collect::<Vec<_>>()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simHsaFail(name: *const u8, len: usize, nth: u64, code: u32, this_thread: bool) {
    // SAFETY: the caller passes `len` readable bytes.
    let injection = unsafe { Injection::from_raw(name, len, nth, code, this_thread.then(thread_id)) };
    LEDGER.lock().injector.arm(injection);
}

#[unsafe(no_mangle)]
extern "C" fn simHsaDisarm() -> usize {
    LEDGER.lock().injector.disarm()
}

#[unsafe(no_mangle)]
extern "C" fn simHsaHold(gpu: usize, hold: bool) {
    if let Some(gpu) = DRIVER.lock().gpus.get_mut(gpu) {
        gpu.holds = gpu.holds.saturating_add_signed(if hold { 1 } else { -1 });
    }
    doorbell::wake();
}

#[unsafe(no_mangle)]
extern "C" fn simHsaQueueError(gpu: usize) -> bool {
    let mut driver = DRIVER.lock();
    driver.listen();
    driver.stop_program(gpu)
}

#[unsafe(no_mangle)]
extern "C" fn simHsaMemoryFault(gpu: usize) -> bool {
    let mut driver = DRIVER.lock();
    let exists = driver.references > 0 && gpu < driver.config.gpus;
    exists.then(|| driver.fault(gpu, 0)).is_some()
}
