// What `peers.cl` needs of OpenCL C, in CUDA C and in C for AMD's GPUs. Each function is the hardware's quick one.

#ifdef __CUDACC_RTC__
#define ENTRY extern "C" __global__ void __launch_bounds__(INVOCATIONS)
#define GLOBAL
#define local __shared__
#define OWN(axis) threadIdx.axis
#define GROUP(axis) blockIdx.axis
#define GRID (gridDim.x * WIDTH)
#define BARRIER __syncthreads()
#define FLOAT4 make_float4
#define atomic_add atomicAdd
#define exp __expf
#define rsqrt rsqrtf
typedef unsigned short half;
__device__ float widen(half a) { float wide; asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a)); return wide; }
#define LOAD_HALF(i, a) widen(a[i])
#else
#pragma clang fp contract(fast)
#define ENTRY __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define local static __attribute__((address_space(3), loader_uninitialized))
#define OWN(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
#define GRID __builtin_amdgcn_grid_size_x()
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup")
#define BARRIER FENCE(__ATOMIC_RELEASE), __builtin_amdgcn_s_barrier(), FENCE(__ATOMIC_ACQUIRE)
#define FLOAT4(...) (float4){__VA_ARGS__}
#define atomic_add(at, a) __atomic_fetch_add(at, a, __ATOMIC_RELAXED)
#define exp(a) __builtin_amdgcn_exp2f((a) * 1.442695041f)
#define rsqrt __builtin_amdgcn_rsqf
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
typedef float float4 __attribute__((ext_vector_type(4)));
typedef _Float16 half;
#define LOAD_HALF(i, a) (float)a[i]
#endif

#define KERNEL(name, T, U, x, y) \
    ENTRY rhi_main(GLOBAL const T *__restrict a, GLOBAL const U *__restrict b, GLOBAL U *__restrict out, int n)
#define get_local_id(axis) (axis ? OWN(y) : OWN(x))
#define get_group_id(axis) (axis ? GROUP(y) : GROUP(x))
#define get_global_id(axis) (get_group_id(axis) * (axis ? INVOCATIONS / WIDTH : WIDTH) + get_local_id(axis))
#define get_global_size(axis) GRID
#define clamp(a, low, high) min(max(a, low), high)
