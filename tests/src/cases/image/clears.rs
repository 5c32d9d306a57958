//! Clearing images.

use crossrhi::ClearValue::{self, Depth, Float, Sint, Stencil, Uint};
use crossrhi::{Aspect, Format, ImageDesc};

use super::model::{Part, Picture};
use crate::cases::gate::submit;
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["image":
        device(a_clear_gives_the_same_bits_everywhere_and_keeps_the_rest).per_model(),
        device(a_large_volume_is_cleared_to_a_wide_texel),
    ]
}

fn words(words: [u32; 4]) -> Vec<u8> {
    words.map(u32::to_le_bytes).concat()
}

fn a_clear_gives_the_same_bits_everywhere_and_keeps_the_rest(target: &Target) -> Verdict {
    let device = target.open()?;
    let color = Float([1.0, 0.5, 0.0, 0.2]);
    let table: [(Format, ClearValue, Vec<u8>); 19] = [
        (Format::R8Unorm, Float([0.5; 4]), vec![128]),
        (Format::Rg8Unorm, Float([1.000_000_1, -0.5, 0.0, 0.0]), vec![255, 0]),
        (Format::Rgb9e5Float, color, (256u32 | 128 << 9 | 16 << 27).to_le_bytes().into()),
        (Format::Rgb10a2Uint, Uint([1000, 2, 0, 3]), (1000u32 | 2 << 10 | 3 << 30).to_le_bytes().into()),
        (Format::Stencil8, Stencil(77), vec![77]),
        (Format::Rg8Snorm, Float([-1.0, 0.5, 0.0, 0.0]), vec![0x81, 64]),
        (Format::Bgra8Unorm, color, vec![0, 128, 255, 51]),
        (Format::Rgba8Srgb, color, vec![255, 188, 0, 51]),
        (Format::Rg16Sint, Sint([-2, 258, 0, 0]), vec![0xfe, 0xff, 2, 1]),
        (Format::Rgba16Float, color, vec![0, 0x3c, 0, 0x38, 0, 0, 0x66, 0x32]),
        (Format::Rgb10a2Unorm, color, (1023u32 | 512 << 10 | 1 << 30).to_le_bytes().into()),
        (Format::Rg11b10Float, color, (0x3c0u32 | 0x380 << 11).to_le_bytes().into()),
        (Format::Rgba32Uint, Uint([1, 2, 3, u32::MAX]), words([1, 2, 3, u32::MAX])),
        (Format::Rgba32Float, color, words([1.0, 0.5, 0.0, 0.2].map(f32::to_bits))),
        (Format::Depth16Unorm, Depth(0.25), vec![0, 0x40]),
        (Format::Depth32Float, Depth(0.3), 0.3f32.to_le_bytes().into()),
        (Format::Depth24UnormStencil8, Depth(1.0), vec![255, 255, 255, 0]),
        (Format::Depth24UnormStencil8, Stencil(9), vec![9]),
        (Format::Depth32FloatStencil8, Stencil(200), vec![200]),
    ];
    for (format, value, texel) in
        table.into_iter().filter(|(format, ..)| device.format_support(*format).image)
    {
        let mut picture = Picture::noise(&device, &ImageDesc::d2(format, [9, 5]).mips(3).layers(4), 1)?;
        submit(&device, |list| list.clear_image(picture.image.slice().mips(1..).layers(1..3), value))?;
        let aspect = if matches!(value, Stencil(_)) { Aspect::Stencil } else { format.aspects()[0] };
        for (mip, extent) in [(1, [4, 2, 2]), (2, [2, 1, 2])] {
            picture.expect(Part { mip, aspect, origin: [0, 0, 1], extent }, &texel.repeat(16));
        }
        picture.verify(format_args!("a clear to {value:?}"))?;
    }
    Ok(())
}

fn a_large_volume_is_cleared_to_a_wide_texel(target: &Target) -> Verdict {
    let device = target.open()?;
    let mut picture = Picture::noise(&device, &ImageDesc::d3(Format::Rgba32Uint, [23, 11, 7]).mips(2), 1)?;
    submit(&device, |list| list.clear_image(picture.image.mip(0), [5u32, 6, 7, 8]))?;
    picture.expect(picture.planes()[0], &words([5, 6, 7, 8]).repeat(23 * 11 * 7));
    picture.verify("the clear")
}
