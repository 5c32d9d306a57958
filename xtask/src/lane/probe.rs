//! Asking the Vulkan loader what an environment really offers.
//!
//! The question goes to a child process, because the dynamic linker reads its variables at start-up
//! and a broken driver may crash.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use ash::vk;
use serde::{Deserialize, Serialize};

use super::Environment;

const LAYER: &std::ffi::CStr = c"VK_LAYER_KHRONOS_validation";

#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Offer {
    /// Whether a Vulkan loader is installed.
    pub(super) loader: bool,
    /// The validation layer's version.
    pub(super) layer: Option<String>,
    pub(super) devices: Vec<Device>,
    /// The files that the process had mapped. Empty where the system does not tell.
    pub(super) libraries: Vec<PathBuf>,
}

#[derive(Debug, Deserialize, Serialize)]
pub(super) struct Device {
    pub(super) description: String,
    pub(super) software: bool,
    pub(super) uuid: [u8; 16],
}

/// What a program that runs in `environment` is offered.
pub(super) fn ask(environment: &Environment) -> Result<Offer> {
    // A file, since layers and drivers print to both output streams.
    let answer = tempfile::NamedTempFile::new()?;
    let program = environment.program(&own_program()?)?;
    let mut command = program.command();
    environment.apply(command.arg("probe-vulkan").arg(answer.path()));
    let output = command.output().context("start the Vulkan probe")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the Vulkan probe failed ({}): {}", output.status, complaint.trim());
    Ok(serde_json::from_slice(&fs::read(answer.path())?)?)
}

/// The child's side of [`ask`].
pub(crate) fn answer(file: &std::path::Path) -> Result<()> {
    Ok(fs::write(file, serde_json::to_vec(&look()?)?)?)
}

/// On Linux, the link stays good when cargo replaces this program's file.
fn own_program() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

fn look() -> Result<Offer> {
    // SAFETY: this loads the system's Vulkan loader, and `entry` outlives the instance.
    let Ok(entry) = (unsafe { ash::Entry::load() }) else { return Ok(Offer::default()) };
    // SAFETY: the call has no preconditions.
    let layers = unsafe { entry.enumerate_instance_layer_properties() }?;
    let layer = layers.iter().find(|layer| layer.layer_name_as_c_str() == Ok(LAYER));
    let mut offer =
        Offer { loader: true, layer: layer.map(|layer| version(layer.spec_version)), ..Offer::default() };

    let enabled = Vec::from_iter(layer.map(|_| LAYER.as_ptr()));
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let info = vk::InstanceCreateInfo::default().application_info(&application).enabled_layer_names(&enabled);
    // SAFETY: `info` and all that it points to live through the call.
    let instance = match unsafe { entry.create_instance(&info, None) } {
        Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Ok(offer),
        other => other.context("create a Vulkan instance")?,
    };
    // SAFETY: the instance is live. Drivers that find no card of theirs make this call fail.
    let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    offer.devices = devices.into_iter().filter_map(|device| describe(&instance, device)).collect();
    offer.libraries = mapped_files();
    // SAFETY: nothing was made from the instance, and it is not used again.
    unsafe { instance.destroy_instance(None) };
    Ok(offer)
}

/// `None` for a device older than Vulkan 1.2, which the backend does not take.
fn describe(instance: &ash::Instance, device: vk::PhysicalDevice) -> Option<Device> {
    // SAFETY: `device` came from `instance`.
    let basics = unsafe { instance.get_physical_device_properties(device) };
    if basics.api_version < vk::API_VERSION_1_2 {
        return None;
    }
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut identity = vk::PhysicalDeviceIDProperties::default();
    let mut properties =
        vk::PhysicalDeviceProperties2::default().push_next(&mut driver).push_next(&mut identity);
    // SAFETY: as above, and the chained structures are part of Vulkan 1.2.
    unsafe { instance.get_physical_device_properties2(device, &mut properties) };
    let name = basics.device_name_as_c_str().unwrap_or_default().to_string_lossy();
    let driver = driver.driver_info_as_c_str().unwrap_or_default().to_string_lossy();
    let software = basics.device_type == vk::PhysicalDeviceType::CPU;
    Some(Device { description: format!("{name}, {driver}"), software, uuid: identity.device_uuid })
}

fn version(packed: u32) -> String {
    let parts = [vk::api_version_major, vk::api_version_minor, vk::api_version_patch];
    parts.map(|part| part(packed).to_string()).join(".")
}

fn mapped_files() -> Vec<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut files: Vec<PathBuf> =
        maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect();
    files.dedup();
    files
}
