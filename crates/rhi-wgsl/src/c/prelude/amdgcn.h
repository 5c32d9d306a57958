// An AMD GPU, with no ROCm headers or device libraries.

#pragma clang fp contract(fast)

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define LDS __attribute__((address_space(3)))
#define WORKGROUP static LDS __attribute__((loader_uninitialized))
#define ASSUME_ALIGNED(pointer, bytes) (__builtin_assume(((u64)pointer & (bytes - 1)) == 0), pointer)
#define LOCAL_ID(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP_ID(axis) __builtin_amdgcn_workgroup_id_##axis()
#define GROUPS(axis, size) (__builtin_amdgcn_grid_size_##axis() / size)
#define FLOAT_MIN(S, a, b) __builtin_fmin##S(a, b)
#define FLOAT_MAX(S, a, b) __builtin_fmax##S(a, b)
// These are the hardware's own, each within 1 ulp.
#define DIVIDE_f32(a, b) (a * __builtin_amdgcn_rcpf(b))
#define SQRT_f32 __builtin_amdgcn_sqrtf
#define INVERSE_SQRT_f32 __builtin_amdgcn_rsqf
#define NATIVE(name) __builtin_##name##f
// Makes the compiler forget what it knows of a value. clang 19 divides operands that it knows to fit in 24 bits
// as floats, and is then off by one; it also miscompiles such 64-bit products, and arithmetic narrowed to f16.
#define HIDE(a, unless_constant) if (!__builtin_constant_p(unless_constant)) __asm__("" : "+v"(a))

FN void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

FN u32 half_bits_f32(f32 a) { HIDE(a, a); return ((union { _Float16 from; u16 to; }){(_Float16)a}).to; }
FN f32 as_half_u32(u32 half) { return ((union { u16 from; _Float16 to; }){(u16)half}).to; }

typedef _Float16 f16;
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
FN u32 f16_bits_f16(f16 a) { return ((union { f16 from; u16 to; }){a}).to; }
FN f16 f16_from_u32(u32 half) { return ((union { u16 from; f16 to; }){(u16)half}).to; }
FN f16x2 join(f16 low, f16 high) { return (f16x2){low, high}; }
FN void split(f16x2 both, f16 *low, f16 *high) { *low = both.x, *high = both.y; }
#define HALF(T) \
    FN T add_##T(T a, T b) { return a + b; } \
    FN T sub_##T(T a, T b) { return a - b; } \
    FN T mul_##T(T a, T b) { return a * b; } \
    FN T fma_##T(T a, T b, T c) { return a * b + c; }
HALF(f16) HALF(f16x2)

// A kernel with atomics on buffers gets this section, since the backend must keep those off fine-grained memory.
#undef MARK
#define MARK(P) MARK_##P
#define MARK_buffer static const u8 mark __attribute__((used, section(".rhi.atomics"))) = 1;
#define MARK_workgroup
ALL_ATOMICS(buffer, GLOBAL)
ALL_ATOMICS(workgroup, LDS)
