//! Readbacks that do not block.

use std::future::Future;
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytemuck::Pod;

use crate::api::{Buffer, BufferSlice, Device, Mapped, Schedule};
use crate::base::Result;
use crate::contract::Memory;
use crate::engine::Fence;

/// A readback that is under way. Wait for it, or await it, to get the data.
///
/// It owns the memory that the data arrives in, outside the staging cap, and can be dropped at any time.
///
/// ```
/// # use crossrhi::Memory;
/// # let device = crossrhi::open("cpu")?;
/// let buffer = device.buffer_from(&[1u32, 2], Memory::Device)?;
/// let ticket = buffer.readback_async::<u32>()?;
/// buffer.upload(0, &[3u32, 4])?; // The buffer can be used again at once.
/// assert_eq!(*ticket.wait()?, [1, 2]);
/// # Ok::<(), crossrhi::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the data is only reachable through the ticket"]
pub struct Ticket<T> {
    fence: Fence,
    buffer: Buffer,
    element: PhantomData<fn() -> T>,
}

/// The elements that a [`Ticket`] read, in the memory that they arrived in.
#[derive(Debug)]
#[must_use]
pub struct ReadbackData<T>(Mapped<T>);

impl BufferSlice<'_> {
    /// Starts reading the slice back, as it is at this point in the order, and does not wait.
    pub fn readback_async<T: Pod>(&self) -> Result<Ticket<T>> {
        self.readback_async_with(&Schedule::new())
    }

    /// The general form of [`readback_async`](Self::readback_async).
    pub fn readback_async_with<T: Pod>(&self, schedule: &Schedule) -> Result<Ticket<T>> {
        let device = self.buffer().device();
        let copy = |buffer: &Buffer| self.copy_within_device(buffer.slice(..), schedule);
        self.count::<T>()
            .and_then(|count| Ticket::start(device, count, schedule, copy))
            .map_err(|error| self.blame("read back", error))
    }
}

impl Buffer {
    /// [`BufferSlice::readback_async`] for the whole buffer.
    pub fn readback_async<T: Pod>(&self) -> Result<Ticket<T>> {
        self.slice(..).readback_async()
    }

    /// [`BufferSlice::readback_async_with`] for the whole buffer.
    pub fn readback_async_with<T: Pod>(&self, schedule: &Schedule) -> Result<Ticket<T>> {
        self.slice(..).readback_async_with(schedule)
    }
}

impl<T: Pod> Ticket<T> {
    /// Has `copy` start filling a new buffer of `count` elements.
    pub(crate) fn start(
        device: &Device,
        count: usize,
        schedule: &Schedule,
        copy: impl FnOnce(&Buffer) -> Result<Fence>,
    ) -> Result<Self> {
        schedule.check(device)?;
        let buffer = device.allocate((count * size_of::<T>()) as u64, Memory::Readback)?;
        buffer.slice(..).count_aligned::<T>()?;
        Ok(Self { fence: copy(&buffer)?, buffer, element: PhantomData })
    }

    /// Ends when the data has arrived.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// Blocks until the data has arrived.
    pub fn wait(self) -> Result<ReadbackData<T>> {
        self.fence.wait().and_then(|()| self.data())
    }

    fn data(&self) -> Result<ReadbackData<T>> {
        self.buffer.map_idle().map(ReadbackData)
    }
}

impl<T: Pod> Future for Ticket<T> {
    type Output = Result<ReadbackData<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.fence).poll(context).map(|outcome| outcome.and_then(|()| self.data()))
    }
}

impl<T> Deref for ReadbackData<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}
