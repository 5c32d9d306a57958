//! Sets of buffers, which every backend takes.

use crossrhi::reflect::ResourceKind;
use crossrhi::{Dispatch, ErrorKind, Filter, Format, ImageDesc, Memory, ResourceSetDesc, SamplerDesc};

use super::{compile, run, set};
use crate::check::{Modelled, fails, refused};
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(any_kernel_takes_its_buffers_from_a_set),
        device(several_sets_give_what_a_list_of_buffers_gives).per_model(),
        device(a_buffer_that_is_missing_or_does_not_fit_is_named).per_model(),
        device(a_set_that_cannot_be_is_refused),
        device(a_pitched_image_is_bound_as_a_buffer).per_model(),
    ]
}

const SPREAD: &str = "
    @group(2) @binding(7) var<storage, read_write> sums: array<u32>;
    @group(0) @binding(4) var<uniform> step: vec4u;
    @group(0) @binding(1) var<storage> values: array<u32>;
    var<immediate> extra: u32;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
        sums[id.x] += values[id.x] * step[id.x] + extra;
    }";

fn any_kernel_takes_its_buffers_from_a_set(target: &Target) -> Verdict {
    let device = target.open()?;
    let (add, offset) =
        (target.kernel(&device, TestKernel::Add)?, device.info().limits.binding_alignment.max(4));
    let (src, mut dst) = (
        device.buffer_from(&[1u32, 2, 3], Memory::Device)?,
        Modelled::noise(&device, offset + 20, Memory::Device, 1)?,
    );
    let desc = ResourceSetDesc::new()
        .buffer(1, dst.buffer.slice(offset..offset + 8))
        .buffer(0, &src)
        .buffer(9, &src);
    run(&device, Dispatch::new(&add, [1; 3]).resources(0, &set(&device, desc)?).constants(&10u32))?;
    dst.expect(offset, bytemuck::cast_slice(&[11u32, 12]));
    dst.verify("the sums")
}

fn several_sets_give_what_a_list_of_buffers_gives(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = compile(&device, SPREAD)?;
    let declared = kernel
        .layout()
        .resources
        .iter()
        .map(|it| (it.to_string(), matches!(it.kind, ResourceKind::Uniform(_))));
    let expected = [
        (r#""values" (set 0, binding 1)"#, false),
        (r#""step" (set 0, binding 4)"#, true),
        (r#""sums" (set 2, binding 7)"#, false),
    ];
    assert_eq!(
        declared.collect::<Vec<_>>(),
        expected.map(|(name, is_uniform)| (name.to_owned(), is_uniform))
    );

    let [values, step, first, second] = [[1u32, 2, 3, 4], [10, 20, 30, 40], [0; 4], [1000; 4]]
        .map(|words| device.buffer_from(&words, Memory::Device));
    let (values, step, first, second) = (values?, step?, first?, second?);
    let inputs = set(&device, ResourceSetDesc::new().buffer(4, &step).buffer(1, &values))?;
    let [to_first, to_second] =
        [&first, &second].map(|sums| set(&device, ResourceSetDesc::new().buffer(7, sums)));
    let (to_first, to_second, mut list) = (to_first?, to_second?, device.command_list());
    let dispatch = Dispatch::new(&kernel, [1; 3]).constants(&5u32);
    list.dispatch_with(&dispatch.clone().resources(2, &to_first).resources(0, &inputs))?;
    list.dispatch_with(
        &dispatch.clone().resources(0, &inputs).resources(2, &to_first).resources(2, &to_second),
    )?;
    list.dispatch_with(&dispatch.buffer(&values).buffer(&step).buffer(&second))?;
    device.stream()?.submit(&list)?;
    assert_computed_eq!(first.to_vec::<u32>()?, [15, 45, 95, 165]);
    assert_computed_eq!(second.to_vec::<u32>()?, [1030, 1090, 1190, 1330]);
    Ok(())
}

fn a_buffer_that_is_missing_or_does_not_fit_is_named(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = compile(&device, SPREAD)?;
    let (words, sums) =
        (device.buffer_from(&[1u32; 128], Memory::Device)?, device.allocate(16, Memory::Device)?);
    let (outputs, mut list) = (set(&device, ResourceSetDesc::new().buffer(7, &sums))?, device.command_list());
    let stranger = set(&target.open()?, ResourceSetDesc::new().label("stranger"))?;
    let values = || ResourceSetDesc::new().label("inputs").buffer(1, &words);
    for (desc, words) in [
        (values(), ["\"step\" (set 0, binding 4)", "\"inputs\" lacks it"]),
        (values().buffer(4, words.slice(..12)), ["\"step\"", "min_size (16)"]),
        (values().buffer(4, words.slice(2..18)), ["\"step\"", "offset 2"]),
        (values().buffer(4, &sums), ["overlap", "writable"]),
    ] {
        let inputs = set(&device, desc)?;
        let dispatch = Dispatch::new(&kernel, [1; 3]).constants(&0u32).resources(0, &inputs);
        refused(list.dispatch_with(&dispatch.resources(2, &outputs)), &words);
    }
    let inputs = set(&device, values().buffer(4, &words))?;
    let (partial, most) = (
        Dispatch::new(&kernel, [1; 3]).constants(&0u32).resources(0, &inputs),
        device.info().limits.max_sets,
    );
    refused(list.dispatch_with(&partial), &["\"sums\" (set 2, binding 7)", "no set 2"]);
    let whole = partial.resources(2, &outputs);
    refused(list.dispatch_with(&whole.clone().resources(most, &outputs)), &["max_sets"]);
    refused(list.dispatch_with(&whole.clone().buffer(&words)), &["no list of buffers"]);
    refused(list.dispatch_with(&whole.clone().resources(1, &stranger)), &["\"stranger\""]);

    list.dispatch_with(&whole)?;
    device.stream()?.submit(&list)?;
    assert_computed_eq!(sums.to_vec::<u32>()?, [1; 4], "only the last dispatch was recorded");
    Ok(())
}

fn a_set_that_cannot_be_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (own, foreign) = (device.allocate(64, Memory::Device)?, target.open()?.allocate(64, Memory::Device)?);
    let odd = || ResourceSetDesc::new().label("odd");
    for (desc, words) in [
        (odd().buffer(3, &own).buffer(3, &own), "twice"),
        (odd().buffer(3, own.slice(..65)), "65"),
        (odd().buffer(3, &foreign), "device"),
    ] {
        refused(device.new_resource_set(&desc), &["\"odd\"", "binding 3", words]);
    }
    Ok(())
}

fn a_pitched_image_is_bound_as_a_buffer(target: &Target) -> Verdict {
    let device = target.open()?;
    require(!device.info().features.tiled_images, "its images are not pitched memory")?;
    let image = device.new_image(&ImageDesc::d1(Format::R32Uint, 4))?;
    if !device.info().features.textures {
        fails(device.new_sampler(&SamplerDesc::new(Filter::Nearest)), ErrorKind::Unsupported, &["textures"]);
        fails(
            device.new_resource_set(&ResourceSetDesc::new().image(0, &image)),
            ErrorKind::Unsupported,
            &["textures"],
        );
    }

    let src = device.buffer_from(&[1u32, 2, 3, 4], Memory::Device)?;
    let bound = set(&device, ResourceSetDesc::new().buffer(0, &src).buffer(1, image.buffer()?))?;
    let add = target.kernel(&device, TestKernel::Add)?;
    run(&device, Dispatch::new(&add, [1; 3]).resources(0, &bound).constants(&10u32))?;
    assert_eq!(image.to_vec::<u32>()?, [11, 12, 13, 14]);
    Ok(())
}
