struct Words {
    unsigned *at;
    unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(64) add(Words src, Words dst, unsigned c) {
    unsigned long long i = blockIdx.x * 64ull + threadIdx.x;
    if (i < src.bytes / 4 && i < dst.bytes / 4) {
        dst.at[i] = src.at[i] + c;
    }
}
