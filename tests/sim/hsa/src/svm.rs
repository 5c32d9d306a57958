//! Locking through shared virtual memory, which `libhsakmt` prefers wherever the kernel has it.
//!
//! It only sets attributes of the process's pages. No record of the lock exists, so the pointer query finds
//! nothing, and unlocking has nothing to undo.

use std::ops::Range;
use std::slice;

use rangemap::RangeMap;
use sim_model::pages::Pages;

use crate::allocate::COARSE_GRAINED;
use crate::driver::DRIVER;
use crate::ledger::{Status, export};
use crate::memory::{Allocation, Kind, Memory, PAGE, Store};

// `HSA_SVM_ATTR_TYPE`.
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
// `HSA_SVM_FLAGS`.
const HOST_ACCESS: u32 = 1;
const COHERENT: u32 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Attributes {
    coarse: bool,
    /// A bit for each GPU that has access.
    gpus: u8,
}

#[derive(Default)]
pub(crate) struct Svm {
    ranges: RangeMap<u64, Attributes>,
    /// The backing of the process's memory, once there is a range.
    backing: u64,
}

fn pages(address: u64, size: usize) -> Range<u64> {
    address - address % PAGE as u64..(address + size.max(1) as u64).next_multiple_of(PAGE as u64)
}

impl Svm {
    /// The run of like pages that holds `address`, as a GPU sees it.
    pub(crate) fn at(&self, address: u64) -> Option<Allocation> {
        self.ranges.get_key_value(&address).map(|(range, attributes)| Allocation {
            kind: Kind::Locked { locks: 0, maps: 0 },
            node: 0,
            flags: if attributes.coarse { COARSE_GRAINED } else { 0 },
            start: range.start,
            size: (range.end - range.start) as usize,
            backing: self.backing,
            offset: range.start as usize,
            gpus: attributes.gpus,
        })
    }

    /// The addresses have gone to something else, so the program has unmapped what was there.
    pub(crate) fn forget(&mut self, address: u64, size: usize) {
        self.ranges.remove(pages(address, size));
    }

    fn change(&mut self, range: Range<u64>, change: impl Fn(Attributes) -> Attributes) {
        let known = self.ranges.overlapping(&range);
        let known = known.map(|(part, old)| (part.start.max(range.start)..part.end.min(range.end), *old));
        let parts: Vec<_> =
            known.chain(self.ranges.gaps(&range).map(|gap| (gap, Attributes::default()))).collect();
        self.ranges.extend(parts.into_iter().map(|(part, old)| (part, change(old))));
    }

    pub(crate) fn grant(&mut self, address: u64, size: usize, gpus: u8) {
        self.change(pages(address, size), |old| Attributes { gpus: old.gpus | gpus, ..old });
    }
}

impl Memory {
    pub(crate) fn register_pages(&mut self, address: u64, size: usize, flags: u32) {
        if self.svm.backing == 0 {
            self.svm.backing = self.back(Store::Process);
        }
        self.svm
            .change(pages(address, size), |old| Attributes { coarse: flags & COARSE_GRAINED != 0, ..old });
    }
}

export! {
    fn hsaKmtSVMGetAttr(address: u64, size: usize, count: u32, pairs: *mut [u32; 2]) {
        let driver = DRIVER.lock();
        if !driver.config.svm {
            return Err(Status::NotSupported);
        }
        if size == 0 || address.checked_add(size as u64).is_none() || !Pages::are_mapped(address, size) {
            return Err(Status::Error);
        }
        // The kernel reports what the ranges among these pages have in common. It passes over the gaps between them.
        let range = pages(address, size);
        let found: Vec<_> = driver.memory.svm.ranges.overlapping(&range).map(|(_, found)| *found).collect();
        // SAFETY: ROCr passes an array and its length.
        for [kind, value] in unsafe { slice::from_raw_parts_mut(pairs, count as usize) } {
            match *kind {
                ACCESS => {
                    let gpu = driver.gpu(*value)?;
                    let granted = !found.is_empty() && found.iter().all(|range| range.gpus & 1 << gpu != 0);
                    *kind = if granted { ACCESS_IN_PLACE } else { NO_ACCESS };
                }
                SET_FLAGS if found.iter().all(|range| !range.coarse) => *value = HOST_ACCESS | COHERENT,
                SET_FLAGS => *value = HOST_ACCESS,
                CLEAR_FLAGS if !found.is_empty() && found.iter().all(|range| range.coarse) => *value = !HOST_ACCESS,
                CLEAR_FLAGS => *value = !(HOST_ACCESS | COHERENT),
                _ => return Err(Status::NotSupported),
            }
        }
        Ok(())
    }
}
