//! The kinds of draw, and what feeds them.

use crossrhi::{
    Buffer, Dispatch, Format, IndexFormat, RenderPass, RenderPipelineDesc, ResourceSetDesc, VertexLayout,
};

use super::canvas::{ALL, BLUE, Canvas, Color, GREEN, NOTHING, RED, RGBA, Rect, painted, vertex_layout};
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(ranges_choose_the_vertices_indices_and_instances),
        device(attributes_are_converted_from_their_formats).per_model(),
        device(constants_and_sets_stay_until_they_are_set_again),
        device(a_kernel_in_the_same_list_writes_indirect_draws),
        device(indirect_draws_past_their_buffers_are_left_out),
        device(thousands_of_indirect_calls_fit_one_pass).per_model(),
        device(wild_indices_are_harmless).per_model(),
    ]
}

const COLORS: [Color; 3] = [RED, GREEN, BLUE];

/// Three squares of one pixel in row 0, at 0, 2 and 4, which instance `i` moves down to row `i`.
struct Grid {
    canvas: Canvas,
    /// Four corners for each square.
    corners: Buffer,
    /// Six vertices for each square.
    triangles: Buffer,
}

impl Grid {
    fn open(target: &Target) -> Verdict<Self> {
        let canvas = Canvas::open(target)?;
        let squares = [0, 1, 2].map(|index| (Rect(2 * index..2 * index + 1, 0..1), COLORS[index as usize]));
        let corners = canvas.buffer(&squares.each_ref().map(|(rect, color)| rect.corners(0.0, *color)))?;
        let triangles =
            canvas.buffer(&squares.each_ref().map(|(rect, color)| rect.triangles(0.0, *color)))?;
        Ok(Self { canvas, corners, triangles })
    }

    /// A pass with the pipeline, 16 instances, and the six `u16` indices of a square after two others.
    fn begin(&self) -> Verdict<RenderPass> {
        let canvas = &self.canvas;
        let shader = canvas.shader(
            "@vertex fn main(@location(0) at: vec3f, @location(1) color: vec4f, @location(2) row: u32) -> Vertex {
                return Vertex(clip(at + vec3f(0, f32(row), 0)), color);
            }",
        )?;
        let rows = VertexLayout::per_instance(4).attribute(2, Format::R32Uint, 0);
        let desc = RenderPipelineDesc::new(&shader).fragment(&canvas.paint).color(RGBA);
        let mut pass = canvas.device.render_pass(&canvas.cleared())?;
        pass.set_pipeline(&canvas.pipeline(desc.vertex_buffer(vertex_layout()).vertex_buffer(rows))?)?;
        pass.set_vertex_buffer(1, &canvas.buffer(&(0..16u32).collect::<Vec<_>>())?)?;
        pass.set_index_buffer(canvas.buffer(&[9u16, 9, 9, 0, 1, 2, 2, 1, 3])?.slice(2..), IndexFormat::U16)?;
        Ok(pass)
    }

    /// Runs `pass`, and asserts that it draws just these squares in these rows.
    #[track_caller]
    fn finish(
        &self,
        pass: RenderPass,
        mut list: crossrhi::CommandList,
        drawn: &[(u32, std::ops::Range<u32>)],
    ) -> Verdict {
        list.render(pass)?;
        self.canvas.device.stream()?.submit(&list)?;
        let rect = |(square, rows): &(u32, std::ops::Range<u32>)| {
            (Rect(2 * square..2 * square + 1, rows.clone()), COLORS[*square as usize])
        };
        self.canvas.shows("the grid", painted(&drawn.iter().map(rect).collect::<Vec<_>>()))
    }
}

fn ranges_choose_the_vertices_indices_and_instances(target: &Target) -> Verdict {
    let grid = Grid::open(target)?;
    let mut pass = grid.begin()?;
    pass.set_vertex_buffer(0, &grid.triangles)?;
    pass.draw(6..18, 1..3)?;
    pass.draw(0..6, 15..16)?;
    pass.draw(18..18, 0..16)?;
    pass.draw(0..18, 16..16)?;
    pass.set_vertex_buffer(0, &grid.corners)?;
    pass.draw_indexed(2..8, 8, 5..8)?;
    pass.set_vertex_buffer(0, grid.corners.slice(64..))?;
    pass.set_index_buffer(
        &grid.canvas.buffer(&[70_000u32, 70_001, 70_002, 70_002, 70_001, 70_003])?,
        IndexFormat::U32,
    )?;
    pass.draw_indexed(0..6, -70_000, 10..11)?;
    let drawn = [(1, 1..3), (2, 1..3), (0, 15..16), (2, 5..8), (1, 10..11)];
    grid.finish(pass, grid.canvas.device.command_list(), &drawn)
}

fn attributes_are_converted_from_their_formats(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let shader = canvas.shader(
        "@vertex fn main(
            @location(0) at: vec3f, @location(3) a: vec2i, @location(4) b: f32, @location(7) c: vec2f,
        ) -> Vertex { return Vertex(clip(at), vec4f(f32(-a.y) / 255, b, -c.x, c.y)); }",
    )?;
    let shared = VertexLayout::per_vertex(0)
        .attribute(3, Format::Rg16Sint, 0)
        .attribute(4, Format::R16Float, 4)
        .attribute(7, Format::Rg8Snorm, 6);
    let desc =
        RenderPipelineDesc::new(&shader).fragment(&canvas.paint).color(RGBA).vertex_buffer(vertex_layout());
    canvas.render(canvas.cleared(), |pass| {
        pass.set_vertex_buffer(
            1,
            &canvas.buffer(&[0, (-37i16).cast_unsigned(), 0x3666, u16::from_ne_bytes([0x81, 0])])?,
        )?;
        canvas.draw(pass, desc.vertex_buffer(shared), &ALL.triangles(0.0, RED))
    })?;
    canvas.shows("the attributes", |_, _| [37, 102, 255, 0])
}

fn constants_and_sets_stay_until_they_are_set_again(target: &Target) -> Verdict {
    const SHARED: &str = "var<immediate> pushed: vec2f; @group(0) @binding(0) var<uniform> green: f32;";
    let canvas = Canvas::open(target)?;
    let moved = canvas.shader(&format!(
        "{SHARED} @vertex fn main(@location(0) at: vec3f) -> Vertex {{
            return Vertex(clip(at + vec3f(pushed.x, 0, 0)), vec4f(0, green / 255, 0, 1));
        }}"
    ))?;
    let tinted = canvas.shader(&format!(
        "{SHARED} @group(2) @binding(5) var<storage> blue: array<f32>;
        @fragment fn main(v: Vertex) -> @location(0) vec4f {{ return v.color + vec4f(pushed.y, green, blue[1], 0) / 255; }}"
    ))?;
    let desc = RenderPipelineDesc::new(&moved).color(RGBA).vertex_buffer(vertex_layout());
    let (simple, rich) =
        (canvas.pipeline(desc.clone().fragment(&canvas.paint))?, canvas.pipeline(desc.fragment(&tinted))?);
    let set = |binding: u32, values: &[f32]| -> Verdict<_> {
        Ok(canvas
            .device
            .new_resource_set(&ResourceSetDesc::new().buffer(binding, &canvas.buffer(values)?))?)
    };
    let (ten, twenty, blue) = (set(0, &[10.0; 4])?, set(0, &[20.0; 4])?, set(5, &[0.0, 99.0])?);
    canvas.render(canvas.cleared(), |pass| {
        pass.set_vertex_buffer(0, &canvas.buffer(&Rect(0..1, 0..16).triangles(0.0, RED))?)?;
        pass.set_resources(2, &blue)?;
        pass.set_constants(&[0.0f32, 50.0])?;
        let steps = [
            (&rich, Some(&ten)),
            (&simple, None),
            (&rich, Some(&twenty)),
            (&rich, None),
            (&simple, Some(&ten)),
        ];
        for (x, (pipeline, set)) in (1u8..).zip(steps) {
            pass.set_pipeline(pipeline)?;
            set.map(|set| pass.set_resources(0, set)).transpose()?;
            pass.draw(0..6, 0..1)?;
            pass.set_constants(&[f32::from(x), 50.0 + f32::from(x)])?;
        }
        Ok(())
    })?;
    let columns = [[50, 20, 99, 255], [0, 10, 0, 255], [52, 40, 99, 255], [53, 40, 99, 255], [0, 10, 0, 255]];
    canvas.shows("five draws", |x, _| columns.get(x as usize).copied().unwrap_or(NOTHING))
}

fn a_kernel_in_the_same_list_writes_indirect_draws(target: &Target) -> Verdict {
    const WRITE: &str = "
        @group(0) @binding(0) var<storage, read_write> words: array<u32, 14>;
        @compute @workgroup_size(1) fn main() { words = array(0, 6, 2, 0, 0, 6, 1, 12, 0, 6, 3, 2, 4, 9); }";
    let grid = Grid::open(target)?;
    let (device, arguments) = (&grid.canvas.device, grid.canvas.buffer(&[u32::MAX; 14])?);
    let (mut list, mut pass) = (device.command_list(), grid.begin()?);
    list.dispatch_with(
        &Dispatch::new(&crossrhi::compile(device, WRITE, "main")?, [1; 3]).buffer(&arguments),
    )?;
    pass.set_vertex_buffer(0, &grid.triangles)?;
    pass.draw_indirect(arguments.slice(4..36))?;
    pass.draw_indirect(arguments.slice(4..4))?;
    pass.set_vertex_buffer(0, &grid.corners)?;
    pass.draw_indexed_indirect(arguments.slice(36..))?;
    grid.finish(pass, list, &[(0, 0..2), (2, 0..1), (1, 9..12)])
}

fn indirect_draws_past_their_buffers_are_left_out(target: &Target) -> Verdict {
    let (grid, max) = (Grid::open(target)?, u32::MAX);
    let mut pass = grid.begin()?;
    pass.set_vertex_buffer(0, &grid.triangles)?;
    let plain =
        [[19, 1, 0, 0], [max, 1, 6, 1], [6, 1, max, 2], [6, max, 0, 3], [6, 2, 0, 15], [6, 1, 12, 15]];
    pass.draw_indirect(&grid.canvas.buffer(&plain)?)?;
    pass.set_vertex_buffer(0, &grid.corners)?;
    let indexed = [
        [9, 1, 2, 0, 4],
        [6, 1, 3, 0, 5],
        [max, 1, 2, 0, 6],
        [6, 1, max, 0, 7],
        [6, 1, 2, 0, max],
        [6, 1, 2, 4, 8],
    ];
    pass.draw_indexed_indirect(&grid.canvas.buffer(&indexed)?)?;
    grid.finish(pass, grid.canvas.device.command_list(), &[(2, 15..16), (1, 8..9)])
}

fn thousands_of_indirect_calls_fit_one_pass(target: &Target) -> Verdict {
    let grid = Grid::open(target)?;
    let mut draws = vec![[u32::MAX; 4]; 2300];
    (draws[0], draws[2047], draws[2048], draws[2299]) =
        ([6, 1, 0, 1], [6, 1, 6, 2], [6, 1, 12, 3], [6, 1, 0, 4]);
    let (mut pass, arguments) = (grid.begin()?, grid.canvas.buffer(&draws)?);
    pass.set_vertex_buffer(0, &grid.triangles)?;
    (0..2100).try_for_each(|index| pass.draw_indirect(arguments.slice(16 * index..16 * index + 16)))?;
    pass.draw_indirect(arguments.slice(16 * 2100..))?;
    grid.finish(pass, grid.canvas.device.command_list(), &[(0, 1..2), (1, 2..3), (2, 3..4), (0, 4..5)])
}

/// What such an index draws is the driver's choice, so the scissor keeps that from the rows that are checked.
fn wild_indices_are_harmless(target: &Target) -> Verdict {
    let grid = Grid::open(target)?;
    let mut pass = grid.begin()?;
    pass.set_vertex_buffer(0, &grid.corners)?;
    pass.set_scissor([8, 8], [1, 1])?;
    for base in [12, 1 << 20, i32::MAX - 3, -1, i32::MIN] {
        pass.draw_indexed(2..8, base, 0..16)?;
    }
    pass.set_index_buffer(
        &grid.canvas.buffer(&[1 << 23, 1 << 22, 99_999u32, 0, 1, 2, 2, 1, 3])?,
        IndexFormat::U32,
    )?;
    pass.draw_indexed(0..3, 0, 0..1)?;
    pass.set_scissor([0, 0], [16, 16])?;
    pass.draw_indexed(3..9, 0, 0..2)?;
    let mut list = grid.canvas.device.command_list();
    list.render(pass)?;
    grid.canvas.device.stream()?.submit(&list)?.wait()?;
    grid.canvas.image.region([8, 8, 0], [1; 3]).upload(&NOTHING)?;
    grid.canvas.shows("the sound draw", painted(&[(Rect(0..1, 0..2), RED)]))
}
