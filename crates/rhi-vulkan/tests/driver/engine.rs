//! A plain ash application, on the backend's validated instance so that its messages are seen too.

use std::sync::Arc;

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rhi_core::{Device, Result};
use rhi_vulkan::{AdoptDesc, InstanceHandles, TimelinePoint, WrapDesc, device_handles, requirements};

/// Where the engine's buffer starts in its memory, and how long it is.
pub(crate) const OFFSET: u64 = 4096 + 256;
pub(crate) const SIZE: u64 = 1024;
const ALLOCATION: u64 = 16 << 10;
const USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::TRANSFER_SRC.as_raw()
        | vk::BufferUsageFlags::TRANSFER_DST.as_raw()
        | vk::BufferUsageFlags::STORAGE_BUFFER.as_raw(),
);

pub(crate) struct Engine {
    pub(crate) instance: InstanceHandles,
    pub(crate) device: ash::Device,
    pub(crate) family: u32,
    pub(crate) queue: Arc<Mutex<vk::Queue>>,
    pub(crate) buffer: vk::Buffer,
    pub(crate) memory: vk::DeviceMemory,
    memory_type: u32,
    timeline: vk::Semaphore,
    pool: vk::CommandPool,
    _instance: Device,
}

impl Engine {
    /// It has timeline semaphores and opaque descriptors, and nothing else.
    pub(crate) fn new() -> Result<Self> {
        let owner = crate::open("")?;
        let handles = device_handles(&owner)?.instance;
        let opaque = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
        // SAFETY: the handles are a live device's, and each call is given valid structures.
        unsafe {
            let family = requirements(&handles)?.queue_family;
            let entry = ash::StaticFn {
                get_instance_proc_addr: std::mem::transmute::<
                    *const std::ffi::c_void,
                    vk::PFN_vkGetInstanceProcAddr,
                >(handles.get_instance_proc_addr),
            };
            let instance = ash::Instance::load(&entry, vk::Instance::from_raw(handles.instance));
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let extensions = [ash::khr::external_memory_fd::NAME.as_ptr()];
            let mut features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions);
            let physical = vk::PhysicalDevice::from_raw(handles.physical_device);
            let device = instance.create_device(physical, &info.push_next(&mut features), None).unwrap();

            let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(opaque);
            let info = vk::BufferCreateInfo::default().size(SIZE).usage(USAGE).push_next(&mut external);
            let buffer = device.create_buffer(&info, None).unwrap();
            let memory_type = device.get_buffer_memory_requirements(buffer).memory_type_bits.trailing_zeros();
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(opaque);
            let info =
                vk::MemoryAllocateInfo::default().allocation_size(ALLOCATION).memory_type_index(memory_type);
            let memory = device.allocate_memory(&info.push_next(&mut export), None).unwrap();
            device.bind_buffer_memory(buffer, memory, OFFSET).unwrap();

            let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let timeline = device
                .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)
                .unwrap();
            let pool = device
                .create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)
                .unwrap();
            let queue = Arc::new(Mutex::new(device.get_device_queue(family, 0)));
            Ok(Self {
                instance: handles,
                device,
                family,
                queue,
                buffer,
                memory,
                memory_type,
                timeline,
                pool,
                _instance: owner,
            })
        }
    }

    /// Lacks only the features.
    pub(crate) fn adoption(&self, family: u32) -> AdoptDesc {
        let (device, queue, lock) =
            (self.device.handle().as_raw(), self.queue.lock().as_raw(), self.queue.clone());
        let with_lock = move |submit: &mut dyn FnMut()| {
            let _guard = lock.lock();
            submit();
        };
        AdoptDesc::new(self.instance, device, queue, family, with_lock)
            .extensions([ash::khr::external_memory_fd::NAME])
    }

    pub(crate) fn adopt(&self) -> Result<Device> {
        // SAFETY: the description is true, and each test drops the device before the engine.
        unsafe { rhi_vulkan::adopt(self.adoption(self.family).features(["timelineSemaphore"])) }
    }

    pub(crate) fn wrapping(&self) -> WrapDesc<'static> {
        WrapDesc::new(self.buffer.as_raw(), SIZE, USAGE.as_raw()).memory(
            self.memory.as_raw(),
            OFFSET,
            ALLOCATION,
            self.memory_type,
        )
    }

    pub(crate) fn point(&self, value: u64) -> TimelinePoint {
        TimelinePoint { semaphore: self.timeline.as_raw(), value }
    }

    /// Submits what `record` records, after a point, and signals the engine's timeline with `value`.
    pub(crate) fn submit(
        &self,
        after: TimelinePoint,
        value: u64,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) {
        let (waits, signals) = ([vk::Semaphore::from_raw(after.semaphore)], [self.timeline]);
        let (wait_values, signal_values) = ([after.value], [value]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        // SAFETY: the objects are this device's, and the queue is locked.
        unsafe {
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            let commands = self.device.allocate_command_buffers(&info).unwrap();
            self.device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            record(&self.device, commands[0]);
            self.device.end_command_buffer(commands[0]).unwrap();
            let info = vk::SubmitInfo::default()
                .wait_semaphores(&waits)
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
                .command_buffers(&commands)
                .signal_semaphores(&signals)
                .push_next(&mut values);
            self.device.queue_submit(*self.queue.lock(), &[info], vk::Fence::null()).unwrap();
        }
    }

    pub(crate) fn value_of(&self, point: TimelinePoint) -> u64 {
        // SAFETY: the semaphore is a live timeline of this device.
        unsafe { self.device.get_semaphore_counter_value(vk::Semaphore::from_raw(point.semaphore)) }.unwrap()
    }

    pub(crate) fn signal(&self, value: u64) {
        let info = vk::SemaphoreSignalInfo::default().semaphore(self.timeline).value(value);
        // SAFETY: the tests signal ascending values.
        unsafe { self.device.signal_semaphore(&info) }.unwrap();
    }
}

impl Drop for Engine {
    /// The layer complains here if CrossRHI has destroyed one of these, or has left an object of its own.
    fn drop(&mut self) {
        // SAFETY: the objects are this device's, and it is idle.
        unsafe {
            self.device.device_wait_idle().unwrap();
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_semaphore(self.timeline, None);
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
            self.device.destroy_device(None);
        }
    }
}
