//! Exact sets of bytes.

use std::mem;
use std::ops::Range;

use super::ranges::Ranges;
use crate::base::{Region, RegionMap, Shape, overlap};

/// The union of some ranges and boxes. A box is one member, however many rows it has.
///
/// Most sets are one range, and most others grow upwards. So the highest range stands apart, where it is quick to reach.
#[derive(Clone, Debug, Default)]
pub(crate) struct ByteSet {
    /// `0..0` if there is no range.
    top: Range<u64>,
    rest: Option<Box<Rest>>,
}

#[derive(Clone, Debug, Default)]
struct Rest {
    /// They end before `top` starts.
    ranges: Ranges,
    boxes: RegionMap<()>,
    /// Boxes that have been [pushed](ByteSet::push).
    unindexed: Vec<Region>,
}

impl Rest {
    fn boxes(&self) -> impl Iterator<Item = Region> {
        self.boxes.regions().chain(self.unindexed.iter().copied())
    }
}

impl ByteSet {
    #[inline]
    pub(crate) fn of(range: Range<u64>) -> Self {
        Self { top: if range.is_empty() { 0..0 } else { range }, rest: None }
    }

    /// The number of members.
    pub(crate) fn len(&self) -> usize {
        usize::from(self.top.end > 0)
            + self.rest.as_ref().map_or(0, |rest| rest.ranges.len() + rest.boxes.len() + rest.unindexed.len())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.top.end == 0 && self.rest.is_none()
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.top = 0..0;
        if self.rest.is_some() {
            self.rest = None;
        }
    }

    /// The only member, if that is a range.
    #[inline]
    pub(crate) fn as_one_range(&self) -> Option<Range<u64>> {
        (self.top.end > 0 && self.rest.is_none()).then(|| self.top.clone())
    }

    /// The members, which may overlap.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Region> {
        let ranges = self
            .rest
            .iter()
            .flat_map(|rest| rest.ranges.iter())
            .chain(Some(&self.top).filter(|top| top.end > 0));
        ranges.cloned().map(Region::linear).chain(self.rest.iter().flat_map(|rest| rest.boxes()))
    }

    /// From the first byte to the last.
    #[inline]
    pub(crate) fn hull(&self) -> Option<Range<u64>> {
        let Some(rest) = &self.rest else { return self.as_one_range() };
        let ends = rest.ranges.iter().take(1).chain(Some(&self.top).filter(|top| top.end > 0)).cloned();
        ends.chain(rest.boxes().map(|region| region.span())).reduce(hull)
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, bytes: &impl Shape) {
        match bytes.as_range() {
            Some(range) if range.is_empty() => {}
            Some(range) if self.top.end == 0 => self.top = range,
            Some(range) if range.start > self.top.end => {
                let below = mem::replace(&mut self.top, range);
                self.rest.get_or_insert_default().ranges.push(below);
            }
            Some(range) if range.start >= self.top.start => self.top.end = self.top.end.max(range.end),
            _ => self.insert_below(bytes.as_region()),
        }
    }

    /// Whether [inserting](Self::insert) `range` takes a few steps only.
    #[inline]
    pub(crate) fn takes_quickly(&self, range: &Range<u64>) -> bool {
        range.start >= self.top.start || self.len() <= 32
    }

    /// As [`insert`](Self::insert), but a box is not indexed. That is quicker if few questions follow.
    pub(crate) fn push(&mut self, region: &Region) {
        match region.as_range() {
            Some(range) => self.insert(&range),
            None => self.rest.get_or_insert_default().unindexed.push(region.as_region()),
        }
    }

    #[inline(never)]
    fn insert_below(&mut self, region: Region) {
        let merged = match (region.as_range(), &mut self.rest) {
            (Some(range), None) if range.end >= self.top.start => Some(range),
            (Some(range), rest) => rest.get_or_insert_default().ranges.insert_up_to(range, self.top.start),
            (None, rest) => return *rest.get_or_insert_default().boxes.get_or_insert(region, ()),
        };
        self.top = merged.into_iter().fold(self.top.clone(), hull);
    }

    /// Whether `range` can meet no member but the highest range.
    #[inline(always)]
    fn is_at_top(&self, range: &Range<u64>) -> bool {
        self.rest.as_ref().is_none_or(|rest| {
            range.start >= self.top.start && rest.boxes.is_empty() && rest.unindexed.is_empty()
        })
    }

    /// The first range that has a byte in `range`.
    fn first_in(&self, range: &Range<u64>) -> Option<&Range<u64>> {
        let below =
            self.rest.as_ref().filter(|_| !range.is_empty()).and_then(|rest| rest.ranges.first_in(range));
        below.or_else(|| overlap(&self.top, range).then_some(&self.top))
    }

    /// Whether a box that overlaps `region` passes `test`.
    fn any_box(&self, region: &Region, test: impl Fn(&Region) -> bool) -> bool {
        self.rest.as_ref().is_some_and(|rest| {
            rest.boxes.find(region, |member, ()| test(member).then_some(())).is_some()
                || rest.unindexed.iter().any(|member| member.overlaps(region) && test(member))
        })
    }

    #[inline(always)]
    pub(crate) fn overlaps(&self, bytes: &impl Shape) -> bool {
        match bytes.as_range() {
            Some(range) if self.is_at_top(&range) => overlap(&self.top, &range),
            _ => self.overlaps_region(&bytes.as_region()),
        }
    }

    #[inline(never)]
    fn overlaps_region(&self, region: &Region) -> bool {
        let mut rest = region.span();
        while let Some(range) = self.first_in(&rest)
            && let Some(byte) = region.first_from(range.start)
        {
            if byte < range.end {
                return true;
            }
            rest.start = byte;
        }
        self.any_box(region, |_| true)
    }

    /// Whether one member has all of `bytes`, which are not none. Ranges that touch are one member.
    #[inline(always)]
    pub(crate) fn covers(&self, bytes: &impl Shape) -> bool {
        match bytes.as_range() {
            Some(range) if self.is_at_top(&range) => includes(&self.top, &range),
            _ => self.covers_region(&bytes.as_region()),
        }
    }

    #[inline(never)]
    fn covers_region(&self, region: &Region) -> bool {
        let span = region.span();
        self.first_in(&span).is_some_and(|range| includes(range, &span))
            || self.any_box(region, |member| member.contains(region))
    }

    /// Whether the members together have all of `range`. This is slow if that takes boxes.
    pub(crate) fn fills(&self, range: Range<u64>) -> bool {
        if !self.has_box_in(&range)
            || self.iter().map(|member| member.bytes()).sum::<u64>() < range.end - range.start
        {
            return self.covers(&range);
        }
        let mut rest = RegionMap::default();
        rest.get_or_insert(range.as_region(), ());
        self.iter().for_each(|member| rest.subtract(&member));
        rest.is_empty()
    }

    /// Calls `visit` with each part of `range` that the set's ranges leave out. It does not look at the boxes.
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

    /// Whether one of the boxes has a byte in `range`.
    pub(crate) fn has_box_in(&self, range: &Range<u64>) -> bool {
        self.any_box(&range.as_region(), |_| true)
    }
}

#[inline(always)]
fn includes(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.start < inner.end && inner.end <= outer.end
}

/// From the first byte of either range to the last.
pub(crate) fn hull(a: Range<u64>, b: Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}
