//! Vector clocks: which tasks are sure to have ended.

/// Names a task: the `number`th of its queue, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The index of its queue.
    pub queue: usize,
    /// Its place there.
    pub number: u64,
}

/// A set of tasks: so many from the start of each queue.
#[derive(Clone, Debug, Default)]
pub struct Clock(Vec<u64>);

impl Clock {
    /// How many tasks of `queue` the set holds.
    pub fn count(&self, queue: usize) -> u64 {
        self.0.get(queue).copied().unwrap_or(0)
    }

    /// Adds a task, and so all earlier ones of its queue.
    pub fn add(&mut self, stamp: Stamp) {
        if self.0.len() <= stamp.queue {
            self.0.resize(stamp.queue + 1, 0);
        }
        self.0[stamp.queue] = self.0[stamp.queue].max(stamp.number);
    }

    /// Adds all of `other`.
    pub fn join(&mut self, other: &Clock) {
        for (queue, &number) in other.0.iter().enumerate().rev() {
            self.add(Stamp { queue, number });
        }
    }

    /// Whether it holds all of `other`.
    pub fn covers(&self, other: &Clock) -> bool {
        other.0.iter().enumerate().all(|(queue, &number)| self.count(queue) >= number)
    }
}
