//! Copies of images between devices.

use crossrhi::{CopyBatch, CopyLayout, DeviceDesc, ErrorKind, Format, ImageDesc, Memory, Route, copy_image};

use super::model::{Part, Picture, shapes, takes_any_bytes};
use crate::check::{MIB, Modelled};
use crate::{Case, Pair, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        pair(whole_images_and_boxes_cross_between_any_two_devices),
        pair(bytes_on_one_device_become_texels_on_another_and_come_back),
        pair(many_chunks_cross_on_each_route_beside_odd_bytes),
    ]
}

fn whole_images_and_boxes_cross_between_any_two_devices(pair: &Pair) -> Verdict {
    let ((a, b), mut random) = ((pair.src.open()?, pair.dst.open()?), fastrand::Rng::with_seed(4));
    for desc in shapes(&a) {
        let src = Picture::noise(&a, &desc, 1)?;
        if !b.format_support(src.image.format()).image || !takes_any_bytes(&b, &desc)? {
            continue;
        }
        let (mut dst, part) = (Picture::zeros(&b, &desc)?, src.any_part(&mut random));
        copy_image(src.slice(part), dst.slice(part))?;
        dst.expect(part, &src.expected(part));
        dst.verify("a box")?;
        copy_image(&src.image, &dst.image)?;
        src.planes().into_iter().for_each(|part| dst.expect(part, &src.expected(part)));
        dst.verify("all of it")?;
    }
    Ok(())
}

fn many_chunks_cross_on_each_route_beside_odd_bytes(pair: &Pair) -> Verdict {
    let small = DeviceDesc::new().staging_limit(MIB);
    let (a, b) = (pair.src.open_with(&small)?, pair.dst.open_with(&small)?);
    let src = Picture::noise(&a, &ImageDesc::d2(Format::Rgba32Uint, [101, 61]).layers(3), 1)?;
    let few = Modelled::noise(&a, 3, Memory::Device, 2)?;
    for &route in Route::ALL {
        let mut dst = Picture::zeros(&b, &ImageDesc::d3(Format::Rgba32Uint, [103, 62, 4]))?;
        let mut odd = Modelled::zeros(&b, 3, Memory::Device)?;
        let (from, to) = (src.planes()[0], Part::color(0, [1, 1, 1], [101, 61, 3]));
        let batch = CopyBatch::new().copy(&few.buffer, &odd.buffer).copy_image(&src.image, dst.slice(to));
        match batch.route(route).submit() {
            Err(error) if error.kind() == ErrorKind::Unsupported && route != Route::HostBounce => {}
            started => {
                started?;
                dst.expect(to, &src.expected(from));
                odd.expect(0, &few.bytes);
            }
        }
        dst.verify(route)?;
        odd.verify(route)?;
    }
    Ok(())
}

fn bytes_on_one_device_become_texels_on_another_and_come_back(pair: &Pair) -> Verdict {
    let (a, b, layout) = (pair.src.open()?, pair.dst.open()?, CopyLayout::plane(23));
    let (rows, mut back) =
        (Modelled::noise(&a, 80, Memory::Device, 1)?, Modelled::noise(&a, 80, Memory::Device, 2)?);
    let (mut picture, part) = (
        Picture::noise(&b, &ImageDesc::d2(Format::Rgba8Unorm, [9, 7]), 3)?,
        Part::color(0, [2, 1, 0], [5, 3, 1]),
    );
    CopyBatch::new().copy_to_image(rows.buffer.slice(3..), layout, picture.slice(part)).submit()?;
    CopyBatch::new().copy_from_image(picture.slice(part), back.buffer.slice(3..), layout).submit()?;
    let texels = [3, 26, 49].map(|start| &rows.bytes[start..start + 20]);
    picture.expect(part, &texels.concat());
    [3, 26, 49].into_iter().zip(texels).for_each(|(start, row)| back.expect(start, row));
    picture.verify("the texels")?;
    back.verify("the rows")
}
