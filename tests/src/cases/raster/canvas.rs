//! A small target, and shaders that draw to it in pixels.

use std::fmt::Display;
use std::ops::Range;

use crossrhi::{
    Attachment, Buffer, Device, Format, Image, ImageDesc, ImageSlice, Memory, RenderPass, RenderPassDesc,
    RenderPipeline, RenderPipelineDesc, Shader, VertexLayout,
};

use crate::cases::gate::submit;
use crate::{Target, Verdict, assert_computed, require};

/// The width and height of a canvas.
pub(super) const SIZE: u32 = 16;
pub(super) const RGBA: Format = Format::Rgba8Unorm;

pub(super) type Color = [u8; 4];
pub(super) const NOTHING: Color = [0; 4];
pub(super) const RED: Color = [255, 0, 0, 255];
pub(super) const GREEN: Color = [0, 255, 0, 255];
pub(super) const BLUE: Color = [0, 0, 255, 255];

/// What all of the suite's shaders start with. Places are in pixels from the top left, and then a depth.
pub(super) const PRELUDE: &str = "
    struct Vertex { @builtin(position) place: vec4f, @location(0) color: vec4f }
    fn clip(at: vec3f) -> vec4f { return vec4f(at.x / 8 - 1, 1 - at.y / 8, at.z, 1); }
    @vertex fn plain(@location(0) at: vec3f, @location(1) color: vec4f) -> Vertex { return Vertex(clip(at), color); }
    @fragment fn paint(vertex: Vertex) -> @location(0) vec4f { return vertex.color; }
";

/// The bits of a place, and a colour.
pub(super) type Vertex = [u32; 4];

pub(super) fn vertex([x, y]: [f32; 2], depth: f32, color: Color) -> Vertex {
    [x.to_bits(), y.to_bits(), depth.to_bits(), u32::from_ne_bytes(color)]
}

/// A rectangle of pixels.
#[derive(Clone)]
pub(super) struct Rect(pub(super) Range<u32>, pub(super) Range<u32>);

pub(super) const ALL: Rect = Rect(0..SIZE, 0..SIZE);

impl Rect {
    /// Its corners, in the order of a strip whose triangles are counter-clockwise.
    pub(super) fn corners(&self, depth: f32, color: Color) -> [Vertex; 4] {
        let Self(Range { start: left, end: right }, Range { start: top, end: bottom }) = *self;
        [[left, top], [left, bottom], [right, top], [right, bottom]]
            .map(|at| vertex(at.map(|it| it as f32), depth, color))
    }

    /// Two counter-clockwise triangles.
    pub(super) fn triangles(&self, depth: f32, color: Color) -> [Vertex; 6] {
        [0, 1, 2, 2, 1, 3].map(|corner| self.corners(depth, color)[corner])
    }

    pub(super) fn has(&self, x: u32, y: u32) -> bool {
        self.0.contains(&x) && self.1.contains(&y)
    }
}

/// The picture that these leave when they are painted in order.
pub(super) fn painted(rects: &[(Rect, Color)]) -> impl Fn(u32, u32) -> Color {
    move |x, y| rects.iter().rfind(|(rect, _)| rect.has(x, y)).map_or(NOTHING, |(_, color)| *color)
}

pub(super) struct Canvas {
    pub(super) device: Device,
    pub(super) image: Image,
    pub(super) plain: Shader,
    pub(super) paint: Shader,
}

pub(super) fn vertex_layout() -> VertexLayout {
    VertexLayout::per_vertex(16).attribute(0, Format::Rgb32Float, 0).attribute(1, RGBA, 12)
}

impl Canvas {
    pub(super) fn open(target: &Target) -> Verdict<Self> {
        let device = target.open()?;
        require(device.info().features.rendering, "the device does not render")?;
        let [plain, paint] =
            ["plain", "paint"].map(|entry| crossrhi::compile_shader(&device, PRELUDE, entry));
        let image = device.new_image(&ImageDesc::d2(RGBA, [SIZE; 2]).target().label("canvas"))?;
        Ok(Self { device, image, plain: plain?, paint: paint? })
    }

    /// The entry point `main` of `source`, after the prelude.
    pub(super) fn shader(&self, source: &str) -> Verdict<Shader> {
        Ok(crossrhi::compile_shader(&self.device, &format!("{PRELUDE}{source}"), "main")?)
    }

    /// A target of the canvas's size.
    pub(super) fn target(&self, format: Format, samples: u32) -> Verdict<Image> {
        Ok(self.device.new_image(&ImageDesc::d2(format, [SIZE; 2]).samples(samples))?)
    }

    /// Takes [`Vertex`]es, and has no target yet.
    pub(super) fn untargeted(&self) -> RenderPipelineDesc<'_> {
        RenderPipelineDesc::new(&self.plain).fragment(&self.paint).vertex_buffer(vertex_layout())
    }

    pub(super) fn desc(&self) -> RenderPipelineDesc<'_> {
        self.untargeted().color(RGBA)
    }

    pub(super) fn pipeline(&self, desc: RenderPipelineDesc<'_>) -> Verdict<RenderPipeline> {
        Ok(self.device.new_render_pipeline(&desc)?)
    }

    pub(super) fn buffer<T: bytemuck::Pod>(&self, data: &[T]) -> Verdict<Buffer> {
        Ok(self.device.buffer_from(data, Memory::Device)?)
    }

    /// Clears the canvas to nothing.
    pub(super) fn cleared(&self) -> RenderPassDesc<'_> {
        RenderPassDesc::new().color(Attachment::new(&self.image).clear([0.0; 4]))
    }

    /// Submits the pass that `record` records.
    pub(super) fn render(
        &self,
        desc: RenderPassDesc<'_>,
        record: impl FnOnce(&mut RenderPass) -> Verdict,
    ) -> Verdict {
        let mut pass = self.device.render_pass(&desc)?;
        record(&mut pass)?;
        submit(&self.device, |list| list.render(pass)).map(drop)
    }

    /// Draws `vertices` with a pipeline of `desc`. The pass is left to own both.
    pub(super) fn draw(
        &self,
        pass: &mut RenderPass,
        desc: RenderPipelineDesc<'_>,
        vertices: &[Vertex],
    ) -> Verdict {
        pass.set_pipeline(&self.pipeline(desc)?)?;
        pass.set_vertex_buffer(0, &self.buffer(vertices)?)?;
        Ok(pass.draw(0..vertices.len() as u32, 0..1)?)
    }

    #[track_caller]
    pub(super) fn shows(&self, what: impl Display, expected: impl Fn(u32, u32) -> Color) -> Verdict {
        shows(self.image.slice(), 0, what, expected)
    }
}

/// Asserts that each channel of each pixel of one mip and layer is within `slack` of what is expected.
#[track_caller]
pub(super) fn shows(
    slice: ImageSlice<'_>,
    slack: u8,
    what: impl Display,
    expected: impl Fn(u32, u32) -> Color,
) -> Verdict {
    let pixels = slice.to_vec::<Color>()?;
    let width = pixels.len().isqrt() as u32;
    for (index, actual) in (0..).zip(pixels) {
        let (x, y) = (index % width, index / width);
        let is_near =
            actual.iter().zip(expected(x, y)).all(|(actual, expected)| actual.abs_diff(expected) <= slack);
        assert_computed!(is_near, "{what}: the pixel at ({x}, {y}) is {actual:?}, not {:?}", expected(x, y));
    }
    Ok(())
}
