//! The application's own memory, lent to devices.

use std::any::Any;
use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use super::lent::{LentOwner, OwnerReceiver};
use crate::api::{Buffer, Device};
use crate::base::{
    ErrorKind, Footprint, HostBuffer, Name, Refused, Result, Use, check_process, ensure_may_block, freeing,
};
use crate::contract::{HostView, Memory};
use crate::engine::{Fence, Storage};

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
    receiver: OwnerReceiver<O>,
}

impl<O: Send + 'static> Pinned<O> {
    /// Pins the bytes of `owner` for each of `devices`. They must start on a page, and for most
    /// devices end on one too, unless the owner is a [`HostBuffer`], whose last page is its own.
    /// [`Registered`](crate::Registered) takes memory at any address.
    pub fn new(owner: O, devices: &[&Device]) -> Result<Self, Refused<O>>
    where
        O: AsMut<[u8]>,
    {
        Self::pin(owner, devices, false, |owner| NonNull::from(owner.as_mut()))
    }

    /// As [`new`](Self::new), for bytes that cannot be written, such as a file that is mapped read-only. Any use that
    /// would write them is `InvalidUsage`.
    pub fn read_only(owner: O, devices: &[&Device]) -> Result<Self, Refused<O>>
    where
        O: AsRef<[u8]>,
    {
        Self::pin(owner, devices, true, |owner| NonNull::from((*owner).as_ref()))
    }

    fn pin(
        owner: O,
        devices: &[&Device],
        read_only: bool,
        find: impl FnOnce(&mut O) -> NonNull<[u8]>,
    ) -> Result<Self, Refused<O>> {
        let Some(first) = devices.first() else {
            return Err(Refused::new(error!(InvalidUsage, "pin: no device was given"), owner));
        };
        if let Err(error) = check_process() {
            return Err(Refused::new(error, owner));
        }
        let capacity = (&owner as &dyn Any).downcast_ref().map(HostBuffer::capacity);
        let (loan, receiver, bytes) = LentOwner::of(owner, find);
        let size = bytes.len() as u64;
        let view = HostView { read_only, ..HostView::ordinary(bytes.cast(), capacity.unwrap_or(size)) };

        let pin = |storage: Arc<Storage>| {
            let (start, page) = (view.start.addr().get() as u64, HostBuffer::page_size());
            ensure!(
                start.is_multiple_of(page),
                InvalidUsage,
                "pin: {start:#x} is no multiple of the page size ({page})"
            );
            let alias = |device: &&Device| {
                // SAFETY: the storage owns the loan, whose bytes `view` is of.
                let resource =
                    unsafe { device.0.import_host(&storage, &view, Name::new("pinned buffer", None)) };
                let resource =
                    resource.map_err(|error| error.context(format_args!("pin for {}", device.selector())))?;
                Ok(Buffer::new(device, resource, Memory::Shared))
            };
            devices.iter().map(alias).collect()
        };
        match freeing(true, || pin(Storage::of_host(first.scheduler(), size, loan))) {
            Ok(buffers) => {
                let devices = devices.iter().copied().cloned().collect();
                Ok(Self { buffers, devices, lost: false, receiver })
            }
            Err(error) => Err(receiver.refuse(error)),
        }
    }

    /// The memory as `device` sees it.
    pub fn buffer(&self, device: &Device) -> Result<&Buffer> {
        let found = self.buffers.iter().find(|buffer| buffer.device() == device);
        found.ok_or_else(|| error!(InvalidUsage, "the memory is not pinned for this {}", device.selector()))
    }

    /// Waits for the work on the memory, and gives the owner back.
    ///
    /// It is refused while a clone, alias or export of one of the buffers, or a list, set or guard that holds one, exists,
    /// and while any of the bytes are poisoned.
    pub fn unpin(self) -> Result<O, Refused<Self>> {
        self.take_back(true)
    }

    /// As [`unpin`](Self::unpin), but gives the owner back even if failed work has left its bytes in doubt.
    pub fn reclaim(self) -> Result<O, Refused<Self>> {
        self.take_back(false)
    }

    fn take_back(mut self, intact: bool) -> Result<O, Refused<Self>> {
        let given_up = self.give_up_buffers(intact);
        let healthy = || !self.lost && self.devices.iter().all(|device| device.check_alive().is_ok());
        given_up.and_then(|()| self.receiver.await_owner(healthy)).map_err(|error| Refused::new(error, self))
    }

    fn give_up_buffers(&mut self, intact: bool) -> Result<()> {
        ensure_may_block("unpinning")?;
        let alone = self.buffers.iter().all(|buffer| Arc::strong_count(&buffer.0) == 1);
        ensure!(
            alone,
            InvalidUsage,
            "unpin: a clone, alias or export of the buffer, or a list, set or guard that holds it, still exists"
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
}

impl<O> fmt::Debug for Pinned<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pinned").field("buffers", &self.buffers).finish_non_exhaustive()
    }
}
