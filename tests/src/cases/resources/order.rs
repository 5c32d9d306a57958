//! What is bound through a set is ordered, poisoned and kept alive as anything else is.

use std::thread;

use crossrhi::{
    Device, Dispatch, ErrorKind, Filter, Format, Image, ImageDesc, Kernel, Memory, ResourceSet,
    ResourceSetDesc, SamplerDesc,
};

use super::{compile, open_textured, run, set};
use crate::cases::gate::{hold, poison, submit};
use crate::check::{eventually, fails};
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(buffers_of_a_set_are_ordered_and_poisoned),
        device(images_of_a_set_are_ordered_across_streams),
        device(poison_passes_through_the_layers_that_are_bound),
        device(held_work_owns_its_sets_and_frees_them_after),
        device(one_set_serves_many_layouts_on_many_threads),
        device(a_new_set_never_shows_an_old_ones_resources),
    ]
}

/// Doubles a texel and adds the constant, by way of a sampler.
const STEP: &str = "
    @group(0) @binding(0) var src: texture_2d<u32>;
    @group(0) @binding(1) var nearest: sampler;
    @group(0) @binding(2) var dst: texture_storage_2d<r32uint, write>;
    var<immediate> addend: u32;
    @compute @workgroup_size(1) fn main() {
        textureStore(dst, vec2(0), textureGather(0, src, nearest, vec2(0.5)) * 2 + addend);
    }";

/// One texel in each of its layers.
fn texels(device: &Device, layers: u32) -> Verdict<Image> {
    Ok(device.new_image(&ImageDesc::d2(Format::R32Uint, [1; 2]).layers(layers).storage())?)
}

/// The set for a [`STEP`] from one layer to another.
fn link(image: &Image, src: u32, dst: u32) -> Verdict<ResourceSet> {
    let nearest = image.device().new_sampler(&SamplerDesc::new(Filter::Nearest))?;
    set(
        image.device(),
        ResourceSetDesc::new().image(0, image.layer(src)).sampler(1, &nearest).image(2, image.layer(dst)),
    )
}

fn step<'a>(kernel: &'a Kernel, set: &'a ResourceSet, addend: &'a u32) -> Dispatch<'a> {
    Dispatch::new(kernel, [1; 3]).resources(0, set).constants(addend)
}

fn buffers_of_a_set_are_ordered_and_poisoned(target: &Target) -> Verdict {
    let device = target.open()?;
    let add = target.kernel(&device, TestKernel::Add)?;
    let (src, dst) = (device.allocate(8, Memory::Device)?, device.allocate(8, Memory::Device)?);
    let both = set(&device, ResourceSetDesc::new().buffer(0, &src).buffer(1, &dst))?;
    let (gate, _) = hold(&device, |list| list.fill(&src, 5u32))?;
    submit(&device, |list| list.dispatch_with(&step(&add, &both, &1)))?;
    submit(&device, |list| list.fill(&src, 9u32))?;
    gate.signal();
    assert_computed_eq!(dst.to_vec::<u32>()?, [6; 2]);

    let error = poison(src.slice(4..))?;
    assert_eq!(
        submit(&device, |list| list.dispatch_with(&step(&add, &both, &1)))?.wait(),
        Err(error.clone())
    );
    assert_eq!(dst.to_vec::<u32>(), Err(error));
    Ok(())
}

fn images_of_a_set_are_ordered_across_streams(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let (kernel, image) = (compile(&device, STEP)?, texels(&device, 2)?);
    let links = [link(&image, 0, 1)?, link(&image, 1, 0)?];
    let (gate, _) = hold(&device, |list| list.clear_image(image.layer(0), [1u32; 4]))?;
    for addend in 0..8 {
        submit(&device, |list| list.dispatch_with(&step(&kernel, &links[addend as usize % 2], &addend)))?;
    }
    image.layer(1).upload(&[77u32])?;
    gate.signal();
    assert_computed_eq!(image.to_vec::<u32>()?, [(0..8).fold(1, |value, addend| value * 2 + addend), 77]);
    Ok(())
}

fn poison_passes_through_the_layers_that_are_bound(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let (kernel, image) = (compile(&device, STEP)?, texels(&device, 4)?);
    let (first, second, apart) = (link(&image, 0, 1)?, link(&image, 1, 2)?, link(&image, 0, 3)?);
    let (gate, cancelled) = hold(&device, |list| list.dispatch_with(&step(&kernel, &first, &1)))?;
    let reader = submit(&device, |list| list.dispatch_with(&step(&kernel, &second, &1)))?;
    drop(gate);
    let error = fails(cancelled.wait(), ErrorKind::Cancelled, &[]);
    assert_eq!((reader.wait(), image.layer(2).to_vec::<u32>()), (Err(error.clone()), Err(error)));
    run(&device, step(&kernel, &apart, &4))?;
    assert_computed_eq!(
        image.layer(3).to_vec::<u32>()?,
        [4],
        "a new image reads as zeros, and its other layers are sound"
    );

    image.slice().layers(1..3).upload(&[10u32, 0])?;
    run(&device, step(&kernel, &second, &1))?;
    assert_computed_eq!(image.to_vec::<u32>()?, [0, 10, 21, 4]);
    Ok(())
}

fn held_work_owns_its_sets_and_frees_them_after(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let kernel = compile(&device, &STEP.replace("var<immediate>", "@group(1) @binding(0) var<uniform>"))?;
    let (image, out, addend) =
        (texels(&device, 2)?, texels(&device, 1)?, device.buffer_from(&[2u32], Memory::Device)?);
    image.upload(&[20u32, 0])?;
    let sets = [link(&image, 0, 1)?, set(&device, ResourceSetDesc::new().buffer(0, &addend))?];
    let (gate, _) = hold(&device, |list| {
        list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).resources(0, &sets[0]).resources(1, &sets[1]))?;
        list.copy_image(image.layer(1), &out)
    })?;
    thread::spawn(move || drop((kernel, image, addend, sets))).join().expect("dropping does not panic");
    assert!(device.memory_usage().buffers > 0);
    gate.signal();
    assert_computed_eq!(out.to_vec::<u32>()?, [42]);
    drop(out);
    eventually("the set's buffer is freed", || device.memory_usage().buffers == 0);
    Ok(())
}

/// A set remembers fewer layouts than this, so some are forgotten while their work is held.
fn one_set_serves_many_layouts_on_many_threads(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let image = texels(&device, 2)?;
    let (shared, (gate, _)) =
        (link(&image, 0, 1)?, hold(&device, |list| list.clear_image(&image, [3u32; 4]))?);
    let work = |number: u32| -> Verdict<Image> {
        let (kernel, out) =
            (compile(&device, &STEP.replace("src", &format!("src{number}")))?, texels(&device, 1)?);
        submit(&device, |list| {
            list.dispatch_with(&step(&kernel, &shared, &number))?;
            list.copy_image(image.layer(1), &out)
        })?;
        Ok(out)
    };
    let outs: Vec<_> = thread::scope(|scope| {
        let threads =
            [0, 5, 10, 15].map(|first| scope.spawn(move || (first..first + 5).map(work).collect::<Vec<_>>()));
        threads.into_iter().flat_map(|thread| thread.join().expect("no thread panics")).collect()
    });
    gate.signal();
    for (number, out) in (0..).zip(outs) {
        assert_computed_eq!(out?.to_vec::<u32>()?, [6 + number]);
    }
    Ok(())
}

/// The sets of one round are dropped before the next makes its own, which get their descriptors.
fn a_new_set_never_shows_an_old_ones_resources(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let kernel = compile(&device, STEP)?;
    for round in 0..6 {
        let (image, mut list) = (texels(&device, 20)?, device.command_list());
        for layer in 0..19 {
            list.dispatch_with(&step(&kernel, &link(&image, layer, layer + 1)?, &round))?;
        }
        device.stream()?.submit(&list)?;
        drop(list);
        assert_computed_eq!(
            image.to_vec::<u32>()?,
            Vec::from_iter((0..20).map(|layer| round * ((1 << layer) - 1)))
        );
    }
    Ok(())
}
