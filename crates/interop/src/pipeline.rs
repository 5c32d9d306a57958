//! Moving bytes along a tree of buffers in chunks, with all the legs at work at once.

use std::collections::VecDeque;

use rhi_core::backend::{Steps, Window};
use rhi_core::{Device, Fence, Result};

/// Chunks that fit a buffer on the way, at the least.
const SLOTS: u64 = 4;
/// A smaller chunk is not worth a submission, and a larger one leaves the cache before it is read.
const MIN_CHUNK: u64 = 256 << 10;
const MAX_CHUNK: u64 = 2 << 20;
/// More of a buffer on the way than this is of no use.
pub(crate) const RING: u64 = SLOTS * MAX_CHUNK;

/// The chunk for a copy of `len` bytes, if the buffers on the way are large enough: a power of two.
pub(crate) fn chunk_size(len: u64) -> u64 {
    (len / SLOTS).clamp(MIN_CHUNK, MAX_CHUNK).next_power_of_two()
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mover {
    /// The device that sees both of the leg's windows.
    Device,
    Host,
}

/// Legs, each of which starts at the source or where an earlier one ended. A window on the way that is
/// shorter than the copy has a size that is a power of two, and is used as a ring.
pub(crate) struct Pipeline {
    legs: Vec<Leg>,
    len: u64,
}

/// A window that a leg fills, from which any number of others may go on.
#[derive(Clone)]
pub(crate) struct Station {
    window: Window,
    leg: usize,
}

struct Leg {
    src: Window,
    dst: Window,
    mover: Mover,
    /// The leg that fills `src`, and how many come before this one.
    feeder: Option<usize>,
    depth: u64,
    /// The chunks that a device may still be copying, by number.
    under_way: VecDeque<(u64, Fence)>,
}

impl Station {
    /// The station as `device` sees it.
    pub(crate) fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self { window: self.window.on(device)?, leg: self.leg })
    }
}

impl Pipeline {
    pub(crate) fn new(len: u64) -> Self {
        Self { legs: Vec::new(), len }
    }

    pub(crate) fn start(&mut self, mover: Mover, src: &Window, dst: &Window) -> Station {
        self.push(None, mover, src, dst)
    }

    pub(crate) fn then(&mut self, from: &Station, mover: Mover, dst: &Window) -> Station {
        self.push(Some(from.leg), mover, &from.window, dst)
    }

    fn push(&mut self, feeder: Option<usize>, mover: Mover, src: &Window, dst: &Window) -> Station {
        let (depth, under_way) = (feeder.map_or(0, |leg| self.legs[leg].depth + 1), VecDeque::new());
        self.legs.push(Leg { src: src.clone(), dst: dst.clone(), mover, feeder, depth, under_way });
        Station { window: dst.clone(), leg: self.legs.len() - 1 }
    }

    /// Returns once the last step has been issued.
    pub(crate) fn run(mut self, steps: &mut Steps<'_>) -> Result<()> {
        let (len, deepest) = (self.len, self.legs.iter().map(|leg| leg.depth).max().unwrap_or(0));
        let alone = self.legs.iter().all(|leg| leg.mover == Mover::Host);
        let rings = self.legs.iter().map(|leg| leg.dst.size()).filter(|&size| size < len);
        let chunk = match deepest {
            0 => len.max(1),
            _ => rings.fold(chunk_size(len), |chunk, size| chunk.min(size / SLOTS)),
        };
        let chunks = len.div_ceil(chunk);

        // At each tick a leg takes the chunk that its feeder took at the last one.
        for tick in 0..chunks + deepest {
            for index in 0..self.legs.len() {
                let Some(number) = tick.checked_sub(self.legs[index].depth).filter(|&number| number < chunks)
                else {
                    continue;
                };
                if let Some(feeder) = self.legs[index].feeder {
                    self.legs[feeder].wait_through(number)?;
                }
                if let Some(tenant) = number.checked_sub(self.legs[index].dst.size().div_ceil(chunk)) {
                    let mut fed = self.legs.iter_mut().filter(|leg| leg.feeder == Some(index));
                    fed.try_for_each(|leg| leg.wait_through(tenant))?;
                }
                let (leg, at) = (&mut self.legs[index], number * chunk);
                let [src, dst] =
                    [&leg.src, &leg.dst].map(|window| window.part(at % window.size(), chunk.min(len - at)));
                match leg.mover {
                    // SAFETY: the feeder has filled `src`, and the legs that this one feeds have emptied `dst`.
                    Mover::Device => leg.under_way.push_back((number, unsafe { steps.copy(&src, &dst) }?)),
                    // SAFETY: likewise.
                    Mover::Host => unsafe { steps.host_copy(&src, &dst, alone) }?,
                }
            }
        }
        Ok(())
    }
}

impl Leg {
    /// Blocks until this leg has copied the chunk `number` and all before it.
    fn wait_through(&mut self, number: u64) -> Result<()> {
        while let Some((_, fence)) = self.under_way.pop_front_if(|(first, _)| *first <= number) {
            fence.wait()?;
        }
        Ok(())
    }
}
