//! What a pass does with its targets: discards, areas, slices, views, and depth that is read or resolved.

use crossrhi::{
    Attachment, ClearValue, CompareOp, DepthState, Format, ImageDesc, RenderPassDesc, ResourceSetDesc,
    StencilOp, StencilState,
};

use super::canvas::{ALL, BLUE, Canvas, Color, GREEN, NOTHING, RED, RGBA, Rect, SIZE, painted, shows};
use crate::cases::gate::{hold, submit};
use crate::check::refused;
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_discarded_target_reads_as_zeros_however_it_is_next_used),
        device(transient_targets_start_each_pass_as_zeros_and_serve_nothing_else),
        device(an_area_bounds_the_clears_the_draws_and_the_resolves),
        device(targets_of_different_sizes_share_their_top_left),
        device(each_slice_of_a_volume_is_a_target),
        device(a_target_is_drawn_to_with_and_without_the_srgb_curve),
        device(a_pass_samples_the_depth_that_it_only_tests),
        device(depth_is_resolved),
        device(a_stencil_needs_no_depth),
    ]
}

const DEPTH: Format = Format::Depth32Float;
const OPAQUE_BLUE: [f32; 4] = [0.0, 0.0, 1.0, 1.0];

fn a_discarded_target_reads_as_zeros_however_it_is_next_used(target: &Target) -> Verdict {
    let (canvas, rect) = (Canvas::open(target)?, Rect(2..9, 4..7));
    let (device, copy) = (&canvas.device, canvas.target(RGBA, 1)?);
    let layers = device.new_image(&ImageDesc::d2(RGBA, [SIZE; 2]).layers(2).target())?;
    let pass = |color: Attachment<'_>, paint: Color| {
        let mut pass = device.render_pass(&RenderPassDesc::new().color(color))?;
        canvas.draw(&mut pass, canvas.desc(), &rect.triangles(0.0, paint)).map(|()| pass)
    };
    let discard = || pass(Attachment::new(layers.layer(1)).clear(OPAQUE_BLUE).discard(), RED);
    submit(device, |list| {
        [layers.slice(), copy.slice()].into_iter().try_for_each(|it| list.clear_image(it, OPAQUE_BLUE))
    })?;

    // The readback is recorded while the pass is still held.
    let discarding = discard()?;
    let (gate, _) = hold(device, |list| list.render(discarding))?;
    let ticket = layers.layer(1).readback_async::<Color>()?;
    gate.signal();
    assert_computed_eq!(*ticket.wait()?, [NOTHING; 256]);
    shows(layers.layer(0), 0, "the other layer", |_, _| BLUE)?;

    let discarding = discard()?;
    submit(device, |list| list.render(discarding).and_then(|()| list.copy_image(layers.layer(1), &copy)))?;
    shows(copy.slice(), 0, "a copy in the same list", |_, _| NOTHING)?;

    let (discarding, drawing) = (discard()?, pass(layers.layer(1).into(), GREEN)?);
    submit(device, |list| list.render(discarding))?;
    submit(device, |list| list.render(drawing))?;
    shows(layers.layer(1), 0, "a later pass that loads it", painted(&[(rect.clone(), GREEN)]))?;

    let discarding = discard()?;
    submit(device, |list| list.render(discarding))?;
    layers.layer(1).region([3, 5, 0], [1; 3]).upload(&RED)?;
    shows(layers.layer(1), 0, "one texel's upload", painted(&[(Rect(3..4, 5..6), RED)]))
}

fn transient_targets_start_each_pass_as_zeros_and_serve_nothing_else(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let make =
        |format: Format| canvas.device.new_image(&ImageDesc::d2(format, [SIZE; 2]).samples(4).transient());
    let (samples, depth, nearer) = (make(RGBA)?, make(DEPTH)?, DepthState::new(DEPTH, CompareOp::Greater));
    for (rect, z) in [(Rect(0..9, 0..9), 0.75), (Rect(4..12, 4..12), 0.25)] {
        let desc =
            RenderPassDesc::new().color(Attachment::new(&samples).resolve(&canvas.image)).depth(&depth);
        canvas.render(desc, |pass| {
            canvas.draw(pass, canvas.desc().depth(nearer).samples(4), &rect.triangles(z, RED))
        })?;
        canvas.shows("the resolved samples", painted(&[(rect, RED)]))?;
    }
    refused(canvas.device.command_list().clear_image(&samples, [0.0; 4]), &["transient"]);
    refused(canvas.device.new_resource_set(&ResourceSetDesc::new().image(0, &depth)), &["transient"]);
    Ok(())
}

fn an_area_bounds_the_clears_the_draws_and_the_resolves(target: &Target) -> Verdict {
    let (canvas, area) = (Canvas::open(target)?, Rect(4..12, 2..10));
    for (samples, outside) in [(1, NOTHING), (1, GREEN), (4, GREEN)] {
        let (picture, sampled) = (canvas.target(RGBA, 1)?, canvas.target(RGBA, 4)?);
        if outside == GREEN {
            picture.upload(&[GREEN; 256])?;
        }
        let color = if samples == 1 {
            Attachment::new(&picture)
        } else {
            Attachment::new(&sampled).resolve(&picture)
        };
        canvas.render(
            RenderPassDesc::new().color(color.clear(OPAQUE_BLUE)).area([4, 2], [8, 8]),
            |pass| {
                refused(pass.set_scissor([3, 2], [2, 2]), &["area"]);
                // The viewport is the area, so this is its left half.
                canvas.draw(pass, canvas.desc().samples(samples), &Rect(0..8, 0..16).triangles(0.0, RED))
            },
        )?;
        shows(
            picture.slice(),
            0,
            samples,
            painted(&[(ALL, outside), (area.clone(), BLUE), (Rect(4..8, 2..10), RED)]),
        )?;
    }
    Ok(())
}

fn targets_of_different_sizes_share_their_top_left(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let depth = canvas.device.new_image(&ImageDesc::d2(DEPTH, [SIZE + 3, SIZE / 2]).target())?;
    canvas.render(canvas.cleared().depth(Attachment::new(&depth).clear(ClearValue::Depth(1.0))), |pass| {
        assert_eq!(pass.extent(), [SIZE, SIZE / 2]);
        canvas.draw(
            pass,
            canvas.desc().depth(DepthState::new(DEPTH, CompareOp::Less)),
            &ALL.triangles(0.5, RED),
        )
    })?;
    assert_computed_eq!(depth.to_vec::<f32>()?, [&[0.5; 16][..], &[0.0; 3]].concat().repeat(8));
    canvas.shows("the taller target", painted(&[(Rect(0..16, 0..8), RED)]))
}

fn each_slice_of_a_volume_is_a_target(target: &Target) -> Verdict {
    let (canvas, rect) = (Canvas::open(target)?, Rect(1..5, 3..9));
    let volume = match canvas.device.new_image(&ImageDesc::d3(RGBA, [32, 32, 8]).mips(2).target()) {
        Err(error) if error.to_string().contains("imageView2DOn3DImage") => return require(false, error),
        volume => volume?,
    };
    let slice = |z: u32| Attachment::new(volume.mip(1)).depth_slice(z);
    refused(canvas.device.render_pass(&RenderPassDesc::new().color(slice(4))), &["below 4"]);
    for color in [slice(1).clear(OPAQUE_BLUE), slice(3)] {
        canvas.render(RenderPassDesc::new().color(color), |pass| {
            canvas.draw(pass, canvas.desc(), &rect.triangles(0.0, RED))
        })?;
    }
    let pictures = [vec![], vec![(ALL, BLUE), (rect.clone(), RED)], vec![], vec![(rect, RED)]];
    (0..).zip(pictures).try_for_each(|(z, rects)| {
        shows(volume.mip(1).region([0, 0, z], [SIZE, SIZE, 1]), 0, z, painted(&rects))
    })
}

fn a_target_is_drawn_to_with_and_without_the_srgb_curve(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let image = canvas.device.new_image(&ImageDesc::d2(RGBA, [SIZE; 2]).srgb_views().target())?;
    for (format, rect) in [(Format::Rgba8Srgb, ALL), (RGBA, Rect(0..4, 0..16))] {
        canvas.render(RenderPassDesc::new().color(image.slice().view_as(format)), |pass| {
            canvas.draw(pass, canvas.untargeted().color(format), &rect.triangles(0.0, [128; 4]))
        })?;
    }
    shows(
        image.slice(),
        1,
        "both views",
        painted(&[(ALL, [188, 188, 188, 128]), (Rect(0..4, 0..16), [128; 4])]),
    )
}

/// As soft particles and decals do.
fn a_pass_samples_the_depth_that_it_only_tests(target: &Target) -> Verdict {
    let (canvas, near) = (Canvas::open(target)?, Rect(0..6, 0..16));
    let fade = canvas.shader(
        "@group(0) @binding(0) var depth: texture_depth_2d;
        @fragment fn main(v: Vertex) -> @location(0) vec4f { return vec4f(textureLoad(depth, vec2u(v.place.xy), 0)); }",
    )?;
    let (depth, less) = (canvas.target(DEPTH, 1)?, DepthState::new(DEPTH, CompareOp::Less));
    let set = canvas.device.new_resource_set(&ResourceSetDesc::new().image(0, &depth))?;
    let mut first = canvas
        .device
        .render_pass(&canvas.cleared().depth(Attachment::new(&depth).clear(ClearValue::Depth(0.8))))?;
    canvas.draw(&mut first, canvas.desc().depth(less), &near.triangles(0.2, RED))?;
    let sampling = |state: DepthState| {
        let mut pass =
            canvas.device.render_pass(&RenderPassDesc::new().color(&canvas.image).depth(&depth))?;
        pass.set_resources(0, &set)?;
        canvas
            .draw(&mut pass, canvas.desc().fragment(&fade).depth(state), &ALL.triangles(0.5, RED))
            .map(|()| pass)
    };
    refused(canvas.device.command_list().render(sampling(less)?), &["reads what it draws to"]);
    let second = sampling(less.read_only())?;
    submit(&canvas.device, |list| list.render(first).and_then(|()| list.render(second)))?;
    canvas.shows("what is in front", painted(&[(ALL, [204; 4]), (near, RED)]))
}

fn depth_is_resolved(target: &Target) -> Verdict {
    let (canvas, rect) = (Canvas::open(target)?, Rect(2..7, 5..16));
    require(canvas.device.info().features.depth_resolve, "the device lacks the feature depth_resolve")?;
    let (samples, depths, depth) =
        (canvas.target(RGBA, 4)?, canvas.target(DEPTH, 4)?, canvas.target(DEPTH, 1)?);
    let resolved = Attachment::new(&depths).clear(ClearValue::Depth(1.0)).resolve(&depth).discard();
    canvas.render(RenderPassDesc::new().color(&samples).depth(resolved), |pass| {
        let desc = canvas.desc().depth(DepthState::new(DEPTH, CompareOp::Less)).samples(4);
        canvas.draw(pass, desc, &rect.triangles(0.25, RED))
    })?;
    let expected = (0..256).map(|index| if rect.has(index % 16, index / 16) { 0.25 } else { 1.0 });
    assert_computed_eq!(depth.to_vec::<f32>()?, Vec::from_iter(expected));
    Ok(())
}

fn a_stencil_needs_no_depth(target: &Target) -> Verdict {
    let (canvas, rect, format) = (Canvas::open(target)?, Rect(3..8, 1..4), Format::Stencil8);
    require(canvas.device.format_support(format).target, "the device has no targets of Stencil8")?;
    let (stencil, state) = (canvas.target(format, 1)?, |compare, operation| {
        let side = StencilState::new(compare, operation);
        DepthState::new(format, CompareOp::Always).stencil(side, side)
    });
    canvas.render(
        canvas.cleared().depth(Attachment::new(&stencil).clear(ClearValue::Stencil(1))),
        |pass| {
            pass.set_stencil_reference(9);
            canvas.draw(
                pass,
                canvas.desc().depth(state(CompareOp::Always, StencilOp::Replace)),
                &rect.triangles(0.0, RED),
            )?;
            canvas.draw(
                pass,
                canvas.desc().depth(state(CompareOp::NotEqual, StencilOp::Keep)),
                &ALL.triangles(0.0, BLUE),
            )
        },
    )?;
    let expected = (0..256).map(|index| if rect.has(index % 16, index / 16) { 9 } else { 1 });
    assert_computed_eq!(stencil.to_vec::<u8>()?, Vec::from_iter(expected));
    canvas.shows("the masked draw", painted(&[(ALL, BLUE), (rect, RED)]))
}
