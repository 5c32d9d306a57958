//! A stream's completion queue.

use std::collections::VecDeque;

use super::Stream;
use crate::sync::Mutex;
use crate::{Fence, Result};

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
pub(super) struct Completions(Mutex<VecDeque<(u64, Fence)>>);

impl Completions {
    pub(super) fn add(&self, tag: u64, fence: &Fence) {
        self.0.lock().push_back((tag, fence.clone()));
    }

    pub(super) fn len(&self) -> usize {
        self.0.lock().len()
    }
}

impl Stream {
    /// Moves up to `max` of the [tagged](crate::SubmitDesc::tag) submissions that have ended, well or not,
    /// to the end of `into`, and returns how many. Each comes once, in the order of submission.
    ///
    /// It waits neither for work nor for another thread. If one is using the queue this instant, it may
    /// leave ended work for the next call.
    ///
    /// ```
    /// # use rhi_core::{CommandList, Result, Stream, SubmitDesc};
    /// # fn frame(stream: &Stream, list: &CommandList, number: u64) -> Result<()> {
    /// stream.submit_with(list, &SubmitDesc::new().tag(number))?;
    /// let mut ended = Vec::new();
    /// stream.drain(&mut ended, 64);
    /// for completion in ended {
    ///     println!("frame {}: {:?}", completion.tag, completion.outcome);
    /// }
    /// # Ok(()) }
    /// ```
    pub fn drain(&self, into: &mut Vec<Completion>, max: usize) -> usize {
        let before = into.len();
        while let Some(mut queue) = self.timeline.completions.0.try_lock() {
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
}
