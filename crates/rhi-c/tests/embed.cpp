// The C API inside applications that call Vulkan, CUDA and HSA themselves.
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <mutex>
#include <string>
#include <thread>

#include "expect.hpp"

namespace {

// Calls a function of a driver whose headers need not be installed. Both drivers return 0 for success.
template <class Result = int, class... Arguments>
Result call(const char *library, const char *name, Arguments... arguments) {
    void *function = dlsym(dlopen(library, RTLD_NOW), name);
    EXPECT(function);
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}
#define CUDA(...) EXPECT(call("libcuda.so.1", __VA_ARGS__) == 0)
#define ROCR "libhsa-runtime64.so.1"

// The last callback may come from a background thread.
void await(const Counter &released, int expected) {
    for (int turn = 0; turn < 6000 && released < expected; turn++) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT(released == expected);
}

RhiSignal hand_back(decltype(rhi_cuda_release) release, const RhiStream *stream, const RhiBuffer *buffer, rhi::Handover &handover) {
    RhiSignal signal;
    OK(release(stream, &buffer, 1, handover.out()));
    OK(rhi_handover_signal(handover, &signal, nullptr));
    return signal;
}

void inside_cuda() {
    uint64_t context, theirs, address, event, adopted;
    CUDA("cuInit", 0);
    CUDA("cuCtxCreate_v2", &context, 0, 0);
    CUDA("cuStreamCreate", &theirs, 1);
    CUDA("cuEventCreate", &event, 2);
    CUDA("cuMemAlloc_v2", &address, size_t(8));
    CUDA("cuMemsetD32Async", address, 3, size_t(2), theirs);
    CUDA("cuEventRecord", event, theirs);

    Counter released{0};
    {
        rhi::Device device;
        rhi::Stream stream;
        rhi::Buffer buffer;
        rhi::Handover handover;
        RhiWrapDesc desc = {sizeof desc, address, 8, "theirs", count, &released};
        OK(rhi_cuda_adopt(context, nullptr, count, &released, device.out()));
        OK(rhi_cuda_context(device, &adopted));
        OK(rhi_cuda_adopt_stream(device, theirs, count, &released, stream.out()));
        OK(rhi_cuda_wrap(device, &desc, buffer.out()));
        const RhiBuffer *handed = buffer;
        OK(rhi_cuda_acquire(stream, &handed, 1, event, nullptr));
        fill(device, rhi::slice(buffer, 4), 4);
        CUDA("cuEventSynchronize", hand_back(rhi_cuda_release, stream, buffer, handover).handle);
        Words words(2);
        CUDA("cuMemcpyDtoH_v2", words.data(), address, size_t(8));
        OK(rhi_buffer_address(buffer, &desc.address));
        EXPECT(words == (Words{3, 4}) && adopted == context && desc.address == address && released == 0);
    }
    await(released, 3);
    CUDA("cuMemFree_v2", address);
}

void inside_hsa() {
    auto opened = open_device("hsa");
    auto handles = rhi::desc<RhiHsaHandles>();
    OK(rhi_hsa_handles(opened, &handles));
    uint32_t *words;
    uint64_t written;
    EXPECT(call(ROCR, "hsa_amd_memory_pool_allocate", handles.host_pool, size_t(4096), 0, &words) == 0);
    EXPECT(call(ROCR, "hsa_amd_agents_allow_access", 1, &handles.agent, nullptr, words) == 0);
    EXPECT(call(ROCR, "hsa_signal_create", int64_t(0), 0, nullptr, &written) == 0);
    words[0] = words[1] = 3;

    Counter released{0};
    {
        rhi::Device device;
        rhi::Stream stream;
        rhi::Buffer buffer;
        rhi::Handover handover;
        RhiWrapDesc desc = {sizeof desc, reinterpret_cast<uint64_t>(words), 8, nullptr, count, &released};
        OK(rhi_hsa_adopt(handles.agent, nullptr, count, &released, device.out()));
        OK(rhi_device_stream(device, stream.out()));
        OK(rhi_hsa_wrap(device, &desc, buffer.out()));
        const RhiBuffer *handed = buffer;
        OK(rhi_hsa_acquire(stream, &handed, 1, written, nullptr));
        fill(device, rhi::slice(buffer, 4), 4);
        uint64_t done = hand_back(rhi_hsa_release, stream, buffer, handover).handle;
        while (call<int64_t>(ROCR, "hsa_signal_load_scacquire", done) != 0) std::this_thread::yield();
        EXPECT(words[0] == 3 && words[1] == 4);
    }
    await(released, 2);
}

template <class Handle>
uint64_t number(Handle handle) {
    return reinterpret_cast<uint64_t>(handle);
}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

void inside_vulkan() {
    VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO, nullptr, "", 0, "", 0, VK_API_VERSION_1_2};
    VkInstanceCreateInfo instance_info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application};
    VkInstance instance;
    VkPhysicalDevice physical;
    uint32_t one = 1, family;
    EXPECT(vkCreateInstance(&instance_info, nullptr, &instance) == VK_SUCCESS);
    EXPECT(vkEnumeratePhysicalDevices(instance, &one, &physical) >= VK_SUCCESS && one == 1);

    auto desc = rhi::desc<RhiVulkanAdoptDesc>();
    desc.instance = {number(instance), number(physical), VK_API_VERSION_1_2, nullptr};
    std::string required;
    auto visit = [](RhiVulkanNeed need, const char *name, void *user) {
        if (need == RHI_VULKAN_NEED_REQUIRED_FEATURE) *static_cast<std::string *>(user) += name;
    };
    OK(rhi_vulkan_requirements(&desc.instance, visit, &required, &family));
    EXPECT(required == "timelineSemaphore");

    float priority = 1;
    VkPhysicalDeviceVulkan12Features features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
    features.timelineSemaphore = VK_TRUE;
    VkDeviceQueueCreateInfo queue_info{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    VkDeviceCreateInfo device_info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue_info};
    VkDevice theirs;
    VkQueue queue;
    EXPECT(vkCreateDevice(physical, &device_info, nullptr, &theirs) == VK_SUCCESS);
    vkGetDeviceQueue(theirs, family, 0, &queue);

    // lavapipe has one memory type, which is coherent and cached.
    uint32_t usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    VkBufferCreateInfo buffer_info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, 8, usage};
    VkMemoryAllocateInfo memory_info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, 4096, 0};
    VkSemaphoreTypeCreateInfo timeline{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr, VK_SEMAPHORE_TYPE_TIMELINE, 1};
    VkSemaphoreCreateInfo semaphore_info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &timeline};
    VkBuffer raw;
    VkDeviceMemory memory;
    VkSemaphore written;
    void *mapped;
    EXPECT(vkCreateBuffer(theirs, &buffer_info, nullptr, &raw) == VK_SUCCESS);
    EXPECT(vkAllocateMemory(theirs, &memory_info, nullptr, &memory) == VK_SUCCESS);
    EXPECT(vkBindBufferMemory(theirs, raw, memory, 0) == VK_SUCCESS);
    EXPECT(vkMapMemory(theirs, memory, 0, 8, 0, &mapped) == VK_SUCCESS);
    EXPECT(vkCreateSemaphore(theirs, &semaphore_info, nullptr, &written) == VK_SUCCESS);
    std::memcpy(mapped, Words{3, 3}.data(), 8);

    static std::mutex queue_lock;
    static Counter locked;
    Counter released{0};
    {
        const char *names[] = {required.c_str()};
        desc.device = number(theirs);
        desc.queue = number(queue);
        desc.queue_family = family;
        desc.features = names;
        desc.feature_count = 1;
        desc.lock = [](void *) { queue_lock.lock(), locked++; };
        desc.unlock = [](void *) { queue_lock.unlock(); };
        desc.release = count;
        desc.user = &released;
        rhi::Device device;
        rhi::Stream stream;
        rhi::Buffer buffer;
        rhi::Handover handover;
        RhiVulkanWrapDesc wrapped = {sizeof wrapped, number(raw), 8, usage, nullptr, "theirs", count, &released};
        OK(rhi_vulkan_adopt(&desc, device.out()));
        OK(rhi_device_stream(device, stream.out()));
        OK(rhi_vulkan_wrap(device, &wrapped, buffer.out()));
        const RhiBuffer *handed = buffer;
        OK(rhi_vulkan_acquire(stream, &handed, 1, {number(written), 1}, nullptr));
        fill(device, rhi::slice(buffer, 4), 4);
        RhiSignal done = hand_back(rhi_vulkan_release, stream, buffer, handover);
        auto semaphore = reinterpret_cast<VkSemaphore>(done.handle);
        VkSemaphoreWaitInfo wait{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &done.value};
        EXPECT(vkWaitSemaphores(theirs, &wait, UINT64_MAX) == VK_SUCCESS);
        OK(rhi_vulkan_buffer(buffer, &wrapped.buffer));
        EXPECT(!std::memcmp(mapped, Words{3, 4}.data(), 8) && locked > 0 && wrapped.buffer == number(raw));
    }
    await(released, 2);
    vkDestroySemaphore(theirs, written, nullptr);
    vkDestroyBuffer(theirs, raw, nullptr);
    vkFreeMemory(theirs, memory, nullptr);
    vkDestroyDevice(theirs, nullptr);
    vkDestroyInstance(instance, nullptr);
}

}  // namespace

int main() {
    inside_vulkan();
    inside_cuda();
    inside_hsa();
}
