// Memory, calls and faults, to test the gfx90a interpreter.

#include "amdgcn.h"

#define CHANGE(operation, index, value) __atomic_fetch_##operation(&cells[index], value, __ATOMIC_RELAXED)

// Each work-item applies its value to 12 cells, and writes what it saw in the first and in the exchanged one.
#define ATOMICS(T, U, F)                                                                      \
    T value = values[ITEM(x)], old = cells[9];                                                \
    seen[2 * ITEM(x)] = CHANGE(add, 0, 1);                                                    \
    CHANGE(sub, 1, value), CHANGE(and, 2, value | 0xff00), CHANGE(or, 3, value & 0xf0f);      \
    CHANGE(xor, 4, value), CHANGE(min, 5, value), CHANGE(max, 6, value);                      \
    __atomic_fetch_min((U *)&cells[7], value, __ATOMIC_RELAXED);                              \
    __atomic_fetch_max((U *)&cells[8], value, __ATOMIC_SEQ_CST);                              \
    while (!__atomic_compare_exchange_n(&cells[9], &old, old + value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) { \
    }                                                                                         \
    seen[2 * ITEM(x) + 1] = __atomic_exchange_n(&cells[10], value, __ATOMIC_RELAXED);         \
    __atomic_fetch_add((F *)&cells[11], 0.5, __ATOMIC_RELAXED);

#define ATOMIC_KERNELS(bits, T, U, F)                                                 \
    KERNEL global_atomics##bits(GLOBAL T *cells, GLOBAL T *values, GLOBAL T *seen) {  \
        ATOMICS(T, U, F)                                                              \
    }                                                                                 \
    KERNEL group_atomics##bits(GLOBAL T *out, GLOBAL T *values, GLOBAL T *seen) {     \
        SHARED T cells[12];                                                           \
        if (ITEM(x) < 12) cells[ITEM(x)] = out[ITEM(x)];                              \
        barrier();                                                                    \
        ATOMICS(T, U, F)                                                              \
        barrier();                                                                    \
        if (ITEM(x) < 12) out[ITEM(x)] = cells[ITEM(x)];                              \
    }

ATOMIC_KERNELS(32, int, u32, float)
ATOMIC_KERNELS(64, long long, u64, double)

typedef u32 Four __attribute__((ext_vector_type(4)));

// Moves elements of each size through group memory, in reverse.
#define REVERSE(T)                                    \
    KERNEL reverse_##T(GLOBAL T *data) {              \
        SHARED T first[128], second[128];             \
        first[ITEM(x)] = data[ITEM(x)];               \
        second[ITEM(x)] = data[128 + ITEM(x)];        \
        barrier();                                    \
        data[ITEM(x)] = second[127 - ITEM(x)];        \
        data[128 + ITEM(x)] = first[127 - ITEM(x)];   \
    }

REVERSE(u8) REVERSE(u16) REVERSE(u32) REVERSE(u64) REVERSE(Four)

static __attribute__((noinline)) u32 element(volatile u32 *from, u32 index) {
    return from[index];
}

// The pointer's space is known only at run time.
KERNEL any_space(GLOBAL u32 *out, u32 index) {
    SHARED u32 in_group[3];
    u32 t = ITEM(x), in_private[3] = {10, 20, 30};
    in_group[t] = 100 + t;
    barrier();
    out[t] = element(t == 0 ? in_private : t == 1 ? (u32 *)in_group : (u32 *)out + 3, index);
}

// An array this small stays in registers, which the index then picks among.
KERNEL indexed_registers(GLOBAL u32 *out, u32 put, u32 get) {
    typedef u32 Row __attribute__((ext_vector_type(32)));
    Row row;
    for (u32 i = 0; i < 32; i++) {
        row[i] = i * ITEM(x);
    }
    row[put] = 7777;
    out[ITEM(x)] = row[(get + ITEM(x)) % 32];
}

// With 1,024 work-items there are too few ordinary registers for this.
KERNEL spills(volatile GLOBAL u32 *data) {
    u32 kept[160];
#pragma unroll
    for (int i = 0; i < 160; i++) kept[i] = data[i * 64 + ITEM(x)];
    __asm__ volatile("" ::: "a0");
#pragma unroll
    for (int i = 0; i < 160; i++) data[i * 64 + ITEM(x)] = kept[159 - i];
}

// Copies through a buffer resource of `bytes`.
KERNEL through_resource(GLOBAL u32 *from, GLOBAL u32 *to, u32 bytes) {
    __amdgpu_buffer_rsrc_t resource = __builtin_amdgcn_make_buffer_rsrc((void *)from, 0, bytes, 0x20000);
    to[ITEM(x)] = __builtin_amdgcn_raw_buffer_load_b32(resource, 4 * ITEM(x), 0, 0);
}

// The first wave spins until the last has run.
KERNEL wait_for_last_wave(GLOBAL u32 *flag) {
    if (ITEM(x) == GROUP_SIZE(x) - 1) {
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    }
    while (ITEM(x) == 0 && !__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {
    }
}

// Reads what another wave writes, with no barrier between.
KERNEL missing_barrier(GLOBAL u32 *out) {
    SHARED volatile u32 cells[128];
    cells[ITEM(x)] = 1;
    out[ITEM(x)] = cells[ITEM(x) ^ 64];
}

KERNEL unwritten(GLOBAL u32 *out, u32 in_group, u32 in_private) {
    SHARED volatile u32 group[4];
    volatile u32 private[4];
    out[0] = group[in_group];
    out[1] = private[in_private];
    __asm__ volatile("v_mov_b32 %0, v20" : "=v"(out[2]) : : "v20");
}

KERNEL forever(void) {
    __asm__ volatile("s_branch -1");
}

KERNEL shuffles(GLOBAL u32 *out) {
    *out = 1;
    __asm__ volatile("v_mov_b32_dpp v0, v0 row_shr:1" ::: "v0", "memory");
}
