//! wgpu's side.

use anyhow::{Context, Result};
use wgpu::util::StagingBelt;
use wgpu::{BindGroup, Buffer, BufferSize, BufferUsages, Texture, TextureFormat, TextureUsages};

use super::{DOT, DRAWS, IMAGE_BYTES, IMAGE_SIDE, SIDE, STRIDE, dots, shuffled};
use crate::contenders::webgpu::Gpu;
use crate::race::Contender;

/// A square texture with 4 bytes to a texel, and a buffer to read it back through.
struct Square {
    texture: Texture,
    staging: Buffer,
}

impl Square {
    fn new(gpu: &Gpu, side: u32, format: TextureFormat, usage: TextureUsages) -> Self {
        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: usage | TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Self { texture, staging: gpu.buffer((Self::pitch(side) * side) as usize, BufferUsages::MAP_READ) }
    }

    fn pitch(side: u32) -> u32 {
        (4 * side).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT)
    }

    fn layout(&self, offset: u64) -> wgpu::TexelCopyBufferLayout {
        wgpu::TexelCopyBufferLayout {
            offset,
            bytes_per_row: Some(Self::pitch(self.texture.width())),
            rows_per_image: None,
        }
    }

    fn write(&self, gpu: &Gpu, data: &[u8]) -> Result<()> {
        gpu.queue.write_texture(self.texture.as_image_copy(), data, self.layout(0), self.texture.size());
        gpu.finish(None)
    }

    /// Fills `padded` with rows of the texture's [pitch](Self::pitch).
    fn read(&self, gpu: &Gpu, padded: &mut [u8]) -> Result<()> {
        let (mut encoder, to) =
            (gpu.encoder(), wgpu::TexelCopyBufferInfo { buffer: &self.staging, layout: self.layout(0) });
        encoder.copy_texture_to_buffer(self.texture.as_image_copy(), to, self.texture.size());
        gpu.finish_into(encoder, &self.staging, padded)
    }

    fn contents(&self, gpu: &Gpu) -> Result<Vec<u8>> {
        let (mut padded, side) = (vec![0; self.staging.size() as usize], self.texture.width());
        self.read(gpu, &mut padded)?;
        Ok(padded
            .chunks(Self::pitch(side) as usize)
            .map(|row| &row[..4 * side as usize])
            .collect::<Vec<_>>()
            .concat())
    }
}

/// Timed up to the finished command buffer, without its submission.
pub struct Draws {
    gpu: Gpu,
    pipeline: wgpu::RenderPipeline,
    target: Square,
    view: wgpu::TextureView,
    uniforms: Buffer,
    /// One for each draw, or one for all, with a dynamic offset.
    groups: Vec<BindGroup>,
    order: Vec<u32>,
    finished: Option<wgpu::CommandBuffer>,
}

impl Draws {
    pub fn new(gpu: &Gpu, has_dynamic_offset: bool) -> Self {
        let (device, size) = (&gpu.device, BufferSize::new(16));
        let entry = wgpu::BindGroupLayoutEntry {
            binding: 0,
            visibility: wgpu::ShaderStages::VERTEX_FRAGMENT,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Uniform,
                has_dynamic_offset,
                min_binding_size: size,
            },
            count: None,
        };
        let layout = device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &[entry] });
        let uniforms = gpu.buffer((DRAWS * STRIDE) as usize, BufferUsages::UNIFORM);
        let group = |dot: u32| {
            let binding = wgpu::BufferBinding { buffer: &uniforms, offset: (dot * STRIDE).into(), size };
            let entries =
                [wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(binding) }];
            device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &layout,
                entries: &entries,
            })
        };
        let groups = (0..if has_dynamic_offset { 1 } else { DRAWS }).map(group).collect();
        let target = Square::new(gpu, SIDE, TextureFormat::R32Uint, TextureUsages::RENDER_ATTACHMENT);
        let view = target.texture.create_view(&Default::default());
        Self {
            gpu: gpu.clone(),
            pipeline: pipeline(device, &layout),
            target,
            view,
            uniforms,
            groups,
            order: shuffled(),
            finished: None,
        }
    }
}

fn pipeline(device: &wgpu::Device, group: &wgpu::BindGroupLayout) -> wgpu::RenderPipeline {
    let source = wgpu::ShaderSource::Wgsl(DOT.into());
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let layout = wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(group)], ..Default::default() };
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&layout)),
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(TextureFormat::R32Uint.into())],
        }),
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::PointList,
            ..Default::default()
        },
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

impl Contender for Draws {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        self.gpu.store(&dots(data), &self.uniforms)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let (mut encoder, ops) = (self.gpu.encoder(), wgpu::Operations::default());
        let color = wgpu::RenderPassColorAttachment {
            view: &self.view,
            depth_slice: None,
            resolve_target: None,
            ops,
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(color)],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        for &dot in &self.order {
            match &self.groups[..] {
                [group] => pass.set_bind_group(0, group, &[dot * STRIDE]),
                groups => pass.set_bind_group(0, &groups[dot as usize], &[]),
            }
            pass.draw(0..1, 0..1);
        }
        drop(pass);
        self.finished = Some(encoder.finish());
        Ok(())
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        self.gpu.queue.submit([self.finished.take().context("nothing was recorded")?]);
        self.target.contents(&self.gpu)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    WriteTexture,
    Belt,
    Readback,
}

pub struct Texels {
    gpu: Gpu,
    way: Way,
    square: Square,
    belt: StagingBelt,
    read: Vec<u8>,
}

impl Texels {
    pub fn new(gpu: &Gpu, way: Way) -> Self {
        let square = Square::new(gpu, IMAGE_SIDE, TextureFormat::Rgba8Unorm, TextureUsages::TEXTURE_BINDING);
        let belt = StagingBelt::new(gpu.device.clone(), IMAGE_BYTES as u64);
        Self { gpu: gpu.clone(), way, square, belt, read: vec![0; IMAGE_BYTES] }
    }

    fn write_through_belt(&mut self, data: &[u8]) -> Result<()> {
        let [size, alignment] = [data.len() as u64, 256].map(BufferSize::new);
        let slice =
            self.belt.allocate(size.context("the image is empty")?, alignment.context("no alignment")?);
        slice.get_mapped_range_mut()?.copy_from_slice(data);
        let from =
            wgpu::TexelCopyBufferInfo { buffer: slice.buffer(), layout: self.square.layout(slice.offset()) };
        let (mut encoder, texture) = (self.gpu.encoder(), &self.square.texture);
        encoder.copy_buffer_to_texture(from, texture.as_image_copy(), texture.size());
        self.belt.finish_and_recall_on_submit(&encoder);
        self.gpu.finish(Some(encoder))
    }
}

impl Contender for Texels {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        if self.way == Way::Readback { self.square.write(&self.gpu, data) } else { Ok(()) }
    }

    fn run(&mut self, data: &[u8]) -> Result<()> {
        match self.way {
            Way::WriteTexture => self.square.write(&self.gpu, data),
            Way::Belt => self.write_through_belt(data),
            Way::Readback => self.square.read(&self.gpu, &mut self.read),
        }
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        if self.way == Way::Readback { Ok(self.read.clone()) } else { self.square.contents(&self.gpu) }
    }
}
