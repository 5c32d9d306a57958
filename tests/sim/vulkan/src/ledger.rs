//! The calls that have been made, the objects that exist, and what the program did wrong.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sim_model::inject::{Injector, LOSE};

use crate::device;
use crate::engine::Loss;

pub(crate) static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub(crate) struct Ledger {
    /// By thread and function.
    pub(crate) calls: FxHashMap<(u64, &'static str), u64>,
    pub(crate) injector: Injector,
    pub(crate) misuse: Vec<String>,
    /// Each object's type and handle, and its device.
    objects: FxHashMap<(&'static str, u64), vk::Device>,
}

impl Ledger {
    /// How many objects of each type exist, on the devices that `counts` picks.
    pub(crate) fn live(&self, counts: impl Fn(vk::Device) -> bool) -> BTreeMap<&'static str, u64> {
        let mut live = BTreeMap::new();
        for ((kind, _), _) in self.objects.iter().filter(|(_, device)| counts(**device)) {
            *live.entry(*kind).or_default() += 1;
        }
        live
    }
}

pub(crate) fn thread_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static ID: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    ID.with(|id| *id)
}

/// Counts a call that cannot fail.
pub(crate) fn count(name: &'static str) {
    *LEDGER.lock().calls.entry((thread_id(), name)).or_default() += 1;
}

/// Counts a call, and fails it if that is due. A loss is left for the calls that may report it.
pub(crate) fn enter(name: &'static str, device: vk::Device) -> Result<(), vk::Result> {
    let (mut ledger, thread) = (LEDGER.lock(), thread_id());
    *ledger.calls.entry((thread, name)).or_default() += 1;
    let Some(code) = ledger.injector.intercept(name, thread) else { return Ok(()) };
    drop(ledger);
    let loss = match vk::Result::from_raw(code as i32) {
        _ if code == LOSE => Loss::Quiet,
        vk::Result::ERROR_DEVICE_LOST => Loss::Plain,
        code => return Err(code),
    };
    match device::find(device) {
        Some(engine) => engine.lose(loss),
        None if name == "vkCreateDevice" => return Err(vk::Result::ERROR_DEVICE_LOST),
        None => {}
    }
    Ok(())
}

/// Reports misuse, and returns the code for a call that cannot go on.
pub(crate) fn misuse(kind: &str, message: impl Display) -> vk::Result {
    let line = format!("{kind}: {message}");
    eprintln!("sim-vulkan: misuse: {line}");
    LEDGER.lock().misuse.push(line);
    vk::Result::ERROR_UNKNOWN
}

/// Reports misuse and leaves the function, unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:literal, $($message:tt)+) => {
        if !$condition {
            return Err($crate::ledger::misuse($kind, format_args!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Notes the object at `made` if `code` says that there is one, and returns `code`.
///
/// # Safety
/// `made` is readable.
pub(crate) unsafe fn born<H: Handle + Copy>(
    kind: &'static str,
    device: vk::Device,
    made: *const H,
    code: vk::Result,
) -> vk::Result {
    if code == vk::Result::SUCCESS {
        // SAFETY: the caller's promise.
        LEDGER.lock().objects.insert((kind, unsafe { *made }.as_raw()), device);
    }
    code
}

/// Forgets an object, and returns whether there is one to destroy.
pub(crate) fn died(kind: &'static str, handle: impl Handle) -> bool {
    let raw = handle.as_raw();
    let existed = LEDGER.lock().objects.remove(&(kind, raw)).is_some();
    if !existed && raw != 0 {
        _ = misuse("handle", format_args!("the {kind} {raw:#x} is destroyed, but does not exist"));
    }
    existed
}

/// Reports and forgets the objects of a device that is being destroyed.
pub(crate) fn orphan(device: vk::Device) {
    let left = LEDGER.lock().live(|owner| owner == device);
    if !left.is_empty() {
        LEDGER.lock().objects.retain(|_, owner| *owner != device);
        _ = misuse("leak", format_args!("a device is destroyed before its objects: {left:?}"));
    }
}
