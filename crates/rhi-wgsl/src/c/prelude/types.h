typedef unsigned char u8;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

// The atomics on floats that only move their bits. P is the functions' prefix, and Q their pointers' qualifier.
#define FLOAT_MOVES(P, Q) \
    FN f32 P##_load_f32(Q f32 *at) { return as_float_u32(P##_load_u32((Q u32 *)at)); } \
    FN f32 P##_store_f32(Q f32 *at, f32 a) { return P##_store_u32((Q u32 *)at, bits_f32(a)), a; } \
    FN f32 P##_exchange_f32(Q f32 *at, f32 a) { return as_float_u32(P##_exchange_u32((Q u32 *)at, bits_f32(a))); }
