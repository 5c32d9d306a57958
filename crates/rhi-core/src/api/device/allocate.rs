//! Getting memory from a device.

use std::sync::Arc;

use bytemuck::Pod;

use crate::api::{Buffer, Device};
use crate::base::{Name, Result};
use crate::contract::{AllocationRequest, AsResource, BASE_ALIGNMENT, BufferDesc, Memory, ResourceRef};
use crate::engine::Resource;

impl Device {
    /// Allocates a buffer that reads as `size` zero bytes.
    pub fn allocate(&self, size: u64, memory: Memory) -> Result<Buffer> {
        self.allocate_with(&BufferDesc::new(size, memory))
    }

    /// The general form of [`allocate`](Self::allocate).
    pub fn allocate_with(&self, desc: &BufferDesc<'_>) -> Result<Buffer> {
        let resource =
            self.resource(desc, "buffer", true).and_then(|resource| self.clear_for_stray_reads(resource));
        let resource = resource.map_err(|error| match desc.label {
            Some(label) => error.context(format_args!("allocate {label:?} on {}", self.selector())),
            None => error.context(format_args!("allocate on {}", self.selector())),
        })?;
        Ok(Buffer::counted(self, resource, desc.memory, Some((false, desc.size))))
    }

    /// Allocates a buffer that holds `data`.
    pub fn buffer_from<T: Pod>(&self, data: &[T], memory: Memory) -> Result<Buffer> {
        let buffer = self.allocate(size_of_val(data) as u64, memory)?;
        buffer.upload(0, data)?;
        Ok(buffer)
    }

    /// `noun` is what messages call it, if it has no label. With `may_reserve`, it may follow a dropped buffer in that one's memory.
    pub(crate) fn resource(
        &self,
        &BufferDesc { size, memory, label, alignment, exportable }: &BufferDesc<'_>,
        noun: &'static str,
        may_reserve: bool,
    ) -> Result<Arc<Resource>> {
        self.check_alive()?;
        let (max_size, max_alignment) =
            (self.info().limits.max_buffer_size, self.info().limits.max_buffer_alignment);
        ensure!(
            alignment.is_power_of_two() && alignment <= max_alignment,
            InvalidUsage,
            "the alignment {alignment} is no power of two up to the limit max_buffer_alignment ({max_alignment})"
        );
        ensure!(size <= max_size, OutOfMemory, "{size} bytes exceed the limit max_buffer_size ({max_size})");
        let exportable = exportable && !self.info().features.exports.is_empty();
        let request =
            AllocationRequest { size, memory, alignment: alignment.max(BASE_ALIGNMENT), exportable };
        self.scheduler().allocate(request, Name::new(noun, label), may_reserve)
    }

    /// Memory that the device can read `bytes` from.
    pub(crate) fn resource_holding(&self, bytes: &[u8]) -> Result<ResourceRef> {
        let resource =
            self.resource(&BufferDesc::new(bytes.len() as u64, Memory::Upload), "buffer", false)?;
        // SAFETY: the buffer is as long as `bytes`, and nothing else knows it yet.
        unsafe { resource.write(0, bytes)? };
        Ok(resource.to_ref())
    }
}
