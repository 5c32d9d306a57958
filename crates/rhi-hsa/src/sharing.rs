//! Reaching memory that the device did not allocate: the host's, and other GPUs'.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use rhi_core::backend::{HostView, PinRegistry};
use rhi_core::{Access, Result, ensure};

use crate::agent::Gpu;
use crate::memory::{Backing, HsaAllocation, Place};
use crate::pointer::PointerInfo;
use crate::runtime::{Runtime, address, call, fetch, pointer};

/// ROCr unlocks by the host's address alone, so each address is locked once, for all GPUs.
static LOCKED: PinRegistry<Runtime> = PinRegistry::new(true, |runtime, _, start| {
    // SAFETY: this address is locked, and no work uses the memory any more.
    unsafe { call!(runtime, hsa_amd_memory_unlock(pointer(start as u64))) }
});

/// # Safety
/// The memory is whole pages, and outlives the allocation.
pub(crate) unsafe fn lock(gpu: &Arc<Gpu>, start: NonNull<u8>, size: u64) -> Result<HsaAllocation> {
    let (host, len) = (start.as_ptr().cast(), size as usize);
    let first = address(host) as usize;
    let pinned = LOCKED.pin(&gpu.runtime, first..first + len, Access::ReadWrite, || {
        let (all_gpus, pool) = (ptr::null_mut(), gpu.host.raw);
        // SAFETY: the caller vouches for the pages, and the answer is a pointer.
        let seen_at =
            unsafe { fetch!(gpu.runtime, hsa_amd_memory_lock_to_pool(host, len, all_gpus, 0, pool, 0))? };
        Ok((address(seen_at), Access::ReadWrite))
    })?;
    Ok(HsaAllocation {
        address: pinned.address,
        // If the application had these pages locked, we share its lock. With no record, ours has set their grain.
        is_fine_grained: PointerInfo::find(gpu, pinned.address)?
            .is_some_and(|record| record.is_fine_grained()),
        view: Some(HostView::ordinary(start, size)),
        place: Place::Host,
        backing: Backing::Locked { _pages: Arc::new(pinned) },
        gpu: gpu.clone(),
    })
}

pub(crate) fn check_peer(gpu: &Gpu, peer: &HsaAllocation) -> Result<()> {
    if gpu.is(peer.gpu.raw) {
        return Ok(());
    }
    ensure!(
        !matches!(peer.backing, Backing::Foreign { .. }),
        Unsupported,
        "another GPU can be granted only memory that CrossRHI has allocated"
    );
    let linked = matches!(peer.place, Place::Host) || gpu.link_to(&peer.gpu).is_some();
    ensure!(linked, Unsupported, "the two GPUs have no link that gives peer access");
    Ok(())
}

/// `gpu`'s view of an allocation that [`check_peer`] has accepted.
pub(crate) fn import_peer(gpu: &Gpu, peer: &HsaAllocation) -> Result<HsaAllocation> {
    match &peer.backing {
        Backing::Piece(piece) => piece.block().grant(gpu)?,
        Backing::Exportable(block) => block.grant(gpu)?,
        Backing::Locked { .. } | Backing::Foreign { .. } => {}
    }
    Ok(peer.clone())
}
