//! Constant expressions, in each place where one can stand.

use std::fmt::Write;

use super::runs;
use super::sample::{Sample, UNWRITTEN_WORD};
use crate::{Case, Target, Verdict, assert_computed, cases};

pub(super) fn cases() -> Vec<Case> {
    cases!["wgsl":
        device(nested_constructors_keep_each_component),
        device(nested_constructors_take_overrides),
    ]
}

const DECLARED: &str = "
    @group(0) @binding(0) var<storage, read_write> out: array<vec4i>;
    alias Pair = vec2i; alias Quad = Four; alias Four = vec4<i32>;
    struct Inner { n: i32, v: vec2i }
    struct Outer { inner: array<Inner, 2>, m: mat2x2f, flags: vec2<bool> }
    const zero = vec2i(); const again = zero; const nothing = Outer(); const holed = vec4(7, zero, 9);
    const far = 70; const near = 2u; const low = -9;
    const many = array<vec3i, 300>();
    var<private> calls: i32;
    alias Whole = i32; alias Two = array<i32, 2>; alias Grid = array<Two, 2>;
    fn swapped(two: Two) -> Two { var plain: array<i32, 2> = two; plain = array(plain[1], two[0]); return plain; }
    fn hides(select: i32) -> i32 { return vec4(vec2i(), 7, select).w; }
    fn count() -> vec2i { calls++; return vec2(calls); }";

type Row = (&'static str, [i32; 4]);

const CONSTANT: &[Row] = &[
    ("vec4(vec2i(), 7, 9)", [0, 0, 7, 9]),
    ("vec4(vec4(vec2i(), 7, 9).y, vec4(7, vec2i(), 9).z, vec4(vec3i(), 9)[1], holed[3])", [0, 0, 0, 9]),
    ("vec4i(7, 9, vec2(),).wzyx", [0, 0, 9, 7]),
    ("vec4<i32>(vec2<i32>(), vec2(7, 9)).yzzx", [0, 7, 7, 0]),
    ("Quad(Pair(), 7, 9).yzwx", [0, 7, 9, 0]),
    ("vec4(again, 7, 9).gbar", [0, 7, 9, 0]),
    ("holed.wzyx", [9, 0, 0, 7]),
    ("vec4(vec3(zero, 7), 9).yzwx", [0, 7, 9, 0]),
    ("vec4(vec3(zero.yx, 7).yz, vec2(zero))", [0, 7, 0, 0]),
    ("vec4(vec2(i32()), 7, i32()).yzwx", [0, 7, 0, 0]),
    ("vec4(Inner().v, 7, 9).yzwx", [0, 7, 9, 0]),
    ("vec4(7, nothing.inner[1].v, 9).zwxy", [0, 9, 7, 0]),
    ("vec4(many[vec3(zero, 7).y], 9).ywww", [0, 9, 9, 9]),
    ("vec4(array<vec2i, 2>()[1], array(zero, vec2(7, 9))[1]).yzwx", [0, 7, 9, 0]),
    ("array(holed, vec4(zero, 7, 9))[1].yzwx", [0, 7, 9, 0]),
    ("vec4(Inner(1, vec3(zero, 7).yz).v, 8, 9)", [0, 7, 8, 9]),
    ("vec4i(vec4(mat2x2f()[1], 7, 9).yzwx)", [0, 7, 9, 0]),
    ("vec4i(vec4(vec2u(), 7, 9).yzwx)", [0, 7, 9, 0]),
    ("vec4i(vec4(vec2(), 7, 9).yzwx * 1.5f)", [0, 10, 13, 0]),
    ("vec4i(vec4(nothing.flags, true, false).yzwx)", [0, 1, 0, 0]),
    ("vec4i(vec4(vec2(1 < 2, 1 > 2), vec2<bool>()).wzyx)", [0, 0, 0, 1]),
    ("-vec4(zero, 7, 9) + vec4(1, vec3(2, 3, 4)) * 2", [2, 4, -1, -1]),
    ("max(vec4(zero, 7, 9), vec4(-1, vec2(1, 8), 0))", [0, 1, 8, 9]),
    ("vec4(dot(holed, vec4(1, 2, 3, 4)), vec3i(cross(vec3(vec2f(), 1), vec3(1, vec2f()))))", [43, 0, 1, 0]),
    ("select(vec4(1, 2, 3, 4), vec4(vec2(5, 6), 7, 8), vec4(true, false, false, false))", [5, 2, 3, 4]),
    ("select(vec4(zero, 3, 4), vec4(vec3(5), 8), vec4(vec2<bool>(), vec2(true)))", [0, 0, 5, 8]),
    ("vec4(vec3i(mat2x3(vec3(vec2f(), 1), vec3(vec2(2, 3), 4)) * vec2(10, 1)), 9)", [2, 3, 14, 9]),
    ("vec4(vec2i(vec3(1, 10, 100) * mat2x3(vec3(vec2f(), 1), vec3(vec2(2, 3), 4))), zero)", [100, 432, 0, 0]),
    ("vec4(vec3i((mat2x3(vec3(vec2f(), 1), vec3(2, vec2(3, 4))) * mat2x2(1, 1, 0, 0))[0]), 9)", [2, 3, 5, 9]),
    ("vec4(-1 >> 64, low >> far, 9 >> far, (low >> (far + 1)) >> near)", [-1, -1, 0, -1]),
    ("vec4(vec2(low, 9) >> vec2(far, 1), low >> near, (1 << 40) >> (far - 32))", [-1, 4, -3, 4]),
    (
        "vec4(i32(bitcast<f32>(0x40000000u)), i32(mix(2.0, 4.0, 0.5)), frexp(12.0).exp, extractBits(0xf0, 4, 4))",
        [2, 3, 4, -1],
    ),
    ("vec4(vec2i(low, 9) >> vec2(near), i32(~0u >> (near * 15)), holed.w >> near)", [-3, 2, 3, 2]),
];

/// These name what [`kernel`] declares in its entry point.
const LOCAL: &[Row] = &[
    ("vec4(let_zero, 7, 9)", [0, 0, 7, 9]),
    ("vec4(let_zero, 7, 9).yzwx", [0, 7, 9, 0]),
    ("vec4(let_named, 7, 9)", [1, 2, 7, 9]),
    ("vec4(let_zero.x, let_named.y, let_zero.y, 9) ^ vec4(1, 7, 3, 8)", [1, 5, 3, 1]),
    ("vec4(vec3(let_named, 7), 9).wzyx", [9, 7, 2, 1]),
    (
        "select(vec4(let_named, 3, 4), vec4(5, let_zero, 8), vec4(let_zero == vec2(0, 1), true, false))",
        [5, 2, 0, 4],
    ),
    ("vec4(local_zero, var_pair).yzwx", [0, 3, 4, 0]),
    ("vec4(var_pair + zero, vec2i())", [3, 4, 0, 0]),
    ("vec4(count() + zero, count() + vec2i())", [1, 1, 2, 2]),
    ("vec4(array<vec3i, 2>()[atomicAdd(&turns, 1)], atomicLoad(&turns))", [0, 0, 0, 1]),
    ("vec4(swapped(sized)[0], Grid(sized, swapped(sized))[1][1], vec2<Whole>())", [2, 1, 0, 0]),
    ("vec4(array(let_named, let_zero)[0], let_named.y + var_pair.x, var_pair.y + let_named.x)", [1, 2, 5, 5]),
    ("vec4(sized[var_pair.x + 1], i32(groups.y), zero)", [2, 1, 0, 0]),
    (
        "vec4(0xff00 >> near - 1, let_three << near >> near, in_brackets * 16 >> near >> near, 9)",
        [0x7f80, 3, 3, 9],
    ),
    ("vec4(hides(3), vec2i(), holed.w)", [3, 0, 0, 9]),
    (
        "vec4(array<i32, three>(1, 2, 9)[var_pair.x], array<i32, both.y>(5, 6)[1], let_three, let_part)",
        [9, 6, 3, 2],
    ),
];

/// These name the overrides `seven`, which is set, and `derived`.
const OVERRIDDEN: &[Row] = &[
    ("vec4(vec2i(), seven, 9).yzwx", [0, 7, 9, 0]),
    ("vec4(vec3(zero, seven), derived)", [0, 0, 7, 1]),
    ("vec4(vec2(seven), zero).yzwx", [7, 0, 0, 7]),
    ("vec4(bitcast<i32>(u32(seven)), zero, 9)", [7, 0, 0, 9]),
    ("vec4i(mix(vec4(f32(seven)), vec4(9), 0.5))", [8; 4]),
    ("vec4(many[seven], 9).ywww", [0, 9, 9, 9]),
    ("array(vec4(seven), vec4(zero, seven, 9))[derived]", [0, 0, 7, 9]),
    ("select(vec4(1, 2, 3, 4), vec4(vec2(5, seven), 7, 8), vec4(seven > 0, vec3<bool>()))", [5, 2, 3, 4]),
];

/// The same, with the variables of the entry point.
const MIXED: &[Row] = &[
    ("vec4(array(vec2(seven, 1), pair)[0], array(zero, pair)[derived] + var_pair)", [7, 1, 4, 6]),
    ("vec4(-seven * 2 + 1, max(seven, 9), i32(f32(seven) / 2), seven << u32(derived))", [-13, 9, 3, 14]),
];

/// The places of an expression `E`, which workgroup `K` stores: at module scope, and in the entry point.
type Place = (&'static str, &'static str);

const DIRECT: Place = ("", "keep(K, E);");
const VARIABLE: Place = ("", "var v_K = E; keep(K, v_K);");
const PRIVATE: Place = ("var<private> p_K = E;", "keep(K, p_K);");
const NAMED: Place = ("const c_K = E; const_assert all(c_K == W);", "keep(K, c_K);");
const LOCALLY_NAMED: Place = ("", "const c_K = E; const_assert all(c_K == W); keep(K, c_K);");

fn kernel(declared: &str, tables: &[(&[Row], &[Place])]) -> Sample {
    let (mut globals, mut body, mut wanted) =
        (format!("{DECLARED}\n{declared}\n"), String::new(), Vec::new());
    for (rows, places) in tables {
        for (&(expression, value), &(global, local)) in
            rows.iter().flat_map(|row| places.iter().map(move |place| (row, place)))
        {
            let fill = |text: &str| {
                let [x, y, z, w] = value;
                let text = text.replace('K', &wanted.len().to_string());
                text.replace('W', &format!("vec4({x}, {y}, {z}, {w})")).replace('E', expression)
            };
            let _ = (writeln!(globals, "{}", fill(global)), writeln!(body, "{}", fill(local)));
            wanted.push((fill(global) + &fill(local), value));
        }
    }
    let source = format!(
        "{globals}
        const pair = vec2(1, 2);
        var<workgroup> turns: atomic<i32>;
        var<private> own: u32; var<private> found: vec4i;
        fn keep(group: u32, value: vec4i) {{ found = select(found, value, group == own); }}
        @compute @workgroup_size(vec4(zero, 7, 9).y + 1)
        fn main(@builtin(num_workgroups) groups: vec3u, @builtin(workgroup_id) group: vec3u) {{
            own = group.x;
            let let_zero = vec2i(); let let_named = pair; const local_zero = Pair(); var var_pair = vec2(3, 4);
            const three = 3i; const both = vec2(1i, 2); let let_three = three; let in_brackets = ((three)); let let_part = both.y;
            let sized = array<i32, vec3(vec2i(), 7).y + 2>(1, 2);
            {body}
            out[own] = found;
        }}"
    );
    let check = {
        let wanted = wanted.clone();
        move |got: &[[i32; 4]]| {
            let wrong = wanted.iter().zip(got).filter(|((_, value), got)| value != *got);
            let wrong: Vec<_> =
                wrong.map(|((text, value), got)| format!("{text} {got:?}, not {value:?}")).collect();
            assert_computed!(wrong.is_empty(), "{}", wrong.join("\n"));
        }
    };
    Sample::new(source)
        .leaves(&vec![[UNWRITTEN_WORD.cast_signed(); 4]; wanted.len()], check)
        .dispatch(wanted.len())
}

fn nested_constructors_keep_each_component(target: &Target) -> Verdict {
    runs(target, &kernel("", &[(CONSTANT, &[DIRECT, PRIVATE, NAMED, LOCALLY_NAMED]), (LOCAL, &[DIRECT])]))
}

fn nested_constructors_take_overrides(target: &Target) -> Verdict {
    let tables: [(_, &[_]); 4] = [
        (CONSTANT, &[VARIABLE]),
        (LOCAL, &[VARIABLE]),
        (OVERRIDDEN, &[DIRECT, VARIABLE, PRIVATE]),
        (MIXED, &[DIRECT, VARIABLE]),
    ];
    let declared = "override seven: i32; override derived = vec4(zero, seven, 9).y + 1;";
    runs(target, &kernel(declared, &tables).overriding("seven", 7))
}
