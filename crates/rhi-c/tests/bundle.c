// Runs the bundle of twice.wgsl on the CPU, where no compiler can be found.
#include <crossrhi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    static char bundle[1 << 22];
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
    size_t size = file ? fread(bundle, 1, sizeof bundle, file) : 0;

    uint32_t values[4] = {1, 2, 3, 4};
    RhiDevice *device;
    RhiBuffer *buffer;
    RhiKernel *kernel, *compiled;
    RhiList *list;
    RhiStream *stream;
    RhiBufferDesc desc = {.struct_size = sizeof desc, .size = sizeof values};
    RhiKernelDesc source = {.struct_size = sizeof source, .wgsl = "@compute @workgroup_size(1) fn never_cached() {}"};
    if (rhi_device_open("cpu", NULL, &device) || rhi_buffer_create(device, &desc, &buffer) ||
        rhi_kernel_load(device, bundle, size, "twice", &kernel) || rhi_list_create(device, NULL, &list) ||
        rhi_device_stream(device, &stream) || rhi_kernel_compile(device, &source, &compiled) != RHI_STATUS_UNAVAILABLE) {
        return fprintf(stderr, "no bundle, or a compiler: %s\n", rhi_error_message()), 1;
    }
    RhiSlice all = {buffer, 0, RHI_WHOLE_SIZE};
    /* As an older release's would, it ends before its last field. */
    RhiDispatchDesc run = {.struct_size = offsetof(RhiDispatchDesc, indirect),
                           .kernel = kernel, .buffers = &all, .buffer_count = 1, .groups = {1, 1, 1}};
    return rhi_upload(buffer, 0, values, sizeof values) || rhi_list_dispatch(list, &run) ||
           rhi_stream_submit(stream, list, NULL, NULL) || rhi_readback(buffer, 0, values, sizeof values) || values[3] != 8;
}
