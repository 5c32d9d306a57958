//! One frame: culling, the shadow map, the lit scene, and tone mapping. It is one list, and has no barrier and no wait.

use std::collections::VecDeque;

use anyhow::Result;
use crossrhi::{
    AddressMode, Attachment, Buffer, BufferSlice, ClearValue, CommandList, CompareOp, CompileDesc, CullMode,
    DepthState, Device, Dispatch, DrawList, DrawListDesc, Fence, Filter, Format, Image, ImageDesc,
    IndexFormat, Kernel, Memory, RenderPass, RenderPassDesc, RenderPipeline, RenderPipelineDesc, ResourceSet,
    ResourceSetDesc, SamplerDesc, VertexLayout, compile, compile_shader, compile_shader_with,
};

use crate::meshes::{Meshes, Vertex};
use crate::{Report, Settings, materials, world};

const WORLD: &str = include_str!("world.wgsl");
const TONE: &str = include_str!("tone.wgsl");
const HDR: Format = Format::Rgba16Float;
const DEPTH: Format = Format::Depth32Float;
const SAMPLES: u32 = 4;
const SKY: [f32; 4] = [0.75, 1.1, 1.7, 1.0];

/// Bytes from the sun's part of each buffer to the camera's. It has room for every object's draw.
const STRIDE: u64 = 1 << 16;
const SUN: usize = 0;
const CAMERA: usize = 1;

/// The first `len` bytes of a view's part of `buffer`.
fn part(buffer: &Buffer, view: usize, len: u64) -> BufferSlice<'_> {
    buffer.slice(view as u64 * STRIDE..view as u64 * STRIDE + len)
}

pub(crate) struct Renderer {
    device: Device,
    objects: u32,
    views: Buffer,
    counts: Buffer,
    cull: Kernel,
    /// By view, what culling reads and writes.
    culled: Vec<ResourceSet>,
    /// By view, its draws. They are recorded once, since the device decides what they draw.
    draws: Vec<DrawList>,
    shadow_map: Image,
    tone: RenderPipeline,
    targets: Option<Targets>,
    /// Each frame that has not been reported, and the camera's count of draws in it.
    in_flight: VecDeque<(Fence, Buffer)>,
}

/// What has the size of the frames.
struct Targets {
    samples: Image,
    depth: Image,
    scene: Image,
    scene_set: ResourceSet,
}

impl Targets {
    fn new(device: &Device, extent: [u32; 2]) -> Result<Self> {
        let transient =
            |format: Format| device.new_image(&ImageDesc::d2(format, extent).samples(SAMPLES).transient());
        let scene = device.new_image(&ImageDesc::d2(HDR, extent).target().label("scene"))?;
        let scene_set = device.new_resource_set(&ResourceSetDesc::new().image(0, &scene))?;
        Ok(Self { samples: transient(HDR)?, depth: transient(DEPTH)?, scene, scene_set })
    }
}

/// The sun's pipeline and the camera's, each with the formats of its targets.
fn pipelines(device: &Device) -> Result<[(RenderPipeline, DrawListDesc<'static>); 2]> {
    let (caster, place) =
        (compile_shader(device, WORLD, "place_caster")?, compile_shader(device, WORLD, "place")?);
    let sky = ["sky_red", "sky_green", "sky_blue"].into_iter().zip(SKY);
    let shade = compile_shader_with(
        device,
        &sky.fold(CompileDesc::new(WORLD).entry("shade"), |desc, (name, value)| {
            desc.override_value(name, value)
        }),
    )?;
    let places = VertexLayout::per_vertex(size_of::<Vertex>() as u32).attribute(0, Format::Rgb32Float, 0);
    let less = DepthState::new(DEPTH, CompareOp::Less);
    let sun = RenderPipelineDesc::new(&caster).vertex_buffer(places).depth(less.bias(0.0, 2.0)).clamp_depth();
    let camera = RenderPipelineDesc::new(&place).fragment(&shade).vertex_buffer(Vertex::layout());
    let build = |desc: RenderPipelineDesc<'_>| {
        device.new_render_pipeline(&desc.cull(CullMode::Back).dynamic_offset(0, 0).dynamic_offset(0, 2))
    };
    Ok([
        (build(sun)?, DrawListDesc::new().depth(DEPTH)),
        (
            build(camera.color(HDR).depth(less).samples(SAMPLES))?,
            DrawListDesc::new().color(HDR).depth(DEPTH).samples(SAMPLES),
        ),
    ])
}

impl Renderer {
    pub(crate) fn new(device: &Device, format: Format) -> Result<Self> {
        let mut meshes = Meshes::default();
        let all = world::objects(&mut meshes);
        let (objects, count) = (device.buffer_from(&all, Memory::Device)?, all.len() as u64);
        let (vertices, indices) = (
            device.buffer_from(&meshes.vertices, Memory::Device)?,
            device.buffer_from(&meshes.indices, Memory::Device)?,
        );
        let per_view = || device.allocate(2 * STRIDE, Memory::Device);
        let (views, kept, arguments, counts) = (per_view()?, per_view()?, per_view()?, per_view()?);
        let cull_set = |view: usize| {
            let desc = ResourceSetDesc::new()
                .buffer(0, part(&views, view, 256))
                .buffer(1, &objects)
                .buffer(2, part(&kept, view, 4 * count));
            device.new_resource_set(
                &desc.buffer(3, part(&arguments, view, 20 * count)).buffer(4, part(&counts, view, 4)),
            )
        };
        let culled = vec![cull_set(SUN)?, cull_set(CAMERA)?];

        let shadow_map = device.new_image(&ImageDesc::d2(DEPTH, [2048; 2]).target().label("shadow map"))?;
        let comparing =
            device.new_sampler(&SamplerDesc::new(Filter::Linear).compare(CompareOp::LessOrEqual))?;
        let repeating =
            device.new_sampler(&SamplerDesc::new(Filter::Linear).address([AddressMode::Repeat; 3]))?;
        let lighting =
            ResourceSetDesc::new().image(0, &shadow_map).sampler(1, &comparing).sampler(2, &repeating);
        let lighting = device.new_resource_set(&lighting.table(3, &materials::new_table(device)?))?;

        let mut draws = Vec::new();
        for (view, (pipeline, formats)) in pipelines(device)?.into_iter().enumerate() {
            let mut list = device.record_draws(&formats)?;
            list.set_pipeline(&pipeline)?;
            // The sun's set serves the camera too, at an offset.
            list.set_resources_at(0, &culled[SUN], &[view as u32 * STRIDE as u32; 2])?;
            list.set_resources(1, &lighting)?;
            list.set_vertex_buffer(0, &vertices)?;
            list.set_index_buffer(&indices, IndexFormat::U32)?;
            list.draw_indexed_indirect_count(part(&arguments, view, 20 * count), part(&counts, view, 4))?;
            draws.push(list.into_draw_list()?);
        }

        let (cover, tone) = (compile_shader(device, TONE, "cover")?, compile_shader(device, TONE, "tone")?);
        let tone =
            device.new_render_pipeline(&RenderPipelineDesc::new(&cover).fragment(&tone).color(format))?;
        let (device, cull, objects, (targets, in_flight)) =
            (device.clone(), compile(device, WORLD, "cull")?, count as u32, Default::default());
        Ok(Self { device, objects, views, counts, cull, culled, draws, shadow_map, tone, targets, in_flight })
    }

    /// Submits a frame. `overlay` draws last, in the pass that tone-maps.
    pub(crate) fn draw(
        &mut self,
        frame: &Image,
        settings: &Settings,
        seconds: f32,
        overlay: impl FnOnce(&mut RenderPass) -> Result<()>,
    ) -> Result<()> {
        let ([width, height, _], mut list) = (frame.extent(), self.device.command_list());
        let targets = match self.targets.take().filter(|targets| targets.scene.extent() == frame.extent()) {
            Some(targets) => targets,
            None => Targets::new(&self.device, [width, height])?,
        };
        self.cull(
            &mut list,
            world::views(seconds, width as f32 / height as f32, settings.shadows),
            settings.culling,
        )?;

        let far = |image| Attachment::new(image).clear(ClearValue::Depth(1.0));
        let lit = RenderPassDesc::new()
            .color(Attachment::new(&targets.samples).clear(SKY).resolve(&targets.scene))
            .depth(far(&targets.depth));
        let passes = [("Shadows", RenderPassDesc::new().depth(far(&self.shadow_map))), ("Lighting", lit)];
        for ((name, desc), draws) in passes.into_iter().zip(&self.draws).skip((!settings.shadows).into()) {
            let mut pass = self.device.render_pass(&desc.label(name))?;
            pass.draw_list(draws)?;
            list.begin_scope(name);
            list.render(pass)?;
            list.end_scope()?;
        }

        let mut pass = self.device.render_pass(&RenderPassDesc::new().color(frame))?;
        pass.begin_scope("Tone mapping");
        pass.set_pipeline(&self.tone)?;
        pass.set_resources(0, &targets.scene_set)?;
        pass.set_constants(&settings.exposure)?;
        pass.draw(0..3, 0..1)?;
        pass.end_scope()?;
        pass.begin_scope("Panel");
        overlay(&mut pass)?;
        pass.end_scope()?;
        list.render(pass)?;

        let drawn = self.device.allocate(4, Memory::Readback)?;
        list.copy(part(&self.counts, CAMERA, 4), &drawn)?;
        self.in_flight.push_back((self.device.stream()?.submit(&list)?, drawn));
        self.targets = Some(targets);
        Ok(())
    }

    fn cull(&self, list: &mut CommandList, views: [world::View; 2], culls: bool) -> Result<()> {
        list.begin_scope("Culling");
        for (index, view) in views.iter().enumerate() {
            list.update(&[*view], part(&self.views, index, size_of_val(view) as u64))?;
            list.fill(part(&self.counts, index, 4), 0u32)?;
        }
        for set in &self.culled {
            list.dispatch_with(
                &Dispatch::new(&self.cull, [self.objects.div_ceil(64), 1, 1])
                    .resources(0, set)
                    .constants(&u32::from(culls)),
            )?;
        }
        Ok(list.end_scope()?)
    }

    /// The report of the newest frame that has ended since the last call.
    pub(crate) fn take_report(&mut self) -> Result<Option<Report>> {
        let mut report = None;
        while let Some((fence, drawn)) = self.in_flight.pop_front_if(|(fence, _)| fence.timings().is_some()) {
            let (timings, drawn) = (fence.timings().unwrap_or_default().to_vec(), drawn.to_vec()?[0]);
            report = Some(Report { timings, drawn, objects: self.objects });
        }
        Ok(report)
    }
}
