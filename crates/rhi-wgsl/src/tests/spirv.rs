//! The properties of the SPIR-V that speed and drivers' limits rest on, and that no result shows.

use rhi_core::backend::Language;
use spirv::Op;

use super::{code, instructions, module};

fn count(op: Op, body: &str, more: &str) -> usize {
    let code = code(&module(body, more).replace("array<u32>", "array<vec4u>"), Language::Spirv).unwrap();
    instructions(&code).iter().filter(|it| it.0 == op).count()
}

#[test]
fn a_vector_is_moved_whole_under_one_check() {
    let counts =
        |body: &str| [Op::AccessChain, Op::Store, Op::BranchConditional].map(|op| count(op, body, ""));
    assert_eq!(counts("out[lane] = input[lane];"), [2, 1, 1]);
    // Another invocation may own the other components.
    assert_eq!(counts("out[lane].xzw = input[lane].xyz;"), [4, 3, 1]);
}

#[test]
fn a_switch_stays_flat_and_an_early_return_is_a_plain_branch() {
    let cases = String::from_iter((0..100).map(|case| format!("case {case} {{ return {case} * n; }}")));
    let choose = format!(
        "fn f() -> u32 {{ switch lane_of {{ {cases} default {{}} }} return 7; }} var<private> lane_of: u32;"
    );
    let call = "lane_of = lane; out[0].x = f();";
    // One more is for the function, which its cases leave, and one branch passes that on.
    assert_eq!([Op::Switch, Op::BranchConditional].map(|op| count(op, call, &choose)), [2, 1]);

    let early = "fn f(x: u32) -> u32 { if x == 0 { return 1; } if x == 1 { return 5; } return x; }";
    assert_eq!([Op::Switch, Op::BranchConditional].map(|op| count(op, "out[0].x = f(lane);", early)), [0, 2]);
}

#[test]
fn a_table_is_never_copied() {
    let table = format!("const table = array({});", "7u, 9, ".repeat(100));
    let body = "let all = table; var copy = table; out[0].x = table[n] + all[lane] + copy[id.x];";
    assert_eq!([Op::Store, Op::ConstantComposite].map(|op| count(op, body, &table)), [1, 1]);
}
