//! Standing for other drivers.

use ash::{ext, khr, vk};
use sim_vulkan_control::Driver;

use crate::rig::Rig;

fn offers(rig: &Rig, name: &std::ffi::CStr) -> bool {
    let offered = unsafe { rig.instance.enumerate_device_extension_properties(rig.physical) }.unwrap();
    offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

#[test]
#[ignore = "needs the simulated card"]
fn each_known_fault_is_reported_on_its_driver_alone() {
    fn timeline(rig: &Rig) {
        rig.timeline();
    }
    fn budget(rig: &Rig) {
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        unsafe { rig.instance.get_physical_device_memory_properties2(rig.physical, &mut all) };
    }
    fn large_buffer(rig: &Rig) {
        let info = vk::BufferCreateInfo::default().size(2 << 30).usage(vk::BufferUsageFlags::TRANSFER_SRC);
        unsafe { rig.create_buffer(&info, None) }.unwrap();
    }
    fn host_import(rig: &Rig) {
        let host = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(host);
        let info = vk::BufferCreateInfo::default().size(4096).usage(vk::BufferUsageFlags::TRANSFER_SRC);
        unsafe { rig.create_buffer(&info.push_next(&mut external), None) }.unwrap();
    }
    fn robustness(rig: &Rig) {
        let mut features = vk::PhysicalDeviceRobustness2FeaturesEXT::default().robust_buffer_access2(true);
        let info = vk::DeviceCreateInfo::default().push_next(&mut features);
        unsafe { rig.instance.create_device(rig.physical, &info, None).unwrap().destroy_device(None) };
    }
    let faults = [
        (Driver::OldMali, timeline as fn(&Rig)),
        (Driver::Imagination, timeline),
        (Driver::VeriSilicon, timeline),
        (Driver::Radv, budget),
        (Driver::Radv, large_buffer),
        (Driver::SwiftShader, host_import),
        (Driver::OldIntel, robustness),
    ];
    for (faulty, rely) in faults {
        for (driver, kinds) in [(faulty, &["driver"][..]), (Driver::NewMali, &[])] {
            let rig = Rig::of(driver);
            rig.image();
            rely(&rig);
            rig.reported(kinds);
        }
    }
}

#[test]
#[ignore = "needs the simulated card"]
fn a_driver_offers_only_what_it_has() {
    for (driver, has_subset, has_robustness) in [
        (Driver::Lavapipe, false, true),
        (Driver::Minimal, false, false),
        (Driver::BareSubset, true, true),
        (Driver::FullSubset, true, true),
    ] {
        let rig = Rig::of(driver);
        rig.image();
        let offered = [khr::portability_subset::NAME, ext::robustness2::NAME].map(|name| offers(&rig, name));
        assert_eq!(offered, [has_subset, has_robustness], "{driver:?}");
        let mut subset = vk::PhysicalDevicePortabilitySubsetFeaturesKHR::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut subset);
        unsafe { rig.instance.get_physical_device_features2(rig.physical, &mut all) };
        assert_eq!(all.features.draw_indirect_first_instance == vk::TRUE, driver != Driver::Minimal);
        let ends = [subset.constant_alpha_color_blend_factors, subset.vertex_attribute_access_beyond_stride];
        assert_eq!(ends, [(driver == Driver::FullSubset).into(); 2], "{driver:?}");
    }
}
