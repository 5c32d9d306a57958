//! Carrying out a readback that has its place: in place, or through staging memory.

use std::collections::VecDeque;
use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::cursor::Cursor;
use super::{DEPTH, Pairing};
use crate::list::Draft;
use crate::memory::{Lease, StagingKind};
use crate::order::{Claim, Until};
use crate::region::Region;
use crate::{Device, Fence, Result};

pub(super) struct Read {
    pub(super) pairing: Pairing,
    /// The start of the caller's slice, which is borrowed exclusively and contains the host box.
    pub(super) dst: NonNull<u8>,
}

/// Does `reads`, which `claim` has claimed, once their earlier writes allow.
pub(super) fn read(device: &Device, claim: &mut Claim, reads: &[Read]) -> Result<()> {
    let in_place = |read: &&Read| read.pairing.resource.is_host_readable();
    let staged_bytes: u64 =
        reads.iter().filter(|read| !in_place(read)).map(|read| read.pairing.device.bytes()).sum();
    let all_staged = staged_bytes > 0 && !reads.iter().any(|read| in_place(&read));
    claim.wait(if all_staged { Until::Followable } else { Until::Ended })?;

    for Read { pairing, dst } in reads.iter().filter(in_place) {
        pairing.resource.with_host_region(&pairing.device, false, |base| {
            // SAFETY: the box is claimed and its earlier writes have ended. See `Read::dst` for the other.
            unsafe { device.0.copier.copy_region(base, &pairing.device, *dst, &pairing.host) };
        })?;
    }
    if staged_bytes == 0 {
        return Ok(());
    }
    device.scheduler().staged_bytes.fetch_add(staged_bytes, Ordering::Relaxed);
    let mut stager = Stager::new(device, claim, staged_bytes)?;
    reads.iter().filter(|read| !in_place(read)).try_for_each(|read| stager.read(read))?;
    stager.finish()
}

/// Where a box of staging memory goes in the caller's.
type Delivery = (Region, NonNull<u8>, Region);

/// One lease, cut into slots that the device fills in turn while the host empties the oldest.
struct Stager<'a> {
    device: &'a Device,
    claim: &'a mut Claim,
    lease: Lease,
    slot_size: u64,
    /// The unused part of the slot that is being filled.
    room: std::ops::Range<u64>,
    program: Draft,
    deliveries: SmallVec<[Delivery; 1]>,
    under_way: VecDeque<(Fence, SmallVec<[Delivery; 1]>)>,
}

impl<'a> Stager<'a> {
    fn new(device: &'a Device, claim: &'a mut Claim, bytes: u64) -> Result<Self> {
        let chunk = device.chunk();
        let lease = device.0.staging.lease(device, StagingKind::Readback, bytes.min(chunk * DEPTH as u64))?;
        let slot_size =
            if bytes <= lease.size().min(chunk) { lease.size() } else { (lease.size() / 2).min(chunk) };
        let (program, deliveries, under_way) = Default::default();
        Ok(Self { device, claim, lease, slot_size, room: 0..slot_size, program, deliveries, under_way })
    }

    fn read(&mut self, Read { pairing, dst }: &Read) -> Result<()> {
        let mut cursor = Cursor::new(&pairing.device);
        while !cursor.is_done() {
            self.room.start = self.room.start.next_multiple_of(pairing.unit);
            let Some(part) = cursor.next(self.room.end - self.room.start, pairing.unit) else {
                self.send()?;
                continue;
            };
            let staged = part.packed_at(self.room.start);
            let from = (self.program.slot(&pairing.resource), part.of(&pairing.device));
            let to = (self.program.slot(self.lease.resource()), staged);
            self.program.copy_region(from, to);
            self.deliveries.push((staged, *dst, part.of(&pairing.host)));
            self.room.start += staged.bytes();
        }
        Ok(())
    }

    /// Sends the slot that has been filled, and makes the next one free.
    fn send(&mut self) -> Result<()> {
        let fence = self.claim.step(self.device.scheduler(), mem::take(&mut self.program))?;
        self.lease.used_until(&fence);
        self.under_way.push_back((fence, mem::take(&mut self.deliveries)));
        let next = self.room.end % self.lease.size();
        self.room = next..next + self.slot_size;
        self.deliver((self.lease.size() / self.slot_size - 1) as usize)
    }

    fn finish(mut self) -> Result<()> {
        self.send()?;
        self.deliver(0)
    }

    /// Empties the oldest slots until only `keep` are under way.
    fn deliver(&mut self, keep: usize) -> Result<()> {
        while self.under_way.len() > keep
            && let Some((fence, deliveries)) = self.under_way.pop_front()
        {
            fence.wait()?;
            for (staged, dst, host) in deliveries {
                let base = self.lease.resource().begin_host_access(staged.span())?;
                // SAFETY: the device has ended its write to this part of the lease. See `Read::dst` for the other.
                unsafe { self.device.0.staging_copier.copy_region(base, &staged, dst, &host) };
            }
        }
        Ok(())
    }
}
