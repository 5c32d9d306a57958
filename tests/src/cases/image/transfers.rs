//! Uploads and readbacks of images.

use crossrhi::{
    Aspect, CompileDesc, CopyLayout, DeviceDesc, ErrorKind, Format, ImageDesc, Memory, ReadbackBatch,
    Schedule, UploadBatch,
};

use super::model::{Part, Picture, shapes};
use crate::cases::wgsl::try_compile;
use crate::check::{MIB, Modelled, fails, noise, same_bytes};
use crate::run::FalseReport;
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        device(every_format_starts_as_zeros_and_keeps_what_is_uploaded).per_model(),
        device(rows_are_packed_at_any_width),
        device(boxes_of_every_shape_are_written_and_read_alone),
        device(the_host_side_can_have_pitches),
        device(images_larger_than_staging_are_cut_between_texels),
        device(recycled_memory_reads_as_zeros),
        device(a_kernel_addresses_pitched_memory_by_its_layout).per_model(),
    ]
}

fn every_format_starts_as_zeros_and_keeps_what_is_uploaded(target: &Target) -> Verdict {
    let device = target.open()?;
    for format in
        [Format::R8Unorm, Format::Rgba8Srgb, Format::Bgra8Unorm, Format::Rgba16Float, Format::R32Uint]
    {
        assert!(device.format_support(format).image, "every device has {format:?}");
    }
    for &format in Format::ALL {
        let desc = ImageDesc::d2(format, [10, 6]).mips(2);
        if device.format_support(format).image {
            Picture::zeros(&device, &desc)?.verify("a new image")?;
            Picture::noise(&device, &desc, 1)?.verify("an upload")?;
        } else {
            fails(device.new_image(&desc), ErrorKind::Unsupported, &[&format!("{format:?}")]);
        }
    }
    Ok(())
}

fn rows_are_packed_at_any_width(target: &Target) -> Verdict {
    let device = target.open()?;
    for (width, format) in
        [1, 10, 65].into_iter().flat_map(|it| [(it, Format::R8Unorm), (it, Format::Rgba8Unorm)])
    {
        let image = device.new_image(&ImageDesc::d2(format, [width, 3]))?;
        let bytes = noise(width.into(), u64::from(3 * width * format.block_size()) + 1);
        image.upload(&bytes[1..])?;
        assert_eq!(image.slice().packed_size()?, bytes.len() as u64 - 1);
        same_bytes(&image.to_vec()?, &bytes[1..], format_args!("{width} texels of {format:?}"));
        same_bytes(&image.readback_async()?.wait()?, &bytes[1..], "a ticket");
    }
    Ok(())
}

fn boxes_of_every_shape_are_written_and_read_alone(target: &Target) -> Verdict {
    let (device, mut random) = (target.open()?, fastrand::Rng::with_seed(1));
    for desc in shapes(&device) {
        let mut picture = Picture::zeros(&device, &desc)?;
        let _excuse = picture.image.format().is_compressed().then(|| FalseReport::MisplacedBlocks.excuse());
        for seed in 0..6 {
            let [written, read] = [(); 2].map(|()| picture.any_part(&mut random));
            let texels = picture.texels(written, seed);
            picture.slice(written).upload(&texels)?;
            picture.expect(written, &texels);
            picture.compare(read, &mut picture.slice(read).to_vec()?, "a readback");
        }
        picture.verify("uploads of boxes")?;
    }
    Ok(())
}

fn the_host_side_can_have_pitches(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut picture = Picture::noise(&device, &ImageDesc::d2(Format::Rg8Uint, [6, 5]).layers(3), 1)?;
    let (part, layout) = (Part::color(0, [1, 2, 1], [3, 2, 2]), CopyLayout::volume(11, 50).at([3, 1, 0]));
    let (host, starts) = (noise(2, 100), [14, 25, 64, 75]);
    device.upload_with(
        UploadBatch::new().write_image_strided(&host, layout, picture.slice(part)),
        &Schedule::new(),
    )?;
    picture.expect(part, &starts.map(|start| &host[start..start + 6]).concat());
    picture.verify("a strided upload")?;

    let (mut read, mut expected) = ([7u8; 100], [7u8; 100]);
    device.readback_with(
        ReadbackBatch::new().read_image_strided(picture.slice(part), &mut read, layout),
        &Schedule::new(),
    )?;
    starts.into_iter().for_each(|start| expected[start..start + 6].copy_from_slice(&host[start..start + 6]));
    same_bytes(&read, &expected, "a strided readback");
    Ok(())
}

/// Three bytes of a buffer go first, so that no chunk starts aligned by luck.
fn images_larger_than_staging_are_cut_between_texels(target: &Target) -> Verdict {
    let device = target.open_with(&DeviceDesc::new().staging_limit(MIB))?;
    let mut odd = Modelled::zeros(&device, 3, Memory::Device)?;
    for (format, extent) in [
        (Format::Rgba32Uint, [131, 97]),
        (Format::Bc3Unorm, [603, 410]),
        (Format::Depth16Unorm, [301, 333]),
        (Format::Depth32FloatStencil8, [411, 401]),
    ] {
        if !device.format_support(format).image {
            continue;
        }
        let desc = ImageDesc::d2(format, extent).layers(2);
        let (source, picture) = (Picture::noise(&device, &desc, 1)?, device.new_image(&desc)?);
        let (bytes, mut few) = (source.packed(), [0u8; 3]);
        device.upload_with(
            UploadBatch::new().write(&[1u8, 2, 3], &odd.buffer).write_image(&bytes, &picture),
            &Schedule::new(),
        )?;
        let mut read = vec![0u8; bytes.len()];
        device.readback_with(
            ReadbackBatch::new().read(&odd.buffer, &mut few).read_image(&picture, &mut read),
            &Schedule::new(),
        )?;
        same_bytes(&read, &bytes, format_args!("{format:?}"));
        odd.expect(0, &few);
        assert_computed_eq!(few, [1, 2, 3]);
    }
    assert!(device.memory_usage().staging <= MIB);
    odd.verify("the buffer")
}

fn recycled_memory_reads_as_zeros(target: &Target) -> Verdict {
    let device = target.open()?;
    for desc in shapes(&device) {
        drop(Picture::noise(&device, &desc, 1)?);
        device.wait_idle()?;
        Picture::zeros(&device, &desc)?.verify("an image after another")?;
    }
    Ok(())
}

fn a_kernel_addresses_pitched_memory_by_its_layout(target: &Target) -> Verdict {
    const STAMP: &str = "
        @group(0) @binding(0) var<storage, read_write> texels: array<u32>;
        var<immediate> pitch: vec2u;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) at: vec3u) {
            texels[at.z * pitch.y + at.y * pitch.x + at.x] = 100 * at.z + 10 * at.y + at.x;
        }";
    let device = target.open()?;
    let image =
        device.new_image(&ImageDesc::d2(Format::R32Uint, [7, 5]).mips(2).layers(2).label("heights"))?;
    if device.info().features.tiled_images {
        fails(image.buffer(), ErrorKind::Unsupported, &["heights", "resource set"]);
    }
    require(!device.info().features.tiled_images, "its images are not pitched memory")?;
    let kernel = try_compile(&device, &CompileDesc::new(STAMP))??;
    let layout = image.info().layout(1, Aspect::Color).unwrap();
    let pitch = [layout.row_pitch, layout.slice_pitch].map(|bytes| bytes as u32 / 4);
    let mut list = device.command_list();
    let mip = image.buffer()?.slice(layout.offset..layout.offset + layout.size);
    list.dispatch(&kernel, &[mip], bytemuck::bytes_of(&pitch), [3, 2, 2])?;
    device.stream()?.submit(&list)?;
    assert_eq!(image.mip(1).to_vec::<u32>()?, [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]);
    assert_eq!(image.mip(0).to_vec::<u32>()?, [0; 70]);
    Ok(())
}
