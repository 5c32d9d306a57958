// Less common things that CUDA C compiles to, to test the PTX interpreter.

// A dynamic index puts the array in local memory.
extern "C" __global__ void sort_rows(int *rows, int width) {
    int row[16];
    int *mine = rows + threadIdx.x * width;
#pragma unroll 1
    for (int i = 0; i < width; i++) {
        int j = i;
#pragma unroll 1
        for (; j > 0 && row[j - 1] > mine[i]; j--) {
            row[j] = row[j - 1];
        }
        row[j] = mine[i];
    }
#pragma unroll 1
    for (int i = 0; i < width; i++) {
        mine[i] = row[i];
    }
}

// The pointer's space is known only at run time.
extern "C" __global__ void any_space(unsigned *out, unsigned index) {
    __shared__ unsigned in_shared[3];
    unsigned in_local[3] = {10, 20, 30};
    unsigned t = threadIdx.x;
    in_shared[t] = 100 + t;
    __syncthreads();
    volatile unsigned *from = t == 0 ? in_local : t == 1 ? in_shared : out + 3;
    out[t] = from[index];
}

extern "C" __global__ void swizzle(const float4 *__restrict__ in, uchar4 *out) {
    float4 v = in[threadIdx.x];
    out[threadIdx.x] = make_uchar4(v.w, v.z, v.y, v.x);
}

// Sums across a warp, and counts odd values across the warp and across the block.
extern "C" __global__ void warps(const unsigned *in, uint4 *out) {
    unsigned value = in[threadIdx.x], sum = value;
    for (int distance = 16; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(~0u, sum, distance);
    }
    unsigned next = __shfl_down_sync(~0u, value, 1);
    unsigned odd = __ballot_sync(~0u, value & 1);
    __syncwarp();
    out[threadIdx.x] = make_uint4(sum, next, odd, __syncthreads_count(value & 1));
}

// Every thread takes a lock, which it holds over a plain read and write.
extern "C" __global__ void locked(int *lock, volatile int *count) {
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *count = *count + 1;
    __threadfence();
    atomicExch(lock, 0);
}

extern "C" __global__ void library(const float *in, float *out) {
    float x = in[threadIdx.x];
    float *row = out + 7 * threadIdx.x;
    row[0] = expf(x);
    row[1] = logf(x);
    row[2] = sqrtf(x) / 3;
    row[3] = tanhf(x);
    row[4] = powf(x, 1.5f);
    row[5] = exp((double)x);
    row[6] = sinf(x * 65536);
}

__constant__ short primes[5] = {2, 3, 5, -7, 11};

extern "C" __global__ void look_up(int *out) {
    out[threadIdx.x] = primes[threadIdx.x];
}
