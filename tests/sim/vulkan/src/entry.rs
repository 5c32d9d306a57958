//! What the loader calls: lavapipe's entry points, with our hooks in place of its functions.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use ash::vk;
use libloading::Library;
use rustc_hash::FxHashMap;

use crate::hook::{Hook, hooks};
use crate::{card, commands, device, driver, memory, objects, queue, resource, semaphore};

const LAVAPIPE: &str = "SIM_VULKAN_LAVAPIPE";
/// Functions that would get past the card, unless they have a hook.
const WITHHELD: [&str; 3] = ["vkQueue", "vkMapMemory", "vkUnmapMemory"];

struct Lavapipe {
    negotiate: unsafe extern "system" fn(*mut u32) -> vk::Result,
    of_instance: vk::PFN_vkGetInstanceProcAddr,
    of_physical_device: vk::PFN_vkGetInstanceProcAddr,
    _library: Library,
}

static NEXT: LazyLock<Option<Lavapipe>> = LazyLock::new(|| {
    load().inspect_err(|reason| eprintln!("sim-vulkan: {LAVAPIPE} names no Vulkan driver: {reason}")).ok()
});

fn load() -> Result<Lavapipe, libloading::Error> {
    // SAFETY: the library is a Vulkan driver, whose entry points have these types and live as long as it.
    unsafe {
        let library = Library::new(std::env::var_os(LAVAPIPE).unwrap_or_else(|| "libvulkan_lvp.so".into()))?;
        Ok(Lavapipe {
            negotiate: *library.get("vk_icdNegotiateLoaderICDInterfaceVersion")?,
            of_instance: *library.get("vk_icdGetInstanceProcAddr")?,
            of_physical_device: *library.get("vk_icdGetPhysicalDeviceProcAddr")?,
            _library: library,
        })
    }
}

struct Hooks(FxHashMap<&'static str, Hook>);

// SAFETY: the pointers are those of functions.
unsafe impl Send for Hooks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Hooks {}

static HOOKS: LazyLock<Hooks> = LazyLock::new(|| {
    let tables = [
        own,
        card::table,
        commands::pools,
        commands::transfers,
        commands::draws,
        commands::general,
        device::table,
        driver::table,
        memory::table,
        objects::plain,
        objects::others,
        objects::updates,
        queue::table,
        resource::table,
        semaphore::table,
    ];
    Hooks(tables.into_iter().flat_map(|table| table()).map(|hook| (hook.name, hook)).collect())
});

/// Lavapipe's own `vkGetDeviceProcAddr`, for the card's calls to it.
///
/// # Safety
/// The loader has asked for that function.
pub(crate) unsafe fn next_of_device() -> vk::PFN_vkGetDeviceProcAddr {
    // SAFETY: by then `substitute` has stored it.
    unsafe { transmute(HOOKS.0["vkGetDeviceProcAddr"].next.load(Ordering::Relaxed)) }
}

/// What to hand out where lavapipe has `next` for `name`.
unsafe fn substitute(name: *const c_char, next: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    // SAFETY: the loader passes a C string.
    let (name, next) = (unsafe { CStr::from_ptr(name) }.to_str().ok()?, next?);
    let promoted = || HOOKS.0.get(name.strip_suffix("KHR")?);
    let Some(hook) = HOOKS.0.get(name).or_else(promoted) else {
        return Some(next).filter(|_| !WITHHELD.iter().any(|start| name.starts_with(start)));
    };
    hook.next.store(next as *mut c_void, Ordering::Relaxed);
    // SAFETY: `ours` is a function, which the caller casts to the type that goes with its name.
    unsafe { transmute(hook.ours) }
}

hooks! { own:
    fn vkGetDeviceProcAddr(next, device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
        substitute(name, next(device, name))
    }

    fn vkGetInstanceProcAddr(next, instance: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
        substitute(name, next(instance, name))
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: *mut u32) -> vk::Result {
    // From version 7 on, the loader may look for the entry points through the one below.
    const NEWEST: u32 = 6;
    let Some(next) = &*NEXT else { return vk::Result::ERROR_INCOMPATIBLE_DRIVER };
    // SAFETY: the loader passes its version, to be lowered.
    unsafe {
        *version = NEWEST.min(*version);
        (next.negotiate)(version)
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the loader's arguments are passed on.
    unsafe { substitute(name, (NEXT.as_ref()?.of_instance)(instance, name)) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the loader's arguments are passed on.
    unsafe { substitute(name, (NEXT.as_ref()?.of_physical_device)(instance, name)) }
}
