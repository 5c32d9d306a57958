//! The calls that may wait for the whole card, and here always do.
//!
//! CUDA does not promise the wait, so it tells the program nothing: to free what unfinished work uses is still misuse.

use parking_lot::MutexGuard;
use sim_model::clock::Clock;

use crate::driver::{Driver, nap};

/// They free what one card uses. The header says that `cuMemFree` and `cuMemUnmap` may synchronise.
const DEVICE_FREES: [&str; 3] = ["cuMemFree_v2", "cuMemUnmap", "cuModuleUnload"];
/// They free what every card may use.
const HOST_FREES: [&str; 2] = ["cuMemFreeHost", "cuMemHostUnregister"];
/// The header calls the first synchronous, and the guide says that loading code may synchronise a context.
const OTHERS: [&str; 3] = ["cuMemSetAccess", "cuModuleLoadData", "cuModuleLoadDataEx"];

#[derive(Default)]
pub(crate) struct Stalls {
    /// How many holds a test has on all frees.
    pub(crate) holds: usize,
    /// The calls that are waiting now.
    pub(crate) waiting: usize,
}

/// If the present call is one of these, blocks until the work that was submitted before it has run, and, if it
/// frees, until no test holds it. Other threads can call the driver meanwhile.
pub(crate) fn stall(driver: &mut MutexGuard<'_, Driver>) {
    let name = driver.call;
    let on_every_card = HOST_FREES.contains(&name);
    let frees = on_every_card || DEVICE_FREES.contains(&name);
    if !frees && !OTHERS.contains(&name) {
        return;
    }
    let current = driver.thread().contexts.last().copied().map(|card| driver.contexts[card].device);
    let mut goal = Clock::default();
    for (card, context) in driver.contexts.iter().enumerate() {
        if on_every_card || Some(context.device) == current {
            goal.join(&driver.scheduler.tails(card));
        }
    }
    loop {
        driver.run(&goal);
        if driver.scheduler.has_run(&goal) && !(frees && driver.stalls.holds > 0) {
            return;
        }
        driver.stalls.waiting += 1;
        nap(driver);
        driver.stalls.waiting -= 1;
    }
}
