//! Events, on which host threads sleep until a GPU or another thread sets them.
//!
//! They have a lock of their own, so that no waiter is held up by a running kernel.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::doorbell;
use crate::ledger::{Out, Result, Status, export, put};

/// The kernel's limit for one process. Past it, ROCr's waits spin.
const LIMIT: u32 = 4096;
const MEMORY_EVENT: u32 = 8;
/// ROCr takes a wait that ends early for a spurious wake-up. That frees 5.2 where it would hang on a real
/// kernel: its own thread can take the event that `hsa_queue_destroy` is about to wait for.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// The GPU address of the words that a copy engine writes before it raises an event.
pub(crate) const MAILBOXES: u64 = 0x8fff_0000_0000;
pub(crate) const MAILBOX_BYTES: usize = 8 * (LIMIT as usize + 1);

/// `HsaEvent`.
#[repr(C, packed(4))]
pub(crate) struct Handle {
    pub(crate) id: u32,
    kind: u32,
    fault: MemoryFault,
    unused: u64,
    mailbox: u64,
    reserved: u32,
}

/// `HsaMemoryAccessFault`.
#[derive(Default)]
#[repr(C, packed(4))]
struct MemoryFault {
    node: u32,
    address: u64,
    not_present: u32,
    fatal: u32,
}

struct Event {
    /// The address of the [`Handle`], which ROCr reads and writes.
    handle: usize,
    kind: u32,
    manual_reset: bool,
    set: bool,
    /// 1, and one more for each time that it was set.
    age: u64,
    waiters: Vec<Arc<Condvar>>,
}

impl Event {
    fn raise(&mut self) {
        self.set = self.manual_reset || self.waiters.is_empty();
        self.age += 1;
        for waiter in self.waiters.drain(..) {
            waiter.notify_one();
        }
    }
}

static EVENTS: Mutex<BTreeMap<u32, Event>> = Mutex::new(BTreeMap::new());

pub(crate) fn count() -> usize {
    EVENTS.lock().len()
}

/// Sets an event, if it exists.
pub(crate) fn raise(id: u32) {
    EVENTS.lock().entry(id).and_modify(Event::raise);
}

/// Tells ROCr of a memory fault.
pub(crate) fn raise_fault(node: u32, address: u64) {
    for event in EVENTS.lock().values_mut().filter(|event| event.kind == MEMORY_EVENT) {
        let fault = MemoryFault { node, address, not_present: 1, fatal: 1 };
        // SAFETY: the handle lives as long as its entry. ROCr reads it once the event wakes it.
        unsafe { (*(event.handle as *mut Handle)).fault = fault };
        event.raise();
    }
}

/// Sleeps until one of `ids` is set, or is older than its entry in `ages`, which are then brought up to date.
fn wait(ids: &[u32], milliseconds: u32, ages: &mut [u64]) -> Result {
    // The thread may just have stored to a signal for which a queue waits.
    doorbell::wake();
    let mut events = EVENTS.lock();
    let before: Vec<u64> = ids.iter().map(|id| events.get(id).map_or(0, |event| event.age)).collect();
    let mut ready = ages.iter().zip(&before).any(|(&seen, &age)| seen != 0 && seen != age);
    for id in ids {
        let event = events.get_mut(id).ok_or(Status::InvalidHandle)?;
        ready |= event.set;
        event.set &= event.manual_reset;
    }
    let waiter = Arc::new(Condvar::new());
    if !ready {
        for id in ids {
            events.entry(*id).and_modify(|event| event.waiters.push(waiter.clone()));
        }
        waiter.wait_until(
            &mut events,
            Instant::now() + MAX_WAIT.min(Duration::from_millis(milliseconds.into())),
        );
    }
    for (index, id) in ids.iter().enumerate() {
        let event = events.get_mut(id).ok_or(Status::InvalidHandle)?;
        event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
        ready |= event.age != before[index];
        if let Some(seen) = ages.get_mut(index).filter(|seen| **seen != 0) {
            *seen = event.age;
        }
    }
    if ready { Ok(()) } else { Err(Status::Timeout) }
}

/// [`wait`] on ROCr's arrays. `ages` is null or as long as `handles`, and a handle is null or live.
unsafe fn wait_raw(handles: &[*const Handle], all: bool, milliseconds: u32, ages: *mut u64) -> Result {
    if all && handles.len() > 1 {
        return Err(Status::NotSupported);
    }
    // SAFETY: the caller's promise.
    unsafe {
        let ids: Option<Vec<u32>> =
            handles.iter().map(|&handle| (!handle.is_null()).then(|| (*handle).id)).collect();
        let ages = if ages.is_null() { &mut [] } else { slice::from_raw_parts_mut(ages, handles.len()) };
        wait(&ids.ok_or(Status::InvalidHandle)?, milliseconds, ages)
    }
}

export! {
    fn hsaKmtCreateEvent(kind: &u32, manual_reset: bool, set: bool, out: Out<*mut Handle>) {
        let mut events = EVENTS.lock();
        let next = events.last_key_value().map_or(1, |(last, _)| last + 1);
        let id = (next..=LIMIT).chain(1..next).find(|id| !events.contains_key(id)).ok_or(Status::Error)?;
        let (kind, mailbox) = (*kind, MAILBOXES + 8 * u64::from(id));
        let handle = Handle { id, kind, fault: MemoryFault::default(), unused: 0, mailbox, reserved: 0 };
        let handle = Box::into_raw(Box::new(handle));
        events.insert(id, Event { handle: handle as usize, kind, manual_reset, set, age: 1, waiters: Vec::new() });
        put(out, handle)
    }

    fn hsaKmtDestroyEvent(handle: *mut Handle) {
        if handle.is_null() {
            return Err(Status::InvalidHandle);
        }
        // SAFETY: `hsaKmtCreateEvent` made it, and ROCr gives it up.
        let handle = unsafe { Box::from_raw(handle) };
        EVENTS.lock().remove(&{ handle.id }).as_mut().map(Event::raise).ok_or(Status::InvalidHandle)
    }

    fn hsaKmtSetEvent(handle: Option<&Handle>) {
        handle.map(|handle| raise(handle.id)).ok_or(Status::InvalidHandle)
    }

    fn hsaKmtWaitOnEvent(handle: *const Handle, milliseconds: u32) {
        // SAFETY: ROCr passes an event of its own.
        unsafe { wait_raw(&[handle], false, milliseconds, std::ptr::null_mut()) }
    }

    fn hsaKmtWaitOnEvent_Ext(handle: *const Handle, milliseconds: u32, age: *mut u64) {
        // SAFETY: ROCr passes an event of its own, and one age.
        unsafe { wait_raw(&[handle], false, milliseconds, age) }
    }

    fn hsaKmtWaitOnMultipleEvents(handles: *const *const Handle, count: u32, all: bool, milliseconds: u32) {
        // SAFETY: ROCr passes `count` events of its own.
        unsafe { wait_raw(slice::from_raw_parts(handles, count as usize), all, milliseconds, std::ptr::null_mut()) }
    }

    fn hsaKmtWaitOnMultipleEvents_Ext(handles: *const *const Handle, count: u32, all: bool, milliseconds: u32, ages: *mut u64) {
        // SAFETY: ROCr passes `count` events of its own, and as many ages.
        unsafe { wait_raw(slice::from_raw_parts(handles, count as usize), all, milliseconds, ages) }
    }
}
