//! Allocating, locking and mapping memory.

use std::array;
use std::ptr::null;

use sim_model::pages::Pages;
use sim_model::poison::Poisoned;

use crate::config::MAX_GPUS;
use crate::driver::{DRIVER, Driver};
use crate::ledger::{Out, Result, Status, export, put};
use crate::memory::{Allocation, Kind, Memory, PAGE, Store};
use crate::topology::{CAPACITY, node_of};

// Bits of `HsaMemFlags`.
const SCRATCH: u32 = 1 << 9;
pub(crate) const EXECUTABLE: u32 = 1 << 12;
pub(crate) const COARSE_GRAINED: u32 = 1 << 13;
const UNCACHED: u32 = 1 << 17;
const VIRTUAL_MEMORY_API: u32 = 3 << 18;

/// The nodes of each set of GPUs. ROCr reads them after the call that names them has returned.
static NODE_SETS: std::sync::LazyLock<[Vec<u32>; 1 << MAX_GPUS]> = std::sync::LazyLock::new(|| {
    array::from_fn(|set| (0..MAX_GPUS).filter(|gpu| set & 1 << gpu != 0).map(node_of).collect())
});

/// `HsaPointerInfo`.
#[repr(C, packed(4))]
struct PointerInfo {
    kind: u32,
    node: u32,
    flags: u32,
    host: u64,
    gpu: u64,
    size: usize,
    registered_count: u32,
    mapped_count: u32,
    registered: *const u32,
    mapped: *const u32,
    user_data: u64,
}

impl Memory {
    fn available(&self, node: u32) -> usize {
        let owned = |found: &&Allocation| {
            found.node == node && matches!(found.kind, Kind::Device | Kind::Host | Kind::Kernarg)
        };
        CAPACITY - self.allocations.values().filter(owned).map(|found| found.size).sum::<usize>()
    }

    fn is_scratch(&self, address: u64) -> bool {
        self.scratch.iter().any(|range| range.contains(&address))
    }

    /// Finds what a call names by its first byte: a locked range by its host address, or an allocation.
    fn named(&mut self, address: u64, size: Option<usize>) -> Result<&mut Allocation> {
        let mut locks =
            self.locked.range((address, size.unwrap_or(0))..=(address, size.unwrap_or(usize::MAX)));
        let start = locks.next().map_or(address, |(_, &start)| start);
        if locks.next().is_some() {
            let why = format!("{address:#x} was locked with several sizes, so the driver can unlock none");
            return Err(Status::NotRegistered.because(&why));
        }
        let unknown = || {
            Status::NotRegistered.because(&format!("{address:#x} begins no allocation and no locked range"))
        };
        self.allocations.get_mut(&start).ok_or_else(unknown)
    }
}

/// Faults the pages in for writing, as the kernel's driver does. False if some are absent or read-only.
fn pin(address: u64, size: usize) -> bool {
    let populate = |address: u64, size: usize| {
        let ragged = address as usize % PAGE;
        // SAFETY: this advice changes no contents.
        unsafe {
            libc::madvise(
                (address as usize - ragged) as *mut _,
                size.saturating_add(ragged),
                libc::MADV_POPULATE_WRITE,
            ) == 0
        }
    };
    // Linux before 5.14 refuses the advice even for the stack.
    populate(address, size) || (!populate(&raw const size as u64, 1) && Pages::are_mapped(address, size))
}

impl Driver {
    fn allocate(&mut self, node: u32, size: usize, flags: u32) -> Result<u64> {
        let memory = &mut self.memory;
        if flags & VIRTUAL_MEMORY_API != 0 {
            return Err(Status::NotSupported);
        }
        if size == 0 || !size.is_multiple_of(PAGE) || node as usize > self.config.gpus {
            return Err(
                Status::InvalidParameter.because(&format!("{size} bytes on node {node} cannot be allocated"))
            );
        }
        if flags & SCRATCH != 0 {
            let start = memory.space.reserve(size, 1 << 16);
            memory.scratch.push(start..start + size as u64);
            return Ok(start);
        }
        if size > memory.available(node) {
            return Err(Status::NoMemory);
        }
        let (kind, start, store) = if node == 0 {
            let pages = Pages::new(size, false).ok_or(Status::NoMemory)?;
            (
                if flags & UNCACHED == 0 { Kind::Host } else { Kind::Kernarg },
                pages.host_address(),
                Store::Host(pages),
            )
        } else {
            (Kind::Device, memory.space.reserve(size, PAGE as u64), Store::Device(Poisoned::new(size)))
        };
        let backing = memory.back(store);
        memory.insert(Allocation { kind, node, flags, start, size, backing, offset: 0, gpus: 0 });
        Ok(start)
    }

    fn goes_through_svm(&self, address: u64) -> bool {
        self.config.svm && self.memory.at(address).is_none()
    }

    fn lock(&mut self, host: u64, size: usize, flags: u32) -> Result {
        let memory = &mut self.memory;
        if memory.allocations.contains_key(&host) {
            // The driver takes this for the allocation itself, which unlocking then unmaps.
            return Ok(());
        }
        if memory.locked.contains_key(&(host, size)) {
            if let Kind::Locked { locks, .. } = &mut memory.named(host, Some(size))?.kind {
                *locks += 1;
            }
            return Ok(());
        }
        // SVM asks only for the rights that the process has.
        if self.config.svm && Pages::are_mapped(host, size) {
            memory.register_pages(host, size, flags);
            return Ok(());
        }
        if !pin(host, size) {
            return Err(Status::Error);
        }
        let ragged = host % PAGE as u64;
        let start = memory.space.reserve(size + PAGE, PAGE as u64) + ragged;
        let shared = memory.locked.values().next().map(|other| memory.allocations[other].backing);
        let backing = shared.unwrap_or_else(|| memory.back(Store::Process));
        let kind = Kind::Locked { locks: 1, maps: 0 };
        memory.insert(Allocation {
            kind,
            node: node_of(0),
            flags,
            start,
            size,
            backing,
            offset: host as usize,
            gpus: 0,
        });
        memory.locked.insert((host, size), start);
        Ok(())
    }

    /// Maps memory for these nodes, and for no others unless it is locked. Returns its GPU address.
    fn map(&mut self, address: u64, size: usize, nodes: &[u32]) -> Result<u64> {
        let gpus = nodes.iter().try_fold(0, |gpus, &node| self.gpu(node).map(|gpu| gpus | 1 << gpu))?;
        if self.memory.is_scratch(address) {
            return Ok(address);
        }
        if self.goes_through_svm(address) {
            self.memory.svm.grant(address, size, gpus);
            return Ok(address);
        }
        let found = self.memory.named(address, Some(size))?;
        match &mut found.kind {
            Kind::Locked { maps, .. } => {
                *maps += 1;
                found.gpus |= gpus;
            }
            Kind::Device | Kind::Imported if !self.config.peer && nodes != [found.node] => {
                return Err(Status::Error);
            }
            _ => found.gpus = gpus,
        }
        Ok(found.start)
    }

    fn unmap(&mut self, address: u64) -> Result {
        if self.memory.is_scratch(address) || self.goes_through_svm(address) {
            return Ok(());
        }
        let found = self.memory.named(address, None)?;
        if let Kind::Locked { maps, .. } = &mut found.kind {
            *maps = maps.saturating_sub(1);
            if *maps > 0 {
                return Ok(());
            }
        }
        found.gpus = 0;
        self.caches.evict(found.backing, &mut self.memory);
        Ok(())
    }

    fn deregister(&mut self, address: u64) -> Result {
        if self.goes_through_svm(address) {
            return Ok(());
        }
        // ROCr has just tried to unmap it, and a bad address was reported then.
        let known = self.memory.allocations.contains_key(&address)
            || self.memory.locked.range((address, 0)..=(address, usize::MAX)).count() == 1;
        let found =
            if known { self.memory.named(address, None)? } else { return Err(Status::NotRegistered) };
        let Allocation { start, size, offset, .. } = *found;
        match &mut found.kind {
            Kind::Locked { locks: locks @ 2.., .. } => {
                *locks -= 1;
                return Ok(());
            }
            Kind::Locked { .. } => _ = self.memory.locked.remove(&(offset as u64, size)),
            Kind::Imported => {}
            _ => return Err(Status::NotRegistered),
        }
        self.memory.remove(start);
        Ok(())
    }
}

export! {
    fn hsaKmtAllocMemory(node: u32, size: usize, flags: u32, out: Out<u64>) {
        put(out, DRIVER.lock().allocate(node, size, flags)?)
    }

    fn hsaKmtFreeMemory(address: u64, _size: usize) {
        let memory = &mut DRIVER.lock().memory;
        if memory.is_scratch(address) {
            memory.scratch.retain(|range| range.start != address);
            return Ok(());
        }
        let start = memory.named(address, None)?.start;
        memory.remove(start);
        Ok(())
    }

    fn hsaKmtAvailableMemory(node: u32, out: Out<usize>) {
        put(out, DRIVER.lock().memory.available(node))
    }

    fn hsaKmtRegisterMemoryWithFlags(address: u64, size: usize, flags: u32) {
        DRIVER.lock().lock(address, size, flags)
    }

    fn hsaKmtDeregisterMemory(address: u64) {
        DRIVER.lock().deregister(address)
    }

    fn hsaKmtMapMemoryToGPU(address: u64, size: usize, out: Out<u64>) {
        let mut driver = DRIVER.lock();
        let all = &NODE_SETS[(1 << driver.config.gpus) - 1];
        put(out, driver.map(address, size, all)?)
    }

    fn hsaKmtMapMemoryToGPUNodes(address: u64, size: usize, out: Out<u64>, _flags: u32, count: usize, nodes: *const u32) {
        // SAFETY: ROCr passes an array and its length.
        put(out, DRIVER.lock().map(address, size, unsafe { std::slice::from_raw_parts(nodes, count) })?)
    }

    fn hsaKmtUnmapMemoryToGPU(address: u64) {
        DRIVER.lock().unmap(address)
    }

    fn hsaKmtQueryPointerInfo(address: u64, out: Out<PointerInfo>) {
        // ROCr 5 reads the answer even when the call fails.
        // SAFETY: all fields are integers or pointers.
        let info = out.write(unsafe { std::mem::zeroed() });
        let memory = &DRIVER.lock().memory;
        let found = memory.at(address).or_else(|| memory.locked_at(address)).ok_or(Status::Error)?;
        let (kind, host) = match found.kind {
            Kind::Locked { .. } => (2, found.offset as u64),
            Kind::Imported => (3, 0),
            _ => (1, found.start),
        };
        let mapped = &NODE_SETS[usize::from(found.gpus)];
        *info = PointerInfo {
            kind,
            node: found.node,
            flags: found.flags,
            host,
            gpu: found.start,
            size: found.size,
            registered_count: 0,
            mapped_count: mapped.len() as u32,
            registered: null(),
            mapped: mapped.as_ptr(),
            user_data: 0,
        };
        Ok(())
    }
}
