//! What is rasterised, and where.

use crossrhi::{CullMode, IndexFormat, PolygonMode, Topology, Winding};

use super::canvas::{ALL, BLUE, Canvas, GREEN, NOTHING, RED, Rect, painted, shows, vertex};
use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_triangle_covers_the_pixels_whose_centres_it_holds),
        device(outputs_are_interpolated),
        device(points_lines_and_strips_cover_their_pixels),
        device(the_largest_index_restarts_a_strip),
        device(lines_have_the_width_that_is_set),
        device(edges_or_corners_are_drawn_in_place_of_the_inside),
        device(culling_goes_by_the_winding_in_the_target),
        device(the_viewport_scales_and_the_scissor_cuts),
    ]
}

fn a_triangle_covers_the_pixels_whose_centres_it_holds(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let corners = [[2.0, 1.0], [2.0, 13.25], [14.25, 1.0]].map(|at| vertex(at, 0.0, RED));
    canvas.render(canvas.cleared(), |pass| canvas.draw(pass, canvas.desc(), &corners))?;
    canvas.shows("a triangle", |x, y| if x >= 2 && y >= 1 && x + y <= 14 { RED } else { NOTHING })
}

fn outputs_are_interpolated(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let corners = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|[x, y]: [u8; 2]| {
        vertex([x, y].map(|it| f32::from(it) * 16.0), 0.0, [x * 160, y * 224, 7, 255])
    });
    let strip = canvas.desc().topology(Topology::TriangleStrip);
    canvas.render(canvas.cleared(), |pass| canvas.draw(pass, strip, &corners))?;
    shows(canvas.image.slice(), 1, "a gradient", |x, y| [10 * x as u8 + 5, 14 * y as u8 + 7, 7, 255])
}

fn points_lines_and_strips_cover_their_pixels(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let at = |places: &[[f32; 2]], color| places.iter().map(|&at| vertex(at, 0.0, color)).collect::<Vec<_>>();
    canvas.render(canvas.cleared(), |pass| {
        let of = |topology| canvas.desc().topology(topology);
        canvas.draw(pass, of(Topology::Points), &at(&[[0.5, 0.5], [15.5, 7.5]], RED))?;
        // The ends lie outside the target, where drivers may differ.
        canvas.draw(
            pass,
            of(Topology::Lines),
            &at(&[[-2.0, 2.5], [18.0, 2.5], [3.5, -2.0], [3.5, 18.0]], GREEN),
        )?;
        canvas.draw(
            pass,
            of(Topology::LineStrip),
            &at(&[[-2.0, 5.5], [18.0, 5.5], [18.0, 9.5], [-2.0, 9.5]], BLUE),
        )?;
        canvas.draw(pass, of(Topology::TriangleStrip), &Rect(6..12, 11..14).corners(0.0, RED))
    })?;
    let rects = [
        (Rect(0..1, 0..1), RED),
        (Rect(15..16, 7..8), RED),
        (Rect(0..16, 2..3), GREEN),
        (Rect(3..4, 0..16), GREEN),
        (Rect(0..16, 5..6), BLUE),
        (Rect(0..16, 9..10), BLUE),
        (Rect(6..12, 11..14), RED),
    ];
    canvas.shows("each topology", painted(&rects))
}

fn the_largest_index_restarts_a_strip(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let rects = [(Rect(1..4, 1..5), RED), (Rect(9..15, 8..12), GREEN)];
    let vertices = canvas.buffer(&rects.each_ref().map(|(rect, color)| rect.corners(0.0, *color)))?;
    canvas.render(canvas.cleared(), |pass| {
        pass.set_pipeline(&canvas.pipeline(canvas.desc().topology(Topology::TriangleStrip))?)?;
        pass.set_vertex_buffer(0, &vertices)?;
        pass.set_index_buffer(&canvas.buffer(&[0, 1, 2, 3, u16::MAX, 4, 5, 6, 7])?, IndexFormat::U16)?;
        Ok(pass.draw_indexed(0..9, 0, 0..1)?)
    })?;
    canvas.shows("two strips", painted(&rects))
}

fn lines_have_the_width_that_is_set(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    require(canvas.device.info().limits.max_line_width >= 3, "lines are only 1 wide")?;
    let line = |y: f32| [[-4.0, y], [20.0, y]].map(|at| vertex(at, 0.0, RED));
    canvas.render(canvas.cleared(), |pass| {
        canvas.draw(pass, canvas.desc().topology(Topology::Lines), &line(1.5))?;
        pass.set_line_width(3.0)?;
        canvas.draw(pass, canvas.desc().topology(Topology::Lines), &line(8.5))
    })?;
    canvas.shows("two lines", painted(&[(Rect(0..16, 1..2), RED), (Rect(0..16, 7..10), RED)]))
}

fn edges_or_corners_are_drawn_in_place_of_the_inside(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    require(canvas.device.info().features.polygon_modes, "triangles are only filled")?;
    let corners = [[2, 2], [2, 12], [12, 2]];
    let triangle = corners.map(|at| vertex(at.map(|it| it as f32 + 0.5), 0.0, RED));
    let draw = |mode| {
        canvas.render(canvas.cleared(), |pass| canvas.draw(pass, canvas.desc().polygon_mode(mode), &triangle))
    };
    draw(PolygonMode::Point)?;
    canvas.shows("corners", |x, y| if corners.contains(&[x, y]) { RED } else { NOTHING })?;
    draw(PolygonMode::Line)?;
    // Which pixel a line ends on is the driver's choice.
    corners.into_iter().try_for_each(|[x, y]| canvas.image.region([x, y, 0], [1; 3]).upload(&RED))?;
    let is_edge = |x, y| x >= 2 && y >= 2 && x + y <= 14 && (x == 2 || y == 2 || x + y == 14);
    canvas.shows("edges", |x, y| if is_edge(x, y) { RED } else { NOTHING })
}

fn culling_goes_by_the_winding_in_the_target(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let rects = [(Rect(0..8, 0..16), RED), (Rect(8..16, 0..16), GREEN)];
    let [counter_clockwise, mut clockwise] =
        rects.each_ref().map(|(rect, color)| rect.triangles(0.0, *color));
    clockwise.reverse();
    for (cull, front, left) in [
        (CullMode::None, Winding::CounterClockwise, &rects[..]),
        (CullMode::Back, Winding::CounterClockwise, &rects[..1]),
        (CullMode::Front, Winding::CounterClockwise, &rects[1..]),
        (CullMode::Back, Winding::Clockwise, &rects[1..]),
    ] {
        let desc = canvas.desc().cull(cull).front(front);
        canvas.render(canvas.cleared(), |pass| {
            canvas.draw(pass, desc, &[counter_clockwise, clockwise].concat())
        })?;
        canvas.shows(format_args!("{cull:?} of {front:?}"), painted(left))?;
    }
    Ok(())
}

fn the_viewport_scales_and_the_scissor_cuts(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    canvas.render(canvas.cleared(), |pass| {
        pass.set_viewport([8.0, 4.0], [8.0, 4.0], 0.0..=1.0)?;
        canvas.draw(pass, canvas.desc(), &Rect(0..8, 0..8).triangles(0.0, RED))?;
        pass.set_viewport([0.0; 2], [16.0; 2], 0.0..=1.0)?;
        pass.set_scissor([1, 9], [3, 5])?;
        canvas.draw(pass, canvas.desc(), &ALL.triangles(0.0, GREEN))?;
        pass.set_scissor([16, 16], [0, 0])?;
        canvas.draw(pass, canvas.desc(), &ALL.triangles(0.0, BLUE))
    })?;
    // The next pass starts with all of its target again.
    let kept = crossrhi::RenderPassDesc::new().color(&canvas.image);
    canvas.render(kept, |pass| canvas.draw(pass, canvas.desc(), &Rect(0..2, 0..2).triangles(0.0, BLUE)))?;
    let rects = [(Rect(8..12, 4..6), RED), (Rect(1..4, 9..14), GREEN), (Rect(0..2, 0..2), BLUE)];
    canvas.shows("three draws", painted(&rects))
}
