//! Bad input about images is a clear error, and changes nothing.

use crossrhi::{
    Aspect, ClearValue, CopyLayout, ErrorKind, Format, ImageDesc, ImageSlice, Memory, copy_image,
};

use super::model::Picture;
use crate::check::{fails, refused};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        device(shapes_that_cannot_be_are_refused).per_model(),
        device(slices_outside_the_image_are_refused_by_every_call).per_model(),
        device(sides_that_do_not_match_are_refused).per_model(),
        device(clears_that_the_format_cannot_hold_are_refused).per_model(),
        device(an_empty_region_moves_nothing).per_model(),
    ]
}

const RGBA: Format = Format::Rgba8Unorm;

fn shapes_that_cannot_be_are_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (flat, limits) = (|| ImageDesc::d2(RGBA, [8, 4]), &device.info().limits);
    for (desc, word) in [
        (ImageDesc::d2(RGBA, [0, 4]), "no texel"),
        (ImageDesc::d1(RGBA, limits.max_image_extent_1d + 1), "max_image_extent_1d"),
        (ImageDesc::d2(RGBA, [u32::MAX; 2]).all_mips(), "max_image_extent_2d"),
        (ImageDesc::d3(RGBA, [u32::MAX; 3]), "max_image_extent_3d"),
        (flat().layers(u32::MAX), "max_image_layers"),
        (flat().layers(0), "no layers"),
        (flat().mips(0), "1 to 4 mips"),
        (flat().mips(5), "1 to 4 mips"),
        (flat().samples(3), "power of two"),
        (flat().samples(4).mips(2), "one mip"),
        (ImageDesc::d3(RGBA, [2; 3]).layers(2), "1 layer"),
        (ImageDesc::d1(RGBA, 2).target(), "2D"),
        (ImageDesc::d2(Format::R8Unorm, [2; 2]).srgb_views(), "no sRGB form"),
        (flat().transient().storage(), "transient"),
        (ImageDesc::cube(RGBA, 4).layers(7), "cubes"),
        (ImageDesc::d1(Format::Bc1Unorm, 4), "2D"),
        (ImageDesc::d3(Format::Depth32Float, [2; 3]), "2D"),
    ] {
        refused(device.new_image(&desc.label("bad")), &["\"bad\"", word]);
    }
    let vast =
        ImageDesc::d2(Format::Rgba32Uint, [limits.max_image_extent_2d; 2]).layers(limits.max_image_layers);
    fails(device.new_image(&vast), ErrorKind::OutOfMemory, &["max_buffer_size"]);
    fails(device.new_image(&ImageDesc::d1(Format::Rgb32Float, 4)), ErrorKind::Unsupported, &["Rgb32Float"]);
    Picture::noise(&device, &flat(), 1)?.verify("an image afterwards")
}

fn slices_outside_the_image_are_refused_by_every_call(target: &Target) -> Verdict {
    let device = target.open()?;
    let picture = Picture::noise(&device, &ImageDesc::d2(RGBA, [8, 4]).mips(2).layers(2).label("map"), 1)?;
    let (image, buffer, mut list) =
        (&picture.image, device.allocate(4, Memory::Device)?, device.command_list());
    let texel = image.layer(0).region([0; 3], [1; 3]);
    let slices: [(ImageSlice<'_>, &str); 11] = [
        (image.region([8, 0, 0], [1; 3]), "outside mip 0 ([8, 4, 1])"),
        (image.region([0, 0, 1], [1; 3]), "outside mip 0"),
        (image.region([9, 0, 0], [0, 1, 1]), "outside mip 0"),
        (image.region([1, 0, 0], [u32::MAX, 1, 1]), "outside mip 0"),
        (image.mip(1).region([0; 3], [5, 1, 1]), "outside mip 1 ([4, 2, 1])"),
        (image.slice().mips(..).region([0; 3], [1; 3]), "one mip"),
        (image.mip(2), "mips 2..3"),
        (image.mip(u32::MAX), "mips 4294967295..4294967296"),
        (image.slice().layers(1..3), "layers 1..3"),
        (image.slice().layers(1..1), "empty"),
        (image.slice().aspect(Aspect::Depth), "no aspect Depth"),
    ];
    for (slice, word) in slices {
        let words = &["\"map\"", word];
        refused(slice.upload(&[0u32]), words);
        refused(slice.readback(&mut [0u32]), words);
        refused(slice.to_vec::<u8>(), words);
        refused(list.copy_to_image(&buffer, CopyLayout::PACKED, slice), words);
        refused(list.copy_from_image(slice, &buffer, CopyLayout::PACKED), words);
        refused(list.copy_image(slice, texel), words);
        refused(copy_image(texel, slice), words);
        refused(list.clear_image(slice, [0.0; 4]), &["\"map\""]);
    }
    if device.format_support(Format::Bc1Unorm).image {
        let blocks = device.new_image(&ImageDesc::d2(Format::Bc1Unorm, [10, 8]))?;
        refused(blocks.region([2, 0, 0], [4, 4, 1]).to_vec::<u8>(), &["4 x 4 blocks"]);
        refused(blocks.region([0; 3], [6, 4, 1]).to_vec::<u8>(), &["4 x 4 blocks"]);
    }
    assert!(list.is_empty());
    picture.verify("after the refusals")
}

fn sides_that_do_not_match_are_refused(target: &Target) -> Verdict {
    let (device, other) = (target.open()?, target.open()?);
    let desc = ImageDesc::d2(RGBA, [4, 4]).mips(2).label("map");
    let picture = Picture::noise(&device, &desc, 1)?;
    let (image, buffer, mut list) =
        (&picture.image, device.allocate(64, Memory::Device)?, device.command_list());
    refused(image.upload(&[0u8; 64]), &["\"map\"", "mips 0..2", "80 bytes", "64"]);
    refused(image.mip(0).readback(&mut [0u8; 65]), &["64 bytes", "65"]);
    refused(image.mip(0).to_vec::<[u8; 3]>(), &["3-byte"]);
    refused(list.copy_to_image(buffer.slice(1..), CopyLayout::PACKED, image.mip(0)), &["64 bytes", "63"]);
    refused(list.copy_to_image(&buffer, CopyLayout::plane(15), image.mip(0)), &["row pitch"]);
    refused(list.copy_from_image(image.mip(0), &buffer, CopyLayout::plane(17)), &["of 64 bytes"]);
    refused(list.copy_from_image(image.mip(0), &buffer, CopyLayout::plane(u64::MAX)), &["overflows"]);
    refused(list.copy_from_image(image, &buffer, CopyLayout::plane(16)), &["one mip"]);

    let words = device.new_image(&ImageDesc::d2(Format::Rg32Uint, [4, 4]))?;
    refused(list.copy_image(&words, image.mip(0)), &["\"map\"", "Rgba8Unorm", "Rg32Uint"]);
    refused(copy_image(&words, image.mip(0)), &["Rgba8Unorm", "Rg32Uint"]);
    refused(list.copy_image(image.mip(1), image.mip(0)), &["[2, 2, 1]", "[4, 4, 1]"]);
    refused(
        list.copy_image(image.region([0; 3], [2, 2, 1]), image.region([1, 1, 0], [2, 2, 1])),
        &["overlaps"],
    );
    refused(list.copy_image(&other.new_image(&desc)?, image), &["another device"]);
    refused(other.command_list().clear_image(image, [0.0; 4]), &["another device"]);
    if let Ok(bytes) = image.buffer() {
        refused(list.copy_to_image(bytes.slice(4..68), CopyLayout::PACKED, image.mip(0)), &["overlaps"]);
    }
    assert!(list.is_empty());
    picture.verify("after the refusals")
}

fn clears_that_the_format_cannot_hold_are_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut list = device.command_list();
    for (format, value) in [
        (RGBA, ClearValue::Float([0.0, f32::NAN, 0.0, 0.0])),
        (RGBA, ClearValue::Uint([0; 4])),
        (Format::R8Uint, ClearValue::Uint([256; 4])),
        (Format::Depth16Unorm, ClearValue::Stencil(0)),
        (Format::Bc1Unorm, ClearValue::Float([0.0; 4])),
    ] {
        if device.format_support(format).image {
            let image = device.new_image(&ImageDesc::d2(format, [4, 4]))?;
            refused(list.clear_image(&image, value), &[&format!("{format:?}")]);
        }
    }
    assert!(list.is_empty());
    Ok(())
}

fn an_empty_region_moves_nothing(target: &Target) -> Verdict {
    let device = target.open()?;
    let picture = Picture::noise(&device, &ImageDesc::d2(RGBA, [4, 4]), 1)?;
    let (nothing, mut list) = (picture.image.region([4, 0, 0], [0, 4, 1]), device.command_list());
    nothing.upload::<u8>(&[])?;
    assert!(nothing.to_vec::<u8>()?.is_empty());
    list.copy_image(nothing, nothing)?;
    list.copy_to_image(&device.allocate(0, Memory::Device)?, CopyLayout::PACKED, nothing)?;
    assert!(list.is_empty());
    copy_image(nothing, nothing)?.wait()?;
    picture.verify("after empty copies")
}
