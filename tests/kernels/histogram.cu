struct Words {
    unsigned *at;
    unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(64) histogram(Words values, Words bins) {
    unsigned long long i = blockIdx.x * 64ull + threadIdx.x;
    if (i < values.bytes / 4) {
        atomicAdd(&bins.at[values.at[i] % (bins.bytes / 4)], 1u);
    }
}
