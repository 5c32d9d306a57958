//! Each rule of WGSL, with a source that breaks it and what the message says.

use super::{module, refused};

#[test]
fn a_wrong_statement_is_explained_on_its_line() {
    const MORE: &str = "struct S { a: u32 } var<workgroup> count: atomic<u32>; fn none() {} @must_use fn one(x: u32) -> u32 { return x; }";
    for (body, words) in [
        ("out[0] = 1 # 2;", "no use for the character '#'"),
        ("out[0] = 010;", "starts with a zero"),
        ("out[0] = (n;", "expected `)`, found `;`"),
        ("n + 1;", "expected an assignment"),
        ("let loop = 1;", "expected a name"),
        ("out[0] = 1h;", "`enable f16;`"),
        ("input[0] = 1;", "`input` is read-only; to store to it, declare it `<storage, read_write>`"),
        ("let x = 1; x = 2;", "only a `var`"),
        ("let x = 1; let x = 2;", "declared twice"),
        ("const c = n;", "constant expression"),
        ("out[0] = 1i;", "expected u32, but this is i32"),
        ("out[0] = n + 1.5;", "`+` cannot take (u32, abstract-float)"),
        ("out[0] = n / 0;", "divides by zero"),
        ("out[0] = n << 32;", "less than 32"),
        ("out[u64(n)] = 1;", "an index must be an i32 or a u32"),
        ("out[-1] = 1;", "out of range"),
        ("out[0] = id.w;", "vec3<u32> has no member `w`"),
        ("out[0] = S(1, 2).a;", "S is made of 1 values, not 2"),
        ("out[0] = vec3(1, 2).x;", "cannot take"),
        ("out[0] = bitcast<u32>(id.xy);", "`bitcast<u32>` cannot take (vec2<u32>)"),
        ("out[0] = arrayLength(out[0]);", "takes a pointer"),
        ("let all = out;", "cannot be read as a whole"),
        ("out[0] = count;", "`atomicLoad`"),
        ("count = 1;", "`atomicStore`"),
        ("out[0] = none();", "returns no value"),
        ("out[0] = one();", "`one` takes 1 arguments, not 0"),
        ("one(1);", "must be used"),
        ("min(n, 1);", "must be used"),
        ("var v = id; v.xx = vec2(1);", "a component twice"),
        ("var f = 1.0; f++;", "integer"),
        ("if n {}", "expected bool"),
        ("continue;", "in a loop"),
        ("loop { continuing { return; } }", "in `continuing`"),
        ("return 1;", "returns no value"),
        ("switch n { case 1 {} }", "one `default`"),
        ("switch n { case 1, 1 {} default {} }", "the case 1 stands twice"),
        ("discard;", "only a fragment shader"),
        ("out[0] = u32(dpdx(1.0));", "only a fragment shader"),
    ] {
        let error = refused(&module(body, MORE), words).to_string();
        assert!(error.starts_with("wgsl:5:"), "{error}");
    }
}

#[test]
fn a_wrong_declaration_is_explained_on_its_line() {
    for (more, words) in [
        ("fn f() -> u32 { if n == 0 { return 1; } }", "`f` can reach its end"),
        ("fn f() -> u32 { loop { if n == 0 { break; } return 1; } }", "`f` can reach its end"),
        ("const a = b; const b = a;", "depends on itself"),
        ("const n = 1;", "declared twice"),
        ("/* open", "has no end"),
        ("struct S { a: u32, @size(4294967295) b: u32 }", "too large"),
        ("struct A { @align(16) v: u32 } struct S { @size(4) a: A }", "at least 16"),
        ("struct A { @align(16) v: u32 } struct S { @align(4) a: A }", "wgsl:6:55: this member's"),
        ("struct S { @align(12) a: u32 }", "power of two"),
        ("struct S { a: array<u32>, b: u32 }", "last member"),
        ("alias A = array<u32, 0>;", "at least 1"),
        ("alias A = array<u32, n>;", "constant expression"),
        ("alias A = vec2;", "wrong number of arguments"),
        ("var x: u32;", "address space"),
        ("var<storage> x: u32;", "needs a `@group` and a `@binding`"),
        ("@group(1) @binding(0) var<storage> x: bool;", "cannot hold a bool"),
        ("@group(1) @binding(0) var<storage> x: atomic<u32>;", "`read_write`"),
        ("@group(1) @binding(0) var<uniform> x: array<vec4f>;", "cannot hold"),
        ("var<private> x = n;", "constants and overrides"),
        ("@id(1) override a = 1; @id(1) override b = 1;", "the same `@id`"),
        ("@size(4) const a = 1;", "`@size`"),
        ("@compute fn f() {}", "`@workgroup_size`"),
        ("@compute @workgroup_size(1) fn f(x: u32) {}", "needs a `@builtin`"),
        ("@compute @workgroup_size(1) fn f(@builtin(workgroup_id) x: u32) {}", "workgroup_id is vec3<u32>"),
        (
            "@compute @workgroup_size(1) fn f(@builtin(front_facing) x: bool) {}",
            "no input of a compute entry point",
        ),
        ("@fragment fn f(@location(0) a: f32, @location(0) b: f32) {}", "two inputs are location 0"),
        ("@fragment fn f(@location(0) @interpolate(linear) a: u32) {}", "cannot be interpolated"),
        ("@vertex fn f() {}", "must return a position"),
    ] {
        let error = refused(&module("", more), words).to_string();
        assert!(error.starts_with("wgsl:6:"), "{error}");
    }
}
