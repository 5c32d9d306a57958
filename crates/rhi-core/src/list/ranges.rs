//! Exact sets of bytes.

use std::ops::Range;

use rangemap::RangeSet;
use smallvec::SmallVec;

/// Inserting in the middle of a longer vector would make recording quadratic.
const MAX_SHIFT: usize = 64;

/// Sorted ranges that neither overlap nor touch. Few or ascending ranges stay in a vector.
#[derive(Clone, Debug)]
pub(crate) enum Ranges {
    Flat(SmallVec<[Range<u64>; 1]>),
    Tree(RangeSet<u64>),
}

impl Default for Ranges {
    fn default() -> Self {
        Self::Flat(SmallVec::new())
    }
}

impl Ranges {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Flat(flat) => flat.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        match self {
            Self::Flat(flat) => flat.clear(),
            Self::Tree(_) => *self = Self::default(),
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = &Range<u64>> {
        let (flat, tree) = match self {
            Self::Flat(flat) => (flat.as_slice(), None),
            Self::Tree(tree) => (&[][..], Some(tree)),
        };
        flat.iter().chain(tree.into_iter().flat_map(RangeSet::iter))
    }

    /// From the first byte to the last.
    pub(crate) fn hull(&self) -> Option<Range<u64>> {
        Some(self.iter().next()?.start..self.iter().next_back()?.end)
    }

    /// The first member that has a byte in `range`.
    #[inline]
    fn first_in(&self, range: &Range<u64>) -> Option<&Range<u64>> {
        match self {
            _ if range.is_empty() => None,
            Self::Flat(flat) if flat.last()?.end <= range.start => None,
            Self::Flat(flat) if flat.last()?.start <= range.start => flat.last(),
            _ => self.search(range),
        }
    }

    #[inline(never)]
    fn search(&self, range: &Range<u64>) -> Option<&Range<u64>> {
        match self {
            Self::Flat(flat) => {
                flat.get(flat.partition_point(|r| r.end <= range.start)).filter(|r| r.start < range.end)
            }
            Self::Tree(tree) => tree.overlapping(range).next(),
        }
    }

    #[inline]
    pub(crate) fn overlaps(&self, range: &Range<u64>) -> bool {
        self.first_in(range).is_some()
    }

    #[inline]
    pub(crate) fn covers(&self, range: &Range<u64>) -> bool {
        self.first_in(range).is_some_and(|r| r.start <= range.start && range.end <= r.end)
    }

    /// Calls `visit` with each part of `range` that is not in the set.
    #[inline(never)]
    pub(crate) fn for_each_gap(&self, mut range: Range<u64>, mut visit: impl FnMut(Range<u64>)) {
        while let Some(member) = self.first_in(&range) {
            if range.start < member.start {
                visit(range.start..member.start);
            }
            range.start = member.end;
        }
        if !range.is_empty() {
            visit(range);
        }
    }

    /// Ranges mostly come in ascending order, or again.
    #[inline(always)]
    pub(crate) fn insert(&mut self, range: Range<u64>) {
        match self {
            _ if range.is_empty() => {}
            Self::Flat(flat) => match flat.last_mut() {
                Some(last) if range.start < last.start => self.insert_within(range),
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => flat.push(range),
            },
            Self::Tree(_) => self.insert_within(range),
        }
    }

    #[inline(never)]
    fn insert_within(&mut self, range: Range<u64>) {
        let flat = match self {
            Self::Flat(flat) => flat,
            Self::Tree(tree) => return tree.insert(range),
        };
        let first = flat.partition_point(|r| r.end < range.start);
        let after = flat.partition_point(|r| r.start <= range.end);
        if after != first + 1 && flat.len() - after > MAX_SHIFT {
            *self = Self::Tree(flat.drain(..).chain([range]).collect());
        } else if first == after {
            flat.insert(first, range);
        } else {
            flat[first] = flat[first].start.min(range.start)..flat[after - 1].end.max(range.end);
            if after > first + 1 {
                flat.drain(first + 1..after);
            }
        }
    }
}

/// What a piece of work does to one buffer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    /// The bytes whose earlier contents it reads.
    pub(crate) needs: Ranges,
    /// The bytes that it may change. It overwrites all of those that it does not need.
    pub(crate) writes: Ranges,
}

/// One step's use of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Overwrite,
    Modify,
}

impl From<crate::Access> for Use {
    fn from(access: crate::Access) -> Self {
        match access {
            crate::Access::Read => Self::Read,
            crate::Access::ReadWrite => Self::Modify,
        }
    }
}

impl Use {
    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

impl Footprint {
    #[inline]
    pub(crate) fn of(range: Range<u64>, usage: Use) -> Self {
        let only = |used: bool| match used && !range.is_empty() {
            true => Ranges::Flat(SmallVec::from_buf([range.clone()])),
            false => Ranges::default(),
        };
        Self { needs: only(usage != Use::Overwrite), writes: only(usage.writes()) }
    }

    /// From the first byte that is used to the last.
    pub(crate) fn hull(&self) -> Option<Range<u64>> {
        let hulls = self.needs.hull().into_iter().chain(self.writes.hull());
        hulls.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Adds a use that comes after all those added so far.
    #[inline(always)]
    pub(crate) fn add(&mut self, range: Range<u64>, usage: Use) {
        if usage != Use::Overwrite {
            match self.writes.first_in(&range) {
                None => self.needs.insert(range.clone()),
                Some(written) if written.start <= range.start && range.end <= written.end => return,
                Some(_) => self.writes.for_each_gap(range.clone(), |unwritten| self.needs.insert(unwritten)),
            }
        }
        if usage.writes() {
            self.writes.insert(range);
        }
    }

    /// Whether the order matters between this work and a read or write of `range`.
    #[inline]
    pub(crate) fn conflicts(&self, range: &Range<u64>, writes: bool) -> bool {
        self.writes.overlaps(range) || (writes && self.needs.overlaps(range))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.needs.is_empty() && self.writes.is_empty()
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.needs.clear();
        self.writes.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SIZE: usize = 4096;

    fn bytes(ranges: &Ranges) -> Vec<bool> {
        (0..SIZE as u64).map(|byte| ranges.overlaps(&(byte..byte + 1))).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_footprint_agrees_with_a_flag_for_each_byte(
            steps in prop::collection::vec((0..SIZE - 12, 0..12usize, 0..3usize), 0..600),
        ) {
            let (mut footprint, mut needs, mut writes) = (Footprint::default(), vec![false; SIZE], vec![false; SIZE]);
            for (start, len, usage) in steps {
                let (usage, range) = ([Use::Read, Use::Overwrite, Use::Modify][usage], start as u64..(start + len) as u64);
                prop_assert_eq!(footprint.writes.covers(&range), len > 0 && !writes[start..start + len].contains(&false));
                footprint.add(range, usage);
                for byte in start..start + len {
                    needs[byte] |= usage != Use::Overwrite && !writes[byte];
                    writes[byte] |= usage.writes();
                }
            }
            prop_assert_eq!(bytes(&footprint.needs), needs);
            prop_assert_eq!(bytes(&footprint.writes), writes);
        }
    }
}
