//! Random control flow, for the uniformity analysis and the way in which the CPU runs a workgroup.
//!
//! Barriers are put anywhere, and those that are refused are taken out. What is left has no race, so if the
//! analysis is sound, every device gives the same results.

use crossrhi::CompileDesc;
use fastrand::Rng;

use super::sample::{Sample, words};

const GROUPS: u32 = 3;
const SIZES: [[u32; 3]; 7] = [[48, 1, 1], [7, 3, 2], [16, 1, 1], [8, 1, 1], [4, 3, 1], [8, 2, 2], [1, 5, 1]];
/// Always alike in a workgroup, often alike, and seldom alike.
const CONDITIONS: [&[&str]; 3] = [
    &["group == 1", "n > 5", "u % 2 == 0", "u > n", "input[u % 8] % 2 == 0"],
    &["i < n", "i >= n", "lane < 99", "w % 2 == 0", "own.y == 0", "a != 7"],
    &["a % 2 == 0", "b % 3 == 0", "lane == 2", "own.x < u % 4", "(a & 4) == 0 && i < n"],
];
const STATEMENTS: [&str; 14] = [
    "a = a * 3 + b;",
    "b ^= a >> 3;",
    "{ let old = a; a = b; b = old + u; }",
    "u = u * 5 + group + 1;",
    "w += u + 1;",
    "a += w;",
    "b += input[2 * i + u % 4];",
    "a += input[i - w % 3] + input[own.y + w];",
    "w = lane * 2 + u;",
    "b += input[w] + input[w / 4 + own.x % 2] + input[(lane & 5) + (i >> 3)];",
    "out[i] = out[i] * 31 + a;",
    "out[i] ^= b + w;",
    "near[lane] = a; workgroupBarrier(); b += near[(lane + u) % LANES]; workgroupBarrier();",
    "if lane == group { told = a; } u += workgroupUniformLoad(&told) % 4;",
];

/// Runs twice, with a bound that cuts the last workgroup and with one that cuts the first.
pub(super) fn sample(seed: u64) -> Sample {
    let (source, lanes) = Generator::kernel(seed);
    let all = lanes * GROUPS;
    // The input is a little short, so that some rows of indices are clamped and some are not.
    let sample =
        Sample::new(source).reads(&words(seed, 2 * all as usize - 3)).reads(&vec![0u32; all as usize]);
    sample.dispatch_with([GROUPS, 1, 1], all - 3).dispatch_with([GROUPS, 1, 1], 3u32)
}

/// Each statement has a line of its own.
struct Generator {
    rng: Rng,
    /// Whether there is a private array, which the CPU treats differently.
    has_array: bool,
}

impl Generator {
    /// The source, and the invocations in a workgroup.
    fn kernel(seed: u64) -> (String, u32) {
        let mut this = Self { rng: Rng::with_seed(seed), has_array: seed % 4 == 3 };
        let [x, y, z] = SIZES[this.rng.usize(..SIZES.len())];
        let (called, body) = (this.block(3, 2, false, false), this.block(6, 3, false, true));
        let source = format!(
            "const LANES = {x}u * {y} * {z};
@group(0) @binding(0) var<storage> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
var<immediate> n: u32;
var<workgroup> near: array<u32, LANES>; var<workgroup> told: u32;
var<private> a: u32; var<private> b: u32; var<private> u: u32; var<private> list: array<u32, 3>;
fn inner(own: vec3u, lane: u32, group: u32, i: u32) {{ var w = u;
{called}}}
fn outer(own: vec3u, lane: u32, group: u32, i: u32) {{ var w = 1u;
{body}}}
@compute @workgroup_size({x}, {y}, {z})
fn main(@builtin(local_invocation_id) own: vec3u, @builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{
let i = group.x * LANES + lane;
a = input[i];
outer(own, lane, group.x, i);
near[lane] = a + 3 * b + 7 * u; workgroupBarrier(); out[i] += near[LANES - 1 - lane];
}}"
        );
        (without_refused_barriers(source), x * y * z)
    }

    fn condition(&mut self) -> &'static str {
        let kind = CONDITIONS[self.rng.usize(..4).saturating_sub(1)];
        kind[self.rng.usize(..kind.len())]
    }

    fn block(&mut self, most: u32, depth: u32, in_loop: bool, may_call: bool) -> String {
        (0..self.rng.u32(most / 2..=most)).map(|_| self.statement(depth, in_loop, may_call) + "\n").collect()
    }

    fn statement(&mut self, depth: u32, in_loop: bool, may_call: bool) -> String {
        let (choice, condition) = (self.rng.u32(..if depth == 0 { 11 } else { 20 }), self.condition());
        let mut block = |in_loop| self.block(3, depth - 1, in_loop, may_call);
        match choice {
            0 => format!("if {condition} {{ b += w; return; }}"),
            1 if in_loop => format!("if {condition} {{ break; }}"),
            2 if in_loop => format!("if {condition} {{ continue; }}"),
            3 if may_call => "inner(own, lane, group, i);".into(),
            11..14 => format!("if {condition} {{\n{}}} else {{\n{}}}", block(in_loop), block(in_loop)),
            14..16 => format!("if {condition} {{\n{}}}", block(in_loop)),
            16 => format!(
                "switch u32({condition}) {{ case 1 {{\n{}}} default {{\n{}}} }}",
                block(in_loop),
                block(in_loop)
            ),
            17 => format!("for (var k = a % 3; k > 0; k--) {{\n{}}}", block(true)),
            18.. => format!("for (var k = 0u; k < 2 + group % 2; k++) {{ w += k;\n{}}}", block(true)),
            4 if self.has_array => "list[a % 4] += b; a ^= list[u % 3];".into(),
            _ => STATEMENTS[self.rng.usize(..STATEMENTS.len())].into(),
        }
    }
}

fn without_refused_barriers(mut source: String) -> String {
    while let Err(error) = crossrhi::compile_for("spirv", &CompileDesc::new(&source)) {
        let message = error.to_string();
        assert!(message.contains("uniform control flow"), "{message}");
        let refused: usize =
            message.split(':').nth(1).and_then(|line| line.parse().ok()).expect("it names a line");
        source = (1..)
            .zip(source.lines())
            .filter(|&(line, _)| line != refused)
            .map(|(_, text)| format!("{text}\n"))
            .collect();
    }
    source
}
