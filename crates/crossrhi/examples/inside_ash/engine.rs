//! The application: plain ash, which knows nothing of CrossRHI.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Property};

pub(crate) const API_VERSION: u32 = vk::API_VERSION_1_2;
/// Of each of the two buffers.
pub(crate) const WORDS: u32 = 4096;
pub(crate) const SIZE: u64 = 4 * WORDS as u64;
pub(crate) const USAGE: Usage = Usage::from_raw(
    Usage::TRANSFER_SRC.as_raw() | Usage::TRANSFER_DST.as_raw() | Usage::STORAGE_BUFFER.as_raw(),
);
const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

pub(crate) struct Instance {
    pub(crate) raw: ash::Instance,
    _entry: ash::Entry,
}

impl Instance {
    pub(crate) fn new() -> Result<Self> {
        let application = vk::ApplicationInfo::default().api_version(API_VERSION);
        // SAFETY: this loads the system's loader, which is kept for as long as the instance.
        unsafe {
            let entry = ash::Entry::load()?;
            let raw = entry
                .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            Ok(Self { raw, _entry: entry })
        }
    }

    pub(crate) fn physical_device(&self, uuid: [u8; 16]) -> Option<vk::PhysicalDevice> {
        // SAFETY: the instance is alive, and the physical devices are its own.
        unsafe {
            self.raw.enumerate_physical_devices().ok()?.into_iter().find(|&device| {
                let mut identity = vk::PhysicalDeviceIDProperties::default();
                let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut identity);
                self.raw.get_physical_device_properties2(device, &mut properties);
                identity.device_uuid == uuid
            })
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the engine, which borrows the instance, has gone.
        unsafe { self.raw.destroy_instance(None) };
    }
}

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) memory: vk::DeviceMemory,
    pub(crate) size: u64,
    pub(crate) type_index: u32,
}

/// A device with two buffers in one exportable block of memory.
pub(crate) struct Engine<'a> {
    pub(crate) device: ash::Device,
    pub(crate) queue: Arc<Mutex<vk::Queue>>,
    pub(crate) timeline: vk::Semaphore,
    pub(crate) buffers: [vk::Buffer; 2],
    pub(crate) block: Block,
    /// Where the second buffer is bound.
    pub(crate) offset: u64,
    readback: (vk::Buffer, Block),
    pool: vk::CommandPool,
    card: vk::PhysicalDevice,
    instance: &'a Instance,
}

impl<'a> Engine<'a> {
    pub(crate) fn new(
        instance: &'a Instance,
        card: vk::PhysicalDevice,
        family: u32,
        extensions: &[&CStr],
    ) -> Result<Self> {
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let extensions = Vec::from_iter(extensions.iter().map(|name| name.as_ptr()));
        let mut features = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(OPAQUE_FD);
        let plain = vk::BufferCreateInfo::default().size(SIZE).usage(USAGE);
        let exportable = plain.push_next(&mut external);
        // SAFETY: each object is made from valid parameters, on the device that is made first.
        unsafe {
            let device = instance.raw.create_device(card, &info.push_next(&mut features), None)?;
            let queue = Arc::new(Mutex::new(device.get_device_queue(family, 0)));
            let (timeline_semaphore, buffers, block, readback, pool) = Default::default();
            let mut this = Self {
                device,
                queue,
                timeline: timeline_semaphore,
                buffers,
                block,
                offset: 0,
                readback,
                pool,
                card,
                instance,
            };
            let device = this.device.clone();
            this.timeline = device
                .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None)?;
            this.pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(family),
                None,
            )?;

            this.buffers[0] = device.create_buffer(&exportable, None)?;
            this.buffers[1] = device.create_buffer(&exportable, None)?;
            let needs = device.get_buffer_memory_requirements(this.buffers[0]);
            this.offset = needs.size.next_multiple_of(needs.alignment);
            this.block =
                this.allocate(needs.size(this.offset + needs.size), Property::DEVICE_LOCAL, OPAQUE_FD)?;
            device.bind_buffer_memory(this.buffers[0], this.block.memory, 0)?;
            device.bind_buffer_memory(this.buffers[1], this.block.memory, this.offset)?;

            this.readback.0 = device.create_buffer(&plain.size(2 * SIZE), None)?;
            let needs = device.get_buffer_memory_requirements(this.readback.0);
            this.readback.1 =
                this.allocate(needs, Property::HOST_VISIBLE | Property::HOST_COHERENT, Default::default())?;
            device.bind_buffer_memory(this.readback.0, this.readback.1.memory, 0)?;
            Ok(this)
        }
    }

    fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        flags: Property,
        exports: vk::ExternalMemoryHandleTypeFlags,
    ) -> Result<Block> {
        // SAFETY: the physical device is the instance's.
        let types = unsafe { self.instance.raw.get_physical_device_memory_properties(self.card) };
        let fits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 == 1
                && types.memory_types[index as usize].property_flags.contains(flags)
        };
        let type_index =
            (0..types.memory_type_count).find(fits).with_context(|| format!("no memory is {flags:?}"))?;
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(exports);
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(type_index);
        // SAFETY: the type is one of the device's.
        let memory = unsafe { self.device.allocate_memory(&info.push_next(&mut export), None) }?;
        Ok(Block { memory, size: needs.size, type_index })
    }

    /// Fills each buffer with a word, and returns the timeline's value for when that is done.
    pub(crate) fn fill(&self, words: [u32; 2]) -> Result<u64> {
        self.submit((self.timeline, 0), 1, |commands| {
            for (buffer, word) in self.buffers.into_iter().zip(words) {
                // SAFETY: the command buffer is open, and the buffer bound.
                unsafe { self.device.cmd_fill_buffer(commands, buffer, 0, SIZE, word) };
            }
        })
    }

    /// The two buffers' words, once `semaphore` has reached `value`.
    pub(crate) fn read_after(&self, semaphore: vk::Semaphore, value: u64) -> Result<[Vec<u32>; 2]> {
        let (device, (readback, block)) = (&self.device, &self.readback);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        // SAFETY: the command buffer is open, and the copies lie in their buffers.
        let done = self.submit((semaphore, value), 2, |commands| unsafe {
            for (buffer, offset) in self.buffers.into_iter().zip([0, SIZE]) {
                device.cmd_copy_buffer(
                    commands,
                    buffer,
                    *readback,
                    &[vk::BufferCopy::default().dst_offset(offset).size(SIZE)],
                );
            }
            let (from, to) = (vk::PipelineStageFlags::TRANSFER, vk::PipelineStageFlags::HOST);
            device.cmd_pipeline_barrier(commands, from, to, Default::default(), &[to_host], &[], &[]);
        })?;
        // SAFETY: the memory is coherent, holds that many words, and has been written by then.
        unsafe {
            device.wait_semaphores(
                &vk::SemaphoreWaitInfo::default().semaphores(&[self.timeline]).values(&[done]),
                u64::MAX,
            )?;
            let start = device.map_memory(block.memory, 0, vk::WHOLE_SIZE, Default::default())?;
            let (first, second) =
                std::slice::from_raw_parts(start.cast(), 2 * WORDS as usize).split_at(WORDS as usize);
            Ok([first.to_vec(), second.to_vec()])
        }
    }

    /// Submits what `record` records, to wait for `after` and then raise the timeline to `value`, which it returns.
    fn submit(
        &self,
        after: (vk::Semaphore, u64),
        value: u64,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Result<u64> {
        let (waited, wait_values, signalled, signal_values) =
            ([after.0], [after.1], [self.timeline], [value]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let one = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
        // SAFETY: only this thread uses the pool, and the queue is locked for the submission.
        unsafe {
            let commands = self.device.allocate_command_buffers(&one)?;
            self.device.begin_command_buffer(commands[0], &Default::default())?;
            record(commands[0]);
            self.device.end_command_buffer(commands[0])?;
            let submit = vk::SubmitInfo::default()
                .wait_semaphores(&waited)
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
                .command_buffers(&commands)
                .signal_semaphores(&signalled)
                .push_next(&mut values);
            let queue = self.queue.lock().expect("nobody panics with the lock");
            self.device.queue_submit(*queue, &[submit], vk::Fence::null())?;
        }
        Ok(value)
    }
}

impl Drop for Engine<'_> {
    fn drop(&mut self) {
        // SAFETY: the objects are the engine's own or null, and nothing else uses the device any more.
        unsafe {
            _ = self.device.device_wait_idle();
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_semaphore(self.timeline, None);
            self.buffers
                .iter()
                .chain([&self.readback.0])
                .for_each(|&buffer| self.device.destroy_buffer(buffer, None));
            [&self.block, &self.readback.1]
                .iter()
                .for_each(|block| self.device.free_memory(block.memory, None));
            self.device.destroy_device(None);
        }
    }
}
