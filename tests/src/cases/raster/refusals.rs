//! Bad input to a pass is a clear error, and changes nothing.

use crossrhi::{
    Aspect, Attachment, ClearValue, Format, ImageDesc, IndexFormat, RenderPassDesc, ResourceSetDesc,
};

use super::canvas::{ALL, Canvas, GREEN, RED, RGBA, Rect, painted};
use crate::check::refused;
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(targets_that_do_not_suit_a_pass_are_refused),
        device(state_out_of_range_is_refused_and_the_pass_goes_on),
        device(draws_past_their_buffers_are_refused_and_the_pass_goes_on),
        device(a_draw_names_the_set_or_the_constants_that_it_lacks),
        device(a_pass_cannot_read_what_it_writes),
    ]
}

fn targets_that_do_not_suit_a_pass_are_refused(target: &Target) -> Verdict {
    let (canvas, other) = (Canvas::open(target)?, Canvas::open(target)?);
    let make = |desc: ImageDesc<'_>| canvas.device.new_image(&desc);
    let (texture, cube) =
        (make(ImageDesc::d2(RGBA, [16; 2]))?, make(ImageDesc::cube(RGBA, 16).mips(2).target())?);
    let (samples, depth) = (canvas.target(RGBA, 4)?, canvas.target(Format::Depth32FloatStencil8, 1)?);
    let (curved, new) = (canvas.target(Format::Rgba8Srgb, 1)?, RenderPassDesc::new);
    for (desc, words) in [
        (new(), &["no target"][..]),
        (new().color(&texture), &["colour target 0", "not made as a target"]),
        (new().color(&cube), &["one mip and one layer"]),
        (new().color(canvas.image.region([0; 3], [4, 4, 1])), &["\"canvas\"", "no region"]),
        (new().color(&other.image), &["another device"]),
        (new().color(&depth), &["Depth32FloatStencil8"]),
        (new().depth(&canvas.image), &["the depth target", "Rgba8Unorm"]),
        (new().depth(depth.slice().aspect(Aspect::Depth)), &["all of its aspects"]),
        (new().depth(Attachment::new(&depth).clear(ClearValue::Depth(1.5))), &["1.5"]),
        (new().color(Attachment::new(&canvas.image).clear([1u32; 4])), &["Uint", "Rgba8Unorm"]),
        (canvas.cleared().color(cube.mip(1).layer(0)).area([4; 2], [5; 2]), &["[5, 5] at [4, 4]", "[8, 8]"]),
        (canvas.cleared().area([0; 2], [0, 4]), &["is empty"]),
        (new().color(Attachment::new(&canvas.image).depth_slice(0)), &["no depth_slice"]),
        (new().color(canvas.image.slice().view_as(Format::Rgba8Srgb)), &["srgb_views"]),
        (new().color(canvas.image.slice().view_as(Format::R32Uint)), &["cannot be seen as R32Uint"]),
        (canvas.cleared().color(&samples), &["4 sample"]),
        (new().color(Attachment::new(&samples).resolve(&curved)), &["resolve into", "Rgba8Srgb"]),
        (new().color(Attachment::new(&samples).resolve(cube.mip(1).layer(0))), &["[8, 8]"]),
        (new().color(Attachment::new(cube.mip(0).layer(0)).resolve(&canvas.image)), &["1 into 1"]),
        ((0..100).fold(new(), |desc, _| desc.color(&canvas.image)), &["max_color_targets"]),
    ] {
        refused(canvas.device.render_pass(&desc.label("sky")), &[&["\"sky\""], words].concat());
    }
    refused(samples.to_vec::<u8>(), &["4 samples"]);
    refused(
        other.device.command_list().render(canvas.device.render_pass(&canvas.cleared())?),
        &["another device"],
    );
    Ok(())
}

fn state_out_of_range_is_refused_and_the_pass_goes_on(target: &Target) -> Verdict {
    let (canvas, other) = (Canvas::open(target)?, Canvas::open(target)?);
    let (bytes, set) = (canvas.buffer(&[0u8; 64])?, canvas.device.new_resource_set(&ResourceSetDesc::new())?);
    canvas.render(canvas.cleared().label("sky"), |pass| {
        canvas.draw(pass, canvas.desc(), &ALL.triangles(0.0, RED))?;
        let curved = canvas.pipeline(canvas.untargeted().color(Format::Rgba8Srgb).label("curved"))?;
        refused(
            pass.set_pipeline(&curved),
            &["\"sky\"", "\"curved\"", "target 0 is Rgba8Srgb, and that of the pass Rgba8Unorm"],
        );
        refused(
            pass.set_pipeline(&canvas.pipeline(canvas.desc().samples(4))?),
            &["4 samples, and the pass 1"],
        );
        refused(pass.set_pipeline(&other.pipeline(other.desc())?), &["another device", "each `open`"]);
        refused(pass.set_resources(u32::MAX, &set), &["max_sets"]);
        refused(
            pass.set_resources(0, &other.device.new_resource_set(&ResourceSetDesc::new())?),
            &["another device"],
        );
        refused(pass.set_constants(&[0u8; 4096]), &["max_constants_size"]);
        refused(pass.set_vertex_buffer(u32::MAX, &bytes), &["max_vertex_buffers"]);
        refused(pass.set_vertex_buffer(0, bytes.slice(2..)), &["offset 2"]);
        refused(pass.set_vertex_buffer(0, bytes.slice(..65)), &["outside the buffer"]);
        refused(pass.set_vertex_buffer(0, &other.buffer(&[0u8; 4])?), &["another device"]);
        refused(pass.set_index_buffer(bytes.slice(2..), IndexFormat::U32), &["offset 2"]);
        refused(pass.set_index_buffer(bytes.slice(..3), IndexFormat::U16), &["3 bytes"]);
        for (origin, extent) in
            [(0.0, 0.0), (0.0, -1.0), (0.0, f32::NAN), (f32::NAN, 1.0), (0.0, 1e9), (-1e9, 1.0)]
        {
            refused(pass.set_viewport([0.0, origin], [1.0, extent], 0.0..=1.0), &["viewport"]);
        }
        refused(pass.set_viewport([0.0; 2], [1.0; 2], 0.0..=1.5), &["1.5"]);
        refused(pass.set_scissor([1, 0], [16, 1]), &["outside the targets"]);
        refused(pass.set_scissor([0, 2], [1, u32::MAX]), &["outside the targets"]);
        for width in [0.5, 1e9, f32::NAN] {
            refused(pass.set_line_width(width), &["max_line_width"]);
        }
        pass.set_vertex_buffer(0, &canvas.buffer(&Rect(2..16, 0..9).triangles(0.0, GREEN))?)?;
        Ok(pass.draw(0..6, 0..1)?)
    })?;
    canvas.shows("the sound draws", painted(&[(ALL, RED), (Rect(2..16, 0..9), GREEN)]))
}

#[expect(clippy::reversed_empty_ranges)]
fn draws_past_their_buffers_are_refused_and_the_pass_goes_on(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (vertices, words) =
        (canvas.buffer(&ALL.triangles(0.0, RED))?, canvas.buffer(&[0u32, 1, 2, 3, 4, 5])?);
    let instanced = crossrhi::VertexLayout::per_instance(8).attribute(5, Format::R32Uint, 0);
    canvas.render(canvas.cleared(), |pass| {
        refused(pass.draw(0..3, 0..1), &["no pipeline"]);
        pass.set_pipeline(&canvas.pipeline(canvas.desc().vertex_buffer(instanced).label("mesh"))?)?;
        pass.set_vertex_buffer(0, vertices.slice(..95))?;
        refused(pass.draw(0..3, 0..1), &["\"mesh\"", "slot 1"]);
        // The last element needs no padding.
        pass.set_vertex_buffer(1, words.slice(..20))?;
        refused(pass.draw(0..6, 0..1), &["vertices 0..6", "slot 0", "has 5"]);
        refused(pass.draw(0..3, 3..4), &["instances 3..4", "slot 1", "has 3"]);
        refused(pass.draw(3..0, 0..1), &["ends before it starts"]);
        refused(pass.draw(u32::MAX - 1..u32::MAX, 0..1), &["has 5"]);
        refused(pass.draw_indexed(0..3, 0, 0..1), &["no index buffer"]);
        refused(pass.draw_indexed_indirect(words.slice(..20)), &["no index buffer"]);
        pass.set_index_buffer(&words, IndexFormat::U32)?;
        refused(pass.draw_indexed(1..7, 0, 0..1), &["indices 1..7", "has 6"]);
        refused(pass.draw_indexed(0..3, 0, 0..4), &["instances 0..4"]);
        refused(pass.draw_indirect(words.slice(..20)), &["16-byte"]);
        refused(pass.draw_indirect(words.slice(2..18)), &["offset 2"]);
        let most = u64::from(canvas.device.info().limits.max_indirect_draws);
        refused(
            pass.draw_indirect(&canvas.device.allocate(16 * most + 16, crossrhi::Memory::Device)?),
            &["max_indirect_draws"],
        );
        pass.set_vertex_buffer(0, vertices.slice(96..))?;
        refused(pass.draw_indexed(0..3, 0, 0..1), &["has 0"]);
        pass.draw_indexed_indirect(&canvas.buffer(&[3u32, 1, 0, 0, 0])?)?;
        pass.set_vertex_buffer(0, &vertices)?;
        Ok(pass.draw_indexed(0..6, 0, 2..3)?)
    })?;
    canvas.shows("the sound draw", |_, _| RED)
}

fn a_draw_names_the_set_or_the_constants_that_it_lacks(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let fragment = canvas.shader(
        "var<immediate> scale: f32; @group(1) @binding(3) var<uniform> tint: vec4f;
        @fragment fn main() -> @location(0) vec4f { return tint * scale; }",
    )?;
    let (tint, named) = (canvas.buffer(&[0.0f32, 0.5, 0.0, 0.5])?, "\"tint\" (set 1, binding 3)");
    let set = |desc: ResourceSetDesc<'_>| canvas.device.new_resource_set(&desc.label("material"));
    canvas.render(canvas.cleared(), |pass| {
        pass.set_pipeline(&canvas.pipeline(canvas.desc().fragment(&fragment))?)?;
        pass.set_vertex_buffer(0, &canvas.buffer(&ALL.triangles(0.0, RED))?)?;
        pass.set_constants(&[2.0f32; 2])?;
        refused(pass.draw(0..6, 0..1), &["4 bytes of constants, not 8"]);
        pass.set_constants(&2.0f32)?;
        refused(pass.draw(0..6, 0..1), &[named, "no set 1"]);
        for (desc, word) in [
            (ResourceSetDesc::new().buffer(2, &tint), "\"material\" lacks it"),
            (ResourceSetDesc::new().image(3, &canvas.image), "takes a buffer"),
            (ResourceSetDesc::new().buffer(3, tint.slice(..12)), "min_size (16)"),
        ] {
            pass.set_resources(1, &set(desc)?)?;
            refused(pass.draw(0..6, 0..1), &[named, word]);
        }
        pass.set_resources(1, &set(ResourceSetDesc::new().buffer(3, &tint))?)?;
        Ok(pass.draw(0..6, 0..1)?)
    })?;
    canvas.shows("the sound draw", |_, _| GREEN)
}

fn a_pass_cannot_read_what_it_writes(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (device, mut list) = (&canvas.device, canvas.device.command_list());
    let fetch = canvas.shader(
        "@group(0) @binding(0) var last: texture_2d<f32>;
        @fragment fn main() -> @location(0) vec4f { return textureLoad(last, vec2i(), 0); }",
    )?;
    let mut pass = device.render_pass(&canvas.cleared())?;
    pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().image(0, &canvas.image))?)?;
    canvas.draw(&mut pass, canvas.desc().fragment(&fetch), &ALL.triangles(0.0, RED))?;
    refused(list.render(pass), &["reads what it draws to", "\"canvas\""]);
    refused(list.render(device.render_pass(&canvas.cleared().color(&canvas.image))?), &["already a target"]);

    let store = canvas.shader(
        "@group(0) @binding(0) var<storage, read_write> word: u32;
        @fragment fn main() -> @location(0) vec4f { word = 1; return vec4f(); }",
    )?;
    let (mut pass, words) = (device.render_pass(&canvas.cleared())?, canvas.buffer(&[0u32; 4])?);
    pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().buffer(0, &words))?)?;
    canvas.draw(&mut pass, canvas.desc().fragment(&store), &ALL.triangles(0.0, RED))?;
    pass.draw_indirect(&words)?;
    refused(list.render(pass), &["reads what it stores to"]);
    assert!(list.is_empty());

    // Another mip of the target is another matter.
    let mips = device.new_image(&ImageDesc::d2(RGBA, [32; 2]).mips(2).target())?;
    mips.region([0; 3], [1; 3]).upload(&GREEN)?;
    canvas.render(RenderPassDesc::new().color(mips.mip(1)), |pass| {
        pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().image(0, mips.mip(0)))?)?;
        canvas.draw(pass, canvas.desc().fragment(&fetch), &ALL.triangles(0.0, RED))
    })?;
    super::canvas::shows(mips.mip(1), 0, "the next mip", |_, _| GREEN)
}
