//! Which sides of a mirror hold its elements.

use parking_lot::MutexGuard;
use rhi_core::backend::observe;
use rhi_core::interop::{Writes, writes};
use rhi_core::{Buffer, Device, Error, Fence, Result, error};

use super::Place;

/// Each write starts a version of the elements, and each side remembers which one it holds.
pub(super) struct Versions {
    version: u64,
    /// The version that the host holds. 0 is none.
    host: u64,
    pub(super) host_is_lent: bool,
    sides: Vec<DeviceSide>,
    /// The side that was written while it was stale, if that is why none is valid.
    conflict: Option<String>,
    pub(super) transfers: u64,
}

/// A side on a device.
pub(super) struct DeviceSide {
    pub(super) buffer: Buffer,
    lent: bool,
    version: u64,
    /// The transfer that brought the side to its version.
    arrival: Arrival,
    /// A transfer to it is being submitted, which does not count as the application's write.
    is_receiving: bool,
    /// The writes that have been accounted for.
    seen: Writes,
}

/// A transfer, as it was when last polled. Polling may run wakers, so it is done with no lock held.
enum Arrival {
    Pending(Fence),
    Ended(Result<()>),
}

/// How safe it is to rely on a side, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    Sound,
    /// Its transfer may still be held up, or fail.
    Arriving,
    /// Its transfer has failed, or its device is lost.
    Broken,
}

impl DeviceSide {
    pub(super) fn health(&self) -> Health {
        match observe(self.buffer.device(), Ok(())).map(|()| &self.arrival) {
            Ok(Arrival::Ended(Ok(()))) => Health::Sound,
            Ok(Arrival::Pending(_)) => Health::Arriving,
            Ok(Arrival::Ended(Err(_))) | Err(_) => Health::Broken,
        }
    }
}

impl Versions {
    pub(super) fn new() -> Self {
        Self { version: 1, host: 0, host_is_lent: false, sides: Vec::new(), conflict: None, transfers: 0 }
    }

    /// Polls the sides' transfers, with the lock released, and accounts for the sides' writes.
    pub(super) fn refresh(this: &mut MutexGuard<'_, Self>) {
        for index in 0..this.sides.len() {
            let Arrival::Pending(fence) = &this.sides[index].arrival else { continue };
            let (fence, transfers) = (fence.clone(), this.transfers);
            // Sides only go while the mirror is borrowed exclusively. If a transfer has come meanwhile, it is next time's.
            if let Some(outcome) = MutexGuard::unlocked(this, || fence.status())
                && this.transfers == transfers
                && let arrival @ Arrival::Pending(_) = &mut this.sides[index].arrival
            {
                *arrival = Arrival::Ended(outcome);
            }
        }
        this.catch_up();
    }

    /// Accounts for the writes that have reached the sides' buffers since the last call. The result is
    /// the same as if this had been called after each of them.
    pub(super) fn catch_up(&mut self) {
        let mut written = Vec::new();
        for (index, side) in self.sides.iter_mut().enumerate().filter(|(_, side)| !side.is_receiving) {
            let now = writes(&side.buffer);
            let before = std::mem::replace(&mut side.seen, now);
            if now != before {
                written.push((index, now, now.last_overwrite != before.last_overwrite));
            }
        }
        // What came before the last overwrite no longer matters.
        let overwrites = written.iter().filter(|(.., overwritten)| *overwritten);
        if let Some(&(index, latest, _)) = overwrites.max_by_key(|(_, writes, _)| writes.last_overwrite) {
            self.only_side(index);
            written.retain(|(_, writes, _)| writes.last > latest.last_overwrite);
        }
        written.sort_by_key(|(_, writes, _)| writes.last);
        for (index, ..) in written {
            if self.sides[index].version == self.version {
                self.only_side(index);
            } else {
                self.forget();
                self.conflict = Some(self.sides[index].buffer.device().selector().into());
            }
        }
    }

    /// Makes every side stale.
    fn forget(&mut self) {
        (self.version, self.conflict) = (self.version + 1, None);
    }

    fn only_side(&mut self, index: usize) {
        self.forget();
        (self.sides[index].version, self.sides[index].arrival) = (self.version, Arrival::Ended(Ok(())));
    }

    /// Makes the host's side the only valid one.
    pub(super) fn only_host(&mut self) {
        self.forget();
        self.host = self.version;
    }

    /// Makes the side on `device` the only valid one.
    pub(super) fn only(&mut self, device: &Device) {
        if let Some(index) = self.position(device) {
            self.only_side(index);
        }
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }

    /// Notes that the host has read `version` back.
    pub(super) fn host_received(&mut self, version: u64) {
        (self.host, self.transfers) = (version, self.transfers + 1);
    }

    /// Has `transfer` bring the side on `device` up to `version`. The lock is released meanwhile.
    pub(super) fn receive(
        this: &mut MutexGuard<'_, Self>,
        device: &Device,
        version: u64,
        transfer: impl FnOnce() -> Result<Fence>,
    ) -> Result<()> {
        let Some(index) = this.position(device) else { return Ok(()) };
        this.sides[index].is_receiving = true;
        let arrival = MutexGuard::unlocked(this, transfer);
        let side = &mut this.sides[index];
        side.is_receiving = false;
        // The transfer's own write starts no version. If another thread has written too, both count.
        let now = writes(&side.buffer);
        if now.count <= side.seen.count + 1 {
            side.seen = now;
        }
        (side.arrival, side.version) = (Arrival::Pending(arrival?), version);
        this.transfers += 1;
        Ok(())
    }

    pub(super) fn host_is_valid(&self) -> bool {
        self.host == self.version
    }

    /// The sides that have been given the latest version, whatever their health.
    pub(super) fn current(&self) -> impl Iterator<Item = &DeviceSide> {
        self.sides.iter().filter(|side| side.version == self.version)
    }

    pub(super) fn valid(&self) -> impl Iterator<Item = Place> {
        let sides = self.current().filter(|side| side.health() != Health::Broken);
        let host = self.host_is_valid().then_some(Place::Host);
        host.into_iter().chain(sides.map(|side| side.buffer.device().into()))
    }

    pub(super) fn is_valid(&self, place: &Place) -> bool {
        self.valid().any(|valid| valid == *place)
    }

    pub(super) fn valid_side(&self, device: &Device) -> Option<Buffer> {
        self.side(device).filter(|_| self.is_valid(&device.into())).map(|side| side.buffer.clone())
    }

    pub(super) fn is_lent(&self, place: &Place) -> bool {
        match place {
            Place::Host => self.host_is_lent,
            Place::Device(device) => self.side(device).is_some_and(|side| side.lent),
        }
    }

    /// Why there is nothing to read.
    pub(super) fn why_invalid(&self) -> Error {
        let failure = self.current().find_map(|side| match &side.arrival {
            Arrival::Ended(outcome) => outcome.clone().err(),
            Arrival::Pending(_) => None,
        });
        failure.unwrap_or_else(|| match &self.conflict {
            Some(side) => error!(
                InvalidUsage,
                "no side is valid, because the buffer on {side} was changed while it was stale; \
                 overwrite access keeps one side as it is"
            ),
            None => error!(InvalidUsage, "no side is valid; set or overwrite one first"),
        })
    }

    pub(super) fn sides(&self) -> &[DeviceSide] {
        &self.sides
    }

    pub(super) fn side(&self, device: &Device) -> Option<&DeviceSide> {
        self.position(device).map(|index| &self.sides[index])
    }

    fn position(&self, device: &Device) -> Option<usize> {
        self.sides.iter().position(|side| side.buffer.device() == device)
    }

    /// Makes `buffer` its device's side, which is stale.
    pub(super) fn attach(&mut self, buffer: Buffer, lent: bool) {
        self.detach(&buffer.device().into());
        let (seen, arrival) = (writes(&buffer), Arrival::Ended(Ok(())));
        self.sides.push(DeviceSide { seen, buffer, lent, version: 0, arrival, is_receiving: false });
    }

    pub(super) fn detach(&mut self, place: &Place) {
        match place {
            Place::Host => (self.host, self.host_is_lent) = (0, false),
            Place::Device(device) => self.sides.retain(|side| side.buffer.device() != device),
        }
    }

    pub(super) fn clear(&mut self) {
        *self = Self { transfers: self.transfers, ..Self::new() };
    }
}
