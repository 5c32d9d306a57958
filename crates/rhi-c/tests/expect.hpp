// What the tests of the C library share. `cargo xtask c` builds and runs them.
#include <crossrhi.hpp>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(condition) \
    ((condition) ? void() : (std::fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, rhi_error_message()), std::exit(1)))
#define OK(call) EXPECT((call) == RHI_STATUS_OK)
#define FAILS(call, status, words) EXPECT((call) == RHI_STATUS_##status && std::strstr(rhi_error_message(), words))

using Words = std::vector<uint32_t>;

inline rhi::Device open_device(const char *selector) {
    rhi::Device device;
    OK(rhi_device_open(selector, nullptr, device.out()));
    return device;
}

inline rhi::Buffer buffer_of(const RhiDevice *device, const Words &words, RhiMemory memory = RHI_MEMORY_DEVICE) {
    auto desc = rhi::desc<RhiBufferDesc>();
    desc.size = 4 * words.size();
    desc.memory = memory;
    desc.label = "words";
    rhi::Buffer buffer;
    OK(rhi_buffer_create(device, &desc, buffer.out()));
    OK(rhi_upload(buffer, 0, words.data(), desc.size));
    return buffer;
}

inline Words words_of(const RhiBuffer *buffer) {
    uint64_t size;
    OK(rhi_buffer_size(buffer, &size));
    Words words(size / 4);
    OK(rhi_readback(buffer, 0, words.data(), size));
    return words;
}

// Records with `record`, and submits to the thread's stream.
template <class Record>
rhi::Fence submit(const RhiDevice *device, Record record, const RhiSubmitDesc *desc = nullptr) {
    rhi::List list;
    rhi::Stream stream;
    rhi::Fence fence;
    OK(rhi_list_create(device, nullptr, list.out()));
    OK(record(list));
    OK(rhi_device_stream(device, stream.out()));
    OK(rhi_stream_submit(stream, list, desc, fence.out()));
    return fence;
}

inline rhi::Fence fill(const RhiDevice *device, RhiSlice dst, uint32_t word, const RhiSubmitDesc *desc = nullptr) {
    return submit(device, [&](RhiList *list) { return rhi_list_fill(list, dst, &word, 4); }, desc);
}

using Counter = std::atomic<int>;

inline void count(void *counter) { ++*static_cast<Counter *>(counter); }
