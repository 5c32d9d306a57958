//! Giving a mirror its elements or its memory, and getting the memory back.

use bytemuck::Pod;
use rhi_core::backend::observe;
use rhi_core::interop::check_copy;
use rhi_core::{Buffer, BufferSlice, Device, Refused, Result, ensure};

use super::host::Host;
use super::{Loan, Mirror, Place};
use crate::copy;

/// Each way of setting a side takes exactly [`len`](Self::len) elements, and makes that side the only
/// valid one. Memory that is lent can be written, but must be taken back before other memory replaces it.
impl<T: Pod> Mirror<T> {
    /// Copies `src` to the side on the device of `src`, and does not wait.
    pub fn set<'a>(&mut self, src: impl Into<BufferSlice<'a>>) -> Result<()> {
        let src = src.into();
        let (device, mut versions) = (src.buffer().device(), self.versions());
        let mut set = || {
            self.check_size(src.range().map(|range| range.end - range.start)?)?;
            copy(src, &self.allocated(&mut versions, device)?)
        };
        set().map_err(self.blame("set", device))?;
        // The copy counts by itself, unless it is empty.
        versions.catch_up();
        versions.only(device);
        Ok(())
    }

    /// Copies `elements` to the host's side.
    pub fn set_host(&mut self, elements: &[T]) -> Result<()> {
        self.check_len(elements.len()).map_err(self.blame("set", Place::Host))?;
        self.overwrite_host()?.copy_from_slice(elements);
        Ok(())
    }

    /// Makes `buffer` the side on its device, for good.
    pub fn adopt(&mut self, buffer: Buffer) -> Result<(), Refused<Buffer>> {
        self.replace(&buffer, false).map_err(|error| Refused::new(error, buffer))
    }

    /// Makes `elements` the host's side, for good.
    pub fn adopt_host(&mut self, elements: Vec<T>) -> Result<(), Refused<Vec<T>>> {
        if let Err(error) = self.check_host(&elements) {
            return Err(Refused::new(error, elements));
        }
        self.replace_host(Host::Owned(elements));
        Ok(())
    }

    /// Makes `buffer` the side on its device, until it is [taken back](Self::take_back).
    pub fn lend(&mut self, buffer: &Buffer) -> Result<()> {
        self.replace(buffer, true)
    }

    /// Makes the elements of `owner`, such as a `Box<[T]>` or a `&'static mut [T]`, the host's side,
    /// until they are [taken back](Self::take_back_host).
    pub fn lend_host<O>(&mut self, owner: O) -> Result<Loan<O>, Refused<O>>
    where
        O: AsRef<[T]> + AsMut<[T]> + Send + Sync + 'static,
    {
        if let Err(error) = self.check_host(owner.as_ref()) {
            return Err(Refused::new(error, owner));
        }
        let (host, loan) = Host::borrow(owner);
        self.replace_host(host);
        Ok(loan)
    }

    /// Brings the buffer that is lent on `device` up to date, as [`read`](Self::read) does, and lets go
    /// of it. If that was the only valid side, none is valid afterwards.
    pub fn take_back(&mut self, device: &Device) -> Result<Buffer> {
        let mut versions = self.versions();
        let mut take = || {
            ensure!(versions.is_lent(&device.into()), InvalidUsage, "that side is not lent");
            self.refreshed(&mut versions, device)
        };
        let buffer = take().map_err(self.blame("take back from", device))?;
        versions.detach(&device.into());
        Ok(buffer)
    }

    /// Brings the host memory of `loan` up to date, as [`read_host`](Self::read_host) does, and gives
    /// its owner back. If that was the only valid side, none is valid afterwards.
    ///
    /// Where it cannot be brought up to date, [`clear`](Self::clear) and [`Loan::recover`] still give it back.
    pub fn take_back_host<O>(&mut self, loan: Loan<O>) -> Result<O, Refused<Loan<O>>> {
        let refresh = || {
            ensure!(self.host.read().is_lent_by(&loan), InvalidUsage, "that side is not the loan's memory");
            self.refreshed_host().map(drop)
        };
        if let Err(error) = refresh().map_err(self.blame("take back from", Place::Host)) {
            return Err(Refused::new(error, loan));
        }
        self.detach(&Place::Host);
        loan.recover()
    }

    /// Frees the side at `place`, if there is one. It is refused for lent memory, and for the only
    /// valid side.
    pub fn free(&mut self, place: impl Into<Place>) -> Result<()> {
        let place = place.into();
        let check = || {
            self.check_not_lent(&place)?;
            let needed = self.valid_sides() == std::slice::from_ref(&place);
            ensure!(!needed, InvalidUsage, "it is the only valid side; read another first");
            Ok(())
        };
        check().map_err(self.blame("free", place.clone()))?;
        self.detach(&place);
        Ok(())
    }

    /// Lets go of every side, so that the mirror is as new. Lent memory is left as it is, stale or not.
    pub fn clear(&mut self) {
        self.versions.get_mut().clear();
        *self.host.get_mut() = Host::Absent;
    }

    fn detach(&mut self, place: &Place) {
        self.versions().detach(place);
        if *place == Place::Host {
            *self.host.get_mut() = Host::Absent;
        }
    }

    fn replace(&mut self, buffer: &Buffer, lent: bool) -> Result<()> {
        let device = buffer.device();
        let check = || {
            observe(device, self.check_size(buffer.size()))?;
            self.check_not_lent(&device.into())?;
            let versions = self.versions();
            for other in versions.sides().iter().map(|side| &side.buffer).filter(|it| it.device() != device) {
                // The sizes are equal, so only an overlap is refused.
                let (apart, there) = (check_copy(other.into(), buffer.into()).is_ok(), other.device());
                ensure!(apart, InvalidUsage, "the buffer is an alias of the side on {}", there.selector());
            }
            Ok(())
        };
        check().map_err(self.blame("set", device))?;
        let mut versions = self.versions();
        versions.attach(buffer.clone(), lent);
        versions.only(device);
        Ok(())
    }

    pub(super) fn replace_host(&mut self, host: Host<T>) {
        let mut versions = self.versions();
        versions.only_host();
        versions.host_is_lent = matches!(host, Host::Lent(_));
        drop(versions);
        *self.host.get_mut() = host;
    }

    fn check_host(&self, elements: &[T]) -> Result<()> {
        let checked = self.check_len(elements.len()).and_then(|()| self.check_not_lent(&Place::Host));
        checked.map_err(self.blame("set", Place::Host))
    }

    fn check_not_lent(&self, place: &Place) -> Result<()> {
        ensure!(!self.versions().is_lent(place), InvalidUsage, "that side is lent; take it back first");
        Ok(())
    }

    fn check_len(&self, len: usize) -> Result<()> {
        ensure!(len == self.len, InvalidUsage, "{len} elements were given, and it has {}", self.len);
        Ok(())
    }

    fn check_size(&self, size: u64) -> Result<()> {
        let (len, wanted) = (self.len, self.size());
        ensure!(
            size == wanted,
            InvalidUsage,
            "{size} bytes were given, and its {len} elements take {wanted}"
        );
        Ok(())
    }
}
