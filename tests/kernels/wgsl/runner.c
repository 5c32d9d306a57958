// Runs the C that a kernel has become, for the sanitizers. Each binding, the arguments and the scratch memory
// are allocations of exactly their size, so that one byte too far is reported.
//
// Input, in 64-bit numbers and bytes: the count of bindings; for each, its size and its bytes; the count of
// dispatches; for each, its grid, the size of its constants, and those.
// Output: the bindings.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Buffer { void *start; uint64_t size; };

extern const uint64_t rhi_scratch_size;
void rhi_main(const void *args, const uint32_t groups[3], uint64_t first, uint64_t end, void *scratch);

static void take(void *into, size_t size) {
    if (fread(into, 1, size, stdin) != size) abort();
}

static uint64_t number(void) {
    uint64_t value;
    take(&value, sizeof value);
    return value;
}

static char *allocate(size_t size, size_t alignment) {
    void *memory;
    if (posix_memalign(&memory, alignment, size)) abort();
    return memset(memory, 0xa5, size);
}

int main(void) {
    struct Buffer buffers[16];
    uint64_t count = number();
    for (uint64_t i = 0; i < count; i++) {
        uint64_t size = number();
        buffers[i] = (struct Buffer){allocate(size, 16), size};
        take(buffers[i].start, size);
    }
    for (uint64_t left = number(); left > 0; left--) {
        uint32_t groups[3];
        for (int axis = 0; axis < 3; axis++) groups[axis] = (uint32_t)number();
        uint64_t all = (uint64_t)groups[0] * groups[1] * groups[2], constants = number();
        char *args = allocate(count * sizeof *buffers + constants, 16), *scratch = allocate(rhi_scratch_size, 64);
        memcpy(args, buffers, count * sizeof *buffers);
        take(args + count * sizeof *buffers, constants);
        rhi_main(args, groups, all / 2, all, scratch);
        rhi_main(args, groups, 0, all / 2, scratch);
        free(args);
        free(scratch);
    }
    for (uint64_t i = 0; i < count; i++) {
        fwrite(buffers[i].start, 1, buffers[i].size, stdout);
        free(buffers[i].start);
    }
    return 0;
}
