//! CrossRHI's side.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use crossrhi::{
    Attachment, Buffer, Format, Image, ImageDesc, Memory, RenderPass, RenderPassDesc, RenderPipeline,
    RenderPipelineDesc, ResourceSet, ResourceSetDesc, Ticket, Topology,
};

use super::{DOT, DRAWS, IMAGE_BYTES, IMAGE_SIDE, SIDE, STRIDE, dots, shuffled};
use crate::race::Contender;

pub(super) struct Scene {
    pipeline: RenderPipeline,
    pub(super) target: Image,
    pub(super) uniforms: Buffer,
}

impl Scene {
    pub(super) fn new(has_dynamic_offset: bool) -> Result<Self> {
        let device = crossrhi::open("vulkan")?;
        let [place, shade] = ["place", "shade"].map(|entry| crossrhi::compile_shader(&device, DOT, entry));
        let (place, shade) = (place?, shade?);
        let desc = RenderPipelineDesc::new(&place)
            .fragment(&shade)
            .topology(Topology::Points)
            .color(Format::R32Uint);
        let desc = if has_dynamic_offset { desc.dynamic_offset(0, 0) } else { desc };
        Ok(Self {
            pipeline: device.new_render_pipeline(&desc)?,
            target: device.new_image(&ImageDesc::d2(Format::R32Uint, [SIDE; 2]).target())?,
            uniforms: device.allocate((DRAWS * STRIDE).into(), Memory::Device)?,
        })
    }

    pub(super) fn set(&self, dot: u32) -> Result<ResourceSet> {
        let start = u64::from(dot * STRIDE);
        let desc = ResourceSetDesc::new().buffer(0, self.uniforms.slice(start..start + 16));
        Ok(self.target.device().new_resource_set(&desc)?)
    }

    pub(super) fn draw<'a>(&self, sets: impl IntoIterator<Item = &'a ResourceSet>) -> Result<()> {
        self.submit(|pass| {
            sets.into_iter()
                .try_for_each(|set| pass.set_resources(0, set).and_then(|()| pass.draw(0..1, 0..1)))
        })
    }

    pub(super) fn submit(&self, record: impl FnOnce(&mut RenderPass) -> crossrhi::Result<()>) -> Result<()> {
        let device = self.target.device();
        let mut pass = device
            .render_pass(&RenderPassDesc::new().color(Attachment::new(&self.target).clear([0u32; 4])))?;
        pass.set_pipeline(&self.pipeline)?;
        record(&mut pass)?;
        let mut list = device.command_list();
        list.render(pass)?;
        device.stream()?.submit(&list)?;
        Ok(())
    }
}

/// The time runs until the driver has the pass.
pub struct Draws {
    scene: Scene,
    /// One for each draw, or one for all, with a dynamic offset.
    sets: Vec<ResourceSet>,
    order: Vec<u32>,
}

impl Draws {
    pub fn new(has_dynamic_offset: bool) -> Result<Self> {
        let scene = Scene::new(has_dynamic_offset)?;
        let sets = (0..if has_dynamic_offset { 1 } else { DRAWS }).map(|dot| scene.set(dot));
        Ok(Self { sets: sets.collect::<Result<_>>()?, scene, order: shuffled() })
    }
}

impl Contender for Draws {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        crate::contenders::ours::store(&dots(data), &self.scene.uniforms)
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        let mut dots = self.order.iter();
        match &self.sets[..] {
            [set] => self.scene.submit(|pass| {
                dots.try_for_each(|dot| {
                    pass.set_resources_at(0, set, &[dot * STRIDE]).and_then(|()| pass.draw(0..1, 0..1))
                })
            }),
            sets => self.scene.draw(dots.map(|&dot| &sets[dot as usize])),
        }
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.scene.target.to_vec()?)
    }
}

pub struct Texels {
    image: Image,
    /// Where a readback goes. `None` if the job is the upload.
    read: Option<Vec<u8>>,
}

impl Texels {
    pub fn new(uploads: bool) -> Result<Self> {
        let image =
            crossrhi::open("vulkan")?.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [IMAGE_SIDE; 2]))?;
        Ok(Self { image, read: (!uploads).then(|| vec![0; IMAGE_BYTES]) })
    }

    fn store(&self, data: &[u8]) -> Result<()> {
        self.image.upload(data)?;
        Ok(self.image.device().wait_idle()?)
    }
}

impl Contender for Texels {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        if self.read.is_some() { self.store(data) } else { Ok(()) }
    }

    fn run(&mut self, data: &[u8]) -> Result<()> {
        match &mut self.read {
            Some(read) => Ok(self.image.readback(read)?),
            None => self.store(data),
        }
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        Ok(self.read.clone().map_or_else(|| self.image.to_vec(), Ok)?)
    }
}

/// A loop with three frames in flight. Each uploads, makes a new set, draws, and has its picture checked.
pub struct Frames {
    scene: Scene,
    count: u32,
    in_flight: VecDeque<(u32, Ticket<u32>)>,
}

impl Frames {
    pub fn new() -> Result<Self> {
        Ok(Self { scene: Scene::new(false)?, count: 0, in_flight: VecDeque::new() })
    }

    pub fn run(&mut self, frames: u32) -> Result<()> {
        for _ in 0..frames {
            self.count += 1;
            self.scene.uniforms.upload(0, &[self.count % DRAWS, self.count])?;
            self.scene.draw(&[self.scene.set(0)?])?;
            self.in_flight.push_back((self.count, self.scene.target.readback_async()?));
            if self.in_flight.len() == 3
                && let Some((frame, ticket)) = self.in_flight.pop_front()
            {
                ensure!(
                    ticket.wait()?[(frame % DRAWS) as usize] == frame,
                    "frame {frame} has the wrong picture"
                );
            }
        }
        Ok(())
    }
}
