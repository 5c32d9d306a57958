//! Images that kernels write.

use crossrhi::{Dispatch, Format, ImageDesc, Memory, ResourceSetDesc};

use super::{compile, open_textured, run, set};
use crate::check::same_bytes;
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(stores_reach_their_texels_and_those_outside_do_nothing),
        device(a_store_converts_to_the_format),
        device(one_mip_is_made_from_another_of_its_image),
        device(a_barrier_orders_a_groups_loads_and_stores),
        device(an_index_chooses_the_image_that_is_written),
    ]
}

/// The grid overhangs the slice on every side, and some coordinates are then made wild.
fn stores_reach_their_texels_and_those_outside_do_nothing(target: &Target) -> Verdict {
    const FORMAT: Format = Format::Rgba32Sint;
    let device = open_textured(target)?;
    for (desc, kind, at, layers) in [
        (ImageDesc::d1(FORMAT, 10), "1d", "at.x", 0..1),
        (ImageDesc::d2(FORMAT, [10, 6]).layers(3), "2d", "vec2u(at.xy)", 1..2),
        (ImageDesc::d2(FORMAT, [10, 6]).layers(4), "2d_array", "at.xy, at.z", 1..3),
        (ImageDesc::d3(FORMAT, [10, 6, 4]), "3d", "at", 0..1),
    ] {
        let axes = match kind {
            "1d" => "1, 0, 0",
            "2d" => "1, 1, 0",
            _ => "1, 1, 1",
        };
        let wgsl = format!(
            "@group(0) @binding(0) var image: texture_storage_{kind}<rgba32sint, write>;
            fn store(to: texture_storage_{kind}<rgba32sint, write>, at: vec3i, mark: i32) {{
                textureStore(to, {at}, vec4(at * vec3({axes}), mark));
            }}
            @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{
                store(image, vec3i(id) - 1, 7);
                for (var bit = 8u; bit < 32; bit++) {{ store(image, vec3i(id) + vec3(1 << bit, 0, 0), 8); }}
            }}"
        );
        let image = device.new_image(&desc.mips(2).storage())?;
        let bound = set(&device, ResourceSetDesc::new().image(0, image.mip(1).layers(layers.clone())))?;
        run(&device, Dispatch::new(&compile(&device, &wgsl)?, [1, 1, 5]).resources(0, &bound))?;

        let [width, height, depth] = image.extent().map(|length| (length as i32 / 2).max(1));
        for layer in 0..image.info().layers {
            let texel = |at: i32| match layers.contains(&layer) {
                true => {
                    [at % width, at / width % height, at / width / height + (layer - layers.start) as i32, 7]
                }
                false => [0; 4],
            };
            let expected: Vec<_> = (0..width * height * depth).map(texel).collect();
            assert_computed_eq!(
                image.mip(1).layer(layer).to_vec::<[i32; 4]>()?,
                expected,
                "{kind}, layer {layer}"
            );
        }
        assert!(image.mip(0).to_vec::<u8>()?.iter().all(|&byte| byte == 0), "{kind}: mip 0 has changed");
    }
    Ok(())
}

fn a_store_converts_to_the_format(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let formats: [(Format, &str, &[u8]); 5] = [
        (Format::Rgba8Unorm, "vec4(0.2, 2, -1, 1)", &[51, 255, 0, 255]),
        (Format::Rgba8Snorm, "vec4(-1.0, 1, 0, 7)", &[0x81, 127, 0, 127]),
        (Format::Rgba8Uint, "vec4(1u, 2, 3, 200)", &[1, 2, 3, 200]),
        (Format::Rgba16Float, "vec4(1.0, -2, 0.5, 0)", bytemuck::cast_slice(&[0x3C00u16, 0xC000, 0x3800, 0])),
        (Format::R32Float, "vec4(-1.5)", &(-1.5f32).to_ne_bytes()),
    ];
    for (format, value, expected) in formats {
        let wgsl = format!(
            "@group(2) @binding(5) var image: texture_storage_2d<{}, write>;
            @compute @workgroup_size(1) fn main() {{ textureStore(image, vec2(1, 0), {value}); }}",
            format!("{format:?}").to_lowercase()
        );
        let image = device.new_image(&ImageDesc::d2(format, [3, 1]).storage())?;
        let bound = set(&device, ResourceSetDesc::new().image(5, &image))?;
        run(&device, Dispatch::new(&compile(&device, &wgsl)?, [1; 3]).resources(2, &bound))?;
        let zeros = vec![0; expected.len()];
        same_bytes(&image.to_vec::<u8>()?, &[&zeros, expected, &zeros].concat(), format_args!("{format:?}"));
    }
    Ok(())
}

/// Each dispatch reads what the last one wrote, in one list.
fn one_mip_is_made_from_another_of_its_image(target: &Target) -> Verdict {
    const SUM: &str = "
        @group(0) @binding(0) var fine: texture_2d<u32>;
        @group(0) @binding(1) var coarse: texture_storage_2d<r32uint, write>;
        @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
            var sum = vec4u();
            for (var i = 0u; i < 4; i++) { sum += textureLoad(fine, id.xy * 2 + vec2(i % 2, i / 2), 0); }
            textureStore(coarse, id.xy, sum);
        }";
    let device = open_textured(target)?;
    let image = device.new_image(&ImageDesc::d2(Format::R32Uint, [16; 2]).all_mips().storage())?;
    let (kernel, mut list) = (compile(&device, SUM)?, device.command_list());
    for mip in 1..5 {
        let pair =
            set(&device, ResourceSetDesc::new().image(0, image.mip(mip - 1)).image(1, image.mip(mip)))?;
        list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).resources(0, &pair))?;
    }
    for round in 1..4 {
        let texels: Vec<u32> = (0..256).map(|texel| texel * round).collect();
        image.mip(0).upload(&texels)?;
        device.stream()?.submit(&list)?;
        assert_computed_eq!(image.mip(4).to_vec::<u32>()?, [texels.iter().sum::<u32>()]);
    }
    Ok(())
}

fn a_barrier_orders_a_groups_loads_and_stores(target: &Target) -> Verdict {
    const REVERSE: &str = "
        @group(0) @binding(0) var row: texture_storage_1d<r32uint, read_write>;
        @group(0) @binding(1) var addend: texture_storage_2d<rgba8uint, read>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) x: u32) {
            let texel = textureLoad(row, 63 - x);
            textureBarrier();
            textureStore(row, x, texel + textureLoad(addend, vec2(x)).w);
        }";
    let device = open_textured(target)?;
    let row = device.new_image(&ImageDesc::d1(Format::R32Uint, 64).storage())?;
    let addend = device.new_image(&ImageDesc::d2(Format::Rgba8Uint, [1; 2]).storage())?;
    row.upload(&Vec::from_iter(0..64u32))?;
    addend.upload(&[0u8, 0, 0, 100])?;
    let bound = set(&device, ResourceSetDesc::new().image(0, &row).image(1, &addend))?;
    run(&device, Dispatch::new(&compile(&device, REVERSE)?, [1; 3]).resources(0, &bound))?;
    assert_computed_eq!(row.to_vec::<u32>()?, Vec::from_iter((100..164).rev()));
    Ok(())
}

fn an_index_chooses_the_image_that_is_written(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let features = &device.info().features;
    require(features.image_arrays, "the device lacks the feature image_arrays")?;
    let indices = device.buffer_from(&[1u32, 0, u32::MAX, 2], Memory::Device)?;
    let differing = features.nonuniform_image_arrays.then_some(("local_invocation_id", 4));
    for (id, size) in [("workgroup_id", 1)].into_iter().chain(differing) {
        let wgsl = format!(
            "enable wgpu_binding_array;
            @group(0) @binding(0) var images: binding_array<texture_storage_2d<r32uint, write>, 3>;
            @group(0) @binding(1) var<storage> indices: array<u32>;
            @compute @workgroup_size({size}) fn main(@builtin({id}) id: vec3u) {{
                textureStore(images[indices[id.x]], id.xy, vec4(id.x + 1));
            }}"
        );
        let image = device.new_image(&ImageDesc::d2(Format::R32Uint, [4, 1]).layers(3).storage())?;
        let layers = (0..3).map(|layer| image.layer(layer));
        let bound = set(&device, ResourceSetDesc::new().images(0, layers).buffer(1, &indices))?;
        run(&device, Dispatch::new(&compile(&device, &wgsl)?, [4 / size, 1, 1]).resources(0, &bound))?;
        assert_computed_eq!(
            image.to_vec::<[u32; 4]>()?,
            [[0, 2, 0, 0], [1, 0, 0, 0], [0, 0, 3, 4]],
            "by {id}"
        );
    }
    Ok(())
}
