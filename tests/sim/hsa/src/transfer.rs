//! The copies and fills of a copy engine.

use std::ops::Range;

use sim_model::pages::Pages;
use sim_model::race::{self, Runs, Touch};

use crate::cache::Actor;
use crate::driver::Driver;
use crate::job::{Running, Stop};
use crate::ledger::Misuse;
use crate::memory::Store;

/// Where one end of a copy begins, and how far apart its rows and slices are.
pub(crate) struct Side {
    pub(crate) address: u64,
    pub(crate) pitch: usize,
    pub(crate) slice: usize,
}

pub(crate) struct Transfer {
    pub(crate) source: Side,
    pub(crate) target: Side,
    /// Bytes, rows and slices. None is 0.
    pub(crate) extent: [usize; 3],
}

impl Transfer {
    pub(crate) fn linear(source: u64, target: u64, size: usize) -> Self {
        let side = |address| Side { address, pitch: 0, slice: 0 };
        Self { source: side(source), target: side(target), extent: [size, 1, 1] }
    }

    /// The bytes from a side's first to its last.
    fn span(&self, side: &Side) -> usize {
        let [width, rows, slices] = self.extent;
        (slices - 1) * side.slice + (rows - 1) * side.pitch + width
    }

    /// The rows of a side that begins at `start`.
    fn rows(&self, side: &Side, start: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let ([width, rows, slices], &Side { pitch, slice, .. }) = (self.extent, side);
        let starts = (0..slices).flat_map(move |z| (0..rows).map(move |y| start + z * slice + y * pitch));
        starts.map(move |start| start..start + width)
    }
}

pub(crate) struct Fill {
    pub(crate) address: u64,
    pub(crate) value: u32,
    pub(crate) words: usize,
}

impl Driver {
    /// Translates what an engine is about to touch.
    fn reach(&mut self, index: usize, address: u64, size: usize, write: bool) -> Result<Touch, Stop> {
        self.caches.reveal(&mut self.memory);
        let touch = self.memory.touch(self.queues[index].gpu, address, size, write)?;
        let locked = matches!(self.memory.backing(touch.allocation).store, Store::Process);
        if locked && !Pages::are_mapped(touch.range.start as u64, size) {
            return Err(Stop::Fault {
                address,
                why: format!("the host has unmapped the locked memory at {address:#x}"),
            });
        }
        Ok(touch)
    }

    pub(crate) fn transfer(&mut self, index: usize, job: &Running, transfer: &Transfer) -> Result<(), Stop> {
        let Transfer { source, target, .. } = transfer;
        let from = self.reach(index, source.address, transfer.span(source), false)?;
        let to = self.reach(index, target.address, transfer.span(target), true)?;
        let (mut reads, mut writes) = (Runs::default(), Runs::default());
        for (read, write) in
            transfer.rows(source, from.range.start).zip(transfer.rows(target, to.range.start))
        {
            let source = self.memory.backing(from.allocation).open(read.clone(), false);
            let target = self.memory.backing(to.allocation).open(write.clone(), true);
            // SAFETY: both rows lie in spans that were just translated.
            unsafe { target.copy_from(source, write.len()) };
            reads.add(read);
            writes.add(write);
        }
        let touches = [(reads, from), (writes, to)].map(|(rows, span)| {
            rows.finish().into_iter().map(|range| Touch { range, ..span.clone() }).collect::<Vec<_>>()
        });
        if race::among(&touches, |_, _| false).is_some() {
            let (what, from, to) =
                (self.queues[index].describe(job.position), source.address, target.address);
            Misuse::Overlap.report(&format!("{what}, from {from:#x} to {to:#x}, reads bytes that it writes"));
        }
        self.record(index, job, Actor::CopyEngine, &touches.concat());
        Ok(())
    }

    pub(crate) fn fill(&mut self, index: usize, job: &Running, fill: &Fill) -> Result<(), Stop> {
        let touch = self.reach(index, fill.address, 4 * fill.words, true)?;
        let start = self.memory.backing(touch.allocation).open(touch.range.clone(), true).cast::<u32>();
        // SAFETY: the words were just translated.
        (0..fill.words).for_each(|word| unsafe { start.add(word).write_unaligned(fill.value) });
        self.record(index, job, Actor::CopyEngine, &[touch]);
        Ok(())
    }
}
