//! All of a device's unfinished work, and whether the device still lives.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use smallvec::SmallVec;

use crate::base::sync::{AtomicU64, Mutex, OnceLock, now, rank};
use crate::base::{
    Error, ErrorKind, FreeQueue, Result, Thread, check_process, in_driver, may_join, push_pruning,
    without_blocking,
};
use crate::engine::{Fence, ParkedList, Queue, Signal, State, Tracer, Watchers};

/// How long dropping a device waits for work that will end by itself, so that the device's memory is free for the next.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct DeviceStatus {
    lost: OnceLock<Error>,
    pub(crate) tracer: Arc<Tracer>,
    pub(crate) frees: Arc<FreeQueue>,
    /// What is not bound for a stream's queue.
    pub(crate) parked: ParkedList,
    /// Work on the device's memory that may be in another device's queue.
    elsewhere: Mutex<SmallVec<[Fence; 4]>, rank::Registry>,
    queues: Mutex<Queues, rank::QueueList>,
    pub(crate) watchers: Watchers,
    /// What other devices' drivers wait for.
    signals: Mutex<SmallVec<[Weak<Signal>; 4]>, rank::Registry>,
}

#[derive(Default)]
struct Queues {
    known: SmallVec<[(Weak<Queue>, Arc<SubmissionCount>); 4]>,
    /// The submissions to those that have been forgotten.
    past: u64,
    /// The application has let go of the device. Parked work may still need a transfer queue.
    closed: bool,
}

/// Counts one queue's submissions, on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct SubmissionCount(pub(crate) AtomicU64);

impl DeviceStatus {
    #[inline]
    pub(crate) fn check_alive(&self) -> Result<()> {
        check_process()?;
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Passes a driver's result on, and ends the device if it says so.
    pub(crate) fn observe<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| if error.kind() == ErrorKind::DeviceLost { self.lose(&error) } else { error })
    }

    /// Calls the driver, and [observes](Self::observe) its result.
    pub(crate) fn call<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        self.observe(in_driver(call))
    }

    /// Ends the device and tells everyone who waits. Returns the error that they get.
    pub(crate) fn lose(&self, cause: &Error) -> Error {
        let error = self.lost.get_or_init(|| error!(DeviceLost, "the device is lost: {cause}"));
        // The caller may hold any lock, and the list may have the last share of a queue.
        Fence::abandon_all(without_blocking("the loss of a device", || self.unfinished()), error);
        let signals: Vec<_> = self.signals.lock().drain(..).filter_map(|signal| signal.upgrade()).collect();
        signals.iter().for_each(|signal| signal.lose_target(error));
        error.clone()
    }

    pub(crate) fn add_signal(&self, signal: &Arc<Signal>) {
        push_pruning(&mut self.signals.lock(), Arc::downgrade(signal), |signal| signal.strong_count() > 0);
        if let Some(error) = self.lost.get() {
            signal.lose_target(error);
        }
    }

    pub(crate) fn add_elsewhere(&self, fence: &Fence) {
        push_pruning(&mut self.elsewhere.lock(), fence.clone(), |fence| !fence.has_ended());
    }

    pub(crate) fn add_queue(&self, queue: &Arc<Queue>) {
        let Queues { known, past, closed } = &mut *self.queues.lock();
        // A queue lets go of its count last, and that is final by then.
        push_pruning(known, (Arc::downgrade(queue), queue.submissions.clone()), |(_, count)| {
            let is_gone = Arc::get_mut(count).is_some();
            *past += if is_gone { count.0.load(Ordering::Relaxed) } else { 0 };
            !is_gone
        });
        if *closed {
            queue.close();
        }
    }

    pub(crate) fn submissions(&self) -> u64 {
        let queues = self.queues.lock();
        queues.past
            + queues.known.iter().map(|(_, submissions)| submissions.0.load(Ordering::Relaxed)).sum::<u64>()
    }

    pub(crate) fn queues(&self) -> Vec<Arc<Queue>> {
        self.queues.lock().known.iter().filter_map(|(queue, _)| queue.upgrade()).collect()
    }

    /// Work joins a queue before it leaves `parked`, so looking in this order misses none.
    pub(crate) fn unfinished(&self) -> Vec<Fence> {
        let mut fences = Vec::new();
        self.parked.list(&mut fences);
        fences.extend(self.elsewhere.lock().iter().filter(|fence| !fence.has_ended()).cloned());
        for queue in self.queues() {
            queue.list_unfinished(&mut fences);
        }
        fences
    }

    /// The application has let go of the device. What cannot be waited for goes on by itself.
    pub(crate) fn close(&self) {
        let (deadline, mut idle) = (now() + CLOSE_TIMEOUT, may_join());
        for fence in self.unfinished() {
            let patient = || now() < deadline && self.check_alive().is_ok();
            while idle
                && !fence.has_ended()
                && fence.point().is_some_and(|point| point.cannot_fail)
                && patient()
            {
                fence.pause_unless(State::Issued, CLOSE_TIMEOUT, || false);
            }
            if idle {
                fence.refresh();
            }
            idle &= fence.has_ended();
        }
        self.queues.lock().closed = true;
        self.queues().iter().for_each(|queue| queue.close());
        let watchers = self.watchers.take_threads();
        if idle {
            drop(watchers);
            self.frees.flush_until(deadline);
        } else {
            watchers.for_each(Thread::detach);
        }
        self.frees.close();
    }
}
