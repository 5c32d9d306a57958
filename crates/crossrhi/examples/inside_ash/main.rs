//! A CUDA kernel runs on a plain ash application's own sub-allocated buffer, with no copy.
//!
//! With no card: `cargo xtask emulate -- cargo run --example inside_ash`.

mod engine;

use std::sync::mpsc;

use anyhow::{Context, Result, ensure};
use ash::vk::Handle;
use crossrhi::vulkan::{self, AdoptDesc, InstanceHandles, TimelinePoint, WrapDesc};
use crossrhi::{Device, HandleKind};
use engine::{Engine, Instance};

const NEIGHBOUR: u32 = 0xAAAA_AAAA;
const SEED: u32 = 1000;
const ADD_INDEX: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32>;

    @compute @workgroup_size(64)
    fn add_index(@builtin(global_invocation_id) id: vec3u) {
        values[id.x] += id.x;
    }";

fn main() -> Result<()> {
    let cuda = crossrhi::open("cuda").context("this example needs a CUDA card, or `cargo xtask emulate`")?;
    let instance = Instance::new().context("this example needs a Vulkan 1.2 driver")?;
    let card = cuda.info().uuid.and_then(|uuid| instance.physical_device(uuid));
    let card = card.with_context(|| format!("no Vulkan device is on the CUDA card, {}", cuda.info().name))?;

    // The engine asks what to turn on, and then makes its device and memory as it always does.
    let handles = InstanceHandles::new(instance.raw.handle().as_raw(), card.as_raw(), engine::API_VERSION);
    // SAFETY: the physical device is the instance's.
    let wanted = unsafe { vulkan::requirements(&handles) }?;
    ensure!(
        wanted.required_features == ["timelineSemaphore"],
        "the engine turns on timeline semaphores only"
    );
    let exports = wanted.optional_extensions.contains(&ash::khr::external_memory_fd::NAME);
    ensure!(exports, "the Vulkan driver lacks VK_KHR_external_memory_fd");
    let engine = Engine::new(&instance, card, wanted.queue_family, &wanted.optional_extensions)?;

    let (queue, (sent_back, returned)) = (engine.queue.clone(), mpsc::channel());
    let handle = queue.lock().expect("nobody panics with the lock").as_raw();
    let with_lock = move |body: &mut dyn FnMut()| {
        let _guard = queue.lock();
        body();
    };
    let desc =
        AdoptDesc::new(handles, engine.device.handle().as_raw(), handle, wanted.queue_family, with_lock)
            .extensions(&wanted.optional_extensions)
            .features(&wanted.required_features)
            .on_release(move || _ = sent_back.send(()));
    // SAFETY: all of that is true, and the engine lives until the callback has come.
    let words =
        unsafe { vulkan::adopt(desc) }.map_err(Into::into).and_then(|vulkan| frame(&engine, &vulkan, &cuda));
    let name = cuda.info().name.clone();
    drop(cuda);
    returned.recv().context("the device was never given back")?;

    let [neighbour, values] = words?;
    ensure!(neighbour.iter().all(|&word| word == NEIGHBOUR), "the neighbouring buffer has changed");
    ensure!(
        values.iter().copied().eq(SEED..SEED + engine::WORDS),
        "the engine does not see the kernel's result"
    );
    println!("{name} updated {} words at offset {} of the engine's memory", values.len(), engine.offset);
    Ok(())
}

/// The engine writes both of its buffers, CUDA updates the second, and the engine reads them back.
fn frame(engine: &Engine, vulkan: &Device, cuda: &Device) -> Result<[Vec<u32>; 2]> {
    let desc = WrapDesc::new(engine.buffers[1].as_raw(), engine::SIZE, engine::USAGE.as_raw())
        .memory(engine.block.memory.as_raw(), engine.offset, engine.block.size, engine.block.type_index)
        .exports([HandleKind::OpaqueFd].into_iter().collect())
        .label("the engine's values");
    // SAFETY: that is how the engine made the buffer, and it uses it only before `acquire` and after `release`.
    let buffer = unsafe { vulkan::wrap(vulkan, desc) }?;
    let (alias, kernel) = (buffer.share(cuda)?, crossrhi::compile(cuda, ADD_INDEX, "add_index")?);
    let (stream, mut list) = (vulkan.stream()?, cuda.command_list());
    list.dispatch(&kernel, &[alias.slice(..)], &[], [engine::WORDS / 64, 1, 1])?;

    let written =
        TimelinePoint { semaphore: engine.timeline.as_raw(), value: engine.fill([NEIGHBOUR, SEED])? };
    // SAFETY: the semaphore is a timeline of the device, and its signal has been submitted.
    unsafe { vulkan::acquire(&stream, &[&buffer], written) }?;
    cuda.stream()?.submit(&list)?;
    let released = vulkan::release(&stream, &[&buffer])?;

    // The engine has one queue, so its wait must come after the signal there. Where the two drivers share
    // timelines, that is at once.
    released.submitted().wait()?;
    let TimelinePoint { semaphore, value } = *released.signal();
    let words = engine.read_after(Handle::from_raw(semaphore), value)?;
    released.fence().wait()?;
    ensure!(vulkan.counters().staged_bytes + cuda.counters().staged_bytes == 0, "some bytes were copied");
    Ok(words)
}
