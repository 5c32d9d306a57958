//! Images that two devices have in common.

use crossrhi::{Device, ErrorKind, Format, HandleKind, Image, ImageDesc};

use super::model::{Picture, shapes};
use crate::cases::gate::{hold, submit};
use crate::check::{fails, refused, same_bytes};
use crate::run::FalseReport;
use crate::{Case, Pair, Stop, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        pair(an_alias_has_the_same_texels_and_order_or_is_refused),
        device(an_exported_image_of_any_shape_is_imported_with_its_texels),
        device(memory_that_is_not_the_image_is_refused),
    ]
}

fn desc() -> ImageDesc<'static> {
    ImageDesc::d2(Format::Rgba8Uint, [33, 17]).mips(2).exportable().label("lent")
}

fn an_alias_has_the_same_texels_and_order_or_is_refused(pair: &Pair) -> Verdict {
    let _excuse = FalseReport::LostLayouts.excuse();
    let (a, b) = pair.open()?;
    let mut picture = Picture::noise(&a, &desc(), 1)?;
    let are_tiled = [&a, &b].map(|device| device.info().features.tiled_images);
    let alias = match (picture.image.share(&b), are_tiled) {
        (shared, [true, false] | [false, true]) => {
            fails(shared, ErrorKind::Unsupported, &["lent", "only be copied"]);
            return picture.verify("after the refusal");
        }
        (Err(error), [false, false]) if picture.image.buffer()?.share(&b).is_err() => {
            return Err(Stop::unsupported(error));
        }
        (Err(error), [true, true])
            if picture.image.export_kinds().is_empty() || a.info().uuid != b.info().uuid =>
        {
            return Err(Stop::unsupported(error));
        }
        (shared, _) => shared?,
    };
    assert_eq!((alias.device(), alias.extent()), (&b, picture.image.extent()));
    same_bytes(&alias.to_vec()?, &picture.packed(), "the alias");

    let [large, small] = picture.planes()[..] else { panic!("it has two mips") };
    let (event, _) = hold(&b, |list| list.clear_image(alias.mip(1), [7u32; 4]))?;
    let copied = submit(&a, |list| {
        list.copy_image(picture.image.mip(1), picture.image.mip(0).region([0; 3], small.extent))
    })?;
    assert!(!copied.is_done());
    event.signal();
    let sevens = vec![7; picture.expected(small).len()];
    picture.expect(small, &sevens);
    picture.expect(super::model::Part { extent: small.extent, ..large }, &sevens);
    picture.verify("the original")?;
    refused(crossrhi::copy_image(&picture.image, &alias), &["overlaps"]);

    let (imports, expected) = (b.counters().imports, picture.packed());
    let (again, home) = (picture.image.share(&b)?, alias.share(&a)?);
    assert_eq!(b.counters().imports, imports, "an import is made once");
    drop((picture, alias, a));
    same_bytes(&again.to_vec()?, &expected, "an alias that outlives the original");
    same_bytes(&home.to_vec()?, &expected, "an alias of an alias");
    if are_tiled[0] {
        let private = b.new_image(&ImageDesc::d2(Format::R8Uint, [1, 1]))?;
        fails(private.share(home.device()), ErrorKind::Unsupported, &["not exportable"]);
    }
    Ok(())
}

/// A kind of handle that takes `image` to `device`.
fn common_kind(image: &Image, device: &Device) -> Option<HandleKind> {
    let features = &device.info().features;
    let takes = |&kind: &HandleKind| {
        features.imports.contains(kind) || (kind == HandleKind::HostPointer && features.pinning)
    };
    image.export_kinds().iter().find(takes)
}

fn an_exported_image_of_any_shape_is_imported_with_its_texels(target: &Target) -> Verdict {
    let _excuse = FalseReport::LostLayouts.excuse();
    let (a, b, mut tried) = (target.open()?, target.open()?, 0);
    for desc in shapes(&a).into_iter().map(ImageDesc::exportable) {
        let mut picture = Picture::zeros(&a, &desc)?;
        let Some(kind) = common_kind(&picture.image, &b) else { continue };
        // SAFETY: the description is the exporter's, and each device is idle while the other works.
        let imported = unsafe { b.import_image(picture.image.export(kind)?, &desc) }?;
        same_bytes(&imported.to_vec()?, &picture.packed(), format_args!("a new {desc:?}"));

        for (seed, part) in (0..).zip(picture.planes()) {
            picture.expect(part, &picture.texels(part, seed));
        }
        imported.upload(&picture.packed())?;
        b.wait_idle()?;
        picture.verify("what the importer wrote")?;
        tried += 1;
    }
    require(tried > 0, "the device imports none of its own images")
}

fn memory_that_is_not_the_image_is_refused(target: &Target) -> Verdict {
    let _excuse = FalseReport::LostLayouts.excuse();
    let (a, b) = (target.open()?, target.open()?);
    let picture = Picture::noise(&a, &desc(), 1)?;
    let kind = common_kind(&picture.image, &b)
        .ok_or_else(|| Stop::unsupported("the device imports none of its own images"))?;
    a.wait_idle()?;
    // SAFETY: nothing else uses the image, and each description that is not true is one that is checked.
    unsafe {
        let (export, is_tiled) = (|| picture.image.export(kind), a.info().features.tiled_images);
        assert_eq!(export()?.tiled, is_tiled);
        refused(
            b.import_image(export()?, &ImageDesc::d2(Format::Rgba8Uint, [999, 999])),
            &["import an image", "bytes"],
        );
        refused(b.import_image(export()?, &desc().mips(40)), &["not 40"]);
        let mut mislabelled = export()?;
        mislabelled.tiled = !is_tiled;
        fails(b.import_image(mislabelled, &desc()), ErrorKind::Unsupported, &["tiled"]);
        if is_tiled {
            fails(b.import(export()?), ErrorKind::Unsupported, &["tiled"]);
            fails(picture.image.export(HandleKind::DmaBuf), ErrorKind::Unsupported, &["lent", "dma-buf"]);
        }
        same_bytes(&b.import_image(export()?, &desc())?.to_vec()?, &picture.packed(), "a true import");
    }
    Ok(())
}
