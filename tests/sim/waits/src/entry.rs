//! The layer's side of the loader's interface, and the calls that it watches.
//!
//! Each function relies on the program and the loader to keep Vulkan's rules for the pointers that it passes on.

#![allow(non_snake_case)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use crate::history::{Batch, History, Point};

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

#[repr(C)]
struct Negotiation {
    _header: [usize; 2],
    version: u32,
    of_instance: vk::PFN_vkGetInstanceProcAddr,
    of_device: vk::PFN_vkGetDeviceProcAddr,
}

/// The loader's structure in a chain. With `function` 0, it lists the layers below.
#[repr(C)]
struct LoaderInfo {
    kind: vk::StructureType,
    next: *mut LoaderInfo,
    function: u32,
    link: *const Link,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Link {
    next: *const Link,
    of_instance: vk::PFN_vkGetInstanceProcAddr,
    /// Only in a device's chain.
    of_device: Option<vk::PFN_vkGetDeviceProcAddr>,
}

struct Device {
    next: ash::Device,
    of_device: vk::PFN_vkGetDeviceProcAddr,
    history: Mutex<History>,
}

/// By dispatch table, which an object shares with its parent. An entry stays until its table is reused.
static INSTANCES: Mutex<BTreeMap<usize, (vk::Instance, vk::PFN_vkGetInstanceProcAddr)>> =
    Mutex::new(BTreeMap::new());
static DEVICES: Mutex<BTreeMap<usize, Arc<Device>>> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// The object is dispatchable, and alive.
unsafe fn table(object: impl Handle) -> usize {
    // SAFETY: the loader keeps the table's address in the object's first word.
    unsafe { *ptr::with_exposed_provenance(object.as_raw() as usize) }
}

/// # Safety
/// As for [`table`].
unsafe fn device_of(object: impl Handle) -> Arc<Device> {
    // SAFETY: the caller's promise.
    lock(&DEVICES)[&unsafe { table(object) }].clone()
}

/// The first structure of this kind in a chain that `fits`.
///
/// # Safety
/// The chain is valid.
unsafe fn find(
    chain: *const c_void,
    kind: vk::StructureType,
    fits: impl Fn(*mut LoaderInfo) -> bool,
) -> *mut LoaderInfo {
    let mut info = chain.cast::<LoaderInfo>().cast_mut();
    // SAFETY: each structure starts with its kind and the next one.
    unsafe {
        while !info.is_null() && ((*info).kind != kind || !fits(info)) {
            info = (*info).next;
        }
    }
    info
}

/// Takes this layer's link from the chain of a call that creates an instance or a device.
///
/// # Safety
/// The loader has made the chain.
unsafe fn take_link(chain: *const c_void, kind: vk::StructureType) -> Link {
    // SAFETY: the loader has added the list, with a link for this layer.
    unsafe {
        let info = find(chain, kind, |info| (*info).function == 0);
        let link = *(*info).link;
        (*info).link = link.next;
        link
    }
}

/// # Safety
/// Unless `count` is 0, both arrays have that many elements.
unsafe fn points(semaphores: *const vk::Semaphore, values: *const u64, count: u32) -> Vec<Point> {
    // SAFETY: the caller's promise.
    let point = |index: usize| unsafe { (*semaphores.add(index), *values.add(index)) };
    // A binary semaphore has no value.
    (0..count as usize).map(point).filter(|point| point.1 > 0).collect()
}

impl Device {
    /// Waits in a form from which the layer below concludes nothing: for either of two points.
    ///
    /// # Safety
    /// The semaphore is one of this device's timelines.
    unsafe fn wait_unseen(&self, (semaphore, value): Point, timeout: u64) -> VkResult<()> {
        let (semaphores, values) = ([semaphore; 2], [value; 2]);
        let either = vk::SemaphoreWaitInfo::default().flags(vk::SemaphoreWaitFlags::ANY);
        // SAFETY: the caller's promise.
        unsafe { self.next.wait_semaphores(&either.semaphores(&semaphores).values(&values), timeout) }
    }

    /// Shows the layer below that a point has been reached, and all that this implies. A later value of a semaphore makes it
    /// forget the earlier ones, even if another queue signalled those, so they come first.
    fn report(&self, history: &mut History, reached: Point) {
        for (semaphore, value) in history.implied_by(reached) {
            let (semaphores, values) = ([semaphore], [value]);
            let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
            // SAFETY: a semaphore leaves the history before it is destroyed. A lost device shows in the program's own calls.
            _ = unsafe { self.next.wait_semaphores(&info, 0) };
        }
    }

    /// Reads a counter. The layer below sees the reading only if no batch can have ended unreported meanwhile. It would also
    /// take a counter of 0 to mean that the first batch has ended.
    ///
    /// # Safety
    /// The semaphore is one of this device's timelines.
    unsafe fn counter(&self, semaphore: vk::Semaphore) -> VkResult<u64> {
        // SAFETY: the caller's promise.
        let has_reached = |value: u64| match unsafe { self.wait_unseen((semaphore, value), 0) } {
            Err(vk::Result::TIMEOUT) => Ok(false),
            outcome => outcome.map(|()| true),
        };
        let mut history = lock(&self.history);
        while let Some(next) = history.next_value(semaphore) {
            if has_reached(next)? {
                self.report(&mut history, (semaphore, next));
            } else if has_reached(next - 1)? {
                return Ok(next - 1);
            } else {
                break;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.next.get_semaphore_counter_value(semaphore) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(out: *mut Negotiation) -> vk::Result {
    // SAFETY: the loader passes its structure.
    unsafe { ((*out).version, (*out).of_instance, (*out).of_device) = (2, of_instance, of_device) };
    vk::Result::SUCCESS
}

unsafe extern "system" fn of_instance(instance: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller casts a function to the type that goes with its name.
    unsafe {
        let ours: *const () = match CStr::from_ptr(name).to_bytes() {
            b"vkGetInstanceProcAddr" => of_instance as _,
            b"vkGetDeviceProcAddr" => of_device as _,
            b"vkCreateInstance" => create_instance as _,
            b"vkCreateDevice" => create_device as _,
            _ if instance.is_null() => ptr::null(),
            _ => {
                let (_, next) = lock(&INSTANCES)[&table(instance)];
                return substitute(name, next(instance, name));
            }
        };
        transmute::<*const (), vk::PFN_vkVoidFunction>(ours)
    }
}

unsafe extern "system" fn of_device(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the loader's arguments are passed on.
    unsafe { substitute(name, (device_of(device).of_device)(device, name)) }
}

/// What to hand out where the layer below has `next` for `name`.
unsafe fn substitute(name: *const c_char, next: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller casts a function to the type that goes with its name.
    unsafe {
        let ours: *const () = match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => of_device as _,
            b"vkQueueSubmit" => submit as _,
            b"vkWaitSemaphores" => wait as _,
            b"vkGetSemaphoreCounterValue" => read as _,
            b"vkDestroySemaphore" => destroy as _,
            b"vkSetDebugUtilsObjectNameEXT" => set_name as _,
            _ => return next,
        };
        next.and(transmute::<*const (), vk::PFN_vkVoidFunction>(ours))
    }
}

unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: Allocator<'_>,
    out: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the function has the type that goes with its name, and gets the loader's arguments.
    unsafe {
        let next = take_link((*info).p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO).of_instance;
        let create: vk::PFN_vkCreateInstance =
            transmute(next(vk::Instance::null(), c"vkCreateInstance".as_ptr()));
        let code = create(info, allocator, out);
        lock(&INSTANCES).extend(code.result().map(|()| (table(*out), (*out, next))));
        code
    }
}

unsafe extern "system" fn create_device(
    card: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: Allocator<'_>,
    out: *mut vk::Device,
) -> vk::Result {
    // SAFETY: as above.
    unsafe {
        let (link, (instance, _)) = (
            take_link((*info).p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO),
            lock(&INSTANCES)[&table(card)],
        );
        let create: vk::PFN_vkCreateDevice =
            transmute((link.of_instance)(instance, c"vkCreateDevice".as_ptr()));
        let code = create(card, info, allocator, out);
        if let (vk::Result::SUCCESS, Some(of_device)) = (code, link.of_device) {
            let next = ash::Device::load_with(|name| transmute(of_device(*out, name.as_ptr())), *out);
            lock(&DEVICES)
                .insert(table(*out), Arc::new(Device { next, of_device, history: Mutex::default() }));
        }
        code
    }
}

unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the program's arguments are valid, and are passed on.
    unsafe {
        let device = device_of(queue);
        let mut history = lock(&device.history);
        let code = (device.next.fp_v1_0().queue_submit)(queue, count, infos, fence);
        for info in
            (0..count as usize).map(|index| &*infos.add(index)).filter(|_| code == vk::Result::SUCCESS)
        {
            let values = find(info.p_next, vk::StructureType::TIMELINE_SEMAPHORE_SUBMIT_INFO, |_| true);
            let Some(values) = values.cast::<vk::TimelineSemaphoreSubmitInfo<'_>>().as_ref() else {
                continue;
            };
            let waits = points(
                info.p_wait_semaphores,
                values.p_wait_semaphore_values,
                values.wait_semaphore_value_count,
            );
            let signals = points(
                info.p_signal_semaphores,
                values.p_signal_semaphore_values,
                values.signal_semaphore_value_count,
            );
            history.add(queue, Batch { waits, signals });
        }
        code
    }
}

unsafe extern "system" fn wait(
    raw: vk::Device,
    info: *const vk::SemaphoreWaitInfo<'_>,
    timeout: u64,
) -> vk::Result {
    // SAFETY: as above.
    unsafe {
        let (device, info, start) = (device_of(raw), &*info, Instant::now());
        if info.flags.contains(vk::SemaphoreWaitFlags::ANY) && info.semaphore_count > 1 {
            return (device.next.fp_v1_2().wait_semaphores)(raw, info, timeout);
        }
        let seen = points(info.p_semaphores, info.p_values, info.semaphore_count);
        // Blocking with the lock held would keep out the submission that ends the wait.
        let left = || timeout.saturating_sub(start.elapsed().as_nanos() as u64);
        if let Err(code) = seen.iter().try_for_each(|point| device.wait_unseen(*point, left())) {
            return code;
        }
        // The lock keeps submissions out of the layer below until it has learnt everything.
        let mut history = lock(&device.history);
        seen.into_iter().for_each(|point| device.report(&mut history, point));
        vk::Result::SUCCESS
    }
}

unsafe extern "system" fn read(raw: vk::Device, semaphore: vk::Semaphore, out: *mut u64) -> vk::Result {
    // SAFETY: as above.
    unsafe {
        device_of(raw).counter(semaphore).map(|value| *out = value).err().unwrap_or(vk::Result::SUCCESS)
    }
}

unsafe extern "system" fn destroy(raw: vk::Device, semaphore: vk::Semaphore, allocator: Allocator<'_>) {
    // SAFETY: as above.
    unsafe {
        let device = device_of(raw);
        lock(&device.history).forget(semaphore);
        (device.next.fp_v1_0().destroy_semaphore)(raw, semaphore, allocator);
    }
}

/// Nothing may use a semaphore while it is named, and so this layer does not either.
unsafe extern "system" fn set_name(
    raw: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: as above, and the function has the type that goes with its name.
    unsafe {
        let device = device_of(raw);
        let next: vk::PFN_vkSetDebugUtilsObjectNameEXT =
            transmute((device.of_device)(raw, c"vkSetDebugUtilsObjectNameEXT".as_ptr()));
        let _history = lock(&device.history);
        next(raw, info)
    }
}
