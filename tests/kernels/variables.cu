// Variables of a module's own.

__device__ unsigned counter;
__device__ unsigned table[4] = {10, 20, 30, 40};
__constant__ unsigned scale = 1;

// Each thread adds 1 to `counter`, and copies an element of `table`, times `scale`.
extern "C" __global__ void use_globals(unsigned *out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&counter, 1);
    out[i] = table[i % 4] * scale;
}

extern "C" __global__ void empty() {}
