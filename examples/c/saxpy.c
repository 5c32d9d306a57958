// y = a * x + y, on the device that the first argument names.
#include <crossrhi.h>
#include <stdio.h>
#include <stdlib.h>

static const char SAXPY[] =
    "@group(0) @binding(0) var<storage> x: array<f32>;\n"
    "@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n"
    "var<immediate> a: f32;\n"
    "@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {\n"
    "    if id.x < arrayLength(&y) { y[id.x] += a * x[id.x]; }\n"
    "}\n";

static void check(RhiStatus status) {
    if (status == RHI_STATUS_OK) return;
    fprintf(stderr, "error: %s\n", rhi_error_message());
    exit(1);
}

int main(int argc, char **argv) {
    enum { COUNT = 1000 };
    float a = 3, x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)i, y[i] = 2;

    RhiDevice *device;
    RhiKernel *kernel;
    RhiKernelDesc source = {.struct_size = sizeof source, .wgsl = SAXPY};
    check(rhi_device_open(argc > 1 ? argv[1] : "auto", NULL, &device));
    check(rhi_kernel_compile(device, &source, &kernel));

    RhiBuffer *xs, *ys;
    RhiBufferDesc vector = {.struct_size = sizeof vector, .size = sizeof x};
    check(rhi_buffer_create(device, &vector, &xs));
    check(rhi_buffer_create(device, &vector, &ys));
    check(rhi_upload(xs, 0, x, sizeof x));
    check(rhi_upload(ys, 0, y, sizeof y));

    RhiList *list;
    RhiStream *stream;
    RhiSlice buffers[] = {{xs, 0, RHI_WHOLE_SIZE}, {ys, 0, RHI_WHOLE_SIZE}};
    RhiDispatchDesc run = {
        .struct_size = sizeof run, .kernel = kernel, .buffers = buffers, .buffer_count = 2,
        .constants = &a, .constants_size = sizeof a, .groups = {(COUNT + 255) / 256, 1, 1},
    };
    check(rhi_list_create(device, "saxpy", &list));
    check(rhi_list_dispatch(list, &run));
    check(rhi_device_stream(device, &stream));
    check(rhi_stream_submit(stream, list, NULL, NULL));
    check(rhi_readback(ys, 0, y, sizeof y));  // waits for the kernel

    const void *handles[] = {device, kernel, xs, ys, list, stream};
    for (int i = 0; i < 6; i++) rhi_release(handles[i]);

    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += y[i] != a * x[i] + 2;
    printf("%d of %d results are right\n", COUNT - wrong, COUNT);
    return wrong != 0;
}
