//! What a queue keeps of each submission until core asks for its [report](super::NativeQueue::report).

use std::collections::VecDeque;

/// Timestamps, failures or the objects that hold them, by ascending timeline value.
#[derive(Debug)]
pub struct Reports<T>(VecDeque<(u64, T)>);

impl<T> Default for Reports<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Reports<T> {
    /// Keeps `report` for the submission `value`, which is later than all that have one.
    pub fn push(&mut self, value: u64, report: T) {
        self.0.push_back((value, report));
    }

    /// The report of `value`, if it has one. Earlier reports are dropped: core asks in order, and skips work
    /// that has failed for another reason.
    pub fn take(&mut self, value: u64) -> Option<T> {
        while self.0.pop_front_if(|(of, _)| *of < value).is_some() {}
        self.0.pop_front_if(|(of, _)| *of == value).map(|(_, report)| report)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_skipped_report_does_not_hide_later_ones() {
        let mut reports = super::Reports::default();
        [1, 2, 4].into_iter().for_each(|value| reports.push(value, value));
        assert_eq!([2, 3, 4, 4].map(|value| reports.take(value)), [Some(2), None, Some(4), None]);
    }
}
