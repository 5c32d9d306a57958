// The algorithms of saxpy.wgsl and matmul.wgsl in tests/kernels/wgsl, as one writes them in CUDA C: with no
// checks but those that the result needs.

extern "C" __global__ void saxpy(const float *__restrict__ x, float *__restrict__ y, unsigned long long bytes, float a) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < bytes / 4) y[i] = a * x[i] + y[i];
}

#define TILE 16

extern "C" __global__ void matmul(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c,
                                  unsigned rows, unsigned inner, unsigned columns) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    unsigned x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (unsigned start = 0; start < inner; start += TILE) {
        a_tile[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : 0;
        b_tile[y][x] = column < columns && start + y < inner ? b[(start + y) * columns + column] : 0;
        __syncthreads();
        for (unsigned k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    if (row < rows && column < columns) c[row * columns + column] = sum;
}
