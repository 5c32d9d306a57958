//! Lavapipe limits how often loops turn and how deep branches nest. Past a limit, code fails and never gives a
//! wrong value.

use crossrhi::{
    Attachment, Buffer, Device, Dispatch, ErrorKind, Fence, Format, ImageDesc, Memory, RenderPassDesc,
    RenderPipelineDesc, ResourceSetDesc, vulkan,
};

use super::lavapipe;
use crate::cases::gate::submit;
use crate::check::fails;
use crate::kernels::vulkan::spirv;
use crate::{Case, Target, TestKernel, Verdict, assert_computed_eq, cases, require};

pub(super) fn cases() -> Vec<Case> {
    cases!["vulkan":
        device(long_loops_in_a_kernel_end_rightly_or_fail),
        device(long_loops_in_raw_spirv_end_rightly_or_fail).per_model(),
        device(long_loops_in_shaders_end_rightly_or_fail).per_model(),
        device(only_the_invocations_that_exist_count_against_a_loop_limit).per_model(),
        device(only_the_vertices_and_fragments_that_exist_count_against_it).per_model(),
        device(a_loop_beside_any_resource_set_runs_or_is_refused).per_model(),
        device(deep_branches_give_the_right_value_or_are_refused).per_model(),
    ]
}

/// It takes `n * n` turns of the inner loop, and returns that number if `n` is below 1,000.
const SQUARE: &str = "
    fn square(n: u32) -> u32 {
        var sum = 0u;
        for (var i = 0u; i < n; i++) { for (var j = 0u; j < n; j++) { sum = (sum + 1) % (n * 1000); } }
        return sum;
    }
";

fn may_cut_loops(device: &Device) -> bool {
    lavapipe(device).is_some_and(|mesa| mesa < [26, 2])
}

/// Asserts that work of over 65,535 turns has given `expected`, or on a driver that cannot, has failed and
/// poisoned its result.
#[track_caller]
fn ends_rightly_or_fails(
    device: &Device,
    fence: &Fence,
    result: crossrhi::Result<Vec<u32>>,
    expected: &[u32],
    label: &str,
) {
    if may_cut_loops(device) && result.is_err() {
        let error =
            fails(fence.wait(), ErrorKind::Kernel, &[label, &device.info().driver, "65,535", "Mesa 26.2"]);
        assert_eq!(result, Err(error));
    } else {
        assert_eq!((fence.wait(), result.as_ref().err()), (Ok(()), None));
        assert_computed_eq!(result, Ok(expected.to_vec()));
    }
}

fn long_loops_in_a_kernel_end_rightly_or_fail(target: &Target) -> Verdict {
    let source = format!(
        "{SQUARE} @group(0) @binding(0) var<storage, read_write> values: array<u32>;
        @compute @workgroup_size(3) fn squares(@builtin(global_invocation_id) at: vec3u) {{
            if values[at.x] == 0 {{ return; }}
            values[at.x] = square(values[at.x]);
        }}"
    );
    let device = target.open()?;
    let kernel = crossrhi::compile(&device, &source, "squares")?;
    let [values, other] = [(); 2].map(|()| device.buffer_from(&[1u32, 2, 3, 0, 250, 9], Memory::Device));
    let (values, other, copy) = (values?, other?, device.allocate(24, Memory::Device)?);
    // Long enough to run again from its command buffer.
    let (mut list, padding, stream) =
        (device.command_list(), device.allocate(4, Memory::Device)?, device.stream()?);
    (0..8u8).try_for_each(|byte| list.fill(&padding, byte))?;
    list.dispatch_with(&Dispatch::new(&kernel, [2, 1, 1]).buffer(&values))?;

    for round in 0..3 {
        values.upload(0, &[1u32, 2, 3, 0, 250, 9])?;
        stream.submit(&list)?;
        assert_computed_eq!(values.to_vec::<u32>()?, [1, 4, 9, 0, 62_500, 81]);

        values.upload(0, &[1u32, 2, 3, 0, 300, 9])?;
        let long = stream.submit(&list)?;
        let short = (round == 0)
            .then(|| {
                submit(&device, |list| list.dispatch_with(&Dispatch::new(&kernel, [2, 1, 1]).buffer(&other)))
            })
            .transpose()?;
        submit(&device, |list| list.copy(&values, &copy))?;
        ends_rightly_or_fails(&device, &long, copy.to_vec(), &[1, 4, 9, 0, 90_000, 81], "squares");
        short.as_ref().map_or(Ok(()), Fence::wait)?;
    }
    assert_computed_eq!(other.to_vec::<u32>()?, [1, 4, 9, 0, 62_500, 81], "work beside the long loops");
    Ok(())
}

fn long_loops_in_raw_spirv_end_rightly_or_fail(target: &Target) -> Verdict {
    let device = target.open()?;
    // SAFETY: this is the test kernel, which stays inside its binding.
    let kernel = unsafe { vulkan::load_spirv(&device, spirv(TestKernel::Churn).1, "main", "stirring") }?;
    let churned =
        |turns: u32| (0..turns).fold(7u32, |x, _| (x ^ x >> 15).wrapping_mul(2_654_435_761).wrapping_add(1));
    let churn = |turns: u32| -> Verdict<(Fence, Buffer)> {
        let value = device.buffer_from(&[7u32], Memory::Device)?;
        let dispatch = Dispatch::new(&kernel, [1; 3]).buffer(&value).constants(&turns);
        Ok((submit(&device, |list| list.dispatch_with(&dispatch))?, value.clone()))
    };
    assert_computed_eq!(churn(65_530)?.1.to_vec::<u32>()?, [churned(65_530)]);
    for turns in 65_531..65_537 {
        match churn(turns)?.1.to_vec::<u32>() {
            Ok(value) => assert_computed_eq!(value, [churned(turns)], "{turns} turns"),
            failure => _ = fails(failure, ErrorKind::Kernel, &["65,535"]),
        }
    }
    let (fence, value) = churn(65_537)?;
    ends_rightly_or_fails(&device, &fence, value.to_vec(), &[churned(65_537)], "stirring");
    Ok(())
}

fn long_loops_in_shaders_end_rightly_or_fail(target: &Target) -> Verdict {
    let source = format!(
        "{SQUARE} var<immediate> n: u32;
        struct Corner {{ @builtin(position) place: vec4f, @location(0) @interpolate(flat) value: u32 }}
        fn corner(i: u32, value: u32) -> Corner {{
            return Corner(vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1), value);
        }}
        @vertex fn plain(@builtin(vertex_index) i: u32) -> Corner {{ return corner(i, n); }}
        @vertex fn per_corner(@builtin(vertex_index) i: u32) -> Corner {{ return corner(i, square(n)); }}
        @fragment fn keep(it: Corner) -> @location(0) u32 {{ return it.value; }}
        @fragment fn per_pixel(it: Corner) -> @location(0) u32 {{ return square(it.value); }}
        @fragment fn discarding(it: Corner) -> @location(0) u32 {{
            if square(it.value) != n * n {{ discard; }}
            return n * n;
        }}
        @fragment fn sloped(it: Corner) -> @location(0) u32 {{
            return u32(dpdx(it.place.x * f32(square(it.value))));
        }}"
    );
    let device = target.open()?;
    require(device.info().features.rendering, "the device does not render")?;
    let image = device.new_image(&ImageDesc::d2(Format::R32Uint, [1, 1]).target())?;
    for [vertex, fragment, looping] in [
        ["per_corner", "keep", "per_corner"],
        ["plain", "per_pixel", "per_pixel"],
        ["plain", "discarding", "discarding"],
        ["plain", "sloped", "sloped"],
    ] {
        let [vertex, fragment] =
            [vertex, fragment].map(|entry| crossrhi::compile_shader(&device, &source, entry));
        let (vertex, fragment) = (vertex?, fragment?);
        let desc = RenderPipelineDesc::new(&vertex).fragment(&fragment).color(Format::R32Uint);
        let pipeline = device.new_render_pipeline(&desc)?;
        let draw = |n: u32| {
            let mut pass =
                device.render_pass(&RenderPassDesc::new().color(Attachment::new(&image).clear([0u32; 4])))?;
            pass.set_pipeline(&pipeline)?;
            pass.set_constants(&n)?;
            pass.draw(0..3, 0..1)?;
            submit(&device, |list| list.render(pass))
        };
        draw(200)?;
        assert_computed_eq!(image.to_vec::<u32>()?, [40_000], "{looping}");
        let fence = draw(300)?;
        ends_rightly_or_fails(&device, &fence, image.to_vec(), &[90_000], looping);
    }
    Ok(())
}

/// Lavapipe runs invocations in vectors. The unused elements of one read zeros, and would never leave these loops.
fn only_the_invocations_that_exist_count_against_a_loop_limit(target: &Target) -> Verdict {
    const SOURCE: &str = "
        @group(0) @binding(0) var<storage, read_write> next: array<atomic<u32>, 4>;
        @compute @workgroup_size(1) fn main(@builtin(local_invocation_index) first: u32) {
            var steps = 0u;
            for (var at = first; at != 99; at = atomicOr(&next[at], 0)) { steps++; }
            while atomicAdd(&next[3], steps) < 30 {}
        }";
    let device = target.open()?;
    let (kernel, next) =
        (crossrhi::compile(&device, SOURCE, "main")?, device.buffer_from(&[2u32, 99, 1, 0], Memory::Device)?);
    submit(&device, |list| list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).buffer(&next)))?;
    assert_computed_eq!(next.to_vec::<u32>()?, [2, 99, 1, 33]);
    Ok(())
}

fn only_the_vertices_and_fragments_that_exist_count_against_it(target: &Target) -> Verdict {
    const SOURCE: &str = "
        @group(0) @binding(0) var<storage> next: array<u32>;
        fn steps() -> u32 {
            var steps = 0u;
            for (var at = 0u; at != 99; at = next[at]) { steps++; }
            return steps;
        }
        @vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
            return vec4f(vec2f(vec2(i & 1, i >> 1) * (steps() + 1)) - 1, 0, 1);
        }
        @fragment fn shade(@builtin(position) at: vec4f) -> @location(0) u32 {
            if at.x < 1 { discard; }
            return steps();
        }";
    let device = target.open()?;
    require(device.info().features.rendering, "the device does not render")?;
    let [corner, shade] = ["corner", "shade"].map(|entry| crossrhi::compile_shader(&device, SOURCE, entry));
    let (corner, shade) = (corner?, shade?);
    let image = device.new_image(&ImageDesc::d2(Format::R32Uint, [3, 1]).target())?;
    let next = device.buffer_from(&[2u32, 99, 1], Memory::Device)?;
    let mut pass = device.render_pass(&RenderPassDesc::new().color(Attachment::new(&image)))?;
    pass.set_pipeline(
        &device
            .new_render_pipeline(&RenderPipelineDesc::new(&corner).fragment(&shade).color(Format::R32Uint))?,
    )?;
    pass.set_resources(0, &device.new_resource_set(&ResourceSetDesc::new().buffer(0, &next))?)?;
    pass.draw(0..3, 0..1)?;
    submit(&device, |list| list.render(pass))?;
    assert_computed_eq!(image.to_vec::<u32>()?, [0, 3, 3]);
    Ok(())
}

/// Each body sets `values[i]` to `7 * x` by one branch for each `x`.
fn deep_branches_give_the_right_value_or_are_refused(target: &Target) -> Verdict {
    type Body = fn(u32) -> String;
    fn each(count: u32, branch: impl Fn(u32) -> String) -> String {
        (0..count).map(branch).collect()
    }
    fn switch(count: u32) -> String {
        let cases = each(count, |x| format!("case {x} {{ values[i] += {}; }}", 6 * x));
        format!("switch x {{ {cases} default {{}} }}")
    }
    fn call(level: u32) -> String {
        let [x, next] = [2 * level, level + 1];
        let add = |x: u32| format!("if x == {x} {{ values[i] += {}; }} else", 6 * x);
        format!("fn add_{level}(i: u32, x: u32) {{ {} {} {{ add_{next}(i, x); }} }}", add(x), add(x + 1))
    }
    let bodies: [(&str, Body); 8] = [
        ("else", |n| each(n, |x| format!("if x == {x} {{ values[i] += {}; }} else ", 6 * x)) + "{}"),
        ("return", |n| each(n, |x| format!("if x <= {x} {{ values[i] += {}; return; }}", 6 * x))),
        ("break", |n| {
            let breaks = each(n, |x| format!("if x <= {x} {{ values[i] += {}; break; }}", 6 * x));
            format!("for (var turn = 0u; turn <= x; turn++) {{ {breaks} }}")
        }),
        ("continue", |n| {
            let skips = each(n, |x| format!("if x <= {x} {{ values[i] += {}; continue; }}", 6 * x));
            format!("for (var turn = x; turn <= values[i] / 8 + x - values[i] / 8; turn++) {{ {skips} }}")
        }),
        ("case", |n| switch(n) + "values[i] = min(values[i], 999);"),
        ("last case", switch),
        ("returning case", |n| switch(n).replace("; }", "; return; }") + "values[i] = 0;"),
        ("call", |n| format!("add_0(i, x); }} {} fn add_{}(i: u32, x: u32) {{", each(n / 2, call), n / 2)),
    ];
    let device = target.open()?;
    for (name, body) in bodies {
        for count in [60, 84] {
            let source = format!(
                "@group(0) @binding(0) var<storage, read_write> values: array<u32>;
                @compute @workgroup_size({count}) fn main(@builtin(local_invocation_index) i: u32) {{
                    let x = values[i]; {}
                }}",
                body(count)
            );
            let kernel = crossrhi::compile(&device, &source, "main");
            if count > 80 && !["break", "case", "last case"].contains(&name) && lavapipe(&device).is_some() {
                fails(kernel, ErrorKind::Unsupported, &["nest", &device.info().driver, "another adapter"]);
                continue;
            }
            let (kernel, values) = (kernel?, device.buffer_from(&Vec::from_iter(0..count), Memory::Device)?);
            submit(&device, |list| list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).buffer(&values)))?;
            assert_computed_eq!(
                values.to_vec::<u32>()?,
                Vec::from_iter((0..count).map(|x| 7 * x)),
                "{count} of {name}"
            );
        }
    }
    Ok(())
}

/// The loop guard takes the set after the code's last.
fn a_loop_beside_any_resource_set_runs_or_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let last = device.info().limits.max_sets - 1;
    for number in [1, last - 1, last] {
        let source = format!(
            "{SQUARE} @group({number}) @binding(3) var<storage, read_write> value: u32;
            @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {{
                if i == 0 {{ value = square(value); }}
            }}"
        );
        let kernel = crossrhi::compile(&device, &source, "main");
        if number == last && kernel.is_err() && may_cut_loops(&device) {
            fails(kernel, ErrorKind::Unsupported, &["last resource set", &device.info().driver, "Mesa 26.2"]);
            continue;
        }
        let (kernel, value) = (kernel?, device.buffer_from(&[17u32], Memory::Device)?);
        let set = device.new_resource_set(&ResourceSetDesc::new().buffer(3, &value))?;
        let square = || {
            submit(&device, |list| {
                list.dispatch_with(&Dispatch::new(&kernel, [1; 3]).resources(number, &set))
            })
        };
        square()?;
        assert_computed_eq!(value.to_vec::<u32>()?, [289]);
        ends_rightly_or_fails(&device, &square()?, value.to_vec(), &[83_521], "main");
    }
    Ok(())
}
