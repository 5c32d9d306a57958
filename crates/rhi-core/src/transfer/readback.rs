//! Readbacks that block: what the caller asks for.

use std::fmt;
use std::marker::PhantomData;
use std::mem;
use std::ptr::NonNull;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::reader::{self, Read};
use super::{Pairing, SMALL};
use crate::buffer::bytes_of_mut;
use crate::host::copy_bytes;
use crate::host::thread::ensure_may_block;
use crate::list::{Draft, Footprint, Use};
use crate::order::{self};
use crate::{Buffer, BufferSlice, CopyLayout, Device, Error, ImageSlice, Result, Schedule, error};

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
                unsafe { copy_bytes(base.add(offset as usize).as_ptr(), bytes.as_mut_ptr(), bytes.len()) }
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
        let outcome = reader::read(self, &mut claim, &reads);
        claim.finish(outcome.clone());
        outcome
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
