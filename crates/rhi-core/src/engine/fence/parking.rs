//! Work that waits in core for another fence, and cancelling it.

use smallvec::SmallVec;

use crate::base::{Error, Result, is_forked, push_pruning};
use crate::engine::{Fence, State, Task, defer, deferring};

pub(super) type FenceList = SmallVec<[Fence; 2]>;

/// A fence's part in parked work. The work lies with its own fence, so that cancelling can reach it.
#[derive(Default)]
pub(super) struct Parking {
    /// Goes on with this fence's work.
    resume: Option<Task>,
    /// What is parked on this fence.
    followers: FenceList,
    /// What has named this fence, and is cancelled with it.
    dependents: FenceList,
}

impl Parking {
    pub(super) fn is_empty(&self) -> bool {
        self.followers.is_empty() && self.dependents.is_empty()
    }

    pub(super) fn resume_followers(self) {
        self.followers.iter().for_each(Fence::resume);
    }
}

/// Cancelled work leaves its entry behind, so the list is pruned as it grows.
pub(super) fn enlist(list: &mut FenceList, fence: &Fence) {
    push_pruning(list, fence.clone(), |fence| !fence.has_ended());
}

pub(crate) fn cancellation() -> Error {
    error!(Cancelled, "the work was cancelled before it started")
}

impl Fence {
    /// Cancels the work if it is still parked: held back by CrossRHI, behind an [`Event`](crate::Event) or
    /// work that its driver cannot wait for. Returns whether this call did so. It does not block.
    ///
    /// Cancelled work never runs. Its fence fails at once with [`Cancelled`](crate::ErrorKind::Cancelled), as
    /// do those of the parked work that names it, and the bytes that it should have written are poisoned.
    /// It stops waiting for the fences that it named, but keeps its place in the order: later work in its
    /// stream, or on its bytes, still follows the earlier work there.
    pub fn cancel(&self) -> bool {
        if is_forked() {
            return false;
        }
        let (mut todo, mut cancelled) = (vec![self.clone()], Vec::new());
        while let Some(fence) = todo.pop() {
            let mut links = fence.links();
            if fence.state() == State::Parked {
                fence.enter(State::Cancelled);
                todo.extend(links.parking.dependents.drain(..));
                cancelled.push(fence.clone());
            }
        }
        // What can end now does so first, so that its waiters find its memory returned.
        deferring(|| cancelled.iter().for_each(Fence::resume));
        cancelled.iter().for_each(|fence| fence.abandon(&cancellation()));
        !cancelled.is_empty()
    }

    /// Has this parked work cancelled along with `named`.
    pub(crate) fn cancel_with(&self, named: &Fence) {
        let mut links = named.links();
        match named.state() {
            State::Parked => enlist(&mut links.parking.dependents, self),
            State::Cancelled => {
                drop(links);
                self.cancel();
            }
            _ => {}
        }
    }

    /// Makes it too late to cancel parked work, unless that has happened.
    pub(crate) fn commit(&self) -> Result<()> {
        if self.state().is_listed() {
            let _links = self.links();
            self.enter(State::Committed);
        }
        if self.state() == State::Cancelled { Err(cancellation()) } else { Ok(()) }
    }

    /// Runs `resume`, which must not block, once `blocker` has reached the milestone after the state that was seen,
    /// or once this work is cancelled. It may run sooner.
    pub(crate) fn park(&self, blocker: (Fence, State), resume: Task) {
        self.park_unless(blocker, resume, || false);
    }

    /// As [`park`](Self::park), but goes on at once if `is_stale` is true after `resume` has been put in place.
    pub(crate) fn park_unless(
        &self,
        (blocker, seen): (Fence, State),
        resume: Task,
        is_stale: impl FnOnce() -> bool,
    ) {
        self.links().parking.resume = Some(resume);
        if is_stale() || !blocker.listen(seen, |links| enlist(&mut links.parking.followers, self)) {
            self.resume();
        }
    }

    fn resume(&self) {
        let resume = self.links().parking.resume.take();
        resume.into_iter().for_each(defer);
    }
}
