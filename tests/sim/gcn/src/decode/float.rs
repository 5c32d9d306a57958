//! Float arithmetic in which gfx90a departs from Rust, or which Rust lacks.

use std::f64::consts::TAU;
use std::num::FpCategory;

use half::f16;

/// A float format. An `f64` holds any of their numbers exactly, so most of the work is done in that.
pub(super) trait Float: Copy + Into<f64> {
    const MIN_NORMAL: f64;
    /// The largest number below 1.
    const ALMOST_ONE: f64;

    /// Rounds to the nearest.
    fn round(exact: f64) -> Self;
}

impl Float for f16 {
    const MIN_NORMAL: f64 = 1.0 / 16384.0;
    const ALMOST_ONE: f64 = 1.0 - 1.0 / 2048.0;

    /// `f16::from_f64` may round twice. Rounding to an odd `f32` first makes that harmless.
    fn round(exact: f64) -> f16 {
        let near = exact as f32;
        let inexact = f64::from(near) != exact && near.is_finite();
        let beyond = f64::from(near).abs() > exact.abs();
        f16::from_f32(f32::from_bits((near.to_bits() - u32::from(inexact && beyond)) | u32::from(inexact)))
    }
}

impl Float for f32 {
    const MIN_NORMAL: f64 = f32::MIN_POSITIVE as f64;
    const ALMOST_ONE: f64 = 1_f32.next_down() as f64;

    fn round(exact: f64) -> f32 {
        exact as f32
    }
}

impl Float for f64 {
    const MIN_NORMAL: f64 = f64::MIN_POSITIVE;
    const ALMOST_ONE: f64 = 1_f64.next_down();

    fn round(exact: f64) -> f64 {
        exact
    }
}

/// Makes a function of `f64` into one of `T`.
pub(super) fn narrowed<T: Float>(function: fn(f64) -> f64) -> impl Fn(T) -> T {
    move |a| T::round(function(a.into()))
}

/// Like [`narrowed`], for the approximate `f32` instructions, which take and give no denormals.
pub(super) fn approximate(function: fn(f64) -> f64) -> impl Fn(f32) -> f32 {
    move |a| flush(function(flush(a).into()) as f32)
}

fn flush(a: f32) -> f32 {
    if a.is_subnormal() { 0_f32.copysign(a) } else { a }
}

/// Rounds twice, and has no denormals.
pub(super) fn mad(a: f32, b: f32, c: f32) -> f32 {
    flush(flush(flush(a) * flush(b)) + flush(c))
}

/// `a` and `b` are pairs of `f16`.
pub(super) fn dot(a: u32, b: u32, sum: f32) -> f32 {
    let product = |first: u32| {
        [a, b].map(|pair| f16::from_bits((pair >> first) as u16).to_f64()).iter().product::<f64>()
    };
    flush((product(0) + product(16) + f64::from(flush(sum))) as f32)
}

pub(super) fn fma_f16(a: f16, b: f16, c: f16) -> f16 {
    f16::round(a.to_f64() * b.to_f64() + c.to_f64())
}

/// A number beats a NaN, and -0 is below +0.
pub(super) fn min<T: Float>(a: T, b: T) -> T {
    if a.into().is_nan() || !b.into().is_nan() && b.into().total_cmp(&a.into()).is_lt() { b } else { a }
}

pub(super) fn max<T: Float>(a: T, b: T) -> T {
    if a.into().is_nan() || !b.into().is_nan() && b.into().total_cmp(&a.into()).is_gt() { b } else { a }
}

pub(super) fn median<T: Float>(a: T, b: T, c: T) -> T {
    let any_nan = [a, b, c].iter().any(|&x| x.into().is_nan());
    if any_nan { min(min(a, b), c) } else { min(max(a, b), max(min(a, b), c)) }
}

/// Holds the float of `width` bits to the range from 0 to 1. A NaN becomes 0.
pub(super) fn saturate(bits: u64, width: u32) -> u64 {
    fn held<T: Float>(a: T) -> T {
        min(max(a, T::round(0.0)), T::round(1.0))
    }
    match width {
        16 => held(f16::from_bits(bits as u16)).to_bits().into(),
        32 => held(f32::from_bits(bits as u32)).to_bits().into(),
        _ => held(f64::from_bits(bits)).to_bits(),
    }
}

pub(super) fn fract<T: Float>(a: T) -> T {
    let fraction = a.into() - a.into().floor();
    T::round(if fraction > T::ALMOST_ONE { T::ALMOST_ONE } else { fraction })
}

pub(super) fn ldexp<T: Float>(a: T, exponent: i32) -> T {
    T::round(libm::ldexp(a.into(), exponent))
}

pub(super) fn mantissa(a: f64) -> f64 {
    libm::frexp(a).0
}

pub(super) fn exponent<T: Float>(a: T) -> i32 {
    libm::frexp(a.into()).1
}

/// The angle is in turns.
pub(super) fn sin(turns: f64) -> f64 {
    (turns % 1.0 * TAU).sin()
}

pub(super) fn cos(turns: f64) -> f64 {
    (turns % 1.0 * TAU).cos()
}

pub(super) fn rsqrt(a: f64) -> f64 {
    a.sqrt().recip()
}

/// Whether `classes` has the bit for `a`: two of NaNs, then from minus infinity to plus infinity.
pub(super) fn in_class<T: Float>(a: T, classes: u32) -> bool {
    let a = a.into();
    let from_zero = match a.classify() {
        FpCategory::Nan => return classes & 0b10 != 0,
        FpCategory::Zero => 0,
        FpCategory::Infinite => 3,
        _ if a.abs() < T::MIN_NORMAL => 1,
        _ => 2,
    };
    classes >> if a.is_sign_negative() { 5 - from_zero } else { 6 + from_zero } & 1 != 0
}

/// How the steps of a division keep its terms away from overflow and from denormals.
pub(super) trait Division: Float {
    /// The power of two by which terms are scaled.
    const SCALE: i32;
    /// A difference of exponents from which the quotient is near overflow.
    const WIDE_GAP: i32;
    /// The bits of the fraction, or one more. A numerator this close to the denormals is scaled.
    const TINY: i32;
}

impl Division for f32 {
    const SCALE: i32 = 64;
    const WIDE_GAP: i32 = 96;
    const TINY: i32 = 23;
}

impl Division for f64 {
    const SCALE: i32 = 128;
    const WIDE_GAP: i32 = 768;
    const TINY: i32 = 53;
}

/// Scales `term`, which is one of the other two. The flag is set if that changes their quotient.
pub(super) fn div_scale<T: Division>(term: T, denominator: T, numerator: T) -> (T, bool) {
    let (d, n) = (denominator.into(), numerator.into());
    let biased = |a: f64| (exponent(a) - exponent(T::MIN_NORMAL) + 1).max(0);
    let denormal = |a: f64| a.abs() < T::MIN_NORMAL;
    // The steps for the denominator and for the numerator.
    let [below, above] = match (denormal(1.0 / d), denormal(n / d)) {
        _ if d == 0.0 || n == 0.0 => return (T::round(f64::NAN), false),
        _ if biased(n) - biased(d) >= T::WIDE_GAP => [1, 0],
        _ if denormal(d) => [1, 1],
        (true, true) => [-1, 0],
        (true, false) => [-1, -1],
        (false, true) => [0, 1],
        _ if biased(n) <= T::TINY => [1, 1],
        _ => [0, 0],
    };
    (ldexp(term, T::SCALE * if term.into() == d { below } else { above }), below != above)
}

/// The last multiply-add of a division. If `scaled`, it undoes [`div_scale`], and still rounds only once.
pub(super) fn div_fmas<T: Division>(a: T, b: T, c: T, scaled: bool) -> T {
    let (a, b, c) = (a.into(), b.into(), c.into());
    let sum = a.mul_add(b, c);
    let scale = i32::from(scaled) * if c.abs() >= 1.0 { T::SCALE } else { -T::SCALE };
    let result = |sum: f64| T::round(libm::ldexp(sum, scale));
    // Where the sum has landed halfway between two results, what it lost decides between them.
    let (lost, lower, upper) = (a.mul_add(b, c - sum), result(sum.next_down()), result(sum.next_up()));
    let halfway = libm::ldexp(lower.into() + upper.into(), -scale - 1) == sum;
    let exact = libm::ldexp(result(sum).into(), -scale) == sum;
    match halfway && !exact {
        true if lost < 0.0 => lower,
        true if lost > 0.0 => upper,
        _ => result(sum),
    }
}

/// Gives a quotient its sign, and replaces it in the cases that the steps before cannot handle.
pub(super) fn div_fixup<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let (q, d, n) = (quotient.into(), denominator.into(), numerator.into());
    let special = [d, n].iter().any(|&term| term == 0.0 || !term.is_finite());
    T::round(if special { n / d } else { (if q.is_nan() { f64::INFINITY } else { q }).copysign(n / d) })
}
