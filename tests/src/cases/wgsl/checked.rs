//! Kernels that are built for debugging, and the names of dispatches in a trace.

use std::sync::mpsc;

use crossrhi::{
    CompileDesc, Device, Dispatch, ErrorKind, Format, ImageDesc, Kernel, Memory, ResourceSetDesc, Trace,
};

use super::try_compile;
use crate::cases::gate::submit;
use crate::check::{fails, gives_times, work_executes};
use crate::{Case, Stop, Target, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["wgsl":
        device(a_checked_kernel_fails_at_an_access_out_of_range),
        device(a_checked_kernel_fails_outside_a_texture),
        device(a_checked_kernel_prints),
        device(a_checked_kernel_fails_at_a_race).only("cpu"),
        device(a_trace_names_each_dispatch),
    ]
}

/// The entry point has `body` on line 5.
fn module(body: &str) -> String {
    format!(
        "enable subgroups; @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        var<immediate> n: u32; var<workgroup> near: array<u32, 32>; var<workgroup> counts: array<atomic<u32>, 2>;
        @compute @workgroup_size(32)
        fn main(@builtin(local_invocation_index) own: u32, @builtin(global_invocation_id) id: vec3u) {{
            {body}
        }}"
    )
}

fn compile(device: &Device, wgsl: &str) -> Verdict<Kernel> {
    require(work_executes(), "the driver executes nothing")?;
    Ok(try_compile(device, &CompileDesc::new(wgsl).label("k.wgsl").checked())??)
}

/// Runs two workgroups over 70 words.
fn run(kernel: &Kernel, n: u32) -> Verdict<crossrhi::Result<Vec<u32>>> {
    let out = kernel.device().allocate(4 * 70, Memory::Device)?;
    submit(kernel.device(), |list| {
        list.dispatch_with(&Dispatch::new(kernel, [2, 1, 1]).buffer(&out).constants(&n))
    })?;
    Ok(out.to_vec())
}

fn a_checked_kernel_fails_at_an_access_out_of_range(target: &Target) -> Verdict {
    let device = target.open()?;
    let body = "var list = array(1u, 2, 3); let unused = &out[99]; out[id.x] = 7;
        if id.x == 40 { switch n {
            case 1 { out[id.x + 30] = 1; }
            case 2 { out[0] = near[i32(own) - 9]; }
            case 3 { atomicAdd(&counts[n], 1); }
            case 4 { list[n] += 1; }
            case 5 { out[0] = vec2(n, n)[n]; }
            default {} } }";
    let kernel = compile(&device, &module(body))?;
    for (n, words) in (1..).zip([
        ["k.wgsl:7:22", "index 70", "`out`", "length is 70"],
        ["k.wgsl:8:31", "index -1", "`near`", "length is 32"],
        ["k.wgsl:9:", "index 3", "`counts`", "length is 2"],
        ["k.wgsl:10:", "index 4", "`list`", "length is 3"],
        ["k.wgsl:11:", "index 5", "`vec2(n, n)`", "length is 2"],
    ]) {
        fails(run(&kernel, n)?, ErrorKind::Kernel, &[&words[..], &["invocation [40, 0, 0]"]].concat());
    }
    assert_eq!(run(&kernel, 0)??[..64], [7; 64]);

    // Each run of one list has its own outcome.
    let kernel = compile(&device, &module("out[out[0] + 1] = 1;"))?;
    let (out, grid) = (device.allocate(8, Memory::Device)?, device.buffer_from(&[1u32; 3], Memory::Device)?);
    let mut list = device.command_list();
    list.dispatch_with(&Dispatch::indirect(&kernel, &grid).buffer(&out).constants(&0u32))?;
    let outcomes =
        [0u32, 5, 0].map(|index| out.upload(0, &[index, 0]).and_then(|_| device.stream()?.submit(&list)));
    assert_eq!(outcomes.map(|fence| fence.and_then(|fence| fence.wait()).is_ok()), [true, false, true]);
    Ok(())
}

fn a_checked_kernel_fails_outside_a_texture(target: &Target) -> Verdict {
    const STAMP: &str = "@group(1) @binding(3) var row: texture_storage_2d<r32uint, read_write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(row, vec2(id.x, 0), textureLoad(row, vec2(id.x, id.y)) + 1);
        }";
    let device = target.open()?;
    let (kernel, row) =
        (compile(&device, STAMP)?, device.new_image(&ImageDesc::d2(Format::R32Uint, [3, 1]).storage())?);
    let set = device.new_resource_set(&ResourceSetDesc::new().image(3, &row))?;
    let run = |groups| {
        submit(&device, |list| list.dispatch_with(&Dispatch::new(&kernel, groups).resources(1, &set)))
    };
    run([3, 1, 1])?.wait()?;
    assert_eq!(row.to_vec::<u32>()?, [1; 3]);
    fails(
        run([1, 2, 1])?.wait(),
        ErrorKind::Kernel,
        &["k.wgsl:3:", "index 1", "`row`", "length is 1", "[0, 1, 0]"],
    );
    Ok(())
}

fn a_checked_kernel_prints(target: &Target) -> Verdict {
    require(work_executes(), "the driver executes nothing")?;
    let wgsl = module(
        "if id.x == 33 { print(n, -i32(n), vec2(0.5, f32(n)), n > 1); } for (var i = 9u; i < n; i++) { print(); }",
    );
    let (device, (sender, lines)) = (target.open()?, mpsc::channel());
    let kernel = try_compile(&device, &CompileDesc::new(&wgsl).label("k.wgsl").print_to(sender))??;
    let printed = |kernel: &Kernel, n: u32| -> Verdict<Vec<String>> {
        run(kernel, n)??;
        device.wait_idle()?;
        Ok(lines.try_iter().collect())
    };
    assert_eq!(printed(&kernel, 3)?, ["k.wgsl:5 [33, 0, 0]: 3 -3 (0.5, 3.0) true"]);
    let flood = printed(&kernel, 300)?;
    assert!(
        flood.len() > 16_000 && flood[flood.len() - 1].contains("the rest is left out"),
        "{:?}",
        flood.last()
    );
    assert_eq!(printed(&crossrhi::compile(&device, &wgsl, "main")?, 3)?, [""; 0]);
    Ok(())
}

fn a_checked_kernel_fails_at_a_race(target: &Target) -> Verdict {
    let device = target.open()?;
    for (body, words) in [
        ("near[own] = 1; out[id.x] = near[31 - own];", ["[16, 0, 0] writes", "index 15 has read"]),
        ("near[own] = 1; if own == 31 { out[0] = near[0]; }", ["[31, 0, 0] reads", "index 0 has written"]),
        ("out[id.x] = near[0]; if own == 31 { near[0] = 1; }", ["writes", "has read"]),
        ("near[own / 2] = own; out[id.x] = 1;", ["writes", "has written"]),
        ("near[own] = 1; storageBarrier(); out[id.x] = near[(own + 1) % 32];", ["reads", "has written"]),
        (
            "for (var i = 0u; i < 2; i++) { near[own] = i; workgroupBarrier(); out[id.x] += near[31 - own]; }",
            ["writes", "has read"],
        ),
    ] {
        let outcome = run(&compile(&device, &module(body))?, 0)?;
        assert!(outcome.is_err(), "no race is found in {body}");
        fails(outcome, ErrorKind::Kernel, &[&words[..], &["k.wgsl:5:", "a race on `near`"]].concat());
    }
    let sound = "for (var i = 0u; i < 2; i++) { near[own] += i; workgroupBarrier(); out[id.x] += near[0]; workgroupBarrier(); }
        near[own] += 1; subgroupBarrier(); out[id.x] += near[own ^ 1] + atomicAdd(&counts[0], 0);";
    assert_eq!(run(&compile(&device, &module(sound))?, 0)??[..64], [3; 64]);
    Ok(())
}

fn a_trace_names_each_dispatch(target: &Target) -> Verdict {
    let (device, wgsl) = (target.open()?, module("out[id.x] += n;"));
    require(gives_times(&device), "the device gives no times")?;
    let (kernel, out) = (
        try_compile(&device, &CompileDesc::new(&wgsl).label("bump"))??,
        device.allocate(128, Memory::Device)?,
    );
    let trace = Trace::start(&[&device], 100)?;
    let fence = submit(&device, |list| {
        list.begin_scope("frame");
        (0..3).try_for_each(|_| {
            list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).buffer(&out).constants(&2u32))
        })?;
        list.end_scope()
    })?;
    fence.wait()?;
    assert_computed_eq!(out.to_vec::<u32>()?, [6; 32]);
    assert_eq!(Vec::from_iter(fence.timings().into_iter().flatten().map(|scope| &*scope.name)), ["frame"]);
    let mut json = Vec::new();
    trace.write_json(&mut json).map_err(Stop::failed)?;
    let count = |name: &str| {
        String::from_utf8_lossy(&json).matches(&format!(r#""cat":"scope","name":"{name}""#)).count()
    };
    assert_eq!([count("frame"), count("bump")], [1, 3]);
    Ok(())
}
