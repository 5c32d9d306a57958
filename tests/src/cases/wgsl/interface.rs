//! What a compiled kernel takes, and the forms that its source may come in.

use crossrhi::{Access, CompileDesc, Dispatch, ErrorKind, KernelCache, Memory, ResourceSetDesc};

use super::sample::Sample;
use super::try_compile;
use crate::cases::gate::{poison, submit};
use crate::check::{fails, holds, refused};
use crate::{Case, Stop, Target, Verdict, assert_computed, cases, require};

pub(super) fn cases() -> Vec<Case> {
    const NO_COMPILERS: &[(&str, &str)] = &[
        ("RHI_CC", "no-such-compiler"),
        ("RHI_NVRTC", "no-such-compiler"),
        ("RHI_CLANG", "no-such-compiler"),
    ];
    let missing = ["cpu", "cuda", "hsa"].into_iter().flat_map(|backend| {
        cases!["wgsl": device(a_missing_compiler_says_what_to_install).only(backend).environment(NO_COMPILERS)]
    });
    let everywhere = cases!["wgsl":
        device(a_kernel_describes_its_arguments),
        device(a_binding_smaller_than_its_type_is_refused),
        device(each_entry_point_takes_all_buffers),
        device(an_unused_buffer_may_be_left_out_and_is_neither_read_nor_written),
        device(a_kernel_needs_no_arguments),
        device(a_byte_order_mark_and_crlf_change_nothing),
        device(a_kernel_from_the_cache_runs_alike),
        device(the_limits_can_be_reached),
        device(a_subgroup_has_a_size_within_the_limits),
    ];
    everywhere.into_iter().chain(missing).collect()
}

const TWO_ENTRIES: &str = "
struct Tailed { head: vec3u, tail: array<vec2u> }
@group(2) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(9) var<storage> tailed: Tailed;
@group(0) @binding(4) var<uniform> step: vec3u;
var<immediate> constants: vec2u;

@compute @workgroup_size(2, 3)
fn both() { out[0] = tailed.tail[7].y + step.z + constants.y; }

@compute @workgroup_size(1)
fn plain() { out[1] = 9; }
";

fn a_kernel_describes_its_arguments(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = try_compile(&device, &CompileDesc::new(TWO_ENTRIES).entry("both"))??;
    let layout = kernel.layout();
    let bindings: Vec<_> = layout.bindings.iter().map(|binding| (binding.access, binding.min_size)).collect();
    assert_eq!(bindings, [(Access::Read, 12), (Access::Read, 24), (Access::ReadWrite, 4)]);
    assert_eq!(Vec::from_iter(layout.bindings.iter().map(|it| it.array_stride)), [None, Some(8), Some(4)]);
    assert_eq!((kernel.label(), layout.constants_size, layout.workgroup_size), ("both", 8, [2, 3, 1]));
    assert!(layout.bindings.iter().all(|it| it.scalars.to_string() == "u32"));
    let numbers = layout.constants.iter().map(|it| format!("{} {} {}", it.name, it.offset, it.scalar));
    assert_eq!(Vec::from_iter(numbers), ["constants[0] 0 u32", "constants[1] 4 u32"]);
    // The code's bounds rest on its own workgroup size.
    refused(
        device.command_list().dispatch_with(&Dispatch::new(&kernel, [1; 3]).workgroup_size([4, 3, 1])),
        &["fixed"],
    );
    Ok(())
}

fn a_binding_smaller_than_its_type_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let (kernel, mut list) =
        (try_compile(&device, &CompileDesc::new(TWO_ENTRIES).entry("both"))??, device.command_list());
    let (source, out) =
        (device.buffer_from(&[1u32; 8], Memory::Device)?, device.allocate(4, Memory::Device)?);
    let mut dispatch = |[step, tailed, written]: [u64; 3]| {
        let buffers = [source.slice(..step), source.slice(..tailed), out.slice(..written)];
        list.dispatch(&kernel, &buffers, bytemuck::bytes_of(&[0u32, 5]), [1; 3])
    };
    refused(dispatch([8, 24, 4]), &["binding 0", "8 bytes", "min_size (12)"]);
    refused(dispatch([12, 16, 4]), &["binding 1", "16 bytes", "min_size (24)"]);
    refused(dispatch([12, 24, 0]), &["binding 2", "0 bytes", "min_size (4)"]);
    dispatch([12, 24, 4])?;
    let constants = bytemuck::bytes_of(&[0u32, 5]);
    refused(
        list.dispatch(&kernel, &[source.slice(..)], constants, [1; 3]),
        &["3 buffers (step, tailed, out), not 1"],
    );
    let shared = [source.slice(..), source.slice(..), source.slice(..4)];
    refused(list.dispatch(&kernel, &shared, constants, [1; 3]), &["bindings 0 and 2 (step, out) overlap"]);
    device.stream()?.submit(&list)?;
    holds(&out, &7u32.to_ne_bytes(), "the least sizes")
}

fn each_entry_point_takes_all_buffers(target: &Target) -> Verdict {
    let (device, desc) = (target.open()?, CompileDesc::new(TWO_ENTRIES));
    refused(try_compile(&device, &desc)?, &["both", "plain"]);
    refused(crossrhi::compile(&device, TWO_ENTRIES, "neither"), &["neither", "both", "plain"]);
    let (kernel, out) =
        (crossrhi::compile(&device, TWO_ENTRIES, "plain")?, device.allocate(8, Memory::Device)?);
    let mut list = device.command_list();
    list.dispatch_with(
        &Dispatch::new(&kernel, [1; 3]).bytes(&[0u32; 3]).bytes(&[0u32; 8]).buffer(&out).constants(&0u64),
    )?;
    device.stream()?.submit(&list)?;
    holds(&out, bytemuck::bytes_of(&[0u32, 9]), "the second entry point")
}

fn an_unused_buffer_may_be_left_out_and_is_neither_read_nor_written(target: &Target) -> Verdict {
    let device = target.open()?;
    let kernel = try_compile(&device, &CompileDesc::new(TWO_ENTRIES).entry("plain"))??;
    assert_eq!(Vec::from_iter(kernel.layout().bindings.iter().map(|it| it.is_used)), [false, false, true]);
    let (out, spare) = (device.allocate(8, Memory::Device)?, device.allocate(4, Memory::Device)?);
    let (error, set) =
        (poison(spare.slice(..))?, device.new_resource_set(&ResourceSetDesc::new().buffer(0, &out))?);
    let plain = || Dispatch::new(&kernel, [1; 3]).constants(&0u64);
    for dispatch in
        [plain().buffer(&out), plain().buffer(&spare).buffer(&out).buffer(&out), plain().resources(2, &set)]
    {
        out.upload(0, &[0u32; 2])?;
        submit(&device, |list| list.dispatch_with(&dispatch))?.wait()?;
        holds(&out, bytemuck::bytes_of(&[0u32, 9]), format_args!("{dispatch:?}"))?;
    }
    assert_eq!(spare.to_vec::<u8>(), Err(error));
    let (mut list, foreign) = (device.command_list(), target.open()?.allocate(4, Memory::Device)?);
    refused(
        list.dispatch_with(&plain().buffer(&out).buffer(&out)),
        &["3 buffers (step, tailed, out) or the 1 that it uses (out), not 2"],
    );
    refused(list.dispatch_with(&plain().buffer(&foreign).buffer(&spare).buffer(&out)), &["binding 0"]);

    let idle = crossrhi::compile(
        &device,
        &format!("{INCREMENT} @compute @workgroup_size(1) fn idle() {{}}"),
        "idle",
    )?;
    Ok(submit(&device, |list| list.dispatch(&idle, &[], &[], [1; 3]))?.wait()?)
}

fn a_kernel_needs_no_arguments(target: &Target) -> Verdict {
    let ends = Sample::new("@compute @workgroup_size(1) fn main() {}").dispatch(2).run(&target.open()?)?;
    assert!(ends.is_empty());
    Ok(())
}

/// Its comment must end at every kind of line break.
const INCREMENT: &str = "// Adds one.
@group(0) @binding(0) var<storage, read_write> count: u32;
@compute @workgroup_size(1) // to the count
fn main() { count++; }
";

fn a_byte_order_mark_and_crlf_change_nothing(target: &Target) -> Verdict {
    for (mark, line_end) in [("", "\n"), ("\u{feff}", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
        let source = format!("{mark}{}", INCREMENT.replace('\n', line_end));
        super::runs(target, &Sample::new(source).changes(&[4], &[5]).dispatch(1))?;
    }
    Ok(())
}

fn a_kernel_from_the_cache_runs_alike(target: &Target) -> Verdict {
    let (device, scratch) = (target.open()?, tempfile::tempdir().map_err(Stop::failed)?);
    let (count, mut list) = (device.allocate(4, Memory::Device)?, device.command_list());
    let folder = scratch.path().join("kernels");
    for _ in 0..2 {
        let kernel =
            try_compile(&device, &CompileDesc::new(INCREMENT).cache(KernelCache::Folder(folder.clone())))??;
        list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).buffer(&count))?;
    }
    device.stream()?.submit(&list)?;
    // SPIR-V needs no compiler, so there is nothing to keep.
    assert_eq!(folder.read_dir().map_or(0, Iterator::count), usize::from(target.backend() != "vulkan"));
    holds(&count, &2u32.to_ne_bytes(), "a kernel that was built, and one that was found")
}

fn the_limits_can_be_reached(target: &Target) -> Verdict {
    let limits = target.open()?.info().limits.clone();
    let (lanes, words) =
        (limits.max_workgroup_invocations.min(limits.max_workgroup_size[0]), limits.max_workgroup_memory / 4);
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        var<workgroup> all: array<u32, {words}>;
        @compute @workgroup_size({lanes})
        fn main(@builtin(local_invocation_index) lane: u32) {{
            all[{words} - 1 - lane] = lane;
            workgroupBarrier();
            out[lane] = all[{words} - {lanes} + lane] + all[lane];
        }}"
    );
    super::runs(target, &Sample::new(source).writes(&(0..lanes).rev().collect::<Vec<_>>()).dispatch(1))
}

fn a_subgroup_has_a_size_within_the_limits(target: &Target) -> Verdict {
    const SIZE: &str = "enable subgroups; @group(0) @binding(0) var<storage, read_write> out: u32;
        @compute @workgroup_size(1) fn main(@builtin(subgroup_size) size: u32) { out = size; }";
    let limits = target.open()?.info().limits.clone();
    let sizes = limits.min_subgroup_size..=limits.max_subgroup_size;
    let check =
        move |size: &[u32]| assert_computed!(sizes.contains(&size[0]), "{size:?} is not in {sizes:?}");
    super::runs(target, &Sample::new(SIZE).using_subgroups().leaves(&[0], check).dispatch(1))
}

fn a_missing_compiler_says_what_to_install(target: &Target) -> Verdict {
    let device = target.open()?;
    require(rhi_core::backend::toolchain(&device).is_ok(), "the backend has no toolchain")?;
    fails(
        crossrhi::compile(&device, INCREMENT, "main"),
        ErrorKind::Unavailable,
        &["no-such-compiler", "install"],
    );
    holds(&device.buffer_from(&[7u8], Memory::Device)?, &[7], "the device goes on working")
}
