// f32 functions for targets with no library, or none that vectorises. Most sum a Taylor series in f64 to
// about 1e-9, so that the only error of note is the last rounding.

#define PI 3.141592653589793
#define LN_2 0.6931471805599453
#define LOG2_E 1.4426950408889634
#define INFINITE __builtin_inf()
#define UNDEFINED __builtin_nan("")
// Adding this rounds to a whole number, which is left in the low bits.
#define ROUNDER 0x1.8p52

FN f64 bound(f64 a, f64 limit) { return a < -limit ? -limit : a > limit ? limit : a; }

LONG f64 exp2_wide(f64 a) {
    a = bound(a, 200);
    f64 whole = a + ROUNDER, r = (a - (whole - ROUNDER)) * LN_2;
    f64 tail = 1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320 + r * (1. / 362880))));
    return (1 + r * (1 + r * (1. / 2 + r * (1. / 6 + r * (1. / 24 + r * tail))))) * as_float_u64((bits_f64(whole) + 1023) << 52);
}

LONG f64 log2_wide(f64 a) {
    // a = m * 2^e, with m between the roots of a half and of two.
    u64 biased = (bits_f64(a) + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd)) >> 52;
    f64 m = as_float_u64(bits_f64(a) - ((biased - 1023) << 52));
    f64 e = as_float_u64(bits_f64(ROUNDER) + biased) - (ROUNDER + 1023), s = (m - 1) / (m + 1), q = s * s;
    f64 ln = s * (2 + q * (2. / 3 + q * (2. / 5 + q * (2. / 7 + q * (2. / 9 + q * (2. / 11 + q * (2. / 13)))))));
    f64 special = a == 0 ? -INFINITE : a > 0 ? INFINITE : UNDEFINED;
    return (a > 0) & (a < INFINITE) ? e + ln * LOG2_E : special;
}

// sin(a + shift * pi). The argument's reduction is off by about |a| / 2^52.
LONG f64 sin_wide(f64 a, f64 shift) {
    f64 whole = (a * (1 / PI) + shift) + ROUNDER, turns = (whole - ROUNDER) - shift;
    f64 r = bound(a - turns * 0x1.921fb544p1 - turns * 1.2154201013012384e-10, PI / 2), q = r * r;
    f64 tail = 1. / 362880 - q * (1. / 39916800 - q * (1. / 6227020800));
    f64 sine = r * (1 - q * (1. / 6 - q * (1. / 120 - q * (1. / 5040 - q * tail))));
    return as_float_u64(bits_f64(sine) ^ bits_f64(whole) << 63);
}

LONG f64 atan2_wide(f64 y, f64 x) {
    f64 rise = abs_f64(y), run = abs_f64(x), low = rise < run ? rise : run, high = rise < run ? run : rise;
    f64 ratio = rise == run ? (rise == 0 ? 0. : 1.) : low / high;
    f64 r = ratio > 0.4142 ? (ratio - 1) / (ratio + 1) : ratio, q = r * r;
    f64 tail = 1. / 11 - q * (1. / 13 - q * (1. / 15 - q * (1. / 17 - q * (1. / 19))));
    f64 angle = r * (1 - q * (1. / 3 - q * (1. / 5 - q * (1. / 7 - q * (1. / 9 - q * tail)))));
    angle = ratio > 0.4142 ? PI / 4 + angle : angle;
    angle = rise > run ? PI / 2 - angle : angle;
    return __builtin_copysign(__builtin_copysign(1, x) < 0 ? PI - angle : angle, y);
}

FN f64 exp_wide(f64 a) { return exp2_wide(a * LOG2_E); }
FN f64 log_wide(f64 a) { return log2_wide(a) * LN_2; }
// Near 0 the formulas of the odd functions cancel, and the functions equal their argument.
FN f32 odd(f32 a, f64 of_size) { return abs_f32(a) < 0x1p-13f ? a : __builtin_copysignf((f32)of_size, a); }

#ifndef NATIVE
// The commonest of them stays in f32, where a vector has twice the lanes. The first product with ln 2 is exact.
LONG f32 exp_f32(f32 a) {
    a = a < -104 ? -104 : a > 89 ? 89 : a;
    f32 rounded = a * (f32)LOG2_E + 0x1.8p23f, whole = rounded - 0x1.8p23f;
    f32 high = a - whole * 0x1.62e4p-1f, low = whole * -0x1.7f7d1cp-20f, r = high + low;
    f32 tail = 1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)))));
    // Two powers of two, since the result may be subnormal or infinite.
    u32 biased = bits_f32(rounded) - bits_f32(0x1.8p23f) + 2 * 127, first = biased >> 1;
    return (1 + (high + (r * r * tail + low))) * as_float_u32(first << 23) * as_float_u32((biased - first) << 23);
}
FN f32 exp2_f32(f32 a) { return (f32)exp2_wide(a); }
FN f32 log_f32(f32 a) { return (f32)log_wide(a); }
FN f32 log2_f32(f32 a) { return (f32)log2_wide(a); }
FN f32 pow_f32(f32 a, f32 b) { return signed_power(a, b, (f32)exp2_wide(b * log2_wide(abs_f32(a)))); }
FN f32 sin_f32(f32 a) { return (f32)sin_wide(a, 0); }
FN f32 cos_f32(f32 a) { return (f32)sin_wide(a, 0.5); }
FN f32 tan_f32(f32 a) { return (f32)(sin_wide(a, 0) / sin_wide(a, 0.5)); }
FN f32 tanh_f32(f32 a) { f64 e = exp_wide(2. * abs_f32(a)); return odd(a, (e - 1) / (e + 1)); }
#endif

FN f32 atan2_f32(f32 y, f32 x) { return (f32)atan2_wide(y, x); }
FN f32 atan_f32(f32 a) { return (f32)atan2_wide(a, 1); }
FN f32 asin_f32(f32 a) { return (f32)atan2_wide(a, sqrt_f64(1 - (f64)a * a)); }
FN f32 acos_f32(f32 a) { return (f32)atan2_wide(sqrt_f64(1 - (f64)a * a), a); }
FN f32 sinh_f32(f32 a) { f64 e = exp_wide(abs_f32(a)); return odd(a, (e - 1 / e) / 2); }
FN f32 cosh_f32(f32 a) { f64 e = exp_wide(a); return (f32)((e + 1 / e) / 2); }
FN f32 asinh_f32(f32 a) { return odd(a, log_wide(abs_f32(a) + sqrt_f64((f64)a * a + 1))); }
FN f32 acosh_f32(f32 a) { return (f32)(a < 1 ? UNDEFINED : log_wide(a + sqrt_f64((f64)a * a - 1))); }
FN f32 atanh_f32(f32 a) { return odd(a, log_wide((1. + abs_f32(a)) / (1. - abs_f32(a))) / 2); }
