//! Working inside an engine that uses Vulkan itself.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use crossrhi::{Result, vulkan};
use parking_lot::Mutex;

use crate::argument::{
    Growing, OnRelease, RhiReleaseFn, Text, UserData, array, c_string, required, required_descriptor,
};
use crate::buffer::RhiBuffer;
use crate::device::{RhiDevice, RhiDeviceDesc};
use crate::embed::{RhiHandover, RhiSignal, buffers_of};
use crate::fence::RhiFence;
use crate::handle::{create, create_optional};
use crate::status::{RhiStatus, call, invalid};
use crate::stream::RhiStream;

/// An engine's Vulkan instance, and one of its physical devices.
#[repr(C)]
pub struct RhiVulkanInstance {
    instance: u64,
    physical_device: u64,
    /// The `apiVersion` that the instance was made with: 1.2 or later.
    api_version: u32,
    /// Its `vkGetInstanceProcAddr`, or null for the system loader's.
    get_instance_proc_addr: Option<unsafe extern "C" fn()>,
}

impl RhiVulkanInstance {
    fn handles(&self) -> vulkan::InstanceHandles {
        let mut handles = vulkan::InstanceHandles::new(self.instance, self.physical_device, self.api_version);
        handles.get_instance_proc_addr =
            self.get_instance_proc_addr.map_or(std::ptr::null(), |function| function as *const c_void);
        handles
    }
}

/// What a name from `rhi_vulkan_requirements` is.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum RhiVulkanNeed {
    /// A feature without which adoption is refused, such as "timelineSemaphore".
    RequiredFeature = 0,
    OptionalFeature = 1,
    OptionalExtension = 2,
}

/// Gets one name, which is valid during the call.
pub type RhiVulkanNeedFn =
    Option<unsafe extern "C" fn(need: RhiVulkanNeed, name: *const c_char, user: *mut c_void)>;

/// Takes or gives up the lock of an engine's queue. It runs on any thread.
pub type RhiLockFn = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// An engine's Vulkan device.
#[repr(C)]
pub struct RhiVulkanAdoptDesc {
    struct_size: usize,
    instance: RhiVulkanInstance,
    /// The `VkDevice`.
    device: u64,
    /// A `VkQueue` that has compute.
    queue: u64,
    queue_family: u32,
    /// The names of the features that were turned on. CrossRHI uses no others.
    features: *const *const c_char,
    feature_count: usize,
    /// The names of the device extensions that were turned on.
    extensions: *const *const c_char,
    extension_count: usize,
    /// Called around each use of the queue. Do not call CrossRHI while you hold the lock. Both are null if the engine
    /// never uses that queue.
    lock: RhiLockFn,
    unlock: RhiLockFn,
    /// May be null.
    limits: *const RhiDeviceDesc,
    /// Called once when the last user has gone, or the call is refused. May be null.
    release: RhiReleaseFn,
    user: *mut c_void,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiVulkanAdoptDesc {}

/// An engine's Vulkan buffer, which is never cleared or destroyed.
#[repr(C)]
pub struct RhiVulkanWrapDesc {
    struct_size: usize,
    /// A `VkBuffer` that is bound to memory.
    buffer: u64,
    size: u64,
    /// Its `VkBufferUsageFlags`.
    usage: u32,
    /// Where its host-coherent, host-cached memory is mapped. May be null.
    mapping: *mut c_void,
    /// May be null.
    label: Text,
    /// Called once when the last user has gone, or the call is refused. May be null.
    release: RhiReleaseFn,
    user: *mut c_void,
}

// SAFETY: it starts with its size, and zeros are valid.
unsafe impl Growing for RhiVulkanWrapDesc {}

/// # Safety
/// As for [`array`].
unsafe fn names<'a>(start: *const *const c_char, count: usize, name: &str) -> Result<Vec<&'a str>> {
    // SAFETY: the caller's promise is the same, and a `Text` is such a pointer.
    unsafe { array(start.cast::<Text>(), count, name) }?.iter().map(|text| text.get(name)).collect()
}

/// Calls `visit` on this thread for each feature and extension that the engine should turn on, and gives a queue family that would do.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_vulkan_requirements(
    instance: Option<&RhiVulkanInstance>,
    visit: RhiVulkanNeedFn,
    user: *mut c_void,
    queue_family: Option<&mut u32>,
) -> RhiStatus {
    call(|| {
        let (visit, queue_family) = (required(visit, "visit")?, required(queue_family, "queue_family")?);
        // SAFETY: C vouches for the handles.
        let wanted = unsafe { vulkan::requirements(&required(instance, "instance")?.handles()) }?;
        // SAFETY: C vouches for the callback.
        let tell = |need: RhiVulkanNeed, name: &std::ffi::CStr| unsafe { visit(need, name.as_ptr(), user) };
        wanted
            .required_features
            .iter()
            .for_each(|name| tell(RhiVulkanNeed::RequiredFeature, &c_string(name)));
        wanted
            .optional_features
            .iter()
            .for_each(|name| tell(RhiVulkanNeed::OptionalFeature, &c_string(name)));
        wanted.optional_extensions.iter().for_each(|name| tell(RhiVulkanNeed::OptionalExtension, name));
        *queue_family = wanted.queue_family;
        Ok(())
    })
}

/// Makes a device that works on an engine's `VkDevice` and queue.
///
/// Ownership: uses them until `desc->release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_vulkan_adopt(
    desc: *const RhiVulkanAdoptDesc,
    out: Option<&mut *mut RhiDevice>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its callback.
        let lent =
            unsafe { required_descriptor(desc).map(|desc| (OnRelease::new(desc.release, desc.user), desc)) };
        create(out, || {
            let (release, desc) = lent?;
            if desc.lock.is_some() != desc.unlock.is_some() {
                return Err(invalid(format_args!("only one of `lock` and `unlock` is null")));
            }
            let (theirs, ours, user) = (desc.lock.zip(desc.unlock), Mutex::new(()), UserData(desc.user));
            let with_lock = move |submit: &mut dyn FnMut()| match theirs {
                // SAFETY: C vouches for the callbacks until the release.
                Some((lock, unlock)) => unsafe {
                    lock(user.get());
                    submit();
                    unlock(user.get());
                },
                None => {
                    let _guard = ours.lock();
                    submit();
                }
            };
            // SAFETY: C vouches for the arrays, the limits and the handles.
            let device = unsafe {
                let ours = vulkan::AdoptDesc::new(
                    desc.instance.handles(),
                    desc.device,
                    desc.queue,
                    desc.queue_family,
                    with_lock,
                )
                .on_release(release.into_closure())
                .features(names(desc.features, desc.feature_count, "features")?)
                .extensions(
                    names(desc.extensions, desc.extension_count, "extensions")?.into_iter().map(c_string),
                );
                vulkan::adopt(ours.device(RhiDeviceDesc::read(desc.limits)?))
            };
            device.map(RhiDevice::new)
        })
    })
}

/// Makes a buffer around an engine's `VkBuffer`.
///
/// Ownership: uses it until `desc->release` is called, and you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_vulkan_wrap(
    device: Option<&RhiDevice>,
    desc: *const RhiVulkanWrapDesc,
    out: Option<&mut *mut RhiBuffer>,
) -> RhiStatus {
    call(|| {
        // SAFETY: C vouches for the descriptor and its callback.
        let lent =
            unsafe { required_descriptor(desc).map(|desc| (OnRelease::new(desc.release, desc.user), desc)) };
        create(out, || {
            let (release, desc) = lent?;
            let ours =
                vulkan::WrapDesc::new(desc.buffer, desc.size, desc.usage).on_release(release.into_closure());
            let ours = NonNull::new(desc.mapping.cast()).into_iter().fold(ours, vulkan::WrapDesc::mapping);
            let ours = desc.label.optional("label")?.into_iter().fold(ours, vulkan::WrapDesc::label);
            // SAFETY: C vouches for the buffer.
            unsafe { vulkan::wrap(&required(device, "device")?.0, ours) }.map(RhiBuffer)
        })
    })
}

/// Gives a buffer's `VkBuffer`.
///
/// Ownership: it is valid while the buffer is. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn rhi_vulkan_buffer(buffer: Option<&RhiBuffer>, out: Option<&mut u64>) -> RhiStatus {
    call(|| {
        *required(out, "out")? = vulkan::buffer_handles(&required(buffer, "buffer")?.0)?.buffer;
        Ok(())
    })
}

/// Takes buffers over from the engine: their later uses follow a timeline semaphore's value, whose signal has been submitted. It does not block.
/// `fence` may be null.
///
/// Ownership: uses the semaphore until `*fence` has ended, and you release `*fence`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_vulkan_acquire(
    stream: Option<&RhiStream>,
    buffers: *const Option<&RhiBuffer>,
    count: usize,
    after: RhiSignal,
    fence: Option<&mut *mut RhiFence>,
) -> RhiStatus {
    call(|| {
        create_optional(fence, || {
            // SAFETY: C vouches for the array, and for what is waited for.
            unsafe {
                vulkan::acquire(
                    &required(stream, "stream")?.0,
                    &buffers_of(buffers, count)?,
                    vulkan::TimelinePoint { semaphore: after.handle, value: after.value },
                )
            }
            .map(RhiFence)
        })
    })
}

/// Gives buffers back to the engine, after all their earlier uses. It does not block.
///
/// Ownership: you release `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rhi_vulkan_release(
    stream: Option<&RhiStream>,
    buffers: *const Option<&RhiBuffer>,
    count: usize,
    out: Option<&mut *mut RhiHandover>,
) -> RhiStatus {
    call(|| {
        create(out, || {
            // SAFETY: C vouches for the array.
            let released =
                vulkan::release(&required(stream, "stream")?.0, &unsafe { buffers_of(buffers, count) }?)?;
            Ok(RhiHandover::new(released, |point| RhiSignal { handle: point.semaphore, value: point.value }))
        })
    })
}
