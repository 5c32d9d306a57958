// WGSL's operations on scalars. Each is defined for all operands: signed arithmetic is done unsigned, shift
// counts are masked, and division and conversion are guarded. A bool is a u32 that is 0 or 1.

#ifndef HIDE
#define HIDE(a, unless_constant)
#endif

#define NUMBER(T) \
    FN u32 eq_##T(T a, T b) { return a == b; } \
    FN u32 ne_##T(T a, T b) { return a != b; } \
    FN u32 lt_##T(T a, T b) { return a < b; } \
    FN u32 le_##T(T a, T b) { return a <= b; } \
    FN T select_##T(T reject, T accept, u32 condition) { return condition ? accept : reject; } \
    FN T sign_##T(T a) { return a > 0 ? (T)1 : a < 0 ? (T)-1 : a; } \
    FN T clamp_##T(T a, T low, T high) { return min_##T(max_##T(a, low), high); }

// U is the unsigned type of T's width, and N that width.
#define INTEGER(T, U, N) \
    FN T add_##T(T a, T b) { return (T)((U)a + (U)b); } \
    FN T sub_##T(T a, T b) { return (T)((U)a - (U)b); } \
    FN T mul_##T(T a, T b) { if (N == 64) { HIDE(a, b); } return (T)((U)a * (U)b); } \
    FN T neg_##T(T a) { return (T)(0 - (U)a); } \
    FN T divisor_##T(T a, T b) { return (b == 0) | ((T)-1 < 0 && ((U)a == (U)1 << (N - 1)) & (b == (T)-1)) ? 1 : b; } \
    FN T div_##T(T a, T b) { HIDE(a, b); return a / divisor_##T(a, b); } \
    FN T rem_##T(T a, T b) { HIDE(a, b); return a % divisor_##T(a, b); } \
    FN T and_##T(T a, T b) { return a & b; } \
    FN T or_##T(T a, T b) { return a | b; } \
    FN T xor_##T(T a, T b) { return a ^ b; } \
    FN T not_##T(T a) { return ~a; } \
    FN T shl_##T(T a, u32 count) { return (T)((U)a << (count & (N - 1))); } \
    FN T shr_##T(T a, u32 count) { return a >> (count & (N - 1)); } \
    FN T min_##T(T a, T b) { return b < a ? b : a; } \
    FN T max_##T(T a, T b) { return a < b ? b : a; } \
    FN T abs_##T(T a) { return a < 0 ? neg_##T(a) : a; } \
    FN T ones_##T(T a) { return ONES_##N((U)a); } \
    FN T leading_zeros_##T(T a) { return a ? LEADING_ZEROS_##N((U)a) : N; } \
    FN T trailing_zeros_##T(T a) { return ONES_##N(~(U)a & ((U)a - 1)); } \
    FN T first_leading_##T(T a) { return N - 1 - leading_zeros_##T(a < 0 ? ~a : a); } \
    FN T first_trailing_##T(T a) { return a ? trailing_zeros_##T(a) : (T)-1; } \
    FN T reverse_##T(T a) { return (T)reverse_##N((U)a); } \
    FN T extract_##T(T a, u32 offset, u32 count) { \
        offset = min_u32(offset, N), count = min_u32(count, N - offset); \
        return count ? shr_##T(shl_##T(a, N - offset - count), N - count) : 0; \
    } \
    FN T insert_##T(T a, T field, u32 offset, u32 count) { \
        offset = min_u32(offset, N), count = min_u32(count, N - offset); \
        U mask = count ? ~(U)0 >> (N - count) << offset : 0; \
        return (T)(((U)a & ~mask) | ((U)shl_##T(field, offset) & mask)); \
    } \
    NUMBER(T)

FN u32 swap_bits(u32 a, u32 mask, u32 by) { return (a >> by & mask) | (a & mask) << by; }
FN u32 reverse_32(u32 a) {
    a = swap_bits(swap_bits(swap_bits(a, 0x55555555, 1), 0x33333333, 2), 0x0f0f0f0f, 4);
    return swap_bits(swap_bits(a, 0x00ff00ff, 8), 0x0000ffff, 16);
}
FN u64 reverse_64(u64 a) { return (u64)reverse_32((u32)a) << 32 | reverse_32((u32)(a >> 32)); }

INTEGER(u32, u32, 32)
INTEGER(i32, u32, 32)
INTEGER(u64, u64, 64)
INTEGER(i64, u64, 64)

FN f64 power_of_two(i32 exponent) { return as_float_u64((u64)(exponent + 1023) << 52); }

// The bounds are the extremes that both types can hold. NaN gives 0.
#define TO_INTEGER(I, T) \
    FN I I##_from_##T(T a, T low, T high) { return (I)(a > high ? high : a >= low ? a : a < low ? low : 0); }

#define DIVIDE_f64(a, b) (a / b)
#define SQRT_f64 LIBM(sqrt)

// S is the suffix of the C library's functions, M the bits of the mantissa and B the exponent's bias.
#define FLOAT(T, U, S, M, B) \
    FN T add_##T(T a, T b) { return a + b; } \
    FN T sub_##T(T a, T b) { return a - b; } \
    FN T mul_##T(T a, T b) { return a * b; } \
    FN T div_##T(T a, T b) { return DIVIDE_##T(a, b); } \
    FN T neg_##T(T a) { return -a; } \
    FN T abs_##T(T a) { return LIBM(fabs##S)(a); } \
    FN T min_##T(T a, T b) { return FLOAT_MIN(S, a, b); } \
    FN T max_##T(T a, T b) { return FLOAT_MAX(S, a, b); } \
    FN T floor_##T(T a) { return LIBM(floor##S)(a); } \
    FN T ceil_##T(T a) { return LIBM(ceil##S)(a); } \
    FN T trunc_##T(T a) { return LIBM(trunc##S)(a); } \
    FN T round_##T(T a) { return LIBM(rint##S)(a); } \
    FN T sqrt_##T(T a) { return SQRT_##T(a); } \
    FN T fma_##T(T a, T b, T c) { return LIBM(fma##S)(a, b, c); } \
    NUMBER(T) \
    FN T rem_##T(T a, T b) { return a - b * trunc_##T(a / b); } \
    FN T fract_##T(T a) { return a - floor_##T(a); } \
    FN T inverse_sqrt_##T(T a) { return INVERSE_SQRT_##T(a); } \
    FN T mix_##T(T a, T b, T t) { return a * (1 - t) + b * t; } \
    FN T step_##T(T edge, T a) { return edge <= a ? 1 : 0; } \
    FN T ldexp_##T(T a, i32 exponent) { \
        exponent = clamp_i32(exponent, -3000, 3000); \
        f64 third = power_of_two(exponent / 3); \
        return (T)(a * third * third * power_of_two(exponent - exponent / 3 * 2)); \
    } \
    FN i32 biased_exponent_##T(T a) { return (i32)(bits_##T(a) >> M & (2 * B + 1)); } \
    FN i32 exponent_##T(T a) { \
        i32 biased = biased_exponent_##T(a); \
        if (a == 0 || biased == 2 * B + 1) return 0; \
        return (biased ? biased : biased_exponent_##T(a * (T)((U)1 << M)) - M) - (B - 1); \
    } \
    FN T fraction_##T(T a) { return ldexp_##T(a, -exponent_##T(a)); } \
    TO_INTEGER(i32, T) TO_INTEGER(u32, T) TO_INTEGER(i64, T) TO_INTEGER(u64, T)

FLOAT(f32, u32, f, 23, 127)
FLOAT(f64, u64, , 52, 1023)

// a to the power of b, given that of a's size. Most of this is folded away for a constant b.
FN f32 signed_power(f32 a, f32 b, f32 size) {
    f32 of_negative = trunc_f32(b) != b ? as_float_u32(0x7fc00000) : trunc_f32(b / 2) != b / 2 ? -size : size;
    return (b == 0) | (a == 1) ? 1 : a < 0 ? of_negative : size;
}

FN f32 quantize_f32(f32 a) { return as_half_u32(half_bits_f32(a)); }

// Floats from a kernel's own bits. For AMD GPUs, clang 19 would fold a sign extension of those into the next float
// instruction, where the same flag means negation.
FN f32 f32_from_u32(u32 bits) { HIDE(bits, bits); return as_float_u32(bits); }
FN f32 unpack_half_u32(u32 half) { HIDE(half, half); return as_half_u32(half); }
