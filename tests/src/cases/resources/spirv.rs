//! Sets whose layouts are read from SPIR-V, which `cargo xtask kernels` builds from GLSL.

use crossrhi::reflect::ShaderStage;
use crossrhi::vulkan::{load_spirv, load_spirv_shader, specialize};
use crossrhi::{CompareOp, Dispatch, Filter, Format, ImageDesc, Memory, ResourceSetDesc, SamplerDesc};

use super::probe::{RGBA, mapped};
use super::shaders::{cover, open_rendering};
use super::{open_textured, run, set};
use crate::check::refused;
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

const SETS: &[u8] = include_bytes!("../../../kernels/sets.spv");
const SPLIT: &[u8] = include_bytes!("../../../kernels/split.spv");
const SPECIALIZED: &[u8] = include_bytes!("../../../kernels/specialized.spv");
const CORNERS: &[u8] = include_bytes!("../../../kernels/corners.spv");
const TEXTURED: &[u8] = include_bytes!("../../../kernels/textured.spv");

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(glsl_binds_combined_samplers_in_several_sets).only("vulkan"),
        device(glsl_buffers_in_several_sets_keep_their_limits).only("vulkan"),
        device(glsl_takes_specialisation_constants_and_adds_floats_atomically).only("vulkan"),
        device(glsl_shaders_draw_with_y_down).only("vulkan"),
    ]
}

fn glsl_takes_specialisation_constants_and_adds_floats_atomically(target: &Target) -> Verdict {
    for (number, value) in [(3, 1e39), (4, 0.5), (4, 2147483648.0), (0, -1.0), (9, 2.0)] {
        refused(specialize(SPECIALIZED, &[(number, value)]), &[&format!("constant {number} cannot hold")]);
    }
    refused(specialize(SPECIALIZED, &[(5, 1.0)]), &["no specialisation constant 5"]);
    let device = target.open()?;
    require(device.info().features.float32_atomics, "the device lacks the feature float32_atomics")?;
    let spirv = specialize(SPECIALIZED, &[(0, 24.0), (3, 0.25), (4, -3.0), (9, 1.0)])?;
    // SAFETY: the module is valid, and keeps to its one float.
    let kernel = unsafe { load_spirv(&device, &spirv, "main", "specialized") }?;
    assert_eq!(kernel.layout().workgroup_size, [24, 1, 1]);
    let total = device.allocate(4, Memory::Device)?;
    run(&device, Dispatch::new(&kernel, [2, 1, 1]).buffer(&total))?;
    assert_computed_eq!(total.to_vec::<f32>()?, [36.0]);
    Ok(())
}

fn glsl_binds_combined_samplers_in_several_sets(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    // SAFETY: the module is valid, and its one invocation keeps to the first texel of the image that it writes.
    let kernel = unsafe { load_spirv(&device, SETS, "main", "sets") }?;
    let maps = mapped(&device, ImageDesc::d2(RGBA, [4; 2]).layers(3))?;
    let depths = device.new_image(&ImageDesc::d2(Format::Depth32Float, [1; 2]))?;
    depths.upload(&[0.5f32])?;
    let out = device.new_image(&ImageDesc::d2(Format::Rgba32Float, [1; 2]).storage())?;
    let at = device.buffer_from(&[0.5625f32, 0.125], Memory::Device)?;
    let [nearest, linear, less] = [Filter::Nearest, Filter::Linear, Filter::Nearest].map(SamplerDesc::new);
    let (nearest, linear, less) = (
        device.new_sampler(&nearest)?,
        device.new_sampler(&linear)?,
        device.new_sampler(&less.compare(CompareOp::Less))?,
    );

    let ends = set(&device, ResourceSetDesc::new().buffer(2, &at).image(5, &out))?;
    let images = || ResourceSetDesc::new().images(0, [maps.layer(2), maps.layer(1)]).image(1, &depths);
    let run_with = |desc: ResourceSetDesc<'_>| {
        let (images, mut list) = (device.new_resource_set(&desc)?, device.command_list());
        let dispatch = Dispatch::new(&kernel, [1; 3]).resources(0, &ends).resources(3, &images);
        list.dispatch_with(&dispatch.constants(&0.25f32))?;
        device.stream()?.submit(&list)
    };
    for (desc, words) in [
        (images().sampler(1, &less), ["\"maps\" (set 3, binding 0)", "2 sampler"]),
        (images().samplers(0, [&nearest, &less]).sampler(1, &less), ["\"maps\"", "no comparison"]),
        (images().samplers(0, [&nearest; 2]).sampler(1, &linear), ["\"shadow\"", "a comparison"]),
    ] {
        refused(run_with(desc), &words);
    }
    run_with(images().samplers(0, [&nearest, &linear]).sampler(1, &less))?;
    let found: Vec<_> = out.to_vec::<f32>()?.iter().map(|channel| (channel * 255.0 / 4.0).round()).collect();
    assert_computed_eq!(
        found,
        [8.0, 7.0, 4.0, 64.0],
        "in quarters: x by each filter, the second layer, a passed test"
    );
    Ok(())
}

fn glsl_buffers_in_several_sets_keep_their_limits(target: &Target) -> Verdict {
    let device = target.open()?;
    // SAFETY: the module is valid, and touches only the fixed members of its buffers.
    let kernel = unsafe { load_spirv(&device, SPLIT, "main", "split") }?;
    let (terms, sum) = (device.buffer_from(&[3u32, 4], Memory::Device)?, device.allocate(4, Memory::Device)?);
    let (output, mut list) = (set(&device, ResourceSetDesc::new().buffer(0, &sum))?, device.command_list());
    let mut record = |terms| {
        let input = device.new_resource_set(&ResourceSetDesc::new().buffer(0, terms))?;
        list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).resources(0, &input).resources(1, &output))
    };
    let most = kernel.layout().resources[0].kind.buffer().map_or(0, |uniform| uniform.max_size);
    let large = (most < 1 << 20).then(|| device.allocate(most + 1, Memory::Device)).transpose()?;
    if let Some(large) = &large {
        refused(record(large.slice(..)), &["\"Terms\"", "max_size"]);
    }
    refused(record(terms.slice(..0)), &["\"Terms\" (set 0, binding 0)", "min_size (8)"]);
    record(terms.slice(..))?;
    device.stream()?.submit(&list)?;
    assert_computed_eq!(sum.to_vec::<u32>()?, [7]);
    Ok(())
}

fn glsl_shaders_draw_with_y_down(target: &Target) -> Verdict {
    let device = open_rendering(target)?;
    // SAFETY: the modules are valid, and only sample.
    let [vertex, fragment, kernel] =
        [CORNERS, TEXTURED, SPLIT].map(|code| unsafe { load_spirv_shader(&device, code, "main", "raw") });
    refused(kernel, &["\"raw\"", "no vertex or fragment entry point"]);
    let shaders = [vertex?, fragment?];
    assert_eq!(shaders.each_ref().map(|it| it.layout().stage), [ShaderStage::Vertex, ShaderStage::Fragment]);
    let (map, nearest) = (
        mapped(&device, ImageDesc::d2(RGBA, [4; 2]))?,
        device.new_sampler(&SamplerDesc::new(Filter::Nearest))?,
    );
    let image = device.new_image(&ImageDesc::d2(RGBA, [4; 2]).target())?;
    cover(&image, &shaders, &set(&device, ResourceSetDesc::new().image(0, &map).sampler(0, &nearest))?)?;
    assert_computed_eq!(
        image.to_vec::<[u8; 4]>()?,
        Vec::from_iter((0..16).map(|at| [at % 4 * 16, at / 4 * 16, 0, 0]))
    );
    Ok(())
}
