// What plain C needs to be a kernel for an AMD GPU, with no ROCm headers.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define GLOBAL __attribute__((address_space(1)))
#define GROUP __attribute__((address_space(3)))
#define SHARED static GROUP __attribute__((loader_uninitialized))

#define ITEM(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP_ID(axis) __builtin_amdgcn_workgroup_id_##axis()
// A hidden argument in version 5, and a field of the packet in version 4.
#define GROUP_SIZE(axis) ((u32)__builtin_amdgcn_workgroup_size_##axis())
// In work-items, from the packet.
#define GRID_SIZE(axis) __builtin_amdgcn_grid_size_##axis()
#define INDEX(axis) (GROUP_ID(axis) * GROUP_SIZE(axis) + ITEM(axis))

#define ATOMIC_ADD(pointer, value) __atomic_fetch_add(pointer, value, __ATOMIC_RELAXED)

typedef struct {
    GLOBAL u32 *at;
    u64 bytes;
} Words;

static inline void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
