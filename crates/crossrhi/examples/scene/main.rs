//! Draws textured boxes with a depth test, all in one instanced draw, and writes the picture to a PNG.
//!
//! `cargo run --example scene -- [FILE] [SELECTOR]`

use std::env;
use std::fs::File;
use std::io::BufWriter;

use anyhow::{Context, Result, ensure};
use crossrhi::{
    AddressMode, Attachment, ClearValue, CompareOp, CullMode, DepthState, Device, Filter, Format, ImageDesc,
    IndexFormat, Memory, RenderPassDesc, RenderPipeline, RenderPipelineDesc, ResourceSet, ResourceSetDesc,
    SamplerDesc, VertexLayout,
};

const EXTENT: [u32; 2] = [720, 320];
const COLOR: Format = Format::Rgba8Srgb;
const DEPTH: Format = Format::Depth32Float;
const SAMPLES: u32 = 4;
const SKY: [f32; 4] = [0.55, 0.7, 0.9, 1.0];

/// The bits of a box's place on the ground and of its height, and then its colour.
type Instance = [u32; 4];

fn main() -> Result<()> {
    let mut arguments = env::args().skip(1);
    let path = arguments.next().unwrap_or_else(|| "scene.png".into());
    let device = crossrhi::open(&arguments.next().unwrap_or_else(|| "vulkan".into()))?;
    let (pipeline, material, mut boxes) = (pipeline(&device)?, material(&device)?, boxes());
    let pixels = draw(&pipeline, &material, &boxes)?;

    boxes.reverse();
    ensure!(draw(&pipeline, &material, &boxes)? == pixels, "the depth test has let the boxes' order show");
    let sky = pixels.iter().filter(|&&pixel| pixel == pixels[0]).count();
    ensure!((pixels.len() / 20..pixels.len() / 2).contains(&sky), "{sky} of {} pixels are sky", pixels.len());

    let file = File::create(&path).with_context(|| format!("create {path}"))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), EXTENT[0], EXTENT[1]);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.as_flattened())?;
    writer.finish().with_context(|| format!("write {path}"))?;
    println!("{} boxes on {}, in {path}", boxes.len(), device.info().name);
    Ok(())
}

fn pipeline(device: &Device) -> Result<RenderPipeline> {
    let [place, shade] =
        ["place", "shade"].map(|entry| crossrhi::compile_shader(device, include_str!("scene.wgsl"), entry));
    let corners =
        VertexLayout::per_vertex(24).attribute(0, Format::Rgb32Float, 0).attribute(1, Format::Rgb32Float, 12);
    let boxes = VertexLayout::per_instance(16).attribute(2, Format::Rgb32Float, 0).attribute(
        3,
        Format::Rgba8Unorm,
        12,
    );
    Ok(device.new_render_pipeline(
        &RenderPipelineDesc::new(&place?)
            .fragment(&shade?)
            .vertex_buffer(corners)
            .vertex_buffer(boxes)
            .cull(CullMode::Back)
            .color(COLOR)
            .depth(DepthState::new(DEPTH, CompareOp::Greater))
            .samples(SAMPLES),
    )?)
}

/// Light tiles with dark joints, with all their mips.
fn material(device: &Device) -> Result<ResourceSet> {
    let texel = |index: u32| match [index % 64, index / 64] {
        at if at.iter().any(|it| (it + 1) % 32 < 2) => [110, 110, 120, 255],
        [x, y] if (x < 32) == (y < 32) => [255; 4],
        _ => [215u8, 215, 215, 255],
    };
    let tiles = device.new_image(&ImageDesc::d2(COLOR, [64; 2]).all_mips().label("tiles"))?;
    tiles.mip(0).upload(&(0..64 * 64).map(texel).collect::<Vec<_>>())?;
    let mut list = device.command_list();
    list.generate_mips(&tiles)?;
    device.stream()?.submit(&list)?;

    let sampler = device.new_sampler(&SamplerDesc::new(Filter::Linear).address([AddressMode::Repeat; 3]))?;
    Ok(device.new_resource_set(&ResourceSetDesc::new().image(0, &tiles).sampler(1, &sampler))?)
}

/// A ripple of boxes, which are warmer the higher they are.
fn boxes() -> Vec<Instance> {
    let at = |[x, z]: [i16; 2]| {
        let [x, z] = [x, z].map(f32::from);
        let rise = (0.5 + 0.5 * (x.hypot(z) * 0.8).cos()) / (1.0 + 0.1 * x.hypot(z));
        let tint =
            [0.08 + rise * 1.3, 0.42 - rise * 0.15, 0.6 - rise * 0.6, 1.0].map(|it| (it * 255.0) as u8);
        [x.to_bits(), z.to_bits(), (0.8 + 4.0 * rise).to_bits(), u32::from_ne_bytes(tint)]
    };
    (-36..=14).flat_map(|x| (-36..=14).map(move |z| at([x, z]))).collect()
}

/// A cube from 0 to 1, as corners with their normals, and the indices of its counter-clockwise triangles.
fn cube() -> (Vec<[[f32; 3]; 2]>, Vec<u16>) {
    let (mut corners, mut indices) = (Vec::new(), Vec::new());
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0.0), (axis, 1.0)]) {
        let order = if side == 1.0 { [0, 1, 2, 2, 1, 3] } else { [0, 2, 1, 1, 2, 3] };
        indices.extend(order.map(|index| corners.len() as u16 + index));
        for [u, v] in [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]] {
            let mut corner = [[side, u, v], [2.0 * side - 1.0, 0.0, 0.0]];
            corner.iter_mut().for_each(|vector| vector.rotate_right(axis));
            corners.push(corner);
        }
    }
    (corners, indices)
}

fn draw(pipeline: &RenderPipeline, material: &ResourceSet, boxes: &[Instance]) -> Result<Vec<[u8; 4]>> {
    let (device, (corners, indices)) = (pipeline.device(), cube());
    let target =
        |format: Format, samples: u32| device.new_image(&ImageDesc::d2(format, EXTENT).samples(samples));
    let (samples, depth, picture) = (target(COLOR, SAMPLES)?, target(DEPTH, SAMPLES)?, target(COLOR, 1)?);
    let (eye, focus, aspect) = ([12.9, 8.0, 13.2], [0.4, 2.2, 0.4], EXTENT[0] as f32 / EXTENT[1] as f32);

    let mut pass = device.render_pass(
        &RenderPassDesc::new()
            .color(Attachment::new(&samples).clear(SKY).resolve(&picture))
            .depth(Attachment::new(&depth).clear(ClearValue::Depth(0.0))),
    )?;
    pass.set_pipeline(pipeline)?;
    pass.set_resources(0, material)?;
    pass.set_constants(&[eye[0], eye[1], eye[2], aspect, focus[0], focus[1], focus[2], 3.4])?;
    pass.set_vertex_buffer(0, &device.buffer_from(&corners, Memory::Device)?)?;
    pass.set_vertex_buffer(1, &device.buffer_from(boxes, Memory::Device)?)?;
    pass.set_index_buffer(&device.buffer_from(&indices, Memory::Device)?, IndexFormat::U16)?;
    pass.draw_indexed(0..indices.len() as u32, 0, 0..boxes.len() as u32)?;

    let mut list = device.command_list();
    list.render(pass)?;
    device.stream()?.submit(&list)?;
    Ok(picture.to_vec()?)
}
