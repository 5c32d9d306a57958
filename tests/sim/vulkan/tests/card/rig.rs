//! A device of the card, with no validation layer.

use std::ops::Deref;

use ash::vk;
use parking_lot::{Mutex, MutexGuard};
use sim_vulkan_control::{Card, Driver, StandIn};

pub(crate) const IMAGES: u32 = 0;
pub(crate) const LOCAL: u32 = 1;
pub(crate) const COHERENT: u32 = 2;
pub(crate) const CACHED: u32 = 3;
pub(crate) const WINDOW: u32 = 4;

pub(crate) const GENERAL: u32 = 0;
pub(crate) const TRANSFER: u32 = 1;

/// The size of each [`Buffer`]: four atoms.
pub(crate) const SIZE: u64 = 1024;

pub(crate) struct Rig {
    pub(crate) card: &'static Card,
    pub(crate) instance: ash::Instance,
    pub(crate) physical: vk::PhysicalDevice,
    device: ash::Device,
    _entry: ash::Entry,
    _driver: StandIn<'static>,
    _turn: MutexGuard<'static, ()>,
}

#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) raw: vk::Buffer,
    pub(crate) memory: vk::DeviceMemory,
}

pub(crate) type Point = (vk::Semaphore, u64);

impl Rig {
    pub(crate) fn new() -> Self {
        Self::of(Driver::default())
    }

    pub(crate) fn of(driver: Driver) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let (_turn, card) =
            (TURN.lock(), Card::find().expect("the simulated card is not on the library path"));
        let _driver = card.stand_for(driver);
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let queues = [GENERAL, TRANSFER].map(|family| {
            vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[0.5; 2])
        });
        let mut features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        unsafe {
            let _entry = ash::Entry::load().unwrap();
            let instance_info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = _entry.create_instance(&instance_info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let device = instance.create_device(physical, &info, None).unwrap();
            Self { card, instance, physical, device, _entry, _driver, _turn }
        }
    }

    /// Asserts which kinds of misuse have been reported since the last time.
    #[track_caller]
    pub(crate) fn reported(&self, kinds: &[&str]) {
        let misuse = self.card.take_misuse();
        assert!(misuse.iter().map(|entry| &entry.kind).eq(kinds), "{misuse:?}");
    }

    pub(crate) fn allocate(&self, memory_type: u32, size: u64) -> Result<vk::DeviceMemory, vk::Result> {
        let info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(memory_type);
        unsafe { self.allocate_memory(&info, None) }
    }

    pub(crate) fn unbound(&self, sharing: vk::SharingMode) -> vk::Buffer {
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(SIZE).usage(usage).sharing_mode(sharing);
        unsafe { self.create_buffer(&info.queue_family_indices(&[GENERAL, TRANSFER]), None) }.unwrap()
    }

    pub(crate) fn buffer(&self, memory_type: u32) -> Buffer {
        self.shared_buffer(memory_type, vk::SharingMode::CONCURRENT)
    }

    pub(crate) fn shared_buffer(&self, memory_type: u32, sharing: vk::SharingMode) -> Buffer {
        let (raw, memory) = (self.unbound(sharing), self.allocate(memory_type, SIZE).unwrap());
        unsafe { self.bind_buffer_memory(raw, memory, 0) }.unwrap();
        Buffer { raw, memory }
    }

    pub(crate) fn image(&self) -> vk::Image {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(vk::Format::R8_UINT)
            .extent(vk::Extent3D { width: 16, height: 16, depth: 1 })
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        unsafe { self.create_image(&info.mip_levels(1).array_layers(1), None) }.unwrap()
    }

    pub(crate) fn map(&self, memory: vk::DeviceMemory) -> Result<*mut [u8; SIZE as usize], vk::Result> {
        unsafe { self.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()) }.map(|start| start.cast())
    }

    /// The buffer's bytes as the device sees them.
    pub(crate) fn contents(&self, buffer: Buffer) -> [u8; SIZE as usize] {
        let copy = self.buffer(COHERENT);
        self.run(GENERAL, |commands| self.copy(commands, buffer, copy));
        unsafe { *self.map(copy.memory).unwrap() }
    }

    pub(crate) fn timeline(&self) -> vk::Semaphore {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        unsafe { self.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None) }
            .unwrap()
    }

    pub(crate) fn signal(&self, (semaphore, value): Point) -> Result<(), vk::Result> {
        unsafe {
            self.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(value))
        }
    }

    pub(crate) fn wait(&self, (semaphore, value): Point, nanoseconds: u64) -> Result<(), vk::Result> {
        let (semaphores, values) = ([semaphore], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        unsafe { self.wait_semaphores(&info, nanoseconds) }
    }

    pub(crate) fn record(
        &self,
        family: u32,
        body: impl FnOnce(vk::CommandBuffer),
    ) -> (vk::CommandPool, vk::CommandBuffer) {
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = self.create_command_pool(&info, None).unwrap();
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = self.allocate_command_buffers(&info).unwrap()[0];
            self.begin_command_buffer(commands, &Default::default()).unwrap();
            body(commands);
            self.end_command_buffer(commands).unwrap();
            (pool, commands)
        }
    }

    pub(crate) fn fill(&self, commands: vk::CommandBuffer, buffer: Buffer, byte: u8) {
        unsafe { self.cmd_fill_buffer(commands, buffer.raw, 0, SIZE, u32::from_ne_bytes([byte; 4])) }
    }

    pub(crate) fn copy(&self, commands: vk::CommandBuffer, src: Buffer, dst: Buffer) {
        unsafe { self.cmd_copy_buffer(commands, src.raw, dst.raw, &[vk::BufferCopy::default().size(SIZE)]) }
    }

    /// Submits to the first queue of `family`, and returns the point that the work signals.
    pub(crate) fn submit(
        &self,
        family: u32,
        commands: vk::CommandBuffer,
        after: &[Point],
    ) -> Result<Point, vk::Result> {
        let (waits, values): (Vec<_>, Vec<_>) = after.iter().copied().unzip();
        let (commands, done) = ([commands], [self.timeline()]);
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&values)
            .signal_semaphore_values(&[1]);
        let info = vk::SubmitInfo::default().wait_semaphores(&waits).wait_dst_stage_mask(&stages);
        let info = info.command_buffers(&commands).signal_semaphores(&done).push_next(&mut values);
        unsafe { self.queue_submit(self.get_device_queue(family, 0), &[info], vk::Fence::null()) }?;
        Ok((done[0], 1))
    }

    pub(crate) fn run(&self, family: u32, body: impl FnOnce(vk::CommandBuffer)) {
        self.wait(self.submit(family, self.record(family, body).1, &[]).unwrap(), u64::MAX).unwrap();
    }
}

impl Deref for Rig {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.device
    }
}

/// The tests leave their objects to the card, which must notice that and nothing else.
impl Drop for Rig {
    fn drop(&mut self) {
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
        let misuse = self.card.take_misuse();
        if !std::thread::panicking() {
            assert!(matches!(&misuse[..], [only] if only.kind == "leak"), "{misuse:?}");
            assert_eq!(self.card.live().total(), 0);
        }
    }
}
