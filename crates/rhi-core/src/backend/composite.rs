//! Operations of many steps that take one place in the order and have one fence.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::reach::view_on;
use super::{Program, Region, StagingKind};
use crate::list::Use;
use crate::memory::{Lease, Resource};
use crate::order::{self, Claim};
use crate::{BufferSlice, Device, Fence, Result, Schedule, ensure};

/// An operation that claims its bytes at the call, and runs its steps on a worker thread when earlier
/// work on them has ended. Since it takes staging memory only then, its steps never park.
#[derive(Debug)]
pub struct Composite {
    effects: Program,
    devices: [Device; 2],
}

/// Bytes that an operation has claimed or leased, as one device sees them.
#[derive(Clone)]
pub struct Window {
    resource: Arc<Resource>,
    range: Range<u64>,
    device: Device,
}

/// Runs the steps of a [`Composite`]. Nothing orders them but the caller's waits for their fences.
pub struct Steps<'a> {
    claim: &'a mut Claim,
    leases: Vec<Lease>,
}

impl Composite {
    /// An operation between two devices, which may be the same.
    pub fn new(src: &Device, dst: &Device) -> Self {
        Self { effects: Program::default(), devices: [src.clone(), dst.clone()] }
    }

    /// Claims `slice` for reading.
    pub fn read(&mut self, slice: BufferSlice<'_>) -> Result<Window> {
        self.claim(slice, Use::Read)
    }

    /// Claims `slice` for writing. The operation must overwrite all of it, or fail.
    pub fn overwrite(&mut self, slice: BufferSlice<'_>) -> Result<Window> {
        self.claim(slice, Use::Overwrite)
    }

    fn claim(&mut self, slice: BufferSlice<'_>, usage: Use) -> Result<Window> {
        let (buffer, range) = (slice.buffer(), slice.checked("copy with")?);
        buffer.device().check_alive()?;
        let mut same = self
            .effects
            .entries()
            .iter()
            .filter(|entry| entry.resource.storage.id == buffer.resource().storage.id);
        ensure!(
            !same.any(|entry| entry.footprint.conflicts(&range, usage.writes())),
            InvalidUsage,
            "copy with {}: bytes {range:?} overlap another part of the same copy",
            buffer.name()
        );
        self.effects.declare(buffer.resource(), &Region::linear(range.clone()), usage);
        Ok(Window { resource: buffer.resource().clone(), range, device: buffer.device().clone() })
    }

    /// Takes the operation's place in the order. The fence ends when `work` has returned and all of its
    /// steps have ended. `work` may block on those, but on nothing else.
    pub fn run(
        self,
        schedule: &Schedule,
        work: impl FnOnce(&mut Steps<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Fence> {
        let ([src, dst], effects) = (self.devices, Arc::new(self.effects));
        dst.check_alive()?;
        let (mut claim, ()) =
            order::claim(src.scheduler(), effects, schedule.stream.as_ref(), &schedule.fences, |_| Ok(()))?;
        claim.involve(dst.scheduler());
        let (fence, owner) = (claim.fence().clone(), src.clone());
        src.0.workers.run(dst.0.id, claim, move |claim| {
            let _keeps_the_workers = owner;
            work(&mut Steps { claim, leases: Vec::new() })
        });
        Ok(fence)
    }
}

impl Window {
    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The `len` bytes from `offset` on, or as many of them as the window has.
    #[must_use]
    pub fn part(&self, offset: u64, len: u64) -> Self {
        let start = self.range.start + offset.min(self.size());
        Self { range: start..start + len.min(self.range.end - start), ..self.clone() }
    }

    /// The device that sees the bytes.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The same bytes as `device` sees them, or `Unsupported` if it cannot import them.
    pub fn on(&self, device: &Device) -> Result<Self> {
        Ok(Self {
            resource: view_on(device, &self.resource)?,
            range: self.range.clone(),
            device: device.clone(),
        })
    }
}

impl Steps<'_> {
    /// Leases staging memory from each of `wanted`, for `bytes` to go through, until the operation ends
    /// or this is called again. Each window's size is a power of two, from 64 KiB to 8 MiB.
    pub fn lease<const N: usize>(
        &mut self,
        wanted: [(&Device, StagingKind); N],
        bytes: u64,
    ) -> Result<[Window; N]> {
        // Waiting while holding a lease, or for devices in any other order, could deadlock.
        self.leases.clear();
        let mut order: [usize; N] = std::array::from_fn(|index| index);
        order.sort_by_key(|&index| wanted[index].0.0.id);
        for (device, kind) in order.map(|index| wanted[index]) {
            self.leases.push(device.0.staging.lease(device, kind, bytes)?);
            device.scheduler().staged_bytes.fetch_add(bytes, Ordering::Relaxed);
        }
        Ok(std::array::from_fn(|index| {
            let lease = &self.leases[order.iter().take_while(|&&other| other != index).count()];
            Window {
                resource: lease.resource().clone(),
                range: 0..lease.size(),
                device: wanted[index].0.clone(),
            }
        }))
    }

    /// Has the device that sees both windows copy one to the other, after its earlier steps.
    ///
    /// # Safety
    /// The windows are this operation's, `dst` is writable, and no unfinished step on another device
    /// writes `src` or uses `dst`.
    pub unsafe fn copy(&mut self, src: &Window, dst: &Window) -> Result<Fence> {
        check_sizes(src, dst)?;
        src.device.check_owns(&dst.device)?;
        let mut program = Program::default();
        let (from, to) =
            (program.span(&src.resource, src.range.clone()), program.span(&dst.resource, dst.range.clone()));
        program.copy(from, to);
        let operation = self.claim.fence();
        self.leases.iter_mut().for_each(|lease| lease.used_until(operation));
        self.claim.step(src.device.scheduler(), program)
    }

    /// Has the host copy one window to the other, now. `alone` says that no device is at work
    /// meanwhile, so that every core may help.
    ///
    /// # Safety
    /// The windows are this operation's, `dst` is writable, and no unfinished step writes `src` or uses `dst`.
    pub unsafe fn host_copy(&mut self, src: &Window, dst: &Window, alone: bool) -> Result<()> {
        check_sizes(src, dst)?;
        let from = src.resource.begin_host_access(src.range.clone())?;
        let to = dst.resource.begin_host_access(dst.range.clone())?;
        let copier = if alone { &src.device.0.copier } else { &src.device.0.staging_copier };
        // SAFETY: each range lies in its memory, and the caller vouches that nothing conflicts.
        unsafe {
            copier.copy(from.add(src.range.start as usize), to.add(dst.range.start as usize), src.size())
        };
        dst.resource.end_host_write(dst.range.clone())
    }
}

fn check_sizes(src: &Window, dst: &Window) -> Result<()> {
    ensure!(src.size() == dst.size(), InvalidUsage, "a step from {} bytes into {}", src.size(), dst.size());
    Ok(())
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bytes {:?} of {} on {}", self.range, self.resource.name, self.device.selector())
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steps").field("fence", self.claim.fence()).finish_non_exhaustive()
    }
}
