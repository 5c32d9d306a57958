//! Importing host memory, through `VK_EXT_external_memory_host`.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::{ext, vk};
use rhi_core::backend::HostView;
use rhi_core::{Result, ensure, error};

use crate::error::Outcome;
use crate::memory::{Allocation, StandaloneMemory, UnboundBuffer};
use crate::raw::RawDevice;

const HOST: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// What the start and the size of imported memory must be multiples of. `None` if buffers of this `usage` cannot be
/// bound to it, which the extension alone does not promise.
///
/// # Safety
/// `device` is `instance`'s, and offers the extension.
pub(crate) unsafe fn import_alignment(
    instance: &ash::Instance,
    device: vk::PhysicalDevice,
    usage: vk::BufferUsageFlags,
) -> Option<u64> {
    use vk::ExternalMemoryFeatureFlags as Can;
    let info = vk::PhysicalDeviceExternalBufferInfo::default().usage(usage).handle_type(HOST);
    let mut answer = vk::ExternalBufferProperties::default();
    // SAFETY: the caller vouches for the device, which has the handle type's extension.
    unsafe { instance.get_physical_device_external_buffer_properties(device, &info, &mut answer) };
    // Imported host memory cannot be dedicated.
    let can =
        answer.external_memory_properties.external_memory_features & (Can::IMPORTABLE | Can::DEDICATED_ONLY);

    let mut host = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut host);
    // SAFETY: the caller vouches for the device and for the chained structure.
    unsafe { instance.get_physical_device_properties2(device, &mut all) };
    (can == Can::IMPORTABLE).then_some(host.min_imported_host_pointer_alignment)
}

/// Makes a device's imports.
pub(crate) struct Importer {
    device: Arc<RawDevice>,
    extension: ext::external_memory_host::Device,
}

impl Importer {
    /// `None` if the device imports no host memory.
    pub(crate) fn new(device: &Arc<RawDevice>) -> Option<Self> {
        device.adapter.import_alignment?;
        let extension = ext::external_memory_host::Device::new(&device.adapter.instance, device);
        Some(Self { device: device.clone(), extension })
    }

    /// Imports `size` bytes, and binds a buffer to `part` of them.
    ///
    /// # Safety
    /// The memory is ordinary, starts and ends on the import alignment, and outlives the allocation.
    pub(crate) unsafe fn import(
        &self,
        start: NonNull<u8>,
        size: u64,
        part: Range<u64>,
    ) -> Result<Allocation> {
        let (device, adapter) = (&self.device, &self.device.adapter);
        let max = adapter.info.limits.max_buffer_size;
        ensure!(size <= max, Unsupported, "{size} bytes exceed the limit max_buffer_size ({max})");

        let (offset, len) = (part.start, part.end - part.start);
        let buffer = UnboundBuffer::new(device, len, HOST)?;
        let requirements = buffer.requirements();
        let vk::MemoryRequirements { size: needed, alignment, .. } = requirements;
        ensure!(
            offset + needed <= size && offset.is_multiple_of(alignment),
            Unsupported,
            "the driver needs {needed} bytes at a multiple of {alignment} behind a buffer of {len}"
        );
        let mut pointer = vk::MemoryHostPointerPropertiesEXT::default();
        let query = self.extension.fp().get_memory_host_pointer_properties_ext;
        // SAFETY: the extension is on, and the caller vouches for the pointer.
        unsafe { query(device.handle(), HOST, start.as_ptr().cast(), &mut pointer) }
            .result()
            .of("vkGetMemoryHostPointerPropertiesEXT")?;
        // The owner works through its own pointer, where nothing could flush for it.
        let memory_type =
            (adapter.memory_types.for_import(pointer.memory_type_bits & requirements.memory_type_bits))
                .ok_or_else(|| error!(Unsupported, "no coherent memory type can import this memory"))?;

        let mut import = vk::ImportMemoryHostPointerInfoEXT::default()
            .handle_type(HOST)
            .host_pointer(start.as_ptr().cast());
        // SAFETY: the caller vouches for the bytes, and the size and the type meet the requirements.
        unsafe {
            let standalone = StandaloneMemory::new(device, size, memory_type, None, &mut import)?;
            Allocation::of_standalone(
                buffer,
                standalone,
                offset,
                Some(HostView::ordinary(start.add(offset as usize), len)),
            )
        }
    }
}
