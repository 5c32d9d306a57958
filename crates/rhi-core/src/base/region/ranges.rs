//! Sets of ranges.

use std::ops::Range;

use rangemap::RangeSet;

use crate::base::hull;

/// Inserting in the middle of a longer vector would make recording quadratic.
const MAX_SHIFT: usize = 64;

/// Sorted ranges that are not empty, and neither overlap nor touch. Few or ascending ranges stay in a vector.
#[derive(Clone, Debug)]
pub(super) enum Ranges {
    Flat(Vec<Range<u64>>),
    Tree(RangeSet<u64>),
}

impl Default for Ranges {
    fn default() -> Self {
        Self::Flat(Vec::new())
    }
}

impl Ranges {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Flat(flat) => flat.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Range<u64>> {
        let (flat, tree) = match self {
            Self::Flat(flat) => (flat.as_slice(), None),
            Self::Tree(tree) => (&[][..], Some(tree)),
        };
        flat.iter().chain(tree.into_iter().flat_map(RangeSet::iter))
    }

    /// The first member that has a byte in `range`, which is not empty.
    pub(super) fn first_in(&self, range: &Range<u64>) -> Option<&Range<u64>> {
        match self {
            Self::Flat(flat) => {
                flat.get(flat.partition_point(|r| r.end <= range.start)).filter(|r| r.start < range.end)
            }
            Self::Tree(tree) => tree.overlapping(range).next(),
        }
    }

    /// Adds a range that lies above all members, with a gap.
    #[inline]
    pub(super) fn push(&mut self, range: Range<u64>) {
        match self {
            Self::Flat(flat) => flat.push(range),
            Self::Tree(tree) => tree.insert(range),
        }
    }

    /// Adds a range anywhere, and takes out the member that it has become a part of if that reaches `limit`.
    pub(super) fn insert_up_to(&mut self, range: Range<u64>, limit: u64) -> Option<Range<u64>> {
        let flat = match self {
            Self::Flat(flat) => flat,
            Self::Tree(tree) => {
                tree.insert(range);
                return tree
                    .last()
                    .filter(|last| last.end >= limit)
                    .cloned()
                    .inspect(|last| tree.remove(last.clone()));
            }
        };
        let (first, after) =
            (flat.partition_point(|r| r.end < range.start), flat.partition_point(|r| r.start <= range.end));
        if after != first + 1 && flat.len() - after > MAX_SHIFT {
            *self = Self::Tree(flat.drain(..).collect());
            return self.insert_up_to(range, limit);
        }
        let merged = flat[first..after].iter().cloned().fold(range, hull);
        flat.splice(first..after, [merged]);
        flat.pop_if(|last| last.end >= limit)
    }
}
