//! The particles: computed on one device, and drawn by another.

use std::f32::consts::{PI, TAU};

use anyhow::{Result, ensure};
use crossrhi::{
    Attachment, Blend, BlendFactor, BlendOp, Buffer, BufferDesc, ColorState, CommandList, Device, Dispatch,
    Format, Image, Memory, RenderPassDesc, RenderPipeline, RenderPipelineDesc, Topology, VertexLayout,
};

const WGSL: &str = include_str!("particles.wgsl");
const COUNT: u32 = 16_384;
const TIME_STEP: f32 = 0.02;

/// A position and a velocity.
type Particle = [f32; 4];

pub(crate) struct Galaxy {
    computed: Buffer,
    /// An alias of `computed`, or else a buffer to copy that to.
    drawn: Buffer,
    pub(crate) is_shared: bool,
    advance: CommandList,
    pipeline: RenderPipeline,
}

impl Galaxy {
    pub(crate) fn new(computer: &Device, painter: &Device, format: Format) -> Result<Self> {
        let desc =
            BufferDesc::new(u64::from(COUNT) * size_of::<Particle>() as u64, Memory::Device).exportable();
        let (here, there) = (computer.allocate_with(&desc)?, painter.allocate_with(&desc)?);
        // Either device may be the one that can reach the other's memory.
        let (computed, drawn, is_shared) = if let Ok(alias) = there.share(computer) {
            (alias, there, true)
        } else if let Ok(alias) = here.share(painter) {
            (here, alias, true)
        } else {
            (here, there, false)
        };
        computed.upload(0, &(0..COUNT).map(on_a_spiral_arm).collect::<Vec<_>>())?;

        let (kernel, mut advance) = (crossrhi::compile(computer, WGSL, "advance")?, computer.command_list());
        advance.dispatch_with(
            &Dispatch::new(&kernel, [COUNT / 64, 1, 1]).buffer(&computed).constants(&TIME_STEP),
        )?;

        let (vertex, fragment) = (
            crossrhi::compile_shader(painter, WGSL, "corner")?,
            crossrhi::compile_shader(painter, WGSL, "glow")?,
        );
        let pipeline = painter.new_render_pipeline(
            &RenderPipelineDesc::new(&vertex)
                .fragment(&fragment)
                .topology(Topology::TriangleStrip)
                .vertex_buffer(VertexLayout::per_instance(16).attribute(0, Format::Rgba32Float, 0))
                .color(ColorState::new(format).blend(Blend::new(
                    BlendFactor::One,
                    BlendOp::Add,
                    BlendFactor::One,
                ))),
        )?;
        Ok(Self { computed, drawn, is_shared, advance, pipeline })
    }

    /// There is no fence or barrier here: the buffers order the two devices' work.
    pub(crate) fn advance_and_draw(&self, target: &Image) -> Result<()> {
        self.computed.device().stream()?.submit(&self.advance)?;
        if !self.is_shared {
            crossrhi::copy(&self.computed, &self.drawn)?;
        }
        let (painter, [width, height, _]) = (target.device(), target.extent());
        let mut pass = painter
            .render_pass(&RenderPassDesc::new().color(Attachment::new(target).clear([0.0, 0.0, 0.0, 1.0])))?;
        pass.set_pipeline(&self.pipeline)?;
        pass.set_vertex_buffer(0, &self.drawn)?;
        pass.set_constants(&(width as f32 / height as f32))?;
        pass.draw(0..4, 0..COUNT)?;
        let mut list = painter.command_list();
        list.render(pass)?;
        painter.stream()?.submit(&list)?;
        Ok(())
    }

    /// Does the same, and checks the step against the host's and the picture against the particles.
    pub(crate) fn advance_draw_and_check(&self, target: &Image) -> Result<()> {
        let before: Vec<Particle> = self.computed.to_vec()?;
        self.advance_and_draw(target)?;
        let (after, pixels) = (self.drawn.to_vec::<Particle>()?, target.to_vec::<[u8; 4]>()?);
        let [width, height, _] = target.extent().map(|side| side as f32);
        let is_lit =
            |column: f32, row: f32| pixels[row as usize * width as usize + column as usize][..3] != [0; 3];
        for (&[x, y, dx, dy], got) in before.iter().zip(after) {
            let (dx, dy) = (dx - x * pull(x, y) * TIME_STEP, dy - y * pull(x, y) * TIME_STEP);
            let expected = [x + dx * TIME_STEP, y + dy * TIME_STEP, dx, dy];
            ensure!(
                (0..4).all(|i| (got[i] - expected[i]).abs() < 1e-5),
                "a particle is {got:?}, not {expected:?}"
            );
            let (column, row) = ((width + got[0] * height) / 2.0, (1.0 - got[1]) * height / 2.0);
            let is_seen = (0.0..width).contains(&column) && (0.0..height).contains(&row);
            ensure!(!is_seen || is_lit(column, row), "the particle at {got:?} was not drawn");
        }
        ensure!(!is_lit(0.0, 0.0), "there is light where no particle is");
        Ok(())
    }
}

/// The kernel's acceleration, over the distance from the origin.
fn pull(x: f32, y: f32) -> f32 {
    0.1 / (x * x + y * y + 0.02).powf(1.5)
}

/// A particle on one of two arms, with the speed of a circular orbit.
fn on_a_spiral_arm(index: u32) -> Particle {
    let radius = 0.03 + 0.87 * index as f32 / COUNT as f32;
    let scatter = ((index as f32 * 0.618_034).fract() * 2.0 - 1.0).powi(3) * 1.2;
    let (sin, cos) = ((index % 2) as f32 * PI - radius * TAU + scatter).sin_cos();
    let (x, y) = (radius * cos, radius * sin);
    let turn = pull(x, y).sqrt();
    [x, y, -y * turn, x * turn]
}
