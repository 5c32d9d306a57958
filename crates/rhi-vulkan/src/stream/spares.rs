//! A stream's idle recordings.

use std::collections::VecDeque;

use super::recording::{Recording, ReplayKey};

/// A new command pool costs a GPU's driver several allocations in the kernel, so a stream keeps enough for the most
/// submissions that are in flight by default, and for those that are kept for replay.
const MAX_COUNT: usize = 1024 + MAX_REPLAYABLE;
/// The most commands and copy regions that one kept recording has room for, and that all have together.
const MAX_CAPACITY: usize = 1 << 15;
const MAX_TOTAL_CAPACITY: usize = 16 * MAX_CAPACITY;
/// Past this many recordings that are kept for replay, the one that has been idle longest may be overwritten.
const MAX_REPLAYABLE: usize = 8;

/// Recordings are boxed, so that moving one between the lists is cheap.
#[derive(Default)]
#[expect(clippy::vec_box)]
pub(super) struct Spares {
    /// Oldest first.
    replayable: VecDeque<Box<Recording>>,
    /// The newest is taken first, so the others are only touched by a burst.
    free: Vec<Box<Recording>>,
    capacity: usize,
}

impl Spares {
    /// Keeps the recording, if there is room.
    pub(super) fn put(&mut self, recording: Box<Recording>) {
        let (capacity, count) = (recording.capacity(), self.replayable.len() + self.free.len());
        if count == MAX_COUNT || capacity > MAX_CAPACITY || self.capacity + capacity > MAX_TOTAL_CAPACITY {
            return;
        }
        self.capacity += capacity;
        if !recording.is_replayable() {
            return self.free.push(recording);
        }
        if self.replayable.len() == MAX_REPLAYABLE {
            self.free.extend(self.replayable.pop_front());
        }
        self.replayable.push_back(recording);
    }

    /// The recording that holds `wanted` already, or else one whose commands are the least likely to run again.
    pub(super) fn take(&mut self, wanted: Option<&ReplayKey>) -> Option<Box<Recording>> {
        let held = wanted.and_then(|wanted| self.replayable.iter().rposition(|spare| spare.holds(wanted)));
        let found = (held.or_else(|| self.replayable.iter().rposition(|spare| !spare.is_replayable())))
            .or((self.free.is_empty() && self.replayable.len() == MAX_REPLAYABLE).then_some(0));
        let recording = found.and_then(|index| self.replayable.remove(index)).or_else(|| self.free.pop());
        recording.inspect(|recording| self.capacity -= recording.capacity())
    }

    /// A recording that would be taken next, if resetting it then would delay that submission.
    pub(super) fn take_worth_resetting(&mut self) -> Option<Box<Recording>> {
        let stale = self.replayable.iter().position(|spare| spare.is_worth_resetting());
        let recording = (stale.and_then(|index| self.replayable.remove(index)))
            .or_else(|| self.free.pop_if(|spare| spare.is_worth_resetting()));
        recording.inspect(|recording| self.capacity -= recording.capacity())
    }
}
