//! Pipelines whose parts do not fit are refused, by name.

use crossrhi::{
    Blend, ColorState, CompareOp, DepthState, ErrorKind, Filter, Format, ImageDesc, RenderPassDesc,
    RenderPipelineDesc, StencilOp, StencilState, VertexLayout,
};

use super::canvas::{Canvas, PRELUDE, RGBA, vertex_layout};
use crate::check::{fails, refused};
use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_device_that_does_not_render_says_so),
        device(vertex_inputs_that_do_not_fit_are_named),
        device(shaders_that_do_not_fit_each_other_are_named),
        device(targets_that_do_not_fit_are_named),
    ]
}

fn a_device_that_does_not_render_says_so(target: &Target) -> Verdict {
    let device = target.open()?;
    require(!device.info().features.tiled_images, "the device has images of its own")?;
    assert!(!device.info().features.rendering && !device.format_support(RGBA).target);
    let (desc, unsupported) = (ImageDesc::d2(RGBA, [4, 4]).mips(2), ErrorKind::Unsupported);
    let (image, mut list) = (device.new_image(&desc)?, device.command_list());
    fails(device.new_image(&desc.target()), unsupported, &["draw"]);
    fails(device.render_pass(&RenderPassDesc::new().color(&image)), unsupported, &["rendering"]);
    fails(list.blit(image.mip(0), image.mip(1), Filter::Nearest), unsupported, &["rendering"]);
    fails(list.generate_mips(&image), unsupported, &["rendering"]);
    fails(crossrhi::compile_shader(&device, PRELUDE, "plain"), unsupported, &[]);
    Ok(())
}

fn vertex_inputs_that_do_not_fit_are_named(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let place = |stride: u32| VertexLayout::per_vertex(stride).attribute(0, Format::Rgb32Float, 0);
    for (layout, words) in [
        (place(16), &["\"color\" (location 1)", "no attribute"][..]),
        (place(16).attribute(1, Format::Rgba8Uint, 12), &["\"color\"", "Rgba8Uint"]),
        (place(16).attribute(0, RGBA, 12), &["location 0"]),
        (place(16).attribute(1, RGBA, 16), &["vertex buffer 0", "byte 20, of 16"]),
        (place(0).attribute(1, RGBA, u32::MAX - 3), &["vertex buffer 0", "4294967296"]),
        (place(20).attribute(1, RGBA, 13), &["offset 13", "multiple of 4"]),
        (place(18).attribute(1, RGBA, 12), &["stride 18"]),
        (place(1 << 20).attribute(1, RGBA, 12), &["max_vertex_stride"]),
        (vertex_layout().attribute(4096, RGBA, 0), &["max_vertex_attributes"]),
    ] {
        let desc =
            RenderPipelineDesc::new(&canvas.plain).fragment(&canvas.paint).color(RGBA).vertex_buffer(layout);
        refused(canvas.device.new_render_pipeline(&desc.label("mesh")), &[&["\"mesh\""], words].concat());
    }
    let blocks = canvas.desc().vertex_buffer(VertexLayout::per_vertex(8).attribute(2, Format::Bc1Unorm, 0));
    fails(canvas.device.new_render_pipeline(&blocks), ErrorKind::Unsupported, &["Bc1Unorm"]);
    let many = (0..100).fold(canvas.desc(), |desc, _| desc.vertex_buffer(VertexLayout::per_vertex(4)));
    refused(canvas.device.new_render_pipeline(&many), &["max_vertex_buffers"]);
    Ok(())
}

fn shaders_that_do_not_fit_each_other_are_named(target: &Target) -> Verdict {
    let (canvas, other) = (Canvas::open(target)?, Canvas::open(target)?);
    let create = |desc: RenderPipelineDesc<'_>| canvas.device.new_render_pipeline(&desc);
    refused(create(RenderPipelineDesc::new(&canvas.paint).color(RGBA)), &["\"paint\"", "Fragment", "Vertex"]);
    refused(create(canvas.desc().fragment(&canvas.plain)), &["\"plain\"", "Vertex", "Fragment"]);
    refused(create(canvas.desc().fragment(&other.paint)), &["another device"]);
    for (input, word) in
        [("@location(3) uv: vec4f", "does not give"), ("@location(0) uv: vec2f", "2 x 32-bit Float")]
    {
        let shader = canvas
            .shader(&format!("@fragment fn main({input}) -> @location(0) vec4f {{ return uv.xxxx; }}"))?;
        refused(create(canvas.desc().fragment(&shader)), &["\"uv\"", word]);
    }
    let flat = canvas.shader(
        "struct Flat { @builtin(position) place: vec4f, @location(0) @interpolate(flat) color: vec4f }
        @vertex fn main() -> Flat { return Flat(); }",
    )?;
    refused(
        create(RenderPipelineDesc::new(&flat).fragment(&canvas.paint).color(RGBA)),
        &["\"color\"", "flat"],
    );
    refused(create(canvas.desc().dynamic_offset(2, 1)), &["set 2, binding 1", "dynamic offset"]);
    let vertex = canvas.shader(
        "@group(1) @binding(2) var<uniform> scene: vec4f; @vertex fn main() -> Vertex { return Vertex(scene, scene); }",
    )?;
    let fragment = canvas.shader(
        "@group(1) @binding(2) var<storage> scene: vec4f; @fragment fn main() -> @location(0) vec4f { return scene; }",
    )?;
    refused(
        create(RenderPipelineDesc::new(&vertex).fragment(&fragment).color(RGBA)),
        &["\"scene\" (set 1, binding 2)"],
    );
    Ok(())
}

fn targets_that_do_not_fit_are_named(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (create, bare) =
        (|desc: RenderPipelineDesc<'_>| canvas.device.new_render_pipeline(&desc), || canvas.untargeted());
    let narrow = canvas.shader("@fragment fn main() -> @location(0) vec2f { return vec2f(); }")?;
    let (less, keep) = (
        DepthState::new(Format::Depth16Unorm, CompareOp::Less),
        StencilState::new(CompareOp::Less, StencilOp::Keep),
    );
    for (desc, words) in [
        (bare(), &["no target"][..]),
        (bare().color(Format::R32Uint), &["colour target 0", "R32Uint", "Float"]),
        (bare().color(ColorState::new(Format::R32Uint).write_mask([false; 4])), &["R32Uint", "Float"]),
        (bare().color(Format::Depth16Unorm), &["no colour format"]),
        (canvas.desc().color(RGBA), &["colour target 1", "no such output"]),
        (canvas.desc().fragment(&narrow), &["4 components", "has 2"]),
        (
            bare().fragment(&narrow).color(ColorState::new(Format::Rg8Unorm).blend(Blend::ALPHA)),
            &["4 components"],
        ),
        ((0..100).fold(bare(), |desc, _| desc.color(RGBA)), &["max_color_targets"]),
        (canvas.desc().depth(DepthState::new(RGBA, CompareOp::Less)), &["no depth format"]),
        (canvas.desc().depth(less.stencil(keep, keep)), &["no stencil"]),
        (canvas.desc().depth(less.bias(f32::NAN, 0.0)), &["not finite"]),
        (canvas.desc().samples(0), &["0 samples"]),
        (canvas.desc().alpha_to_coverage(), &["several samples"]),
    ] {
        refused(create(desc), words);
    }
    fails(create(canvas.desc().samples(1 << 20)), ErrorKind::Unsupported, &["1048576 sample"]);
    fails(create(bare().color(Format::Bc1Unorm)), ErrorKind::Unsupported, &["Bc1Unorm"]);
    fails(
        create(bare().color(ColorState::new(Format::R32Uint).blend(Blend::ADD))),
        ErrorKind::Unsupported,
        &["blend"],
    );
    Ok(())
}
