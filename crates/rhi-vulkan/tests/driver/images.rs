//! Images that an engine has too.

use ash::vk::{self, Handle, ImageLayout as Layout, ImageUsageFlags as Usage};
use rhi_core::{Access, Device, ErrorKind, Event, Format, Image, ImageDesc, Memory, Result, SubmitDesc};
use rhi_vulkan::{
    Handed, WrapImageDesc, acquire, buffer_handles, image_handles, record, release, wrap_image,
};

use crate::embedding::{assert_refused, callback};
use crate::engine::Engine;
use crate::{messages, open};

const SIDE: u32 = 4;
const TEXELS: usize = (SIDE * SIDE) as usize;
const WHOLE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

fn desc() -> ImageDesc<'static> {
    ImageDesc::d2(Format::R32Uint, [SIDE; 2]).label("lent")
}

fn raw(image: &Image) -> Result<vk::Image> {
    image_handles(image).map(|handles| vk::Image::from_raw(handles.image))
}

/// The layer reports an image that is not in the layout `TRANSFER_DST_OPTIMAL` here.
fn clear(device: &ash::Device, commands: vk::CommandBuffer, image: vk::Image, value: u32) {
    let value = vk::ClearColorValue { uint32: [value; 4] };
    // SAFETY: the command buffer is open, and the callers have the image to themselves.
    unsafe { device.cmd_clear_color_image(commands, image, Layout::TRANSFER_DST_OPTIMAL, &value, &[WHOLE]) };
}

/// Likewise for `TRANSFER_SRC_OPTIMAL`.
fn copy_out(device: &ash::Device, commands: vk::CommandBuffer, image: vk::Image, buffer: u64) {
    let all = vk::BufferImageCopy::default()
        .image_subresource(
            vk::ImageSubresourceLayers::default().aspect_mask(WHOLE.aspect_mask).layer_count(1),
        )
        .image_extent(vk::Extent3D { width: SIDE, height: SIDE, depth: 1 });
    let (layout, buffer) = (Layout::TRANSFER_SRC_OPTIMAL, vk::Buffer::from_raw(buffer));
    // SAFETY: as for `clear`. The buffer holds the image.
    unsafe { device.cmd_copy_image_to_buffer(commands, image, layout, buffer, &[all]) };
}

pub(crate) fn a_wrapped_image_changes_hands_in_the_engines_layouts() -> Result<()> {
    let (engine, (on_release, released)) = (Engine::new()?, callback());
    let (device, usage) = (engine.adopt()?, Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED);
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(vk::Format::R32_UINT)
        .extent(vk::Extent3D { width: SIDE, height: SIDE, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(usage);
    // SAFETY: the structures are valid, and the memory meets the image's requirements.
    let (theirs, memory) = unsafe {
        let image = engine.device.create_image(&info, None).unwrap();
        let needs = engine.device.get_image_memory_requirements(image);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
        let memory = engine
            .device
            .allocate_memory(&info.memory_type_index(needs.memory_type_bits.trailing_zeros()), None);
        engine.device.bind_image_memory(image, memory.unwrap(), 0).unwrap();
        (image, memory.unwrap())
    };
    for (handle, desc, usage, word) in [
        (0, desc(), usage, "null"),
        (theirs.as_raw(), desc().mips(9), usage, "not 9"),
        (theirs.as_raw(), desc(), Usage::SAMPLED, "TRANSFER_SRC"),
        (theirs.as_raw(), desc().storage(), usage, "STORAGE"),
        (theirs.as_raw(), desc().exportable(), usage, "exportable"),
    ] {
        let (on_release, released) = callback();
        let desc = WrapImageDesc::new(handle, desc, usage.as_raw()).on_release(on_release);
        // SAFETY: what is not true is checked.
        assert_refused(unsafe { wrap_image(&device, desc) }, &released, word);
    }

    let wrapping = WrapImageDesc::new(theirs.as_raw(), desc(), usage.as_raw()).on_release(on_release);
    // SAFETY: the description is true, and the image is acquired before it is used.
    let (image, stream) = (unsafe { wrap_image(&device, wrapping) }?, device.stream()?);
    engine.submit(engine.point(0), 1, |device, commands| {
        let barrier = vk::ImageMemoryBarrier::default().image(theirs).subresource_range(WHOLE);
        let barrier =
            barrier.new_layout(Layout::TRANSFER_DST_OPTIMAL).dst_access_mask(vk::AccessFlags::TRANSFER_WRITE);
        let stage = vk::PipelineStageFlags::TRANSFER;
        // SAFETY: this is the image's first use.
        unsafe {
            device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &[], &[], &[barrier])
        };
        clear(device, commands, theirs, 5);
    });
    // SAFETY: the signal has been submitted, and that is the image's layout.
    unsafe { acquire(&stream, &[(&image, Layout::TRANSFER_DST_OPTIMAL.as_raw())], engine.point(1)) }?;
    image.region([0; 3], [1; 3]).upload(&[9u32])?;

    let result = device.allocate(4 * TEXELS as u64, Memory::Readback)?;
    let (both, into) = (
        [Handed::Image(&image, Layout::TRANSFER_SRC_OPTIMAL.as_raw()), (&result).into()],
        buffer_handles(&result)?,
    );
    let given = release(&stream, &both)?;
    for refusal in [image.to_vec::<u32>().unwrap_err(), release(&stream, &both).unwrap_err()] {
        assert!(refusal.to_string().contains("acquire it first"), "{refusal}");
    }
    given.submitted().wait()?;
    engine.submit(*given.signal(), 2, |device, commands| copy_out(device, commands, theirs, into.buffer));
    // SAFETY: as above.
    unsafe { acquire(&stream, &both, engine.point(2)) }?;
    let expected = [vec![9], vec![5; TEXELS - 1]].concat();
    assert_eq!((result.to_vec::<u32>()?, image.to_vec::<u32>()?), (expected.clone(), expected));
    given.fence().wait()?;

    drop(image);
    released.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    // SAFETY: CrossRHI has finished with them. The layer would report it if that had destroyed one.
    unsafe {
        engine.device.destroy_image(theirs, None);
        engine.device.free_memory(memory, None);
    }
    Ok(())
}

pub(crate) fn a_poisoned_image_is_released_in_its_layout_and_a_wrong_layout_is_refused() -> Result<()> {
    let engine = Engine::new()?;
    let device = engine.adopt()?;
    let (image, stream, event) = (device.new_image(&desc())?, device.stream()?, Event::new());
    let in_layouts =
        |layouts: &[Layout]| layouts.iter().map(|layout| (&image, layout.as_raw())).collect::<Vec<_>>();
    for (layouts, word) in [
        (&[Layout::UNDEFINED][..], "UNDEFINED"),
        (&[Layout::PRESENT_SRC_KHR], "PRESENT_SRC_KHR"),
        (&[Layout::from_raw(-7)], "-7"),
        (&[Layout::COLOR_ATTACHMENT_OPTIMAL], "usage COLOR_ATTACHMENT"),
        (&[Layout::GENERAL; 2], "twice"),
    ] {
        let error = release(&stream, &in_layouts(layouts)).unwrap_err();
        let text = error.to_string();
        assert!(
            error.kind() == ErrorKind::InvalidUsage && text.contains(word) && text.contains("lent"),
            "{error}"
        );
    }

    let (mut list, theirs, handed) =
        (device.command_list(), raw(&image)?, in_layouts(&[Layout::TRANSFER_DST_OPTIMAL]));
    list.clear_image(&image, [1u32; 4])?;
    device.new_stream()?.submit_with(&list, &SubmitDesc::new().after(&event.fence()))?;
    let given = release(&stream, &handed)?;
    assert!(!given.submitted().is_done());
    drop(event);
    assert_eq!(given.fence().wait().unwrap_err().kind(), ErrorKind::Cancelled);
    engine.submit(*given.signal(), 1, |device, commands| clear(device, commands, theirs, 3));
    // SAFETY: the signal has been submitted, and that is the image's layout.
    unsafe { acquire(&stream, &handed, engine.point(1)) }?;
    assert_eq!(image.to_vec::<u32>()?, [3; TEXELS]);
    messages::excuse_failed_work();
    Ok(())
}

pub(crate) fn native_commands_find_a_shared_image_in_their_layout() -> Result<()> {
    let (engine, other): (_, Device) = (Engine::new()?, open("")?);
    let device = engine.adopt()?;
    let (image, result) =
        (device.new_image(&desc().exportable())?, device.allocate(4 * TEXELS as u64, Memory::Device)?);
    let (alias, theirs, into) = (image.share(&other)?, raw(&image)?, buffer_handles(&result)?.buffer);
    let (first, second, mut list) = (engine.device.clone(), engine.device.clone(), device.command_list());
    let [source, destination] = [Layout::TRANSFER_SRC_OPTIMAL, Layout::TRANSFER_DST_OPTIMAL]
        .map(|layout| Handed::Image(&image, layout.as_raw()));
    // SAFETY: the closures keep to their uses and layouts.
    unsafe {
        record(
            &mut list,
            &[(source, Access::Read), ((&result).into(), Access::ReadWrite)],
            move |commands| {
                copy_out(&first, vk::CommandBuffer::from_raw(commands), theirs, into);
            },
        )?;
        record(&mut list, &[(destination, Access::ReadWrite)], move |commands| {
            clear(&second, vk::CommandBuffer::from_raw(commands), theirs, 8);
        })?;
    }
    for value in [1u32, 2] {
        alias.upload(&[value; TEXELS])?;
        device.stream()?.submit(&list)?;
        assert_eq!((result.to_vec::<u32>()?, alias.to_vec::<u32>()?), (vec![value; TEXELS], vec![8; TEXELS]));
    }
    messages::excuse_lost_layouts();
    Ok(())
}

pub(crate) fn an_adopted_device_presents_only_with_the_extensions() -> Result<()> {
    use ash::khr::{surface, swapchain};
    let engine = Engine::new()?;
    let offered = open("")?.info().features.presentation;
    for (extensions, presents) in [
        (&[surface::NAME][..], false),
        (&[swapchain::NAME], false),
        (&[surface::NAME, swapchain::NAME], offered),
    ] {
        let rendering = ["timelineSemaphore", "dynamicRendering", "robustBufferAccess"];
        let desc = engine.adoption(engine.family).features(rendering).extensions(extensions);
        // SAFETY: the device is only asked what it has, which calls nothing that is not on.
        let device = unsafe { rhi_vulkan::adopt(desc) }?;
        assert_eq!(device.info().features.presentation, presents, "{extensions:?}");
    }
    Ok(())
}
