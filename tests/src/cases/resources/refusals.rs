//! Images and samplers that do not suit their bindings, and layouts that a device cannot have.

use crossrhi::{
    Aspect, CompareOp, Dispatch, Filter, Format, ImageDesc, Memory, ResourceSetDesc, SamplerDesc,
};

use super::probe::{Probe, RGBA};
use super::{open_textured, set};
use crate::check::refused;
use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(an_image_that_does_not_fit_is_named),
        device(a_sampler_that_does_not_fit_is_named),
        device(an_array_takes_exactly_its_length),
        device(an_image_is_not_written_beside_another_view_of_it),
        device(a_layout_past_the_devices_limits_is_refused),
    ]
}

/// Asserts that a probe cannot be dispatched with `bound`.
#[track_caller]
fn misfits(Probe(kernel): &Probe, bound: ResourceSetDesc<'_>, words: &[&str]) -> Verdict {
    let device = kernel.device();
    let (inputs, outputs) = (device.allocate(16, Memory::Device)?, device.allocate(16, Memory::Device)?);
    let (own, bound) = (
        set(device, ResourceSetDesc::new().buffer(0, &inputs).buffer(1, &outputs))?,
        set(device, bound.label("given"))?,
    );
    // The second time, the set has met the layout before.
    for _ in 0..2 {
        let dispatch = Dispatch::new(kernel, [1; 3]).resources(0, &own).resources(1, &bound);
        refused(device.command_list().dispatch_with(&dispatch), words);
    }
    Ok(())
}

fn an_image_that_does_not_fit_is_named(target: &Target) -> Verdict {
    const NAME: &str = "\"albedo\" (set 1, binding 0)";
    let device = open_textured(target)?;
    let probe =
        |ty: &str| Probe::new(&device, &[&format!("albedo: texture_{ty}")], "textureDimensions(albedo).xyxy");
    let (plane, cube, depth) = (probe("2d<f32>")?, probe("cube<f32>")?, probe("depth_2d")?);
    let (samples, written) = (probe("multisampled_2d<f32>")?, probe("storage_2d<rgba8unorm, write>")?);
    let square = |format| ImageDesc::d2(format, [4; 2]);
    for (probe, desc, words) in [
        (&plane, ImageDesc::d3(RGBA, [4; 3]), "D3"),
        (&plane, ImageDesc::d1(RGBA, 4), "D1"),
        (&plane, square(RGBA).layers(2), "2 layer"),
        (&plane, square(Format::R32Uint), "Uint"),
        (&plane, square(RGBA).samples(4), "4 sample"),
        (&samples, square(RGBA), "1 sample"),
        (&cube, square(RGBA).layers(6), "Cube"),
        (&depth, square(Format::R32Float), "depth"),
        (&written, square(RGBA), "storage"),
        (&written, square(Format::Rgba8Snorm).storage(), "Rgba8Unorm"),
        (&written, square(RGBA).storage().mips(2), "one mip"),
    ] {
        if words == "4 sample" && !device.info().features.rendering {
            continue;
        }
        let image = device.new_image(&desc.label("wrong"))?;
        misfits(probe, ResourceSetDesc::new().image(0, &image), &[NAME, "\"wrong\"", words])?;
    }
    let (buffer, image) = (device.allocate(16, Memory::Device)?, device.new_image(&square(RGBA))?);
    misfits(&plane, ResourceSetDesc::new().image(1, &image), &[NAME, "\"given\" lacks it"])?;
    misfits(&plane, ResourceSetDesc::new().buffer(0, &buffer), &[NAME, "1 image"])?;
    refused(device.command_list().dispatch(&plane.0, &[buffer.slice(..)], &[], [1; 3]), &["resource sets"]);
    refused(device.command_list().dispatch(&plane.0, &[], &[], [1; 3]), &["\"inputs\"", "no set 0"]);

    let foreign = target.open()?.new_image(&square(RGBA))?;
    for slice in [
        image.mip(1),
        image.layer(1),
        image.region([0; 3], [2, 2, 1]),
        image.slice().aspect(Aspect::Depth),
        foreign.slice(),
    ] {
        refused(device.new_resource_set(&ResourceSetDesc::new().image(6, slice)), &["binding 6"]);
    }
    Ok(())
}

fn a_sampler_that_does_not_fit_is_named(target: &Target) -> Verdict {
    const NAME: &str = "\"through\" (set 1, binding 1)";
    let device = open_textured(target)?;
    let sampler = |desc: SamplerDesc<'_>| device.new_sampler(&desc.label("wrong"));
    let (linear, comparing) = (
        sampler(SamplerDesc::new(Filter::Linear))?,
        sampler(SamplerDesc::new(Filter::Nearest).compare(CompareOp::Less))?,
    );
    let [depths, counts] = [Format::Depth16Unorm, Format::R32Uint]
        .map(|format| device.new_image(&ImageDesc::d2(format, [4; 2])));
    let (depths, counts) = (depths?, counts?);

    let plain =
        Probe::new(&device, &["t: texture_depth_2d", "through: sampler"], "textureGather(t, through, p.xy)")?;
    let shadow = ["t: texture_depth_2d", "through: sampler_comparison"];
    let shadow = Probe::new(&device, &shadow, "textureSampleCompareLevel(t, through, p.xy, 0)")?;
    let with_depths = || ResourceSetDesc::new().image(0, &depths);
    misfits(&plain, with_depths().sampler(1, &comparing), &[NAME, "\"wrong\"", "no comparison"])?;
    misfits(&shadow, with_depths().sampler(1, &linear), &[NAME, "\"wrong\"", "a comparison"])?;
    misfits(&plain, with_depths().image(1, &depths), &[NAME, "1 sampler"])?;
    misfits(&plain, with_depths(), &[NAME, "lacks it"])?;

    let gather =
        Probe::new(&device, &["counts: texture_2d<u32>", "s: sampler"], "textureGather(0, counts, s, p.xy)")?;
    misfits(
        &gather,
        ResourceSetDesc::new().image(0, &counts).sampler(1, &linear),
        &["\"counts\"", "\"wrong\"", "filter"],
    )?;
    counts.upload(&[9u32; 16])?;
    let nearest = device.new_sampler(&SamplerDesc::new(Filter::Nearest))?;
    gather.gives(ResourceSetDesc::new().image(0, &counts).sampler(1, &nearest), [([0.5f32; 4], [9.0; 4])])
}

fn an_array_takes_exactly_its_length(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    require(device.info().features.image_arrays, "the device lacks the feature image_arrays")?;
    let probe =
        Probe::new(&device, &["maps: binding_array<texture_2d<f32>, 2>"], "textureLoad(maps[u.x], u.yz, 0)")?;
    let image = device.new_image(&ImageDesc::d2(RGBA, [4; 2]))?;
    for count in [0, 1, 3] {
        let words = ["\"maps\"", "takes 2", &format!("has {count}")];
        misfits(&probe, ResourceSetDesc::new().images(0, vec![&image; count]), &words)?;
    }
    let volume = device.new_image(&ImageDesc::d3(RGBA, [4; 3]).label("volume"))?;
    misfits(&probe, ResourceSetDesc::new().images(0, [&image, &volume]), &["\"maps\"", "\"volume\""])
}

fn an_image_is_not_written_beside_another_view_of_it(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let variables = ["source: texture_2d<f32>", "to: texture_storage_2d<rgba8unorm, write>"];
    let probe = Probe::new(&device, &variables, "vec4(textureDimensions(source), textureDimensions(to))")?;
    let image = device.new_image(&ImageDesc::d2(RGBA, [4; 2]).mips(2).storage().label("both"))?;
    let read = |slice| ResourceSetDesc::new().image(1, image.mip(1)).image(0, slice);
    misfits(&probe, read(image.slice()), &["\"both\"", "overlap", "writable"])?;
    // The layer takes the query of a storage image's size for a write that no barrier can order, so the clear goes first.
    image.to_vec::<u8>()?;
    probe.gives(read(image.mip(0)), [([0u32; 4], [4.0, 4.0, 2.0, 2.0])])
}

fn a_layout_past_the_devices_limits_is_refused(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let (most, plain) = (device.info().limits.max_sets, "texture_2d<f32>");
    let is_tiled = device.info().features.tiled_images;
    let many = (
        "@group(0) @binding(0)".into(),
        "binding_array<texture_2d<f32>, 2000000000>",
        "odd[0]",
        if is_tiled { "sampled images" } else { "buffers and images" },
    );
    let layouts = [
        (format!("@group({most}) @binding(0)"), plain, "odd", "max_sets"),
        ("@group(0) @binding(2000000000)".into(), plain, "odd", "highest binding"),
    ];
    for (place, ty, image, words) in layouts
        .into_iter()
        .take(1 + usize::from(is_tiled))
        .chain(device.info().features.image_arrays.then_some(many))
    {
        let wgsl = format!(
            "enable wgpu_binding_array; {place} var odd: {ty};
            @compute @workgroup_size(1) fn main() {{ _ = textureNumLevels({image}); }}"
        );
        refused(crossrhi::compile(&device, &wgsl, "main"), &[words]);
    }
    Ok(())
}
