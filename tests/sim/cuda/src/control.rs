//! The functions that only the simulator has. The `sim-cuda-control` crate wraps and documents them.

#![allow(non_snake_case)]

use std::collections::BTreeMap;
use std::ffi::c_void;

use sim_model::control::{Visit, hand};
use sim_model::inject::Injection;

use crate::driver::{DRIVER, thread_id};
use crate::memory::Allocation;

/// Identifies the simulator, and gives the version of these functions.
#[unsafe(no_mangle)]
extern "C" fn simCudaInterface() -> u32 {
    2
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simCudaTakeMisuse(visit: Visit, argument: *mut c_void) {
    let lines = std::mem::take(&mut DRIVER.lock().misuse);
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(lines.into_iter().zip(0..), visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simCudaCalls(this_thread: bool, visit: Visit, argument: *mut c_void) {
    let mut calls = BTreeMap::<&str, u64>::new();
    for (_, thread) in DRIVER.lock().threads.iter().filter(|&(&id, _)| !this_thread || id == thread_id()) {
        thread.calls.iter().for_each(|(&name, count)| *calls.entry(name).or_default() += count);
    }
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(calls, visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simCudaLive(visit: Visit, argument: *mut c_void) {
    let driver = DRIVER.lock();
    let count = |kind: fn(&Allocation) -> bool| {
        driver.memory.live.values().filter(|found| kind(found)).count() as u64
    };
    let live = [
        ("context references", driver.contexts.iter().map(|context| context.references).sum()),
        ("device allocations", count(Allocation::is_device)),
        ("managed allocations", count(Allocation::is_managed)),
        ("pinned allocations", count(Allocation::is_pinned)),
        ("registrations", count(Allocation::is_registered)),
        ("external memories", driver.externals.len() as u64),
        (
            "dedicated external memories",
            driver.externals.iter().filter(|found| found.dedicated).count() as u64,
        ),
        ("external semaphores", driver.semaphores.len() as u64),
        ("allocation handles", driver.physicals.len() as u64),
        ("reservations", driver.reservations.len() as u64),
        ("streams", driver.streams.len() as u64),
        ("events", driver.events.len() as u64),
        ("modules", driver.modules.len() as u64),
        ("graphs", driver.graphs.len() as u64),
        ("executable graphs", driver.executables.len() as u64),
    ];
    drop(driver);
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(live, visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simCudaFail(name: *const u8, len: usize, nth: u64, code: u32, this_thread: bool) {
    // SAFETY: the caller passes `len` readable bytes.
    let injection = unsafe { Injection::from_raw(name, len, nth, code, this_thread.then(thread_id)) };
    DRIVER.lock().injector.arm(injection);
}

#[unsafe(no_mangle)]
extern "C" fn simCudaDisarm() -> usize {
    DRIVER.lock().injector.disarm()
}

#[unsafe(no_mangle)]
extern "C" fn simCudaRaise(device: i32, code: u32) -> bool {
    let mut driver = DRIVER.lock();
    let card = driver.card(device).ok().filter(|&card| code != 0 && driver.contexts[card].references > 0);
    card.map(|card| driver.kill(card, code)).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn simCudaHoldFrees(hold: bool) {
    let stalls = &mut DRIVER.lock().stalls;
    stalls.holds = if hold { stalls.holds + 1 } else { stalls.holds - 1 };
}

#[unsafe(no_mangle)]
extern "C" fn simCudaStalled() -> usize {
    DRIVER.lock().stalls.waiting
}
