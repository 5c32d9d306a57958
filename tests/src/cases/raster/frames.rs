//! What whole frames cost a driver.

use crossrhi::{
    Attachment, ClearValue, CompareOp, DepthState, Dispatch, Format, Image, ImageDesc, RenderPassDesc,
    RenderPipelineDesc, ResourceSetDesc, StreamDesc,
};

use super::canvas::{ALL, Canvas, GREEN, RED, RGBA, Rect, SIZE, painted, vertex_layout};
use crate::cases::gate::submit;
use crate::run::FalseReport;
use crate::{Case, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    const ADVICE: &[(&str, &str)] = &[("VK_KHRONOS_VALIDATION_VALIDATE_BEST_PRACTICES", "true")];
    cases!["raster":
        device(the_layer_has_no_advice_about_a_frame).environment(ADVICE),
        device(new_images_and_their_small_uploads_take_one_submission),
        device(a_compute_stream_and_a_drawing_one_take_turns_on_their_resources),
    ]
}

const DEPTH: Format = Format::Depth32Float;

/// Culling, a shadow map, a multisampled pass that reads it, and a pass over the whole picture.
fn the_layer_has_no_advice_about_a_frame(target: &Target) -> Verdict {
    let opening = FalseReport::Advice.excuse();
    let (canvas, rect) = (Canvas::open(target)?, Rect(2..9, 4..7));
    let (device, less) = (&canvas.device, DepthState::new(DEPTH, CompareOp::Less));
    let cull = "@group(0) @binding(0) var<storage, read_write> draw: vec4u;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) { if i == 0 { draw = vec4(6, 1, 0, 0); } }";
    let cull = crossrhi::compile(device, cull, "main")?;
    let [lit, post] = [("texture_depth_2d", "vec4(0, 1, 0, 1) * f32(texel < 1)"), ("texture_2d<f32>", "texel")].map(|(ty, color)| {
        canvas.shader(&format!(
            "@group(0) @binding(0) var last: {ty}; var<immediate> gain: f32;
            @fragment fn main(v: Vertex) -> @location(0) vec4f {{ let texel = textureLoad(last, vec2u(v.place.xy), 0); return gain * {color}; }}"
        ))
    });
    let transient =
        |format: Format| device.new_image(&ImageDesc::d2(format, [SIZE; 2]).samples(4).transient());
    let (shadows, scene, samples, depths) =
        (canvas.target(DEPTH, 1)?, canvas.target(RGBA, 1)?, transient(RGBA)?, transient(DEPTH)?);
    let set = |image: &Image| device.new_resource_set(&ResourceSetDesc::new().image(0, image));
    let far = |image| Attachment::new(image).clear(ClearValue::Depth(1.0));
    let resolved = Attachment::new(&samples).clear([0.0; 4]).resolve(&scene);
    let passes = [
        (
            RenderPassDesc::new().depth(far(&shadows)),
            canvas.pipeline(
                RenderPipelineDesc::new(&canvas.plain).vertex_buffer(vertex_layout()).depth(less),
            )?,
            None,
        ),
        (
            RenderPassDesc::new().color(resolved).depth(far(&depths)),
            canvas.pipeline(canvas.desc().fragment(&lit?).depth(less).samples(4))?,
            Some(set(&shadows)?),
        ),
        (canvas.cleared(), canvas.pipeline(canvas.desc().fragment(&post?))?, Some(set(&scene)?)),
    ];
    let (vertices, arguments) = (canvas.buffer(&ALL.triangles(0.5, RED))?, canvas.buffer(&[0u32; 4])?);
    let frame = || {
        let mut list = device.command_list();
        vertices.upload(0, &rect.triangles(0.5, RED))?;
        list.dispatch(&cull, &[arguments.slice(..)], &[], [1; 3])?;
        for (desc, pipeline, set) in &passes {
            let mut pass = device.render_pass(desc)?;
            pass.set_pipeline(pipeline)?;
            set.iter().try_for_each(|set| pass.set_resources(0, set))?;
            pass.set_constants(&1.0f32)?;
            pass.set_vertex_buffer(0, &vertices)?;
            pass.draw_indirect(&arguments)?;
            list.render(pass)?;
        }
        device.stream()?.submit(&list)?.wait()
    };
    (0..2).try_for_each(|_| frame())?;
    drop(opening);
    (0..3).try_for_each(|_| frame())?;
    let _closing = FalseReport::Advice.excuse();
    canvas.shows("the frame", painted(&[(rect.clone(), GREEN)]))
}

fn new_images_and_their_small_uploads_take_one_submission(target: &Target) -> Verdict {
    let device = Canvas::open(target)?.device;
    let before = device.counters().submissions;
    let images: Vec<_> =
        (0..100).map(|_| device.new_image(&ImageDesc::d2(RGBA, [4, 4]).mips(2))).collect::<Result<_, _>>()?;
    (0..).zip(&images).try_for_each(|(index, image)| image.upload::<u8>(&[index; 80]))?;
    device.wait_idle()?;
    assert_eq!(device.counters().submissions - before, 1);
    for (index, image) in (0..).zip(&images) {
        assert_computed_eq!(image.to_vec::<u8>()?, [index; 80]);
    }
    Ok(())
}

fn a_compute_stream_and_a_drawing_one_take_turns_on_their_resources(target: &Target) -> Verdict {
    const SIMULATE: &str = "
        var<immediate> color: u32;
        @group(0) @binding(0) var field: texture_storage_2d<rgba8unorm, write>;
        @group(0) @binding(1) var<storage, read_write> draw: vec4u;
        @compute @workgroup_size(1) fn main() { textureStore(field, vec2(0), unpack4x8unorm(color)); draw = vec4(6, 1, 0, 0); }";
    let canvas = Canvas::open(target)?;
    let device = &canvas.device;
    require(device.info().features.compute_queue, "the device has no compute queue")?;
    let show = canvas.shader(
        "@group(0) @binding(0) var field: texture_2d<f32>;
        @fragment fn main() -> @location(0) vec4f { return textureLoad(field, vec2(0), 0); }",
    )?;
    let (field, arguments) =
        (device.new_image(&ImageDesc::d2(RGBA, [1; 2]).storage())?, canvas.buffer(&[0u32; 4])?);
    let set = device.new_resource_set(&ResourceSetDesc::new().image(0, &field).buffer(1, &arguments))?;
    let (simulate, compute) = (
        crossrhi::compile(device, SIMULATE, "main")?,
        device.new_stream_with(&StreamDesc::new().async_compute())?,
    );
    let (pipeline, vertices) =
        (canvas.pipeline(canvas.desc().fragment(&show))?, canvas.buffer(&ALL.triangles(0.0, RED))?);
    for step in 1..6u8 {
        let (color, mut list) = ([step; 4], device.command_list());
        list.dispatch_with(&Dispatch::new(&simulate, [1; 3]).resources(0, &set).constants(&color[..]))?;
        compute.submit(&list)?;
        let mut pass = device.render_pass(&canvas.cleared())?;
        pass.set_pipeline(&pipeline)?;
        pass.set_resources(0, &set)?;
        pass.set_vertex_buffer(0, &vertices)?;
        pass.draw_indirect(&arguments)?;
        // The compute stream takes a pass too.
        if step == 3 {
            list.clear();
            list.render(pass)?;
            compute.submit(&list)?;
        } else {
            submit(device, |list| list.render(pass))?;
        }
        canvas.shows(step, |_, _| color)?;
    }
    Ok(())
}
