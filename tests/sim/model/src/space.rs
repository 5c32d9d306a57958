//! One address space for host and device memory, in which the host cannot reach device addresses.

use std::collections::BTreeMap;

/// Above what a process can map on x86-64, and far from what it does map elsewhere.
const DEVICE_BASE: u64 = 0x9000_0000_0000;

/// Unused addresses after each device range, so that an overrun lands in no neighbour.
const GAP: u64 = 1 << 16;

/// The addresses under which an allocation appears.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The first address.
    pub start: u64,
    /// How many follow from there.
    pub size: usize,
    /// The simulator's number for the allocation.
    pub allocation: u64,
}

/// The windows of all allocations. They do not overlap.
#[derive(Debug, Default)]
pub struct Space {
    windows: BTreeMap<u64, Window>,
    reserved: u64,
}

impl Space {
    /// Picks device addresses that were never used, aligned to `alignment` and to nothing greater.
    pub fn reserve(&mut self, size: usize, alignment: u64) -> u64 {
        let start = self.reserved.next_multiple_of(2 * alignment) + alignment;
        self.reserved = start + size as u64 + GAP;
        DEVICE_BASE + start
    }

    /// Whether the host would fault on `address` because it is, was or adjoins a device address.
    pub fn is_device_side(&self, address: u64) -> bool {
        (DEVICE_BASE - GAP..DEVICE_BASE + self.reserved + (1 << 40)).contains(&address)
    }

    /// Adds a window.
    pub fn insert(&mut self, window: Window) {
        self.windows.insert(window.start, window);
    }

    /// Removes the window that begins at `start`.
    pub fn remove(&mut self, start: u64) {
        self.windows.remove(&start);
    }

    /// The window that holds `address`.
    pub fn find(&self, address: u64) -> Option<Window> {
        self.overlapping(address, 1)
    }

    /// The last window that holds any of these bytes.
    pub fn overlapping(&self, address: u64, size: usize) -> Option<Window> {
        let (_, window) = self.windows.range(..address.saturating_add(size as u64)).next_back()?;
        (window.start + window.size as u64 > address).then_some(*window)
    }
}
