// Vectors of LANES invocations. Every function has a form for any processor, and some a quicker one for x86.

#if LANES == 4
#define LIST(F) F(0), F(1), F(2), F(3)
#elif LANES == 8
#define LIST(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7)
#else
#define LIST(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7), F(8), F(9), F(10), F(11), F(12), F(13), F(14), F(15)
#endif
#if LANES == 16 && defined __AVX512DQ__
#define ZMM
#elif LANES == 8 && defined __AVX2__
#define YMM
#endif

#define LIKELY(condition) __builtin_expect(condition, 1)
// Keeps the compiler from loading a value again, which another thread may have changed since its check.
#define READ_ONCE(vector) __asm__("" : "+m"(vector))
// U is the vector of unsigned integers that have the elements' size.
#ifdef __clang__
#define SHUFFLE(U, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(U, a, b, ...) __builtin_shuffle(a, b, (U){__VA_ARGS__})
#endif

#define VECTOR(T) \
    typedef T v##T __attribute__((vector_size(LANES * sizeof(T)), aligned(LANES * sizeof(T) > 64 ? 64 : LANES * sizeof(T)))); \
    typedef T Unaligned_##T __attribute__((vector_size(LANES * sizeof(T)), aligned(1))); \
    typedef union { v##T all; T of[LANES]; } Lanes_##T;
typedef signed char i8;
typedef short i16;
VECTOR(u8) VECTOR(i8) VECTOR(u16) VECTOR(i16) VECTOR(u32) VECTOR(i32) VECTOR(u64) VECTOR(i64) VECTOR(f32) VECTOR(f64)

#define SAME(lane) a
#define NUMBER_OF(lane) lane
#define GATHERED(lane) from[at[lane]]
#define LANE_NUMBERS ((vu32){LIST(NUMBER_OF)})

// A mask as one bit for each lane.
FN u32 lane_bits(vu32 mask) {
#ifdef ZMM
    return __builtin_ia32_cvtd2mask512((vi32)mask);
#elif defined YMM
    return __builtin_ia32_movmskps256((vf32)mask);
#elif LANES == 4 && defined __SSE2__
    return __builtin_ia32_movmskps((vf32)mask);
#else
    u32 bits = 0;
    for (u32 lane = 0; lane < LANES; lane++) bits |= mask[lane] & 1 << lane;
    return bits;
#endif
}
FN u32 any(vu32 mask) { return lane_bits(mask) != 0; }
FN u32 all(vu32 mask) { return lane_bits(mask) == (1 << LANES) - 1; }

// Each of these runs the statement after it, with `lane` set.
#define EACH_LANE ROLLED for (u32 lane = 0; lane < LANES; lane++)
#define EACH_ACTIVE_LANE ROLLED for (u32 bits = lane_bits(mask), lane = 0; bits && (lane = __builtin_ctz(bits), 1); bits &= bits - 1)
#define FIRST_ACTIVE_LANE const u32 lane = __builtin_ctz(lane_bits(mask));

#ifdef ZMM
#define STORE_WORDS(T, at, a, mask) __builtin_ia32_storedqusi512_mask((void *)at, (vi32)a, lane_bits(mask))
#define GATHER_WORDS(T, from, at) (v##T)__builtin_ia32_gathersiv16si((vi32){0}, from, (vi32)at, -1, 4)
#elif defined YMM && defined __AVX512VL__ && defined __AVX512DQ__
#define STORE_WORDS(T, at, a, mask) __builtin_ia32_storedqusi256_mask((void *)at, (vi32)a, __builtin_ia32_cvtd2mask256((vi32)mask))
#elif defined YMM
#define STORE_WORDS(T, at, a, mask) __builtin_ia32_maskstored256((void *)at, (vi32)mask, (vi32)a)
#endif

#define STORE_ANY(T, at, a, mask) \
    const Lanes_##T lanes = {a}; \
    if (all(mask)) store_##T(at, a); else { EACH_ACTIVE_LANE at[lane] = lanes.of[lane]; }
#define GATHER_ANY(T, from, at) (v##T){LIST(GATHERED)}
#ifndef STORE_WORDS
#define STORE_WORDS STORE_ANY
#endif
#ifndef GATHER_WORDS
#define GATHER_WORDS GATHER_ANY
#endif

// I is the signed integer of T's size. KIND is WORDS if that is 32 bits.
#define MOVES(T, I, KIND) \
    FN v##T splat_##T(T a) { return (v##T){LIST(SAME)}; } \
    FN v##T v_select_##T(v##T reject, v##T accept, vu32 mask) { \
        v##I chosen = __builtin_convertvector((vi32)mask, v##I); \
        return (v##T)((chosen & (v##I)accept) | (~chosen & (v##I)reject)); \
    } \
    FN v##T load_##T(const T *at) { return *(const Unaligned_##T *)at; } \
    FN void store_##T(T *at, v##T a) { *(Unaligned_##T *)at = a; } \
    LONG void store_some_##T(T *at, v##T a, vu32 mask) { STORE_##KIND(T, at, a, mask); } \
    CALLED v##T load_lanes_##T(const T *from, vu32 rows, u64 stride, vu32 rest) { \
        Lanes_##T result; \
        EACH_LANE result.of[lane] = from[rows[lane] * stride + rest[lane]]; \
        return result.all; \
    } \
    CALLED void store_lanes_##T(T *to, vu32 rows, u64 stride, vu32 rest, v##T a, vu32 mask) { \
        EACH_ACTIVE_LANE to[rows[lane] * stride + rest[lane]] = a[lane]; \
    } \
    /* Indices that have been clamped or computed at run time are often consecutive all the same. */ \
    LONG v##T gather_##T(const T *from, vu32 at) { \
        if (all((vu32)(at == splat_u32(at[0]) + LANE_NUMBERS))) return load_##T(from + at[0]); \
        return GATHER_##KIND(T, from, at); \
    }
MOVES(u32, i32, WORDS) MOVES(i32, i32, WORDS) MOVES(f32, i32, WORDS)
MOVES(u8, i8, ANY) MOVES(u16, i16, ANY) MOVES(u64, i64, ANY) MOVES(i64, i64, ANY) MOVES(f64, i64, ANY)

// As in scalar.h. U is the type that T's arithmetic is done in.
#define V_NUMBER(T, U) \
    FN vu32 v_eq_##T(v##T a, v##T b) { return (vu32)(a == b); } \
    FN vu32 v_ne_##T(v##T a, v##T b) { return (vu32)(a != b); } \
    FN vu32 v_lt_##T(v##T a, v##T b) { return (vu32)(a < b); } \
    FN vu32 v_le_##T(v##T a, v##T b) { return (vu32)(a <= b); } \
    FN v##T v_add_##T(v##T a, v##T b) { return (v##T)((v##U)a + (v##U)b); } \
    FN v##T v_sub_##T(v##T a, v##T b) { return (v##T)((v##U)a - (v##U)b); } \
    FN v##T v_mul_##T(v##T a, v##T b) { return (v##T)((v##U)a * (v##U)b); } \
    FN v##T v_neg_##T(v##T a) { return (v##T)-(v##U)a; } \
    FN v##T v_min_##T(v##T a, v##T b) { return v_select_##T(a, b, v_lt_##T(b, a) | v_ne_##T(a, a)); } \
    FN v##T v_max_##T(v##T a, v##T b) { return v_select_##T(a, b, v_lt_##T(a, b) | v_ne_##T(a, a)); } \
    FN v##T v_clamp_##T(v##T a, v##T low, v##T high) { return v_min_##T(v_max_##T(a, low), high); }
#define V_INTEGER(T) \
    V_NUMBER(T, u32) \
    FN v##T v_abs_##T(v##T a) { return v_select_##T(a, v_neg_##T(a), v_lt_##T(a, splat_##T(0))); } \
    FN v##T v_and_##T(v##T a, v##T b) { return a & b; } \
    FN v##T v_or_##T(v##T a, v##T b) { return a | b; } \
    FN v##T v_xor_##T(v##T a, v##T b) { return a ^ b; } \
    FN v##T v_not_##T(v##T a) { return ~a; } \
    FN v##T v_shl_##T(v##T a, vu32 count) { return (v##T)((vu32)a << (count & 31)); } \
    FN v##T v_shr_##T(v##T a, vu32 count) { return a >> (v##T)(count & 31); }
V_INTEGER(u32) V_INTEGER(i32) V_NUMBER(f32, f32)
FN vf32 v_div_f32(vf32 a, vf32 b) { return a / b; }
FN vf32 v_abs_f32(vf32 a) { return (vf32)((vu32)a & 0x7fffffff); }
FN vu32 v_bits_f32(vf32 a) { return (vu32)a; }
FN vf32 v_f32_from_u32(vu32 a) { return (vf32)a; }

#define BY_LANE(To, From, function) \
    const Lanes_##From lanes = {a}; \
    Lanes_##To result; \
    EACH_LANE result.of[lane] = function(lanes.of[lane]); \
    return result.all;
#ifdef ZMM
FN vu16 narrow(vf32 a) { return (vu16)__builtin_ia32_vcvtps2ph512_mask(a, 0, (vi16){0}, -1); }
FN vf32 widen(vu16 a) { return __builtin_ia32_vcvtph2ps512_mask((vi16)a, (vf32){0}, -1, 4); }
#elif defined YMM && defined __F16C__
FN vu16 narrow(vf32 a) { return (vu16)__builtin_ia32_vcvtps2ph256(a, 0); }
FN vf32 widen(vu16 a) { return __builtin_ia32_vcvtph2ps256((vi16)a); }
#else
LONG vu16 narrow(vf32 a) { BY_LANE(u16, f32, half_bits_f32) }
LONG vf32 widen(vu16 a) { BY_LANE(f32, u16, as_half_u32) }
#endif
FN vf32 v_quantize_f32(vf32 a) { return widen(narrow(a)); }
FN vu32 v_half_bits_f32(vf32 a) { return __builtin_convertvector(narrow(a), vu32); }
FN vf32 v_unpack_half_u32(vu32 a) { return widen(__builtin_convertvector(a, vu16)); }

#ifdef KEEP_F16_NANS
FN vu32 v_f16_bits_f32(vf32 a) {
    return v_select_u32(v_half_bits_f32(a), ((vu32)a >> 16 & 0x8000) | ((vu32)a >> 13 & 0x7fff), v_ne_f32(a, a));
}
FN vf32 v_f16_from_u32(vu32 half) {
    vu32 nan = (half & 0x8000) << 16 | 0x7f800000 | (half & 0x3ff) << 13;
    return v_select_f32(v_unpack_half_u32(half), (vf32)nan, v_lt_u32(splat_u32(0x7c00), half & 0x7fff));
}
FN vf32 load_f16(vu16 a) { return v_f16_from_u32(__builtin_convertvector(a, vu32)); }
FN vu16 store_f16(vf32 a) { return __builtin_convertvector(v_f16_bits_f32(a), vu16); }
#else
#define load_f16 widen
#define store_f16 narrow
#endif
