//! Passes among other work.

use std::thread;

use crossrhi::{CopyLayout, ErrorKind, Filter, Memory, RenderPassDesc, ResourceSetDesc, SamplerDesc};

use super::canvas::{ALL, Canvas, Color, GREEN, RED, RGBA, Rect, painted, shows};
use crate::cases::gate::{hold, poison, submit};
use crate::check::fails;
use crate::{Case, Target, Verdict, assert_computed_eq, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_pass_samples_what_the_last_one_drew_each_time_that_the_list_runs),
        device(what_a_fragment_shader_stores_is_ordered_with_later_work),
        device(a_held_pass_owns_all_that_it_uses),
        device(poison_passes_through_a_pass_and_a_clear_heals_it),
    ]
}

fn a_pass_samples_what_the_last_one_drew_each_time_that_the_list_runs(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let mirror = canvas.shader(
        "@group(0) @binding(0) var last: texture_2d<f32>; @group(0) @binding(1) var nearest: sampler;
        @fragment fn main(v: Vertex) -> @location(0) vec4f { return textureSample(last, nearest, v.place.yx / 16); }",
    )?;
    let (device, second, vertices) =
        (&canvas.device, canvas.target(RGBA, 1)?, canvas.buffer(&ALL.triangles(0.0, RED))?);
    let sampler = device.new_sampler(&SamplerDesc::new(Filter::Nearest))?;
    let set =
        device.new_resource_set(&ResourceSetDesc::new().image(0, &canvas.image).sampler(1, &sampler))?;
    let record_first = || -> Verdict<_> {
        let mut pass = device.render_pass(&canvas.cleared().label("first"))?;
        pass.set_pipeline(&canvas.pipeline(canvas.desc())?)?;
        pass.set_vertex_buffer(0, &vertices)?;
        pass.draw(0..6, 0..1)?;
        Ok(pass)
    };
    let first = thread::scope(|scope| scope.spawn(record_first).join().unwrap())?;
    let mut pass = device.render_pass(&RenderPassDesc::new().color(&second))?;
    pass.set_resources(0, &set)?;
    canvas.draw(&mut pass, canvas.desc().fragment(&mirror), &ALL.triangles(0.0, RED))?;
    let (mut list, pixels) = (device.command_list(), device.allocate(1024, Memory::Readback)?);
    list.render(first)?;
    list.render(pass)?;
    list.copy_from_image(&second, &pixels, CopyLayout::PACKED)?;

    for (rows, color) in [(0..3, RED), (5..9, GREEN), (15..16, RED)] {
        vertices.upload(0, &Rect(1..14, rows.clone()).triangles(0.0, color))?;
        device.new_stream()?.submit(&list)?;
        shows(second.slice(), 0, "the mirrored picture", painted(&[(Rect(rows, 1..14), color)]))?;
        assert_eq!(pixels.to_vec::<Color>()?, second.to_vec::<Color>()?);
    }
    Ok(())
}

fn what_a_fragment_shader_stores_is_ordered_with_later_work(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let count = canvas.shader(
        "@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
        @fragment fn main(v: Vertex) -> @location(0) vec4f { atomicAdd(&count, 1); return v.color; }",
    )?;
    let (device, words) = (&canvas.device, canvas.buffer(&[0u32; 2])?);
    let mut pass = device.render_pass(&canvas.cleared())?;
    pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().buffer(0, words.slice(..4)))?)?;
    canvas.draw(&mut pass, canvas.desc().fragment(&count), &Rect(0..5, 0..7).triangles(0.0, RED))?;
    submit(device, |list| {
        list.fill(words.slice(..4), 100u32)?;
        list.render(pass)?;
        list.copy(words.slice(..4), words.slice(4..))
    })?;
    assert_computed_eq!(words.to_vec::<u32>()?, [135, 135]);
    Ok(())
}

fn a_held_pass_owns_all_that_it_uses(target: &Target) -> Verdict {
    let (canvas, rect) = (Canvas::open(target)?, Rect(2..5, 3..11));
    let tinted = canvas.shader(
        "@group(0) @binding(0) var<uniform> tint: vec4f; @fragment fn main() -> @location(0) vec4f { return tint; }",
    )?;
    let (device, pixels) = (&canvas.device, canvas.target(RGBA, 1)?);
    let mut pass = device.render_pass(&canvas.cleared())?;
    let tint = canvas.buffer(&[0.0f32, 1.0, 0.0, 1.0])?;
    pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().buffer(0, &tint))?)?;
    canvas.draw(&mut pass, canvas.desc().fragment(&tinted), &rect.triangles(0.0, RED))?;
    let (gate, _) =
        hold(device, |list| list.render(pass).and_then(|()| list.copy_image(&canvas.image, &pixels)))?;
    // This comes after the held pass, which still sees the old tint.
    tint.upload(0, &[1.0f32; 4])?;
    drop((tint, tinted, canvas));
    gate.signal();
    shows(pixels.slice(), 0, "the held pass", painted(&[(rect, GREEN)]))
}

fn poison_passes_through_a_pass_and_a_clear_heals_it(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let vertices = canvas.buffer(&ALL.triangles(0.0, RED))?;
    poison(vertices.slice(..4))?;
    canvas.render(canvas.cleared(), |pass| {
        pass.set_pipeline(&canvas.pipeline(canvas.desc())?)?;
        pass.set_vertex_buffer(0, &vertices)?;
        Ok(pass.draw(0..6, 0..1)?)
    })?;
    fails(canvas.image.to_vec::<u8>(), ErrorKind::Cancelled, &[]);
    let green = |pass: &mut _| canvas.draw(pass, canvas.desc(), &ALL.triangles(0.0, GREEN));
    canvas.render(RenderPassDesc::new().color(&canvas.image), green)?;
    fails(canvas.image.to_vec::<u8>(), ErrorKind::Cancelled, &[]);
    canvas.render(canvas.cleared(), green)?;
    canvas.shows("after a clear", |_, _| GREEN)
}
