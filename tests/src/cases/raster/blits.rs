//! Blits, and mips that are made by them.

use crossrhi::{ErrorKind, Filter, Format, ImageDesc};

use super::canvas::{BLUE, Canvas, GREEN, NOTHING, RED, RGBA, Rect, painted, shows};
use crate::cases::gate::submit;
use crate::check::{fails, refused};
use crate::{Case, Target, Verdict, assert_computed, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_nearest_blit_scales_a_box_and_converts_its_format),
        device(a_linear_blit_interpolates),
        device(each_mip_is_the_average_of_the_last),
        device(blits_that_cannot_be_are_refused),
    ]
}

fn a_nearest_blit_scales_a_box_and_converts_its_format(target: &Target) -> Verdict {
    let Canvas { device, image, .. } = &Canvas::open(target)?;
    let src = device.new_image(&ImageDesc::d2(Format::Bgra8Unorm, [3, 2]))?;
    src.upload(&[[9; 4], BLUE, GREEN, [9; 4], RED, NOTHING])?;
    submit(device, |list| {
        list.blit(src.region([1, 0, 0], [2, 2, 1]), image.region([2, 4, 0], [8, 6, 1]), Filter::Nearest)
    })?;
    let rects = [(Rect(2..6, 4..7), RED), (Rect(6..10, 4..7), GREEN), (Rect(2..6, 7..10), BLUE)];
    shows(image.slice(), 0, "the blit", painted(&rects))
}

fn a_linear_blit_interpolates(target: &Target) -> Verdict {
    let Canvas { device, image, .. } = &Canvas::open(target)?;
    let src = device.new_image(&ImageDesc::d2(RGBA, [2, 1]))?;
    src.upload(&[[0u8, 160, 7, 255], [160, 0, 7, 255]])?;
    submit(device, |list| list.blit(&src, image, Filter::Linear))?;
    // The texels' centres are at 4 and 12.
    let ramp = |x: u32| (20 * x + 10).saturating_sub(80).min(160) as u8;
    shows(image.slice(), 1, "the blit", |x, _| [ramp(x), 160 - ramp(x), 7, 255])
}

fn each_mip_is_the_average_of_the_last(target: &Target) -> Verdict {
    let Canvas { device, .. } = &Canvas::open(target)?;
    let layers = device.new_image(&ImageDesc::d2(RGBA, [8, 8]).all_mips().layers(3))?;
    let texel = |index: u8| [index % 8 * 32, index / 8 % 8 * 16, index / 64 * 50, index % 2 * 200];
    layers.mip(0).upload(&(0..192).map(texel).collect::<Vec<_>>())?;
    submit(device, |list| list.generate_mips(layers.slice().layers(1..)))?;
    for (mip, layer) in (1..4).flat_map(|mip| (0..3).map(move |layer| (mip, layer))) {
        let centre = |at: u32, step: u32| ((((2 * at + 1) << mip) - 1) * step / 2) as u8;
        let average =
            |x, y| if layer == 0 { NOTHING } else { [centre(x, 32), centre(y, 16), 50 * layer as u8, 100] };
        shows(layers.mip(mip).layer(layer), 1, format_args!("mip {mip} of layer {layer}"), average)?;
    }

    let volume = device.new_image(&ImageDesc::d3(Format::R8Unorm, [2; 3]).all_mips())?;
    volume.mip(0).upload(&[0u8, 16, 32, 48, 64, 80, 96, 112])?;
    let curved = device.new_image(&ImageDesc::d2(Format::Rgba8Srgb, [2, 1]).all_mips())?;
    curved.mip(0).upload(&[[0u8; 4], [255; 4]])?;
    submit(device, |list| list.generate_mips(&volume).and_then(|()| list.generate_mips(&curved)))?;
    assert_computed!(volume.mip(1).to_vec::<u8>()?[0].abs_diff(56) <= 1);
    shows(curved.mip(1), 1, "light is averaged, and not its code", |_, _| [188, 188, 188, 128])
}

fn blits_that_cannot_be_are_refused(target: &Target) -> Verdict {
    let Canvas { device, image, .. } = &Canvas::open(target)?;
    let (mut list, make) = (device.command_list(), |desc: ImageDesc<'_>| device.new_image(&desc));
    let numbers = make(ImageDesc::d2(Format::R32Uint, [4, 4]).mips(2))?;
    let nearest = Filter::Nearest;
    refused(list.blit(numbers.mip(0), image, nearest), &["canvas", "kind of number"]);
    refused(list.blit(&numbers, numbers.mip(1), nearest), &["one mip"]);
    refused(list.blit(&make(ImageDesc::d3(RGBA, [2; 3]))?, image, nearest), &["D3"]);
    refused(list.blit(&make(ImageDesc::cube(RGBA, 2))?, image, nearest), &["layers"]);
    refused(list.blit(&make(ImageDesc::d2(RGBA, [2; 2]).samples(4))?, image, nearest), &["resolve"]);
    refused(
        list.blit(image.region([0; 3], [2, 2, 1]), image.region([8, 8, 0], [2, 2, 1]), nearest),
        &["same mip"],
    );
    refused(list.blit(numbers.region([0; 3], [0, 1, 1]), numbers.mip(1), nearest), &["empty"]);
    refused(list.blit(image, image.region([9, 0, 0], [8, 1, 1]), nearest), &["outside mip 0"]);
    fails(list.generate_mips(&numbers), ErrorKind::Unsupported, &["filter R32Uint"]);
    let depth = make(ImageDesc::d2(Format::Depth16Unorm, [4, 4]))?;
    fails(list.blit(&depth, image, nearest), ErrorKind::Unsupported, &["Depth16Unorm"]);
    list.generate_mips(image)?;
    assert!(list.is_empty());
    Ok(())
}
