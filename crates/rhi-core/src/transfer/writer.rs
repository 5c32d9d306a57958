//! Carrying out an upload that has started: in place, or through staging memory.

use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::cursor::{Cursor, Part};
use super::{DEPTH, Pairing};
use crate::backend::Copier;
use crate::host::thread::without_blocking;
use crate::list::Draft;
use crate::memory::{BASE_ALIGNMENT, Lease, StagingKind};
use crate::order::Claim;
use crate::region::Region;
use crate::{Device, Fence, Result};

/// A closure gets this much at a time, so that what is zeroed for it is still in the cache.
const CLOSURE_PART: u64 = 256 << 10;

/// Fills zeroed, aligned bytes that are a whole number of elements, given the first one's index.
///
/// It is called and dropped with blocking refused, since the upload holds its place in the order meanwhile.
pub(super) struct Fill<'a>(Box<Closure<'a>>);

type Closure<'a> = dyn FnMut(u64, &mut [u8]) + 'a;

impl<'a> Fill<'a> {
    pub(super) fn new(closure: impl FnMut(u64, &mut [u8]) + 'a) -> Self {
        Self(Box::new(closure))
    }

    fn call(&mut self, first: u64, bytes: &mut [u8]) {
        without_blocking("an upload's closure", || (self.0)(first, bytes));
    }
}

impl Drop for Fill<'_> {
    fn drop(&mut self) {
        without_blocking("the destructor of an upload's closure", || self.0 = Box::new(|_, _| ()));
    }
}

pub(super) struct Write<'a> {
    pub(super) pairing: Pairing,
    pub(super) source: Source<'a>,
}

pub(super) enum Source<'a> {
    /// The start of memory in which the pairing's host box can be read for as long as `'a`.
    Memory(NonNull<u8>),
    /// The pairing is linear, and starts aligned for the elements.
    Closure { element_size: u64, fill: Fill<'a> },
}

impl Write<'_> {
    /// What the write's place in staging or spilled memory is a multiple of.
    pub(super) fn alignment(&self) -> u64 {
        if matches!(self.source, Source::Memory(_)) { self.pairing.unit } else { BASE_ALIGNMENT }
    }

    fn unit(&self) -> u64 {
        if let Source::Closure { element_size, .. } = self.source { element_size } else { self.pairing.unit }
    }

    /// Puts `part` of the data in the box `to` of the memory at `base`.
    ///
    /// # Safety
    /// Nothing else uses that box meanwhile. For a closure it starts aligned for the elements.
    pub(super) unsafe fn produce(&mut self, part: Part, base: NonNull<u8>, to: &Region, copier: &Copier) {
        let from = part.of(&self.pairing.host);
        match &mut self.source {
            // SAFETY: `Source::Memory` vouches for `from`, and the caller for `to`.
            Source::Memory(start) => unsafe { copier.copy_region(*start, &from, base, to) },
            Source::Closure { element_size, fill } => {
                let mut cursor = Cursor::new(to);
                while let Some(piece) = cursor.next(CLOSURE_PART, *element_size) {
                    let (first, bytes) = (piece.of(&from).offset / *element_size, piece.of(to));
                    // SAFETY: the piece is part of `to`, and is initialised before it is borrowed.
                    let bytes = unsafe {
                        let start = base.add(bytes.offset as usize);
                        start.write_bytes(0, bytes.width as usize);
                        slice::from_raw_parts_mut(start.as_ptr(), bytes.width as usize)
                    };
                    fill.call(first, bytes);
                }
            }
        }
    }
}

/// How far the upload's dependencies have come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// They have ended.
    Idle,
    /// The device will wait for them, so the host must keep out of the buffers.
    Busy,
}

/// Does `writes`, which `claim` has claimed for overwriting, in order.
pub(super) fn write(
    device: &Device,
    claim: &mut Claim,
    writes: &mut [Write<'_>],
    start: Start,
) -> Result<()> {
    let left = writes.iter().map(|write| write.pairing.device.bytes()).sum();
    let mut stager = Stager { device, claim, start, left, chunk: None, under_way: SmallVec::new() };
    for write in writes {
        let Pairing { resource, device: to, .. } = &write.pairing;
        if start == Start::Busy || resource.host.is_none() {
            stager.write(write)?;
        } else {
            let (resource, to) = (resource.clone(), *to);
            resource.with_host_region(&to, true, |base| {
                // SAFETY: the box is claimed, and all earlier work on it has ended.
                unsafe { write.produce(Part::whole(&to), base, &to, &device.0.copier) };
            })?;
        }
    }
    stager.send()
}

struct Stager<'a> {
    device: &'a Device,
    claim: &'a mut Claim,
    start: Start,
    left: u64,
    chunk: Option<Chunk>,
    under_way: SmallVec<[Fence; DEPTH]>,
}

struct Chunk {
    lease: Lease,
    base: NonNull<u8>,
    used: u64,
    program: Draft,
}

impl Stager<'_> {
    fn write(&mut self, write: &mut Write<'_>) -> Result<()> {
        let mut cursor = Cursor::new(&write.pairing.device);
        while !cursor.is_done() {
            let mut chunk = self.chunk.take().map_or_else(|| self.open(), Ok)?;
            let offset = chunk.used.next_multiple_of(write.alignment());
            let Some(part) = cursor.next(chunk.lease.size() - offset, write.unit()) else {
                self.chunk = Some(chunk);
                self.send()?;
                continue;
            };
            let staged = part.packed_at(offset);
            // SAFETY: the box lies in the lease, aligned, and after all that the chunk holds.
            unsafe { write.produce(part, chunk.base, &staged, &self.device.0.staging_copier) };
            let src = (chunk.program.slot(chunk.lease.resource()), staged);
            let dst = (chunk.program.slot(&write.pairing.resource), part.of(&write.pairing.device));
            chunk.program.copy_region(src, dst);
            (chunk.used, self.left) = (offset + staged.bytes(), self.left - staged.bytes());
            self.device.scheduler().staged_bytes.fetch_add(staged.bytes(), Ordering::Relaxed);
            self.chunk = Some(chunk);
        }
        Ok(())
    }

    fn open(&mut self) -> Result<Chunk> {
        if self.under_way.len() == DEPTH {
            self.under_way.remove(0).wait()?;
        }
        let lease = self.device.0.staging.lease(
            self.device,
            StagingKind::Upload,
            self.left.min(self.device.chunk()),
        )?;
        let base = lease.resource().begin_host_access(0..0)?;
        Ok(Chunk { lease, base, used: 0, program: Draft::default() })
    }

    fn send(&mut self) -> Result<()> {
        let Some(Chunk { mut lease, used, program, .. }) = self.chunk.take() else {
            return Ok(());
        };
        lease.resource().end_host_write(0..used)?;
        let fence = self.claim.step(self.device.scheduler(), program)?;
        lease.used_until(&fence);
        // Behind other work, the upload takes all the staging that it can get rather than wait.
        if self.start == Start::Idle && self.left > 0 {
            self.under_way.push(fence);
        }
        Ok(())
    }
}
