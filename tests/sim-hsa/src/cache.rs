//! What fences are for: a kernel's writes reach others only after a release and an acquire of enough scope.
//!
//! A fence acts on its whole GPU, as a cache flush does. A missing one between GPU work is reported. The host's
//! reads cannot be watched, so it is shown poison in place of bytes that have not been released.

use sim_model::poison::POISON;
use sim_model::race::Touch;

use crate::config::MAX_GPUS;
use crate::memory::Memory;

/// `hsa_fence_scope_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    #[default]
    None,
    Agent,
    System,
}

/// Who touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Actor {
    Kernel {
        gpu: usize,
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

#[derive(Default)]
pub(crate) struct Caches {
    /// Counts writes.
    time: u64,
    released: [Times; MAX_GPUS],
    acquired: [Times; MAX_GPUS],
    /// Writes that the host could read, and that their GPU has not released.
    dirty: Vec<(usize, Touch)>,
    /// What belongs where the host now sees poison.
    hidden: Vec<(Touch, Vec<u8>)>,
}

impl Caches {
    pub(crate) fn acquire(&mut self, gpu: usize, scope: Scope) {
        self.acquired[gpu][..=scope as usize].fill(self.time);
    }

    pub(crate) fn release(&mut self, gpu: usize, scope: Scope, memory: &mut Memory) {
        self.released[gpu][..=scope as usize].fill(self.time);
        if scope == Scope::System {
            self.reveal(memory);
            self.dirty.retain(|&(writer, _)| writer != gpu);
        }
    }

    /// Says which fence a touch lacks, if any.
    pub(crate) fn missing(&self, by: Actor, touch: &Touch, memory: &Memory) -> Option<String> {
        memory.backings[&touch.allocation].writes.overlapping(&touch.range).find_map(|(bytes, write)| {
            let scope = if write.by == by { Scope::Agent } else { Scope::System };
            let lacks = |actor, times: &[Times]| matches!(actor, Actor::Kernel { gpu } if times[gpu][scope as usize] < write.time);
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
        memory.backing(touch.allocation).writes.insert(touch.range.clone(), Write { by, time: self.time });
    }

    /// Notes a kernel's plain write to memory that the host can read.
    pub(crate) fn soil(&mut self, gpu: usize, touch: Touch) {
        self.dirty.push((gpu, touch));
    }

    /// Replaces what has not been released with poison, since the host is about to be told that work has ended.
    pub(crate) fn hide(&mut self, gpu: usize, memory: &mut Memory) {
        for (_, touch) in self.dirty.iter().filter(|&&(writer, _)| writer == gpu) {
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
