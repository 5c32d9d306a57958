//! Moving bytes along a chain of buffers in chunks, with all the legs at work at once.

use std::collections::VecDeque;

use rhi_core::backend::{Steps, Window};
use rhi_core::{Fence, Result};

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

/// Legs, each of which starts where the last one ended. A window on the way that is shorter than the
/// copy has a size that is a power of two, and is used as a ring.
pub(crate) struct Pipeline {
    legs: Vec<Leg>,
    end: Window,
    len: u64,
}

struct Leg {
    src: Window,
    dst: Window,
    mover: Mover,
    /// The chunks that a device may still be copying, by number.
    under_way: VecDeque<(u64, Fence)>,
}

impl Pipeline {
    pub(crate) fn from(src: &Window) -> Self {
        Self { legs: Vec::new(), end: src.clone(), len: src.size() }
    }

    pub(crate) fn then(mut self, mover: Mover, dst: &Window) -> Self {
        let src = std::mem::replace(&mut self.end, dst.clone());
        self.legs.push(Leg { src, dst: dst.clone(), mover, under_way: VecDeque::new() });
        self
    }

    /// Goes on from another device's view of the last window.
    pub(crate) fn seen_as(self, view: Window) -> Self {
        Self { end: view, ..self }
    }

    /// Returns once the last step has been issued.
    pub(crate) fn run(mut self, steps: &mut Steps<'_>) -> Result<()> {
        let (len, alone) = (self.len, self.legs.len() == 1);
        let rings = self.legs.iter().map(|leg| leg.dst.size()).filter(|&size| size < len);
        let chunk = if alone {
            len.max(1)
        } else {
            rings.fold(chunk_size(len), |chunk, size| chunk.min(size / SLOTS))
        };
        let chunks = len.div_ceil(chunk);

        // At each tick a leg takes the chunk that the leg before it took at the last one.
        for tick in 0..chunks + self.legs.len() as u64 {
            for index in 0..self.legs.len() {
                let Some(number) = tick.checked_sub(index as u64).filter(|&number| number < chunks) else {
                    continue;
                };
                if index > 0 {
                    self.legs[index - 1].wait_through(number)?;
                }
                let slots = self.legs[index].dst.size().div_ceil(chunk);
                if let (Some(tenant), Some(next)) = (number.checked_sub(slots), self.legs.get_mut(index + 1))
                {
                    next.wait_through(tenant)?;
                }
                let (leg, at) = (&mut self.legs[index], number * chunk);
                let [src, dst] =
                    [&leg.src, &leg.dst].map(|window| window.part(at % window.size(), chunk.min(len - at)));
                match leg.mover {
                    // SAFETY: the leg before has filled `src`, and the leg after has emptied `dst`.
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
