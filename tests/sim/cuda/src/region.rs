//! Turns the addresses in a copy or a fill into checked rows of known memory.

use std::ops::Range;

use sim_model::pages::Pages;
use sim_model::race::Touch;

use crate::device::MAX_PITCH;
use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::host::PORTABLE;
use crate::memory::{Allocation, Memory, Storage};

/// What the program says an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Host,
    Device,
    Unified,
}

/// `height` rows of `width` bytes, `pitch` apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) pitch: usize,
}

impl Shape {
    pub(crate) fn line(width: usize) -> Self {
        Self { width, height: 1, pitch: width }
    }

    pub(crate) fn pitched(width: usize, height: usize, pitch: usize) -> Result<Self> {
        require!(pitch >= width, Range, "the pitch ({pitch}) is less than the width ({width})");
        require!(pitch <= MAX_PITCH, Range, "the pitch ({pitch}) is over the card's limit ({MAX_PITCH})");
        Ok(Self { width, height, pitch })
    }

    fn span(self) -> usize {
        (self.height - 1).saturating_mul(self.pitch).saturating_add(self.width)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    /// `None` for pageable memory.
    pub(crate) allocation: Option<u64>,
    /// The offset in the allocation, or the address of pageable memory.
    pub(crate) start: usize,
    pub(crate) shape: Shape,
    /// Whether it is host memory, by whichever address. Managed memory counts only if it is named as such.
    pub(crate) host: bool,
}

impl Region {
    pub(crate) fn row(&self, index: usize) -> Range<usize> {
        let start = self.start + index * self.shape.pitch;
        start..start + self.shape.width
    }

    /// From the start of the first row to the end of the last.
    pub(crate) fn span(&self) -> Range<usize> {
        self.start..self.start + self.shape.span()
    }

    /// Returns where a row really is. With `overwrite`, all of it must be written.
    pub(crate) fn open(&self, memory: &mut Memory, row: usize, overwrite: bool) -> Result<*mut u8> {
        match self.allocation {
            Some(id) => {
                let allocation = memory.get(id)?;
                allocation.require_access(overwrite).map(|()| allocation.open(self.row(row), overwrite))
            }
            None => Ok(self.row(row).start as *mut u8),
        }
    }

    pub(crate) fn touch(&self, write: bool, touches: &mut Vec<Touch>) {
        let Some(allocation) = self.allocation else { return };
        if self.shape.pitch == self.shape.width {
            touches.push(Touch { allocation, range: self.span(), write });
        } else {
            touches.extend((0..self.shape.height).map(|row| Touch {
                allocation,
                range: self.row(row),
                write,
            }));
        }
    }

    /// Whether the two share a byte. Rows that only interleave do not.
    pub(crate) fn overlaps(&self, other: &Region) -> bool {
        let (mut mine, mut theirs) = (0, 0);
        while self.allocation == other.allocation && mine < self.shape.height && theirs < other.shape.height {
            let (a, b) = (self.row(mine), other.row(theirs));
            if a.start < b.end && b.start < a.end {
                return true;
            }
            *(if a.end <= b.start { &mut mine } else { &mut theirs }) += 1;
        }
        false
    }
}

impl Driver {
    /// Checks the memory that work on `card` is to copy or fill.
    pub(crate) fn region(&self, card: usize, side: Side, address: u64, shape: Shape) -> Result<Region> {
        require!(shape.width > 0 && shape.height > 0, Argument, "it is empty, which CUDA leaves unspecified");
        let span = shape.span();
        let pageable = Region { allocation: None, start: address as usize, shape, host: true };
        let Some((window, allocation)) = self.memory.at(address)? else {
            let space = &self.memory.space;
            require!(
                side != Side::Device && !space.is_device_side(address),
                Range,
                "{address:#x} is in no allocation"
            );
            require!(
                space.overlapping(address, span).is_none(),
                Range,
                "the {span} bytes at {address:#x} start in pageable memory and run into the driver's"
            );
            require!(
                Pages::are_mapped(address, span),
                Range,
                "the {span} bytes at {address:#x} are not all mapped"
            );
            return Ok(pageable);
        };
        let start = (address - window.start) as usize;
        let what = || allocation.describe();
        require!(span <= window.size - start, Range, "{span} bytes at offset {start} overrun {}", what());
        let (host, device) = (allocation.host == Some(window.start), allocation.device == Some(window.start));
        require!(host || side != Side::Host, Argument, "{address:#x} is a device address, in {}", what());
        require!(
            device || side != Side::Device,
            Argument,
            "{address:#x} is not the device address of {}",
            what()
        );
        if allocation.is_registered() && allocation.flags & PORTABLE == 0 && allocation.card != card {
            require!(host, Context, "{} is not portable, and belongs to card {}", what(), allocation.card);
            return Ok(pageable);
        }
        if allocation.part().is_some() {
            self.require_reach(card, allocation)?;
        } else if !host {
            self.usable(allocation.card)?;
        }
        let host = side == Side::Host || allocation.is_pinned() || allocation.is_registered();
        Ok(Region { allocation: Some(window.allocation), start, shape, host })
    }

    /// Requires that the cores of `card` can reach an allocation. Copies need that only of shared memory.
    pub(crate) fn require_reach(&self, card: usize, allocation: &Allocation) -> Result {
        let owner = allocation.card;
        let refuse = |kind: Misuse, why| {
            Err(kind.because(format!("{} is card {owner}'s, and {why}", allocation.describe())))
        };
        match &allocation.storage {
            Storage::Virtual { admitted, .. } if admitted.contains(&self.contexts[card].device) => {
                return Ok(());
            }
            Storage::Virtual { .. } => {
                return refuse(Misuse::Peer, "this card has not been given access to it");
            }
            Storage::External { object, .. } if !self.externals.contains(*object) => {
                return refuse(Misuse::UseAfterFree, "its memory object was destroyed");
            }
            Storage::External { .. } if owner != card => {
                return refuse(Misuse::Peer, "peer access does not cover it");
            }
            _ => {}
        }
        if owner != card && allocation.is_device() && !self.contexts[card].peers.contains(&owner) {
            return refuse(Misuse::Peer, "peer access to it is not enabled");
        }
        if owner != card && allocation.is_registered() && allocation.flags & PORTABLE == 0 {
            return refuse(Misuse::Context, "is not portable");
        }
        Ok(())
    }
}
