//! What streams hold, and what happens when it runs.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use sim_model::clock::{Clock, Stamp};
use sim_model::race::Touch;
use sim_model::timeline::Timeline;

use crate::copy::Transfer;
use crate::driver::Driver;
use crate::error::{Misuse, Result};
use crate::fill::Fill;
use crate::graph::Nodes;
use crate::launch::Dispatch;
use crate::managed::Attachment;
use crate::memory::Storage;
use crate::schedule::Task;
use crate::seal::Seal;
use crate::stream::Route;

#[derive(Clone)]
pub(crate) enum Work {
    Nothing,
    /// Notes the time for an event.
    Mark(Arc<OnceLock<Instant>>),
    Copy(Transfer),
    Fill(Fill),
    Kernel(Dispatch),
    Prefetch(u64),
    Attach(u64, Attachment),
    Graph(Arc<Nodes>),
    Wait(Arc<Timeline>, u64),
    Signal(Arc<Timeline>, u64),
}

impl Work {
    /// The work itself, or the nodes of a graph.
    pub(crate) fn parts(&self) -> &[Work] {
        match self {
            Work::Graph(nodes) => &nodes.work,
            work => std::slice::from_ref(work),
        }
    }

    /// The allocations that one part names.
    fn allocations(&self) -> Vec<u64> {
        match self {
            Work::Copy(copy) => copy.src.allocation.into_iter().chain(copy.dst.allocation).collect(),
            Work::Fill(fill) => fill.dst.allocation.into_iter().collect(),
            Work::Kernel(dispatch) => dispatch.allocations.clone(),
            &Work::Prefetch(allocation) | &Work::Attach(allocation, _) => vec![allocation],
            Work::Nothing | Work::Mark(_) | Work::Graph(_) | Work::Wait(..) | Work::Signal(..) => Vec::new(),
        }
    }
}

/// Work in a stream.
pub(crate) struct Job {
    route: Route,
    /// The function that submitted it.
    call: &'static str,
    work: Work,
    seals: Vec<Seal>,
}

impl Driver {
    /// Queues work, unless something that it needs is gone.
    pub(crate) fn submit(&mut self, route: Route, work: Work) -> Result {
        let (mut allocations, mut modules, mut seals) = (Vec::new(), Vec::new(), Vec::new());
        self.order(route);
        let behind_wait = self.is_behind_wait(route);
        for part in work.parts() {
            allocations.extend(part.allocations());
            match part {
                Work::Kernel(dispatch) => modules.push(dispatch.module),
                Work::Copy(copy) => seals.extend(Seal::new(&mut self.memory, copy.src, behind_wait)),
                _ => {}
            }
        }
        allocations.iter().try_for_each(|&id| self.memory.get(id).map(drop))?;
        if modules.iter().any(|&module| self.modules.get(module).is_err()) {
            return Err(Misuse::UseAfterFree.because("the module of one of its kernels was unloaded"));
        }

        let stamp = self.scheduler.submit(route.queue, Job { route, call: self.call, work, seals });
        let context = &mut self.contexts[route.card];
        if route.blocking {
            context.blocking.join(self.scheduler.tail(route.queue));
        }
        for allocation in allocations {
            self.memory.get(allocation)?.uses.add(stamp);
        }
        for module in modules {
            self.modules.get(module)?.uses.add(stamp);
            context.kernels.add(stamp);
            if let Some(stream) = route.stream {
                self.streams.get(stream)?.kernels.add(stamp);
            }
        }
        Ok(())
    }

    /// Runs what `goal` needs, and nothing else. Work that fails ends its context.
    pub(crate) fn run(&mut self, goal: &Clock) {
        self.run_within(goal, u64::MAX);
    }

    /// As [`run`](Self::run), but starts nothing more once kernels have taken `steps`.
    pub(crate) fn run_within(&mut self, goal: &Clock, steps: u64) {
        let end = self.steps.saturating_add(steps);
        let is_ready =
            |job: &Job| !matches!(&job.work, Work::Wait(timeline, value) if timeline.value() < *value);
        while self.steps < end
            && let Some(Task { stamp, after, work: job }) = self.scheduler.next(goal, is_ready)
        {
            if let Work::Signal(timeline, value) = &job.work {
                // From now on, another driver may tell the host that the work before it is over.
                self.scheduler.observe(&after);
                let before = timeline.raise(*value);
                if before >= *value {
                    self.report(
                        job.call,
                        Misuse::Argument,
                        &format!("it signals {value} on a timeline at {before}"),
                    );
                }
            }
            if let Some(message) = job.seals.iter().find_map(|seal| seal.broken(&mut self.memory)) {
                self.report(job.call, Misuse::SourceChanged, &message);
            }
            let mut touches = Vec::new();
            let outcome = self.execute(job.route, &job.work, &mut touches);
            if let Some(message) = self.record(&touches, stamp, &after) {
                self.report(job.call, Misuse::Race, &message);
            }
            if let Err(failure) = outcome {
                let code = self.settle(job.call, failure);
                self.kill(job.route.card, code);
            }
        }
    }

    pub(crate) fn execute(&mut self, route: Route, work: &Work, touches: &mut Vec<Touch>) -> Result {
        match work {
            Work::Nothing | Work::Prefetch(_) | Work::Wait(..) | Work::Signal(..) => {}
            Work::Mark(reached) => drop(reached.get_or_init(Instant::now)),
            Work::Copy(copy) => copy.run(&mut self.memory, touches)?,
            Work::Fill(fill) => fill.run(&mut self.memory, touches)?,
            Work::Kernel(dispatch) => dispatch.run(self, route, touches)?,
            Work::Graph(nodes) => nodes.run(self, route, touches)?,
            &Work::Attach(allocation, to) => {
                if let Storage::Managed { attachment, .. } = &mut self.memory.get(allocation)?.storage {
                    *attachment = to;
                }
            }
        }
        Ok(())
    }

    /// Enters a task's touches into the histories of their allocations, and describes its first race.
    fn record(&mut self, touches: &[Touch], stamp: Stamp, after: &Clock) -> Option<String> {
        let mut first = None;
        for touch in touches {
            let Some(allocation) = self.memory.live.get_mut(&touch.allocation) else { continue };
            allocation.uses.add(stamp);
            if let Some(bytes) = allocation.record(touch, stamp, after) {
                let verb = if touch.write { "writes" } else { "reads" };
                first.get_or_insert_with(|| {
                    let what = allocation.describe();
                    format!(
                        "it {verb} bytes {bytes:?} of {what}, in no order with another stream's use of them"
                    )
                });
            }
        }
        first
    }
}
