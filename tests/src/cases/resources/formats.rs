//! Every format that is not compressed, as kernels read and write it.

use crossrhi::{ClearValue, Dispatch, ErrorKind, Format, ImageDesc, ResourceSetDesc, Scalar};

use super::probe::Probe;
use super::{compile, open_textured, run, set};
use crate::cases::gate::submit;
use crate::check::fails;
use crate::{Case, Target, Verdict, assert_computed, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(a_load_gives_what_each_format_was_cleared_to),
        device(a_store_of_a_short_texel_leaves_its_neighbours),
        device(a_store_to_bgra_swaps_red_and_blue),
        device(one_image_is_read_with_and_without_the_srgb_curve),
        device(texels_change_atomically),
        device(a_compressed_format_that_cannot_be_sampled_is_unsupported),
    ]
}

/// The letters before a format's first digit name its channels.
fn channels(format: Format) -> usize {
    match format {
        Format::Rgb10a2Unorm | Format::Rgb10a2Uint => 4,
        Format::Rg11b10Float | Format::Rgb9e5Float => 3,
        _ if format.is_depth() => 1,
        _ => format!("{format:?}").find(|letter: char| letter.is_ascii_digit()).unwrap_or_default(),
    }
}

/// One texel is cleared and copied to the last place of a second layer, which starts at an odd byte in the shortest formats.
fn a_load_gives_what_each_format_was_cleared_to(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    for (scalar, name) in [(Scalar::Float, "f32"), (Scalar::Uint, "u32"), (Scalar::Sint, "i32")] {
        let probe =
            Probe::new(&device, &[&format!("image: texture_2d<{name}>")], "textureLoad(image, u.xy, 0)")?;
        let is_tried = |format: &&Format| {
            format.scalar() == scalar && !format.is_compressed() && device.format_support(**format).sampled
        };
        for &format in Format::ALL.iter().filter(is_tried) {
            let sign = if format!("{format:?}").ends_with("Snorm") { -1.0 } else { 1.0 };
            let (value, mut wanted): (ClearValue, [f32; 4]) = match scalar {
                _ if format == Format::Stencil8 => (ClearValue::Stencil(200), [200.0; 4]),
                Scalar::Uint => ([200u32, 77, 129, 3].into(), [200.0, 77.0, 129.0, 3.0]),
                Scalar::Sint => ([-100i32, 3, -1, 77].into(), [-100.0, 3.0, -1.0, 77.0]),
                _ if format.is_depth() => (ClearValue::Depth(0.75), [0.75; 4]),
                _ => ([0.75 * sign, 0.125, 0.5, 2.0 / 3.0].into(), [0.75 * sign, 0.125, 0.5, 2.0 / 3.0]),
            };
            wanted[channels(format)..].copy_from_slice(&[0.0, 0.0, 0.0, 1.0][channels(format)..]);
            let (one, image) = (
                device.new_image(&ImageDesc::d2(format, [1, 1]))?,
                device.new_image(&ImageDesc::d2(format, [3, 3]).layers(2))?,
            );
            submit(&device, |list| {
                list.clear_image(one.slice().aspect(format.aspects()[0]), value)?;
                list.copy_image(&one, image.layer(1).region([2, 2, 0], [1; 3]))
            })?;
            let got = probe
                .read(ResourceSetDesc::new().image(0, image.layer(1)), &[[2u32, 2, 0, 0], [1, 2, 0, 0]])?;
            // The green and blue of depth are not defined.
            let mut pairs = got[0].iter().zip(wanted).take(if format.is_depth() { 1 } else { 4 });
            let is_near = pairs.all(|(got, wanted)| (got - wanted).abs() < 0.005);
            assert_computed!(is_near && got[1][0] == 0.0, "{format:?} gives {got:?}, not {wanted:?} and 0");
        }
    }
    Ok(())
}

fn a_store_of_a_short_texel_leaves_its_neighbours(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    for (format, value, texel) in [
        (Format::R8Unorm, "vec4(0.2)", &[51u8][..]),
        (Format::Rg8Sint, "vec4(-2, 5, 0, 0)", &[0xfe, 5]),
        (Format::R16Float, "vec4(-2.0)", &[0, 0xc0]),
        (Format::Rg16Snorm, "vec4(-3.0, 1, 0, 0)", &[1, 0x80, 0xff, 0x7f]),
    ] {
        require(
            device.format_support(format).storage,
            format_args!("the device has no storage images of {format:?}"),
        )?;
        let wgsl = format!(
            "@group(0) @binding(0) var row: texture_storage_1d<{}, read_write>;
            @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) own: u32) {{
                if own % 3 == 1 {{ textureStore(row, own, {value} + textureLoad(row, own)); }}
            }}",
            format!("{format:?}").to_lowercase()
        );
        let row = device.new_image(&ImageDesc::d1(format, 29).storage())?;
        run(
            &device,
            Dispatch::new(&compile(&device, &wgsl)?, [1; 3])
                .resources(0, &set(&device, ResourceSetDesc::new().image(0, &row))?),
        )?;
        let wanted =
            (0..29).flat_map(|index| texel.iter().map(move |&byte| if index % 3 == 1 { byte } else { 0 }));
        assert_computed_eq!(row.to_vec::<u8>()?, Vec::from_iter(wanted), "{format:?}");
    }
    Ok(())
}

fn a_store_to_bgra_swaps_red_and_blue(target: &Target) -> Verdict {
    const STORE: &str = "
        @group(0) @binding(0) var frame: texture_storage_2d<bgra8unorm, write>;
        @compute @workgroup_size(1) fn main() { textureStore(frame, vec2(1, 0), vec4(1, 0.2, 0, 0.4)); }";
    let device = open_textured(target)?;
    require(device.format_support(Format::Bgra8Unorm).storage, "the device has no storage images of BGRA")?;
    let image = device.new_image(&ImageDesc::d2(Format::Bgra8Unorm, [3, 1]).storage())?;
    let images = set(&device, ResourceSetDesc::new().image(0, &image))?;
    run(&device, Dispatch::new(&compile(&device, STORE)?, [1; 3]).resources(0, &images))?;
    assert_computed_eq!(image.to_vec::<[u8; 4]>()?, [[0; 4], [0, 51, 255, 102], [0; 4]]);
    Ok(())
}

fn one_image_is_read_with_and_without_the_srgb_curve(target: &Target) -> Verdict {
    const STORE: &str = "
        @group(0) @binding(0) var image: texture_storage_2d<rgba8unorm, write>;
        @compute @workgroup_size(1) fn main() { textureStore(image, vec2(0), vec4(188.0 / 255)); }";
    let device = open_textured(target)?;
    let image = device.new_image(&ImageDesc::d2(Format::Rgba8Srgb, [1, 1]).srgb_views().storage())?;
    let linear = image.slice().view_as(Format::Rgba8Unorm);
    let stored = set(&device, ResourceSetDesc::new().image(0, linear))?;
    run(&device, Dispatch::new(&compile(&device, STORE)?, [1; 3]).resources(0, &stored))?;
    let loads = "10 * textureLoad(a, u.xy, 0).xw, 10 * textureLoad(b, u.xy, 0).xw";
    let probe = Probe::new(&device, &["a: texture_2d<f32>", "b: texture_2d<f32>"], loads)?;
    probe.gives(
        ResourceSetDesc::new().image(0, &image).image(1, linear),
        [([0u32; 4], [5.03, 7.37, 7.37, 7.37])],
    )
}

fn texels_change_atomically(target: &Target) -> Verdict {
    const GATHER: &str = "
        @group(0) @binding(0) var bits: texture_storage_2d<r32uint, atomic>;
        @group(0) @binding(1) var extremes: texture_storage_2d_array<r32sint, atomic>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureAtomicAdd(bits, vec2(0, 0), id.x);
            textureAtomicOr(bits, vec2(1, 0), 1u << (id.x % 5));
            textureAtomicXor(bits, vec2(0, 1), id.x + 1);
            textureAtomicAnd(bits, vec2(1, 1), ~(1u << (id.x % 4)));
            textureAtomicAdd(bits, vec2(2, 0), 1);
            textureAtomicMin(extremes, vec2(0), 0, 5 - i32(id.x));
            textureAtomicMax(extremes, vec2(0), 1, 5 - i32(id.x));
        }";
    let device = open_textured(target)?;
    let bits = device.new_image(&ImageDesc::d2(Format::R32Uint, [2, 2]).storage())?;
    let extremes = device.new_image(&ImageDesc::d2(Format::R32Sint, [1, 1]).layers(2).storage())?;
    bits.upload(&[0u32, 0, 0, 0xff])?;
    let images = set(&device, ResourceSetDesc::new().image(0, &bits).image(1, &extremes))?;
    run(&device, Dispatch::new(&compile(&device, GATHER)?, [4, 1, 1]).resources(0, &images))?;
    assert_computed_eq!(bits.to_vec::<u32>()?, [127 * 64, 31, 128, 0xf0]);
    assert_computed_eq!(extremes.to_vec::<i32>()?, [-122, 5]);
    Ok(())
}

fn a_compressed_format_that_cannot_be_sampled_is_unsupported(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let support = device.format_support(Format::Bc1Unorm);
    require(support.image && !support.sampled, "the device samples the compressed images that it has")?;
    let Probe(kernel) = Probe::new(&device, &["image: texture_2d<f32>"], "textureLoad(image, u.xy, 0)")?;
    let (image, words) = (
        device.new_image(&ImageDesc::d2(Format::Bc1Unorm, [4, 4]))?,
        device.allocate(512, crossrhi::Memory::Device)?,
    );
    let own =
        set(&device, ResourceSetDesc::new().buffer(0, words.slice(..256)).buffer(1, words.slice(256..)))?;
    let bound = set(&device, ResourceSetDesc::new().image(0, &image))?;
    let dispatch = Dispatch::new(&kernel, [1; 3]).resources(0, &own).resources(1, &bound);
    fails(
        device.command_list().dispatch_with(&dispatch),
        ErrorKind::Unsupported,
        &["cannot sample Bc1Unorm"],
    );
    Ok(())
}
