//! Device memory.

use std::sync::Weak;

use cudarc::driver::sys::{CUdeviceptr, CUresult};
use sim_model::poison::Poisoned;

use crate::device::{MAX_PITCH, MEMORY, PITCH_ALIGNMENT};
use crate::driver::Driver;
use crate::error::{Result, require};
use crate::export::{export, not_null, put};
use crate::memory::{Allocation, Storage};

/// The least that CUDA promises, and so all that is given.
pub(crate) const ALIGNMENT: u64 = 256;

/// What a context takes for itself, so that the whole of a card is never free.
const OVERHEAD: usize = 64 << 20;

/// What the page cache leaves free on an integrated card. The system drops the cache when an allocation needs more.
const BESIDE_PAGE_CACHE: usize = 8 << 20;

impl Driver {
    pub(crate) fn free_bytes(&self, card: usize) -> usize {
        let device = self.contexts[card].device;
        let is_own = |a: &Allocation| matches!(a.storage, Storage::Device(_) | Storage::Managed { .. });
        let allocated = self.memory.bytes(|a| self.contexts[a.card].device == device && is_own(a));
        let created =
            self.shared.iter().filter_map(Weak::upgrade).filter(|shared| shared.creator == Some(device));
        (MEMORY - OVERHEAD)
            .saturating_sub(allocated + created.map(|shared| shared.bytes.size()).sum::<usize>())
    }

    fn allocate(&mut self, size: usize, alignment: u64) -> Result<u64> {
        let card = self.current()?;
        require!(size > 0, Argument, "the size is 0");
        if size > self.free_bytes(card) {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY.into());
        }
        let address = self.memory.space.reserve(size, alignment);
        let allocation = Allocation::new(card, size, Storage::Device(Poisoned::new(size)));
        self.memory.insert(Allocation { device: Some(address), ..allocation });
        Ok(address)
    }
}

export! {
    fn cuMemGetInfo_v2(driver, free: *mut usize, total: *mut usize) {
        let card = driver.current()?;
        let most = if driver.config.integrated { BESIDE_PAGE_CACHE } else { MEMORY };
        put(free, driver.free_bytes(card).min(most))?;
        put(total, MEMORY)
    }

    fn cuMemAlloc_v2(driver, out: *mut CUdeviceptr, size: usize) {
        not_null(out)?;
        put(out, driver.allocate(size, ALIGNMENT)?)
    }

    fn cuMemAllocPitch_v2(
        driver,
        out: *mut CUdeviceptr,
        out_pitch: *mut usize,
        width: usize,
        height: usize,
        element: u32,
    ) {
        not_null(out).and(not_null(out_pitch))?;
        require!([4, 8, 16].contains(&element), Argument, "the element size is {element}, not 4, 8 or 16");
        require!(width <= MAX_PITCH - PITCH_ALIGNMENT + 1, Argument, "no pitch holds {width} bytes");
        let pitch = width.next_multiple_of(PITCH_ALIGNMENT);
        put(out, driver.allocate(pitch.saturating_mul(height), PITCH_ALIGNMENT as u64)?)?;
        put(out_pitch, pitch)
    }

    fn cuMemFree_v2(driver, address: CUdeviceptr) {
        driver.current()?;
        let fits = |a: &Allocation| (a.is_device() && !a.is_virtual()) || a.is_managed();
        let id = driver.memory.starting_at(address, fits, "a device or managed allocation")?;
        let owner = driver.memory.get(id)?.card;
        driver.require_current(owner, "the allocation")?;
        driver.free(id);
        Ok(())
    }

    fn cuMemGetAddressRange_v2(driver, base: *mut CUdeviceptr, size: *mut usize, address: CUdeviceptr) {
        driver.current()?;
        // Asking about an unknown or freed address is what this call is for. Host memory is not promised.
        let found = driver.memory.at(address).ok().flatten().filter(|(_, a)| a.is_device() || a.is_managed());
        let (window, _) = found.ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?;
        if !base.is_null() {
            put(base, window.start)?;
        }
        if size.is_null() { Ok(()) } else { put(size, window.size) }
    }
}
