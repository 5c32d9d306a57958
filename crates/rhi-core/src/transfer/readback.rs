//! Readbacks that block.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::{DEPTH, Pairing, SMALL};
use crate::buffer::bytes_of_mut;
use crate::host::thread::ensure_may_block;
use crate::list::{Draft, Footprint, Use};
use crate::memory::{Lease, StagingKind};
use crate::order::{self, Claim, Until};
use crate::region::Region;
use crate::{Buffer, BufferSlice, CopyLayout, Device, Error, Fence, ImageSlice, Result, Schedule, error};

/// Reads of any number of one device's buffers and images, for [`Device::readback_with`].
///
/// They take one place in the order, and one submission for each few MiB. If one of them is invalid or
/// poisoned, none is done.
#[derive(Default)]
#[must_use = "nothing is read until this is passed to `Device::readback_with`"]
pub struct ReadbackBatch<'a> {
    reads: SmallVec<[Read; 1]>,
    refusal: Option<Error>,
    borrowed: PhantomData<&'a mut [u8]>,
}

struct Read {
    pairing: Pairing,
    /// The start of the caller's slice, which is borrowed exclusively and contains the host box.
    dst: NonNull<u8>,
}

impl<'a> ReadbackBatch<'a> {
    /// A readback that reads nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `src` into `dst`, which has the same length.
    pub fn read<'b, T: Pod>(self, src: impl Into<BufferSlice<'b>>, dst: &'a mut [T]) -> Self {
        let dst = bytes_of_mut(dst);
        self.push(Pairing::linear(src.into(), "read back", dst.len()).map(Some), dst)
    }

    /// Reads a box of `extent`, as [`CommandList::copy_strided`](crate::CommandList::copy_strided) would.
    pub fn read_strided<'b, T: Pod>(
        self,
        src: impl Into<BufferSlice<'b>>,
        src_layout: CopyLayout,
        dst: &'a mut [T],
        dst_layout: CopyLayout,
        extent: [u64; 3],
    ) -> Self {
        let dst = bytes_of_mut(dst);
        self.push(
            Pairing::strided(src.into(), "read back", [src_layout, dst_layout], dst.len(), extent).map(Some),
            dst,
        )
    }

    /// Reads the texels of `src` into `dst`, in rows with no gaps.
    pub fn read_image<'b, T: Pod>(self, src: impl Into<ImageSlice<'b>>, dst: &'a mut [T]) -> Self {
        self.read_image_strided(src, dst, CopyLayout::PACKED)
    }

    /// Reads the texels of `src`, as [`CommandList::copy_from_image`](crate::CommandList::copy_from_image) would.
    pub fn read_image_strided<'b, T: Pod>(
        self,
        src: impl Into<ImageSlice<'b>>,
        dst: &'a mut [T],
        dst_layout: CopyLayout,
    ) -> Self {
        let dst = bytes_of_mut(dst);
        self.push(Pairing::of_image(src.into(), "read back", dst_layout, dst.len()), dst)
    }

    fn push(mut self, pairings: Result<impl IntoIterator<Item = Pairing>>, dst: &'a mut [u8]) -> Self {
        let dst = NonNull::from(dst).cast();
        match pairings {
            Ok(pairings) => self.reads.extend(pairings.into_iter().map(|pairing| Read { pairing, dst })),
            Err(error) => self.refusal = self.refusal.or(Some(error)),
        }
        self
    }
}

impl Buffer {
    /// Fills `data` from the byte `offset` on, and blocks until earlier writes to those bytes have ended.
    pub fn readback<T: Pod>(&self, offset: u64, data: &mut [T]) -> Result<()> {
        let (resource, bytes) = (self.resource(), bytes_of_mut(data));
        let slice = BufferSlice::at(self, offset, bytes.len());
        let range = slice.checked("read back")?;
        if bytes.len() as u64 <= SMALL && resource.is_host_readable() {
            ensure_may_block("a readback")?;
            self.device().check_alive()?;
            let traced = self.device().tracer().transfer("readback", || bytes.len() as u64);
            let copy = |base: NonNull<u8>| {
                // SAFETY: the range lies in the buffer and nothing writes it. `bytes` is not in it, or a
                // guard would conflict.
                unsafe {
                    base.add(offset as usize).as_ptr().copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len())
                }
            };
            if resource.try_in_place(&Footprint::of(range.clone(), Use::Read), range, copy)? {
                return Ok(());
            }
            // The general form records it.
            mem::forget(traced);
        }
        self.device().readback_with(ReadbackBatch::new().read(slice, bytes), &Schedule::new())
    }

    /// [`BufferSlice::to_vec`] for the whole buffer.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        self.slice(..).to_vec()
    }
}

impl BufferSlice<'_> {
    /// As [`Buffer::readback`], for `data` that is exactly as long as the slice.
    pub fn readback<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        self.buffer().readback(self.matching("read back", size_of_val(data))?.start, data)
    }

    /// Reads the slice back into a new vector.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let count = self.count::<T>().map_err(|error| self.blame("read back", error))?;
        let mut data = bytemuck::allocation::try_zeroed_vec(count).map_err(|()| {
            self.blame("read back", error!(OutOfMemory, "the host cannot hold {count} elements"))
        })?;
        self.readback(&mut data)?;
        Ok(data)
    }
}

impl Device {
    /// The general form of [`Buffer::readback`].
    pub fn readback_with(&self, readback: ReadbackBatch<'_>, schedule: &Schedule) -> Result<()> {
        ensure_may_block("a readback")?;
        let reads = readback.refusal.map_or(Ok(readback.reads), Err)?;
        self.check_transfer("readback", reads.iter().map(|read| &read.pairing), schedule)?;
        let _traced =
            self.tracer().transfer("readback", || reads.iter().map(|read| read.pairing.host.bytes()).sum());
        let mut effects = Draft::default();
        for Read { pairing, .. } in &reads {
            effects.declare(&pairing.resource, &pairing.device, Use::Read);
        }
        let (mut claim, ()) = order::claim(
            self.scheduler(),
            effects.finish(),
            schedule.stream.as_ref(),
            &schedule.fences,
            |_| Ok(()),
        )?;
        let outcome = self.read(&mut claim, &reads);
        claim.finish(outcome.clone());
        outcome
    }

    fn read(&self, claim: &mut Claim, reads: &[Read]) -> Result<()> {
        let in_place = |read: &&Read| read.pairing.resource.is_host_readable();
        let staged_bytes: u64 =
            reads.iter().filter(|read| !in_place(read)).map(|read| read.pairing.device.bytes()).sum();
        let all_staged = staged_bytes > 0 && !reads.iter().any(|read| in_place(&read));
        claim.wait(if all_staged { Until::Followable } else { Until::Ended })?;

        for Read { pairing, dst } in reads.iter().filter(in_place) {
            pairing.resource.with_host_region(&pairing.device, false, |base| {
                // SAFETY: the box is claimed and its earlier writes have ended. See `Read::dst` for the other.
                unsafe { self.0.copier.copy_region(base, &pairing.device, *dst, &pairing.host) };
            })?;
        }
        if staged_bytes == 0 {
            return Ok(());
        }
        self.scheduler().staged_bytes.fetch_add(staged_bytes, Ordering::Relaxed);
        let mut stager = Stager::new(self, claim, staged_bytes)?;
        reads.iter().filter(|read| !in_place(read)).try_for_each(|read| stager.read(read))?;
        stager.finish()
    }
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

impl fmt::Debug for ReadbackBatch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadbackBatch")
            .field("reads", &self.reads.len())
            .field("refusal", &self.refusal)
            .finish()
    }
}
