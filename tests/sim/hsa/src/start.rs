//! When a job may start, and what it is then sure to follow.
//!
//! Jobs start in order, and end in any order that no barrier forbids. That holds for copies too: a real engine
//! keeps their order, but ROCr does not promise which engine a copy gets.

use std::time::Instant;

use sim_model::clock::{Clock, Stamp};

use crate::driver::Driver;
use crate::job::{Running, Stop, Work};
use crate::queue::Role;

/// How many jobs of one queue run at once. Two that are a multiple of this apart share a lane, and are in order.
const WINDOW: usize = 8;

/// What the engine has to do next. With nothing set, it waits for a doorbell.
#[derive(Default)]
pub(crate) struct Next {
    pub(crate) progress: bool,
    /// The earliest time for which a job waits.
    pub(crate) due: Option<Instant>,
    /// Whether a queue waits for memory that the host may change.
    pub(crate) poll: bool,
}

/// The places in a clock. Each numbers a sequence of jobs that run one after another.
#[derive(Default)]
pub(crate) struct Lanes {
    counts: Vec<u64>,
    free: Vec<usize>,
}

impl Lanes {
    fn take(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.counts.push(0);
            self.counts.len() - 1
        })
    }

    pub(crate) fn give_back(&mut self, lanes: &[usize]) {
        self.free.extend(lanes);
    }

    fn stamp(&mut self, lane: usize) -> Stamp {
        self.counts[lane] += 1;
        Stamp { queue: lane, number: self.counts[lane] }
    }
}

impl Driver {
    /// Starts a queue's jobs until one has to wait.
    pub(crate) fn start(&mut self, index: usize, next: &mut Next) -> Result<(), Stop> {
        while !self.queues[index].stopped && !self.gpus[self.queues[index].gpu].faulted {
            if !self.settle_scratch(index, next)? {
                break;
            }
            let Some(job) = self.admit(index, next)? else { break };
            next.progress = true;
            let runs_alongside = match &job.work {
                Work::Packet(packet) => {
                    self.start_packet(index, job.position, packet)?;
                    packet.is_dispatch()
                }
                Work::Commands(_) => true,
                Work::Invalid(stop) => return Err(stop.clone()),
            };
            let queue = &mut self.queues[index];
            queue.started = queue.pending.front().map_or(queue.fetched, |job| job.position);
            if runs_alongside {
                queue.turn += 1;
                queue.running.push(job);
            } else {
                queue.floor.join(&job.after);
                self.finish(index, &job);
            }
        }
        Ok(())
    }

    /// Takes the queue's first job, if it may start.
    fn admit(&mut self, index: usize, next: &mut Next) -> Result<Option<Running>, Stop> {
        let queue = &mut self.queues[index];
        let Some(job) = queue.pending.front() else {
            // Another producer has rung, while this slot is still being written.
            next.poll |= queue.fetched < queue.rung;
            return Ok(None);
        };
        if job.entry.barrier {
            if !queue.running.is_empty() {
                return Ok(None);
            }
            queue.turn = 0;
        }
        if queue.turn % WINDOW == queue.lanes.len() {
            queue.lanes.push(self.lanes.take());
        }
        let lane = queue.lanes[queue.turn % WINDOW];
        if queue.running.iter().any(|other| other.stamp.queue == lane) {
            return Ok(None);
        }
        if job.due > Instant::now() {
            next.due = Some(next.due.map_or(job.due, |other| other.min(job.due)));
            return Ok(None);
        }
        if !self.has_scratch(index, next)? {
            return Ok(None);
        }
        let Some(mut after) = self.dependencies(index)? else {
            next.poll = true;
            return Ok(None);
        };
        let queue = &mut self.queues[index];
        let job = queue.pending.pop_front().expect("it was just looked at");
        if job.entry.barrier {
            queue.floor.join(&queue.ended);
        }
        after.join(&queue.floor);
        after.join(&job.known);
        // A barrier packet touches nothing, and must not pass for the earlier jobs of a lane.
        let touches = queue.role == Role::Copy
            || matches!(&job.entry.work, Work::Packet(packet) if packet.is_dispatch());
        let stamp = if touches { self.lanes.stamp(lane) } else { Stamp { queue: lane, number: 0 } };
        Ok(Some(Running { work: job.entry.work, position: job.position, stamp, after }))
    }

    /// The work for which the queue's first job has waited, or `None` while it still does.
    fn dependencies(&mut self, index: usize) -> Result<Option<Clock>, Stop> {
        let queue = &self.queues[index];
        let entry = &queue.pending[0].entry;
        let mut met = 0;
        for wait in &entry.dependencies {
            met += usize::from(self.signals.is_met(queue.gpu, wait, &mut self.memory)?);
        }
        if met < if entry.any { 1 } else { entry.dependencies.len() } {
            return Ok(None);
        }
        let mut after = Clock::default();
        for wait in &entry.dependencies {
            self.signals.follow(queue.gpu, wait, !entry.any, &mut after, &mut self.memory)?;
        }
        Ok(Some(after))
    }
}
