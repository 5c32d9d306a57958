//! Operations of many steps that take one place in the order and have one fence.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering;

use rustc_hash::FxBuildHasher;

use super::{Region, StagingKind, Window};
use crate::list::{Draft, Use};
use crate::memory::Lease;
use crate::order::{self, Claim};
use crate::{BufferSlice, CopyLayout, Device, Fence, Result, Schedule, ensure};

/// An operation that claims its bytes at the call, and runs its steps on a worker thread when earlier
/// work on them has ended. Since it takes staging memory only then, its steps never park.
#[derive(Debug, Default)]
pub struct Composite {
    effects: Draft,
    devices: Vec<Device>,
}

/// Where in a slice a box lies, and its extent.
pub type Strided = (CopyLayout, [u64; 3]);

/// Runs the steps of a [`Composite`]. Nothing orders them but the caller's waits for their fences.
pub struct Steps<'a> {
    claim: &'a mut Claim,
    leases: Vec<Lease>,
}

impl Composite {
    /// Claims `slice`, or a box in it, for reading.
    pub fn read(&mut self, slice: BufferSlice<'_>, strided: Option<Strided>) -> Result<Window> {
        self.claim("copy from", slice, strided, Use::Read)
    }

    /// Claims `slice`, or a box in it, for writing. The operation must overwrite all of that, or fail.
    pub fn overwrite(&mut self, slice: BufferSlice<'_>, strided: Option<Strided>) -> Result<Window> {
        self.claim("copy into", slice, strided, Use::Overwrite)
    }

    fn claim(
        &mut self,
        doing: &str,
        slice: BufferSlice<'_>,
        strided: Option<Strided>,
        usage: Use,
    ) -> Result<Window> {
        let (buffer, device) = (slice.buffer(), slice.buffer().device());
        let region = match strided {
            Some((layout, extent)) => slice.region(doing, layout, extent)?,
            None => Region::linear(slice.checked(doing)?),
        };
        device.check_alive()?;
        ensure!(
            !self.effects.conflicts(buffer.resource(), &region, usage),
            InvalidUsage,
            "{doing} {}: bytes {:?} overlap another part of the same copy",
            buffer.name(),
            region.span()
        );
        self.effects.declare(buffer.resource(), &region, usage);
        if !self.devices.contains(device) {
            self.devices.push(device.clone());
        }
        Ok(Window::new(device, buffer.resource(), region))
    }

    /// Has `device` make all of `copies` in one submission, in place of [`run`](Self::run). If it cannot
    /// import one of the windows, that is `Unsupported` and nothing has changed.
    ///
    /// # Safety
    /// The windows are this operation's, and the second of each pair is writable and in no other pair.
    pub unsafe fn submit_on<'a>(
        &self,
        device: &Device,
        copies: impl IntoIterator<Item = (&'a Window, &'a Window)>,
        schedule: &Schedule,
    ) -> Result<Fence> {
        let mut program = Draft::default();
        for (src, dst) in copies {
            src.on(device)?.record_copy(&dst.on(device)?, &mut program)?;
        }
        let all: Vec<_> = self.devices.iter().map(Device::scheduler).collect();
        order::submit(device.scheduler(), program.finish(), schedule.stream.as_ref(), &schedule.fences, &all)
    }

    /// Takes the operation's place in the order. The fence ends when `work` has returned and all of its
    /// steps have ended. `work` may block on those, but on nothing else. It is not called if nothing was
    /// claimed and there is no stream.
    pub fn run(
        self,
        schedule: &Schedule,
        work: impl FnOnce(&mut Steps<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Fence> {
        let (stream, effects) = (schedule.stream.as_ref(), self.effects.finish());
        let Some(home) = self.devices.first().or(stream.map(|stream| stream.device())).cloned() else {
            return Ok(Fence::after_all(&schedule.fences));
        };
        if stream.is_none() {
            home.scheduler().make_room(&effects, &schedule.fences)?;
        }
        let (mut claim, ()) = order::claim(home.scheduler(), effects, stream, &schedule.fences, |_| Ok(()))?;
        for device in &self.devices {
            claim.involve(device.scheduler());
        }
        let crew = FxBuildHasher
            .hash_one(self.devices.iter().map(|device| device.scheduler().id).collect::<Vec<_>>());
        let (fence, owner) = (claim.fence().clone(), home.clone());
        home.0.workers.run(crew, claim, move |claim| {
            // The handle also keeps the workers.
            let _traced = owner.tracer().transfer("copy", || claim.bytes_written());
            work(&mut Steps { claim, leases: Vec::new() })
        });
        Ok(fence)
    }
}

impl Steps<'_> {
    /// Leases staging memory from each of `wanted`, for `bytes` to go through, until the operation ends
    /// or this is called again, which waits for the steps so far. A device is named at most four times.
    /// Each window's size is a power of two, from 64 KiB to 8 MiB.
    pub fn lease(&mut self, wanted: &[(&Device, StagingKind)], bytes: u64) -> Result<Vec<Window>> {
        // Waiting while holding a lease, or for devices in any other order, could deadlock.
        if !self.leases.is_empty() {
            self.claim.wait_for_steps()?;
            self.leases.drain(..).for_each(|mut lease| lease.set_idle());
        }
        let mut order: Vec<_> = wanted.iter().copied().enumerate().collect();
        order.sort_by_key(|(_, (device, _))| device.scheduler().id);
        let mut windows = Vec::with_capacity(wanted.len());
        for group in order.chunk_by(|(_, a), (_, b)| a.0 == b.0) {
            let _turn = (group.len() > 1).then(|| group[0].1.0.0.staging.several.lock());
            for &(index, (device, kind)) in group {
                let lease = self.leases.push_mut(device.0.staging.lease(device, kind, bytes)?);
                device.scheduler().staged_bytes.fetch_add(bytes, Ordering::Relaxed);
                windows.push((index, Window::new(device, lease.resource(), Region::linear(0..lease.size()))));
            }
        }
        windows.sort_by_key(|(index, _)| *index);
        Ok(windows.into_iter().map(|(_, window)| window).collect())
    }

    /// Has the device that sees both windows copy one to the other, after its earlier steps.
    ///
    /// # Safety
    /// The windows are this operation's, `dst` is writable, and no unfinished step on another device
    /// writes `src` or uses `dst`.
    pub unsafe fn copy(&mut self, src: &Window, dst: &Window) -> Result<Fence> {
        let mut program = Draft::default();
        src.record_copy(dst, &mut program)?;
        let operation = self.claim.fence();
        self.leases.iter_mut().for_each(|lease| lease.used_until(operation));
        self.claim.step(src.device().scheduler(), program)
    }

    /// Has the host copy one window to the other, now. `alone` says that no device is at work
    /// meanwhile, so that every core may help.
    ///
    /// # Safety
    /// The windows are this operation's, `dst` is writable, and no unfinished step writes `src` or uses `dst`.
    pub unsafe fn host_copy(&mut self, src: &Window, dst: &Window, alone: bool) -> Result<()> {
        let parts = &src.device().0;
        let copier = if alone { &parts.copier } else { &parts.staging_copier };
        src.pair_with(dst, |(source, from), (destination, to)| {
            let mut written = Ok(());
            source.with_host_region(&from, false, |src| {
                // SAFETY: each box lies in its memory, and the caller vouches that nothing conflicts.
                written = destination
                    .with_host_region(&to, true, |dst| unsafe { copier.copy_region(src, &from, dst, &to) });
            })?;
            written
        })
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steps").field("fence", self.claim.fence()).finish_non_exhaustive()
    }
}
