//! The live mapping guards of one piece of memory.

use std::ops::Range;

use super::tracker::widen;
use crate::base::{ByteSet, Footprint, RegionMap, Shape};

#[derive(Default)]
pub(crate) struct Guards {
    /// One guard takes no allocation. It comes with whether it writes.
    first: Option<(Range<u64>, bool)>,
    /// The others that only read and those that write, each range with their number.
    others: Option<Box<[RegionMap<usize>; 2]>>,
}

impl Guards {
    /// The bytes of a guard that `work` conflicts with, where bytes in one `atom` conflict.
    #[inline]
    pub(super) fn against(&self, work: &Footprint, atom: u64) -> Option<Range<u64>> {
        if self.first.is_none() && self.others.is_none() { None } else { self.search(work, atom) }
    }

    fn search(&self, work: &Footprint, atom: u64) -> Option<Range<u64>> {
        let conflicts = |(range, writes): &&(Range<u64>, bool)| {
            widen(&range.as_region(), atom).any(|part| work.conflicts(&part, *writes))
        };
        if let Some((range, _)) = self.first.as_ref().filter(conflicts) {
            return Some(range.clone());
        }
        let find = |guards: &RegionMap<usize>, used: &ByteSet| {
            let mut parts = used.iter().flat_map(|region| widen(&region, atom));
            parts.find_map(|part| guards.find(&part, |guard, _| Some(guard.span())))
        };
        let [reading, writing] = self.others.as_deref()?;
        find(writing, &work.writes)
            .or_else(|| find(writing, &work.reads))
            .or_else(|| find(reading, &work.writes))
    }

    /// `range` is not empty.
    pub(super) fn add(&mut self, range: Range<u64>, writes: bool) {
        match self.first {
            None => self.first = Some((range, writes)),
            Some(_) => {
                *self.others.get_or_insert_default()[usize::from(writes)]
                    .get_or_insert(range.as_region(), 0) += 1
            }
        }
    }

    pub(crate) fn remove(&mut self, range: Range<u64>, writes: bool) {
        let region = range.as_region();
        if self.first.take_if(|first| *first == (range, writes)).is_none()
            && let Some(others) = &mut self.others
            && let Some(count @ 2..) = others[usize::from(writes)].remove(&region)
        {
            others[usize::from(writes)].get_or_insert(region, count - 1);
        }
    }
}
