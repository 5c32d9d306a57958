//! What each setting of a sampler does.

use crossrhi::{
    AddressMode, BorderColor, CompareOp, Device, Filter, Format, Image, ImageDesc, ResourceSetDesc,
    SamplerDesc,
};

use super::open_textured;
use super::probe::{FULL, Probe, RGBA, mapped};
use crate::check::refused;
use crate::{Case, Target, Verdict, assert_computed, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["resources":
        device(each_axis_has_its_own_address_mode),
        device(the_border_has_its_colour),
        device(each_filter_applies_where_it_should),
        device(the_level_of_detail_is_biased_and_then_clamped),
        device(anisotropy_keeps_a_slant_sharper),
        device(each_comparison_tests_the_reference_against_the_texel),
        device(a_linear_comparison_weighs_its_tests),
        device(settings_out_of_range_are_refused),
    ]
}

/// An image, and a probe that samples it.
struct Bench {
    image: Image,
    probe: Probe,
}

impl Bench {
    /// 8 x 8 with four mips, sampled at `p.xy` and the level `p.w`.
    fn plane(device: &Device) -> Verdict<Self> {
        let probe = Probe::new(
            device,
            &["t: texture_2d<f32>", "s: sampler"],
            "place(textureSampleLevel(t, s, p.xy, p.w))",
        )?;
        Ok(Self { image: mapped(device, ImageDesc::d2(RGBA, [8; 2]).mips(4))?, probe })
    }

    /// The depths 0.25 and 0.75, compared at `p.x` with `p.y`.
    fn depths(device: &Device) -> Verdict<Self> {
        let image = device.new_image(&ImageDesc::d2(Format::Depth32Float, [2, 1]))?;
        image.upload(&[0.25f32, 0.75])?;
        let compare = "textureSampleCompareLevel(t, s, vec2(p.x, 0.5), p.y)";
        Ok(Self {
            image,
            probe: Probe::new(device, &["t: texture_depth_2d", "s: sampler_comparison"], compare)?,
        })
    }

    #[track_caller]
    fn gives(&self, desc: SamplerDesc<'_>, pairs: impl IntoIterator<Item = ([f32; 4], [f32; 4])>) -> Verdict {
        let label = format!("{desc:?}");
        let sampler = self.image.device().new_sampler(&desc.label(&label))?;
        self.probe.gives(ResourceSetDesc::new().image(0, &self.image).sampler(1, &sampler), pairs)
    }
}

fn each_axis_has_its_own_address_mode(target: &Target) -> Verdict {
    use AddressMode::{Clamp, Mirror, Repeat};
    let device = open_textured(target)?;
    let probe = Probe::new(
        &device,
        &["t: texture_3d<f32>", "s: sampler"],
        "place(textureSampleLevel(t, s, (p.xyz + 0.5) / 4, 0))",
    )?;
    let bench = Bench { image: mapped(&device, ImageDesc::d3(RGBA, [4; 3]))?, probe };
    for modes in [[Clamp, Repeat, Mirror], [Mirror, Clamp, Repeat], [Repeat, Mirror, Clamp]] {
        let pairs = (-9i8..13).map(|at| {
            let [x, y, z] = modes.map(|mode| match mode {
                Repeat => at.rem_euclid(4),
                Mirror => at.rem_euclid(8).min(7 - at.rem_euclid(8)),
                _ => at.clamp(0, 3),
            });
            ([at.into(); 4], [x, y, z, 0].map(f32::from))
        });
        bench.gives(SamplerDesc::new(Filter::Nearest).address(modes), pairs)?;
    }
    Ok(())
}

fn the_border_has_its_colour(target: &Target) -> Verdict {
    let bench = Bench::plane(&open_textured(target)?)?;
    let modes = [AddressMode::Border, AddressMode::Clamp, AddressMode::Clamp];
    for (border, colour) in [
        (BorderColor::Transparent, [0.0; 4]),
        (BorderColor::Black, [0.0, 0.0, 0.0, FULL]),
        (BorderColor::White, [FULL; 4]),
    ] {
        let pairs = [
            ([1.1, 0.3, 0.0, 0.0], colour),
            ([-0.1, 0.3, 0.0, 0.0], colour),
            ([0.3, 1.1, 0.0, 0.0], [2.0, 7.0, 0.0, 0.0]),
        ];
        bench.gives(SamplerDesc::new(Filter::Nearest).address(modes).border(border), pairs)?;
    }
    Ok(())
}

fn each_filter_applies_where_it_should(target: &Target) -> Verdict {
    let bench = Bench::plane(&open_textured(target)?)?;
    // This is 2.75 texels into mip 0 and 1.375 into mip 1, and a texel's value holds at its centre.
    let at = |level| [0.34375, 0.0, 0.0, level];
    let nearest = || SamplerDesc::new(Filter::Nearest);
    for (desc, [magnified, minified, between]) in [
        (nearest(), [[2.0, 0.0], [1.0, 1.0], [2.0, 0.0]]),
        (nearest().magnify(Filter::Linear), [[2.25, 0.0], [1.0, 1.0], [2.0, 0.0]]),
        (nearest().minify(Filter::Linear), [[2.0, 0.0], [0.875, 1.0], [2.25, 0.0]]),
        (nearest().mip_filter(Filter::Linear), [[2.0, 0.0], [1.0, 1.0], [1.75, 0.25]]),
        (SamplerDesc::new(Filter::Linear), [[2.25, 0.0], [0.875, 1.0], [1.906, 0.25]]),
    ] {
        let pairs = [(-1.0, magnified), (1.0, minified), (0.25, between)];
        bench.gives(desc, pairs.map(|(level, [x, mip])| (at(level), [x, 0.0, 0.0, mip])))?;
    }
    Ok(())
}

fn the_level_of_detail_is_biased_and_then_clamped(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    require(device.info().limits.max_lod_bias >= 2, "the device has no bias")?;
    let bench = Bench::plane(&device)?;
    for (bias, lowest, highest) in [(0.0, 0.0, 100.0), (0.0, 0.5, 2.25), (1.5, 0.0, 100.0), (-1.0, 1.0, 1.75)]
    {
        let pairs = [0.0f32, 0.75, 2.5, 3.0, 9.0].map(|level| {
            ([0.0, 0.0, 0.0, level], [0.0, 0.0, 0.0, (level + bias).clamp(lowest, highest).min(3.0)])
        });
        let desc = SamplerDesc::new(Filter::Nearest).mip_filter(Filter::Linear);
        bench.gives(desc.lod_bias(bias).lod(lowest..=highest), pairs)?;
    }
    Ok(())
}

/// How the samples are taken is the device's choice, but they come from a finer mip.
fn anisotropy_keeps_a_slant_sharper(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let most = device.info().limits.max_anisotropy;
    require(most >= 4, "the device has no anisotropic filter")?;
    let image = mapped(&device, ImageDesc::d2(RGBA, [16; 2]).mips(5))?;
    let sample = "place(textureSampleGrad(t, s, vec2(0.5), p.xy, p.zw))";
    let probe = Probe::new(&device, &["t: texture_2d<f32>", "s: sampler"], sample)?;
    let mip = |samples| -> Verdict<f32> {
        let sampler = device.new_sampler(&SamplerDesc::new(Filter::Linear).anisotropy(samples))?;
        let bound = ResourceSetDesc::new().image(0, &image).sampler(1, &sampler);
        Ok(probe.read(bound, &[[0.5f32, 0.0, 0.0, 0.0625]])?[0][3])
    };
    let (plain, sharp) = (mip(1)?, mip(most)?);
    assert_computed!(
        (plain - 3.0).abs() < 0.25 && sharp < 2.0,
        "the mip is {plain}, and {sharp} with anisotropy"
    );
    Ok(())
}

fn each_comparison_tests_the_reference_against_the_texel(target: &Target) -> Verdict {
    let bench = Bench::depths(&open_textured(target)?)?;
    for (test, passes) in [
        (CompareOp::Never, [0u8, 0, 0]),
        (CompareOp::Less, [1, 0, 0]),
        (CompareOp::Equal, [0, 1, 0]),
        (CompareOp::LessOrEqual, [1, 1, 0]),
        (CompareOp::Greater, [0, 0, 1]),
        (CompareOp::NotEqual, [1, 0, 1]),
        (CompareOp::GreaterOrEqual, [0, 1, 1]),
        (CompareOp::Always, [1, 1, 1]),
    ] {
        let pairs = [0.5, 0.75, 1.0]
            .into_iter()
            .zip(passes)
            .map(|(depth, passes)| ([0.75, depth, 0.0, 0.0], [passes.into(); 4]));
        bench.gives(SamplerDesc::new(Filter::Nearest).compare(test), pairs)?;
    }
    Ok(())
}

fn a_linear_comparison_weighs_its_tests(target: &Target) -> Verdict {
    let bench = Bench::depths(&open_textured(target)?)?;
    let pairs = [0.0, 0.25, 0.5, 1.0].map(|weight| ([0.25 + weight / 2.0, 0.5, 0.0, 0.0], [weight; 4]));
    bench.gives(SamplerDesc::new(Filter::Linear).compare(CompareOp::Less), pairs)
}

fn settings_out_of_range_are_refused(target: &Target) -> Verdict {
    let device = open_textured(target)?;
    let (limits, odd) = (&device.info().limits, || SamplerDesc::new(Filter::Linear).label("odd"));
    let bias = limits.max_lod_bias as f32;
    for (desc, words) in [
        (odd().lod(2.0..=1.0), "levels of detail"),
        (odd().lod(-1.0..=1.0), "levels of detail"),
        (odd().lod(0.0..=f32::NAN), "levels of detail"),
        (odd().lod_bias(-bias - 0.5), "max_lod_bias"),
        (odd().lod_bias(f32::NAN), "max_lod_bias"),
        (odd().anisotropy(0), "max_anisotropy"),
        (odd().anisotropy(limits.max_anisotropy + 1), "max_anisotropy"),
    ] {
        refused(device.new_sampler(&desc), &["\"odd\"", words]);
    }
    Ok(device.new_sampler(&odd().lod_bias(bias).anisotropy(limits.max_anisotropy)).map(drop)?)
}
