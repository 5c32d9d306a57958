//! Allocations of every kind, from their creation to their end.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rangemap::RangeMap;
use sim_model::clock::{Clock, Stamp};
use sim_model::pages::Pages;
use sim_model::poison::Poisoned;
use sim_model::race::{History, Touch};
use sim_model::space::{Space, Window};

use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::handles;
use crate::host::READ_ONLY;
use crate::managed::Attachment;
use crate::shared::Part;

/// How many freed allocations keep their addresses, so that a later use can be named for what it is.
const QUARANTINE: usize = 2048;

pub(crate) enum Storage {
    Device(Poisoned),
    Managed {
        pages: Pages,
        attachment: Attachment,
        default: Attachment,
    },
    Pinned(Pages),
    /// The program's own memory.
    Registered,
    /// A buffer that is mapped onto the external memory with the handle `object`.
    External {
        part: Part,
        object: usize,
    },
    /// A mapping of created memory, with the real cards that have been given access.
    Virtual {
        part: Part,
        admitted: Vec<usize>,
    },
}

pub(crate) struct Allocation {
    pub(crate) card: usize,
    pub(crate) size: usize,
    pub(crate) storage: Storage,
    /// Its address for the host, if it has one.
    pub(crate) host: Option<u64>,
    /// Its address for kernels, if it has one.
    pub(crate) device: Option<u64>,
    /// What it was allocated or registered with.
    pub(crate) flags: u32,
    /// The work that names it or has touched it.
    pub(crate) uses: Clock,
    pub(crate) history: History,
    /// Grows whenever a copy from it is sealed.
    pub(crate) version: u64,
    /// The version at which work on a card last wrote each byte, if the host can write there too.
    pub(crate) written: RangeMap<usize, u64>,
}

impl Allocation {
    /// An allocation with no addresses yet.
    pub(crate) fn new(card: usize, size: usize, storage: Storage) -> Self {
        let (uses, history, written) = Default::default();
        Self { card, size, storage, host: None, device: None, flags: 0, uses, history, version: 0, written }
    }

    pub(crate) fn is_device(&self) -> bool {
        matches!(self.storage, Storage::Device(_)) || self.part().is_some()
    }

    pub(crate) fn is_virtual(&self) -> bool {
        matches!(self.storage, Storage::Virtual { .. })
    }

    pub(crate) fn part(&self) -> Option<&Part> {
        match &self.storage {
            Storage::External { part, .. } | Storage::Virtual { part, .. } => Some(part),
            _ => None,
        }
    }

    /// As [`History::record`].
    pub(crate) fn record(&mut self, touch: &Touch, by: Stamp, after: &Clock) -> Option<Range<usize>> {
        if touch.write && self.host.is_some() {
            self.written.insert(touch.range.clone(), self.version);
        }
        let Some(Part { whole, offset }) = self.part() else { return self.history.record(touch, by, after) };
        let moved = Touch { range: touch.range.start + offset..touch.range.end + offset, ..*touch };
        whole.history.lock().record(&moved, by, after).map(|race| race.start - offset..race.end - offset)
    }

    pub(crate) fn is_managed(&self) -> bool {
        matches!(self.storage, Storage::Managed { .. })
    }

    pub(crate) fn is_pinned(&self) -> bool {
        matches!(self.storage, Storage::Pinned(_))
    }

    pub(crate) fn is_registered(&self) -> bool {
        matches!(self.storage, Storage::Registered)
    }

    /// Requires that work on a card may read the memory, or with `write`, write it.
    pub(crate) fn require_access(&self, write: bool) -> Result {
        let is_read_only = self.is_registered() && self.flags & READ_ONLY != 0;
        require!(!(write && is_read_only), Range, "it writes {}, which is read-only", self.describe());
        Ok(())
    }

    /// Returns where the bytes of `range` really are. With `overwrite`, all of them must be written.
    pub(crate) fn open(&mut self, range: Range<usize>, overwrite: bool) -> *mut u8 {
        assert!(range.end <= self.size);
        match &mut self.storage {
            Storage::Device(bytes) => bytes.open(range, overwrite),
            Storage::Managed { pages, .. } | Storage::Pinned(pages) => {
                pages.start().wrapping_add(range.start)
            }
            Storage::Registered => (self.host.unwrap_or(0) as *mut u8).wrapping_add(range.start),
            Storage::External { part, .. } | Storage::Virtual { part, .. } => {
                part.whole.bytes.start().wrapping_add(part.offset + range.start)
            }
        }
    }

    pub(crate) fn describe(&self) -> String {
        let noun = match self.storage {
            Storage::Device(_) => "device allocation",
            Storage::Managed { .. } => "managed allocation",
            Storage::Pinned(_) => "pinned allocation",
            Storage::Registered => "registration",
            Storage::External { .. } => "external buffer",
            Storage::Virtual { .. } => "mapping",
        };
        format!("the {noun} of {} bytes at {:#x}", self.size, self.host.or(self.device).unwrap_or(0))
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) space: Space,
    pub(crate) live: BTreeMap<u64, Allocation>,
    /// The addresses of freed allocations, with the pages that keep them from being used again.
    freed: VecDeque<([Option<u64>; 2], Option<Pages>)>,
}

impl Memory {
    pub(crate) fn insert(&mut self, allocation: Allocation) -> u64 {
        let id = handles::fresh() as u64;
        for start in [allocation.host, allocation.device].into_iter().flatten() {
            self.space.insert(Window { start, size: allocation.size, allocation: id });
        }
        self.live.insert(id, allocation);
        id
    }

    pub(crate) fn get(&mut self, id: u64) -> Result<&mut Allocation> {
        self.live.get_mut(&id).ok_or_else(|| Misuse::UseAfterFree.because("memory that it uses was freed"))
    }

    /// The allocation at `address`, if the driver knows of one. A freed one is an error.
    pub(crate) fn at(&self, address: u64) -> Result<Option<(Window, &Allocation)>> {
        let Some(window) = self.space.find(address) else { return Ok(None) };
        let freed = || Misuse::UseAfterFree.because(format!("{address:#x} lies in memory that was freed"));
        Ok(Some((window, self.live.get(&window.allocation).ok_or_else(freed)?)))
    }

    /// The allocation that starts at `address`, which must be one that `fits`, described by `what`.
    pub(crate) fn starting_at(&self, address: u64, fits: fn(&Allocation) -> bool, what: &str) -> Result<u64> {
        match self.at(address)? {
            Some((window, found)) if fits(found) && found.host.or(found.device) == Some(address) => {
                Ok(window.allocation)
            }
            _ => Err(Misuse::Argument.because(format!("{address:#x} is not the start of {what}"))),
        }
    }

    pub(crate) fn owned_by(&self, card: usize) -> Vec<u64> {
        self.live
            .iter()
            .filter(|(_, allocation)| allocation.card == card && !allocation.is_virtual())
            .map(|(&id, _)| id)
            .collect()
    }

    /// The size of the allocations that `counts` picks.
    pub(crate) fn bytes(&self, counts: impl Fn(&Allocation) -> bool) -> usize {
        self.live.values().filter(|allocation| counts(allocation)).map(|allocation| allocation.size).sum()
    }

    fn remove(&mut self, id: u64) {
        let Some(Allocation { storage, mut host, device, .. }) = self.live.remove(&id) else { return };
        let pages = match storage {
            Storage::Managed { mut pages, .. } | Storage::Pinned(mut pages) => {
                pages.retire();
                Some(pages)
            }
            // The addresses may be mapped again.
            Storage::Virtual { .. } => return device.into_iter().for_each(|start| self.space.remove(start)),
            Storage::Device(_) | Storage::External { .. } | Storage::Registered => {
                // What was registered is ordinary memory again.
                host.take().into_iter().for_each(|start| self.space.remove(start));
                None
            }
        };
        self.freed.push_back(([host, device], pages));
        if self.freed.len() > QUARANTINE
            && let Some((starts, _pages)) = self.freed.pop_front()
        {
            starts.into_iter().flatten().for_each(|start| self.space.remove(start));
        }
    }
}

impl Driver {
    /// Ends an allocation. Freeing need not synchronise, so the program must have seen its work end.
    pub(crate) fn free(&mut self, id: u64) {
        if let Some(allocation) = self.memory.live.get(&id)
            && !self.scheduler.is_observed(&allocation.uses)
        {
            let message = format!("work that is not known to be over uses {}", allocation.describe());
            let uses = allocation.uses.clone();
            self.report(self.call, Misuse::InUse, &message);
            self.run(&uses);
        }
        self.memory.remove(id);
    }
}
