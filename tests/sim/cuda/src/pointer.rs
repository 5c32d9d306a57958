//! What the driver tells about an address.

use std::ffi::c_void;

use cudarc::driver::sys::{CUdeviceptr, CUmemorytype, CUpointer_attribute};

use crate::context::handle;
use crate::driver::Driver;
use crate::error::{Misuse, Result};
use crate::export::{export, not_null};
use crate::memory::{Allocation, Storage};

impl Driver {
    /// An attribute's value, and how many bytes it takes. An unknown address has zeros.
    fn pointer_attribute(&self, attribute: u32, address: u64) -> Result<(u64, usize)> {
        use CUpointer_attribute::*;
        let found = self.memory.at(address).ok().flatten();
        let of = |answer: fn(&Driver, &Allocation) -> u64| found.map_or(0, |(_, a)| answer(self, a));
        let seen_at = |start: Option<u64>| {
            found.zip(start).map_or(0, |((window, _), start)| start + (address - window.start))
        };
        let window = found.map(|(window, _)| window.start..window.start + window.size as u64);
        let range = self.reservation(address).or(window).unwrap_or(0..0);
        let kind = of(|_, allocation| match allocation.storage {
            Storage::Pinned(_) | Storage::Registered => CUmemorytype::CU_MEMORYTYPE_HOST as u64,
            _ => CUmemorytype::CU_MEMORYTYPE_DEVICE as u64,
        });
        let values = [
            (
                CU_POINTER_ATTRIBUTE_CONTEXT,
                of(|_, a| if a.is_virtual() { 0 } else { handle(a.card) as u64 }),
                8,
            ),
            (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, kind, 4),
            (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, seen_at(found.and_then(|(_, a)| a.device)), 8),
            (CU_POINTER_ATTRIBUTE_HOST_POINTER, seen_at(found.and_then(|(_, a)| a.host)), 8),
            (CU_POINTER_ATTRIBUTE_IS_MANAGED, of(|_, a| a.is_managed().into()), 4),
            (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, of(|driver, a| driver.contexts[a.card].device as u64), 4),
            (
                CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                of(|_, a| matches!(a.storage, Storage::Device(_)).into()),
                4,
            ),
            (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, range.start, 8),
            (CU_POINTER_ATTRIBUTE_RANGE_SIZE, range.end - range.start, 8),
            (CU_POINTER_ATTRIBUTE_MAPPED, found.is_some().into(), 4),
        ];
        let value = values.into_iter().find(|&(name, ..)| name as u32 == attribute);
        let unknown =
            || Misuse::Unsupported.because(format!("pointer attribute {attribute} is not simulated"));
        value.map(|(_, value, bytes)| (value, bytes)).ok_or_else(unknown)
    }
}

export! {
    fn cuPointerGetAttributes(driver, count: u32, names: *mut CUpointer_attribute, places: *mut *mut c_void, address: CUdeviceptr) {
        driver.current()?;
        not_null(names).and(not_null(places))?;
        for index in 0..count as usize {
            let (value, bytes) = driver.pointer_attribute(names.cast::<u32>().add(index).read(), address)?;
            let place = places.add(index).read();
            not_null(place)?;
            place.copy_from(value.to_le_bytes().as_ptr().cast(), bytes);
        }
        Ok(())
    }
}
