//! A spatial index of boxes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::{Region, Shape};

/// Boxes, which may overlap, each with a value. Finding those that overlap another takes logarithmic time, unless
/// their pitches are all different.
#[derive(Clone, Debug)]
pub(crate) struct RegionMap<V> {
    grids: Vec<Grid<V>>,
}

/// The boxes that have one row pitch and about one size, by the place of their first byte in a plane of that pitch.
/// A range counts as a box in a plane with one endless row.
#[derive(Clone, Debug)]
struct Grid<V> {
    class: Class,
    /// The key is the band of `max_rows` rows, the column, and the box.
    boxes: BTreeMap<(u64, u64, [u64; 6]), V>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Class {
    pitch: u64,
    max_columns: u64,
    max_rows: u64,
}

/// The columns and the rows that `region` lies within, in a plane of this pitch.
fn bounds(region: &Region, pitch: u64) -> [Range<u64>; 2] {
    if pitch == u64::MAX {
        return [region.span(), 0..1];
    }
    let x = region.offset % pitch;
    let is_upright = x + region.width <= pitch && region.period().is_multiple_of(pitch);
    [
        if is_upright { x..x + region.width } else { 0..pitch },
        region.offset / pitch..region.span().end.div_ceil(pitch),
    ]
}

fn class_and_key(region: &Region) -> (Class, (u64, u64, [u64; 6])) {
    let Region { offset, row_pitch, slice_pitch, width, height, depth } = *region;
    let pitch = if height > 1 { row_pitch } else { u64::MAX };
    let [columns, rows] = bounds(region, pitch);
    let power_of_four = |range: &Range<u64>| {
        1 << (range.end - range.start).next_power_of_two().ilog2().next_multiple_of(2).min(63)
    };
    let class = Class { pitch, max_columns: power_of_four(&columns), max_rows: power_of_four(&rows) };
    (
        class,
        (rows.start / class.max_rows, columns.start, [offset, row_pitch, slice_pitch, width, height, depth]),
    )
}

fn region_of(&(.., [offset, row_pitch, slice_pitch, width, height, depth]): &(u64, u64, [u64; 6])) -> Region {
    Region { offset, row_pitch, slice_pitch, width, height, depth }
}

impl<V> Default for RegionMap<V> {
    fn default() -> Self {
        Self { grids: Vec::new() }
    }
}

/// The boxes that these take are [simplified](Shape::as_region).
impl<V> RegionMap<V> {
    pub(crate) fn len(&self) -> usize {
        self.grids.iter().map(|grid| grid.boxes.len()).sum()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.grids.is_empty()
    }

    pub(crate) fn regions(&self) -> impl Iterator<Item = Region> {
        self.grids.iter().flat_map(|grid| grid.boxes.keys().map(region_of))
    }

    /// The value of exactly this box, which is not empty. If there is none yet, `value` is inserted.
    pub(crate) fn get_or_insert(&mut self, region: Region, value: V) -> &mut V {
        let (class, key) = class_and_key(&region);
        let index = self.grids.iter().position(|grid| grid.class == class).unwrap_or_else(|| {
            self.grids.push(Grid { class, boxes: BTreeMap::new() });
            self.grids.len() - 1
        });
        self.grids[index].boxes.entry(key).or_insert(value)
    }

    pub(crate) fn remove(&mut self, region: &Region) -> Option<V> {
        let (class, key) = class_and_key(region);
        let index = self.grids.iter().position(|grid| grid.class == class)?;
        let value = self.grids[index].boxes.remove(&key);
        if self.grids[index].boxes.is_empty() {
            self.grids.swap_remove(index);
        }
        value
    }

    /// The first thing that `visit` returns for a box that overlaps `region`.
    pub(crate) fn find<R>(
        &self,
        region: &Region,
        mut visit: impl FnMut(&Region, &V) -> Option<R>,
    ) -> Option<R> {
        let mut test = |member: &Region, value: &V| member.overlaps(region).then(|| visit(member, value))?;
        self.grids.iter().find_map(|grid| grid.find_near(region, &mut test))
    }

    /// Visits each box that overlaps `region`.
    pub(crate) fn for_each(&self, region: &Region, mut visit: impl FnMut(&Region, &V)) {
        self.find(region, |member, value| {
            visit(member, value);
            None::<()>
        });
    }

    /// Takes the bytes of `hole` out of every box. The boxes must not overlap each other.
    pub(crate) fn subtract(&mut self, hole: &Region)
    where
        V: Clone,
    {
        let (mut cut, mut rest) = (Vec::new(), Vec::new());
        self.for_each(hole, |member, value| cut.push((*member, value.clone())));
        for (member, value) in cut {
            self.remove(&member);
            member.subtract(hole, &mut rest);
            rest.drain(..).for_each(|part| _ = self.get_or_insert(part.as_region(), value.clone()));
        }
    }
}

impl<V> Grid<V> {
    /// Tries `test` on each box that starts near enough to `region` to reach it.
    fn find_near<R>(&self, region: &Region, test: &mut impl FnMut(&Region, &V) -> Option<R>) -> Option<R> {
        let (Class { pitch, max_columns, max_rows }, [columns, rows]) =
            (self.class, bounds(region, self.class.pitch));
        let first_column = columns.start.saturating_sub(max_columns - 1);
        let mut band = rows.start.saturating_sub(max_rows - 1) / max_rows;
        while band * max_rows < rows.end {
            let mut next = None;
            for (key @ &(its_band, x, _), value) in self.boxes.range((band, first_column, [0; 6])..) {
                if its_band > band || x >= columns.end {
                    next = Some(its_band.max(band + 1));
                    break;
                }
                // In a plane, most of the near boxes lie to the left, which is quick to see.
                let member = region_of(key);
                let is_left = pitch < u64::MAX && x > 0 && x + member.width <= columns.start;
                if let found @ Some(_) = (!is_left).then(|| test(&member, value)).flatten() {
                    return found;
                }
            }
            band = next?;
        }
        None
    }
}
