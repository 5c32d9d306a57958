//! The batches of one device that the host has not yet seen end.

use std::collections::BTreeMap;

use ash::vk;

/// A timeline semaphore and a value.
pub(crate) type Point = (vk::Semaphore, u64);

pub(crate) struct Batch {
    pub(crate) waits: Vec<Point>,
    pub(crate) signals: Vec<Point>,
}

/// By queue, oldest first.
#[derive(Default)]
pub(crate) struct History(BTreeMap<vk::Queue, Vec<Batch>>);

impl History {
    pub(crate) fn add(&mut self, queue: vk::Queue, batch: Batch) {
        self.0.entry(queue).or_default().push(batch);
    }

    /// Whether a batch that has not been seen to end signals exactly this point.
    pub(crate) fn is_pending(&self, point: Point) -> bool {
        self.0.values().flatten().any(|batch| batch.signals.contains(&point))
    }

    /// The other points that must have been reached before `seen`. Each is given once.
    pub(crate) fn implied_by(&mut self, seen: Point) -> Vec<Point> {
        let (mut points, mut next) = (vec![seen], 0);
        while let Some(&point) = points.get(next) {
            for batches in self.0.values_mut() {
                points.extend(batches.drain(..ended(batches, point)).flat_map(|batch| batch.waits));
            }
            next += 1;
        }
        points.split_off(1)
    }

    pub(crate) fn forget(&mut self, semaphore: vk::Semaphore) {
        for Batch { waits, signals } in self.0.values_mut().flatten() {
            [waits, signals].into_iter().for_each(|points| points.retain(|point| point.0 != semaphore));
        }
    }
}

/// How many of one queue's batches have ended once a point is reached. A signal follows all earlier batches.
fn ended(batches: &[Batch], (semaphore, value): Point) -> usize {
    let signals =
        |batch: &Batch| batch.signals.iter().any(|signal| signal.0 == semaphore && signal.1 <= value);
    batches.iter().rposition(signals).map_or(0, |last| last + 1)
}

#[cfg(test)]
mod tests {
    use ash::vk::Handle;

    use super::*;

    #[test]
    fn only_what_a_batch_waited_for_is_implied() {
        let [a, b, c] = [1, 2, 3].map(vk::Semaphore::from_raw);
        let mut history = History::default();
        for (queue, wait, signal) in
            [(1, (c, 1), (a, 1)), (1, (c, 2), (a, 2)), (2, (a, 1), (b, 1)), (2, (a, 2), (b, 2))]
        {
            history.add(vk::Queue::from_raw(queue), Batch { waits: vec![wait], signals: vec![signal] });
        }
        assert!(history.is_pending((b, 1)) && !history.is_pending((b, 3)));
        assert_eq!(history.implied_by((b, 0)), []);
        assert_eq!(history.implied_by((b, 1)), [(a, 1), (c, 1)]);
        assert_eq!(history.implied_by((b, 1)), []);
        history.forget(c);
        assert_eq!(history.implied_by((b, 2)), [(a, 2)]);
    }
}
