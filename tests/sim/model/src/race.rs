//! Finds conflicting accesses that nothing orders, whichever order they happened to run in.

use std::ops::Range;

use rangemap::RangeMap;

use crate::clock::{Clock, Stamp};

/// Bytes of one allocation that some work read or wrote.
#[derive(Clone, Debug)]
pub struct Touch {
    /// The simulator's number for the allocation.
    pub allocation: u64,
    /// Offsets in it.
    pub range: Range<usize>,
    /// Whether they were written.
    pub write: bool,
}

/// The last task of one queue to read, and to write, each byte.
#[derive(Debug)]
struct Lane {
    queue: usize,
    last: u64,
    reads: RangeMap<usize, u64>,
    writes: RangeMap<usize, u64>,
}

/// Who has touched one allocation.
#[derive(Debug, Default)]
pub struct History(Vec<Lane>);

impl History {
    /// Records a touch by the task `by`, which follows `after`. Returns bytes on which it races, if any.
    pub fn record(&mut self, touch: &Touch, by: Stamp, after: &Clock) -> Option<Range<usize>> {
        let range = &touch.range;
        let mut unordered =
            self.0.iter().filter(|lane| lane.queue != by.queue && lane.last > after.count(lane.queue));
        let race = unordered.find_map(|lane| {
            let reads = touch.write.then(|| lane.reads.overlapping(range)).into_iter().flatten();
            let mut conflicts = lane.writes.overlapping(range).chain(reads);
            let (other, _) = conflicts.find(|&(_, &number)| number > after.count(lane.queue))?;
            Some(other.start.max(range.start)..other.end.min(range.end))
        });
        let index = self.0.iter().position(|lane| lane.queue == by.queue).unwrap_or_else(|| {
            self.0.push(Lane { queue: by.queue, last: 0, reads: RangeMap::new(), writes: RangeMap::new() });
            self.0.len() - 1
        });
        let lane = &mut self.0[index];
        lane.last = by.number;
        if touch.write { &mut lane.writes } else { &mut lane.reads }.insert(range.clone(), by.number);
        race
    }
}

/// Finds two parts of one task, such as nodes of a graph, that conflict and that `ordered` does not order.
pub fn among(parts: &[Vec<Touch>], ordered: impl Fn(usize, usize) -> bool) -> Option<[usize; 2]> {
    let mut all: Vec<(usize, &Touch)> = Vec::new();
    for (part, touches) in parts.iter().enumerate() {
        all.extend(touches.iter().map(|touch| (part, touch)));
    }
    all.sort_by_key(|(_, touch)| (touch.allocation, touch.range.start));
    all.iter().enumerate().find_map(|(index, &(a, first))| {
        let overlaps = |(_, next): &&(usize, &Touch)| {
            next.allocation == first.allocation && next.range.start < first.range.end
        };
        let mut later = all[index + 1..].iter().take_while(overlaps);
        let &(b, _) = later.find(|&&(b, next)| a != b && (first.write || next.write) && !ordered(a, b))?;
        Some([a.min(b), a.max(b)])
    })
}

/// Gathers a kernel's many small accesses into few ranges.
#[derive(Debug, Default)]
pub struct Runs {
    ranges: Vec<Range<usize>>,
    merged: usize,
}

impl Runs {
    /// Notes an access.
    pub fn add(&mut self, range: Range<usize>) {
        match self.ranges.last_mut() {
            Some(last) if (last.start..=last.end).contains(&range.start) => {
                last.end = last.end.max(range.end)
            }
            _ => self.ranges.push(range),
        }
        if self.ranges.len() > 2 * self.merged + 4096 {
            self.merge();
        }
    }

    /// The bytes accessed, in rising order.
    pub fn finish(mut self) -> Vec<Range<usize>> {
        self.merge();
        self.ranges
    }

    fn merge(&mut self) {
        self.ranges.sort_unstable_by_key(|range| range.start);
        self.ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        self.merged = self.ranges.len();
    }
}
