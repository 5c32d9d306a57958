//! Source that must not become a kernel, and source close to it that must.

use std::thread;

use crossrhi::ErrorKind::{self, InvalidUsage, Kernel, Unsupported};
use crossrhi::{CompileDesc, Registry};

use super::scalar::Scalar;
use super::try_compile;
use crate::check::fails;
use crate::{Case, Target, Verdict, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["wgsl":
        device(an_error_shows_its_line),
        device(a_kernel_past_a_limit_of_the_device_is_refused),
        device(what_the_device_lacks_is_unsupported),
        once(a_barrier_that_some_may_miss_is_refused),
        once(a_barrier_that_all_reach_is_accepted),
        once(huge_and_deep_source_is_refused_on_a_small_stack),
        once(bad_overrides_are_refused),
    ]
}

/// A module whose entry point has `body` on line 8, and which has `more` on line 10.
fn module(body: &str, more: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage> fixed: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<immediate> n: u32;
var<workgroup> near: u32;
var<private> own: u32;
@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{
{body}
}}
{more}\n"
    )
}

/// These need no compiler. Every device's code comes the way of one of them, so they stand for the devices too.
const LANGUAGES: [&str; 2] = ["spirv", "c"];

#[track_caller]
fn refused_everywhere(desc: &CompileDesc<'_>, kind: ErrorKind, words: &[&str]) {
    for language in LANGUAGES {
        let error = fails(crossrhi::compile_for(language, desc), kind, words).to_string();
        assert!(error.len() < 4096, "the message has {} bytes", error.len());
    }
}

fn an_error_shows_its_line(target: &Target) -> Verdict {
    let device = target.open()?;
    let wrong = [
        "out[0] = ;",
        "out[0] = missing;",
        "out[0] = 1.5f;",
        "fixed[0] = 1;",
        "var a: array<u32, 2>; a[2] = 1;",
        "out[0] = 1u / 0u;",
        "break;",
        "let größe = \0;",
    ];
    for body in wrong {
        let source = module(body, "");
        for source in [format!("\u{feff}{}", source.replace('\n', "\r\n")), source] {
            let result = try_compile(&device, &CompileDesc::new(&source).label("wrong.wgsl"))?;
            fails(result, Kernel, &["wrong.wgsl:8:", body.split('\0').next().unwrap_or(body)]);
        }
    }
    fails(
        crossrhi::compile(&device, &module("again();", "fn again() { again(); }"), "main"),
        Kernel,
        &[":10:"],
    );
    fails(crossrhi::compile(&device, "", "main"), InvalidUsage, &["main"]);
    Ok(())
}

fn a_kernel_past_a_limit_of_the_device_is_refused(target: &Target) -> Verdict {
    let device = target.open()?;
    let limits = &device.info().limits;
    let words = limits.max_workgroup_memory / 4 + 1;
    let buffer = |n| format!("@group(1) @binding({n}) var<storage> b{n}: u32;\n");
    let sources = [
        (module("big[n] = 1;", &format!("var<workgroup> big: array<u32, {words}>;")), "max_workgroup_memory"),
        (
            module("", "").replace("size(8)", &format!("size({})", limits.max_workgroup_size[0] + 1)),
            "max_workgroup_size",
        ),
        (module("", "").replace("size(8)", "size(64, 64, 2)"), "max_workgroup_invocations"),
        (module("", &(1..limits.max_bindings).map(buffer).collect::<String>()), "max_bindings"),
        (
            module("out[0] = n.x;", "struct Big { @size(8192) x: u32 }").replace("n: u32", "n: Big"),
            "max_constants_size",
        ),
    ];
    for (source, limit) in sources {
        fails(try_compile(&device, &CompileDesc::new(&source))?, InvalidUsage, &[limit]);
    }
    Ok(())
}

fn what_the_device_lacks_is_unsupported(target: &Target) -> Verdict {
    let device = target.open()?;
    if !device.info().features.rendering {
        fails(
            crossrhi::compile_shader(&device, "@fragment fn main() {}", "main"),
            Unsupported,
            &["rendering"],
        );
    }
    for scalar in Scalar::ALL.into_iter().filter(|scalar| !scalar.is_among(&device.info().features)) {
        let body = format!("out[0] = u32({scalar}(n) * {scalar}(lane));");
        let source = format!("{}{}", scalar.directive(), module(&body, ""));
        fails(crossrhi::compile(&device, &source, "main"), Unsupported, &[]);
    }
    Ok(())
}

const CALLED: &str = "fn wait() { workgroupBarrier(); } fn wait_if(c: bool) { if c { wait(); } } \
                      fn same(x: u32) -> u32 { return x; } fn put(p: ptr<function, u32>, x: u32) { *p = x; }";

fn a_barrier_that_some_may_miss_is_refused(_: &Registry) -> Verdict {
    for body in [
        "if lane == 0 { workgroupBarrier(); }",
        "if lane == 0 { storageBarrier(); }",
        "if lane == 0 { out[0] = workgroupUniformLoad(&near); }",
        "if lane == 0 { return; } workgroupBarrier();",
        "if out[0] == 0 { workgroupBarrier(); }",
        "if near == 0 { workgroupBarrier(); }",
        "own = lane; if own == 0 { workgroupBarrier(); }",
        "switch lane { case 1 { workgroupBarrier(); } default {} }",
        "for (var i = 0u; i < lane; i++) { workgroupBarrier(); }",
        "for (var i = 0u; i < n; i++) { workgroupBarrier(); if i == lane { break; } }",
        "for (var i = 0u; i < n; i++) { if i == lane { continue; } workgroupBarrier(); }",
        "loop { workgroupBarrier(); continuing { break if lane < n; } }",
        "var x = 0u; if lane == 0 { x = 1; } if x == 0 { workgroupBarrier(); }",
        "var x = 0u; for (var i = 0u; i < n; i++) { if x == 0 { workgroupBarrier(); } x = lane; }",
        "var a = array(0, 0); a[lane % 2] = 1; if a[0] == 0 { workgroupBarrier(); }",
        "var a = array(lane, 0); a[1] = 1; if a[0] == 0 { workgroupBarrier(); }",
        "if lane == 0 && workgroupUniformLoad(&near) == 0 {}",
    ] {
        refused_everywhere(&CompileDesc::new(&module(body, "")), Kernel, &["wgsl:8:", "uniform"]);
    }
    for body in [
        "if lane == 0 { wait(); }",
        "wait_if(lane == 0);",
        "if same(lane) == 0 { wait(); }",
        "var x = 0u; put(&x, lane); wait_if(x == 0);",
    ] {
        refused_everywhere(&CompileDesc::new(&module(body, CALLED)), Kernel, &["uniform"]);
    }
    Ok(())
}

fn a_barrier_that_all_reach_is_accepted(_: &Registry) -> Verdict {
    for body in [
        "if lane == 0 { out[0] = 1; } workgroupBarrier();",
        "if group.x == n { workgroupBarrier(); }",
        "if fixed[n] == 0 { workgroupBarrier(); }",
        "if arrayLength(&out) > 1 { workgroupBarrier(); }",
        "if group.x == 0 { return; } workgroupBarrier();",
        "if workgroupUniformLoad(&near) == 0 { workgroupBarrier(); }",
        "for (var i = 0u; i < lane; i++) { out[i] = 1; } workgroupBarrier();",
        "for (var i = 0u; i < n; i++) { wait(); if i == group.x { break; } }",
        "switch lane { case 1 { break; } default { out[0] = 1; } } workgroupBarrier();",
        "var x = lane; x = n; if x == 0 { workgroupBarrier(); }",
        "var x = n; if x == 0 { workgroupBarrier(); } x = lane;",
        "wait_if(n == 0); out[lane] = same(lane); if same(n) == 0 { wait(); }",
        "var x = lane; put(&x, n); wait_if(x == 0);",
    ] {
        for language in LANGUAGES {
            let result = crossrhi::compile_for(language, &CompileDesc::new(&module(body, CALLED)));
            assert!(result.is_ok(), "{body}\n{}", result.unwrap_err());
        }
    }
    Ok(())
}

fn huge_and_deep_source_is_refused_on_a_small_stack(_: &Registry) -> Verdict {
    const DEEP: usize = 20_000;
    let nested =
        |open: &str, inner: &str, close: &str| [&open.repeat(DEEP), inner, &close.repeat(DEEP)].concat();
    let chain = |link: fn(usize) -> String| (0..DEEP).map(link).collect::<String>();
    let sources = [
        module("", &" ".repeat(16 << 20)),
        module(&format!("out[0] = {};", nested("(", "n", ")")), ""),
        module(&format!("out[0] = {};", nested("fixed[", "n", "]")), ""),
        module(&format!("out[0] = {};", nested("~", "n", "")), ""),
        module(&format!("out[0] = {};", nested("", "n", " + n")), ""),
        module(&format!("out[0] = {}.x;", nested("", "group", ".yxz")), ""),
        module(&nested("{", "", "}"), ""),
        module(&nested("if n == 0 {} else ", "{}", ""), ""),
        module(&format!("var a: {};", nested("array<", "u32", ", 1>")), ""),
        module(
            "f0();",
            &(chain(|n| format!("fn f{n}() {{ f{}(); }}\n", n + 1)) + &format!("fn f{DEEP}() {{}}")),
        ),
        module(
            "var s: S0;",
            &(chain(|n| format!("struct S{n} {{ m: S{} }}\n", n + 1)) + &format!("alias S{DEEP} = u32;")),
        ),
        // Small to write, and vast once it is laid out or inlined.
        module("var a: array<array<u32, 20000>, 20000>; a[n][n] = 1; out[0] = a[lane][n];", ""),
        module("big[n] = 1; out[0] = big[lane];", "var<private> big: array<u32, 100000000>;"),
        module(
            "f0();",
            &((0..40).map(|n| format!("fn f{n}() {{ f{0}(); f{0}(); }}\n", n + 1)).collect::<String>()
                + "fn f40() { out[n]++; }"),
        ),
    ];
    let refuse_all = || {
        for source in &sources {
            eprintln!("trying {:.100}", source.lines().nth(7).unwrap_or_default());
            refused_everywhere(&CompileDesc::new(source), Kernel, &["limit"]);
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, refuse_all).map(drop)
    })
    .map_err(crate::Stop::failed)
}

fn bad_overrides_are_refused(_: &Registry) -> Verdict {
    let source = module("out[0] = count + u32(flag);", "override count: u32; override flag = true;");
    let desc = CompileDesc::new(&source);
    refused_everywhere(&desc, InvalidUsage, &["count"]);
    refused_everywhere(
        &desc.clone().override_value("count", 1).override_value("cuont", 1),
        InvalidUsage,
        &["cuont"],
    );
    refused_everywhere(
        &desc.clone().override_value("count", 1).override_value("flag", 2),
        InvalidUsage,
        &["flag"],
    );
    for value in [-1.0, 1.5, 5e9, f64::NAN] {
        refused_everywhere(&desc.clone().override_value("count", value), InvalidUsage, &["count"]);
    }
    Ok(())
}
