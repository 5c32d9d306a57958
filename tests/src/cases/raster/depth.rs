//! Depth and stencil.

use crossrhi::{
    Aspect, Attachment, ClearValue, ColorState, CompareOp, DepthState, Format, RenderPassDesc,
    RenderPipelineDesc, StencilOp, StencilState,
};

use super::canvas::{ALL, BLUE, Canvas, GREEN, NOTHING, RED, RGBA, Rect, painted, vertex, vertex_layout};
use crate::{Case, Target, Verdict, assert_computed, assert_computed_eq, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(each_comparison_keeps_the_fragments_that_pass_it),
        device(the_nearest_wins_unless_it_does_not_write),
        device(a_pass_with_no_fragment_shader_stores_biased_depth),
        device(each_stencil_operation_gives_its_value),
        device(the_stencil_masks_draws_and_tells_the_sides_apart),
    ]
}

const DEPTH: Format = Format::Depth32Float;

fn with_stencil(canvas: &Canvas) -> Format {
    let both = [Format::Depth24UnormStencil8, Format::Depth32FloatStencil8];
    both.into_iter()
        .find(|&format| canvas.device.format_support(format).target)
        .expect("one of the two is certain")
}

fn each_comparison_keeps_the_fragments_that_pass_it(target: &Target) -> Verdict {
    use CompareOp::{Always, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Never, NotEqual};
    let canvas = Canvas::open(target)?;
    let (depth, depths) = (canvas.target(DEPTH, 1)?, [0.25, 0.5, 0.75]);
    // In this order, the bits of an index say whether less, equal and greater pass.
    let rows = [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always];
    canvas.render(canvas.cleared().depth(Attachment::new(&depth).clear(ClearValue::Depth(0.5))), |pass| {
        (0..).zip(rows).try_for_each(|(y, compare)| {
            let row: Vec<_> =
                (0..).zip(depths).flat_map(|(x, z)| Rect(x..x + 1, y..y + 1).triangles(z, RED)).collect();
            canvas.draw(pass, canvas.desc().depth(DepthState::new(DEPTH, compare)), &row)
        })
    })?;
    let passes = |x: u32, y: u32| x < 3 && y < 8 && y >> x & 1 == 1;
    for (index, stored) in (0..).zip(depth.to_vec::<f32>()?) {
        let (x, y) = (index % 16, index / 16);
        assert_computed_eq!(
            stored,
            if passes(x, y) { depths[x as usize] } else { 0.5 },
            "the depth at ({x}, {y})"
        );
    }
    canvas.shows("each comparison", |x, y| if passes(x, y) { RED } else { NOTHING })
}

fn the_nearest_wins_unless_it_does_not_write(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    for format in [Format::Depth16Unorm, DEPTH, with_stencil(&canvas)] {
        let (depth, less) = (canvas.target(format, 1)?, DepthState::new(format, CompareOp::Less));
        canvas.render(
            canvas.cleared().depth(Attachment::new(&depth).clear(ClearValue::Depth(1.0))),
            |pass| {
                canvas.draw(pass, canvas.desc().depth(less), &Rect(0..8, 0..8).triangles(0.2, RED))?;
                canvas.draw(
                    pass,
                    canvas.desc().depth(less.read_only()),
                    &Rect(6..16, 6..16).triangles(0.1, BLUE),
                )
            },
        )?;
        let kept = RenderPassDesc::new().color(&canvas.image).depth(&depth);
        canvas.render(kept, |pass| {
            canvas.draw(pass, canvas.desc().depth(less), &Rect(4..12, 4..12).triangles(0.6, GREEN))
        })?;
        let rects = [
            (Rect(6..16, 6..16), BLUE),
            (Rect(4..12, 4..12), GREEN),
            (Rect(0..8, 0..8), RED),
            (Rect(6..8, 6..8), BLUE),
        ];
        canvas.shows(format_args!("{format:?}"), painted(&rects))?;
    }
    Ok(())
}

fn a_pass_with_no_fragment_shader_stores_biased_depth(target: &Target) -> Verdict {
    const FORMAT: Format = Format::Depth16Unorm;
    let canvas = Canvas::open(target)?;
    let depth = canvas.target(FORMAT, 1)?;
    // The depth rises by 1/32 with each pixel to the right.
    let ramp = [([0.0, 0.0], 0.0), ([0.0, 32.0], 0.0), ([32.0, 0.0], 1.0)].map(|(at, z)| vertex(at, z, RED));
    for (constant, slope, range) in
        [(0.0, 0.0, 0.0..=1.0), (100.0, 0.0, 0.0..=1.0), (0.0, 2.0, 0.0..=1.0), (0.0, 0.0, 0.5..=0.75)]
    {
        let state = DepthState::new(FORMAT, CompareOp::Always).bias(constant, slope);
        canvas.render(RenderPassDesc::new().depth(&depth), |pass| {
            pass.set_viewport([0.0; 2], [16.0; 2], range.clone())?;
            canvas.draw(
                pass,
                RenderPipelineDesc::new(&canvas.plain).vertex_buffer(vertex_layout()).depth(state),
                &ramp,
            )
        })?;
        for (x, stored) in (0u8..).zip(depth.region([0, 3, 0], [16, 1, 1]).to_vec::<u16>()?) {
            let z = range.start() + (f32::from(x) + 0.5 + slope) / 32.0 * (range.end() - range.start());
            // A driver's smallest step is one or two of the format's.
            let allowed = z * 65_535.0 + constant - 2.0..=z * 65_535.0 + 2.0 * constant + 2.0;
            assert_computed!(
                allowed.contains(&stored.into()),
                "{stored} at {x} with {state:?}, not in {allowed:?}"
            );
        }
    }
    Ok(())
}

fn each_stencil_operation_gives_its_value(target: &Target) -> Verdict {
    use StencilOp::{
        DecrementClamp, DecrementWrap, IncrementClamp, IncrementWrap, Invert, Keep, Replace, Zero,
    };
    let canvas = Canvas::open(target)?;
    let (format, start) = (with_stencil(&canvas), [0u8, 7, 255]);
    let depth = canvas.target(format, 1)?;
    let (passing, failing) =
        (|op| StencilState::new(CompareOp::Always, op), StencilState::new(CompareOp::Never, Zero));
    let rows = [
        (passing(Keep), CompareOp::Always, [0, 7, 255]),
        (passing(Zero), CompareOp::Always, [0, 0, 0]),
        (passing(Replace), CompareOp::Always, [0x55; 3]),
        (passing(Invert), CompareOp::Always, [255, 248, 0]),
        (passing(IncrementClamp), CompareOp::Always, [1, 8, 255]),
        (passing(DecrementClamp), CompareOp::Always, [0, 6, 254]),
        (passing(IncrementWrap), CompareOp::Always, [1, 8, 0]),
        (passing(DecrementWrap), CompareOp::Always, [255, 6, 254]),
        (failing.fail(Replace), CompareOp::Always, [0x55; 3]),
        (passing(Zero).depth_fail(Invert), CompareOp::Never, [255, 248, 0]),
        (passing(Replace).masks(255, 0x0f), CompareOp::Always, [5, 5, 0xf5]),
        (
            StencilState::new(CompareOp::Equal, Zero).masks(0x05, 255).fail(Invert),
            CompareOp::Always,
            [255, 0, 0],
        ),
    ];
    let columns = depth.slice().aspect(Aspect::Stencil).region([0; 3], [3, rows.len() as u32, 1]);
    columns.upload(&start.repeat(rows.len()))?;
    canvas.render(canvas.cleared().depth(&depth), |pass| {
        pass.set_stencil_reference(0x55);
        (0..).zip(rows).try_for_each(|(y, (stencil, compare, _))| {
            let state = DepthState::new(format, compare).stencil(stencil, stencil);
            canvas.draw(pass, canvas.desc().depth(state), &Rect(0..3, y..y + 1).triangles(0.0, RED))
        })
    })?;
    assert_computed_eq!(columns.to_vec::<[u8; 3]>()?, rows.map(|row| row.2));
    Ok(())
}

fn the_stencil_masks_draws_and_tells_the_sides_apart(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (format, rects) = (with_stencil(&canvas), [(Rect(1..5, 2..9), RED), (Rect(9..12, 3..15), GREEN)]);
    let (depth, untested) =
        (canvas.target(format, 1)?, DepthState::new(format, CompareOp::Always).read_only());
    let [front, mut back] = rects.each_ref().map(|(rect, _)| rect.triangles(0.0, BLUE));
    back.reverse();
    canvas.render(canvas.cleared().depth(Attachment::new(&depth).clear(ClearValue::Stencil(4))), |pass| {
        let [up, down] = [StencilOp::IncrementWrap, StencilOp::DecrementWrap]
            .map(|op| StencilState::new(CompareOp::Always, op));
        let unseen = canvas.untargeted().color(ColorState::new(RGBA).write_mask([false; 4]));
        canvas.draw(pass, unseen.depth(untested.stencil(up, down)), &[front, back].concat())?;
        let equal = StencilState::new(CompareOp::Equal, StencilOp::Keep);
        [(5, RED), (3, GREEN)].into_iter().try_for_each(|(reference, color)| {
            pass.set_stencil_reference(reference);
            canvas.draw(pass, canvas.desc().depth(untested.stencil(equal, equal)), &ALL.triangles(0.0, color))
        })
    })?;
    canvas.shows("two masks", painted(&rects))
}
