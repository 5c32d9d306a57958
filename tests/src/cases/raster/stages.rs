//! The optional inputs and outputs of shaders, depth clamping, mobile formats, and counts of indirect draws.

use crossrhi::{
    Attachment, Blend, BlendFactor, BlendOp, ClearValue, ColorState, CompareOp, DepthState, Features, Format,
    ImageDesc, IndexFormat, RenderPassDesc, RenderPipelineDesc, ResourceSetDesc, Topology,
};

use super::canvas::{ALL, BLUE, Canvas, GREEN, NOTHING, RED, RGBA, Rect, painted, shows, vertex_layout};
use crate::check::refused;
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(clip_distances_cut_a_triangle),
        device(a_fragment_knows_its_primitive),
        device(blending_reads_a_second_source),
        device(clamped_depth_is_not_clipped),
        device(etc2_and_astc_blocks_are_decoded),
        device(a_count_on_the_device_bounds_indirect_draws),
        device(each_of_many_indirect_draws_is_checked_and_knows_its_index),
    ]
}

fn open_with(target: &Target, has: fn(&Features) -> bool) -> Verdict<Canvas> {
    let canvas = Canvas::open(target)?;
    require(has(&canvas.device.info().features), "the device lacks the feature").map(|()| canvas)
}

fn clip_distances_cut_a_triangle(target: &Target) -> Verdict {
    let canvas = open_with(target, |features| features.clip_distances)?;
    let cut = canvas.shader(
        "struct Cut { @builtin(position) place: vec4f, @builtin(clip_distances) planes: array<f32, 2>, @location(0) color: vec4f }
        @vertex fn main(@location(0) at: vec3f, @location(1) color: vec4f) -> Cut {
            var out = Cut(clip(at), array(at.x - 3, 0), color);
            out.planes[1] = 11 - at.y;
            return out;
        }",
    )?;
    let desc =
        RenderPipelineDesc::new(&cut).fragment(&canvas.paint).vertex_buffer(vertex_layout()).color(RGBA);
    canvas.render(canvas.cleared(), |pass| canvas.draw(pass, desc, &ALL.triangles(0.0, RED)))?;
    canvas.shows("the clipped square", painted(&[(Rect(3..16, 0..11), RED)]))
}

fn a_fragment_knows_its_primitive(target: &Target) -> Verdict {
    let canvas = open_with(target, |features| features.primitive_index)?;
    let number = canvas.shader(
        "@fragment fn main(@builtin(primitive_index) index: u32) -> @location(0) vec4f { return vec4f(f32(index / 2 + 1) / 255); }",
    )?;
    let columns: Vec<_> = (0..16).flat_map(|x| Rect(x..x + 1, 0..16).triangles(0.0, RED)).collect();
    canvas.render(canvas.cleared(), |pass| canvas.draw(pass, canvas.desc().fragment(&number), &columns))?;
    canvas.shows("the columns", |x, _| [x as u8 + 1; 4])
}

/// As subpixel text is drawn.
fn blending_reads_a_second_source(target: &Target) -> Verdict {
    let canvas = open_with(target, |features| features.dual_source_blending)?;
    let text = canvas.shader(
        "struct Both { @location(0) @blend_src(0) color: vec4f, @location(0) @blend_src(1) coverage: vec4f }
        @fragment fn main() -> Both { return Both(vec4(1, 1, 0, 1), vec4(1, 0.2, 0.6, 0)); }",
    )?;
    let color =
        ColorState::new(RGBA).blend(Blend::new(BlendFactor::Src1, BlendOp::Add, BlendFactor::OneMinusSrc1));
    refused(canvas.device.new_render_pipeline(&canvas.untargeted().color(color)), &["second source"]);
    canvas.render(
        RenderPassDesc::new().color(Attachment::new(&canvas.image).clear([0.0, 0.0, 1.0, 0.0])),
        |pass| canvas.draw(pass, canvas.untargeted().fragment(&text).color(color), &ALL.triangles(0.0, RED)),
    )?;
    shows(canvas.image.slice(), 1, "the blend", |_, _| [255, 51, 102, 0])
}

fn clamped_depth_is_not_clipped(target: &Target) -> Verdict {
    let canvas = open_with(target, |features| features.depth_clamp)?;
    let (depth, always) =
        (canvas.target(Format::Depth32Float, 1)?, DepthState::new(Format::Depth32Float, CompareOp::Always));
    canvas.render(canvas.cleared().depth(Attachment::new(&depth).clear(ClearValue::Depth(0.5))), |pass| {
        let outside =
            [Rect(0..1, 0..1).triangles(-3.0, RED), Rect(1..2, 0..1).triangles(4.0, GREEN)].concat();
        canvas.draw(pass, canvas.desc().depth(always).clamp_depth(), &outside)?;
        canvas.draw(pass, canvas.desc().depth(always), &ALL.triangles(4.0, BLUE))
    })?;
    assert_computed_eq!(depth.to_vec::<f32>()?[..3], [0.0, 1.0, 0.5]);
    canvas.shows("what is clamped", painted(&[(Rect(0..1, 0..1), RED), (Rect(1..2, 0..1), GREEN)]))
}

fn etc2_and_astc_blocks_are_decoded(target: &Target) -> Verdict {
    // ETC2's individual mode: 4 bits of each channel for each half, and the smallest modifier, which adds 2.
    let etc2 = [0xFFu8, 0x88, 0, 0, 0, 0, 0, 0];
    // ASTC's void extent: one colour, with 16 bits to a channel.
    let astc = [[0xFC, 0xFD, 0xFF, 0xFF], [0xFF; 4], [0xFF, 0xFF, 0x8A, 0x8A], [2, 2, 0xFF, 0xFF]].concat();
    let (canvas, mut blocks) =
        (Canvas::open(target)?, vec![(Format::Etc2Rgb8Unorm, &etc2[..]), (Format::Astc8x5Unorm, &astc)]);
    blocks.retain(|(format, _)| canvas.device.format_support(*format).sampled);
    require(!blocks.is_empty(), "the device samples neither ETC2 nor ASTC")?;
    let show = canvas.shader(
        "@group(0) @binding(0) var block: texture_2d<f32>;
        @fragment fn main() -> @location(0) vec4f { return textureLoad(block, vec2(3, 2), 0); }",
    )?;
    for (format, block) in blocks {
        let image = canvas.device.new_image(&ImageDesc::d2(format, format.block_extent()))?;
        image.upload(block)?;
        canvas.render(canvas.cleared(), |pass| {
            pass.set_resources(
                0,
                &canvas.device.new_resource_set(&ResourceSetDesc::new().image(0, &image))?,
            )?;
            canvas.draw(pass, canvas.desc().fragment(&show), &ALL.triangles(0.0, RED))
        })?;
        canvas.shows(format_args!("{format:?}"), |_, _| [255, 138, 2, 255])?;
    }
    Ok(())
}

fn a_count_on_the_device_bounds_indirect_draws(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let rows: Vec<_> = (0..8).flat_map(|y| Rect(0..16, y..y + 1).triangles(0.0, RED)).collect();
    let (pipeline, vertices, indices) =
        (canvas.pipeline(canvas.desc())?, canvas.buffer(&rows)?, canvas.buffer(&Vec::from_iter(0..48u32))?);
    let plain = canvas.buffer(&[0, 1, 2, 3].map(|row: u32| [6, 1, 6 * row, 0]))?;
    let indexed = canvas.buffer(&[4, 5, 6, 7].map(|row: u32| [6, 1, 6 * row, 0, 0]))?;
    for counts in [[0, 4], [3, 1], [u32::MAX, 5]] {
        let words = canvas.buffer(&counts)?;
        canvas.render(canvas.cleared(), |pass| {
            pass.set_pipeline(&pipeline)?;
            pass.set_vertex_buffer(0, &vertices)?;
            pass.set_index_buffer(&indices, IndexFormat::U32)?;
            refused(pass.draw_indirect_count(&plain, &words), &["4 bytes, not 8"]);
            pass.draw_indirect_count(&plain, words.slice(..4))?;
            Ok(pass.draw_indexed_indirect_count(&indexed, words.slice(4..))?)
        })?;
        canvas.shows(format_args!("{counts:?}"), |_, y| {
            if y < 8 && y % 4 < counts[y as usize / 4] { RED } else { NOTHING }
        })?;
    }
    Ok(())
}

/// They take many workgroups to check. Every 250th draws a pixel, and every seventh of those names a vertex past the buffer.
fn each_of_many_indirect_draws_is_checked_and_knows_its_index(target: &Target) -> Verdict {
    let canvas = open_with(target, |features| features.draw_index)?;
    let dot = canvas.shader(
        "@vertex fn main(@builtin(draw_index) draw: u32, @location(0) at: vec3f, @location(1) color: vec4f) -> Vertex {
            return Vertex(clip(at + vec3f(vec3(draw / 250 % 16, draw / 250 / 16, 0)) + vec3(0.5, 0.5, 0)), color);
        }",
    )?;
    let desc = RenderPipelineDesc::new(&dot)
        .fragment(&canvas.paint)
        .vertex_buffer(vertex_layout())
        .topology(Topology::Points);
    let arguments =
        |draw: u32| [u32::from(draw % 250 == 249) * (1 + u32::from((draw / 250).is_multiple_of(7))), 1, 0, 0];
    let arguments = canvas.buffer(&Vec::from_iter((0..256 * 250).map(arguments)))?;
    canvas.render(canvas.cleared(), |pass| {
        pass.set_pipeline(&canvas.pipeline(desc.color(RGBA))?)?;
        pass.set_vertex_buffer(0, &canvas.buffer(&ALL.corners(0.0, GREEN)[..1])?)?;
        Ok(pass.draw_indirect(&arguments)?)
    })?;
    canvas.shows("the dots", |x, y| if (y * 16 + x).is_multiple_of(7) { NOTHING } else { GREEN })
}
