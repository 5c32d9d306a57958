//! Dynamic offsets, and sets in great numbers.

use crossrhi::{ErrorKind, Memory, RenderPipelineDesc, ResourceSetDesc, Shader, Topology};
use sim_vulkan_control::{Card, Scope};

use super::canvas::{ALL, Canvas, GREEN, NOTHING, RED, RGBA};
use crate::cases::gate::{hold, poison};
use crate::check::{fails, refused};
use crate::{Case, Stop, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(one_set_serves_shuffled_draws_at_their_offsets),
        device(offsets_that_do_not_fit_are_refused_and_the_pass_goes_on),
        device(a_kept_set_is_written_once_under_any_number_of_pipelines),
        device(a_hundred_thousand_live_sets_work_or_are_refused).alone(),
    ]
}

/// A multiple of every device's alignment.
const STRIDE: u32 = 256;

/// Draws one point, whose pixel's index and colour are in the buffers at bindings 0 and 1.
fn dot_shader(canvas: &Canvas) -> Verdict<Shader> {
    canvas.shader(
        "@group(0) @binding(0) var<uniform> index: u32; @group(0) @binding(1) var<storage> color: u32;
        @vertex fn main() -> Vertex {
            return Vertex(clip(vec3f(vec2f(vec2(index % 16, index / 16)) + 0.5, 0)), unpack4x8unorm(color));
        }",
    )
}

fn dot_desc<'a>(canvas: &'a Canvas, shader: &'a Shader) -> RenderPipelineDesc<'a> {
    RenderPipelineDesc::new(shader).fragment(&canvas.paint).topology(Topology::Points).color(RGBA)
}

/// 256 words that count from 0, a stride apart.
fn counting() -> Vec<u32> {
    (0..256).flat_map(|index| [index; STRIDE as usize / 4]).collect()
}

fn one_set_serves_shuffled_draws_at_their_offsets(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (device, shader, words) = (&canvas.device, dot_shader(&canvas)?, canvas.buffer(&counting())?);
    let pipeline = canvas.pipeline(dot_desc(&canvas, &shader).dynamic_offset(0, 1).dynamic_offset(0, 0))?;
    let set = device
        .new_resource_set(&ResourceSetDesc::new().buffer(0, words.slice(..16)).buffer(1, words.slice(..4)))?;
    let mut order: Vec<u32> = (1..255).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let mut pass = device.render_pass(&canvas.cleared())?;
    pass.set_pipeline(&pipeline)?;
    for index in order {
        pass.set_resources_at(0, &set, &[index * STRIDE, (255 - index) * STRIDE])?;
        pass.draw(0..1, 0..1)?;
    }
    // The pass reads the bytes at its offsets, and no others.
    poison(words.slice(..u64::from(STRIDE)))?;
    let (gate, _) = hold(device, |list| list.render(pass))?;
    words.upload(u64::from(100 * STRIDE), &[0u32])?;
    gate.signal();
    canvas.shows("the dots", |x, y| {
        if (1..255).contains(&(y * 16 + x)) { [255 - (y * 16 + x) as u8, 0, 0, 0] } else { NOTHING }
    })
}

fn offsets_that_do_not_fit_are_refused_and_the_pass_goes_on(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (shader, words, color) = (dot_shader(&canvas)?, canvas.buffer(&counting())?, canvas.buffer(&GREEN)?);
    let set = canvas
        .device
        .new_resource_set(&ResourceSetDesc::new().buffer(0, words.slice(..16)).buffer(1, &color))?;
    canvas.render(canvas.cleared(), |pass| {
        pass.set_pipeline(&canvas.pipeline(dot_desc(&canvas, &shader).dynamic_offset(0, 0))?)?;
        for (offsets, cause) in [
            (&[][..], "1 dynamic offset(s) for set 0, not 0"),
            (&[0, 0], "not 2"),
            (&[2], "binding_alignment"),
            (&[256 * STRIDE], "room for 65520"),
            (&[u32::MAX - 255], "room for 65520"),
        ] {
            pass.set_resources_at(0, &set, offsets)?;
            refused(pass.draw(0..1, 0..1), &[cause]);
        }
        pass.set_resources_at(0, &set, &[255 * STRIDE])?;
        pass.draw(0..1, 0..1)?;
        // The same set, where it takes no offset.
        pass.set_pipeline(&canvas.pipeline(dot_desc(&canvas, &shader))?)?;
        refused(pass.draw(0..1, 0..1), &["0 dynamic offset(s)"]);
        pass.set_resources(0, &set)?;
        Ok(pass.draw(0..1, 0..1)?)
    })?;
    canvas.shows("the sound draws", |x, y| if x == y && x % 15 == 0 { GREEN } else { NOTHING })
}

fn a_kept_set_is_written_once_under_any_number_of_pipelines(target: &Target) -> Verdict {
    let card = Card::find().ok_or_else(|| Stop::unsupported("only the simulated card counts its calls"))?;
    let canvas = Canvas::open(target)?;
    let (tint, vertices) =
        (canvas.buffer(&[0.0f32, 1.0, 0.0, 1.0])?, canvas.buffer(&ALL.triangles(0.0, RED))?);
    let set = canvas
        .device
        .new_resource_set(&(0..24).fold(ResourceSetDesc::new(), |desc, at| desc.buffer(at, &tint)))?;
    let pipeline = |binding: u32| {
        let source = "var<uniform> tint: vec4f; @fragment fn main() -> @location(0) vec4f { return tint; }";
        canvas.pipeline(
            canvas.desc().fragment(&canvas.shader(&format!("@group(0) @binding({binding}) {source}"))?),
        )
    };
    let pipelines: Vec<_> = (0..24).map(pipeline).collect::<Verdict<_>>()?;
    for writes in [24, 0, 0] {
        let before = card.calls(Scope::Process);
        canvas.render(canvas.cleared(), |pass| {
            pass.set_resources(0, &set)?;
            pass.set_vertex_buffer(0, &vertices)?;
            Ok(pipelines
                .iter()
                .try_for_each(|it| pass.set_pipeline(it).and_then(|()| pass.draw(0..6, 0..1)))?)
        })?;
        canvas.shows("the frame", |_, _| GREEN)?;
        assert_eq!(card.calls(Scope::Process).since(&before).get("vkUpdateDescriptorSets"), writes);
    }
    Ok(())
}

fn a_hundred_thousand_live_sets_work_or_are_refused(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (device, shader, words) = (&canvas.device, dot_shader(&canvas)?, canvas.buffer(&counting())?);
    let (pipeline, color) =
        (canvas.pipeline(dot_desc(&canvas, &shader))?, device.buffer_from(&GREEN, Memory::Device)?);
    let draw = |count: u32| {
        let (mut pass, mut list) = (device.render_pass(&canvas.cleared())?, device.command_list());
        pass.set_pipeline(&pipeline)?;
        for start in (0..count).map(|index| u64::from(index % 256 * STRIDE)) {
            let desc = ResourceSetDesc::new().buffer(0, words.slice(start..start + 16)).buffer(1, &color);
            pass.set_resources(0, &device.new_resource_set(&desc)?)?;
            pass.draw(0..1, 0..1)?;
        }
        list.render(pass)?;
        device.stream()?.submit(&list)?.wait()
    };
    if let outcome @ Err(_) = draw(100_000) {
        fails(outcome, ErrorKind::OutOfMemory, &["descriptor set", "vm.max_map_count"]);
        draw(256)?;
    }
    canvas.shows("the dots", |_, _| GREEN)
}
