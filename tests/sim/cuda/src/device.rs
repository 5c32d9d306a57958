//! What the cards say about themselves.

use std::ffi::c_char;

use cudarc::driver::sys::{CUdevice, CUdevice_attribute, CUresult, CUuuid};

use crate::driver::Driver;
use crate::error::{Misuse, Result};
use crate::export::{export, put, put_text};

pub(crate) const MEMORY: usize = 4 << 30;
pub(crate) const MAX_PITCH: usize = i32::MAX as usize;
pub(crate) const PITCH_ALIGNMENT: usize = 512;
pub(crate) const MAX_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub(crate) const SHARED: usize = 48 << 10;
pub(crate) const SHARED_OPT_IN: usize = 227 << 10;

impl Driver {
    /// Checks a device ordinal.
    pub(crate) fn card(&self, device: CUdevice) -> Result<usize> {
        let card = usize::try_from(device).ok().filter(|&card| card < self.config.devices);
        card.ok_or(CUresult::CUDA_ERROR_INVALID_DEVICE.into())
    }

    fn uuid(&self, card: usize) -> CUuuid {
        let mut own = *b"simulated-cuda-\0";
        own[15] = card as u8;
        CUuuid { bytes: self.config.uuid.filter(|_| card == 0).unwrap_or(own).map(|byte| byte as c_char) }
    }

    fn attribute(&self, attribute: u32, card: usize) -> Result<i32> {
        use CUdevice_attribute::*;
        let values = [
            (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_THREADS as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, MAX_BLOCK[0] as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, MAX_BLOCK[1] as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, MAX_BLOCK[2] as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, MAX_GRID[0] as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, MAX_GRID[1] as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, MAX_GRID[2] as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, SHARED as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, SHARED_OPT_IN as i32),
            (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 228 << 10),
            (CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1 << 10),
            (CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 << 10),
            (CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32),
            (CU_DEVICE_ATTRIBUTE_MAX_PITCH, MAX_PITCH as i32),
            (CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, PITCH_ALIGNMENT as i32),
            (CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 32),
            (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 64 << 10),
            (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 64 << 10),
            (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048),
            (CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32),
            (CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4),
            (CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1_000_000),
            (CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1_000_000),
            (CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 256),
            (CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 4 << 20),
            (CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9),
            (CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, card as i32 + 1),
            (CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2),
            (CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1),
            (CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1),
            (CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1),
            (CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1),
            (CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1),
            (CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1),
            (CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, self.config.read_only.into()),
            (CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED, 1),
            (CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1),
            (CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED, 1),
            (CU_DEVICE_ATTRIBUTE_INTEGRATED, self.config.integrated.into()),
            (CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1),
            (CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, self.config.concurrent_managed.into()),
        ];
        match values.iter().find(|&&(name, _)| name as u32 == attribute) {
            Some(&(_, value)) => Ok(value),
            // The rest are features that the card lacks, or numbers that are 0, such as the PCI domain.
            None if (1..CU_DEVICE_ATTRIBUTE_MAX as u32).contains(&attribute) => Ok(0),
            // Asking an old driver about a new feature is no misuse.
            None => Err(CUresult::CUDA_ERROR_INVALID_VALUE.into()),
        }
    }
}

fn room(len: i32) -> Result<usize> {
    usize::try_from(len).map_err(|_| Misuse::Argument.because(format!("the buffer's length is {len}")))
}

export! {
    fn cuDeviceGetCount(driver, out: *mut i32) {
        put(out, driver.config.devices as i32)
    }

    fn cuDeviceGet(driver, out: *mut CUdevice, ordinal: i32) {
        put(out, driver.card(ordinal)? as CUdevice)
    }

    fn cuDeviceGetName(driver, out: *mut c_char, len: i32, device: CUdevice) {
        driver.card(device)?;
        // As with real cards of one model, only their UUIDs tell them apart.
        put_text(out, room(len)?, "Simulated CUDA card").map(drop)
    }

    fn cuDeviceGetPCIBusId(driver, out: *mut c_char, len: i32, device: CUdevice) {
        put_text(out, room(len)?, &format!("0000:{:02X}:00.0", driver.card(device)? + 1)).map(drop)
    }

    fn cuDeviceGetUuid(driver, out: *mut CUuuid, device: CUdevice) {
        put(out, driver.uuid(driver.card(device)?))
    }

    fn cuDeviceGetUuid_v2(driver, out: *mut CUuuid, device: CUdevice) {
        put(out, driver.uuid(driver.card(device)?))
    }

    fn cuDeviceTotalMem_v2(driver, out: *mut usize, device: CUdevice) {
        driver.card(device)?;
        put(out, MEMORY)
    }

    fn cuDeviceGetAttribute(driver, out: *mut i32, attribute: CUdevice_attribute, device: CUdevice) {
        put(out, driver.attribute(attribute, driver.card(device)?)?)
    }

    fn cuDeviceCanAccessPeer(driver, out: *mut i32, device: CUdevice, peer: CUdevice) {
        put(out, (driver.card(device)? != driver.card(peer)? && driver.config.peer).into())
    }
}
