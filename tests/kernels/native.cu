// Kernels as an existing CUDA program has them, each with a parameter list of its own.

extern "C" __global__ void saxpy(unsigned n, float a, const float *x, float *y) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        y[i] = a * x[i] + y[i];
    }
}

// The parameters lie at 0, 8, 16, 24, 32, 40 and 48, and end at 52.
extern "C" __global__ void mixed(signed char a, long long *out, short b, double c, unsigned d,
                                 const int *in, float e) {
    out[0] = a;
    out[1] = b;
    out[2] = (long long)c;
    out[3] = d;
    out[4] = in[0];
    out[5] = (long long)e;
}

struct Ramp {
    float start;
    unsigned short count;
    double step;
};

// The struct lies at 8 and takes 16 bytes.
extern "C" __global__ void by_value(double *out, Ramp ramp) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < ramp.count) {
        out[i] = ramp.start + i * ramp.step;
    }
}

// Writes one sum for each block. Takes any block size, and 4 bytes of dynamic shared memory a thread.
extern "C" __global__ void reduce(const unsigned *in, unsigned *sums, unsigned n) {
    extern __shared__ unsigned partial[];
    unsigned t = threadIdx.x;
    unsigned i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (unsigned live = blockDim.x; live > 1;) {
        unsigned half = (live + 1) / 2;
        if (t + half < live) {
            partial[t] += partial[t + half];
        }
        __syncthreads();
        live = half;
    }
    if (t == 0) {
        sums[blockIdx.x] = partial[0];
    }
}

// Adds to 256 bins. Takes any grid and any block size along x.
extern "C" __global__ void histogram256(const unsigned char *bytes, unsigned n, unsigned *bins) {
    __shared__ unsigned counts[256];
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x) {
        counts[bin] = 0;
    }
    __syncthreads();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        atomicAdd(&counts[bytes[i]], 1u);
    }
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x) {
        atomicAdd(&bins[bin], counts[bin]);
    }
}

const int TILE = 16;

// c (m by n) = a (m by k) * b (k by n), all row-major. Blocks are 16 by 16, with x along the columns.
extern "C" __global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k) {
    __shared__ float tile_a[TILE][TILE];
    __shared__ float tile_b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int base = 0; base < k; base += TILE) {
        tile_a[y][x] = row < m && base + x < k ? a[row * k + base + x] : 0;
        tile_b[y][x] = base + y < k && column < n ? b[(base + y) * n + column] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) {
            sum += tile_a[y][i] * tile_b[i][x];
        }
        __syncthreads();
    }
    if (row < m && column < n) {
        c[row * n + column] = sum;
    }
}

extern "C" __global__ void trap_now() {
    __trap();
}

extern "C" __global__ void wild_write() {
    *(volatile unsigned *)0xdead0000ull = 1;
}

extern "C" __global__ void empty() {}
