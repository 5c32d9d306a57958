//! Command buffers: their family, and the resources that they name.

use std::ffi::c_void;
use std::sync::LazyLock;

use ash::vk::{self, CommandBuffer, Handle, ImageLayout};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::card::TRANSFER;
use crate::device::{engine, is_robust};
use crate::hook::{Allocator, array, code, hooks};
use crate::ledger::{born, died, misuse, require};
use crate::resource::{Use, note_use};

static COMMANDS: LazyLock<Mutex<Commands>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Commands {
    families: FxHashMap<vk::CommandPool, u32>,
    buffers: FxHashMap<CommandBuffer, Recorded>,
}

struct Recorded {
    device: vk::Device,
    pool: vk::CommandPool,
    family: u32,
    uses: Vec<(u64, Use)>,
}

fn with<T>(buffer: CommandBuffer, body: impl FnOnce(&mut Recorded) -> T) -> T {
    body(COMMANDS.lock().buffers.get_mut(&buffer).expect("the command buffer exists"))
}

pub(crate) fn check_family(buffer: CommandBuffer, queue: u32) -> Result<(), vk::Result> {
    let family = with(buffer, |recorded| recorded.family);
    require!(family == queue, "queue", "a command buffer of family {family} is submitted to family {queue}");
    Ok(())
}

/// Passes the resources of these command buffers to the family that is about to run them.
pub(crate) fn follow_ownership(buffers: &[CommandBuffer], family: u32) {
    for &buffer in buffers {
        with(buffer, |recorded| {
            recorded.uses.iter().for_each(|&(handle, how)| note_use(handle, how, family))
        });
    }
}

/// Whether any of the command buffers `matches`. One that has gone meanwhile does not.
fn any(buffers: &[CommandBuffer], matches: impl Fn(&Recorded) -> bool) -> bool {
    let all = COMMANDS.lock();
    buffers.iter().filter_map(|buffer| all.buffers.get(buffer)).any(matches)
}

/// Whether any of the command buffers names a resource.
pub(crate) fn name(buffers: &[CommandBuffer], resource: u64) -> bool {
    any(buffers, |recorded| recorded.uses.iter().any(|used| used.0 == resource))
}

fn release_pool(device: vk::Device, pool: vk::CommandPool, what: &str) {
    engine(device).release(what, |batch| any(&batch.commands, |recorded| recorded.pool == pool));
}

fn restart(buffer: CommandBuffer) {
    let device = with(buffer, |recorded| recorded.device);
    engine(device).release("a command buffer is reset", |batch| batch.commands.contains(&buffer));
    with(buffer, |recorded| recorded.uses.clear());
}

fn uses(buffer: CommandBuffer, resource: impl Handle, how: Use) {
    with(buffer, |recorded| recorded.uses.push((resource.as_raw(), how)));
}

fn copies(buffer: CommandBuffer, src: impl Handle, dst: impl Handle) {
    uses(buffer, src, Use::Read);
    uses(buffer, dst, Use::Own);
}

/// Whether the command buffer's family has what `name` needs, which the transfer family lacks.
fn admits(buffer: CommandBuffer, name: impl std::fmt::Display) -> bool {
    let admitted = with(buffer, |recorded| recorded.family != TRANSFER);
    if !admitted {
        _ = misuse("queue", format_args!("{name} on a family that only transfers"));
    }
    admitted
}

fn check_stages(buffer: CommandBuffer, stages: vk::PipelineStageFlags) {
    use vk::PipelineStageFlags as Stage;
    let lacking = stages
        & !(Stage::TOP_OF_PIPE | Stage::TRANSFER | Stage::BOTTOM_OF_PIPE | Stage::HOST | Stage::ALL_COMMANDS);
    if !lacking.is_empty() {
        admits(buffer, format_args!("a barrier with {lacking:?}"));
    }
}

fn check_regions(buffer: CommandBuffer, regions: &[vk::BufferImageCopy], to_image: bool) {
    for region in regions {
        if !region.buffer_offset.is_multiple_of(4) {
            admits(buffer, format_args!("an image copy at the buffer offset {}", region.buffer_offset));
        }
        if to_image && region.image_subresource.aspect_mask != vk::ImageAspectFlags::COLOR {
            admits(buffer, "a copy into depth or stencil");
        }
    }
}

hooks! { pools:
    #[of(device)]
    fn vkCreateCommandPool(
        next, device: vk::Device, info: *const vk::CommandPoolCreateInfo<'_>, allocator: Allocator<'_>,
        out: *mut vk::CommandPool,
    ) -> vk::Result {
        let made = born("VkCommandPool", device, out, next(device, &(*info).queue_family_index(0), allocator, out));
        code(made.result().map(|()| _ = COMMANDS.lock().families.insert(*out, (*info).queue_family_index)))
    }

    fn vkDestroyCommandPool(next, device: vk::Device, pool: vk::CommandPool, allocator: Allocator<'_>) {
        if died("VkCommandPool", pool) {
            release_pool(device, pool, "a command pool is destroyed");
            let mut all = COMMANDS.lock();
            all.families.remove(&pool);
            all.buffers.retain(|_, recorded| recorded.pool != pool);
            drop(all);
            next(device, pool, allocator);
        }
    }

    #[of(device)]
    fn vkResetCommandPool(next, device: vk::Device, pool: vk::CommandPool, flags: u32) -> vk::Result {
        release_pool(device, pool, "a command pool is reset");
        next(device, pool, flags)
    }

    #[of(device)]
    fn vkAllocateCommandBuffers(
        next, device: vk::Device, info: *const vk::CommandBufferAllocateInfo<'_>, out: *mut CommandBuffer,
    ) -> vk::Result {
        code(next(device, info, out).result().map(|()| {
            let (mut all, pool) = (COMMANDS.lock(), (*info).command_pool);
            let family = all.families[&pool];
            for &buffer in array(out, (*info).command_buffer_count) {
                all.buffers.insert(buffer, Recorded { device, pool, family, uses: Vec::new() });
            }
        }))
    }

    #[of(with(buffer, |recorded| recorded.device))]
    fn vkBeginCommandBuffer(next, buffer: CommandBuffer, info: *const c_void) -> vk::Result {
        restart(buffer);
        next(buffer, info)
    }

    #[of(with(buffer, |recorded| recorded.device))]
    fn vkResetCommandBuffer(next, buffer: CommandBuffer, flags: u32) -> vk::Result {
        restart(buffer);
        next(buffer, flags)
    }

    #[of(with(buffer, |recorded| recorded.device))]
    fn vkEndCommandBuffer(next, buffer: CommandBuffer) -> vk::Result {
        next(buffer)
    }
}

hooks! { transfers:
    fn vkCmdCopyBuffer(next, buffer: CommandBuffer, src: vk::Buffer, dst: vk::Buffer, count: u32, regions: *const c_void) {
        copies(buffer, src, dst);
        next(buffer, src, dst, count, regions);
    }

    fn vkCmdFillBuffer(next, buffer: CommandBuffer, dst: vk::Buffer, offset: u64, size: u64, word: u32) {
        uses(buffer, dst, Use::Own);
        next(buffer, dst, offset, size, word);
    }

    fn vkCmdUpdateBuffer(next, buffer: CommandBuffer, dst: vk::Buffer, offset: u64, size: u64, data: *const c_void) {
        uses(buffer, dst, Use::Own);
        next(buffer, dst, offset, size, data);
    }

    fn vkCmdCopyImage(
        next, buffer: CommandBuffer, src: vk::Image, from: ImageLayout, dst: vk::Image, to: ImageLayout, count: u32,
        regions: *const c_void,
    ) {
        copies(buffer, src, dst);
        next(buffer, src, from, dst, to, count, regions);
    }

    fn vkCmdCopyBufferToImage(
        next, buffer: CommandBuffer, src: vk::Buffer, dst: vk::Image, layout: ImageLayout, count: u32,
        regions: *const vk::BufferImageCopy,
    ) {
        check_regions(buffer, array(regions, count), true);
        copies(buffer, src, dst);
        next(buffer, src, dst, layout, count, regions);
    }

    fn vkCmdCopyImageToBuffer(
        next, buffer: CommandBuffer, src: vk::Image, layout: ImageLayout, dst: vk::Buffer, count: u32,
        regions: *const vk::BufferImageCopy,
    ) {
        check_regions(buffer, array(regions, count), false);
        copies(buffer, src, dst);
        next(buffer, src, layout, dst, count, regions);
    }

    fn vkCmdPipelineBarrier(
        next, buffer: CommandBuffer, src: vk::PipelineStageFlags, dst: vk::PipelineStageFlags, flags: u32,
        memory_count: u32, memory: *const c_void, buffer_count: u32, buffers: *const vk::BufferMemoryBarrier<'_>,
        image_count: u32, images: *const vk::ImageMemoryBarrier<'_>,
    ) {
        check_stages(buffer, src | dst);
        for barrier in array(buffers, buffer_count) {
            if barrier.src_queue_family_index != barrier.dst_queue_family_index {
                uses(buffer, barrier.buffer, Use::Own);
            }
        }
        for barrier in array(images, image_count) {
            let keeps = barrier.old_layout != ImageLayout::UNDEFINED
                && barrier.src_queue_family_index == barrier.dst_queue_family_index;
            uses(buffer, barrier.image, if keeps { Use::Read } else { Use::Own });
        }
        next(buffer, src, dst, flags, memory_count, memory, buffer_count, buffers, image_count, images);
    }
}

hooks! { draws:
    fn vkCmdBindVertexBuffers2(
        next, buffer: CommandBuffer, first: u32, count: u32, buffers: Pointer, offsets: Pointer, sizes: Pointer,
        strides: Pointer,
    ) {
        let sizes = if is_robust(with(buffer, |recorded| recorded.device)) { sizes } else { std::ptr::null() };
        next(buffer, first, count, buffers, offsets, sizes, strides);
    }
}

/// Commands that the transfer family lacks. They are reported, and recorded all the same.
macro_rules! not_for_transfers {
    ($($name:ident($($parameter:ident: $type:ty),*);)+) => {
        hooks! { general: $(
            fn $name(next, buffer: CommandBuffer $(, $parameter: $type)*) {
                crate::ledger::count(stringify!($name));
                admits(buffer, stringify!($name));
                next(buffer $(, $parameter)*);
            }
        )+}
    };
}

type Pointer = *const c_void;

not_for_transfers! {
    vkCmdBeginDebugUtilsLabelEXT(label: Pointer);
    vkCmdBeginRenderPass(info: Pointer, contents: i32);
    vkCmdBeginRenderPass2(info: Pointer, subpass: Pointer);
    vkCmdBeginRendering(info: Pointer);
    vkCmdBindDescriptorSets(point: i32, layout: u64, first: u32, count: u32, sets: Pointer, dynamic: u32, offsets: Pointer);
    vkCmdBindPipeline(point: i32, pipeline: u64);
    vkCmdBlitImage(src: u64, from: i32, dst: u64, to: i32, count: u32, regions: Pointer, filter: i32);
    vkCmdClearColorImage(image: u64, layout: i32, value: Pointer, count: u32, ranges: Pointer);
    vkCmdClearDepthStencilImage(image: u64, layout: i32, value: Pointer, count: u32, ranges: Pointer);
    vkCmdDispatch(x: u32, y: u32, z: u32);
    vkCmdDispatchIndirect(arguments: u64, offset: u64);
    vkCmdPushConstants(layout: u64, stages: u32, offset: u32, size: u32, values: Pointer);
    vkCmdResetQueryPool(pool: u64, first: u32, count: u32);
    vkCmdResolveImage(src: u64, from: i32, dst: u64, to: i32, count: u32, regions: Pointer);
    vkCmdWriteTimestamp(stage: u32, pool: u64, query: u32);
}
