struct Words {
    unsigned *at;
    unsigned long long bytes;
};

struct Pointers {
    unsigned **at;
    unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(64) follow(Pointers table, Words seen, unsigned c) {
    unsigned long long i = blockIdx.x * 64ull + threadIdx.x;
    if (i < table.bytes / 8 && i < seen.bytes / 4) {
        unsigned *word = table.at[i];
        seen.at[i] = *word;
        *word += c;
    }
}
