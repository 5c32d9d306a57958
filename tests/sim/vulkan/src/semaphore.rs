//! Timeline semaphores, which the engine keeps, and waits for lavapipe's fences.

use ash::vk;
use sim_vulkan_control::Driver;

use crate::device::engine;
use crate::driver::faulty;
use crate::engine::Work;
use crate::hook::{Allocator, array, chained, code, hooks};
use crate::ledger::{born, died};

/// Whether all of `done` hold, or else any.
fn enough(all: bool, mut done: impl Iterator<Item = bool>) -> bool {
    if all { done.all(|done| done) } else { done.any(|done| done) }
}

hooks! { table:
    #[of(device)]
    fn vkCreateSemaphore(
        next, device: vk::Device, info: *const vk::SemaphoreCreateInfo<'_>, allocator: Allocator<'_>,
        out: *mut vk::Semaphore,
    ) -> vk::Result {
        let code = born("VkSemaphore", device, out, next(device, info, allocator, out));
        let kind = chained::<vk::SemaphoreTypeCreateInfo<'_>>((*info).p_next).map(|kind| *kind).unwrap_or_default();
        if code == vk::Result::SUCCESS && kind.semaphore_type == vk::SemaphoreType::TIMELINE {
            faulty(&[Driver::OldMali, Driver::Imagination, Driver::VeriSilicon], "timeline semaphores");
            engine(device).change(|work| work.timelines.insert(*out, kind.initial_value));
        }
        code
    }

    fn vkDestroySemaphore(next, device: vk::Device, semaphore: vk::Semaphore, allocator: Allocator<'_>) {
        if died("VkSemaphore", semaphore) {
            let engine = engine(device);
            engine.release("a semaphore is destroyed", |batch| {
                batch.waits.iter().chain(&batch.signals).any(|point| point.0 == semaphore)
            });
            engine.change(|work| work.timelines.remove(&semaphore));
            next(device, semaphore, allocator);
        }
    }

    #[of(device)]
    fn vkGetSemaphoreCounterValue(_, device: vk::Device, semaphore: vk::Semaphore, out: *mut u64) -> vk::Result {
        code(engine(device).alive().map(|work| *out = work.timelines[&semaphore]))
    }

    #[of(device)]
    fn vkSignalSemaphore(_, device: vk::Device, info: *const vk::SemaphoreSignalInfo<'_>) -> vk::Result {
        code(engine(device).change(|work| work.signal(((*info).semaphore, (*info).value))))
    }

    #[of(device)]
    fn vkWaitSemaphores(_, device: vk::Device, info: *const vk::SemaphoreWaitInfo<'_>, timeout: u64) -> vk::Result {
        let info = &*info;
        let (semaphores, values) =
            (array(info.p_semaphores, info.semaphore_count), array(info.p_values, info.semaphore_count));
        let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
        code(engine(device).wait(timeout, |work| {
            enough(all, semaphores.iter().zip(values).map(|(&at, &value)| work.has_reached((at, value))))
        }))
    }

    #[of(device)]
    fn vkWaitForFences(
        next, device: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout: u64,
    ) -> vk::Result {
        let (engine, handles) = (engine(device), array(fences, count));
        let has_run = |work: &Work, fence| work.pending().all(|pending| pending.batch.fence != fence);
        let run = engine.wait(timeout, |work| enough(all == vk::TRUE, handles.iter().map(|&at| has_run(work, at))));
        if run.is_ok() && engine.alive().is_ok() { next(device, count, fences, all, timeout) } else { code(run) }
    }

    #[of(device)]
    fn vkGetFenceStatus(next, device: vk::Device, fence: vk::Fence) -> vk::Result {
        let pending = engine(device).alive().map(|work| work.pending().any(|pending| pending.batch.fence == fence));
        pending.map_or_else(|lost| lost, |pending| if pending { vk::Result::NOT_READY } else { next(device, fence) })
    }
}
