// An NVIDIA GPU, with only what NVRTC has built in.

#define FN static __device__ __forceinline__
#define ALIGNED(bytes) __align__(bytes)
#define TABLE static __device__ const
#define KERNEL extern "C" __global__ void __launch_bounds__(INVOCATIONS)
#define GLOBAL
#define LDS
#define WORKGROUP __shared__
#define ASSUME_ALIGNED(pointer, bytes) (u8 *)__builtin_assume_aligned(pointer, bytes)
#define LOCAL_ID(axis) threadIdx.axis
#define GROUP_ID(axis) blockIdx.axis
#define GROUPS(axis, size) gridDim.axis
#define LIBM(name) name
#define DIVIDE_f32 __fdividef
#define SQRT_f32 approximate_sqrt
#define INVERSE_SQRT_f32 rsqrtf
#define INVERSE_SQRT_f64 rsqrt
#define NATIVE(name) __##name##f
#define FLOAT_MIN(S, a, b) fmin##S(a, b)
#define FLOAT_MAX(S, a, b) fmax##S(a, b)
#define ONES_32 __popc
#define ONES_64 __popcll
#define LEADING_ZEROS_32 __clz
#define LEADING_ZEROS_64 __clzll

FN void barrier() { __syncthreads(); }

// Hides where a value comes from, and leaves no instruction.
FN u32 opaque(u32 a) { asm("" : "+r"(a)); return a; }

FN u32 bits_f32(f32 a) { return __float_as_uint(a); }
FN u64 bits_f64(f64 a) { return (u64)__double_as_longlong(a); }
FN f32 as_float_u32(u32 a) { return __uint_as_float(a); }
FN f64 as_float_u64(u64 a) { return __longlong_as_double((i64)a); }
FN u32 half_bits_f32(f32 a) { u16 half; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(a)); return half; }
FN f32 as_half_u32(u32 half) { f32 a; asm("cvt.f32.f16 %0, %1;" : "=f"(a) : "h"((u16)half)); return a; }

// These hold bits. R is their constraint in asm. With no rounding mode, ptxas may fuse a product with a sum.
typedef u16 f16;
typedef u32 f16x2;
FN u32 f16_bits_f16(f16 a) { return a; }
FN f16 f16_from_u32(u32 half) { return (u16)half; }
FN f16x2 join(f16 low, f16 high) { f16x2 both; asm("mov.b32 %0, {%1, %2};" : "=r"(both) : "h"(low), "h"(high)); return both; }
FN void split(f16x2 both, f16 *low, f16 *high) { asm("mov.b32 {%0, %1}, %2;" : "=h"(*low), "=h"(*high) : "r"(both)); }
#define BINARY(T, R, op) FN T op##_##T(T a, T b) { asm(#op "." #T " %0, %1, %2;" : "=" R(a) : R(a), R(b)); return a; }
#define HALF(T, R) \
    BINARY(T, R, add) BINARY(T, R, sub) BINARY(T, R, mul) \
    FN T fma_##T(T a, T b, T c) { asm("fma.rn." #T " %0, %1, %2, %3;" : "=" R(a) : R(a), R(b), R(c)); return a; }
HALF(f16, "h") HALF(f16x2, "r")

FN f32 approximate_sqrt(f32 a) { f32 root; asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(a)); return root; }

#define UNARY(name) FN f32 name##_f32(f32 a) { return name##f(a); }
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
FN f32 atan2_f32(f32 y, f32 x) { return atan2f(y, x); }

// N scalars that nothing writes, loaded at once through the cache for such data. They are aligned to their whole size.
template <int BYTES> struct Raw { typedef u16 Type; };
template <> struct Raw<1> { typedef u8 Type; };
template <> struct Raw<4> { typedef u32 Type; };
template <> struct Raw<8> { typedef uint2 Type; };
template <> struct Raw<16> { typedef uint4 Type; };
template <class T, int N> union ReadOnly {
    typename Raw<sizeof(T) * N>::Type raw;
    T of[N];
    __device__ ReadOnly(const T *at) : raw(__ldg((const typename Raw<sizeof(T) * N>::Type *)at)) {}
};

// P is the functions' prefix, and U the unsigned type of T's width.
#define ATOMICS(P, T, U) \
    FN T P##_load_##T(T *at) { return *(volatile T *)at; } \
    FN T P##_store_##T(T *at, T a) { *(volatile T *)at = a; return a; } \
    FN T P##_exchange_##T(T *at, T a) { return (T)atomicExch((U *)at, (U)a); } \
    FN T P##_compare_exchange_##T(T *at, T old, T a) { return (T)atomicCAS((U *)at, (U)old, (U)a); } \
    FN T P##_add_##T(T *at, T a) { return (T)atomicAdd((U *)at, (U)a); } \
    FN T P##_sub_##T(T *at, T a) { return (T)atomicAdd((U *)at, 0 - (U)a); } \
    FN T P##_and_##T(T *at, T a) { return (T)atomicAnd((U *)at, (U)a); } \
    FN T P##_or_##T(T *at, T a) { return (T)atomicOr((U *)at, (U)a); } \
    FN T P##_xor_##T(T *at, T a) { return (T)atomicXor((U *)at, (U)a); } \
    FN T P##_min_##T(T *at, T a) { return atomicMin(at, a); } \
    FN T P##_max_##T(T *at, T a) { return atomicMax(at, a); }
#define ALL_ATOMICS(P) \
    ATOMICS(P, u32, u32) ATOMICS(P, i32, u32) ATOMICS(P, u64, u64) ATOMICS(P, i64, u64) FLOAT_MOVES(P, GLOBAL) \
    FN f32 P##_add_f32(f32 *at, f32 a) { return atomicAdd(at, a); }
ALL_ATOMICS(buffer)
ALL_ATOMICS(workgroup)
