//! Drawing frames on a surface, which may be a window's or headless.

use anyhow::Result;
use crossrhi::{
    Attachment, Buffer, ClearValue, CompareOp, DepthState, Filter, Format, Frame, Image, ImageDesc, Memory,
    RenderPassDesc, RenderPipeline, RenderPipelineDesc, Surface, VertexLayout,
};

use crate::cube::{self, View};

const DEPTH: Format = Format::Depth32Float;

pub(crate) struct Renderer {
    pub(crate) surface: Surface,
    pipeline: RenderPipeline,
    vertices: Buffer,
    depth: Option<Image>,
}

impl Renderer {
    pub(crate) fn new(surface: Surface) -> Result<Self> {
        let device = surface.device();
        let place = crossrhi::compile_shader(device, include_str!("cube.wgsl"), "place")?;
        let paint = crossrhi::compile_shader(device, include_str!("cube.wgsl"), "paint")?;
        let layout = VertexLayout::per_vertex(24).attribute(0, Format::Rgb32Float, 0).attribute(
            1,
            Format::Rgb32Float,
            12,
        );
        let desc = RenderPipelineDesc::new(&place)
            .fragment(&paint)
            .vertex_buffer(layout)
            .color(surface.format())
            .depth(DepthState::new(DEPTH, CompareOp::Less));
        let pipeline = device.new_render_pipeline(&desc)?;
        let vertices = device.buffer_from(&cube::vertices(), Memory::Device)?;
        Ok(Self { surface, pipeline, vertices, depth: None })
    }

    /// Shows the cube as it is after `seconds`, and returns the frame's extent, unless the surface has no frame.
    pub(crate) fn draw(&mut self, seconds: f32, check: bool) -> Result<Option<[u32; 2]>> {
        let Some(frame) = self.surface.acquire()? else { return Ok(None) };
        let extent = frame.extent();
        let view = View::new(seconds, extent);
        self.render(&frame, &view)?;
        if check {
            view.check(&linear_pixels(&frame)?, extent)?;
        }
        frame.present()?;
        Ok(Some(extent))
    }

    fn render(&mut self, frame: &Frame, view: &View) -> Result<()> {
        let device = self.surface.device();
        // A frame can change size before the window says so. The old image lives until its work has ended.
        let depth = match &self.depth {
            Some(depth) if depth.extent() == frame.image().extent() => depth,
            _ => self.depth.insert(device.new_image(&ImageDesc::d2(DEPTH, frame.extent()).target())?),
        };
        let targets = RenderPassDesc::new()
            .color(Attachment::new(frame.image()).clear(cube::BACKGROUND))
            .depth(Attachment::new(depth).clear(ClearValue::Depth(1.0)));
        let mut pass = device.render_pass(&targets)?;
        pass.set_pipeline(&self.pipeline)?;
        pass.set_vertex_buffer(0, &self.vertices)?;
        pass.set_constants(view)?;
        pass.draw(0..36, 0..1)?;

        let mut list = device.command_list();
        list.render(pass)?;
        device.stream()?.submit(&list)?;
        Ok(())
    }
}

/// Reads the frame back through a blit, which undoes its order of channels and its sRGB encoding.
fn linear_pixels(frame: &Frame) -> Result<Vec<[f32; 4]>> {
    let device = frame.image().device();
    let linear = device.new_image(&ImageDesc::d2(Format::Rgba32Float, frame.extent()))?;
    let mut list = device.command_list();
    list.blit(frame.image(), &linear, Filter::Nearest)?;
    device.stream()?.submit(&list)?;
    Ok(linear.to_vec()?)
}
