//! Guards that let the host work on a buffer in place.

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::{fmt, slice};

use bytemuck::Pod;

use crate::api::{Buffer, BufferSlice};
use crate::base::{
    Footprint, MAX_SLEEP, Result, Use, copy_bytes, ensure_may_block, is_forked, poll_interrupt,
};
use crate::contract::Memory;
use crate::engine::{SideWork, User};

/// Mapped elements to read. Writing to them from anywhere else is refused until this is dropped.
#[derive(Debug)]
#[must_use = "dropping it unmaps the elements"]
pub struct Mapped<T>(Guard<T>);

/// Mapped elements to read and write. Any other use of them is refused until this is dropped.
#[derive(Debug)]
#[must_use = "dropping it unmaps the elements"]
pub struct MappedMut<T>(Guard<T>);

/// Mapped elements to write and not to read, as write-combined memory wants. Any other use of them
/// is refused until this is dropped.
#[derive(Debug)]
#[must_use = "dropping it unmaps the elements"]
pub struct MappedWrite<T>(Guard<T>);

/// A range that the tracker keeps for the host. The elements are aligned, initialised, and touched by
/// nobody else, save by other readers if this is one.
struct Guard<T> {
    start: NonNull<T>,
    count: usize,
    range: Range<u64>,
    writes: bool,
    buffer: Buffer,
}

// SAFETY: a guard is a `&[T]` or a `&mut [T]` together with what keeps it valid.
unsafe impl<T: Send + Sync> Send for Guard<T> {}
// SAFETY: a shared guard only reads.
unsafe impl<T: Sync> Sync for Guard<T> {}

/// Mapping waits for earlier work on the range, and fails if that is poisoned. The range must suit
/// `T` in offset and length. [`Memory::Device`] cannot be mapped.
impl BufferSlice<'_> {
    /// Maps a slice of [`Memory::Readback`] or [`Memory::Shared`] for reading.
    pub fn map<T: Pod>(&self) -> Result<Mapped<T>> {
        Guard::new(*self, true, false).map(Mapped)
    }

    /// Maps a slice of [`Memory::Readback`] or [`Memory::Shared`] for reading and writing.
    pub fn map_mut<T: Pod>(&self) -> Result<MappedMut<T>> {
        Guard::new(*self, true, true).map(MappedMut)
    }

    /// Maps a slice for writing only, which [`Memory::Upload`] allows too. What is not written keeps
    /// its value.
    pub fn map_write<T: Pod>(&self) -> Result<MappedWrite<T>> {
        Guard::new(*self, false, true).map(MappedWrite)
    }
}

impl Buffer {
    /// [`BufferSlice::map`] for the whole buffer.
    pub fn map<T: Pod>(&self) -> Result<Mapped<T>> {
        self.slice(..).map()
    }

    /// [`BufferSlice::map_mut`] for the whole buffer.
    pub fn map_mut<T: Pod>(&self) -> Result<MappedMut<T>> {
        self.slice(..).map_mut()
    }

    /// [`BufferSlice::map_write`] for the whole buffer.
    pub fn map_write<T: Pod>(&self) -> Result<MappedWrite<T>> {
        self.slice(..).map_write()
    }

    /// Maps a buffer that no work uses any more. That waits for nothing, so a waker may do it.
    pub(crate) fn map_idle<T: Pod>(&self) -> Result<Mapped<T>> {
        Guard::take(self.slice(..), true, false).map(Mapped)
    }
}

impl<T> Guard<T> {
    fn new(slice: BufferSlice<'_>, reads: bool, writes: bool) -> Result<Self> {
        ensure_may_block("mapping")?;
        Self::take(slice, reads, writes)
    }

    fn take(slice: BufferSlice<'_>, reads: bool, writes: bool) -> Result<Self> {
        let buffer = slice.buffer();
        let check = || {
            let memory = buffer.memory();
            ensure!(
                memory != Memory::Device,
                InvalidUsage,
                "Memory::Device cannot be mapped; use upload and readback"
            );
            ensure!(
                memory != Memory::Upload || !reads,
                InvalidUsage,
                "Memory::Upload cannot be read; use map_write"
            );
            Ok((slice.count_in_place::<T>()?, slice.range()?))
        };
        let (count, range) = check().map_err(|error| slice.blame("map", error))?;
        let (resource, work) =
            (buffer.resource(), Footprint::of(range.clone(), if writes { Use::Modify } else { Use::Read }));

        loop {
            buffer.device().check_alive()?;
            let mut side = SideWork::default();
            let mut claim = resource.claim(&work, &mut side).map_err(|error| error.context("map"))?;
            let Some(earlier) = claim.earlier().last().cloned() else {
                resource.storage.poison.check(&work)?;
                break claim.commit(User::Guard, &mut side);
            };
            drop((claim, side));
            poll_interrupt()?;
            earlier.pause_unless(earlier.state(), MAX_SLEEP, || false);
        }
        let mut guard = Self { start: NonNull::dangling(), count: 0, range, writes, buffer: buffer.clone() };
        let base = resource.begin_host_access(guard.range.clone())?;
        // SAFETY: the range lies in the buffer.
        (guard.start, guard.count) = (unsafe { base.add(guard.range.start as usize) }.cast(), count);
        Ok(guard)
    }

    fn elements(&self) -> &[T] {
        // SAFETY: see the type. The buffer keeps the memory alive.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.count) }
    }

    fn elements_mut(&mut self) -> &mut [T] {
        debug_assert!(self.writes);
        // SAFETY: as in `elements`, and only a guard that writes is asked, which has the range to itself.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.count) }
    }
}

impl<T> Drop for Guard<T> {
    fn drop(&mut self) {
        if is_forked() {
            return;
        }
        let resource = self.buffer.resource();
        if self.writes
            && self.count > 0
            && let Err(error) = resource.end_host_write(self.range.clone())
        {
            tracing::error!("the writes to {} were lost: {error}", resource.name);
            resource.storage.poison.spread(&Footprint::of(self.range.clone(), Use::Overwrite), &error);
        }
        resource.storage.tracker.lock().guards.remove(self.range.clone(), self.writes);
    }
}

impl<T> fmt::Debug for Guard<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?} of {}", self.range, self.buffer.name())
    }
}

impl<T> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.elements()
    }
}

impl<T> Deref for MappedMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.elements()
    }
}

impl<T> DerefMut for MappedMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0.elements_mut()
    }
}

impl<T: Pod> MappedWrite<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.count
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.count == 0
    }

    /// Writes `data` to the elements from `index` on.
    pub fn write(&mut self, index: usize, data: &[T]) -> Result<()> {
        let (end, count) = (index as u128 + data.len() as u128, self.len());
        let name = self.0.buffer.name();
        ensure!(
            end <= count as u128,
            InvalidUsage,
            "write to {name}: elements {index}..{end} lie outside the {count} mapped"
        );
        let place = &mut self.0.elements_mut()[index..end as usize];
        // SAFETY: the slices are of one length, and one is borrowed exclusively.
        unsafe { copy_bytes(data.as_ptr().cast(), place.as_mut_ptr().cast(), size_of_val(data)) };
        Ok(())
    }
}
