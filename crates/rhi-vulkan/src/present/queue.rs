//! The queue that a surface's stream presents through.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rhi_core::backend::{Command, NativeQueue, Submission, downcast};
use rhi_core::{ErrorKind, Result, error};

use super::swapchain::Present;
use crate::stream::{Point, Timelines};

/// A queue that submits nothing. The work on a frame leaves it ready to be shown, so each of this queue's values stands for
/// the end of that work.
pub(crate) struct PresentQueue {
    timelines: Arc<Timelines>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    reached: u64,
    /// The ends of the frames after that one, which are all on the main queue.
    frames: VecDeque<Point>,
}

impl PresentQueue {
    pub(crate) fn new(timelines: &Arc<Timelines>) -> Self {
        Self { timelines: timelines.clone(), state: Mutex::default() }
    }

    /// What `value` stands for, unless that is known to have been reached.
    pub(crate) fn point(&self, value: u64) -> Option<Point> {
        let state = self.state.lock();
        state.frames.get(value.checked_sub(state.reached + 1)? as usize).copied()
    }
}

// SAFETY: a frame's last work follows all of its other work on one queue, and presenting writes nothing. No program is kept.
unsafe impl NativeQueue for PresentQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        let [Command::Native(index)] = submission.program.commands() else {
            return Err(error!(Unsupported, "a surface's stream only presents"));
        };
        // SAFETY: core has had all work on the frame submitted, and presents it once.
        let end = unsafe {
            downcast::<Present>(submission.program.native(*index))?.show(self.timelines.queues.main())
        }?;
        self.state.lock().frames.push_back(end);
        Ok(())
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let has_ended = |point: Point, timeout: Duration| {
            let counter = self.timelines.wait(point, timeout).inspect_err(|error| {
                // A lost device's work still counts as running until a wait for it returns.
                if error.kind() == ErrorKind::DeviceLost {
                    self.timelines.queues.main().drain(&self.timelines.device);
                }
            });
            counter.map(|counter| counter >= point.1)
        };
        let is_reached = self.point(value).map_or(Ok(true), |point| has_ended(point, timeout))?;
        let mut state = self.state.lock();
        while let Some(&oldest) = state.frames.front().filter(|_| state.reached < value) {
            if !is_reached && !has_ended(oldest, Duration::ZERO)? {
                break;
            }
            state.frames.pop_front();
            state.reached += 1;
        }
        Ok(state.reached)
    }
}
