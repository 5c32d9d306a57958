// The host. Functions have no branches and call no library, so that loops over a gang's lanes vectorise.

#define GLOBAL
#define LDS
#define DIVIDE_f32(a, b) (a / b)
#define SQRT_f32 __builtin_sqrtf
#define INVERSE_SQRT_f32(a) (1 / __builtin_sqrtf(a))
#define FLOAT_MIN(S, a, b) ((b < a) | (a != a) ? b : a)
#define FLOAT_MAX(S, a, b) ((b > a) | (a != a) ? b : a)
// Unrolling the loops over gangs and lanes would take the compiler seconds, and keep it from vectorising them.
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define ROLLED PRAGMA(clang loop unroll(disable))
#define UNROLLED(turns) PRAGMA(clang loop unroll(full))
#else
#define ROLLED PRAGMA(GCC unroll 1)
#define UNROLLED(turns) PRAGMA(GCC unroll turns)
#endif

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif
// gcc for Windows aligns the stack to 16 bytes, and yet spills wider vectors with aligned moves (its bug 54412).
#if defined _WIN32 && defined __AVX__ && !defined __clang__
#define MOVE_AS(aligned, any) __asm__(".macro " #aligned " all:vararg\n" #any " \\all\n.endm");
MOVE_AS(vmovaps, vmovups) MOVE_AS(vmovapd, vmovupd) MOVE_AS(vmovdqa, vmovdqu)
MOVE_AS(vmovdqa32, vmovdqu32) MOVE_AS(vmovdqa64, vmovdqu64)
#endif

struct Buffer { u64 start, size; };

// Told the size, gcc uses a string instruction that is slow to start.
FN void clear(void *start, u64 size) {
    if (size > 256) __asm__("" : "+r"(size));
    __builtin_memset(start, 0, size);
}

#ifdef __F16C__
typedef f32 Floats __attribute__((vector_size(16)));
typedef short Halves __attribute__((vector_size(16)));
FN u32 half_bits_f32(f32 a) { return (u16)__builtin_ia32_vcvtps2ph((Floats){a}, 0)[0]; }
FN f32 as_half_u32(u32 half) { return __builtin_ia32_vcvtph2ps((Halves){(short)half})[0]; }
#else
LONG u32 half_bits_f32(f32 a) {
    u32 size = bits_f32(a) & 0x7fffffff;
    // Adding a half leaves a subnormal's bits at the bottom of the mantissa, rounded to even.
    u32 subnormal = bits_f32(as_float_u32(size) + 0.5f) & 0x7ff;
    u32 normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    u32 nan = 0x7c00 | (size >> 13 & 0x3ff ? size >> 13 & 0x3ff : 0x200);
    u32 half = size > 0x7f800000 ? nan : size >= 143u << 23 ? 0x7c00 : size < 113u << 23 ? subnormal : normal;
    return (bits_f32(a) >> 16 & 0x8000) | half;
}

LONG f32 as_half_u32(u32 half) {
    u32 size = half & 0x7fff, subnormal = bits_f32((f32)(i32)size * 0x1p-24f);
    u32 bits = size < 0x400 ? subnormal : (size << 13) + (size < 0x7c00 ? 112u << 23 : 224u << 23);
    return as_float_u32((half & 0x8000) << 16 | bits);
}
#endif

ALL_ATOMICS(buffer, )

// One thread runs all of a workgroup.
#define UPDATE(T, op, value) FN T workgroup_##op##_##T(T *at, T a) { T old = *at; return *at = (T)(value), old; }
#define UNSHARED(T, U) \
    FN T workgroup_load_##T(T *at) { return *at; } \
    FN T workgroup_compare_exchange_##T(T *at, T expected, T a) { T old = *at; return *at = old == expected ? a : old, old; } \
    UPDATE(T, store, a) UPDATE(T, exchange, a) UPDATE(T, add, (U)old + (U)a) UPDATE(T, sub, (U)old - (U)a) \
    UPDATE(T, and, old & a) UPDATE(T, or, old | a) UPDATE(T, xor, old ^ a) \
    UPDATE(T, min, a < old ? a : old) UPDATE(T, max, a > old ? a : old)
UNSHARED(u32, u32) UNSHARED(i32, u32) UNSHARED(u64, u64) UNSHARED(i64, u64)
UPDATE(f32, add, old + a) FLOAT_MOVES(workgroup, )
