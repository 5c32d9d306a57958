// The f32 functions that a GPU has instructions for. They are as accurate as WGSL asks, and a library's take many times as long.

FN f32 sin_f32(f32 a) { return NATIVE(sin)(a); }
FN f32 cos_f32(f32 a) { return NATIVE(cos)(a); }
FN f32 tan_f32(f32 a) { return div_f32(sin_f32(a), cos_f32(a)); }
FN f32 exp2_f32(f32 a) { return LIBM(exp2f)(a); }
FN f32 exp_f32(f32 a) { return exp2_f32(a * 1.442695041f); }
FN f32 log2_f32(f32 a) { return NATIVE(log2)(a); }
FN f32 log_f32(f32 a) { return log2_f32(a) * 0.6931471806f; }
FN f32 pow_f32(f32 a, f32 b) { return signed_power(a, b, exp2_f32(b * log2_f32(abs_f32(a)))); }

// Near 0 the formula cancels, and a series takes over.
FN f32 tanh_f32(f32 a) {
    f32 square = a * a, near = a + a * square * (square * (2.f / 15 - square * (17.f / 315)) - 1.f / 3);
    return square < 1.f / 32 ? near : 1 - div_f32(2, exp_f32(2 * a) + 1);
}
