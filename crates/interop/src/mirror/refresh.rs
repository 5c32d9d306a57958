//! Bringing a side up to date from the cheapest valid one.

use bytemuck::Pod;
use parking_lot::{MutexGuard, RwLockUpgradableReadGuard, RwLockWriteGuard};
use rhi_core::backend::{ensure_may_block, observe};
use rhi_core::interop::check_process;
use rhi_core::{Buffer, BufferDesc, Device, Error, Fence, Result, Schedule, UploadBatch, error};

use super::versions::{DeviceSide, Health, Versions};
use super::{HostRef, Mirror};
use crate::{copy, cost, plan};

impl<T: Pod> Mirror<T> {
    /// The side on `device`, allocated if this is its first use.
    pub(super) fn allocated(
        &self,
        versions: &mut MutexGuard<'_, Versions>,
        device: &Device,
    ) -> Result<Buffer> {
        observe(device, Ok(()))?;
        if let Some(side) = versions.side(device) {
            return Ok(side.buffer.clone());
        }
        let desc = BufferDesc::new(self.size(), self.memory);
        let desc = self.label().into_iter().fold(desc, BufferDesc::label);
        let desc = if self.exportable { desc.exportable() } else { desc };
        let buffer = MutexGuard::unlocked(versions, || device.allocate_with(&desc))?;
        versions.attach(buffer.clone(), false);
        Ok(buffer)
    }

    /// The side on `device`, with any transfer that it needs under way.
    pub(super) fn refreshed(
        &self,
        versions: &mut MutexGuard<'_, Versions>,
        device: &Device,
    ) -> Result<Buffer> {
        if versions.is_valid(&device.into()) {
            return self.allocated(versions, device);
        }
        observe(device, Ok(()))?;
        if !versions.host_is_valid() && versions.current().all(|side| side.buffer.device() == device) {
            return Err(versions.why_invalid());
        }
        let dst = self.allocated(versions, device)?;

        // `None` is the host.
        let others = versions.current().filter(|side| side.buffer.device() != device).map(|side| {
            let seconds =
                plan(&side.buffer, &dst).map_or(f64::INFINITY, |plan| plan.estimate().as_secs_f64());
            ((side.health(), seconds), Some(side.buffer.clone()))
        });
        let host = versions.host_is_valid().then(|| ((Health::Sound, cost::transfer(&dst, false)), None));
        let version = versions.version();
        first_that_works(host.into_iter().chain(others).collect(), |src| {
            Versions::receive(versions, device, version, || {
                src.map_or_else(|| self.upload(&dst), |src| copy(&src, &dst))
            })
        })?;
        Ok(dst)
    }

    fn upload(&self, dst: &Buffer) -> Result<Fence> {
        ensure_may_block("an upload")?;
        let host = self.host.read();
        dst.device().upload_with(UploadBatch::new().write(host.elements(), dst), &Schedule::new())
    }

    /// The host's side, up to date. The versions are not locked during the wait, so other threads can
    /// still submit the work that it waits for.
    pub(super) fn refreshed_host(&self) -> Result<HostRef<'_, T>> {
        check_process()?;
        let versions = self.versions();
        if let Some(host) = versions.host_is_valid().then(|| self.host.try_read()).flatten() {
            return Ok(HostRef(host));
        }
        drop(versions);
        ensure_may_block("a readback")?;
        // One thread at a time holds this, beside any number of readers.
        let host = self.host.upgradable_read();
        let versions = self.versions();
        if versions.host_is_valid() {
            return Ok(HostRef(RwLockUpgradableReadGuard::downgrade(host)));
        }
        let rank = |side: &DeviceSide| (side.health(), cost::transfer(&side.buffer, true));
        let sources: Vec<_> = versions.current().map(|side| (rank(side), side.buffer.clone())).collect();
        if sources.is_empty() {
            return Err(versions.why_invalid());
        }
        let version = versions.version();
        drop(versions);

        let upgraded = RwLockUpgradableReadGuard::try_upgrade(host).or_else(|host| {
            // The reader may be another thread's upload, which ends by itself.
            let _refreshing = self.refreshing.lock();
            RwLockUpgradableReadGuard::try_upgrade(host)
        });
        let mut host = upgraded.map_err(|_| {
            error!(InvalidUsage, "the host's side is stale, and is still being read; drop that guard first")
        })?;
        host.allocate(self.len)?;
        first_that_works(sources, |src| src.readback(0, host.elements_mut()))?;
        self.versions().host_received(version);
        Ok(HostRef(RwLockWriteGuard::downgrade(host)))
    }
}

/// Tries the sources by their health, and then by their seconds. If all fail, the error is that of the best.
fn first_that_works<S>(
    mut sources: Vec<((Health, f64), S)>,
    mut transfer: impl FnMut(S) -> Result<()>,
) -> Result<()> {
    sources.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut first: Option<Error> = None;
    for (_, source) in sources {
        match transfer(source) {
            Ok(()) => return Ok(()),
            Err(error) => first = first.or(Some(error)),
        }
    }
    Err(first.unwrap_or_else(|| error!(InvalidUsage, "no side is valid")))
}
