//! Each limit admits a source that reaches it, and stops one that is small to write and vast to compile.

use super::{accepted, module, refused};
use crate::limits;

fn repeat(count: usize, each: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| each(index, index + 1)).collect()
}

#[test]
fn the_deepest_source_compiles() {
    let brackets =
        |depth: usize| module(&format!("out[0] = {}n{};", "(".repeat(depth), ")".repeat(depth)), "");
    accepted(&brackets(limits::NESTING - 1));
    refused(&brackets(limits::NESTING), "nested deeper than the limit (255)");

    let sum = |terms: usize| module(&format!("let x = n{}; out[0] = x;", " + n".repeat(terms)), "");
    accepted(&sum(limits::CHAIN - 1));
    refused(&sum(limits::CHAIN), "longer than the limit (4096)");
    let branches =
        |count: usize| module(&format!("{}{{ out[0] = 1; }}", "if lane < n {} else ".repeat(count)), "");
    accepted(&branches(limits::CHAIN));
    refused(&branches(limits::CHAIN + 1), "longer than the limit (4096)");

    let calls = |depth| {
        module(
            "f0();",
            &(repeat(depth, |this, next| format!("fn f{this}() {{ f{next}(); }}"))
                + &format!("fn f{depth}() {{}}")),
        )
    };
    accepted(&calls(limits::INLINED_NESTING - 2));
    refused(&calls(limits::INLINED_NESTING + 1), "deeper than the limit (128)");
    // Each constant is used before it is declared, so the check recurses through all of them.
    let constants = |last: usize| {
        let all = repeat(last, |this, next| format!("const c{this} = c{next};"));
        module("out[0] = c0;", &format!("{all} const c{last} = 1;"))
    };
    accepted(&constants(limits::RECURSION / 2 - 4));
    refused(&constants(limits::RECURSION / 2), "deeper than the limit (8192)");
    let declarations = |count: usize| module("", &repeat(count - 5, |this, _| format!("const c{this} = 1;")));
    accepted(&declarations(limits::DECLARATIONS));
    refused(&declarations(limits::DECLARATIONS + 1), "declarations than the limit (16384)");
    // Every call stands at the bottom of a long chain of operators.
    let terms = " + n".repeat(limits::CHAIN - 2);
    let calls = repeat(4, |this, next| format!("fn f{this}() -> u32 {{ return f{next}(){terms}; }}"));
    refused(
        &module("out[0] = f0();", &format!("fn f4() -> u32 {{ return n; }} {calls}")),
        "deeper than the limit (8192)",
    );
}

#[test]
fn brackets_do_not_hide_the_depth_of_a_chain() {
    let sum = format!("{}n{}", "(".repeat(4), format!("{})", " + n".repeat(limits::CHAIN / 2)).repeat(4));
    refused(&module(&format!("out[0] = {sum};"), ""), "longer than the limit");
}

#[test]
fn a_comment_ends_where_wgsl_ends_it() {
    let deep = format!("out[0] = {}n;", "~".repeat(2 * limits::CHAIN));
    accepted(&module(&format!("/* /* */ {deep} */ // {deep}"), ""));
    for comment in ["// \u{2028}", "// \u{b}", "/*/ */", "// /*\n", "/* // */"] {
        refused(&module(&format!("{comment} {deep}"), ""), "longer than the limit");
    }
}

#[test]
fn what_doubles_with_each_line_is_refused() {
    let arrays = "const a0 = array(1, 2);".to_owned()
        + &repeat(27, |last, this| format!("const a{this} = array(a{last}, a{last});"));
    refused(&module("var a = a27;", &arrays), "exceeds the limit (262144)");
    refused(&module(&arrays, ""), "exceeds the limit (262144)");
    let structs = "struct S0 { a: u32 }".to_owned()
        + &repeat(27, |last, this| format!("struct S{this} {{ a: S{last}, b: S{last} }}"));
    refused(&module("var s: S27;", &structs), "exceeds the limit (262144)");
    refused(
        &module(&arrays.replace("const", "let").replace("1, 2", "n, n"), ""),
        "bytes exceeds the limit (262144)",
    );

    let twice = repeat(40, |this, next| format!("fn f{this}() {{ f{next}(); f{next}(); }}")) + "fn f40() {}";
    refused(&module("f0();", &twice), "operations than the limit");
    let costly = format!("override k = 1; fn f40() {{ _ = k /*{}*/ + 1; }}", " ".repeat(100_000));
    refused(&module("f0();", &twice.replace("fn f40() {}", &costly)), "more scalars than the limit");
}

#[test]
fn numbers_that_are_made_from_each_other_do_not_count_as_doubling() {
    let numbers = "const c0 = 1u;".to_owned()
        + &repeat(100, |last, this| format!("const c{this} = c{last} ^ (c{last} >> 1);"));
    accepted(&module("out[0] = c100;", &numbers));
}

#[test]
fn private_memory_is_counted_once_for_all_calls_of_a_function() {
    let kernel = |words: u64| {
        let work = format!("fn work() {{ var a: array<u32, {words}>; a[n] = 1; out[0] = a[input[0]]; }}");
        module(&"work();".repeat(20), &work)
    };
    accepted(&kernel(limits::PRIVATE / 4));
    refused(&kernel(limits::PRIVATE / 4 + 1), "32772 bytes, which exceeds the limit (32768)");
}

#[test]
fn a_long_table_takes_no_private_memory_unless_it_is_written() {
    let values = repeat(20_000, |value, _| format!("{value},"));
    for (body, more) in [
        ("out[0] = table[n];", format!("const table = array<u32, 20000>({values});")),
        ("out[0] = table[n];", format!("var<private> table = array<u32, 20000>({values});")),
        (&format!("var table = array({values}); out[0] = u32(table[n]);"), String::new()),
    ] {
        accepted(&module(body, &more));
    }
    refused(
        &module("table[n] = 1;", &format!("var<private> table = array({values});")),
        "exceeds the limit (32768)",
    );
}

#[test]
fn a_huge_zero_value_is_never_written_out() {
    const DECLARED: &str = "const N = 1 << 28; struct S { a: array<u32, N> } const z = S();";
    accepted(&module("out[0] = z.a[N - 1] + array<u32, N>()[7]; const_assert z.a[5] == 0;", DECLARED));
    refused(&module("out[0] = z.a[n];", DECLARED), "exceeds the limit");
    refused(&module("", "alias A = array<array<u32, 1 << 20>, 1 << 20>;"), "too large");
}
