//! WGSL's vertex and fragment shaders are as safe as its kernels.

use crossrhi::reflect::ResourceLayout;
use crossrhi::{
    Attachment, CompareOp, DepthState, Device, ErrorKind, Format, Image, ImageDesc, Memory, RenderPassDesc,
    RenderPipelineDesc, ResourceSet, ResourceSetDesc, Scalar, Shader, VertexLayout,
};

use super::probe::{Probe, RGBA, mapped};
use super::set;
use crate::cases::gate::submit;
use crate::check::refused;
use crate::{Case, Stop, Target, Verdict, assert_computed_eq, cases, require};

const STAGES: &str = include_str!("../../../kernels/wgsl/stages.wgsl");

pub(super) fn cases() -> Vec<Case> {
    macro_rules! entries {
        ($($name:ident)*) => {
            [$(Case::device("resources", concat!("a_pipeline_builds/", stringify!($name)), |target| builds(target, stringify!($name)))),*]
        };
    }
    let others = cases!["resources":
        device(wild_accesses_in_both_stages_stay_inside),
        device(both_stages_compute_what_kernels_do),
        device(a_discarded_fragment_serves_derivatives_and_writes_nothing),
        device(a_sample_mask_is_read_and_written),
        device(a_location_past_the_devices_limit_is_refused),
    ];
    let entries = entries! {
        halves sampling offset_gathers cube_arrays loading storing uniform_indices differing_indices built_ins each_sample
    };
    others.into_iter().chain(entries).collect()
}

pub(super) fn open_rendering(target: &Target) -> Verdict<Device> {
    let device = target.open()?;
    require(device.info().features.rendering, "the device lacks the feature rendering")?;
    Ok(device)
}

/// Draws one triangle over all of `image`, with `bound` as set 0.
pub(super) fn cover(image: &Image, [vertex, fragment]: &[Shader; 2], bound: &ResourceSet) -> Verdict {
    let (device, samples) = (image.device(), image.info().samples);
    let desc = RenderPipelineDesc::new(vertex).fragment(fragment).color(image.format()).samples(samples);
    let mut pass = device.render_pass(&RenderPassDesc::new().color(Attachment::new(image)))?;
    pass.set_pipeline(&device.new_render_pipeline(&desc)?)?;
    pass.set_resources(0, bound)?;
    pass.draw(0..3, 0..1)?;
    Ok(submit(device, |list| list.render(pass))?.wait()?)
}

fn compile_pair(device: &Device, wgsl: &str) -> Verdict<[Shader; 2]> {
    let wgsl = format!(
        "{wgsl} fn corner(index: u32) -> vec4f {{ return vec4(vec2f(vec2(index & 1, index >> 1)) * 4 - 1, 0, 1); }}"
    );
    Ok([
        crossrhi::compile_shader(device, &wgsl, "vertex")?,
        crossrhi::compile_shader(device, &wgsl, "fragment")?,
    ])
}

/// The driver compiles the entry point, and the validation layer has no objection.
fn builds(target: &Target, entry: &str) -> Verdict {
    let device = open_rendering(target)?;
    let shader = match crossrhi::compile_shader(&device, STAGES, entry) {
        Err(error) if error.kind() == ErrorKind::Unsupported && error.to_string().contains("needs") => {
            return Err(Stop::unsupported(error));
        }
        shader => shader?,
    };
    let (vertex, depth) = (
        crossrhi::compile_shader(&device, STAGES, "vertex")?,
        DepthState::new(Format::Depth16Unorm, CompareOp::Less),
    );
    let (desc, attribute) = match entry {
        "halves" => (RenderPipelineDesc::new(&shader), (0, Format::Rgba16Float)),
        _ => (RenderPipelineDesc::new(&vertex).fragment(&shader), (5, Format::Rgb32Float)),
    };
    let buffer = VertexLayout::per_vertex(12).attribute(attribute.0, attribute.1, 0);
    let colors = shader.layout().outputs.iter().map(|output| match output.scalar {
        Scalar::Uint => Format::R32Uint,
        Scalar::Sint => Format::R32Sint,
        _ => Format::R32Float,
    });
    let pipeline = device.new_render_pipeline(
        &colors.fold(desc.vertex_buffer(buffer).depth(depth), RenderPipelineDesc::color),
    )?;
    let bound = |wanted: &ResourceLayout| pipeline.resources().iter().any(|it| it.name == wanted.name);
    assert!(shader.layout().resources.iter().all(bound), "{:?}", pipeline.resources());
    Ok(())
}

fn wild_accesses_in_both_stages_stay_inside(target: &Target) -> Verdict {
    const WILD: &str = "
        @group(0) @binding(0) var<storage> words: array<u32>;
        @group(0) @binding(1) var map: texture_2d<f32>;
        struct Between { @builtin(position) at: vec4f, @location(0) @interpolate(flat) found: vec2u }
        var<private> kept: array<u32, 3>;
        fn wild() -> vec2u {
            let far = words[0];
            var own: array<u32, 5>;
            own[4] = words[far] / words[1];
            own[far] = 7;
            kept[2] += 1u << far;
            kept[far] += 1;
            let texel = textureLoad(map, vec2(far), far) * 255;
            return vec2(own[far] + own[words[1]] + kept[far], u32(round(texel.x + texel.w)));
        }
        @vertex fn vertex(@builtin(vertex_index) index: u32) -> Between { return Between(corner(index), wild()); }
        @fragment fn fragment(in: Between) -> @location(0) vec4u { return vec4(in.found, wild()); }";
    let device = open_rendering(target)?;
    let words = device.buffer_from(&[0x8000_0003u32, 0, 50, 999], Memory::Device)?;
    let map = mapped(&device, ImageDesc::d2(RGBA, [8; 2]).mips(2))?;
    let image = device.new_image(&ImageDesc::d2(Format::Rgba32Uint, [2; 2]).target())?;
    let bound = set(&device, ResourceSetDesc::new().buffer(0, words.slice(..12)).image(1, &map))?;
    cover(&image, &compile_pair(&device, WILD)?, &bound)?;
    let found = [50 + (1 << 3), 3 * 16 + 16];
    assert_computed_eq!(image.to_vec::<[u32; 2]>()?, [found; 8]);
    Ok(())
}

fn both_stages_compute_what_kernels_do(target: &Target) -> Verdict {
    const BOTH: &str = "
        struct Aligned { @align(16) v: u32 }
        struct Given { nan: f32, aligned: Aligned, last: u32 }
        @group(0) @binding(0) var<uniform> given: Given;
        struct Between { @builtin(position) at: vec4f, @location(0) @interpolate(flat) found: vec2u }
        fn found() -> vec2u {
            let zero = vec2u();
            let holed = vec4(zero, 7, 9) + vec4(vec2u(), 7, 9).y;
            return vec2(dot(holed, vec4(1000, 100, 10, 1)), given.aligned.v * given.last + u32(given.nan != given.nan));
        }
        @vertex fn vertex(@builtin(vertex_index) index: u32) -> Between { return Between(corner(index), found()); }
        @fragment fn fragment(in: Between) -> @location(0) vec4u { return vec4(in.found, found()); }";
    let device = open_rendering(target)?;
    let given =
        device.buffer_from(&[f32::NAN.to_bits(), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11], Memory::Device)?;
    let image = device.new_image(&ImageDesc::d2(Format::Rgba32Uint, [2; 2]).target())?;
    cover(&image, &compile_pair(&device, BOTH)?, &set(&device, ResourceSetDesc::new().buffer(0, &given))?)?;
    assert_computed_eq!(image.to_vec::<[u32; 2]>()?, [[79, 4 * 8 + 1]; 8]);
    Ok(())
}

/// The left column is discarded. Each loop would never end there, if a fragment that writes nothing ran on.
fn a_discarded_fragment_serves_derivatives_and_writes_nothing(target: &Target) -> Verdict {
    const DISCARDS: &str = "
        struct Marks { plain: array<u32, 4>, count: atomic<u32>, locks: array<atomic<u32>, 4> }
        @group(0) @binding(0) var<storage, read_write> marks: Marks;
        @group(0) @binding(1) var picture: texture_storage_2d<r32uint, write>;
        fn leave(x: u32) { if x == 0 { discard; } }
        @vertex fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f { return corner(index); }
        @fragment fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4f {
            let pixel = vec2u(at.xy);
            let own = pixel.x + 2 * pixel.y;
            var value = 1.0;
            leave(pixel.x);
            for (var k = 0u; k <= own; k++) { value *= 3; }
            marks.plain[own] = 1;
            textureStore(picture, pixel, vec4(5));
            let earlier = atomicAdd(&marks.count, 1);
            let slope = dpdxFine(value);
            for (; marks.plain[own] < 3; marks.plain[own]++) {}
            while !atomicCompareExchangeWeak(&marks.locks[own], 0, 7).exchanged {}
            if earlier < 2 { return vec4(slope); }
            return vec4(-1);
        }";
    let device = open_rendering(target)?;
    let shaders = compile_pair(&device, DISCARDS)?;
    let marks = device.allocate(36, Memory::Device)?;
    let picture = device.new_image(&ImageDesc::d2(Format::R32Uint, [2; 2]).storage())?;
    let image = device.new_image(&ImageDesc::d2(Format::R32Float, [2; 2]).target())?;
    cover(&image, &shaders, &set(&device, ResourceSetDesc::new().buffer(0, &marks).image(1, &picture))?)?;
    assert_computed_eq!(image.to_vec::<f32>()?, [0.0, 9.0 - 3.0, 0.0, 81.0 - 27.0]);
    assert_computed_eq!(marks.to_vec::<u32>()?, [0, 3, 0, 3, 2, 0, 7, 0, 7]);
    assert_computed_eq!(picture.to_vec::<u32>()?, [0, 5, 0, 5]);
    Ok(())
}

fn a_sample_mask_is_read_and_written(target: &Target) -> Verdict {
    const MASK: &str = "
        struct Out { @location(0) colour: vec4f, @builtin(sample_mask) mask: u32 }
        @vertex fn vertex(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f { return corner(index); }
        @fragment fn fragment(@builtin(sample_mask) covered: u32) -> Out { return Out(vec4(1), covered & 10); }";
    let device = open_rendering(target)?;
    let image = device.new_image(&ImageDesc::d2(RGBA, [2; 2]).samples(4))?;
    cover(&image, &compile_pair(&device, MASK)?, &set(&device, ResourceSetDesc::new())?)?;
    let probe = Probe::new(&device, &["t: texture_multisampled_2d<f32>"], "textureLoad(t, u.xy, u.z)")?;
    let pairs = [(0, 0.0), (1, 1.0), (2, 0.0), (3, 1.0), (u32::MAX, 1.0)];
    probe.gives(
        ResourceSetDesc::new().image(0, &image),
        pairs.map(|(sample, value)| ([1, 1, sample, 0], [value; 4])),
    )
}

fn a_location_past_the_devices_limit_is_refused(target: &Target) -> Verdict {
    let device = open_rendering(target)?;
    for entry in [
        "@vertex fn main(@location(900) far: vec4f) -> @builtin(position) vec4f { return far; }",
        "struct Out { @builtin(position) at: vec4f, @location(900) far: f32 } @vertex fn main() -> Out { return Out(); }",
        "@fragment fn main(@location(900) far: f32) {}",
        "struct Out { @location(900) far: f32 } @fragment fn main() -> Out { return Out(); }",
    ] {
        refused(crossrhi::compile_shader(&device, entry, "main"), &["location 900", "limit"]);
    }
    Ok(())
}
