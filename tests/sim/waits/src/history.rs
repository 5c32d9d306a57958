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

    /// The lowest value of a semaphore that a batch signals which has not been seen to end.
    pub(crate) fn next_value(&self, semaphore: vk::Semaphore) -> Option<u64> {
        let signals = self.0.values().flatten().flat_map(|batch| &batch.signals);
        signals.filter(|signal| signal.0 == semaphore).map(|signal| signal.1).min()
    }

    /// The signals of the batches that have ended once `seen` is reached. Each is given once, and a semaphore's ascend.
    pub(crate) fn implied_by(&mut self, seen: Point) -> Vec<Point> {
        let (mut pending, mut signals) = (vec![seen], Vec::new());
        while let Some(point) = pending.pop() {
            for batch in self.0.values_mut().flat_map(|batches| batches.drain(..ended(batches, point))) {
                pending.extend(batch.waits);
                signals.extend(batch.signals);
            }
        }
        signals.sort_unstable();
        signals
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
        assert_eq!([b, c].map(|semaphore| history.next_value(semaphore)), [Some(1), None]);
        assert_eq!(history.implied_by((b, 1)), [(a, 1), (b, 1)]);
        assert_eq!((history.implied_by((b, 1)), history.next_value(b)), (vec![], Some(2)));
        history.forget(a);
        assert_eq!(history.implied_by((b, 2)), [(b, 2)]);
    }

    #[test]
    fn a_timeline_that_moves_between_queues_is_reported_in_order() {
        let (a, mut history) = (vk::Semaphore::from_raw(1), History::default());
        history.add(vk::Queue::from_raw(1), Batch { waits: vec![], signals: vec![(a, 1)] });
        history.add(vk::Queue::from_raw(2), Batch { waits: vec![(a, 1)], signals: vec![(a, 2)] });
        assert_eq!(history.implied_by((a, 2)), [(a, 1), (a, 2)]);
    }
}
