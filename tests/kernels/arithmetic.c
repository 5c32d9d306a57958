// Every operator of C on every type, to test the gfx90a interpreter. Its tests have the same lists in Rust.
//
// A kernel reads rows of three operands, and writes a row of results as 64-bit words. The one whose name
// ends in `_uniform` takes a row for each workgroup, so that clang uses the scalar unit where it can.

#include "amdgcn.h"

#pragma clang fp contract(off)

#define PUT(result)                                     \
    {                                                   \
        __auto_type value = result;                     \
        u64 bits = 0;                                   \
        __builtin_memcpy(&bits, &value, sizeof(value)); \
        *out++ = bits;                                  \
    }

#define ROW(name, type, index, ...)                                                     \
    KERNEL name(const GLOBAL type *restrict in, GLOBAL u64 *restrict out, u32 columns) { \
        typedef type T;                                                                 \
        T a = in[3 * index], b = in[3 * index + 1], c = in[3 * index + 2];              \
        out += index * columns;                                                         \
        __VA_ARGS__                                                                     \
    }

#define KERNELS(name, type, ...) \
    ROW(name, type, INDEX(x), __VA_ARGS__) ROW(name##_uniform, type, GROUP_ID(x), __VA_ARGS__)
#define EACH(function, ...) __builtin_elementwise_##function(__VA_ARGS__)
#define BITS (8 * (int)sizeof(T))
#define ONLY(value) ((T)(value))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define ORDER ((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != c) << 3 | (a >= c) << 4 | (a > c) << 5)

// `U` is the unsigned type of the same width.
#define INTEGERS(U)                                                                      \
    T divisor = b == 0 || b == ONLY(-1) ? 7 : b;                                         \
    int n = b & (BITS - 1);                                                              \
    PUT(ONLY((u64)a + b)) PUT(ONLY((u64)a - b)) PUT(ONLY((u64)a * b))                    \
    PUT(ONLY((u64)a * b + c)) PUT(ONLY((u64)a + b + c)) PUT(ONLY(1000 - (u64)a))         \
    PUT(ONLY((__int128)a * (unsigned __int128)b >> BITS))                                \
    PUT(ONLY(a / divisor)) PUT(ONLY(a % divisor)) PUT(ONLY(a / 7))                       \
    PUT(ONLY((u64)a << n)) PUT(ONLY(a >> n)) PUT(ONLY((U)a >> n | (u64)a << (-n & (BITS - 1)))) \
    PUT(ONLY((a & b) | (~a & c))) PUT(ONLY(~(a ^ b))) PUT(ONLY(a | b | c))               \
    PUT(ONLY(a >> 2 & 31)) PUT(ONLY((signed char)(a >> (BITS / 2))))                     \
    PUT(ONLY(LESSER(LESSER(a, b), c))) PUT(ONLY(GREATER(GREATER(a, b), c)))              \
    PUT(ONLY(LESSER(GREATER(a, 3), 100))) PUT(ORDER)                                     \
    PUT(ONLY(EACH(add_sat, (Pair){a}, (Pair){b}).x)) PUT(ONLY(EACH(sub_sat, (Pair){a}, (Pair){b}).x)) \
    PUT(__builtin_popcountg((U)a)) PUT(__builtin_clzg((U)a, BITS)) PUT(__builtin_ctzg((U)a, BITS)) \
    PUT(ONLY(__builtin_bitreverse64(a) >> (64 - BITS))) PUT(ONLY(__builtin_bswap64(a) >> (64 - BITS))) \
    PUT((float)a) PUT((double)a)

#define INTEGER_KERNELS(name, type, U) \
    KERNELS(name, type, typedef T Pair __attribute__((ext_vector_type(2))); INTEGERS(U))

INTEGER_KERNELS(of_u8, u8, u8)
INTEGER_KERNELS(of_i8, signed char, u8)
INTEGER_KERNELS(of_u16, u16, u16)
INTEGER_KERNELS(of_i16, short, u16)
INTEGER_KERNELS(of_u32, u32, u32)
INTEGER_KERNELS(of_i32, int, u32)
INTEGER_KERNELS(of_u64, u64, u64)
INTEGER_KERNELS(of_i64, long long, u64)

#define WITHIN(low, high, type) (a > low && a < high ? (type)a : (type)1)

// `f` ends the names of the built-in functions for the type.
#define FLOATS(f)                                                                          \
    int exponent;                                                                          \
    PUT(a + b) PUT(a - b) PUT(a * b) PUT(a / b) PUT(EACH(sqrt, a))                         \
    PUT(EACH(fma, a, b, c)) PUT(-EACH(abs, a) * 2) PUT(a * ONLY(0.15915494309189532))      \
    PUT(EACH(min, a, b) + 0) PUT(EACH(max, a, b) + 0) PUT(EACH(min, EACH(max, a, ONLY(0)), ONLY(1)) + 0) \
    PUT(EACH(floor, a)) PUT(EACH(ceil, a)) PUT(EACH(trunc, a)) PUT(EACH(roundeven, a)) PUT(EACH(round, a)) \
    PUT(ORDER) PUT(!(a < b) ? b : -c) PUT(__builtin_isnormal(a) | __builtin_isinf(a) << 1) \
    PUT(__builtin_ldexp##f(a, (int)GROUP_ID(y) - 9)) PUT(__builtin_frexp##f(a, &exponent)) \
    PUT(__builtin_isfinite(a) ? exponent : 0) PUT((float)a) PUT((double)a) PUT((_Float16)(float)a) \
    PUT(WITHIN(-0x1p15, 0x1p15, short)) PUT(WITHIN(-0x1p31, 0x1p31, int)) PUT(WITHIN(-1, 0x1p32, u32)) \
    PUT(WITHIN(-0x1p63, 0x1p63, long long)) PUT(WITHIN(-1, 0x1p64, u64))

ROW(of_f16, _Float16, INDEX(x), FLOATS(f16))
ROW(of_f32, float, INDEX(x), FLOATS(f))
ROW(of_f64, double, INDEX(x), FLOATS())

ROW(approximate, float, INDEX(x),
    PUT(EACH(exp2, a)) PUT(EACH(exp, a)) PUT(EACH(log2, b)) PUT(EACH(log, b)) PUT(EACH(sin, c)) PUT(EACH(cos, c)))

// Packed arithmetic, and the parts of registers that SDWA and `op_sel` name.
typedef _Float16 Halves __attribute__((ext_vector_type(2)));
typedef float Floats __attribute__((ext_vector_type(2)));
typedef short Shorts __attribute__((ext_vector_type(2)));
typedef u8 Bytes __attribute__((ext_vector_type(4)));

#define PAIRS PUT(a + b.yx) PUT(a.xx * -b) PUT(EACH(fma, a, b.yy, -c)) PUT(a * 2 + 1) PUT(((T){b.y, a.x})) PUT(a / b)

ROW(of_f16_pairs, Halves, INDEX(x),
    PAIRS PUT(EACH(fma, (float)a.y, -(float)b.x, 0.25f)) PUT((_Float16)EACH(fma, (float)a.x, 3.3f, (float)c.y)))
ROW(of_f32_pairs, Floats, INDEX(x), PAIRS)
ROW(of_i16_pairs, Shorts, INDEX(x),
    PUT(a + b.yx) PUT(a - 3) PUT(a * b + c) PUT(a >> (b & 15)) PUT(EACH(min, a, b)) PUT(EACH(sub_sat, a, b))
    PUT(a.x * b.y) PUT((u32)(a.x * b.x) + (u32)(a.y * b.y) + c.x))
ROW(of_u8_quads, Bytes, INDEX(x),
    PUT(a + b.wzyx) PUT(a * b) PUT(((T){a.z, b.x, 0, a.y})) PUT((float)a.z) PUT((signed char)a.y * (signed char)b.w)
    PUT(a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + c.x))

// The instructions that clang picks more rarely, by name. `R` is the type of the result, which starts as `c`.
#define ASM(R, text, result, ...) \
    PUT(({ R r; __builtin_memcpy(&r, &c, sizeof(r)); __asm__(text : result(r) : __VA_ARGS__ : "scc"); r; }))
#define V1(R, name) ASM(R, #name " %0, %1", "+v", "v"(a))
#define V2(R, name) ASM(R, #name " %0, %1, %2", "+v", "v"(a), "v"(b))
#define V3(R, name) ASM(R, #name " %0, %1, %2, %3", "+v", "v"(a), "v"(b), "v"(c))
#define S1(R, name) ASM(R, #name " %0, %1", "+s", "s"((u32)a))
#define S2(R, name, A, B) ASM(R, #name " %0, %1, %2", "+s", "s"((A)a), "s"((B)b))
#define SCC(text, A) ASM(u32, text "\n s_cselect_b32 %0, 1, 0", "+s", "s"((A)a), "s"((u32)b))

ROW(named_integers, u32, INDEX(x),
    V3(u32, v_and_or_b32) V3(u32, v_xad_u32) V3(u32, v_sad_u32) V3(u32, v_alignbyte_b32) V2(u32, v_bfm_b32)
    V3(u32, v_mad_i32_i24) V2(u32, v_mul_hi_i32_i24) V3(u32, v_mad_i32_i16) V3(u32, v_mad_u32_u16)
    V3(u32, v_mad_legacy_u16) V3(u32, v_mad_legacy_i16) V3(u32, v_mad_u16) V3(u32, v_mad_i16)
    V2(u16, v_min_i16) V2(u16, v_max_i16) V2(u16, v_max_u16) V3(u16, v_max3_i16) V3(u16, v_max3_u16)
    V3(u16, v_med3_i16) V3(u16, v_med3_u16) V1(u16, v_sat_pk_u8_i16)
    V2(u32, v_pk_lshlrev_b16) V2(u32, v_pk_lshrrev_b16) V2(u32, v_pk_max_i16) V2(u32, v_pk_max_u16)
    V2(u32, v_pk_min_u16) V2(u32, v_pk_mul_lo_u16) V3(u32, v_pk_mad_i16)
    V3(u32, v_dot2_u32_u16) V3(u32, v_dot2_i32_i16) V2(u32, v_dot2c_i32_i16) V3(u32, v_dot4_i32_i8)
    V2(u32, v_dot4c_i32_i8) V3(u32, v_dot8_u32_u4) V3(u32, v_dot8_i32_i4) V2(u32, v_dot8c_i32_i4)
    V1(u32, v_cvt_f32_ubyte1) V1(u32, v_cvt_f32_ubyte3) V1(u16, v_cvt_f16_i16) V1(u16, v_cvt_f16_u16))

ROW(named_uniform, u64, GROUP_ID(x),
    S2(u32, s_nand_b32, u32, u32) S2(u32, s_nor_b32, u32, u32) S2(u32, s_xnor_b32, u32, u32)
    S2(u64, s_nand_b64, u64, u64) S2(u64, s_nor_b64, u64, u64) S2(u64, s_xnor_b64, u64, u64)
    S2(u32, s_orn2_b32, u32, u32) S2(u32, s_bfm_b32, u32, u32) S2(u64, s_bfm_b64, u32, u32)
    S2(u64, s_bfe_u64, u64, u32) S2(u32, s_lshl1_add_u32, u32, u32) S2(u32, s_lshl2_add_u32, u32, u32)
    S2(u32, s_lshl3_add_u32, u32, u32) S2(u32, s_lshl4_add_u32, u32, u32) S2(u32, s_pack_ll_b32_b16, u32, u32)
    S2(u32, s_pack_lh_b32_b16, u32, u32) S2(u32, s_pack_hh_b32_b16, u32, u32)
    S1(u32, s_bitset0_b32) S1(u32, s_bitset1_b32) S1(u64, s_bitset0_b64) S1(u64, s_bitset1_b64)
    ASM(u32, "s_flbit_i32_i64 %0, %1", "+s", "s"(a)) ASM(u32, "s_mulk_i32 %0, -300", "+s", "s"(a))
    SCC("s_bitcmp0_b32 %1, %2", u32) SCC("s_bitcmp1_b32 %1, %2", u32)
    SCC("s_bitcmp0_b64 %1, %2", u64) SCC("s_bitcmp1_b64 %1, %2", u64)
    SCC("s_cmp_eq_i32 %1, %2", u32) SCC("s_cmp_lg_i32 %1, %2", u32)
    SCC("s_cmpk_gt_i32 %1, 0x8000", u32) SCC("s_cmpk_gt_u32 %1, 0x8000", u32))

ROW(named_f32, float, INDEX(x),
    V2(T, v_subrev_f32) V2(T, v_mac_f32) V3(T, v_min3_f32) V3(T, v_max3_f32) V3(T, v_med3_f32) V1(T, v_fract_f32)
    V1(T, v_rsq_f32) V1(T, v_cvt_flr_i32_f32) V1(T, v_cvt_rpi_i32_f32) V3(T, v_fma_mixhi_f16))

ROW(named_f64, double, INDEX(x), V1(T, v_fract_f64) ASM(T, "v_sqrt_f64 %0, %1", "=v", "v"(b)))

ROW(named_f16, Halves, INDEX(x),
    V2(T, v_subrev_f16) V3(T, v_min3_f16) V3(T, v_max3_f16) V3(T, v_med3_f16) V1(T, v_fract_f16)
    V1(T, v_rcp_f16) V1(T, v_rsq_f16) V1(T, v_exp_f16) V1(T, v_log_f16) V1(T, v_sin_f16) V1(T, v_cos_f16)
    V1(T, v_cvt_u16_f16) V2(T, v_pk_min_f16) V2(T, v_pk_max_f16)
    ASM(float, "v_dot2_f32_f16 %0, %1, %2, 1.0", "=v", "v"(a), "v"(b))
    ASM(float, "v_mov_b32 %0, 1.0\n v_dot2c_f32_f16 %0, %1, %2", "=&v", "v"(a), "v"(b)))
