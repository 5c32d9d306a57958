//! Work that has its place in the order and has not yet gone to a driver.

use std::sync::Arc;
use std::{iter, mem};

use smallvec::SmallVec;

use super::host_grids;
use super::poison::check_and_heal_poison;
use crate::base::{MAX_SLEEP, Result, catch_panic, is_in_queue, poll_interrupt};
use crate::contract::{Draft, Program};
use crate::engine::{
    DeviceStatus, Fence, Fences, ParkedList, Queue, Scheduler, SharedTimeline, State, StreamQueue, Task,
    defer, spread_poison,
};

/// Earlier work, and why it comes first.
#[derive(Clone)]
pub(crate) struct Dependency {
    pub(crate) fence: Fence,
    pub(crate) reason: Reason,
    /// It is another device's, and will signal this timeline.
    pub(crate) timeline: Option<Arc<SharedTimeline>>,
}

impl Dependency {
    pub(crate) fn new(fence: &Fence, reason: Reason) -> Self {
        Self { fence: fence.clone(), reason, timeline: None }
    }
}

pub(crate) type Dependencies = SmallVec<[Dependency; 4]>;

pub(crate) fn fences_of(dependencies: &[Dependency]) -> Fences {
    dependencies.iter().map(|dependency| dependency.fence.clone()).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It is ahead in the stream.
    Stream,
    /// It uses the same bytes. Its failure arrives as poison, and only if those bytes are read.
    Hazard,
    /// The caller named it. Its failure fails this work too.
    Named,
}

/// How far the dependencies must have come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    /// They have ended, so the host can do the work.
    Ended,
    /// The work's queue can wait for them in the driver.
    Followable,
}

/// Where work runs.
#[derive(Clone)]
pub(super) enum Destination {
    /// On a transfer queue of the device, or on the host.
    Device(Arc<Scheduler>),
    Stream(Arc<StreamQueue>),
}

impl Destination {
    fn device(&self) -> &Arc<Scheduler> {
        match self {
            Self::Device(device) => device,
            Self::Stream(stream) => &stream.scheduler,
        }
    }

    fn queue(&self) -> Option<&Arc<Queue>> {
        if let Self::Stream(stream) = self { Some(&stream.queue) } else { None }
    }
}

/// A submission or a transfer that has its place in the order and has not yet gone to a driver. It moves its fence
/// through the [`State`]s, and never ends that before the dependencies have ended. Dropping it fails the fence.
pub(crate) struct Work {
    fence: Fence,
    after: Dependencies,
    /// How many of `after` are known to have come far enough.
    passed: usize,
    /// What the work reads and writes. A join has none.
    program: Option<Arc<Program>>,
    /// How many of its first commands clear new buffers. They run even if the rest does not.
    pub(super) clears: usize,
    destination: Destination,
    /// The other devices that the work belongs to.
    others: SmallVec<[Arc<Scheduler>; 1]>,
    /// The last step on each device, with that device's index.
    steps: SmallVec<[(usize, Dependency); 2]>,
    is_cancellable: bool,
}

impl Work {
    pub(super) fn new(
        destination: Destination,
        fence: Fence,
        after: Dependencies,
        program: Option<Arc<Program>>,
        is_cancellable: bool,
    ) -> Self {
        let (others, steps, passed, clears) = Default::default();
        Self { fence, after, passed, program, clears, destination, others, steps, is_cancellable }
    }

    /// Work of core's own, whose bytes have been claimed for `fence`.
    pub(crate) fn internal(
        device: &Arc<Scheduler>,
        fence: Fence,
        after: Dependencies,
        program: Option<Arc<Program>>,
    ) -> Self {
        fence.enter(State::Placed);
        Self::new(Destination::Device(device.clone()), fence, after, program, false)
    }

    /// Work that does nothing, and ends after both fences.
    pub(super) fn join(device: &Arc<Scheduler>, both: [&Fence; 2]) -> Self {
        let after: Dependencies =
            both.into_iter().map(|fence| Dependency::new(fence, Reason::Hazard)).collect();
        Self::internal(device, Fence::placed(fences_of(&after), None), after, None)
    }

    pub(crate) fn fence(&self) -> &Fence {
        &self.fence
    }

    fn devices(&self) -> impl Iterator<Item = &Arc<Scheduler>> {
        iter::once(self.destination.device()).chain(&self.others)
    }

    /// Where the work is listed while it is parked.
    fn lists(&self) -> impl Iterator<Item = (&ParkedList, &DeviceStatus)> {
        let queues = iter::once(self.destination.queue()).chain(iter::repeat(None));
        self.devices().zip(queues).map(|(device, queue)| {
            (queue.map_or(&device.status.parked, |queue| &queue.parked), &*device.status)
        })
    }

    /// Makes the work another device's too: `wait_idle` there waits for it, and loss there fails it.
    pub(crate) fn involve(&mut self, device: &Arc<Scheduler>) -> usize {
        let known = self.devices().position(|known| Arc::ptr_eq(known, device));
        known.unwrap_or_else(|| {
            if self.fence.state().is_listed() {
                device.status.parked.add(&self.fence, true, &device.status);
            }
            self.others.push(device.clone());
            self.others.len()
        })
    }

    /// [Issues](Self::issue) the work, and returns its fence.
    pub(crate) fn launch(self) -> Fence {
        let fence = self.fence.clone();
        self.issue();
        fence
    }

    /// Gives the program to its queue as soon as that can follow the dependencies.
    pub(crate) fn issue(mut self) {
        if is_in_queue() {
            self.list(self.is_cancellable);
            return defer(Task::issue(self));
        }
        if self.program.is_none() {
            return self.end(Ok(()));
        }
        while let Some(blocker) = self.blocker_unless_cancelled(Until::Followable) {
            match SharedTimeline::signal_after(&blocker.0, self.destination.device()) {
                Some(timeline) => self.after[self.passed].timeline = Some(timeline),
                None => return self.park_cancellable(blocker, Task::issue),
            }
            self.passed += 1;
        }
        if let Some(program) = self.program.as_ref().filter(|program| program.has_host_grids).cloned() {
            self.list(false);
            return match self.start() {
                Ok(()) => host_grids::run(self, program),
                Err(error) => {
                    drop(program);
                    self.finish(Err(error))
                }
            };
        }
        let issued = self.start().and_then(|()| {
            let (was_listed, Self { fence, program, destination, after, .. }) =
                (self.fence.state().is_listed(), &self);
            let issue = |program| {
                destination.device().issue(destination.queue(), fence, program, Some(program), after)
            };
            program.as_ref().map(issue).transpose().map(|_| was_listed)
        });
        match issued {
            Ok(was_listed) => self.hand_over(was_listed),
            Err(error) => self.finish(Err(error)),
        }
    }

    /// Calls `run`, which must not block, once the dependencies have ended and the work may start.
    pub(crate) fn when_ready(mut self, run: impl FnOnce(Work) + Send + 'static) {
        if is_in_queue() {
            self.list(self.is_cancellable);
            return defer(Task::boxed(|| self.when_ready(run)));
        }
        if let Some(blocker) = self.blocker_unless_cancelled(Until::Ended) {
            return self.park_cancellable(blocker, |work| Task::boxed(|| work.when_ready(run)));
        }
        self.list(false);
        match self.start() {
            Ok(()) => run(self),
            Err(error) => {
                catch_panic(|| drop(run));
                self.finish(Err(error));
            }
        }
    }

    /// Blocks until the work may start, or says why it never will.
    pub(crate) fn wait(&mut self, until: Until) -> Result<()> {
        self.wait_for(until).and_then(|()| self.start())
    }

    /// Blocks until the dependencies have come far enough, and does not start the work.
    pub(crate) fn wait_for(&mut self, until: Until) -> Result<()> {
        while let Some((blocker, seen)) = self.blocker(until) {
            let doomed = || self.check_alive().and_then(|()| self.inherited());
            doomed().and_then(|()| poll_interrupt())?;
            blocker.pause_unless(seen, MAX_SLEEP, || doomed().is_err());
        }
        Ok(())
    }

    /// Issues one part of the started work to a transfer queue of `device`, after the parts issued there before.
    pub(crate) fn step(&mut self, device: &Arc<Scheduler>, program: Draft) -> Result<Fence> {
        let (index, fence) = (self.involve(device), Fence::new(State::Placed));
        self.check_alive()?;
        let previous = self.steps.iter().position(|step| step.0 == index);
        let after = previous.map_or(&self.after[..], |at| std::slice::from_ref(&self.steps[at].1));
        let program = program.finish();
        device.issue(None, &fence, &program, None, after)?;
        program.release();
        let step = (index, Dependency::new(&fence, Reason::Named));
        match previous {
            Some(at) => self.steps[at] = step,
            None => self.steps.push(step),
        }
        Ok(fence)
    }

    /// Issues one part of the started program to its queue. The work then depends on that part.
    pub(super) fn issue_part(&mut self, part: Draft) -> Result<Fence> {
        let (fence, part) = (Fence::new(State::Placed), part.finish());
        self.destination.device().issue(self.destination.queue(), &fence, &part, None, &self.after)?;
        part.release();
        (self.clears, self.passed) = (0, 0);
        self.after.retain(|dependency| !dependency.fence.has_ended() || dependency.fence.error().is_some());
        self.after.push(Dependency::new(&fence, Reason::Hazard));
        Ok(fence)
    }

    /// Calls `resume`, which must not block, once `blocker` has advanced. The work cannot be cancelled meanwhile.
    pub(crate) fn park(mut self, blocker: (Fence, State), resume: impl FnOnce(Work) + Send + 'static) {
        self.list(false);
        self.fence.clone().park(blocker, Task::boxed(|| resume(self)));
    }

    /// Ends the fence with `outcome`, once the dependencies and the steps have ended. Does not block.
    pub(crate) fn finish(mut self, outcome: Result<()>) {
        self.steps.retain(|(_, step)| !step.fence.has_ended() || step.fence.error().is_some());
        let was_listed = self.fence.state().is_listed();
        if let (Ok(()), [(_, last)]) = (&outcome, &self.steps[..])
            && let Some(point) = last.fence.point()
            && point
                .queue
                .upgrade()
                .is_some_and(|queue| queue.attach(point, &self.fence, self.program.as_ref()))
        {
            return self.hand_over(was_listed);
        }
        if self.fence.state() == State::Cancelled {
            // It waits no longer for what it named. Later work relies on it for the rest.
            self.after.retain(|dependency| dependency.reason != Reason::Named);
            self.fence.withdraw(fences_of(&self.after));
        }
        self.after.extend(self.steps.drain(..).map(|(_, step)| step));
        self.passed = 0;
        self.end(outcome);
    }

    fn end(mut self, outcome: Result<()>) {
        if let Some(blocker) = self.blocker(Until::Ended) {
            return self.park(blocker, |work| work.end(outcome));
        }
        if let (clears @ 1.., Some(program)) = (mem::take(&mut self.clears), &self.program) {
            let (device, fills) = (self.destination.device().clone(), program.only_fills(clears));
            // The bytes are poisoned either way, but a native handle must not show another buffer's.
            drop(self.step(&device, fills));
            return self.finish(outcome);
        }
        let (outcome, was_listed) = (outcome.and_then(|()| self.inherited()), self.fence.state().is_listed());
        if let Some(program) = self.program.take() {
            outcome.as_ref().err().into_iter().for_each(|error| spread_poison(&program, error));
            program.release();
        }
        self.fence.end(outcome);
        self.hand_over(was_listed);
    }

    /// The first dependency that has not come far enough, and the state that it is in.
    pub(super) fn blocker(&mut self, until: Until) -> Option<(Fence, State)> {
        while let Some(dependency @ Dependency { fence, .. }) = self.after.get(self.passed) {
            let blocks = || {
                let (seen, destination) = (fence.state(), &self.destination);
                let follows = || {
                    until == Until::Followable
                        && destination.device().can_follow(dependency, destination.queue())
                };
                (seen != State::Ended && !follows()).then_some(seen)
            };
            if blocks().is_some() {
                fence.flush();
                fence.refresh();
                if let Some(seen) = blocks() {
                    return Some((fence.clone(), seen));
                }
            }
            self.passed += 1;
        }
        None
    }

    /// Cancelled work goes straight to [`start`](Self::start), which refuses it.
    fn blocker_unless_cancelled(&mut self, until: Until) -> Option<(Fence, State)> {
        if self.fence.state() == State::Cancelled { None } else { self.blocker(until) }
    }

    fn named(&self) -> impl Iterator<Item = &Fence> {
        self.after.iter().filter(|dependency| dependency.reason == Reason::Named).map(|named| &named.fence)
    }

    fn park_cancellable(mut self, blocker: (Fence, State), resume: impl FnOnce(Work) -> Task) {
        self.list(self.is_cancellable);
        let fence = self.fence.clone();
        fence.park_unless(blocker, resume(self), || fence.state() == State::Cancelled);
    }

    /// Lists the work with its devices, unless that has been done, since its submitter is about to return.
    fn list(&mut self, is_cancellable: bool) {
        if self.fence.state() == State::Placed {
            self.fence.enter(if is_cancellable { State::Parked } else { State::Committed });
            self.lists().for_each(|(list, status)| list.add(&self.fence, self.program.is_some(), status));
            self.named().filter(|_| is_cancellable).for_each(|named| self.fence.cancel_with(named));
        }
    }

    /// Lets go of work that a queue has, or that has ended.
    fn hand_over(mut self, was_listed: bool) {
        if !self.others.is_empty() && !self.fence.has_ended() {
            self.devices().for_each(|device| device.status.add_elsewhere(&self.fence));
        }
        if was_listed {
            self.lists().for_each(|(list, _)| list.remove(&self.fence));
        }
        // The work may have ended already.
        self.program.take().into_iter().for_each(Program::release);
    }

    fn check_alive(&self) -> Result<()> {
        self.devices().try_for_each(|device| device.status.check_alive())
    }

    fn inherited(&self) -> Result<()> {
        self.named().find_map(Fence::error).map_or(Ok(()), |error| Err(error.clone()))
    }

    /// The dependencies' outcomes are known by now, and so is the poison that they leave.
    fn start(&mut self) -> Result<()> {
        self.fence.commit()?;
        self.check_alive()?;
        self.inherited()?;
        self.program.as_deref().map_or(Ok(()), check_and_heal_poison)
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if self.fence.state() < State::Issued {
            let empty = Self::new(self.destination.clone(), Fence::done(), Dependencies::new(), None, false);
            // No cancellation may come between this and the end.
            let error = self
                .fence
                .commit()
                .err()
                .unwrap_or_else(|| error!(Cancelled, "the transfer was cut short by a panic"));
            mem::replace(self, empty).finish(Err(error));
        }
    }
}
