//! Standing for other drivers: their identity, what they lack, and their known faults.
//!
//! A fault whose effect is a crash, a slow leak or a wrong picture is reported as misuse where the program first
//! relies on the faulty part.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use ash::{ext, khr, vk};
use parking_lot::Mutex;
use sim_vulkan_control::Driver;

use crate::hook::{NO_DEVICE, array, chained, hooks};
use crate::ledger::misuse;

pub(crate) static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| {
    Mutex::new(match std::env::var("SIM_VULKAN_DRIVER").ok().as_deref() {
        None => Driver::Lavapipe,
        Some("vulkan-1.2") => Driver::Vulkan12,
        Some("portability-subset") => Driver::MinimalSubset,
        Some(other) => panic!("SIM_VULKAN_DRIVER names no driver: {other}"),
    })
});

fn is(drivers: &[Driver]) -> bool {
    drivers.contains(&DRIVER.lock())
}

/// Reports that the program relies on `what`, if that is missing or faulty in these `drivers`.
pub(crate) fn faulty(drivers: &[Driver], what: &str) {
    let driver = *DRIVER.lock();
    if drivers.contains(&driver) {
        _ = misuse("driver", format_args!("{driver:?} has no working {what}"));
    }
}

/// The driver's ID, vendor, version and description, unless they are lavapipe's.
fn identity() -> Option<(vk::DriverId, u32, u32, &'static CStr)> {
    use vk::DriverId as Id;
    Some(match *DRIVER.lock() {
        Driver::Lavapipe | Driver::Minimal | Driver::MinimalSubset | Driver::Vulkan12 => return None,
        Driver::BareSubset | Driver::FullSubset => (Id::MOLTENVK, 0x106b, 1, c"1.3.0"),
        Driver::SwiftShader => (Id::GOOGLE_SWIFTSHADER, 0x1ae0, 1, c""),
        Driver::OldMali => (Id::ARM_PROPRIETARY, 0x13b5, 45 << 22, c"v1.r45p0-01eac0"),
        Driver::NewMali => (Id::ARM_PROPRIETARY, 0x13b5, 46 << 22, c"v1.r46p0-01eac0"),
        Driver::Imagination => (Id::IMAGINATION_PROPRIETARY, 0x1010, 1, c"24.1"),
        Driver::VeriSilicon => (Id::MESA_RADV, 0x10002, 1, c""),
        Driver::Radv => (Id::MESA_RADV, 0x1002, 26 << 22, c"Mesa 26.0.0"),
        Driver::OldIntel => (Id::INTEL_PROPRIETARY_WINDOWS, 0x8086, 101 << 14 | 2114, c"101.2114"),
    })
}

pub(crate) fn identify(properties: &mut vk::PhysicalDeviceProperties) {
    if let Some((_, vendor, version, _)) = identity() {
        (properties.vendor_id, properties.driver_version) = (vendor, version);
    }
    if is(&[Driver::Vulkan12]) {
        properties.api_version = vk::API_VERSION_1_2;
    }
}

/// # Safety
/// `chain` is that of a `VkPhysicalDeviceProperties2`.
pub(crate) unsafe fn describe(chain: *const c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        if let (Some(v12), Some((id, .., info))) =
            (chained::<vk::PhysicalDeviceVulkan12Properties<'_>>(chain), identity())
        {
            *v12 = (*v12).driver_id(id).driver_info(info).expect("the description fits");
        }
        if let Some(v11) = chained::<vk::PhysicalDeviceVulkan11Properties<'_>>(chain)
            && is(&[Driver::Radv])
        {
            (*v11).max_memory_allocation_size = (4 << 30) - 4;
        }
        if let Some(subset) = chained::<vk::PhysicalDevicePortabilitySubsetPropertiesKHR<'_>>(chain) {
            (*subset).min_vertex_input_binding_stride_alignment =
                if is(&[Driver::BareSubset]) { 8 } else { 4 };
        }
    }
}

/// The extensions of `info` that lavapipe has, and whether it turns on `robustBufferAccess2`.
///
/// # Safety
/// The structure is valid.
pub(crate) unsafe fn enable(info: &vk::DeviceCreateInfo<'_>) -> (Vec<*const c_char>, bool) {
    // SAFETY: the caller's promise.
    unsafe {
        let robustness = chained::<vk::PhysicalDeviceRobustness2FeaturesEXT<'_>>(info.p_next);
        let is_robust = robustness.is_some_and(|features| (*features).robust_buffer_access2 == vk::TRUE);
        if is_robust {
            faulty(&[Driver::Minimal, Driver::MinimalSubset, Driver::OldIntel], "robustBufferAccess2");
        }
        let mut names = array(info.pp_enabled_extension_names, info.enabled_extension_count).to_vec();
        names.retain(|&name| CStr::from_ptr(name) != khr::portability_subset::NAME);
        (names, is_robust)
    }
}

fn offer(extensions: &mut Vec<vk::ExtensionProperties>) {
    if is(&[Driver::Vulkan12]) {
        extensions.clear();
    }
    if is(&[Driver::Minimal, Driver::MinimalSubset]) {
        let lacking = [ext::robustness2::NAME, c"VK_KHR_robustness2", ext::depth_range_unrestricted::NAME];
        extensions.retain(|it| it.extension_name_as_c_str().is_ok_and(|name| !lacking.contains(&name)));
    }
    if is(&[Driver::BareSubset, Driver::FullSubset, Driver::MinimalSubset]) {
        let subset = vk::ExtensionProperties::default().spec_version(1);
        extensions.extend(subset.extension_name(khr::portability_subset::NAME));
    }
}

hooks! { table:
    #[of(NO_DEVICE)]
    fn vkEnumerateDeviceExtensionProperties(
        next, card: vk::PhysicalDevice, layer: *const c_char, count: *mut u32, out: *mut vk::ExtensionProperties,
    ) -> vk::Result {
        let (mut all, mut found) = (vec![vk::ExtensionProperties::default(); 1024], 1024);
        let code = next(card, layer, &mut found, all.as_mut_ptr());
        all.truncate(found as usize);
        offer(&mut all);
        let wanted = all.len() as u32;
        *count = if out.is_null() { wanted } else { wanted.min(*count) };
        if !out.is_null() {
            out.copy_from_nonoverlapping(all.as_ptr(), *count as usize);
        }
        if *count < wanted { vk::Result::INCOMPLETE } else { code }
    }

    fn vkGetPhysicalDeviceFeatures2(next, card: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceFeatures2<'_>) {
        next(card, out);
        (*out).features.draw_indirect_first_instance &= vk::Bool32::from(!is(&[Driver::Minimal]));
        if let Some(subset) = chained::<vk::PhysicalDevicePortabilitySubsetFeaturesKHR<'_>>((*out).p_next) {
            let switches = &raw mut (*subset).constant_alpha_color_blend_factors;
            switches.cast::<[vk::Bool32; 15]>().write([is(&[Driver::FullSubset]).into(); 15]);
        }
    }

    fn vkGetPhysicalDeviceExternalBufferProperties(
        next, card: vk::PhysicalDevice, info: *const vk::PhysicalDeviceExternalBufferInfo<'_>,
        out: *mut vk::ExternalBufferProperties<'_>,
    ) {
        next(card, info, out);
        if (*info).handle_type == vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT && is(&[Driver::SwiftShader]) {
            (*out).external_memory_properties = Default::default();
        }
    }
}
