// What gcc and clang have in common, on any processor.

#define FN static inline __attribute__((always_inline, unused))
#define CALLED static __attribute__((noinline, unused))
// The long functions are called in a kernel that has too many of them to compile quickly.
#ifdef CALL_LONG_FUNCTIONS
#define LONG CALLED
#else
#define LONG FN
#endif
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define TABLE static const
#define LIBM(name) __builtin_##name
#define INVERSE_SQRT_f64(a) (1 / __builtin_sqrt(a))
#define ONES_32 __builtin_popcount
#define ONES_64 __builtin_popcountll
#define LEADING_ZEROS_32 __builtin_clz
#define LEADING_ZEROS_64 __builtin_clzll

#define SAME_BITS(F, U) \
    FN U bits_##F(F a) { return ((union { F from; U to; }){a}).to; } \
    FN F as_float_##U(U a) { return ((union { U from; F to; }){a}).to; }
SAME_BITS(f32, u32)
SAME_BITS(f64, u64)

// P is the functions' prefix, and Q their pointers' qualifier. Each that both reads and writes starts with MARK(P).
#define MARK(P)
#define FETCH(P, Q, T, op) FN T P##_##op##_##T(Q T *at, T a) { MARK(P) return __atomic_fetch_##op(at, a, __ATOMIC_RELAXED); }
#ifdef __clang__
#define EXTREME(P, Q, T, op, beats) FETCH(P, Q, T, op)
#else
#define EXTREME(P, Q, T, op, beats) \
    FN T P##_##op##_##T(Q T *at, T a) { \
        MARK(P) \
        T old = __atomic_load_n(at, __ATOMIC_RELAXED); \
        while (a beats old && !__atomic_compare_exchange_n(at, &old, a, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {} \
        return old; \
    }
#endif
#define ATOMICS(P, Q, T) \
    FN T P##_load_##T(Q T *at) { return __atomic_load_n(at, __ATOMIC_RELAXED); } \
    FN T P##_store_##T(Q T *at, T a) { return __atomic_store_n(at, a, __ATOMIC_RELAXED), a; } \
    FN T P##_exchange_##T(Q T *at, T a) { MARK(P) return __atomic_exchange_n(at, a, __ATOMIC_RELAXED); } \
    FN T P##_compare_exchange_##T(Q T *at, T old, T a) { \
        MARK(P) \
        return __atomic_compare_exchange_n(at, &old, a, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED), old; \
    } \
    FETCH(P, Q, T, add) FETCH(P, Q, T, sub) FETCH(P, Q, T, and) FETCH(P, Q, T, or) FETCH(P, Q, T, xor) \
    EXTREME(P, Q, T, min, <) EXTREME(P, Q, T, max, >)
#ifdef __clang__
#define FLOAT_ADD(P, Q) FETCH(P, Q, f32, add)
#else
#define FLOAT_ADD(P, Q) \
    FN f32 P##_add_f32(Q f32 *at, f32 a) { \
        u32 old = P##_load_u32((Q u32 *)at); \
        while (!__atomic_compare_exchange_n((Q u32 *)at, &old, bits_f32(as_float_u32(old) + a), 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {} \
        return as_float_u32(old); \
    }
#endif
#define ALL_ATOMICS(P, Q) \
    ATOMICS(P, Q, u32) ATOMICS(P, Q, i32) ATOMICS(P, Q, u64) ATOMICS(P, Q, i64) FLOAT_ADD(P, Q) FLOAT_MOVES(P, Q)
