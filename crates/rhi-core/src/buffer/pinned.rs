//! The application's own memory, lent to devices.

use std::any::Any;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use parking_lot::Mutex;

use super::{Buffer, Memory};
use crate::backend::HostView;
use crate::fence::PATIENCE;
use crate::host::thread::ensure_may_block;
use crate::list::{Footprint, Use};
use crate::memory::Storage;
use crate::name::Name;
use crate::{Device, ErrorKind, Fence, HostBuffer, Refused, Result, ensure, error};

/// Host memory that one or more devices work on in place, so that it moves with no staging.
///
/// Each device sees it as a [`Buffer`] of [`Memory::Shared`]. These are aliases: their uses are ordered
/// as one buffer's are, and the host reaches the bytes by mapping any of them. If this is dropped
/// instead of unpinned, the owner is dropped when the last of those buffers and of their work has gone.
pub struct Pinned<O> {
    /// Empty once they have been given up for the owner.
    buffers: Vec<Buffer>,
    devices: Vec<Device>,
    /// The loss of another device, which was copying to or from the memory.
    lost: bool,
    returned: Mutex<Receiver<Box<O>>>,
}

/// Keeps the owner untouched while devices use its bytes, and sends it home when dropped.
struct Loan<O> {
    owner: NonNull<O>,
    home: Sender<Box<O>>,
}

// SAFETY: the loan owns the `O` as a box would.
unsafe impl<O: Send> Send for Loan<O> {}
// SAFETY: a shared loan gives no access to anything.
unsafe impl<O: Send> Sync for Loan<O> {}

impl<O> Drop for Loan<O> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and every device's view of the bytes has been dropped.
        let owner = unsafe { Box::from_raw(self.owner.as_ptr()) };
        // With nobody at home, this drops the owner.
        drop(self.home.send(owner));
    }
}

impl<O: AsMut<[u8]> + Send + 'static> Pinned<O> {
    /// Pins the bytes of `owner` for each of `devices`. They must start on a page, and for most
    /// devices end on one too, unless the owner is a [`HostBuffer`], whose last page is its own.
    pub fn new(owner: O, devices: &[&Device]) -> Result<Self, Refused<O>> {
        let capacity = (&owner as &dyn Any).downcast_ref().map(HostBuffer::capacity);
        let (home, returned) = mpsc::channel();
        let loan = Loan { owner: NonNull::from(Box::leak(Box::new(owner))), home };
        // SAFETY: the loan owns the `O`, and nothing touches it again until the loan is dropped, so
        // this borrow of its bytes can last until then.
        let bytes = NonNull::from(unsafe { &mut *loan.owner.as_ptr() }.as_mut());
        let size = bytes.len() as u64;
        let view = HostView::ordinary(bytes.cast(), capacity.unwrap_or(size));

        let pin = |storage: Arc<Storage>| {
            let (start, page) = (view.start.addr().get() as u64, HostBuffer::page_size());
            ensure!(!devices.is_empty(), InvalidUsage, "pin: no device was given");
            ensure!(
                start.is_multiple_of(page),
                InvalidUsage,
                "pin: {start:#x} is no multiple of the page size ({page})"
            );
            let alias = |device: &&Device| {
                // SAFETY: the storage owns the loan, whose bytes `view` is of.
                let resource = unsafe { device.import(&storage, &view, Name::new("pinned buffer", None)) };
                let resource =
                    resource.map_err(|error| error.context(format_args!("pin for {}", device.selector())))?;
                Ok(Buffer::new(device, resource, Memory::Shared))
            };
            devices.iter().map(alias).collect()
        };
        match pin(Storage::of_host(size, loan)) {
            Ok(buffers) => {
                let devices = devices.iter().copied().cloned().collect();
                Ok(Self { buffers, devices, lost: false, returned: Mutex::new(returned) })
            }
            Err(error) => {
                Err(Refused::new(error, *returned.recv().expect("a loan sends its owner when it is dropped")))
            }
        }
    }

    /// The memory as `device` sees it.
    pub fn buffer(&self, device: &Device) -> Result<&Buffer> {
        let found = self.buffers.iter().find(|buffer| buffer.device() == device);
        found.ok_or_else(|| error!(InvalidUsage, "the memory is not pinned for this {}", device.selector()))
    }

    /// Waits for the work on the memory, and gives the owner back.
    ///
    /// It is refused while a clone of one of the buffers, or a list, set or guard that holds one, exists,
    /// and while any of the bytes are poisoned.
    pub fn unpin(self) -> Result<O, Refused<Self>> {
        self.take_back(true)
    }

    /// As [`unpin`](Self::unpin), but gives the owner back even if failed work has left its bytes in doubt.
    pub fn reclaim(self) -> Result<O, Refused<Self>> {
        self.take_back(false)
    }

    fn take_back(mut self, intact: bool) -> Result<O, Refused<Self>> {
        match self.give_up_buffers(intact).and_then(|()| self.await_owner()) {
            Ok(owner) => Ok(*owner),
            Err(error) => Err(Refused::new(error, self)),
        }
    }

    fn give_up_buffers(&mut self, intact: bool) -> Result<()> {
        ensure_may_block("unpinning")?;
        let alone = self.buffers.iter().all(|buffer| Arc::strong_count(&buffer.0) == 1);
        ensure!(
            alone,
            InvalidUsage,
            "unpin: a clone of the buffer, or a list, set or guard that holds it, still exists"
        );
        if let Some(buffer) = self.buffers.first() {
            let users = buffer.resource().users();
            // A failure that matters here shows as poison, or as work that a lost device may still run.
            let outcome = Fence::wait_all(&users);
            self.lost |=
                users.iter().filter_map(Fence::error).any(|error| error.kind() == ErrorKind::DeviceLost);
            if intact {
                buffer.resource().storage.poison.check(&Footprint::of(0..buffer.size(), Use::Read))?;
                if !users.iter().all(Fence::has_ended) {
                    outcome?;
                }
            }
        }
        self.buffers.clear();
        Ok(())
    }

    /// Work that has ended may take a moment more to let go. On a lost device it may never.
    fn await_owner(&mut self) -> Result<Box<O>> {
        let healthy = || !self.lost && self.devices.iter().all(|device| device.check_alive().is_ok());
        loop {
            match self.returned.get_mut().recv_timeout(PATIENCE) {
                Ok(owner) => return Ok(owner),
                Err(RecvTimeoutError::Timeout) if healthy() => {}
                Err(_) => return Err(error!(DeviceLost, "unpin: a lost device may still use the memory")),
            }
        }
    }
}

impl<O> fmt::Debug for Pinned<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pinned").field("buffers", &self.buffers).finish_non_exhaustive()
    }
}
