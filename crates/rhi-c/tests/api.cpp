// The C API on each device that the arguments name, after the path of a bundle.
#include <sys/stat.h>

#include <fstream>
#include <iterator>
#include <string>
#include <thread>

#include "expect.hpp"

namespace {

template <class... Arguments>
RhiStatus with_zeros(RhiStatus (*function)(Arguments...)) {
    return function(Arguments{}...);
}

void every_function_refuses_null_pointers() {
    // A null log callback turns the log off, and an empty batch copies nothing.
#define FUNCTION(name) \
    if (std::strcmp(#name, "rhi_set_log_callback") && std::strcmp(#name, "rhi_copy_batch")) \
        FAILS(with_zeros(name), INVALID_USAGE, "null");
#include "functions.inc"
    rhi_retain(nullptr);
    rhi_release(nullptr);
}

void adapters_are_listed_and_an_unknown_one_is_explained() {
    std::vector<std::string> selectors;
    auto visit = [](const RhiAdapterInfo *info, void *user) {
        static_cast<std::vector<std::string> *>(user)->push_back(info->selector);
    };
    OK(rhi_enumerate_adapters(visit, &selectors));
    EXPECT(selectors.size() >= 4);
    for (const auto &selector : selectors) {
        auto info = rhi::desc<RhiAdapterInfo>();
        auto device = open_device(selector.c_str());
        OK(rhi_device_info(device, &info));
        EXPECT(selector == info.selector && selector.find(info.backend) == 0 && info.max_groups[0] >= 65535);
    }
    auto *device = reinterpret_cast<RhiDevice *>(&selectors);
    FAILS(rhi_device_open("abacus", nullptr, &device), INVALID_USAGE, "abacus");
    EXPECT(!device);
    FAILS(rhi_device_open("\xff", nullptr, &device), INVALID_USAGE, "UTF-8");
    std::thread([] { EXPECT(!*rhi_error_message()); }).join();
}

void descriptors_of_other_releases_work() {
    auto device = open_device("cpu");
    rhi::Buffer buffer;
    struct {
        RhiBufferDesc known;
        uint64_t later;
    } desc{};
    desc.known.size = 8;
    FAILS(rhi_buffer_create(device, &desc.known, buffer.out()), INVALID_USAGE, "struct_size");
    desc.known.struct_size = sizeof desc;
    OK(rhi_buffer_create(device, &desc.known, buffer.out()));
    desc.later = 1;
    FAILS(rhi_buffer_create(device, &desc.known, buffer.out()), UNSUPPORTED, "lacks");
    desc.known.struct_size = sizeof desc.known;
    desc.known.flags = 64;
    FAILS(rhi_buffer_create(device, &desc.known, buffer.out()), INVALID_USAGE, "0x40");
    desc.known.memory = RhiMemory(77);
    desc.known.flags = 0;
    FAILS(rhi_buffer_create(device, &desc.known, buffer.out()), INVALID_USAGE, "77 is no RhiMemory");
    desc.known.struct_size = offsetof(RhiBufferDesc, label);
    OK(rhi_buffer_create(device, &desc.known, buffer.out()));
    EXPECT(words_of(buffer) == (Words{0, 0}));

    RhiAdapterInfo info{};
    info.struct_size = offsetof(RhiAdapterInfo, backend);
    OK(rhi_device_info(device, &info));
    EXPECT(info.selector && !info.backend && info.struct_size == offsetof(RhiAdapterInfo, backend));
}

void the_log_reaches_its_callback() {
    static Counter lines;
    auto note = [](RhiLogLevel level, const char *message, void *) {
        lines += level == RHI_LOG_LEVEL_WARNING && std::strstr(message, "cache");
        FAILS(rhi_set_log_callback(level, nullptr, nullptr), INVALID_USAGE, "inside itself");
    };
    OK(rhi_set_log_callback(RHI_LOG_LEVEL_WARNING, note, nullptr));
    // A kernel cache that anybody can write to is not used, and that is a warning.
    mkdir("open-cache", 0700);
    chmod("open-cache", 0777);
    setenv("RHI_CACHE", "open-cache", 1);
    auto source = rhi::desc<RhiKernelDesc>();
    source.wgsl = "@compute @workgroup_size(1) fn main() {}";
    rhi::Kernel kernel;
    OK(rhi_kernel_compile(open_device("cpu"), &source, kernel.out()));
    setenv("RHI_CACHE", "off", 1);
    OK(rhi_set_log_callback(RHI_LOG_LEVEL_WARNING, nullptr, nullptr));
    EXPECT(lines > 0);
}

void lists_take_effect_in_order(const RhiDevice *device) {
    auto buffer = buffer_of(device, {1, 2, 3, 4, 5, 6, 7, 8});
    submit(device, [&](RhiList *list) {
        uint32_t nine = 9;
        OK(rhi_list_fill(list, rhi::slice(buffer), &nine, 4));
        OK(rhi_list_clear(list));
        FAILS(rhi_list_fill(list, rhi::slice(buffer), &nine, 3), INVALID_USAGE, "not 3");
        FAILS(rhi_list_copy(list, rhi::slice(buffer, 0, 8), rhi::slice(buffer, 28, 8)), INVALID_USAGE, "\"words\"");
        FAILS(rhi_list_fill(list, rhi::slice(buffer, 8, UINT64_MAX - 1), &nine, 1), INVALID_USAGE, "2^64");
        OK(rhi_list_update(list, &nine, rhi::slice(buffer, 0, 4)));
        OK(rhi_list_copy(list, rhi::slice(buffer, 0, 4), rhi::slice(buffer, 28)));
        RhiStridedCopy odd_to_even = {rhi::slice(buffer, 4), {8, 0}, rhi::slice(buffer, 16), {0, 0}, {4, 2, 1}};
        return rhi_list_copy_strided(list, &odd_to_even);
    });
    EXPECT(words_of(buffer) == (Words{9, 2, 3, 4, 2, 4, 7, 9}));
    FAILS(rhi_upload(buffer, 0, nullptr, 4), INVALID_USAGE, "`data` is null");
    OK(rhi_upload(buffer, 32, nullptr, 0));

    rhi::Ticket ticket;
    const void *data;
    OK(rhi_readback_async(rhi::slice(buffer, 24), ticket.out(), nullptr));
    buffer = {};
    for (int turn = 0; turn < 2; turn++) {
        OK(rhi_ticket_wait(ticket, &data));
        EXPECT(!std::memcmp(data, Words{7, 9}.data(), 8));
    }
}

void a_mapping_excludes_other_uses(const RhiDevice *device) {
    auto buffer = buffer_of(device, {1, 2}, RHI_MEMORY_SHARED);
    fill(device, rhi::slice(buffer, 4), 5);
    rhi::Mapping mapping;
    void *data;
    OK(rhi_map(rhi::slice(buffer), RHI_ACCESS_READ_WRITE, &data, mapping.out()));
    static_cast<uint32_t *>(data)[0] += static_cast<uint32_t *>(data)[1];
    FAILS(rhi_upload(buffer, 0, &mapping, 4), INVALID_USAGE, "mapped");
    OK(rhi_map(rhi::slice(buffer), RHI_ACCESS_READ, &data, mapping.out()));
    EXPECT(words_of(buffer) == (Words{6, 5}));
}

void events_hold_work_back_and_cancel_it(const RhiDevice *device) {
    for (int ending = 0; ending < 3; ending++) {
        auto buffer = buffer_of(device, {1});
        rhi::Event event;
        rhi::Fence gate;
        OK(rhi_event_create(event.out()));
        OK(rhi_event_fence(event, gate.out()));
        const RhiFence *after = gate;
        auto desc = rhi::desc<RhiSubmitDesc>();
        desc.after = &after;
        desc.after_count = 1;
        auto fence = fill(device, rhi::slice(buffer), 2, &desc);
        FAILS(rhi_fence_wait(fence, 0), TIMEOUT, "");

        bool in_time = false;
        if (ending == 0) OK(rhi_event_signal(event));
        if (ending == 0) FAILS(rhi_event_signal(event), INVALID_USAGE, "before");
        if (ending == 1) OK(rhi_fence_cancel(fence, &in_time));
        event = {};
        const RhiFence *fences[] = {fence};
        size_t index = 9;
        OK(rhi_fence_wait_any(fences, 1, RHI_FOREVER, &index));
        EXPECT(index == 0 && in_time == (ending == 1));
        uint32_t word = 0;
        RhiStatus expected = ending ? RHI_STATUS_CANCELLED : RHI_STATUS_OK;
        EXPECT(rhi_fence_wait(fence, RHI_FOREVER) == expected && rhi_readback(buffer, 0, &word, 4) == expected);
        EXPECT(ending || word == 2);
    }
}

void copies_cross_devices_as_planned(const RhiDevice *device) {
    auto other = open_device("cpu+staged");
    auto src = buffer_of(device, {1, 2, 3, 4}), dst = buffer_of(other, {0, 0, 0, 0});
    rhi::Plan plan;
    auto info = rhi::desc<RhiPlanInfo>();
    OK(rhi_plan_create(rhi::slice(src), rhi::slice(dst), plan.out()));
    OK(rhi_plan_info(plan, &info));
    EXPECT(info.route != RHI_ROUTE_AUTO && std::strstr(info.explanation, "host-bounce"));

    auto bounce = rhi::desc<RhiCopyDesc>();
    bounce.route = RHI_ROUTE_HOST_BOUNCE;
    RhiStridedCopy column = {rhi::slice(src, 4), {8, 0}, rhi::slice(dst, 8), {0, 0}, {4, 2, 1}};
    OK(rhi_copy(rhi::slice(src, 8, 4), rhi::slice(dst, 0, 4), nullptr, nullptr));
    OK(rhi_copy(rhi::slice(src, 0, 4), rhi::slice(dst, 4, 4), &bounce, nullptr));
    OK(rhi_copy_batch(&column, 1, nullptr, nullptr));
    EXPECT(words_of(dst) == (Words{3, 1, 2, 4}));
}

void kernels_take_overrides_bundles_and_indirect_grids(const RhiDevice *device, const std::string &bundle) {
    RhiOverride step = {"STEP", 10};
    auto source = rhi::desc<RhiKernelDesc>();
    source.wgsl = "@group(0) @binding(0) var<storage, read_write> v: array<u32>; override STEP: u32;\n"
                  "@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { v[id.x] += STEP; }";
    source.label = "step.wgsl";
    rhi::Kernel compiled, loaded;
    FAILS(rhi_kernel_compile(device, &source, compiled.out()), INVALID_USAGE, "STEP");
    source.overrides = &step;
    source.override_count = 1;
    OK(rhi_kernel_compile(device, &source, compiled.out()));
    FAILS(rhi_kernel_load(device, bundle.data(), bundle.size() - 1, "twice", loaded.out()), KERNEL, "");
    OK(rhi_kernel_load(device, bundle.data(), bundle.size(), "twice", loaded.out()));
    auto info = rhi::desc<RhiKernelInfo>();
    OK(rhi_kernel_info(loaded, &info));
    EXPECT(info.buffer_count == 1 && info.constants_size == 0 && info.workgroup_size[0] == 4);

    auto values = buffer_of(device, {1, 2, 3, 4}), grid = buffer_of(device, {3, 1, 1});
    submit(device, [&](RhiList *list) {
        RhiSlice bound = rhi::slice(values);
        auto run = rhi::desc<RhiDispatchDesc>();
        run.kernel = loaded;
        run.buffers = &bound;
        run.buffer_count = run.groups[0] = run.groups[1] = run.groups[2] = 1;
        OK(rhi_list_dispatch(list, &run));
        run.kernel = compiled;
        run.indirect = rhi::slice(grid);
        return rhi_list_dispatch(list, &run);
    });
    EXPECT(words_of(values) == (Words{12, 14, 16, 8}));
}

void a_kernel_samples_an_image_through_a_set(const RhiDevice *device) {
    auto shape = rhi::desc<RhiImageDesc>();
    shape.format = RHI_FORMAT_R8_UNORM;
    shape.extent[0] = shape.extent[1] = 2;
    rhi::Image image, copy;
    OK(rhi_image_create(device, &shape, image.out()));
    OK(rhi_image_create(open_device("cpu"), &shape, copy.out()));
    RhiImageSlice whole{}, corner{image, 0, 1, 0, 1, {1, 1, 0}, {1, 1, 1}}, copied{};
    whole.image = image;
    copied.image = copy;
    uint8_t texels[] = {0, 40, 80, 0};
    OK(rhi_image_upload(whole, texels, 4));

    auto filter = rhi::desc<RhiSamplerDesc>();
    filter.magnify = filter.minify = RHI_FILTER_LINEAR;
    rhi::Sampler sampler;
    OK(rhi_sampler_create(device, &filter, sampler.out()));
    auto out = buffer_of(device, {120, 0});
    RhiBinding bindings[] = {{0, {}, whole, nullptr}, {1, {}, {}, sampler}, {2, rhi::slice(out), {}, sampler}};
    auto members = rhi::desc<RhiResourceSetDesc>();
    members.bindings = bindings;
    members.binding_count = 3;
    rhi::ResourceSet set;
    FAILS(rhi_resource_set_create(device, &members, set.out()), INVALID_USAGE, "binding 2");
    bindings[2].sampler = nullptr;
    OK(rhi_resource_set_create(device, &members, set.out()));

    auto source = rhi::desc<RhiKernelDesc>();
    source.wgsl = "@group(1) @binding(0) var t: texture_2d<f32>; @group(1) @binding(1) var s: sampler;\n"
                  "@group(1) @binding(2) var<storage, read_write> out: u32;\n"
                  "@compute @workgroup_size(1) fn main() { out = u32(round(255 * textureSampleLevel(t, s, vec2(0.5), 0).r)); }";
    rhi::Kernel kernel;
    OK(rhi_kernel_compile(device, &source, kernel.out()));
    submit(device, [&](RhiList *list) {
        const RhiResourceSet *sets[] = {nullptr, set};
        auto run = rhi::desc<RhiDispatchDesc>();
        run.kernel = kernel;
        run.sets = sets;
        run.set_count = 2;
        run.groups[0] = run.groups[1] = run.groups[2] = 1;
        OK(rhi_list_copy_to_image(list, rhi::slice(out, 0, 1), {}, corner));
        OK(rhi_list_dispatch(list, &run));
        return rhi_list_copy_from_image(list, corner, rhi::slice(out, 4, 1), {});
    });
    EXPECT(words_of(out) == (Words{60, 120}));
    OK(rhi_copy_image(whole, copied, nullptr));
    OK(rhi_image_readback(copied, texels, 4));
    EXPECT(texels[1] == 40 && texels[3] == 120);
}

void lent_memory_is_used_in_place_and_given_back_once(const RhiDevice *device) {
    constexpr size_t SIZE = 1 << 17;
    auto *words = static_cast<uint32_t *>(std::aligned_alloc(1 << 16, SIZE));
    std::memset(words, 0, SIZE);
    Counter released{0};
    RhiHostDesc desc = {sizeof desc, words, SIZE, 0, count, &released};
    rhi::Buffer buffer;
    FAILS(rhi_buffer_from_host(nullptr, &desc, buffer.out()), INVALID_USAGE, "`device`");
    EXPECT(released == 1);
    OK(rhi_buffer_from_host(device, &desc, buffer.out()));
    OK(rhi_fence_wait(fill(device, rhi::slice(buffer, 4, 4), 7), RHI_FOREVER));
    EXPECT(words[0] == 0 && words[1] == 7 && released == 1);
    buffer = buffer_of(device, {5, 6});
    OK(rhi_device_wait_idle(device));
    EXPECT(released == 2);

    desc.data = words + 1;
    desc.size = SIZE - 8;
    rhi::Registration registration;
    OK(rhi_registration_create(device, &desc, registration.out()));
    OK(rhi_registration_upload(registration, 0, rhi::slice(buffer, 0, 4), nullptr));
    OK(rhi_registration_readback(registration, rhi::slice(buffer), 4, nullptr));
    OK(rhi_registration_wait(registration));
    EXPECT(words[2] == 7 && words[3] == 6);
    registration = {};
    OK(rhi_device_wait_idle(device));
    EXPECT(released == 3);
    std::free(words);
}

void a_mirror_brings_lent_memory_up_to_date(const RhiDevice *device) {
    Words words = {1, 2};
    Counter released{0};
    RhiHostDesc lent = {sizeof lent, words.data(), 8, 0, count, &released};
    RhiMirrorDesc desc = {sizeof desc, 8, RHI_MEMORY_DEVICE, "field"};
    rhi::Mirror mirror;
    rhi::Buffer side;
    OK(rhi_mirror_create(&desc, mirror.out()));
    FAILS(rhi_mirror_buffer(mirror, device, RHI_MIRROR_ACCESS_READ, side.out()), INVALID_USAGE, "field");
    OK(rhi_mirror_lend_host(mirror, &lent));
    OK(rhi_mirror_buffer(mirror, device, RHI_MIRROR_ACCESS_WRITE, side.out()));
    fill(device, rhi::slice(side, 4), 9);
    bool is_valid = true;
    uint64_t transfers = 0;
    OK(rhi_mirror_is_valid(mirror, nullptr, &is_valid));
    OK(rhi_mirror_take_back_host(mirror));
    OK(rhi_mirror_transfers(mirror, &transfers));
    EXPECT(!is_valid && words == (Words{1, 9}) && released == 1 && transfers == 2);
}

void threads_share_handles_and_a_list(const RhiDevice *device) {
    auto buffer = buffer_of(device, Words(400));
    rhi::List list;
    rhi::Stream stream;
    OK(rhi_list_create(device, "shared", list.out()));
    OK(rhi_stream_create(device, nullptr, stream.out()));
    std::vector<std::thread> threads;
    for (uint32_t first = 0; first < 4; first++) {
        threads.emplace_back([=] {
            for (uint32_t i = first; i < 400; i += 4) OK(rhi_list_update(rhi::List(list), &i, rhi::slice(buffer, 4 * i, 4)));
            OK(rhi_stream_submit(stream, list, nullptr, nullptr));
        });
    }
    for (auto &thread : threads) thread.join();
    OK(rhi_stream_wait_idle(stream));
    auto words = words_of(buffer);
    for (uint32_t i = 0; i < 400; i++) EXPECT(words[i] == i);
}

}  // namespace

int main(int argc, char **argv) {
    EXPECT(argc > 2);
    std::ifstream file(argv[1], std::ios::binary);
    std::string bundle(std::istreambuf_iterator<char>(file), {});
    every_function_refuses_null_pointers();
    the_log_reaches_its_callback();
    // Listing loads every driver, and those keep memory until the process ends.
    if (std::strcmp(argv[2], "cpu")) adapters_are_listed_and_an_unknown_one_is_explained();
    descriptors_of_other_releases_work();
    for (int index = 2; index < argc; index++) {
        std::printf("%s\n", argv[index]);
        auto device = open_device(argv[index]);
        lists_take_effect_in_order(device);
        a_mapping_excludes_other_uses(device);
        events_hold_work_back_and_cancel_it(device);
        copies_cross_devices_as_planned(device);
        kernels_take_overrides_bundles_and_indirect_grids(device, bundle);
        a_kernel_samples_an_image_through_a_set(device);
        lent_memory_is_used_in_place_and_given_back_once(device);
        a_mirror_brings_lent_memory_up_to_date(device);
        threads_share_handles_and_a_list(device);
    }
}
