//! A queue: a thread that takes programs from a channel, and counts those that it has run.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rhi_core::backend::{NativeQueue, Program, Submission, Thread};
use rhi_core::{Result, error};

use crate::execute;

pub(crate) struct TinyQueue {
    // Dropped first, which ends the thread's loop.
    programs: Sender<Arc<Program>>,
    timeline: Arc<Timeline>,
    _thread: Thread,
}

struct Timeline {
    /// The value reached, or why the queue has stopped.
    reached: Mutex<Result<u64>>,
    moved: Condvar,
}

impl TinyQueue {
    pub(crate) fn new() -> Result<Self> {
        let (programs, submitted) = mpsc::channel::<Arc<Program>>();
        let timeline = Arc::new(Timeline { reached: Mutex::new(Ok(0)), moved: Condvar::new() });
        let shared = timeline.clone();
        let thread = Thread::spawn("tiny-queue", move || {
            for (value, program) in (1..).zip(submitted) {
                // SAFETY: `submit` has checked the program. All that conflicts with it has ended, since this
                // device has no native waits and this thread has run the queue's earlier programs.
                let run = AssertUnwindSafe(move || unsafe { execute::run(&program) });
                let reached = panic::catch_unwind(run).unwrap_or_else(|_| Err(error!(Kernel, "it panicked")));
                let stopped = reached.is_err();
                *shared.reached.lock() =
                    reached.map(|()| value).map_err(|cause| error!(DeviceLost, "a program failed: {cause}"));
                shared.moved.notify_all();
                if stopped {
                    break;
                }
            }
        })?;
        Ok(Self { programs, timeline, _thread: thread })
    }
}

// SAFETY: a value is published, under a lock, after its program has run and been dropped. After an
// error the thread runs nothing more.
unsafe impl NativeQueue for TinyQueue {
    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<()> {
        execute::check(submission.program)?;
        self.programs
            .send(submission.program.clone())
            .map_err(|_| error!(DeviceLost, "the queue has stopped"))
    }

    fn wait(&self, value: u64, timeout: Duration) -> Result<u64> {
        let mut reached = self.timeline.reached.lock();
        let behind = |reached: &mut Result<u64>| reached.as_ref().is_ok_and(|&reached| reached < value);
        self.timeline.moved.wait_while_for(&mut reached, behind, timeout);
        reached.clone()
    }
}
