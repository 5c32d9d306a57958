//! The `VkDevice`, and the ownership of what is made from it.

use std::ffi::CStr;
use std::ops::Deref;
use std::sync::Arc;

use ash::{ext, vk};
use rhi_core::Result;
use rhi_core::backend::driver_call;

use crate::adapter::Adapter;
use crate::error::Outcome;

/// A `VkDevice`. Each of its objects holds it, so it is destroyed last.
pub(crate) struct RawDevice {
    raw: ash::Device,
    pub(crate) debug_utils: Option<ext::debug_utils::Device>,
    /// Each [`StandaloneMemory`](crate::memory::StandaloneMemory) holds a clone, so the strong count counts them.
    pub(crate) standalone_count: Arc<()>,
    /// Each sampler holds a clone, likewise.
    pub(crate) samplers: Arc<()>,
    /// The application made it, and destroys it.
    adopted: bool,
    pub(crate) adapter: Adapter,
}

impl RawDevice {
    /// Makes a device with the adapter's queues, extensions and features.
    pub(crate) fn new(adapter: Adapter) -> Result<Arc<Self>> {
        let queues: Vec<_> = adapter.families.iter().map(|family| family.create_info()).collect();
        let extensions: Vec<_> = adapter.extensions.iter().map(|name| name.as_ptr()).collect();
        let mut features = adapter.features;
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let info = features.enable(info.enabled_extension_names(&extensions));
        let instance = &adapter.instance;
        // SAFETY: the adapter offers all that is asked for, and keeps its instance alive.
        let raw = unsafe { instance.create_device(adapter.raw, &info, None) }.of("vkCreateDevice")?;
        Ok(Self::around(raw, adapter, false))
    }

    /// # Safety
    /// `handle` is a device of `adapter`, with all that the adapter lists turned on, and outlives its instance.
    pub(crate) unsafe fn adopt(adapter: Adapter, handle: vk::Device) -> Arc<Self> {
        // SAFETY: the caller vouches for the handle.
        Self::around(unsafe { ash::Device::load(adapter.instance.fp_v1_0(), handle) }, adapter, true)
    }

    fn around(raw: ash::Device, adapter: Adapter, adopted: bool) -> Arc<Self> {
        let debug_utils =
            adapter.instance.debug_utils.then(|| ext::debug_utils::Device::new(&adapter.instance, &raw));
        Arc::new(Self {
            raw,
            debug_utils,
            standalone_count: Arc::new(()),
            samplers: Arc::new(()),
            adopted,
            adapter,
        })
    }

    /// Takes charge of `handle`.
    ///
    /// # Safety
    /// The handle is this device's and has no other owner. No work uses it when the owner is dropped.
    pub(crate) unsafe fn own<H: Destroy>(self: &Arc<Self>, handle: H) -> Owned<H> {
        Owned { handle, device: self.clone() }
    }
}

impl Deref for RawDevice {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for RawDevice {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        if self.adopted {
            return;
        }
        // SAFETY: every child holds the device, so none is left, and with the streams went all work.
        unsafe { self.raw.destroy_device(None) };
    }
}

/// The one owner of a device's object.
pub(crate) struct Owned<H: Destroy> {
    handle: H,
    device: Arc<RawDevice>,
}

impl<H: Destroy> Owned<H> {
    pub(crate) fn raw(&self) -> H {
        self.handle
    }

    pub(crate) fn device(&self) -> &Arc<RawDevice> {
        &self.device
    }

    /// Names the object in debuggers and in the layer's messages.
    ///
    /// # Safety
    /// No other thread is passing the object to Vulkan.
    pub(crate) unsafe fn set_name(&self, name: &str) {
        let Some(debug_utils) = &self.device.debug_utils else { return };
        let mut scratch = Vec::new();
        let name = c_label(name, &mut scratch);
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(self.handle).object_name(name);
        // SAFETY: the object is alive, and the caller has it to itself.
        if let Err(code) = unsafe { debug_utils.set_debug_utils_object_name(&info) } {
            tracing::warn!("an object could not be named {name:?}: {code:?}");
        }
    }
}

impl<H: Destroy> Drop for Owned<H> {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        // SAFETY: `RawDevice::own` demands it.
        unsafe { self.handle.destroy(&self.device) };
    }
}

/// `label` as a C string in `scratch`, with any NUL spelt out.
pub(crate) fn c_label<'a>(label: &str, scratch: &'a mut Vec<u8>) -> &'a CStr {
    scratch.clear();
    for byte in label.bytes() {
        match byte {
            0 => scratch.extend_from_slice(br"\0"),
            _ => scratch.push(byte),
        }
    }
    scratch.push(0);
    CStr::from_bytes_until_nul(scratch).unwrap_or_default()
}

/// A handle that [`Owned`] can hold.
pub(crate) trait Destroy: vk::Handle + Copy {
    /// # Safety
    /// The handle is `device`'s, and nothing uses it now or later.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! destroyed_by {
    ($($handle:ident => $call:ident,)*) => {$(
        impl Destroy for vk::$handle {
            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: the caller's promise is all that the call needs.
                unsafe { device.$call(self, None) }
            }
        }
    )*};
}

destroyed_by! {
    Buffer => destroy_buffer,

    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    DescriptorUpdateTemplate => destroy_descriptor_update_template,
    DeviceMemory => free_memory,
    Fence => destroy_fence,
    Image => destroy_image,
    ImageView => destroy_image_view,
    Pipeline => destroy_pipeline,
    PipelineCache => destroy_pipeline_cache,
    PipelineLayout => destroy_pipeline_layout,
    QueryPool => destroy_query_pool,
    Sampler => destroy_sampler,
    Semaphore => destroy_semaphore,
    ShaderModule => destroy_shader_module,
}
