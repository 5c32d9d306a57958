//! CrossRHI on a wgpu application's own device, working on one of its buffers in place.
//!
//! ```sh
//! cargo run --manifest-path bench/Cargo.toml --example on_wgpu
//! ```

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use ash::vk::{self, Handle};
use crossrhi::vulkan::{self, AdoptDesc, InstanceHandles, WrapDesc};
use crossrhi::{Buffer, Device, Memory};
use pollster::block_on;
use wgpu::BufferUsages;
use wgpu::hal::api::Vulkan;

const SIZE: u64 = 4096;

/// wgpu has no lock for its queue that others can take, so the application keeps one around its submissions.
struct Application {
    device: wgpu::Device,
    queue: Arc<Mutex<wgpu::Queue>>,
}

fn main() -> Result<()> {
    let application = Application::new()?;
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    let theirs = application.buffer(usage);
    application.write(&theirs, &[1; SIZE as usize])?;

    let device = application.adopt()?;
    let ours = wrap(&device, &theirs)?;
    let elsewhere = crossrhi::open("cpu")?.buffer_from(&[2u8; SIZE as usize / 2], Memory::Device)?;
    crossrhi::copy(&elsewhere, ours.slice(SIZE / 2..))?;
    let released = vulkan::release(&device.stream()?, &[&ours])?;

    // wgpu's next submission waits for the release, which must reach the shared queue first.
    released.submitted().wait()?;
    let bytes = application.read_after(&theirs, *released.signal())?;
    ensure!(bytes == [[1; SIZE as usize / 2], [2; SIZE as usize / 2]].concat(), "wgpu read other bytes");
    println!("wgpu read what CrossRHI copied into its buffer, on {}", device.info().name);
    Ok(())
}

fn wrap(device: &Device, buffer: &wgpu::Buffer) -> Result<Buffer> {
    use vk::BufferUsageFlags as Usage;
    let (usage, owner) = (Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST, buffer.clone());
    // SAFETY: the buffer has these usages and is idle, and the callback keeps it until CrossRHI has finished.
    unsafe {
        let raw = buffer.as_hal::<Vulkan>().context("the buffer is not Vulkan's")?.raw_handle();
        Ok(vulkan::wrap(
            device,
            WrapDesc::new(raw.as_raw(), SIZE, usage.as_raw()).on_release(|| drop(owner)),
        )?)
    }
}

impl Application {
    fn new() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let adapter = block_on(instance.request_adapter(&wgpu::RequestAdapterOptions::default()))?;
        let (device, queue) = block_on(adapter.request_device(&wgpu::DeviceDescriptor::default()))?;
        Ok(Self { device, queue: Arc::new(Mutex::new(queue)) })
    }

    fn adopt(&self) -> Result<Device> {
        let (queue, owner) = (self.queue.clone(), self.device.clone());
        let with_lock = move |submit: &mut dyn FnMut()| {
            let _guard = queue.lock();
            submit();
        };
        // SAFETY: the handles are wgpu's, which turns timeline semaphores on wherever Vulkan 1.2 is. The
        // callback keeps its device until CrossRHI has finished.
        unsafe {
            let hal = self.device.as_hal::<Vulkan>().context("the device is not Vulkan's")?;
            let (shared, physical) = (hal.shared_instance(), hal.raw_physical_device().as_raw());
            let instance = InstanceHandles::new(
                shared.raw_instance().handle().as_raw(),
                physical,
                shared.instance_api_version(),
            );
            let (device, queue) = (hal.raw_device().handle().as_raw(), hal.raw_queue().as_raw());
            let desc = AdoptDesc::new(instance, device, queue, hal.queue_family_index(), with_lock)
                .extensions(hal.enabled_device_extensions())
                .features(["timelineSemaphore"])
                .on_release(|| drop(owner));
            Ok(vulkan::adopt(desc)?)
        }
    }

    fn buffer(&self, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: SIZE,
            usage,
            mapped_at_creation: false,
        })
    }

    fn queue(&self) -> std::sync::MutexGuard<'_, wgpu::Queue> {
        self.queue.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn write(&self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<()> {
        self.queue().write_buffer(buffer, 0, bytes);
        self.queue().submit([]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }

    fn read_after(&self, buffer: &wgpu::Buffer, point: vulkan::TimelinePoint) -> Result<Vec<u8>> {
        let staging = self.buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, SIZE);
        let queue = self.queue();
        // SAFETY: the semaphore is a timeline of this device, and outlives the submission.
        let hal = unsafe { queue.as_hal::<Vulkan>() }.context("the queue is not Vulkan's")?;
        hal.add_wait_semaphore(
            vk::Semaphore::from_raw(point.semaphore),
            Some(point.value),
            vk::PipelineStageFlags::ALL_COMMANDS,
        );
        drop(hal);
        queue.submit([encoder.finish()]);
        drop(queue);
        staging.map_async(wgpu::MapMode::Read, .., |_| {});
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(staging.get_mapped_range(..)?.to_vec())
    }
}
