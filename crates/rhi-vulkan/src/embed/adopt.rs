//! A device around the engine's `VkDevice`.

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::sync::Arc;

use ash::vk::{self, Handle};
use rhi_core::backend::{Options, Release, adopt_device, driver_call};
use rhi_core::{DeviceDesc, Result, ensure};

use crate::adapter::Adapter;
use crate::device::Device;
use crate::features::REQUIRED;
use crate::instance::Instance;
use crate::queue::{QueueLock, Queues};
use crate::raw::RawDevice;

/// An engine's instance, and the physical device that it has chosen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct InstanceHandles {
    /// The `VkInstance`.
    pub instance: u64,
    /// The `VkPhysicalDevice`.
    pub physical_device: u64,
    /// The `apiVersion` that the instance was made with: 1.2 or later.
    pub api_version: u32,
    /// The instance's `vkGetInstanceProcAddr`, or null if that is the system loader's.
    pub get_instance_proc_addr: *const c_void,
}

impl InstanceHandles {
    /// An instance of the system's loader.
    pub const fn new(instance: u64, physical_device: u64, api_version: u32) -> Self {
        Self { instance, physical_device, api_version, get_instance_proc_addr: std::ptr::null() }
    }

    /// # Safety
    /// As for [`requirements`], for as long as the adapter lives.
    unsafe fn adapter(&self, release: Release, enabled: Option<&Enabled>) -> Result<Adapter> {
        ensure!(self.instance != 0, InvalidUsage, "the VkInstance is null");
        ensure!(self.physical_device != 0, InvalidUsage, "the VkPhysicalDevice is null");
        // SAFETY: the caller vouches for the handles.
        let instance =
            unsafe { Instance::adopt(self, enabled.map_or(&[], |enabled| &enabled.extensions), release) }?;
        Adapter::inspect(&instance, vk::PhysicalDevice::from_raw(self.physical_device), enabled)
    }
}

/// What to turn on in a `VkDevice` that is to be [adopted](adopt). The physical device has all of it.
///
/// Features go by their names in the specification, such as `timelineSemaphore`, and belong to
/// `VkPhysicalDeviceFeatures` or to its counterparts for Vulkan 1.1 to 1.3.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Requirements {
    /// The features without which adoption is refused.
    pub required_features: Vec<String>,
    /// The features that buffer addresses, drawing and some kernels need.
    pub optional_features: Vec<String>,
    /// The device extensions that pinning, sharing and some of those features need. None is required.
    pub optional_extensions: Vec<&'static CStr>,
    /// A queue family that would do. So does any other that has compute.
    pub queue_family: u32,
}

/// Says what the engine should turn on when it creates its device.
///
/// # Safety
/// The handles are valid, and belong together.
pub unsafe fn requirements(instance: &InstanceHandles) -> Result<Requirements> {
    let _call = driver_call()?;
    // SAFETY: the caller vouches for the handles, and the adapter ends with this call.
    let mut adapter = unsafe { instance.adapter(Release::default(), None) }?;
    let (required_features, optional_features) = adapter.features.names().partition(|name| name == REQUIRED);
    let queue_family = adapter.families.general.index;
    Ok(Requirements {
        required_features,
        optional_features,
        optional_extensions: adapter.extensions,
        queue_family,
    })
}

/// The extensions, features and queue family that an engine has enabled on its own device.
#[derive(Debug, Default)]
pub(crate) struct Enabled {
    pub(crate) extensions: Vec<CString>,
    pub(crate) features: Vec<String>,
    pub(crate) queue_family: u32,
}

/// An engine's device and queue, for [`adopt`].
#[must_use]
pub struct AdoptDesc {
    instance: InstanceHandles,
    device: u64,
    queue: u64,
    lock: QueueLock,
    enabled: Enabled,
    desc: DeviceDesc,
    release: Release,
}

impl AdoptDesc {
    /// The `VkDevice`, and a `VkQueue` of a family that has compute.
    ///
    /// CrossRHI uses the queue from any thread, and only inside `with_lock`. That takes the engine's lock
    /// for the queue, and calls its argument once. The engine does not call CrossRHI while it holds the lock.
    pub fn new(
        instance: InstanceHandles,
        device: u64,
        queue: u64,
        queue_family: u32,
        with_lock: impl Fn(&mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        let (lock, enabled) =
            (QueueLock::Shared(Box::new(with_lock)), Enabled { queue_family, ..Enabled::default() });
        Self { instance, device, queue, lock, enabled, desc: DeviceDesc::new(), release: Release::default() }
    }

    /// Adds instance and device extensions that are on. Those that are of no use here are passed over.
    ///
    /// Windows need `VK_KHR_swapchain`, `VK_KHR_surface` and that of the window system.
    pub fn extensions(mut self, names: impl IntoIterator<Item = impl AsRef<CStr>>) -> Self {
        self.enabled.extensions.extend(names.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    /// Adds features that are on, named as in [`Requirements`]. Those of no use here are passed over.
    pub fn features(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.enabled.features.extend(names.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    /// Sets the device's memory limits.
    pub fn device(self, desc: DeviceDesc) -> Self {
        Self { desc, ..self }
    }

    /// Has `callback` called once, on any thread, when the last of CrossRHI's objects on the device has
    /// been destroyed, or the adoption is refused. It must not block.
    pub fn on_release(self, callback: impl FnOnce() + Send + 'static) -> Self {
        Self { release: Release::new(callback), ..self }
    }
}

impl fmt::Debug for AdoptDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdoptDesc")
            .field("instance", &self.instance)
            .field("enabled", &self.enabled)
            .finish_non_exhaustive()
    }
}

/// A device that works on the engine's `VkDevice` and queue. It destroys only what it creates. When the
/// last of its objects goes, it waits for the queue to be idle.
///
/// # Safety
/// `desc` is true, and its handles stay valid until its [release](AdoptDesc::on_release).
pub unsafe fn adopt(desc: AdoptDesc) -> Result<rhi_core::Device> {
    let _call = driver_call()?;
    let AdoptDesc { instance, device, queue, lock, enabled, desc, release } = desc;
    let adopt = || {
        ensure!(device != 0, InvalidUsage, "the VkDevice is null");
        ensure!(queue != 0, InvalidUsage, "the VkQueue is null");
        // SAFETY: the caller vouches for the handles until the release, which the adapter's instance holds.
        // The adapter has only what was granted, and describes the device that is made from it.
        unsafe {
            let adapter = instance.adapter(release, Some(&enabled))?;
            let queues = Queues::adopt(adapter.families.general, vk::Queue::from_raw(queue), lock);
            let raw = RawDevice::adopt(adapter.clone(), vk::Device::from_raw(device));
            adopt_device(Arc::new(adapter), Box::new(Device::new(raw, queues, &Options::default())?), &desc)
        }
    };
    adopt().map_err(|error| error.context("adopt a Vulkan device"))
}
