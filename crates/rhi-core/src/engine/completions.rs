//! A stream's completion queue.

use std::collections::VecDeque;

use crate::base::Result;
use crate::base::sync::{Mutex, rank};
use crate::engine::Fence;

/// A [tagged](crate::SubmitDesc::tag) submission that has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// The number that it was submitted with.
    pub tag: u64,
    /// How it went.
    pub outcome: Result<()>,
    /// Its fence, which has the [timings](Fence::timings).
    pub fence: Fence,
}

/// Tagged work in the stream's order, ended or not. So ending work has nothing to do here.
#[derive(Default)]
pub(crate) struct Completions(Mutex<VecDeque<(u64, Fence)>, rank::Completions>);

impl Completions {
    pub(crate) fn add(&self, tag: u64, fence: &Fence) {
        self.0.lock().push_back((tag, fence.clone()));
    }

    /// Moves up to `max` of those that have ended to `into`, with no wait for work or for the lock.
    pub(crate) fn drain(&self, into: &mut Vec<Completion>, max: usize) -> usize {
        let before = into.len();
        while let Some(mut queue) = self.0.try_lock() {
            while into.len() - before < max
                && let Some(outcome) = queue.front().and_then(|(_, fence)| fence.outcome())
                && let Some((tag, fence)) = queue.pop_front()
            {
                into.push(Completion { tag, outcome, fence });
            }
            let Some((_, next)) = queue.front().filter(|_| into.len() - before < max).cloned() else {
                break;
            };
            drop(queue);
            next.poll_driver();
            if next.outcome().is_none() {
                break;
            }
        }
        into.len() - before
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().len()
    }
}
