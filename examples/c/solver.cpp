// Conjugate gradients for A x = b, with its vectors in mirrors. One device applies the matrix, another updates the
// vectors, and the host takes the dot products. No line here copies a vector: a mirror does when a stale side is read.
//
// Usage: solver [MATRIX_DEVICE [VECTOR_DEVICE]], by default `auto cpu`.
#include <array>
#include <cmath>
#include <crossrhi.hpp>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

constexpr uint32_t COUNT = 4096;

// A is tridiagonal, with 3 on its diagonal and -1 beside that.
const char SOURCE[] = R"(
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    var<immediate> scale: vec2f;

    @compute @workgroup_size(64) fn apply(@builtin(global_invocation_id) id: vec3u) {
        let before = select(0.0, x[id.x - 1], id.x > 0);
        let after = select(0.0, x[id.x + 1], id.x + 1 < arrayLength(&x));
        y[id.x] = 3 * x[id.x] - before - after;
    }

    @compute @workgroup_size(64) fn axpby(@builtin(global_invocation_id) id: vec3u) {
        y[id.x] = scale.x * x[id.x] + scale.y * y[id.x];
    })";

class Vector {
public:
    explicit Vector(const std::vector<float> &values) {
        auto desc = rhi::desc<RhiMirrorDesc>();
        desc.size = COUNT * sizeof(float);
        rhi::check(rhi_mirror_create(&desc, mirror_.out()));
        std::copy(values.begin(), values.end(), on_host(RHI_MIRROR_ACCESS_OVERWRITE));
    }

    rhi::Buffer on(const RhiDevice *device, RhiMirrorAccess access) {
        rhi::Buffer side;
        rhi::check(rhi_mirror_buffer(mirror_, device, access, side.out()));
        return side;
    }

    float *on_host(RhiMirrorAccess access = RHI_MIRROR_ACCESS_READ) {
        void *data;
        rhi::check(rhi_mirror_host(mirror_, access, &data));
        return static_cast<float *>(data);
    }

    double dot(Vector &other) {
        const float *ours = on_host();
        return std::inner_product(ours, ours + COUNT, other.on_host(), 0.0);
    }

private:
    rhi::Mirror mirror_;
};

// A kernel that reads one vector and writes another, on a device of its own.
class Operation {
public:
    Operation(const char *selector, const char *entry) {
        auto source = rhi::desc<RhiKernelDesc>();
        source.wgsl = SOURCE;
        source.entry = entry;
        rhi::check(rhi_device_open(selector, nullptr, device_.out()));
        rhi::check(rhi_kernel_compile(device_, &source, kernel_.out()));
        rhi::check(rhi_device_stream(device_, stream_.out()));
    }

    void operator()(Vector &x, Vector &y, RhiMirrorAccess access, std::array<float, 2> scale = {}) {
        rhi::Buffer from = x.on(device_, RHI_MIRROR_ACCESS_READ), to = y.on(device_, access);
        RhiSlice buffers[] = {rhi::slice(from), rhi::slice(to)};
        auto run = rhi::desc<RhiDispatchDesc>();
        run.kernel = kernel_;
        run.buffers = buffers;
        run.buffer_count = 2;
        run.constants = scale.data();
        run.constants_size = sizeof scale;
        run.groups[0] = COUNT / 64;
        run.groups[1] = run.groups[2] = 1;

        rhi::List list;
        rhi::check(rhi_list_create(device_, nullptr, list.out()));
        rhi::check(rhi_list_dispatch(list, &run));
        rhi::check(rhi_stream_submit(stream_, list, nullptr, nullptr));
    }

private:
    rhi::Device device_;
    rhi::Kernel kernel_;
    rhi::Stream stream_;
};

}  // namespace

int main(int argc, char **argv) try {
    Operation apply(argc > 1 ? argv[1] : "auto", "apply"), axpby(argc > 2 ? argv[2] : "cpu", "axpby");

    // The right-hand side is made from a known solution.
    auto solution = [](int i) { return i < 0 || i >= int(COUNT) ? 0.0f : float(i * 7 % 11); };
    std::vector<float> b(COUNT), zeros(COUNT);
    for (int i = 0; i < int(COUNT); i++) b[i] = 3 * solution(i) - solution(i - 1) - solution(i + 1);

    Vector x(zeros), residual(b), direction(b), product(zeros);
    int steps = 0;
    for (double norm = residual.dot(residual); norm > 1e-8 && steps < 100; steps++) {
        apply(direction, product, RHI_MIRROR_ACCESS_OVERWRITE);
        float step = float(norm / direction.dot(product));
        axpby(direction, x, RHI_MIRROR_ACCESS_WRITE, {step, 1});
        axpby(product, residual, RHI_MIRROR_ACCESS_WRITE, {-step, 1});
        double previous = std::exchange(norm, residual.dot(residual));
        axpby(residual, direction, RHI_MIRROR_ACCESS_WRITE, {1, float(norm / previous)});
    }

    const float *found = x.on_host();
    int wrong = 0;
    for (int i = 0; i < int(COUNT); i++) wrong += !(std::fabs(found[i] - solution(i)) < 1e-3f);
    std::printf("after %d steps, %d of %u unknowns are right\n", steps, int(COUNT) - wrong, COUNT);
    return wrong != 0;
} catch (const rhi::Error &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
