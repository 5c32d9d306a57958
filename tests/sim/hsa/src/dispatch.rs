//! Kernel dispatches: their packets, and the interpreter's view of memory.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use sim_gcn::{Atomic, Dispatch, FaultKind};
use sim_model::race::{Runs, Touch};

use crate::allocate::{COARSE_GRAINED, EXECUTABLE};
use crate::aql::Words;
use crate::cache::{Actor, Unit};
use crate::driver::Driver;
use crate::job::{Exception, Running, Stop};
use crate::ledger::Misuse;
use crate::memory::{Allocation, Kind, Memory, Store};
use crate::queue::Role;
use crate::topology::GROUP_MEMORY;

const MAX_WORKGROUP: u64 = 1024;
/// Where a kernel's descriptor has the size of its arguments.
const KERNARG_SIZE: u64 = 8;

/// A dispatch packet that keeps to the rules of `hsa.h`.
pub(crate) struct Launch {
    dispatch: Dispatch,
    /// The arguments as they were at the doorbell, if they are in the kernarg pool.
    arguments: Vec<u8>,
}

impl Launch {
    pub(crate) fn decode(words: &Words, gpu: usize, memory: &mut Memory) -> Result<Self, Stop> {
        let [setup, xy, z, grid @ .., private_segment_size, group_segment_size] =
            *words.0.first_chunk::<8>().expect("it has 16");
        let (dimensions, workgroup) = (setup as usize >> 16 & 3, [xy as u16, (xy >> 16) as u16, z as u16]);
        let (descriptor, kernarg) = (words.wide(8), words.wide(10));
        words.require_zero(&[(0, 0xfffc_0000), (2, 0xffff_0000), (12, !0), (13, !0)])?;

        let require = |holds: bool, code: Exception, why: std::fmt::Arguments| {
            if holds { Ok(()) } else { Err(code.because(why.to_string())) }
        };
        let flat = (dimensions..3).all(|axis| grid[axis] == 1 && workgroup[axis] == 1);
        let covered = (0..3).all(|axis| grid[axis] >= workgroup[axis].into());
        let items: u64 = workgroup.iter().map(|&size| u64::from(size)).product();
        require(
            (1..=MAX_WORKGROUP).contains(&items),
            Exception::Workgroup,
            format_args!("a workgroup of {workgroup:?} has not 1 to {MAX_WORKGROUP} work-items"),
        )?;
        require(
            dimensions > 0 && flat,
            Exception::Dimensions,
            format_args!(
                "it has {dimensions} dimensions, a grid of {grid:?} and workgroups of {workgroup:?}"
            ),
        )?;
        require(
            covered,
            Exception::Dimensions,
            format_args!("its grid, {grid:?}, is smaller than a workgroup, {workgroup:?}"),
        )?;
        require(
            group_segment_size <= GROUP_MEMORY,
            Exception::GroupSegment,
            format_args!("it asks for {group_segment_size} bytes of group memory, of {GROUP_MEMORY}"),
        )?;
        require(
            descriptor != 0 && descriptor.is_multiple_of(64),
            Exception::Code,
            format_args!("{descriptor:#x} is no kernel object"),
        )?;
        require(
            kernarg.is_multiple_of(16),
            Exception::Format,
            format_args!("its arguments, at {kernarg:#x}, are not aligned to 16 bytes"),
        )?;

        // Bad addresses fault only when the kernel runs.
        let size =
            memory.shared::<AtomicU32>(gpu, descriptor + KERNARG_SIZE).map_or(0, |size| size.load(SeqCst));
        let sealed = memory.at(kernarg).is_some_and(|found| found.kind == Kind::Kernarg);
        let arguments =
            if sealed { memory.read(gpu, kernarg, size as usize).unwrap_or_default() } else { Vec::new() };
        let dispatch = Dispatch {
            descriptor,
            kernarg,
            grid,
            workgroup,
            group_segment_size,
            private_segment_size,
            ..Dispatch::default()
        };
        Ok(Self { dispatch, arguments })
    }

    pub(crate) fn private_bytes(&self) -> u32 {
        self.dispatch.private_segment_size
    }
}

impl Driver {
    pub(crate) fn dispatch(&mut self, index: usize, job: &Running, launch: &Launch) -> Result<(), Stop> {
        let queue = &self.queues[index];
        let (gpu, kernarg, arguments) = (queue.gpu, launch.dispatch.kernarg, &launch.arguments);
        self.caches.reveal(&mut self.memory);
        if !arguments.is_empty() && self.memory.read(gpu, kernarg, arguments.len())? != *arguments {
            let what = queue.describe(job.position);
            Misuse::Kernarg
                .report(&format!("the arguments of {what}, at {kernarg:#x}, changed before it had run"));
        }
        // The ROCr that comes with such a GPU sees to its own kernels.
        if self.config.executable_arguments
            && queue.role == Role::Program
            && let Some(found) = self.memory.at(kernarg).filter(|found| found.flags & EXECUTABLE == 0)
        {
            let why = format!("its arguments lie in {}, which are not executable", found.describe());
            return Err(Stop::Fault { address: kernarg, why });
        }
        let dispatch = Dispatch {
            packet: queue.address(job.position),
            queue: std::ptr::from_ref(queue.descriptor()) as u64,
            id: job.position,
            seed: self.rng.u64(..),
            ..launch.dispatch.clone()
        };
        let pcie_atomics = self.config.pcie_atomics;
        let mut view = View { gpu, pcie_atomics, memory: &mut self.memory, uses: Vec::new(), dropped: None };
        let outcome = dispatch.run(&mut view);

        let View { uses, dropped, .. } = view;
        if let Some(dropped) = dropped {
            Misuse::Atomic.report(&format!("{} {dropped}", queue.describe(job.position)));
        }
        self.account(index, job, uses);
        outcome.map_err(|fault| {
            let why = fault.to_string();
            let (code, misuse) = match fault.kind {
                FaultKind::Memory { address, .. } => return Stop::Fault { address, why },
                FaultKind::Dispatch => (Exception::Code, Some(Misuse::Packet)),
                FaultKind::Instruction => (Exception::IllegalInstruction, Some(Misuse::Kernel)),
                FaultKind::Bounds => (Exception::Aperture, Some(Misuse::Kernel)),
                FaultKind::Runaway => (Exception::Abort, Some(Misuse::Kernel)),
                FaultKind::Trap => (Exception::Trap, None),
            };
            Stop::Exception { code, misuse, why }
        })
    }

    /// Enters a kernel's accesses into the histories and the caches.
    fn account(&mut self, index: usize, job: &Running, uses: Vec<Use>) {
        let (unit, mut touches, mut shared) = (Unit::of(&self.queues[index]), Vec::new(), Vec::new());
        for Use { allocation, reads, writes, atomic } in uses {
            let (first, backing) = (touches.len(), allocation.backing);
            for (runs, write) in [(reads, false), (writes, true)] {
                touches.extend(runs.finish().into_iter().map(|range| Touch {
                    allocation: backing,
                    range,
                    write,
                }));
            }
            // Kernarg memory is not cached, and a kernel with atomics on fine-grained memory may have fences of its own.
            let private = matches!(self.memory.backing(backing).store, Store::Device(_));
            let fenced = atomic && allocation.flags & COARSE_GRAINED == 0;
            if !private && !fenced && allocation.kind != Kind::Kernarg {
                shared.extend_from_slice(&touches[first..]);
            }
        }
        self.record(index, job, Actor::Kernel { unit }, &touches);
        let mut stale = None;
        for touch in shared {
            match touch.write {
                true => self.caches.soil(unit, touch),
                false => stale = self.caches.load(unit, &touch, &mut self.memory).or(stale),
            }
        }
        if let Some(lack) = stale {
            Misuse::Fence.report(&format!("{} {lack}", self.queues[index].describe(job.position)));
        }
    }
}

/// What a kernel has done with one allocation.
struct Use {
    allocation: Allocation,
    reads: Runs,
    writes: Runs,
    atomic: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Fetch,
    Read,
    Write,
    Atomic,
}

/// Memory as one kernel sees it.
struct View<'a> {
    gpu: usize,
    pcie_atomics: bool,
    memory: &'a mut Memory,
    uses: Vec<Use>,
    /// What is to be said of the first atomic that did nothing.
    dropped: Option<String>,
}

impl View<'_> {
    /// Notes an access, and returns where its bytes really are.
    fn open(&mut self, address: u64, size: usize, access: Access) -> Result<*mut u8, String> {
        let Some((found, range)) = self
            .uses
            .iter_mut()
            .find_map(|found| found.allocation.range(address, size).map(|range| (found, range)))
        else {
            let allocation = self
                .memory
                .reach(self.gpu, address, size)
                .map_err(|(Stop::Fault { why, .. } | Stop::Exception { why, .. })| why)?;
            self.uses.push(Use {
                allocation,
                reads: Runs::default(),
                writes: Runs::default(),
                atomic: false,
            });
            return self.open(address, size, access);
        };
        found.atomic |= access == Access::Atomic;
        match access {
            Access::Fetch => {}
            Access::Read => found.reads.add(range.clone()),
            Access::Write | Access::Atomic => found.writes.add(range.clone()),
        }
        Ok(self.memory.backing(found.allocation.backing).open(range, false))
    }

    /// What an atomic has to pass and cannot, if anything. The cache takes those on coarse-grained memory.
    /// The rest go out to the fabric, which joins the GPUs, and from there over PCIe to the host.
    fn obstacle(&self, target: &Allocation, kind: Atomic) -> Option<&'static str> {
        let on_host = !matches!(target.kind, Kind::Device | Kind::Imported);
        match kind {
            _ if target.flags & COARSE_GRAINED != 0 => None,
            Atomic::Float => Some("the fabric has no atomics on floats"),
            _ if on_host && !self.pcie_atomics => Some("this host has no PCIe atomics"),
            Atomic::Integer if on_host => Some("PCIe has only add, swap and compare-and-swap"),
            Atomic::AddOrSwap | Atomic::Integer => None,
        }
    }

    fn load(&mut self, address: u64, into: &mut [u8], access: Access) -> Result<(), String> {
        let source = self.open(address, into.len(), access)?;
        // SAFETY: `open` has found that many bytes, and none of them is the interpreter's.
        unsafe { source.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
        Ok(())
    }
}

impl sim_gcn::Memory for View<'_> {
    fn fetch(&mut self, address: u64, into: &mut [u8]) -> Result<(), String> {
        self.load(address, into, Access::Fetch)
    }

    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), String> {
        self.load(address, into, Access::Read)
    }

    fn write(&mut self, address: u64, from: &[u8]) -> Result<(), String> {
        let target = self.open(address, from.len(), Access::Write)?;
        // SAFETY: `open` has found that many bytes, and none of them is the interpreter's.
        unsafe { target.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        Ok(())
    }

    fn atomic(
        &mut self,
        address: u64,
        bytes: usize,
        kind: Atomic,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, String> {
        let target = self.open(address, bytes, Access::Atomic)?;
        let mut used = self.uses.iter().map(|used| &used.allocation);
        if let Some(found) = used.find(|found| found.range(address, bytes).is_some())
            && let Some(why) = self.obstacle(found, kind)
        {
            self.dropped.get_or_insert_with(|| {
                format!("loses an atomic on {}, which are fine-grained: {why}", found.describe())
            });
            return Ok(0);
        }
        // SAFETY: `open` has found the bytes. The address is aligned, and translation keeps that.
        Ok(unsafe {
            match bytes {
                4 => AtomicU32::from_ptr(target.cast())
                    .update(SeqCst, SeqCst, |old| update(old.into()) as u32)
                    .into(),
                _ => AtomicU64::from_ptr(target.cast()).update(SeqCst, SeqCst, update),
            }
        })
    }
}
