//! Objects and calls that are lavapipe's own. The card only counts them, and makes them fail.

use std::ffi::c_void;

use ash::vk;

use crate::device::engine;
use crate::hook::{Allocator, NO_DEVICE, code, hooks};
use crate::ledger::{born, count, died};

type Pointer = *const c_void;

macro_rules! passed_on {
    (objects { $($kind:ident: $($create:ident),+ => $destroy:ident;)+ }
     calls { $($name:ident($($parameter:ident: $type:ty),*);)+ }) => {
        hooks! { plain:
            $($(
                #[of(device)]
                fn $create(
                    next, device: vk::Device, info: Pointer, allocator: Allocator<'_>, out: *mut vk::$kind,
                ) -> vk::Result {
                    born(concat!("Vk", stringify!($kind)), device, out, next(device, info, allocator, out))
                }
            )+
                fn $destroy(next, device: vk::Device, object: vk::$kind, allocator: Allocator<'_>) {
                    if died(concat!("Vk", stringify!($kind)), object) {
                        next(device, object, allocator);
                    }
                }
            )+
            $(
                #[of(device)]
                fn $name(next, device: vk::Device $(, $parameter: $type)*) -> vk::Result {
                    next(device $(, $parameter)*)
                }
            )+
        }
    };
}

passed_on! {
    objects {
        BufferView: vkCreateBufferView => vkDestroyBufferView;
        DescriptorPool: vkCreateDescriptorPool => vkDestroyDescriptorPool;
        DescriptorSetLayout: vkCreateDescriptorSetLayout => vkDestroyDescriptorSetLayout;
        DescriptorUpdateTemplate: vkCreateDescriptorUpdateTemplate => vkDestroyDescriptorUpdateTemplate;
        Event: vkCreateEvent => vkDestroyEvent;
        Fence: vkCreateFence => vkDestroyFence;
        Framebuffer: vkCreateFramebuffer => vkDestroyFramebuffer;
        ImageView: vkCreateImageView => vkDestroyImageView;
        PipelineCache: vkCreatePipelineCache => vkDestroyPipelineCache;
        PipelineLayout: vkCreatePipelineLayout => vkDestroyPipelineLayout;
        QueryPool: vkCreateQueryPool => vkDestroyQueryPool;
        RenderPass: vkCreateRenderPass, vkCreateRenderPass2 => vkDestroyRenderPass;
        Sampler: vkCreateSampler => vkDestroySampler;
        ShaderModule: vkCreateShaderModule => vkDestroyShaderModule;
        SwapchainKHR: vkCreateSwapchainKHR => vkDestroySwapchainKHR;
    }
    calls {
        vkAllocateDescriptorSets(info: Pointer, out: Pointer);
        vkGetMemoryFdKHR(info: Pointer, out: Pointer);
        vkGetPipelineCacheData(cache: u64, size: Pointer, out: Pointer);
        vkGetSwapchainImagesKHR(swapchain: u64, count: Pointer, out: Pointer);
        vkMergePipelineCaches(dst: u64, count: u32, sources: Pointer);
        vkResetDescriptorPool(pool: u64, flags: u32);
        vkResetFences(count: u32, fences: Pointer);
    }
}

hooks! { updates:
    fn vkUpdateDescriptorSets(next, device: vk::Device, writes: u32, first: Pointer, copies: u32, other: Pointer) {
        count("vkUpdateDescriptorSets");
        next(device, writes, first, copies, other);
    }
}

unsafe fn pipelines(
    device: vk::Device,
    count: u32,
    out: *const vk::Pipeline,
    code: vk::Result,
) -> vk::Result {
    // SAFETY: `out` has `count` handles.
    (0..count as usize).for_each(|index| _ = unsafe { born("VkPipeline", device, out.add(index), code) });
    code
}

hooks! { others:
    #[of(NO_DEVICE)]
    fn vkEnumeratePhysicalDevices(next, instance: vk::Instance, count: Pointer, out: Pointer) -> vk::Result {
        next(instance, count, out)
    }

    #[of(device)]
    fn vkCreateComputePipelines(
        next, device: vk::Device, cache: u64, count: u32, infos: Pointer, allocator: Allocator<'_>,
        out: *mut vk::Pipeline,
    ) -> vk::Result {
        pipelines(device, count, out, next(device, cache, count, infos, allocator, out))
    }

    #[of(device)]
    fn vkCreateGraphicsPipelines(
        next, device: vk::Device, cache: u64, count: u32, infos: Pointer, allocator: Allocator<'_>,
        out: *mut vk::Pipeline,
    ) -> vk::Result {
        pipelines(device, count, out, next(device, cache, count, infos, allocator, out))
    }

    fn vkDestroyPipeline(next, device: vk::Device, pipeline: vk::Pipeline, allocator: Allocator<'_>) {
        if died("VkPipeline", pipeline) {
            next(device, pipeline, allocator);
        }
    }

    #[of(device)]
    fn vkGetQueryPoolResults(
        next, device: vk::Device, pool: u64, first: u32, count: u32, size: usize, out: Pointer, stride: u64, flags: u32,
    ) -> vk::Result {
        let engine = engine(device);
        code(engine.alive().map(drop).and_then(|()| {
            // Lavapipe waits on its queue in this call.
            let _queue = engine.queue.lock();
            next(device, pool, first, count, size, out, stride, flags).result()
        }))
    }

    #[of(device)]
    fn vkAcquireNextImageKHR(
        next, device: vk::Device, swapchain: u64, timeout: u64, semaphore: u64, fence: u64, out: Pointer,
    ) -> vk::Result {
        let alive = engine(device).alive().map(drop);
        code(alive.and_then(|()| next(device, swapchain, timeout, semaphore, fence, out).result()))
    }

    // Lavapipe would take one of the card's queues for its own, and has no use for names.
    #[of(device)]
    fn vkSetDebugUtilsObjectNameEXT(_, device: vk::Device, _info: Pointer) -> vk::Result {
        vk::Result::SUCCESS
    }
}
