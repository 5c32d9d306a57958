//! One array with a side on the host and sides on any number of devices.

mod desc;
mod host;
mod memory;
mod refresh;
mod versions;

use std::fmt;

use bytemuck::Pod;
pub use desc::{MirrorDesc, Place};
use host::Host;
pub use host::{HostRef, Loan};
use parking_lot::{Mutex, MutexGuard, RwLock};
use rhi_core::backend::{ensure_may_block, observe};
use rhi_core::interop::check_process;
use rhi_core::{Buffer, Device, Error, Memory, Result, ensure};
use versions::Versions;

/// An array with a *side* on the host and on any number of devices, which moves only when it must.
///
/// A side is *valid* if it holds the latest elements, or a transfer of them is under way, and otherwise
/// *stale*. Sides are allocated at their first use.
///
/// | Access | On a device | On the host | Brings the side up to date | Makes the others stale |
/// | --- | --- | --- | --- | --- |
/// | read | [`read`](Self::read) | [`read_host`](Self::read_host) | yes | no |
/// | write | [`write`](Self::write) | [`write_host`](Self::write_host) | yes | yes |
/// | overwrite | [`overwrite`](Self::overwrite) | [`overwrite_host`](Self::overwrite_host) | no | yes |
///
/// # Writes count by themselves
///
/// A side's [`Buffer`] can be kept, in a command list for instance. Any dispatch, fill, copy, upload or
/// writable mapping that writes it makes that side the only valid one, from the moment that it is submitted.
///
/// A *stale* side may only be replaced whole in that way. Any other write to it mixes new elements with
/// old ones while another side has newer, so no side is valid then, and reading is an error. Nothing is
/// lost: overwrite access to a side keeps it as it is, and makes it the valid one.
pub struct Mirror<T> {
    len: usize,
    label: Option<Box<str>>,
    memory: Memory,
    exportable: bool,
    /// Written only while the host's side is stale, or the mirror is borrowed exclusively.
    host: RwLock<Host<T>>,
    /// Never locked during a call that may wait or run wakers, so any thread can always take it.
    versions: Mutex<Versions>,
    /// Held while a device's side is brought up to date, so that no transfer is made twice.
    refreshing: Mutex<()>,
}

impl<T: Pod> Mirror<T> {
    /// A mirror of `len` elements, which has no side yet and so cannot be read.
    pub fn new(len: usize) -> Result<Self> {
        Self::new_with(&MirrorDesc::new(len))
    }

    /// The general form of [`new`](Self::new).
    pub fn new_with(desc: &MirrorDesc<'_>) -> Result<Self> {
        let (mirror, len, size) = (Self::sideless(desc), desc.len, size_of::<T>());
        let fits = len.checked_mul(size).is_some_and(|bytes| isize::try_from(bytes).is_ok());
        ensure!(
            fits,
            OutOfMemory,
            "{}: {len} elements of {size} bytes exceed the address space",
            mirror.name()
        );
        Ok(mirror)
    }

    fn sideless(&MirrorDesc { len, label, memory, exportable }: &MirrorDesc<'_>) -> Self {
        let (host, versions) = (RwLock::new(Host::Absent), Mutex::new(Versions::new()));
        Self {
            len,
            label: label.map(Box::from),
            memory,
            exportable,
            host,
            versions,
            refreshing: Mutex::new(()),
        }
    }

    /// The side on `device`, for reading. If it is stale, this starts a transfer from the cheapest valid
    /// side, and later uses of the buffer come after that.
    ///
    /// It does not wait for the transfer. One from the host is an [upload](Buffer::upload), which has
    /// read the host's side when it returns.
    pub fn read(&self, device: &Device) -> Result<Buffer> {
        let read = || {
            observe(device, Ok(()))?;
            if let Some(side) = self.versions().valid_side(device) {
                return Ok(side);
            }
            let waited =
                || ensure_may_block("waiting for another call on a mirror").map(|()| self.refreshing.lock());
            let _refreshing = self.refreshing.try_lock().map_or_else(waited, Ok)?;
            self.refreshed(&mut self.versions(), device)
        };
        read().map_err(self.blame("read", device))
    }

    /// As [`read`](Self::read), and makes the other sides stale.
    pub fn write(&mut self, device: &Device) -> Result<Buffer> {
        let mut versions = self.versions();
        let buffer = self.refreshed(&mut versions, device).map_err(self.blame("write", device))?;
        versions.only(device);
        Ok(buffer)
    }

    /// The side on `device`, which becomes the only valid one with no transfer. Until it is written, it
    /// holds what it last held, or zeros if it is new.
    pub fn overwrite(&mut self, device: &Device) -> Result<Buffer> {
        let mut versions = self.versions();
        let buffer = self.allocated(&mut versions, device).map_err(self.blame("overwrite", device))?;
        versions.only(device);
        Ok(buffer)
    }

    /// The host's side, for reading. If it is stale, this reads the cheapest valid side back, and so
    /// waits for the work that writes that.
    pub fn read_host(&self) -> Result<HostRef<'_, T>> {
        self.refreshed_host().map_err(self.blame("read", Place::Host))
    }

    /// As [`read_host`](Self::read_host), and makes the other sides stale.
    pub fn write_host(&mut self) -> Result<&mut [T]> {
        self.refreshed_host().map_err(self.blame("write", Place::Host))?;
        self.overwrite_host()
    }

    /// The host's side, which becomes the only valid one with no transfer and no wait. Until it is
    /// written, it holds what it last held, or zeros if it is new.
    pub fn overwrite_host(&mut self) -> Result<&mut [T]> {
        self.host.get_mut().allocate(self.len).map_err(self.blame("overwrite", Place::Host))?;
        self.versions().only_host();
        Ok(self.host.get_mut().elements_mut())
    }

    /// The size of each side in bytes.
    fn size(&self) -> u64 {
        (self.len * size_of::<T>()) as u64
    }
}

/// No question waits for a device.
impl<T> Mirror<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The mirror's label.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The valid sides: the host's first, and then the devices' in the order in which they were added.
    pub fn valid_sides(&self) -> Vec<Place> {
        self.versions().valid().collect()
    }

    /// Whether the side at `place` is valid. One whose transfer has failed, or whose device is lost, is not.
    pub fn is_valid(&self, place: impl Into<Place>) -> bool {
        self.versions().is_valid(&place.into())
    }

    /// Whether reading at `place` would make a transfer: that side is not valid, and another is.
    pub fn needs_sync(&self, place: impl Into<Place>) -> bool {
        let valid = self.valid_sides();
        !valid.is_empty() && !valid.contains(&place.into())
    }

    /// Whether the side at `place` is lent memory.
    pub fn is_lent(&self, place: impl Into<Place>) -> bool {
        self.versions().is_lent(&place.into())
    }

    /// How many transfers have been made to bring a side up to date.
    pub fn transfers(&self) -> u64 {
        self.versions().transfers
    }

    /// Locks the sides' versions, which then account for every write so far.
    fn versions(&self) -> MutexGuard<'_, Versions> {
        let mut versions = self.versions.lock();
        // In a child of `fork`, a thread that is not here may hold the sides' locks.
        if check_process().is_ok() {
            Versions::refresh(&mut versions);
        }
        versions
    }

    fn name(&self) -> String {
        self.label().map_or("a mirror".into(), |label| format!("mirror {label:?}"))
    }

    /// Says in an error what was being done where.
    fn blame(&self, doing: &str, place: impl Into<Place>) -> impl FnOnce(Error) -> Error {
        move |error| error.context(format_args!("{doing} {} on {}", self.name(), place.into()))
    }
}

/// A mirror whose host side is the vector, with no copy.
impl<T: Pod> From<Vec<T>> for Mirror<T> {
    fn from(elements: Vec<T>) -> Self {
        let mut mirror = Self::sideless(&MirrorDesc::new(elements.len()));
        mirror.replace_host(Host::Owned(elements));
        mirror
    }
}

impl<T> fmt::Debug for Mirror<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Mirror").field("label", &self.label).field("len", &self.len))
            .field("valid", &self.valid_sides())
            .finish()
    }
}
