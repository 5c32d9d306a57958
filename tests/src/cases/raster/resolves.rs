//! A resolve writes all of its destination, and nothing else.

use crossrhi::{
    Attachment, ClearValue, CompareOp, DepthState, Filter, Format, ImageDesc, Memory, RenderPassDesc,
    RenderPipelineDesc, ResourceSetDesc,
};

use super::canvas::{
    ALL, BLUE, Canvas, GREEN, NOTHING, RED, RGBA, Rect, SIZE, painted, shows, vertex_layout,
};
use crate::cases::gate::submit;
use crate::run::FalseReport;
use crate::{Case, Target, Verdict, assert_computed_eq, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_resolve_goes_from_its_own_layer_to_its_own_layer_and_mip),
        device(a_scissor_and_a_viewport_bound_only_the_draws),
        device(a_scissor_bounds_every_sample_of_depth_and_every_store),
    ]
}

fn a_resolve_goes_from_its_own_layer_to_its_own_layer_and_mip(target: &Target) -> Verdict {
    let (canvas, rect) = (Canvas::open(target)?, Rect(3..9, 1..4));
    let device = &canvas.device;
    let samples = device.new_image(&ImageDesc::d2(RGBA, [SIZE; 2]).samples(4).layers(2))?;
    for (from, mip, to) in [(0, 0, 1), (1, 0, 0), (0, 1, 0), (1, 1, 2)] {
        let image = device.new_image(&ImageDesc::d2(RGBA, [SIZE << mip; 2]).mips(2).layers(3).target())?;
        submit(device, |list| list.clear_image(&samples, [0.0, 0.0, 1.0, 1.0]))?;
        let color = Attachment::new(samples.layer(from))
            .clear([0.0, 1.0, 0.0, 1.0])
            .resolve(image.mip(mip).layer(to));
        canvas.render(RenderPassDesc::new().color(color), |pass| {
            canvas.draw(pass, canvas.desc().samples(4), &rect.triangles(0.0, RED))
        })?;
        for part in (0..2).flat_map(|mip| (0..3).map(move |layer| (mip, layer))) {
            let rects = if part == (mip, to) { vec![(ALL, GREEN), (rect.clone(), RED)] } else { Vec::new() };
            let what = format!("{part:?}, after a resolve from layer {from} to {:?}", (mip, to));
            shows(image.mip(part.0).layer(part.1), 0, what, painted(&rects))?;
        }
    }

    let format = Format::Rgba8Uint;
    let (samples, numbers) =
        (canvas.target(format, 4)?, device.new_image(&ImageDesc::d2(format, [SIZE; 2]).layers(2).target())?);
    let color = Attachment::new(&samples).clear([1u32, 2, 3, 4]).resolve(numbers.layer(1));
    canvas.render(RenderPassDesc::new().color(color), |_| Ok(()))?;
    shows(numbers.layer(0), 0, "another layer of integers", |_, _| NOTHING)?;
    shows(numbers.layer(1), 0, "integers", |_, _| [1, 2, 3, 4])
}

fn a_scissor_bounds_every_sample_of_depth_and_every_store(target: &Target) -> Verdict {
    const MARK: &str = "
        @group(0) @binding(0) var<storage, read_write> marks: array<atomic<u32>>;
        @fragment fn main(vertex: Vertex) -> @location(0) vec4f {
            atomicStore(&marks[u32(vertex.place.y) * 16 + u32(vertex.place.x)], 1);
            return vec4f(dpdx(vertex.place.x), 0, 1 - dpdy(vertex.place.y), 1);
        }";
    let _excuse = FalseReport::RacingAtomics.excuse();
    let (canvas, rects) = (Canvas::open(target)?, [Rect(3..8, 1..10), Rect(9..14, 0..5), Rect(0..2, 13..15)]);
    let (device, format) = (&canvas.device, Format::Depth32Float);
    let (samples, depths) = (canvas.target(RGBA, 4)?, canvas.target(format, 4)?);
    let (near, far) =
        (canvas.buffer(&ALL.triangles(0.25, BLUE))?, canvas.buffer(&ALL.triangles(0.5, GREEN))?);
    let draw_in_each = |pass: &mut crossrhi::RenderPass| {
        pass.set_vertex_buffer(0, &near)?;
        rects.iter().try_for_each(|Rect(x, y)| {
            pass.set_scissor([x.start, y.start], [x.end - x.start, y.end - y.start])?;
            pass.draw(0..6, 0..1)
        })
    };
    let is_inside = |x, y| rects.iter().any(|rect| rect.has(x, y));
    let color = || Attachment::new(&samples).clear([0.0; 4]).resolve(&canvas.image);

    let test = DepthState::new(format, CompareOp::Less);
    let only_depth = canvas.pipeline(
        RenderPipelineDesc::new(&canvas.plain).vertex_buffer(vertex_layout()).depth(test).samples(4),
    )?;
    canvas.render(
        RenderPassDesc::new().depth(Attachment::new(&depths).clear(ClearValue::Depth(1.0))),
        |pass| {
            pass.set_pipeline(&only_depth)?;
            Ok(draw_in_each(pass)?)
        },
    )?;
    canvas.render(RenderPassDesc::new().color(color()).depth(&depths), |pass| {
        pass.set_pipeline(&canvas.pipeline(canvas.desc().depth(test).samples(4))?)?;
        pass.set_vertex_buffer(0, &far)?;
        Ok(pass.draw(0..6, 0..1)?)
    })?;
    canvas.shows("what the depth lets through", |x, y| if is_inside(x, y) { NOTHING } else { GREEN })?;

    let (mark, marks) = (canvas.shader(MARK)?, device.allocate(u64::from(4 * SIZE * SIZE), Memory::Device)?);
    canvas.render(RenderPassDesc::new().color(color()), |pass| {
        pass.set_pipeline(&canvas.pipeline(canvas.desc().fragment(&mark).samples(4))?)?;
        pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().buffer(0, &marks))?)?;
        Ok(draw_in_each(pass)?)
    })?;
    let expected = (0..SIZE * SIZE).map(|at| u32::from(is_inside(at % SIZE, at / SIZE)));
    assert_computed_eq!(marks.to_vec::<u32>()?, Vec::from_iter(expected));
    canvas.shows("derivatives at a scissor's edge", |x, y| if is_inside(x, y) { RED } else { NOTHING })
}

fn a_scissor_and_a_viewport_bound_only_the_draws(target: &Target) -> Verdict {
    let (canvas, rect) = (Canvas::open(target)?, Rect(4..8, 2..10));
    let (device, samples, half) = (&canvas.device, canvas.target(RGBA, 4)?, SIZE / 2);
    let small = device.new_image(&ImageDesc::d2(RGBA, [half; 2]))?;
    let pipeline = canvas.pipeline(canvas.desc().samples(4))?;
    let (red, blue) = (canvas.buffer(&ALL.triangles(0.0, RED))?, canvas.buffer(&ALL.triangles(0.0, BLUE))?);
    for (by_viewport, clears, draws_first) in (0..8).map(|bits| (bits & 1 > 0, bits & 2 > 0, bits & 4 > 0)) {
        submit(device, |list| {
            list.clear_image(&canvas.image, [1.0; 4])?;
            list.clear_image(&samples, [0.0, 1.0, 0.0, 1.0])
        })?;
        let color = Attachment::new(&samples).resolve(&canvas.image);
        let color = if clears { color.clear([0.0; 4]) } else { color };
        let mut pass = device.render_pass(&RenderPassDesc::new().color(color))?;
        pass.set_pipeline(&pipeline)?;
        if draws_first {
            pass.set_vertex_buffer(0, &blue)?;
            pass.draw(0..6, 0..1)?;
        }
        match by_viewport {
            true => pass.set_viewport([4.0, 2.0], [4.0, 8.0], 0.0..=1.0)?,
            false => pass.set_scissor([4, 2], [4, 8])?,
        }
        pass.set_vertex_buffer(0, &red)?;
        pass.draw(0..6, 0..1)?;
        submit(device, |list| {
            list.render(pass)?;
            list.blit(&canvas.image, &small, Filter::Nearest)
        })?;
        let ground = if draws_first { BLUE } else { [GREEN, NOTHING][usize::from(clears)] };
        let (rects, what) = ([(ALL, ground), (rect.clone(), RED)], (by_viewport, clears, draws_first));
        canvas.shows(format_args!("the resolve of {what:?}"), painted(&rects))?;
        shows(small.slice(), 0, format_args!("a blit after {what:?}"), |x, y| painted(&rects)(2 * x, 2 * y))?;
    }
    Ok(())
}
