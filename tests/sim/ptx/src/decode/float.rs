//! Floating-point arithmetic.

use super::rounding::{Format, Rounding};
use super::{Decoded, Decoder, unknown};
use crate::types::Type;

pub(super) fn arithmetic(d: &mut Decoder<'_, '_, '_>, t: Type) -> Decoded {
    let f = format(d, t);
    let unary = |d: &mut Decoder<'_, '_, '_>, function: fn(f64) -> f64| {
        d.compute(t, &[t], move |a, _, _, _| f.write(function(f.read(a))))
    };
    let binary = |d: &mut Decoder<'_, '_, '_>, function: fn(f64, f64) -> f64| {
        d.compute(t, &[t, t], move |a, b, _, _| f.write(function(f.read(a), f.read(b))))
    };
    match (d.name, f.single) {
        ("add", _) => d.compute(t, &[t, t], move |a, b, _, _| f.write_sum(f.read(a), f.read(b))),
        ("sub", _) => d.compute(t, &[t, t], move |a, b, _, _| f.write_sum(f.read(a), -f.read(b))),
        // The product of two `f32` is exact in `f64`.
        ("fma" | "mad", true) => {
            d.compute(t, &[t; 3], move |a, b, c, _| f.write_sum(f.read(a) * f.read(b), f.read(c)))
        }
        ("fma" | "mad", false) => {
            d.compute(t, &[t; 3], move |a, b, c, _| f.write(f.read(a).mul_add(f.read(b), f.read(c))))
        }
        ("mul", _) => binary(d, |a, b| a * b),
        ("div", _) => binary(d, |a, b| a / b),
        // Rust leaves the order of the two zeros open, and PTX does not.
        ("min", _) => binary(d, |a, b| {
            if a == b && a.is_sign_negative() {
                a
            } else if a == b {
                b
            } else {
                a.min(b)
            }
        }),
        ("max", _) => binary(d, |a, b| {
            if a == b && a.is_sign_positive() {
                a
            } else if a == b {
                b
            } else {
                a.max(b)
            }
        }),
        ("copysign", _) => {
            let sign = 1 << (t.bits - 1);
            d.compute(t, &[t, t], move |a, b, _, _| a & sign | b & !sign)
        }
        ("abs", _) => unary(d, f64::abs),
        ("neg", _) => unary(d, |a| -a),
        ("rcp", _) => unary(d, f64::recip),
        ("sqrt", _) => unary(d, f64::sqrt),
        ("rsqrt", _) => unary(d, |a| a.sqrt().recip()),
        ("sin", true) => unary(d, f64::sin),
        ("cos", true) => unary(d, f64::cos),
        ("tanh", true) => unary(d, f64::tanh),
        ("lg2", true) => unary(d, f64::log2),
        ("ex2", true) => unary(d, f64::exp2),
        _ => Err(unknown()),
    }
}

/// Takes the modifiers that this instruction may have.
fn format(d: &mut Decoder<'_, '_, '_>, t: Type) -> Format {
    let mut format = Format::with_flush(d, t);
    let is_basic = matches!(d.name, "add" | "sub" | "mul" | "fma" | "mad");
    format.saturate = is_basic && format.single && d.flag("sat");
    let may_approximate =
        matches!(d.name, "div" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "tanh" | "lg2" | "ex2");
    if may_approximate && (d.flag("approx") || (d.name == "div" && d.flag("full"))) {
        format.flush |= d.flag("ftz");
    } else if is_basic || matches!(d.name, "div" | "rcp" | "sqrt") {
        let modes = if format.single { Rounding::TO_FLOAT } else { &Rounding::TO_FLOAT[..1] };
        format.rounding = d.choice(modes).unwrap_or(Rounding::Nearest);
    }
    format
}
