//! The functions that only the simulated card has. The `sim-vulkan-control` crate wraps and documents them.

#![allow(non_snake_case)]

use std::collections::BTreeMap;
use std::ffi::c_void;

use sim_model::control::{Visit, hand};
use sim_model::inject::Injection;
use sim_vulkan_control::Driver;

use crate::driver::DRIVER;
use crate::ledger::{LEDGER, thread_id};
use crate::memory::MEMORY;

/// Identifies the card, and gives the version of these functions.
#[unsafe(no_mangle)]
extern "C" fn simVulkanInterface() -> u32 {
    3
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simVulkanTakeMisuse(visit: Visit, argument: *mut c_void) {
    let lines = std::mem::take(&mut LEDGER.lock().misuse);
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(lines.into_iter().zip(0..), visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simVulkanCalls(this_thread: bool, visit: Visit, argument: *mut c_void) {
    let mut calls = BTreeMap::<&str, u64>::new();
    for (&(thread, name), count) in &LEDGER.lock().calls {
        *calls.entry(name).or_default() += if this_thread && thread != thread_id() { 0 } else { *count };
    }
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(calls, visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simVulkanLive(visit: Visit, argument: *mut c_void) {
    let live = LEDGER.lock().live(|_| true);
    // SAFETY: the caller passes a visitor with its own argument.
    unsafe { hand(live, visit, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn simVulkanFail(name: *const u8, len: usize, nth: u64, code: u32, this_thread: bool) {
    // SAFETY: the caller passes `len` readable bytes.
    let injection = unsafe { Injection::from_raw(name, len, nth, code, this_thread.then(thread_id)) };
    LEDGER.lock().injector.arm(injection);
}

#[unsafe(no_mangle)]
extern "C" fn simVulkanDisarm() -> usize {
    LEDGER.lock().injector.disarm()
}

#[unsafe(no_mangle)]
extern "C" fn simVulkanUsed(heap: usize) -> u64 {
    MEMORY.lock().heaps[heap].used
}

#[unsafe(no_mangle)]
extern "C" fn simVulkanLimit(heap: usize, bytes: u64) {
    MEMORY.lock().heaps[heap].limit = Some(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn simVulkanStandFor(driver: Driver) -> Driver {
    std::mem::replace(&mut DRIVER.lock(), driver)
}
