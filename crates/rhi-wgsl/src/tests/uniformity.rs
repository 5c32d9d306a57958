//! The corners of WGSL's uniformity rules.

use super::{accepted, module, refused};

const FUNCTIONS: &str = "
    fn early(p: ptr<function, u32>, lane: u32) { if n == 0 { *p = 1; return; } if lane == 0 { return; } }
    fn choose(lane: u32) -> u32 { if lane == 0 { return 1; } return 2; }
    fn search(lane: u32) -> u32 { for (var i = 0u; ; i++) { if i == lane { return i; } } return 0; }";

/// Ends with a barrier that depends on `x`.
fn kernel(body: &str) -> String {
    module(&format!("var x = 0u; {body} if x == 0 {{ workgroupBarrier(); }}"), FUNCTIONS)
}

#[test]
fn a_value_that_is_set_before_invocations_part_stays_uniform() {
    for body in [
        "early(&x, lane);",
        "switch n { case 0 { x = 1; } default { if lane == 0 { break; } } }",
        "if n == 0 { return; } else if lane == 0 { out[0] = 1; }",
        "if n == 0 { x = lane; return; }",
        "for (var i = 0u; i < lane; i++) { if i == 3 { continue; } out[i] = x; }",
        "var a = array(lane, 1); a = array(n, 2); x = a[n];",
        "var v = vec2(lane, n); x = v.y;",
        "x = workgroupUniformLoad(&near)[n];",
    ] {
        accepted(&kernel(body));
    }
}

#[test]
fn a_value_that_tells_which_way_an_invocation_went_varies() {
    for body in [
        "x = choose(lane);",
        "x = search(lane);",
        "loop { x++; if x > lane { break; } }",
        "switch n { default { if lane == 0 { break; } x = 1; } }",
        "var v = vec2(0u); v[lane] = 1; x = v.x;",
        "var a: array<u32, 2>; if lane == 0 { a = array(1, 1); } x = a[0];",
        "var y = 0u; var z = 0u; for (var i = 0u; i < n; i++) { x = y; y = z; z = lane; }",
        "x = u32(n == 0 && lane == 0);",
        "loop { if n == x { return; } if lane == 0 { break; } }",
    ] {
        refused(&kernel(body), "uniform control flow");
    }
}

#[test]
fn a_uniform_load_needs_a_uniform_pointer() {
    accepted(&kernel("x = workgroupUniformLoad(&near[n]);"));
    refused(
        &module("out[0] = workgroupUniformLoad(&near[lane]);", ""),
        "the pointer of workgroupUniformLoad",
    );
}
