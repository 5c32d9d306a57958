//! Queues whose work runs only when the host asks for it, in an order that a seed picks.
//!
//! Work that has run and work that the host *knows* has run are kept apart. Only the second orders what is
//! submitted later, so a program that was merely lucky still shows its race.

use std::collections::VecDeque;

use sim_model::clock::{Clock, Stamp};

pub(crate) struct Task<W> {
    pub(crate) stamp: Stamp,
    /// Everything that is sure to end before it starts.
    pub(crate) after: Clock,
    pub(crate) work: W,
}

struct Queue<W> {
    owner: usize,
    open: bool,
    pending: VecDeque<Task<W>>,
    /// What the next task will follow.
    tail: Clock,
}

pub(crate) struct Scheduler<W> {
    queues: Vec<Queue<W>>,
    ran: Clock,
    observed: Clock,
    rng: fastrand::Rng,
}

impl<W> Scheduler<W> {
    pub(crate) fn new(seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { queues: Vec::new(), ran: Clock::default(), observed: Clock::default(), rng }
    }

    /// Opens a queue. It takes over a closed one that is known to be over, which keeps clocks short.
    pub(crate) fn open(&mut self, owner: usize) -> usize {
        let spare = self.queues.iter().position(|queue| !queue.open && self.observed.covers(&queue.tail));
        let queue = Queue { owner, open: true, pending: VecDeque::new(), tail: self.observed.clone() };
        if let Some(index) = spare {
            self.queues[index] = queue;
            return index;
        }
        self.queues.push(queue);
        self.queues.len() - 1
    }

    /// Closes a queue. What it holds can still run.
    pub(crate) fn close(&mut self, queue: usize) {
        self.queues[queue].open = false;
    }

    /// The queue's tasks and all that they, or its next one, wait for.
    pub(crate) fn tail(&self, queue: usize) -> &Clock {
        &self.queues[queue].tail
    }

    /// The tails of all of one owner's queues.
    pub(crate) fn tails(&self, owner: usize) -> Clock {
        let mut all = Clock::default();
        self.queues.iter().filter(|queue| queue.owner == owner).for_each(|queue| all.join(&queue.tail));
        all
    }

    pub(crate) fn wait(&mut self, queue: usize, tasks: &Clock) {
        self.queues[queue].tail.join(tasks);
    }

    pub(crate) fn submit(&mut self, index: usize, work: W) -> Stamp {
        let queue = &mut self.queues[index];
        queue.tail.join(&self.observed);
        let stamp = Stamp { queue: index, number: queue.tail.count(index) + 1 };
        queue.pending.push_back(Task { stamp, after: queue.tail.clone(), work });
        queue.tail.add(stamp);
        stamp
    }

    /// Takes a task that `goal` needs and that may start. The caller runs it before asking again.
    pub(crate) fn next(&mut self, goal: &Clock, is_ready: impl Fn(&W) -> bool) -> Option<Task<W>> {
        let mut needed = goal.clone();
        for (index, queue) in self.queues.iter().enumerate() {
            let count = queue.pending.partition_point(|task| task.stamp.number <= goal.count(index));
            if let Some(last) = count.checked_sub(1) {
                needed.join(&queue.pending[last].after);
            }
        }
        let may_start = |task: &Task<W>| {
            task.stamp.number <= needed.count(task.stamp.queue)
                && self.ran.covers(&task.after)
                && is_ready(&task.work)
        };
        let heads = self.queues.iter().filter_map(|queue| queue.pending.front());
        let ready: Vec<usize> = heads.filter(|task| may_start(task)).map(|task| task.stamp.queue).collect();
        let task = self.queues[self.rng.choice(ready)?].pending.pop_front()?;
        self.ran.add(task.stamp);
        Some(task)
    }

    pub(crate) fn has_run(&self, tasks: &Clock) -> bool {
        self.ran.covers(tasks)
    }

    /// Notes that the host has been told that these tasks are over.
    pub(crate) fn observe(&mut self, tasks: &Clock) {
        self.observed.join(tasks);
    }

    pub(crate) fn is_observed(&self, tasks: &Clock) -> bool {
        self.observed.covers(tasks)
    }

    /// Drops the pending work of one owner's queues, which then counts as over.
    pub(crate) fn discard(&mut self, owner: usize) {
        for (index, queue) in self.queues.iter_mut().enumerate().filter(|(_, queue)| queue.owner == owner) {
            let last = Stamp { queue: index, number: queue.tail.count(index) };
            queue.pending.clear();
            queue.tail = Clock::default();
            queue.tail.add(last);
            self.ran.add(last);
            self.observed.add(last);
        }
    }
}
