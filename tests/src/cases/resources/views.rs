//! Each way to see a sampled image, and arrays of such.

use crossrhi::{
    AddressMode, Aspect, ClearValue, Device, ErrorKind, Filter, Format, Image, ImageDesc, ImageSlice,
    ResourceSetDesc, SamplerDesc,
};

use super::open_textured;
use super::probe::{Probe, RGBA, mapped};
use crate::cases::gate::submit;
use crate::check::{fails, is_swiftshader};
use crate::{Case, Stop, Target, Verdict, assert_computed, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(every_texel_is_loaded_from_its_place),
        device(a_slice_is_seen_from_its_first_mip_and_layer),
        device(each_kind_of_image_is_sampled_at_its_coordinates),
        device(a_direction_chooses_a_face_of_a_cube),
        device(a_filter_blends_the_faces_at_a_cubes_edge),
        device(an_index_chooses_a_cube_of_an_array),
        device(swiftshader_refuses_the_views_that_it_reads_wrongly).only("vulkan"),
        device(formats_give_their_numbers),
        device(depth_and_stencil_are_read_apart),
        device(wild_loads_take_the_last_texel),
        device(wild_sampling_stays_in_the_slice),
        device(a_uniform_index_chooses_an_image_and_a_sampler),
        device(each_invocation_chooses_its_own_image),
    ]
}

const WILD: [u32; 5] = [16, 1 << 16, i32::MAX as u32, 1 << 31, u32::MAX];

fn open_for_any_view(target: &Target) -> Verdict<Device> {
    let device = open_textured(target)?;
    require(!is_swiftshader(&device), "SwiftShader refuses such a view").map(|()| device)
}

fn floats(numbers: [u32; 4]) -> [f32; 4] {
    numbers.map(|number| number as f32)
}

fn bound<'a>(image: impl Into<ImageSlice<'a>>) -> ResourceSetDesc<'a> {
    ResourceSetDesc::new().image(0, image)
}

/// An image of each kind that can be loaded from, with a probe that loads from `u`. Neighbours load from
/// different mips, which Mesa 22 needs care for.
fn loaders(device: &Device) -> Verdict<Vec<(Image, Probe)>> {
    [
        (ImageDesc::d1(RGBA, 13), "1d", "u.x, u.w"),
        (ImageDesc::d2(RGBA, [9, 5]).mips(3), "2d", "i.xy, i.w"),
        (ImageDesc::d2(RGBA, [6, 7]).layers(3).mips(2), "2d_array", "u.xy, i.z, u.w"),
        (ImageDesc::cube(RGBA, 4).mips(2), "2d_array", "i.xy, u.z, i.w"),
        (ImageDesc::d3(RGBA, [5, 4, 6]).mips(2), "3d", "u.xyz, i.w"),
    ]
    .into_iter()
    .map(|(desc, kind, at)| {
        let (variable, load) = (format!("t: texture_{kind}<f32>"), format!("place(textureLoad(t, {at}))"));
        Ok((mapped(device, desc)?, Probe::in_groups_of(16, device, &[&variable], &load)?))
    })
    .collect()
}

/// The texels along each axis of a mip, where layers count as the third.
fn extent(image: &Image, mip: u32) -> [u32; 3] {
    let [width, height, depth] = image.extent().map(|length| (length >> mip).max(1));
    [width, height, depth * image.info().layers]
}

fn every_texel_is_loaded_from_its_place(target: &Target) -> Verdict {
    for (image, probe) in loaders(&open_textured(target)?)? {
        let places = (0..image.info().mips).flat_map(|mip| {
            let [width, height, depth] = extent(&image, mip);
            (0..width * height * depth)
                .map(move |at| [at % width, at / width % height, at / width / height, mip])
        });
        probe.gives(bound(&image), places.map(|place| (place, floats(place))))?;
    }
    Ok(())
}

fn wild_loads_take_the_last_texel(target: &Target) -> Verdict {
    for (image, probe) in loaders(&open_textured(target)?)? {
        let pairs =
            WILD.into_iter().flat_map(|wild| (1..16).map(move |axes| (wild, axes))).map(|(wild, axes)| {
                let at = [0, 1, 2, 3].map(|axis| if axes >> axis & 1 == 1 { wild } else { 0 });
                let mip = at[3].min(image.info().mips - 1);
                let [x, y, z] = [0, 1, 2].map(|axis| at[axis].min(extent(&image, mip)[axis] - 1));
                (at, floats([x, y, z, mip]))
            });
        probe.gives(bound(&image), pairs)?;
    }
    Ok(())
}

fn a_slice_is_seen_from_its_first_mip_and_layer(target: &Target) -> Verdict {
    let device = open_for_any_view(target)?;
    let image = mapped(&device, ImageDesc::d2(RGBA, [16, 8]).layers(5).mips(4))?;
    let (middle, layers) = (image.slice().mips(1..3).layers(2..4), ["t: texture_2d_array<f32>"]);
    Probe::new(&device, &layers, "place(textureLoad(t, u.xy, u.z, u.w))")?.gives(
        bound(middle),
        [
            ([7u32, 3, 0, 0], [7.0, 3.0, 2.0, 1.0]),
            ([1, 0, 1, 1], [1.0, 0.0, 3.0, 2.0]),
            ([9; 4], [3.0, 1.0, 3.0, 2.0]),
        ],
    )?;
    Probe::new(
        &device,
        &layers,
        "vec4(textureDimensions(t, i.x), textureNumLayers(t), textureNumLevels(t))",
    )?
    .gives(
        bound(middle),
        [([0i32; 4], [8.0, 4.0, 2.0, 2.0]), ([1; 4], [4.0, 2.0, 2.0, 2.0]), ([-1; 4], [4.0, 2.0, 2.0, 2.0])],
    )?;
    Probe::new(&device, &["t: texture_2d<f32>"], "place(textureLoad(t, u.xy, u.w))")?
        .gives(bound(image.layer(4).mip(2)), [([2u32, 1, 0, 0], [2.0, 1.0, 4.0, 2.0])])
}

/// A linear filter gives back the place that it was asked for, since the texels rise evenly.
fn each_kind_of_image_is_sampled_at_its_coordinates(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let linear = device.new_sampler(&SamplerDesc::new(Filter::Linear))?;
    let at = [3.25, 1.5, 2.75, 0.0];
    for (desc, kind, arguments, expected) in [
        (ImageDesc::d1(RGBA, 8), "1d", "(p.x + 0.5) / 8, 0", [3.25, 0.0, 0.0, 0.0]),
        (ImageDesc::d2(RGBA, [8, 4]), "2d", "(p.xy + 0.5) / vec2(8, 4), 0", [3.25, 1.5, 0.0, 0.0]),
        (ImageDesc::d2(RGBA, [8; 2]), "2d", "(p.xy + 0.5) / 8, 0, vec2(-2, 3)", [1.25, 4.5, 0.0, 0.0]),
        (ImageDesc::d2(RGBA, [8; 2]).layers(4), "2d_array", "(p.xy + 0.5) / 8, 2, 0", [3.25, 1.5, 2.0, 0.0]),
        (ImageDesc::d3(RGBA, [8, 4, 8]), "3d", "(p.xyz + 0.5) / vec3(8, 4, 8), 0", at),
    ] {
        let variables = [&format!("t: texture_{kind}<f32>"), "s: sampler"];
        let probe =
            Probe::new(&device, &variables, &format!("place(textureSampleLevel(t, s, {arguments}))"))?;
        probe.gives(bound(&mapped(&device, desc)?).sampler(1, &linear), [(at, expected)])?;
    }
    let variables = ["t: texture_2d<f32>", "s: sampler"];
    let gather = "place(textureGather(0, t, s, (p.xy + 0.5) / 8)) + place(textureGather(1, t, s, (p.xy + 0.5) / 8)) * 10";
    let image = mapped(&device, ImageDesc::d2(RGBA, [8; 2]))?;
    Probe::new(&device, &variables, gather)?
        .gives(bound(&image).sampler(1, &linear), [(at, [23.0, 24.0, 14.0, 13.0])])
}

/// For each face, the direction to its texel (3, 1) of 4 x 4, by the table in Vulkan's specification.
fn directions() -> impl Iterator<Item = (f32, [f32; 3])> {
    let (s, t) = (0.75, -0.25);
    let faces = [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]];
    (0u8..).map(f32::from).zip(faces)
}

fn a_direction_chooses_a_face_of_a_cube(target: &Target) -> Verdict {
    let device = open_for_any_view(target)?;
    let (cubes, nearest) = (
        mapped(&device, ImageDesc::cube(RGBA, 4).layers(12))?,
        device.new_sampler(&SamplerDesc::new(Filter::Nearest))?,
    );
    let probe = Probe::new(
        &device,
        &["t: texture_cube<f32>", "s: sampler"],
        "place(textureSampleLevel(t, s, p.xyz, 0))",
    )?;
    let pairs = directions().map(|(face, [x, y, z])| ([x, y, z, 0.0], [3.0, 1.0, 6.0 + face, 0.0]));
    probe.gives(bound(cubes.slice().layers(6..)).sampler(1, &nearest), pairs)
}

fn a_filter_blends_the_faces_at_a_cubes_edge(target: &Target) -> Verdict {
    let device = open_for_any_view(target)?;
    let (cube, linear) =
        (mapped(&device, ImageDesc::cube(RGBA, 4))?, device.new_sampler(&SamplerDesc::new(Filter::Linear))?);
    // Halfway between +X and +Z, which are the faces 0 and 4.
    Probe::new(
        &device,
        &["t: texture_cube<f32>", "s: sampler"],
        "place(textureSampleLevel(t, s, p.xyz, 0)).zzzz",
    )?
    .gives(bound(&cube).sampler(1, &linear), [([1.0f32, 0.25, 1.0, 0.0], [2.0; 4])])
}

fn swiftshader_refuses_the_views_that_it_reads_wrongly(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    require(is_swiftshader(&device), "the driver is not SwiftShader")?;
    let [cube, blocks, mips] = [
        ImageDesc::cube(RGBA, 4),
        ImageDesc::d2(Format::Bc1Unorm, [4; 2]),
        ImageDesc::d2(RGBA, [8; 2]).mips(3),
    ]
    .map(|desc| device.new_image(&desc));
    for (kind, slice, words) in [
        ("cube", cube?.slice(), "a cube"),
        ("2d", blocks?.slice(), "compressed"),
        ("2d", mips?.slice().mips(1..), "mips 1..3"),
    ] {
        let probe = Probe::new(&device, &[&format!("t: texture_{kind}<f32>")], "f32(textureNumLevels(t))")?;
        let Err(Stop::Failed(reason)) = probe.read(bound(slice), &[[0u32; 4]]) else {
            panic!("{words} has been taken")
        };
        assert!(
            ["Unsupported", "SwiftShader", "\"t\"", words].iter().all(|word| reason.contains(word)),
            "{reason}"
        );
    }
    Ok(())
}

fn an_index_chooses_a_cube_of_an_array(target: &Target) -> Verdict {
    let device = open_for_any_view(target)?;
    require(device.info().features.cube_arrays, "the device lacks the feature cube_arrays")?;
    let (cubes, nearest) = (
        mapped(&device, ImageDesc::cube(RGBA, 4).layers(12))?,
        device.new_sampler(&SamplerDesc::new(Filter::Nearest))?,
    );
    let sample = "place(textureSampleLevel(t, s, p.xyz, i32(p.w), 0))";
    let pairs = [(0.0, 0.0), (1.0, 6.0), (500.0, 6.0), (-3.0, 0.0)].into_iter().flat_map(|(cube, first)| {
        directions().map(move |(face, [x, y, z])| ([x, y, z, cube], [3.0, 1.0, first + face, 0.0]))
    });
    Probe::new(&device, &["t: texture_cube_array<f32>", "s: sampler"], sample)?
        .gives(bound(&cubes).sampler(1, &nearest), pairs)
}

fn formats_give_their_numbers(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let load = |scalar, scale| {
        Probe::new(
            &device,
            &[&format!("t: texture_2d<{scalar}>")],
            &format!("textureLoad(t, u.xy, 0) * {scale}"),
        )
    };
    let (float, unsigned, signed) = (load("f32", 255)?, load("u32", 1)?, load("i32", 1)?);
    let linear = |byte: f32| ((byte / 255.0 + 0.055) / 1.055).powf(2.4) * 255.0;
    // A block of BC4 whose every texel is its first end.
    let block = [51, 0, 0, 0, 0, 0, 0, 0];
    let formats: [(Format, &[u8], _, _); 8] = [
        (Format::Bgra8Unorm, &[1, 2, 3, 4], &float, [3.0, 2.0, 1.0, 4.0]),
        (Format::Rgba8Srgb, &[255, 0, 40, 40], &float, [255.0, 0.0, linear(40.0), 40.0]),
        (Format::Rg8Snorm, &[127, 0x81], &float, [255.0, -255.0, 0.0, 255.0]),
        (Format::R16Float, &0xC000u16.to_ne_bytes(), &float, [-510.0, 0.0, 0.0, 255.0]),
        (Format::Rgba8Uint, &[1, 2, 3, 255], &unsigned, [1.0, 2.0, 3.0, 255.0]),
        (Format::R32Uint, &70_000u32.to_ne_bytes(), &unsigned, [70_000.0, 0.0, 0.0, 1.0]),
        (Format::R16Sint, &(-300i16).to_ne_bytes(), &signed, [-300.0, 0.0, 0.0, 1.0]),
        (Format::Bc4Unorm, &block, &float, [51.0, 0.0, 0.0, 255.0]),
    ];
    for (format, bytes, probe, expected) in formats {
        if format.is_compressed() && (!device.format_support(format).sampled || is_swiftshader(&device)) {
            continue;
        }
        let image = device.new_image(&ImageDesc::d2(format, format.block_extent()))?;
        image.upload(bytes)?;
        probe.gives(bound(&image), [([0u32; 4], expected)])?;
    }
    Ok(())
}

fn depth_and_stencil_are_read_apart(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let variables = ["d: texture_depth_2d", "f: texture_2d<f32>", "s: texture_2d<u32>"];
    let load =
        "100 * textureLoad(d, u.xy, 0), 100 * textureLoad(f, u.xy, 0).x, f32(textureLoad(s, u.xy, 0).x), 0";
    let probe = Probe::new(&device, &variables, load)?;
    let mut formats = vec![Format::Depth24UnormStencil8, Format::Depth32FloatStencil8];
    formats.retain(|&format| device.format_support(format).sampled);
    require(!formats.is_empty(), "the device samples no format that has a stencil")?;
    for format in formats {
        let image = device.new_image(&ImageDesc::d2(format, [3, 2]))?;
        for value in [ClearValue::Depth(0.25), ClearValue::Stencil(77)] {
            submit(&device, |list| list.clear_image(&image, value))?;
        }
        let all = bound(&image).image(1, &image).image(2, image.slice().aspect(Aspect::Stencil));
        probe.gives(all, [([2u32, 1, 0, 0], [25.0, 25.0, 77.0, 0.0])])?;
    }
    Ok(())
}

/// Which texel such coordinates choose is left open, but it is one of those that are bound.
fn wild_sampling_stays_in_the_slice(target: &Target) -> Verdict {
    let device = open_for_any_view(target)?;
    let image = mapped(&device, ImageDesc::d2(RGBA, [8; 2]).layers(4).mips(4))?;
    let sample = "place(textureSampleLevel(t, s, p.xy, i.z, p.w))";
    let probe = Probe::new(&device, &["t: texture_2d_array<f32>", "s: sampler"], sample)?;
    let wild = [f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 3e9, -1e-40];
    let inputs: Vec<_> = wild.into_iter().flat_map(|a| wild.map(|b| [a, b, a, b])).collect();
    for mode in [AddressMode::Clamp, AddressMode::Repeat, AddressMode::Mirror] {
        let sampler = device.new_sampler(&SamplerDesc::new(Filter::Nearest).address([mode; 3]))?;
        let texels =
            probe.read(bound(image.slice().layers(1..3).mips(1..3)).sampler(1, &sampler), &inputs)?;
        for (input, texel) in inputs.iter().zip(texels) {
            let is_inside = texel[2..].iter().all(|index| (0.9..2.1).contains(index));
            assert_computed!(is_inside, "{input:?} gives {texel:?} with {mode:?}");
        }
    }
    Ok(())
}

const ARRAYS: [&str; 2] = ["t: binding_array<texture_2d<f32>, 3>", "s: binding_array<sampler, 2>"];
/// Between the first two texels of a row.
const CHOOSE: &str =
    "place(textureSampleLevel(t[i.x], s[u.y], vec2(0.1875, 0), 0)) + f32(textureDimensions(t[u.x]).y)";

fn chooses(probe: &Probe) -> Verdict {
    let device = probe.0.device();
    let images = [1, 2, 3].map(|height| mapped(device, ImageDesc::d2(RGBA, [4, height]).layers(3)));
    let images = images.into_iter().collect::<Verdict<Vec<_>>>()?;
    let [nearest, linear] =
        [Filter::Nearest, Filter::Linear].map(|filter| device.new_sampler(&SamplerDesc::new(filter)));
    let (layers, samplers) =
        ((0..).zip(&images).map(|(index, image)| image.layer(2 - index)), [nearest?, linear?]);
    let indices = [0, 1, 2, 3].into_iter().chain(WILD);
    let pairs =
        indices.flat_map(|image| [0, 1, u32::MAX].map(|sampler| (image, sampler))).map(|(image, sampler)| {
            let (index, x) = (image.min(2) as f32, if sampler == 0 { 0.0 } else { 0.25 });
            ([image, sampler, 0, 0], [x, 0.0, 2.0 - index, 0.0].map(|channel| channel + index + 1.0))
        });
    probe.gives(ResourceSetDesc::new().images(0, layers).samplers(1, &samplers), pairs)
}

fn a_uniform_index_chooses_an_image_and_a_sampler(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    require(device.info().features.image_arrays, "the device lacks the feature image_arrays")?;
    chooses(&Probe::new(&device, &ARRAYS, CHOOSE)?)
}

fn each_invocation_chooses_its_own_image(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let features = &device.info().features;
    require(features.image_arrays, "the device lacks the feature image_arrays")?;
    if !features.nonuniform_image_arrays {
        let wgsl = format!(
            "enable wgpu_binding_array; @group(0) @binding(0) var {};
            @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {{ _ = textureNumLevels(t[i]); }}",
            ARRAYS[0]
        );
        fails(
            crossrhi::compile(&device, &wgsl, "main"),
            ErrorKind::Unsupported,
            &["nonuniform_image_arrays"],
        );
    }
    require(features.nonuniform_image_arrays, "the device lacks the feature nonuniform_image_arrays")?;
    chooses(&Probe::in_groups_of(32, &device, &ARRAYS, CHOOSE)?)
}
