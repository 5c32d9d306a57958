//! What a case can make a wrapped driver do, and what it can learn about it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crossrhi::{Error, ErrorKind, Result};
use parking_lot::{Condvar, Mutex};

use crate::check::eventually;

/// Part of the message of every error that is made here.
pub(crate) const INJECTED: &str = "injected fault";

/// A driver call that can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    Open,
    Allocate,
    CreateQueue,
    Import,
    #[cfg(target_os = "linux")]
    Semaphore,
    Submit,
    Wait,
    Report,
}

impl Call {
    /// Those that a wrapped backend has.
    pub(crate) const ALL: [Self; 7] =
        [Self::Open, Self::Allocate, Self::CreateQueue, Self::Import, Self::Submit, Self::Wait, Self::Report];
}

#[derive(Default)]
pub(crate) struct Faults {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// How many calls of each sort have been made.
    calls: HashMap<Call, u64>,
    /// Which of them fail, by number.
    traps: HashMap<Call, (Range<u64>, ErrorKind)>,
    fired: u64,
    lost: bool,
    stalled: bool,
    /// Devices and queues that have not been dropped.
    live: u64,
}

/// While this lives, no work is seen to end, as on a device that is busy with a long kernel.
pub(crate) struct Stall(Arc<Faults>);

/// Counts a native object for as long as it lives.
pub(super) struct Live(pub(super) Arc<Faults>);

impl Faults {
    /// Lets `skip` more calls of this sort pass, and fails the one after.
    pub(crate) fn fail_one(&self, call: Call, skip: u64, kind: ErrorKind) {
        self.fail_some(call, skip, 1, kind);
    }

    /// As [`fail_one`](Self::fail_one), for `count` calls in a row.
    pub(crate) fn fail_some(&self, call: Call, skip: u64, count: u64, kind: ErrorKind) {
        let next = self.calls(call) + skip;
        self.state.lock().traps.insert(call, (next..next + count, kind));
    }

    pub(crate) fn fail_all(&self, call: Call, kind: ErrorKind) {
        self.state.lock().traps.insert(call, (0..u64::MAX, kind));
    }

    /// Fails no more calls, and returns how many have failed since the last time.
    pub(crate) fn heal(&self) -> u64 {
        let mut state = self.state.lock();
        state.traps.clear();
        std::mem::take(&mut state.fired)
    }

    /// Fails every call from now on with `DeviceLost`, those that are waiting included.
    pub(crate) fn lose(&self) {
        self.state.lock().lost = true;
        self.changed.notify_all();
    }

    /// Lets new devices work again after a loss.
    pub(crate) fn revive(&self) {
        let mut state = self.state.lock();
        (state.lost, state.fired) = (false, 0);
    }

    #[cfg(target_os = "linux")]
    pub(super) fn is_lost(&self) -> bool {
        self.state.lock().lost
    }

    pub(crate) fn stall(self: &Arc<Self>) -> Stall {
        self.state.lock().stalled = true;
        Stall(self.clone())
    }

    pub(crate) fn calls(&self, call: Call) -> u64 {
        self.state.lock().calls.get(&call).copied().unwrap_or(0)
    }

    /// How many native devices and queues exist.
    pub(crate) fn live(&self) -> u64 {
        self.state.lock().live
    }

    /// Asserts that every native device and queue is dropped. Any buffer that core still held would
    /// keep its device.
    #[track_caller]
    pub(crate) fn expect_released(&self, after: impl std::fmt::Display) {
        eventually(format_args!("the driver's objects are released after {after}"), || self.live() == 0);
    }

    pub(super) fn enter(&self, call: Call) -> Result<()> {
        let mut state = self.state.lock();
        let count = state.calls.entry(call).or_default();
        let number = std::mem::replace(count, *count + 1);
        let trapped =
            state.traps.get(&call).filter(|(numbers, _)| numbers.contains(&number)).map(|trap| trap.1);
        let Some(kind) = state.lost.then_some(ErrorKind::DeviceLost).or(trapped) else { return Ok(()) };
        state.fired += 1;
        state.lost = kind == ErrorKind::DeviceLost;
        self.changed.notify_all();
        Err(Error::new(kind, format_args!("{INJECTED} in {call:?}")))
    }

    /// Sits out a stall for at most `timeout`, and returns whether it is over.
    pub(super) fn resumes_within(&self, timeout: Duration) -> bool {
        let stalled = |state: &mut State| state.stalled && !state.lost;
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, stalled, timeout);
        !stalled(&mut state)
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        self.0.state.lock().stalled = false;
        self.0.changed.notify_all();
    }
}

impl Live {
    pub(super) fn new(faults: &Arc<Faults>) -> Self {
        faults.state.lock().live += 1;
        Self(faults.clone())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.0.state.lock().live -= 1;
    }
}
