//! The properties of the C that safety and speed rest on, and that no result shows.

use rhi_core::backend::Language;

use super::{code, module};

/// The kernel's own text, with no prelude.
fn kernel(body: &str, language: Language) -> String {
    let text = String::from_utf8(code(&module(body, ""), language).unwrap()).unwrap();
    text.split_once(" rhi_main(").unwrap().1.to_owned()
}

#[test]
fn a_racy_value_is_read_once_where_a_check_depends_on_it() {
    let pinned = |body: &str| kernel(body, Language::CudaC).matches("volatile").count();
    for body in [
        "out[out[0]] = 1;",
        "out[0] = input[near[lane] + 1];",
        "out[0] = n / out[1];",
        "out[0] = vec4(1u, 5, 7, n)[out[1]];",
        "switch out[0] { case 1 { out[1] = 1; } default {} }",
        "var a: array<u32, 4>; a[n] = out[0]; out[a[lane]] = 1;",
        "var i = 0u; for (var k = 0u; k < n; k++) { out[i] = 1; i = near[k]; }",
    ] {
        assert_eq!(pinned(body), 1, "{body}");
    }
    for body in ["out[lane] += near[lane];", "out[input[lane]] = 1;"] {
        assert_eq!(pinned(body), 0, "{body}");
    }
}

#[test]
fn only_a_loop_that_is_sure_to_end_goes_uncounted() {
    let is_counted =
        |head: &str| kernel(&format!("for ({head}) {{ out[i] = 1; }}"), Language::CudaC).contains("turns");
    for head in [
        "var i = 0u; i < n; i++",
        "var i = lane; i < arrayLength(&out) / 2; i += 1",
        "var i = lane; i < 1000; i += 64",
        "var i = n; i > 0; i--",
        "var i = i32(n); i >= 0; i--",
        "var i = 0u; i <= 0xfffffffe; i++",
    ] {
        assert!(!is_counted(head), "{head}");
    }
    for head in [
        "var i = 0u; i <= n; i++",
        "var i = 0u; i < n; i += 2",
        "var i = 0u; i < 0xffffffff; i += 2",
        "var i = n; i >= 0; i--",
        "var i = 0; i < 9; i += -1",
        "var i = 0u; i < 9; i += 0",
        "var i = 0u; i < 9; i += n",
        "var i = 0u; i < out[0]; i++",
        "var i = 0u; i < i + n; i++",
        "var i = 0u; i != n; i += 2",
    ] {
        assert!(is_counted(head), "{head}");
    }
}

/// The bodies of the loops that the host's compiler is told it may vectorise.
fn vector_loops(body: &str) -> Vec<String> {
    let text = kernel(body, Language::HostC);
    let lines: Vec<_> = text.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let starts = (0..lines.len()).filter(|&at| lines[at].contains("INDEPENDENT"));
    starts
        .map(|at| {
            lines[at + 1..].iter().copied().take_while(|line| indent(line) > indent(lines[at])).collect()
        })
        .collect()
}

#[test]
fn guards_and_loops_leave_plain_loops_over_invocations() {
    for body in [
        "if id.x < n { out[id.x] += 3 * input[2 * id.x + 1]; }",
        "if id.x >= n { return; } var x = input[id.x]; for (var i = 0; i < 64; i++) { x = 3 * x + 1; } out[id.x] = x;",
    ] {
        let loops = vector_loops(body);
        assert!(
            loops.iter().any(|inner| inner.contains("mul_u32"))
                && loops.iter().any(|inner| inner.contains("m1)[")),
            "{body}"
        );
        assert!(
            loops.iter().all(|inner| ["min_u32", "if (", "for ("].iter().all(|text| !inner.contains(text))),
            "{loops:#?}"
        );
    }
}

#[test]
fn invocations_that_share_an_atomic_or_a_private_array_do_not_run_side_by_side() {
    assert_eq!(vector_loops("var a: array<u32, 1>; a[0] = lane; out[lane] = a[n];"), [""; 0]);
    let counted = module("atomicAdd(&count, lane);", "var<workgroup> count: atomic<u32>;");
    let text = String::from_utf8(code(&counted, Language::HostC).unwrap()).unwrap();
    assert!(text.contains("workgroup_add_u32(&") && !text.contains("INDEPENDENT for"));
}

#[test]
fn nvrtc_sees_no_way_out_of_a_loop_but_a_counters_test() {
    for (body, hidden) in [
        ("if n > 1 { return; } for (var i = 0u; i < n; i++) { if i > 2 { out[i] = 1; } }", 0),
        ("for (var i = 0u; i < n; i++) { for (var j = 0u; j < i; j++) { out[j] = i; } }", 0),
        ("for (var i = 0u; i < n; i++) { if i > 2 { if i > lane { break; } } out[i] = 1; }", 2),
        (
            "for (var i = 0u; i < n; i++) { for (var j = 0u; j < i; j++) { if j > 2 { return; } } } out[0] = 1;",
            2,
        ),
        ("var i = 0u; loop { out[i] = 1; continuing { i += lane; break if i > n; } }", 1),
    ] {
        assert_eq!(kernel(body, Language::CudaC).matches("opaque(").count(), hidden, "{body}");
        assert!(!kernel(body, Language::AmdgcnC).contains("opaque("));
    }
}
