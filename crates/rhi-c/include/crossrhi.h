// CrossRHI: one API over Vulkan, CUDA, HSA and the CPU. Licensed under MIT or Apache-2.0.
// cbindgen makes this file from the crate rhi-c. Do not edit it.
//
// Statuses     A call that is refused has changed nothing. One that waits returns the failure of what it waited for.
//              For every status but RHI_STATUS_OK, rhi_error_message() says why.
//              A null pointer, unless the call allows one, and a number that is not in its enum are errors.
// Handles      Each is counted. A call that makes one gives you one reference in *out, or null if it fails.
//              Give that up with rhi_release, at any time and in any order.
// Ownership    "borrows" means that the call keeps nothing, and gives nothing that you must release.
//              Other pointers and strings need only be valid during the call. Strings are UTF-8.
// Threads      "any" means that any threads may make the call at once, on the same objects too.
//              With "and they take turns", the object has a lock.
// Descriptors  A structure that starts with struct_size may gain fields in later releases. Zero it, and set
//              struct_size to its sizeof. A field that is 0 takes its default.
// Callbacks    They return normally: no C++ exception or longjmp leaves them.
//
// Sizes and offsets are in bytes. Arguments go source first.

#ifndef CROSSRHI_H
#define CROSSRHI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// As a slice's size: all bytes from its offset on.
#define RHI_WHOLE_SIZE 18446744073709551615ull

// Other devices on the same card can share the buffer. Such a buffer is slow to make.
#define RHI_BUFFER_EXPORTABLE 1

// Kernels can use `f16`.
#define RHI_FEATURE_FLOAT16 1

// Kernels can use `f64`.
#define RHI_FEATURE_FLOAT64 2

// Kernels can use `i64` and `u64`.
#define RHI_FEATURE_INT64 4

// Kernels can use subgroup operations.
#define RHI_FEATURE_SUBGROUPS 8

// The device can work on lent host memory.
#define RHI_FEATURE_PINNING 16

// `rhi_buffer_address` works.
#define RHI_FEATURE_BUFFER_ADDRESSES 32

// A dispatch can take its grid from a buffer.
#define RHI_FEATURE_INDIRECT_DISPATCH 64

// As a timeout: no limit.
#define RHI_FOREVER 18446744073709551615ull

// The memory cannot be written, as a file's read-only mapping. Only `rhi_buffer_from_host` takes such memory.
#define RHI_HOST_READ_ONLY 1

// Kernels can bind the image as a storage texture.
#define RHI_IMAGE_STORAGE 1

// For debugging: the kernel fails its fence at the first access out of range, and is several times slower.
#define RHI_KERNEL_CHECKED 1

// The stream's work goes before that of others, where the device has priorities.
#define RHI_STREAM_HIGH_PRIORITY 1

// A full stream is `RHI_STATUS_WOULD_BLOCK`, where the call would otherwise wait for its oldest work.
#define RHI_SUBMIT_NONBLOCKING 1

// The outcome of a call. `rhi_error_message` describes a failure. A later release may add statuses.
enum RhiStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_STATUS_OK = 0,
  // The backend, driver, device or compiler is not on this machine.
  RHI_STATUS_UNAVAILABLE = 1,
  // The call broke a rule of the API, and has changed nothing.
  RHI_STATUS_INVALID_USAGE = 2,
  // The call is valid, but this device or this release cannot do it.
  RHI_STATUS_UNSUPPORTED = 3,
  // Host or device memory ran out, or a memory limit was reached.
  RHI_STATUS_OUT_OF_MEMORY = 4,
  // The time ran out. The work may still be running.
  RHI_STATUS_TIMEOUT = 5,
  // The call was told not to wait, and would have had to.
  RHI_STATUS_WOULD_BLOCK = 6,
  // The device stopped working and must be opened again.
  RHI_STATUS_DEVICE_LOST = 7,
  // The work never ran, because it was cancelled or its event was released unsignalled.
  RHI_STATUS_CANCELLED = 8,
  // A kernel could not be built, or failed while it ran.
  RHI_STATUS_KERNEL = 9,
  // The driver failed in another way.
  RHI_STATUS_DRIVER = 10,
  // CrossRHI itself has a bug. Please report the message.
  RHI_STATUS_INTERNAL = 11,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiStatus RhiStatus;
#else
typedef uint32_t RhiStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where a buffer's bytes lie.
enum RhiMemory
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The device's fastest memory. It cannot be mapped.
  RHI_MEMORY_DEVICE = 0,
  // The host writes it, and the device reads it. It is written with `rhi_upload`.
  RHI_MEMORY_UPLOAD = 1,
  // The device writes it, and the host reads it.
  RHI_MEMORY_READBACK = 2,
  // Both work on it in turn.
  RHI_MEMORY_SHARED = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiMemory RhiMemory;
#else
typedef uint32_t RhiMemory;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What the host does with mapped bytes.
enum RhiAccess
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_ACCESS_READ = 0,
  RHI_ACCESS_READ_WRITE = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiAccess RhiAccess;
#else
typedef uint32_t RhiAccess;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The buffers that a copy between devices passes through.
enum RhiRoute
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The cheapest that is open.
  RHI_ROUTE_AUTO = 0,
  // None.
  RHI_ROUTE_DIRECT = 1,
  // One staging buffer.
  RHI_ROUTE_STAGING = 2,
  // Two buffers in host memory. This route is always open.
  RHI_ROUTE_HOST_BOUNCE = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiRoute RhiRoute;
#else
typedef uint32_t RhiRoute;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The sort of hardware behind an adapter.
enum RhiAdapterKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_ADAPTER_KIND_OTHER = 0,
  RHI_ADAPTER_KIND_DISCRETE = 1,
  RHI_ADAPTER_KIND_INTEGRATED = 2,
  // A Vulkan driver that runs on the CPU.
  RHI_ADAPTER_KIND_SOFTWARE = 3,
  RHI_ADAPTER_KIND_CPU = 4,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiAdapterKind RhiAdapterKind;
#else
typedef uint32_t RhiAdapterKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The shape of an image.
enum RhiImageKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Two dimensions.
  RHI_IMAGE_KIND_PLANE = 0,
  // One dimension.
  RHI_IMAGE_KIND_LINE = 1,
  // Three dimensions.
  RHI_IMAGE_KIND_VOLUME = 2,
  // Six squares, as the layers +x, -x, +y, -y, +z and -z.
  RHI_IMAGE_KIND_CUBE = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiImageKind RhiImageKind;
#else
typedef uint32_t RhiImageKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a texel is stored. Channels are named in the order of their bytes, and packed ones from the lowest bit up.
enum RhiFormat
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_FORMAT_R8_UNORM = 0,
  RHI_FORMAT_R8_SNORM = 1,
  RHI_FORMAT_R8_UINT = 2,
  RHI_FORMAT_R8_SINT = 3,
  RHI_FORMAT_RG8_UNORM = 4,
  RHI_FORMAT_RG8_SNORM = 5,
  RHI_FORMAT_RG8_UINT = 6,
  RHI_FORMAT_RG8_SINT = 7,
  RHI_FORMAT_RGBA8_UNORM = 8,
  RHI_FORMAT_RGBA8_SNORM = 9,
  RHI_FORMAT_RGBA8_UINT = 10,
  RHI_FORMAT_RGBA8_SINT = 11,
  RHI_FORMAT_RGBA8_SRGB = 12,
  RHI_FORMAT_BGRA8_UNORM = 13,
  RHI_FORMAT_BGRA8_SRGB = 14,
  RHI_FORMAT_R16_UNORM = 15,
  RHI_FORMAT_R16_SNORM = 16,
  RHI_FORMAT_R16_UINT = 17,
  RHI_FORMAT_R16_SINT = 18,
  RHI_FORMAT_R16_FLOAT = 19,
  RHI_FORMAT_RG16_UNORM = 20,
  RHI_FORMAT_RG16_SNORM = 21,
  RHI_FORMAT_RG16_UINT = 22,
  RHI_FORMAT_RG16_SINT = 23,
  RHI_FORMAT_RG16_FLOAT = 24,
  RHI_FORMAT_RGBA16_UNORM = 25,
  RHI_FORMAT_RGBA16_SNORM = 26,
  RHI_FORMAT_RGBA16_UINT = 27,
  RHI_FORMAT_RGBA16_SINT = 28,
  RHI_FORMAT_RGBA16_FLOAT = 29,
  RHI_FORMAT_R32_UINT = 30,
  RHI_FORMAT_R32_SINT = 31,
  RHI_FORMAT_R32_FLOAT = 32,
  RHI_FORMAT_RG32_UINT = 33,
  RHI_FORMAT_RG32_SINT = 34,
  RHI_FORMAT_RG32_FLOAT = 35,
  RHI_FORMAT_RGB32_UINT = 36,
  RHI_FORMAT_RGB32_SINT = 37,
  RHI_FORMAT_RGB32_FLOAT = 38,
  RHI_FORMAT_RGBA32_UINT = 39,
  RHI_FORMAT_RGBA32_SINT = 40,
  RHI_FORMAT_RGBA32_FLOAT = 41,
  RHI_FORMAT_RGB10A2_UNORM = 42,
  RHI_FORMAT_RG11B10_FLOAT = 43,
  RHI_FORMAT_BC1_UNORM = 44,
  RHI_FORMAT_BC1_SRGB = 45,
  RHI_FORMAT_BC2_UNORM = 46,
  RHI_FORMAT_BC2_SRGB = 47,
  RHI_FORMAT_BC3_UNORM = 48,
  RHI_FORMAT_BC3_SRGB = 49,
  RHI_FORMAT_BC4_UNORM = 50,
  RHI_FORMAT_BC4_SNORM = 51,
  RHI_FORMAT_BC5_UNORM = 52,
  RHI_FORMAT_BC5_SNORM = 53,
  RHI_FORMAT_BC6H_UFLOAT = 54,
  RHI_FORMAT_BC6H_FLOAT = 55,
  RHI_FORMAT_BC7_UNORM = 56,
  RHI_FORMAT_BC7_SRGB = 57,
  RHI_FORMAT_DEPTH16_UNORM = 58,
  RHI_FORMAT_DEPTH32_FLOAT = 59,
  RHI_FORMAT_DEPTH24_UNORM_STENCIL8 = 60,
  RHI_FORMAT_DEPTH32_FLOAT_STENCIL8 = 61,
  RHI_FORMAT_STENCIL8 = 62,
  RHI_FORMAT_RGB10A2_UINT = 63,
  RHI_FORMAT_RGB9E5_FLOAT = 64,
  RHI_FORMAT_ETC2_RGB8_UNORM = 65,
  RHI_FORMAT_ETC2_RGB8_SRGB = 66,
  RHI_FORMAT_ETC2_RGB8A1_UNORM = 67,
  RHI_FORMAT_ETC2_RGB8A1_SRGB = 68,
  RHI_FORMAT_ETC2_RGBA8_UNORM = 69,
  RHI_FORMAT_ETC2_RGBA8_SRGB = 70,
  RHI_FORMAT_EAC_R11_UNORM = 71,
  RHI_FORMAT_EAC_R11_SNORM = 72,
  RHI_FORMAT_EAC_RG11_UNORM = 73,
  RHI_FORMAT_EAC_RG11_SNORM = 74,
  RHI_FORMAT_ASTC4X4_UNORM = 75,
  RHI_FORMAT_ASTC4X4_SRGB = 76,
  RHI_FORMAT_ASTC5X4_UNORM = 77,
  RHI_FORMAT_ASTC5X4_SRGB = 78,
  RHI_FORMAT_ASTC5X5_UNORM = 79,
  RHI_FORMAT_ASTC5X5_SRGB = 80,
  RHI_FORMAT_ASTC6X5_UNORM = 81,
  RHI_FORMAT_ASTC6X5_SRGB = 82,
  RHI_FORMAT_ASTC6X6_UNORM = 83,
  RHI_FORMAT_ASTC6X6_SRGB = 84,
  RHI_FORMAT_ASTC8X5_UNORM = 85,
  RHI_FORMAT_ASTC8X5_SRGB = 86,
  RHI_FORMAT_ASTC8X6_UNORM = 87,
  RHI_FORMAT_ASTC8X6_SRGB = 88,
  RHI_FORMAT_ASTC8X8_UNORM = 89,
  RHI_FORMAT_ASTC8X8_SRGB = 90,
  RHI_FORMAT_ASTC10X5_UNORM = 91,
  RHI_FORMAT_ASTC10X5_SRGB = 92,
  RHI_FORMAT_ASTC10X6_UNORM = 93,
  RHI_FORMAT_ASTC10X6_SRGB = 94,
  RHI_FORMAT_ASTC10X8_UNORM = 95,
  RHI_FORMAT_ASTC10X8_SRGB = 96,
  RHI_FORMAT_ASTC10X10_UNORM = 97,
  RHI_FORMAT_ASTC10X10_SRGB = 98,
  RHI_FORMAT_ASTC12X10_UNORM = 99,
  RHI_FORMAT_ASTC12X10_SRGB = 100,
  RHI_FORMAT_ASTC12X12_UNORM = 101,
  RHI_FORMAT_ASTC12X12_SRGB = 102,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiFormat RhiFormat;
#else
typedef uint32_t RhiFormat;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How much a line of the log matters.
enum RhiLogLevel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_LOG_LEVEL_ERROR = 0,
  RHI_LOG_LEVEL_WARNING = 1,
  RHI_LOG_LEVEL_INFO = 2,
  RHI_LOG_LEVEL_DEBUG = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiLogLevel RhiLogLevel;
#else
typedef uint32_t RhiLogLevel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What is done with one side of a mirror.
enum RhiMirrorAccess
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // Brings the side up to date.
  RHI_MIRROR_ACCESS_READ = 0,
  // Brings the side up to date, and makes the others stale.
  RHI_MIRROR_ACCESS_WRITE = 1,
  // Makes the others stale, with no transfer. The side keeps what it last held, or is zeros.
  RHI_MIRROR_ACCESS_OVERWRITE = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiMirrorAccess RhiMirrorAccess;
#else
typedef uint32_t RhiMirrorAccess;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How texels are combined.
enum RhiFilter
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_FILTER_NEAREST = 0,
  RHI_FILTER_LINEAR = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiFilter RhiFilter;
#else
typedef uint32_t RhiFilter;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a sampler gives outside the image.
enum RhiAddressMode
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_ADDRESS_MODE_CLAMP = 0,
  RHI_ADDRESS_MODE_REPEAT = 1,
  RHI_ADDRESS_MODE_MIRROR = 2,
  RHI_ADDRESS_MODE_BORDER = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiAddressMode RhiAddressMode;
#else
typedef uint32_t RhiAddressMode;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The colour of `RHI_ADDRESS_MODE_BORDER`.
enum RhiBorderColor
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  RHI_BORDER_COLOR_TRANSPARENT = 0,
  RHI_BORDER_COLOR_BLACK = 1,
  RHI_BORDER_COLOR_WHITE = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiBorderColor RhiBorderColor;
#else
typedef uint32_t RhiBorderColor;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The test of a comparison sampler.
enum RhiCompareOp
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // It is an ordinary sampler.
  RHI_COMPARE_OP_NONE = 0,
  RHI_COMPARE_OP_NEVER = 1,
  RHI_COMPARE_OP_LESS = 2,
  RHI_COMPARE_OP_EQUAL = 3,
  RHI_COMPARE_OP_LESS_OR_EQUAL = 4,
  RHI_COMPARE_OP_GREATER = 5,
  RHI_COMPARE_OP_NOT_EQUAL = 6,
  RHI_COMPARE_OP_GREATER_OR_EQUAL = 7,
  RHI_COMPARE_OP_ALWAYS = 8,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiCompareOp RhiCompareOp;
#else
typedef uint32_t RhiCompareOp;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a name from `rhi_vulkan_requirements` is.
enum RhiVulkanNeed
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // A feature without which adoption is refused, such as "timelineSemaphore".
  RHI_VULKAN_NEED_REQUIRED_FEATURE = 0,
  RHI_VULKAN_NEED_OPTIONAL_FEATURE = 1,
  RHI_VULKAN_NEED_OPTIONAL_EXTENSION = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum RhiVulkanNeed RhiVulkanNeed;
#else
typedef uint32_t RhiVulkanNeed;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Memory on a device. Uses of the same bytes take effect in the order of the calls that submitted them.
typedef struct RhiBuffer RhiBuffer;

// An open adapter: the maker of buffers, lists and streams.
typedef struct RhiDevice RhiDevice;

// A fence that the host ends. Releasing it unsignalled cancels the work that waits for it.
typedef struct RhiEvent RhiEvent;

// Ends when its work has ended, failed or been cancelled, and keeps the outcome.
typedef struct RhiFence RhiFence;

// Buffers on their way back to an engine. It owns the signal that the engine waits for.
typedef struct RhiHandover RhiHandover;

// Texels on a device, in mips and layers.
typedef struct RhiImage RhiImage;

// Code that a device runs over a grid of workgroups.
typedef struct RhiKernel RhiKernel;

// Commands for one device, to be submitted any number of times. They take effect as if they ran one after another.
typedef struct RhiList RhiList;

// Mapped bytes. Releasing its last reference unmaps them.
typedef struct RhiMapping RhiMapping;

// Bytes with a side on the host and on any number of devices. They move only when a stale side is read.
typedef struct RhiMirror RhiMirror;

// The route that a copy would take, and why.
typedef struct RhiPlan RhiPlan;

// Host memory at any address, which one device copies to and from by itself.
typedef struct RhiRegistration RhiRegistration;

// The buffers, images and samplers of one WGSL group.
typedef struct RhiResourceSet RhiResourceSet;

// How a kernel filters and addresses an image.
typedef struct RhiSampler RhiSampler;

// Runs the lists that it is given, in order.
typedef struct RhiStream RhiStream;

// A readback that is under way, and then its bytes.
typedef struct RhiTicket RhiTicket;

// A new buffer.
typedef struct RhiBufferDesc {
  size_t struct_size;
  uint64_t size;
  // Names it in messages and debuggers. May be null.
  const char* label;
  RhiMemory memory;
  // A power of two that its address is a multiple of, or 0.
  uint32_t alignment;
  // `RHI_BUFFER_` bits.
  uint64_t flags;
} RhiBufferDesc;

// A range of a buffer's bytes.
typedef struct RhiSlice {
  const struct RhiBuffer *buffer;
  uint64_t offset;
  uint64_t size;
} RhiSlice;

// How to copy between devices.
typedef struct RhiCopyDesc {
  size_t struct_size;
  RhiRoute route;
  // The copy starts after these fences, and fails if one of them fails.
  const struct RhiFence *const *after;
  size_t after_count;
} RhiCopyDesc;

// Where rows lie in memory, in bytes. With both pitches 0 they have no gaps, and with `slice_pitch` 0 there is one slice.
typedef struct RhiLayout {
  uint64_t row_pitch;
  uint64_t slice_pitch;
} RhiLayout;

// A copy of rows that may have gaps.
typedef struct RhiStridedCopy {
  struct RhiSlice src;
  struct RhiLayout src_layout;
  struct RhiSlice dst;
  struct RhiLayout dst_layout;
  // The bytes in a row, the rows and the slices.
  uint64_t extent[3];
} RhiStridedCopy;

// What a plan says.
typedef struct RhiPlanInfo {
  size_t struct_size;
  RhiRoute route;
  uint64_t estimate_ns;
  // Each route, with its estimate or why it is closed.
  const char *explanation;
} RhiPlanInfo;

// A device's bounds on memory and work. Each 0 takes the default.
typedef struct RhiDeviceDesc {
  size_t struct_size;
  // Bytes of staging memory: 64 MiB.
  uint64_t staging_limit;
  // Bytes of uploads that wait for an event: 1 GiB.
  uint64_t spill_limit;
  // Bytes of freed buffers that are kept for reuse: 64 MiB. With 1, none is.
  uint64_t cache_limit;
  // Unfinished submissions of one stream: 1,024.
  size_t in_flight_limit;
} RhiDeviceDesc;

// Called once, on any thread, when CrossRHI no longer uses what it was lent. It must not block.
typedef void (*RhiReleaseFn)(void *user);

// An engine's memory on CUDA or HSA, which is never cleared or freed.
typedef struct RhiWrapDesc {
  size_t struct_size;
  // A multiple of 16, in any part of one allocation.
  uint64_t address;
  uint64_t size;
  // May be null.
  const char* label;
  // Called once when the last user has gone, or the call is refused. May be null.
  RhiReleaseFn release;
  void *user;
} RhiWrapDesc;

// An adapter's identity, features and limits.
typedef struct RhiAdapterInfo {
  size_t struct_size;
  // What `rhi_device_open` takes, such as "vulkan:0".
  const char *selector;
  // "cpu", "vulkan", "cuda" or "hsa".
  const char *backend;
  const char *name;
  const char *driver;
  // `RHI_FEATURE_` bits.
  uint64_t features;
  uint64_t max_buffer_size;
  uint64_t max_binding_size;
  // A slice that a kernel binds starts at a multiple of this, which is at most 256.
  uint64_t binding_alignment;
  uint32_t max_groups[3];
  RhiAdapterKind kind;
} RhiAdapterInfo;

// Gets one adapter's description, which is valid during the call.
typedef void (*RhiAdapterFn)(const struct RhiAdapterInfo *info, void *user);

// What one API's work signals and another's waits for.
typedef struct RhiSignal {
  // A timeline `VkSemaphore`, a `CUevent` or an `hsa_signal_t`.
  uint64_t handle;
  // A semaphore's value. CUDA and HSA have none.
  uint64_t value;
} RhiSignal;

// The application's host memory, which is initialised.
typedef struct RhiHostDesc {
  size_t struct_size;
  void *data;
  uint64_t size;
  // `RHI_HOST_` bits.
  uint64_t flags;
  // Called once when the last user has gone, or the call is refused. May be null.
  RhiReleaseFn release;
  void *user;
} RhiHostDesc;

// A device's agents and memory pools.
typedef struct RhiHsaHandles {
  size_t struct_size;
  uint64_t agent;
  uint64_t host_agent;
  uint64_t device_pool;
  uint64_t host_pool;
} RhiHsaHandles;

// A new image.
typedef struct RhiImageDesc {
  size_t struct_size;
  // May be null.
  const char* label;
  RhiImageKind kind;
  RhiFormat format;
  // In texels. An axis that its kind lacks is 0 or 1.
  uint32_t extent[3];
  // With 0, it has one.
  uint32_t mips;
  // With 0, it has one, or a cube's six.
  uint32_t layers;
  // `RHI_IMAGE_` bits.
  uint64_t flags;
} RhiImageDesc;

// Part of an image. A count of 0 means all from the first on, and an extent of zeros the whole of each mip.
typedef struct RhiImageSlice {
  const struct RhiImage *image;
  uint32_t mip;
  uint32_t mip_count;
  uint32_t layer;
  uint32_t layer_count;
  uint32_t origin[3];
  uint32_t extent[3];
} RhiImageSlice;

// The value of a WGSL `override`.
typedef struct RhiOverride {
  // Its name, or its `@id` in digits.
  const char* name;
  double value;
} RhiOverride;

// A kernel in WGSL.
typedef struct RhiKernelDesc {
  size_t struct_size;
  const char* wgsl;
  // May be null if the source has one entry point.
  const char* entry;
  // Names the kernel, and the source in errors. May be null.
  const char* label;
  const struct RhiOverride *overrides;
  size_t override_count;
  // `RHI_KERNEL_` bits.
  uint64_t flags;
} RhiKernelDesc;

// What a dispatch of a kernel must pass.
typedef struct RhiKernelInfo {
  size_t struct_size;
  // It is 0 for a kernel with textures or samplers, which takes resource sets.
  size_t buffer_count;
  uint32_t constants_size;
  uint32_t workgroup_size[3];
} RhiKernelInfo;

// A run of a kernel. It binds either `buffers` or `sets`.
typedef struct RhiDispatchDesc {
  size_t struct_size;
  const struct RhiKernel *kernel;
  // The kernel's buffers, in ascending order of group and binding.
  const struct RhiSlice *buffers;
  size_t buffer_count;
  // A resource set for each group, from 0 on. An unused group's may be null.
  const struct RhiResourceSet *const *sets;
  size_t set_count;
  // The bytes of the kernel's `var<immediate>`.
  const void *constants;
  uint32_t constants_size;
  // How many workgroups run along each axis. With a 0, none does.
  uint32_t groups[3];
  // Unless its buffer is null, the device reads three `uint32_t` from here in place of `groups`.
  struct RhiSlice indirect;
} RhiDispatchDesc;

// Gets one line of the log, which is valid during the call. It runs on any thread, and must not call CrossRHI.
typedef void (*RhiLogFn)(RhiLogLevel level, const char *message, void *user);

// A new mirror.
typedef struct RhiMirrorDesc {
  size_t struct_size;
  size_t size;
  // That of its devices' sides.
  RhiMemory memory;
  // May be null.
  const char* label;
} RhiMirrorDesc;

// A new sampler.
typedef struct RhiSamplerDesc {
  size_t struct_size;
  RhiFilter magnify;
  RhiFilter minify;
  RhiFilter mip_filter;
  RhiAddressMode address_x;
  RhiAddressMode address_y;
  RhiAddressMode address_z;
  RhiBorderColor border;
  RhiCompareOp compare;
  // May be null.
  const char* label;
} RhiSamplerDesc;

// One member of a resource set. Exactly one of `buffer.buffer`, `image.image` and `sampler` is not null.
typedef struct RhiBinding {
  uint32_t binding;
  struct RhiSlice buffer;
  struct RhiImageSlice image;
  const struct RhiSampler *sampler;
} RhiBinding;

// A new resource set.
typedef struct RhiResourceSetDesc {
  size_t struct_size;
  const struct RhiBinding *bindings;
  size_t binding_count;
  // May be null.
  const char* label;
} RhiResourceSetDesc;

// A new stream.
typedef struct RhiStreamDesc {
  size_t struct_size;
  // May be null.
  const char* label;
  // `RHI_STREAM_` bits.
  uint64_t flags;
} RhiStreamDesc;

// How to submit a list.
typedef struct RhiSubmitDesc {
  size_t struct_size;
  // The work starts after these fences, of any device or event, and fails if one of them fails.
  const struct RhiFence *const *after;
  size_t after_count;
  // `RHI_SUBMIT_` bits.
  uint64_t flags;
} RhiSubmitDesc;

// An engine's Vulkan instance, and one of its physical devices.
typedef struct RhiVulkanInstance {
  uint64_t instance;
  uint64_t physical_device;
  // The `apiVersion` that the instance was made with: 1.2 or later.
  uint32_t api_version;
  // Its `vkGetInstanceProcAddr`, or null for the system loader's.
  void (*get_instance_proc_addr)(void);
} RhiVulkanInstance;

// Gets one name, which is valid during the call.
typedef void (*RhiVulkanNeedFn)(RhiVulkanNeed need, const char *name, void *user);

// Takes or gives up the lock of an engine's queue. It runs on any thread.
typedef void (*RhiLockFn)(void *user);

// An engine's Vulkan device.
typedef struct RhiVulkanAdoptDesc {
  size_t struct_size;
  struct RhiVulkanInstance instance;
  // The `VkDevice`.
  uint64_t device;
  // A `VkQueue` that has compute.
  uint64_t queue;
  uint32_t queue_family;
  // The names of the features that were turned on. CrossRHI uses no others.
  const char *const *features;
  size_t feature_count;
  // The names of the device extensions that were turned on.
  const char *const *extensions;
  size_t extension_count;
  // Called around each use of the queue. Do not call CrossRHI while you hold the lock. Both are null if the engine
  // never uses that queue.
  RhiLockFn lock;
  RhiLockFn unlock;
  // May be null.
  const struct RhiDeviceDesc *limits;
  // Called once when the last user has gone, or the call is refused. May be null.
  RhiReleaseFn release;
  void *user;
} RhiVulkanAdoptDesc;

// An engine's Vulkan buffer, which is never cleared or destroyed.
typedef struct RhiVulkanWrapDesc {
  size_t struct_size;
  // A `VkBuffer` that is bound to memory.
  uint64_t buffer;
  uint64_t size;
  // Its `VkBufferUsageFlags`.
  uint32_t usage;
  // Where its host-coherent, host-cached memory is mapped. May be null.
  void *mapping;
  // May be null.
  const char* label;
  // Called once when the last user has gone, or the call is refused. May be null.
  RhiReleaseFn release;
  void *user;
} RhiVulkanWrapDesc;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Allocates a buffer, which reads as zeros.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_buffer_create(const struct RhiDevice *device, const struct RhiBufferDesc *desc, struct RhiBuffer **out);

// Gives a buffer's size in bytes.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_buffer_size(const struct RhiBuffer *buffer, uint64_t *out);

// Gives the address of a buffer's first byte, as its device's kernels see it.
//
// Ownership: the address is valid while the buffer is. Threads: any.
RhiStatus rhi_buffer_address(const struct RhiBuffer *buffer, uint64_t *out);

// Gives another device the same memory, with no copy. Both buffers' uses are ordered as one's.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_buffer_share(const struct RhiBuffer *buffer, const struct RhiDevice *device, struct RhiBuffer **out);

// Writes `size` bytes at `offset`. Work that still uses those bytes does not block the call.
//
// Ownership: `data` has been read when it returns. Threads: any.
RhiStatus rhi_upload(const struct RhiBuffer *buffer, uint64_t offset, const void *data, uint64_t size);

// Reads `size` bytes from `offset` on. It blocks until the work that writes them has ended, and fails if that has failed.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_readback(const struct RhiBuffer *buffer,
                       uint64_t offset,
                       void *data,
                       uint64_t size);

// Maps a slice of `RHI_MEMORY_SHARED` or `RHI_MEMORY_READBACK`, and blocks until earlier work on it has ended.
// While it is mapped, a use that conflicts with `access` is refused.
//
// Ownership: you release `*out`, and `*data` is valid until then. Threads: any.
RhiStatus rhi_map(struct RhiSlice slice, RhiAccess access, void **data, struct RhiMapping **out);

// Starts reading a slice back, and does not block. `fence` may be null.
//
// Ownership: you release `*out` and `*fence`. Threads: any.
RhiStatus rhi_readback_async(struct RhiSlice slice, struct RhiTicket **out, struct RhiFence **fence);

// Blocks until a readback's bytes have arrived, and points to them.
//
// Ownership: `*data` is valid while the ticket is. Threads: any.
RhiStatus rhi_ticket_wait(const struct RhiTicket *ticket, const void **data);

// Starts a copy between slices of the same size, on any two devices, and does not wait. `desc` and `fence` may be null.
//
// Ownership: the copy keeps the buffers alive, and you release `*fence`. Threads: any.
RhiStatus rhi_copy(struct RhiSlice src, struct RhiSlice dst, const struct RhiCopyDesc *desc, struct RhiFence **fence);

// As `rhi_copy`, for many copies with one fence. Small ones between the same two devices are packed together.
//
// Ownership: the copies keep the buffers alive, and you release `*fence`. Threads: any.
RhiStatus rhi_copy_batch(const struct RhiStridedCopy *copies,
                         size_t count,
                         const struct RhiCopyDesc *desc,
                         struct RhiFence **fence);

// Plans a copy, and does not make it.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_plan_create(struct RhiSlice src, struct RhiSlice dst, struct RhiPlan **out);

// Describes a plan. Set `out->struct_size` first.
//
// Ownership: the text is valid while the plan is. Threads: any.
RhiStatus rhi_plan_info(const struct RhiPlan *plan, struct RhiPlanInfo *out);

// Times every route from one device to another, and blocks meanwhile. Later plans go by those times.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_calibrate(const struct RhiDevice *src, const struct RhiDevice *dst);

// Makes a device that works on an engine's `CUcontext`. `desc` and `release` may be null.
//
// Ownership: uses it until `release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_cuda_adopt(uint64_t handle,
                         const struct RhiDeviceDesc *desc,
                         RhiReleaseFn release,
                         void *user,
                         struct RhiDevice **out);

// Makes a buffer around an engine's memory.
//
// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_cuda_wrap(const struct RhiDevice *device, const struct RhiWrapDesc *desc, struct RhiBuffer **out);

// Makes a stream that submits to an engine's `CUstream`, or with 0 to the legacy default stream. `release` may be null.
//
// Ownership: uses it until `release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_cuda_adopt_stream(const struct RhiDevice *device,
                                uint64_t handle,
                                RhiReleaseFn release,
                                void *user,
                                struct RhiStream **out);

// Gives a device's `CUcontext`.
//
// Ownership: it is valid while the device is. Threads: any.
RhiStatus rhi_cuda_context(const struct RhiDevice *device, uint64_t *out);

// Takes buffers over from the engine: their later uses follow what the `CUevent` has captured. It does not block.
// `fence` may be null.
//
// Ownership: the event may be reused at once, and you release `*fence`. Threads: any.
RhiStatus rhi_cuda_acquire(const struct RhiStream *stream,
                           const struct RhiBuffer *const *buffers,
                           size_t count,
                           uint64_t event,
                           struct RhiFence **fence);

// Gives buffers back to the engine, after all their earlier uses. It does not block.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_cuda_release(const struct RhiStream *stream,
                           const struct RhiBuffer *const *buffers,
                           size_t count,
                           struct RhiHandover **out);

// Calls `visit` on this thread for each adapter that can be used, best first.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_enumerate_adapters(RhiAdapterFn visit, void *user);

// Opens a device of its own. `selector` is "auto" or BACKEND[:INDEX][+OPTION...], such as "cuda:1". `desc` may be null.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_device_open(const char* selector, const struct RhiDeviceDesc *desc, struct RhiDevice **out);

// Describes a device. Set `out->struct_size` first.
//
// Ownership: the texts are valid while this handle is. Threads: any.
RhiStatus rhi_device_info(const struct RhiDevice *device, struct RhiAdapterInfo *out);

// Blocks until all work so far has ended, and until the release callbacks that are due have run. It fails only if the device is lost.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_device_wait_idle(const struct RhiDevice *device);

// Frees the memory that is only kept for reuse.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_device_trim(const struct RhiDevice *device);

// Blocks until the driver has all the work before a handover, which is usually so already, and gives the signal that follows that work.
// The signal comes even if the work fails. `fence`, which may be null, tells how it went.
//
// Ownership: the signal is valid while the handover and its stream are, and you release `*fence`. Threads: any.
RhiStatus rhi_handover_signal(const struct RhiHandover *handover,
                              struct RhiSignal *out,
                              struct RhiFence **fence);

// Blocks until the work has ended, and returns its outcome, or `RHI_STATUS_TIMEOUT`. With a timeout of 0 it only polls.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_fence_wait(const struct RhiFence *fence, uint64_t timeout_ns);

// Blocks until one of the fences has ended, well or not, and gives its index.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_fence_wait_any(const struct RhiFence *const *fences, size_t count, uint64_t timeout_ns, size_t *out);

// Cancels work that no driver has yet. `*out` tells whether it was in time.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_fence_cancel(const struct RhiFence *fence, bool *out);

// Makes an event that has not been signalled.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_event_create(struct RhiEvent **out);

// Gives the fence that ends when the event is signalled.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_event_fence(const struct RhiEvent *event, struct RhiFence **out);

// Lets the work that waits for an event go. An event is signalled once.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_event_signal(const struct RhiEvent *event);

// Adds a reference to a handle of any type. Null is ignored.
//
// Ownership: you owe one more `rhi_release`. Threads: any.
void rhi_retain(const void *handle);

// Gives up a reference to a handle of any type. Null is ignored. Objects and work that use the object keep it alive.
//
// Ownership: takes one reference. Threads: any.
void rhi_release(const void *handle);

// Makes a buffer of `RHI_MEMORY_SHARED` around host memory, which kernels and copies then use in place. Map it to order the
// host's own uses. For a GPU, the memory is whole pages, and for the CPU it starts at a multiple of 16.
//
// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_buffer_from_host(const struct RhiDevice *device,
                               const struct RhiHostDesc *desc,
                               struct RhiBuffer **out);

// Registers host memory with a device. That is slow, so do it once for many transfers.
//
// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_registration_create(const struct RhiDevice *device,
                                  const struct RhiHostDesc *desc,
                                  struct RhiRegistration **out);

// Starts copying the registered bytes from `offset` on to `dst`. `fence` may be null.
//
// Ownership: the memory is the device's until `rhi_registration_wait`, and you release `*fence`. Threads: any, and they take turns.
RhiStatus rhi_registration_upload(const struct RhiRegistration *registration,
                                  uint64_t offset,
                                  struct RhiSlice dst,
                                  struct RhiFence **fence);

// Starts copying `src` to the registered bytes from `offset` on. `fence` may be null.
//
// Ownership: the memory is the device's until `rhi_registration_wait`, and you release `*fence`. Threads: any, and they take turns.
RhiStatus rhi_registration_readback(const struct RhiRegistration *registration,
                                    struct RhiSlice src,
                                    uint64_t offset,
                                    struct RhiFence **fence);

// Blocks until the transfers have ended. Only this completes a readback: its fence does not cover the memory's first and last page.
//
// Ownership: the memory is the host's until the next transfer. Threads: any, and they take turns.
RhiStatus rhi_registration_wait(const struct RhiRegistration *registration);

// Makes a device that works on an engine's `hsa_agent_t`. `desc` and `release` may be null.
//
// Ownership: uses it until `release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_hsa_adopt(uint64_t handle,
                        const struct RhiDeviceDesc *desc,
                        RhiReleaseFn release,
                        void *user,
                        struct RhiDevice **out);

// Makes a buffer around an engine's memory.
//
// Ownership: keeps the memory until `desc->release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_hsa_wrap(const struct RhiDevice *device, const struct RhiWrapDesc *desc, struct RhiBuffer **out);

// Gives a device's handles. Set `out->struct_size` first.
//
// Ownership: they are valid while the device is. Threads: any.
RhiStatus rhi_hsa_handles(const struct RhiDevice *device, struct RhiHsaHandles *out);

// Takes buffers over from the engine: their later uses follow the moment when the `hsa_signal_t` is 0. It does not block.
// `fence` may be null.
//
// Ownership: uses the signal until `*fence` has ended, and you release `*fence`. Threads: any.
RhiStatus rhi_hsa_acquire(const struct RhiStream *stream,
                          const struct RhiBuffer *const *buffers,
                          size_t count,
                          uint64_t signal,
                          struct RhiFence **fence);

// Gives buffers back to the engine, after all their earlier uses. It does not block.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_hsa_release(const struct RhiStream *stream,
                          const struct RhiBuffer *const *buffers,
                          size_t count,
                          struct RhiHandover **out);

// Makes an image, which reads as zeros.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_image_create(const struct RhiDevice *device, const struct RhiImageDesc *desc, struct RhiImage **out);

// Writes texels from rows with no gaps.
//
// Ownership: `data` has been read when it returns. Threads: any.
RhiStatus rhi_image_upload(struct RhiImageSlice dst, const void *data, uint64_t size);

// Reads texels into rows with no gaps, and blocks until they are there.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_image_readback(struct RhiImageSlice src, void *data, uint64_t size);

// Starts a copy between images on any two devices, and does not wait. `fence` may be null.
//
// Ownership: the copy keeps the images alive, and you release `*fence`. Threads: any.
RhiStatus rhi_copy_image(struct RhiImageSlice src, struct RhiImageSlice dst, struct RhiFence **fence);

// Compiles WGSL for a device, and blocks meanwhile. No such kernel can touch memory outside its bindings.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_kernel_compile(const struct RhiDevice *device, const struct RhiKernelDesc *desc, struct RhiKernel **out);

// Loads a kernel from the bytes of a bundle, with no compiler. A bundle holds machine code: trust it as you would a library.
//
// Ownership: `bundle` has been read when it returns, and you release `*out`. Threads: any.
RhiStatus rhi_kernel_load(const struct RhiDevice *device,
                          const void *bundle,
                          uint64_t size,
                          const char* entry,
                          struct RhiKernel **out);

// Describes a kernel. Set `out->struct_size` first.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_kernel_info(const struct RhiKernel *kernel, struct RhiKernelInfo *out);

// Makes an empty list. `label` may be null.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_list_create(const struct RhiDevice *device, const char* label, struct RhiList **out);

// Forgets a list's commands. Its earlier submissions go on.
//
// Ownership: the list lets go of what it used. Threads: any, and they take turns.
RhiStatus rhi_list_clear(const struct RhiList *list);

// Records a copy between slices of the same size, which do not overlap.
//
// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
RhiStatus rhi_list_copy(const struct RhiList *list, struct RhiSlice src, struct RhiSlice dst);

// Records a copy of rows that may have gaps.
//
// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
RhiStatus rhi_list_copy_strided(const struct RhiList *list, const struct RhiStridedCopy *copy);

// Records a fill with a pattern of 1, 2, 4 or 8 bytes.
//
// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
RhiStatus rhi_list_fill(const struct RhiList *list, struct RhiSlice dst, const void *pattern, uint64_t pattern_size);

// Records a write of a few bytes, as many as `dst` has, between two commands.
//
// Ownership: the list keeps a copy of `data`. Threads: any, and they take turns.
RhiStatus rhi_list_update(const struct RhiList *list, const void *data, struct RhiSlice dst);

// Records a run of a kernel.
//
// Ownership: the list keeps what it uses alive, and a copy of the constants. Threads: any, and they take turns.
RhiStatus rhi_list_dispatch(const struct RhiList *list, const struct RhiDispatchDesc *desc);

// Records a copy from a buffer's rows to texels.
//
// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
RhiStatus rhi_list_copy_to_image(const struct RhiList *list,
                                 struct RhiSlice src,
                                 struct RhiLayout src_layout,
                                 struct RhiImageSlice dst);

// Records a copy from texels to a buffer's rows.
//
// Ownership: the list keeps what it uses alive. Threads: any, and they take turns.
RhiStatus rhi_list_copy_from_image(const struct RhiList *list,
                                   struct RhiImageSlice src,
                                   struct RhiSlice dst,
                                   struct RhiLayout dst_layout);

// Sends the lines of the log that matter at least as much as `level` to `callback`, or with null to nobody.
// When this returns, the callback before it is no longer running.
//
// Ownership: keeps `user` until the next call. Threads: any, but not from the callback.
RhiStatus rhi_set_log_callback(RhiLogLevel level, RhiLogFn callback, void *user);

// Makes a mirror with no side yet, so its first access overwrites.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_mirror_create(const struct RhiMirrorDesc *desc, struct RhiMirror **out);

// Gives the side on a device, and does not wait for its transfer. Work that writes the buffer makes it the only valid side.
//
// Ownership: you release `*out`. Threads: any, and they take turns.
RhiStatus rhi_mirror_buffer(const struct RhiMirror *mirror,
                            const struct RhiDevice *device,
                            RhiMirrorAccess access,
                            struct RhiBuffer **out);

// Points to the host's side, which is aligned as `malloc`'s memory is. It blocks if that side must be read back.
//
// Ownership: `*data` is valid until host memory is lent or taken back, or the mirror has gone. Ask again after using
// another side. Threads: any, and they take turns.
RhiStatus rhi_mirror_host(const struct RhiMirror *mirror, RhiMirrorAccess access, void **data);

// Makes the application's memory the host's side, and the only valid one. It has exactly the mirror's size.
//
// Ownership: keeps the memory until `desc->release` is called, when it is taken back or the mirror has gone. Threads: any, and they take turns.
RhiStatus rhi_mirror_lend_host(const struct RhiMirror *mirror,
                               const struct RhiHostDesc *desc);

// Brings lent host memory up to date, and removes that side.
//
// Ownership: gives the memory back. Threads: any, and they take turns.
RhiStatus rhi_mirror_take_back_host(const struct RhiMirror *mirror);

// Tells whether the side on a device is up to date, or with a null `device` the host's.
//
// Ownership: borrows. Threads: any, and they take turns.
RhiStatus rhi_mirror_is_valid(const struct RhiMirror *mirror, const struct RhiDevice *device, bool *out);

// Tells how many transfers have brought a side up to date.
//
// Ownership: borrows. Threads: any, and they take turns.
RhiStatus rhi_mirror_transfers(const struct RhiMirror *mirror, uint64_t *out);

// Makes a sampler. With a null `desc`, it takes the nearest texel and clamps to the edge.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_sampler_create(const struct RhiDevice *device,
                             const struct RhiSamplerDesc *desc,
                             struct RhiSampler **out);

// Makes a resource set, which suits every kernel that binds its members.
//
// Ownership: the set keeps its members alive, and you release `*out`. Threads: any.
RhiStatus rhi_resource_set_create(const struct RhiDevice *device,
                                  const struct RhiResourceSetDesc *desc,
                                  struct RhiResourceSet **out);

// The message of this thread's last failed call, in UTF-8. It is empty if none has failed.
//
// Ownership: the text is valid until this thread's next failed call. Threads: any.
const char *rhi_error_message(void);

// The release of the library, such as "0.1.0".
//
// Ownership: the text is static. Threads: any.
const char *rhi_version(void);

// Gives the calling thread's own stream, which is the same at every call.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_device_stream(const struct RhiDevice *device, struct RhiStream **out);

// Makes a stream that runs beside the others. `desc` may be null.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_stream_create(const struct RhiDevice *device, const struct RhiStreamDesc *desc, struct RhiStream **out);

// Starts a list's commands, and does not wait for them. `desc` and `fence` may be null.
//
// Ownership: the work keeps what it uses alive, and you release `*fence`. Threads: any.
RhiStatus rhi_stream_submit(const struct RhiStream *stream,
                            const struct RhiList *list,
                            const struct RhiSubmitDesc *desc,
                            struct RhiFence **fence);

// Blocks until a stream's work so far has ended. It fails only if the device is lost.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_stream_wait_idle(const struct RhiStream *stream);

// Calls `visit` on this thread for each feature and extension that the engine should turn on, and gives a queue family that would do.
//
// Ownership: borrows. Threads: any.
RhiStatus rhi_vulkan_requirements(const struct RhiVulkanInstance *instance,
                                  RhiVulkanNeedFn visit,
                                  void *user,
                                  uint32_t *queue_family);

// Makes a device that works on an engine's `VkDevice` and queue.
//
// Ownership: uses them until `desc->release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_vulkan_adopt(const struct RhiVulkanAdoptDesc *desc, struct RhiDevice **out);

// Makes a buffer around an engine's `VkBuffer`.
//
// Ownership: uses it until `desc->release` is called, and you release `*out`. Threads: any.
RhiStatus rhi_vulkan_wrap(const struct RhiDevice *device, const struct RhiVulkanWrapDesc *desc, struct RhiBuffer **out);

// Gives a buffer's `VkBuffer`.
//
// Ownership: it is valid while the buffer is. Threads: any.
RhiStatus rhi_vulkan_buffer(const struct RhiBuffer *buffer, uint64_t *out);

// Takes buffers over from the engine: their later uses follow a timeline semaphore's value, whose signal has been submitted. It does not block.
// `fence` may be null.
//
// Ownership: uses the semaphore until `*fence` has ended, and you release `*fence`. Threads: any.
RhiStatus rhi_vulkan_acquire(const struct RhiStream *stream,
                             const struct RhiBuffer *const *buffers,
                             size_t count,
                             struct RhiSignal after,
                             struct RhiFence **fence);

// Gives buffers back to the engine, after all their earlier uses. It does not block.
//
// Ownership: you release `*out`. Threads: any.
RhiStatus rhi_vulkan_release(const struct RhiStream *stream,
                             const struct RhiBuffer *const *buffers,
                             size_t count,
                             struct RhiHandover **out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CROSSRHI_H */
