//! The application's own slice, at any address, as one end of transfers.

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::lent::{LentOwner, OwnerReceiver};
use crate::api::{Buffer, BufferSlice, Device, Schedule};
use crate::base::{
    Error, HostBuffer, Name, Refused, Result, check_process, ensure_may_block, freeing, uninterrupted,
};
use crate::contract::{Draft, HostView, Memory};
use crate::engine::{Fence, Storage};

/// A `Vec`, or any other owner of a slice, that a device copies to and from with no help from the host.
///
/// Unlike [`Pinned`](crate::Pinned) memory it may start and end anywhere. Its whole pages are pinned, and
/// its ragged ends, each less than a page, go through a small buffer. So kernels cannot use it, but its
/// transfers run at the speed of pinned memory and do not block.
pub struct Registered<T, O> {
    /// `None` once they have been given up for the owner.
    parts: Option<Parts<O>>,
    elements: NonNull<[T]>,
    receiver: OwnerReceiver<O>,
    device: Device,
}

struct Parts<O> {
    /// The whole pages, which are the slice's bytes `inner`.
    pages: Buffer,
    inner: Range<u64>,
    /// Stands in for the bytes before `inner`, and then for those after it.
    ends: Buffer,
    /// The host may have changed the ends since they were last copied to `ends`.
    host_is_newer: bool,
    _loan: Arc<LentOwner<O>>,
}

// SAFETY: this owns the elements, as the owner did.
unsafe impl<T: Send, O: Send> Send for Registered<T, O> {}
// SAFETY: a shared reference gives no access to them.
unsafe impl<T: Send, O: Send> Sync for Registered<T, O> {}

impl<T: Pod, O: AsMut<[T]> + Send + 'static> Registered<T, O> {
    /// Registers the elements of `owner` with `device`. Pinning is slow, so do it once for many transfers.
    pub fn new(owner: O, device: &Device) -> Result<Self, Refused<O>> {
        if let Err(error) = check_process() {
            return Err(Refused::new(error, owner));
        }
        let (loan, receiver, elements) = LentOwner::new::<T>(owner);
        let size = (elements.len() * size_of::<T>()) as u64;
        match freeing(true, || Parts::new(Arc::new(loan), elements.cast(), size, device)) {
            Ok(parts) => Ok(Self { parts: Some(parts), elements, receiver, device: device.clone() }),
            Err(error) => {
                Err(receiver.refuse(error.context(format_args!("register with {}", device.selector()))))
            }
        }
    }

    /// Starts copying the bytes from `offset` on into all of `dst`.
    pub fn upload<'a>(
        &mut self,
        offset: u64,
        dst: impl Into<BufferSlice<'a>>,
        schedule: &Schedule,
    ) -> Result<Fence> {
        let dst = dst.into();
        self.transfer(offset, dst, true, schedule).map_err(|error| dst.blame("upload to", error))
    }

    /// Starts copying all of `src` to the bytes from `offset` on.
    pub fn readback<'a>(
        &mut self,
        src: impl Into<BufferSlice<'a>>,
        offset: u64,
        schedule: &Schedule,
    ) -> Result<Fence> {
        let src = src.into();
        self.transfer(offset, src, false, schedule).map_err(|error| src.blame("read back", error))
    }

    /// Waits for the transfers, and gives the host the elements, which stay registered. It fails while
    /// a failed readback has left any of them poisoned.
    pub fn get_mut(&mut self) -> Result<&mut [T]> {
        let (start, parts) = (self.elements.cast::<u8>(), self.parts.as_mut().ok_or_else(given_up)?);
        drop(parts.pages.map_mut::<u8>()?);
        if !parts.host_is_newer {
            let ends = parts.ends.map_mut::<u8>()?;
            // SAFETY: no device uses the slice's ends, and `self` is borrowed exclusively.
            let [head, tail] = unsafe { parts.ends_of(start) };
            head.copy_from_slice(&ends[..head.len()]);
            tail.copy_from_slice(&ends[head.len()..]);
            parts.host_is_newer = true;
        }
        // SAFETY: all work on the pages has ended, and only a method of `self` can start more.
        Ok(unsafe { self.elements.as_mut() })
    }

    /// Waits for the transfers, and gives the owner back. It is refused where [`get_mut`](Self::get_mut) is.
    pub fn unregister(mut self) -> Result<O, Refused<Self>> {
        match self.get_mut() {
            Ok(_) => self.reclaim(),
            Err(error) => Err(Refused::new(error, self)),
        }
    }

    /// As [`unregister`](Self::unregister), but even if a failed readback has left the elements in doubt.
    pub fn reclaim(mut self) -> Result<O, Refused<Self>> {
        let take = |this: &mut Self| {
            ensure_may_block("unregistering")?;
            // A failure only means that the ends are not brought up to date.
            uninterrupted(|| drop(this.get_mut()));
            this.parts = None;
            this.receiver.await_owner(|| this.device.check_alive().is_ok())
        };
        take(&mut self).map_err(|error| Refused::new(error, self))
    }

    fn transfer(
        &mut self,
        offset: u64,
        slice: BufferSlice<'_>,
        upload: bool,
        schedule: &Schedule,
    ) -> Result<Fence> {
        let (start, parts) = (self.elements.cast::<u8>(), self.parts.as_mut().ok_or_else(given_up)?);
        self.device.check_owns(slice.buffer().device())?;
        schedule.check(&self.device)?;
        let (range, size) = (slice.range()?, parts.pages.size() + parts.ends.size());
        let end = u128::from(offset) + u128::from(range.end - range.start);
        ensure!(end <= size.into(), InvalidUsage, "bytes {offset}..{end} lie outside the registered {size}");
        if parts.host_is_newer {
            // SAFETY: as in `get_mut`.
            let ends = unsafe { parts.ends_of(start) }.concat();
            parts.ends.upload(0, &ends)?;
            parts.host_is_newer = false;
        }

        let (mut program, inner) = (Draft::default(), parts.inner.clone());
        let pieces = [
            (&parts.ends, 0..inner.start, 0),
            (&parts.pages, inner.clone(), 0),
            (&parts.ends, inner.end..size, inner.start),
        ];
        for (buffer, bytes, base) in pieces {
            let (first, last) = (bytes.start.max(offset), bytes.end.min(end as u64));
            if first < last {
                let host =
                    program.span(buffer.resource(), base + first - bytes.start..base + last - bytes.start);
                let device = program.span(
                    slice.buffer().resource(),
                    range.start + first - offset..range.start + last - offset,
                );
                if upload { program.copy(host, device) } else { program.copy(device, host) }
            }
        }
        self.device.scheduler().submit(program.finish(), &schedule.order())
    }
}

fn given_up() -> Error {
    error!(DeviceLost, "a lost device may still use the memory")
}

impl<O: Send + 'static> Parts<O> {
    fn new(loan: Arc<LentOwner<O>>, start: NonNull<u8>, size: u64, device: &Device) -> Result<Self> {
        let (address, page) = (start.addr().get() as u64, HostBuffer::page_size());
        let head = (address.next_multiple_of(page) - address).min(size);
        let inner = head..size - (size - head) % page;
        let len = inner.end - inner.start;
        let pages = if len == 0 {
            device.allocate(0, Memory::Readback)?
        } else {
            // SAFETY: the pages lie in the slice, whose loan the storage shares.
            let resource = unsafe {
                let view = HostView::ordinary(start.add(head as usize), len);
                device.0.import_host(
                    &Storage::of_host(device.scheduler(), len, loan.clone()),
                    &view,
                    Name::new("registered memory", None),
                )?
            };
            Buffer::new(device, resource, Memory::Shared)
        };
        Ok(Self {
            pages,
            inner,
            ends: device.allocate(size - len, Memory::Readback)?,
            host_is_newer: true,
            _loan: loan,
        })
    }

    /// The bytes before and after the whole pages of the slice at `start`.
    ///
    /// # Safety
    /// Nothing else uses them while these borrows last, nor is the loan dropped.
    unsafe fn ends_of<'a>(&self, start: NonNull<u8>) -> [&'a mut [u8]; 2] {
        [(0, self.inner.start), (self.inner.end, self.ends.size() - self.inner.start)].map(|(offset, len)| {
            // SAFETY: both lie in the slice, apart, and the caller vouches for the rest.
            unsafe { std::slice::from_raw_parts_mut(start.add(offset as usize).as_ptr(), len as usize) }
        })
    }
}

impl<T, O> fmt::Debug for Registered<T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registered")
            .field("elements", &self.elements.len())
            .field("device", &self.device)
            .finish()
    }
}
