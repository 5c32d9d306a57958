// A variable that the application defines.

#include "amdgcn.h"

extern __attribute__((visibility("default"))) GLOBAL u32 totals[];

// Each work-item adds `amount` to the element after its own, and 1 to the first.
KERNEL accumulate(u32 amount) {
    totals[ITEM(x) + 1] += amount;
    ATOMIC_ADD(&totals[0], 1);
}
