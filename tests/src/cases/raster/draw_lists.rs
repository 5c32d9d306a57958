//! Draws that are recorded apart from their pass.

use std::thread;

use crossrhi::{CompareOp, DepthState, DrawList, DrawListDesc, Format, ResourceSetDesc};

use super::canvas::{ALL, BLUE, Canvas, Color, GREEN, RED, RGBA, Rect, painted};
use crate::cases::gate::hold;
use crate::check::refused;
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(lists_from_several_threads_draw_in_the_order_of_their_pass),
        device(a_kept_list_sees_its_buffers_as_each_pass_finds_them),
        device(a_list_that_does_not_suit_its_pass_is_refused),
    ]
}

fn record(canvas: &Canvas, rect: &Rect, color: Color) -> Verdict<DrawList> {
    let mut draws = canvas.device.record_draws(&DrawListDesc::new().color(RGBA))?;
    canvas.draw(&mut draws, canvas.desc(), &rect.triangles(0.0, color))?;
    Ok(draws.into_draw_list()?)
}

fn lists_from_several_threads_draw_in_the_order_of_their_pass(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let rects = [(Rect(0..9, 0..9), RED), (Rect(4..12, 4..12), GREEN), (Rect(8..16, 0..6), BLUE)];
    let lists = thread::scope(|scope| {
        let threads = rects.each_ref().map(|(rect, color)| scope.spawn(|| record(&canvas, rect, *color)));
        threads.map(|thread| thread.join().unwrap()).into_iter().collect::<Verdict<Vec<_>>>()
    })?;
    let last = (Rect(0..16, 8..9), BLUE);
    canvas.render(canvas.cleared(), |pass| {
        pass.set_pipeline(&canvas.pipeline(canvas.desc())?)?;
        lists.iter().try_for_each(|list| pass.draw_list(list))?;
        refused(pass.draw(0..3, 0..1), &["no pipeline"]);
        canvas.draw(pass, canvas.desc(), &last.0.triangles(0.0, last.1))
    })?;
    drop(lists);
    canvas.shows("the lists", painted(&[&rects[..], &[last]].concat()))
}

fn a_kept_list_sees_its_buffers_as_each_pass_finds_them(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (vertices, arguments) = (canvas.buffer(&ALL.triangles(0.0, RED))?, canvas.buffer(&[6u32, 1, 0, 0])?);
    let mut draws = canvas.device.record_draws(&DrawListDesc::new().color(RGBA))?;
    draws.set_pipeline(&canvas.pipeline(canvas.desc())?)?;
    draws.set_vertex_buffer(0, &vertices)?;
    draws.draw_indirect(&arguments)?;
    let draws = draws.into_draw_list()?;
    for (rect, color) in [(Rect(1..4, 2..9), GREEN), (Rect(5..16, 0..3), BLUE)] {
        vertices.upload(0, &rect.triangles(0.0, color))?;
        let mut pass = canvas.device.render_pass(&canvas.cleared())?;
        pass.draw_list(&draws)?;
        let (gate, _) = hold(&canvas.device, |list| list.render(pass))?;
        vertices.upload(0, &ALL.triangles(0.0, RED))?;
        gate.signal();
        canvas.shows("the kept list", painted(&[(rect, color)]))?;
    }
    Ok(())
}

fn a_list_that_does_not_suit_its_pass_is_refused(target: &Target) -> Verdict {
    let (canvas, other) = (Canvas::open(target)?, Canvas::open(target)?);
    let (device, desc) = (&canvas.device, DrawListDesc::new().color(RGBA).label("trees"));
    refused(device.record_draws(&DrawListDesc::new()), &["no target"]);
    refused(device.command_list().render(device.record_draws(&desc)?), &["into_draw_list"]);
    refused(device.render_pass(&canvas.cleared())?.into_draw_list(), &["record_draws"]);
    let mut draws = device.record_draws(&desc)?;
    let tested =
        canvas.pipeline(canvas.desc().depth(DepthState::new(Format::Depth16Unorm, CompareOp::Less)))?;
    refused(draws.set_pipeline(&tested), &["\"trees\"", "depth target"]);
    refused(draws.draw_list(&record(&canvas, &ALL, RED)?), &["cannot hold another"]);
    draws.set_scissor([0; 2], [17, 1])?;

    let mut pass = device.render_pass(&canvas.cleared())?;
    refused(pass.draw_list(&draws.into_draw_list()?), &["\"trees\"", "scissor"]);
    refused(
        pass.draw_list(&device.record_draws(&desc.clone().samples(4))?.into_draw_list()?),
        &["4 samples"],
    );
    refused(pass.draw_list(&record(&other, &ALL, RED)?), &["another device"]);

    let fetch = canvas.shader(
        "@group(0) @binding(0) var last: texture_2d<f32>;
        @fragment fn main() -> @location(0) vec4f { return textureLoad(last, vec2i(), 0); }",
    )?;
    let mut draws = device.record_draws(&desc)?;
    draws.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().image(0, &canvas.image))?)?;
    canvas.draw(&mut draws, canvas.desc().fragment(&fetch), &ALL.triangles(0.0, RED))?;
    pass.draw_list(&draws.into_draw_list()?)?;
    refused(device.command_list().render(pass), &["reads what it draws to"]);
    Ok(())
}
