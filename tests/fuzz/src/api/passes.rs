//! Pipelines, resource sets and render passes.

use rhi_core::{
    AddressMode, Attachment, Blend, ColorState, CompareOp, DepthState, Device, Filter, Format, Image,
    ImageDesc, IndexFormat, Memory, RenderPass, RenderPassDesc, RenderPipeline, RenderPipelineDesc,
    ResourceSet, ResourceSetDesc, SamplerDesc, Shader, StencilOp, StencilState, Topology, VertexLayout,
};

use super::images::{Part, clear_value, format};
use super::input::Input;
use super::model::Effect;
use super::{Step, World};

pub(super) const STEPS: &[Step] = &[render];

/// Two vertex shaders, then the fragment shaders.
pub(super) fn shaders(device: &Device) -> Vec<Shader> {
    let compile = |entry| rhi_wgsl::compile_shader(device, include_str!("shaders.wgsl"), entry).unwrap();
    let entries = ["cover", "fetch", "plain", "sampled", "loaded", "counted"];
    entries.into_iter().filter(|_| device.info().features.rendering).map(compile).collect()
}

fn render(world: &mut World, input: &mut Input<'_>) -> Option<()> {
    let list = input.below(2);
    let (rig, samples) = (world.rigs[list], input.one_of([1, 1, 4]));
    let mut target = |format: Format, samples: u32, input: &mut Input<'_>| {
        let old = input.pick(&world.images).filter(|_| input.below(4) == 3);
        let desc = ImageDesc::d2(format, [8, 4]).layers(2).samples(samples);
        let (image, bytes) = old.or_else(|| world.add_image(&rig.device, &desc))?;
        Some((Part::single(&image, input), image, bytes))
    };
    let color = target(format(input), samples, input)?;
    let resolve = (samples > 1 && input.flag()).then(|| target(color.1.format(), 1, input)).flatten();
    let formats = [Format::Depth32Float, Format::Depth24UnormStencil8, Format::Depth16Unorm];
    let depth = input.flag().then(|| target(input.one_of(formats), samples, input)).flatten();

    let mut attach = |part: &Part, image| {
        let clears = (0..input.below(3)).map(|_| clear_value(Image::format(image), input));
        clears.fold(Attachment::new(part.of(image)), Attachment::clear)
    };
    let resolved =
        resolve.iter().fold(attach(&color.0, &color.1), |it, (part, image, _)| it.resolve(part.of(image)));
    let desc = RenderPassDesc::new().label("a\0pass").color(resolved);
    let desc = depth.iter().fold(desc, |desc, (part, image, _)| desc.depth(attach(part, image)));
    let mut pass = world.accepted(rig.device.render_pass(&desc))?;

    let targets = (color.1.format(), depth.as_ref().map(|depth| depth.1.format()), color.1.info().samples);
    let mut effects = Vec::new();
    for turn in 0..input.below(12) {
        if turn == 0 || input.seldom() {
            let pipeline = pipeline(world, list, targets, input)?;
            world.accepted(pass.set_pipeline(&pipeline));
            if pipeline.constants_size() > 0 && !input.seldom() {
                world.accepted(pass.set_constants(&input.count(4)));
            }
        }
        step(world, &rig.device, &mut pass, &mut effects, input);
    }
    let recorded = world.lists[list].0.render(pass);
    let drawn = [Some(&color), resolve.as_ref(), depth.as_ref()].into_iter().flatten();
    let drawn = drawn.map(|(part, image, bytes)| Effect::Blur(part.place(image, bytes)));
    world.record(list, recorded, || drawn.chain(effects).collect())
}

fn pipeline(
    world: &mut World,
    rig: usize,
    (color, depth, samples): (Format, Option<Format>, u32),
    input: &mut Input<'_>,
) -> Option<RenderPipeline> {
    let (device, shaders) = (&world.rigs[rig].device, &world.rigs[rig].shaders);
    let [vertex, fragment] = [input.below(2), 2 + input.below(4)].map(|index| &shaders[index]);
    let [vertex, fragment] = if input.seldom() { [fragment, vertex] } else { [vertex, fragment] };
    let (stride, offset) = (input.count(4).wrapping_mul(8), input.count(1).wrapping_mul(4));
    let layout =
        if input.flag() { VertexLayout::per_instance(stride) } else { VertexLayout::per_vertex(stride) };
    let attribute = if input.seldom() { format(input) } else { Format::Rg16Snorm };
    let color = ColorState::new(color).write_mask([!input.seldom(); 4]);
    let desc = RenderPipelineDesc::new(vertex)
        .fragment(fragment)
        .color(if input.flag() { color.blend(Blend::ALPHA) } else { color })
        .topology(input.one_of([
            Topology::Triangles,
            Topology::TriangleStrip,
            Topology::Lines,
            Topology::Points,
        ]))
        .samples(samples);
    let desc = if input.seldom() { desc.alpha_to_coverage() } else { desc };
    let desc = if vertex.label() == "fetch" {
        desc.vertex_buffer(layout.attribute(0, attribute, offset))
    } else {
        desc
    };
    let desc = depth.into_iter().fold(desc, |desc, format| {
        let (state, stencil) = (
            DepthState::new(format, CompareOp::Less),
            StencilState::new(CompareOp::Always, StencilOp::Replace),
        );
        desc.depth(if input.flag() {
            state.stencil(stencil, stencil)
        } else {
            state.bias(input.float(), 0.0)
        })
    });
    world.accepted(device.new_render_pipeline(&desc))
}

/// Whatever the shaders might bind. One of them stores to the buffer.
fn resources(
    world: &mut World,
    device: &Device,
    effects: &mut Vec<Effect>,
    input: &mut Input<'_>,
) -> Option<ResourceSet> {
    let desc = SamplerDesc::new(input.one_of([Filter::Nearest, Filter::Linear]))
        .address([input.one_of([AddressMode::Repeat, AddressMode::Border]); 3]);
    let desc = match input.below(8) {
        0..5 => desc,
        5 => desc.lod(input.float()..=input.float()).lod_bias(input.float()),
        6 => desc.anisotropy(input.count(16)),
        _ => desc.compare(CompareOp::Less),
    };
    let (sampler, (image, _)) = (world.accepted(device.new_sampler(&desc))?, input.pick(&world.images)?);
    let (part, stored) = (Part::single(&image, input), input.pick(&world.buffers).filter(|_| input.flag()));
    let mut desc = ResourceSetDesc::new().image(0, part.of(&image)).sampler(1, &sampler);
    let range = input.range(stored.as_ref().map_or(0, |(buffer, _)| buffer.size()));
    if let Some((buffer, _)) = &stored {
        desc = desc.buffer(2, buffer.slice(range.clone()));
    }
    let set = world.accepted(device.new_resource_set(&desc))?;
    effects.extend(stored.map(|(_, bytes)| Effect::Blur(bytes.at(range))));
    Some(set)
}

fn step(
    world: &mut World,
    device: &Device,
    pass: &mut RenderPass,
    effects: &mut Vec<Effect>,
    input: &mut Input<'_>,
) -> Option<()> {
    // With no buffer to bound it, a count that is vast would only be slow.
    let few = |input: &mut Input<'_>, most: u32| {
        let start = input.count(4);
        start..start.wrapping_add(most - input.count(most).min(most))
    };
    let stepped = match input.below(12) {
        0..2 => pass.draw(few(input, 6), few(input, 2)),
        2 => pass.draw_indexed(few(input, 6), input.count(4).cast_signed(), few(input, 2)),
        3 => {
            let counts = [few(input, 6).len() as u32, few(input, 2).len() as u32];
            let words = [counts[0], counts[1], input.count(4), input.count(4), input.count(1)];
            let arguments = device.buffer_from(&words, Memory::Device).unwrap();
            if input.flag() {
                pass.draw_indexed_indirect(&arguments)
            } else {
                pass.draw_indirect(arguments.slice(..16))
            }
        }
        kind @ 4..8 => {
            let (buffer, _) = input.pick(&world.buffers)?;
            let slice = buffer.slice(input.range(buffer.size()));
            match kind {
                4 | 5 => pass.set_vertex_buffer(input.count(0), slice),
                _ => pass.set_index_buffer(slice, input.one_of([IndexFormat::U16, IndexFormat::U32])),
            }
        }
        8 | 9 => pass.set_resources(input.count(0), &resources(world, device, effects, input)?),
        10 => pass.set_viewport(
            [input.float(); 2],
            [input.float(), input.float()],
            input.float()..=input.float(),
        ),
        _ if input.flag() => pass.set_line_width(input.float()),
        _ => pass.set_scissor([input.count(4), input.count(2)], [input.count(4), input.count(2)]),
    };
    world.accepted(stepped)
}
