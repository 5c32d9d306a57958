//! A registry of pinned host pages, for drivers that pin a range once for the whole process.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Weak};

use crate::base::sync::{Condvar, Mutex, MutexGuard, rank};
use crate::base::{ErrorKind, MAX_SLEEP, Result, driver_call};
use crate::contract::Access;

/// The ranges that one driver has pinned, each with a count of its users. `C` is the driver's context.
pub struct PinRegistry<C> {
    /// By first address. Pinning is slow and unpinning may wait for every card, so neither runs under this lock.
    ranges: Mutex<BTreeMap<usize, (usize, State<C>)>, rank::Leaf>,
    /// Notified when a range stops being [busy](State::Busy).
    settled: Condvar,
    allows_overlap: bool,
    unpin: fn(&C, &C, usize) -> Result<()>,
}

enum State<C> {
    /// A thread is in the driver, to pin or unpin the range.
    Busy,
    /// The pin would end with the context that made it, so that is kept.
    Pinned { users: usize, address: u64, access: Access, owner: Arc<C> },
    /// The driver has refused to unpin it. Other pages may lie at these addresses by now, so it is never shared.
    Stale(Weak<C>),
}

/// One use of a pinned range. Dropping the last unpins it.
pub struct PinnedPages<C: 'static> {
    /// The address that pinning the range gave.
    pub address: u64,
    start: usize,
    context: Arc<C>,
    registry: &'static PinRegistry<C>,
}

impl<C> PinRegistry<C> {
    /// `allows_overlap` says that the driver takes overlapping ranges with different starts. `unpin` gets the
    /// context that pinned a range, that of its last user, and its start. No work uses the pages by then.
    pub const fn new(allows_overlap: bool, unpin: fn(&C, &C, usize) -> Result<()>) -> Self {
        Self { ranges: Mutex::global(BTreeMap::new()), settled: Condvar::new(), allows_overlap, unpin }
    }

    /// Shares the pin that starts where `pages` do, or else calls `pin`. That returns the pages' address on
    /// the devices, if they all see them at one, and the access that the driver has granted.
    pub fn pin(
        &'static self,
        context: &Arc<C>,
        pages: Range<usize>,
        wanted: Access,
        pin: impl FnOnce() -> Result<(u64, Access)>,
    ) -> Result<PinnedPages<C>> {
        let (start, size, mut ranges) = (pages.start, pages.len(), self.ranges.lock());
        let share = |address| PinnedPages { address, start, context: context.clone(), registry: self };
        let rivals = if self.allows_overlap { start..start + 1 } else { 0..pages.end };
        while let Some((&first, (end, state))) =
            ranges.range_mut(rivals.clone()).next_back().filter(|(_, (end, _))| *end > start)
        {
            match state {
                State::Busy => _ = self.settled.wait_for(&mut ranges, MAX_SLEEP),
                State::Pinned { users, address, access, .. } => {
                    ensure!(
                        first == start && *end >= pages.end,
                        Unsupported,
                        "the {size} bytes at {start:#x} overlap the {} that are pinned at {first:#x}; unpin those first",
                        *end - first
                    );
                    ensure!(
                        wanted == Access::Read || *access != Access::Read,
                        Unsupported,
                        "the bytes at {start:#x} are pinned for reading only; unpin them first"
                    );
                    *users += 1;
                    return Ok(share(*address));
                }
                // If the pin has outlasted its context, the driver says so below.
                State::Stale(owner) if owner.strong_count() == 0 => drop(ranges.remove(&first)),
                State::Stale(_) => {
                    let stale = std::mem::replace(state, State::Busy);
                    let outcome = MutexGuard::unlocked(&mut ranges, || (self.unpin)(context, context, first));
                    self.settle(&mut ranges, first, outcome.is_err().then_some(stale));
                    outcome?;
                }
            }
        }
        ranges.insert(start, (pages.end, State::Busy));
        let outcome = MutexGuard::unlocked(&mut ranges, pin);
        let pinned = |&(address, access)| State::Pinned { users: 1, address, access, owner: context.clone() };
        self.settle(&mut ranges, start, outcome.as_ref().ok().map(pinned));
        outcome.map(|(address, _)| share(address))
    }

    /// Gives a busy range its next state, or forgets it.
    fn settle(&self, ranges: &mut BTreeMap<usize, (usize, State<C>)>, start: usize, next: Option<State<C>>) {
        match (next, ranges.get_mut(&start)) {
            (Some(next), Some((_, state))) => *state = next,
            _ => drop(ranges.remove(&start)),
        }
        self.settled.notify_all();
    }
}

impl<C> Drop for PinnedPages<C> {
    fn drop(&mut self) {
        let Ok(call) = driver_call() else { return };
        let (registry, mut ranges) = (self.registry, self.registry.ranges.lock());
        let Some((_, state)) = ranges.get_mut(&self.start) else { return };
        let State::Pinned { users, owner, .. } = state else { return };
        *users -= 1;
        if *users > 0 {
            return;
        }
        let owner = owner.clone();
        *state = State::Busy;
        let outcome =
            MutexGuard::unlocked(&mut ranges, || (registry.unpin)(&owner, &self.context, self.start));
        registry.settle(
            &mut ranges,
            self.start,
            outcome.is_err().then(|| State::Stale(Arc::downgrade(&owner))),
        );
        // The context may end with `owner` and call the application back, which may unpin other memory.
        drop((ranges, call));
        // The pins of a lost device go with its context.
        if let Some(error) = outcome.err().filter(|error| error.kind() != ErrorKind::DeviceLost) {
            tracing::warn!("{error}");
        }
    }
}

impl<C> fmt::Debug for PinRegistry<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinRegistry").finish_non_exhaustive()
    }
}

impl<C> fmt::Debug for PinnedPages<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedPages").field("address", &self.address).finish_non_exhaustive()
    }
}
