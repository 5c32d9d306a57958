//! Pinned and registered host memory. Its device address differs from the host's wherever it may.

use std::ffi::c_void;
use std::ops::Range;

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use sim_model::pages::Pages;

use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::memory::{Allocation, Storage};

/// The most memory that can be pinned at once.
const LIMIT: usize = 8 << 30;

const PAGE: u64 = 4096;

// Allocation and registration share these two flags.
pub(crate) const PORTABLE: u32 = sys::CU_MEMHOSTALLOC_PORTABLE;
const MAPPED: u32 = sys::CU_MEMHOSTALLOC_DEVICEMAP;
const _: () =
    assert!(PORTABLE == sys::CU_MEMHOSTREGISTER_PORTABLE && MAPPED == sys::CU_MEMHOSTREGISTER_DEVICEMAP);

pub(crate) const READ_ONLY: u32 = sys::CU_MEMHOSTREGISTER_READ_ONLY;

/// Whether none of these addresses is mapped without the right to write.
fn is_writable(addresses: Range<u64>) -> bool {
    let forbids = |line: &str| {
        let ((start, end), rights) =
            line.split_once(' ').and_then(|(range, rest)| Some((range.split_once('-')?, rest)))?;
        let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).ok());
        Some(start? < addresses.end && addresses.start < end? && rights.get(1..2) != Some("w"))
    };
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    !String::from_utf8_lossy(&maps).lines().any(|line| forbids(line) == Some(true))
}

fn is_host(allocation: &Allocation) -> bool {
    allocation.is_pinned() || allocation.is_registered()
}

impl Driver {
    /// Checks that `size` more bytes can be pinned, and returns the current card.
    fn may_pin(&mut self, size: usize) -> Result<usize> {
        let card = self.current()?;
        require!(size > 0, Argument, "the size is 0");
        if size > LIMIT - self.memory.bytes(is_host) {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY.into());
        }
        Ok(card)
    }

    fn pin(&mut self, size: usize, flags: u32) -> Result<*mut c_void> {
        let combined = sys::CU_MEMHOSTALLOC_WRITECOMBINED;
        require!(flags & !(PORTABLE | MAPPED | combined) == 0, Argument, "unknown flags in {flags:#x}");
        let card = self.may_pin(size)?;
        let pages = Pages::new(size, false).ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)?;
        let host = pages.host_address();
        let device = if flags & combined == 0 { host } else { self.memory.space.reserve(size, PAGE) };
        let allocation = Allocation::new(card, size, Storage::Pinned(pages));
        self.memory.insert(Allocation { host: Some(host), device: Some(device), flags, ..allocation });
        Ok(host as *mut c_void)
    }

    /// Requires a current context to which the memory counts as pinned.
    fn require_pinned_here(&mut self, id: u64) -> Result {
        let &mut Allocation { card, flags, .. } = self.memory.get(id)?;
        if flags & PORTABLE == 0 {
            return self.require_current(card, "the memory, which is not portable,");
        }
        self.current().map(drop)
    }
}

export! {
    fn cuMemHostAlloc(driver, out: *mut *mut c_void, size: usize, flags: u32) {
        not_null(out)?;
        put(out, driver.pin(size, flags)?)
    }

    fn cuMemAllocHost_v2(driver, out: *mut *mut c_void, size: usize) {
        not_null(out)?;
        put(out, driver.pin(size, PORTABLE | MAPPED)?)
    }

    fn cuMemFreeHost(driver, pointer: *mut c_void) {
        driver.current()?;
        let id = driver.memory.starting_at(pointer as u64, Allocation::is_pinned, "a pinned allocation")?;
        driver.require_pinned_here(id)?;
        driver.free(id);
        Ok(())
    }

    fn cuMemHostRegister_v2(driver, pointer: *mut c_void, size: usize, flags: u32) {
        let (card, start) = (driver.may_pin(size)?, pointer as u64);
        not_null(pointer)?;
        require!(flags & sys::CU_MEMHOSTREGISTER_IOMEMORY == 0, Unsupported, "the card registers no I/O memory");
        require!(flags & READ_ONLY == 0 || driver.config.read_only, Unsupported, "the card has no read-only flag");
        require!(flags & !(PORTABLE | MAPPED | READ_ONLY) == 0, Argument, "unknown flags in {flags:#x}");
        require!(!driver.memory.space.is_device_side(start), Argument, "{start:#x} is a device address");
        // Pinning works on whole pages, so two ranges may not even share one.
        let ragged = start % PAGE;
        let pages = (size as u64 + ragged).next_multiple_of(PAGE) as usize;
        if let Some(window) = driver.memory.space.overlapping(start - ragged, pages) {
            driver.memory.get(window.allocation)?;
            return Err(CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED.into());
        }
        require!(Pages::are_mapped(start, size), Range, "the {size} bytes at {start:#x} are not all mapped");
        // Where the flag is lacking, a program can only try, so this is no misuse.
        if flags & READ_ONLY == 0 && !is_writable(start..start + size as u64) {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        let device = (flags & MAPPED != 0).then(|| driver.memory.space.reserve(pages, PAGE) + ragged);
        let allocation = Allocation::new(card, size, Storage::Registered);
        driver.memory.insert(Allocation { host: Some(start), device, flags, ..allocation });
        Ok(())
    }

    fn cuMemHostUnregister(driver, pointer: *mut c_void) {
        driver.current()?;
        let id = driver.memory.starting_at(pointer as u64, Allocation::is_registered, "a registration");
        let id = id.map_err(|failure| failure.code(CUresult::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED))?;
        driver.require_pinned_here(id)?;
        let allocation = driver.memory.get(id)?;
        if !Pages::are_mapped(pointer as u64, allocation.size) {
            let message = format!("{} was unmapped first", allocation.describe());
            driver.report(driver.call, Misuse::UseAfterFree, &message);
        }
        driver.free(id);
        Ok(())
    }

    fn cuMemHostGetDevicePointer_v2(driver, out: *mut CUdeviceptr, pointer: *mut c_void, flags: u32) {
        driver.current()?;
        require!(flags == 0, Argument, "the flags are {flags:#x}, not 0");
        let address = pointer as u64;
        let found =
            driver.memory.at(address)?.filter(|(window, a)| is_host(a) && a.host == Some(window.start));
        // Programs ask this to learn whether memory is pinned, so "no" is no misuse.
        let (window, allocation) = found.ok_or(CUresult::CUDA_ERROR_INVALID_VALUE)?;
        let Some(device) = allocation.device.filter(|_| allocation.flags & MAPPED != 0) else {
            return Err(Misuse::Argument.because(format!("{} is not device-mapped", allocation.describe())));
        };
        driver.require_pinned_here(window.allocation)?;
        put(out, device + (address - window.start))
    }
}
