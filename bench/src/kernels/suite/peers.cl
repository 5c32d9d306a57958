// The kernels of this folder in OpenCL C, statement for statement. They check no index.
// Indices are signed and vectors are taken apart, since the runtimes vectorise those forms better.
// `gpu_peers.h` stands in for this first part on CUDA and AMD.

#ifdef __OPENCL_VERSION__
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define LOAD_HALF(i, a) (float)a[i]
#else
#define LOAD_HALF vload_half
#endif

#define KERNEL(name, T, U, x, y) \
    kernel __attribute__((reqd_work_group_size(x, y, 1))) \
    void name(global const T *restrict a, global const U *restrict b, global U *restrict out, int n)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define FLOAT4 (float4)
#endif

#define TREE(SIZE, combined) \
    BARRIER; \
    for (int step = SIZE / 2; step > 0; step >>= 1) { \
        if (own < step) partial[own] = combined; \
        BARRIER; \
    }
#define SUM (partial[own] + partial[own + step])

KERNEL(tiled_matmul, float, float, 16, 16) {
    local float left[16][16], right[16][16];
    int x = get_global_id(0), y = get_global_id(1), own_x = get_local_id(0), own_y = get_local_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[own_y][own_x] = a[y * n + start + own_x];
        right[own_y][own_x] = b[(start + own_y) * n + x];
        BARRIER;
        for (int k = 0; k < 16; k++) sum += left[own_y][k] * right[k][own_x];
        BARRIER;
    }
    out[y * n + x] = sum;
}

KERNEL(register_matmul, float, float, 256, 1) {
    local float left[1024], right[1024];
    int own = get_local_id(0), x = get_group_id(0), y = get_group_id(1), column = own % 16 * 4, row = own / 16 * 4;
    float sums[4][4] = {0};
    for (int start = 0; start < n; start += 16) {
        for (int i = own; i < 1024; i += 256) {
            left[i] = a[(y * 64 + i / 16) * n + start + i % 16];
            right[i] = b[(start + i / 64) * n + x * 64 + i % 64];
        }
        BARRIER;
        for (int k = 0; k < 16; k++) {
            float across[4];
            for (int j = 0; j < 4; j++) across[j] = right[k * 64 + column + j];
            for (int i = 0; i < 4; i++) {
                float down = left[(row + i) * 16 + k];
                for (int j = 0; j < 4; j++) sums[i][j] += down * across[j];
            }
        }
        BARRIER;
    }
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < 4; j++) out[(y * 64 + row + i) * n + x * 64 + column + j] = sums[i][j];
    }
}

KERNEL(half_matvec, half, float, 64, 1) {
    local float partial[64];
    int own = get_local_id(0), group = get_group_id(0);
    float sum = 0;
    for (int i = own; i < n; i += 64) sum += LOAD_HALF(group * n + i, a) * b[i];
    partial[own] = sum;
    TREE(64, SUM)
    if (own == 0) out[group] = partial[0];
}

KERNEL(reduction, float, float, 256, 1) {
    local float partial[256];
    int own = get_local_id(0), group = get_group_id(0), i = group * 512 + own;
    partial[own] = a[i] + a[i + 256];
    TREE(256, SUM)
    if (own == 0) out[group] = partial[0];
}

KERNEL(scan, float, float, 256, 1) {
    local float partial[256];
    int own = get_local_id(0);
    float sum = a[get_global_id(0)];
    partial[own] = sum;
    for (int step = 1; step < 256; step <<= 1) {
        BARRIER;
        if (own >= step) sum += partial[own - step];
        BARRIER;
        partial[own] = sum;
    }
    out[get_global_id(0)] = sum;
}

KERNEL(softmax, float, float, 128, 1) {
    local float partial[128];
    int own = get_local_id(0), row = get_group_id(0) * n;
    float most = -3e38f, sum = 0;
    for (int i = own; i < n; i += 128) most = max(most, a[row + i]);
    partial[own] = most;
    TREE(128, max(partial[own], partial[own + step]))
    most = partial[0];
    BARRIER;
    for (int i = own; i < n; i += 128) {
        float weight = exp(a[row + i] - most);
        out[row + i] = weight;
        sum += weight;
    }
    partial[own] = sum;
    TREE(128, SUM)
    for (int i = own; i < n; i += 128) out[row + i] /= partial[0];
}

KERNEL(rms_norm, float, float, 256, 1) {
    local float partial[256];
    int own = get_local_id(0), row = get_group_id(0) * n;
    float sum = 0;
    for (int i = own; i < n; i += 256) sum += a[row + i] * a[row + i];
    partial[own] = sum;
    TREE(256, SUM)
    float scale = rsqrt(partial[0] / n + 1e-6f);
    for (int i = own; i < n; i += 256) out[row + i] = a[row + i] * scale * b[i];
}

KERNEL(histogram, float, float, 256, 1) {
    local int bins[256];
    int own = get_local_id(0), group = get_group_id(0);
    bins[own] = 0;
    BARRIER;
    for (int i = own; i < n; i += 256) atomic_add(&bins[(int)(a[group * n + i] * 256)], 1);
    BARRIER;
    out[group * 256 + own] = bins[own];
}

KERNEL(stencil, float, float, 8, 8) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= n || y >= n) return;
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) sum += a[clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1)];
    }
    out[y * n + x] = sum / 9;
}

KERNEL(escape_time, float, float, 16, 16) {
    int x = get_global_id(0), y = get_global_id(1), turns = 0;
    float c_x = (float)x / n * 3 - 2, c_y = (float)y / n * 3 - 1.5f, z_x = 0, z_y = 0;
    while (turns < 256 && z_x * z_x + z_y * z_y < 4) {
        float next_x = z_x * z_x - z_y * z_y + c_x;
        z_y = 2 * z_x * z_y + c_y;
        z_x = next_x;
        turns++;
    }
    out[y * n + x] = turns / 256.f;
}

KERNEL(grid_stride, float, float, 256, 1) {
    for (int i = get_global_id(0); i < n; i += (int)get_global_size(0)) out[i] = 2 * a[i] + b[i];
}

KERNEL(n_body, float4, float4, 64, 1) {
    int own = get_global_id(0);
    float here_x = a[own].x, here_y = a[own].y, here_z = a[own].z, pull_x = 0, pull_y = 0, pull_z = 0;
    for (int other = 0; other < n; other++) {
        float x = a[other].x - here_x, y = a[other].y - here_y, z = a[other].z - here_z;
        float nearness = rsqrt(x * x + y * y + z * z + 0.01f), weight = a[other].w * nearness * nearness * nearness;
        pull_x += x * weight, pull_y += y * weight, pull_z += z * weight;
    }
    out[own] = FLOAT4(pull_x, pull_y, pull_z, 0);
}
