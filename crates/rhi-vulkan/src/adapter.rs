//! Physical devices: what each offers, and why one cannot be used.

use std::ffi::CStr;
use std::sync::Arc;

use ash::{ext, khr, vk};
use rhi_core::backend::{NativeAdapter, NativeDevice, Options};
use rhi_core::{AdapterInfo, AdapterKind, HeapUsage, Limits, Result, ensure, error};

use crate::device::Device;
use crate::embed::Enabled;
use crate::error::Outcome;
use crate::features::{Features, REQUIRED, Subset};
use crate::instance::{Extensions, Instance, check_version};
use crate::memory::{AllocatedBytes, MAX_ALIGNMENT, MemoryTypes, usage};
use crate::queue::Families;
use crate::quirks::{Driver, Quirks};
use crate::sharing::{self, Support};

pub(crate) const STAGED: &str = "staged";
pub(crate) const NONCOHERENT: &str = "noncoherent";
const VALIDATE: &str = "validate";

/// The most buffers of one kernel, whatever the driver allows, so that any set fits a descriptor pool.
pub(crate) const MAX_BINDINGS: u32 = 64;

/// Their arguments, which are copied to be checked, then take at most 80 MiB.
const MAX_INDIRECT_DRAWS: u32 = 1 << 22;
const MAX_OCCLUSION_QUERIES: u32 = 1 << 16;
/// The most slots of an image table, whatever the driver allows.
const MAX_TABLE_SLOTS: u32 = 1 << 20;

/// A physical device that the backend can use.
#[derive(Clone)]
pub(crate) struct Adapter {
    pub(crate) instance: Arc<Instance>,
    pub(crate) raw: vk::PhysicalDevice,
    pub(crate) info: AdapterInfo,
    pub(crate) properties: vk::PhysicalDeviceProperties,
    pub(crate) features: Features,
    /// The extensions that a device turns on.
    pub(crate) extensions: Vec<&'static CStr>,
    pub(crate) families: Families,
    pub(crate) memory_types: MemoryTypes,
    /// The alignment of host memory to import, if the adapter can do that.
    pub(crate) import_alignment: Option<u64>,
    pub(crate) sharing: Support,
    pub(crate) quirks: Quirks,
    /// In a portability subset, a vertex stride is a multiple of this and not 0.
    pub(crate) stride_alignment: Option<u32>,
    /// What this process has allocated in the adapter's own heap.
    pub(crate) allocated: AllocatedBytes,
}

impl Adapter {
    /// Each physical device as an adapter, or the reason why it cannot be one.
    pub(crate) fn enumerate(instance: &Arc<Instance>) -> Result<Vec<Result<Self>>> {
        let mut found: Vec<Result<Self>> =
            instance.physical_devices()?.into_iter().map(|raw| Self::inspect(instance, raw, None)).collect();
        // The loader's order is arbitrary, and `vulkan` with no index should be the best card.
        found.sort_by_key(|adapter| adapter.as_ref().ok().map(|adapter| adapter.info.kind));
        Ok(found)
    }

    /// With `enabled`, the adapter has only what the application has turned on in its device.
    pub(crate) fn inspect(
        instance: &Arc<Instance>,
        raw: vk::PhysicalDevice,
        enabled: Option<&Enabled>,
    ) -> Result<Self> {
        // SAFETY: `raw` is this instance's, and these queries exist in Vulkan 1.0.
        let (properties, memory, families, offered) = unsafe {
            (
                instance.get_physical_device_properties(raw),
                instance.get_physical_device_memory_properties(raw),
                instance.get_physical_device_queue_family_properties(raw),
                instance.enumerate_device_extension_properties(raw),
            )
        };
        let name = text(properties.device_name_as_c_str().ok());
        check_version(&name, properties.api_version)?;
        let mut offered =
            Extensions(offered.of("vkEnumerateDeviceExtensionProperties").map_err(|e| e.context(&name))?);
        let families = match enabled {
            Some(enabled) => Families::only(&families, enabled.queue_family)?,
            None => Families::choose(&families)
                .ok_or_else(|| error!(Unavailable, "{name} has no queue that runs compute work"))?,
        };

        let version = properties.api_version.min(instance.version);
        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default().max_buffer_size(u64::MAX);
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
        if version >= vk::API_VERSION_1_3 {
            all = all.push_next(&mut v13);
        }
        let mut bus = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        if offered.has(ext::pci_bus_info::NAME) {
            all = all.push_next(&mut bus);
        }
        let mut subset = vk::PhysicalDevicePortabilitySubsetPropertiesKHR::default();
        let is_subset = offered.has(khr::portability_subset::NAME);
        if is_subset {
            all = all.push_next(&mut subset);
        }
        // SAFETY: the chain holds only structures of extensions and versions that the device has.
        unsafe { instance.get_physical_device_properties2(raw, &mut all) };

        let driver_info = text(v12.driver_info_as_c_str().ok());
        let driver = format!("{} {driver_info}", text(v12.driver_name_as_c_str().ok())).trim_end().to_owned();
        let (vendor, id) = (properties.vendor_id, v12.driver_id);
        let quirks =
            Quirks::of(Driver { id, vendor, version: properties.driver_version, info: &driver_info });
        let on_arm = "crashes on Arm when it compiles some valid shaders; use a newer Mesa, or cpu";
        if let Some(fault) = quirks.faulty_timelines.or(quirks.faulty_arm_compiler.then_some(on_arm)) {
            return Err(error!(Unavailable, "the driver of {name}, {driver}, {fault}"));
        }
        #[cfg(target_os = "linux")]
        quirks.leaks_when_unloaded.inspect(|library| crate::quirks::keep_loaded(library));
        #[cfg(target_os = "linux")]
        (id == vk::DriverId::MESA_LLVMPIPE).then(crate::quirks::publish_math_libraries);
        let avoided = [
            (quirks.no_memory_budget, ext::memory_budget::NAME),
            (quirks.no_robustness2, ext::robustness2::NAME),
        ];
        offered
            .0
            .retain(|it| it.extension_name_as_c_str().is_ok_and(|name| !avoided.contains(&(true, name))));
        // SAFETY: `raw` is this instance's, and has `version` and the extensions.
        let mut features = unsafe { Features::query(instance, raw, version, &offered, &v11, &v12) };
        ensure!(features.timeline_semaphores(), Unavailable, "{name} has no timeline semaphores");
        if quirks.uniform_queries {
            features.drop_nonuniform_images();
        }
        // With depth unrestricted, any bytes can be copied into an image of floating-point depth.
        let others = [
            ext::depth_range_unrestricted::NAME,
            ext::memory_budget::NAME,
            ext::robustness2::NAME,
            ext::shader_atomic_float::NAME,
            khr::portability_subset::NAME,
        ];
        let swapchain = [khr::swapchain::NAME, khr::swapchain_mutable_format::NAME];
        let swapchain = swapchain.into_iter().filter(|_| instance.surfaces.contains(&khr::surface::NAME));
        let mut extensions = offered.select(sharing::EXTENSIONS.into_iter().chain(others).chain(swapchain));
        if let Some(enabled) = enabled {
            features.keep_only(&enabled.features);
            ensure!(
                features.timeline_semaphores(),
                InvalidUsage,
                "the feature {REQUIRED} is not among those that are on"
            );
            extensions.retain(|name| enabled.extensions.iter().any(|on| **on == **name));
        }

        // `synchronization2` lets a buffer that two families share go to a foreign one, and gives a software driver
        // cheaper barriers. Elsewhere it would only keep the validation layer from reporting what Vulkan 1.2 forbids.
        let kind = kind(properties.device_type);
        let shares_with_foreign =
            families.are_several() && extensions.contains(&ext::queue_family_foreign::NAME);
        if !shares_with_foreign && kind != AdapterKind::Software {
            features.drop_synchronization2();
        }

        let memory_types = MemoryTypes::new(&memory, kind);
        // SAFETY: `raw` is this instance's, and offers the extensions.
        let sharing = unsafe { Support::query(instance, raw, &extensions, usage(&features)) };
        let import_alignment = extensions
            .contains(&ext::external_memory_host::NAME)
            // SAFETY: `raw` is this instance's, and offers the extension.
            .then(|| unsafe { sharing::import_alignment(instance, raw, usage(&features)) })
            .flatten();

        let mut info = AdapterInfo::default();
        info.backend = crate::NAME;
        info.name = name;
        info.driver = driver;
        info.kind = kind;
        info.uuid = Some(v11.device_uuid).filter(|uuid| *uuid != [0; 16]);
        info.driver_uuid = Some(v11.driver_uuid);
        // Vendor numbers above 16 bits are Khronos's own, for those who have none from PCI.
        info.pci_id =
            (properties.vendor_id <= 0xffff).then_some([properties.vendor_id, properties.device_id]);
        info.pci_address = offered.has(ext::pci_bus_info::NAME).then_some([
            bus.pci_domain,
            bus.pci_bus,
            bus.pci_device,
            bus.pci_function,
        ]);
        if enabled.is_none() {
            info.options = vec![STAGED, NONCOHERENT, VALIDATE];
        }
        let largest =
            v11.max_memory_allocation_size.min(v13.max_buffer_size).min(memory_types.largest_heap());
        info.limits = limits(&properties.limits, largest, &quirks);
        info.limits.max_table_slots = table_slots(&properties.limits, v11.max_per_set_descriptors);
        if features.multi_draw_indirect() {
            // A second command would start `draw_index` again.
            info.limits.max_indirect_draws =
                MAX_INDIRECT_DRAWS.min(properties.limits.max_draw_indirect_count);
        }
        info.features.timestamps = families.general.timestamp_bits > 0;
        info.features.buffer_addresses = features.buffer_addresses();
        features.describe_kernels(&mut info);
        features.describe_graphics(families.general.draws, &mut info);
        info.features.depth_resolve = info.features.rendering && !quirks.separate_resolves;
        info.features.presentation = info.features.rendering && extensions.contains(&khr::swapchain::NAME);
        info.features.pinning = import_alignment.is_some();
        (info.features.exports, info.features.imports) = (sharing.exports, sharing.imports);
        info.features.transfer_queue = families.transfer.is_some();
        info.features.compute_queue = families.compute.is_some();

        let (instance, allocated) = (instance.clone(), AllocatedBytes::of(&info));
        Ok(Self {
            instance,
            raw,
            info,
            properties,
            features,
            extensions,
            families,
            memory_types,
            import_alignment,
            sharing,
            quirks,
            stride_alignment: is_subset.then_some(subset.min_vertex_input_binding_stride_alignment.max(1)),
            allocated,
        })
    }

    /// Refuses a call that `needs` a `feature` of the portability subset, unless the device has that.
    pub(crate) fn check_subset(&self, feature: Subset, needs: bool, remedy: &str) -> Result<()> {
        let (driver, lacked) = (&self.info.driver, self.features.lacked(feature).filter(|_| needs));
        lacked
            .map_or(Ok(()), |name| Err(error!(Unsupported, "{name} is off on the driver {driver}; {remedy}")))
    }

    /// The same card, seen through the validation layer.
    fn validated(&self) -> Result<Self> {
        let identity = |info: &AdapterInfo| (info.uuid, info.name.clone(), info.driver.clone());
        let mut twins = Self::enumerate(&Instance::validated()?)?.into_iter().flatten();
        twins.find(|twin| identity(&twin.info) == identity(&self.info)).ok_or_else(|| {
            error!(Unavailable, "{} does not appear under the validation layer", self.info.name)
        })
    }
}

// SAFETY: the limits are the driver's, or lower.
unsafe impl NativeAdapter for Adapter {
    fn info(&self) -> &AdapterInfo {
        &self.info
    }

    fn heap_usage(&self) -> Result<HeapUsage> {
        let (heap, size) = self.memory_types.own_heap();
        let (used, budget) = if self.extensions.contains(&ext::memory_budget::NAME) {
            let mut budgets = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
            let mut memory = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budgets);
            // SAFETY: the device offers the extension that the chained structure comes from.
            unsafe { self.instance.get_physical_device_memory_properties2(self.raw, &mut memory) };
            (budgets.heap_usage[heap], budgets.heap_budget[heap])
        } else {
            (self.allocated.get(), size)
        };
        Ok(HeapUsage::new(used, budget.saturating_sub(used)))
    }

    fn open(&self, options: &Options) -> Result<Box<dyn NativeDevice>> {
        let adapter = if options.has(VALIDATE) { self.validated()? } else { self.clone() };
        Ok(Box::new(Device::open(adapter, options)?))
    }
}

fn text(string: Option<&CStr>) -> String {
    string.unwrap_or_default().to_string_lossy().into_owned()
}

fn kind(device_type: vk::PhysicalDeviceType) -> AdapterKind {
    match device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => AdapterKind::Discrete,
        vk::PhysicalDeviceType::INTEGRATED_GPU => AdapterKind::Integrated,
        vk::PhysicalDeviceType::CPU => AdapterKind::Software,
        _ => AdapterKind::Other,
    }
}

/// A pipeline's layout counts each table at the most slots that one can have. This leaves room for three tables, and as many
/// other images again as one holds.
fn table_slots(driver: &vk::PhysicalDeviceLimits, per_set: u32) -> u32 {
    let images = (driver.max_per_stage_descriptor_sampled_images)
        .min(driver.max_descriptor_set_sampled_images)
        .min(driver.max_per_stage_resources);
    (images.min(per_set) / 4).min(MAX_TABLE_SLOTS)
}

fn limits(driver: &vk::PhysicalDeviceLimits, largest_allocation: u64, quirks: &Quirks) -> Limits {
    let mut limits = Limits::default();
    let addressable = if quirks.small_buffers { i32::MAX as u64 } else { isize::MAX as u64 };
    // Whole units of the largest alignment, so that padding never takes a buffer past the driver's limit.
    limits.max_buffer_size = largest_allocation.min(addressable) / MAX_ALIGNMENT * MAX_ALIGNMENT;
    limits.max_buffer_alignment = MAX_ALIGNMENT;
    limits.binding_alignment =
        driver.min_storage_buffer_offset_alignment.max(driver.min_uniform_buffer_offset_alignment);
    limits.max_binding_size = driver.max_storage_buffer_range.into();
    limits.max_bindings = MAX_BINDINGS
        .min(driver.max_per_stage_descriptor_storage_buffers)
        .min(driver.max_descriptor_set_storage_buffers)
        .min(driver.max_per_stage_resources);
    limits.max_workgroup_memory = driver.max_compute_shared_memory_size;
    limits.max_groups = driver.max_compute_work_group_count;
    if quirks.counted_groups {
        limits.max_total_groups = i32::MAX as u64;
    }
    limits.max_workgroup_size = driver.max_compute_work_group_size;
    limits.max_workgroup_invocations = driver.max_compute_work_group_invocations;

    limits.max_image_extent_1d = driver.max_image_dimension1_d.min(limits.max_image_extent_1d);
    limits.max_image_extent_2d = driver.max_image_dimension2_d.min(limits.max_image_extent_2d);
    limits.max_image_extent_3d = driver.max_image_dimension3_d.min(limits.max_image_extent_3d);
    limits.max_image_layers = driver.max_image_array_layers;
    limits.max_sets = limits.max_sets.min(driver.max_bound_descriptor_sets);
    limits.max_anisotropy = driver.max_sampler_anisotropy as u32;
    limits.max_lod_bias = driver.max_sampler_lod_bias as u32;
    limits.max_color_targets = driver.max_color_attachments;
    let sides = [driver.max_framebuffer_width, driver.max_framebuffer_height];
    limits.max_target_extent =
        sides.into_iter().chain(driver.max_viewport_dimensions).fold(u32::MAX, u32::min);
    limits.max_vertex_buffers = driver.max_vertex_input_bindings;
    limits.max_vertex_attributes = driver.max_vertex_input_attributes;
    limits.max_vertex_stride = driver
        .max_vertex_input_binding_stride
        .min(driver.max_vertex_input_attribute_offset.saturating_add(1));
    limits.max_line_width = driver.line_width_range[1] as u32;
    limits.max_indirect_draws = MAX_INDIRECT_DRAWS;
    limits.max_occlusion_queries = MAX_OCCLUSION_QUERIES;
    limits
}
