//! Devices, each of which has an engine.

use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};

use ash::vk;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::card::{FAMILIES, QUEUES_PER_FAMILY};
use crate::driver;
use crate::engine::Engine;
use crate::hook::{Allocator, NO_DEVICE, code, hooks};
use crate::ledger::{born, died, misuse, orphan};
use crate::memory::MEMORY;
use crate::queue::Queue;

struct Device {
    engine: Arc<Engine>,
    /// A `VkQueue` points to one of these.
    queues: Box<[Queue]>,
    thread: JoinHandle<()>,
    /// It has `robustBufferAccess2` turned on.
    is_robust: bool,
}

static DEVICES: LazyLock<RwLock<FxHashMap<vk::Device, Device>>> = LazyLock::new(RwLock::default);

pub(crate) fn find(device: vk::Device) -> Option<Arc<Engine>> {
    DEVICES.read().get(&device).map(|device| device.engine.clone())
}

/// The engine of a device that the loader has dispatched through, and that therefore exists.
pub(crate) fn engine(device: vk::Device) -> Arc<Engine> {
    find(device).expect("the device exists")
}

pub(crate) fn is_robust(device: vk::Device) -> bool {
    DEVICES.read()[&device].is_robust
}

fn queue(device: vk::Device, family: u32, index: u32) -> vk::Queue {
    DEVICES.read()[&device].queues[(family * QUEUES_PER_FAMILY + index) as usize].handle()
}

hooks! { table:
    #[of(NO_DEVICE)]
    fn vkCreateDevice(
        next, card: vk::PhysicalDevice, info: *const vk::DeviceCreateInfo<'_>, allocator: Allocator<'_>,
        out: *mut vk::Device,
    ) -> vk::Result {
        let one = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let (extensions, is_robust) = driver::enable(&*info);
        let info = (*info).queue_create_infos(&one).enabled_extension_names(&extensions);
        let code = born("VkDevice", NO_DEVICE, out, next(card, &info, allocator, out));
        if code == vk::Result::SUCCESS {
            let engine = Arc::new(Engine::new(*out));
            let queues = (0..FAMILIES * QUEUES_PER_FAMILY).map(|index| Queue::new(&engine, index)).collect();
            let runner = engine.clone();
            let thread = thread::spawn(move || runner.run());
            DEVICES.write().insert(*out, Device { engine, queues, thread, is_robust });
        }
        code
    }

    fn vkDestroyDevice(next, device: vk::Device, allocator: Allocator<'_>) {
        let Some(Device { engine, thread, .. }) = DEVICES.write().remove(&device) else { return };
        if !engine.close() {
            _ = misuse("in-use", "a device is destroyed while it has work");
        }
        thread.join().expect("the engine has panicked");
        orphan(device);
        MEMORY.lock().forget(device);
        died("VkDevice", device);
        next(device, allocator);
    }

    fn vkGetDeviceQueue(_, device: vk::Device, family: u32, index: u32, out: *mut vk::Queue) {
        *out = queue(device, family, index);
    }

    fn vkGetDeviceQueue2(_, device: vk::Device, info: *const vk::DeviceQueueInfo2<'_>, out: *mut vk::Queue) {
        *out = queue(device, (*info).queue_family_index, (*info).queue_index);
    }

    #[of(device)]
    fn vkDeviceWaitIdle(_, device: vk::Device) -> vk::Result {
        code(engine(device).wait(u64::MAX, |work| work.pending().next().is_none()))
    }
}
