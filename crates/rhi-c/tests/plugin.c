// A program that links to nothing but the C library, opens CrossRHI with dlopen, and closes it with work in flight.
#include <crossrhi.h>
#include <dlfcn.h>
#include <stdio.h>

#define CALL(name, ...) (__extension__(__typeof__(name) *) dlsym(library, #name))(__VA_ARGS__)

static const char COSINE[] =
    "enable f16; @group(0) @binding(0) var<storage, read_write> v: array<f16>;\n"
    "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) { v[i] = cos(v[i]) + sin(v[i]); }";

int main(int argc, char **argv) {
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) return 2;
    uint16_t halves[8];
    RhiDevice *device;
    RhiBuffer *buffer;
    RhiKernel *kernel;
    RhiList *list;
    RhiStream *stream;
    RhiBufferDesc desc = {.struct_size = sizeof desc, .size = sizeof halves};
    RhiKernelDesc source = {.struct_size = sizeof source, .wgsl = COSINE};
    if (CALL(rhi_device_open, "vulkan", NULL, &device) || CALL(rhi_buffer_create, device, &desc, &buffer) ||
        CALL(rhi_kernel_compile, device, &source, &kernel) || CALL(rhi_list_create, device, NULL, &list) ||
        CALL(rhi_device_stream, device, &stream)) {
        return puts(CALL(rhi_error_message, )), 1;
    }
    RhiSlice all = {buffer, 0, RHI_WHOLE_SIZE};
    RhiDispatchDesc run = {.struct_size = sizeof run, .kernel = kernel, .buffers = &all, .buffer_count = 1, .groups = {1, 1, 1}};
    return CALL(rhi_list_dispatch, list, &run) || CALL(rhi_stream_submit, stream, list, NULL, NULL) ||
           CALL(rhi_readback, buffer, 0, halves, sizeof halves) || halves[7] != 0x3c00 ||
           CALL(rhi_stream_submit, stream, list, NULL, NULL) || dlclose(library);
}
