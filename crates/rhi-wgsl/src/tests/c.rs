//! The properties of the C that safety and speed rest on, and that no result shows.

use rhi_core::backend::Language;
use spirv::Op;

use super::{code, instructions, module};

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
    ] {
        assert_eq!(pinned(body), 1, "{body}");
    }
    // A strided loop is written twice.
    assert_eq!(pinned("var i = 0u; for (var k = 0u; k < n; k++) { out[i] = 1; i = near[k]; }"), 2);
    for body in ["out[lane] += near[lane];", "out[input[lane]] = 1;"] {
        assert_eq!(pinned(body), 0, "{body}");
    }
}

#[test]
fn only_a_loop_that_is_sure_to_end_goes_uncounted() {
    let is_counted = |head: &str| {
        let body = format!("for ({head}) {{ out[i] = 1; }}");
        let instructions = instructions(&code(&module(&body, ""), Language::Spirv).unwrap());
        let is_counted = kernel(&body, Language::CudaC).contains("turns");
        // In SPIR-V the count has the only `OpSelect` whose result is added to a variable.
        let selects = Vec::from_iter(instructions.iter().filter(|it| it.0 == Op::Select).map(|it| it.1[1]));
        let carries = instructions.iter().any(|it| it.0 == Op::IAdd && selects.contains(&it.1[3]));
        assert_eq!(carries, is_counted, "{head}");
        is_counted
    };
    for head in [
        "var i = 0u; i < n; i++",
        "var i = lane; i < arrayLength(&out) / 2; i += 1",
        "var i = lane; i < 1000; i += 64",
        "var i = n; i > 0; i--",
        "var i = i32(n); i >= 0; i--",
        "var i = 0u; i <= 0xfffffffe; i++",
        "var i = n; i > 0; i >>= 1",
        "var i = i32(n); i > 0; i /= 2",
        "var i = 1u; i < 256; i *= 2",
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
        "var i = n; i >= 0; i >>= 1",
        "var i = i32(n); i > -2; i >>= 1",
        "var i = lane; i < 256; i *= 2",
        "var i = 1u; i < n; i <<= 1",
    ] {
        assert!(is_counted(head), "{head}");
    }
}

#[test]
fn only_an_index_that_may_be_out_of_range_is_checked() {
    let is_checked = |body: &str| {
        kernel(&format!("let n = n; {{ {body} }} out[0] = near[0];"), Language::CudaC).contains(" <= 63u")
    };
    for body in [
        "near[lane] = 1;",
        "near[n % 64] = 1; near[n & 63] = 2; near[min(n, 63)] = 3; near[n >> 26] = 4;",
        "near[lane / 8 * 8 + 7] = 1;",
        "if n < 64 { near[n] = 1; }",
        "if n >= 64 { return; } near[n] = 1;",
        "if lane > 1 && n < 64 { near[n] = 1; }",
        "if n >= 64 || lane > 1 { return; } near[n] = 1;",
        "for (var i = 0; i < 32; i++) { near[2 * i + 1] = 1; }",
        "for (var s = 32u; s > 0; s >>= 1) { if lane < s { near[lane + s] = 1; } }",
    ] {
        assert!(!is_checked(body), "{body}");
    }
    for body in [
        "near[lane + 1] = 1;",
        "near[lane - 1] = 1;",
        "near[n % 65] = 1;",
        "near[i32(n) % 64] = 1;",
        "near[min(i32(n), 63)] = 1;",
        "near[i32(n) >> 26] = 1;",
        "near[lane * 0x8000000] = 1;",
        "if n <= 64 { near[n] = 1; }",
        "if n < 64 || lane > 1 { near[n] = 1; }",
        "if n >= 64 && lane > 1 { return; } near[n] = 1;",
        "let i = i32(n); if i < 64 { near[i] = 1; }",
        "if n < 64 { out[1] = 1; } near[n] = 1;",
        "var i = 0u; for (var k = 0u; k < n; k++) { near[i] = 1; i++; }",
        "for (var i = -1; i < 32; i++) { near[i] = 1; }",
        "for (var i = 63; i > -2; i--) { near[i] = 1; }",
        "var i = 0u; for (; i < 64; i++) { out[i] = 1; } near[i] = 1;",
    ] {
        assert!(is_checked(body), "{body}");
    }
}

#[test]
fn a_loop_whose_indices_step_evenly_gets_a_copy_with_no_checks() {
    let is_copied = |head: &str, body: &str| {
        kernel(&format!("for ({head}) {{ {body} }}"), Language::AmdgcnC).contains("turn < count")
    };
    assert!(is_copied("var i = id.x; i < n; i += 64 * n", "out[i] = input[2 * i + lane];"));
    assert!(is_copied("var i = 0; i <= i32(n); i++", "out[u32(i) * n] = input[out[0]];"));
    assert!(!is_copied("var i = 0u; i < n; i++", "out[i * i] = input[i / 2];"));
    assert!(!is_copied("var i = 0u; i < out[0]; i++", "out[i] = 1;"));
    assert!(!is_copied("var i = 0u; i < n; i++", "out[i] = 1; workgroupBarrier();"));
}

#[test]
fn a_gpu_multiplies_and_adds_halves_in_pairs() {
    let body = "let a = vec3h(f16(n), f16(lane), 2); out[0] = u32(length(a * a.zxy + a));";
    let text = code(&format!("enable f16; {}", module(body, "")), Language::CudaC).unwrap();
    let text = str::from_utf8(&text).unwrap().split_once(" rhi_main(").unwrap().1;
    assert!(["mul_f16x2(", "add_f16x2(", "mul_f16("].iter().all(|name| text.contains(name)), "{text}");
    assert!(!text.contains("mul_f32"), "{text}");
}

#[test]
fn a_gang_gathers_only_where_its_indices_do_not_follow_from_its_lanes() {
    for (body, gathers) in [
        ("if id.x < n { out[id.x] += 3 * input[2 * id.x + 1]; }", 0),
        ("for (var i = id.x; i < n; i += 4096) { out[i] = input[n - i] + near[lane / 8]; }", 0),
        (
            "var a: array<u32, 4>; for (var i = 0; i < 4; i++) { a[i] = input[lane % 16]; } out[lane] = a[n];",
            0,
        ),
        ("out[lane] = input[input[lane]] + input[lane * n];", 2),
        ("var i = lane; if input[lane] > 0 { i += 1; } out[lane] = input[i];", 1),
    ] {
        let text = kernel(body, Language::HostC);
        assert!(text.contains("load_u32(") && text.matches("gather_u32(").count() == gathers, "{text}");
    }
}

#[test]
fn a_branch_that_a_gang_agrees_on_needs_no_mask() {
    let is_masked = |condition: &str| {
        kernel(&format!("if {condition} {{ out[lane] = 1; }}"), Language::HostC).contains("taken")
    };
    assert_eq!(
        ["n > 1", "lane / 32 == 1", "near[n] > 0", "lane < 32"].map(is_masked),
        [false, false, false, true]
    );
}

#[test]
fn nvrtc_sees_no_way_out_of_a_loop_but_a_counters_test() {
    for (body, hidden) in [
        ("if n > 1 { return; } for (var i = 0u; i < n; i++) { if i > 2 { out[i] = 1; } }", 0),
        ("for (var i = 0u; i < n; i++) { for (var j = 0u; j < i; j++) { out[j] = i; } }", 0),
        // There are two in each copy of this strided loop.
        ("for (var i = 0u; i < n; i++) { if i > 2 { if i > lane { break; } } out[i] = 1; }", 4),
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
