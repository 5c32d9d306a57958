//! Colour targets: clears, blending, several at once, and samples.

use crossrhi::{
    Attachment, Blend, BlendFactor, BlendOp, ColorState, Format, ImageDesc, RenderPassDesc, ResourceSetDesc,
};

use super::canvas::{ALL, Canvas, Color, GREEN, NOTHING, RED, RGBA, Rect, painted, shows, vertex};
use crate::{Case, Target, Verdict, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["raster":
        device(a_pass_draws_to_one_mip_of_one_face),
        device(each_factor_and_operation_blends_by_its_equation),
        device(several_targets_have_their_own_formats_blends_and_masks),
        device(samples_are_averaged_or_read_one_by_one),
        device(alpha_decides_the_coverage),
    ]
}

fn a_pass_draws_to_one_mip_of_one_face(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let cube = canvas.device.new_image(&ImageDesc::cube(RGBA, 32).mips(2).target())?;
    let face = Attachment::new(cube.mip(1).layer(4)).clear([0.0, 1.0, 0.0, 1.0]);
    let rect = Rect(3..9, 1..4);
    canvas.render(RenderPassDesc::new().color(face), |pass| {
        canvas.draw(pass, canvas.desc(), &rect.triangles(0.0, RED))
    })?;
    for (mip, layer) in [(0, 4), (1, 3), (1, 5)] {
        shows(cube.mip(mip).layer(layer), 0, "another face", |_, _| NOTHING)?;
    }
    shows(cube.mip(1).layer(4), 0, "the face", painted(&[(ALL, GREEN), (rect, RED)]))
}

fn each_factor_and_operation_blends_by_its_equation(target: &Target) -> Verdict {
    use BlendFactor as F;
    let canvas = Canvas::open(target)?;
    let (drawn, stored, constant): (Color, Color, _) =
        ([200, 40, 120, 153], [30, 220, 90, 204], [0.1, 0.3, 0.7, 0.9]);
    let [src, dst] = [drawn, stored].map(|color| color.map(|channel| f32::from(channel) / 255.0));
    let weight = |factor, channel: usize| match factor {
        F::Zero => 0.0,
        F::One => 1.0,
        F::Src => src[channel],
        F::OneMinusSrc => 1.0 - src[channel],
        F::SrcAlpha => src[3],
        F::OneMinusSrcAlpha => 1.0 - src[3],
        F::Dst => dst[channel],
        F::OneMinusDst => 1.0 - dst[channel],
        F::DstAlpha => dst[3],
        F::OneMinusDstAlpha => 1.0 - dst[3],
        F::Constant => constant[channel],
        F::OneMinusConstant => 1.0 - constant[channel],
        _ if channel == 3 => 1.0,
        _ => src[3].min(1.0 - dst[3]),
    };
    let blends = [
        Blend::ALPHA,
        Blend::PREMULTIPLIED,
        Blend::ADD,
        Blend::new(F::Src, BlendOp::Add, F::OneMinusDst),
        Blend::new(F::OneMinusSrc, BlendOp::Subtract, F::OneMinusDstAlpha),
        Blend::new(F::Dst, BlendOp::ReverseSubtract, F::DstAlpha),
        Blend::new(F::Constant, BlendOp::Add, F::OneMinusConstant).alpha(F::Zero, BlendOp::Add, F::One),
        Blend::new(F::SrcAlphaSaturated, BlendOp::Add, F::Zero),
        Blend::new(F::One, BlendOp::Min, F::One).alpha(F::One, BlendOp::Max, F::One),
    ];
    canvas.render(RenderPassDesc::new().color(Attachment::new(&canvas.image).clear(dst)), |pass| {
        pass.set_blend_constant(constant);
        (0..).zip(blends).try_for_each(|(y, blend)| {
            let desc = canvas.untargeted().color(ColorState::new(RGBA).blend(blend));
            canvas.draw(pass, desc, &Rect(0..16, y..y + 1).triangles(0.0, drawn))
        })
    })?;
    let mixed = |blend: &Blend, channel: usize| {
        let (ours, op, theirs) = if channel == 3 { blend.alpha } else { blend.color };
        let (a, b) = (src[channel] * weight(ours, channel), dst[channel] * weight(theirs, channel));
        let value: f32 = match op {
            BlendOp::Add => a + b,
            BlendOp::Subtract => a - b,
            BlendOp::ReverseSubtract => b - a,
            BlendOp::Min => a.min(b),
            _ => a.max(b),
        };
        (value * 255.0).round() as u8
    };
    let row = |y: u32| {
        blends.get(y as usize).map_or(stored, |blend| std::array::from_fn(|channel| mixed(blend, channel)))
    };
    shows(canvas.image.slice(), 2, "each blend", |_, y| row(y))
}

fn several_targets_have_their_own_formats_blends_and_masks(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    require(canvas.device.info().features.independent_blend, "all targets are blended alike")?;
    let fragment = canvas.shader(
        "struct Out { @location(0) a: vec4f, @location(1) b: vec4f, @location(2) c: i32 }
        @fragment fn main(v: Vertex) -> Out { return Out(v.color, vec4f(0.5), -i32(v.place.x)); }",
    )?;
    let (curved, numbers) = (canvas.target(Format::Bgra8Srgb, 1)?, canvas.target(Format::R32Sint, 1)?);
    let desc = (canvas.untargeted().fragment(&fragment).color(ColorState::new(RGBA).blend(Blend::ADD)))
        .color(ColorState::new(Format::Bgra8Srgb).write_mask([true, false, false, true]))
        .color(Format::R32Sint);
    let targets = canvas.cleared().color(&curved).color(Attachment::new(&numbers).clear([7i32; 4]));
    let rect = Rect(4..12, 0..16);
    canvas
        .render(targets, |pass| canvas.draw(pass, desc, &rect.triangles(0.0, [10, 20, 30, 40]).repeat(2)))?;
    canvas.shows("the sum", painted(&[(rect.clone(), [20, 40, 60, 80])]))?;
    shows(curved.slice(), 1, "the masked target", painted(&[(rect.clone(), [0, 0, 188, 128])]))?;
    shows(numbers.slice(), 0, "the integers", |x, y| {
        if rect.has(x, y) { -(x as i32) } else { 7 }.to_ne_bytes()
    })
}

fn samples_are_averaged_or_read_one_by_one(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let samples = canvas.target(RGBA, 4)?;
    // Two of the four standard samples lie in each half of a pixel.
    let left = [[-20.0, 8.0], [5.5, 60.0], [5.5, -60.0]].map(|at| vertex(at, 0.0, [200, 100, 0, 252]));
    let resolved =
        RenderPassDesc::new().color(Attachment::new(&samples).clear([0.0; 4]).resolve(&canvas.image));
    canvas.render(resolved, |pass| canvas.draw(pass, canvas.desc().samples(4), &left))?;
    let rects = [(Rect(0..5, 0..16), [200, 100, 0, 252]), (Rect(5..6, 0..16), [100, 50, 0, 126])];
    shows(canvas.image.slice(), 1, "the resolved edge", painted(&rects))?;

    let each = canvas.shader(
        "@group(0) @binding(0) var samples: texture_multisampled_2d<f32>;
        @fragment fn main(v: Vertex) -> @location(0) vec4f {
            var out: vec4f;
            for (var i = 0; i < 4; i++) { out[i] = textureLoad(samples, vec2i(v.place.xy), i).r; }
            return out;
        }",
    )?;
    canvas.render(canvas.cleared(), |pass| {
        pass.set_resources(0, &canvas.device.new_resource_set(&ResourceSetDesc::new().image(0, &samples))?)?;
        canvas.draw(pass, canvas.desc().fragment(&each), &ALL.triangles(0.0, RED))
    })?;
    canvas.shows(
        "each sample",
        painted(&[(Rect(0..5, 0..16), [200; 4]), (Rect(5..6, 0..16), [200, 0, 200, 0])]),
    )
}

fn alpha_decides_the_coverage(target: &Target) -> Verdict {
    let canvas = Canvas::open(target)?;
    let (samples, solid) = (canvas.target(RGBA, 4)?, Rect(8..16, 0..16));
    let resolved =
        RenderPassDesc::new().color(Attachment::new(&samples).clear([0.0; 4]).resolve(&canvas.image));
    let both = [ALL.triangles(0.0, [255, 0, 0, 0]), solid.triangles(0.0, GREEN)].concat();
    canvas.render(resolved, |pass| canvas.draw(pass, canvas.desc().samples(4).alpha_to_coverage(), &both))?;
    canvas.shows("a clear and a solid rectangle", painted(&[(solid, GREEN)]))
}
