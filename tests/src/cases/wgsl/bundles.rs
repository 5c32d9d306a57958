//! Kernels that were built ahead of time.

use crossrhi::{
    Bundle, CompileDesc, Device, Dispatch, ErrorKind, Filter, Format, ImageDesc, Kernel, Memory,
    ResourceSetDesc, SamplerDesc,
};

use super::{given_compiler, try_compile};
use crate::cases::gate::submit;
use crate::check::{fails, refused};
use crate::{Case, Stop, Target, Verdict, assert_computed_eq, cases, require};

const SOURCE: &str = include_str!("../../../kernels/wgsl/bundled.wgsl");
const VERSION_1: &[u8] = include_bytes!("../../../kernels/version-1.rhi");

pub(super) fn cases() -> Vec<Case> {
    const BARE: &[(&str, &str)] = &[
        ("RHI_CC", "no-such-compiler"),
        ("RHI_NVRTC", "no-such-compiler"),
        ("RHI_CLANG", "no-such-compiler"),
        ("RHI_CACHE", "/no-such-folder/cache"),
    ];
    const NO_FOLDER: &[(&str, &str)] = &[("RHI_CC", "no-such-compiler"), ("TMPDIR", "/no-such-folder")];
    cases!["wgsl":
        device(a_new_bundle_runs_and_has_the_layouts_of_its_source),
        device(the_first_version_of_a_bundle_runs_with_no_compiler).environment(BARE),
        device(a_bundle_loads_with_no_writable_folder).only("cpu").environment(NO_FOLDER),
        device(a_bundle_that_does_not_fit_says_what_it_holds),
    ]
}

fn load(device: &Device, bundle: &[u8], entry: &str) -> Verdict<crossrhi::Result<Kernel>> {
    rhi_core::backend::toolchain(device).map_err(Stop::unsupported)?;
    // SAFETY: each bundle here is CrossRHI's own, or one that its checksum refuses.
    Ok(unsafe { crossrhi::load(device, bundle, entry) })
}

/// Runs both kernels of `SOURCE`.
fn runs(device: &Device, bundle: &[u8]) -> Verdict {
    let count = match load(device, bundle, "count")? {
        Err(error) if error.to_string().contains("has no code for") => return Err(Stop::unsupported(error)),
        loaded => loaded?,
    };
    let (counts, grid) =
        (device.allocate(32, Memory::Device)?, device.buffer_from(&[2u32, 1, 1], Memory::Device)?);
    refused(device.command_list().dispatch(&count, &[counts.slice(..0)], &[0; 4], [1; 3]), &["min_size"]);
    let dispatches = [Dispatch::new(&count, [1; 3]), Dispatch::indirect(&count, &grid)];
    submit(device, |list| {
        dispatches.into_iter().try_for_each(|it| list.dispatch_with(&it.buffer(&counts).constants(&100u32)))
    })?;
    assert_computed_eq!(counts.to_vec::<u32>()?, [300, 302, 304, 306, 204, 205, 206, 207]);

    let picture = device.new_image(&ImageDesc::d2(Format::Rg8Unorm, [8, 4]).mips(2))?;
    picture.mip(1).upload(&Vec::from_iter((0..8u8).map(|index| [20 * index, 200 - 8 * index])))?;
    let halved = device.new_image(&ImageDesc::d2(Format::Rgba8Unorm, [2, 1]).storage())?;
    let between = device.new_sampler(&SamplerDesc::new(Filter::Linear))?;
    let read = device.new_resource_set(&ResourceSetDesc::new().image(0, &picture).sampler(1, &between))?;
    let (written, halve) = (
        device.new_resource_set(&ResourceSetDesc::new().image(0, &halved))?,
        load(device, bundle, "halve")??,
    );
    submit(device, |list| {
        list.dispatch_with(
            &Dispatch::new(&halve, [2, 1, 1]).resources(1, &read).resources(2, &written).constants(&0u32),
        )
    })?;
    assert_computed_eq!(halved.to_vec::<[u8; 4]>()?, [[50, 180, 0, 255], [90, 164, 0, 255]]);
    Ok(())
}

fn a_new_bundle_runs_and_has_the_layouts_of_its_source(target: &Target) -> Verdict {
    let (device, desc) = (target.open()?, CompileDesc::new(SOURCE));
    let compiled =
        [try_compile(&device, &desc.clone().entry("count"))??, crossrhi::compile(&device, SOURCE, "halve")?];
    // An AMD card's name ends with its target, in brackets.
    let card = device.info().name.rsplit(['(', ')']).nth(1).filter(|_| target.backend() == "hsa");
    let bundle = given_compiler(crossrhi::bundle(&desc, &[card.unwrap_or(target.backend())]))??;
    assert_eq!(bundle.entries, ["count", "halve"]);
    for kernel in compiled {
        assert_eq!(load(&device, &bundle.bytes, kernel.label())??.layout(), kernel.layout());
    }
    runs(&device, &bundle.bytes)
}

fn the_first_version_of_a_bundle_runs_with_no_compiler(target: &Target) -> Verdict {
    runs(&target.open()?, VERSION_1)
}

/// Libraries that are loaded one after another must not be taken for each other.
fn a_bundle_loads_with_no_writable_folder(target: &Target) -> Verdict {
    require(cfg!(target_os = "linux"), "only Linux loads a library from memory")?;
    ["simd128", "simd256"]
        .into_iter()
        .try_for_each(|width| runs(&target.with_option(width).open()?, VERSION_1))
}

fn a_bundle_that_does_not_fit_says_what_it_holds(target: &Target) -> Verdict {
    let (device, end) = (target.open()?, VERSION_1.len() - 1);
    refused(load(&device, VERSION_1, "blur")?, &["\"blur\"", "count, halve for", "spirv", "gfx90a"]);
    let changed = |at: usize| [&VERSION_1[..at], &[VERSION_1[at] ^ 2], &VERSION_1[at + 1..]].concat();
    for (bytes, kind, words) in [
        (changed(end), ErrorKind::Kernel, &["checksum", "count, halve"][..]),
        (VERSION_1[..end].to_vec(), ErrorKind::Kernel, &["checksum"]),
        (VERSION_1[..100].to_vec(), ErrorKind::Kernel, &["after 100 bytes"]),
        (changed(12), ErrorKind::Unsupported, &["version 3"]),
        (SOURCE.into(), ErrorKind::Kernel, &["no kernel bundle"]),
    ] {
        fails(load(&device, &bytes, "count")?, kind, words);
        fails(Bundle::read(bytes), kind, words);
    }
    if target.backend() != "vulkan" {
        let other = crossrhi::bundle(&CompileDesc::new(SOURCE).entry("halve"), &["spirv"])?;
        fails(
            load(&device, &other.bytes, "halve")?,
            ErrorKind::Unsupported,
            &[device.selector(), "halve for spirv"],
        );
    }
    Ok(())
}
