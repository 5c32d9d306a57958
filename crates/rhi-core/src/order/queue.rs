//! A driver's queue: issuing work to it, and retiring what has ended.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::bridge::{Bridge, Bridges};
use super::parked::Parked;
use super::roster::{Roster, Tally};
use super::{Bounds, Dependency, Reason, Scheduler, poison};
use crate::backend::{NativeQueue, Program, Submission, Thread};
use crate::fence::{PATIENCE, Point, deferring};
use crate::host::thread::may_block;
use crate::name::Name;
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::{Error, ErrorKind, Fence, Result};

/// How often the watcher looks for ended work that nobody waits for. Waking it at each submission
/// would cost more than the submission.
const TICK: Duration = Duration::from_millis(2);
/// A watcher with nothing to do for this long exits.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Queue {
    native: Box<dyn NativeQueue>,
    name: Name,
    roster: Arc<Roster>,
    device: Weak<Scheduler>,
    /// Those that lead from here.
    pub(super) bridges: Bridges,
    /// What is bound for this queue.
    pub(super) parked: Parked,
    pub(super) tally: Arc<Tally>,
    /// The last value issued. Held while the driver is given work.
    issued: Mutex<u64>,
    state: Mutex<State>,
    watcher_bell: Condvar,
}

#[derive(Default)]
struct State {
    in_flight: VecDeque<InFlight>,
    /// The driver has ended all work up to this value.
    reached: u64,
    /// All work up to this value has had its outcome published.
    retired: u64,
    /// The last value whose work can fail.
    doubtful: u64,
    /// Someone listens for this value.
    wanted: u64,
    /// Why the driver will report no more.
    broken: Option<Error>,
    watcher: Watcher,
    issuing: bool,
    retiring: bool,
    closed: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Watcher {
    #[default]
    Absent,
    Awake,
    Asleep,
}

struct InFlight {
    value: u64,
    fence: Fence,
    /// What was submitted at `value`. `None` for a claim that ends with another's submission.
    program: Option<Arc<Program>>,
    /// What failure poisons.
    effects: Option<Arc<Program>>,
    /// What the driver waits for, which must live until then.
    awaited: Awaited,
    /// When it was issued, if the device is in a trace.
    traced: Option<Instant>,
}

/// The last value that some work needs of each other queue, and of each other device's.
#[derive(Default)]
struct Awaited {
    queues: SmallVec<[(Arc<Queue>, u64); 2]>,
    bridges: Vec<(Arc<Bridge>, u64)>,
}

impl Queue {
    pub(super) fn new(
        native: Box<dyn NativeQueue>,
        device: &Arc<Scheduler>,
        label: Option<&str>,
    ) -> Arc<Self> {
        let (bridges, parked, tally, issued, state, watcher_bell) = Default::default();
        let (roster, device) = (device.roster.clone(), Arc::downgrade(device));
        let name = Name::new("queue", label);
        let queue = Arc::new(Self {
            native,
            name,
            roster,
            device,
            bridges,
            parked,
            tally,
            issued,
            state,
            watcher_bell,
        });
        queue.roster.add_queue(&queue);
        queue
    }

    pub(super) fn device(&self) -> Option<Arc<Scheduler>> {
        self.device.upgrade()
    }

    pub(crate) fn native(&self) -> &dyn NativeQueue {
        self.native.as_ref()
    }

    pub(super) fn is_on(&self, roster: &Arc<Roster>) -> bool {
        Arc::ptr_eq(&self.roster, roster)
    }

    pub(super) fn holds(&self, point: &Point) -> bool {
        std::ptr::eq(point.queue.as_ptr(), self)
    }

    /// Gives `program` to the driver. Each of `after` has ended, or is work that this queue can follow.
    pub(super) fn issue<'a>(
        self: &Arc<Self>,
        fence: &Fence,
        program: &Arc<Program>,
        effects: Option<&Arc<Program>>,
        after: impl Iterator<Item = &'a Dependency>,
    ) -> Result<()> {
        let (barrier, awaited) = self.resolve(after);
        // A dependency that has just ended may have been ended by a loss, without having run.
        self.roster.check_alive()?;
        let mut issued = self.issued.lock();
        let value = *issued + 1;
        self.begin_issue()?;
        let traced = self.roster.tracer.now();
        let submitted = {
            let waits: SmallVec<[_; 2]> =
                awaited.queues.iter().map(|(queue, value)| (queue.native.as_ref(), *value)).collect();
            let semaphores: Vec<_> =
                awaited.bridges.iter().map(|(bridge, value)| (bridge.semaphore(), *value)).collect();
            let semaphore_signal = program.signal.as_ref().map(|signal| signal.point());
            let submission = Submission {
                program,
                value,
                barrier,
                waits: &waits,
                semaphore_waits: &semaphores,
                semaphore_signal,
                device: &self.device,
            };
            // SAFETY: `issued` is locked. The program was checked against this device, and its claim
            // has seen every conflict end or has named it in `after`.
            unsafe { self.native.submit(&submission) }
        };
        let mut state = self.state.lock();
        state.issuing = false;
        if let Err(error) = submitted {
            drop((state, issued));
            return self.roster.observe(Err(error));
        }
        *issued = value;
        if program.can_fail() {
            state.doubtful = value;
        }
        let point = Point { queue: Arc::downgrade(self), value, assured: state.doubtful <= state.retired };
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
            self.watcher_bell.notify_one();
        }
        drop((state, issued));
        fence.mark_issued(point);
        Ok(())
    }

    /// Whether the work needs a barrier, and what else it must wait for.
    fn resolve<'a>(&self, after: impl Iterator<Item = &'a Dependency>) -> (bool, Awaited) {
        let (mut barrier, mut awaited) = (false, Awaited::default());
        // Another device's loss may have ended its work before it reaches this one. The bridge still tells.
        let counts =
            |d: &&Dependency| !d.fence.has_ended() || (d.bridge.is_some() && d.fence.error().is_some());
        for dependency in after.filter(counts) {
            let Some(point) = dependency.fence.point() else {
                continue;
            };
            if self.holds(point) {
                barrier |= dependency.reason != Reason::Turn;
            } else if let Some(bridge) = &dependency.bridge {
                match awaited.bridges.iter_mut().find(|(known, _)| Arc::ptr_eq(known, bridge)) {
                    Some((_, value)) => *value = point.value.max(*value),
                    None => awaited.bridges.push((bridge.clone(), point.value)),
                }
            } else if let Some((_, value)) = awaited.queues.iter_mut().find(|(queue, _)| queue.holds(point)) {
                *value = point.value.max(*value);
            } else if let Some(queue) = point.queue.upgrade() {
                awaited.queues.push((queue, point.value));
            }
        }
        (barrier, awaited)
    }

    /// Makes sure of a watcher first, because afterwards it would be too late to refuse the work.
    fn begin_issue(self: &Arc<Self>) -> Result<()> {
        let mut state = self.state.lock();
        if state.watcher == Watcher::Absent {
            let queue = self.clone();
            let thread = Thread::spawn("rhi-watcher", move || queue.watch())?;
            state.watcher = Watcher::Awake;
            self.roster.add_watcher(thread);
        }
        state.issuing = true;
        Ok(())
    }

    /// Has `fence` end together with the work at `step`. Returns false if that is no longer in flight.
    pub(super) fn attach(&self, step: &Point, fence: &Fence, effects: Option<&Arc<Program>>) -> bool {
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
        fence.mark_issued(Point { queue: step.queue.clone(), ..*step });
        true
    }

    /// Waits in the driver for `value`, and retires what has ended. Returns false on a timeout. If it
    /// returns true, the work has been retired or another thread is about to retire it.
    pub(crate) fn drive(&self, value: u64, timeout: Duration) -> bool {
        // Giving up costs the device and all memory in flight, so a failure that may pass gets a second try.
        let reached = self.native.wait(value, timeout).or_else(|error| match error.kind() {
            ErrorKind::DeviceLost => Err(error),
            _ => self.native.wait(value, timeout),
        });
        let lost = reached.as_ref().err().map(|cause| self.roster.lose(cause));
        let mut state = self.state.lock();
        match reached {
            Ok(reached) => state.reached = state.reached.max(reached),
            Err(cause) => {
                if cause.kind() != ErrorKind::DeviceLost {
                    // Nothing proves that the device has stopped, so its memory must never be reused.
                    state.in_flight.iter().for_each(|work| mem::forget(work.program.clone()));
                }
                state.broken = lost;
            }
        }
        let over = state.reached >= value || state.broken.is_some();
        // One thread retires at a time, so that fences end in order.
        if !mem::replace(&mut state.retiring, true) {
            drop(state);
            deferring(|| self.retire());
        }
        over
    }

    fn catch_up(&self, value: u64) {
        if self.state.lock().reached < value {
            self.drive(value, Duration::ZERO);
        }
    }

    /// Retires what has ended, and so finds out whether the device is lost.
    pub(super) fn poll(&self) {
        let newest = self.state.lock().in_flight.back().map(|work| work.value);
        if let Some(value) = newest {
            self.drive(value, Duration::ZERO);
        }
    }

    fn retire(&self) {
        let mut state = self.state.lock();
        while let Some(work) = state.in_flight.front() {
            let (value, fence, traced) = (work.value, work.fence.clone(), work.traced);
            let outcome = match &state.broken {
                _ if value <= state.reached => Ok(()),
                Some(error) => Err(error.clone()),
                None => break,
            };
            // The entry stays until its fence has ended, so that `list_unfinished` sees it.
            let (program, effects) = (state.in_flight[0].program.take(), state.in_flight[0].effects.take());
            let awaited = mem::take(&mut state.in_flight[0].awaited);
            MutexGuard::unlocked(&mut state, || {
                let sources = || awaited.bridges.iter().try_for_each(|(bridge, _)| bridge.check_source());
                let outcome = outcome
                    .and_then(|()| sources())
                    .and_then(|()| program.as_ref().map_or(Ok(()), |p| self.report(value, p, &fence)));
                if let (Err(error), Some(effects)) = (&outcome, &effects) {
                    poison::fail(effects, error);
                }
                if let (Some(start), Some(program)) = (traced, &program) {
                    self.roster.tracer.submission(&self.name, start, program, &fence, &outcome);
                }
                // Memory goes first, so that whoever sees the fence end also sees it returned.
                effects.into_iter().chain(program).for_each(Program::release);
                fence.end(outcome);
                // What it waited for has ended too, and should not hold its memory until a watcher looks.
                awaited.queues.iter().for_each(|(queue, value)| queue.catch_up(*value));
                drop(awaited);
            });
            state.retired = value;
            state.in_flight.pop_front();
        }
        state.retiring = false;
        if state.closed || state.wanted > state.retired {
            self.watcher_bell.notify_one();
        }
    }

    fn report(&self, value: u64, program: &Program, fence: &Fence) -> Result<()> {
        if program.can_fail() || program.scope_count() > 0 {
            let times = self.roster.observe(self.native.report(value))?;
            fence.record_timings(program.timings(&times));
        }
        Ok(())
    }

    /// Retires work that no caller waits for: at once if something listens for it, else within a tick.
    fn watch(&self) {
        let mut state = self.state.lock();
        let mut seen = None;
        loop {
            let oldest = state.in_flight.front().map(|work| work.value).filter(|_| !state.retiring);
            let idle = state.in_flight.is_empty() && !state.issuing;
            match oldest {
                Some(value) if value <= state.wanted || seen == Some(value) || state.closed => {
                    MutexGuard::unlocked(&mut state, || self.drive(value, PATIENCE));
                }
                _ if idle && state.closed => break,
                _ if idle && seen == Some(state.retired) => {
                    let retired = state.retired;
                    state.watcher = Watcher::Asleep;
                    let lingered = self.watcher_bell.wait_for(&mut state, LINGER).timed_out();
                    state.watcher = Watcher::Awake;
                    if lingered && state.in_flight.is_empty() && !state.issuing && state.retired == retired {
                        break;
                    }
                    seen = None;
                }
                _ => {
                    seen = oldest.or(Some(state.retired));
                    self.watcher_bell.wait_for(&mut state, TICK);
                }
            }
        }
        state.watcher = Watcher::Absent;
    }

    /// Has the watcher retire the work up to `value` as soon as it ends.
    pub(crate) fn want(&self, value: u64) {
        let mut state = self.state.lock();
        state.wanted = state.wanted.max(value);
        self.watcher_bell.notify_one();
    }

    /// Keeps a lane's callers from running ever further ahead of the device.
    pub(super) fn throttle(&self, bounds: Bounds) {
        let state = self.state.lock();
        if let Some(index) = bounds.to_await(state.in_flight.len()).filter(|_| may_block()) {
            let fence = state.in_flight[index].fence.clone();
            drop(state);
            // A failure stays with its fence and its buffers.
            drop(fence.wait());
        }
    }

    pub(super) fn list_unfinished(&self, fences: &mut Vec<Fence>) {
        self.parked.list(fences);
        fences.extend(self.state.lock().in_flight.iter().map(|work| work.fence.clone()));
    }

    /// Lets the watcher exit as soon as nothing is in flight. Parked work may still be issued.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.watcher_bell.notify_one();
    }
}
