struct Words {
    unsigned *at;
    unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(64) churn(Words data, unsigned n) {
    unsigned long long i = blockIdx.x * 64ull + threadIdx.x;
    if (i < data.bytes / 4) {
        unsigned x = data.at[i];
        for (unsigned step = 0; step < n; step++) {
            x = (x ^ (x >> 15)) * 2654435761u + 1;
        }
        data.at[i] = x;
    }
}
