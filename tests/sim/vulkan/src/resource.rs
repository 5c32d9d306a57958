//! Buffers and images: what memory they need, and which queue family has them.

use std::sync::LazyLock;

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sim_vulkan_control::Driver;

use crate::card::{ATOM, FOR_BUFFERS, FOR_IMAGES};
use crate::commands;
use crate::device::engine;
use crate::driver::faulty;
use crate::hook::{Allocator, array, chained, code, hooks};
use crate::ledger::{born, died, misuse};
use crate::memory::MEMORY;

const IMAGE_ALIGNMENT: u64 = 64 << 10;

/// By handle. A swapchain's images are not among them.
static RESOURCES: LazyLock<Mutex<FxHashMap<u64, Resource>>> = LazyLock::new(Mutex::default);

struct Resource {
    needs: vk::MemoryRequirements,
    exclusive: bool,
    /// The family that used it last.
    owner: Option<u32>,
}

/// What a command does with a resource.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// It depends on the contents.
    Read,
    /// It replaces or discards the contents, or takes them over from another family.
    Own,
}

/// Notes that a queue of `family` uses a resource.
pub(crate) fn note_use(handle: u64, how: Use, family: u32) {
    let mut all = RESOURCES.lock();
    let Some(resource) = all.get_mut(&handle).filter(|resource| resource.exclusive) else { return };
    if let (Some(owner), Use::Read) = (resource.owner.replace(family).filter(|&owner| owner != family), how) {
        _ = misuse("ownership", format_args!("family {family} reads {handle:#x}, which family {owner} has"));
    }
}

/// The card's requirements, where lavapipe's are `needs`.
fn tighten(needs: vk::MemoryRequirements, tiling: vk::ImageTiling) -> vk::MemoryRequirements {
    let (alignment, memory_type_bits) =
        if tiling == vk::ImageTiling::LINEAR { (ATOM, FOR_BUFFERS) } else { (IMAGE_ALIGNMENT, FOR_IMAGES) };
    let alignment = alignment.max(needs.alignment);
    vk::MemoryRequirements { size: needs.size.next_multiple_of(alignment), alignment, memory_type_bits }
}

fn add(handle: impl Handle, needs: vk::MemoryRequirements, sharing: vk::SharingMode) {
    let exclusive = sharing == vk::SharingMode::EXCLUSIVE;
    RESOURCES.lock().insert(handle.as_raw(), Resource { needs, exclusive, owner: None });
}

fn remove(kind: &'static str, device: vk::Device, handle: impl Handle + Copy) -> bool {
    let (existed, raw) = (died(kind, handle), handle.as_raw());
    if existed {
        engine(device)
            .release("a buffer or an image is destroyed", |batch| commands::name(&batch.commands, raw));
        RESOURCES.lock().remove(&raw);
    }
    existed
}

fn needs(handle: impl Handle) -> vk::MemoryRequirements {
    RESOURCES.lock()[&handle.as_raw()].needs
}

fn bind(handle: impl Handle, memory: vk::DeviceMemory, offset: u64) -> Result<(), vk::Result> {
    let needs = needs(handle);
    // An image that is bound to a swapchain has no memory.
    if memory.is_null() { Ok(()) } else { MEMORY.lock().bind(memory, offset, needs) }
}

hooks! { table:
    #[of(device)]
    fn vkCreateBuffer(
        next, device: vk::Device, info: *const vk::BufferCreateInfo<'_>, allocator: Allocator<'_>, out: *mut vk::Buffer,
    ) -> vk::Result {
        if (*info).size >= 2 << 30 {
            faulty(&[Driver::Radv], "buffers of 2 GiB or more");
        }
        if chained::<vk::ExternalMemoryBufferCreateInfo<'_>>((*info).p_next)
            .is_some_and(|it| (*it).handle_types.contains(vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT))
        {
            faulty(&[Driver::SwiftShader], "import of host memory");
        }
        code(born("VkBuffer", device, out, next(device, info, allocator, out)).result().map(|()| {
            let needs = engine(device).next().get_buffer_memory_requirements(*out);
            add(*out, tighten(needs, vk::ImageTiling::LINEAR), (*info).sharing_mode);
        }))
    }

    #[of(device)]
    fn vkCreateImage(
        next, device: vk::Device, info: *const vk::ImageCreateInfo<'_>, allocator: Allocator<'_>, out: *mut vk::Image,
    ) -> vk::Result {
        code(born("VkImage", device, out, next(device, info, allocator, out)).result().map(|()| {
            let needs = engine(device).next().get_image_memory_requirements(*out);
            add(*out, tighten(needs, (*info).tiling), (*info).sharing_mode);
        }))
    }

    fn vkDestroyBuffer(next, device: vk::Device, buffer: vk::Buffer, allocator: Allocator<'_>) {
        if remove("VkBuffer", device, buffer) {
            next(device, buffer, allocator);
        }
    }

    fn vkDestroyImage(next, device: vk::Device, image: vk::Image, allocator: Allocator<'_>) {
        if remove("VkImage", device, image) {
            next(device, image, allocator);
        }
    }

    fn vkGetBufferMemoryRequirements(_, _device: vk::Device, buffer: vk::Buffer, out: *mut vk::MemoryRequirements) {
        *out = needs(buffer);
    }

    fn vkGetImageMemoryRequirements(_, _device: vk::Device, image: vk::Image, out: *mut vk::MemoryRequirements) {
        *out = needs(image);
    }

    fn vkGetBufferMemoryRequirements2(
        next, device: vk::Device, info: *const vk::BufferMemoryRequirementsInfo2<'_>,
        out: *mut vk::MemoryRequirements2<'_>,
    ) {
        next(device, info, out);
        (*out).memory_requirements = needs((*info).buffer);
    }

    fn vkGetImageMemoryRequirements2(
        next, device: vk::Device, info: *const vk::ImageMemoryRequirementsInfo2<'_>,
        out: *mut vk::MemoryRequirements2<'_>,
    ) {
        next(device, info, out);
        (*out).memory_requirements = needs((*info).image);
    }

    fn vkGetDeviceBufferMemoryRequirements(
        next, device: vk::Device, info: *const vk::DeviceBufferMemoryRequirements<'_>,
        out: *mut vk::MemoryRequirements2<'_>,
    ) {
        next(device, info, out);
        (*out).memory_requirements = tighten((*out).memory_requirements, vk::ImageTiling::LINEAR);
    }

    fn vkGetDeviceImageMemoryRequirements(
        next, device: vk::Device, info: *const vk::DeviceImageMemoryRequirements<'_>,
        out: *mut vk::MemoryRequirements2<'_>,
    ) {
        next(device, info, out);
        (*out).memory_requirements = tighten((*out).memory_requirements, (*(*info).p_create_info).tiling);
    }

    #[of(device)]
    fn vkBindBufferMemory(
        next, device: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64,
    ) -> vk::Result {
        code(bind(buffer, memory, offset).and_then(|()| next(device, buffer, memory, offset).result()))
    }

    #[of(device)]
    fn vkBindImageMemory(
        next, device: vk::Device, image: vk::Image, memory: vk::DeviceMemory, offset: u64,
    ) -> vk::Result {
        code(bind(image, memory, offset).and_then(|()| next(device, image, memory, offset).result()))
    }

    #[of(device)]
    fn vkBindBufferMemory2(next, device: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo<'_>) -> vk::Result {
        let checked = array(infos, count).iter().try_for_each(|at| bind(at.buffer, at.memory, at.memory_offset));
        code(checked.and_then(|()| next(device, count, infos).result()))
    }

    #[of(device)]
    fn vkBindImageMemory2(next, device: vk::Device, count: u32, infos: *const vk::BindImageMemoryInfo<'_>) -> vk::Result {
        let checked = array(infos, count).iter().try_for_each(|at| bind(at.image, at.memory, at.memory_offset));
        code(checked.and_then(|()| next(device, count, infos).result()))
    }
}
