//! Random integer kernels, which every device must run as the CPU does.

use std::env;

use fastrand::Rng;

use super::control_flow;
use super::integers::edges;
use super::sample::{Sample, words};
use super::scalar::Scalar;
use crate::{Case, Stop, Target, Verdict, assert_computed, cases};

/// How many kernels to try, in place of the few that a normal run has time for.
const COUNT: &str = "RHI_RANDOM_KERNELS";
const LANES: usize = 16;
const GROUPS: usize = 3;

pub(super) fn cases() -> Vec<Case> {
    // On the CPU, this would compare it with itself.
    ["vulkan", "cuda", "hsa"]
        .into_iter()
        .flat_map(|backend| cases!["wgsl": device(random_kernels_run_as_on_the_cpu).only(backend), device(random_control_flow_runs_as_on_the_cpu).only(backend)])
        .collect()
}

pub(super) fn random_kernels_run_as_on_the_cpu(target: &Target) -> Verdict {
    agrees_with_the_cpu(target, sample)
}

pub(super) fn random_control_flow_runs_as_on_the_cpu(target: &Target) -> Verdict {
    agrees_with_the_cpu(target, control_flow::sample)
}

pub(super) fn count() -> Verdict<u64> {
    env::var(COUNT).map_or(Ok(4), |count| count.parse()).map_err(Stop::failed)
}

fn agrees_with_the_cpu(target: &Target, generate: fn(u64) -> Sample) -> Verdict {
    let (device, cpu) = (target.open()?, crossrhi::open("cpu")?);
    for seed in 0..count()? {
        let sample = generate(seed);
        let [here, there] = [sample.run(&cpu)?, sample.run(&device)?];
        assert!(here != sample.bindings, "kernel {seed} changes nothing:\n{}", sample.source);
        assert_computed!(
            here == there,
            "kernel {seed} gives other results than on the CPU:\n{}",
            sample.source
        );
    }
    Ok(())
}

/// Half of its inputs are edge values.
pub(super) fn sample(seed: u64) -> Sample {
    let edges = edges(Scalar::U32);
    let input = |word: u32| if word % 2 == 1 { word } else { edges[word as usize / 2 % edges.len()] as u32 };
    let state: Vec<_> = words(seed, 8 * LANES * GROUPS).into_iter().map(input).collect();
    Sample::new(Generator { rng: Rng::with_seed(seed), loops: 0 }.kernel()).reads(&state).dispatch(GROUPS)
}

struct Generator {
    rng: Rng,
    /// How many loops are around the next statement.
    loops: u32,
}

impl Generator {
    /// Barriers stand only between the outermost statements, where all invocations are together.
    fn kernel(&mut self) -> String {
        let called = self.expression(3).replace("twist", "max");
        let mut body = String::new();
        for _ in 0..3 {
            body += &self.block(5, 2);
            let (sent, from) = (self.expression(1), self.expression(1));
            body += &format!(
                "near[lane] = {sent};\nworkgroupBarrier();\nv.x ^= near[{from} % {LANES}u];\nworkgroupBarrier();\n"
            );
        }
        format!(
            "struct State {{ v: vec4u, list: array<u32, 4> }}
@group(0) @binding(0) var<storage, read_write> states: array<State>;
var<workgroup> near: array<u32, {LANES}>;
var<private> list: array<u32, 4>;

fn twist(x: u32, y: u32) -> u32 {{
let v = vec4(x, y, ~x, x + y);
return {called};
}}

@compute @workgroup_size({LANES})
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {{
var v = states[id.x].v;
list = states[id.x].list;
{body}states[id.x] = State(v, list);
}}\n"
        )
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn block(&mut self, most: u32, depth: u32) -> String {
        (0..self.rng.u32(most / 2..=most)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 6 } else { 9 }) {
            0 if self.loops > 0 => {
                format!("if {} {{ {}; }}\n", self.condition(), self.pick(&["break", "continue"]))
            }
            // Each of these keeps what the variable held, so that an early mistake shows at the end.
            0..3 => {
                format!("{} {} {};\n", self.variable(), self.pick(&["+=", "-=", "^="]), self.expression(3))
            }
            3 | 4 => format!("list[{} % 6u] += {};\n", self.expression(1), self.expression(2)),
            5 => format!(
                "v += v.wxyz {} vec4({});\n",
                self.pick(&["*", "/", "%", "<<", ">>", "&"]),
                self.expression(1)
            ),
            6 => {
                let [then, otherwise] = [(); 2].map(|()| self.block(2, depth - 1));
                format!("if {} {{\n{then}}} else {{\n{otherwise}}}\n", self.condition())
            }
            7 => {
                let [first, other] = [(); 2].map(|()| self.block(2, depth - 1));
                format!(
                    "switch {} % 4u {{\ncase 0u, 2u {{\n{first}}}\ndefault {{\n{other}}}\n}}\n",
                    self.expression(1)
                )
            }
            _ => {
                self.loops += 1;
                let body = self.block(3, depth - 1);
                self.loops -= 1;
                format!("for (var i = {} % 5u; i > 0; i--) {{\nv.y += i;\n{body}}}\n", self.expression(1))
            }
        }
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["v.x", "v.y", "v.z", "v.w", "list[0]", "list[1]", "list[2]", "list[3]"])
    }

    fn condition(&mut self) -> String {
        let (a, b, order) = (self.expression(1), self.expression(1), self.pick(&["<", "<=", ">", ">="]));
        match self.rng.u32(..3) {
            0 => format!("({a} {order} {b})"),
            1 => format!("(i32({a}) {order} i32({b}))"),
            _ => format!("({a} % 3u == 0u {} ({b} & 1u) != 0u)", self.pick(&["&&", "||"])),
        }
    }

    /// A `u32` that is never constant, since WGSL refuses a constant that overflows.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.variable().into();
        }
        let t = self.pick(&["u32", "i32"]);
        let mut operand = || {
            let inner = self.rng.u32(depth / 2..depth);
            format!("{t}({})", self.expression(inner))
        };
        let (a, b, c) = (operand(), operand(), operand());
        let value = match self.rng.u32(..12) {
            0..4 => format!("{a} {} {b}", self.pick(&["+", "-", "*", "/", "%", "&", "|", "^"])),
            4 => format!("{a} {} {}", self.pick(&["+", "*", "/", "%", "<<", ">>"]), self.rng.u32(1..32)),
            5 => format!("{a} {} u32({b})", self.pick(&["<<", ">>"])),
            6 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            7 => {
                format!("{}({a})", self.pick(&["~", "abs", "countOneBits", "reverseBits", "firstLeadingBit"]))
            }
            8 => format!("select({a}, clamp({a}, {b}, {c}), ({b} < {c}))"),
            9 => format!("extractBits({a}, u32({b}) % 40u, u32({c}) % 40u)"),
            10 => format!("twist(u32({a}), u32({b}))"),
            _ => format!("list[{a} % 5]"),
        };
        format!("u32({value})")
    }
}
