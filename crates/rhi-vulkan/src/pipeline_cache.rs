//! The device's pipeline cache, and its form on disk.
//!
//! Drivers are meant to ignore data that is not theirs, but they trust what follows their header. So a
//! saved cache starts with a header of ours, which names the driver and covers every byte with a checksum.

use std::sync::Arc;

use ash::vk;
use parking_lot::{RwLock, RwLockReadGuard};
use rhi_core::Result;
use rhi_core::backend::native_device;

use crate::device::Device;
use crate::error::Outcome;
use crate::raw::{Owned, RawDevice};

/// Its last byte is the version of the format.
const MAGIC: &[u8; 8] = b"RHIVKPC1";

/// What the driver has compiled for `device` so far, to give to [`load_pipeline_cache`] in a later run.
///
/// # Errors
/// `InvalidUsage` if the device is not a Vulkan one.
pub fn save_pipeline_cache(device: &rhi_core::Device) -> Result<Vec<u8>> {
    let native: &Device = native_device(device)?;
    // Exclusive, so that the cache cannot grow between the query for its size and the one for its bytes.
    let cache = native.pipeline_cache.0.write();
    // SAFETY: the cache is alive.
    let data = unsafe { native.raw.get_pipeline_cache_data(cache.raw()) }.of("vkGetPipelineCacheData")?;
    Ok(seal(&native.raw.adapter.properties, &data))
}

/// Adds a cache from [`save_pipeline_cache`] to the device's own, so that the kernels in it load faster.
///
/// Returns `false`, and changes nothing, if the bytes are damaged or come from another card or driver version.
///
/// # Errors
/// `InvalidUsage` if the device is not a Vulkan one.
///
/// # Safety
/// A cache holds machine code, and its checksum finds accidents but not forgeries. Nobody whom the program
/// does not trust may have been able to write the bytes.
pub unsafe fn load_pipeline_cache(device: &rhi_core::Device, saved: &[u8]) -> Result<bool> {
    let native: &Device = native_device(device)?;
    let Some(data) = unseal(&native.raw.adapter.properties, saved) else { return Ok(false) };
    // SAFETY: this driver wrote the data, as far as the header and the caller can tell.
    let loaded = unsafe { create(&native.raw, data) }?;
    let cache = native.pipeline_cache.0.write();
    // SAFETY: both caches are this device's, and the lock gives the destination to this thread alone.
    unsafe { native.raw.merge_pipeline_caches(cache.raw(), &[loaded.raw()]) }.of("vkMergePipelineCaches")?;
    Ok(true)
}

/// A `VkPipelineCache`. Any number of threads can build with it, but a merge needs it to itself.
pub(crate) struct PipelineCache(RwLock<Owned<vk::PipelineCache>>);

impl PipelineCache {
    pub(crate) fn new(device: &Arc<RawDevice>) -> Result<Self> {
        // SAFETY: there is no data.
        unsafe { create(device, &[]) }.map(|cache| Self(RwLock::new(cache)))
    }

    pub(crate) fn share(&self) -> RwLockReadGuard<'_, Owned<vk::PipelineCache>> {
        self.0.read()
    }
}

/// # Safety
/// `data` is empty, or came from `vkGetPipelineCacheData`.
unsafe fn create(device: &Arc<RawDevice>, data: &[u8]) -> Result<Owned<vk::PipelineCache>> {
    // A fresh copy, since drivers read their own header through an aligned pointer.
    let data = data.to_vec();
    let info = vk::PipelineCacheCreateInfo::default().initial_data(&data);
    // SAFETY: the caller vouches for the data. The cache is new, and no work ever uses it.
    Ok(unsafe { device.own(device.create_pipeline_cache(&info, None).of("vkCreatePipelineCache")?) })
}

const HEADER_SIZE: usize = MAGIC.len() + vk::UUID_SIZE + 5 * size_of::<u32>() + size_of::<u64>();

fn header(driver: &vk::PhysicalDeviceProperties, data: &[u8]) -> Vec<u8> {
    let numbers =
        [driver.vendor_id, driver.device_id, driver.driver_version, usize::BITS, crc32fast::hash(data)];
    let (numbers, size) = (numbers.map(u32::to_le_bytes), (data.len() as u64).to_le_bytes());
    [MAGIC.as_slice(), &driver.pipeline_cache_uuid, numbers.as_flattened(), &size].concat()
}

fn seal(driver: &vk::PhysicalDeviceProperties, data: &[u8]) -> Vec<u8> {
    [&header(driver, data), data].concat()
}

/// The driver's data, if `saved` has exactly the header that this driver would give it.
fn unseal<'a>(driver: &vk::PhysicalDeviceProperties, saved: &'a [u8]) -> Option<&'a [u8]> {
    let (found, data) = saved.split_at_checked(HEADER_SIZE)?;
    (found == header(driver, data)).then_some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA: &[u8] = b"what the driver compiled";

    #[test]
    fn any_damage_makes_a_cache_void() {
        let driver = vk::PhysicalDeviceProperties::default();
        let saved = seal(&driver, DATA);
        assert_eq!(unseal(&driver, &saved), Some(DATA));
        assert_eq!(unseal(&driver, &[&saved[..], &[0]].concat()), None);
        for index in 0..saved.len() {
            let mut flipped = saved.clone();
            flipped[index] ^= 0x10;
            assert_eq!(unseal(&driver, &flipped), None, "byte {index} flipped");
            assert_eq!(unseal(&driver, &saved[..index]), None, "cut to {index} bytes");
        }
    }

    #[test]
    fn another_card_or_driver_ignores_a_cache() {
        let ours = vk::PhysicalDeviceProperties::default();
        for theirs in
            [ours.vendor_id(1), ours.device_id(1), ours.driver_version(1), ours.pipeline_cache_uuid([1; 16])]
        {
            assert_eq!(unseal(&theirs, &seal(&ours, DATA)), None);
        }
    }
}
