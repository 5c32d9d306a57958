// Kernels as an existing program for AMD GPUs has them, each with a parameter list of its own.

#include "amdgcn.h"

KERNEL saxpy(u32 n, float a, const GLOBAL float *x, GLOBAL float *y) {
    for (u32 i = INDEX(x); i < n; i += GRID_SIZE(x)) {
        y[i] = a * x[i] + y[i];
    }
}

// The parameters lie at 0, 8, 16, 24, 32, 40 and 48, and end at 52.
KERNEL mixed(signed char a, GLOBAL long long *out, short b, double c, u32 d, const GLOBAL int *in, float e) {
    out[0] = a;
    out[1] = b;
    out[2] = (long long)c;
    out[3] = d;
    out[4] = in[0];
    out[5] = (long long)e;
}

typedef struct {
    float start;
    u16 count;
    double step;
} Ramp;

// The struct lies at 8 and takes 16 bytes.
KERNEL by_value(GLOBAL double *out, Ramp ramp) {
    u32 i = INDEX(x);
    if (i < ramp.count) {
        out[i] = ramp.start + i * ramp.step;
    }
}

extern GROUP u32 dynamic[];

// Writes one sum for each workgroup. Takes any size of it, and 4 bytes of dynamic group memory a work-item.
KERNEL reduce(const GLOBAL u32 *in, GLOBAL u32 *sums, u32 n) {
    u32 t = ITEM(x), i = INDEX(x);
    dynamic[t] = i < n ? in[i] : 0;
    barrier();
    for (u32 live = GROUP_SIZE(x); live > 1;) {
        u32 half = (live + 1) / 2;
        if (t + half < live) {
            dynamic[t] += dynamic[t + half];
        }
        barrier();
        live = half;
    }
    if (t == 0) {
        sums[GROUP_ID(x)] = dynamic[0];
    }
}

// Takes one workgroup of 64, and 256 bytes of dynamic group memory after as many static ones.
// out[t] = (63 - t) + 1000 * (t ^ 1).
KERNEL static_and_dynamic(GLOBAL u32 *out) {
    SHARED u32 fixed[64];
    u32 t = ITEM(x);
    fixed[t] = t;
    dynamic[t] = 1000 * t;
    barrier();
    out[t] = fixed[63 - t] + dynamic[t ^ 1];
}

// Adds to 256 bins. Takes any grid and any workgroup along x.
KERNEL histogram256(const GLOBAL u8 *bytes, u32 n, GLOBAL u32 *bins) {
    SHARED u32 counts[256];
    for (u32 bin = ITEM(x); bin < 256; bin += GROUP_SIZE(x)) {
        counts[bin] = 0;
    }
    barrier();
    for (u32 i = INDEX(x); i < n; i += GRID_SIZE(x)) {
        ATOMIC_ADD(&counts[bytes[i]], 1);
    }
    barrier();
    for (u32 bin = ITEM(x); bin < 256; bin += GROUP_SIZE(x)) {
        ATOMIC_ADD(&bins[bin], counts[bin]);
    }
}

enum { TILE = 16 };

// c (m by n) = a (m by k) * b (k by n), all row-major. Workgroups are 16 by 16, with x along the columns.
KERNEL matmul(const GLOBAL float *a, const GLOBAL float *b, GLOBAL float *c, int m, int n, int k) {
    SHARED float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int x = ITEM(x), y = ITEM(y);
    int row = GROUP_ID(y) * TILE + y, column = GROUP_ID(x) * TILE + x;
    float sum = 0;
    for (int base = 0; base < k; base += TILE) {
        tile_a[y][x] = row < m && base + x < k ? a[row * k + base + x] : 0;
        tile_b[y][x] = base + y < k && column < n ? b[(base + y) * n + column] : 0;
        barrier();
        for (int i = 0; i < TILE; i++) {
            sum += tile_a[y][i] * tile_b[i][x];
        }
        barrier();
    }
    if (row < m && column < n) {
        c[row * n + column] = sum;
    }
}

// Each work-item writes x + (y << 10) + (z << 20) at its place in the grid, in which x runs fastest.
KERNEL coordinates(GLOBAL u32 *out) {
    u32 x = INDEX(x), y = INDEX(y), z = INDEX(z);
    out[x + GRID_SIZE(x) * (y + GRID_SIZE(y) * z)] = x + (y << 10) + (z << 20);
}

// Copies the 256 bytes of hidden arguments in version 5, or the 56 in version 4.
KERNEL hidden(GLOBAL u32 *out, u32 words) {
    __auto_type block = (const __attribute__((address_space(4))) u32 *)__builtin_amdgcn_implicitarg_ptr();
    for (u32 i = INDEX(x); i < words; i += GRID_SIZE(x)) {
        out[i] = block[i];
    }
}

__attribute__((visibility("protected"))) GLOBAL u32 counter;
// It follows `counter`, so it starts at no multiple of 16.
__attribute__((visibility("protected"))) GLOBAL u32 unaligned;
__attribute__((visibility("protected"))) GLOBAL u32 table[4] = {10, 20, 30, 40};

// Each work-item adds 1 to `counter`, and copies an element of `table`.
KERNEL use_globals(GLOBAL u32 *out) {
    ATOMIC_ADD(&counter, 1);
    out[INDEX(x)] = table[INDEX(x) % 4];
}

// Each work-item sorts a row of up to 128, in an array too large for registers.
KERNEL sort_rows(GLOBAL int *rows, int width) {
    int row[128];
    GLOBAL int *mine = rows + INDEX(x) * width;
    for (int i = 0; i < width; i++) {
        int j = i;
        for (; j > 0 && row[j - 1] > mine[i]; j--) {
            row[j] = row[j - 1];
        }
        row[j] = mine[i];
    }
    for (int i = 0; i < width; i++) {
        mine[i] = row[i];
    }
}

static __attribute__((noinline)) u32 nth_fibonacci(u32 n) {
    return n < 2 ? n : nth_fibonacci(n - 1) + nth_fibonacci(n - 2);
}

// Recursion needs a stack whose size the compiler cannot know.
KERNEL fibonacci(GLOBAL u32 *data) {
    data[INDEX(x)] = nth_fibonacci(data[INDEX(x)]);
}

KERNEL trap_now(void) {
    __builtin_trap();
}

KERNEL wild_write(void) {
    *(volatile GLOBAL u32 *)0xdead0000ull = 1;
}

KERNEL empty(void) {}
