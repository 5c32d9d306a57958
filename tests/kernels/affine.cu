struct Words {
    unsigned *at;
    unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(64) affine(Words data, unsigned m, unsigned c) {
    unsigned long long i = blockIdx.x * 64ull + threadIdx.x;
    if (i < data.bytes / 4) {
        data.at[i] = data.at[i] * m + c;
    }
}
