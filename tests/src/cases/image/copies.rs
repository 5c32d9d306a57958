//! Copies between one device's images and buffers.

use crossrhi::{CopyLayout, Format, ImageDesc, Memory};

use super::model::{Part, Picture, shapes, takes_any_bytes};
use crate::cases::gate::submit;
use crate::check::{Modelled, holds};
use crate::run::FalseReport;
use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        device(a_buffer_side_has_any_offset_and_pitches),
        device(a_misaligned_copy_may_be_large).per_model(),
        device(all_mips_and_aspects_are_copied_at_once),
        device(boxes_are_copied_between_images),
        device(rows_layers_and_slices_stand_in_for_each_other),
        device(one_image_is_copied_within_itself),
        device(formats_with_blocks_of_one_size_are_copied_bit_for_bit).per_model(),
    ]
}

/// Copies `part` into one image from a buffer, and from there to another buffer, at `offset` and with `padding`.
fn round_trip(picture: &mut Picture, part: Part, offset: usize, padding: [usize; 2]) -> Verdict {
    let (device, [len, height, depth]) = (picture.image.device().clone(), picture.bytes(part));
    let (row_pitch, texels) = (len + padding[0], picture.texels(part, offset as u64));
    let slice_pitch = row_pitch * height + padding[1];
    let (size, layout) =
        ((offset + slice_pitch * depth) as u64, CopyLayout::volume(row_pitch as u64, slice_pitch as u64));
    let mut src = Modelled::noise(&device, size, Memory::Device, 1)?;
    let mut dst = Modelled::noise(&device, size, Memory::Device, 2)?;
    for (row, bytes) in texels.chunks(len).enumerate() {
        let start = (offset + row / height * slice_pitch + row % height * row_pitch) as u64;
        src.expect(start, bytes);
        dst.expect(start, bytes);
    }
    src.buffer.upload(0, &src.bytes)?;
    submit(&device, |list| {
        list.copy_to_image(src.buffer.slice(offset as u64..), layout, picture.slice(part))?;
        list.copy_from_image(picture.slice(part), dst.buffer.slice(offset as u64..), layout)
    })?;
    picture.expect(part, &texels);
    let what = format!("{part:?} at {offset} with the padding {padding:?}");
    picture.verify(&what)?;
    match (picture.image.format(), part.aspect) {
        // The top byte of each texel means nothing.
        (Format::Depth24UnormStencil8, crossrhi::Aspect::Depth) => Ok(()),
        _ => dst.verify(what),
    }
}

fn a_buffer_side_has_any_offset_and_pitches(target: &Target) -> Verdict {
    let (device, mut random) = (target.open()?, fastrand::Rng::with_seed(2));
    for desc in shapes(&device) {
        if !takes_any_bytes(&device, &desc)? {
            continue;
        }
        let mut picture = Picture::noise(&device, &desc, 1)?;
        for (offset, padding) in [(0, [0, 0]), (1, [0, 0]), (32, [16, 0]), (16, [0, 16]), (2, [3, 5])] {
            let part = picture.any_part(&mut random);
            round_trip(&mut picture, part, offset, padding)?;
        }
    }
    Ok(())
}

fn a_misaligned_copy_may_be_large(target: &Target) -> Verdict {
    let mut picture =
        Picture::zeros(&target.open()?, &ImageDesc::d2(Format::Rgba32Uint, [500, 150]).layers(2))?;
    round_trip(&mut picture, Part::color(0, [1, 2, 0], [499, 147, 2]), 3, [1, 0])
}

fn all_mips_and_aspects_are_copied_at_once(target: &Target) -> Verdict {
    let device = target.open()?;
    for desc in shapes(&device) {
        if !takes_any_bytes(&device, &desc)? {
            continue;
        }
        let (src, mut dst) = (Picture::noise(&device, &desc, 1)?, Picture::noise(&device, &desc, 2)?);
        let (middle, bytes) =
            (device.new_image(&desc)?, device.allocate(src.packed().len() as u64, Memory::Device)?);
        submit(&device, |list| {
            list.copy_image(&src.image, &middle)?;
            list.copy_from_image(&middle, &bytes, CopyLayout::PACKED)?;
            list.copy_to_image(&bytes, CopyLayout::PACKED, &dst.image)
        })?;
        src.planes().into_iter().for_each(|part| dst.expect(part, &src.expected(part)));
        dst.verify("the copy")?;
        if src.image.format() != Format::Depth24UnormStencil8 {
            holds(&bytes, &src.packed(), "the packed texels")?;
        }
    }
    Ok(())
}

fn boxes_are_copied_between_images(target: &Target) -> Verdict {
    let (device, mut random) = (target.open()?, fastrand::Rng::with_seed(3));
    for desc in shapes(&device) {
        let (src, mut dst) = (Picture::noise(&device, &desc, 1)?, Picture::noise(&device, &desc, 2)?);
        let _excuse = src.image.format().is_compressed().then(|| FalseReport::MisplacedBlocks.excuse());
        let mut list = device.command_list();
        for _ in 0..8 {
            let from = src.any_part(&mut random);
            // A box that ends inside a block can only go to the edge of the same mip.
            let is_whole = from
                .extent
                .iter()
                .zip(src.image.format().block_extent())
                .all(|(side, block)| side % block == 0);
            let to = if is_whole { Part { mip: 0, origin: [0; 3], ..from } } else { from };
            list.copy_image(src.slice(from), dst.slice(to))?;
            dst.expect(to, &src.expected(from));
        }
        device.stream()?.submit(&list)?;
        dst.verify("the copies")?;
        src.verify("their source")?;
    }
    Ok(())
}

fn rows_layers_and_slices_stand_in_for_each_other(target: &Target) -> Verdict {
    let device = target.open()?;
    let descs = [
        ImageDesc::d1(Format::Rgba8Unorm, 6).layers(4),
        ImageDesc::d2(Format::Rgba8Srgb, [4, 3]).layers(4),
        ImageDesc::d3(Format::Rgba8Unorm, [4, 4, 5]),
        ImageDesc::cube(Format::Rgba8Unorm, 4),
    ];
    for (a, b) in descs.iter().flat_map(|a| descs.iter().map(move |b| (a, b))) {
        let (src, mut dst) = (Picture::noise(&device, a, 1)?, Picture::noise(&device, b, 2)?);
        let extent = [4, src.image.extent()[1].min(dst.image.extent()[1]), 3];
        let (from, to) = (Part::color(0, [0, 0, 1], extent), Part::color(0, [0; 3], extent));
        submit(&device, |list| list.copy_image(src.slice(from), dst.slice(to)))?;
        dst.expect(to, &src.expected(from));
        dst.verify(format_args!("a copy from {:?}", src.image.info().kind))?;
    }
    Ok(())
}

fn one_image_is_copied_within_itself(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut picture = Picture::noise(&device, &ImageDesc::d2(Format::R16Uint, [8, 8]).mips(2).layers(2), 1)?;
    let places = [(0, [0, 0, 0]), (0, [4, 1, 0]), (1, [0, 0, 1]), (0, [2, 2, 1]), (0, [0, 0, 0])];
    let mut list = device.command_list();
    for [from, to] in places.map(|(mip, origin)| Part::color(mip, origin, [4, 4, 1])).array_windows() {
        list.copy_image(picture.slice(*from), picture.slice(*to))?;
        picture.expect(*to, &picture.expected(*from));
    }
    device.stream()?.submit(&list)?;
    picture.verify("a chain of copies")
}

/// As an encoder does, which writes each block as a texel of integers.
fn formats_with_blocks_of_one_size_are_copied_bit_for_bit(target: &Target) -> Verdict {
    let device = target.open()?;
    let floats = Picture::noise(&device, &ImageDesc::d2(Format::Rg16Sint, [5, 3]), 1)?;
    let mut colors = Picture::zeros(&device, &ImageDesc::d2(Format::Bgra8Srgb, [5, 3]))?;
    submit(&device, |list| list.copy_image(&floats.image, &colors.image))?;
    colors.expect(colors.planes()[0], &floats.packed());
    colors.verify("texels of four bytes")?;

    require(device.format_support(Format::Bc1Unorm).image, "the device has no BC1 images")?;
    let _excuse = FalseReport::MisplacedBlocks.excuse();
    let words = Picture::noise(&device, &ImageDesc::d2(Format::Rg32Uint, [3, 2]), 2)?;
    let mut blocks = Picture::noise(&device, &ImageDesc::d2(Format::Bc1Unorm, [20, 12]).mips(2), 3)?;
    let mut back = Picture::zeros(&device, &ImageDesc::d2(Format::Rgba16Uint, [3, 2]))?;
    submit(&device, |list| {
        // The mip is 10 x 6, so its last blocks reach past it. A region may name them whole.
        list.copy_image(&words.image, blocks.image.mip(1).region([0; 3], [12, 8, 1]))?;
        list.copy_image(blocks.image.mip(1), &back.image)
    })?;
    blocks.expect(blocks.planes()[1], &words.packed());
    back.expect(back.planes()[0], &words.packed());
    blocks.verify("the blocks")?;
    back.verify("the blocks as texels")
}
