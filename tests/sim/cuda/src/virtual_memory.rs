//! Memory that the program creates, maps and opens to cards step by step. It belongs to no context.

use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::Arc;

use cudarc::driver::sys::{
    CUdeviceptr, CUmemAccess_flags, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationHandleType, CUmemAllocationProp, CUmemAllocationType, CUmemGenericAllocationHandle,
    CUmemLocation, CUmemLocationType, CUresult,
};

use crate::driver::Driver;
use crate::error::{Misuse, Result, require};
use crate::export::{export, not_null, put};
use crate::memory::{Allocation, Storage};
use crate::shared::{Part, Shared};

const GRANULARITY: usize = 2 << 20;
const PAGE: usize = 4096;
const POSIX_FD: CUmemAllocationHandleType =
    CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
const ON_DEVICE: CUmemLocationType = CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
const PINNED: CUmemAllocationType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;

/// What an allocation handle stands for.
pub(crate) struct Physical {
    memory: Arc<Shared>,
    card: usize,
    /// Set if it was created here, and asked to be exportable.
    descriptor: Option<OwnedFd>,
}

impl Driver {
    /// The card that a location names. `location` must be readable.
    unsafe fn located(&self, location: *const CUmemLocation) -> Result<usize> {
        // SAFETY: the caller's promise. The enum is read as a number.
        let (kind, id) = unsafe { ((&raw const (*location).type_).cast::<u32>().read(), (*location).id) };
        require!(kind == ON_DEVICE as u32, Argument, "location type {kind} is not a device");
        self.card(id)
    }

    /// The card that properties name, and whether they ask for a descriptor. They must be null or readable.
    unsafe fn requested(&self, properties: *const CUmemAllocationProp) -> Result<(usize, bool)> {
        not_null(properties)?;
        // SAFETY: the caller's promise, and the check above. The enums are read as numbers.
        unsafe {
            let kind = (&raw const (*properties).type_).cast::<u32>().read();
            let handles = (&raw const (*properties).requestedHandleTypes).cast::<u32>().read();
            require!(kind == PINNED as u32, Argument, "allocation type {kind} is not the pinned one");
            require!(handles & !POSIX_FD.0 == 0, Unsupported, "handle types {handles:#x} are not simulated");
            require!((*properties).win32HandleMetaData.is_null(), Argument, "there is Windows metadata");
            Ok((self.located(&raw const (*properties).location)?, handles != 0))
        }
    }

    /// The reservation that `address` lies in.
    pub(crate) fn reservation(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &size) = self.reservations.range(..=address).next_back()?;
        Some(start..start + size as u64).filter(|range| range.contains(&address))
    }

    /// The mappings that these bytes consist of.
    fn mappings(&self, address: u64, size: usize) -> Result<Vec<u64>> {
        let (mut found, mut next, end) = (Vec::new(), address, address.saturating_add(size as u64));
        while next < end {
            let id = self.memory.starting_at(next, Allocation::is_virtual, "a mapping")?;
            next += self.memory.live[&id].size as u64;
            found.push(id);
        }
        require!(size > 0 && next == end, Range, "{size} bytes at {address:#x} are not whole mappings");
        Ok(found)
    }
}

export! {
    fn cuMemGetAllocationGranularity(
        driver,
        out: *mut usize,
        properties: *const CUmemAllocationProp,
        option: CUmemAllocationGranularity_flags,
    ) {
        driver.requested(properties)?;
        require!(option <= 1, Argument, "there is no option {option}");
        put(out, GRANULARITY)
    }

    fn cuMemCreate(driver, out: *mut CUmemGenericAllocationHandle, size: usize, properties: *const CUmemAllocationProp, flags: u64) {
        let (card, exportable) = driver.requested(properties)?;
        not_null(out)?;
        require!(flags == 0 && size > 0, Argument, "the size is 0, or the flags are not");
        require!(size.is_multiple_of(GRANULARITY), Alignment, "the size {size} is not a multiple of {GRANULARITY}");
        if size > driver.free_bytes(card) {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY.into());
        }
        let (memory, descriptor) = driver.create_shared(card, size)?;
        put(out, driver.physicals.insert(Physical { memory, card, descriptor: exportable.then_some(descriptor) }) as u64)
    }

    fn cuMemRelease(driver, handle: CUmemGenericAllocationHandle) {
        driver.physicals.remove(handle as usize).map(drop)
    }

    fn cuMemExportToShareableHandle(
        driver,
        out: *mut c_void,
        handle: CUmemGenericAllocationHandle,
        kind: CUmemAllocationHandleType,
        flags: u64,
    ) {
        not_null(out)?;
        require!(kind == POSIX_FD.0, Unsupported, "handle type {kind} is not simulated");
        require!(flags == 0, Argument, "the flags are {flags:#x}, not 0");
        let Some(descriptor) = &driver.physicals.get(handle as usize)?.descriptor else {
            return Err(Misuse::Argument.because("the memory was not created here with that handle type"));
        };
        put(out.cast(), descriptor.try_clone().map_err(|_| CUresult::CUDA_ERROR_OUT_OF_MEMORY)?.into_raw_fd())
    }

    // Unlike the import of external memory, this leaves the descriptor to the program.
    fn cuMemImportFromShareableHandle(driver, out: *mut CUmemGenericAllocationHandle, fd: *mut c_void, kind: CUmemAllocationHandleType) {
        not_null(out)?;
        require!(kind == POSIX_FD.0, Unsupported, "handle type {kind} is not simulated");
        let memory = driver.open_shared(i32::try_from(fd as usize).unwrap_or(-1))?;
        let card = memory.creator.filter(|&card| card < driver.config.devices);
        let card = card.ok_or(CUresult::CUDA_ERROR_NOT_SUPPORTED)?;
        put(out, driver.physicals.insert(Physical { memory, card, descriptor: None }) as u64)
    }

    fn cuMemGetAllocationPropertiesFromHandle(driver, out: *mut CUmemAllocationProp, handle: CUmemGenericAllocationHandle) {
        let Physical { card, descriptor, .. } = driver.physicals.get(handle as usize)?;
        let properties = CUmemAllocationProp {
            type_: PINNED,
            requestedHandleTypes: descriptor.as_ref().map_or(CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE, |_| POSIX_FD),
            location: CUmemLocation { type_: ON_DEVICE, id: *card as i32 },
            ..std::mem::zeroed()
        };
        put(out, properties)
    }

    fn cuMemAddressReserve(driver, out: *mut CUdeviceptr, size: usize, alignment: usize, hint: CUdeviceptr, flags: u64) {
        not_null(out)?;
        require!(flags == 0 && size > 0, Argument, "the size is 0, or the flags are not");
        let aligned = (size | hint as usize).is_multiple_of(PAGE) && (alignment == 0 || alignment.is_power_of_two());
        require!(aligned, Alignment, "the size or the hint is not whole pages, or the alignment no power of two");
        if size.max(alignment) > 1 << 40 {
            return Err(CUresult::CUDA_ERROR_OUT_OF_MEMORY.into());
        }
        let alignment = if alignment == 0 { GRANULARITY } else { alignment.max(PAGE) };
        let start = driver.memory.space.reserve(size, alignment as u64);
        driver.reservations.insert(start, size);
        put(out, start)
    }

    fn cuMemAddressFree(driver, start: CUdeviceptr, size: usize) {
        let is_whole = driver.reservations.get(&start) == Some(&size);
        require!(is_whole, Argument, "{size} bytes at {start:#x} are not a reservation");
        require!(driver.memory.space.overlapping(start, size).is_none(), InUse, "some of it is still mapped");
        driver.reservations.remove(&start);
        Ok(())
    }

    fn cuMemMap(driver, address: CUdeviceptr, size: usize, offset: usize, handle: CUmemGenericAllocationHandle, flags: u64) {
        let Physical { memory, card, .. } = driver.physicals.get(handle as usize)?;
        let (card, part) = (*card, Part { whole: memory.clone(), offset });
        require!(size > 0 && offset == 0 && flags == 0, Argument, "the size is 0, or the offset or the flags are not");
        let aligned = (address as usize | size).is_multiple_of(GRANULARITY);
        require!(aligned, Alignment, "the address or the size is not a multiple of {GRANULARITY}");
        let reserved = driver.reservation(address).is_some_and(|range| size as u64 <= range.end - address);
        require!(reserved, Range, "{size} bytes at {address:#x} are not reserved");
        require!(driver.memory.space.overlapping(address, size).is_none(), Overlap, "some of it is mapped already");
        // No call tells the size of an imported allocation, so trying another is no misuse.
        if size != part.whole.bytes.size() {
            return Err(CUresult::CUDA_ERROR_INVALID_VALUE.into());
        }
        let allocation = Allocation::new(card, size, Storage::Virtual { part, admitted: Vec::new() });
        driver.memory.insert(Allocation { device: Some(address), ..allocation });
        Ok(())
    }

    fn cuMemUnmap(driver, address: CUdeviceptr, size: usize) {
        driver.mappings(address, size)?.into_iter().for_each(|id| driver.free(id));
        Ok(())
    }

    fn cuMemSetAccess(driver, address: CUdeviceptr, size: usize, entries: *const CUmemAccessDesc, count: usize) {
        let mappings = driver.mappings(address, size)?;
        not_null(entries)?;
        for entry in (0..count).map(|index| entries.add(index)) {
            let card = driver.located(&raw const (*entry).location)?;
            let flags = (&raw const (*entry).flags).cast::<u32>().read();
            let opens = flags == CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE as u32;
            require!(opens || flags == 0, Unsupported, "access {flags:#x} is not simulated");
            for &id in &mappings {
                let allocation = driver.memory.get(id)?;
                if opens && allocation.card != card && !driver.config.peer {
                    return Err(CUresult::CUDA_ERROR_INVALID_DEVICE.into());
                }
                if let Storage::Virtual { admitted, .. } = &mut allocation.storage {
                    admitted.retain(|&other| other != card);
                    admitted.extend(opens.then_some(card));
                }
            }
        }
        Ok(())
    }
}
