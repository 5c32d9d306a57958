//! Images are ordered, poisoned and kept alive as buffers are.

use crossrhi::{CopyLayout, ErrorKind, Format, ImageDesc, Memory};

use crate::cases::gate::{hold, submit};
use crate::check::{eventually, fails};
use crate::{Case, Target, Verdict, assert_computed_eq, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        device(uses_take_effect_in_the_order_of_their_calls),
        device(other_mips_and_layers_do_not_wait),
        device(cancelled_work_poisons_its_texels_until_they_are_overwritten),
        device(an_image_can_be_dropped_while_work_uses_it),
    ]
}

fn desc() -> ImageDesc<'static> {
    ImageDesc::d2(Format::R32Uint, [2, 2]).mips(2).layers(2)
}

fn uses_take_effect_in_the_order_of_their_calls(target: &Target) -> Verdict {
    let device = target.open()?;
    let (a, b) = (device.new_image(&desc())?, device.new_image(&desc())?);
    let (gate, _) = hold(&device, |list| list.clear_image(&a, [1u32; 4]))?;
    let before = a.mip(1).readback_async::<u32>()?;
    a.mip(1).layer(1).upload(&[2u32])?;
    submit(&device, |list| list.copy_image(&a, &b))?;
    submit(&device, |list| list.clear_image(&a, [3u32; 4]))?;
    gate.signal();
    assert_computed_eq!(*before.wait()?, [1, 1]);
    assert_computed_eq!(b.to_vec::<u32>()?, [1, 1, 1, 1, 1, 1, 1, 1, 1, 2]);
    assert_computed_eq!(a.to_vec::<u32>()?, [3; 10]);
    Ok(())
}

fn other_mips_and_layers_do_not_wait(target: &Target) -> Verdict {
    let device = target.open()?;
    let image = device.new_image(&desc())?;
    let (gate, held) = hold(&device, |list| list.clear_image(image.mip(0).layer(0), [1u32; 4]))?;
    image.layer(1).upload(&[2u32, 3, 4, 5, 6])?;
    assert_computed_eq!(image.mip(1).to_vec::<u32>()?, [0, 6]);
    assert!(!held.is_done());
    gate.signal();
    assert_computed_eq!(image.to_vec::<u32>()?, [1, 1, 1, 1, 2, 3, 4, 5, 0, 6]);
    Ok(())
}

fn cancelled_work_poisons_its_texels_until_they_are_overwritten(target: &Target) -> Verdict {
    let device = target.open()?;
    let (image, words) = (device.new_image(&desc())?, device.buffer_from(&[7u32, 8], Memory::Device)?);
    let column = |x: u32| image.layer(0).region([x, 0, 0], [1, 2, 1]);
    let (gate, fence) = hold(&device, |list| list.copy_to_image(&words, CopyLayout::PACKED, column(1)))?;
    drop(gate);
    fails(fence.wait(), ErrorKind::Cancelled, &[]);
    fails(image.to_vec::<u32>(), ErrorKind::Cancelled, &[]);
    assert_eq!(column(0).to_vec::<u32>()?, [0, 0]);
    column(1).upload(&[1u32, 2])?;
    assert_computed_eq!(image.to_vec::<u32>()?, [0, 1, 0, 2, 0, 0, 0, 0, 0, 0]);
    Ok(())
}

fn an_image_can_be_dropped_while_work_uses_it(target: &Target) -> Verdict {
    let device = target.open()?;
    let (image, words) = (device.new_image(&desc())?, device.allocate(40, Memory::Readback)?);
    let (gate, _) = hold(&device, |list| {
        list.clear_image(&image, [9u32; 4])?;
        list.copy_from_image(&image, &words, CopyLayout::PACKED)
    })?;
    drop((image, device));
    assert!(words.device().memory_usage().buffers >= 80);
    gate.signal();
    assert_computed_eq!(words.to_vec::<u32>()?, [9; 10]);
    eventually("the image is freed", || words.device().memory_usage().buffers == 40);
    Ok(())
}
