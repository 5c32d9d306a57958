//! Draws egui's meshes. This is all that an egui backend needs.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use crossrhi::{
    Blend, ColorState, Device, Filter, Format, Image, ImageDesc, IndexFormat, Memory, RenderPass,
    RenderPipeline, RenderPipelineDesc, ResourceSet, ResourceSetDesc, SamplerDesc, VertexLayout,
    compile_shader,
};
use egui::epaint::{ClippedPrimitive, ImageData, Primitive, Vertex};
use egui::{TextureFilter, TextureId, TexturesDelta};

const SHADERS: &str = "
    var<immediate> screen: vec2f;
    @group(0) @binding(0) var image: texture_2d<f32>;
    @group(0) @binding(1) var filtering: sampler;
    struct Vertex { @builtin(position) place: vec4f, @location(0) uv: vec2f, @location(1) color: vec4f }

    @vertex fn place(@location(0) at: vec2f, @location(1) uv: vec2f, @location(2) color: vec4f) -> Vertex {
        return Vertex(vec4f((2 * at / screen - 1) * vec2f(1, -1), 0, 1), uv, color);
    }
    @fragment fn shade(vertex: Vertex) -> @location(0) vec4f {
        return vertex.color * textureSample(image, filtering, vertex.uv);
    }";

pub(crate) struct Painter {
    pipeline: RenderPipeline,
    textures: HashMap<TextureId, (Image, ResourceSet)>,
}

impl Painter {
    pub(crate) fn new(device: &Device, format: Format) -> Result<Self> {
        let (place, shade) =
            (compile_shader(device, SHADERS, "place")?, compile_shader(device, SHADERS, "shade")?);
        let vertices = VertexLayout::per_vertex(size_of::<Vertex>() as u32)
            .attribute(0, Format::Rg32Float, 0)
            .attribute(1, Format::Rg32Float, 8)
            .attribute(2, Format::Rgba8Unorm, 16);
        let desc = RenderPipelineDesc::new(&place).fragment(&shade).vertex_buffer(vertices).label("panel");
        let pipeline =
            device.new_render_pipeline(&desc.color(ColorState::new(format).blend(Blend::PREMULTIPLIED)))?;
        Ok(Self { pipeline, textures: HashMap::new() })
    }

    /// Returns the textures to free after this frame.
    pub(crate) fn update_textures(&mut self, changes: &mut TexturesDelta) -> Result<Vec<TextureId>> {
        let (device, freed) = (self.pipeline.device(), changes.free.drain().collect());
        for (id, change) in
            changes.set.drain().flat_map(|(id, all)| all.into_iter().map(move |one| (id, one)))
        {
            let (ImageData::Color(pixels), [width, height]) =
                (&change.image, change.image.resolution().map(|side| side as u32));
            if change.is_whole() {
                let image =
                    device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [width, height]).label("panel"))?;
                let filter = if change.options.magnification == TextureFilter::Linear {
                    Filter::Linear
                } else {
                    Filter::Nearest
                };
                let sampler = device.new_sampler(&SamplerDesc::new(filter))?;
                let set =
                    device.new_resource_set(&ResourceSetDesc::new().image(0, &image).sampler(1, &sampler))?;
                self.textures.insert(id, (image, set));
            }
            let [x, y] = change.pos.unwrap_or_default().map(|at| at as u32);
            self.texture(id)?.0.region([x, y, 0], [width, height, 1]).upload(pixels.pixels())?;
        }
        Ok(freed)
    }

    pub(crate) fn free_textures(&mut self, freed: Vec<TextureId>) {
        self.textures.retain(|id, _| !freed.contains(id));
    }

    fn texture(&self, id: TextureId) -> Result<&(Image, ResourceSet)> {
        self.textures.get(&id).with_context(|| format!("egui has not made the texture {id:?}"))
    }

    pub(crate) fn paint(
        &self,
        pass: &mut RenderPass,
        primitives: &[ClippedPrimitive],
        pixels_per_point: f32,
    ) -> Result<()> {
        let (device, screen) =
            (self.pipeline.device(), egui::Vec2::from(pass.extent().map(|side| side as f32)));
        pass.set_pipeline(&self.pipeline)?;
        pass.set_constants(&(screen / pixels_per_point))?;
        for ClippedPrimitive { clip_rect, primitive } in primitives {
            let Primitive::Mesh(mesh) = primitive else { bail!("the panel has only meshes") };
            let [min, max] = [clip_rect.min, clip_rect.max]
                .map(|at| (at.to_vec2() * pixels_per_point).round().clamp(egui::Vec2::ZERO, screen));
            pass.set_scissor([min.x as u32, min.y as u32], [(max.x - min.x) as u32, (max.y - min.y) as u32])?;
            pass.set_resources(0, &self.texture(mesh.texture_id)?.1)?;
            // The pass owns these, and their memory is reused once the frame has ended.
            pass.set_vertex_buffer(0, &device.buffer_from(&mesh.vertices, Memory::Upload)?)?;
            pass.set_index_buffer(&device.buffer_from(&mesh.indices, Memory::Upload)?, IndexFormat::U32)?;
            pass.draw_indexed(0..mesh.indices.len() as u32, 0, 0..1)?;
        }
        Ok(())
    }
}
