// The transfer kernels, for NVRTC and for clang's AMD target. `mod.rs` writes their arguments.

typedef unsigned char u8;
typedef unsigned u32;
typedef unsigned long long u64;

#define LANES 128

#ifdef __CUDACC_RTC__
#define KERNEL extern "C" __global__ __launch_bounds__(LANES) void
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LANE threadIdx.x
#define GROUP(axis) blockIdx.axis
typedef ulonglong2 Wide;
#else
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __attribute__((address_space(1)))
#define LANE __builtin_amdgcn_workitem_id_x()
#define GROUP(axis) __builtin_amdgcn_workgroup_id_##axis()
typedef u64 Wide __attribute__((ext_vector_type(2)));
#endif

// Rows of `width` bytes. The addresses, the pitches and the width are multiples of `unit`, which is 1, 4 or 16.
// A workgroup takes LANES >> shift rows at a time, with 1 << shift lanes along each.
typedef struct {
    u64 src, dst, src_pitch, dst_pitch, width, rows;
    u32 unit, shift;
} Plane;

// A volume's workgroups repeat after `groups` along each axis.
typedef struct {
    Plane plane;
    u64 src_pitch, dst_pitch, slices;
    u32 groups[4];
} Volume;

INLINE void copy_plane(Plane plane, u32 x_group, u32 x_groups, u32 y_group, u32 y_groups) {
    u32 along = 1u << plane.shift, across = LANES >> plane.shift;
    u32 first = (x_group * along + (LANE & (along - 1))) * plane.unit, step = x_groups * along * plane.unit;
#pragma nounroll
    for (u64 y = y_group * across + (LANE >> plane.shift); y < plane.rows; y += y_groups * across) {
        u64 src = plane.src + y * plane.src_pitch, dst = plane.dst + y * plane.dst_pitch;
#pragma nounroll
        for (u64 x = first; x < plane.width; x += step) {
            if (plane.unit == 16) {
                *(GLOBAL Wide *)(dst + x) = *(GLOBAL const Wide *)(src + x);
            } else if (plane.unit == 4) {
                *(GLOBAL u32 *)(dst + x) = *(GLOBAL const u32 *)(src + x);
            } else {
                *(GLOBAL u8 *)(dst + x) = *(GLOBAL const u8 *)(src + x);
            }
        }
    }
}

KERNEL rhi_copy(Volume volume) {
#pragma nounroll
    for (u64 z = GROUP(z); z < volume.slices; z += volume.groups[2]) {
        Plane plane = volume.plane;
        plane.src += z * volume.src_pitch;
        plane.dst += z * volume.dst_pitch;
        copy_plane(plane, GROUP(x), volume.groups[0], GROUP(y), volume.groups[1]);
    }
}

// Each workgroup copies one plane of the table.
KERNEL rhi_scatter(u64 table) {
    copy_plane(((GLOBAL const Plane *)table)[GROUP(x)], 0, 1, 0, 1);
}

// The byte at each address gets the byte of `pattern` whose index is that address modulo 8. The bytes from `body` to
// `tail` are whole multiples of 16, and fewer than 16 lie on either side.
typedef struct {
    u64 start, body, tail, end, pattern, groups;
} Fill;

KERNEL rhi_fill(Fill fill) {
    Wide wide;
    wide.x = wide.y = fill.pattern;
#pragma nounroll
    for (u64 at = fill.body + (GROUP(x) * LANES + LANE) * 16; at < fill.tail; at += fill.groups * LANES * 16) {
        *(GLOBAL Wide *)at = wide;
    }
    u64 at = LANE < 16 ? fill.start + LANE : fill.tail + (LANE - 16);
    if (GROUP(x) == 0 && at < (LANE < 16 ? fill.body : fill.end)) {
        *(GLOBAL u8 *)at = (u8)(fill.pattern >> (at % 8 * 8));
    }
}
