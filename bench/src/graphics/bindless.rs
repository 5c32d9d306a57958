//! The rows about image tables, and about sets that are kept or many.

use std::time::Duration;

use anyhow::{Result, ensure};
use crossrhi::{
    Attachment, Device, ErrorKind, Format, Image, ImageDesc, ImageTable, ImageTableDesc, RenderPassDesc,
    RenderPipeline, RenderPipelineDesc, ResourceSet, ResourceSetDesc, Topology, compile_shader,
};

use super::ours::Scene;
use super::{DOT, DRAWS, dots};
use crate::race::{medians, thread_time};
use crate::rows::Context;
use crate::table::{self, Figure, Line, Target};

const SHOW: &str = "
    enable wgpu_binding_array;
    var<immediate> slot: u32;
    @group(0) @binding(0) var table: binding_array<texture_2d<u32>>;
    @vertex fn place() -> @builtin(position) vec4f { return vec4f(0, 0, 0, 1); }
    @fragment fn shade() -> @location(0) u32 { return textureLoad(table[slot], vec2(0), 0).x; }";

fn points(device: &Device, source: &str) -> Result<RenderPipeline> {
    let (place, shade) = (compile_shader(device, source, "place")?, compile_shader(device, source, "shade")?);
    let desc =
        RenderPipelineDesc::new(&place).fragment(&shade).topology(Topology::Points).color(Format::R32Uint);
    Ok(device.new_render_pipeline(&desc)?)
}

/// A full table of images that each hold their own number, and passes that show one.
struct Materials {
    images: Vec<Image>,
    table: ImageTable,
    set: ResourceSet,
    pipeline: RenderPipeline,
    target: Image,
    random: fastrand::Rng,
}

impl Materials {
    fn new(device: &Device, slots: u32) -> Result<Self> {
        let (table, texel) = (
            device.new_image_table(&ImageTableDesc::new(slots).scalar(crossrhi::Scalar::Uint))?,
            ImageDesc::d2(Format::R32Uint, [1; 2]),
        );
        let fill = |slot: u32| {
            let image = device.new_image(&texel)?;
            image.upload(&[slot])?;
            table.set(slot, &image).map(|()| image)
        };
        Ok(Self {
            images: (0..slots).map(fill).collect::<Result<_, _>>()?,
            set: device.new_resource_set(&ResourceSetDesc::new().table(0, &table))?,
            pipeline: points(device, SHOW)?,
            target: device.new_image(&texel.target())?,
            random: fastrand::Rng::with_seed(4),
            table,
        })
    }

    /// The time to change this many random slots, and then to submit the passes.
    fn frame(&mut self, changes: u32, passes: u32) -> Result<Duration> {
        let (device, slots) = (self.target.device(), self.table.slots());
        let mut slot = self.random.u32(..slots);
        let mut shown = slot;
        let time = thread_time(|| {
            for _ in 0..changes {
                (slot, shown) = (self.random.u32(..slots), self.random.u32(..slots));
                self.table.set(slot, &self.images[shown as usize])?;
            }
            let mut list = device.command_list();
            for _ in 0..passes {
                let mut pass = device.render_pass(
                    &RenderPassDesc::new().color(Attachment::new(&self.target).clear([0u32; 4])),
                )?;
                pass.set_pipeline(&self.pipeline)?;
                pass.set_resources(0, &self.set)?;
                pass.set_constants(&slot)?;
                pass.draw(0..1, 0..1)?;
                list.render(pass)?;
            }
            Ok(device.stream()?.submit(&list).map(drop)?)
        })?;
        ensure!(self.target.to_vec::<u32>()? == [shown], "slot {slot} shows the wrong image");
        Ok(time)
    }
}

pub fn tables(_: &Context) -> Result<Vec<Line>> {
    const CHANGES: u32 = 100;
    let device = crossrhi::open("vulkan")?;
    if device.info().limits.max_table_slots < 16_384 {
        return Ok(vec![table::not_run("Image tables", "the device has none that are long enough")]);
    }
    let [short, long] = [16, 4096].map(|slots| Materials::new(&device, slots));
    let (mut short, mut long, mut longest) = (short?, long?, Materials::new(&device, 16_384)?);
    let [few, many] = medians(101, [&mut || short.frame(0, 8), &mut || long.frame(0, 8)])?;
    let [of_long, of_longest] =
        medians(51, [&mut || long.frame(CHANGES, 1), &mut || longest.frame(CHANGES, 1)])?;
    let limit = Duration::from_micros(10);
    Ok(vec![
        Figure::time("8 passes over an unchanged table of 4,096 textures", many).beside(
            "a table of 16",
            few,
            Target::Time(1.5),
        ),
        table::duration(
            "Changing one slot of 4,096, with its share of the next submission",
            of_long / CHANGES,
            limit,
        ),
        table::duration("The same, of 16,384", of_longest / CHANGES, limit),
    ])
}

pub fn sets(_: &Context) -> Result<Vec<Line>> {
    let (scene, pixels) = (Scene::new(false)?, Vec::from_iter((0..4 * DRAWS).map(|byte| byte as u8)));
    scene.uniforms.upload(0, &dots(&pixels))?;
    let device = scene.target.device();
    let own = |binding: u32| points(device, &DOT.replace("@binding(0)", &format!("@binding({binding})")));
    let (distinct, alike): (Vec<_>, Vec<_>) =
        ((0..24).map(own).collect::<Result<_>>()?, [0; 24].into_iter().map(own).collect::<Result<_>>()?);
    let set = device.new_resource_set(
        &(0..24).fold(ResourceSetDesc::new(), |desc, at| desc.buffer(at, scene.uniforms.slice(..16))),
    )?;
    let frame = |pipelines: &[RenderPipeline]| {
        let time = thread_time(|| {
            scene.submit(|pass| {
                pass.set_resources(0, &set)?;
                pipelines
                    .iter()
                    .try_for_each(|pipeline| pass.set_pipeline(pipeline).and_then(|()| pass.draw(0..1, 0..1)))
            })
        })?;
        ensure!(scene.target.to_vec::<u8>()?[..4] == pixels[..4], "the dot is missing");
        Ok(time)
    };
    let [many, one] = medians(101, [&mut || frame(&distinct), &mut || frame(&alike)])?;
    let kept = Figure::time("A pass with one kept set under 24 pipelines, each with its own layout", many);

    let sets: Vec<_> = (0..100_000).map(|index| scene.set(index % DRAWS)).collect::<Result<_>>()?;
    let outcome = match scene.draw(&sets).and_then(|()| Ok(scene.target.to_vec::<u8>()?)) {
        Ok(drawn) if drawn == pixels => "they work",
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|it: &crossrhi::Error| it.kind() == ErrorKind::OutOfMemory) =>
        {
            "`OutOfMemory`"
        }
        other => anyhow::bail!("100,000 sets give the wrong picture, or an error: {:?}", other.err()),
    };
    Ok(vec![
        kept.beside("24 with one layout", one, Target::Cost),
        table::outcome("100,000 live sets", outcome, "they work, or a clear error"),
    ])
}
