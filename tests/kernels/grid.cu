struct Words {
    unsigned *at;
    unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(1) grid(Words cells) {
    unsigned long long i = blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
    if (i < cells.bytes / 4) {
        cells.at[i] += 1 + blockIdx.x + (blockIdx.y << 10) + (blockIdx.z << 20);
    }
}
