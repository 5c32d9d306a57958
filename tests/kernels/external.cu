// A variable that the application defines.

extern __device__ unsigned totals[];

// Each thread adds `amount` to the element after its own, and 1 to the first.
extern "C" __global__ void accumulate(unsigned amount) {
    totals[threadIdx.x + 1] += amount;
    atomicAdd(&totals[0], 1);
}
