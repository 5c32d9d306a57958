//! What fences are for: a kernel's writes reach others only after a release and an acquire of enough scope.
//!
//! A missing fence between GPU work is reported. The host's accesses cannot be watched. So it is shown poison
//! in place of bytes that have not been released, and its writes are noticed by comparing what a kernel reads
//! with what its GPU has read before.

use rangemap::RangeMap;
use rustc_hash::FxHashMap;
use sim_model::poison::POISON;
use sim_model::race::Touch;

use crate::config::MAX_GPUS;
use crate::memory::Memory;
use crate::queue::{Queue, Role};

/// `hsa_fence_scope_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    #[default]
    None,
    Agent,
    System,
}

const UNITS: usize = 2 * MAX_GPUS;

/// A cache, on all of which a fence acts. The program's queues of one GPU share one. ROCr's kernels have
/// another, since an engine could have made their copies, and so the program cannot count on their fences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unit(usize);

impl Unit {
    pub(crate) fn of(queue: &Queue) -> Self {
        Self(2 * queue.gpu + usize::from(queue.role == Role::Runtime))
    }
}

/// Who touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Actor {
    Kernel {
        unit: Unit,
    },
    /// It has no cache.
    CopyEngine,
}

/// The last write to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Write {
    by: Actor,
    time: u64,
}

/// When a GPU last had a fence of each scope, or of a wider one.
type Times = [u64; 3];

/// What a GPU has read of the host's memory since its last acquire of system scope.
#[derive(Default)]
struct Lines {
    /// By backing: what to add to an offset, with wrapping, to find its byte in `bytes`.
    places: FxHashMap<u64, RangeMap<usize, usize>>,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Caches {
    /// Counts writes.
    time: u64,
    released: [Times; UNITS],
    acquired: [Times; UNITS],
    lines: [Lines; UNITS],
    /// Writes that the host could read, and that their GPU has not released.
    dirty: Vec<(Unit, Touch)>,
    /// What belongs where the host now sees poison.
    hidden: Vec<(Touch, Vec<u8>)>,
}

impl Caches {
    pub(crate) fn acquire(&mut self, unit: Unit, scope: Scope) {
        self.acquired[unit.0][..=scope as usize].fill(self.time);
        if scope == Scope::System {
            self.lines[unit.0] = Lines::default();
        }
    }

    pub(crate) fn release(&mut self, unit: Unit, scope: Scope, memory: &mut Memory) {
        self.released[unit.0][..=scope as usize].fill(self.time);
        if scope == Scope::System {
            self.reveal(memory);
            self.dirty.retain(|&(writer, _)| writer != unit);
        }
    }

    /// Says which fence a touch lacks, if any.
    pub(crate) fn missing(&self, by: Actor, touch: &Touch, memory: &Memory) -> Option<String> {
        memory.backings[&touch.allocation].writes.overlapping(&touch.range).find_map(|(bytes, write)| {
            let scope = if write.by == by { Scope::Agent } else { Scope::System };
            let lacks = |actor, times: &[Times]| matches!(actor, Actor::Kernel { unit } if times[unit.0][scope as usize] < write.time);
            let fence = if lacks(write.by, &self.released) {
                "a release"
            } else if !touch.write && lacks(by, &self.acquired) {
                "an acquire"
            } else {
                return None;
            };
            let bytes = bytes.start.max(touch.range.start)..bytes.end.min(touch.range.end);
            let what = memory.describe(touch.allocation, &bytes);
            Some(format!("uses {what} without {fence} of {scope:?} scope since they were written"))
        })
    }

    pub(crate) fn wrote(&mut self, by: Actor, touch: &Touch, memory: &mut Memory) {
        self.time += 1;
        for places in self.lines.iter_mut().filter_map(|lines| lines.places.get_mut(&touch.allocation)) {
            places.remove(touch.range.clone());
        }
        memory.backing(touch.allocation).writes.insert(touch.range.clone(), Write { by, time: self.time });
    }

    /// Notes a kernel's read of memory that the host can write, and describes bytes that would have been stale.
    pub(crate) fn load(&mut self, unit: Unit, touch: &Touch, memory: &mut Memory) -> Option<String> {
        let (Lines { places, bytes }, Touch { allocation, range, .. }) = (&mut self.lines[unit.0], touch);
        let places = places.entry(*allocation).or_default();
        // SAFETY: the kernel has just read this range, so the host may not be writing it.
        let now = unsafe {
            std::slice::from_raw_parts(memory.backing(*allocation).open(range.clone(), false), range.len())
        };
        let stale = places.overlapping(range).find_map(|(cached, &shift)| {
            let both = cached.start.max(range.start)..cached.end.min(range.end);
            let before = &bytes[both.start.wrapping_add(shift)..][..both.len()];
            (before != &now[both.start - range.start..][..both.len()]).then_some(both)
        });
        if stale.is_some() || places.gaps(range).next().is_some() {
            places.insert(range.clone(), bytes.len().wrapping_sub(range.start));
            bytes.extend_from_slice(now);
        }
        let what = memory.describe(*allocation, &stale?);
        Some(format!("reads {what} without an acquire of System scope since the host changed them"))
    }

    /// Notes a kernel's plain write to memory that the host can read.
    pub(crate) fn soil(&mut self, unit: Unit, touch: Touch) {
        self.dirty.push((unit, touch));
    }

    /// Replaces what has not been released with poison, since the host is about to be told that work has ended.
    pub(crate) fn hide(&mut self, unit: Unit, memory: &mut Memory) {
        for (_, touch) in self.dirty.iter().filter(|&&(writer, _)| writer == unit) {
            let mut bytes = vec![POISON; touch.range.len()];
            exchange(touch, &mut bytes, memory);
            self.hidden.push((touch.clone(), bytes));
        }
    }

    /// Undoes [`Self::hide`], before a GPU works on memory again.
    pub(crate) fn reveal(&mut self, memory: &mut Memory) {
        for (touch, mut bytes) in self.hidden.drain(..).rev() {
            exchange(&touch, &mut bytes, memory);
        }
    }

    /// Writes back what belongs to memory that is being unmapped.
    pub(crate) fn evict(&mut self, backing: u64, memory: &mut Memory) {
        self.reveal(memory);
        self.dirty.retain(|(_, touch)| touch.allocation != backing);
        self.lines.iter_mut().for_each(|lines| _ = lines.places.remove(&backing));
    }
}

fn exchange(touch: &Touch, bytes: &mut [u8], memory: &mut Memory) {
    if let Some(backing) = memory.backings.get_mut(&touch.allocation) {
        // SAFETY: a kernel has written this range, and it has not been unmapped since.
        unsafe {
            std::ptr::swap_nonoverlapping(
                backing.open(touch.range.clone(), false),
                bytes.as_mut_ptr(),
                bytes.len(),
            )
        };
    }
}
