//! The loader, and the instances that adapters and devices share.

use std::ffi::{CStr, CString};
use std::ops::Deref;
use std::sync::{Arc, LazyLock, Weak};

use ash::vk::Handle;
use ash::{ext, khr, vk};
use parking_lot::Mutex;
use rhi_core::backend::Release;
use rhi_core::backend::driver_call;
use rhi_core::{Error, ErrorKind, Result, ensure, error};

use crate::embed::InstanceHandles;
use crate::error::Outcome;
use crate::present;
use crate::validation::{self, Messenger};

/// The oldest version that has timeline semaphores in its core.
pub(crate) const OLDEST_VERSION: u32 = vk::API_VERSION_1_2;
/// The newest version whose features the backend turns on.
pub(crate) const NEWEST_VERSION: u32 = vk::API_VERSION_1_3;

const INSTALL_LOADER: &str = "install your GPU's driver, or on Debian libvulkan1 and mesa-vulkan-drivers";
const INSTALL_DRIVER: &str = "install your GPU's driver, or on Debian mesa-vulkan-drivers";

/// The loader is never unloaded, since it must outlive every function that came from it.
static LOADER: LazyLock<Result<ash::Entry>> = LazyLock::new(|| {
    // SAFETY: this runs the initialisers of the system's Vulkan loader, which is trusted as libc is.
    unsafe { ash::Entry::load() }
        .map_err(|cause| error!(Unavailable, "the Vulkan loader did not load ({cause}); {INSTALL_LOADER}"))
});

/// A `VkInstance`.
pub(crate) struct Instance {
    raw: ash::Instance,
    messenger: Option<Messenger>,
    /// Objects can be named, and commands grouped.
    pub(crate) debug_utils: bool,
    /// The extensions for windows that are on.
    pub(crate) surfaces: Vec<&'static CStr>,
    /// The newest version that may be used.
    pub(crate) version: u32,
    get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// For the application's instance, which is not destroyed. Everything holds the instance, so this is last.
    adopted: Option<Release>,
}

impl Instance {
    /// The process's instance, which lives while anything uses it.
    pub(crate) fn plain() -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Instance>> = Mutex::new(Weak::new());
        Self::share(&SHARED, false)
    }

    /// Its twin under the validation layer, so that only the devices that ask for checks pay for them.
    pub(crate) fn validated() -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Instance>> = Mutex::new(Weak::new());
        Self::share(&SHARED, true)
    }

    fn share(slot: &Mutex<Weak<Self>>, validate: bool) -> Result<Arc<Self>> {
        let mut slot = slot.lock();
        if let Some(instance) = slot.upgrade() {
            return Ok(instance);
        }
        let instance = Arc::new(Self::new(LOADER.as_ref().map_err(Error::clone)?, validate)?);
        *slot = Arc::downgrade(&instance);
        Ok(instance)
    }

    fn new(loader: &ash::Entry, validate: bool) -> Result<Self> {
        // SAFETY: a query with no arguments.
        let version = unsafe { loader.try_enumerate_instance_version() }.of("vkEnumerateInstanceVersion")?;
        check_version("the loader", version.unwrap_or(vk::API_VERSION_1_0))?;
        let offered = Extensions::of_instance(loader, None)?;
        let mut extensions = offered.select([ext::debug_utils::NAME, khr::portability_enumeration::NAME]);
        let surfaces = offered.select(present::wanted_extensions(|name| std::env::var_os(name).is_some()));
        extensions.extend(&surfaces);
        let debug_utils = validate || offered.has(ext::debug_utils::NAME);

        let application = vk::ApplicationInfo::default().engine_name(c"CrossRHI").api_version(NEWEST_VERSION);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if offered.has(khr::portability_enumeration::NAME) {
            info.flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let mut layer = validate.then(|| validation::Layer::find(loader)).transpose()?;
        if let Some(layer) = &mut layer {
            info = layer.enable(info, &mut extensions);
        }
        let extensions: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: all that `info` points to outlives the call, and the loader is never unloaded.
        let raw = unsafe { loader.create_instance(&info.enabled_extension_names(&extensions), None) }
            .of("vkCreateInstance")
            .map_err(blame_driver)?;

        let get_proc_addr = loader.static_fn().get_instance_proc_addr;
        let mut instance = Self {
            raw,
            messenger: None,
            debug_utils,
            surfaces,
            version: NEWEST_VERSION,
            get_proc_addr,
            adopted: None,
        };
        if validate {
            // SAFETY: the instance has debug utils, and its `Drop` destroys the messenger first.
            instance.messenger = Some(unsafe { Messenger::new(loader, &instance.raw) }?);
        }
        Ok(instance)
    }

    /// # Safety
    /// The handles are valid until `release` is dropped.
    pub(crate) unsafe fn adopt(
        handles: &InstanceHandles,
        extensions: &[CString],
        release: Release,
    ) -> Result<Arc<Self>> {
        check_version("the instance", handles.api_version)?;
        // SAFETY: the caller vouches that the pointer is null or that function.
        let given: Option<vk::PFN_vkGetInstanceProcAddr> =
            unsafe { std::mem::transmute(handles.get_instance_proc_addr) };
        let get_proc_addr = match given {
            Some(function) => function,
            None => LOADER.as_ref().map_err(Error::clone)?.static_fn().get_instance_proc_addr,
        };
        let entry = ash::StaticFn { get_instance_proc_addr: get_proc_addr };
        // SAFETY: the caller vouches that the function is this instance's.
        let raw = unsafe { ash::Instance::load(&entry, vk::Instance::from_raw(handles.instance)) };
        let version = handles.api_version.min(NEWEST_VERSION);
        let is_on = |name: &&CStr| extensions.iter().any(|on| **on == **name);
        Ok(Arc::new(Self {
            raw,
            messenger: None,
            debug_utils: is_on(&ext::debug_utils::NAME),
            surfaces: present::INSTANCE_EXTENSIONS.into_iter().filter(is_on).collect(),
            version,
            get_proc_addr,
            adopted: Some(release),
        }))
    }

    /// What loads the functions of its extensions.
    pub(crate) fn entry(&self) -> ash::Entry {
        // SAFETY: the function is a loader's, and valid for as long as the instance.
        unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr: self.get_proc_addr }) }
    }

    pub(crate) fn handles(&self, device: vk::PhysicalDevice) -> InstanceHandles {
        let handles = InstanceHandles::new(self.handle().as_raw(), device.as_raw(), self.version);
        InstanceHandles { get_instance_proc_addr: self.get_proc_addr as _, ..handles }
    }

    /// The physical devices, of which there is at least one.
    pub(crate) fn physical_devices(&self) -> Result<Vec<vk::PhysicalDevice>> {
        // SAFETY: the instance is alive.
        let found = unsafe { self.enumerate_physical_devices() }
            .of("vkEnumeratePhysicalDevices")
            .map_err(blame_driver)?;
        ensure!(!found.is_empty(), Unavailable, "no Vulkan driver has a device; {INSTALL_DRIVER}");
        Ok(found)
    }
}

impl Deref for Instance {
    type Target = ash::Instance;

    fn deref(&self) -> &ash::Instance {
        &self.raw
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let Ok(_call) = driver_call() else { return };
        self.messenger = None;
        if self.adopted.is_some() {
            return;
        }
        // SAFETY: every device holds the instance, so it has no children left.
        unsafe { self.raw.destroy_instance(None) };
    }
}

fn blame_driver(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Unavailable => error!(Unavailable, "no Vulkan driver works ({error}); {INSTALL_DRIVER}"),
        _ => error,
    }
}

/// Refuses a loader or a device that is older than Vulkan 1.2.
pub(crate) fn check_version(subject: &str, version: u32) -> Result<()> {
    ensure!(
        version >= OLDEST_VERSION,
        Unavailable,
        "{subject} has Vulkan {}.{}, and 1.2 is needed; update the driver",
        vk::api_version_major(version),
        vk::api_version_minor(version)
    );
    Ok(())
}

/// The extensions that a loader, a layer or a device offers.
pub(crate) struct Extensions(pub(crate) Vec<vk::ExtensionProperties>);

impl Extensions {
    pub(crate) fn of_instance(loader: &ash::Entry, layer: Option<&CStr>) -> Result<Self> {
        // SAFETY: a query, whose one argument is a C string.
        let found = unsafe { loader.enumerate_instance_extension_properties(layer) };
        found.of("vkEnumerateInstanceExtensionProperties").map(Self)
    }

    pub(crate) fn has(&self, name: &CStr) -> bool {
        self.0.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
    }

    /// Those of `wanted` that are on offer.
    pub(crate) fn select(&self, wanted: impl IntoIterator<Item = &'static CStr>) -> Vec<&'static CStr> {
        wanted.into_iter().filter(|name| self.has(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_device_is_refused_with_its_version_and_a_remedy() {
        let error = check_version("Old GPU", vk::make_api_version(0, 1, 1, 130)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!(error.to_string(), "Old GPU has Vulkan 1.1, and 1.2 is needed; update the driver");
        assert_eq!(check_version("New GPU", vk::make_api_version(0, 1, 2, 0)), Ok(()));
    }
}
