//! What the front end takes, and how it shows what it does not.

use rhi_core::ErrorKind;
use rhi_core::backend::Language;

use super::{accepted, code, layout, module, refused};
use crate::CompileDesc;
use crate::entry::Wanted;
use crate::translate::translate;

#[test]
fn an_error_marks_its_place_and_its_cause() {
    let error =
        refused(&module("\tif /* größe */ lane < n {\nworkgroupBarrier(); }", ""), "wgsl:6:1: a barrier");
    let message = error.to_string();
    assert_eq!(
        message.lines().skip(1).collect::<Vec<_>>(),
        [
            "    6 | workgroupBarrier(); }",
            "      | ^^^^^^^^^^^^^^^^^^",
            "    5 |  if /* größe */ lane < n {",
            "      |                 ^^^^^^^^ this may differ between them"
        ]
    );
}

#[test]
fn a_long_line_is_shown_around_its_error() {
    let filler = "out[0] = 1; ".repeat(500);
    let message =
        refused(&module(&format!("{filler}out[0] = missing; {filler}"), ""), "wgsl:5:6010:").to_string();
    assert!(message.len() < 500 && message.contains("= missing;"), "{message}");
}

#[test]
fn a_declaration_can_hide_a_built_in_name() {
    for (body, more) in [
        ("out[0] = vec4(1, 2);", "fn vec4(a: u32, b: u32) -> u32 { return a + b; }"),
        ("out[0] = vec3(1, 2).b;", "struct vec3 { a: u32, b: u32 }"),
        ("out[0] = vec4(1, 2).y;", "alias vec4 = vec2u;"),
        ("out[0] = u32(vec4(vec2(n < 1, (n > 2)), n < 3 && n > 4, n << 1 > 5).w);", ""),
        ("var min = 1; out[0] = vec3(array<vec2u, 2>()[n], 1).z;", "struct S { @size(8,) a: u32 }"),
        ("", "const min = 8; struct S { @size(min) a: u32 }"),
    ] {
        accepted(&module(body, more));
    }
}

#[test]
fn overrides_that_make_an_expression_invalid_are_refused() {
    for (body, more, words) in [
        ("out[0] = 1 / (k - 1);", "", "by zero"),
        ("out[0] = u32(f16(k * 70000));", "", "f16"),
        ("out[0] = p;", "var<private> p = u32(f16(k * 70000));", "f16"),
        ("out[0] = u32(3e38 * f32(k + 1));", "", "infinite"),
        ("near[k + 63] = 1;", "", "64"),
        ("none[n] = 1;", "var<workgroup> none: array<u32, k - 1>;", "positive"),
    ] {
        let wgsl = format!("enable f16; {}", module(body, &format!("override k = 1u; {more}")));
        let error = code(&wgsl, Language::Spirv).expect_err(body).to_string();
        assert!(error.contains(words) && !error.contains("translator"), "{error}");
    }
    for size in ["k - 1", "k - 2", "i32()"] {
        let wgsl =
            format!("override k = 1; override size = {size}; @compute @workgroup_size(size) fn main() {{}}");
        assert!(code(&wgsl, Language::Spirv).unwrap_err().to_string().contains("at least 1"));
    }
}

#[test]
fn directives_come_in_any_order() {
    let body = module("out[0] = 1;", "");
    for directives in [
        "enable subgroups;",
        "enable f16, subgroups; const a = 1h;",
        "diagnostic(off, derivative_uniformity); enable subgroups, f16,; const a = 1h;",
        "requires unrestricted_pointer_parameters, pointer_composite_access;",
    ] {
        accepted(&format!("{directives} {body}"));
    }
    refused(&format!("enable; {body}"), "wgsl:1:7");
    refused(&format!("const a = 1; enable f16; {body}"), "before every declaration");
}

#[test]
fn what_is_not_supported_is_named_with_its_line() {
    for (before, more, words) in [
        ("enable subgroups, wgpu_ray_query;", "", "wgsl:1:19: the extension wgpu_ray_query"),
        ("requires texel_buffers;", "", "wgsl:1:10: the language feature texel_buffers"),
    ] {
        let error = code(&format!("{before} {}", module("", more)), Language::HostC).unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().starts_with(words), "{error}");
    }
}

#[test]
fn code_behind_a_false_override_needs_no_feature() {
    let wgsl = module("if fast { out[0] = subgroupAdd(n); } else { out[0] = n; }", "override fast = false;");
    for (fast, needs) in [(0, &[][..]), (1, &["subgroups"])] {
        let desc = CompileDesc::new(&wgsl).override_value("fast", fast);
        let compiled = translate(&desc, Wanted::Kernel, Language::HostC.into(), None).unwrap();
        assert_eq!(Vec::from_iter(compiled.needs), needs);
    }
}

#[test]
fn the_corners_of_the_grammar_are_accepted() {
    for body in [
        "let b = i32(n); out[0] = u32(b--b);",
        "out[0] = bitcast<u32>(-2147483648) + bitcast<u32>(0xffffffff);",
        "out[0] = u32(0x1.8p1h) + vec2<u32,>().x;",
        "@diagnostic(off, derivative_uniformity) for (;;) @diagnostic(info, a.b) { break; }",
        "var a: array<vec2<u32>,2>=array(vec2(n), vec2()); out[0] = a[n>>1].x>>1; a[0].y>>=1;",
        "out[0] = array<u32, (8 >> 1)>()[select(0, 1, n < 1 || n > 2)];",
        "switch n { case 1, 2, { } case 3, default: { } }",
        "let größe = n; /* a /* nested */ comment */ out[0] = größe; ;; // \u{2028} out[1] = 1;",
        "var x = 1; { let x = x + 1; { const x = 3; const_assert x == 3; } }",
        "let p = &out; p[0] = 1; (*p)[1]++; (out[2])--; *&out[3] = 4;",
    ] {
        accepted(&format!("enable f16; {}", module(body, "")));
    }
}

#[test]
fn every_subgroup_and_quad_function_takes_each_of_its_types() {
    let mut body = String::from(
        "out[0] = u32(subgroupElect() && subgroupAll(n > 1) && subgroupAny(n > 1)) + subgroupBallot(n > 1).w;",
    );
    for ty in ["i32", "u32", "f32", "f16", "vec3u", "vec2h"] {
        let plain = [
            "Add",
            "Mul",
            "Min",
            "Max",
            "InclusiveAdd",
            "InclusiveMul",
            "ExclusiveAdd",
            "ExclusiveMul",
            "BroadcastFirst",
        ];
        let bitwise = if ty.contains(['f', 'h']) { &[][..] } else { &["And", "Or", "Xor"] };
        let calls = (plain.iter().chain(bitwise).map(|name| format!("subgroup{name}(x)")))
            .chain(["X", "Y", "Diagonal"].map(|way| format!("quadSwap{way}(x)")))
            .chain(
                ["Broadcast", "Shuffle"].map(|name| format!("subgroup{name}(x, 0) + subgroup{name}(x, 1i)")),
            )
            .chain(["Xor", "Up", "Down"].map(|name| format!("subgroupShuffle{name}(x, n)")))
            .chain(["quadBroadcast(x, 3)".into()]);
        body += &format!("{{ let x = {ty}(); let sum: {ty} = {}; }}", Vec::from_iter(calls).join(" + "));
    }
    code(&format!("enable f16, subgroups; {}", module(&body, "")), Language::Spirv).unwrap();
}

#[test]
fn a_function_takes_a_pointer_to_any_part_of_any_variable() {
    const FUNCTIONS: &str = "
        fn add(to: ptr<storage, u32, read_write>, value: u32) { *to += value; }
        fn last(all: ptr<storage, array<u32>, read_write>, source: ptr<workgroup, u32>) { add(&all[arrayLength(all) - 1], *source); }
        fn put(vector: ptr<function, vec2u>) { vector.x = 5; }
        fn set_row(row: ptr<function, array<vec2u, 2>>) { put(&row[n]); }";
    accepted(&module(
        "last(&out, &near[lane]); var a: array<array<vec2u, 2>, 2>; set_row(&a[i32(lane)]); out[0] = a[1][1].x;",
        FUNCTIONS,
    ));
    refused(&module("add(&input[0], 1);", FUNCTIONS), "wgsl:5:");
    refused(&module("", "fn unused(p: ptr<function, u32>) { input[*p] = 1; }"), "wgsl:6:");
}

#[test]
fn the_exponent_of_any_float_is_an_i32() {
    for (directive, float) in [("enable f16;", "f16"), ("enable wgpu_f64;", "f64")] {
        let body = format!(
            "var parts = frexp(vec3({float}(n))); out[frexp({float}(n)).exp] = bitcast<u32>(parts.exp.y);"
        );
        accepted(&format!("{directive} {}", module(&body, "")));
    }
}

#[test]
fn continuing_sees_what_no_continue_skips() {
    let kernel =
        |body: &str| module(&format!("loop {{ {body} continuing {{ out[1] = x; break if true; }} }}"), "");
    accepted(&kernel("var x = out[0]; if n == 1 { continue; }"));
    refused(&kernel("if n == 1 { continue; } let x = out[0];"), "skips the declaration of `x`");
}

#[test]
fn each_entry_point_gets_the_variable_that_it_uses_of_those_in_one_place() {
    const TWO: &str = "
        @group(1) @binding(0) var<storage> unused: vec3f;
        @group(0) @binding(7) var<storage, read_write> narrow: u32;
        @group(0) @binding(7) var<storage, read_write> wide: vec4u;
        var<immediate> one: u32; var<immediate> two: vec2u;
        @compute @workgroup_size(1) fn first() { narrow = 1; }
        @compute @workgroup_size(1) fn second() { wide.x = two.x; }
        @fragment fn other() -> @location(0) vec4f { return vec4(); }";
    for (entry, expected) in [("first", (vec![4, 12], 4)), ("second", (vec![16, 12], 8))] {
        for language in [Language::Spirv, Language::AmdgcnC] {
            let layout = layout(&CompileDesc::new(TWO).entry(entry), language);
            assert_eq!(
                (layout.bindings.iter().map(|binding| binding.min_size).collect(), layout.constants_size),
                expected
            );
        }
    }
}

#[test]
fn an_override_is_set_by_name_or_by_id_and_the_last_value_counts() {
    let wgsl =
        "@id(7) override width = 1u; override unused: f32; @compute @workgroup_size(width) fn main() {}";
    let width = |desc: CompileDesc<'_>| layout(&desc, Language::Spirv).workgroup_size[0];
    assert_eq!(width(CompileDesc::new(wgsl).override_value("unused", 0.5)), 1);
    assert_eq!(width(CompileDesc::new(wgsl).override_value("width", 2).override_value("7", 3)), 3);
}

#[test]
fn no_name_of_the_source_reaches_the_code() {
    let wgsl = module(
        "var secret = secret_fn(lane); out[0] = secret;",
        "fn secret_fn(secret_arg: u32) -> u32 { return secret_arg; }",
    );
    for language in [Language::Spirv, Language::HostC, Language::CudaC, Language::AmdgcnC] {
        assert!(!String::from_utf8_lossy(&code(&wgsl, language).unwrap()).contains("secret"));
    }
}
