//! The page table: which addresses each GPU can reach, and what lies behind them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::OwnedFd;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;
use sim_model::exported::Exported;
use sim_model::pages::Pages;
use sim_model::poison::Poisoned;
use sim_model::race::{History, Touch};
use sim_model::space::{Space, Window};

use crate::cache::Write;
use crate::job::Stop;
use crate::svm::Svm;

pub(crate) const PAGE: usize = 4096;

pub(crate) enum Store {
    Device(Poisoned),
    Host(Pages),
    /// Memory behind a descriptor. The exporter keeps one, to export it again.
    File(Exported, Option<OwnedFd>),
    /// The program's own memory, all of it: an offset is a host address.
    Process,
}

/// Bytes, which may appear at several addresses, and what has happened to them.
pub(crate) struct Backing {
    pub(crate) store: Store,
    pub(crate) history: History,
    pub(crate) writes: RangeMap<usize, Write>,
    allocations: usize,
}

impl Backing {
    /// Where `range` really is. With `overwrite`, the caller promises to write all of it.
    pub(crate) fn open(&mut self, range: Range<usize>, overwrite: bool) -> *mut u8 {
        match &mut self.store {
            Store::Device(bytes) => bytes.open(range, overwrite),
            Store::Host(pages) => pages.start().wrapping_add(range.start),
            Store::File(file, _) => file.start().wrapping_add(range.start),
            Store::Process => range.start as *mut u8,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Host,
    Kernarg,
    /// The driver counts how often the same range was locked, and mapped.
    Locked {
        locks: u32,
        maps: u32,
    },
    Imported,
    Mailboxes,
}

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub(crate) kind: Kind,
    /// The node that owns it.
    pub(crate) node: u32,
    /// `HsaMemFlags`.
    pub(crate) flags: u32,
    pub(crate) start: u64,
    pub(crate) size: usize,
    pub(crate) backing: u64,
    /// Where in the backing it begins.
    pub(crate) offset: usize,
    /// A bit for each GPU for which it is mapped.
    pub(crate) gpus: u8,
}

impl Allocation {
    pub(crate) fn describe(&self) -> String {
        let what = match self.kind {
            Kind::Device => &format!("GPU {}'s memory", self.node - 1),
            Kind::Host => "host memory",
            Kind::Kernarg => "kernarg memory",
            Kind::Locked { .. } => "locked memory",
            Kind::Imported => "imported memory",
            Kind::Mailboxes => "event mailboxes",
        };
        format!("the {} bytes of {what} at {:#x}", self.size, self.start)
    }

    /// The bytes of the backing that lie at `address`, if they are all in this allocation.
    pub(crate) fn range(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(self.start)? as usize;
        (start <= self.size && size <= self.size - start)
            .then(|| self.offset + start..self.offset + start + size)
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) space: Space,
    /// By their first address on the GPUs.
    pub(crate) allocations: BTreeMap<u64, Allocation>,
    pub(crate) backings: FxHashMap<u64, Backing>,
    /// The GPU address of each locked range, by its host address and size.
    pub(crate) locked: BTreeMap<(u64, usize), u64>,
    pub(crate) svm: Svm,
    /// Addresses from which ROCr carves scratch memory. The interpreter keeps its contents.
    pub(crate) scratch: Vec<Range<u64>>,
    backings_made: u64,
}

impl Memory {
    pub(crate) fn back(&mut self, store: Store) -> u64 {
        self.backings_made += 1;
        let backing = Backing { store, history: History::default(), writes: RangeMap::new(), allocations: 0 };
        self.backings.insert(self.backings_made, backing);
        self.backings_made
    }

    pub(crate) fn backing(&mut self, id: u64) -> &mut Backing {
        self.backings.get_mut(&id).expect("a backing outlives its allocations")
    }

    pub(crate) fn insert(&mut self, allocation: Allocation) {
        let Allocation { start, size, .. } = allocation;
        self.backing(allocation.backing).allocations += 1;
        self.svm.forget(start, size);
        self.space.insert(Window { start, size, allocation: start });
        self.allocations.insert(start, allocation);
    }

    pub(crate) fn remove(&mut self, start: u64) {
        let Some(Allocation { backing, .. }) = self.allocations.remove(&start) else { return };
        self.space.remove(start);
        self.backing(backing).allocations -= 1;
        if self.backing(backing).allocations == 0 {
            self.backings.remove(&backing);
        }
    }

    /// The allocation that holds a GPU address.
    pub(crate) fn at(&self, address: u64) -> Option<Allocation> {
        self.space.find(address).map(|window| self.allocations[&window.allocation])
    }

    /// The locked range that holds a host address.
    pub(crate) fn locked_at(&self, address: u64) -> Option<Allocation> {
        let mut below = self.locked.range(..=(address, usize::MAX)).rev();
        below
            .find(|&(&(host, size), _)| address - host < size as u64)
            .map(|(_, start)| self.allocations[start])
    }

    /// The allocation in which `gpu` reaches all of these bytes.
    pub(crate) fn reach(&self, gpu: usize, address: u64, size: usize) -> Result<Allocation, Stop> {
        let why = match self.at(address).or_else(|| self.svm.at(address)) {
            Some(found) if found.gpus & 1 << gpu == 0 => format!("it has no access to {}", found.describe()),
            Some(found) if found.range(address, size).is_none() => {
                format!("they overrun {}", found.describe())
            }
            Some(found) => return Ok(found),
            None => match self.locked_at(address) {
                Some(found) => format!("that is the host's pointer to {}", found.describe()),
                None => "they are in no allocation, or in one that was freed".into(),
            },
        };
        Err(Stop::Fault {
            address,
            why: format!("GPU {gpu} cannot reach {size} bytes at {address:#x}: {why}"),
        })
    }

    /// Translates an access by `gpu`.
    pub(crate) fn touch(&self, gpu: usize, address: u64, size: usize, write: bool) -> Result<Touch, Stop> {
        let found = self.reach(gpu, address, size)?;
        let start = found.offset + (address - found.start) as usize;
        Ok(Touch { allocation: found.backing, range: start..start + size, write })
    }

    /// Where the bytes that `gpu` sees at `address` really are.
    pub(crate) fn open(&mut self, gpu: usize, address: u64, size: usize) -> Result<*mut u8, Stop> {
        let Touch { allocation, range, .. } = self.touch(gpu, address, size, false)?;
        Ok(self.backing(allocation).open(range, false))
    }

    /// A copy of the bytes that `gpu` sees at `address`.
    pub(crate) fn read(&mut self, gpu: usize, address: u64, size: usize) -> Result<Vec<u8>, Stop> {
        // SAFETY: `open` has found `size` bytes there.
        self.open(gpu, address, size).map(|start| unsafe { std::slice::from_raw_parts(start, size) }.to_vec())
    }

    /// The value that `gpu` sees at `address`.
    pub(crate) fn shared<T: Shared>(&mut self, gpu: usize, address: u64) -> Result<&T, Stop> {
        let pointer = self.open(gpu, address, size_of::<T>())?.cast::<T>();
        if !pointer.is_aligned() {
            let why = format!("GPU {gpu} needs {address:#x} aligned to {} bytes", align_of::<T>());
            return Err(Stop::Fault { address, why });
        }
        // SAFETY: the bytes are there and aligned, stay while `self` is borrowed, and suit a `Shared`.
        Ok(unsafe { &*pointer })
    }

    /// Names touched bytes in a message.
    pub(crate) fn describe(&self, backing: u64, bytes: &Range<usize>) -> String {
        let holds = |found: &&Allocation| {
            found.backing == backing && (found.offset..found.offset + found.size).contains(&bytes.start)
        };
        self.allocations.values().find(holds).map_or_else(String::new, |found| {
            format!(
                "bytes {:?} of {}",
                bytes.start - found.offset..bytes.end - found.offset,
                found.describe()
            )
        })
    }
}

/// A value that the host and a GPU use at once.
///
/// # Safety
///
/// It consists of atomic integers.
pub(crate) unsafe trait Shared {}

// SAFETY: it is an atomic integer.
unsafe impl Shared for std::sync::atomic::AtomicU32 {}
// SAFETY: it is an atomic integer.
unsafe impl Shared for std::sync::atomic::AtomicI64 {}
