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

// A kernel with atomics on buffers gets this section, since the backend must keep those off fine-grained memory.
#undef MARK
#define MARK(P) MARK_##P
#define MARK_buffer static const u8 mark __attribute__((used, section(".rhi.atomics"))) = 1;
#define MARK_workgroup
ALL_ATOMICS(buffer, GLOBAL)
ALL_ATOMICS(workgroup, LDS)
