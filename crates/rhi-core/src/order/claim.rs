//! Work that has its place in the order and has not yet been handed over.

use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::bridge::Bridge;
use super::{Queue, Scheduler, poison};
use crate::backend::Program;
use crate::fence::{Hold, PATIENCE, Stage};
use crate::host::thread::contain;
use crate::{Error, Fence, Result, error};

/// Earlier work, and why it comes first.
#[derive(Clone)]
pub(crate) struct Dependency {
    pub(crate) fence: Fence,
    pub(crate) reason: Reason,
    /// It is another device's, and will signal here.
    pub(super) bridge: Option<Arc<Bridge>>,
}

impl Dependency {
    pub(crate) fn new(fence: &Fence, reason: Reason) -> Self {
        Self { fence: fence.clone(), reason, bridge: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It is ahead in the stream.
    Turn,
    /// It uses the same bytes. Its failure arrives as poison, and only if those bytes are read.
    Hazard,
    /// The caller named it. Its failure fails this work too.
    Named,
}

/// How far the dependencies must have come.
#[derive(Clone, Copy)]
pub(crate) enum Until<'a> {
    /// They have ended, so the host can do the work.
    Ended,
    /// This queue, or else a lane, can follow them.
    Followable(Option<&'a Arc<Queue>>),
}

pub(super) type Dependencies = SmallVec<[Dependency; 2]>;

/// The duty to end a fence, and not before its dependencies have ended: later work relies on that.
/// Dropping a claim fails it.
pub(crate) struct Claim {
    fence: Fence,
    after: Dependencies,
    /// How many of `after` are known to have come far enough.
    passed: usize,
    /// What the work reads and writes.
    effects: Option<Arc<Program>>,
    /// The devices that the work belongs to. The first one runs it, or its steps by default.
    devices: SmallVec<[Arc<Scheduler>; 2]>,
    /// The last step on each device, with that device's index.
    steps: SmallVec<[(usize, Dependency); 2]>,
    parked: bool,
    handed_over: bool,
}

impl Claim {
    pub(crate) fn new(
        home: &Arc<Scheduler>,
        fence: Fence,
        after: Dependencies,
        effects: Option<Arc<Program>>,
    ) -> Self {
        let (devices, steps) = (smallvec::smallvec![home.clone()], SmallVec::new());
        Self { fence, after, passed: 0, effects, devices, steps, parked: false, handed_over: false }
    }

    /// A claim with no work, to be [finished](Self::finish), that ends after both fences.
    pub(super) fn join(home: &Arc<Scheduler>, both: [&Fence; 2]) -> Self {
        let fence = Fence::new(Hold::Behind(both.into_iter().cloned().collect()), None);
        let after = both.into_iter().map(|fence| Dependency::new(fence, Reason::Hazard));
        Self::new(home, fence, after.collect(), None)
    }

    pub(crate) fn fence(&self) -> &Fence {
        &self.fence
    }

    /// Makes the work another device's too: `wait_idle` there waits for it, and loss there fails it.
    pub(crate) fn involve(&mut self, device: &Arc<Scheduler>) -> usize {
        self.devices.iter().position(|known| Arc::ptr_eq(known, device)).unwrap_or_else(|| {
            if self.parked {
                device.roster.park(&self.fence);
            }
            self.devices.push(device.clone());
            self.devices.len() - 1
        })
    }

    /// Issues the claimed program as soon as `queue`, or else a lane, can follow the dependencies.
    pub(crate) fn issue(mut self, queue: Option<&Arc<Queue>>) {
        while let Some(blocker) = self.blocker(Until::Followable(queue)) {
            if let Some(bridge) = Bridge::signal_after(&blocker.0, &self.devices[0]) {
                self.after[self.passed].bridge = Some(bridge);
                self.passed += 1;
                continue;
            }
            let queue = queue.cloned();
            return self.park(blocker, move |claim| claim.issue(queue.as_ref()));
        }
        let Some(program) = &self.effects else {
            return self.finish(Ok(()));
        };
        let issue = || self.devices[0].issue(queue, &self.fence, program, Some(program), self.after.iter());
        match self.start().and_then(|()| issue()) {
            Ok(()) => self.hand_over(),
            Err(error) => self.finish(Err(error)),
        }
    }

    /// Calls `run`, which must not block, once the dependencies have ended and the work may start.
    pub(crate) fn when_ready(mut self, run: impl FnOnce(Claim) + Send + 'static) {
        self.enrol();
        match self.blocker(Until::Ended) {
            Some(blocker) => self.park(blocker, |claim| claim.when_ready(run)),
            None => match self.start() {
                Ok(()) => run(self),
                Err(error) => {
                    contain(|| drop(run));
                    self.finish(Err(error));
                }
            },
        }
    }

    /// Blocks until the work may start, or says why it never will.
    pub(crate) fn wait(&mut self, until: Until<'_>) -> Result<()> {
        while let Some((blocker, seen)) = self.blocker(until) {
            self.check_alive()?;
            blocker.pause(seen, PATIENCE);
        }
        self.start()
    }

    /// Issues one part of the started work to a lane of `device`, after the parts issued there before.
    pub(crate) fn step(&mut self, device: &Arc<Scheduler>, program: Program) -> Result<Fence> {
        let (index, fence) = (self.involve(device), Fence::new(Hold::Nothing, None));
        self.check_alive()?;
        let previous = self.steps.iter().position(|step| step.0 == index);
        let after = previous.map_or(&self.after[..], |at| std::slice::from_ref(&self.steps[at].1));
        device.issue(None, &fence, &Arc::new(program), None, after.iter())?;
        let step = (index, Dependency::new(&fence, Reason::Named));
        match previous {
            Some(at) => self.steps[at] = step,
            None => self.steps.push(step),
        }
        Ok(fence)
    }

    /// Blocks until the steps so far have ended.
    pub(crate) fn wait_for_steps(&self) -> Result<()> {
        self.steps.iter().try_for_each(|(_, step)| step.fence.wait())
    }

    /// Ends the fence with `outcome`, once the dependencies and the steps have ended. Does not block.
    pub(crate) fn finish(mut self, outcome: Result<()>) {
        self.steps.retain(|(_, step)| !step.fence.has_ended() || step.fence.error().is_some());
        if let (Ok(()), [(_, last)]) = (&outcome, &self.steps[..])
            && let Some(point) = last.fence.point()
            && point
                .queue
                .upgrade()
                .is_some_and(|queue| queue.attach(point, &self.fence, self.effects.as_ref()))
        {
            return self.hand_over();
        }
        self.after.extend(self.steps.drain(..).map(|(_, step)| step));
        self.passed = 0;
        self.end(outcome);
    }

    fn end(mut self, outcome: Result<()>) {
        if let Some(blocker) = self.blocker(Until::Ended) {
            return self.park(blocker, |claim| claim.end(outcome));
        }
        let outcome = outcome.and_then(|()| self.inherited());
        if let Some(effects) = self.effects.take() {
            if let Err(error) = &outcome {
                poison::fail(&effects, error);
            }
            contain(|| drop(effects));
        }
        self.fence.end(outcome);
        self.hand_over();
    }

    /// The first dependency that has not come far enough, and the stage that it is in.
    fn blocker(&mut self, until: Until<'_>) -> Option<(Fence, Stage)> {
        while let Some(dependency) = self.after.get(self.passed) {
            let fence = &dependency.fence;
            let blocks = || {
                let seen = fence.stage();
                let follows =
                    matches!(until, Until::Followable(q) if self.devices[0].can_follow(dependency, q));
                (seen != Stage::Ended && !follows).then_some(seen)
            };
            if blocks().is_some() {
                fence.send();
                fence.refresh();
                if let Some(seen) = blocks() {
                    return Some((fence.clone(), seen));
                }
            }
            self.passed += 1;
        }
        None
    }

    fn park(mut self, (blocker, seen): (Fence, Stage), resume: impl FnOnce(Claim) + Send + 'static) {
        self.enrol();
        blocker.run_after(seen, Box::new(|| resume(self)));
    }

    fn enrol(&mut self) {
        if !mem::replace(&mut self.parked, true) {
            self.devices.iter().for_each(|device| device.roster.park(&self.fence));
        }
    }

    fn hand_over(mut self) {
        self.handed_over = true;
        if self.devices.len() > 1 && !self.fence.has_ended() {
            self.devices.iter().for_each(|device| device.roster.add_elsewhere(&self.fence));
        }
        if self.parked {
            self.devices.iter().for_each(|device| device.roster.unpark(&self.fence));
        }
    }

    fn check_alive(&self) -> Result<()> {
        self.devices.iter().try_for_each(|device| device.roster.check_alive())
    }

    fn inherited(&self) -> Result<()> {
        let mut named = self.after.iter().filter(|dependency| dependency.reason == Reason::Named);
        named
            .find_map(|dependency| dependency.fence.error())
            .map_or(Ok(()), |error: &Error| Err(error.clone()))
    }

    /// The dependencies' outcomes are known by now, and so is the poison that they leave.
    fn start(&self) -> Result<()> {
        self.check_alive()?;
        self.inherited()?;
        self.effects.as_deref().map_or(Ok(()), poison::start)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.handed_over {
            let heir = Self {
                fence: self.fence.clone(),
                after: mem::take(&mut self.after),
                effects: self.effects.take(),
                devices: mem::take(&mut self.devices),
                steps: mem::take(&mut self.steps),
                ..*self
            };
            heir.finish(Err(error!(Cancelled, "the transfer was cut short by a panic")));
        }
    }
}
