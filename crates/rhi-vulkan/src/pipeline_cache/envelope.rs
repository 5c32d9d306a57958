//! A pipeline cache's form on disk.
//!
//! Drivers are meant to ignore data that is not theirs, but they trust what follows their header. So a
//! saved cache starts with a header of ours, which names the driver and covers every byte with a checksum.

use ash::vk;

/// Its last byte is the version of the format.
const MAGIC: &[u8; 8] = b"RHIVKPC1";
const HEADER_SIZE: usize = MAGIC.len() + vk::UUID_SIZE + 5 * size_of::<u32>() + size_of::<u64>();

fn header(driver: &vk::PhysicalDeviceProperties, data: &[u8]) -> Vec<u8> {
    let numbers =
        [driver.vendor_id, driver.device_id, driver.driver_version, usize::BITS, crc32fast::hash(data)];
    let (numbers, size) = (numbers.map(u32::to_le_bytes), (data.len() as u64).to_le_bytes());
    [MAGIC.as_slice(), &driver.pipeline_cache_uuid, numbers.as_flattened(), &size].concat()
}

pub(super) fn seal(driver: &vk::PhysicalDeviceProperties, data: &[u8]) -> Vec<u8> {
    [&header(driver, data), data].concat()
}

/// The driver's data, if `saved` has exactly the header that this driver would give it.
pub(super) fn unseal<'a>(driver: &vk::PhysicalDeviceProperties, saved: &'a [u8]) -> Option<&'a [u8]> {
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
