//! The least that Vulkan needs to copy and wait: one pool, one command buffer and a timeline
//! semaphore, with no tracking and no barrier.

use std::{ptr, slice};

use anyhow::{Context, Result};
use ash::vk;

use super::Scatter;
use crate::race::Contender;

pub struct Instance {
    pub raw: ash::Instance,
    _loader: ash::Entry,
}

impl Instance {
    pub fn new() -> Result<Self> {
        // SAFETY: this loads the system's Vulkan loader, which is kept for as long as the instance.
        let loader = unsafe { ash::Entry::load() }?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: `info` and what it points to live through the call.
        Ok(Self { raw: unsafe { loader.create_instance(&info, None) }?, _loader: loader })
    }

    /// The device called `name`, and its first queue family that computes.
    pub fn find(&self, name: &str) -> Result<(vk::PhysicalDevice, u32)> {
        // SAFETY: the instance is live.
        let cards = unsafe { self.raw.enumerate_physical_devices() }?;
        let card = cards.into_iter().find(|&card| {
            // SAFETY: `card` came from this instance.
            let properties = unsafe { self.raw.get_physical_device_properties(card) };
            properties.device_name_as_c_str().is_ok_and(|own| own.to_string_lossy() == name)
        });
        let card = card.with_context(|| format!("Vulkan does not offer {name}"))?;
        // SAFETY: as above.
        let families = unsafe { self.raw.get_physical_device_queue_family_properties(card) };
        let family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        Ok((card, family.context("no queue computes")? as u32))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: each owner destroys its device before it drops this field.
        unsafe { self.raw.destroy_instance(None) };
    }
}

/// Copies pieces of the first half of a mapped buffer to the second, in one command. A handle is null until it has been made.
pub struct Submit {
    device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    timeline: vk::Semaphore,
    submitted: u64,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: *mut u8,
    bytes: usize,
    scatter: Scatter,
    regions: Vec<vk::BufferCopy>,
    instance: Instance,
}

impl Submit {
    pub fn new(name: &str, scatter: Scatter) -> Result<Self> {
        let (bytes, size) = (scatter.buffer_size(), scatter.piece as u64);
        let region =
            |offset: u64| vk::BufferCopy { src_offset: offset, dst_offset: bytes as u64 + offset, size };
        let instance = Instance::new()?;
        let (card, family) = instance.find(name)?;
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let mut features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        // SAFETY: the family is the card's, and Vulkan 1.2 always has timeline semaphores.
        let device = unsafe { instance.raw.create_device(card, &info, None) }?;
        // SAFETY: the device was made with this queue.
        let queue = unsafe { device.get_device_queue(family, 0) };
        let (pool, commands, timeline, submitted, buffer, memory) = Default::default();
        let mapped = ptr::null_mut();
        let mut this = Self {
            device,
            queue,
            pool,
            commands,
            timeline,
            submitted,
            buffer,
            memory,
            mapped,
            bytes,
            scatter,
            regions: scatter.offsets().map(region).collect(),
            instance,
        };
        this.create_commands(family)?;
        this.create_buffer(card)?;
        Ok(this)
    }

    fn create_commands(&mut self, family: u32) -> Result<()> {
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let timeline = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the device has a queue of `family`, and timeline semaphores are enabled.
        unsafe {
            self.timeline = self.device.create_semaphore(&timeline, None)?;
            self.pool = self.device.create_command_pool(&pool, None)?;
            let one =
                vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            self.commands = self.device.allocate_command_buffers(&one)?[0];
        }
        Ok(())
    }

    fn create_buffer(&mut self, card: vk::PhysicalDevice) -> Result<()> {
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(2 * self.bytes as u64).usage(usage);
        // SAFETY: the device is live, and was made from `card`.
        let (needs, offered) = unsafe {
            self.buffer = self.device.create_buffer(&info, None)?;
            let needs = self.device.get_buffer_memory_requirements(self.buffer);
            (needs, self.instance.raw.get_physical_device_memory_properties(card))
        };
        let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let (index, _) = ((0..).zip(offered.memory_types_as_slice()))
            .find(|(index, kind)| {
                needs.memory_type_bits >> index & 1 == 1 && kind.property_flags.contains(wanted)
            })
            .context("no memory is coherent")?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        // SAFETY: the memory has the size and a type that the buffer needs, and is host-visible.
        unsafe {
            self.memory = self.device.allocate_memory(&info, None)?;
            self.device.bind_buffer_memory(self.buffer, self.memory, 0)?;
            self.mapped = self.device.map_memory(self.memory, 0, vk::WHOLE_SIZE, Default::default())?.cast();
        }
        Ok(())
    }

    /// Records what `record` adds, submits it and waits.
    fn execute(&mut self, record: impl FnOnce(&Self)) -> Result<()> {
        self.submitted += 1;
        let (commands, timeline, value) = ([self.commands], [self.timeline], [self.submitted]);
        let once = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&value);
        let submit = vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&timeline);
        let wait = vk::SemaphoreWaitInfo::default().semaphores(&timeline).values(&value);
        // SAFETY: the last submission was waited for, `&mut self` locks the pool and the queue, and the
        // timeline's values rise.
        unsafe {
            self.device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            self.device.begin_command_buffer(self.commands, &once)?;
            record(self);
            self.device.end_command_buffer(self.commands)?;
            self.device.queue_submit(self.queue, &[submit.push_next(&mut values)], vk::Fence::null())?;
            Ok(self.device.wait_semaphores(&wait, u64::MAX)?)
        }
    }

    /// The source and the destination.
    fn halves(&mut self) -> (&mut [u8], &mut [u8]) {
        // SAFETY: the mapping has this length and lives as long as `self`, and the device is idle.
        unsafe { slice::from_raw_parts_mut(self.mapped, 2 * self.bytes) }.split_at_mut(self.bytes)
    }
}

impl Contender for Submit {
    fn prepare(&mut self, data: &[u8]) -> Result<()> {
        let spread = self.scatter.spread(data);
        self.halves().0.copy_from_slice(&spread);
        Ok(())
    }

    fn run(&mut self, _: &[u8]) -> Result<()> {
        // SAFETY: the command buffer is recording, and the halves lie apart inside the buffer.
        self.execute(|this| unsafe {
            this.device.cmd_copy_buffer(this.commands, this.buffer, this.buffer, &this.regions)
        })
    }

    fn result(&mut self) -> Result<Vec<u8>> {
        let (from, to) = (vk::PipelineStageFlags::TRANSFER, vk::PipelineStageFlags::HOST);
        let barrier = [vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ)];
        // SAFETY: the command buffer is recording, and each access belongs to its stage.
        self.execute(|this| unsafe {
            this.device.cmd_pipeline_barrier(this.commands, from, to, Default::default(), &barrier, &[], &[]);
        })?;
        let scatter = self.scatter;
        Ok(scatter.gather(self.halves().1))
    }
}

impl Drop for Submit {
    fn drop(&mut self) {
        // SAFETY: every submission was waited for, and destroying a null handle does nothing.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_semaphore(self.timeline, None);
            self.device.destroy_device(None);
        }
    }
}
