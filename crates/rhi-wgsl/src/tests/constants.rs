//! The values of constant expressions, which the module itself asserts.

use super::{accepted, module, refused};

fn asserting(condition: &str) -> String {
    format!("enable f16; {}", module("", &format!("const_assert {condition};")))
}

#[test]
fn each_function_and_operator_has_its_value() {
    for condition in [
        "bitcast<f32>(0x40000000u) == 2 && bitcast<u32>(vec2(1h, -2h)) == 0xc0003c00 && bitcast<i32>(0xffffffffu) == -1",
        "mix(2.0, 4.0, 0.5) == 3 && all(mix(vec2(0.0), vec2(4, 8), 0.25) == vec2(1, 2))",
        "7 / -2 == -3 && -7 % 2 == -1 && 7.5 % -2 == 1.5 && 1 << 40 == 0x10000000000 && -9 >> 70 == -1",
        "2147483647i + 1i == -2147483648 && 0u - 1u == 0xffffffff && ~5u == 0xfffffffa && abs(i32(-2147483648)) < 0",
        "(6 & 3 | 8 ^ 1) == 11 && (true & !false | false) && 1 != 2 && 2 >= 2 && !(2 > 2)",
        "u32(-1i) == 0xffffffff && i32(3e9f) == 2147483520 && i32(3e9) == 2147483647 && u32(-1.5) == 0 && i32(-1.5h) == -1",
        "bool(0.5) && !bool(0) && f32(true) == 1 && f32(16777217) == 16777216 && f16(2049) == 2048",
        "0.1 + 0.2 != 0.3 && 0.1f + 0.2f == 0.3f && quantizeToF16(0.1) == 0.0999755859375",
        "round(2.5) == 2 && round(-3.5) == -4 && trunc(-1.5) == -1 && floor(-1.5) == -2 && ceil(1.5) == 2 && fract(-0.25) == 0.75",
        "sign(-3) == -1 && sign(0.0) == 0 && min(1, 2.5) == 1 && max(-1, -2) == -1 && clamp(9, 1, 4) == 4 && saturate(-1.0) == 0",
        "step(1.0, 1.0) == 1 && smoothstep(0.0, 4.0, 1.0) == 0.15625 && smoothstep(4.0, 0.0, 1.0) == 0.84375 && fma(2.0, 3.0, 4.0) == 10",
        "sqrt(16) == 4 && inverseSqrt(16) == 0.25 && exp2(3) == 8 && log2(8) == 3 && pow(2, 10) == 1024 && abs(log(exp(2)) - 2) < 1e-12",
        "abs(sin(radians(30)) - 0.5) < 1e-12 && abs(degrees(atan2(1, -1)) - 135) < 1e-12 && abs(acos(cos(1)) - asin(sin(1))) < 1e-12",
        "abs(atan(tan(1)) - 1) + abs(asinh(sinh(1)) - 1) + abs(acosh(cosh(1)) - 1) + abs(atanh(tanh(1)) - 1) < 1e-12",
        "ldexp(3.0, -2) == 0.75 && frexp(12.0).fract == 0.75 && frexp(12.0).exp == 4 && frexp(0x1p-1074).exp == -1073",
        "all(modf(vec2(-1.25h, 2.5h)).fract == vec2(-0.25, 0.5)) && modf(-1.25).whole == -1",
        "countOneBits(-1) == 32 && countLeadingZeros(1u) == 31 && countTrailingZeros(0) == 32 && reverseBits(1u) == 0x80000000",
        "firstLeadingBit(-1) == -1 && firstLeadingBit(-9) == 3 && firstLeadingBit(0u) == 0xffffffff && firstTrailingBit(12) == 2",
        "extractBits(0xf0, 4, 4) == -1 && extractBits(0xf0u, 4, 4) == 15 && insertBits(0xffu, 0x12, 4, 4) == 0x2f && extractBits(1, 0, 0) == 0",
        "dot(vec3(1, 2, 3), vec3(4, 5, 6)) == 32 && dot4I8Packed(0x01ff, 0x0203) == -1 && dot4U8Packed(0x01ff, 0x0203) == 767",
        "length(vec2(3, 4)) == 5 && distance(1, -2) == 3 && normalize(vec2(0, -2)).y == -1 && cross(vec3(1, 0, 0), vec3(0, 1, 0)).z == 1",
        "faceForward(vec2(1), vec2(1), vec2(1)).x == -1 && reflect(vec2(1, -1), vec2(0, 1)).y == 1",
        "all(refract(vec2(1, 0), vec2(0, 1), 2) == vec2()) && all(refract(vec2(0, -1), vec2(0, 1), 0.5) == vec2(0, -1))",
        "determinant(mat3x3(2, 0, 1, 1, 3, 2, 1, 1, 4)) == 18 && transpose(mat2x3(1, 2, 3, 4, 5, 6))[2].x == 3",
        "pack4x8unorm(vec4(0, 0.5, 1, 3e38)) == 0xffff8000 && pack2x16snorm(vec2(-1, 1)) == 0x7fff8001 && pack2x16float(vec2(1, -2)) == 0xc0003c00",
        "pack4xI8(vec4(-1, 2, 256, 4)) == 0x040002ff && pack4xI8Clamp(vec4(-200, 200, 0, 0)) == 0x7f80 && pack4xU8Clamp(vec4u(300)) == 0xffffffff",
        "unpack4x8snorm(0x80).x == -1 && unpack2x16unorm(0xffff0000).y == 1 && unpack2x16float(0xc0003c00).y == -2 && unpack4xI8(0xff00).y == -1",
        "all(select(vec2(1, 2), vec2(3, 4), vec2(true, false)) == vec2(3, 2)) && any(vec2(false, true))",
        "!(false && 1 / 0 == 0) && (true || array(1)[2] == u32(-1))",
    ] {
        accepted(&asserting(condition));
        refused(&asserting(&format!("!({condition})")), "this assertion is false");
    }
}

#[test]
fn one_with_no_value_is_refused() {
    for (value, words) in [
        ("1 / 0", "divides by zero"),
        ("1u % vec2(1, 0).y", "divides by zero"),
        ("0x7fffffffffffffff + 1", "does not fit abstract-int"),
        ("i32(-2147483648) / -1", "does not fit i32"),
        ("1i << 31", "does not fit i32"),
        ("1u >> 32", "less than 32"),
        ("u32(-1)", "-1 does not fit u32"),
        ("1u + -1", "-1 does not fit u32"),
        ("f16(70000)", "does not fit f16"),
        ("3e38f * 2", "infinite"),
        ("sqrt(-1)", "no number"),
        ("clamp(1, 3, 2)", "above the high one"),
        ("vec2(1, 2)[2]", "the index 2 is out of range for vec2<abstract-int>"),
    ] {
        refused(&asserting(&format!("{value} == 0")), words);
    }
}
