//! A driver's queue, and issuing work to it.

mod retire;
pub(super) mod watcher;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Instant;

use smallvec::SmallVec;

use self::watcher::Watcher;
use crate::base::sync::{Condvar, Mutex, rank};
use crate::base::{Error, Name, QueuedDrop, Result, driver_call, may_block};
use crate::contract::{NativeQueue, Program, Submission};
use crate::engine::{
    Bounds, Dependency, DeviceStatus, Fence, ParkedList, QueuePoint, Reason, Scheduler, SharedTimeline,
    SharedTimelines, Signal, SubmissionCount, with_queue_locked,
};

pub(crate) struct Queue {
    native: QueuedDrop<Box<dyn NativeQueue>>,
    name: Name,
    status: Arc<DeviceStatus>,
    device: Weak<Scheduler>,
    device_id: u64,
    is_software: bool,
    /// Those that lead from here.
    pub(crate) timelines: SharedTimelines,
    /// What is bound for this queue.
    pub(crate) parked: ParkedList,
    pub(crate) submissions: Arc<SubmissionCount>,
    /// The last value issued. Held while the driver is given work.
    issued: Mutex<u64, rank::QueueSubmit>,
    state: Mutex<QueueState, rank::QueueState>,
    wake_watcher: Condvar,
}

#[derive(Default)]
struct QueueState {
    in_flight: VecDeque<InFlight>,
    /// The driver has ended all work up to this value.
    reached: u64,
    /// All work up to this value has had its outcome published.
    retired: u64,
    /// The last value whose work can fail.
    last_fallible: u64,
    /// Someone listens for this value.
    wanted: u64,
    /// Why the driver will report no more.
    broken: Option<Error>,
    watcher: Watcher,
    issuing: bool,
    retiring: bool,
    closed: bool,
}

struct InFlight {
    value: u64,
    fence: Fence,
    /// What was submitted at `value`. `None` for a transfer that ends with another's submission.
    program: Option<Arc<Program>>,
    /// What failure poisons.
    effects: Option<Arc<Program>>,
    /// What the driver waits for, which must live until then.
    awaited: Awaited,
    /// When it was issued, if the device is in a trace.
    traced: Option<Instant>,
}

/// The last value that some work needs of each other queue and of each shared timeline.
#[derive(Default)]
struct Awaited {
    queues: SmallVec<[(Arc<Queue>, u64); 2]>,
    timelines: Vec<(Arc<SharedTimeline>, u64)>,
    /// What it signals for another device.
    signal: Option<Arc<Signal>>,
}

impl Queue {
    pub(crate) fn new(
        native: Box<dyn NativeQueue>,
        device: &Arc<Scheduler>,
        label: Option<&str>,
    ) -> Arc<Self> {
        let (timelines, parked, submissions, issued, state, wake_watcher) = Default::default();
        let (device_id, is_software) = (device.id, device.is_software());
        let (status, device) = (device.status.clone(), Arc::downgrade(device));
        let name = Name::new("queue", label);
        let queue = Arc::new(Self {
            native: status.frees.wrap(native),
            name,
            status,
            device,
            device_id,
            is_software,
            timelines,
            parked,
            submissions,
            issued,
            state,
            wake_watcher,
        });
        queue.status.add_queue(&queue);
        queue
    }

    pub(crate) fn device(&self) -> Option<Arc<Scheduler>> {
        self.device.upgrade()
    }

    pub(crate) fn native(&self) -> &dyn NativeQueue {
        self.native.as_ref()
    }

    pub(crate) fn holds(&self, point: &QueuePoint) -> bool {
        std::ptr::eq(point.queue.as_ptr(), self)
    }

    /// Gives `program` to the driver. Each of `after` has ended, or is work that this queue can follow.
    pub(crate) fn issue(
        self: &Arc<Self>,
        fence: &Fence,
        program: &Arc<Program>,
        effects: Option<&Arc<Program>>,
        after: &[Dependency],
        signal: Option<Arc<Signal>>,
    ) -> Result<()> {
        let (barrier, mut awaited) = self.resolve(after);
        awaited.signal = signal;
        // A dependency that has just ended may have been ended by a loss, without having run.
        self.status.check_alive()?;
        // A native command is the application's code, and so is the lock of an adopted queue.
        let point = with_queue_locked(|| self.submit(fence, program, effects, barrier, awaited))?;
        fence.mark_issued(point);
        Ok(())
    }

    fn submit(
        self: &Arc<Self>,
        fence: &Fence,
        program: &Arc<Program>,
        effects: Option<&Arc<Program>>,
        barrier: bool,
        awaited: Awaited,
    ) -> Result<QueuePoint> {
        // Until the work is in flight, where the exit handler finds it.
        let _call = driver_call()?;
        let mut issued = self.issued.lock();
        let value = *issued + 1;
        self.begin_issue()?;
        let traced = self.status.tracer.now();
        let submitted = {
            let waits: SmallVec<[_; 2]> =
                awaited.queues.iter().map(|(queue, value)| (queue.native.as_ref(), *value)).collect();
            let semaphores: Vec<_> =
                awaited.timelines.iter().map(|(timeline, value)| (timeline.semaphore(), *value)).collect();
            let semaphore_signal = awaited.signal.as_ref().map(|signal| signal.point());
            let submission = Submission {
                program,
                value,
                barrier,
                waits: &waits,
                semaphore_waits: &semaphores,
                semaphore_signal,
                trim: &|scope| self.device().into_iter().for_each(|device| device.trim_scope(scope)),
            };
            // SAFETY: `issued` is locked. The program was checked against this device, and the work
            // has seen every conflict end or has named it in `after`.
            unsafe { self.native.submit(&submission) }
        };
        let mut state = self.state.lock();
        state.issuing = false;
        if let Err(error) = submitted {
            drop((state, issued));
            return self.status.observe(Err(error));
        }
        *issued = value;
        if program.can_fail() {
            state.last_fallible = value;
        }
        let point = QueuePoint {
            queue: Arc::downgrade(self),
            device: self.device_id,
            value,
            cannot_fail: state.last_fallible <= state.retired,
        };
        let (program, effects) = (Some(program.clone()), effects.cloned());
        state.in_flight.push_back(InFlight {
            value,
            fence: fence.clone(),
            program,
            effects,
            awaited,
            traced,
        });
        if traced.is_some() {
            // Its end is timed when it is seen, which must not wait for a tick.
            state.wanted = value;
        }
        if state.watcher == Watcher::Asleep || traced.is_some() {
            self.wake_watcher.notify_one();
        }
        Ok(point)
    }

    /// Whether the work needs a barrier, and what else it must wait for.
    fn resolve(&self, after: &[Dependency]) -> (bool, Awaited) {
        let (mut barrier, mut awaited) = (false, Awaited::default());
        // Another device's loss may have ended its work before it reaches this one. The timeline still tells.
        let counts =
            |d: &&Dependency| !d.fence.has_ended() || (d.timeline.is_some() && d.fence.error().is_some());
        for dependency in after.iter().filter(counts) {
            let Some(point) = dependency.fence.point() else {
                continue;
            };
            if self.holds(point) {
                barrier |= dependency.reason != Reason::Stream;
            } else if let Some(timeline) = &dependency.timeline {
                match awaited.timelines.iter_mut().find(|(known, _)| Arc::ptr_eq(known, timeline)) {
                    Some((_, value)) => *value = point.value.max(*value),
                    None => awaited.timelines.push((timeline.clone(), point.value)),
                }
            } else if let Some((_, value)) = awaited.queues.iter_mut().find(|(queue, _)| queue.holds(point)) {
                *value = point.value.max(*value);
            } else if let Some(queue) = point.queue.upgrade() {
                awaited.queues.push((queue, point.value));
            }
        }
        (barrier, awaited)
    }

    /// Has `fence` end together with the work at `step`. Returns false if that is no longer in flight.
    pub(crate) fn attach(&self, step: &QueuePoint, fence: &Fence, effects: Option<&Arc<Program>>) -> bool {
        let mut state = self.state.lock();
        let Some(index) = state.in_flight.iter().rposition(|work| work.value == step.value) else {
            return false;
        };
        let (value, effects) = (step.value, effects.cloned());
        let work = InFlight {
            value,
            fence: fence.clone(),
            program: None,
            effects,
            awaited: Awaited::default(),
            traced: None,
        };
        state.in_flight.insert(index + 1, work);
        drop(state);
        fence.mark_issued(QueuePoint { queue: step.queue.clone(), ..*step });
        true
    }

    /// Keeps a transfer queue's callers from running ever further ahead of the device.
    pub(crate) fn throttle(&self, bounds: Bounds) {
        let state = self.state.lock();
        if let Some(index) = bounds.to_await(state.in_flight.len()).filter(|_| may_block()) {
            let fence = state.in_flight[index].fence.clone();
            drop(state);
            // A failure stays with its fence and its buffers.
            drop(fence.wait());
        }
    }

    pub(crate) fn list_unfinished(&self, fences: &mut Vec<Fence>) {
        self.parked.list(fences);
        fences.extend(self.state.lock().in_flight.iter().map(|work| work.fence.clone()));
    }

    /// Lets the watcher exit as soon as nothing is in flight. Parked work may still be issued.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.wake_watcher.notify_one();
    }
}
