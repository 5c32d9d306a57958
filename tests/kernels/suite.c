// The conformance suite's kernels. `TestKernel` says what each one does.

#include "amdgcn.h"

KERNEL add(Words src, Words dst, u32 c) {
    u64 i = GROUP_ID(x) * 64ull + ITEM(x);
    if (i < src.bytes / 4 && i < dst.bytes / 4) {
        dst.at[i] = src.at[i] + c;
    }
}

KERNEL affine(Words data, u32 m, u32 c) {
    u64 i = GROUP_ID(x) * 64ull + ITEM(x);
    if (i < data.bytes / 4) {
        data.at[i] = data.at[i] * m + c;
    }
}

KERNEL churn(Words data, u32 n) {
    u64 i = GROUP_ID(x) * 64ull + ITEM(x);
    if (i < data.bytes / 4) {
        u32 x = data.at[i];
        for (u32 step = 0; step < n; step++) {
            x = (x ^ (x >> 15)) * 2654435761u + 1;
        }
        data.at[i] = x;
    }
}

KERNEL grid(Words cells) {
    u64 i = GROUP_ID(x) + GRID_SIZE(x) * (GROUP_ID(y) + 1ull * GRID_SIZE(y) * GROUP_ID(z));
    if (i < cells.bytes / 4) {
        cells.at[i] += 1 + GROUP_ID(x) + (GROUP_ID(y) << 10) + (GROUP_ID(z) << 20);
    }
}

KERNEL histogram(Words values, Words bins) {
    u64 i = GROUP_ID(x) * 64ull + ITEM(x);
    if (i < values.bytes / 4) {
        ATOMIC_ADD(&bins.at[values.at[i] % (bins.bytes / 4)], 1);
    }
}

KERNEL follow(u32 **table, u64 table_bytes, Words seen, u32 c) {
    u64 i = GROUP_ID(x) * 64ull + ITEM(x);
    if (i < table_bytes / 8 && i < seen.bytes / 4) {
        u32 *word = table[i];
        seen.at[i] = *word;
        *word += c;
    }
}
