//! Global, group and private memory, and how an address picks among them.

use crate::fault::Result;
use crate::wave::{LANES, Lanes, Wave};
use crate::{Fault, FaultKind};

/// The byte that fills registers, group memory and private memory before a kernel writes them.
pub const POISON: u8 = 0xCD;

/// Where the 4 GiB of flat addresses that mean group memory start.
pub const SHARED_APERTURE: u64 = 1 << 48;

/// Where the 4 GiB of flat addresses that mean private memory start.
pub const PRIVATE_APERTURE: u64 = 2 << 48;

/// What an atomic instruction does, as far as that decides which parts of the machine can carry it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    /// Integer addition, swap, or compare-and-swap: the three that PCIe has.
    AddOrSwap,
    /// Any other operation on integers.
    Integer,
    /// An operation on floats.
    Float,
}

/// Global memory, as the GPU sees it. An error says why the access is refused, and ends the dispatch.
///
/// Neighbouring lanes' accesses come as one, of up to 1 KiB. It may be misaligned, and cross pages.
pub trait Memory {
    /// Reads the kernel descriptor, or a word of an instruction that a wave is about to run.
    fn fetch(&mut self, address: u64, into: &mut [u8]) -> Result<(), String>;

    /// Reads data.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), String>;

    /// Writes data.
    fn write(&mut self, address: u64, from: &[u8]) -> Result<(), String>;

    /// Replaces an aligned number of 4 or 8 `bytes` with the low bytes of what `update` makes of it, in
    /// one step, and returns the old number. `update` may be called more than once.
    fn atomic(
        &mut self,
        address: u64,
        bytes: usize,
        kind: Atomic,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, String>;
}

/// The memory that an instruction's addresses are in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Global,
    Group,
    Private,
    /// Any of the three, by aperture.
    Flat,
}

impl Space {
    fn resolve(self, address: u64) -> Space {
        match (self, address & !0xffff_ffff) {
            (Space::Flat, SHARED_APERTURE) => Space::Group,
            (Space::Flat, PRIVATE_APERTURE) => Space::Private,
            (Space::Flat, _) => Space::Global,
            _ => self,
        }
    }
}

/// Where each lane's access goes.
pub(crate) struct Addresses {
    pub(crate) space: Space,
    pub(crate) lanes: Lanes,
}

/// The memory that the waves of a workgroup share.
pub(crate) struct Spaces<'a> {
    pub(crate) global: &'a mut dyn Memory,
    pub(crate) group: Vec<u8>,
}

impl Spaces<'_> {
    /// Moves each active lane's share of `data` to memory if `write`, or else from it.
    pub(crate) fn transfer(
        &mut self,
        wave: &mut Wave,
        at: &Addresses,
        data: &mut [u8],
        write: bool,
    ) -> Result<()> {
        let size = data.len() / LANES;
        let mut left = wave.exec();
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let (address, space) = (at.lanes[first], at.space.resolve(at.lanes[first]));
            let neighbours =
                if space == Space::Private { 1 } else { (left >> first).trailing_ones() as usize };
            let follows = |step: &usize| at.lanes[first + step] == address.wrapping_add((step * size) as u64);
            let count = 1 + (1..neighbours).take_while(follows).count();
            left &= !(u64::MAX >> (LANES - count) << first);

            let data = &mut data[first * size..][..count * size];
            let refused = |reason: String| Fault::memory(address, write, &reason);
            match (space, write) {
                (Space::Global, true) => self.global.write(address, data).map_err(refused)?,
                (Space::Global, false) => self.global.read(address, data).map_err(refused)?,
                (_, true) => self.local(wave, first, space, address, data.len())?.copy_from_slice(data),
                (_, false) => data.copy_from_slice(self.local(wave, first, space, address, data.len())?),
            }
        }
        Ok(())
    }

    /// Updates one lane's number, and returns the old one.
    pub(crate) fn atomic(
        &mut self,
        wave: &mut Wave,
        at: &Addresses,
        lane: usize,
        size: usize,
        kind: Atomic,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64> {
        let (address, space) = (at.lanes[lane], at.space.resolve(at.lanes[lane]));
        let refused = |reason: String| Fault::memory(address, true, &reason);
        if !address.is_multiple_of(size as u64) {
            return Err(refused(format!("an atomic access must be aligned to its {size} bytes")));
        }
        if space == Space::Global {
            return self.global.atomic(address, size, kind, update).map_err(refused);
        }
        let (number, mut old) = (self.local(wave, lane, space, address, size)?, [0; 8]);
        old[..size].copy_from_slice(number);
        let old = u64::from_le_bytes(old);
        number.copy_from_slice(&update(old).to_le_bytes()[..size]);
        Ok(old)
    }

    /// Bytes of group memory, or of a lane's private memory. Only the address's low half counts.
    fn local<'a>(
        &'a mut self,
        wave: &'a mut Wave,
        lane: usize,
        space: Space,
        address: u64,
        len: usize,
    ) -> Result<&'a mut [u8]> {
        let (name, segment) = if space == Space::Group {
            ("group", &mut self.group[..])
        } else {
            let size = wave.private.len() / LANES;
            ("private", &mut wave.private[lane * size..][..size])
        };
        let (start, size) = (address as u32 as usize, segment.len());
        segment.get_mut(start..start + len).ok_or_else(|| {
            let message =
                format!("bytes {start}..{} lie outside the {name} segment ({size} bytes)", start + len);
            Fault::new(FaultKind::Bounds, message)
        })
    }
}
