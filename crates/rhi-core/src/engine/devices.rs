//! Every device of the process that is open, or still has work.

use std::sync::{Arc, Weak};

use crate::base::sync::{Mutex, rank};
use crate::base::without_blocking;
use crate::engine::Scheduler;

static DEVICES: Mutex<Vec<Weak<Scheduler>>, rank::Registry> = Mutex::global(Vec::new());

pub(super) fn register_device(device: &Arc<Scheduler>) {
    #[cfg(unix)]
    crate::base::EXIT_HOOKS.get_or_init(|| crate::base::ExitHooks { wait: await_drivers, any_is_awaited });
    let mut devices = DEVICES.lock();
    devices.retain(|device| device.strong_count() > 0);
    devices.push(Arc::downgrade(device));
}

fn all() -> Vec<Arc<Scheduler>> {
    DEVICES.lock().iter().filter_map(Weak::upgrade).collect()
}

pub(crate) fn with_each_device(visit: impl Fn(&Scheduler)) {
    let devices = all();
    devices.iter().for_each(|device| visit(device));
    // One of them may have no other holder by now, and the caller may hold any lock.
    without_blocking("a device's destructor", || drop(devices));
}

/// For the exit handler: waits for the work that must end before the drivers are unloaded. It retires none of it, and
/// drops nothing. Returns false if some is still running at `deadline`.
#[cfg(unix)]
fn await_drivers(deadline: std::time::Instant) -> bool {
    let devices = undropped(all()).filter(|device| device.profile.work_must_end_before_exit);
    devices.flat_map(|device| undropped(device.status.queues())).all(|queue| queue.await_driver(deadline))
}

/// For the exit handler: whether any device has a driver that it would wait for.
#[cfg(unix)]
fn any_is_awaited() -> bool {
    undropped(all()).any(|device| device.profile.work_must_end_before_exit)
}

/// Keeps each share for good, since dropping the last would call a driver. The list itself is freed, or leak checkers would report it.
#[cfg(unix)]
fn undropped<T: 'static>(shares: Vec<Arc<T>>) -> impl Iterator<Item = std::mem::ManuallyDrop<Arc<T>>> {
    Vec::from_iter(shares.into_iter().map(std::mem::ManuallyDrop::new)).into_iter()
}
